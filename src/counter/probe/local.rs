//! One CPU checked against itself and against the reference clock.

use super::checked_reader::{CheckedReader, spin};
use super::cross_timestamps;
use super::deadline::Deadline;
use super::injector::FaultInjector;
use super::worker_pool::WorkerPool;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::observation::LocalBurst;
use crate::counter::step;
use crate::counter::sys::clocks;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MICROSECOND, Nanos, elapsed};

/// Pairs of reads from which the counter's step is found: enough to show the holes among their differences.
const STEP_SAMPLES: usize = 256;
/// Uneven pauses make every difference possible, so that gaps among them show the counter's step.
const STEP_PAUSE_TURNS: u32 = 200;
/// Looking at the system clock costs as much as a few reads, so it is done this seldom.
const READS_PER_DEADLINE_CHECK: u32 = 256;
/// Those reads take some microseconds, and so does finding the step. Any stretch this long held an interruption.
const LEAST_INTERRUPTION: Nanos = 200 * MICROSECOND;

pub fn measure(workers: &WorkerPool, cpus: &CpuSet, busy: Nanos, patience: Nanos) -> Vec<LocalBurst> {
    let bursts = workers.run_on_each(cpus, busy + patience, move |cpu, injector| burst(cpu, busy, injector));
    bursts.collect()
}

/// Reads the counter without pause for `busy` nanoseconds.
fn burst(cpu: CpuId, busy: Nanos, injector: &mut FaultInjector) -> LocalBurst {
    let mut counter_reader = CheckedReader::new(injector);
    let mut random = fastrand::Rng::new();
    let mut differences = [0; STEP_SAMPLES];
    let (start, stood_at_start) = cross_timestamps::tightest(SystemClock::MonotonicRaw, &mut counter_reader);
    let mut deadline = Deadline::after(busy);
    deadline.has_passed();
    for difference in &mut differences {
        let before = counter_reader.read();
        spin(random.u32(..STEP_PAUSE_TURNS));
        *difference = elapsed(before, counter_reader.read());
    }
    let (mut looked_at, mut interrupted) = (clocks::now(SystemClock::MonotonicRaw), 0);
    loop {
        let now = clocks::now(SystemClock::MonotonicRaw);
        let took = now.wrapping_sub(std::mem::replace(&mut looked_at, now));
        if took > LEAST_INTERRUPTION {
            interrupted = took.saturating_add(interrupted);
        }
        if deadline.has_passed_after(READS_PER_DEADLINE_CHECK) {
            break;
        }
        for _ in 0..READS_PER_DEADLINE_CHECK {
            counter_reader.read();
        }
    }
    let (end, stood_at_end) = cross_timestamps::tightest(SystemClock::MonotonicRaw, &mut counter_reader);
    LocalBurst {
        cpu,
        start,
        end,
        reads: counter_reader.reads,
        step: step::of_counter(&mut differences),
        interrupted,
        reference_stood_still: stood_at_start || stood_at_end,
    }
}
