//! The whole of a recording in one row: how far the replay has come, and where the events are.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::app::base::widgets::{columns, lines};
use crate::app::base::{show, theme};
use crate::app::tui::state::timeline::Timeline;
use crate::app::tui::state::{Action, State};
use crate::app::tui::surface::Surface;
use crate::counter::units::Nanos;

pub fn draw(surface: &mut Surface, area: Rect, state: &State) {
    let Some(Timeline { length, events }) = &state.timeline else {
        lines(surface, area, [Line::styled(" Reading ahead for the recording's length…", theme::FAINT)]);
        return;
    };
    let end = format!(" {}, {} ", show::time(*length as f64), show::counted(events.len() as u64, "event"));
    let [left, track, right] = columns(area, [Length(5), Fill(1), Length(end.chars().count() as u16)]);
    lines(surface, left, [Line::styled(" 0 s", theme::FAINT)]);
    lines(surface, right, [Line::styled(end, theme::FAINT)]);

    let last = f64::from(track.width.saturating_sub(1).max(1));
    let offset_of = |time: Nanos| (time as f64 / (*length).max(1) as f64 * last).round().min(last) as usize;
    let reached = offset_of(state.snapshot.now);
    for (offset, cell) in track.columns().enumerate().filter(|(_, cell)| !cell.is_empty()) {
        let event = events.iter().find(|&&at| offset_of(at) == offset);
        let (symbol, style) = match event {
            _ if offset == reached => ('●', theme::KEY),
            Some(_) => ('▲', theme::DOUBTFUL),
            None if offset < reached => ('━', theme::DATA),
            None => ('─', theme::FAINT),
        };
        surface[cell.as_position()].set_char(symbol).set_style(style);
        let time =
            event.map_or((*length as f64 * offset as f64 / last) as Nanos, |&at| Timeline::stop_for(at));
        surface.on_click(cell, Action::SeekTo(time));
    }
}
