//! A comparison as CSV.

use super::Comparison;
use super::entry::sentences;
use crate::app::report::spreadsheet;

impl Comparison {
    /// One row for each file.
    pub fn to_csv(&self) -> String {
        const TITLES: [&str; 23] = [
            "file",
            "verdict",
            "reasons",
            "source",
            "origin",
            "cpu_model",
            "clocksource",
            "kernel",
            "tested_cpus",
            "worst_pair_ns",
            "violations",
            "hz",
            "error_ppb",
            "monotonic_ns",
            "label",
            "started_at",
            "correction_ppm",
            "offset_low_ns",
            "offset_high_ns",
            "rate_low_ppm",
            "rate_high_ppm",
            "longest_stall_ns",
            "stall_at_most_ns",
        ];
        let read = self.reports.iter().map(|entry| {
            let fields = serde_json::to_value(entry).unwrap_or_default();
            TITLES.map(|title| match title {
                "reasons" => sentences(&entry.reasons),
                _ => spreadsheet::plain(&fields[title]),
            })
        });
        let unread = self.unreadable.iter().map(|unreadable| {
            let mut row = TITLES.map(|_| String::new());
            row[..3].clone_from_slice(&[
                unreadable.file.clone(),
                "unreadable".into(),
                unreadable.reason.clone(),
            ]);
            row
        });
        spreadsheet::render(&TITLES, read.chain(unread))
    }
}
