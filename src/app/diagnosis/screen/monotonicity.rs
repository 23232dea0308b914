//! How near reads came to going backwards and, for those that did, how many, when and where.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::fence_lab;
use crate::app::base::id::FindingId;
use crate::app::base::widgets::table::{Column, Table};
use crate::app::base::widgets::{columns, lines, panel, percent, plot, rows, wrapped};
use crate::app::base::{show, theme};
use crate::app::diagnosis::chart::order;
use crate::app::diagnosis::evidence::order::Violation;
use crate::app::run::snapshot::Snapshot;
use crate::app::timeline;
use crate::app::tui::state::{Action, State, Subject};
use crate::app::tui::surface::Surface;

const NO_PAIRS: &str = "No pair of CPUs has been compared.";
const PAIRS_WIDTH: u16 = 38;
/// In fewer rows, the line cannot be told from zero.
const LEAST_CHART_HEIGHT: u16 = 3;
/// From this width on, the worst pairs and the latest violations stand side by side.
const WIDTH_FOR_BOTH_TABLES: u16 = 110;

fn count(snapshot: &Snapshot, width: u16) -> Vec<Line<'static>> {
    let (order, reads) = (&snapshot.order, show::count(snapshot.order.reads));
    let has_stepped_back =
        snapshot.findings.iter().any(|finding| finding.id() == FindingId::CounterBackwards);
    match order.violations {
        0 if has_stepped_back => wrapped("A counter stepped back between bursts", width, theme::BAD),
        0 => wrapped(
            &format!("No backward step in {reads} fenced reads"),
            width,
            if order.reads > 0 { theme::GOOD } else { theme::FAINT },
        ),
        count => {
            wrapped(&format!("{} backward in {reads} fenced reads", show::count(count)), width, theme::BAD)
        }
    }
}

fn limit(state: &State) -> String {
    match (state.snapshot.order.worst, state.snapshot.shifts.floor) {
        (Some(worst), _) => {
            format!("worst {}, CPU {} → CPU {}", state.snapshot.time(worst.size()), worst.from, worst.to)
        }
        (None, Some(floor)) => format!("shifts under {} may hide", state.unit().bound(floor)),
        (None, None) => "no pair of CPUs compared".into(),
    }
}

pub fn draw(surface: &mut Surface, area: Rect, state: &State) {
    let snapshot = &state.snapshot;
    let is_sound = snapshot.order.violations == 0;
    let lower_rows =
        if is_sound { fence_lab::height(snapshot).min(area.height / 2) } else { area.height * 5 / 9 };
    let [words, charts, lower] = rows(area, [Length(1), Fill(1), Length(lower_rows)]);
    let mut summary = count(snapshot, u16::MAX).remove(0);
    summary.spans.insert(0, " ".into());
    summary.push_span(ratatui::text::Span::styled(format!("; {}.", limit(state)), theme::KEY.not_bold()));
    lines(surface, words, [summary]);

    let [left, right] = columns(charts, [Fill(3), Fill(2)]);
    let closest = order::closest_gaps(snapshot, state.time_scale());
    timeline::screen::framed(surface, left, state, closest, "Closest gap", NO_PAIRS);
    let gaps = order::gap_distribution(snapshot, state.unit());
    plot::framed_or_empty(surface, right, gaps, "Gaps between reads", "No burst has kept all its gaps.");

    if is_sound {
        fence_lab::draw(surface, lower, snapshot);
        return surface.on_click(lower, Action::Detail);
    }
    let [pairs, latest] = match area.width >= WIDTH_FOR_BOTH_TABLES {
        true => columns(lower, [Length(PAIRS_WIDTH), Fill(1)]),
        false => {
            rows(lower, [Length((snapshot.worst_pairs.len() as u16 + 3).min(lower.height / 2)), Fill(1)])
        }
    };
    worst_pairs(surface, pairs, state);
    latest_violations(surface, latest, state);
}

fn draw_selectable(surface: &mut Surface, area: Rect, state: &State, table: Table, subjects: &[Subject]) {
    let placed = table
        .choosing(subjects.iter().position(|&subject| state.selected == Some(subject)))
        .draw(surface, area);
    surface.selectable_rows(&placed, subjects);
}

fn worst_pairs(surface: &mut Surface, area: Rect, state: &State) {
    let (snapshot, inner) = (&state.snapshot, panel(surface, area, "Worst pairs"));
    let mut table =
        Table::new([Column::text("CPUs"), Column::number("back by"), Column::number("of its reads")]);
    for pair in &snapshot.worst_pairs {
        table.row([
            format!("{} → {}", pair.from, pair.to),
            snapshot.time(pair.worst.saturating_neg()),
            percent(pair.violations, pair.reads),
        ]);
    }
    if snapshot.worst_pairs.is_empty() {
        table.row(["None that a shift explains."]);
        table.draw(surface, inner);
        return;
    }
    let subjects: Vec<_> =
        snapshot.worst_pairs.iter().map(|pair| Subject::Pair { from: pair.from, to: pair.to }).collect();
    draw_selectable(surface, inner, state, table, &subjects);
}

fn latest_violations(surface: &mut Surface, area: Rect, state: &State) {
    let (snapshot, inner) =
        (&state.snapshot, panel(surface, area, "Latest violations: the worst of each burst"));
    let mut latest: Vec<Violation> = snapshot.order.latest.iter().rev().copied().collect();
    // New ones push the selected one out of the list within a moment, so it stays at the end.
    if let Some(Subject::Violation(selected)) = state.selected
        && !snapshot.order.latest.contains(&selected)
    {
        latest.push(selected);
    }
    let mut table = Table::new(["at", "CPU", "read", "then CPU", "read", "back by"].map(Column::number));
    for violation in &latest {
        table.row([
            show::time_in_run(violation.at),
            violation.from.to_string(),
            show::grouped(violation.earlier),
            violation.to.to_string(),
            show::grouped(violation.later),
            snapshot.time(violation.size()),
        ]);
    }
    draw_selectable(
        surface,
        inner,
        state,
        table,
        &Vec::from_iter(latest.into_iter().map(Subject::Violation)),
    );
}

pub fn draw_small(surface: &mut Surface, area: Rect, state: &State) {
    let (snapshot, inner) = (&state.snapshot, panel(surface, area, "Monotonicity"));
    let below = lines(
        surface,
        inner,
        [count(snapshot, inner.width), wrapped(&limit(state), inner.width, theme::PLAIN)].concat(),
    );
    if let Some(chart) =
        order::closest_gaps(snapshot, state.time_scale()).filter(|_| below.height >= LEAST_CHART_HEIGHT)
    {
        plot::unframed(surface, below, chart);
    }
}
