//! What stalls cost each CPU, and the findings about them.

use std::cmp::Reverse;

use super::evidence::{CpuWindows, LongStalls, Longest, Stall, StallEvidence};
use super::observation::StallSizes;
use crate::app::base::history::Buckets;
use crate::app::base::id::FindingId;
use crate::app::run::settings::Scope;
use crate::app::run::subject::{Found, RunSoFar};
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::units::Nanos;

/// A CPU that was watched without pause for this share of the run has had its longest stall measured.
const LEAST_SHARE_WATCHED: f64 = 0.5;
/// The quietest CPUs are those whose longest stall, and whose loss, are within this factor of the best CPU's.
const ABOUT_AS_QUIET: f64 = 1.5;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stalls {
    /// The CPUs on which the stall probe ran.
    pub per_cpu: Vec<CpuStalls>,
    pub long: LongStalls,
    /// The longest that was seen by any means.
    pub longest: Option<Nanos>,
    /// Empty unless at least two CPUs were watched.
    pub quietest: CpuSet,
    /// The CPUs under test that were not watched without pause for most of the run.
    pub little_watched: CpuSet,
    /// The longest time between two windows of one CPU.
    longest_break: Nanos,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CpuStalls {
    pub cpu: CpuId,
    pub watched: Nanos,
    /// `watched` as a share of the run.
    pub share_watched: f64,
    pub threshold: Nanos,
    pub sizes: StallSizes,
    /// `None` without a stall.
    pub p99: Option<Nanos>,
    pub longest: Nanos,
    pub lost: Causes,
    /// One turn of the probe's loop.
    pub loop_nanos: f64,
    /// Busiest first.
    pub interrupts: Vec<InterruptCount>,
    pub history: Buckets<Longest>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct InterruptCount {
    pub source: String,
    pub count: u64,
}

/// Lost time by its cause. No time is in two of them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Causes {
    pub preempted: Nanos,
    /// `None` where the kernel was not asked, or does not say. Any such time is then in `unexplained`.
    pub steal: Option<Nanos>,
    /// The same, but any such time is then in `preempted`.
    pub throttled: Option<Nanos>,
    pub stopped: Nanos,
    pub unexplained: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Preempted,
    Steal,
    Throttled,
    Stopped,
    Unexplained,
}

impl Cause {
    pub const ALL: [Self; 5] =
        [Self::Preempted, Self::Steal, Self::Throttled, Self::Stopped, Self::Unexplained];
}

impl Causes {
    /// The kernel's counts are for whole windows, and coarse, so they explain no more than was seen to be lost.
    fn of(windows: &CpuWindows) -> Self {
        let lost = windows.lost;
        let steal = windows.steal.map(|steal| steal.min(lost.on_cpu));
        let throttled = windows.throttled.map(|throttled| throttled.min(lost.preempted));
        Self {
            preempted: lost.preempted - throttled.unwrap_or(0),
            steal,
            throttled,
            stopped: lost.stopped,
            unexplained: lost.on_cpu - steal.unwrap_or(0),
        }
    }

    pub fn by(&self, cause: Cause) -> Option<Nanos> {
        match cause {
            Cause::Preempted => Some(self.preempted),
            Cause::Steal => self.steal,
            Cause::Throttled => self.throttled,
            Cause::Stopped => Some(self.stopped),
            Cause::Unexplained => Some(self.unexplained),
        }
    }

    pub fn total(&self) -> Nanos {
        Cause::ALL.into_iter().filter_map(|cause| self.by(cause)).fold(0, Nanos::saturating_add)
    }

    /// `None` if no time was lost.
    pub fn chief(&self) -> Option<Cause> {
        if self.total() > 0 { Cause::ALL.into_iter().max_by_key(|&cause| self.by(cause)) } else { None }
    }
}

impl CpuStalls {
    fn of(cpu: CpuId, windows: &CpuWindows, run: Nanos) -> Self {
        let lost = Causes::of(windows);
        let counts = windows
            .interrupts
            .iter()
            .map(|(source, &count)| InterruptCount { source: source.clone(), count });
        let mut interrupts: Vec<_> = counts.collect();
        tiny_sort::stable::sort_by_key(&mut interrupts, |found| Reverse(found.count));
        Self {
            cpu,
            watched: windows.watched,
            share_watched: windows.watched as f64 / run.max(windows.watched).max(1) as f64,
            threshold: windows.threshold,
            sizes: windows.sizes.clone(),
            p99: windows.sizes.quantile(0.99).map(|length| length.min(windows.longest)),
            longest: windows.longest,
            lost,
            loop_nanos: (windows.watched - lost.total()).max(0) as f64 / windows.reads.max(1) as f64,
            interrupts,
            history: windows.history.clone(),
        }
    }

    pub fn share_lost(&self) -> f64 {
        (self.lost.total() as f64 / self.watched.max(1) as f64).min(1.0)
    }
}

impl Stalls {
    pub fn of(seen: &StallEvidence, run: RunSoFar) -> Self {
        let per_cpu: Vec<_> = seen
            .windows
            .iter()
            .map(|(&cpu, windows)| CpuStalls::of(cpu, windows, run.now - run.since))
            .collect();
        let well_watched = per_cpu.iter().filter(|cpu| cpu.share_watched >= LEAST_SHARE_WATCHED);
        let long = seen.long.longest.iter().map(|stall| stall.length);
        Self {
            longest: per_cpu.iter().map(|cpu| cpu.longest).chain(long).chain(seen.longest_unfinished()).max(),
            longest_break: seen.longest_break(),
            quietest: quietest(&per_cpu),
            little_watched: run.tested.without(&well_watched.map(|cpu| cpu.cpu).collect()),
            long: seen.long.clone(),
            per_cpu,
        }
    }

    /// The CPU that lost the largest share of its time.
    pub fn noisiest(&self) -> Option<&CpuStalls> {
        self.per_cpu.iter().max_by(|a, b| a.share_lost().total_cmp(&b.share_lost()))
    }

    /// The most that the longest stall can be. One can fill any time in which a CPU was not seen to run: between
    /// two windows where those cover most of the run, and otherwise between two readings of any kind.
    pub fn upper_bound(&self, longest_unread: Option<Nanos>) -> Option<Nanos> {
        let by_windows = self.per_cpu.iter().map(|cpu| cpu.threshold.max(self.longest_break)).max();
        let unseen = if self.little_watched.is_empty() { by_windows } else { longest_unread };
        Some(unseen?.max(self.longest.unwrap_or(0)))
    }

    pub fn findings(&self, scope: Scope) -> impl Iterator<Item = StallFinding> {
        let long =
            self.long.longest.clone().map(|longest| StallFinding::Long { longest, count: self.long.count });
        let watched: CpuSet = self.per_cpu.iter().map(|cpu| cpu.cpu).collect();
        let unwatched = self.little_watched.without(&watched);
        let is_lacking = scope == Scope::Stalls && !unwatched.is_empty();
        long.into_iter().chain(is_lacking.then_some(StallFinding::Unwatched(unwatched)))
    }
}

/// The CPU that lost least, and those that are about as good in that and in their longest stall.
fn quietest(per_cpu: &[CpuStalls]) -> CpuSet {
    let best = per_cpu.iter().min_by(|a, b| a.share_lost().total_cmp(&b.share_lost()));
    let (Some(best), 2..) = (best, per_cpu.len()) else {
        return CpuSet::default();
    };
    let is_as_quiet = |cpu: &&CpuStalls| {
        cpu.share_lost() <= ABOUT_AS_QUIET * best.share_lost()
            && cpu.longest as f64 <= ABOUT_AS_QUIET * best.longest as f64
    };
    per_cpu.iter().filter(is_as_quiet).map(|cpu| cpu.cpu).collect()
}

#[derive(Clone, Debug, PartialEq)]
pub enum StallFinding {
    Long {
        longest: Stall,
        count: u64,
    },
    /// The stall probe was to run on these CPUs, and their workers finished no window.
    Unwatched(CpuSet),
}

impl Found for StallFinding {
    fn id(&self) -> FindingId {
        match self {
            Self::Long { .. } => FindingId::Stall,
            Self::Unwatched(_) => FindingId::TooLittleEvidence,
        }
    }

    fn cpus(&self) -> CpuSet {
        match self {
            Self::Long { longest, .. } => longest.cpus.clone(),
            Self::Unwatched(cpus) => cpus.clone(),
        }
    }
}
