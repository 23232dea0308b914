//! The one state from which a watch's lines, `--until`, its report and its exit code all come.
//!
//! The verdict is never milder than a line that was printed, and a warning or failure never goes without a line.

use std::collections::BTreeMap;

use crate::app::base::id::{FindingId, Severity, Verdict};
use crate::app::base::show;
use crate::app::base::words::{FindingText, Words};
use crate::app::report::Report;
use crate::app::run::finding::Finding;
use crate::app::run::snapshot::Snapshot;
use crate::app::run::wording::findings;
use crate::app::watch::lines::NewsLine;
use crate::app::watch::watcher::Look;
use crate::counter::units::{Nanos, SECOND};

/// A fault is usually told well within this, once it is confirmed. One that is still untold then is told as it stands.
const LONGEST_UNTOLD: Nanos = 3 * SECOND;

/// A warning or failure as it stood when its line was printed.
#[derive(Clone, Debug)]
struct Told {
    finding: FindingText,
    at: Nanos,
}

#[derive(Clone, Debug, Default)]
pub struct Account {
    /// The first of the gravest with each id.
    told: BTreeMap<FindingId, Told>,
    /// Since when the snapshots have had a fault that is graver than any line.
    untold_since: Option<Nanos>,
}

pub fn is_fault(severity: Severity) -> bool {
    matches!(severity, Severity::Warn | Severity::Fail)
}

impl Account {
    /// Takes in a look, and gives the lines to print for it.
    pub fn enter(&mut self, Look { snapshot, news }: &Look, is_last: bool) -> Vec<NewsLine> {
        let mut lines = Vec::new();
        for item in news {
            let (line, severity) = (NewsLine::of(snapshot, item), item.event.severity);
            if let Some(id) = item.event.id.filter(|&id| self.is_graver_than_told(id, severity)) {
                let found =
                    snapshot.findings.iter().find(|found| found.id() == id && found.severity() == severity);
                let of_line = || FindingText {
                    severity,
                    cpus: item.event.cpus.clone(),
                    ..Words::new(format!("The watch saw that {}.", line.what())).under(id)
                };
                let finding = found.map_or_else(of_line, |found| findings::text(snapshot, found));
                self.told.insert(id, Told { finding, at: snapshot.now });
            }
            lines.push(line);
        }
        let is_untold =
            |found: &&Finding| is_fault(found.severity()) && found.severity().verdict() > self.gravest();
        let Some(untold) = snapshot.findings.iter().find(is_untold) else {
            self.untold_since = None;
            return lines;
        };
        let since = *self.untold_since.get_or_insert(snapshot.now);
        if is_last || snapshot.now - since >= LONGEST_UNTOLD {
            let finding = findings::text(snapshot, untold);
            lines.push(NewsLine::of_finding(snapshot, &finding, since));
            self.told.insert(finding.id, Told { finding, at: snapshot.now });
            self.untold_since = None;
        }
        lines
    }

    fn is_graver_than_told(&self, id: FindingId, severity: Severity) -> bool {
        is_fault(severity) && self.told.get(&id).is_none_or(|told| severity > told.finding.severity)
    }

    /// That of the gravest warning or failure that has had a line.
    pub fn gravest(&self) -> Verdict {
        self.told.values().map(|told| told.finding.severity.verdict()).max().unwrap_or(Verdict::Pass)
    }

    /// Whether the latest snapshot has a fault that is still being confirmed.
    pub fn is_ahead_of_its_lines(&self) -> bool {
        self.untold_since.is_some()
    }

    pub fn verdict(&self, snapshot: &Snapshot) -> Verdict {
        snapshot.verdict.max(self.gravest())
    }

    /// The snapshot's report, with each fault that was told and for which nothing as grave now stands.
    pub fn report(&self, snapshot: &Snapshot) -> Report {
        let mut report = Report::of(snapshot);
        let severities = report.findings.iter().map(|finding| finding.severity);
        let standing = severities.filter(|&severity| is_fault(severity)).max();
        for Told { finding, at } in self.told.values().filter(|told| Some(told.finding.severity) > standing) {
            let past = format!(
                "That was {} into the run; later evidence no longer shows it.",
                show::time_in_run(*at)
            );
            if finding.severity.verdict() > report.verdict {
                (report.verdict, report.summary) =
                    (finding.severity.verdict(), format!("{} {past}", finding.summary));
            }
            report.findings.retain(|other| other.id != finding.id);
            let evidence = format!("{} {past}", finding.evidence).trim().into();
            report.findings.push(FindingText { evidence, ..finding.clone() });
            // They were given without this fault in view.
            for answer in report.answers.iter_mut().filter(|answer| answer.yes == Some(true)) {
                (answer.yes, answer.detail) = (None, "a fault came and went during the run.".into());
            }
        }
        tiny_sort::stable::sort_by_key(&mut report.findings, |finding| std::cmp::Reverse(finding.severity));
        report
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::run::tests::{check, machine};

    fn look(faults: &str) -> Look {
        Look { snapshot: check(&machine("0-2", faults)), news: Vec::new() }
    }

    #[test]
    fn a_fault_always_gets_a_line_and_then_stays_in_the_verdict() {
        let (mut account, faulty, sound) = (Account::default(), look("1:offset=5us"), look(""));
        assert!(account.enter(&faulty, false).is_empty() && account.is_ahead_of_its_lines());
        assert!(account.enter(&sound, false).is_empty());
        assert_eq!(account.report(&sound.snapshot), Report::of(&sound.snapshot));

        let lines = account.enter(&faulty, true);
        assert_eq!(Vec::from_iter(lines.iter().map(NewsLine::severity)), [Severity::Fail]);
        assert_eq!(account.report(&faulty.snapshot), Report::of(&faulty.snapshot));
        let report = account.report(&sound.snapshot);
        assert_eq!((report.verdict, report.findings[0].id), (Verdict::Fail, FindingId::CpuShift));
        assert!(
            report.summary.contains("no longer")
                && report.answers.iter().all(|answer| answer.yes != Some(true))
        );
    }
}
