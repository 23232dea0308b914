//! Every figure for the counter's frequency, side by side.

use crate::app::run::measured::Measured;
use crate::counter::system_clock::SystemClock;

#[derive(Clone, Debug, PartialEq)]
pub enum FrequencySource {
    Measured,
    /// The measured figure, with the correction that NTP has the kernel make.
    CorrectedByNtp,
    /// The processor, the firmware or the hypervisor, by the name in the host's facts.
    Claimed(String),
    KernelLog,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FrequencyFigure {
    pub source: FrequencySource,
    pub hz: f64,
    pub ppm_above_measured: Option<f64>,
}

impl Measured {
    /// Whether the calibration's reference is the counter itself, scaled. NTP ties all clocks but one to true time.
    pub fn is_circular(&self) -> Option<bool> {
        if self.settings.calibration_witness.is_some() {
            return Some(false);
        }
        let is_steered = self.host.facts.ntp.is_some_and(|ntp| ntp.synchronized)
            && self.calibration()?.reference != SystemClock::MonotonicRaw;
        Some(self.host.is_circular()? && !is_steered)
    }

    /// The measured figure comes first.
    pub fn frequencies(&self) -> Vec<FrequencyFigure> {
        let measured = self.calibration().map(|calibration| calibration.estimate.hz);
        let is_raw =
            self.calibration().is_some_and(|calibration| calibration.reference == SystemClock::MonotonicRaw);
        let by_ntp = self.host.facts.ntp.filter(|ntp| ntp.synchronized && is_raw).zip(measured);
        let claims = self.host.facts.claimed_hz.iter();
        let figures =
            (measured.map(|hz| (FrequencySource::Measured, hz)).into_iter())
                .chain(by_ntp.map(|(ntp, hz)| {
                    (FrequencySource::CorrectedByNtp, hz / (1.0 + ntp.correction_ppm / 1e6))
                }))
                .chain(claims.map(|(name, hz)| (FrequencySource::Claimed(name.clone()), *hz)))
                .chain(self.host.log.frequency.iter().map(|used| (FrequencySource::KernelLog, used.hz)));
        let ppm = |hz: f64| measured.map(|measured| (hz / measured - 1.0) * 1e6);
        figures.map(|(source, hz)| FrequencyFigure { source, hz, ppm_above_measured: ppm(hz) }).collect()
    }
}
