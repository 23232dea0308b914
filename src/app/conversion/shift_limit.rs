use crate::counter::conversion::{NANOS_PER_SECOND, Scheme, multiplier};
use crate::counter::units::Nanos;

/// What keeps a shift from being larger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShiftLimit {
    /// The scheme has this many bits for `mult`.
    Mult(u32),
    Product,
    /// The scheme takes no shift above this.
    Widest(u32),
    /// Linux adds the bits of `mult` to those of the ticks, which may be one more than their product has.
    LinuxRule,
}

impl ShiftLimit {
    /// For a shift that the scheme refuses.
    pub fn passed_by(shift: u32, scheme: Scheme, hz: u64, modulus: Nanos) -> Self {
        /// Beyond this, working `mult` out would itself overflow.
        const LARGEST_WORKED_OUT: u32 = 96;
        let mult = multiplier(scheme, hz, shift.min(LARGEST_WORKED_OUT));
        let ticks = modulus.max(0) as u128 * u128::from(hz) / NANOS_PER_SECOND;
        let (mult_bits, widest) = match scheme {
            Scheme::Kernel => (32, 32),
            Scheme::Wide => (64, 64),
            _ => (64, 63),
        };
        if mult >> mult_bits != 0 {
            Self::Mult(mult_bits)
        } else if shift > widest {
            Self::Widest(widest)
        } else if scheme == Scheme::Kernel && ticks.saturating_mul(mult) <= u64::MAX.into() {
            Self::LinuxRule
        } else {
            Self::Product
        }
    }
}
