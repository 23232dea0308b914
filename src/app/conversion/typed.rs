//! What can be typed on the Conversion screen.

use super::audit;
use crate::counter::conversion::Scheme;
use crate::counter::units::Nanos;
use crate::input::parse::{self, AllowedError, ValueError};

/// A whole number up to this is a bit shift.
pub const LARGEST_SHIFT: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Typed {
    Frequency(u64),
    Modulus(Nanos),
    /// `None` leaves it to the scheme.
    Shift(Option<u32>),
    Scheme(Scheme),
    Accuracy {
        range: Nanos,
        max_error: Nanos,
    },
    Mult {
        mult: u64,
        shift: Option<u32>,
    },
}

impl Typed {
    pub fn read(text: &str) -> Result<Self, ValueError> {
        let text = &text.trim().to_lowercase();
        Ok(if let Some((range, max_error)) = text.split_once("within") {
            let range = parse::duration(range)?;
            Self::Accuracy { range, max_error: AllowedError::read(max_error)?.over(range) }
        } else if let Some(pair) = text.strip_prefix("mult") {
            let (mult, shift) = pair.split_once("shift").or(pair.split_once(">>")).unzip();
            let mult = audit::read_mult(value_of(mult.unwrap_or(pair)))?;
            Self::Mult { mult, shift: shift.map(read_shift).transpose()? }
        } else if let Some(shift) = text.strip_prefix("shift") {
            Self::Shift(Some(read_shift(shift)?))
        } else if text == "auto" {
            Self::Shift(None)
        } else if let Some(scheme) = Scheme::ALL.into_iter().find(|scheme| scheme.name() == text) {
            Self::Scheme(scheme)
        } else if let Ok(shift) = read_shift(text) {
            Self::Shift(Some(shift))
        } else if text.ends_with("hz") {
            Self::Frequency(parse::hertz(text)?)
        } else if text.ends_with(|last: char| last.is_ascii_digit()) {
            return Err(ValueError::new(text, "is ambiguous: add Hz for a frequency, or put mult before it"));
        } else {
            Self::Modulus(parse::duration(text)?)
        })
    }
}

/// Without the signs around it in `mult: 5, shift = 2`.
fn value_of(text: &str) -> &str {
    text.trim_matches([' ', '=', ':', ','])
}

fn read_shift(text: &str) -> Result<u32, ValueError> {
    match value_of(text).parse() {
        Ok(shift @ ..=LARGEST_SHIFT) => Ok(shift),
        _ => Err(ValueError::new(value_of(text), format!("is not a bit shift from 0 to {LARGEST_SHIFT}"))),
    }
}
