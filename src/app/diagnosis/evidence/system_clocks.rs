//! The system clocks against each other: steps of wall time, rates that differ, time going back.

use std::collections::BTreeSet;

use super::window::Window;
use crate::app::base::time_reader::TimeReader;
use crate::app::diagnosis::observation::ClockSample;
use crate::app::diagnosis::tuning::SLACK;
use crate::counter::cpu_set::CpuId;
use crate::counter::observation::{OrderStats, PairBurst};
use crate::counter::units::{MICROSECOND, Nanos, SECOND};

/// A leap second is this long, and so is the usual threshold at which a time daemon steps. The margin is reading error.
const LARGEST_HARMLESS_WALL_STEP: f64 = SECOND as f64 + LEAST_WALL_STEP;
/// REALTIME minus MONOTONIC is constant between steps, so anything well above the reading error is one.
const LEAST_WALL_STEP: f64 = 50.0 * MICROSECOND as f64;
/// The time asleep is measured apart from the samples, so across a suspend only a step above this is believed.
const LEAST_WALL_STEP_ACROSS_SLEEP: f64 = SECOND as f64 / 10.0;
/// The most that NTP's frequency correction may be.
pub const USUAL_SLEW_PPM: f64 = 500.0;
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

    /// The nanoseconds that MONOTONIC gained.
    pub fn gain(self) -> f64 {
        self.ppm / 1e6 * self.span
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
    last_at: Nanos,
    /// The rates between the last three samples. The next sample tells whether the later one is a step.
    latest_slews: [Option<Slew>; 2],
    /// That of the window up to the last sample.
    window_slew: Option<Slew>,
    worst_slew: Option<Slew>,
    largest_leap: Option<Slew>,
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
        let on_waking = before.or(self.wall_offset_on_waking).map(|offset| offset.wrapping_add(slept));
        self.forget_samples();
        self.wall_offset_on_waking = on_waking;
    }

    /// Many harmless steps between two samples would look like one jump.
    pub fn forget_samples(&mut self) {
        self.judge_latest_slew(None);
        self.latest_slews = [None; 2];
        (self.last, self.window_start, self.wall_offset_on_waking) = (None, None, None);
    }

    /// The fastest slew, and the largest change that came between two samples and not in those around them.
    pub fn slew_and_leap(&self) -> (Option<Slew>, Option<Slew>) {
        let mut so_far = self.clone();
        so_far.judge_latest_slew(None);
        (so_far.worst_slew, so_far.largest_leap)
    }

    /// True if it was a leap.
    fn judge_latest_slew(&mut self, next: Option<Slew>) -> bool {
        let ([before, Some(slew)], window) = (self.latest_slews, self.window_slew.take()) else {
            return false;
        };
        let around = [before, next].into_iter().flatten().map(|other| other.ppm.abs()).reduce(f64::max);
        let is_leap = around.is_some_and(|around| slew.proved_ppm() > SLACK * around + USUAL_SLEW_PPM);
        if is_leap {
            let all = self.largest_leap.into_iter().chain([slew]);
            self.largest_leap = all.max_by(|a, b| a.gain().abs().total_cmp(&b.gain().abs()));
        } else {
            // The window is the finer measure; one interval alone shows a slew that has only just begun.
            let all = self.worst_slew.into_iter().chain(window).chain([slew]);
            self.worst_slew = all.max_by(|a, b| a.proved_ppm().total_cmp(&b.proved_ppm()));
        }
        is_leap
    }

    /// `is_pause` is told each step of wall time, and says whether it was MONOTONIC that stood still.
    pub fn add(
        &mut self,
        at: Nanos,
        sample: ClockSample,
        resolution: f64,
        is_pause: impl FnOnce(Window, f64) -> bool,
    ) -> Jumps {
        let when = Window { after: std::mem::replace(&mut self.last_at, at), by: at };
        let reading = sample.monotonic as u64;
        let order = order_of(self.last_sampled.replace(reading), reading);
        let after_exchange = order_of(self.last_exchanged.take(), reading);
        let count = |all, order| count_backward(all, at, TimeReader::MONOTONIC, order);
        let monotonic_back = count(&mut self.backward_on_one_cpu, &order)
            .or_else(|| count(&mut self.backward_between_cpus, &after_exchange));

        let mut start = *self.window_start.get_or_insert(sample);
        let since = |earlier: Nanos, later: Nanos| later.wrapping_sub(earlier) as f64;
        let width = |sample: &ClockSample| since(sample.raw.before, sample.raw.after).abs();
        let Some(last) = self.last.replace(sample) else {
            let offset = sample.realtime.wrapping_sub(sample.monotonic);
            let step = self.wall_offset_on_waking.take().map(|expected| since(expected, offset));
            let wall = step.and_then(|step| {
                self.note_wall_step(at, step, LEAST_WALL_STEP_ACROSS_SLEEP + width(&sample))
            });
            return Jumps { monotonic_back, wall };
        };
        let doubt = |other: &ClockSample| width(other) + width(&sample) + 2.0 * resolution;
        let slew_since = |from: ClockSample| {
            let span = since(from.raw.before, sample.raw.before);
            let gain = since(from.monotonic, sample.monotonic) - span;
            let slew = Slew { ppm: gain / span * 1e6, error_ppm: doubt(&from) / span * 1e6, span, at };
            (span > LEAST_WALL_STEP && order.violations == 0).then_some(slew)
        };
        if self.judge_latest_slew(slew_since(last)) {
            (start, self.window_start) = (last, Some(last));
        }
        (self.latest_slews, self.window_slew) = ([self.latest_slews[1], slew_since(last)], slew_since(start));
        if order.violations > 0 || since(start.raw.before, sample.raw.before) >= RATE_WINDOW as f64 {
            self.window_start = Some(sample);
        }

        let step = since(last.realtime, sample.realtime) - since(last.monotonic, sample.monotonic);
        let least = LEAST_WALL_STEP + doubt(&last);
        let was_set = step.abs() > least && !is_pause(when, step);
        Jumps { monotonic_back, wall: if was_set { self.note_wall_step(at, step, least) } else { None } }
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
