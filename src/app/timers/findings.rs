//! How late sleeps end and why, and the findings about timers.

use std::collections::BTreeMap;

use super::evidence::{CpuEvidence, FirstSeen, TimerEvidence};
use super::observation::{Lateness, SleepCall, Sleeps, TimerWindow};
use crate::app::base::history::{Buckets, Extremes};
use crate::app::base::id::FindingId;
use crate::app::run::settings::Scope;
use crate::app::run::subject::{Found, RunSoFar};
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::units::{MICROSECOND, Nanos};

/// With fewer plain sleeps than this, a CPU has no 99th percentile, and cannot be said to keep a limit.
const FEWEST_FOR_A_TAIL: u64 = 100;
/// High-resolution timers claim 1 ns, and a tick is at least 1 ms.
const COARSEST_HIGH_RESOLUTION: Nanos = 10 * MICROSECOND;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timers {
    pub per_cpu: Vec<CpuTimers>,
    /// Over all CPUs.
    pub calls: Vec<CallLateness>,
    /// The length of sleep that was wanted.
    pub interval: Nanos,
    /// The step in which timers fire, if the kernel has no high-resolution timers.
    pub tick: Option<Nanos>,
    /// Sleeps during which the clock stood still or stepped.
    pub untimed: u64,
    /// The median and the worst lateness of plain sleeps, on any CPU.
    pub history: Buckets<Extremes>,
    faults: Vec<TimerFinding>,
    /// The CPUs under test that timed no sleep, or missed most windows.
    unmeasured: CpuSet,
    /// Whether every CPU gave every window, and enough sleeps to have a tail.
    is_complete: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CpuTimers {
    pub cpu: CpuId,
    pub device: Option<String>,
    pub slack: Option<Nanos>,
    pub steal: Option<Nanos>,
    pub calls: Vec<CallLateness>,
    /// The gravest of its own.
    pub fault: Option<TimerFault>,
}

/// How late one way to sleep ended.
#[derive(Clone, Debug, PartialEq)]
pub struct CallLateness {
    pub call: SleepCall,
    pub wakeups: u64,
    pub p50: Nanos,
    /// `None` with too few sleeps.
    pub p99: Option<Nanos>,
    pub max: Nanos,
    /// Why the median sleep was late, the mean one, and the slowest hundredth.
    pub typical: Causes,
    pub mean: Causes,
    pub slowest: Causes,
    pub distribution: Lateness,
}

/// The lateness of one sleep, by its causes. No time is in two of them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Causes {
    pub rounding: Nanos,
    pub slack: Nanos,
    /// `None` where the kernel does not say. Any such time is then in `rest`.
    pub run_queue: Option<Nanos>,
    pub rest: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Rounding,
    Slack,
    RunQueue,
    Rest,
}

impl Causes {
    pub fn parts(self) -> [(Cause, Nanos); 4] {
        [
            (Cause::Rounding, self.rounding),
            (Cause::Slack, self.slack),
            (Cause::RunQueue, self.run_queue.unwrap_or(0)),
            (Cause::Rest, self.rest),
        ]
    }

    pub fn total(self) -> Nanos {
        self.parts().iter().map(|part| part.1).sum()
    }

    pub fn chief(self) -> Cause {
        self.parts().into_iter().max_by_key(|part| part.1).map_or(Cause::Rest, |part| part.0)
    }
}

impl CallLateness {
    /// Slack is what a median sleep loses beside one without it, up to what the kernel may take.
    fn of(call: SleepCall, late: &Lateness, facts: &TimerWindow, without_slack: Option<&Lateness>) -> Self {
        let unqueued = |sleeps: Sleeps| sleeps.mean_late() - sleeps.mean_queued();
        let length = call.rounded_up(facts.interval);
        let rounding = length - facts.interval;
        let least = without_slack.map_or(0, |late| unqueued(late.at(0.5)));
        let slack = (unqueued(late.at(0.5)) - rounding - least)
            .clamp(0, call.slack(facts.slack.unwrap_or(0), length));
        let causes = |sleeps: Sleeps| {
            let rounding = rounding.min(unqueued(sleeps));
            let slack = slack.min(unqueued(sleeps) - rounding);
            let run_queue = facts.knows_run_queue.then(|| sleeps.mean_queued());
            Causes { rounding, slack, run_queue, rest: unqueued(sleeps) - rounding - slack }
        };
        let all = late.all();
        Self {
            call,
            wakeups: all.count,
            p50: late.at(0.5).mean_late(),
            p99: (all.count >= FEWEST_FOR_A_TAIL).then(|| late.at(0.99).mean_late()),
            max: late.most,
            typical: causes(late.at(0.5)),
            mean: causes(all),
            slowest: causes(late.beyond(0.99).fold(Sleeps::default(), Sleeps::and)),
            distribution: late.clone(),
        }
    }

    fn all_of(late: &BTreeMap<SleepCall, Lateness>, facts: &TimerWindow) -> Vec<Self> {
        let without_slack = late.get(&SleepCall::NanosleepNoSlack);
        late.iter().map(|(&call, late)| Self::of(call, late, facts, without_slack)).collect()
    }
}

