//! A comparison as CSV.

use super::Comparison;
use super::entry::sentences;
use crate::app::report::spreadsheet;

impl Comparison {
    /// One row for each file.
    pub fn to_csv(&self) -> String {
        const TITLES: [&str; 17] = [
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
