//! A simulated round of bursts between pairs of CPUs.

use fastrand::Rng;

use super::state::{HAND_OFF, PREEMPTED_ONE_IN, SimulatedReader, SimulationState, delay};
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
        let start = state.wake_time();
        let mut readers = cpus.both().map(|cpu| SimulatedReader::wake(&mut state.world, cpu, start));
        let [first, second] = [readers[0].cpu_index, readers[1].cpu_index];
        let latency = state.world.scenario.latency_between(first, second) as f64;
        let detour = |is_downward| if is_downward { state.world.scenario.path_asymmetry as f64 } else { 0.0 };
        let exchange = Exchange {
            start,
            reads,
            latency,
            least_delay: least_delay(latency),
            detours: [detour(second < first), detour(first < second)],
            // The reads that are simulated stand for all, so they are spread over the time that all would take.
            pause: (latency + OVERHEAD_PER_READ_NANOS) * f64::from(limits.probes) / reads as f64,
            preemption: state.preemption(),
        };
        let SimulationState { world, random, .. } = state;
        let note = |way, difference| note(cpus, way, difference);
        let (ways, time) = match (clock, world.constant_offset(first).zip(world.constant_offset(second))) {
            (Some(clock), _) => {
                let read =
                    |side: usize, time| world.system_clock_on([first, second][side], clock, time as Nanos);
                exchange.play(random, |side, time| read(side, time) as u64, note)
            }
            // Most bursts of a large machine are of this kind, and need no state.
            (None, Some((of_first, of_second))) => {
                let read =
                    |side: usize, time| world.healthy(time).wrapping_add_signed([of_first, of_second][side]);
                exchange.play(random, read, note)
            }
            (None, None) => exchange.play(random, |side, time| readers[side].read(world, time), note),
        };
        end = end.max(time);
        finished.push((cpus, ways.into(), [readers[0].reads, readers[1].reads]));
    }
    let took = end as Nanos + HAND_OFF - state.now;
    state.now += took;
    let mut round = Round::default();
    finished.into_iter().for_each(|(cpus, ways, own_reads)| round.add(cpus, took, ways, own_reads));
    round
}

/// One burst, in which two CPUs send each other readings in turn. Times are in nanoseconds.
struct Exchange {
    start: f64,
    /// In each direction.
    reads: usize,
    latency: f64,
    least_delay: f64,
    /// What the way there, and the way back, takes beyond that.
    detours: [f64; 2],
    pause: f64,
    preemption: f64,
}

impl Exchange {
    /// `read` is given 0 for the first CPU or 1 for the second, and the time. Gives both ways, and when it ended.
    fn play(
        mut self,
        random: &mut Rng,
        mut read: impl FnMut(usize, f64) -> u64,
        mut note: impl FnMut(usize, i64),
    ) -> ([OrderStats; 2], f64) {
        let (mut ways, mut time, usual) =
            ([OrderStats::default(); 2], self.start, self.latency.max(self.least_delay));
        for _ in 0..self.reads {
            for (way, stats) in ways.iter_mut().enumerate() {
                let earlier = read(way, time);
                let noise = delay(random, usual) - usual;
                let delay =
                    noise + self.least_delay + self.detours[way] + std::mem::take(&mut self.preemption);
                let later = read(1 - way, time + delay);
                stats.note(earlier, later);
                note(way, elapsed(earlier, later));
                time += delay.max(0.0) + self.pause * (0.5 + random.f64());
            }
        }
        (ways, time)
    }
}