/// The plain relative sleep among these.
pub fn plain(calls: &[CallLateness]) -> Option<&CallLateness> {
    calls.iter().find(|found| found.call == SleepCall::Nanosleep)
}

impl Timers {
    pub fn of(seen: &TimerEvidence, run: RunSoFar) -> Self {
        let cpus = || seen.per_cpu.values();
        let of_cpu = |found: &CpuEvidence| CpuTimers {
            cpu: found.sum.cpu,
            device: found.sum.device.clone(),
            slack: found.sum.slack,
            steal: found.sum.steal,
            calls: CallLateness::all_of(&found.sum.late, &found.sum),
            fault: TimerFault::ALL.into_iter().find(|fault| fault.seen_on(found).is_some()),
        };
        let mut together = BTreeMap::<SleepCall, Lateness>::new();
        for (&call, late) in cpus().flat_map(|found| &found.sum.late) {
            together.entry(call).or_default().absorb(late);
        }
        let facts = cpus().next().map(|found| &found.sum);
        let lacking = |is_enough: &dyn Fn(&CpuEvidence) -> bool| {
            run.tested.filter(|cpu| !seen.per_cpu.get(&cpu).is_some_and(is_enough))
        };
        let wakeups = |found: &CpuEvidence| {
            found.sum.late.get(&SleepCall::Nanosleep).map_or(0, |late| late.all().count)
        };
        Self {
            per_cpu: cpus().map(of_cpu).collect(),
            calls: facts.map(|facts| CallLateness::all_of(&together, facts)).unwrap_or_default(),
            interval: facts.map_or(0, |facts| facts.interval),
            tick: facts.and_then(|facts| facts.resolution).filter(|&step| step > COARSEST_HIGH_RESOLUTION),
            untimed: cpus().map(|found| found.sum.untimed).fold(0, u64::saturating_add),
            history: seen.history.clone(),
            faults: TimerFault::ALL.into_iter().filter_map(|fault| fault.finding(seen)).collect(),
            unmeasured: lacking(&|found| {
                found.silent.or(found.early).is_some()
                    || (wakeups(found) > 0 && 2 * found.windows > seen.rounds)
            }),
            is_complete: lacking(&|found| {
                found.windows >= seen.rounds && wakeups(found) >= FEWEST_FOR_A_TAIL
            })
            .is_empty(),
        }
    }

    /// The CPU whose plain sleeps lost most on average.
    pub fn latest_cpu(&self) -> Option<(CpuId, &CallLateness)> {
        let plain = self.per_cpu.iter().filter_map(|found| Some((found.cpu, plain(&found.calls)?)));
        plain.max_by_key(|(_, late)| late.mean.total())
    }

    /// The most that a plain sleep was late. `None` if that is within `limit`, but too few were timed to vouch for it.
    pub fn longest_delay(&self, limit: Nanos) -> Option<Nanos> {
        let longest = plain(&self.calls)?.max;
        (longest > limit || self.is_complete).then_some(longest)
    }

    pub fn findings(&self, scope: Scope) -> impl Iterator<Item = TimerFinding> {
        let is_lacking = scope == Scope::Timers && !self.unmeasured.is_empty();
        let lacking = is_lacking.then(|| TimerFinding::Unmeasured(self.unmeasured.clone()));
        self.faults.clone().into_iter().chain(lacking)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimerFault {
    Silent,
    Early,
    PathsDiffer,
}

impl TimerFault {
    const ALL: [Self; 3] = [Self::Silent, Self::Early, Self::PathsDiffer];

    pub fn id(self) -> FindingId {
        match self {
            Self::Silent => FindingId::TimerSilent,
            Self::Early => FindingId::TimerEarly,
            Self::PathsDiffer => FindingId::ClockPathsDiffer,
        }
    }

    fn seen_on(self, cpu: &CpuEvidence) -> Option<FirstSeen> {
        match self {
            Self::Silent => cpu.silent,
            Self::Early => cpu.early,
            Self::PathsDiffer => cpu.vdso_ahead,
        }
    }

    fn finding(self, seen: &TimerEvidence) -> Option<TimerFinding> {
        let cases = || seen.per_cpu.iter().filter_map(|(&cpu, found)| Some((cpu, self.seen_on(found)?)));
        let (first_cpu, first) = cases().min_by_key(|(_, first)| first.at)?;
        Some(TimerFinding::Fault {
            fault: self,
            cpus: cases().map(|(cpu, _)| cpu).collect(),
            first_cpu,
            first,
            device: seen.per_cpu[&first_cpu].sum.device.clone(),
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum TimerFinding {
    Fault {
        fault: TimerFault,
        cpus: CpuSet,
        /// The CPU on which it was first seen, which the other fields are about.
        first_cpu: CpuId,
        first: FirstSeen,
        device: Option<String>,
    },
    Unmeasured(CpuSet),
}

impl Found for TimerFinding {
    fn id(&self) -> FindingId {
        match self {
            Self::Fault { fault, .. } => fault.id(),
            Self::Unmeasured(_) => FindingId::TooLittleEvidence,
        }
    }

    fn cpus(&self) -> CpuSet {
        let (Self::Fault { cpus, .. } | Self::Unmeasured(cpus)) = self;
        cpus.clone()
    }
}
