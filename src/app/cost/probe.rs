//! What each way to read the time costs, and how its values move.

use std::hint::black_box;

use super::observation::CostSample;
use crate::app::base::sys::readers::{self, WithReader};
use crate::app::base::time_reader::TimeReader;
use crate::app::run::observation::ObservationKind;
use crate::counter::cpu_set::CpuSet;
use crate::counter::observation::OrderStats;
use crate::counter::probe::checked_reader::spin;
use crate::counter::probe::run_clock::KernelTime;
use crate::counter::probe::worker_pool::WorkerPool;
use crate::counter::sys::{clocks, counter};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MICROSECOND, Nanos, elapsed};
use crate::counter::{statistics, step};

/// Long beside the two counter reads that time it, short beside the gap between interrupts.
pub const BATCH_NANOS: f64 = 2_000.0;
/// Keeps the batches of a clock that seems to cost nothing short.
pub const MOST_CALLS: u32 = 128;
/// Successive values that are kept in each turn, to see how the clock moves.
pub const VALUES_PER_TURN: usize = 3;
/// How long all CPUs stay on one clock when they read at once.
const CROWDED_SLOT: Nanos = 200 * MICROSECOND;
/// The time that one turn through all clocks may take, before the probe makes fewer turns.
const TIME_PER_TURN: Nanos = 500 * MICROSECOND;
/// Every worker must be awake before the first crowded slot. That takes a fixed time, and some for each worker.
const TIME_TO_WAKE: Nanos = 500 * MICROSECOND;
const TIME_TO_WAKE_PER_CPU: Nanos = 20 * MICROSECOND;

pub fn measure(workers: &WorkerPool, cpus: &CpuSet, turns: u32, patience: Nanos) -> Vec<ObservationKind> {
    let allowed = TIME_PER_TURN * Nanos::from(turns);
    let costs = workers.run_on_each(cpus, allowed + patience, move |_, _| time_in_turns(turns, allowed));
    let unavailable = |reader| {
        Some(ObservationKind::ReaderUnavailable { reader, error: readers::failure_of(reader)?.to_string() })
    };
    TimeReader::all().filter_map(unavailable).chain(costs.map(ObservationKind::Costs)).collect()
}

pub fn measure_crowded(workers: &WorkerPool, cpus: &CpuSet, patience: Nanos) -> Vec<ObservationKind> {
    let lead_in = TIME_TO_WAKE + TIME_TO_WAKE_PER_CPU * cpus.len() as Nanos;
    let start = KernelTime::now().nanos + lead_in;
    workers
        .run_on_each(cpus, lead_in + patience, move |_, _| time_in_slots(start))
        .map(ObservationKind::CrowdedCosts)
        .collect()
}

/// Times `calls` calls, in ticks.
struct Batch(u32);

impl WithReader for Batch {
    type Output = i64;

    fn run(self, read: impl Fn() -> u64 + Copy) -> i64 {
        // Untimed: the other clocks have had the caches since the last turn.
        black_box(read());
        let start = counter::read_ordered();
        for _ in 0..self.0 {
            black_box(read());
        }
        elapsed(start, counter::read_ordered())
    }
}

struct Values(u32);

impl WithReader for Values {
    type Output = [u64; VALUES_PER_TURN];

    fn run(self, read: impl Fn() -> u64 + Copy) -> Self::Output {
        std::array::from_fn(|index| {
            spin(self.0 * index as u32);
            read()
        })
    }
}

/// Turns batch times into nanoseconds per call. It measures the counter's rate itself, so it needs no calibration.
struct Stopwatch {
    ticks: u64,
    nanos: Nanos,
    overhead: i64,
}

impl Stopwatch {
    fn start() -> Self {
        let overhead = (0..32).map(|_| Batch(0).run(|| 0)).min().unwrap_or(0);
        Self { nanos: clocks::now(SystemClock::MonotonicRaw), ticks: counter::read_ordered(), overhead }
    }

    fn nanos_per_tick(&self) -> Option<f64> {
        let nanos = clocks::now(SystemClock::MonotonicRaw) - self.nanos;
        let ticks = elapsed(self.ticks, counter::read_ordered());
        (nanos > 0 && ticks > 0).then(|| nanos as f64 / ticks as f64)
    }

    fn ticks_per_call(&self, reader: TimeReader, calls: u32) -> Option<f32> {
        let ticks = readers::with_reader(reader, Batch(calls))?;
        Some(ticks.saturating_sub(self.overhead).max(0) as f32 / calls as f32)
    }

