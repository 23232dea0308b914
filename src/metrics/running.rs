//! The instances of timers that have started and not yet stopped.

use rustc_hash::FxHashMap;

use super::lanes::{Action, Event, MetricId};
use crate::units::Nanos;

#[derive(Debug)]
struct Run {
    started_at: Nanos,
    alive_at: Nanos,
    lost_starts: u32,
}

/// What an event means for its timer's figures.
#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    Nothing,
    Sample(Nanos),
    /// No room for the instance, or no telling which start a stop belongs to.
    Lost,
    /// A stop with no instance.
    Unmatched,
    TimedOut,
}

#[derive(Debug)]
pub struct Running {
    runs: FxHashMap<(MetricId, u64), Run>,
    most: usize,
    timeout: Nanos,
}

impl Running {
    pub fn new(most: usize, timeout: Nanos) -> Self {
        Self { runs: FxHashMap::default(), most, timeout }
    }

    /// False for a start of what is running, and for any other step of what is not.
    #[inline]
    pub fn expects(&self, event: &Event) -> bool {
        match event.action {
            Action::Add | Action::Set | Action::Record => true,
            action => (action == Action::Start) != self.runs.contains_key(&(event.metric, event.value)),
        }
    }

    pub fn apply(&mut self, event: &Event) -> Outcome {
        let (key, at) = ((event.metric, event.value), event.at);
        let mut run = self.runs.remove(&key);
        let has_timed_out = run.take_if(|run| at.saturating_sub(run.alive_at) > self.timeout).is_some();
        match (event.action, run) {
            (Action::Start, _) if self.runs.len() >= self.most => return Outcome::Lost,
            (Action::Start, _) => {
                self.runs.insert(key, Run { started_at: at, alive_at: at, lost_starts: event.lost_starts });
            }
            (Action::Heartbeat, Some(run)) => {
                self.runs.insert(key, Run { alive_at: run.alive_at.max(at), ..run });
            }
            (Action::Stop, Some(run)) if run.lost_starts != event.lost_starts => return Outcome::Lost,
            (Action::Stop, Some(run)) => return Outcome::Sample(at.saturating_sub(run.started_at).max(0)),
            (Action::Stop, None) if !has_timed_out => return Outcome::Unmatched,
            _ => {}
        }
        if has_timed_out { Outcome::TimedOut } else { Outcome::Nothing }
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
