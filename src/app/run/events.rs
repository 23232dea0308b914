//! Everything that happened at a moment of the run, each with its CPUs and its size.

use super::event_log::{EVENTS_KEPT, EventKind, EventLog, LoggedEvent};
use super::finding::Finding;
use super::measured::Measured;
use crate::app::base::id::{FindingId, Severity};
use crate::app::diagnosis::evidence::system_clocks::is_wall_jump;
use crate::app::diagnosis::findings::fault::{CounterFinding, Trouble};
use crate::app::diagnosis::findings::system_clocks::SystemClockFinding;
use crate::app::stalls::evidence::Stall;
use crate::counter::cpu_set::CpuSet;
use crate::counter::units::Nanos;

/// A busy machine has many stalls, which are not to crowd out its faults.
const MOST_STALLS: usize = 30;

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// When it was first seen.
    pub at: Nanos,
    /// That of the finding which it belongs to, if any does.
    pub id: Option<FindingId>,
    pub severity: Severity,
    /// Empty if it is about the whole machine.
    pub cpus: CpuSet,
    /// Below zero for a step back.
    pub size_nanos: Option<f64>,
    pub kind: Happening,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Happening {
    Logged(EventKind),
    /// The finding says what it is.
    FaultSeen(Finding),
    /// Counters are back where they were, or at the rate that they had.
    FaultEnded(CounterFinding),
    /// Only in the lines of a watch: later probes have changed what an earlier line told, into this or into nothing.
    Corrected {
        earlier: CounterFinding,
        now: Option<CounterFinding>,
    },
    Stalled(Stall),
}

/// The latest events, oldest first.
pub fn all(
    log: &EventLog,
    faults: &[CounterFinding],
    findings: &[Finding],
    measured: &Measured,
) -> Vec<Event> {
    let mut events: Vec<_> = log.0.iter().map(|logged| from_log(logged, findings)).collect();
    events.extend(faults.iter().flat_map(|fault| of_fault(fault, measured)));
    events.extend(findings.iter().filter_map(of_finding));
    events.extend(measured.stalls.long.latest.iter().rev().take(MOST_STALLS).rev().map(of_stall));
    if findings
        .iter()
        .any(|finding| matches!(finding, Finding::SystemClock(SystemClockFinding::FollowsCounters { .. })))
    {
        events.retain(|event| event.id != Some(FindingId::ClockBackwards));
    }
    // Where there are too many, a fail is never crowded out by something slighter.
    tiny_sort::stable::sort_by_key(&mut events, |event| (event.severity, event.at));
    let mut kept = events.split_off(events.len().saturating_sub(2 * EVENTS_KEPT));
    tiny_sort::stable::sort_by_key(&mut kept, |event| event.at);
    kept
}

fn from_log(LoggedEvent { at, kind }: &LoggedEvent, findings: &[Finding]) -> Event {
    let (id, cpus, size_nanos) = match kind {
        EventKind::FaultsPlanted(_) | EventKind::Reset => (None, None, None),
        EventKind::CpusLeft(cpus) | EventKind::CpusJoined(cpus) => {
            (Some(FindingId::CpuSetChanged), Some(cpus), None)
        }
        EventKind::ClocksourceChanged { .. } => (Some(FindingId::ClocksourceChanged), None, None),
        EventKind::Resumed { slept } => (Some(FindingId::Suspended), None, Some(*slept as f64)),
        EventKind::ClockWentBack { cpus, nanos, .. } => {
            (Some(FindingId::ClockBackwards), Some(cpus), Some(-(*nanos as f64)))
        }
        EventKind::WallStep { nanos } if is_wall_jump(*nanos) => {
            (Some(FindingId::WallClockJump), None, Some(*nanos))
        }
        EventKind::WallStep { nanos } => (Some(FindingId::WallClockStep), None, Some(*nanos)),
    };
    let as_found = findings.iter().find(|finding| Some(finding.id()) == id).map(Finding::severity);
    let severity = as_found.or(id.map(FindingId::severity)).unwrap_or(Severity::Info);
    Event {
        at: *at,
        id,
        severity,
        cpus: cpus.cloned().unwrap_or_default(),
        size_nanos,
        kind: Happening::Logged(kind.clone()),
    }
}

pub fn of_stall(stall: &Stall) -> Event {
    let (id, size_nanos) = (Some(FindingId::Stall), Some(stall.length as f64));
    Event {
        at: stall.at,
        id,
        severity: Severity::Info,
        cpus: stall.cpus.clone(),
        size_nanos,
        kind: Happening::Stalled(stall.clone()),
    }
}

/// Its start, and its end if it has ended.
pub fn of_fault(fault: &CounterFinding, measured: &Measured) -> impl Iterator<Item = Event> + use<> {
    let is_in_ticks =
        matches!(fault.kind, Trouble::Step { .. } | Trouble::Shift { .. } | Trouble::WentBack { .. });
    let size_nanos = if is_in_ticks { measured.nanos(fault.kind.amount() as i64) } else { None };
    let (id, kind) = (Some(fault.id()), Happening::FaultSeen(Finding::Counter(fault.clone())));
    let start =
        Event { at: fault.when.by, id, severity: fault.severity(), cpus: fault.cpus(), size_nanos, kind };
    // The step that ends a shift has an event of its own.
    let end = fault.ended.filter(|_| fault.id() != FindingId::CpuShift).map(|ended| {
        let id = match fault.id() {
            FindingId::CounterJump => FindingId::CounterBackwards,
            FindingId::CounterBackwards => FindingId::CounterJump,
            other => other,
        };
        let (size_nanos, kind) = (size_nanos.map(|nanos| -nanos), Happening::FaultEnded(fault.clone()));
        Event { at: ended.by, id: Some(id), size_nanos, kind, ..start.clone() }
    });
    [start].into_iter().chain(end)
}

fn of_finding(finding: &Finding) -> Option<Event> {
    let (at, size_nanos) = match finding {
        Finding::SystemClock(
            SystemClockFinding::RatesDiffer(slew) | SystemClockFinding::DaemonSlews(slew),
        ) => (slew.at, None),
        Finding::SystemClock(SystemClockFinding::MonotonicLeapt(slew)) => (slew.at, Some(slew.gain())),
        Finding::SystemClock(SystemClockFinding::StoodStill { pause, .. }) => {
            (pause.began.by, Some(pause.least_nanos))
        }
        _ => return None,
    };
    let kind = Happening::FaultSeen(finding.clone());
    Some(Event {
        at,
        id: Some(finding.id()),
        severity: finding.severity(),
        cpus: finding.cpus(),
        size_nanos,
        kind,
    })
}
