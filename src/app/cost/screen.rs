//! What each way to read the time costs: sorted bars, and one clock's histogram.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::chart::{self, description, slowest};
use super::evidence::ReadCost;
use crate::app::base::chart::{Axis, Scale};
use crate::app::base::time_reader::TimeReader;
use crate::app::base::widgets::table::{Column, Placed, Table};
use crate::app::base::widgets::{bars, empty_panel, facts, lines, note, panel, plot, rows};
use crate::app::base::{show, theme};
use crate::app::run::snapshot::Snapshot;
use crate::app::tui::state::{Action, State};
use crate::app::tui::surface::Surface;
use crate::counter::system_clock::SystemClock;

const NOT_YET: &str = "No clock has been timed yet.";
/// From this width on, each clock's description stands in its row.
const WIDTH_FOR_DESCRIPTIONS: u16 = 150;
/// From this width on, the maximum is given as a figure too.
const WIDTH_FOR_MAXIMUM: u16 = 100;
/// The frame, the heading and the axis.
const ROWS_BESIDE_CLOCKS: u16 = 4;
const LEAST_HISTOGRAM_HEIGHT: u16 = 9;
/// Those that most programs choose among, the most telling first.
const USUAL: [TimeReader; 8] = [
    TimeReader::Counter,
    TimeReader::MONOTONIC,
    TimeReader::Syscall(SystemClock::Monotonic),
    TimeReader::System(SystemClock::MonotonicCoarse),
    TimeReader::CounterOrdered,
    TimeReader::Instant,
    TimeReader::Gettimeofday,
    TimeReader::System(SystemClock::ThreadCputime),
];

/// Solid to the median, shaded to the 99th percentile, and dotted to the maximum; and the axis under the bars.
fn draw_bars(surface: &mut Surface, placed: &Placed, costs: &[&ReadCost], axis: &Axis) {
    for row in &placed.rows {
        let (cost, width) = (costs[row.index], usize::from(row.stretch.width));
        let solid = bars::solid(axis.place(cost.median), width, chart::role(cost.path));
        let cells = |nanos: f64| ((axis.place(nanos) * width as f64).round() as usize).max(solid.width());
        let (shaded, dotted) =
            (cells(cost.p99) - solid.width(), cells(slowest(cost)).saturating_sub(cells(cost.p99)));
        let mut tail = "░".repeat(shaded) + &"·".repeat(dotted);
        if slowest(cost) > axis.high && tail.pop().is_some() {
            tail.push('→');
        }
        lines(surface, row.stretch, [Line::from_iter([solid, Span::styled(tail, theme::FAINT)])]);
    }
    if let Some(last) = placed.rows.last() {
        plot::tick_labels(surface, Rect { y: last.stretch.bottom(), ..last.stretch }, axis);
    }
}

