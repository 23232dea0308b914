//! Tables whose columns are as wide as their contents, drawn by ratatui's `Table`.

use ratatui::buffer::Buffer;
use ratatui::layout::{Alignment, Constraint, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Cell, Row, Widget};

use super::more_below;
use crate::app::base::theme;

/// Between columns, if there is room; otherwise they stand one cell apart.
const ROOMY_GAP: u16 = 2;

#[derive(Clone, Debug)]
pub struct Column {
    title: String,
    alignment: Alignment,
    least_width: u16,
    /// It takes all the width that the others leave.
    stretches: bool,
    is_optional: bool,
}

impl Column {
    pub fn text(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            alignment: Alignment::Left,
            least_width: 0,
            stretches: false,
            is_optional: false,
        }
    }

    pub fn number(title: impl Into<String>) -> Self {
        Self { alignment: Alignment::Right, ..Self::text(title) }
    }

    /// Takes the width that is left, and at least `least_width`. For a bar, or for text that may be cut short.
    pub fn stretching(title: impl Into<String>, least_width: u16) -> Self {
        Self { stretches: true, least_width, ..Self::text(title) }
    }

    /// Keeps the columns in place while a live figure grows and shrinks.
    pub fn at_least(self, least_width: u16) -> Self {
        Self { least_width, ..self }
    }

    /// Optional columns are left out, from the right, until the table fits.
    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }
}

/// Where a row was drawn.
#[derive(Clone, Copy, Debug)]
pub struct PlacedRow {
    pub index: usize,
    pub area: Rect,
    /// Its cell in the stretching column, for the caller to draw a bar in.
    pub stretch: Rect,
}

#[derive(Clone, Debug, Default)]
pub struct Placed {
    pub rows: Vec<PlacedRow>,
    /// The room left under the last row.
    pub below: Rect,
}

struct Entry {
    cells: Vec<Line<'static>>,
    style: Style,
}

pub struct Table {
    columns: Vec<Column>,
    entries: Vec<Entry>,
    scroll: usize,
    chosen: Option<usize>,
    footer_rows: u16,
}

