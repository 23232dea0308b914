//! The report of `reads`.

use super::{Focus, Report};
use crate::app::base::figure::Figure;
use crate::app::base::id::Verdict;
use crate::app::host::report::Host;
use crate::app::reads::chart;
use crate::app::reads::report::ReadsSection;
use crate::app::run::snapshot::Snapshot;
use crate::app::run::wording::phrases;

impl Report {
    /// `costs` is the run that measured what a read costs here.
    pub fn of_reads(section: ReadsSection, costs: &Snapshot) -> Self {
        let findings = Vec::from_iter(section.shortfall());
        let report = Self {
            verdict: if findings.is_empty() { Verdict::Pass } else { Verdict::Inconclusive },
            findings,
            focus: Focus::Reads,
            started_at: costs.date_at(costs.now).map(phrases::date),
            duration_s: section.duration_s,
            host: Some(Host::of(costs)),
            figures: chart::rates(&section.clocks).map(Figure::Ranges).into_iter().collect(),
            ..Self::bare(&costs.provenance, section.headline())
        };
        Self { reads: Some(section), ..report }.with_reasons()
    }
}
