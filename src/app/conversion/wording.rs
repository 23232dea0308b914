//! Why no parameters exist for a request.

use std::fmt;

use crate::counter::conversion::Refusal;

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Range(error) => error.fmt(f),
            Self::ShiftTooLarge { asked, largest } => {
                write!(f, "shift {asked} would overflow the product; the largest that fits is {largest}")
            }
            Self::ShiftTooSmall(shift) => write!(
                f,
                "shift {shift} rounds the multiplier down to 0, so every result would be 0; choose a larger shift or a shorter modulus"
            ),
            Self::NoShift => f.write_str("this scheme has no shift"),
        }
    }
}

impl std::error::Error for Refusal {}
