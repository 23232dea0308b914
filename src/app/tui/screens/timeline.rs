//! The whole of a recording in one row: its verdict, its events, the part in view, and how far the replay has come.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::app::base::widgets::{columns, lines, plot};
use crate::app::base::{show, theme};
use crate::app::timeline::{events, screen};
use crate::app::tui::state::{Action, State};
use crate::app::tui::surface::Surface;

pub fn draw(surface: &mut Surface, area: Rect, state: &State) {
    let Some(whole) = &state.whole else { return };
    let verdict = Span::styled(whole.verdict.name().to_uppercase(), theme::of_verdict(whole.verdict));
    let (run, in_view) = (state.run(), state.timeline_scale().window);
    let length = Span::styled(format!(" in all {} ", show::time(run.length() as f64)), theme::FAINT);
    let words = Line::from_iter([" ".into(), verdict, length]);
    let [left, track, _] = columns(area, [Length(words.width() as u16), Fill(1), Length(1)]);
    lines(surface, left, [words]);
    if track.is_empty() {
        return;
    }
    let axis = run.axis();
    let column = |at| plot::column_of(track, &axis, at as f64);
    let zoomed = column(in_view.from)..=column(in_view.until);
    for cell in track.columns() {
        let is_in_view = in_view != run && zoomed.contains(&cell.x);
        let (symbol, style) = if is_in_view { ('━', theme::DATA) } else { ('─', theme::FAINT) };
        surface[cell.as_position()].set_char(symbol).set_style(style);
        surface.on_click(cell, Action::SeekTo(run.time_at(cell.x - track.x, track.width)));
    }
    screen::marks(surface, track, run, &events::in_order(whole));
    if in_view != run {
        zoomed.for_each(|x| _ = surface[(x, track.y)].set_style(theme::CHOSEN));
    }
    if !state.has_ended {
        surface[(column(state.snapshot.now), track.y)].set_char('●').set_style(theme::KEY);
    }
}
