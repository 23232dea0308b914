//! What a report says to people, and in which order.

use super::{Focus, Report};
use crate::app::base::document::Block;
use crate::app::base::figure::Figure;
use crate::app::base::format::Content;
use crate::app::base::id::{Severity, Verdict};
use crate::app::base::show;
use crate::app::run::report::Observed;
use crate::app::run::settings::SourceKind;

impl Report {
    /// What must stand above data that is not this machine's own, live.
    pub fn banner(&self) -> Option<String> {
        let faults =
            if self.faults.is_empty() { String::new() } else { format!("planted {}", self.faults.join(" ")) };
        let label = match (&self.scenario, self.origin) {
            (Some(title), _) if faults.is_empty() => Some(format!("SIMULATED: {title}")),
            (Some(title), _) => Some(format!("SIMULATED: {title} ({faults})")),
            (None, SourceKind::Injected) => Some(format!("INJECTED: {faults}")),
            _ => None,
        };
        match label {
            _ if self.source != SourceKind::Replay => label,
            Some(label) => Some(format!("REPLAY, {label}")),
            None => Some("REPLAY: saved data, not this machine now".into()),
        }
    }

    /// The verdict and the answers.
    pub fn opening(&self) -> Vec<Block> {
        let mut blocks = Vec::from_iter(self.banner().map(Block::Label));
        blocks.push(match self.focus {
            // The verdict is on the calibration, if there was one, and would read as praise of the parameters.
            Focus::Conversion if self.verdict == Verdict::Pass => Block::Paragraph(self.summary.clone()),
            _ => Block::Verdict(self.verdict, self.summary.clone()),
        });
        blocks.extend(self.incomplete.clone().map(Block::Paragraph));
        let answers = if self.focus == Focus::Cost { &[][..] } else { &self.answers };
        blocks.push(Block::Facts(
            answers
                .iter()
                .map(|answer| (answer.question.clone(), format!("{}: {}", answer.word(), answer.detail)))
                .collect(),
        ));
        blocks.push(self.circumstances());
        blocks
    }

    /// Which machine, when, and how closely it was watched.
    fn circumstances(&self) -> Block {
        let run = |date| format!("{} from {date}", show::time(self.duration_s * 1e9));
        Block::facts([
            ("Label", self.label.clone()),
            ("Run", self.started_at.as_ref().map(run)),
            ("Watched", self.observed.as_ref().map(Observed::phrase)),
        ])
    }

    pub fn blocks(&self) -> Vec<Block> {
        #[cfg(feature = "cpi")]
        if let Focus::Cpi { top } = self.focus {
            return self.profile_blocks(top);
        }
        let mut blocks = self.opening();
        let (notes, faults): (Vec<_>, Vec<_>) =
            self.findings.iter().partition(|finding| finding.severity == Severity::Info);
        blocks.extend(faults.into_iter().cloned().map(Block::Finding));
        blocks.extend(self.section_blocks());
        let note = |finding: &crate::app::base::words::FindingText| match finding.cpus.is_empty() {
            true => (finding.id.name().to_owned(), finding.summary.clone()),
            false => (finding.id.name().to_owned(), format!("{} {}", finding.summary, finding.evidence)),
        };
        blocks.push(Block::Facts(notes.into_iter().map(note).collect()));
        blocks.retain(|block| match block {
            Block::Facts(facts) => !facts.is_empty(),
            Block::Table(table) => !table.rows.is_empty(),
            _ => true,
        });
        blocks
    }
}

impl Content for Report {
    fn blocks(&self) -> Vec<Block> {
        self.blocks()
    }

    fn blocks_to_hand_over(&self, command: &str) -> Vec<Block> {
        self.blocks_with_context(command)
    }

    fn title(&self) -> String {
        self.page_title()
    }

    fn figures(&self) -> &[Figure] {
        // A command with no verdict to prove leads with its own charts.
        if self.proofs.is_empty() { &self.figures } else { &self.proofs }
    }

    fn further_figures(&self) -> &[Figure] {
        if self.proofs.is_empty() { &[] } else { &self.figures }
    }

    fn json(&self) -> Option<String> {
        Some(self.to_json())
    }

    fn csv(&self) -> Option<String> {
        Some(self.to_csv())
    }

    fn metrics(&self, written_at: i64) -> Option<String> {
        Some(self.to_prometheus(written_at))
    }
}
