//! The clocks that have been profiled for the CPI screen.

use std::collections::BTreeMap;

use crate::app::base::time_reader::TimeReader;
use crate::app::report::Report;

#[derive(Default)]
pub struct Profiles(BTreeMap<TimeReader, Result<Report, String>>);

impl Profiles {
    /// The report, or why there is none. `None` until it has been measured.
    pub fn result_for(&self, clock: TimeReader) -> Option<&Result<Report, String>> {
        self.0.get(&clock)
    }

    #[cfg(feature = "cpi")]
    pub fn store(&mut self, clock: TimeReader, result: Result<Report, String>) {
        self.0.insert(clock, result);
    }

    /// The screen then lacks it, so it is measured again.
    pub fn forget(&mut self, clock: TimeReader) {
        self.0.remove(&clock);
    }
}
