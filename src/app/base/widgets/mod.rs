//! Pieces that several screens draw with. All of them clip to the room that they get.

pub mod bars;
pub mod facts;
pub mod heat_map;
pub mod plot;
pub mod table;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Padding, Widget};

use super::terminal::wrap;
use super::{show, theme};

/// Prose is hard to read in longer lines.
pub const WIDEST_PROSE: u16 = 96;

/// Two corners, a dash and two spaces.
const ROOM_AROUND_TITLE: usize = 5;

/// Draws a titled frame, and returns the room inside it.
pub fn panel(buffer: &mut Buffer, area: Rect, title: &str) -> Rect {
    panel_in(buffer, area, title, theme::FAINT)
}

pub fn panel_in(buffer: &mut Buffer, area: Rect, title: &str, frame: Style) -> Rect {
    let title = shortened(title, usize::from(area.width).saturating_sub(ROOM_AROUND_TITLE));
    let title = Line::from_iter([Span::raw("─"), Span::styled(format!(" {title} "), theme::KEY)]);
    let block = Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(frame)
        .title(title)
        .padding(Padding::horizontal(1));
    let inner = block.inner(area);
    block.render(area, buffer);
    inner
}

pub fn rows<const N: usize>(area: Rect, heights: [Constraint; N]) -> [Rect; N] {
    Layout::vertical(heights).areas(area)
}

pub fn columns<const N: usize>(area: Rect, widths: [Constraint; N]) -> [Rect; N] {
    Layout::horizontal(widths).areas(area)
}

/// Draws lines from the top, and returns the room left below them.
pub fn lines<'a>(buffer: &mut Buffer, area: Rect, lines: impl IntoIterator<Item = Line<'a>>) -> Rect {
    let used = area.rows().zip(lines).map(|(row, line)| line.render(row, buffer)).count() as u16;
    Rect { y: area.y + used, height: area.height - used, ..area }
}

/// Draws lines from `scroll` on, says how many more there are, and returns the furthest that they can scroll.
pub fn scrolled(buffer: &mut Buffer, area: Rect, all: Vec<Line>, scroll: usize) -> usize {
    let furthest = all.len().saturating_sub(area.height.into());
    let scroll = scroll.min(furthest);
    lines(buffer, area, all.into_iter().skip(scroll));
    more_below(buffer, area, furthest - scroll);
    furthest
}

pub fn more_below(buffer: &mut Buffer, area: Rect, count: usize) {
    if count > 0 {
        footnote(buffer, area, Span::styled(format!(" ↓ {count} more "), theme::KEY));
    }
}

/// A note on the frame below `area`.
pub fn footnote<'a>(buffer: &mut Buffer, area: Rect, text: impl Into<Line<'a>>) {
    if !area.is_empty() {
        let frame = Rect { y: area.bottom(), height: 1, ..area }.intersection(buffer.area);
        text.into().right_aligned().render(frame, buffer);
    }
}

pub fn wrapped(text: &str, width: u16, style: Style) -> Vec<Line<'static>> {
    wrap(text, width.into()).into_iter().map(|line| Line::styled(line, style)).collect()
}

/// Paragraphs, which blank lines part.
pub fn prose(text: &str, width: u16) -> Vec<Line<'static>> {
    let paragraphs: Vec<_> =
        text.split("\n\n").map(|paragraph| wrapped(paragraph, width, theme::PLAIN)).collect();
    paragraphs.join(&Line::default())
}

/// A name, and text that wraps beside it.
pub fn hanging(name: Span<'static>, indent: u16, text: &str, width: u16) -> Vec<Line<'static>> {
    let mut first = Some(vec![Span::raw(" ".repeat(usize::from(indent).saturating_sub(name.width())))])
        .map(|padding| [vec![name], padding].concat());
    let mut line = |text: String| {
        let start = first.take().unwrap_or_else(|| vec![Span::raw(" ".repeat(indent.into()))]);
        Line::from_iter(start.into_iter().chain([Span::raw(text)]))
    };
    wrap(text, width.saturating_sub(indent).into()).into_iter().map(&mut line).collect()
}

/// A faint name and its value.
pub fn fact(name: &str, indent: usize, value: impl Into<String>) -> Line<'static> {
    Line::from_iter([Span::styled(format!("{name:indent$}"), theme::FAINT), Span::raw(value.into())])
}

pub fn note(buffer: &mut Buffer, area: Rect, text: &str) {
    lines(buffer, area, wrapped(text, area.width, theme::FAINT));
}

/// Cut to `width` characters, with an ellipsis if anything is lost.
pub fn shortened(text: &str, width: usize) -> String {
    match text.chars().count() > width {
        true => text.chars().take(width.saturating_sub(1)).chain(['…']).take(width).collect(),
        false => text.into(),
    }
}

/// `part` of `whole`, as `12.5%`.
pub fn percent(part: u64, whole: u64) -> String {
    format!("{}%", show::number(100.0 * part as f64 / whole.max(1) as f64))
}

/// A panel that only says why it has nothing to show.
pub fn empty_panel(buffer: &mut Buffer, area: Rect, title: &str, why: &str) {
    let inner = panel(buffer, area, title);
    note(buffer, inner, why);
}
