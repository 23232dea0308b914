//! What a conversion's arithmetic costs.

use std::hint::black_box;

use crate::counter::conversion::Formula;
use crate::counter::sys::clocks;
use crate::counter::system_clock::SystemClock;

const CALLS: u32 = 2_000;
const BATCHES: usize = 7;

/// Nanoseconds from a count going in to its result coming out, in the least disturbed batch.
pub fn cost(formula: Formula) -> f64 {
    // One loop for each kind, so that none has to choose. The constants are hidden, as after a calibration.
    match black_box(formula) {
        formula @ Formula::Split { .. } => chain(|ticks| formula.wrapping(ticks)),
        formula @ Formula::Single { .. } => chain(|ticks| formula.wrapping(ticks)),
        formula @ Formula::Wide { .. } => chain(|ticks| formula.wrapping(ticks)),
        formula @ Formula::Float { .. } => chain(|ticks| formula.wrapping(ticks)),
        formula @ Formula::Exact { .. } => chain(|ticks| formula.wrapping(ticks)),
    }
}

#[inline(always)]
fn chain(convert: impl Fn(u64) -> u64) -> f64 {
    let (zero, count) = black_box((0, 1 << 40));
    let batch = |_| {
        let start = clocks::now(SystemClock::MonotonicRaw);
        // Each count depends on the last result, so calls cannot overlap.
        black_box((0..CALLS).fold(0, |last, _| convert(count | (last & zero))));
        clocks::now(SystemClock::MonotonicRaw) - start
    };
    (0..BATCHES).map(batch).min().unwrap_or(0) as f64 / f64::from(CALLS)
}
