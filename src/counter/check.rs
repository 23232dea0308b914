//! The steps of a check that only has to decide whether counters are fit: which probes to run, and when to stop.

use super::calibration::FIT_SLOT;
use super::cpu_set::{CpuId, CpuSet};
use super::methods::{CalibrationMethod, ShiftMethod};
use super::observation::CrossTimestamp;
use super::probe::cpus::ProbedCpus;
use super::probe::cross_timestamps::TimestampSeries;
use super::probe::pairs::BurstLimits;
use super::proof::{Inconsistency, Proof};
use super::system_clock::SystemClock;
use super::tournament::Tournament;
use super::units::{MICROSECOND, MILLISECOND, Nanos};

/// Long enough to give a counter's rate within a fraction of a percent, and to show that it stands still.
const BURST: Nanos = 100 * MICROSECOND;
/// Three bursts, with idle time between them, confirm a counter's rate.
const BURSTS_TO_CONFIRM: usize = 3;
const REST_BETWEEN_BURSTS: Nanos = 50 * MICROSECOND;
/// The workers of a pair wait briefly for each other at first, so that one busy CPU does not hold up a large machine.
/// They wait longer each time that most pairs fail.
const FIRST_PAIR_WAIT: Nanos = 2 * MILLISECOND;
const LONGEST_PAIR_WAIT: Nanos = 50 * MILLISECOND;
/// On a busy CPU, a series of timestamps can be held up for a few of the scheduler's time slices.
const TIMESTAMP_PATIENCE: Nanos = 30 * MILLISECOND;
/// A few rounds of the shuffled tournament join all CPUs.
const CLOSING_ROUNDS: usize = 3;

/// Why a check has no result.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    Inconsistent(Inconsistency),
    /// No worker got to run on these CPUs in time.
    Silent(CpuSet),
    /// These CPUs had too few bursts with others.
    Unpaired(CpuSet),
    Suspended,
    NoRate,
    /// The bound between CPUs, in nanoseconds, is wider than the tolerance.
    TooWide(f64),
}

/// How to compare the CPUs.
#[derive(Clone, Copy)]
pub struct PairPlan {
    pub method: ShiftMethod,
    pub probes: u32,
    pub min_loops: u64,
    pub tolerance: Nanos,
}

/// When to stop comparing. Times count from the start of the check.
pub struct Deadlines {
    /// Whether the first backward step is answer enough, or all pairs should still get a bound.
    pub stops_at_violation: bool,
    /// From here on, bounds through other CPUs will do for pairs that have had no burst.
    pub hurry_after: Nanos,
    pub give_up_after: Nanos,
}

/// No counter is further than this ahead of another.
#[derive(Clone, Copy, Debug)]
pub struct ShiftBound {
    pub ticks: i64,
    pub nanos: f64,
}

pub struct CounterCheck<C> {
    pub cpus: C,
    pub proof: Proof,
    tournament: Tournament,
    rounds_played: usize,
    pair_wait: Nanos,
}

impl<C: ProbedCpus> CounterCheck<C> {
    pub fn new(cpus: C) -> Self {
        let (proof, tournament) =
            (Proof::new(cpus.cpus().clone(), cpus.reference()), Tournament::new(cpus.cpus()));
        Self { cpus, proof, tournament, rounds_played: 0, pair_wait: FIRST_PAIR_WAIT }
    }

    fn time_until(&self, deadline: Nanos) -> Nanos {
        (deadline - self.cpus.elapsed()).max(0)
    }

    /// Gives the CPUs that answered.
    fn run_local_bursts(&mut self, deadline: Nanos) -> CpuSet {
        let bursts = self.cpus.local_bursts(BURST, self.time_until(deadline));
        bursts.iter().for_each(|burst| self.proof.add_local(burst));
        bursts.iter().map(|burst| burst.cpu).collect()
    }

    /// Gives the CPUs whose reads went both ways.
    fn play_round(&mut self, plan: PairPlan, deadline: Nanos) -> CpuSet {
        let limits =
            BurstLimits::new(plan.method, plan.probes, self.time_until(deadline).min(self.pair_wait));
        let round = self.cpus.pair_bursts(plan.method, &self.tournament.round(self.rounds_played), limits);
        self.rounds_played += 1;
        round.backward.iter().for_each(|(cpu, reads)| self.proof.add_own_reads(*cpu, reads));
        round.bursts.iter().for_each(|burst| self.proof.add_pair(burst));
        let complete = round.bursts.iter().filter(|burst| burst.has_reads_both_ways());
        let paired: CpuSet = complete.flat_map(|burst| burst.cpus.both()).collect();
        if 2 * paired.len() < self.cpus.cpus().len() {
            self.pair_wait = (4 * self.pair_wait).min(LONGEST_PAIR_WAIT);
        }
        paired
    }

