//! A simulated CPU reading its own counter without pause.

use super::cross_timestamps::bracket;
use super::state::{COUNTER_READ_NANOS, HAND_OFF, SimulatedReader, SimulationState};
use crate::app::run::observation::ObservationKind;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::observation::{CrossTimestamp, LocalBurst};
use crate::counter::step;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{Nanos, elapsed};

/// Pairs of reads from which the counter's step is found, and the longest pause within one apart from the step.
const STEP_SAMPLES: usize = 128;
const STEP_PAUSE_NANOS: f64 = 80.0;
/// Faults that recur are followed this many times in one burst, with this many reads around each.
const MOST_EVENTS: usize = 64;
const READS_PER_EVENT: usize = 4;

pub fn simulate(
    state: &mut SimulationState,
    cpus: &CpuSet,
    busy: Nanos,
    patience: Nanos,
) -> Vec<ObservationKind> {
    let mut end = (state.now + busy) as f64;
    let give_up = state.now + busy + patience;
    let mut running = cpus.filter(|cpu| !state.world.is_starved(cpu, state.now));
    let stalled = running.filter(|cpu| state.world.runs_again_at(Some(cpu), state.now) > give_up);
    if !stalled.is_empty() {
        (running, end) = (running.without(&stalled), give_up as f64);
    }
    let on_one_cpu = |cpu| {
        let mut time =
            state.wake_time() + (state.world.runs_again_at(Some(cpu), state.now) - state.now) as f64;
        let burst = burst(state, cpu, busy, &mut time);
        end = end.max(time);
        ObservationKind::Local(burst)
    };
    let bursts = running.iter().map(on_one_cpu).collect();
    state.now = end as Nanos + HAND_OFF;
    bursts
}

/// Moves `time` to the end of the burst.
fn burst(state: &mut SimulationState, cpu: CpuId, busy: Nanos, time: &mut f64) -> LocalBurst {
    let reader = &mut SimulatedReader::wake(&mut state.world, cpu, *time);
    let (start, stood_at_start) = tightest(state, reader, time);
    let interrupted = state.preemption();
    let until = *time + busy as f64 + interrupted;
    let step_nanos = state.world.scenario.step_ticks as f64 / state.world.ticks_per_nano();
    let mut differences = Vec::new();
    if !std::mem::replace(&mut state.step_known[reader.cpu_index], true) {
        for _ in 0..STEP_SAMPLES {
            let before = reader.read(&mut state.world, *time);
            *time += COUNTER_READ_NANOS
                + STEP_PAUSE_NANOS * state.random.f64()
                + 2.0 * state.random.f64() * step_nanos;
            differences.push(elapsed(before, reader.read(&mut state.world, *time)));
        }
    }
    // Of the unbroken run of reads, only those around a fault's events can show anything.
    for _ in 0..MOST_EVENTS {
        let Some(event) = state.world.next_event(reader.cpu_index).filter(|&event| event < until) else {
            break;
        };
        *time = time.max(event - COUNTER_READ_NANOS);
        for _ in 0..READS_PER_EVENT {
            reader.read(&mut state.world, *time);
            *time += COUNTER_READ_NANOS.max(step_nanos);
        }
    }
    *time = time.max(until);
    let (end, stood_at_end) = tightest(state, reader, time);
    LocalBurst {
        cpu,
        start,
        end,
        reads: reader.reads,
        step: step::of_counter(&mut differences),
        interrupted: interrupted as Nanos,
        reference_stood_still: stood_at_start || stood_at_end,
    }
}

/// Of two brackets the narrower, as the real probe takes it, and whether the reference stood still.
fn tightest(
    state: &mut SimulationState,
    reader: &mut SimulatedReader,
    time: &mut f64,
) -> (CrossTimestamp, bool) {
    let (cpu_index, began) = (reader.cpu_index, *time);
    let [first, second] = [(); 2].map(|()| bracket(state, reader, SystemClock::MonotonicRaw, time));
    let stands_still =
        |time: f64| state.world.timekeeping.stands_still(&state.world, cpu_index, time as Nanos);
    (
        std::cmp::min_by(first, second, |a, b| a.width.total_cmp(&b.width)),
        stands_still(began) || stands_still(*time),
    )
}
