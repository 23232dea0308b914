//! A map of pairs: in half blocks of colour where the terminal has enough colours, and otherwise in shades of characters.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::{columns, lines};
use crate::app::base::canvas::Canvas;
use crate::app::base::heat_map::{Band, Boundary, Cell, HeatMap, Place, Reading, length_of};
use crate::app::base::palette::Palette;
use crate::app::base::theme;

/// Four digits and a space, for the number of a row's first CPU.
const WIDEST_ROW_LABEL: u16 = 5;
/// A gap, the colours, a gap, a label such as `-50.5 ns`, and a gap.
const LEGEND_WIDTH: u16 = 13;
const TALLEST_LEGEND: u16 = 17;
/// A cell this wide shows its figure.
const FIGURE_WIDTH: usize = 9;
/// A cell is stretched to at most this many times as wide as it is high, unless its figure needs more.
const MOST_STRETCH: usize = 2;
const SHADES: [char; 4] = ['░', '▒', '▓', '█'];

/// What lies in one column of characters, or in one row of blocks.
#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Band(usize),
    Line(Boundary),
}

fn blocks_per_row(palette: Palette) -> usize {
    if palette.has_colour_scales() { 2 } else { 1 }
}

/// How many bands and lines fit each way.
pub fn room(area: Rect, palette: Palette) -> usize {
    let down = usize::from(area.height.saturating_sub(1)) * blocks_per_row(palette);
    down.min(area.width.saturating_sub(WIDEST_ROW_LABEL + LEGEND_WIDTH).into())
}

/// The slots that are left for the bands once each line has one.
fn room_for_bands(bands: &[Band], room: usize) -> usize {
    room.saturating_sub(length_of(bands) - bands.len()).max(bands.len())
}

/// Shares `total` slots among the bands, as evenly as whole slots allow.
fn slots(bands: &[Band], total: usize) -> Vec<Slot> {
    let end_of = |count: usize| count * total / bands.len();
    let of_band = |(index, band): (usize, &Band)| {
        let own = std::iter::repeat_n(Slot::Band(index), end_of(index + 1) - end_of(index));
        band.line_before.map(Slot::Line).into_iter().chain(own)
    };
    bands.iter().enumerate().flat_map(of_band).collect()
}

struct Drawing<'a> {
    map: &'a HeatMap,
    palette: Palette,
    across: Vec<Slot>,
    down: Vec<Slot>,
    field: Rect,
}

/// With a `cursor`, returns the characters that can be clicked, each with the pair that it shows.
pub fn draw(canvas: &mut Canvas, area: Rect, map: &HeatMap, cursor: Option<Place>) -> Vec<(Rect, Place)> {
    let (palette, per_row) = (canvas.palette, blocks_per_row(canvas.palette));
    if room(area, palette) == 0 {
        return Vec::new();
    }
    let label_width =
        map.rows.iter().map(|band| band.first_cpu.to_string().len() as u16 + 1).max().unwrap_or(0);
    let (row_count, column_count) = (map.rows.len(), map.columns.len());
    let high = room_for_bands(&map.rows, usize::from(area.height - 1) * per_row);
    let widest = room_for_bands(&map.columns, (area.width - label_width - LEGEND_WIDTH).into());
    // A character is about twice as high as it is wide.
    let wide = widest.min(MOST_STRETCH * 2 * high / per_row).max(column_count);
    let has_figures = widest / column_count >= FIGURE_WIDTH && high / row_count >= per_row;
    let (across, down) = if has_figures {
        // Figures need whole rows, and look best in cells of one size.
        let cell_width = (wide / column_count).max(FIGURE_WIDTH);
        let cell_rows = (high / row_count / per_row).min(cell_width / 2);
        (slots(&map.columns, column_count * cell_width), slots(&map.rows, row_count * cell_rows * per_row))
    } else {
        (slots(&map.columns, wide / column_count * column_count), slots(&map.rows, high))
    };
    let field =
        Rect::new(area.x + label_width, area.y + 1, across.len() as u16, down.len().div_ceil(per_row) as u16)
            .intersection(area);

    let drawing = Drawing { map, palette, across, down, field };
    let targets = drawing.cells(canvas, cursor.is_some());
    drawing.labels(canvas, label_width);
    if has_figures {
        drawing.figures(canvas);
    }
    cursor.into_iter().for_each(|cursor| drawing.cursor(canvas, cursor));
    let beside = Rect {
        x: field.right(),
        width: area.right() - field.right(),
        height: area.height.min(TALLEST_LEGEND),
        ..area
    };
    let [_, legend, _] = columns(beside, [Length(1), Length(LEGEND_WIDTH - 1), Fill(1)]);
    drawing.legend(canvas, legend);
    targets
}

