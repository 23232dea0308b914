//! What a check of the counter gives.

use std::fmt;
use std::time::Duration;

use super::show;
use crate::counter::cpu_set::CpuSet;

/// What the reads prove.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reliability {
    /// The CPUs that were checked.
    pub cpus: Vec<u32>,
    /// No CPU's counter is further than this ahead of another's.
    ///
    /// `None` for a single CPU, or if time went back and the check ended before all pairs had a bound.
    pub max_shift_ticks: Option<u64>,
    /// The same as a time, rounded up.
    pub max_shift: Option<Duration>,
    /// Pairs of reads on two CPUs whose true order was known.
    pub reads: u64,
    /// How many of them gave the later read a smaller value.
    pub violations: u64,
    /// The largest step back. Some CPU is at least this far ahead of another.
    pub worst_violation_ticks: u64,
}

/// Why a check has no result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The counter may not be read: `PR_SET_TSC` forbids it, or the library does not read it on this system.
    CounterUnavailable,
    /// A proof of a fault: a counter goes back, stands still, jumps or drifts, so no constant shifts explain it.
    #[non_exhaustive]
    Inconsistent {
        /// What was seen, and on which CPU.
        why: String,
    },
    /// No verdict either way. A quieter moment or a larger time budget may give one.
    #[non_exhaustive]
    TooLittleEvidence {
        /// What is missing.
        why: String,
    },
}

impl Reliability {
    /// Whether time never went back between CPUs. Shifts up to [`max_shift`](Self::max_shift) can hide.
    pub fn is_monotonic(&self) -> bool {
        self.violations == 0
    }
}

impl fmt::Display for Reliability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpus = CpuSet::from(self.cpus.clone()).phrase();
        match self.max_shift {
            _ if !self.is_monotonic() => {
                let worst = show::counted(self.worst_violation_ticks, "tick");
                write!(f, "time goes back by up to {worst} between {cpus}")
            }
            Some(shift) => write!(f, "{cpus} agree within {}", show::bound(shift.as_nanos() as f64)),
            None => write!(f, "only {cpus} was checked, against itself"),
        }
    }
}

impl Error {
    pub(super) fn lacking(why: String) -> Self {
        Self::TooLittleEvidence { why }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CounterUnavailable => f.write_str("the counter may not be read here"),
            Self::Inconsistent { why } => write!(f, "the counter is inconsistent: {why}"),
            Self::TooLittleEvidence { why } => write!(f, "too little evidence: {why}"),
        }
    }
}

impl std::error::Error for Error {}
