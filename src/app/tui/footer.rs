//! The rows below every screen: a reply to the last key, and either the keys in force or what is being typed.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::keys::{self, Binding};
use super::state::{Context, Prompt, Question, State};
use super::surface::Surface;
use crate::app::base::theme;
use crate::app::base::widgets::{hanging, lines};

const LONGEST_REPLY_ROWS: usize = 3;
/// The last hints say how to get help and how to leave, so others make room for them.
const HINTS_ALWAYS_SHOWN: usize = 3;

/// Every row but that of the keys.
fn words(state: &State, width: u16) -> Vec<Line<'static>> {
    let reply =
        state.message.iter().flat_map(|message| hanging(Span::styled(" ▶", theme::KEY), 3, message, width));
    reply
        .take(LONGEST_REPLY_ROWS)
        .chain(state.prompt.iter().flat_map(|typing| prompt(typing, width)))
        .collect()
}

fn prompt(Prompt { question, typed }: &Prompt, width: u16) -> [Line<'static>; 2] {
    let such_as = |examples| format!("Such as: {examples}");
    let guidance = match question {
        Question::Diagnosis(part) => part.question(),
        Question::Fault => such_as("1:offset=2us   0-3:drift=5ppm   1:reset@1s   1:stuck"),
        Question::Conversion => {
            such_as("24MHz  1h (modulus)  22 (shift)  wide  mult 699050667  30d within 1us")
        }
        Question::TimeInReplay => such_as("90s   5min   1.5h, from the start of the recording"),
    };
    let end: String =
        typed.chars().skip(typed.chars().count().saturating_sub(usize::from(width) - 5)).collect();
    [
        Line::styled(format!(" {guidance}"), theme::PLAIN),
        Line::from_iter([Span::styled(" > ", theme::KEY), end.into(), Span::styled(" ", theme::CHOSEN)]),
    ]
}

pub fn height(state: &State, width: u16) -> u16 {
    words(state, width).len() as u16 + u16::from(state.prompt.is_none())
}

pub fn draw(surface: &mut Surface, area: Rect, state: &State) {
    let row = lines(surface, area, words(state, area.width));
    let mut hints = keys::active(&state.contexts());
    hints.retain(|binding| !binding.hint.is_empty());
    let length = |hints: &[&Binding]| {
        hints.iter().map(|binding| binding.label.chars().count() + binding.hint.len() + 3).sum::<usize>()
    };
    while length(&hints) > usize::from(area.width) + 1 && hints.len() > HINTS_ALWAYS_SHOWN {
        let last_other = hints.len() - HINTS_ALWAYS_SHOWN - 1;
        // The fault panel's keys are shown nowhere else, so they outlast even those.
        hints.remove(last_other + usize::from(hints[last_other].context == Context::Faults));
    }
    let buttons = |binding: &Binding| {
        let keys = binding
            .clickable_label()
            .into_iter()
            .map(|(text, action)| (Line::styled(text, theme::KEY), action));
        [(Line::raw(" "), None)]
            .into_iter()
            .chain(keys)
            .chain([(Line::raw(format!(" {} ", binding.hint)), binding.main_action())])
    };
    surface.buttons(row, hints.into_iter().flat_map(buttons));
}
