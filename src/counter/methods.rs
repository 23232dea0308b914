//! The methods by which shifts and frequencies are measured.

use super::units::{MICROSECOND, Nanos};

/// How reads on two CPUs are put in a known order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ShiftMethod {
    /// One CPU publishes its counter without pause while the other samples it. The tightest.
    #[default]
    Stream,
    /// Both CPUs claim sequence numbers by compare-and-swap.
    Cas,
    /// One thread hops between the CPUs. Some hundred times wider than the others.
    Switch,
}

impl ShiftMethod {
    pub(crate) const ALL: [Self; 3] = [Self::Stream, Self::Cas, Self::Switch];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Stream => "stream",
            Self::Cas => "cas",
            Self::Switch => "switch",
        }
    }

    /// Probes per CPU in one burst. A hop costs as much as a hundred reads.
    pub(crate) fn default_probes(self) -> u32 {
        match self {
            Self::Stream => 320,
            Self::Cas => 1000,
            Self::Switch => 50,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum CalibrationMethod {
    #[default]
    Fit,
    Mean,
    Median,
}

impl CalibrationMethod {
    pub const ALL: [Self; 3] = [Self::Fit, Self::Mean, Self::Median];

    pub fn name(self) -> &'static str {
        match self {
            Self::Fit => "fit",
            Self::Mean => "mean",
            Self::Median => "median",
        }
    }
}

/// Round trips that a pair needs before it may vouch for a pass, unless the user asks otherwise.
pub const DEFAULT_MIN_LOOPS: u64 = 10;

/// Several times the bound between two sockets, and less than most programs could notice.
pub const DEFAULT_TOLERANCE: Nanos = MICROSECOND;
