//! Follows `CLOCK_MONOTONIC`, whose rate against the counter a time daemon may change at any moment, by up to 10%.
//!
//! The slope is that of the chord over the latest brackets. It is used only once it has predicted a bracket, and only
//! for as long as the chord itself, so that its error is never more than that of the brackets. A bracket that it fails
//! to predict starts a new chord.

use super::bracket::{CpuBracket, TickLength};
use super::timeline::{Projection, WINDOW};
use crate::counter::units::{MICROSECOND, Nanos, elapsed};

/// Brackets that are closer together than this tell too little of the slope.
pub const SHORTEST_CHORD: Nanos = 20 * MICROSECOND;
/// The chord's start moves on this often, so that a change too small to fail a prediction is soon followed too.
const CHORD_STEP: Nanos = 8 * WINDOW;

#[derive(Clone, Copy, Debug)]
pub struct Chord {
    first: CpuBracket,
    next_first: CpuBracket,
    latest: CpuBracket,
}

impl Chord {
    pub fn starting_at(bracket: CpuBracket) -> Self {
        Self { first: bracket, next_first: bracket, latest: bracket }
    }

    fn slope(&self) -> Option<TickLength> {
        let ticks = elapsed(self.first.middle(), self.latest.middle());
        TickLength::measured((self.latest.system - self.first.system) as f64, ticks as f64)
    }

    /// Takes in a bracket, and projects from it if the slope is known. Readings may be off by `resolution`.
    pub fn extend(&mut self, bracket: CpuBracket, resolution: f64) -> Option<Projection> {
        let (former, latest) = (self.slope(), std::mem::replace(&mut self.latest, bracket));
        let former = former?;
        let predicted = former.nanos_in(elapsed(latest.middle(), bracket.middle()) as f64);
        let noise = former.nanos_in((latest.width() + bracket.width()) as f64) / 2.0 + 2.0 * resolution;
        if (predicted - (bracket.system - latest.system) as f64).abs() > noise {
            *self = Self::starting_at(bracket);
            return None;
        }
        if bracket.system - self.next_first.system >= CHORD_STEP {
            self.first = std::mem::replace(&mut self.next_first, bracket);
        }
        let slope = self.slope()?;
        // The system clock rounds down, as a coarse counter does, and a window opens only at or above its time.
        let start = bracket.system + 1 + slope.nanos_in(1.0) as Nanos;
        Some(Projection::new(bracket.middle(), start, slope, bracket.system - self.first.system))
    }
}
