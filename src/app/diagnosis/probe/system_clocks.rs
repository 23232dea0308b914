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
        (0..TRIES).map(|_| read(injector)).min_by_key(|sample| sample.raw.after.abs_diff(sample.raw.before))
    };
    workers.run_on_each(cpus, patience, quickest).flatten().map(ObservationKind::Clocks).collect()
}

fn read(injector: &FaultInjector) -> ClockSample {
    let before = clocks::now(SystemClock::MonotonicRaw);
    let (monotonic, realtime) = (clocks::now(SystemClock::Monotonic), clocks::now(SystemClock::Realtime));
    let after = clocks::now(SystemClock::MonotonicRaw);
    let error = injector.apply_to_clock(SystemClock::MonotonicRaw, before) - before;
    let [before, after, monotonic, realtime] =
        [before, after, monotonic, realtime].map(|reading| reading.saturating_add(error));
    ClockSample { raw: Enclosing { before, after }, monotonic, realtime }
}
