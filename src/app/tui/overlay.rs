//! What lies over a screen: its explanation, its keys, code, or the answer to "why?".

use ratatui::layout::Constraint::Length;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Widget};

use super::state::{Action, OpenOverlay, Overlay, State};
use super::surface::Surface;
use super::{keys, screens};
use crate::app::base::theme;
use crate::app::base::widgets::{self, WIDEST_PROSE, panel_in};
use crate::app::conversion;
use crate::app::diagnosis::screen::why;
use crate::app::lessons::explanation;

/// From this width on, the keys stand in two columns.
const WIDTH_FOR_TWO_COLUMNS: u16 = 76;

pub fn draw(surface: &mut Surface, area: Rect, state: &State, open: OpenOverlay) {
    let width = area.width.min(WIDEST_PROSE);
    let (title, text) = match open.overlay {
        Overlay::Explanation => {
            let (title, text) = screens::explanation(state);
            match &state.course {
                Some(course) => (
                    "This page, explained".into(),
                    explanation::of_page(course, &state.snapshot, text, width - 4),
                ),
                None => (format!("{title}, explained"), widgets::prose(text, width - 4)),
            }
        }
        Overlay::Glossary => ("Glossary".into(), explanation::whole_glossary(width - 4)),
        Overlay::Keys => ("Keys".into(), key_list(state, width - 4)),
        Overlay::Code => ("The code, and the command that prints it".into(), conversion::screen::code(state)),
        Overlay::Why(subject) => why::answer(state, subject, width - 4),
    };
    // A click anywhere on the screen below closes it.
    surface.on_click(area, Action::Back);
    let area = area.centered(Length(width), Length(text.len().min(area.height.into()) as u16 + 2));
    Clear.render(area, surface);
    let inner = panel_in(surface, area, &title, theme::DATA);
    surface.extent.scroll = widgets::scrolled(surface, inner, text, open.scroll);
}

fn key_list(state: &State, width: u16) -> Vec<Line<'static>> {
    let mut bindings = keys::active(&state.contexts_below());
    bindings.retain(|binding| !binding.help.is_empty());
    let height = bindings.len().div_ceil(if width >= WIDTH_FOR_TWO_COLUMNS { 2 } else { 1 });
    let entry = |binding: &&keys::Binding| {
        [Span::styled(format!("{:6}", binding.label), theme::KEY), Span::raw(format!("{:33}", binding.help))]
    };
    (0..height).map(|row| bindings.iter().skip(row).step_by(height).flat_map(entry).collect()).collect()
}
