//! A fixed set of CPUs on which the probes can be run: real ones, or in tests simulated ones.

use super::cross_timestamps::{self, TimestampSeries, Timestamps};
use super::local;
use super::pairs::{self, BurstLimits, Round};
use super::run_clock::RunClock;
use super::worker_pool::WorkerPool;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::methods::ShiftMethod;
use crate::counter::observation::{CpuPair, LocalBurst};
use crate::counter::rate::ReferenceTolerance;
use crate::counter::sys::suspend::Suspended;
use crate::counter::sys::{clocks, clocksource};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::Nanos;

/// A worker that gets no time within `patience` gives no result.
pub trait ProbedCpus {
    fn cpus(&self) -> &CpuSet;
    /// `None` if MONOTONIC_RAW is too poor to judge a counter by.
    fn reference(&self) -> Option<ReferenceTolerance>;
    /// Whether the machine has been suspended since the last call, which lets counters restart.
    fn has_slept(&mut self) -> bool;
    fn elapsed(&self) -> Nanos;
    fn rest(&mut self, time: Nanos);
    fn local_bursts(&mut self, busy: Nanos, patience: Nanos) -> Vec<LocalBurst>;
    fn pair_bursts(&mut self, method: ShiftMethod, pairs: &[CpuPair], limits: BurstLimits) -> Round;
    fn timestamps(&mut self, cpu: CpuId, series: TimestampSeries, patience: Nanos) -> Option<Timestamps>;
}

pub struct RealCpus {
    pub workers: WorkerPool,
    cpus: CpuSet,
    clock: RunClock,
    suspended: Suspended,
}

impl RealCpus {
    /// Starts the workers, or gives the CPUs for which the system refused one. The counter must be readable.
    pub fn start(cpus: CpuSet) -> Result<Self, CpuSet> {
        let (clock, mut workers) = (RunClock::start(), WorkerPool::in_other_program());
        let refused = workers.set_cpus(&cpus);
        if refused.is_empty() {
            Ok(Self { workers, cpus, clock, suspended: Suspended::now() })
        } else {
            Err(refused)
        }
    }
}

impl ProbedCpus for RealCpus {
    fn cpus(&self) -> &CpuSet {
        &self.cpus
    }

    fn reference(&self) -> Option<ReferenceTolerance> {
        let step = clocks::resolution(SystemClock::MonotonicRaw);
        ReferenceTolerance::of(clocksource::current().as_ref(), step, std::env::consts::ARCH, false)
    }

    fn has_slept(&mut self) -> bool {
        self.suspended.advance_to(Suspended::now()).is_some()
    }

    fn elapsed(&self) -> Nanos {
        self.clock.now()
    }

    fn rest(&mut self, time: Nanos) {
        self.clock.sleep_until(self.clock.now() + time);
    }

    fn local_bursts(&mut self, busy: Nanos, patience: Nanos) -> Vec<LocalBurst> {
        local::measure(&self.workers, &self.cpus, busy, patience)
    }

    fn pair_bursts(&mut self, method: ShiftMethod, pairs: &[CpuPair], limits: BurstLimits) -> Round {
        pairs::measure(&self.workers, method, pairs, limits)
    }

    fn timestamps(&mut self, cpu: CpuId, series: TimestampSeries, patience: Nanos) -> Option<Timestamps> {
        cross_timestamps::measure(&self.workers, &vec![cpu].into(), series, patience).pop()
    }
}
