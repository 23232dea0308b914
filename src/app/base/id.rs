//! The severities of findings, and the verdict. Scripts rely on all of them.

use serde::{Deserialize, Serialize};

pub use crate::app::FindingId;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Warn,
    Inconclusive,
    Fail,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        ["pass", "warn", "inconclusive", "fail"][self as usize]
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Info,
    Warn,
    Inconclusive,
    Fail,
}

impl Severity {
    pub fn name(self) -> &'static str {
        if self == Self::Info { "info" } else { self.verdict().name() }
    }

    pub fn verdict(self) -> Verdict {
        [Verdict::Pass, Verdict::Warn, Verdict::Inconclusive, Verdict::Fail][self as usize]
    }
}
