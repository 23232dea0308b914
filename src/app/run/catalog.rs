//! Every probe that a plan can ask for: on which CPUs it runs, and how it is carried out on real ones.

use super::observation::ObservationKind;
use crate::app::diagnosis::probe::{gaps, ordering, system_clocks};
use crate::app::{cost, stalls};
use crate::counter::cpu_set::CpuSet;
use crate::counter::methods::ShiftMethod;
use crate::counter::observation::CpuPair;
use crate::counter::probe::cross_timestamps::{self, TimestampSeries};
use crate::counter::probe::worker_pool::WorkerPool;
use crate::counter::probe::{local, pairs};
use crate::counter::units::Nanos;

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
}

/// Which CPUs a probe needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    EveryCpu,
    /// The one CPU that takes every measurement for which one is enough.
    PrimaryCpu,
    /// The next round of disjoint pairs. Each shift method goes through the rounds at its own pace, and so do all
    /// other probes together.
    Pairs(Option<ShiftMethod>),
}

/// How long to wait for workers that other programs keep from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Patience {
    /// Beyond the time that its work takes, for a worker on its own.
    pub for_worker: Nanos,
    /// For two workers to be running at the same moment.
    pub for_meeting: Nanos,
}

/// The CPUs that the scheduler has chosen for a probe, by its [`Placement`].
#[derive(Clone, Debug)]
pub struct Assignment {
    /// Empty for a probe of pairs.
    pub cpus: CpuSet,
    pub pairs: Vec<CpuPair>,
    pub patience: Patience,
}

impl Probe {
    pub fn placement(self) -> Placement {
        match self {
            Self::Local { .. } => Placement::EveryCpu,
            Self::CrossTimestamps(_) => Placement::PrimaryCpu,
            Self::Shift { method, .. } => Placement::Pairs(Some(method)),
            Self::LocalOnPrimary { .. } | Self::SystemClocks | Self::Costs { .. } => Placement::PrimaryCpu,
            Self::Ordering(_) | Self::Gaps => Placement::Pairs(None),
            Self::CrowdedCosts | Self::Stalls { .. } => Placement::EveryCpu,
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
        }
    }
}
