//! The instances of timers that have started and not yet stopped.

use rustc_hash::FxHashMap;

use super::message::{Message, MetricId, Operation};
use crate::counter::units::Nanos;

#[derive(Debug)]
struct TimerInstance {
    started_at: Nanos,
    alive_at: Nanos,
    lost_starts: u32,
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
    TimedOut,
}

#[derive(Debug)]
pub struct RunningTimers {
    runs: FxHashMap<(MetricId, u64), TimerInstance>,
    max_instances: usize,
    timeout: Nanos,
}

impl RunningTimers {
    pub fn new(max_instances: usize, timeout: Nanos) -> Self {
        Self { runs: FxHashMap::default(), max_instances, timeout }
    }

    /// False for a start of what is running, and for any other step of what is not.
    #[inline]
    pub fn expects(&self, message: &Message) -> bool {
        match message.operation {
            Operation::Add | Operation::RaiseTo | Operation::Set | Operation::Adjust | Operation::Record => {
                true
            }
            operation => {
                (operation == Operation::Start) != self.runs.contains_key(&(message.metric, message.value))
            }
        }
    }

    pub fn apply(&mut self, message: &Message) -> TimerOutcome {
        let (key, at) = ((message.metric, message.value), message.at);
        let mut run = self.runs.remove(&key);
        let has_timed_out = run.take_if(|run| at.saturating_sub(run.alive_at) > self.timeout).is_some();
        match (message.operation, run) {
            (Operation::Start, _) if self.runs.len() >= self.max_instances => return TimerOutcome::Lost,
            (Operation::Start, _) => {
                self.runs.insert(
                    key,
                    TimerInstance { started_at: at, alive_at: at, lost_starts: message.lost_starts },
                );
            }
            (Operation::Heartbeat, Some(run)) => {
                self.runs.insert(key, TimerInstance { alive_at: run.alive_at.max(at), ..run });
            }
            (Operation::Stop, Some(run)) if run.lost_starts != message.lost_starts => {
                return TimerOutcome::Lost;
            }
            (Operation::Stop, Some(run)) => {
                return TimerOutcome::Sample(at.saturating_sub(run.started_at).max(0));
            }
            (Operation::Stop, None) if !has_timed_out => return TimerOutcome::Unmatched,
            _ => {}
        }
        if has_timed_out { TimerOutcome::TimedOut } else { TimerOutcome::Nothing }
    }

    /// Drops the instances that were idle past the timeout at `now`, and names the timer of each.
    pub fn expire(&mut self, now: Nanos) -> impl Iterator<Item = MetricId> {
        let timeout = self.timeout;
        self.runs.extract_if(move |_, run| now.saturating_sub(run.alive_at) > timeout).map(|(key, _)| key.0)
    }

    pub fn timers(&self) -> impl Iterator<Item = MetricId> {
        self.runs.keys().map(|key| key.0)
    }
}
