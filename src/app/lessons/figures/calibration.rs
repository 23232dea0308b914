//! How well a frequency can be known, and against what.

use serde::Deserialize;

use super::drawing::{Drawing, ranges, row, table};
use crate::app::base::chart::{Axis, Role, Scale};
use crate::app::base::show;
use crate::app::lessons::values::{Rate, Time};
use crate::counter::units::{MILLISECOND, Nanos, SECOND};

const MILLION: f64 = 1e6;

/// The error of a calibration, for baselines of several lengths.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    /// By how much the length of the baseline may be wrong.
    uncertainty: Time<1, { MILLISECOND / 10 }>,
}

impl Baseline {
    pub fn draw(&self) -> Drawing {
        const BASELINES: [Nanos; 4] = [MILLISECOND, 10 * MILLISECOND, 100 * MILLISECOND, SECOND];
        const LEAST_SHOWN_PPM: f64 = 1e-3;
        let uncertainty = self.uncertainty.0 as f64;
        let error_ppm = |baseline: Nanos| MILLION * uncertainty / baseline as f64;
        let rows = BASELINES.map(|baseline| {
            let name = format!("Baseline {}", show::time(baseline as f64));
            row(name, LEAST_SHOWN_PPM..=error_ppm(baseline), Role::Data, show::rate(error_ppm(baseline)))
        });
        let axis =
            Axis::new(Scale::Log, (LEAST_SHOWN_PPM, 1e5), [LEAST_SHOWN_PPM, 1.0, 1e3, 1e5], show::rate)
                .named("error of the frequency, on a logarithmic scale");
        let outcome = format!(
            "{} is {} of a millisecond, but only {} of a second. Each tenfold baseline gives a tenth of the error.",
            show::time(uncertainty),
            show::rate(error_ppm(MILLISECOND)),
            show::rate(error_ppm(SECOND)),
        );
        let key = "Each bar is the most by which the calibrated frequency can be wrong: the uncertainty divided by the \
            baseline. The scale is logarithmic, which means that equal distances stand for equal factors.";
        Drawing::model("the error of a calibration", ranges(axis, rows, Vec::new()), outcome, key)
    }
}

/// A calibration beside the true frequency, which a circular reference hides.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reference {
    /// By how much the crystal is faster than the kernel believes.
    crystal: Rate,
    #[serde(default)]
    independent: bool,
}

impl Reference {
    pub fn draw(&self) -> Drawing {
        const KERNELS_HZ: f64 = 2e9;
        let true_hz = KERNELS_HZ * (1.0 + self.crystal.0 / MILLION);
        // In one true second. A circular reference is the counter divided by the kernel's figure.
        let seconds_by_reference = if self.independent { 1.0 } else { true_hz / KERNELS_HZ };
        let result = true_hz / seconds_by_reference;
        let frequency = |name: &str, hz: f64| {
            let ppm = ((hz / KERNELS_HZ - 1.0) * MILLION * 1e3).round() / 1e3;
            [
                name.into(),
                show::hertz(hz),
                if ppm == 0.0 { "the same".into() } else { show::signed_rate(ppm) },
            ]
        };
        let rows = [
            frequency("What the kernel believes", KERNELS_HZ),
            frequency("The true frequency", true_hz),
            frequency("What the calibration finds", result),
        ];
        let outcome = format!(
            "In one real second the counter makes {} ticks, and the reference says that {seconds_by_reference:.6} s have \
            passed. Dividing gives {}.",
            show::grouped(true_hz.round() as i64),
            if self.independent { "the true frequency" } else { "back the kernel's belief" },
        );
        let key = "The middle row is the truth, which only a model can know. Compare the last row with the two above it \
            to see which of them the calibration finds. A plus sign means faster than the kernel believes.";
        let picture = table(["", ">Frequency", ">Against the kernel's"], rows);
        Drawing::model("a calibration beside the truth", picture, outcome, key)
    }
}
