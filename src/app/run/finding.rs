//! A finding: one thing that the evidence shows, with its figures.

use super::gaps::Gap;
use super::limits::LimitFinding;
use super::subjects::SubjectFinding;
use crate::app::base::id::{FindingId, Severity};
use crate::app::diagnosis::findings::fault::CounterFinding;
use crate::app::diagnosis::findings::system_clocks::SystemClockFinding;
use crate::app::host::findings::ContextFinding;
use crate::app::kernel_log::findings::LogFinding;
use crate::app::true_time::findings::TrueTimeFinding;
use crate::counter::cpu_set::CpuSet;

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    Counter(CounterFinding),
    Gap(Gap),
    SystemClock(SystemClockFinding),
    KernelLog(LogFinding),
    Context(ContextFinding),
    TrueTime(TrueTimeFinding),
    Limit(LimitFinding),
    Subject(SubjectFinding),
}

impl Finding {
    pub fn id(&self) -> FindingId {
        match self {
            Self::Counter(finding) => finding.id(),
            Self::Gap(gap) => gap.id(),
            Self::SystemClock(finding) => finding.id(),
            Self::KernelLog(finding) => finding.id(),
            Self::Context(finding) => finding.id(),
            Self::TrueTime(finding) => finding.id(),
            Self::Limit(finding) => finding.id(),
            Self::Subject(finding) => finding.id(),
        }
    }

    pub fn severity(&self) -> Severity {
        match self {
            Self::TrueTime(finding) => finding.severity(),
            Self::Counter(finding) => finding.severity(),
            Self::SystemClock(finding) => finding.severity(),
            Self::Subject(finding) => finding.severity(),
            _ => self.id().severity(),
        }
    }

    pub fn is_about_counters(&self) -> bool {
        matches!(self, Self::Counter(_))
    }

    /// How many separate faults it stands for: none if it only follows from another.
    pub fn faults(&self) -> u64 {
        match self {
            Self::SystemClock(
                SystemClockFinding::FollowsCounters { .. }
                | SystemClockFinding::StoodStill { follows_counters: true, .. },
            ) => 0,
            Self::Counter(finding) if !finding.is_accepted => finding.episodes,
            _ => (self.severity() == Severity::Fail).into(),
        }
    }

    /// The CPUs that it is about. Empty if it is about the whole machine.
    pub fn cpus(&self) -> CpuSet {
        match self {
            Self::Counter(finding) => finding.cpus(),
            Self::Gap(gap) => gap.cpus(),
            Self::Context(finding) => finding.cpus(),
            Self::Subject(finding) => finding.cpus(),
            Self::SystemClock(_) | Self::KernelLog(_) | Self::TrueTime(_) | Self::Limit(_) => {
                CpuSet::default()
            }
        }
    }

    /// False if the evidence cannot tell which of several clocks moved.
    pub fn is_certain(&self) -> bool {
        !matches!(self, Self::Counter(finding) if finding.alternative.is_some())
    }

    /// Whether more probing could settle it.
    pub fn is_worth_retrying(&self) -> bool {
        matches!(self, Self::Gap(gap) if gap.is_worth_retrying())
    }
}
