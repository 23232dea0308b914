//! What a run tells a subject, and what it asks of the subject's findings.

use crate::app::base::id::{FindingId, Severity};
use crate::app::base::words::Worded;
use crate::counter::cpu_set::CpuSet;
use crate::counter::units::Nanos;

/// A place in a plan at which a subject's probe can run.
#[derive(Clone, Copy, Debug)]
pub enum Occasion {
    /// One of the twelve cycles with which a check, a watch and the explorer begin.
    Opening { cycle: usize },
    /// A later cycle of a long check, or of the explorer.
    Steady { cycle: usize },
    /// The cycle that a watch keeps free, which is every fifth. `turn` counts them.
    Watching { turn: usize },
    /// A later cycle of the explorer.
    Exploring { cycle: usize },
    /// The end of a check or a watch.
    Closing,
}

#[derive(Clone, Copy, Debug)]
pub struct RunSoFar<'a> {
    /// When the present evidence began.
    pub since: Nanos,
    pub now: Nanos,
    pub tested: &'a CpuSet,
}

/// A subject's finding.
pub trait Found: Worded {
    fn id(&self) -> FindingId;

    fn severity(&self) -> Severity {
        self.id().severity()
    }

    /// Empty if it is about the whole machine.
    fn cpus(&self) -> CpuSet;
}