    /// How many calls fill a batch, or `None` if the reader does not work here.
    fn calls_per_batch(&self, reader: TimeReader) -> Option<u32> {
        if readers::failure_of(reader).is_some() {
            return None;
        }
        let ticks = self.ticks_per_call(reader, 2)?.min(self.ticks_per_call(reader, 2)?);
        let nanos = f64::from(ticks) * self.nanos_per_tick().unwrap_or(1.0);
        Some(((BATCH_NANOS / nanos) as u32).clamp(1, MOST_CALLS))
    }
}

/// Gives every clock one batch in each turn, so that noise hits them alike. Slow machines get fewer turns.
fn time_in_turns(turns: u32, patience: Nanos) -> Vec<CostSample> {
    let stopwatch = Stopwatch::start();
    let mut random = fastrand::Rng::new();
    let mut clocks: Vec<_> = TimeReader::all()
        .filter_map(|reader| Some(Progress::new(reader, stopwatch.calls_per_batch(reader)?, turns)))
        .collect();
    for _ in 0..turns {
        clocks.iter_mut().for_each(|clock| clock.take_turn(&stopwatch, random.u32(..32)));
        if clocks::now(SystemClock::MonotonicRaw) - stopwatch.nanos > patience {
            break;
        }
    }
    let Some(nanos_per_tick) = stopwatch.nanos_per_tick() else { return Vec::new() };
    clocks.into_iter().map(|clock| clock.finish(nanos_per_tick as f32)).collect()
}

struct Progress {
    sample: CostSample,
    differences: Vec<i64>,
    last: Option<u64>,
}

impl Progress {
    fn new(reader: TimeReader, calls_per_batch: u32, turns: u32) -> Self {
        let claimed_step = match reader {
            TimeReader::System(clock) | TimeReader::Syscall(clock) => clocks::resolution(clock),
            _ => None,
        };
        let batches = Vec::with_capacity(turns as usize);
        let values = OrderStats::default();
        let sample =
            CostSample { reader, calls_per_batch, batches, values, repeats: 0, step: None, claimed_step };
        Self { sample, differences: Vec::with_capacity(VALUES_PER_TURN * turns as usize), last: None }
    }

    fn take_turn(&mut self, stopwatch: &Stopwatch, pause: u32) {
        let sample = &mut self.sample;
        sample.batches.extend(stopwatch.ticks_per_call(sample.reader, sample.calls_per_batch));
        // `Instant` has no absolute value, so its readings start afresh at each turn.
        self.last.take_if(|_| sample.reader == TimeReader::Instant);
        for (index, value) in
            readers::with_reader(sample.reader, Values(pause)).into_iter().flatten().enumerate()
        {
            let Some(last) = self.last.replace(value) else { continue };
            self.differences.push(elapsed(last, value));
            // The first read of a turn comes long after the last, and would thin out the repeats.
            if index > 0 || elapsed(last, value) < 0 {
                sample.values.note(last, value);
                sample.repeats += u32::from(last == value);
            }
        }
    }

    fn finish(mut self, nanos_per_tick: f32) -> CostSample {
        self.sample.batches.iter_mut().for_each(|cost| *cost = hundredths(*cost * nanos_per_tick));
        CostSample { step: step::of(&mut self.differences), ..self.sample }
    }
}

/// Further digits are noise, and would swell recordings.
fn hundredths(nanos: f32) -> f32 {
    (nanos * 100.0).round() / 100.0
}

/// One CPU's part when all read at once: from `start` in the kernel's time, each clock has its slot.
fn time_in_slots(start: Nanos) -> Vec<(TimeReader, f32)> {
    /// More than fit into a slot. It ends one even if the system clock stands still.
    const MOST_BATCHES: usize = 512;
    let stopwatch = Stopwatch::start();
    let now = || KernelTime::now().nanos;
    // A sleep would never end on a CPU that has lost its timer. Each turn takes over 100 ns.
    let turns = 0..(start - now()) / 100;
    turns.take_while(|_| now() < start).for_each(|_| std::thread::yield_now());
    let mut batches = Vec::with_capacity(MOST_BATCHES);
    let mut medians = Vec::new();
    for (slot, reader) in (1..).zip(TimeReader::all()) {
        let Some(calls) = stopwatch.calls_per_batch(reader) else { continue };
        batches.clear();
        while now() < start + slot * CROWDED_SLOT && batches.len() < MOST_BATCHES {
            batches.extend(stopwatch.ticks_per_call(reader, calls));
        }
        medians.extend(
            statistics::median(batches.iter().copied().map(f64::from)).map(|ticks| (reader, ticks as f32)),
        );
    }
    let Some(nanos_per_tick) = stopwatch.nanos_per_tick() else { return Vec::new() };
    medians.into_iter().map(|(reader, ticks)| (reader, hundredths(ticks * nanos_per_tick as f32))).collect()
}
