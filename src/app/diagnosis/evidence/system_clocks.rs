//! The system clocks against each other: steps of wall time, rates that differ, time going back.

use std::collections::BTreeSet;

use crate::app::base::time_reader::TimeReader;
use crate::app::diagnosis::observation::ClockSample;
use crate::counter::cpu_set::CpuId;
use crate::counter::observation::{OrderStats, PairBurst};
use crate::counter::units::{MICROSECOND, Nanos, SECOND};

/// A leap second is this long, and so is the usual threshold at which a time daemon steps. The margin is reading error.
const LARGEST_HARMLESS_WALL_STEP: f64 = SECOND as f64 + LEAST_WALL_STEP;
/// REALTIME minus MONOTONIC is constant between steps, so anything well above the reading error is one.
const LEAST_WALL_STEP: f64 = 50.0 * MICROSECOND as f64;
/// The time asleep is measured apart from the samples, so across a suspend only a step above this is believed.
const LEAST_WALL_STEP_ACROSS_SLEEP: f64 = SECOND as f64 / 10.0;
/// Rates are compared over windows this long, so that a spell of slewing is not averaged away.
const RATE_WINDOW: Nanos = SECOND;

/// How much faster MONOTONIC ran than MONOTONIC_RAW.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slew {
    pub ppm: f64,
    pub error_ppm: f64,
    /// The nanoseconds over which it did.
    pub span: f64,
    /// The end of that time.
    pub at: Nanos,
}

impl Slew {
    pub fn proved_ppm(self) -> f64 {
        self.ppm.abs() - self.error_ppm
    }
}

/// A clock that must never go back, and did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BackwardClock {
    pub reader: TimeReader,
    pub worst: u64,
    pub times: u64,
    pub first_at: Nanos,
    pub latest_at: Nanos,
}

/// The times that wall time was set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WallSteps {
    pub largest_nanos: f64,
    pub largest_at: Nanos,
    pub count: u64,
}

#[derive(Clone, Debug, Default)]
pub struct SystemClocks {
    pub last: Option<ClockSample>,
    window_start: Option<ClockSample>,
    /// What REALTIME minus MONOTONIC should be in the first sample after a suspend.
    wall_offset_on_waking: Option<Nanos>,
    pub worst_slew: Option<Slew>,
    pub wall_steps: Option<WallSteps>,
    /// Those of the steps that are too large, or in the wrong direction, for programs to bear.
    pub wall_jumps: Option<WallSteps>,
    pub backward_on_one_cpu: Option<BackwardClock>,
    pub backward_between_cpus: Option<BackwardClock>,
    /// The latest MONOTONIC reading of a sample, and of an exchange between two CPUs since. No suspend excuses a lower one.
    last_sampled: Option<u64>,
    last_exchanged: Option<u64>,
    /// The CPUs that have exchanged readings of MONOTONIC.
    pub compared: BTreeSet<CpuId>,
}

/// What happened between two samples, in nanoseconds.
#[derive(Default)]
pub struct Jumps {
    pub monotonic_back: Option<u64>,
    pub wall: Option<f64>,
}

/// Whether a step of wall time is one that breaks timeouts and the order of logs.
pub fn is_wall_jump(nanos: f64) -> bool {
    !(0.0..=LARGEST_HARMLESS_WALL_STEP).contains(&nanos)
}

fn count_step(steps: &mut Option<WallSteps>, at: Nanos, nanos: f64) {
    let steps = steps.get_or_insert(WallSteps { largest_nanos: nanos, largest_at: at, count: 0 });
    steps.count += 1;
    if nanos.abs() > steps.largest_nanos.abs() {
        (steps.largest_nanos, steps.largest_at) = (nanos, at);
    }
}

/// Keeps the violations of a clock that promises order, and gives the size of the worst among these.
fn count_backward(
    all: &mut Option<BackwardClock>,
    at: Nanos,
    reader: TimeReader,
    values: &OrderStats,
) -> Option<u64> {
    let size = values.least().filter(|_| reader.promises_order() && values.violations > 0)?.unsigned_abs();
    let all = all.get_or_insert(BackwardClock { reader, worst: 0, times: 0, first_at: at, latest_at: at });
    (all.worst, all.times, all.latest_at) =
        (all.worst.max(size), all.times + u64::from(values.violations), at);
    Some(size)
}

fn order_of(earlier: Option<u64>, later: u64) -> OrderStats {
    let mut order = OrderStats::default();
    earlier.into_iter().for_each(|earlier| order.note(earlier, later));
    order
}

