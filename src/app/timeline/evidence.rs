//! What the lanes of the timeline show. It blames no CPU, and goes on through a reset, which is only an event here.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::trace::{RunningMedian, Trace};
use crate::app::diagnosis::observation::ClockSample;
use crate::app::run::observation::{Observation, ObservationKind};
use crate::app::stalls::evidence::{LongStalls, Stall};
use crate::app::timers::observation::SleepCall;
use crate::counter::cpu_set::CpuId;
use crate::counter::methods::ShiftMethod;
use crate::counter::observation::{CrossTimestamp, LocalBurst, PairBurst};
use crate::counter::units::{MILLISECOND, Nanos};

/// A counter's rate is taken once in each period, over at least half of one. Reading noise is then about 0.1 ppm.
const RATE_PERIOD: Nanos = 250 * MILLISECOND;
/// Rounds that lie further apart are never drawn as one.
const LONGEST_MOMENT: Nanos = 220 * MILLISECOND;
/// The rounds of one cycle lie closer together than this.
const LONGEST_GAP_IN_CYCLE: Nanos = 10 * MILLISECOND;
/// Beyond this many stalls, the shortest are forgotten.
const MOST_STALLS: usize = 4_096;
/// The latest stalls may yet turn out to be one, seen twice. Those before this many are taken as final.
const UNSETTLED_STALLS: u64 = 32;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timeline {
    /// When a counter was first read.
    pub began_at: Option<Nanos>,
    /// The largest shift among the pairs of each moment, in ticks. It is proved to lie between the first two.
    pub shift_at_least: Trace,
    pub shift_at_most: Trace,
    pub shift_estimate: Trace,
    /// The least difference between two ordered reads on different CPUs at each moment, in ticks.
    pub closest_gap: Trace,
    /// The ticks of the slowest and of the fastest counter for each nanosecond of MONOTONIC_RAW.
    pub slowest_rate: Trace,
    pub fastest_rate: Trace,
    /// The nanoseconds that wall time has gained on MONOTONIC_RAW.
    pub wall_offset: Trace,
    /// The longest stall in each window of the stall probe, in nanoseconds.
    pub longest_stall: Trace,
    /// The most that a plain sleep ended late in each window of the timer probe, in nanoseconds.
    pub timer_lateness: Trace,
    /// The long stalls. Copies share those that are final.
    settled_stalls: Arc<Vec<Stall>>,
    latest_stalls: Vec<Stall>,
    pub stalls_forgotten: u64,
}

impl Timeline {
    pub fn long_stalls(&self) -> impl Iterator<Item = &Stall> {
        self.settled_stalls.iter().chain(&self.latest_stalls)
    }
}

#[derive(Clone, Debug, Default)]
pub struct TimelineEvidence {
    timeline: Timeline,
    counter_step: u32,
    cpu_count: usize,
    /// The rounds that count as one moment: when the first and the latest began, and how many bursts they have had.
    moment: Nanos,
    latest_round: Nanos,
    bursts_in_moment: usize,
    round_trip: RunningMedian,
    timestamp_width: RunningMedian,
    sample_width: RunningMedian,
    /// Each CPU's timestamp from which its next rate is taken, and when that was.
    rate_from: FxHashMap<CpuId, (Nanos, CrossTimestamp)>,
    first_wall_offset: Option<Nanos>,
    /// How many of the long stalls since the last reset are among the settled ones.
    stalls_taken: u64,
}

impl TimelineEvidence {
    /// `stalls` are those from before this observation.
    pub fn observe(&mut self, &Observation { at, ref seen }: &Observation, stalls: &LongStalls) {
        if stalls.count > self.stalls_taken + UNSETTLED_STALLS {
            self.settle_stalls(stalls, stalls.count - UNSETTLED_STALLS);
        }
        match seen {
            ObservationKind::Pair { method: ShiftMethod::Stream, burst } => self.add_pair(at, burst),
            ObservationKind::Local(burst) => self.add_local(at, burst),
            ObservationKind::Clocks(sample) => self.add_clocks(at, sample),
            ObservationKind::Stalls(window) => self.timeline.longest_stall.raise(at, window.longest as f64),
            ObservationKind::Timers(windows) => {
                let sleeps = windows.iter().filter_map(|window| window.late.get(&SleepCall::Nanosleep));
                sleeps.for_each(|late| self.timeline.timer_lateness.raise(at, late.most as f64));
            }
            ObservationKind::Resumed { .. } => self.rate_from.clear(),
            ObservationKind::Coverage(coverage) => {
                self.cpu_count = coverage.tested.len();
                self.rate_from.retain(|&cpu, _| coverage.tested.contains(cpu));
            }
            ObservationKind::Faults(_) | ObservationKind::Reset => {
                self.settle_stalls(stalls, stalls.count.max(self.stalls_taken));
                self.stalls_taken = 0;
                self.rate_from.clear();
            }
            _ => {}
        }
    }

