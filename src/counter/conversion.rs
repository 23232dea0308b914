//! Ticks to nanoseconds: each scheme's parameters, its exact error, and where it overflows.

use super::units::{Nanos, SECOND, Ticks};

pub const NANOS_PER_SECOND: u128 = SECOND as u128;
pub const DEFAULT_MODULUS: Nanos = 10 * SECOND;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scheme {
    /// Whole moduli and the remainder are converted apart, in 64 bits.
    #[default]
    Split,
    /// One 64-bit multiply and shift, which overflows past the modulus.
    Single,
    /// `split`, from a frequency held as whole ticks per millisecond.
    PerMs,
    /// One multiply and shift with a 32-bit multiplier, as Linux clocksources do.
    Kernel,
    /// A 128-bit product.
    Wide,
    Float,
    /// A 128-bit division: the truth, rounded down.
    Exact,
}

impl Scheme {
    pub const ALL: [Self; 7] =
        [Self::Split, Self::Single, Self::PerMs, Self::Kernel, Self::Wide, Self::Float, Self::Exact];

    pub fn name(self) -> &'static str {
        match self {
            Self::Split => "split",
            Self::Single => "single",
            Self::PerMs => "per-ms",
            Self::Kernel => "kernel",
            Self::Wide => "wide",
            Self::Float => "float",
            Self::Exact => "exact",
        }
    }

    /// The scheme holds the frequency as a whole number of these.
    pub fn unit_of_frequency_hz(self) -> u64 {
        if self == Self::PerMs { 1_000 } else { 1 }
    }

    pub fn has_modulus(self) -> bool {
        matches!(self, Self::Split | Self::Single | Self::PerMs | Self::Kernel)
    }
}

/// Why no parameters exist for a request.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConversionError {
    /// The frequency is zero.
    FrequencyTooLow,
    /// The modulus is shorter than one tick.
    ModulusTooShort,
    /// The modulus has more ticks than a 64-bit product can hold.
    ModulusTooLong,
}

/// As [`ConversionError`], where the shift can be chosen too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    Range(ConversionError),
    ShiftTooLarge { asked: u32, largest: u32 },
    ShiftTooSmall(u32),
    NoShift,
}

/// The arithmetic of a scheme, with its constants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Formula {
    Split { mult: u64, shift: u32, remainder_bits: u32, ns_per_modulus: u64 },
    Single { mult: u64, shift: u32 },
    Wide { mult: u64, shift: u32 },
    Float { ns_per_tick: f64 },
    Exact { hz: u64 },
}

impl Formula {
    /// The conversion as a program would run it, wrapping where that would.
    #[inline(always)]
    pub fn wrapping(self, ticks: Ticks) -> u64 {
        match self {
            Self::Split { mult, shift, remainder_bits, ns_per_modulus } => {
                let remainder = ticks & ((1 << remainder_bits) - 1);
                (ticks >> remainder_bits)
                    .wrapping_mul(ns_per_modulus)
                    .wrapping_add(remainder.wrapping_mul(mult) >> shift)
            }
            Self::Single { mult, shift } => ticks.wrapping_mul(mult) >> shift,
            Self::Wide { mult, shift } => ((u128::from(ticks) * u128::from(mult)) >> shift) as u64,
            Self::Float { ns_per_tick } => (ticks as f64 * ns_per_tick) as u64,
            Self::Exact { hz } => (u128::from(ticks) * NANOS_PER_SECOND / u128::from(hz)) as u64,
        }
    }
}

/// A scheme set up for one frequency.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Converter {
    pub scheme: Scheme,
    pub hz: u64,
    pub modulus: Nanos,
    pub formula: Formula,
}

