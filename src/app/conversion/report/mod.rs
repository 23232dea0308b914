//! The conversion section of a report.

pub mod answer;
pub mod blocks;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::budget::{ErrorBudget, ErrorSource, MeasuredFrequency};
use crate::app::base::section::null_because;
use crate::app::base::show;
use crate::app::calibration::report::CalibrationSection;
use crate::counter::conversion::{Converter, Formula, Scheme};
use crate::counter::units::{HOUR, Nanos, Ticks, YEAR};

/// Errors are the result minus the truth, from rounding alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Conversion {
    pub scheme: Scheme,
    pub hz: u64,
    pub modulus_ns: Option<Nanos>,
    pub mult: Option<u64>,
    pub shift: Option<u32>,
    pub remainder_bits: Option<u32>,
    /// In hexadecimal.
    pub mask: Option<String>,
    pub ns_per_modulus: Option<u64>,
    /// `mult` as text, since it can outgrow a double. Absent where that is null.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mult_exact: Option<String>,
    /// The same for `ns_per_modulus`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ns_per_modulus_exact: Option<String>,
    /// A count, one second's unless `--ticks` gives another, and what it converts to.
    pub ticks: String,
    pub ns: Option<String>,
    /// What builds up in each second of a long interval.
    pub error_ns_per_second: f64,
    pub error_ns_per_hour: Option<f64>,
    pub error_ns_per_year: Option<f64>,
    /// The error of the frequency itself, which comes on top.
    pub calibration_error_ppb: Option<f64>,
    /// `rounding` or `calibration`.
    pub dominant_error: Option<String>,
    /// The longest interval that converts.
    pub overflow_after_s: f64,
    /// Until the first counter wraps.
    pub wrap_after_s: Option<f64>,
    /// Every scheme at this frequency and modulus. Only `convert` fills it.
    #[serde(default)]
    pub schemes: Vec<SchemeSummary>,
    /// What `--range` asked for, and the most that any interval within it errs by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub solved: Option<Solved>,
    /// The frequency at which the pair of `--mult` and `--shift` has no error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exact_at_hz: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SchemeSummary {
    pub scheme: Scheme,
    pub error_ns_per_second: f64,
    pub overflow_after_s: f64,
    /// Measured on the machine that wrote the report: from the count going in to the result coming out.
    pub cost_ns: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Solved {
    pub range_ns: Nanos,
    pub worst_error_ns: f64,
}

/// The errors of a converter that was made from this calibration.
fn budget(converter: &Converter, calibration: &CalibrationSection) -> ErrorBudget {
    ErrorBudget::of(converter, MeasuredFrequency { hz: calibration.hz, error_ppb: calibration.error_ppb })
}

pub fn source_name(source: ErrorSource) -> &'static str {
    match source {
        ErrorSource::Rounding => "rounding",
        ErrorSource::Calibration => "calibration",
    }
}

null_because!(Conversion {
    modulus_ns, mult, shift, remainder_bits, mask, ns_per_modulus => "this scheme has none";
    ns => "the scheme overflows at this count";
    error_ns_per_hour, error_ns_per_year => "the scheme overflows before then";
    calibration_error_ppb, dominant_error => "the frequency was given, not measured";
    wrap_after_s => "no counter was read";
    schemes => "no clock could be read to time it";
});

impl Conversion {
    pub fn of(converter: &Converter, ticks: Option<Ticks>, calibration: Option<&CalibrationSection>) -> Self {
        let (mult, shift) = converter.formula.mult_and_shift().unzip();
        let (remainder_bits, ns_per_modulus) = match converter.formula {
            Formula::Split { remainder_bits, ns_per_modulus, .. } => {
                (Some(remainder_bits), Some(ns_per_modulus))
            }
            _ => (None, None),
        };
        let ticks = ticks.unwrap_or(converter.hz);
        let budget = calibration.map(|found| budget(converter, found));
        Self {
            scheme: converter.scheme,
            hz: converter.hz,
            modulus_ns: converter.scheme.has_modulus().then_some(converter.modulus),
            mult,
            shift,
            remainder_bits,
            mask: remainder_bits.map(|bits| format!("{:#x}", (1_u64 << bits) - 1)),
            ns_per_modulus,
            mult_exact: mult.map(|mult| mult.to_string()),
            ns_per_modulus_exact: ns_per_modulus.map(|nanos| nanos.to_string()),
            ticks: ticks.to_string(),
            ns: converter.convert(ticks).map(|nanos| nanos.to_string()),
            error_ns_per_second: converter.error_ppb(),
            error_ns_per_hour: converter.error_after(HOUR),
            error_ns_per_year: converter.error_after(YEAR),
            calibration_error_ppb: budget.map(|budget| budget.calibration_ppb),
            dominant_error: budget.map(|budget| source_name(budget.dominant()).into()),
            overflow_after_s: converter.range() / 1e9,
            wrap_after_s: calibration.and_then(|found| found.wrap_after_s),
            schemes: Vec::new(),
            solved: None,
            exact_at_hz: None,
        }
    }

    /// For the overview.
    pub fn line(&self) -> Option<String> {
        let error = show::number(self.error_ns_per_second.abs());
        Some(format!("mult {}, bit shift {}, off by {error} ns a second", self.mult?, self.shift?))
    }
}

impl SchemeSummary {
    pub fn of(converter: &Converter, cost_ns: Option<f64>) -> Self {
        Self {
            scheme: converter.scheme,
            error_ns_per_second: converter.error_ppb(),
            overflow_after_s: converter.range() / 1e9,
            cost_ns,
        }
    }
}
