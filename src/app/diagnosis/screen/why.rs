//! The answer to "why?" about whatever is selected.

use ratatui::text::{Line, Span};

use crate::app::base::document::Block;
use crate::app::base::heat_map::{Cell, Reading};
use crate::app::base::theme;
use crate::app::base::widgets::{hanging, wrapped};
use crate::app::base::words::FindingText;
use crate::app::diagnosis::report::why::{self, Explanation};
use crate::app::estimate::report as estimate;
use crate::app::timeline::events;
use crate::app::tui::state::navigation::place_of;
use crate::app::tui::state::{State, Subject};

/// The width of the names beside a finding's parts.
const FINDING_INDENT: u16 = 10;

/// A title, and the lines under it.
pub fn answer(state: &State, subject: Subject, width: u16) -> (String, Vec<Line<'static>>) {
    let snapshot = &state.snapshot;
    let Explanation { title, mut blocks } = match subject {
        Subject::Cpu(cpu) => why::cpu(snapshot, cpu),
        Subject::Pair { from, to } => {
            let cell = |reading| state.pairs(reading).map_or(Cell::Unknown, |pairs| pairs.between(from, to));
            why::pair(snapshot, from, to, cell(Reading::Shift), cell(Reading::Latency))
        }
        Subject::Violation(violation) => why::violation(snapshot, violation),
        Subject::Finding { id, nth } => why::finding(snapshot, id, nth),
        Subject::Event { .. } => {
            let all = events::in_order(state.whole_or_latest());
            why::event(state.whole_or_latest(), place_of(Some(subject), &all).map(|place| &all[place]))
        }
    };
    let estimated = match subject {
        Subject::Cpu(cpu) if cpu != snapshot.shifts.reference => estimate::of_cpu(snapshot, cpu),
        Subject::Pair { from, to } if from != to => snapshot.estimates.between(from, to),
        _ => None,
    };
    if let Some((estimated, Block::Facts(facts))) = estimated.zip(blocks.get_mut(1)) {
        let phrase = estimate::phrase(estimated, state.unit());
        facts.push(("Estimate".into(), format!("{phrase}, {}", estimate::ASSUMPTION)));
    }
    let paragraphs: Vec<_> =
        blocks.iter().map(|block| block_lines(block, width)).filter(|lines| !lines.is_empty()).collect();
    (title, paragraphs.join(&Line::default()))
}

fn block_lines(block: &Block, width: u16) -> Vec<Line<'static>> {
    match block {
        Block::Paragraph(text) => wrapped(text, width, theme::STRONG),
        Block::Facts(facts) => {
            let indent = facts.iter().map(|(name, _)| name.chars().count() as u16 + 2).max().unwrap_or(0);
            let fact = |(name, value): &(String, String)| {
                hanging(Span::styled(name.clone(), theme::FAINT), indent, value, width)
            };
            facts.iter().flat_map(fact).collect()
        }
        Block::Finding(found) => finding(found, width),
        _ => Vec::new(),
    }
}

pub fn finding(finding: &FindingText, width: u16) -> Vec<Line<'static>> {
    let title = format!("{} {}", finding.severity.name(), finding.id.name());
    let parts = finding
        .parts()
        .flat_map(|(name, text)| hanging(Span::styled(name, theme::FAINT), FINDING_INDENT, text, width));
    [Line::styled(title, theme::of_severity(finding.severity))].into_iter().chain(parts).collect()
}
