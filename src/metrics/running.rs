//! The instances of timers that have started and not yet stopped.

use rustc_hash::FxHashMap;

use super::message::{Message, MetricId, Operation};
use crate::counter::units::Nanos;

#[derive(Debug)]
struct TimerInstance {
    started_at: Nanos,
    alive_at: Nanos,
    lost_starts: u32,
    /// It no longer counts as running, and is kept for a late stop until its room is needed.
    has_timed_out: bool,
}

/// What an event means for its timer's figures.
#[derive(Debug, PartialEq, Eq)]
pub enum TimerOutcome {
    Nothing,
    Sample(Nanos),
    /// No room for the instance, or no telling which start a stop belongs to.
    Lost,
    /// A stop with no instance.
    Unmatched,
}

#[derive(Debug)]
pub struct RunningTimers {
    runs: FxHashMap<(MetricId, u64), TimerInstance>,
    /// Whether any may have timed out.
    has_spare_room: bool,
    max_instances: usize,
    timeout: Nanos,
}

impl RunningTimers {
    pub fn new(max_instances: usize, timeout: Nanos) -> Self {
        Self { runs: FxHashMap::default(), has_spare_room: false, max_instances, timeout }
    }

    /// False for a start of what is running, and for any other step of what is not.
    #[inline]
    pub fn expects(&self, message: &Message) -> bool {
        match message.operation {
            Operation::Add
            | Operation::RaiseTo
            | Operation::Set
            | Operation::Record
            | Operation::RecordTime => true,
            operation => {
                (operation == Operation::Start) != self.runs.contains_key(&(message.metric, message.value))
            }
        }
    }

    /// An instance that turns out to have been idle past the timeout adds one to `timed_out`.
    pub fn apply(&mut self, message: &Message, timed_out: &mut u64) -> TimerOutcome {
        let (key, at) = ((message.metric, message.value), message.at);
        let mut run = self.runs.remove(&key);
        *timed_out += u64::from(run.as_mut().is_some_and(|run| run.times_out(at, self.timeout)));
        let alive = match (message.operation, run) {
            (Operation::Start, _) if !self.make_room() => return TimerOutcome::Lost,
            (Operation::Start, _) => TimerInstance {
                started_at: at,
                alive_at: at,
                lost_starts: message.lost_starts,
                has_timed_out: false,
            },
            (Operation::Heartbeat, Some(run)) => {
                TimerInstance { alive_at: run.alive_at.max(at), has_timed_out: false, ..run }
            }
            (Operation::Stop, Some(run)) if run.lost_starts != message.lost_starts => {
                return TimerOutcome::Lost;
            }
            (Operation::Stop, Some(run)) => {
                return TimerOutcome::Sample(at.saturating_sub(run.started_at).max(0));
            }
            (Operation::Stop, None) => return TimerOutcome::Unmatched,
            _ => return TimerOutcome::Nothing,
        };
        self.runs.insert(key, alive);
        TimerOutcome::Nothing
    }

    /// False if all instances are running.
    fn make_room(&mut self) -> bool {
        if self.runs.len() >= self.max_instances && std::mem::take(&mut self.has_spare_room) {
            self.runs.retain(|_, run| !run.has_timed_out);
        }
        self.runs.len() < self.max_instances
    }

    /// Names the timer of each instance that has newly been idle past the timeout at `now`.
    pub fn expire(&mut self, now: Nanos) -> Vec<MetricId> {
        let timed_out =
            self.runs.iter_mut().filter_map(|(key, run)| run.times_out(now, self.timeout).then_some(key.0));
        let timers: Vec<_> = timed_out.collect();
        self.has_spare_room |= !timers.is_empty();
        timers
    }

    /// The timer of each instance that is running.
    pub fn timers(&self) -> impl Iterator<Item = MetricId> {
        self.runs.iter().filter(|(_, run)| !run.has_timed_out).map(|(key, _)| key.0)
    }
}

impl TimerInstance {
    /// True only the first time.
    fn times_out(&mut self, now: Nanos, timeout: Nanos) -> bool {
        now.saturating_sub(self.alive_at) > timeout && !std::mem::replace(&mut self.has_timed_out, true)
    }
}
