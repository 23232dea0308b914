//! Hands each finding to the file that words its group.

use super::{gaps, limits};
use crate::app::base::words::FindingText;
use crate::app::diagnosis::wording::counters;
use crate::app::diagnosis::wording::system_clocks;
use crate::app::run::finding::Finding;
use crate::app::run::snapshot::Snapshot;
use crate::app::{host, kernel_log, true_time};

/// Gravest first.
pub fn findings(snapshot: &Snapshot) -> Vec<FindingText> {
    snapshot.findings.iter().map(|finding| text(snapshot, finding)).collect()
}

pub fn text(snapshot: &Snapshot, finding: &Finding) -> FindingText {
    let words = match finding {
        Finding::Counter(finding) => counters::words(snapshot, finding),
        Finding::Gap(gap) => gaps::words(snapshot, gap),
        Finding::SystemClock(finding) => system_clocks::words(snapshot, finding),
        Finding::KernelLog(finding) => kernel_log::wording::words(snapshot, finding),
        Finding::TrueTime(finding) => true_time::wording::words(snapshot, finding),
        Finding::Subject(finding) => finding.words(),
        Finding::Limit(finding) => limits::words(finding),
        Finding::Context(finding) => host::wording::words(snapshot, finding),
    };
    FindingText {
        severity: finding.severity(),
        cpus: finding.cpus(),
        certain: finding.is_certain(),
        ..words.under(finding.id())
    }
}
