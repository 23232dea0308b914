//! How wrong a program is that believes a given frequency.

use crate::app::base::id::FindingId;
use crate::app::base::show;
use crate::app::base::words::{FindingText, Words};
use crate::app::true_time::findings::consensus::LARGEST_RATE_ERROR_PPM;
use crate::counter::interval::RealInterval;
use crate::counter::units::DAY;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Assumption {
    pub hz: u64,
    /// How much faster than the calibration's reference the program's clock runs.
    pub ppm: RealInterval,
}

impl Assumption {
    pub fn of(hz: u64, measured_hz: f64, error_ppb: f64) -> Self {
        let ratio = measured_hz / hz as f64;
        Self { hz, ppm: RealInterval::around((ratio - 1.0) * 1e6, ratio * error_ppb / 1e3) }
    }

    pub fn ns_per_day(self) -> f64 {
        self.ppm.middle() / 1e6 * DAY as f64
    }

    /// `reference` names the clock that the counter was measured against.
    pub fn sentence(self, reference: &str) -> String {
        let program = format!("A program that assumes {}", show::hertz(self.hz as f64));
        if self.ppm.contains(0.0) {
            return format!("{program} keeps within {} of {reference}.", show::rate(self.ppm.largest_size()));
        }
        let (pace, verb) = if self.ppm.low > 0.0 { ("fast", "gains") } else { ("slow", "loses") };
        format!(
            "{program} runs {} {pace} against {reference}, and {verb} {} a day.",
            show::rate(self.ppm.middle().abs()),
            show::time(self.ns_per_day().abs())
        )
    }

    /// `None` if the error is proved to be within the limit.
    pub fn finding(self, reference: &str) -> Option<FindingText> {
        let (words, id) = if self.ppm.least_size() > LARGEST_RATE_ERROR_PPM {
            let words = Words::new(self.sentence(reference))
                .cause("The figure is another machine's, or the processor's speed and not the counter's.")
                .advice("Measure the frequency when the program starts; `clockscope convert --emit c-clock` prints code for it.");
            (words, FindingId::WrongRate)
        } else if self.ppm.largest_size() > LARGEST_RATE_ERROR_PPM {
            let summary = format!(
                "The frequency is not known closely enough to tell whether {} is within {LARGEST_RATE_ERROR_PPM} ppm of it.",
                show::hertz(self.hz as f64)
            );
            (Words::new(summary).advice("Measure for longer, with --duration."), FindingId::TooLittleEvidence)
        } else {
            return None;
        };
        let evidence = format!(
            "Its error is {} ± {}, and the limit is {LARGEST_RATE_ERROR_PPM} ppm.",
            show::signed_rate(self.ppm.middle()),
            show::rate(self.ppm.width() / 2.0)
        );
        Some(words.evidence(evidence).bounds("ppm", self.ppm).figure("assumed_hz", self.hz as f64).under(id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_proved_error_warns_and_only_a_proved_bound_passes() {
        let id = |measured_hz, error_ppb| {
            Assumption::of(1_000_000_000, measured_hz, error_ppb).finding("raw").map(|finding| finding.id)
        };
        assert_eq!([id(1.000_499e9, 10.0), id(0.999_501e9, 10.0)], [None; 2]);
        assert_eq!([id(1.000_501e9, 10.0), id(0.999_499e9, 10.0)], [Some(FindingId::WrongRate); 2]);
        assert_eq!([id(1.000_499e9, 2e3), id(1.000_501e9, 2e3)], [Some(FindingId::TooLittleEvidence); 2]);
    }
}