    /// Repeats `probe` at least `least` times, until each CPU has taken part `each` times. Gives those that have not.
    fn repeat(
        &mut self,
        least: usize,
        each: usize,
        deadline: Nanos,
        probe: &dyn Fn(&mut Self) -> CpuSet,
    ) -> CpuSet {
        let all = self.cpus.cpus().clone();
        let mut counts = vec![0; all.len()];
        for turn in 1.. {
            probe(self).iter().filter_map(|cpu| all.position(cpu)).for_each(|position| counts[position] += 1);
            if (turn >= least && counts.iter().all(|&count| count >= each)) || self.time_until(deadline) == 0
            {
                break;
            }
            self.cpus.rest(REST_BETWEEN_BURSTS);
        }
        all.iter().zip(counts).filter(|&(_, count)| count < each).map(|(cpu, _)| cpu).collect()
    }

    /// A fault that has been proved says more than what is `missing`. Across a suspend, nothing is proved.
    fn conclude(&mut self, missing: Option<Failure>) -> Result<(), Failure> {
        let suspended = self.cpus.has_slept().then_some(Failure::Suspended);
        suspended
            .or(self.proof.own_inconsistency().map(Failure::Inconsistent))
            .or(missing)
            .map_or(Ok(()), Err)
    }

    /// Has every CPU check its counter against itself and against the system clock.
    pub fn check_each_cpu(&mut self, deadline: Nanos) -> Result<(), Failure> {
        let silent = self.repeat(0, BURSTS_TO_CONFIRM, deadline, &|check| check.run_local_bursts(deadline));
        self.conclude((!silent.is_empty()).then_some(Failure::Silent(silent)))
    }

    /// `None` for a single CPU, or if time went back before all pairs had a bound. A constant shift is a result.
    pub fn bound(&mut self, plan: PairPlan) -> Result<Option<ShiftBound>, Failure> {
        self.conclude(None)?;
        let went_back = self.proof.violations > 0;
        let Some(ticks) = self.proof.widest_shift(plan.min_loops).map_err(Failure::Inconsistent)? else {
            let cpus = self.cpus.cpus();
            return if went_back || cpus.len() == 1 {
                Ok(None)
            } else {
                Err(Failure::Unpaired(cpus.clone()))
            };
        };
        match self.proof.nanos_at_most(ticks) {
            Some(nanos) if went_back || nanos <= plan.tolerance as f64 => {
                Ok(Some(ShiftBound { ticks, nanos }))
            }
            Some(nanos) => Err(Failure::TooWide(nanos)),
            None if went_back => Ok(None),
            None => Err(Failure::NoRate),
        }
    }

    /// Plays rounds of pairs until there is evidence enough, or the time is up.
    pub fn compare_cpus(
        &mut self,
        plan: PairPlan,
        deadlines: &Deadlines,
    ) -> Result<Option<ShiftBound>, Failure> {
        self.check_each_cpu(deadlines.give_up_after)?;
        let mut next_look = 0;
        loop {
            self.play_round(plan, deadlines.give_up_after);
            let (played, elapsed) = (self.rounds_played, self.cpus.elapsed());
            let is_last = elapsed >= deadlines.give_up_after
                || (self.proof.violations > 0 && deadlines.stops_at_violation);
            let may_end = played >= self.tournament.rounds() || elapsed >= deadlines.hurry_after;
            if !is_last && (!may_end || played < next_look) {
                continue;
            }
            // Bounds take cubic time, so they are worked out ever more seldom.
            next_look = played + played / 4;
            match self.bound(plan) {
                Err(Failure::Unpaired(_) | Failure::TooWide(_)) if !is_last => {}
                Ok(None) if !is_last && self.cpus.cpus().len() > 1 => {}
                outcome => return outcome,
            }
        }
    }

    /// Checks every CPU once more, alone and against others. That shows one that has drifted, jumped or stopped since.
    pub fn check_again(&mut self, plan: PairPlan, deadline: Nanos) -> Result<(), Failure> {
        self.check_each_cpu(deadline)?;
        let rounds = self.tournament.rounds().min(CLOSING_ROUNDS);
        if rounds == 0 {
            return Ok(());
        }
        let unpaired = self.repeat(rounds, 1, deadline, &|check| check.play_round(plan, deadline));
        self.conclude((!unpaired.is_empty()).then_some(Failure::Unpaired(unpaired)))
    }

    /// Cross-timestamps against MONOTONIC_RAW: `count`, and more until `duration` is up.
    pub fn take_timestamps(
        &mut self,
        cpu: CpuId,
        count: u32,
        slot: Nanos,
        duration: Nanos,
    ) -> Vec<CrossTimestamp> {
        let (method, reference) = (CalibrationMethod::Fit, SystemClock::MonotonicRaw);
        let series =
            TimestampSeries { method, reference, count, slot: slot.min(FIT_SLOT), least_duration: duration };
        let Some(taken) = self.cpus.timestamps(cpu, series, TIMESTAMP_PATIENCE) else { return Vec::new() };
        self.proof.add_own_reads(cpu, &taken.reads);
        self.proof.add_timestamps(cpu, &taken.timestamps);
        taken.timestamps
    }
}
