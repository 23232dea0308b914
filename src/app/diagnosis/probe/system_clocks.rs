//! The system clocks against each other.

use crate::app::diagnosis::observation::{ClockSample, Enclosing};
use crate::app::run::observation::ObservationKind;
use crate::counter::cpu_set::CpuSet;
use crate::counter::probe::injector::FaultInjector;
use crate::counter::probe::worker_pool::WorkerPool;
use crate::counter::sys::clocks;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::Nanos;

/// Enough for one try to escape interrupts and cold caches.
const TRIES: usize = 5;

pub fn measure(workers: &WorkerPool, cpus: &CpuSet, patience: Nanos) -> Vec<ObservationKind> {
    let quickest = |_, injector: &mut FaultInjector| {
        (0..TRIES).map(|_| read(injector)).min_by_key(|&(_, took)| took).map(|(sample, _)| sample)
    };
    workers.run_on_each(cpus, patience, quickest).flatten().map(ObservationKind::Clocks).collect()
}

/// A sample, and how long it took by either monotonic clock. A step of MONOTONIC within it would pass for one of wall time.
fn read(injector: &FaultInjector) -> (ClockSample, u64) {
    let before = clocks::now(SystemClock::MonotonicRaw);
    let (monotonic, realtime) = (clocks::now(SystemClock::Monotonic), clocks::now(SystemClock::Realtime));
    let after = clocks::now(SystemClock::MonotonicRaw);
    let took = after.abs_diff(before).max(clocks::now(SystemClock::Monotonic).abs_diff(monotonic));
    let error = injector.apply_to_clock(SystemClock::MonotonicRaw, before) - before;
    let [before, after, monotonic, realtime] =
        [before, after, monotonic, realtime].map(|reading| reading.saturating_add(error));
    (ClockSample { raw: Enclosing { before, after }, monotonic, realtime }, took)
}
