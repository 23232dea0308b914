//! What a run was asked to do, and where its data comes from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::fault::Fault;
use super::recording::dropped::DroppedStretch;
pub use crate::app::Scope;
use crate::counter::methods::{CalibrationMethod, ShiftMethod};
use crate::counter::methods::{DEFAULT_MIN_LOOPS, DEFAULT_TOLERANCE};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::Nanos;

/// How observations are judged. A recording stores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub scope: Scope,
    /// The error between CPUs that the user accepts.
    pub tolerance: Nanos,
    pub shift_method: ShiftMethod,
    pub min_loops: u64,
    pub calibration_method: CalibrationMethod,
    /// The clock against which the frequency was asked for. Recordings that lack it hold only one.
    #[serde(default)]
    pub calibration_reference: Option<SystemClock>,
    /// The witness in whose seconds the frequency was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calibration_witness: Option<crate::app::true_time::observation::WitnessKind>,
    #[serde(default)]
    pub limits: Limits,
}

/// The user's own limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// For one read of MONOTONIC.
    pub max_read_cost: Option<Nanos>,
    /// For the longest time that a CPU, or the whole process, stands still.
    pub max_stall: Option<Nanos>,
    /// For the most that a plain sleep ends late.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_wake_delay: Option<Nanos>,
    /// For wall time, against a witness that follows UTC.
    pub max_time_error: Option<Nanos>,
    /// A constant shift between CPUs that is proved to be within this is no fault.
    pub accept_shift: Option<Nanos>,
}

impl Settings {
    pub fn new(scope: Scope) -> Self {
        Self {
            scope,
            tolerance: DEFAULT_TOLERANCE,
            shift_method: ShiftMethod::default(),
            min_loops: DEFAULT_MIN_LOOPS,
            calibration_method: CalibrationMethod::default(),
            calibration_reference: None,
            calibration_witness: None,
            limits: Limits::default(),
        }
    }

    pub fn asks_witnesses(&self) -> bool {
        self.scope.covers(Scope::Host)
            || self.limits.max_time_error.is_some()
            || (self.scope == Scope::Calibration && self.calibration_witness.is_some())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SourceKind {
    Live,
    Injected,
    Simulated,
    Replay,
}

impl SourceKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Injected => "injected",
            Self::Simulated => "simulated",
            Self::Replay => "replay",
        }
    }
}

/// Labels for the data. The verdict does not depend on them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    /// The title of the simulated machine, if it is one.
    pub scenario: Option<String>,
    pub faults: Vec<Fault>,
    /// The wall time at the start of the run, in nanoseconds since 1970.
    #[serde(default)]
    pub started_at: Option<Nanos>,
    /// The user's name for the machine.
    #[serde(default)]
    pub label: Option<String>,
    #[serde(skip)]
    pub replayed: bool,
}

impl Provenance {
    /// Where the observations were first made.
    pub fn origin(&self) -> SourceKind {
        match self.scenario {
            Some(_) => SourceKind::Simulated,
            None if self.faults.is_empty() => SourceKind::Live,
            None => SourceKind::Injected,
        }
    }

    pub fn source(&self) -> SourceKind {
        if self.replayed { SourceKind::Replay } else { self.origin() }
    }
}

/// Why a verdict covers less than was asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Incompleteness {
    /// The user stopped the run, or the replay, at this time.
    Interrupted { after: Nanos },
    /// The recording lacks its last line, as after a crash.
    RecordingCutShort { after: Nanos },
    /// A pass must not seem to have withstood a fault that never came.
    FaultNeverBegan(Fault),
    /// How many observations a replay skipped, by their kind, which this version does not know.
    UnknownObservations(BTreeMap<String, u64>),
    /// What a recording lacks, oldest first.
    Dropped(Vec<DroppedStretch>),
}

impl Incompleteness {
    /// The stretches that a recording lacks, according to `reasons`.
    pub fn dropped(reasons: &[Self]) -> &[DroppedStretch] {
        let listed = reasons.iter().find_map(|reason| match reason {
            Self::Dropped(stretches) => Some(&stretches[..]),
            _ => None,
        });
        listed.unwrap_or_default()
    }
}
