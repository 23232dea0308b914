//! Each way to read the counter, side by side: does it keep its order across CPUs, and at what cost?

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::app::base::widgets::table::{Column, Table};
use crate::app::base::widgets::{bars, lines, panel, percent, wrapped};
use crate::app::base::{show, theme};
use crate::app::run::snapshot::Snapshot;

const LONGEST_BAR: u16 = 40;

/// The rows that its table and its words take at 80 columns.
pub fn height(snapshot: &Snapshot) -> u16 {
    const ROWS_BESIDE_READS: u16 = 7;
    snapshot.reader_orders.iter().filter(|(reader, _)| reader.reads_counter()).count() as u16
        + ROWS_BESIDE_READS
}

pub fn draw(buffer: &mut Buffer, area: Rect, snapshot: &Snapshot) {
    let inner = panel(buffer, area, "Fence lab: it never affects the verdict");
    let reads: Vec<_> = snapshot.reader_orders.iter().filter(|(reader, _)| reader.reads_counter()).collect();
    let costs: Vec<_> = reads.iter().map(|(reader, _)| Some(snapshot.cost_of(*reader)?.median)).collect();
    let figures =
        ["reads", "backward", "share", "worst", "cost"].map(|title| Column::number(title).at_least(7));
    let mut table =
        Table::new([Column::text("read")].into_iter().chain(figures).chain([Column::stretching("", 0)]));
    for ((reader, order), cost) in reads.iter().zip(&costs) {
        let judged = |text| Line::styled(text, if order.violations > 0 { theme::BAD } else { theme::GOOD });
        table.row([
            reader.to_string().into(),
            show::count(order.reads).into(),
            judged(show::count(order.violations)),
            judged(percent(order.violations, order.reads)),
            judged(order.worst.map_or("-".into(), |worst| snapshot.time(worst.size()))),
            cost.map_or("-".into(), show::time).into(),
            Line::default(),
        ]);
    }
    let (placed, dearest) = (table.draw(buffer, inner), costs.iter().flatten().copied().fold(1.0, f64::max));
    for row in placed.rows {
        let bar =
            bars::bar(costs[row.index].unwrap_or(0.0) / dearest, row.stretch.width.min(LONGEST_BAR).into());
        lines(buffer, row.stretch, [Line::styled(bar, theme::DATA)]);
    }
    let words = if snapshot.coverage.tested.len() < 2 {
        "The lab needs two CPUs."
    } else if snapshot.is_judged && snapshot.shifts.per_cpu.iter().any(|shift| !shift.agrees()) {
        "A counter is at fault here, so every kind of read can go backwards. Fences order reads; they cannot mend a counter."
    } else {
        "One CPU publishes its counter. The other loads that value, then reads its own. A backward step means that the processor took the reading before the load had arrived."
    };
    let words = wrapped(words, inner.width, theme::PLAIN);
    if words.len() < placed.below.height.into() || reads.is_empty() {
        lines(buffer, placed.below, [Line::default()].into_iter().chain(words));
    }
}
