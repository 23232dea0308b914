//! The timeline on the screen: a row of event marks, the lanes under it, and the list of events.

use std::ops::Range;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::chart::{self, Lane};
use super::events;
use super::window::Window;
use crate::app::base::chart::{Chart, Role, Shape};
use crate::app::base::id::Severity;
use crate::app::base::widgets::{
    columns, empty_panel, footnote, lines, more_below, note, panel, plot, rows, shortened, wrapped,
};
use crate::app::base::{show, theme};
use crate::app::run::events::Event;
use crate::app::run::wording;
use crate::app::tui::state::navigation::subject_at;
use crate::app::tui::state::{Action, Selectable, State, Subject};
use crate::app::tui::surface::Surface;
use crate::counter::units::Nanos;

/// For a lane's name and the words under it, on a narrow and on a wide screen.
const NAME_WIDTHS: [u16; 2] = [11, 16];
const WIDTH_FOR_WIDE_NAMES: u16 = 110;
/// For a label such as `-1,204 ppm`, and the axis.
const LABEL_WIDTH: u16 = 10;
/// With this many rows for each lane, a line parts them and even a flat one gets three.
const ROOMY_LANE: u16 = 5;
/// From this many events in one column on, its mark is darker.
const MANY_EVENTS: usize = 10;

pub fn draw(surface: &mut Surface, area: Rect, state: &State) {
    let events = events::in_order(state.whole_or_latest());
    let list_rows = (events.len() as u16).clamp(1, (area.height / 6).max(2));
    let [top, bottom] = rows(area, [Fill(1), Length(list_rows + 2)]);
    lanes(surface, top, state, &events);
    list(surface, bottom, state, &events);
}

/// A chart over time on another screen. It shares the timeline's cursor, and its wheel.
pub fn framed(
    surface: &mut Surface,
    area: Rect,
    state: &State,
    chart: Option<Chart>,
    title: &str,
    why: &str,
) {
    let Some(mut chart) = chart else { return empty_panel(surface, area, title, why) };
    let window = state.time_scale().window;
    add_cursor(&mut chart, state, window);
    let field = plot::framed_with_field(surface, area, chart);
    surface.on_time(field, window);
}

fn add_cursor(chart: &mut Chart, state: &State, window: Window) {
    if let Some(cursor) = state.time.cursor.filter(|&cursor| window.contains(cursor)) {
        chart.add(Role::Chosen, Shape::Upright { x: cursor as f64, text: String::new() });
    }
}

fn symbol(severity: Severity, count: usize) -> (char, Style) {
    match (severity, count) {
        (Severity::Fail, _) => ('▲', theme::BAD),
        (Severity::Warn | Severity::Inconclusive, _) => ('◆', theme::DOUBTFUL),
        (Severity::Info, ..=1) => ('·', theme::PLAIN),
        (Severity::Info, ..MANY_EVENTS) => ('░', theme::FAINT),
        (Severity::Info, _) => ('▒', theme::FAINT),
    }
}

/// In each column the gravest event, or how crowded the notes are. A click goes to that event.
pub fn marks(surface: &mut Surface, row: Rect, window: Window, events: &[Event]) {
    if row.is_empty() {
        return;
    }
    let axis = window.axis();
    let column = |event: &Event| plot::column_of(row, &axis, event.at as f64);
    let Range { start: mut first, end } = events.partition_point(|event| event.at < window.from)
        ..events.partition_point(|event| event.at <= window.until);
    for crowd in events[first..end].chunk_by(|a, b| column(a) == column(b)) {
        let place = first + events::gravest_first(crowd)[0];
        let (cell, (sign, style)) =
            (Rect { x: column(&crowd[0]), width: 1, ..row }, symbol(events[place].severity, crowd.len()));
        surface[cell.as_position()].set_char(sign).set_style(Style::reset().patch(style));
        surface.on_click(cell, Action::GoToEvent(subject_at(place, events)));
        first += crowd.len();
    }
}

/// Each lane gets the least, and the rest goes row by row to the one that is furthest behind its weight.
fn heights(lanes: &[Lane], room: u16, least: u16) -> Vec<u16> {
    let mut heights = vec![least; lanes.len()];
    for _ in 0..room.saturating_sub(least * lanes.len() as u16) {
        let share =
            |&index: &usize| (heights[index] * 60).checked_div(lanes[index].weight).unwrap_or(u16::MAX);
        let Some(neediest) = (0..lanes.len()).min_by_key(|index| (share(index), heights[*index])) else {
            break;
        };
        heights[neediest] += 1;
    }
    heights
}

