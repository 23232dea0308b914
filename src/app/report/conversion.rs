//! The report of `convert` and of its screen.

use super::{Focus, Report};
use crate::app::base::figure::Figure;
use crate::app::base::id::Verdict;
use crate::app::conversion::chart::{against_interval, schemes_against_interval};
use crate::app::conversion::report::Conversion;
use crate::app::conversion::report::answer::Answer;
use crate::app::conversion::workbench::{Frequency, NO_FREQUENCY, Workbench};
use crate::app::run::settings::Provenance;
use crate::app::run::snapshot::Snapshot;

impl Answer {
    /// Makes `report` one about this answer. A verdict other than a pass keeps its own sentence.
    pub fn into_report(self, report: Report, section: Conversion) -> Report {
        let summary = if report.verdict == Verdict::Pass { self.summary() } else { report.summary };
        let ppb = self.calibration_ppb();
        let charts = self.against_shift().into_iter().chain(self.against_modulus(ppb)).chain([
            against_interval(&self.converter, ppb),
            schemes_against_interval(&self.converter, &self.every_scheme),
        ]);
        Report {
            figures: charts.map(Figure::Chart).collect(),
            summary,
            conversion: Some(section),
            calibration: self.calibration,
            focus: Focus::Conversion,
            ..report
        }
        .with_reasons()
    }
}

impl Workbench {
    /// What `convert` would report for the parameters on the screen, or why there is nothing.
    pub fn report(&self, snapshot: &Snapshot) -> Result<Report, String> {
        let answer = self
            .answer(snapshot)
            .ok_or(NO_FREQUENCY)?
            .map_err(|error| format!("Nothing to save: {error}."))?;
        let report = match self.frequency {
            Frequency::Typed(_) => Report::bare(&Provenance::default(), String::new()),
            _ => Report::of(snapshot),
        };
        let section = self.section(&answer);
        Ok(answer.into_report(report, section))
    }
}