impl Table {
    /// If no column has a title, the table has no heading.
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self {
            columns: columns.into_iter().collect(),
            entries: Vec::new(),
            scroll: 0,
            chosen: None,
            footer_rows: 0,
        }
    }

    /// In a row that has too few cells, the last runs on over the columns that are left.
    pub fn row<T: Into<Line<'static>>>(&mut self, cells: impl IntoIterator<Item = T>) {
        self.styled_row(theme::PLAIN, cells);
    }

    pub fn styled_row<T: Into<Line<'static>>>(&mut self, style: Style, cells: impl IntoIterator<Item = T>) {
        self.entries.push(Entry { cells: cells.into_iter().map(Into::into).collect(), style });
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn scrolled(self, scroll: usize) -> Self {
        Self { scroll, ..self }
    }

    /// Marks a row, and scrolls as far as it takes to show it.
    pub fn choosing(self, chosen: Option<usize>) -> Self {
        Self { chosen, ..self }
    }

    /// Leaves this many rows free under the last one, for an axis.
    pub fn with_footer_rows(self, footer_rows: u16) -> Self {
        Self { footer_rows, ..self }
    }

    /// Each column's width, or `None` for one that is left out; and the gap between columns.
    fn widths(&self, room: u16) -> (Vec<Option<u16>>, u16) {
        let whole_rows = || self.entries.iter().filter(|entry| entry.cells.len() == self.columns.len());
        let needed = |(index, column): (usize, &Column)| {
            let contents =
                whole_rows().map(|entry| entry.cells[index].width()).chain([column.title.chars().count()]);
            let widest =
                if column.stretches { 0 } else { contents.max().unwrap_or(0).min(room.into()) as u16 };
            Some(widest.max(column.least_width))
        };
        let mut widths: Vec<_> = self.columns.iter().enumerate().map(needed).collect();
        let total = |widths: &[Option<u16>], gap: u16| {
            widths.iter().flatten().map(|width| width + gap).sum::<u16>().saturating_sub(gap)
        };
        for (index, _) in self.columns.iter().enumerate().rev().filter(|(_, column)| column.is_optional) {
            if total(&widths, 1) > room {
                widths[index] = None;
            }
        }
        let gap = if total(&widths, ROOMY_GAP) <= room { ROOMY_GAP } else { 1 };
        let spare = room.saturating_sub(total(&widths, gap));
        if let Some(width) = self.stretching_column().and_then(|index| widths[index].as_mut()) {
            *width += spare;
        }
        (widths, gap)
    }

    fn stretching_column(&self) -> Option<usize> {
        self.columns.iter().position(|column| column.stretches)
    }

    fn ratatui_row(&self, cells: Vec<Line<'static>>, widths: &[Option<u16>]) -> Row<'static> {
        let runs_on = (cells.len() < self.columns.len()).then(|| cells.len().saturating_sub(1));
        let cell = |(index, line): (usize, Line<'static>)| match runs_on == Some(index) {
            true => Cell::new(line).column_span(widths[index..].iter().flatten().count() as u16),
            false => Cell::new(line.alignment(self.columns[index].alignment)),
        };
        cells.into_iter().enumerate().filter(|(index, _)| widths[*index].is_some()).map(cell).collect()
    }

    pub fn draw(mut self, buffer: &mut Buffer, area: Rect) -> Placed {
        let (widths, gap) = self.widths(area.width);
        let has_heading = self.columns.iter().any(|column| !column.title.is_empty()) && area.height > 1;
        let room = usize::from(area.height.saturating_sub(u16::from(has_heading) + self.footer_rows));
        let furthest = self.entries.len().saturating_sub(room);
        // One row beyond the chosen one stays in view, to show what comes next.
        let first = self
            .chosen
            .map_or(self.scroll, |chosen| (chosen + 1 + usize::from(room > 2)).saturating_sub(room));
        let first = first.min(furthest);

        let entries = std::mem::take(&mut self.entries).into_iter().enumerate().skip(first).take(room);
        let row = |(index, entry): (usize, Entry)| {
            let mut cells = entry.cells;
            if self.chosen == Some(index)
                && let Some(name) = cells.first_mut()
            {
                name.style = name.style.patch(theme::CHOSEN);
            }
            self.ratatui_row(cells, &widths).style(entry.style)
        };
        let rows: Vec<Row> = entries.map(row).collect();
        let count = rows.len() as u16;
        let mut table = ratatui::widgets::Table::new(
            rows,
            widths.iter().flatten().map(|&width| Constraint::Length(width)),
        )
        .column_spacing(gap);
        if has_heading {
            let titles = self.columns.iter().map(|column| Line::raw(column.title.clone())).collect();
            table = table.header(self.ratatui_row(titles, &widths).style(theme::FAINT));
        }
        table.render(area, buffer);
        more_below(buffer, area, furthest - first);

        let top = area.y + u16::from(has_heading);
        let stretching = self.stretching_column().unwrap_or(0);
        let x = area.x + widths[..stretching].iter().flatten().map(|width| width + gap).sum::<u16>();
        let place = |offset: u16| PlacedRow {
            index: first + usize::from(offset),
            area: Rect { y: top + offset, height: 1, ..area },
            stretch: Rect::new(x, top + offset, widths[stretching].unwrap_or(0), 1).intersection(area),
        };
        Placed {
            rows: (0..count).map(place).collect(),
            below: Rect { y: top + count, height: area.bottom() - (top + count), ..area },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(width: u16) -> Vec<String> {
        let mut table =
            Table::new([Column::text("clock"), Column::number("median"), Column::text("path").optional()]);
        table.row(["rdtsc", "7", "instruction"]);
        table.row(["tai", "not offered here"]);
        let mut buffer = Buffer::empty(Rect::new(0, 0, width, 3));
        let area = buffer.area;
        table.draw(&mut buffer, area);
        let row =
            |cells: &[ratatui::buffer::Cell]| cells.iter().map(|cell| cell.symbol()).collect::<String>();
        buffer.content.chunks(width.into()).map(|cells| row(cells).trim_end().to_owned()).collect()
    }

    #[test]
    fn columns_close_up_and_then_optional_ones_go() {
        assert_eq!(
            drawn(26),
            ["clock  median  path", "rdtsc       7  instruction", "tai    not offered here"]
        );
        assert_eq!(drawn(24)[..2], ["clock median path", "rdtsc      7 instruction"]);
        assert_eq!(drawn(23)[..2], ["clock  median", "rdtsc       7"]);
    }
}
