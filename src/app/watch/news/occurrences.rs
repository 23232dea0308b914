//! Recognises the events that happen at one moment.
//!
//! Snapshots derive their events afresh, and may refine the time, the size and the CPUs of a recent one. So an event
//! is recognised by its kind and by the time in which it can lie, and not by being equal.

use std::collections::VecDeque;

use crate::app::base::id::FindingId;
use crate::app::run::event_log::EVENTS_KEPT;
use crate::app::run::events::{Event, Happening};
use crate::app::run::snapshot::Snapshot;
use crate::counter::cpu_set::CpuSet;
use crate::counter::units::Nanos;

/// More than any snapshot has, so that whatever is forgotten has left the snapshots too.
const MOST_REMEMBERED: usize = 3 * EVENTS_KEPT;

/// How an event that happened at one moment is recognised.
#[derive(Clone, Debug)]
struct Occurrence {
    kind: OccurrenceKind,
    from: Nanos,
    until: Nanos,
    cpus: CpuSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum OccurrenceKind {
    Stall,
    Other(Option<FindingId>),
}

impl Occurrence {
    /// `None` for a finding, which lasts.
    fn of(event: &Event) -> Option<Self> {
        let lying = |kind, from, until| Some(Self { kind, from, until, cpus: event.cpus.clone() });
        match &event.kind {
            Happening::Stalled(stall) => {
                lying(OccurrenceKind::Stall, stall.at, stall.at.saturating_add(stall.length))
            }
            Happening::Logged(_) => lying(OccurrenceKind::Other(event.id), event.at, event.at + 1),
            Happening::FaultSeen(_) | Happening::FaultEnded(_) | Happening::Corrected { .. } => None,
        }
    }

    fn is_same_as(&self, other: &Self) -> bool {
        let shares_cpus = || {
            self.cpus.is_empty()
                || other.cpus.is_empty()
                || self.cpus.iter().any(|cpu| other.cpus.contains(cpu))
        };
        let is_like_stall = || {
            let overlap = self.until.min(other.until) - self.from.max(other.from);
            2 * overlap > (self.until - self.from).max(other.until - other.from) || (self.cpus == other.cpus)
        };
        self.kind == other.kind
            && self.from < other.until
            && other.from < self.until
            && shares_cpus()
            && (self.kind != OccurrenceKind::Stall || is_like_stall())
    }
}

#[derive(Debug, Default)]
pub struct Occurrences {
    told: VecDeque<Occurrence>,
    /// The latest end of one that has been forgotten.
    forgotten_until: Option<Nanos>,
}

impl Occurrences {
    pub fn new_in(&mut self, snapshot: &Snapshot) -> Vec<Event> {
        let is_new = |occurrence: &Occurrence| {
            self.forgotten_until.is_none_or(|until| occurrence.until > until)
                && !self.told.iter().rev().any(|told| told.is_same_as(occurrence))
        };
        let all = snapshot.events.iter().filter_map(|event| Some((event, Occurrence::of(event)?)));
        let (events, new): (Vec<_>, Vec<_>) = all
            .filter(|(_, occurrence)| is_new(occurrence))
            .map(|(event, occurrence)| (event.clone(), occurrence))
            .unzip();
        self.told.extend(new);
        let excess = self.told.len().saturating_sub(MOST_REMEMBERED);
        self.forgotten_until =
            self.told.drain(..excess).map(|old| old.until).chain(self.forgotten_until).max();
        events
    }
}
