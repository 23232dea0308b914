//! The two sources of error in a conversion, and which of them is the larger.

use crate::counter::conversion::Converter;

/// A frequency as calibration found it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MeasuredFrequency {
    pub hz: f64,
    pub error_ppb: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorSource {
    /// The scheme's constants are whole numbers.
    Rounding,
    /// The frequency that they were made from is not the counter's.
    Calibration,
}

/// How much error builds up in each second, in nanoseconds, without its sign.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ErrorBudget {
    pub rounding_ppb: f64,
    /// The error bar of the measurement, and its distance from the whole number of hertz that the converter uses.
    pub calibration_ppb: f64,
}

impl ErrorBudget {
    /// There is a budget only for a measured frequency. One that the user gives has no known error.
    pub fn of(converter: &Converter, measured: MeasuredFrequency) -> Self {
        let to_whole_hertz_ppb = (measured.hz / converter.hz as f64 - 1.0).abs() * 1e9;
        Self {
            rounding_ppb: converter.error_ppb().abs(),
            calibration_ppb: measured.error_ppb + to_whole_hertz_ppb,
        }
    }

    pub fn dominant(self) -> ErrorSource {
        if self.rounding_ppb > self.calibration_ppb {
            ErrorSource::Rounding
        } else {
            ErrorSource::Calibration
        }
    }
}

/// The nanoseconds of error that a rate of `ppb` builds up over `interval_ns`.
pub fn error_over(ppb: f64, interval_ns: f64) -> f64 {
    ppb * interval_ns / 1e9
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counter::conversion::Scheme;
    use crate::counter::units::{HOUR, SECOND};

    #[test]
    fn rounding_to_whole_hertz_counts_against_the_calibration() {
        // A quarter of a hertz in 25 MHz is 10 ppb.
        let measured = MeasuredFrequency { hz: 25_000_000.25, error_ppb: 2.0 };
        let converter = Converter::new(Scheme::Split, 25_000_000, SECOND, None).unwrap();
        assert!((ErrorBudget::of(&converter, measured).calibration_ppb - 12.0).abs() < 1e-6);
    }

    #[test]
    fn the_larger_error_dominates() {
        // At this modulus rounding errs by 33.1 ppb.
        let converter = Converter::new(Scheme::Split, 3_333_000_000, HOUR, None).unwrap();
        let dominant =
            |error_ppb| ErrorBudget::of(&converter, MeasuredFrequency { hz: 3.333e9, error_ppb }).dominant();
        assert_eq!([33.0, 33.2].map(dominant), [ErrorSource::Rounding, ErrorSource::Calibration]);
    }
}
