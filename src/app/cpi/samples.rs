//! What was observed, summed by address as it arrives, so that a long run needs no more memory than a short one.

use std::collections::BTreeMap;

use super::layout::{SpaceId, VirtualAddress};
use super::profile::{self, Method, hex};
use crate::app::base::show;
use crate::app::base::sys::perf::Branch;

/// A large program has millions of distinct runs, nearly all of them rare.
const MOST_RUNS_LISTED: usize = 1000;
/// No straight line of code is longer. A pair of entries that says so has lost the branches between them.
const LONGEST_RUN_BYTES: u64 = 1 << 16;

/// An estimate, and how many samples stand behind it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Weight {
    pub amount: f64,
    pub samples: f64,
}

impl Weight {
    pub fn times(self, share: f64) -> Self {
        Self { amount: self.amount * share, samples: self.samples * share }
    }
}

impl std::ops::AddAssign for Weight {
    fn add_assign(&mut self, other: Self) {
        self.amount += other.amount;
        self.samples += other.samples;
    }
}

/// Samples of the running address.
#[derive(Clone, Debug, Default)]
pub struct Hits {
    pub at: BTreeMap<VirtualAddress, Weight>,
    pub samples: u64,
    pub amount: f64,
}

impl Hits {
    pub fn add(&mut self, at: VirtualAddress, amount: f64) {
        *self.at.entry(at).or_default() += Weight { amount, samples: 1.0 };
        self.samples += 1;
        self.amount += amount;
    }

    pub fn merge(&mut self, other: Self) {
        other.at.into_iter().for_each(|(at, weight)| *self.at.entry(at).or_default() += weight);
        self.samples += other.samples;
        self.amount += other.amount;
    }

    /// Makes the samples stand for `total` events between them.
    pub fn scale_to(&mut self, total: f64) {
        self.at.values_mut().for_each(|weight| weight.amount *= total / self.amount);
        self.amount = total;
    }
}

/// Every instruction from `start` to `end`, inclusive, ran once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LinearRun {
    pub space: SpaceId,
    pub start: u64,
    pub end: u64,
}

impl LinearRun {
    pub fn at(self, address: u64) -> VirtualAddress {
        VirtualAddress { space: self.space, address }
    }
}

#[derive(Clone, Debug, Default)]
pub struct RunStats {
    pub seen: u64,
    /// Executions. A stack's runs share one sample, since they are not independent.
    pub weight: Weight,
    /// Executions, by the branch that led here.
    pub entered_from: BTreeMap<u64, f64>,
    /// The executions that the processor timed, and their cycles.
    timed: f64,
    cycles: f64,
}

impl RunStats {
    pub fn mean_cycles(&self) -> Option<f64> {
        (self.timed > 0.0).then(|| self.cycles / self.timed)
    }
}

/// How many executions each run of a stack stands for.
#[derive(Clone, Copy, Debug)]
pub enum StackWeight {
    /// The sample came after this many taken branches, which its runs share.
    TakenBranches(f64),
    /// The sample came after this many cycles. Slow stretches are sampled more often, so they count for less.
    Cycles(f64),
    /// Only itself.
    Once,
}

/// Last-branch stacks, as runs.
#[derive(Clone, Debug, Default)]
pub struct Stacks {
    pub runs: BTreeMap<LinearRun, RunStats>,
    pub samples: u64,
    pub entries: u64,
    /// Runs that were left out for being longer than any straight line of code.
    overlong_runs: u64,
}