fn lanes(surface: &mut Surface, area: Rect, state: &State, events: &[Event]) {
    let (snapshot, scale, run) = (state.whole_or_latest(), state.timeline_scale(), state.run());
    let (window, cursor) = (scale.window, state.time.cursor.unwrap_or(scale.window.until));
    let length = |window: Window| show::time(window.length() as f64);
    let part = if window == run { "all".into() } else { length(window) + " of" };
    let inner = panel(surface, area, &format!("Timeline: {part} {}", length(run)));
    let lanes = chart::lanes(snapshot, scale, cursor);
    if lanes.is_empty() {
        return note(surface, inner, "No counter has been read yet.");
    }
    footnote(surface, inner, readings(&lanes, cursor, inner.width));

    let name_width = NAME_WIDTHS[usize::from(area.width >= WIDTH_FOR_WIDE_NAMES)];
    let split = |row: Rect| columns(row, [Length(name_width), Length(LABEL_WIDTH), Fill(1)]);
    let [top, mut rest, bottom] = rows(inner, [Length(1), Fill(1), Length(1)]);
    surface.on_time(split(inner)[2], window);
    lines(surface, split(top)[0], [Line::styled("Events", theme::KEY)]);
    marks(surface, split(top)[2], window, events);
    plot::tick_labels(surface, split(bottom)[2], &window.axis());

    let is_roomy = rest.height >= ROOMY_LANE * lanes.len() as u16;
    let room = rest.height - if is_roomy { lanes.len() as u16 } else { 0 };
    for (height, mut lane) in heights(&lanes, room, if is_roomy { 3 } else { 1 }).into_iter().zip(lanes) {
        let [rule, own, below] = rows(rest, [Length(is_roomy.into()), Length(height), Fill(1)]);
        lines(surface, rule, [Line::styled("─".repeat(rule.width.into()), theme::FAINT)]);
        let [name, labels, field] = split(own);
        let legend = lane.chart.legend.iter().map(|entry| {
            Line::from_iter([Span::styled("━ ", theme::of_role(entry.role)), Span::raw(entry.name.clone())])
        });
        // Half of a phrase would mislead.
        let about = wrapped(lane.about, name.width, theme::FAINT);
        let about = if about.len() + lane.chart.legend.len() < height.into() { about } else { Vec::new() };
        lines(surface, name, [Line::styled(lane.name, theme::KEY)].into_iter().chain(about).chain(legend));
        add_cursor(&mut lane.chart, state, window);
        plot::lane(surface, labels.union(field), lane.chart, labels.width);
        rest = below;
    }
}

/// The time of the cursor, and as many of the lanes' values there as fit.
fn readings(lanes: &[Lane], cursor: Nanos, width: u16) -> Line<'static> {
    let mut line = Line::from(Span::styled(format!(" At {}: ", show::time_in_run(cursor)), theme::KEY));
    for lane in lanes {
        let text = lane.reading.as_ref().map(|reading| format!("{} {reading}  ", lane.name.to_lowercase()));
        if let Some(text) = text.filter(|text| line.width() + text.chars().count() <= width.into()) {
            line.push_span(Span::styled(text, theme::KEY.not_bold()));
        }
    }
    line
}

fn list(surface: &mut Surface, area: Rect, state: &State, events: &[Event]) {
    let snapshot = state.whole_or_latest();
    if events.is_empty() {
        let why = if snapshot.is_judged { "None so far." } else { "Kept back, with the findings." };
        return empty_panel(surface, area, "Events", why);
    }
    let count = |severity: Severity| {
        let count = events.iter().filter(|event| event.severity == severity).count();
        (count > 0).then(|| format!("{} {count} {}", symbol(severity, 1).0, severity.name()))
    };
    let counts = [Severity::Fail, Severity::Inconclusive, Severity::Warn, Severity::Info].map(count);
    let crowds = counts[3].as_ref().map(|_| format!("░ 2+  ▒ {MANY_EVENTS}+"));
    let forgotten = snapshot.timeline.stalls_forgotten;
    let forgotten = (forgotten > 0).then(|| format!("({} not kept)", show::counted(forgotten, "stall")));
    let title: Vec<_> = counts.into_iter().chain([crowds, forgotten]).flatten().collect();
    let inner = panel(surface, area, &format!("Events, gravest first: {}", title.join("  ")));

    let order = events::gravest_first(events);
    let subjects: Vec<Subject> = order.iter().map(|&place| subject_at(place, events)).collect();
    let chosen = subjects.iter().position(|&subject| state.selected == Some(subject));
    let (room, furthest) = (usize::from(inner.height), order.len().saturating_sub(inner.height.into()));
    let first = chosen.map_or(0, |chosen| chosen.saturating_sub(room.saturating_sub(1) / 2)).min(furthest);
    let shown = first..order.len().min(first + room);
    let time = |row: usize| show::time_in_run(events[order[row]].at);
    let time_width = shown.clone().map(|row| time(row).chars().count()).max().unwrap_or(0);
    for (row, place) in shown.zip(inner.rows()) {
        let event = &events[order[row]];
        let (sign, style) = symbol(event.severity, 1);
        let words = shortened(
            &wording::events::event(snapshot, event),
            usize::from(place.width).saturating_sub(time_width + 4),
        );
        let time_style = if chosen == Some(row) { theme::CHOSEN } else { theme::PLAIN };
        let spans = [
            Span::styled(format!("{sign} "), style),
            Span::styled(format!("{:>time_width$}", time(row)), time_style),
            Span::raw(format!("  {words}")),
        ];
        lines(surface, place, [Line::from_iter(spans)]);
        surface.on_click(place, Action::Select(subjects[row]));
    }
    more_below(surface, inner, furthest - first);
    let selectable = |(row, subject)| Selectable { subject, column: 0, row };
    surface.extent.selectables.extend(subjects.into_iter().enumerate().map(selectable));
}
