//! The report of `cpi` and of its screen.

use super::{Focus, Report};
use crate::app::base::document::Block;
use crate::app::base::id::Verdict;
use crate::app::cpi::report::{self, title, too_few_samples};
use crate::app::cpi::{Profile, Subject};
use crate::app::run::settings::Provenance;

impl Report {
    /// A report whose text lists `top` functions and runs, and half as many blocks.
    pub fn of_profile(profile: Profile, top: usize) -> Self {
        let saved = Provenance {
            replayed: matches!(profile.subject, Subject::Import { .. }),
            ..Provenance::default()
        };
        let mut report = Self { focus: Focus::Cpi { top }, ..Self::bare(&saved, title(&profile)) };
        if let Subject::Clock { cpu, .. } | Subject::Chain { cpu, .. } = profile.subject {
            report.cpus.tested = [cpu].into_iter().collect();
        }
        if !profile.is_conclusive() {
            report.verdict = Verdict::Inconclusive;
            report.findings.push(too_few_samples(&profile));
        }
        Self { cpi: Some(profile), ..report }.with_reasons()
    }

    /// A profile judges no clock, so it has no line for a verdict.
    pub fn profile_blocks(&self, top: usize) -> Vec<Block> {
        let Some(profile) = &self.cpi else { return Vec::new() };
        let mut blocks = Vec::from_iter(self.banner().map(Block::Label));
        blocks.extend(report::blocks(profile, &self.findings, top));
        blocks
    }
}
