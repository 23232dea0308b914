//! What the probes of the system clocks and of the gaps between reads bring back.

use serde::{Deserialize, Serialize};

use crate::counter::observation::CpuPair;
use crate::counter::units::Nanos;

/// Two readings of one clock, which enclose the reading of others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "(Nanos, Nanos)", into = "(Nanos, Nanos)")]
pub struct Enclosing {
    pub before: Nanos,
    pub after: Nanos,
}

impl From<(Nanos, Nanos)> for Enclosing {
    fn from((before, after): (Nanos, Nanos)) -> Self {
        Self { before, after }
    }
}

impl From<Enclosing> for (Nanos, Nanos) {
    fn from(readings: Enclosing) -> Self {
        (readings.before, readings.after)
    }
}

/// The system clocks, read between two reads of MONOTONIC_RAW.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClockSample {
    pub raw: Enclosing,
    pub monotonic: Nanos,
    pub realtime: Nanos,
}

/// How the differences between ordered reads on two CPUs were spread, in one direction of one burst.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GapHistogram {
    /// The least difference, in ticks. The first bin starts here.
    pub least: i64,
    pub ticks_per_bin: u32,
    /// The last bin also counts everything beyond it.
    pub counts: Vec<u32>,
}

/// The distributions whose inner edges bound the shift between two CPUs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PairGaps {
    pub cpus: CpuPair,
    /// Of the second CPU's read minus the first CPU's, which preceded it.
    pub there: GapHistogram,
    pub back: GapHistogram,
}
