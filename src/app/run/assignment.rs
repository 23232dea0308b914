//! The CPUs on which a probe runs.

use crate::counter::cpu_set::CpuSet;
use crate::counter::methods::ShiftMethod;
use crate::counter::observation::CpuPair;
use crate::counter::units::Nanos;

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
