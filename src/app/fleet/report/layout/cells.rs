//! What the layouts share.

use crate::app::base::document::Block;
use crate::app::base::id::Verdict;
use crate::app::base::section::or_dash;
use crate::app::base::show;
use crate::app::fleet::report::entry::Entry;
use crate::app::fleet::report::names::LONGEST_CELL;
use crate::counter::interval::RealInterval;
use crate::input::text;

pub fn section(title: &str, facts: Vec<(String, String)>) -> Vec<Block> {
    if facts.is_empty() { Vec::new() } else { vec![Block::Heading(title.into()), Block::Facts(facts)] }
}

pub fn verdict_name(entry: &Entry) -> &'static str {
    if entry.verdict == Verdict::Pass && !entry.reasons.is_empty() { "odd" } else { entry.verdict.name() }
}

pub fn verdict(entry: &Entry) -> String {
    entry.banner().map_or(verdict_name(entry).into(), |label| format!("{} ({label})", verdict_name(entry)))
}

pub fn cell(text: &Option<String>) -> String {
    or_dash(text.as_ref(), |text| text::shortened(&text.replace("(R)", "").replace("(TM)", ""), LONGEST_CELL))
}

/// `-546 µs to +397 µs`, rounded outwards.
pub fn offset_bounds(offset: RealInterval) -> String {
    format!(
        "{} to {}",
        show::with_sign(offset.low, show::at_least),
        show::with_sign(offset.high, show::at_most)
    )
}
