//! One timestamp from the thousands of brackets of a slot: the average of those that have one shape.

use super::regression::{Point, Regression};
use crate::counter::observation::CrossTimestamp;
use crate::counter::units::{Nanos, Ticks, elapsed};

/// While a sibling thread shares the core, only the few tightest brackets have their usual shape.
const KEEP_ONE_IN: usize = 32;
/// Widths this many ticks apart, with none between, are different numbers of the counter's steps.
pub const LEAST_STEP: u64 = 8;
/// Enough brackets to find the commonest shape. All of them would take as long as a tenth of the slot.
const SAMPLE: usize = 512;

/// A counter read, a reference read, and the ticks until the next counter read.
#[derive(Clone, Copy)]
pub struct Bracket {
    pub before: Ticks,
    pub nanos: Nanos,
    pub width: i64,
}

/// `None` if there is no bracket, or the counter went back.
pub fn average(brackets: &mut [Bracket]) -> Option<CrossTimestamp> {
    let origin = *brackets.first().filter(|_| brackets.iter().all(|bracket| bracket.width >= 0))?;
    let commonest = commonest_shape(brackets);
    let kept = commonest.as_deref().unwrap_or_else(|| {
        let count = brackets.len().div_ceil(KEEP_ONE_IN);
        brackets.select_nth_unstable_by_key(count - 1, |bracket| bracket.width);
        &brackets[..count]
    });
    let mean = |part: &dyn Fn(&Bracket) -> i64| {
        kept.iter().map(|bracket| i128::from(part(bracket))).sum::<i128>() as f64 / kept.len() as f64
    };
    let width = mean(&|bracket| bracket.width);
    let ticks = mean(&|bracket| elapsed(origin.before, bracket.before)) + width / 2.0;
    let nanos = mean(&|bracket| bracket.nanos - origin.nanos);
    Some(CrossTimestamp::after(
        &CrossTimestamp { ticks: origin.before, nanos: origin.nanos, ..CrossTimestamp::default() },
        ticks,
        nanos,
        width,
    ))
}

/// Where the counter moves in steps, a reference that is made from it falls on one of a few places in a bracket.
/// The tightest brackets mix those places in changing shares; brackets that share one place agree to a tick.
fn commonest_shape(brackets: &[Bracket]) -> Option<Vec<Bracket>> {
    let mut sample: Vec<Bracket> =
        brackets.iter().step_by(brackets.len().div_ceil(SAMPLE)).copied().collect();
    let count = sample.len();
    let usual = sample.select_nth_unstable_by_key(count / 2, |bracket| bracket.width).1.width;
    // A step that is no whole number of ticks is rounded either way.
    let is_usual = |bracket: &Bracket| bracket.width.abs_diff(usual) <= 1;
    let others = sample.iter().filter(|bracket| !is_usual(bracket));
    let step =
        others.map(|bracket| bracket.width.abs_diff(usual)).min().filter(|&step| step >= LEAST_STEP)?;
    sample.retain(is_usual);

    let origin = brackets[0];
    let point = |bracket: &Bracket| Point {
        x: (bracket.nanos - origin.nanos) as f64,
        y: elapsed(origin.before, bracket.before) as f64,
    };
    let rate = Regression::through(&sample.iter().map(point).collect::<Vec<_>>())?.slope;
    let place = |bracket: &Bracket| point(bracket).x * rate - point(bracket).y;
    let middle = sample.len() / 2;
    let commonest = place(sample.select_nth_unstable_by(middle, |a, b| place(a).total_cmp(&place(b))).1);
    // An interrupt, too, can leave a hole among the widths, and is no step.
    let reach = step.min(usual.unsigned_abs() / 2) as f64 / 2.0;
    sample.retain(|bracket| (place(bracket) - commonest).abs() < reach);
    (sample.len() > count / 8).then_some(sample)
}

#[cfg(test)]
mod tests {
    use super::*;

    const RATE: f64 = 2.445_406;

    /// How many ticks the timestamp is off the true line, on a counter that moves every 10 ns and takes `pace` ns a read.
    fn tie_error(pace: f64, seed: u64) -> f64 {
        let (mut random, mut time) = (fastrand::Rng::with_seed(seed), 0.0);
        let mut read = |share: f64| {
            time += share * pace + 2.0 * random.f64();
            ((time / 10.0).floor() * 10.0 * RATE) as u64
        };
        let mut before = read(0.0);
        let bracket = |_| {
            let (nanos, after) = ((read(0.9) as f64 / RATE) as Nanos, read(1.1));
            Bracket { nanos, width: elapsed(before, after), before: std::mem::replace(&mut before, after) }
        };
        let timestamp = average(&mut (0..4_000).map(bracket).collect::<Vec<_>>()).unwrap();
        timestamp.ticks_since(&CrossTimestamp::default())
            - RATE * timestamp.nanos_since(&CrossTimestamp::default())
    }

    #[test]
    fn ties_on_a_stepped_counter_stay_put_when_the_pace_changes() {
        let errors: Vec<f64> = (0..10).map(|seed| tie_error(32.2 + 0.2 * seed as f64, seed)).collect();
        assert!(errors.iter().all(|error| (error - errors[0]).abs() < 0.3), "{errors:?}");
    }
}
