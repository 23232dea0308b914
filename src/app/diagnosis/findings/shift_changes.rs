//! Reads the pieces of one CPU's course as a shift, steps and drifts. Who made them is still open.

use std::ops::Range;

use super::comparison::Course;
use super::fault::{CounterFinding, Drift, Size, StepShape, Trouble};
use super::pieces::{Piece, Shape, mean_slope};
use crate::app::diagnosis::evidence::meetings::{ShiftSample, Violations, confirmed_shift, tightest};
use crate::app::diagnosis::evidence::window::Window;
use crate::app::diagnosis::tuning::{CONFIRMATIONS, DRIFT_VARIATION, LEDGER_TIME, SETTLING_TIME, SLACK};
use crate::counter::cpu_map::CpuMap;
use crate::counter::cpu_set::CpuId;
use crate::counter::interval::{Interval, RealInterval};
use crate::counter::units::Nanos;

#[derive(Clone, Debug)]
pub struct ShiftChange<'a> {
    pub fault: CounterFinding,
    /// The samples that it rests on: for a step, those before it and those after it.
    pub sides: [&'a [ShiftSample]; 2],
    /// The two that bound it.
    pub edges: [ShiftSample; 2],
    /// Once it has been filed, the CPU's course goes on from this time. `None` if it is not to be filed yet.
    pub goes_on_from: Option<Nanos>,
}

fn went_back(samples: &[ShiftSample]) -> bool {
    samples.iter().any(ShiftSample::went_back)
}

/// Whether there are samples enough, over a time long enough, to tell a level from a line.
fn is_confirmed(samples: &[ShiftSample]) -> bool {
    samples.len() >= CONFIRMATIONS && samples[samples.len() - 1].at - samples[0].at >= SETTLING_TIME
}

/// The changes of every course. One cause can bend the course of one CPU and happen to leave another's straight, so a
/// CPU that moves as fast as an irregular one counts as irregular too.
pub fn of_all<'a>(courses: &'a CpuMap<Course>) -> Vec<ShiftChange<'a>> {
    let moving = |course: &Course| {
        course.samples.iter().position(ShiftSample::went_back).unwrap_or(0)..course.samples.len()
    };
    let pace = |course: &Course| Some(mean_slope(&course.samples[moving(course)])?.0);
    let restless = courses.values().filter(|course| restless_part(course).is_some());
    let loosely = |pace: RealInterval| pace.widened(pace.least_size() / CONFIRMATIONS as f64);
    let paces: Vec<_> = restless.filter_map(pace).map(loosely).collect();
    let of_one = |(cpu, course): (CpuId, &'a Course)| {
        let has_line = course.pieces.iter().any(|piece| piece.level().is_none());
        let is_as_fast =
            || has_line && pace(course).is_some_and(|own| paces.iter().any(|pace| pace.overlaps(own)));
        match restless_part(course).or_else(|| is_as_fast().then(|| moving(course))) {
            Some(part) => vec![irregularity(cpu, course, part)],
            None => changes(cpu, course),
        }
    };
    courses.iter().flat_map(of_one).collect()
}

fn changes(cpu: CpuId, course: &Course) -> Vec<ShiftChange<'_>> {
    let has_come_to_rest = course.pieces.last().is_some_and(|last| is_confirmed(course.samples_of(last)));
    let (pieces, mut changes) = (without_passages(course), Vec::<ShiftChange>::new());
    changes.extend(first_shift(cpu, course, &pieces));
    for (index, piece) in pieces.iter().enumerate() {
        let (before, after) =
            (index.checked_sub(1).map(|before| pieces[before]), pieces.get(index + 1).copied());
        let new = [
            before.and_then(|before| step(cpu, course, before, piece)),
            drift(cpu, course, before, piece, after),
        ];
        for mut change in new.into_iter().flatten() {
            change.fault.is_settled |= after.is_some() && has_come_to_rest;
            changes.push(change);
        }
    }
    changes
}

/// More pieces in a row than a step and a drift make, none of which is a level that lasts or that agrees.
fn restless_part(course: &Course) -> Option<Range<usize>> {
    let is_restless = |piece: &Piece| {
        let samples = course.samples_of(piece);
        piece.level().is_none() || (went_back(samples) && !is_confirmed(samples))
    };
    let streak =
        course.pieces.split(|piece| !is_restless(piece)).find(|streak| streak.len() > CONFIRMATIONS + 1)?;
    Some(streak[0].samples.start..streak[streak.len() - 1].samples.end)
}

fn irregularity(cpu: CpuId, course: &Course, part: Range<usize>) -> ShiftChange<'_> {
    let edges = [part.start.saturating_sub(1), part.end.min(part.start + 2 * CONFIRMATIONS) - 1]
        .map(|index| course.samples[index]);
    let fault = CounterFinding::new(cpu, Trouble::Irregular, edges[0].window_to(&edges[1]));
    ShiftChange { fault, sides: [&[], &course.samples[part]], edges, goes_on_from: Some(edges[1].at) }
}