impl SystemClocks {
    /// Wall time leaps by the time asleep, and that is no step.
    pub fn note_sleep(&mut self, slept: Nanos) {
        let before = self.last.map(|last| last.realtime.wrapping_sub(last.monotonic));
        self.wall_offset_on_waking =
            before.or(self.wall_offset_on_waking).map(|offset| offset.wrapping_add(slept));
        (self.last, self.window_start) = (None, None);
    }

    pub fn add(&mut self, at: Nanos, sample: ClockSample, resolution: f64) -> Jumps {
        let reading = sample.monotonic as u64;
        let order = order_of(self.last_sampled.replace(reading), reading);
        let monotonic_back = count_backward(&mut self.backward_on_one_cpu, at, TimeReader::MONOTONIC, &order);
        let after_exchange =
            order_of(self.last_exchanged.take().filter(|_| monotonic_back.is_none()), reading);
        count_backward(&mut self.backward_between_cpus, at, TimeReader::MONOTONIC, &after_exchange);

        let start = *self.window_start.get_or_insert(sample);
        let since = |earlier: Nanos, later: Nanos| later.wrapping_sub(earlier) as f64;
        let Some(last) = self.last.replace(sample) else {
            let offset = sample.realtime.wrapping_sub(sample.monotonic);
            let step = self.wall_offset_on_waking.take().map(|expected| since(expected, offset));
            let least = LEAST_WALL_STEP_ACROSS_SLEEP + since(sample.raw.before, sample.raw.after).abs();
            let wall = step.and_then(|step| self.note_wall_step(at, step, least));
            return Jumps { monotonic_back, wall };
        };
        let doubt = |other: &ClockSample| {
            since(other.raw.before, other.raw.after).abs()
                + since(sample.raw.before, sample.raw.after).abs()
                + 2.0 * resolution
        };

        // The window is the finer measure; the last sample alone shows a slew that has only just begun.
        for from in [start, last].iter().filter(|_| order.violations == 0) {
            let span = since(from.raw.before, sample.raw.before);
            let gain = since(from.monotonic, sample.monotonic) - span;
            let slew = Slew { ppm: gain / span * 1e6, error_ppm: doubt(from) / span * 1e6, span, at };
            if span > 0.0 && self.worst_slew.is_none_or(|worst| slew.proved_ppm() > worst.proved_ppm()) {
                self.worst_slew = Some(slew);
            }
        }
        if order.violations > 0 || since(start.raw.before, sample.raw.before) >= RATE_WINDOW as f64 {
            self.window_start = Some(sample);
        }

        let step = since(last.realtime, sample.realtime) - since(last.monotonic, sample.monotonic);
        Jumps { monotonic_back, wall: self.note_wall_step(at, step, LEAST_WALL_STEP + doubt(&last)) }
    }

    /// Counts the step, and gives it back, if it is larger than `least`.
    fn note_wall_step(&mut self, at: Nanos, step: f64, least: f64) -> Option<f64> {
        let step = Some(step).filter(|step| step.abs() > least)?;
        count_step(&mut self.wall_steps, at, step);
        if is_wall_jump(step) {
            count_step(&mut self.wall_jumps, at, step);
        }
        Some(step)
    }

    /// Takes in successive readings of any clock on one CPU.
    pub fn add_on_one_cpu(&mut self, at: Nanos, reader: TimeReader, values: &OrderStats) {
        count_backward(&mut self.backward_on_one_cpu, at, reader, values);
    }

    /// Takes in readings of any clock that two CPUs exchanged. If they are the first to go back, it gives by how much.
    pub fn add_between_cpus(&mut self, at: Nanos, reader: TimeReader, burst: &PairBurst) -> Option<u64> {
        let mut orders = vec![burst.there, burst.back];
        if reader == TimeReader::MONOTONIC && burst.has_reads_both_ways() {
            self.compared.extend(burst.cpus.both());
            // Other pairs exchange at the same time, so these readings are in order only with the samples around them.
            let reading = burst.there.closest.later;
            orders.push(order_of(self.last_sampled, reading));
            self.last_exchanged = self.last_exchanged.max(Some(reading));
        }
        let is_first = self.backward_between_cpus.is_none();
        let sizes = orders
            .iter()
            .filter_map(|order| count_backward(&mut self.backward_between_cpus, at, reader, order));
        sizes.max().filter(|_| is_first)
    }
}
