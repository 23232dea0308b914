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
/// A shift spoils most reads of a burst in one direction. Fewer than one in this many may be glitches.
pub const ISOLATED_ONE_IN: u32 = 4;

/// The ledger holds every reading for at least this long...
pub const LEDGER_TIME: Nanos = 2 * SECOND;
/// ...unless a CPU has this many of one kind sooner.
pub const LEDGER_READINGS: usize = 256;
/// An even sample of each CPU's older meetings is kept too, which shows a slow drift.
pub const HISTORY_SAMPLES: usize = 64;
/// Older faults than these are only counted, apart from the largest of each id.
pub const FAULTS_KEPT: usize = 64;
/// At most this many faults with one id get a finding of their own. The rest share one.
pub const MOST_SEPARATE: usize = 8;