impl Stacks {
    /// Adds a stack, newest entry first.
    pub fn add(&mut self, space: SpaceId, stack: &[Branch], worth: StackWeight) {
        let filled = |entry: &Branch| entry.from != 0 || entry.to != 0;
        self.samples += 1;
        self.entries += stack.iter().filter(|entry| filled(entry)).count() as u64;
        let ordered = || {
            let neighbours = stack.iter().zip(stack.iter().skip(1));
            neighbours.filter(|(newer, older)| filled(newer) && filled(older) && older.to <= newer.from)
        };
        let pairs = || ordered().filter(|(newer, older)| newer.from - older.to <= LONGEST_RUN_BYTES);
        let runs = pairs().count();
        self.overlong_runs += (ordered().count() - runs) as u64;
        let runs = runs as f64;
        let executions = match worth {
            StackWeight::TakenBranches(period) => period / runs,
            StackWeight::Cycles(period) => {
                let timed = pairs().filter(|(newer, _)| newer.cycles > 0).count() as f64;
                let cycles: f64 = pairs().map(|(newer, _)| f64::from(newer.cycles)).sum();
                if timed > 0.0 { period / (cycles / timed * runs) } else { 0.0 }
            }
            StackWeight::Once => 1.0,
        };
        for (newer, older) in pairs() {
            let stats = self.runs.entry(LinearRun { space, start: older.to, end: newer.from }).or_default();
            stats.seen += 1;
            stats.weight += Weight { amount: executions, samples: 1.0 / runs };
            *stats.entered_from.entry(older.from).or_default() += executions;
            if newer.cycles > 0 {
                stats.timed += executions;
                stats.cycles += executions * f64::from(newer.cycles);
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.samples += other.samples;
        self.entries += other.entries;
        self.overlong_runs += other.overlong_runs;
        for (run, stats) in other.runs {
            let sum = self.runs.entry(run).or_default();
            sum.seen += stats.seen;
            sum.weight += stats.weight;
            sum.timed += stats.timed;
            sum.cycles += stats.cycles;
            for (from, executions) in stats.entered_from {
                *sum.entered_from.entry(from).or_default() += executions;
            }
        }
    }

    pub fn note_on_overlong_runs(&self) -> Option<String> {
        (self.overlong_runs > 0).then(|| {
            format!(
                "Dropped {} of {} as impossible: over {} KiB with no branch is no straight line of code.",
                show::grouped(self.overlong_runs),
                show::counted(self.overlong_runs + self.runs_seen(), "run"),
                LONGEST_RUN_BYTES >> 10
            )
        })
    }

    /// Makes the runs stand for `taken_branches` executions between them.
    pub fn scale_to(&mut self, taken_branches: f64) {
        let factor = taken_branches / self.runs.values().map(|stats| stats.weight.amount).sum::<f64>();
        for stats in self.runs.values_mut() {
            let amounts = [&mut stats.weight.amount, &mut stats.timed, &mut stats.cycles];
            amounts.into_iter().chain(stats.entered_from.values_mut()).for_each(|amount| *amount *= factor);
        }
    }

    pub fn is_timed(&self) -> bool {
        self.runs.values().any(|stats| stats.timed > 0.0)
    }

    pub fn runs_seen(&self) -> u64 {
        self.runs.values().map(|stats| stats.seen).sum()
    }

    /// The most frequent runs, with those at the same addresses in different processes taken together.
    pub fn most_frequent(&self) -> Vec<profile::FrequentRun> {
        let mut merged: BTreeMap<_, RunStats> = BTreeMap::new();
        for (run, stats) in &self.runs {
            let sum = merged.entry((run.start, run.end)).or_default();
            sum.seen += stats.seen;
            sum.timed += stats.timed;
            sum.cycles += stats.cycles;
        }
        let mut runs: Vec<_> = merged.into_iter().collect();
        tiny_sort::stable::sort_by_key(&mut runs, |(_, stats)| std::cmp::Reverse(stats.seen));
        let all = self.runs_seen() as f64;
        let listed = |((start, end), stats): (_, RunStats)| profile::FrequentRun {
            start: hex(start),
            end: hex(end),
            times_seen: stats.seen,
            share: stats.seen as f64 / all,
            mean_cycles: stats.mean_cycles(),
        };
        runs.into_iter().take(MOST_RUNS_LISTED).map(listed).collect()
    }
}

/// How often code ran.
#[derive(Clone, Copy, Debug)]
pub enum Counts<'a> {
    Unknown,
    /// From single-stepping: free of sampling error.
    Exact(&'a Stacks),
    Stacks(&'a Stacks),
    InstructionSamples(&'a Hits),
}

impl Counts<'_> {
    /// The method that these counts make together with cycle samples.
    pub fn method_with_cycle_samples(self) -> Method {
        match self {
            Self::Unknown => Method::TimeOnly,
            Self::Exact(_) => Method::SteppedCycles,
            Self::Stacks(_) => Method::BranchStacks,
            Self::InstructionSamples(_) => Method::PlainSampling,
        }
    }
}

/// Where the time went.
#[derive(Clone, Copy, Debug)]
pub enum Time<'a> {
    Unknown,
    /// Interrupts, which report the instruction after the one that held the processor up.
    Interrupts(&'a Hits),
    /// Samples that name the instruction itself.
    Precise(&'a Hits),
    /// The cycles in the entries of [`Counts::Stacks`].
    BranchCycles,
}

/// What the analysis makes a profile of.
#[derive(Clone, Copy, Debug)]
pub struct ProfileInput<'a> {
    pub counts: Counts<'a>,
    pub time: Time<'a>,
    /// What all of the time comes to, on the scale of the counts. [`Time::BranchCycles`] brings its own cycles.
    pub cycles: Option<f64>,
    pub time_ns: Option<f64>,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stack(entries: &[(u64, u64, u16)]) -> Vec<Branch> {
        entries.iter().map(|&(from, to, cycles)| Branch { from, to, cycles }).collect()
    }

    #[test]
    fn runs_lie_between_neighbours_and_share_the_period() {
        let mut stacks = Stacks::default();
        // A doubled forward branch on top, two runs, then a gap that no run may cross.
        let entries =
            [(0x28, 0x50, 0), (0x28, 0x50, 7), (0x18, 0x20, 3), (0x8, 0x10, 9), (0, 0, 0), (0x2, 0x4, 1)];
        stacks.add(0, &stack(&entries), StackWeight::TakenBranches(1000.0));
        let found: Vec<_> = stacks
            .runs
            .iter()
            .map(|(run, stats)| (run.start, run.end, stats.weight.amount, stats.mean_cycles()))
            .collect();
        assert_eq!(found, [(0x10, 0x18, 500.0, Some(3.0)), (0x20, 0x28, 500.0, Some(7.0))]);
        assert_eq!((stacks.samples, stacks.entries), (1, 5));
    }

    #[test]
    fn stacks_sampled_on_cycles_count_a_slow_loop_as_fewer_executions() {
        let mut stacks = Stacks::default();
        stacks.add(0, &stack(&[(0x18, 0x10, 2); 5]), StackWeight::Cycles(1000.0));
        stacks.add(0, &stack(&[(0x38, 0x30, 50); 5]), StackWeight::Cycles(1000.0));
        let executions: Vec<_> = stacks.runs.values().map(|stats| stats.weight.amount).collect();
        assert_eq!(executions, [500.0, 20.0]);
    }
}
