//! Every constant of the diagnosis that could be tuned. docs/methods.md states the model that they belong to.

use crate::counter::units::{MILLISECOND, Nanos, SECOND};

/// One reading fits any story, and two fit both a step and a drift. It takes this many to confirm one.
pub const CONFIRMATIONS: usize = 3;
/// In this time a drift of a few parts per million moves a shift out of its interval.
pub const SETTLING_TIME: Nanos = 100 * MILLISECOND;
/// Warming crystals part by a few parts per million. A rate that varies by this share is still steady.
pub const WANDER: f64 = 5e-6;
/// A drift whose own speed varies by this share is still one drift.
pub const DRIFT_VARIATION: f64 = 0.01;
/// An estimate may be off by this factor.
pub const SLACK: f64 = 2.0;
/// A figure is negligible beside one that is this many times as large.
pub const MARGIN: f64 = 10.0;

/// The ledger holds every reading for at least this long...
pub const LEDGER_TIME: Nanos = 2 * SECOND;
/// ...unless a CPU has this many of one kind sooner.
pub const LEDGER_READINGS: usize = 256;
/// From before that, it keeps this many faults, and this many of each CPU's meetings, evenly spaced to show a slow drift.
pub const OLDER_KEPT: usize = 64;
/// At most this many faults with one id get a finding of their own. The rest share one.
pub const MOST_SEPARATE: usize = 8;

/// Whether the two have one sign, and differ by a factor of [`SLACK`] at most.
pub fn is_roughly(a: f64, b: f64) -> bool {
    (1.0 / SLACK..=SLACK).contains(&(a / b))
}

/// Whether their difference is negligible beside `b`, by [`MARGIN`].
pub fn is_nearly(a: f64, b: f64) -> bool {
    MARGIN * (a - b).abs() < b.abs()
}
