//! What reading the time costs on a simulated machine: typical figures, with noise.

use super::observation::CostSample;
use super::probe::{BATCH_NANOS, MOST_CALLS, VALUES_PER_TURN};
use crate::app::base::time_reader::TimeReader;
use crate::app::run::observation::ObservationKind;
use crate::app::run::simulator::state::SimulationState;
use crate::app::run::simulator::world::World;
use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_set::CpuSet;
use crate::counter::observation::OrderStats;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MILLISECOND, Nanos, SECOND};

const SYSTEM_CALL: f64 = 150.0;
/// Reading a timer across the bus.
const DEVICE_READ: f64 = 450.0;
const TIMER_TICK: Nanos = 4 * MILLISECOND;

/// One turn through all clocks, and one crowded probe.
const TIME_PER_TURN: Nanos = MILLISECOND / 16;
const CROWDED_TIME: Nanos = 6 * MILLISECOND;

pub fn simulate(state: &mut SimulationState, cpus: &CpuSet, turns: u32) -> Vec<ObservationKind> {
    let running = cpus.filter(|cpu| state.runs(cpu));
    let on_one_cpu = |_| {
        let samples =
            TimeReader::all().map(|reader| sample(&state.world, reader, state.now, turns, &mut state.random));
        ObservationKind::Costs(samples.collect())
    };
    let seen = running.iter().map(on_one_cpu).collect();
    state.now += Nanos::from(turns) * TIME_PER_TURN;
    seen
}

pub fn simulate_crowded(state: &mut SimulationState, cpus: &CpuSet) -> Vec<ObservationKind> {
    let clocksource = state.clocksource().clone();
    state.now += CROWDED_TIME;
    let running = cpus.filter(|cpu| state.runs(cpu));
    let on_one_cpu = |_| {
        let costs =
            TimeReader::all().map(|reader| (reader, noisy(typical(reader, &clocksource), &mut state.random)));
        ObservationKind::CrowdedCosts(costs.collect())
    };
    running.iter().map(on_one_cpu).collect()
}

/// Nanoseconds per call.
pub fn typical(reader: TimeReader, clocksource: &Clocksource) -> f64 {
    let in_vdso = !matches!(clocksource, Clocksource::Hpet | Clocksource::AcpiPm | Clocksource::Xen);
    match reader {
        TimeReader::Counter => 9.0,
        TimeReader::CounterAfterLoads | TimeReader::Rdtscp => 14.0,
        TimeReader::CounterOrdered => 19.0,
        TimeReader::CounterAfterStores => 31.0,
        TimeReader::CounterBehindCpuid => 48.0,
        TimeReader::Time => 3.0,
        TimeReader::Gettimeofday | TimeReader::Instant => typical(TimeReader::MONOTONIC, clocksource) + 2.0,
        TimeReader::System(SystemClock::RealtimeCoarse | SystemClock::MonotonicCoarse) => 6.0,
        TimeReader::System(clock) if clock.is_precise() && in_vdso => 24.0,
        TimeReader::System(clock) | TimeReader::Syscall(clock) => match clock {
            SystemClock::ProcessCputime | SystemClock::ThreadCputime => SYSTEM_CALL + 200.0,
            _ if !clock.is_precise() => SYSTEM_CALL,
            _ => SYSTEM_CALL + if in_vdso { 20.0 } else { DEVICE_READ },
        },
    }
}

/// Nanoseconds. The timer chips run at 14.3 and 3.58 MHz.
fn step_of(clocksource: &Clocksource) -> u64 {
    match clocksource {
        Clocksource::Hpet => 70,
        Clocksource::AcpiPm => 279,
        _ => 1,
    }
}

/// A few percent of jitter, and now and then an interrupt.
fn noisy(cost: f64, random: &mut fastrand::Rng) -> f32 {
    let interrupt = if random.u32(..60) == 0 { random.f64() * 2.0 } else { 0.0 };
    ((cost * (1.0 + 0.06 * random.f64().powi(2) + interrupt) * 100.0).round() / 100.0) as f32
}

fn sample(
    world: &World,
    reader: TimeReader,
    now: Nanos,
    turns: u32,
    random: &mut fastrand::Rng,
) -> CostSample {
    let cost = typical(reader, world.clocksource(now));
    let (step, nanos_per_unit) = match reader {
        TimeReader::Time => (SECOND as u64, 1.0),
        TimeReader::Gettimeofday => (1_000, 1.0),
        _ if reader.reads_counter() => (world.scenario.step_ticks, 1.0 / world.ticks_per_nano()),
        _ if matches!(reader.clock(), Some(SystemClock::RealtimeCoarse | SystemClock::MonotonicCoarse)) => {
            (TIMER_TICK as u64, 1.0)
        }
        _ if reader.clock().is_some_and(SystemClock::is_precise) => (step_of(world.clocksource(now)), 1.0),
        _ => (1, 1.0),
    };
    let reads = VALUES_PER_TURN as u32 * turns;
    let repeats = (f64::from(reads) * (1.0 - cost / (step as f64 * nanos_per_unit)).max(0.0)) as u32;
    CostSample {
        reader,
        calls_per_batch: ((BATCH_NANOS / cost) as u32).clamp(1, MOST_CALLS),
        batches: (0..turns).map(|_| noisy(cost, random)).collect(),
        values: OrderStats { reads, violations: 0, closest: (0, if repeats > 0 { 0 } else { step }).into() },
        repeats,
        step: Some(step),
        claimed_step: matches!(reader, TimeReader::System(_) | TimeReader::Syscall(_))
            .then_some(if step == TIMER_TICK as u64 { TIMER_TICK } else { 1 }),
    }
}
