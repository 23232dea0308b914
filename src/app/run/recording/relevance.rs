//! Which times of a run hold the evidence of its warnings and failures.

use std::collections::BTreeMap;

use super::stretch::{Stretch, Worth};
use crate::app::base::id::{FindingId, Severity, Verdict};
use crate::app::run::event_log::EVENTS_KEPT;
use crate::app::run::events::Event;
use crate::app::run::observation::ObservationKind;
use crate::app::run::settings::Limits;
use crate::app::run::snapshot::Snapshot;
use crate::counter::cpu_set::CpuSet;
use crate::counter::units::{Nanos, SECOND};

/// A fault is found by comparing it with what came before and after. This much is enough for that,
pub const NEAR: Nanos = 3 * SECOND;
/// and this much is kept while there is room.
pub const MARGIN: Nanos = 10 * SECOND;
/// A fault that is this many times as large as any of its kind before it is not a mere repeat.
const STANDS_OUT: f64 = 2.0;

/// A time in which a warning or failure happened.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Mark {
    from: Nanos,
    until: Nanos,
    worth: Worth,
}

/// The most that has been seen with one id.
#[derive(Debug)]
struct Known {
    severity: Severity,
    cpus: CpuSet,
    size: f64,
}

#[derive(Debug)]
pub struct Relevance {
    known: BTreeMap<FindingId, Known>,
    /// Those that may reach into stretches that are still to come.
    marks: Vec<Mark>,
    pub reviewed_at: Nanos,
    /// The run's so far. It is inconclusive only if that has lasted from one review to the next.
    pub verdict: Verdict,
    was_inconclusive: bool,
}

impl Default for Relevance {
    fn default() -> Self {
        let (known, marks) = Default::default();
        Self { known, marks, reviewed_at: 0, verdict: Verdict::Pass, was_inconclusive: false }
    }
}

fn is_fault(severity: Severity) -> bool {
    matches!(severity, Severity::Warn | Severity::Fail)
}

impl Relevance {
    /// Raises the worth of the stretches around what `snapshot` shows, and around the times of further faults.
    pub fn review(&mut self, snapshot: &Snapshot, further: &[Nanos], stretches: &mut [Stretch]) {
        let (since, now) = (std::mem::replace(&mut self.reviewed_at, snapshot.now), snapshot.now);
        let is_over_limit = |event: &Event| {
            let sizes = event.size_nanos.zip(snapshot.settings.limits.max_stall);
            event.id == Some(FindingId::Stall) && sizes.is_some_and(|(size, limit)| size > limit as f64)
        };
        let faults: Vec<_> =
            snapshot.events.iter().filter(|event| is_fault(event.severity) || is_over_limit(event)).collect();
        for finding in snapshot.findings.iter().filter(|finding| is_fault(finding.severity())) {
            // Without an event of its own, all that is known of its time is that it came since the last review.
            let has_event =
                faults.iter().any(|event| event.id == Some(finding.id()) && event.at >= since - NEAR);
            if !has_event && self.is_first(finding.id(), finding.severity(), &finding.cpus(), 0.0) {
                self.mark(since, now, Worth::FirstEvent);
            }
        }
        for event in &faults {
            let size = event.size_nanos.map_or(0.0, f64::abs);
            let is_first = event.id.is_some_and(|id| self.is_first(id, event.severity, &event.cpus, size));
            self.mark(event.at, event.at, if is_first { Worth::FirstEvent } else { Worth::Event });
        }
        // A snapshot lists only the latest events, so there may have been others before them.
        if snapshot.events.len() >= EVENTS_KEPT && snapshot.events[0].at > since {
            self.mark(since, snapshot.events[0].at, Worth::Event);
        }
        further.iter().for_each(|&at| self.mark(at, at, Worth::Event));
        self.marks.iter().for_each(|mark| mark.raise(stretches));
        self.marks.retain(|mark| mark.until + 2 * MARGIN >= now);

        let is_inconclusive = snapshot.verdict == Verdict::Inconclusive;
        if !is_inconclusive || self.was_inconclusive {
            self.verdict = snapshot.verdict;
        }
        self.was_inconclusive = is_inconclusive;
    }

    fn mark(&mut self, from: Nanos, until: Nanos, worth: Worth) {
        let mark = Mark { from, until, worth };
        if !self.marks.contains(&mark) {
            self.marks.push(mark);
        }
    }

    /// Whether this is unlike all before it with that id, which from now on it is not.
    fn is_first(&mut self, id: FindingId, severity: Severity, cpus: &CpuSet, size: f64) -> bool {
        let is_new = !self.known.contains_key(&id);
        let known = self.known.entry(id).or_insert_with(|| Known { severity, cpus: cpus.clone(), size });
        let is_first = is_new
            || severity > known.severity
            || !cpus.without(&known.cpus).is_empty()
            || size > STANDS_OUT * known.size;
        if is_first {
            *known = Known {
                severity: known.severity.max(severity),
                cpus: known.cpus.union(cpus),
                size: known.size.max(size),
            };
        }
        is_first
    }
}

impl Mark {
    fn raise(&self, stretches: &mut [Stretch]) {
        let first = stretches.partition_point(|stretch| stretch.until < self.from - MARGIN);
        for stretch in stretches[first..].iter_mut().take_while(|stretch| stretch.from <= self.until + MARGIN)
        {
            let distance = (stretch.from - self.until).max(self.from - stretch.until);
            stretch.worth = stretch.worth.max(if distance <= NEAR { self.worth } else { Worth::Margin });
            stretch.has_fault |= distance <= 0;
        }
    }
}

/// Whether an observation shows a fault by itself. One that recurs makes no new event each time.
pub fn is_symptom(seen: &ObservationKind, limits: &Limits) -> bool {
    match seen {
        ObservationKind::Backward { .. } => true,
        ObservationKind::Local(burst) => burst.reads.violations > 0,
        ObservationKind::Pair { burst, .. } if limits.accept_shift.is_none() => {
            burst.there.violations > 0 || burst.back.violations > 0
        }
        ObservationKind::Stalls(window) => limits.max_stall.is_some_and(|limit| window.longest > limit),
        _ => false,
    }
}
