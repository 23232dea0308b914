//! A lesson's figure in characters, for the screen and for handouts that have no graphics.

use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::figures::{Drawing, Picture};
use crate::app::base::chart::{Chart, Mark, NamedRange, RangeChart, Role};
use crate::app::base::document::{Block, Table};
use crate::app::base::palette::Palette;
use crate::app::base::terminal::Look;
use crate::app::base::theme;
use crate::app::base::widgets::{lines, panel, plot};
use crate::app::tui::surface::Surface;

/// The rows that a chart gets, with its frame: it cannot be read in fewer, and looks stretched in more.
const CHART_ROWS: [u16; 2] = [10, 20];
const FRAME_ROWS: u16 = 2;
/// A range is not drawn in fewer columns.
const NARROWEST_FIELD: u16 = 8;

/// A chart takes the height that there is room for. Anything else takes the height that it needs.
pub fn in_characters(drawing: &Drawing, room: Size, palette: Palette) -> Buffer {
    let height = match &drawing.picture {
        Picture::Chart(_) => room.height.clamp(CHART_ROWS[0], CHART_ROWS[1]),
        Picture::Ranges(chart) => {
            FRAME_ROWS + chart.rows.len() as u16 + 1 + u16::from(!chart.marks.is_empty())
        }
        Picture::Table(table) => FRAME_ROWS + table_lines(table).len() as u16,
        Picture::NotYet => FRAME_ROWS + 1,
    };
    let area = Rect::new(0, 0, room.width, height);
    let mut buffer = Buffer::empty(area);
    let (mut surface, title) = (Surface::new(&mut buffer, palette), drawing.labelled_title());
    match &drawing.picture {
        Picture::Chart(chart) => plot::framed(&mut surface, area, Chart { title, ..chart.clone() }),
        Picture::Ranges(chart) => {
            let inner = panel(&mut surface, area, &title);
            ranges(&mut surface, inner, chart);
        }
        Picture::Table(table) => {
            let inner = panel(&mut surface, area, &title);
            lines(&mut surface, inner, table_lines(table));
        }
        Picture::NotYet => _ = panel(&mut surface, area, &title),
    }
    buffer
}

pub fn rows_of(buffer: &Buffer) -> Vec<Line<'static>> {
    let row = |cells: &[ratatui::buffer::Cell]| {
        // A wide character covers the cell after it.
        let mut covered = 0;
        let spans = cells.iter().filter_map(|cell| {
            let (span, is_covered) = (Span::styled(cell.symbol().to_owned(), cell.style()), covered > 0);
            covered = if is_covered { covered - 1 } else { span.width().saturating_sub(1) };
            (!is_covered).then_some(span)
        });
        Line::from_iter(spans)
    };
    buffer.content.chunks(usize::from(buffer.area.width).max(1)).map(row).collect()
}

fn table_lines(table: &Table) -> Vec<Line<'static>> {
    let text = Look::default().render(&[Block::Table(table.clone())]);
    let styled = |(index, line): (usize, &str)| {
        Line::styled(line.to_owned(), if index == 0 { theme::STRONG } else { theme::PLAIN })
    };
    text.lines().enumerate().filter(|(_, line)| !line.is_empty()).map(styled).collect()
}

/// A limit is what the bars are tested against. Any other mark is a value to compare them with.
fn is_limit(mark: &Mark) -> bool {
    mark.role == Role::Chosen
}

/// Each row's name, its bar and its figure. The marks are drawn last, so that no bar ever hides one.
fn ranges(buffer: &mut Buffer, area: Rect, chart: &RangeChart) {
    let widest = |text: fn(&NamedRange) -> &str| {
        chart.rows.iter().map(|row| Span::raw(text(row)).width() as u16 + 1).max().unwrap_or(0)
    };
    let (left, right) = (widest(|row| &row.name), widest(|row| &row.figure));
    let top = area.y + u16::from(!chart.marks.is_empty());
    for (y, row) in (top..).zip(&chart.rows) {
        let place = Rect { y, height: 1, ..area };
        Line::raw(&row.name).render(place, buffer);
        Line::raw(&row.figure).right_aligned().render(place, buffer);
    }
    let Some(width) = area.width.checked_sub(left + right).filter(|&width| width >= NARROWEST_FIELD) else {
        return;
    };
    let field = Rect::new(area.x + left, top, width, chart.rows.len() as u16);
    let column = |value: f64| field.x + (chart.axis.place(value) * f64::from(width - 1)).round() as u16;
    let mut put =
        |x: u16, y: u16, symbol: char, style: Style| _ = buffer[(x, y)].set_char(symbol).set_style(style);
    for (y, row) in (top..).zip(&chart.rows) {
        let (Some(range), style) = (&row.range, theme::of_role(row.role)) else { continue };
        let (mut start, mut end) = (column(*range.start()), column(*range.end()));
        // A gap of a column shows that a bar leaves a limit out, however narrowly.
        for limit in chart.marks.iter().filter(|mark| is_limit(mark)) {
            if *range.start() > limit.value {
                start = start.max(column(limit.value) + 2).min(field.right() - 1);
                end = end.max(start);
            } else if *range.end() < limit.value {
                end = end.min(column(limit.value).saturating_sub(2)).max(field.x);
                start = start.min(end);
            }
        }
        (start..=end).for_each(|x| put(x, y, if chart.marks.is_empty() { '▆' } else { '━' }, style));
        if *range.start() < chart.axis.low {
            put(start, y, '←', style);
        }
        if *range.end() > chart.axis.high {
            put(end, y, '→', style);
        }
    }
    let symbol = |mark: &Mark| if is_limit(mark) { '│' } else { '◆' };
    for mark in &chart.marks {
        for (y, row) in (top..).zip(&chart.rows) {
            let crosses =
                is_limit(mark) && row.range.as_ref().is_some_and(|range| range.contains(&mark.value));
            put(column(mark.value), y, if crosses { '┼' } else { symbol(mark) }, theme::of_role(mark.role));
        }
    }
    let legend = chart.marks.iter().flat_map(|mark| {
        [
            Span::styled(symbol(mark).to_string(), theme::of_role(mark.role)),
            Span::raw(format!(" {}   ", mark.name)),
        ]
    });
    lines(
        buffer,
        Rect { height: top - area.y, ..area },
        [Line::from_iter([Span::styled("Key: ", theme::FAINT)].into_iter().chain(legend))],
    );
    plot::tick_labels(buffer, Rect { y: field.bottom(), height: 1, ..field }, &chart.axis);
    let name = Line::styled(format!(" {} → ", chart.axis.name), theme::FAINT);
    crate::app::base::widgets::footnote(buffer, area, name);
}
