//! Why no parameters exist for a request.

use std::fmt;

use super::shift_limit::ShiftLimit;
use crate::counter::conversion::Refusal;

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Range(error) => error.fmt(f),
            Self::ShiftTooLarge { asked, largest } => {
                write!(f, "shift {asked} is too large; the largest that fits is {largest}")
            }
            Self::ShiftTooSmall(shift) => write!(
                f,
                "shift {shift} rounds the multiplier down to 0, so every result would be 0; choose a larger shift or a shorter modulus"
            ),
            Self::NoShift => f.write_str("this scheme has no shift"),
        }
    }
}

/// It follows "shift 27".
impl fmt::Display for ShiftLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mult(bits) => write!(f, "needs a mult of more than the {bits} bits that this scheme has"),
            Self::Product => f.write_str("would overflow the product"),
            Self::Widest(widest) => write!(f, "is above the {widest} that this scheme takes"),
            Self::LinuxRule => f.write_str(
                "breaks Linux's rule that mult and the ticks of the modulus have 64 bits between them",
            ),
        }
    }
}

impl std::error::Error for Refusal {}
