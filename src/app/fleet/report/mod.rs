//! Saved reports side by side: a before and after, or a fleet with its outliers.

pub mod agreement;
pub mod chart;
pub mod entry;
pub mod layout;
pub mod limits;
pub mod names;
pub mod outliers;
pub mod saved;
pub mod spreadsheet;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use self::agreement::TimeAgreement;
pub use self::entry::Entry;
use self::entry::Reason;
use self::outliers::Group;
use crate::app::base::id::Verdict;
use crate::app::base::show;
use crate::app::report::SCHEMA;

/// What `clockscope compare` found.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Comparison {
    pub schema: u32,
    /// The gravest: an unreadable report counts as inconclusive, and an outlier that passed as a warning. With
    /// `--change`, the later report's, or inconclusive if it lacks a finding and measured less.
    pub verdict: Verdict,
    pub summary: String,
    /// Before and after; or a fleet, outliers first.
    pub reports: Vec<Entry>,
    /// Empty for a before and after.
    pub groups: Vec<Group>,
    pub unreadable: Vec<Unreadable>,
    /// Null for a fleet.
    pub change: Option<Change>,
    /// Whether the hosts agree on the time of day. Null for a before and after.
    pub time: Option<TimeAgreement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Unreadable {
    pub file: String,
    pub reason: String,
}

/// Findings above info that only one of two reports has.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Change {
    pub only_before: Vec<Reason>,
    pub only_after: Vec<Reason>,
}

impl Comparison {
    /// Every file that was given, whether or not it could be read.
    pub fn files(&self) -> impl Iterator<Item = &String> {
        let read = self.reports.iter().map(|entry| &entry.file);
        read.chain(self.unreadable.iter().map(|unreadable| &unreadable.file))
    }

    pub fn of_pair(before: Entry, after: Entry) -> Self {
        let only_in = |one: &Entry, other: &Entry| {
            let is_shared = |reason: &&Reason| other.reasons.iter().any(|theirs| theirs.id == reason.id);
            one.reasons.iter().filter(|reason| !is_shared(reason)).cloned().collect()
        };
        let change = Change { only_before: only_in(&before, &after), only_after: only_in(&after, &before) };
        let is_unproved = !change.only_before.is_empty() && !after.covers(&before);
        let verdict = if is_unproved { after.verdict.max(Verdict::Inconclusive) } else { after.verdict };
        let summary = match (before.verdict.name(), after.verdict.name()) {
            _ if is_unproved => {
                "The later report measured less, so it cannot show that a finding is gone.".into()
            }
            (was, is) if was == is => format!("The verdict is {is} in both."),
            (was, is) => format!("The verdict went from {was} to {is}."),
        };
        Self {
            schema: SCHEMA,
            verdict,
            summary,
            change: Some(change),
            time: None,
            reports: vec![before, after],
            groups: Vec::new(),
            unreadable: Vec::new(),
        }
    }

    pub fn of_fleet(mut reports: Vec<Entry>, unreadable: Vec<Unreadable>) -> Self {
        let mut groups = outliers::group_and_mark(&mut reports);
        let time = TimeAgreement::of(&reports);
        agreement::mark_odd_offsets(&mut reports);
        outliers::count_and_sort(&mut groups, &reports);
        let mut sharing: BTreeMap<String, usize> = BTreeMap::new();
        for reason in reports.iter().flat_map(|entry| &entry.reasons) {
            *sharing.entry(reason.id.clone()).or_default() += 1;
        }
        // Among equal verdicts the rarest reason leads, so that a common one cannot bury it.
        reports.sort_by_cached_key(|entry| {
            let rarest = entry.reasons.iter().map(|reason| sharing[&reason.id]).min().unwrap_or(usize::MAX);
            (
                Reverse(entry.verdict),
                rarest,
                entry.cpu_model.clone(),
                entry.clocksource.clone(),
                entry.file.clone(),
            )
        });
        let with = |verdict| reports.iter().filter(|entry| entry.verdict == verdict).count();
        let odd = reports
            .iter()
            .filter(|entry| entry.verdict == Verdict::Pass && !entry.reasons.is_empty())
            .count();
        let tally = [
            (with(Verdict::Fail), "fail", Verdict::Fail),
            (with(Verdict::Inconclusive), "inconclusive", Verdict::Inconclusive),
            (with(Verdict::Warn), "warn", Verdict::Warn),
            (odd, "pass but odd", Verdict::Warn),
            (with(Verdict::Pass) - odd, "pass", Verdict::Pass),
            (unreadable.len(), "unreadable", Verdict::Inconclusive),
        ];
        let present = || tally.iter().filter(|part| part.0 > 0);
        let parts: Vec<_> =
            present().map(|part| format!("{} {}", show::grouped(part.0 as u64), part.1)).collect();
        let total = show::counted((reports.len() + unreadable.len()) as u64, "report");
        Self {
            schema: SCHEMA,
            verdict: present().map(|part| part.2).max().unwrap_or(Verdict::Inconclusive),
            summary: format!("{total}: {}.", parts.join(", ")),
            reports,
            groups,
            unreadable,
            change: None,
            time: Some(time),
        }
    }
}
