//! The subjects of a run, listed: their probes, their evidence, their figures and their findings.

use std::ops::Deref;

use super::assignment::{Assignment, Placement};
use super::observation::{Observation, ObservationKind};
use super::simulator::state::SimulationState;
use super::simulator::{
    cross_timestamps as simulated_cross_timestamps, local as simulated_local, pairs as simulated_pairs,
};
use super::subject::{Found, Occasion, RunSoFar};
use crate::app::diagnosis::probe::{gaps, ordering, system_clocks};
use crate::app::estimate::evidence::EstimateEvidence;
use crate::app::estimate::figures::Estimates;
use crate::app::stalls::evidence::StallEvidence;
use crate::app::stalls::findings::{StallFinding, Stalls};
use crate::app::stalls::probe::{STALL_SAMPLE, STALL_THRESHOLD};
use crate::app::timeline::evidence::{Timeline, TimelineEvidence};
use crate::app::timers::evidence::TimerEvidence;
use crate::app::timers::findings::{TimerFinding, Timers};
use crate::app::timers::method::SleepSeries;
use crate::app::{Scope, cost, diagnosis, stalls, timers};
use crate::counter::methods::ShiftMethod;
use crate::counter::probe::cross_timestamps::{self, TimestampSeries};
use crate::counter::probe::worker_pool::WorkerPool;
use crate::counter::probe::{local, pairs};
use crate::counter::units::{MICROSECOND, Nanos};

/// Batches of each clock in a cost probe: enough for a median at the start, and to follow a change later.
const OPENING_COST_TURNS: u32 = 64;

const STEADY_COST_TURNS: u32 = 8;
/// About what a round of pairs takes.
const SHORT_PROBE: Nanos = 500 * MICROSECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    /// Every CPU reads its own counter without pause, for this long.
    Local { busy: Nanos },
    /// As `Local`, on the primary CPU alone.
    LocalOnPrimary { busy: Nanos },
    /// The counter against a reference clock, for calibration.
    CrossTimestamps(TimestampSeries),
    /// One round of pairs, each ordering `probes` reads of one CPU against reads of the other.
    Shift { method: ShiftMethod, probes: u32 },
    /// The system clocks against each other.
    SystemClocks,
    /// One round of pairs that exchange readings of another way to read the time.
    Ordering(crate::app::base::time_reader::TimeReader),
    /// One round of pairs that keep the whole distribution of their reads.
    Gaps,
    /// What each way to read the time costs. In each turn, every way is timed once.
    Costs { turns: u32 },
    /// The same while all CPUs read at once.
    CrowdedCosts,
    /// Every CPU looks for gaps between its reads, for this long.
    Stalls { length: Nanos, threshold: Nanos },
    /// Every CPU sleeps and wakes, and compares the vDSO with the system call.
    Timers(SleepSeries),
}

impl Probe {
    pub fn placement(self) -> Placement {
        match self {
            Self::Local { .. } => Placement::EveryCpu,
            Self::CrossTimestamps(_) => Placement::PrimaryCpu,
            Self::Shift { method, .. } => Placement::Pairs(Some(method)),
            Self::LocalOnPrimary { .. } | Self::SystemClocks | Self::Costs { .. } => Placement::PrimaryCpu,
            Self::Ordering(_) | Self::Gaps => Placement::Pairs(None),
            Self::CrowdedCosts | Self::Stalls { .. } | Self::Timers(_) => Placement::EveryCpu,
        }
    }

    /// For a probe that takes longer than [`SHORT_PROBE`] and can be split: a part that does not, and the rest.
    pub fn split(self) -> Option<[Self; 2]> {
        match self {
            Self::Local { busy } if busy > SHORT_PROBE => {
                Some([SHORT_PROBE, busy - SHORT_PROBE].map(|busy| Self::Local { busy }))
            }
            Self::CrossTimestamps(series) if series.count > 1 => Some(
                [1, series.count - 1].map(|count| Self::CrossTimestamps(TimestampSeries { count, ..series })),
            ),
            Self::Costs { turns } if turns > STEADY_COST_TURNS => {
                Some([STEADY_COST_TURNS, turns - STEADY_COST_TURNS].map(|turns| Self::Costs { turns }))
            }
            _ => None,
        }
    }

    /// Runs the probe on real CPUs. A worker that is late gives no observation.
    pub fn measure(self, workers: &WorkerPool, assignment: &Assignment) -> Vec<ObservationKind> {
        let Assignment { cpus, pairs, patience } = assignment;
        match self {
            Self::Local { busy } | Self::LocalOnPrimary { busy } => {
                let bursts = local::measure(workers, cpus, busy, patience.for_worker);
                bursts.into_iter().map(ObservationKind::Local).collect()
            }
            Self::CrossTimestamps(series) => {
                let taken = cross_timestamps::measure(workers, cpus, series, patience.for_worker);
                taken.into_iter().map(|taken| ObservationKind::of_timestamps(taken, series)).collect()
            }
            Self::Shift { method, probes } => {
                let limits = pairs::BurstLimits::new(method, probes, patience.for_meeting);
                ObservationKind::of_round(pairs::measure(workers, method, pairs, limits), method)
            }
            Self::SystemClocks => system_clocks::measure(workers, cpus, patience.for_worker),
            Self::Ordering(reader) => ordering::measure(workers, reader, pairs, patience.for_meeting),
            Self::Gaps => gaps::measure(workers, pairs, patience.for_meeting),
            Self::Costs { turns } => cost::probe::measure(workers, cpus, turns, patience.for_worker),
            Self::CrowdedCosts => cost::probe::measure_crowded(workers, cpus, patience.for_worker),
            Self::Stalls { length, threshold } => stalls::probe::measure(workers, cpus, length, threshold),
            Self::Timers(series) => timers::probe::measure(workers, cpus, series, patience.for_worker),
        }
    }

