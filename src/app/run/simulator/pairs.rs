//! A simulated round of bursts between pairs of CPUs.

use super::state::{HAND_OFF, PREEMPTED_ONE_IN, SimulatedReader, SimulationState};
use crate::app::base::time_reader::TimeReader;
use crate::app::diagnosis::probe::gaps;
use crate::app::run::observation::ObservationKind;
use crate::counter::methods::ShiftMethod;
use crate::counter::observation::{CpuPair, OrderStats};
use crate::counter::probe::pairs::{BurstLimits, Round};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{Nanos, elapsed};

/// Moving a thread to another CPU.
const HOP_NANOS: f64 = 9_000.0;
/// What a real probe spends on each read, beside the latency.
const OVERHEAD_PER_READ_NANOS: f64 = 150.0;
/// A real burst has thousands of reads. A round here has this many in all, so that large machines stay quick.
const READS_PER_ROUND: usize = 128;
/// A histogram takes more, to have a shape.
const READS_PER_GAPS_ROUND: usize = 2_048;
const FEWEST_READS: usize = 16;
/// Without a fence, the counter is read before the load is even issued: by this share of the latency.
const UNFENCED_LEAD: f64 = 0.1;

pub fn simulate_shift(
    state: &mut SimulationState,
    method: ShiftMethod,
    pairs: &[CpuPair],
    limits: BurstLimits,
) -> Vec<ObservationKind> {
    let least_delay = |latency| match method {
        ShiftMethod::Stream => latency,
        // The line travels for the load, and again for the claim.
        ShiftMethod::Cas => 2.0 * latency,
        ShiftMethod::Switch => HOP_NANOS + latency,
    };
    ObservationKind::of_round(
        round(state, pairs, limits, READS_PER_ROUND, None, least_delay, |_, _, _| {}),
        method,
    )
}

pub fn simulate_ordering(
    state: &mut SimulationState,
    reader: TimeReader,
    pairs: &[CpuPair],
    limits: BurstLimits,
) -> Vec<ObservationKind> {
    let share = if reader == TimeReader::Counter { -UNFENCED_LEAD } else { 1.0 };
    let bursts =
        round(state, pairs, limits, READS_PER_ROUND, reader.clock(), |latency| share * latency, |_, _, _| {})
            .bursts;
    bursts.into_iter().map(|burst| ObservationKind::Ordering { reader, burst }).collect()
}

pub fn simulate_gaps(
    state: &mut SimulationState,
    pairs: &[CpuPair],
    limits: BurstLimits,
) -> Vec<ObservationKind> {
    let mut differences: Vec<(CpuPair, [Vec<i64>; 2])> = Vec::new();
    let note = |cpus, way: usize, difference| {
        if differences.last().is_none_or(|&(latest, _)| latest != cpus) {
            differences.push((cpus, Default::default()));
        }
        differences.last_mut().into_iter().for_each(|(_, ways)| ways[way].push(difference));
    };
    let round = round(state, pairs, limits, READS_PER_GAPS_ROUND, None, |latency| latency, note);
    let histograms =
        differences.into_iter().filter_map(|(cpus, [there, back])| gaps::observation(cpus, there, back));
    ObservationKind::of_round(round, ShiftMethod::Stream).into_iter().chain(histograms).collect()
}

/// Plays a round in which a value takes at least `least_delay(latency)` from one read to the next.
/// The values are those of `clock`, or else of the counter. `note` is told each difference, with its pair
/// and its way: 0 for there, and 1 for back.
fn round(
    state: &mut SimulationState,
    pairs: &[CpuPair],
    limits: BurstLimits,
    reads_in_all: usize,
    clock: Option<SystemClock>,
    least_delay: impl Fn(f64) -> f64,
    mut note: impl FnMut(CpuPair, usize, i64),
) -> Round {
    let reads = (reads_in_all / pairs.len().max(1)).max(FEWEST_READS).min(limits.probes as usize);
    let (mut finished, mut end) = (Vec::new(), state.now as f64);
    for &cpus in pairs {
        if !state.runs(cpus.first) || !state.runs(cpus.second) || state.random.u32(..PREEMPTED_ONE_IN) == 0 {
            end = end.max((state.now + limits.patience) as f64);
            continue;
        }
        let mut time = state.wake_time();
        let [mut sender, mut receiver] =
            cpus.both().map(|cpu| SimulatedReader::wake(&mut state.world, cpu, time));
        let latency = state.world.scenario.latency_between(sender.cpu_index, receiver.cpu_index) as f64;
        let (least, mut preemption) = (least_delay(latency), state.preemption());
        // The reads that are simulated stand for all, so they are spread over the time that all would take.
        let pause = (latency + OVERHEAD_PER_READ_NANOS) * f64::from(limits.probes) / reads as f64;
        let [mut there, mut back] = [OrderStats::default(); 2];
        for _ in 0..reads {
            for (way, stats) in [&mut there, &mut back].into_iter().enumerate() {
                let earlier = read(state, clock, &mut sender, time);
                let noise = state.delay(latency.max(least)) - latency.max(least);
                let is_downward = receiver.cpu_index < sender.cpu_index;
                let detour = if is_downward { state.world.scenario.path_asymmetry as f64 } else { 0.0 };
                let delay = noise + least + detour + std::mem::take(&mut preemption);
                let later = read(state, clock, &mut receiver, time + delay);
                stats.note(earlier, later);
                note(cpus, way, elapsed(earlier, later));
                time += delay.max(0.0) + pause * (0.5 + state.random.f64());
                std::mem::swap(&mut sender, &mut receiver);
            }
        }
        end = end.max(time);
        finished.push((cpus, [there, back].into(), [sender.reads, receiver.reads]));
    }
    let took = end as Nanos + HAND_OFF - state.now;
    state.now += took;
    let mut round = Round::default();
    finished.into_iter().for_each(|(cpus, ways, own_reads)| round.add(cpus, took, ways, own_reads));
    round
}

#[inline]
fn read(
    state: &mut SimulationState,
    clock: Option<SystemClock>,
    reader: &mut SimulatedReader,
    time: f64,
) -> u64 {
    match clock {
        Some(clock) => state.world.system_clock_on(reader.cpu_index, clock, time as Nanos) as u64,
        None => reader.read(&mut state.world, time),
    }
}
