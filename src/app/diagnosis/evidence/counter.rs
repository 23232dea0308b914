//! What one CPU's counter has done on its own: whether it went back, stuck, stepped or changed its rate.

use std::collections::{BTreeMap, VecDeque};

use super::line::{Break, Fit, Line, Point, Segment, WANDER};
use super::steps::{Step, StepShape};
use crate::app::base::history::push_latest;
use crate::counter::cpu_set::CpuId;
use crate::counter::interval::Interval;
use crate::counter::observation::{CrossTimestamp, LocalBurst};
use crate::counter::rate::{RateChange, ReadingError, ReferenceTolerance, TickRate};
use crate::counter::readings::Readings;
use crate::counter::units::{MICROSECOND, Nanos, Ticks};

/// One step or change of rate spoils one comparison of idle and busy. A counter that follows the load spoils most.
const VOTES_FOR_LOAD: u32 = 3;
/// Even a 32 kHz counter moves in this time.
const STUCK_AFTER: Nanos = 100 * MICROSECOND;
/// Enough points to reach back to a step that other CPUs showed, which they confirm within a few cycles.
const POINTS_KEPT: usize = 12;
/// A gain says something if its noise is under this many times the margin for a match. The noise is a worst case.
const NOISE_IN_MARGINS: f64 = 2.0;

pub type Counters = BTreeMap<CpuId, CounterEvidence>;

/// What a counter gained on its usual rate between two points.
#[derive(Clone, Copy, Debug)]
struct Gain {
    ticks: f64,
    /// The most by which `ticks` can be wrong.
    noise: f64,
    /// The time between the points.
    nanos: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stuck {
    pub at: Nanos,
    pub value: Ticks,
}

/// The rates of a counter that runs differently between bursts and within them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LoadDependence {
    pub at: Nanos,
    pub idle: TickRate,
    pub busy: TickRate,
}

/// The confirmed rates that are furthest apart.
#[derive(Clone, Copy, Debug)]
struct RateExtremes {
    slowest: TickRate,
    fastest: TickRate,
}

/// What one burst has settled about a break in the counter's line.
#[derive(Debug, Default)]
pub struct BreakOutcome {
    pub steps: Vec<Step>,
    /// The counter is on another line now, so a calibration cannot go on through the break.
    pub has_left_line: bool,
}

#[derive(Clone, Debug, Default)]
pub struct CounterEvidence {
    pub bursts: u64,
    pub heard_at: Nanos,
    pub counter_step: Option<u32>,
    pub last_timestamp: Option<CrossTimestamp>,
    pub readings: Readings,
    /// The latest confirmed line, and its slope.
    pub segment: Option<Segment>,
    pub rate: Option<TickRate>,
    pub stuck: Option<Stuck>,
    /// The largest change.
    pub rate_change: Option<RateChange>,
    pub by_load: Option<LoadDependence>,
    line: Line,
    /// `None` while the reference clock is too poor to judge by.
    error: Option<ReadingError>,
    latest_points: VecDeque<Point>,
    extremes: Option<RateExtremes>,
    /// The most exact rate that agrees with the present one.
    best_rate: Option<TickRate>,
    /// Above zero for bursts that were faster than the idle time before them, and below for slower ones.
    load_votes: i32,
}

impl CounterEvidence {
    /// Forgets where the line lay, but not the faults: the reference or the counter has been started anew.
    pub fn forget_line(&mut self) {
        (self.last_timestamp, self.extremes, self.best_rate, self.load_votes) = (None, None, None, 0);
        self.latest_points.clear();
    }

    /// Gives the steps that were still waiting for confirmation, which will now not come.
    pub fn end_line(&mut self) -> Vec<Step> {
        let line = std::mem::take(&mut self.line);
        let Some(error) = self.error.filter(|_| self.keeps_time()) else { return Vec::new() };
        let Some((rates, steps)) = line.last_break(error) else { return Vec::new() };
        if rates.old.differs_from(rates.new, error.reference.rate) {
            self.note_rate_change(self.heard_at, rates.old, rates.new);
        }
        steps
    }

    /// Whether it has left its line, and it takes more bursts to tell how.
    pub fn is_unsettled(&self) -> bool {
        self.line.is_unsettled() && self.keeps_time() && !self.line.is_erratic()
    }

    /// Whether it counts time at all, so that its steps and changes of rate mean something.
    pub fn keeps_time(&self) -> bool {
        self.stuck.is_none() && self.by_load.is_none()
    }

