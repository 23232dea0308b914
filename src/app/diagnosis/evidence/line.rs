//! Follows one counter against the reference clock. A healthy counter's cross-timestamps lie on one straight line.
//!
//! Where they leave it, the line has a *break*. What happened there is known only once a new line is confirmed: the
//! counter stepped, perhaps several times, or it changed its rate.

use super::steps::{Step, StepShape};
use crate::counter::interval::Interval;
use crate::counter::observation::CrossTimestamp;
use crate::counter::rate::{ReadingError, TickRate};
use crate::counter::units::Nanos;

/// Warming crystals part by a few parts per million. A line may bend by this share without a break.
pub const WANDER: f64 = 5e-6;
/// A step or a change of rate gives at most two misfits in a row. This many mean that the counter has no steady rate.
const MISFITS_FOR_ERRATIC: u32 = 6;
/// No clock changes its rate by this share. A burst that seems to have done so holds a step.
const GROSS: f64 = 0.06;
/// More points than this within one break come only from a counter that is erratic anyway.
const MOST_STRAYS: usize = 16;

/// A cross-timestamp from one end of a burst.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// When it was taken, from the start of the run.
    pub at: Nanos,
    pub timestamp: CrossTimestamp,
    /// The rate from the start of that burst to its end.
    pub burst_rate: Option<TickRate>,
}

/// Points on one straight line.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub first: Point,
    pub last: Point,
    /// Two points always lie on a line. It takes a third to confirm it, or a slope that is known from before.
    is_confirmed: bool,
}

impl Segment {
    fn between(first: Point, last: Point) -> Self {
        Self { first, last, is_confirmed: false }
    }

    pub fn rate(&self, error: ReadingError) -> Option<TickRate> {
        error.rate(&self.first.timestamp, &self.last.timestamp)
    }
}

/// The place where the points left one line.
#[derive(Clone, Debug)]
pub struct Break {
    before: Segment,
    /// The points since then that lie on no confirmed line.
    strays: Vec<Point>,
}

