//! What a comparison says to people.

pub mod cells;
pub mod change;
pub mod fleet;

use std::collections::BTreeMap;

use super::Comparison;
use super::entry::Entry;
use crate::app::base::document::Block;
use crate::app::base::figure::Figure;
use crate::app::base::format::Content;
use crate::app::base::show;

impl Comparison {
    pub fn blocks(&self) -> Vec<Block> {
        self.framed(fleet::blocks)
    }

    /// The verdict, then the two reports side by side or else `of_fleet`, then what was not measured.
    fn framed(&self, of_fleet: fn(&Self) -> Vec<Block>) -> Vec<Block> {
        let mut blocks = Vec::from_iter(self.banner().map(Block::Label));
        blocks.push(Block::Verdict(self.verdict, self.summary.clone()));
        match (&self.change, &self.reports[..]) {
            (Some(change), [before, after]) => blocks.extend(change::blocks(before, after, change)),
            _ => blocks.extend(of_fleet(self)),
        }
        let partial = self.reports.iter().filter(|entry| entry.is_partial()).count() as u64;
        blocks.extend((partial > 0).then(|| {
            let reports = show::counted(partial, "report");
            Block::Paragraph(format!("In {reports}, not all that `check` covers was measured."))
        }));
        blocks
    }

    fn banner(&self) -> Option<String> {
        let mut counts: BTreeMap<String, u64> = BTreeMap::new();
        self.reports
            .iter()
            .filter_map(Entry::banner)
            .for_each(|label| *counts.entry(label).or_default() += 1);
        let part = |(label, &count): (&String, &u64)| {
            format!("{}: {}", label.to_uppercase(), show::counted(count, "report"))
        };
        (!counts.is_empty()).then(|| counts.iter().map(part).collect::<Vec<_>>().join("; "))
    }
}

impl Content for Comparison {
    fn blocks(&self) -> Vec<Block> {
        self.blocks()
    }

    fn json(&self) -> Option<String> {
        Some(serde_json::to_string_pretty(self).ok()? + "\n")
    }

    fn csv(&self) -> Option<String> {
        Some(self.to_csv())
    }
}

/// A comparison as one page with charts.
pub struct Page<'a> {
    comparison: &'a Comparison,
    figures: Vec<Figure>,
}

impl<'a> Page<'a> {
    pub fn of(comparison: &'a Comparison) -> Self {
        Self { comparison, figures: super::chart::figures(comparison) }
    }
}

impl Content for Page<'_> {
    fn blocks(&self) -> Vec<Block> {
        self.comparison.framed(fleet::page_blocks)
    }

    fn title(&self) -> String {
        match self.comparison.change {
            Some(_) => "clockscope: before and after".into(),
            None => format!("clockscope: {}", show::counted(self.comparison.files().count() as u64, "host")),
        }
    }

    fn figures(&self) -> &[Figure] {
        &self.figures
    }
}
