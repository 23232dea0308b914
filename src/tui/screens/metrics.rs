//! The explorer's own work, as the metrics library reports it.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::metrics::Metric;
use crate::tui::state::State;
use crate::tui::theme;
use crate::tui::widgets::{lines, note, panel};
use crate::units::show;

pub fn draw(buffer: &mut Buffer, area: Rect, state: &State) {
    let inner = panel(buffer, area, "The explorer's own work on this machine, by clockscope::metrics");
    let Some(dump) = &state.metrics else {
        return note(buffer, inner, "The first dump comes within a second.");
    };
    let row = |name: &str, cells: [String; 5]| {
        cells.iter().fold(format!("{name:25}"), |row, cell| format!("{row} {cell:>9}"))
    };
    let (mut timers, mut counters, mut gauges) = (Vec::new(), Vec::new(), Vec::new());
    for (name, metric) in &dump.metrics {
        let spread = |values: &crate::metrics::Statistics, show: fn(f64) -> String| {
            let [mean, median, tail, most] =
                [values.mean, values.p50, values.p99, values.max].map(|value| value.map_or("-".into(), show));
            Line::raw(row(name, [show::count(values.count), mean, median, tail, most]))
        };
        match metric {
            Metric::Timer(timer) => timers.push(spread(&timer.values, show::time)),
            Metric::Gauge(gauge) => gauges.push(spread(&gauge.values, show::number)),
            Metric::Counter(counter) => {
                let cells = [
                    show::count(counter.deltas.count),
                    show::grouped(counter.value),
                    show::number(counter.deltas.interval_sum.round()),
                ];
                counters.push(Line::raw(row(
                    name,
                    [cells[0].clone(), cells[1].clone(), cells[2].clone(), String::new(), String::new()],
                )));
            }
        }
    }
    let section = |title: &str, columns: [&str; 5], entries: Vec<Line<'static>>| {
        let heading = Line::styled(row(title, columns.map(str::to_owned)), theme::FAINT);
        if entries.is_empty() { entries } else { [vec![heading], entries, vec![Line::default()]].concat() }
    };
    let spread = ["samples", "mean", "median", "p99", "max"];
    let lost = Line::raw(format!("{} lost to full queues", show::counted(dump.lost, "sample")));
    let all = [
        section("timer", spread, timers),
        section("counter", ["events", "total", "a second", "", ""], counters),
        section("gauge", spread, gauges),
        vec![lost],
    ];
    lines(buffer, inner, all.concat());
}
