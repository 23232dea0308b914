use super::statement::Entry;
use crate::app::kernel_log::evidence::LogReading;

/// What a paste holds of one host.
#[derive(Debug, PartialEq)]
pub struct HostLog {
    pub first_line: u64,
    /// As [`crate::app::kernel_log::evidence::clock_lines`] gives them.
    pub kernel_lines: Vec<String>,
    pub kernel: LogReading,
    /// What was logged in each boot, oldest first. There is at least one.
    pub boots: Vec<Vec<Entry>>,
    /// What commands printed, which is taken to be the latest.
    pub printed: Vec<Entry>,
    /// How many lines about time were not understood.
    pub not_understood: u64,
}

impl HostLog {
    /// Oldest first.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.boots.iter().flatten().chain(&self.printed)
    }
}