    pub fn view(&self, stalls: &LongStalls) -> Timeline {
        Timeline {
            latest_stalls: self.untaken(stalls, stalls.count).cloned().collect(),
            ..self.timeline.clone()
        }
    }

    /// Of the first `count` stalls, those that are not yet among the settled ones.
    fn untaken<'a>(&self, stalls: &'a LongStalls, count: u64) -> impl Iterator<Item = &'a Stall> + use<'a> {
        let position =
            |number: u64| stalls.latest.len().saturating_sub(stalls.count.saturating_sub(number) as usize);
        stalls.latest.iter().take(position(count)).skip(position(self.stalls_taken))
    }

    fn settle_stalls(&mut self, stalls: &LongStalls, count: u64) {
        let untaken = self.untaken(stalls, count);
        let settled = Arc::make_mut(&mut self.timeline.settled_stalls);
        let expected = settled.len() as u64 + count - self.stalls_taken;
        settled.extend(untaken.cloned());
        if settled.len() > MOST_STALLS {
            tiny_sort::stable::sort_by_key(settled, |stall| Reverse(stall.length));
            settled.truncate(MOST_STALLS * 3 / 4);
        }
        self.timeline.stalls_forgotten += expected - settled.len() as u64;
        self.stalls_taken = count;
    }

    /// One round can miss a shift, by pairing each CPU with its like. So a moment lasts until its bursts could join all
    /// CPUs, and on to the end of that cycle, whose last round would otherwise be left by itself.
    fn moment_of(&mut self, at: Nanos) -> Nanos {
        let since_round = at - std::mem::replace(&mut self.latest_round, at);
        let could_join = self.bursts_in_moment + 1 >= self.cpu_count;
        let is_over = (could_join && since_round > LONGEST_GAP_IN_CYCLE) || at - self.moment > LONGEST_MOMENT;
        if self.bursts_in_moment == 0 || (since_round != 0 && is_over) {
            (self.moment, self.bursts_in_moment) = (at, 0);
        }
        self.bursts_in_moment += 1;
        self.moment
    }

    fn add_pair(&mut self, at: Nanos, burst: &PairBurst) {
        let Some((there, back)) = burst.there.least().zip(burst.back.least()) else { return };
        let (there, back, step) = (there as f64, back as f64, f64::from(self.counter_step));
        if self.round_trip.is_outlier(there + back + step) && !burst.has_violations() {
            return;
        }
        let at = self.moment_of(at);
        let at_least = (-there.min(back) - step).max(0.0);
        let at_most = (there.max(back) + step).max(at_least);
        self.timeline.shift_at_least.raise(at, at_least);
        self.timeline.shift_at_most.raise(at, at_most);
        self.timeline.shift_estimate.raise(at, ((there - back).abs() / 2.0).clamp(at_least, at_most));
        self.timeline.closest_gap.lower(at, there.min(back));
    }

    fn add_local(&mut self, at: Nanos, burst: &LocalBurst) {
        self.timeline.began_at.get_or_insert(at);
        self.counter_step = self.counter_step.max(burst.step.unwrap_or(0));
        if burst.reference_stood_still {
            return;
        }
        let (earlier_at, earlier) = self.rate_from.entry(burst.cpu).or_insert((at, burst.start));
        let is_due = at / RATE_PERIOD > *earlier_at / RATE_PERIOD && at - *earlier_at >= RATE_PERIOD / 2;
        if is_due
            && !self.timestamp_width.is_outlier(f64::from(burst.start.width) + f64::from(self.counter_step))
        {
            let rate = burst.start.ticks_since(earlier) / burst.start.nanos_since(earlier);
            self.timeline.slowest_rate.lower(at, rate);
            self.timeline.fastest_rate.raise(at, rate);
            (*earlier_at, *earlier) = (at, burst.start);
        }
    }

    fn add_clocks(&mut self, at: Nanos, ClockSample { raw, realtime, .. }: &ClockSample) {
        if !self.sample_width.is_outlier(raw.after.abs_diff(raw.before) as f64) {
            let offset = realtime.wrapping_sub(raw.before.midpoint(raw.after));
            let gain = offset.wrapping_sub(*self.first_wall_offset.get_or_insert(offset));
            self.timeline.wall_offset.raise(at, gain as f64);
        }
    }
}
