//! The long watch: what happened when, the counter against three system clocks, and Allan deviation.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::chart;
use crate::app::base::widgets::table::{Column, Table};
use crate::app::base::widgets::{columns, note, panel, plot, rows};
use crate::app::base::{show, theme};
use crate::app::run::wording::events;
use crate::app::tui::state::{State, Subject};
use crate::app::tui::surface::Surface;

/// Below this height for three charts, they stand two by two with the Allan deviation.
const HEIGHT_FOR_THREE_CHARTS: u16 = 21;

pub fn draw(surface: &mut Surface, area: Rect, state: &State) {
    let snapshot = &state.snapshot;
    let event_rows = if snapshot.events.is_empty() {
        3
    } else {
        (snapshot.events.len() as u16 + 3).min(area.height * 2 / 5)
    };
    let [top, bottom] = rows(area, [Length(event_rows), Fill(1)]);
    let selected = events(surface, top, state);

    let [raw, monotonic, realtime, allan] = if bottom.height >= HEIGHT_FOR_THREE_CHARTS {
        let [left, right] = columns(bottom, [Fill(3), Fill(2)]);
        let [raw, monotonic, realtime] = rows(left, [Fill(1); 3]);
        [raw, monotonic, realtime, right]
    } else {
        let [[raw, monotonic], [realtime, allan]] =
            rows(bottom, [Fill(1); 2]).map(|row| columns(row, [Fill(1); 2]));
        [raw, monotonic, realtime, allan]
    };
    for (index, area) in [raw, monotonic, realtime].into_iter().enumerate() {
        let drift =
            snapshot.clock_drifts.get(index).and_then(|drift| chart::drift(snapshot, drift, selected));
        let why = "The watch begins once the counter is calibrated.";
        plot::framed_or_empty(surface, area, drift, "Against a system clock", why);
    }
    let deviation = chart::allan_deviation(&snapshot.clock_drifts);
    plot::framed_or_empty(surface, allan, deviation, "Allan deviation", "It needs about a second of data.");
}

/// Returns the selected event's place in the snapshot.
fn events(surface: &mut Surface, area: Rect, state: &State) -> Option<usize> {
    let (snapshot, events) = (&state.snapshot, &state.snapshot.events);
    let inner = panel(surface, area, "Events, latest first");
    if events.is_empty() {
        note(surface, inner, &format!("None. The watch has run for {}.", show::time(snapshot.now as f64)));
        return None;
    }
    let mut table = Table::new([
        Column::number("mark"),
        Column::number("after"),
        Column::text("kind").optional(),
        Column::number("size").optional(),
        Column::stretching("what", 56),
    ]);
    let mut subjects = Vec::new();
    for (index, event) in events.iter().enumerate().rev() {
        table.row([
            Line::styled(chart::mark(index), theme::of_role(chart::role(event))),
            show::time_in_run(event.at).into(),
            Line::styled(events::event_id(event), theme::of_severity(event.severity)),
            event.size_nanos.map_or("-".into(), show::time).into(),
            events::event(snapshot, event).into(),
        ]);
        subjects.push(Subject::Event {
            at: event.at,
            nth: events[..index].iter().filter(|earlier| earlier.at == event.at).count(),
        });
    }
    let chosen = subjects.iter().position(|&subject| state.selected == Some(subject));
    let placed = table.choosing(chosen).draw(surface, inner);
    surface.selectable_rows(&placed, &subjects);
    chosen.map(|row| events.len() - 1 - row)
}