impl Converter {
    /// Without a `shift`, takes the largest that the scheme's rule allows for the modulus.
    pub fn new(scheme: Scheme, hz: u64, modulus: Nanos, shift: Option<u32>) -> Result<Self, Refusal> {
        let least_hz = scheme.unit_of_frequency_hz();
        if hz < least_hz {
            return Err(ConversionError::FrequencyTooLow.into());
        }
        let held_hz = u128::from(hz - hz % least_hz);
        let span = modulus.max(0) as u128 * held_hz / NANOS_PER_SECOND;
        let too_long = Refusal::from(ConversionError::ModulusTooLong);
        if scheme.has_modulus() && span == 0 {
            return Err(ConversionError::ModulusTooShort.into());
        }
        if scheme.has_modulus() && span > u64::MAX.into() {
            return Err(too_long);
        }
        let mult_for = |shift: u32| multiplier(scheme, hz, shift);
        // `limit` is the most that the multiplier may be.
        let choose = |limit: u128, widest: u32, usual: Option<u32>| {
            let largest =
                (0..=widest).rev().find(|&shift| mult_for(shift) <= limit).ok_or(too_long.clone())?;
            match shift.or(usual).unwrap_or(largest) {
                asked if asked > largest => Err(Refusal::ShiftTooLarge { asked, largest }),
                chosen if mult_for(chosen) == 0 => Err(Refusal::ShiftTooSmall(chosen)),
                chosen => Ok((mult_for(chosen) as u64, chosen)),
            }
        };
        let max = u128::from(u64::MAX);
        let usual = || (max / span * held_hz / NANOS_PER_SECOND).checked_ilog2().map(|shift| shift.min(63));
        let formula = match scheme {
            Scheme::Split | Scheme::PerMs => {
                let remainder_bits = span.ilog2();
                let (mult, shift) = choose(max >> remainder_bits, 63, usual())?;
                Formula::Split {
                    mult,
                    shift,
                    remainder_bits,
                    ns_per_modulus: (mult << remainder_bits) >> shift,
                }
            }
            Scheme::Single => {
                choose(max / span, 63, usual()).map(|(mult, shift)| Formula::Single { mult, shift })?
            }
            Scheme::Kernel => {
                let limit = u128::from(u32::MAX) >> (span >> 32).checked_ilog2().map_or(0, |top| top + 1);
                choose(limit, 32, None).map(|(mult, shift)| Formula::Single { mult, shift })?
            }
            Scheme::Wide => choose(max, 64, None).map(|(mult, shift)| Formula::Wide { mult, shift })?,
            Scheme::Float | Scheme::Exact if shift.is_some() => return Err(Refusal::NoShift),
            Scheme::Float => Formula::Float { ns_per_tick: 1e9 / hz as f64 },
            Scheme::Exact => Formula::Exact { hz },
        };
        Ok(Self { scheme, hz, modulus, formula })
    }

    /// The error that builds up over long intervals, in nanoseconds a second: parts per billion.
    pub fn error_ppb(&self) -> f64 {
        match self.formula {
            Formula::Split { remainder_bits, ns_per_modulus, .. } => {
                self.slope_error(ns_per_modulus, remainder_bits)
            }
            Formula::Single { mult, shift } | Formula::Wide { mult, shift } => self.slope_error(mult, shift),
            Formula::Float { ns_per_tick } => ns_per_tick.mul_add(self.hz as f64, -1e9),
            Formula::Exact { .. } => 0.0,
        }
    }

    pub fn slope_error(&self, nanos: u64, per_ticks_log2: u32) -> f64 {
        let scaled = u128::from(nanos) * u128::from(self.hz);
        difference(scaled, NANOS_PER_SECOND << per_ticks_log2) / 2_f64.powi(per_ticks_log2 as i32)
    }
}

/// Nanoseconds a tick, times two to the power of `shift`, rounded as the scheme rounds it.
pub fn multiplier(scheme: Scheme, hz: u64, shift: u32) -> u128 {
    let held_hz = u128::from(hz - hz % scheme.unit_of_frequency_hz());
    let rounding = match scheme {
        Scheme::Kernel => held_hz / 2,
        // Upward, so that a second's ticks give a second and not a nanosecond less.
        Scheme::Wide => held_hz - 1,
        _ => 0,
    };
    ((NANOS_PER_SECOND << shift) + rounding) / held_hz
}

pub fn difference(a: u128, b: u128) -> f64 {
    if a >= b { (a - b) as f64 } else { -((b - a) as f64) }
}

/// Seconds until a counter that shows `now` passes its largest value.
pub fn seconds_to_wrap(now: Ticks, hz: f64) -> f64 {
    (u64::MAX - now) as f64 / hz
}

impl From<ConversionError> for Refusal {
    fn from(error: ConversionError) -> Self {
        Self::Range(error)
    }
}