    /// Runs the probe on a simulated machine.
    pub fn simulate(self, state: &mut SimulationState, assignment: &Assignment) -> Vec<ObservationKind> {
        let Assignment { cpus, pairs, patience } = assignment;
        match self {
            Self::Local { busy } | Self::LocalOnPrimary { busy } => {
                simulated_local::simulate(state, cpus, busy, patience.for_worker)
            }
            Self::CrossTimestamps(series) => {
                cpus.iter().flat_map(|cpu| simulated_cross_timestamps::simulate(state, cpu, series)).collect()
            }
            Self::Shift { method, probes } => {
                let limits = pairs::BurstLimits::new(method, probes, patience.for_meeting);
                simulated_pairs::simulate_shift(state, method, pairs, limits)
            }
            Self::SystemClocks => {
                cpus.iter().filter_map(|cpu| diagnosis::simulation::simulate(state, cpu)).collect()
            }
            Self::Ordering(reader) => simulated_pairs::simulate_ordering(
                state,
                reader,
                pairs,
                ordering::limits(patience.for_meeting),
            ),
            Self::Gaps => simulated_pairs::simulate_gaps(state, pairs, gaps::limits(patience.for_meeting)),
            Self::Costs { turns } => cost::simulation::simulate(state, cpus, turns),
            Self::Stalls { length, threshold } => {
                stalls::simulation::simulate(state, cpus, length, threshold)
            }
            Self::CrowdedCosts => cost::simulation::simulate_crowded(state, cpus),
            Self::Timers(series) => timers::simulation::simulate(state, cpus, series, patience.for_worker),
        }
    }

    /// What the subjects add to a cycle of a check, a watch or the explorer, after the probes of the counters.
    pub fn due_at(occasion: Occasion) -> Vec<Self> {
        let costs = |turns| vec![Self::Costs { turns }];
        let timers = Self::Timers(SleepSeries::BRIEF);
        match occasion {
            // The longer probes go into the cycles that have no long burst.
            Occasion::Opening { cycle: 2 | 6 } => costs(OPENING_COST_TURNS),
            Occasion::Opening { cycle: 3 } => vec![Self::CrowdedCosts],
            Occasion::Steady { cycle } if cycle % 4 == 1 => costs(STEADY_COST_TURNS),
            Occasion::Watching { turn } if turn % 16 == 8 => costs(STEADY_COST_TURNS),
            Occasion::Opening { cycle: 10 } => vec![timers],
            Occasion::Steady { cycle } if cycle % 32 == 30 => vec![timers],
            Occasion::Watching { turn } if turn % 8 == 6 => vec![timers],
            Occasion::Closing => vec![timers, Self::Costs { turns: STEADY_COST_TURNS }],
            Occasion::Exploring { cycle } => {
                let stalls = Self::Stalls { length: STALL_SAMPLE, threshold: STALL_THRESHOLD };
                let crowded = cycle.is_multiple_of(64).then_some(Self::CrowdedCosts);
                let timers = cycle.is_multiple_of(4).then_some(Self::Timers(SleepSeries::SAMPLE));
                [stalls].into_iter().chain(crowded).chain(timers).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// What the subjects have seen.
#[derive(Clone, Debug, Default)]
pub struct SubjectEvidence {
    stalls: StallEvidence,
    timers: TimerEvidence,
    estimate: EstimateEvidence,
    timeline: TimelineEvidence,
}

impl SubjectEvidence {
    /// Each subject is given every observation, resets included.
    pub fn observe(&mut self, observation: &Observation) {
        self.estimate.observe(observation);
        self.timeline.observe(observation, &self.stalls.long);
        self.stalls.observe(observation);
        self.timers.observe(observation);
    }

    /// The run has lasted until `now`, with nothing more observed.
    pub fn wait_until(&mut self, now: Nanos) {
        self.stalls.close_round(now);
    }

    pub fn figures(&self, run: RunSoFar) -> SubjectFigures {
        SubjectFigures {
            estimates: Estimates::of(&self.estimate),
            timeline: self.timeline.view(&self.stalls.long),
            stalls: Stalls::of(&self.stalls, run),
            timers: Timers::of(&self.timers, run),
        }
    }
}

/// A snapshot dereferences to these.
#[derive(Clone, Debug, PartialEq)]
pub struct SubjectFigures {
    pub stalls: Stalls,
    pub timers: Timers,
    pub estimates: Estimates,
    pub timeline: Timeline,
}

impl SubjectFigures {
    pub fn subject_findings(&self, scope: Scope) -> impl Iterator<Item = SubjectFinding> {
        let stalls = self.stalls.findings(scope).map(SubjectFinding::Stall);
        stalls.chain(self.timers.findings(scope).map(SubjectFinding::Timer))
    }

    /// The sentence for a pass of a subject's own command.
    pub fn headline_of_pass(&self, scope: Scope) -> Option<String> {
        match scope {
            Scope::Stalls => Some(self.stalls.headline()),
            Scope::Timers => Some(self.timers.headline()),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum SubjectFinding {
    Stall(StallFinding),
    Timer(TimerFinding),
}

impl Deref for SubjectFinding {
    type Target = dyn Found;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Stall(finding) => finding,
            Self::Timer(finding) => finding,
        }
    }
}
