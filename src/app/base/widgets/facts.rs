//! Names and their values.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::table::{Column, Table};
use crate::app::base::theme;

/// Values keep this much room if the panel has it, so that the second list stays in place while they change.
const VALUE_WIDTH: u16 = 32;

/// Two lists beside each other. Returns the room left below them.
pub fn side_by_side(
    buffer: &mut Buffer,
    area: Rect,
    left: Vec<(&str, String)>,
    right: Vec<(&str, String)>,
) -> Rect {
    let first_values = Column::text("").at_least(VALUE_WIDTH.min(area.width / 4));
    let mut table = Table::new([Column::text(""), first_values, Column::text(""), Column::stretching("", 9)]);
    for index in 0..left.len().max(right.len()) {
        table.row([&left, &right].into_iter().flat_map(|facts| {
            let (name, value) = facts.get(index).cloned().unwrap_or_default();
            [Line::styled(name.to_owned(), theme::FAINT), Line::raw(value)]
        }));
    }
    table.draw(buffer, area).below
}
