//! The keys of a saved report that are compared. Ids are plain text: that is quick, and opens later versions' reports.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::app::base::id::{Severity, Verdict};
use crate::app::run::settings::SourceKind;
use crate::counter::interval::RealInterval;

#[derive(Deserialize)]
#[serde(expecting = "a report")]
pub struct Saved {
    pub schema: u32,
    pub label: Option<String>,
    pub started_at: Option<String>,
    pub source: SourceKind,
    pub origin: Option<SourceKind>,
    pub verdict: Verdict,
    pub findings: Vec<SavedFinding>,
    pub cpus: SavedCpus,
    pub host: Option<SavedHost>,
    pub shift: Option<SavedShift>,
    pub monotonicity: Option<SavedMonotonicity>,
    pub calibration: Option<SavedCalibration>,
    pub costs: Option<Vec<SavedCost>>,
    pub true_time: Option<SavedTrueTime>,
    pub stalls: Option<SavedStalls>,
    pub observed: Option<SavedObserved>,
    pub incomplete: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct SavedFinding {
    pub id: String,
    pub severity: Severity,
    pub summary: String,
}

#[derive(Deserialize)]
pub struct SavedCpus {
    pub tested: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
pub struct SavedHost {
    pub cpu_model: Option<String>,
    pub architecture: Option<String>,
    pub clocksource: Option<String>,
    pub kernel: Option<String>,
    pub boot_parameters: Option<Vec<String>>,
    pub ntp: Option<SavedNtp>,
}

#[derive(Deserialize)]
pub struct SavedNtp {
    pub correction_ppm: f64,
}

#[derive(Deserialize)]
pub struct SavedShift {
    pub worst_pair_ns: Option<f64>,
}

#[derive(Deserialize)]
pub struct SavedMonotonicity {
    pub violations: u64,
}

#[derive(Deserialize)]
pub struct SavedCalibration {
    pub hz: f64,
    pub error_ppb: f64,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct SavedCost {
    pub clock: String,
    pub median_ns: f64,
}

#[derive(Default, Deserialize)]
pub struct SavedTrueTime {
    witnesses: Vec<SavedWitness>,
}

impl SavedTrueTime {
    /// The witnesses that follow UTC and state their own error. Others are no common reference for two hosts.
    pub fn traceable(&self) -> impl Iterator<Item = &SavedWitness> {
        self.witnesses.iter().filter(|witness| {
            witness.independent
                && !witness.outvoted
                && witness.answering != Some(false)
                && ["ntp", "chrony"].contains(&&*witness.name)
        })
    }
}

#[derive(Deserialize)]
pub struct SavedWitness {
    name: String,
    independent: bool,
    answering: Option<bool>,
    #[serde(default)]
    outvoted: bool,
    rate_low_ppm: Option<f64>,
    rate_high_ppm: Option<f64>,
    offset_low_ns: Option<f64>,
    offset_high_ns: Option<f64>,
}

impl SavedWitness {
    pub fn offset(&self) -> Option<RealInterval> {
        between(self.offset_low_ns, self.offset_high_ns)
    }

    pub fn rate(&self) -> Option<RealInterval> {
        between(self.rate_low_ppm, self.rate_high_ppm)
    }
}

/// `None` unless both ends are given, in order.
pub fn between(low: Option<f64>, high: Option<f64>) -> Option<RealInterval> {
    let (low, high) = low.zip(high)?;
    (low <= high).then_some(RealInterval { low, high })
}

#[derive(Default, Deserialize)]
pub struct SavedStalls {
    pub longest_ns: Option<f64>,
    pub at_most_ns: Option<f64>,
}

#[derive(Deserialize)]
pub struct SavedObserved {
    pub longest_blind_ns: f64,
}
