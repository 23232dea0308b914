//! A finding: one thing that the evidence shows, with its figures.

use super::gaps::Gap;
use super::limits::LimitFinding;
use super::subjects::SubjectFinding;
use crate::app::base::id::{FindingId, Severity};
use crate::app::diagnosis::findings::between_cpus::BetweenCpusFinding;
use crate::app::diagnosis::findings::one_counter::CounterFinding;
use crate::app::diagnosis::findings::system_clocks::SystemClockFinding;
use crate::app::host::findings::ContextFinding;
use crate::app::kernel_log::findings::LogFinding;
use crate::app::true_time::findings::TrueTimeFinding;
use crate::counter::cpu_set::CpuSet;

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    Counter(CounterFinding),
    BetweenCpus(BetweenCpusFinding),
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
            Self::BetweenCpus(finding) => finding.id(),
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
            Self::BetweenCpus(finding) => finding.severity(),
            Self::SystemClock(finding) => finding.severity(),
            Self::Subject(finding) => finding.severity(),
            _ => self.id().severity(),
        }
    }

    pub fn is_about_counters(&self) -> bool {
        matches!(self, Self::Counter(_) | Self::BetweenCpus(_))
    }

    /// How many separate faults it stands for: none if it only follows from another.
    pub fn faults(&self) -> u64 {
        match self {
            Self::SystemClock(SystemClockFinding::FollowsCounters { .. }) => 0,
            Self::Counter(CounterFinding {
                kind: crate::app::diagnosis::findings::one_counter::CounterTrouble::Stepped { episodes, .. },
                ..
            }) => *episodes,
            _ => (self.severity() == Severity::Fail).into(),
        }
    }

    /// The CPUs that it is about. Empty if it is about the whole machine.
    pub fn cpus(&self) -> CpuSet {
        match self {
            Self::Counter(finding) => finding.cpus.clone(),
            Self::BetweenCpus(finding) => finding.cpus.clone(),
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
        use crate::app::diagnosis::findings::{between_cpus::Disagreement, one_counter::CounterTrouble};
        match self {
            Self::Counter(found) => match &found.kind {
                CounterTrouble::Stepped { episode, .. } => episode.start.other_side().is_none(),
                CounterTrouble::WentBack { worst, .. } => worst.from == worst.to,
                _ => true,
            },
            Self::BetweenCpus(found) => {
                !matches!(found.kind, Disagreement::Shift { worst, .. } if worst.in_doubt_with.is_some())
            }
            _ => true,
        }
    }

    /// Whether more probing could settle it.
    pub fn is_worth_retrying(&self) -> bool {
        match self {
            Self::BetweenCpus(finding) => finding.is_worth_retrying,
            Self::Gap(gap) => gap.is_worth_retrying(),
            _ => false,
        }
    }
}
