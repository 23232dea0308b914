//! One frame: the header, the verdict, the screen, the footer, and whatever lies over them.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Rect, Size};
use ratatui::text::{Line, Span};

use super::screens::{self, timeline};
use super::state::{Extent, State};
use super::surface::Surface;
use super::{footer, header, overlay};
use crate::app::base::palette::Palette;
use crate::app::base::theme;
use crate::app::base::widgets::{self, hanging, lines, panel, wrapped};
use crate::app::lessons;

/// Below this, only the verdict is shown.
const LEAST_SIZE: Size = Size::new(50, 14);
/// The verdict may take one row in this many.
const ROWS_PER_VERDICT_ROW: u16 = 12;

pub fn draw(buffer: &mut Buffer, state: &State, palette: Palette) -> Extent {
    let area = buffer.area;
    let mut surface = Surface::new(buffer, palette);
    if area.width < LEAST_SIZE.width || area.height < LEAST_SIZE.height {
        let hint = wrapped("The screens need 80x24. Press q to quit.", area.width, theme::FAINT);
        let badge = Line::from(header::source_badge(state));
        lines(&mut surface, area, [badge].into_iter().chain(verdict(state, area.width)).chain(hint));
    } else {
        draw_in_full(&mut surface, area, state);
    }
    palette.restrict(&mut surface);
    Extent { shown: state.shown(), ..surface.extent }
}

fn draw_in_full(surface: &mut Surface, area: Rect, state: &State) {
    let fault_rows = if state.faults.is_open { state.faults.list.len().clamp(1, 3) as u16 + 2 } else { 0 };
    let [top, tabs, body, faults, timeline, bottom] = widgets::rows(
        area,
        [
            Length(1),
            Length(state.course.is_none().into()),
            Fill(1),
            Length(fault_rows),
            Length(state.whole.is_some().into()),
            Length(footer::height(state, area.width)),
        ],
    );
    match &state.course {
        Some(course) => lessons::screen::draw(surface, top, body, state, course),
        None => {
            header::draw(surface, top, state);
            header::tabs(surface, tabs, state);
            let notice =
                state.notice.iter().flat_map(|notice| hanging(" NOTE".into(), 7, notice, area.width));
            let below = lines(surface, body, short_verdict(state, area).into_iter().chain(notice));
            screens::draw(surface, below, state);
        }
    }
    fault_panel(surface, faults, state);
    timeline::draw(surface, timeline, state);
    footer::draw(surface, bottom, state);
    if let Some(open) = state.overlay {
        overlay::draw(surface, body.union(faults), state, open);
    }
}

/// A pass of a recording's first part must not be taken for one of the whole.
fn verdict(state: &State, width: u16) -> Vec<Line<'static>> {
    if !state.is_reading_ahead() {
        return screens::verdict(state, width);
    }
    let badge = Span::styled(" READING ", theme::badge(theme::FAINT));
    hanging(badge, 10, "The verdict comes when the whole recording has been read.", width)
}

/// Several faults can make it long. The Overview has them all.
fn short_verdict(state: &State, area: Rect) -> Vec<Line<'static>> {
    let most_rows = usize::from(area.height / ROWS_PER_VERDICT_ROW).max(2);
    let mut rows = verdict(state, area.width);
    if rows.len() > most_rows {
        rows = verdict(state, area.width - 2);
        rows.truncate(most_rows);
        rows[most_rows - 1].push_span(" …");
    }
    rows
}

fn fault_panel(buffer: &mut Buffer, area: Rect, state: &State) {
    let (faults, inner) =
        (&state.faults, panel(buffer, area, "Planted faults: each change starts the evidence afresh"));
    if faults.list.is_empty() {
        return widgets::note(
            buffer,
            inner,
            "None. They bend only the values that clockscope reads, never the machine.",
        );
    }
    let line = |(index, fault): (usize, _)| {
        let style = if index == faults.chosen { theme::badge(theme::ARTIFICIAL) } else { theme::PLAIN };
        Line::from(Span::styled(format!(" {fault} "), style))
    };
    widgets::scrolled(
        buffer,
        inner,
        faults.list.iter().enumerate().map(line).collect(),
        faults.chosen.saturating_sub(1),
    );
}
