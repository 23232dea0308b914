//! A `mult` and a shift that someone else chose.

use crate::counter::conversion::{Converter, Formula, Scheme};
use crate::counter::units::Nanos;
use crate::input::parse::{self, ValueError};

/// The schemes that are one multiplication and one shift.
pub const SCHEMES: [Scheme; 3] = [Scheme::Single, Scheme::Kernel, Scheme::Wide];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    pub mult: u64,
    pub shift: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnfitPair {
    #[error("a mult of 0 makes every result 0")]
    Zero,
    #[error("a given mult goes with the single, kernel or wide scheme, not with {}", .0.name())]
    Scheme(Scheme),
    #[error("mult {0} does not fit in the 32 bits that the kernel scheme has for it")]
    TooWideForKernel(u64),
    #[error("a 64-bit product cannot be shifted by {0}; the wide scheme has a 128-bit one")]
    ShiftBeyondProduct(u32),
    #[error("shift {0} is too large: the wide scheme takes up to 64")]
    ShiftBeyondWide(u32),
}

impl Pair {
    /// With the shift that makes `mult` come nearest to a tick's nanoseconds.
    pub fn with_likeliest_shift(mult: u64, hz: u64) -> Self {
        Self { mult, shift: (mult as f64 * hz as f64 / 1e9).log2().round().clamp(0.0, 64.0) as u32 }
    }

    /// The frequency at which the pair has no error.
    pub fn exact_at_hz(self) -> f64 {
        1e9 * 2_f64.powi(self.shift as i32) / self.mult as f64
    }

    pub fn converter(self, scheme: Scheme, hz: u64) -> Result<Converter, UnfitPair> {
        let Self { mult, shift } = self;
        let formula = match scheme {
            _ if mult == 0 => Err(UnfitPair::Zero),
            _ if !SCHEMES.contains(&scheme) => Err(UnfitPair::Scheme(scheme)),
            Scheme::Wide if shift > 64 => Err(UnfitPair::ShiftBeyondWide(shift)),
            Scheme::Wide => Ok(Formula::Wide { mult, shift }),
            Scheme::Kernel if mult > u32::MAX.into() => Err(UnfitPair::TooWideForKernel(mult)),
            _ if shift > 63 => Err(UnfitPair::ShiftBeyondProduct(shift)),
            _ => Ok(Formula::Single { mult, shift }),
        }?;
        // Its modulus is whatever one product holds.
        let converter = Converter { scheme, hz, modulus: 0, formula };
        Ok(Converter { modulus: converter.range() as Nanos, ..converter })
    }
}

/// In decimal, or in hexadecimal as sources and the kernel's log often have it.
pub fn read_mult(text: &str) -> Result<u64, ValueError> {
    match text.trim().to_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(&digits.replace('_', ""), 16)
            .map_err(|_| ValueError::new(text, "is not a hexadecimal number of up to 64 bits")),
        None => parse::count(text),
    }
}
