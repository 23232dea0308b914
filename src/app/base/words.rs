//! A finding in words, as reports and screens show it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::id::{FindingId, Severity};
use crate::counter::cpu_set::CpuSet;
use crate::counter::interval::RealInterval;
use crate::counter::units::Nanos;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Finding")]
pub struct FindingText {
    pub id: FindingId,
    pub severity: Severity,
    /// The CPUs at fault. Empty if the finding is about the whole machine.
    pub cpus: CpuSet,
    /// False if the evidence cannot tell which of several clocks moved. `cpus` then lists the candidates.
    #[serde(default = "is_certain_unless_said")]
    pub certain: bool,
    pub summary: String,
    pub evidence: String,
    /// The likely cause.
    #[serde(default)]
    pub cause: String,
    pub advice: String,
    /// The numbers of the evidence. Keys carry their unit.
    #[serde(default)]
    pub figures: BTreeMap<String, f64>,
}

fn is_certain_unless_said() -> bool {
    true
}

impl FindingText {
    /// The parts that are not empty, each under its title.
    pub fn parts(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let parts = [
            ("What", &self.summary),
            ("Evidence", &self.evidence),
            ("Cause", &self.cause),
            ("Advice", &self.advice),
        ];
        parts.into_iter().filter(|(_, text)| !text.is_empty()).map(|(title, text)| (title, text.as_str()))
    }
}

/// The sentences and figures of a finding, as they are put together.
#[derive(Clone, Debug, Default)]
pub struct Words {
    summary: String,
    evidence: String,
    cause: String,
    advice: String,
    figures: BTreeMap<String, f64>,
}

impl Words {
    pub fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), ..Self::default() }
    }

    /// Adds to what is there.
    pub fn evidence(self, more: impl AsRef<str>) -> Self {
        Self { evidence: format!("{} {}", self.evidence, more.as_ref().trim()).trim().into(), ..self }
    }

    pub fn cause(self, cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), ..self }
    }

    pub fn advice(self, advice: impl Into<String>) -> Self {
        Self { advice: advice.into(), ..self }
    }

    pub fn figure(mut self, key: &str, value: impl Into<Option<f64>>) -> Self {
        self.figures
            .extend(value.into().filter(|value| value.is_finite()).map(|value| (key.to_owned(), value)));
        self
    }

    /// Both ends of an interval, as `low_` and `high_` before the unit.
    pub fn bounds(self, unit: &str, interval: impl Into<Option<RealInterval>>) -> Self {
        let interval = interval.into();
        self.figure(&format!("low_{unit}"), interval.map(|interval| interval.low))
            .figure(&format!("high_{unit}"), interval.map(|interval| interval.high))
    }

    /// A time of the run, in seconds.
    pub fn moment(self, key: &str, at: impl Into<Option<Nanos>>) -> Self {
        self.figure(key, at.into().map(|at| at as f64 / 1e9))
    }

    /// As a finding about the whole machine, with the usual severity of its id.
    pub fn under(self, id: FindingId) -> FindingText {
        let Self { summary, evidence, cause, advice, figures } = self;
        FindingText {
            id,
            severity: id.severity(),
            cpus: CpuSet::default(),
            certain: true,
            summary,
            evidence,
            cause,
            advice,
            figures,
        }
    }
}

/// A finding that holds every figure that its words need.
pub trait Worded {
    fn words(&self) -> Words;
}
