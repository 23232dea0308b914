//! The long watch: the timeline, and behind a key how steady the counter is against the system clocks.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;

use super::chart;
use super::evidence::ClockDrift;
use crate::app::base::show;
use crate::app::base::widgets::table::{Column, Table};
use crate::app::base::widgets::{note, panel, plot, rows};
use crate::app::run::wording::phrases;
use crate::app::timeline;
use crate::app::tui::state::State;
use crate::app::tui::surface::Surface;

/// The frame and the heading.
const ROWS_BESIDE_CLOCKS: u16 = 3;

pub fn draw(surface: &mut Surface, area: Rect, state: &State) {
    if !state.in_detail {
        return timeline::screen::draw(surface, area, state);
    }
    let drifts = &state.whole_or_latest().clock_drifts;
    let [top, bottom] = rows(area, [Length(drifts.len() as u16 + ROWS_BESIDE_CLOCKS), Fill(1)]);
    errors(surface, top, drifts);
    let deviation = chart::allan_deviation(drifts);
    plot::framed_or_empty(surface, bottom, deviation, "Allan deviation", "It needs a few seconds of data.");
}

fn errors(surface: &mut Surface, area: Rect, drifts: &[ClockDrift]) {
    let inner = panel(surface, area, "The counter, calibrated once at the start");
    if drifts.is_empty() {
        return note(surface, inner, "It has not been calibrated yet.");
    }
    let mut table =
        Table::new([Column::text("against"), Column::number("ahead by"), Column::text("in a day")]);
    for drift in drifts {
        let per_day = drift.telling_per_day().map_or("no drift proved".into(), phrases::per_day);
        table.row([drift.clock.name().into(), show::time(drift.now), per_day]);
    }
    table.draw(surface, inner);
}
