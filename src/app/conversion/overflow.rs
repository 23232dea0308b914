//! What a program would compute if it used a shift that does not fit.

use super::request::{Goal, Request};
use crate::counter::conversion::{Converter, Formula, Refusal, Scheme, multiplier};
use crate::counter::units::Nanos;

/// A scheme whose shift is too large, so that its multiplier or its product loses its upper bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Overflowing {
    /// The same scheme and modulus with a shift that fits.
    pub sound: Converter,
    pub shift: u32,
    /// Before it is cut to the width that the scheme stores.
    pub mult: u128,
}

impl Overflowing {
    /// `None` unless the request fails for a shift that is too large, and is at most 64.
    pub fn of(request: &Request) -> Option<Self> {
        let Goal::Parameters { modulus, shift: Some(shift @ ..=64) } = request.goal else { return None };
        let scheme = request.scheme.unwrap_or_default();
        let Err(Refusal::ShiftTooLarge { .. }) = Converter::new(scheme, request.hz, modulus, Some(shift))
        else {
            return None;
        };
        let sound = Converter::new(scheme, request.hz, modulus, None).ok()?;
        Some(Self { sound, shift, mult: multiplier(scheme, request.hz, shift) })
    }

    /// Of a hundred intervals up to the modulus, the one whose result is furthest off.
    pub fn worst_interval(&self) -> Nanos {
        let intervals = (1..=100).map(|percent| self.sound.modulus / 100 * percent);
        intervals
            .max_by_key(|&interval| self.result_for(interval).map(|result| result.abs_diff(interval as u64)))
            .unwrap_or_default()
    }

    /// The nanoseconds that come out for a true `interval`. `None` if 64 bits do not hold its ticks.
    pub fn result_for(&self, interval: Nanos) -> Option<u64> {
        let ticks = self.sound.ticks_in(interval)?;
        let mult =
            if self.sound.scheme == Scheme::Kernel { u64::from(self.mult as u32) } else { self.mult as u64 };
        let in_64_bits = |ticks: u64| ticks.wrapping_mul(mult).unbounded_shr(self.shift);
        Some(match self.sound.formula {
            Formula::Split { remainder_bits, ns_per_modulus, .. } => (ticks >> remainder_bits)
                .wrapping_mul(ns_per_modulus)
                .wrapping_add(in_64_bits(ticks & ((1 << remainder_bits) - 1))),
            Formula::Wide { .. } => Formula::Wide { mult, shift: self.shift }.wrapping(ticks),
            _ => in_64_bits(ticks),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counter::units::{MILLISECOND, SECOND};

    fn with_shift(shift: u32) -> Option<Overflowing> {
        let goal = Goal::Parameters { modulus: SECOND, shift: Some(shift) };
        Overflowing::of(&Request { hz: 1_000_000_000, scheme: Some(Scheme::Single), goal })
    }

    #[test]
    fn the_result_is_right_until_the_product_wraps_and_then_starts_again() {
        // At 1 GHz the multiplier is 2^40, so the product wraps every 2^24 ticks.
        let overflowing = with_shift(40).unwrap();
        assert_eq!(overflowing.result_for(10 * MILLISECOND), Some(10_000_000));
        assert_eq!(overflowing.result_for(SECOND), Some(1_000_000_000 % (1 << 24)));
        assert_eq!(with_shift(64).unwrap().result_for(SECOND), Some(0));
        assert_eq!(with_shift(34), None);
    }
}