/// Leaves out a brief level on the way from one piece to the next: it was caught in the middle of a move.
fn without_passages(course: &Course) -> Vec<&Piece> {
    let is_passage = |three: &[Piece]| {
        let (range, is_beside_line) =
            (&three[1].samples, three[0].level().is_none() || three[2].level().is_none());
        let [from, within, to] =
            [range.start - 1, range.start, range.end].map(|index| course.samples[index].shift.middle());
        let is_brief = range.len() == 1 || (is_beside_line && range.len() < CONFIRMATIONS);
        three[1].level().is_some() && is_brief && (from < within) == (within < to)
    };
    let all = &course.pieces;
    (0..all.len())
        .filter(|&index| index == 0 || !all.get(index - 1..index + 2).is_some_and(is_passage))
        .map(|index| &all[index])
        .collect()
}

fn first_shift<'a>(cpu: CpuId, course: &'a Course, pieces: &[&Piece]) -> Option<ShiftChange<'a>> {
    let (samples, level) = (course.samples_of(pieces.first()?), pieces[0].level()?);
    if !is_confirmed(samples) && pieces.get(1).is_some_and(|next| next.level().is_none()) {
        // It may be no more than the start of that drift.
        return None;
    }
    let violating = || samples.iter().filter(|sample| sample.went_back());
    let (first, best) = (*violating().next()?, *tightest(violating())?);
    if violating().count() == 1 && first.violations == Violations::Isolated {
        // Both counters may have stepped back together during that meeting.
        return None;
    }
    let size = Size { bounds: best.shift.hull(confirmed_shift(samples)?), common: Some(level) };
    let mut fault = CounterFinding::new(cpu, Trouble::Shift { size }, Window { after: 0, by: first.at });
    let next = pieces.get(1).map(|next| course.samples[next.samples.start]);
    let is_back = pieces.last()?.level().is_some_and(|last| last.distance(level) == 0);
    fault.ended = next.filter(|_| !is_back).map(|next| samples[samples.len() - 1].window_to(&next));
    fault.is_settled = next.is_some() || is_confirmed(samples);
    Some(ShiftChange { fault, sides: [&[], samples], edges: [first, best], goes_on_from: None })
}

fn step<'a>(cpu: CpuId, course: &'a Course, before: &Piece, after: &Piece) -> Option<ShiftChange<'a>> {
    let sides = [before, after].map(|piece| course.samples_of(piece));
    // What a drift on either side can have added, if it went on a little faster or paused, is no step.
    let slopes = [before, after].into_iter().filter_map(Piece::slopes);
    let slopes = slopes.fold(RealInterval::around(0.0, 0.0), RealInterval::hull);
    let is_step = |old: &ShiftSample, new: &ShiftSample| {
        let time = SLACK * old.window_to(new).length() as f64;
        let by_drift = Interval { low: (slopes.low * time) as i64, high: (slopes.high * time) as i64 };
        old.gain_to(new).distance(by_drift) > 0
    };
    // The last sample of a piece is one that the next piece contradicts.
    let last_old = sides[0].last()?;
    let reach = if before.level().and(after.level()).is_some() { sides[1].len() } else { 1 };
    let first_new = sides[1][..reach].iter().position(|new| is_step(last_old, new))?;
    if !sides.iter().any(|side| went_back(side)) {
        return None;
    }
    // A disturbed burst has wide bounds. One of its neighbours then gives the size.
    let unless_wide = |edge: &'a ShiftSample, near: &'a [ShiftSample]| {
        *tightest(near)
            .filter(|best| best.shift.width() < edge.shift.width() / CONFIRMATIONS as i64)
            .unwrap_or(edge)
    };
    let near = [
        &sides[0][sides[0].len().saturating_sub(CONFIRMATIONS)..],
        &sides[1][first_new..sides[1].len().min(first_new + CONFIRMATIONS)],
    ];
    let tight = [unless_wide(last_old, near[0]), unless_wide(&sides[1][first_new], near[1])];
    let edges = if is_step(&tight[0], &tight[1]) { tight } else { [*last_old, sides[1][first_new]] };
    let place = |piece: &Piece, side: usize| {
        let edge = edges[side].shift;
        piece.level().and(confirmed_shift(near[side])).map_or(edge, |confirmed| confirmed.hull(edge))
    };
    let (gain, bounds) = (edges[0].gain_to(&edges[1]), place(after, 1).plus(place(before, 0).reversed()));
    // Members can move a little among themselves unnoticed, and a CPU that is apart from them then seems to.
    if edges.iter().all(ShiftSample::went_back) && bounds.contains(0) {
        return None;
    }
    let by_levels =
        after.level().zip(before.level()).and_then(|(new, old)| new.plus(old.reversed()).intersect(gain));
    let passages = after.samples.start - before.samples.end;
    let shape = if passages > 1 { StepShape::Gradual } else { StepShape::Sudden };
    let kind = Trouble::Step { size: Size { bounds, common: by_levels.or(Some(gain)) }, shape };
    let mut fault = CounterFinding::new(cpu, kind, edges[0].window_to(&edges[1]));
    fault.is_settled = is_confirmed(sides[1]);
    // The samples before these suit the old level too, so their partners saw no step.
    let sides = [sides[0], &sides[1][first_new..]];
    Some(ShiftChange { fault, sides, edges, goes_on_from: Some(sides[1][0].at) })
}

