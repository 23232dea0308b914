//! Whether the counters of this machine's CPUs agree: the check behind [`Clock::new`](crate::Clock::new), alone.
//!
//! ```
//! use clockscope::reliability::{Check, Error, ShiftMethod};
//!
//! match Check::new().method(ShiftMethod::Cas).run() {
//!     Ok(found) => println!("monotonic: {}; shift at most {:?}", found.is_monotonic(), found.max_shift),
//!     Err(Error::TooLittleEvidence { .. }) => println!("the machine is too busy to tell"),
//!     Err(error) => println!("{error}"),
//! }
//! ```

use std::time::Duration;

pub use super::check_result::{Error, Reliability};
use super::checks;
use super::options::CheckOptions;
use crate::counter::methods::DEFAULT_MIN_LOOPS;
pub use crate::counter::methods::ShiftMethod;
use crate::counter::units::{SECOND, saturating_nanos};

/// A `cas` worker keeps 16 bytes for each probe.
const MOST_PROBES: u32 = 1_000_000;

/// What to check, and how. It runs on threads of its own, so the caller's affinity stays as it was.
#[derive(Clone, Debug)]
#[must_use = "nothing is checked until `run`"]
pub struct Check(pub(crate) CheckOptions);

impl Check {
    /// The `stream` method on the allowed CPUs, within two seconds.
    pub fn new() -> Self {
        let (method, min_loops) = (ShiftMethod::default(), DEFAULT_MIN_LOOPS);
        Self(CheckOptions { method, cpus: None, probes: None, min_loops, budget: 2 * SECOND })
    }

    /// How reads on two CPUs are put in order.
    pub fn method(self, method: ShiftMethod) -> Self {
        Self(CheckOptions { method, ..self.0 })
    }

    /// These CPUs, instead of those allowed to the calling thread or to the process's first thread.
    pub fn cpus(self, cpus: impl IntoIterator<Item = u32>) -> Self {
        Self(CheckOptions { cpus: Some(cpus.into_iter().collect()), ..self.0 })
    }

    /// Reads on each CPU in one burst, from 1 to a million. The default is 320 for `stream`, 1,000 for `cas` and 50
    /// for `switch`.
    pub fn probes(self, probes: u32) -> Self {
        Self(CheckOptions { probes: Some(probes.clamp(1, MOST_PROBES)), ..self.0 })
    }

    /// Round trips that a pair of CPUs needs before it counts as evidence. The default is 10.
    pub fn min_loops(self, min_loops: u64) -> Self {
        Self(CheckOptions { min_loops, ..self.0 })
    }

    /// How long to keep trying. The check ends sooner once every pair has met.
    pub fn time_budget(self, budget: Duration) -> Self {
        Self(CheckOptions { budget: saturating_nanos(budget), ..self.0 })
    }

    /// Runs the check. A constant shift is a result, with [`Reliability::is_monotonic`] false.
    ///
    /// # Errors
    ///
    /// The counter is unavailable or inconsistent, or the budget ran out with too little evidence.
    pub fn run(&self) -> Result<Reliability, Error> {
        checks::compare_cpus(&self.0)
    }
}

impl Default for Check {
    fn default() -> Self {
        Self::new()
    }
}
