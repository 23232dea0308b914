//! What follows from the calibration that was asked for.

use crate::app::run::measured::Measured;
use crate::app::true_time::findings::TrueTime;
use crate::counter::conversion::{Converter, DEFAULT_MODULUS, Scheme, seconds_to_wrap};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CalibratedFrequency {
    pub hz: f64,
    pub error_ppb: f64,
    /// The clock, or the witness, in whose seconds it is.
    pub reference: &'static str,
    /// Until the first counter wraps.
    pub seconds_to_wrap: Option<f64>,
    /// By the default scheme.
    pub converter: Option<Converter>,
}

impl CalibratedFrequency {
    pub fn of(measured: &Measured, true_time: &TrueTime) -> Option<Self> {
        let calibration = measured.calibration()?;
        let (hz, error_ppb, reference) = match measured.settings.calibration_witness {
            Some(kind) => true_time.frequency.map(|found| (found.hz, found.error_ppb, kind.name()))?,
            None => (calibration.estimate.hz, calibration.estimate.error_ppb, calibration.reference.name()),
        };
        Some(Self {
            hz,
            error_ppb,
            reference,
            seconds_to_wrap: measured.counter_value.map(|now| seconds_to_wrap(now, hz)),
            converter: Converter::new(Scheme::default(), hz.round() as u64, DEFAULT_MODULUS, None).ok(),
        })
    }
}