impl Drawing<'_> {
    fn index_at(&self, row: Option<&Slot>, column: Slot) -> Option<usize> {
        match (row?, column) {
            (Slot::Band(row), Slot::Band(column)) => Some(row * self.map.columns.len() + column),
            _ => None,
        }
    }

    fn colour_at(&self, level: f64) -> Color {
        let [red, green, blue] = self.map.colour(level);
        Color::Rgb(red, green, blue)
    }

    /// `None` leaves the background, where a CPU meets itself.
    fn colour(&self, row: Option<&Slot>, column: Slot) -> Option<Color> {
        if [*row?, column].contains(&Slot::Line(Boundary::Socket)) {
            return Some(theme::SOCKET_LINE);
        }
        let Some(index) = self.index_at(row, column) else { return Some(theme::CACHE_LINE) };
        match self.map.cells[index] {
            Cell::Unknown => Some(theme::UNKNOWN_CELL),
            cell => Some(self.colour_at(self.map.level(cell)?)),
        }
    }

    fn shade_at(&self, level: f64, is_proved: bool) -> (char, Style) {
        match self.map.reading {
            Reading::Latency => {
                (SHADES[((level * SHADES.len() as f64) as usize).min(SHADES.len() - 1)], theme::DATA)
            }
            Reading::Shift if !is_proved => (SHADES[0], theme::FAINT),
            Reading::Shift if level > 0.5 => ('+', theme::badge(theme::BAD)),
            Reading::Shift => ('-', theme::badge(theme::OTHER_DATA)),
        }
    }

    fn shade(&self, row: Slot, column: Slot) -> (char, Style) {
        match (self.index_at(Some(&row), column).map(|index| self.map.cells[index]), row, column) {
            (Some(Cell::Unknown), ..) => ('?', theme::DOUBTFUL),
            (Some(cell), ..) => self
                .map
                .level(cell)
                .map_or((' ', theme::PLAIN), |level| self.shade_at(level, cell.is_proved_shift())),
            (None, Slot::Line(Boundary::Socket), Slot::Line(Boundary::Socket)) => ('┼', theme::PLAIN),
            (None, Slot::Line(Boundary::Socket), _) => ('─', theme::PLAIN),
            (None, _, Slot::Line(Boundary::Socket)) => ('│', theme::PLAIN),
            _ => (' ', theme::PLAIN),
        }
    }

    fn cells(&self, canvas: &mut Canvas, can_be_clicked: bool) -> Vec<(Rect, Place)> {
        let mut targets = Vec::new();
        for (y, blocks) in
            (self.field.y..self.field.bottom()).zip(self.down.chunks(blocks_per_row(self.palette)))
        {
            for (x, &column) in (self.field.x..self.field.right()).zip(&self.across) {
                let (symbol, style) = match [0, 1].map(|half| self.colour(blocks.get(half), column)) {
                    _ if !self.palette.has_colour_scales() => self.shade(blocks[0], column),
                    [Some(upper), Some(lower)] if upper == lower => (' ', theme::PLAIN.bg(upper)),
                    [Some(upper), lower] => ('▀', theme::PLAIN.fg(upper).bg(lower.unwrap_or(Color::Reset))),
                    [None, Some(lower)] => ('▄', theme::PLAIN.fg(lower)),
                    [None, None] => (' ', theme::PLAIN),
                };
                canvas[(x, y)].set_char(symbol).set_style(style);
                if can_be_clicked
                    && let Some(index) = blocks.iter().find_map(|row| self.index_at(Some(row), column))
                {
                    targets.push((Rect::new(x, y, 1, 1), self.map.places[index]));
                }
            }
        }
        targets
    }

    /// The characters that a cell covers.
    fn area_of(&self, row: usize, column: usize) -> Rect {
        let ends = |slots: &[Slot], band| {
            let is_band = |slot: &Slot| *slot == Slot::Band(band);
            (
                slots.iter().position(is_band).unwrap_or(0) as u16,
                slots.iter().rposition(is_band).unwrap_or(0) as u16,
            )
        };
        let (per_row, (left, right), (top, bottom)) =
            (blocks_per_row(self.palette) as u16, ends(&self.across, column), ends(&self.down, row));
        let area = Rect::new(
            self.field.x + left,
            self.field.y + top / per_row,
            right - left + 1,
            bottom / per_row - top / per_row + 1,
        );
        area.intersection(self.field)
    }

    /// Numbers of CPUs, first for the bands that follow a line and then wherever there is room.
    fn labels(&self, canvas: &mut Canvas, label_width: u16) {
        let by_rank = |bands: &[Band]| {
            let mut order: Vec<usize> = (0..bands.len()).collect();
            order.sort_by_key(|&index| {
                (
                    index > 0,
                    std::cmp::Reverse((
                        bands[index].line_before.map(|line| line as u8),
                        index.trailing_zeros(),
                    )),
                )
            });
            order
        };
        let above = by_rank(&self.map.columns).into_iter().map(|column| {
            let (cell, text) = (self.area_of(0, column), self.map.columns[column].first_cpu.to_string());
            let inset = if usize::from(cell.width) >= FIGURE_WIDTH { cell.width / 2 } else { 0 };
            (Rect::new(cell.x + inset, self.field.y - 1, text.len() as u16 + 2, 1), text)
        });
        let beside = by_rank(&self.map.rows).into_iter().map(|row| {
            let (cell, text) = (self.area_of(row, 0), self.map.rows[row].first_cpu);
            let height = if self.map.rows.len() > self.field.height.into() { 2 } else { 1 };
            let place = Rect::new(
                self.field.x - label_width,
                cell.y + cell.height.saturating_sub(1) / 2,
                label_width,
                height,
            );
            (place, format!("{text:>0$}", usize::from(label_width - 1)))
        });
        let mut taken: Vec<Rect> = Vec::new();
        for (place, text) in above.chain(beside) {
            if place.right() <= self.field.right() + 3 && taken.iter().all(|other| !other.intersects(place)) {
                Span::styled(text, theme::FAINT).render(place, canvas);
                taken.push(place);
            }
        }
    }

    fn ink_on(&self, cell: Cell) -> Style {
        match self.map.level(cell).filter(|_| self.palette.has_colour_scales()) {
            Some(level) if self.map.is_light(level) => theme::INK_ON_LIGHT,
            Some(_) => theme::INK_ON_DARK,
            None if cell.is_proved_shift() => theme::PLAIN,
            None => theme::KEY,
        }
    }

    fn figures(&self, canvas: &mut Canvas) {
        for (index, &cell) in self.map.cells.iter().enumerate() {
            let Some(text) = self.map.figure(cell) else { continue };
            let area = self.area_of(index / self.map.columns.len(), index % self.map.columns.len());
            if text.chars().count() <= area.width.into() {
                // Among shades of characters, a figure needs space around it.
                let text =
                    if text.chars().count() + 4 <= area.width.into() { format!(" {text} ") } else { text };
                let middle = Rect {
                    y: area.y + area.height.saturating_sub(1) / 2,
                    height: area.height.min(1),
                    ..area
                };
                Line::from(Span::styled(text, self.ink_on(cell))).centered().render(middle, canvas);
            }
        }
    }

    fn cursor(&self, canvas: &mut Canvas, cursor: Place) {
        let band = |bands: &[Band], entry| bands.iter().position(|band| band.entries.contains(&entry));
        let Some((row, column)) =
            band(&self.map.rows, cursor.row).zip(band(&self.map.columns, cursor.column))
        else {
            return;
        };
        let area = self.area_of(row, column);
        let (left, right) = (
            Position::new(area.x, area.y + area.height.saturating_sub(1) / 2),
            area.right().saturating_sub(1),
        );
        let marks = if area.width > 1 {
            vec![(left, '['), (Position { x: right, ..left }, ']')]
        } else {
            vec![(left, '┼')]
        };
        for (position, symbol) in marks.into_iter().filter(|_| !area.is_empty()) {
            canvas[position].reset();
            canvas[position].set_char(symbol).set_style(theme::badge(theme::KEY));
        }
    }

    fn legend(&self, canvas: &mut Canvas, area: Rect) {
        let entry = |(symbol, style): (char, Style), text: String| {
            Line::from_iter([
                Span::styled(symbol.to_string().repeat(2), style),
                Span::raw(format!(" {text}")),
            ])
        };
        let unknown =
            self.map.cells.contains(&Cell::Unknown).then(|| match self.palette.has_colour_scales() {
                true => entry((' ', theme::PLAIN.bg(theme::UNKNOWN_CELL)), "unknown".into()),
                false => entry(('?', theme::DOUBTFUL), "unknown".into()),
            });
        let (scale, unit) = (&self.map.scale, self.map.unit);
        let entries: Vec<Line> = match self.map.reading {
            _ if self.palette.has_colour_scales() => {
                self.colour_legend(area.height.saturating_sub(unknown.is_some().into()))
            }
            Reading::Shift => [(1.0, true, "ahead"), (0.5, false, "agree"), (0.0, true, "behind")]
                .map(|(level, is_proved, name)| entry(self.shade_at(level, is_proved), name.into()))
                .into(),
            Reading::Latency => (1..=SHADES.len())
                .rev()
                .map(|step| {
                    (step, scale.low * (scale.high / scale.low).powf(step as f64 / SHADES.len() as f64))
                })
                .map(|(step, most)| entry((SHADES[step - 1], theme::DATA), unit.label(most)))
                .collect(),
        };
        lines(canvas, area, entries.into_iter().chain(unknown));
    }

    fn colour_legend(&self, rows: u16) -> Vec<Line<'static>> {
        // An odd number of rows gives zero a row of its own.
        let last = f64::from(rows.saturating_sub(1).max(2) & !1);
        let mut labels = vec![""; last as usize + 1];
        for tick in &self.map.scale.ticks {
            let row = ((1.0 - self.map.scale.place(tick.value)) * last).round() as usize;
            let reach = usize::from(rows > 7);
            if labels[row.saturating_sub(reach)..]
                .iter()
                .take(reach + 1 + reach.min(row))
                .all(|label| label.is_empty())
            {
                labels[row] = &tick.label;
            }
        }
        let line = |(row, label): (usize, &str)| {
            let [upper, lower] =
                [-0.25, 0.25].map(|half| self.colour_at((1.0 - (row as f64 + half) / last).clamp(0.0, 1.0)));
            Line::from_iter([
                Span::styled("▀▀", theme::PLAIN.fg(upper).bg(lower)),
                Span::raw(format!(" {label}")),
            ])
        };
        labels.into_iter().enumerate().map(line).collect()
    }
}
