//! What each bit of shift gains in precision and costs in range.

use crate::counter::conversion::{Converter, Formula, Scheme, multiplier};
use crate::counter::units::{Nanos, Ticks};

/// One scheme at one shift, whether or not that fits its modulus.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AtShift {
    pub shift: u32,
    /// Without its sign.
    pub error_ppb: f64,
    /// The nanoseconds until one product overflows.
    pub product_holds: f64,
}

impl AtShift {
    pub fn of(converter: &Converter) -> Option<Self> {
        let (mult, shift) = converter.formula.mult_and_shift()?;
        Some(Self { shift, error_ppb: converter.error_ppb().abs(), product_holds: holds(converter, mult) })
    }

    /// `like` with the `mult` that its scheme works out for this shift. `None` if that is 0 or too wide to store.
    pub fn instead(like: &Converter, shift: u32) -> Option<Self> {
        let most = if like.scheme == Scheme::Kernel { u32::MAX.into() } else { u64::MAX };
        let mult_for = |shift| u64::try_from(multiplier(like.scheme, like.hz, shift)).ok();
        let mult = mult_for(shift).filter(|mult| (1..=most).contains(mult))?;
        // A block is worth a whole number of nanoseconds, so bits beyond its own gain nothing.
        let useful = match like.formula {
            Formula::Split { remainder_bits, .. } => shift.min(remainder_bits),
            _ => shift,
        };
        let error_ppb = like.slope_error(mult_for(useful)?, useful).abs();
        Some(Self { shift, error_ppb, product_holds: holds(like, mult) })
    }
}

fn holds(converter: &Converter, mult: u64) -> f64 {
    let ticks = if converter.scheme == Scheme::Wide { u64::MAX } else { u64::MAX / mult };
    ticks as f64 * 1e9 / converter.hz as f64
}

/// How much of its integer type the largest product fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProductBits {
    pub of_mult: u32,
    /// What multiplying by the ticks adds.
    pub of_ticks: u32,
    pub available: u32,
}

impl ProductBits {
    /// For `mult` in the place of the converter's own, and intervals up to `longest`.
    pub fn of(converter: &Converter, mult: u128, longest: Nanos) -> Self {
        let (ticks, available) = match converter.formula {
            Formula::Split { remainder_bits, .. } => (1 << remainder_bits, 64),
            Formula::Wide { .. } => (Ticks::MAX, 128),
            _ => (converter.ticks_in(longest).unwrap_or(Ticks::MAX).max(1), 64),
        };
        let bits = |value: u128| u128::BITS - value.leading_zeros();
        let in_all = mult.checked_mul(ticks.into()).map_or(bits(mult) + bits(ticks.into()), bits);
        Self { of_mult: bits(mult), of_ticks: in_all - bits(mult), available }
    }

    pub fn in_all(self) -> u32 {
        self.of_mult + self.of_ticks
    }
}
