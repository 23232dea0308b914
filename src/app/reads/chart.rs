//! How often a program reads each clock.

use super::report::ClockReadsRow;
use super::wording::rate;
use crate::app::base::chart::axis::{Axis, span};
use crate::app::base::chart::model::{NamedRange, RangeChart, Role};
use crate::app::cost;

/// A bar for each clock, on a logarithmic scale from one call a second.
pub fn rates(clocks: &[ClockReadsRow]) -> Option<RangeChart> {
    let (_, most) = span(clocks.iter().map(|row| row.calls_per_s))?;
    let bar = |row: &ClockReadsRow| NamedRange {
        name: row.clock.clone(),
        range: Some(1.0..=row.calls_per_s.max(1.0)),
        role: row.path.map_or(Role::Data, cost::chart::role),
        figure: rate(row.calls_per_s),
        remark: String::new(),
    };
    Some(RangeChart {
        title: "Reads of each clock".into(),
        axis: Axis::decades((1.0, most.max(10.0)), rate).named("calls a second"),
        rows: clocks.iter().map(bar).collect(),
        marks: Vec::new(),
    })
}
