//! Keeps an old report from speaking for a machine whose new, graver report could not be written.

use std::io::{self, Write};
use std::path::Path;

use crate::app::base::id::{Severity, Verdict};
use crate::app::base::sys::files::{self, Target};
use crate::app::host::observation::Coverage;
use crate::app::report::Report;
use crate::app::run::settings::Provenance;
use crate::input::text::{self, MIB};

/// More than any report takes.
const LARGEST_REPORT: u64 = 64 * MIB;

/// If the file at `path` names a milder verdict than `report`, writes only the verdict and the faults over it, which
/// takes no new room. If even that fails, it is emptied.
pub fn overwrite(
    path: &Path,
    report: &Report,
    render: impl FnOnce(&Report) -> Option<String>,
) -> io::Result<()> {
    let Target::File(path) = Target::of(path)? else { return Ok(()) };
    let old = text::read(&path, LARGEST_REPORT)?.to_lowercase();
    let mut milder =
        [Verdict::Pass, Verdict::Warn, Verdict::Inconclusive].into_iter().filter(|&one| one < report.verdict);
    if milder.any(|verdict| old.contains(verdict.name()))
        && let Some(mut file) = files::open_to_replace(&path)?
    {
        let text = render(&brief(report)).unwrap_or_default();
        let length = file.write_all(text.as_bytes()).map_or(0, |()| text.len());
        file.set_len(length as u64)?;
    }
    Ok(())
}

fn brief(report: &Report) -> Report {
    let whole = report.clone();
    let no_room = "The whole report could not be written, so this has only its verdict and faults.";
    Report {
        started_at: whole.started_at,
        label: whole.label,
        source: whole.source,
        origin: whole.origin,
        scenario: whole.scenario,
        faults: whole.faults,
        verdict: whole.verdict,
        findings: whole.findings.into_iter().filter(|finding| finding.severity > Severity::Info).collect(),
        duration_s: whole.duration_s,
        incomplete: Some(format!("{no_room} {}", whole.incomplete.unwrap_or_default()).trim_end().into()),
        cpus: Coverage { untested: Vec::new(), ..whole.cpus },
        ..Report::bare(&Provenance::default(), whole.summary)
    }
}