/// What a new point has shown.
pub enum Fit {
    Undecided,
    /// Point after point misses the line through the two before it.
    Erratic {
        from: TickRate,
        to: TickRate,
    },
    /// It lies on a confirmed line. If it has just confirmed that line, here is the break before it.
    OnLine {
        segment: Segment,
        rate: TickRate,
        ended_break: Option<Box<Break>>,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Line {
    current: Option<Segment>,
    open_break: Option<Break>,
    /// Points in a row that missed the line by more than the reference clock can explain.
    misfits: u32,
}

impl Line {
    pub fn follow(&mut self, point: Point, error: ReadingError) -> Fit {
        let segment = *self.current.get_or_insert(Segment::between(point, point));
        let (along, onward) = (segment.rate(error), error.rate(&segment.last.timestamp, &point.timestamp));
        match along.zip(onward).filter(|(along, onward)| along.differs_from(*onward, WANDER)) {
            Some((from, to)) => {
                self.misfits = if from.differs_from(to, error.reference.rate) { self.misfits + 1 } else { 0 };
                self.break_off(segment, point);
                if self.is_erratic() {
                    return Fit::Erratic { from, to };
                }
            }
            None => self.current = Some(Segment { last: point, is_confirmed: along.is_some(), ..segment }),
        }
        self.confirm(error).unwrap_or(Fit::Undecided)
    }

    fn break_off(&mut self, segment: Segment, point: Point) {
        match &mut self.open_break {
            Some(open) if open.strays.len() < MOST_STRAYS => open.strays.push(segment.first),
            Some(_) => {}
            None => self.open_break = Some(Break { before: segment, strays: Vec::new() }),
        }
        // The fault may lie between the two points of a segment that is not confirmed, so its last point gets another try.
        self.current = Some(Segment::between(if segment.is_confirmed { point } else { segment.last }, point));
    }

    fn confirm(&mut self, error: ReadingError) -> Option<Fit> {
        let segment = self.current.as_mut()?;
        let rate = segment.rate(error)?;
        let known_rate = self.open_break.as_ref().and_then(|open| open.confirmed_rate(error));
        segment.is_confirmed |= known_rate.is_some_and(|known| !known.differs_from(rate, WANDER));
        if !segment.is_confirmed {
            return None;
        }
        self.misfits = 0;
        Some(Fit::OnLine { segment: *segment, rate, ended_break: self.open_break.take().map(Box::new) })
    }

    /// Whether the counter has left its line, and it takes more points to tell how.
    pub fn is_unsettled(&self) -> bool {
        self.misfits > 0
    }

    pub fn is_erratic(&self) -> bool {
        self.misfits >= MISFITS_FOR_ERRATIC
    }

    /// For a line that will get no more points: what its open break shows, with the last burst for the new rate.
    pub fn last_break(&self, error: ReadingError) -> Option<(Rates, Vec<Step>)> {
        let (open, current) = (self.open_break.as_ref()?, self.current?);
        let rates = Rates { old: open.confirmed_rate(error)?, new: current.last.burst_rate? };
        let earlier =
            open.strays.iter().copied().chain([current.first]).filter(|point| rates.suit(point, error));
        let points = earlier.chain([current.last]);
        let mut steps = steps_along(open.before.last, points, rates, error);
        if steps.is_empty() && !rates.old.differs_from(rates.new, error.reference.rate) {
            // One burst gives the rate too roughly to tell a small step from a small change of rate.
            let gain = step_between(open.before.last, current.last, Rates { new: rates.old, ..rates }, error);
            steps.extend(gain.map(|step| Step { shape: StepShape::Gradual, ..step }));
        }
        Some((rates, steps))
    }
}

/// The counter's rate on each side of a break.
#[derive(Clone, Copy, Debug)]
pub struct Rates {
    pub old: TickRate,
    pub new: TickRate,
}

impl Rates {
    /// Whether the counter ran at one of the two throughout the burst that ends at a point.
    fn suit(self, point: &Point, error: ReadingError) -> bool {
        point.burst_rate.is_some_and(|within| {
            [self.old, self.new].iter().any(|&rate| !within.differs_from(rate, error.reference.rate))
        })
    }
}

impl Break {
    fn confirmed_rate(&self, error: ReadingError) -> Option<TickRate> {
        self.before.rate(error).filter(|_| self.before.is_confirmed)
    }

    /// Whether single wrong reads, of which the CPU has shown this many, could have made the break.
    pub fn may_be_glitches(&self, backward_reads: u64) -> bool {
        // A confirmed line rests on too many points for that. Steps explain one backward read for each gap.
        !self.before.is_confirmed && backward_reads > self.strays.len() as u64 + 1
    }

    /// Whether a step lies between the very first two points, so that they give no rate.
    fn is_in_first_burst(&self, after: &Segment) -> bool {
        let is_gross = self
            .before
            .last
            .burst_rate
            .zip(after.last.burst_rate)
            .is_some_and(|(first, later)| first.differs_from(later, GROSS));
        !self.before.is_confirmed && self.before.last == after.first && is_gross
    }

    pub fn rates(&self, after: &Segment, error: ReadingError) -> Option<Rates> {
        let new = after.rate(error)?;
        Some(Rates { old: if self.is_in_first_burst(after) { new } else { self.before.rate(error)? }, new })
    }

    /// The steps between the two lines. `backward_reads` counts those on this CPU that no earlier step explains.
    pub fn steps(
        &self,
        after: &Segment,
        rates: Rates,
        backward_reads: u64,
        error: ReadingError,
    ) -> Vec<Step> {
        // A stray point may be one wrong read. It counts if the other end of its burst bears it out.
        let may_be_misread = backward_reads > self.strays.len() as u64 + 1;
        let is_borne_out = |point: &Point| !may_be_misread && rates.suit(point, error);
        let points = self.strays.iter().copied().filter(is_borne_out).chain([after.first]);
        if !self.is_in_first_burst(after) {
            return steps_along(self.before.last, points, rates, error);
        }
        // Nothing shows the rate within that burst. It may have been any that is not taken for a step.
        let widened = |step: Step| {
            let doubt = (GROSS * rates.new.value.abs() * (step.by - step.after) as f64) as i64;
            Step { ticks: step.ticks.plus(Interval { low: -doubt, high: doubt }), ..step }
        };
        steps_along(self.before.first, points, rates, error).into_iter().map(widened).collect()
    }
}

fn steps_along(
    mut from: Point,
    points: impl Iterator<Item = Point>,
    rates: Rates,
    error: ReadingError,
) -> Vec<Step> {
    points.filter_map(|to| step_between(std::mem::replace(&mut from, to), to, rates, error)).collect()
}

/// A step is what no rate from the old one to the new one explains of the ticks between two points.
fn step_between(from: Point, to: Point, Rates { old, new }: Rates, error: ReadingError) -> Option<Step> {
    let (ticks, nanos) =
        (to.timestamp.ticks_since(&from.timestamp), to.timestamp.nanos_since(&from.timestamp));
    // The size of the step, if the counter ran at either rate. The reference clock is taken to be right.
    let size_at = |rate: TickRate| {
        let doubt = error.ticks_between(&from.timestamp, &to.timestamp, rate.value)
            + (rate.error + WANDER * rate.value) * nanos.abs();
        let size = ticks - rate.value * nanos;
        Interval { low: (size - doubt).floor() as i64, high: (size + doubt).ceil() as i64 }
    };
    // A counter that has changed its rate may have had a third one in between, which the bursts at each end show.
    let in_bursts = [from.burst_rate, to.burst_rate].into_iter().flatten();
    let others = in_bursts.filter(|rate| old.differs_from(new, WANDER) && !rate.differs_from(new, GROSS));
    let either = others.chain([new]).map(size_at).fold(size_at(old), Interval::hull);
    let reference_may_explain = old.value.abs() * (error.reference.rate * nanos.abs() + error.reference.jump);
    if either.distance(Interval::default()) as f64 <= reference_may_explain {
        return None;
    }
    let is_near_zero = to.timestamp.ticks as f64 <= old.value * nanos + reference_may_explain;
    Some(Step {
        after: from.at,
        by: to.at,
        ticks: either,
        shape: if either.high < 0 && is_near_zero { StepShape::Restart } else { StepShape::Sudden },
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counter::rate::ReferenceTolerance;
    use crate::counter::units::MILLISECOND;

    const ERROR: ReadingError =
        ReadingError { reference: ReferenceTolerance::SAME_CRYSTAL, counter_step: 1.0 };
    const RATE: TickRate = TickRate { value: 2.0, error: 1e-3 };

    /// Follows twenty points of a 2 GHz counter, a millisecond apart. Gives each step's time in milliseconds and size.
    fn steps(error_at: impl Fn(i64) -> i64, later_bursts: TickRate) -> Vec<(Nanos, i64)> {
        let mut line = Line::default();
        let mut found = Vec::new();
        let first_burst = TickRate { value: 2.0 + (error_at(1) - error_at(0)) as f64 / 1e6, ..RATE };
        for index in 0..20 {
            let burst_rate = if index < 2 { first_burst } else { later_bursts };
            let (at, ticks) = (index * MILLISECOND, (1 << 40) + 2 * index * MILLISECOND + error_at(index));
            let timestamp = CrossTimestamp::between(ticks as u64 - 40, at, ticks as u64 + 40);
            if let Fit::OnLine { segment, ended_break: Some(ended), .. } =
                line.follow(Point { at, timestamp, burst_rate: Some(burst_rate) }, ERROR)
            {
                found.extend(ended.steps(&segment, ended.rates(&segment, ERROR).unwrap(), 0, ERROR));
            }
        }
        found.iter().map(|step| (step.by / MILLISECOND, step.ticks.middle())).collect()
    }

    #[test]
    fn a_step_is_found_wherever_it_falls() {
        for at in [1, 2, 3, 10, 18] {
            assert_eq!(steps(|index| if index < at { 0 } else { -190_000 }, RATE), [(at, -190_000)]);
        }
    }

    #[test]
    fn a_step_that_is_soon_undone_is_two_steps() {
        for length in 1..5 {
            let found = steps(|index| if (8..8 + length).contains(&index) { 90_000 } else { 0 }, RATE);
            assert_eq!(found, [(8, 90_000), (8 + length, -90_000)]);
        }
    }

    #[test]
    fn one_point_that_its_own_burst_contradicts_is_no_step() {
        assert_eq!(steps(|index| if index == 8 { 90_000 } else { 0 }, TickRate { value: 2.4, ..RATE }), []);
    }

    #[test]
    fn neither_a_change_of_rate_nor_what_the_reference_may_do_is_a_step() {
        assert_eq!(steps(|index| (10 * index - 85).max(0) * 5_000, RATE), []);
        assert_eq!(steps(|index| if index < 9 { 0 } else { 1_900 }, RATE), []);
    }
}
