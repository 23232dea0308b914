//! Ties the counter to a reference clock, for calibration.

use super::bend::Bend;
use super::watch::Watch;
use crate::analysis::brackets::{self, Bracket};
use crate::observation::{CalibrationMethod, Tie};
use crate::sys::{clocks, counter};
use crate::units::{Nanos, SystemClock, elapsed};

/// Enough tries for one to escape interrupts and cold caches.
const TRIES: usize = 16;
/// More than the fastest machines take in a slot of usual length; it bounds a slot whatever the clocks do.
const MOST_BRACKETS: usize = 16_384;

/// Takes `count` ties as `method` wants them. For `fit`, each is the average over `slot` nanoseconds.
pub fn collect(
    method: CalibrationMethod,
    reference: SystemClock,
    count: u32,
    slot: Nanos,
    bend: &mut Bend,
) -> Vec<Tie> {
    let mut brackets = Vec::with_capacity(if method == CalibrationMethod::Fit { MOST_BRACKETS } else { 0 });
    let mut take = || match method {
        CalibrationMethod::Fit => averaged(reference, slot, bend, &mut brackets),
        CalibrationMethod::Median => Some(tightest(reference, &mut Watch::new(bend))),
        CalibrationMethod::Mean => Some(in_order(reference, bend)),
    };
    (0..count).filter_map(|_| take()).collect()
}

/// The narrowest of a few brackets.
pub(super) fn tightest(reference: SystemClock, watch: &mut Watch) -> Tie {
    let mut bracket = || Tie::between(watch.read(), clocks::now(reference), watch.read());
    let first = bracket();
    (1..TRIES).map(|_| bracket()).fold(first, |best, tie| if tie.width < best.width { tie } else { best })
}

/// The counter, then the reference, with no second try: the delay between them cancels over a window.
fn in_order(reference: SystemClock, bend: &mut Bend) -> Tie {
    clocks::now(reference);
    let ticks = bend.apply(counter::read_ordered());
    let tie = Tie::between(ticks, clocks::now(reference), bend.apply(counter::read_ordered()));
    Tie { ticks, fractions: (0.0, 0.0), ..tie }
}

/// One tie from all the brackets that fit in `slot`.
fn averaged(
    reference: SystemClock,
    slot: Nanos,
    bend: &mut Bend,
    brackets: &mut Vec<Bracket>,
) -> Option<Tie> {
    brackets.clear();
    let end = clocks::now(reference).saturating_add(slot);
    let mut before = bend.apply(counter::read_ordered());
    while brackets.len() < MOST_BRACKETS {
        let nanos = clocks::now(reference);
        let after = bend.apply(counter::read_ordered());
        brackets.push(Bracket { before, nanos, width: elapsed(before, after) });
        before = after;
        if nanos >= end {
            break;
        }
    }
    brackets::average(brackets)
}
