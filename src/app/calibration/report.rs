//! The section of a report on the counter's frequency.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::assumed::Assumption;
use super::findings::CalibratedFrequency;
use crate::app::base::document::Block;
use crate::app::base::gauges::{Gauges, billionths};
use crate::app::base::section::{null_because, outward};
use crate::app::base::show;
use crate::app::run::snapshot::Snapshot;
use crate::counter::cpu_set::CpuId;
use crate::counter::methods::CalibrationMethod;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Calibration")]
pub struct CalibrationSection {
    pub method: CalibrationMethod,
    pub hz: f64,
    /// Against the reference, at 95% confidence or better.
    pub error_ppb: f64,
    pub reference: String,
    /// The reference is itself the counter, scaled, so `hz` is the kernel's figure and not the true rate.
    pub circular: Option<bool>,
    pub cpu: CpuId,
    pub samples: usize,
    /// From the first sample to the last.
    pub span_ms: f64,
    /// Until the first counter wraps.
    pub wrap_after_s: Option<f64>,
    /// Present only with `--assumed-hz`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assumed: Option<AssumedFrequency>,
}

/// The clock of a program that believes `hz`, against the reference. Above zero it runs fast.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AssumedFrequency {
    pub hz: u64,
    pub low_ppm: f64,
    pub high_ppm: f64,
    pub error_ns_per_day: f64,
}

impl From<Assumption> for AssumedFrequency {
    fn from(assumption: Assumption) -> Self {
        let Assumption { hz, ppm } = assumption;
        Self { hz, low_ppm: ppm.low, high_ppm: ppm.high, error_ns_per_day: assumption.ns_per_day().round() }
    }
}

null_because!(CalibrationSection {
    circular => "the clocksource is unknown";
    wrap_after_s => "no counter value was seen";
});

impl CalibrationSection {
    pub fn of(snapshot: &Snapshot) -> Option<Self> {
        let calibration = snapshot.calibration()?;
        let CalibratedFrequency { hz, error_ppb, reference, seconds_to_wrap, .. } = snapshot.frequency?;
        Some(Self {
            method: calibration.method,
            hz: (hz * 1e3).round() / 1e3,
            error_ppb: outward(error_ppb),
            reference: reference.into(),
            circular: snapshot.is_circular(),
            cpu: calibration.cpu,
            samples: calibration.samples,
            span_ms: outward(calibration.span / 1e6),
            wrap_after_s: seconds_to_wrap.map(f64::floor),
            assumed: None,
        })
    }

    /// For the overview.
    pub fn line(&self) -> String {
        let (hz, error) = (show::hertz(self.hz), show::rate(self.error_ppb / 1e3));
        match self.circular {
            Some(false) => format!("{hz} ± {error} against {}", self.reference),
            circular => {
                format!("{hz} ± {error} ({})", crate::app::true_time::wording::whose_frequency(circular))
            }
        }
    }

    pub fn block(&self) -> Block {
        let (method, span) = (self.method.name(), show::time(self.span_ms * 1e6));
        Block::facts([
            (
                "Method",
                Some(format!(
                    "{method}, {} over {span} on CPU {}",
                    show::counted(self.samples as u64, "sample"),
                    self.cpu
                )),
            ),
            ("Reference", Some(self.reference.clone())),
            ("Frequency", Some(self.line())),
            (
                "Assumed",
                self.assumed.as_ref().map(|assumed| {
                    let error = show::signed_rate(assumed.low_ppm.midpoint(assumed.high_ppm));
                    let in_a_day = show::with_sign(assumed.error_ns_per_day, show::time);
                    format!(
                        "{}: its clock is off by {error}, {in_a_day} a day",
                        show::hertz(assumed.hz as f64)
                    )
                }),
            ),
            ("Counter wraps", self.wrap_after_s.map(|seconds| format!("in {}", show::time(seconds * 1e9)))),
        ])
    }

    pub fn gauges(&self, gauges: &mut Gauges) {
        gauges.single("frequency_hertz", "The counter's frequency against the reference clock. If that is made from the counter, it is the kernel's figure.", Some(self.hz));
        gauges.single(
            "frequency_error_ratio",
            "The relative error of that frequency against the reference clock.",
            billionths(self.error_ppb),
        );
    }
}