pub fn draw(surface: &mut Surface, area: Rect, state: &State) {
    let costs: Vec<&ReadCost> = state.snapshot.costs.iter().collect();
    let (scale, scale_name) =
        if state.has_linear_costs { (Scale::Linear, "linear") } else { (Scale::Log, "log") };
    let title = format!("Cost of a read in ns, {scale_name} scale: █ median, ░ to p99, · to the maximum");
    let Some(axis) = chart::axis(costs.iter().copied(), scale) else {
        return empty_panel(surface, area, &title, NOT_YET);
    };
    let spare = area.height.saturating_sub(costs.len() as u16 + ROWS_BESIDE_CLOCKS);
    let [top, bottom] =
        rows(area, [Fill(1), Length(if spare >= LEAST_HISTOGRAM_HEIGHT { spare } else { 0 })]);
    if let Some(histogram) = state.snapshot.cost_of(state.clock).and_then(chart::histogram) {
        plot::framed(surface, bottom, histogram);
    }

    let inner = panel(surface, top, &title);
    let has_maximum = area.width >= WIDTH_FOR_MAXIMUM;
    let has_descriptions = area.width >= WIDTH_FOR_DESCRIPTIONS;
    let mut table = Table::new([
        Column::text("clock"),
        Column::stretching("", 14),
        Column::number("median"),
        Column::number("p99").at_least(5),
        Column::number(if has_maximum { "max" } else { "" }),
        Column::text("path").optional(),
        Column::number("step").at_least(8).optional(),
        Column::text(if has_descriptions { "what it reads" } else { "" }).optional(),
    ]);
    for cost in &costs {
        table.row([
            cost.reader.to_string().into(),
            Line::default(),
            show::number(cost.median).into(),
            show::number(cost.p99).into(),
            if has_maximum { show::number(slowest(cost)).into() } else { Line::default() },
            cost.path.name().into(),
            cost.step.map_or("-".into(), show::time).into(),
            Line::styled(if has_descriptions { description(cost.reader) } else { "" }, theme::FAINT),
        ]);
    }
    let chosen = costs.iter().position(|cost| cost.reader == state.clock);
    let placed = table.choosing(chosen).with_footer_rows(1).draw(surface, inner);
    draw_bars(surface, &placed, &costs, &axis);
    for row in &placed.rows {
        let reader = costs[row.index].reader;
        surface.on_click(
            row.area,
            if reader == state.clock { Action::Detail } else { Action::ChooseClock(reader) },
        );
    }
    if !has_descriptions && !inner.is_empty() {
        let words =
            Span::styled(format!(" {}: {} ", state.clock, description(state.clock)), theme::KEY.not_bold());
        lines(surface, Rect { y: inner.bottom(), height: 1, ..inner }, [words.into()]);
    }
}

pub fn draw_small(surface: &mut Surface, area: Rect, snapshot: &Snapshot) {
    let inner = panel(surface, area, "Read cost, ns");
    let footer_rows = u16::from(inner.height > 4);
    let wanted = &USUAL[..USUAL.len().min((inner.height - footer_rows).into())];
    let shown: Vec<&ReadCost> = snapshot.costs.iter().filter(|cost| wanted.contains(&cost.reader)).collect();
    let Some(axis) = chart::axis(shown.iter().copied(), Scale::Linear) else {
        return note(surface, inner, NOT_YET);
    };
    let mut table = Table::new([Column::text(""), Column::number("").at_least(4), Column::stretching("", 0)]);
    shown
        .iter()
        .for_each(|cost| table.row([cost.reader.to_string(), show::number(cost.median), String::new()]));
    let placed = table.with_footer_rows(footer_rows).draw(surface, inner);
    let axis = Axis { ticks: axis.ticks.iter().filter(|_| footer_rows > 0).cloned().collect(), ..axis };
    draw_bars(surface, &placed, &shown, &axis);
}

pub fn histogram(surface: &mut Surface, area: Rect, state: &State) {
    let [top, bottom] = rows(area, [Length(6), Fill(1)]);
    let inner = panel(surface, top, &format!("{}: {}", state.clock, description(state.clock)));
    let Some(cost) = state.snapshot.cost_of(state.clock) else { return note(surface, inner, NOT_YET) };
    let time = |nanos: Option<f64>| nanos.map_or("not seen".into(), show::time);
    let costs = vec![
        ("median", show::time(cost.median)),
        ("p99", show::time(cost.p99)),
        ("all CPUs at once", time(cost.crowded_median)),
        ("path", cost.path.name().into()),
    ];
    let values = vec![
        ("step seen", time(cost.step)),
        ("clock_getres", cost.claimed_step.map_or("-".into(), |nanos| show::time(nanos as f64))),
        ("equal reads", format!("{} of {}", show::grouped(cost.repeats), show::grouped(cost.reads))),
        ("backward steps", show::grouped(cost.backward)),
    ];
    facts::side_by_side(surface, inner, costs, values);
    if let Some(histogram) = chart::histogram(cost) {
        plot::framed(surface, bottom, histogram);
    }
}