fn drift<'a>(
    cpu: CpuId,
    course: &'a Course,
    before: Option<&Piece>,
    piece: &Piece,
    after: Option<&Piece>,
) -> Option<ShiftChange<'a>> {
    let Shape::Line { levels, .. } = piece.shape else { return None };
    let samples = course.samples_of(piece);
    // The ends of a line may still belong to the levels beside it, and would flatten its slope.
    let is_off = |sample: &ShiftSample, beside: Option<&Piece>| {
        beside.and_then(Piece::level).is_none_or(|level| level.distance(sample.shift) > 0)
    };
    let first = samples.iter().position(|sample| sample.went_back() && is_off(sample, before));
    let first = first.or(samples.iter().position(ShiftSample::went_back))?;
    let last = samples.iter().rposition(|sample| is_off(sample, after)).unwrap_or(first).max(first);
    let (slopes, ends) = mean_slope(&samples[first..=last]).or_else(|| mean_slope(samples))?;
    // One of those two partners may have been a little off, so the bounds suit two others as well.
    let mut others = samples[first..=last].to_vec();
    others.retain(|sample| ends.iter().all(|end| end.partner != sample.partner));
    let (other_slopes, other_time) = match mean_slope(&others) {
        Some((slopes, ends)) => (slopes, Window { after: ends[0].at, by: ends[1].at }),
        // A short line may be no more than the differences between its partners, which they came by earlier.
        None if levels <= CONFIRMATIONS && ends[0].partner != ends[1].partner => {
            (RealInterval::around(0.0, 0.0), Window::at(course.samples[0].at))
        }
        None => (slopes, Window::at(ends[0].at)),
    };
    let onset = before.map(|before| course.samples[before.samples.end - 1]);
    let level_before =
        before.filter(|before| before.level().is_some()).map(|before| course.samples_of(before));
    let drift = Drift {
        // The run's own time can be a little off as well.
        slopes: slopes.widened(DRIFT_VARIATION * slopes.least_size()).hull(other_slopes),
        best: slopes,
        measured: Window { after: ends[0].at, by: ends[1].at }.hull(other_time),
        has_onset: level_before.is_some_and(|level| is_confirmed(level) || !went_back(level)),
        may_be_step: levels < CONFIRMATIONS,
    };
    // A drift may begin gently, and goes unseen until it has outgrown the bounds of the level.
    let earliest_onset = |level: &[ShiftSample]| {
        let end = level[level.len() - 1].at;
        let unseen_for = (SLACK * samples[first].shift.width() as f64 / slopes.least_size()) as Nanos;
        let gentle_from = level[level.len().saturating_sub(2 * CONFIRMATIONS)].at.max(end - LEDGER_TIME / 4);
        Some(gentle_from.min(end - unseen_for)).filter(|&time| time >= level[0].at)
    };
    // An earlier and slower drift may have brought it to the first point of this line, but not away from there.
    let has_left =
        |&index: &usize| before.is_none() || samples[index].shift.distance(samples[first].shift) > 0;
    let when = Window {
        after: level_before.filter(|level| is_confirmed(level)).and_then(earliest_onset).unwrap_or(0),
        by: samples[(first..last).find(has_left).unwrap_or(last)].window().by,
    };
    let mut fault = CounterFinding::new(cpu, Trouble::Drift(drift), when);
    let rest = after.filter(|after| after.level().is_some()).map(|after| course.samples_of(after));
    fault.ended = rest.filter(|rest| is_confirmed(rest)).map(|rest| samples[last].window_to(&rest[0]));
    fault.is_settled = is_confirmed(&samples[first..]);
    // A drift wanders in the long run, so its course starts afresh now and then, from the later half.
    let goes_on_from = match (after, fault.ended) {
        (Some(after), Some(_)) => Some(course.samples[after.samples.start].at),
        _ => (levels > 2 * CONFIRMATIONS).then(|| samples[samples.len() / 2].at),
    };
    // A partner that was seen only at first says nothing of a slope.
    let later_half =
        &samples[first.max(last.saturating_sub((2 * CONFIRMATIONS).max((last - first) / 2)))..=last];
    let edges = [onset.unwrap_or(samples[0]), samples[first]];
    Some(ShiftChange { fault, sides: [&[], later_half], edges, goes_on_from })
}
