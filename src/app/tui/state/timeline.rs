//! The whole length of a recording, and the times of its events.

use crate::app::run::snapshot::Snapshot;
use crate::counter::units::{MILLISECOND, Nanos};

/// A replay stops this long after an event, by when the probes have seen enough of it to judge it.
const AFTER_AN_EVENT: Nanos = 500 * MILLISECOND;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timeline {
    pub length: Nanos,
    /// In order.
    pub events: Vec<Nanos>,
}

impl Timeline {
    /// From the snapshot at a recording's end.
    pub fn of(end: &Snapshot) -> Self {
        let mut events: Vec<Nanos> = end.events.iter().map(|event| event.at).collect();
        events.sort_unstable();
        Self { length: end.now, events }
    }

    pub fn stop_for(event_at: Nanos) -> Nanos {
        event_at.saturating_add(AFTER_AN_EVENT)
    }

    /// Where to stop for the first event after `now`.
    pub fn next_event(&self, now: Nanos) -> Option<Nanos> {
        self.events.iter().find(|&&at| at > now).map(|&at| Self::stop_for(at))
    }

    /// Where to stop for the last event before the one, if any, that the replay has just stopped for.
    pub fn previous_event(&self, now: Nanos) -> Option<Nanos> {
        self.events.iter().map(|&at| Self::stop_for(at)).rfind(|&stop| stop < now)
    }
}