    /// The share by which its rate is proved to have varied, even where that may be the reference's doing.
    pub fn rate_spread(&self) -> f64 {
        self.extremes.map_or(0.0, |extremes| extremes.slowest.proved_difference(extremes.fastest).max(0.0))
    }

    /// The ticks that it gained on the reference clock between two times, roughly, if it was seen on both sides of them.
    pub fn gain_across(&self, after: Nanos, by: Nanos) -> Option<f64> {
        let from = self.latest_points.iter().rfind(|point| point.at <= after)?;
        let to = self
            .latest_points
            .iter()
            .find(|point| point.at >= by)
            .or(self.latest_points.back().filter(|point| point.at > after))?;
        Some(self.gain_between(from, to)?.ticks)
    }

    /// Its latest steps of about this many ticks, either way. They may be too small for the reference clock to prove,
    /// so this is only for finding out who took a step that comparing CPUs has proved, and when.
    pub fn steps_like(&self, ticks: Interval, within_share: f64) -> impl Iterator<Item = Step> {
        let size = ticks.middle() as f64;
        let margin = within_share * size.abs();
        let step_after_point = move |index: usize| {
            let gain = self.gain_after_point(index)?;
            let is_clear = gain.noise < NOISE_IN_MARGINS * margin;
            let is_of_that_size = (gain.ticks.abs() - size.abs()).abs() < margin;
            // If it gained as fast just before or after, it ran at another rate and took no step.
            let goes_on = |other: Gain| {
                let expected = gain.ticks * other.nanos / gain.nanos;
                (other.ticks - expected).abs() + other.noise < expected.abs()
                    && (other.ticks - expected).abs() < within_share * expected.abs()
            };
            let mut neighbours = [index.wrapping_sub(1), index + 1]
                .into_iter()
                .filter_map(|index| self.gain_after_point(index));
            if !is_clear || !is_of_that_size || neighbours.any(goes_on) {
                return None;
            }
            let between_cpus = if gain.ticks * size > 0.0 { ticks } else { ticks.reversed() };
            let by_reference =
                Interval { low: (gain.ticks - gain.noise) as i64, high: (gain.ticks + gain.noise) as i64 };
            Some(Step {
                after: self.latest_points[index].at,
                by: self.latest_points[index + 1].at,
                // Where the two differ, part of the move may lie outside these times.
                ticks: if between_cpus.distance(by_reference) == 0 {
                    between_cpus
                } else {
                    between_cpus.hull(by_reference)
                },
                shape: StepShape::Sudden,
            })
        };
        (0..self.latest_points.len()).filter_map(step_after_point)
    }

    /// From one of the latest points to the next.
    fn gain_after_point(&self, index: usize) -> Option<Gain> {
        self.gain_between(self.latest_points.get(index)?, self.latest_points.get(index + 1)?)
    }

    fn gain_between(&self, from: &Point, to: &Point) -> Option<Gain> {
        let (rate, nanos) = (self.best_rate?, to.timestamp.nanos_since(&from.timestamp));
        Some(Gain {
            ticks: to.timestamp.ticks_since(&from.timestamp) - rate.value * nanos,
            noise: self.error?.ticks_between(&from.timestamp, &to.timestamp, rate.value) + rate.error * nanos,
            nanos,
        })
    }

    /// Takes in a burst. `backward_reads` counts those on this CPU that no known step explains.
    pub fn add(
        &mut self,
        at: Nanos,
        burst: &LocalBurst,
        reference: Option<ReferenceTolerance>,
        backward_reads: u64,
    ) -> BreakOutcome {
        (self.bursts, self.heard_at) = (self.bursts + 1, at);
        self.counter_step = self.counter_step.into_iter().chain(burst.step).min();
        let previous = self.last_timestamp.replace(burst.end);
        let stood_still = |since: &CrossTimestamp| {
            burst.end.ticks == since.ticks && burst.end.nanos_since(since) >= STUCK_AFTER as f64
        };
        if previous.iter().chain([&burst.start]).any(stood_still) {
            self.stuck.get_or_insert(Stuck { at, value: burst.end.ticks });
        }
        self.error = reference
            .map(|reference| ReadingError { reference, counter_step: self.counter_step.unwrap_or(1).into() });
        let Some(error) = self.error else { return BreakOutcome::default() };

        let burst_rate = error.rate(&burst.start, &burst.end);
        match previous {
            Some(previous) => {
                self.compare_idle_and_busy(at, error.rate(&previous, &burst.start), burst_rate, error)
            }
            None => _ = self.follow(Point { at, timestamp: burst.start, burst_rate }, error, backward_reads),
        }
        let ended_at =
            at.saturating_add(burst.end.nanos_since(&burst.start).clamp(0.0, u32::MAX.into()) as Nanos);
        self.follow(Point { at: ended_at, timestamp: burst.end, burst_rate }, error, backward_reads)
    }

