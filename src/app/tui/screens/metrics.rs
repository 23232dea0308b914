//! The explorer's own work, as the metrics library reports it.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::app::base::show;
use crate::app::base::widgets::table::{Column, Table};
use crate::app::base::widgets::{lines, note, panel};
use crate::app::tui::state::State;
use crate::metrics::{Metric, Statistics};

/// The three tables share these widths, so that their columns line up.
const NAME_WIDTH: u16 = 24;
const FIGURE_WIDTH: u16 = 8;

pub fn draw(buffer: &mut Buffer, area: Rect, state: &State) {
    let inner = panel(buffer, area, "The explorer's own work on this machine, by clockscope::metrics");
    let Some(dump) = &state.metrics else {
        return note(buffer, inner, "The first dump comes within a second.");
    };
    let table = |kind: &str, titles: &[&str]| {
        let figures = titles.iter().map(|&title| Column::number(title).at_least(FIGURE_WIDTH));
        Table::new([Column::text(kind).at_least(NAME_WIDTH)].into_iter().chain(figures))
    };
    let spread = ["samples", "mean", "median", "p99", "max"];
    let (mut timers, mut gauges) = (table("timer", &spread), table("gauge", &spread));
    let mut counters = table("counter", &["events", "total", "a second"]);
    for (name, metric) in &dump.metrics {
        let spread = |values: &Statistics, show: fn(f64) -> String| {
            let figures =
                [values.mean, values.p50, values.p99, values.max].map(|value| value.map_or("-".into(), show));
            [name.to_string(), show::count(values.count)].into_iter().chain(figures)
        };
        match metric {
            Metric::Timer(timer) => timers.row(spread(&timer.values, show::time)),
            Metric::Gauge(gauge) => gauges.row(spread(&gauge.values, show::number)),
            Metric::Histogram(histogram) => gauges.row(spread(&histogram.values, show::number)),
            Metric::Counter(counter) => counters.row([
                name.to_string(),
                show::count(counter.deltas.count),
                show::grouped(counter.value),
                show::number(counter.deltas.interval_sum.round()),
            ]),
        }
    }
    let below = [timers, counters, gauges].into_iter().filter(|table| !table.is_empty()).fold(
        inner,
        |room, table| {
            let below = table.draw(buffer, room).below;
            lines(buffer, below, [Line::default()])
        },
    );
    lines(buffer, below, [Line::raw(format!("{} lost to full queues", show::counted(dump.lost, "sample")))]);
}
