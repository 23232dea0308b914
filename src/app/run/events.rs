//! Everything that happened at a moment of the run, each with its CPUs and its size.

use super::event_log::{EVENTS_KEPT, EventKind, EventLog, LoggedEvent};
use super::finding::Finding;
use super::measured::Measured;
use crate::app::base::id::{FindingId, Severity};
use crate::app::diagnosis::evidence::steps::{Episode, Episodes, Step};
use crate::app::diagnosis::evidence::system_clocks::is_wall_jump;
use crate::app::diagnosis::findings::between_cpus::Disagreement;
use crate::app::diagnosis::findings::one_counter::{CounterTrouble, id_of_step};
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
    EpisodeBegan(Episode),
    EpisodeEnded(Episode),
    /// A fault that is no step was first seen. The finding says what it is.
    FaultSeen(Finding),
    /// A counter is back at the rate that it had at first.
    RateRestored,
    Stalled(Stall),
}

/// The latest events, oldest first.
pub fn all(log: &EventLog, episodes: &Episodes, findings: &[Finding], measured: &Measured) -> Vec<Event> {
    let mut events: Vec<_> = log.0.iter().map(|logged| from_log(logged, findings)).collect();
    events.extend(episodes.latest.iter().flat_map(|episode| of_episode(episode, measured)));
    events.extend(findings.iter().flat_map(|finding| of_finding(finding, measured)));
    events.extend(measured.stalls.long.latest.iter().rev().take(MOST_STALLS).rev().map(of_stall));
    events.sort_by_key(|event| event.at);
    events.split_off(events.len().saturating_sub(EVENTS_KEPT))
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

fn of_episode(episode: &Episode, measured: &Measured) -> impl Iterator<Item = Event> + use<> {
    let event = |step: &Step, kind| Event {
        at: step.by,
        id: Some(id_of_step(step)),
        severity: Severity::Fail,
        cpus: episode.suspects(),
        size_nanos: measured.nanos(step.ticks.middle()),
        kind,
    };
    let ended = episode.end.map(|end| event(&end, Happening::EpisodeEnded(episode.clone())));
    [event(&episode.start.step, Happening::EpisodeBegan(episode.clone()))].into_iter().chain(ended)
}

fn of_finding(finding: &Finding, measured: &Measured) -> Vec<Event> {
    let event = |at, size_nanos, kind| Event {
        at,
        id: Some(finding.id()),
        severity: finding.severity(),
        cpus: finding.cpus(),
        size_nanos,
        kind,
    };
    let seen = |at, size_nanos| event(at, size_nanos, Happening::FaultSeen(finding.clone()));
    match finding {
        Finding::Counter(found) => match &found.kind {
            CounterTrouble::Stuck(stuck) => vec![seen(stuck.at, None)],
            CounterTrouble::FollowsLoad(rates) => vec![seen(rates.at, None)],
            CounterTrouble::WentBack { worst, first_at, .. } => {
                vec![seen(*first_at, measured.nanos(worst.size().saturating_neg()))]
            }
            CounterTrouble::RateChanged(change) => {
                let restored = change.ended_at.map(|at| event(at, None, Happening::RateRestored));
                [seen(change.at, None)].into_iter().chain(restored).collect()
            }
            CounterTrouble::Stepped { .. } => Vec::new(),
        },
        Finding::BetweenCpus(found) => {
            let (began_at, ticks) = match &found.kind {
                Disagreement::Shift { worst, common } => (None, common.or(worst.interval)),
                Disagreement::PastShift(past) => (Some(measured.since), Some(past.interval)),
                Disagreement::Drift { began_at, .. } => (*began_at, None),
            };
            let size_nanos = ticks.and_then(|ticks| measured.nanos(ticks.middle()));
            found.first_seen_at.or(began_at).map(|at| seen(at, size_nanos)).into_iter().collect()
        }
        Finding::SystemClock(SystemClockFinding::RatesDiffer(slew)) => vec![seen(slew.at, None)],
        Finding::SystemClock(SystemClockFinding::MonotonicLeapt(slew)) => {
            vec![seen(slew.at, Some(slew.ppm / 1e6 * slew.span))]
        }
        _ => Vec::new(),
    }
}
