//! Ticks to nanoseconds in 64-bit integers with no division, for code that keeps raw ticks.
//!
//! ```
//! use std::time::Duration;
//! use clockscope::conversion::Parameters;
//!
//! let parameters = Parameters::new(3_333_000_000, Duration::from_secs(3600))?;
//! assert_eq!((parameters.mult, parameters.shift), (1_258_417, 22));
//! assert_eq!(parameters.nanos(3_333_000_000), 999_999_966);
//! # Ok::<(), clockscope::conversion::ConversionError>(())
//! ```

use std::fmt;
use std::time::Duration;

use super::calibration::Calibration;
use super::check_result::Error;
use super::checks;
pub use crate::counter::conversion::ConversionError;
use crate::counter::conversion::{Converter, Formula, Refusal, Scheme, seconds_to_wrap};
use crate::counter::sys::counter;
use crate::counter::units::saturating_nanos;

/// The constants of this formula, in which all quotients round down:
///
/// ```text
/// ns = (ticks >> remainder_bits) × ns_per_modulus + (((ticks mod 2^remainder_bits) × mult) >> shift)
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Parameters {
    /// Nanoseconds per tick, times 2^`shift`.
    pub mult: u64,
    /// The fraction bits of `mult`.
    pub shift: u32,
    /// The low bits of a count that are converted by `mult`.
    pub remainder_bits: u32,
    /// Nanoseconds in 2^`remainder_bits` ticks.
    pub ns_per_modulus: u64,
    /// The error from rounding, in nanoseconds a second. Below zero, results are short.
    pub error_ppb: f64,
}

impl Parameters {
    /// For a counter of `hz`. The `modulus` trades one rounding error for another; 10 s suits most uses.
    ///
    /// # Errors
    ///
    /// The frequency is zero, or the modulus is too short or too long for it.
    pub fn new(hz: u64, modulus: Duration) -> Result<Self, ConversionError> {
        let converter =
            Converter::new(Scheme::Split, hz, saturating_nanos(modulus), None).map_err(|refusal| {
                match refusal {
                    Refusal::Range(error) => error,
                    // The shift follows from the modulus here.
                    _ => ConversionError::ModulusTooLong,
                }
            })?;
        let Formula::Split { mult, shift, remainder_bits, ns_per_modulus } = converter.formula else {
            unreachable!("the split scheme has the split formula");
        };
        Ok(Self { mult, shift, remainder_bits, ns_per_modulus, error_ppb: converter.error_ppb() })
    }

    /// A count of ticks as nanoseconds. It wraps after 584 years.
    #[inline]
    pub fn nanos(&self, ticks: u64) -> u64 {
        let Self { mult, shift, remainder_bits, ns_per_modulus, .. } = *self;
        Formula::Split { mult, shift, remainder_bits, ns_per_modulus }.wrapping(ticks)
    }
}

/// The counter itself, with no order and no check. Elsewhere than [where it is used](crate), it counts nanoseconds.
#[inline(always)]
pub fn raw_ticks() -> u64 {
    counter::read()
}

/// The time until the first counter among the allowed CPUs wraps to zero. A [`Clock`](crate::Clock) is not affected by it.
///
/// ```
/// use std::time::Duration;
/// use clockscope::{Calibration, conversion};
///
/// let left = Calibration::measure(Duration::from_millis(5)).and_then(|rate| conversion::time_to_wrap(&rate));
/// println!("{left:?}");
/// ```
///
/// # Errors
///
/// The counter is unavailable or inconsistent, or some CPU could not be reached within a second.
pub fn time_to_wrap(calibration: &Calibration) -> Result<Duration, Error> {
    let highest = checks::highest_counter()?;
    Ok(Duration::try_from_secs_f64(seconds_to_wrap(highest, calibration.hz())).unwrap_or(Duration::MAX))
}

impl fmt::Display for ConversionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FrequencyTooLow => "the frequency is too low for this scheme",
            Self::ModulusTooShort => "the modulus is shorter than one tick",
            Self::ModulusTooLong => {
                "the modulus would overflow 64 bits at this frequency; choose a shorter one"
            }
        })
    }
}

impl std::error::Error for ConversionError {}
