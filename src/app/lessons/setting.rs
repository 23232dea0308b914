//! The row in which the learner changes a page's setting.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::script::Page;
use crate::app::base::theme;
use crate::app::tui::state::Action;
use crate::app::tui::surface::Surface;

/// The most columns from one value of a sweep to the next.
const WIDEST_STEP: usize = 4;

type Button = (Line<'static>, Option<Action>);

pub fn draw(surface: &mut Surface, row: Rect, page: &Page, chosen: usize) {
    if page.choices.len() < 2 {
        return;
    }
    let name = Line::styled(format!("←→ {}: ", page.setting), theme::KEY);
    let room = usize::from(row.width).saturating_sub(name.width());
    let buttons = if page.is_sweep { slider(page, chosen, room) } else { labels(page, chosen, room) };
    surface.buttons(row, [(name, None)].into_iter().chain(buttons));
}

fn label(page: &Page, index: usize, chosen: usize) -> Line<'static> {
    let style = if index == chosen { theme::badge(theme::KEY) } else { theme::PLAIN };
    Span::styled(format!(" {} ", page.choices[index].label), style).into()
}

fn go_to(index: usize, chosen: usize) -> Option<Action> {
    Some(Action::Horizontal(index as isize - chosen as isize))
}

/// The first choices give way if the chosen one would not be in view.
fn labels(page: &Page, chosen: usize, room: usize) -> Vec<Button> {
    let fits = |first: &usize| {
        (*first..=chosen).map(|index| label(page, index, chosen).width()).sum::<usize>() <= room
    };
    let shown = (0..chosen).find(fits).unwrap_or(chosen)..page.choices.len();
    shown.map(|index| (label(page, index, chosen), go_to(index, chosen))).collect()
}

/// A track with a notch for each value, and after it the chosen value.
fn slider(page: &Page, chosen: usize, room: usize) -> Vec<Button> {
    let steps = page.choices.len() - 1;
    let widest = (0..=steps).map(|index| label(page, index, chosen).width()).max().unwrap_or(0);
    let room = room.saturating_sub(widest + 2).max(1);
    let length = if room >= steps { (room / steps).min(WIDEST_STEP) * steps } else { room };
    let cell = |column: usize| {
        let (sign, style) = match column {
            _ if column == chosen * length / steps => ("●", theme::KEY),
            0 => ("├", theme::FAINT),
            _ if column == length => ("┤", theme::FAINT),
            _ if length > steps && (column * steps).is_multiple_of(length) => ("┼", theme::FAINT),
            _ => ("─", theme::FAINT),
        };
        (Line::styled(sign, style), go_to((column * steps + length / 2) / length, chosen))
    };
    (0..=length).map(cell).chain([(" ".into(), None), (label(page, chosen, chosen), None)]).collect()
}
