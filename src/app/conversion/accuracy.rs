//! How far a scheme errs on a given interval, and where it overflows.

use crate::counter::conversion::{Converter, Formula, NANOS_PER_SECOND, difference};
use crate::counter::units::{Nanos, Ticks};

impl Formula {
    fn overflows(self, ticks: Ticks) -> bool {
        let wide = u128::from(ticks);
        let needed = match self {
            Self::Split { remainder_bits, ns_per_modulus, .. } => {
                let remainder = self.wrapping(ticks & ((1 << remainder_bits) - 1));
                (wide >> remainder_bits) * u128::from(ns_per_modulus) + u128::from(remainder)
            }
            Self::Single { mult, .. } => wide * u128::from(mult),
            Self::Wide { mult, shift } => (wide * u128::from(mult)) >> shift,
            Self::Float { ns_per_tick } => (ticks as f64 * ns_per_tick) as u128,
            Self::Exact { hz } => wide * NANOS_PER_SECOND / u128::from(hz),
        };
        needed > u64::MAX.into()
    }

    pub fn mult_and_shift(self) -> Option<(u64, u32)> {
        match self {
            Self::Split { mult, shift, .. } | Self::Single { mult, shift } | Self::Wide { mult, shift } => {
                Some((mult, shift))
            }
            Self::Float { .. } | Self::Exact { .. } => None,
        }
    }
}

impl Converter {
    /// Its shift, unless that is the one that its scheme takes for its modulus.
    pub fn unusual_shift(&self) -> Option<u32> {
        let (_, shift) = self.formula.mult_and_shift()?;
        (Self::new(self.scheme, self.hz, self.modulus, None) != Ok(*self)).then_some(shift)
    }

    /// Nanoseconds, or `None` if the scheme overflows.
    pub fn convert(&self, ticks: Ticks) -> Option<u64> {
        (!self.formula.overflows(ticks)).then(|| self.formula.wrapping(ticks))
    }

    /// The largest count that converts without overflow.
    pub fn last_ticks(&self) -> Ticks {
        (0..64)
            .rev()
            .map(|bit| 1 << bit)
            .fold(0, |last, bit| if self.formula.overflows(last | bit) { last } else { last | bit })
    }

    /// The longest interval that converts, in nanoseconds.
    pub fn range(&self) -> f64 {
        self.last_ticks() as f64 * 1e9 / self.hz as f64
    }

    /// The ticks in an interval, if 64 bits hold them.
    pub fn ticks_in(&self, interval: Nanos) -> Option<Ticks> {
        (interval.max(0) as u128 * u128::from(self.hz) / NANOS_PER_SECOND).try_into().ok()
    }

    /// The result minus the truth in nanoseconds, from exact arithmetic. `None` on overflow.
    pub fn error_at(&self, ticks: Ticks) -> Option<f64> {
        let scaled = u128::from(self.convert(ticks)?) * u128::from(self.hz);
        Some(difference(scaled, u128::from(ticks) * NANOS_PER_SECOND) / self.hz as f64)
    }

    pub fn error_after(&self, interval: Nanos) -> Option<f64> {
        self.error_at(self.ticks_in(interval)?)
    }

    /// No interval up to this long errs by more nanoseconds. `None` if one overflows.
    pub fn worst_error(&self, interval: Nanos) -> Option<f64> {
        self.convert(self.ticks_in(interval)?)?;
        let other_ppb = match self.formula {
            Formula::Split { mult, shift, .. } => self.slope_error(mult, shift).abs(),
            // The count, the factor and the product are each rounded to 53 bits.
            Formula::Float { .. } => 1.5 * f64::EPSILON * 1e9,
            _ => 0.0,
        };
        // The result is cut to a whole nanosecond.
        Some(self.error_ppb().abs().max(other_ppb) * interval as f64 / 1e9 + 1.0)
    }
}
