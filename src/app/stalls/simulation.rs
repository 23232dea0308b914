//! Planted stalls, and a simulated CPU looking for gaps between its reads.

use std::ops::Range;

use super::heartbeat;
use super::observation::{ContextSwitch, LONG_STALL, StallWindow, Standstill};
use super::probe::{LEAST_STEPS_IN_A_GAP, LEAST_WINDOW_FOR_KERNEL_COUNTS, PATIENCE, window_length};
use crate::app::run::observation::ObservationKind;
use crate::app::run::simulator::state::{HAND_OFF, SimulationState, delay};
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::units::{MILLISECOND, Nanos};

/// The kernel's timer interrupts every busy CPU at 250 Hz, for at least this long.
const TIMER_PERIOD: Nanos = 4 * MILLISECOND;
const TIMER_NANOS: f64 = 1_500.0;
/// One turn of the loop.
const READ_NANOS: Nanos = 8;

pub fn simulate(
    state: &mut SimulationState,
    cpus: &CpuSet,
    length: Nanos,
    threshold: Nanos,
) -> Vec<ObservationKind> {
    let step = (LEAST_STEPS_IN_A_GAP * state.world.scenario.step_ticks) as f64 / state.world.ticks_per_nano();
    let (asked_at, threshold) = (state.now, threshold.max(step as Nanos));
    let (mut windows, mut end) = (Vec::new(), asked_at + length);
    for cpu in cpus.iter() {
        if state.world.is_starved(cpu, asked_at) {
            continue;
        }
        let began = state.world.runs_again_at(Some(cpu), asked_at);
        let (mut own, mut time) = (Vec::new(), began);
        while time < began + length {
            let window =
                window(state, cpu, time, window_length(length).min(began + length - time), threshold);
            time += window.watched;
            own.push(ObservationKind::Stalls(Box::new(window)));
        }
        let give_up = asked_at + length + PATIENCE;
        let done = if state.world.is_starved(cpu, time) { Nanos::MAX } else { time };
        end = end.max(done.min(give_up));
        if done <= give_up {
            windows.append(&mut own);
        }
    }
    state.now = end + HAND_OFF;
    windows
}

fn window(
    state: &mut SimulationState,
    cpu: CpuId,
    began: Nanos,
    length: Nanos,
    threshold: Nanos,
) -> StallWindow {
    let mut window = StallWindow {
        cpu,
        threshold,
        began_after: began - state.now,
        watched: length,
        ..StallWindow::default()
    };
    let mut time = began;
    while let Some(stall) =
        state.world.next_stall(Some(cpu), time).filter(|stall| stall.start < began + length)
    {
        time = state.world.runs_again_at(Some(cpu), stall.end);
        window.watched = window.watched.max(time - began);
        if time - stall.start > threshold {
            window.add(stall.start - began, time - stall.start, ContextSwitch::None);
        }
    }
    let planted = window.lost.on_cpu;
    let timer_interrupts = (length - planted.min(length) + state.random.i64(0..TIMER_PERIOD)) / TIMER_PERIOD;
    for _ in 0..timer_interrupts {
        let stall = delay(&mut state.random, TIMER_NANOS) as Nanos;
        if stall > threshold {
            window.add(0, stall, ContextSwitch::None);
        }
    }
    window.reads = ((window.watched - window.lost.on_cpu).max(0) / READ_NANOS) as u64;
    if length >= LEAST_WINDOW_FOR_KERNEL_COUNTS {
        // It is the host that makes a guest's CPU stand still. On bare metal, the kernel counts no steal.
        window.steal = Some(if state.world.is_guest() { planted } else { 0 });
        window.interrupts.insert("Local timer".into(), timer_interrupts as u64);
    }
    window
}

/// What a heartbeat would have seen of the stalls of the whole machine that began in this time.
pub fn standstills(state: &SimulationState, mut time: Range<Nanos>) -> Vec<Standstill> {
    let mut seen = Vec::new();
    while let Some(stall) = state.world.next_stall(None, time.start).filter(|stall| stall.start < time.end) {
        let from = stall.start + (-stall.start).rem_euclid(heartbeat::PERIOD);
        time.start = state.world.runs_again_at(None, stall.end);
        if time.start - from > LONG_STALL {
            seen.push(Standstill { from, until: time.start });
        }
    }
    seen
}