    fn compare_idle_and_busy(
        &mut self,
        at: Nanos,
        idle: Option<TickRate>,
        busy: Option<TickRate>,
        error: ReadingError,
    ) {
        let (Some(idle), Some(busy)) = (idle, busy) else { return };
        self.load_votes += match idle.differs_from(busy, error.reference.rate) {
            true if busy.value > idle.value => 1,
            true => -1,
            false => -self.load_votes.signum(),
        };
        if self.load_votes.unsigned_abs() >= VOTES_FOR_LOAD {
            self.by_load.get_or_insert(LoadDependence { at, idle, busy });
        }
    }

    fn follow(&mut self, point: Point, error: ReadingError, backward_reads: u64) -> BreakOutcome {
        push_latest(&mut self.latest_points, POINTS_KEPT, point);
        match self.line.follow(point, error) {
            Fit::Undecided => {}
            Fit::Erratic { from, to } => self.note_rate_change(point.at, from, to),
            Fit::OnLine { segment, rate, ended_break } => {
                (self.segment, self.rate) = (Some(segment), Some(rate));
                self.note_rate(segment.first.at, rate, error.reference);
                if let Some(ended) = ended_break {
                    return self.judge_break(&ended, &segment, error, backward_reads);
                }
            }
        }
        BreakOutcome::default()
    }

    fn judge_break(
        &mut self,
        ended: &Break,
        after: &Segment,
        error: ReadingError,
        backward_reads: u64,
    ) -> BreakOutcome {
        let Some(rates) = ended.rates(after, error).filter(|_| !ended.may_be_glitches(backward_reads)) else {
            return BreakOutcome { steps: Vec::new(), has_left_line: true };
        };
        if rates.old.differs_from(rates.new, error.reference.rate) && self.rate_change.is_none() {
            self.note_rate_change(after.first.at, rates.old, rates.new);
        }
        let steps = ended.steps(after, rates, backward_reads, error);
        BreakOutcome { has_left_line: !steps.is_empty() || rates.old.differs_from(rates.new, WANDER), steps }
    }

    fn note_rate(&mut self, at: Nanos, rate: TickRate, reference: ReferenceTolerance) {
        let is_better = |best: TickRate| rate.error < best.error || rate.differs_from(best, WANDER);
        if self.best_rate.is_none_or(is_better) {
            self.best_rate = Some(rate);
        }
        let RateExtremes { slowest, fastest } =
            *self.extremes.get_or_insert(RateExtremes { slowest: rate, fastest: rate });
        let differs = |known: TickRate| known.differs_from(rate, reference.rate);
        match &mut self.rate_change {
            Some(change) if differs(change.from) => change.ended_at = None,
            Some(change) if differs(change.to) => _ = change.ended_at.get_or_insert(at),
            _ => {}
        }
        let before_any_change = self.rate_change.map(|change| change.from);
        let known = before_any_change.map_or([slowest, fastest], |from| [from; 2]);
        if let Some(from) = known.into_iter().find(|&known| differs(known)) {
            self.note_rate_change(at, from, rate);
        }
        self.extremes = Some(RateExtremes {
            slowest: if rate.value + rate.error < slowest.value + slowest.error { rate } else { slowest },
            fastest: if rate.value - rate.error > fastest.value - fastest.error { rate } else { fastest },
        });
    }

    /// Keeps the change that is proved to be the largest. A longer look at the same change proves more of it.
    fn note_rate_change(&mut self, at: Nanos, from: TickRate, to: TickRate) {
        let change = self.rate_change.get_or_insert(RateChange { at, from, to, ended_at: None });
        if from == change.from && from.proved_difference(to) > from.proved_difference(change.to) {
            let is_the_same = !to.differs_from(change.to, WANDER);
            *change = RateChange { at: if is_the_same { change.at } else { at }, from, to, ended_at: None };
        }
    }
}
