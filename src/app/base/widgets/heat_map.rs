//! A map of pairs: in half blocks of colour where the terminal has enough colours, and otherwise in shades of characters.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::{columns, lines};
use crate::app::base::canvas::Canvas;
use crate::app::base::heat_map::{Band, Boundary, Cell, HeatMap, Place, Reading, length_of, sockets_of};
use crate::app::base::palette::Palette;
use crate::app::base::theme;

/// For `s1 c8-11` and a space.
const WIDEST_ROW_LABEL: u16 = 9;
/// From this height on, the sockets have a row of labels above that of the chiplets or CPUs, and not in its place.
const HEIGHT_FOR_TWO_LABEL_ROWS: u16 = 20;
/// A gap, the colours, a gap, a label such as `-50.5 ns`, and a gap.
const LEGEND_WIDTH: u16 = 13;
const TALLEST_LEGEND: u16 = 17;
/// A cell this wide shows its figure.
const FIGURE_WIDTH: usize = 9;
/// A cell with a figure is stretched to at most this many times as wide as it is high, unless that needs more.
const MOST_STRETCH: usize = 2;
const SHADES: [char; 4] = ['░', '▒', '▓', '█'];

/// What lies in one column of characters, or in one row of blocks.
#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Band(usize),
    /// Between two sockets.
    Line,
}

fn blocks_per_row(palette: Palette) -> usize {
    if palette.has_colour_scales() { 2 } else { 1 }
}

fn label_rows(area: Rect) -> u16 {
    1 + u16::from(area.height >= HEIGHT_FOR_TWO_LABEL_ROWS)
}

/// How many bands and lines fit down and across.
pub fn room(area: Rect, palette: Palette) -> [usize; 2] {
    let down = usize::from(area.height.saturating_sub(label_rows(area))) * blocks_per_row(palette);
    [down, area.width.saturating_sub(WIDEST_ROW_LABEL + LEGEND_WIDTH).into()]
}

/// The slots that are left for the bands once each line has one.
fn room_for_bands(bands: &[Band], room: usize) -> usize {
    room.saturating_sub(length_of(bands) - bands.len()).max(bands.len())
}

/// Shares `total` slots among the bands, as evenly as whole slots allow. A line fills a character of `per_character`.
fn slots(bands: &[Band], total: usize, per_character: usize) -> Vec<Slot> {
    let mut slots = Vec::new();
    for (index, band) in bands.iter().enumerate() {
        if let Some(&last) = slots.last().filter(|_| band.line_before == Some(Boundary::Socket)) {
            slots.resize(slots.len().next_multiple_of(per_character), last);
            slots.resize(slots.len() + per_character, Slot::Line);
        }
        let end_of = |count: usize| count * total / bands.len();
        slots.resize(slots.len() + end_of(index + 1) - end_of(index), Slot::Band(index));
    }
    slots
}

/// A socket is named in the first of its rows.
fn row_label(bands: &[Band], index: usize) -> String {
    let Band { label, socket, .. } = &bands[index];
    match socket {
        Some(socket) if index == 0 || bands[index - 1].socket != Some(*socket) => {
            format!("s{socket} {label}")
        }
        _ => label.clone(),
    }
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
    if room(area, palette).contains(&0) {
        return Vec::new();
    }
    let label_width = (0..map.rows.len())
        .map(|row| row_label(&map.rows, row).len() as u16 + 1)
        .max()
        .unwrap_or(0)
        .min(WIDEST_ROW_LABEL);
    let top = if sockets_of(&map.columns).is_empty() { 1 } else { label_rows(area) };
    let (row_count, column_count) = (map.rows.len(), map.columns.len());
    let high = room_for_bands(&map.rows, usize::from(area.height - top) * per_row);
    let widest = room_for_bands(&map.columns, (area.width - label_width - LEGEND_WIDTH).into());
    // A character is about twice as high as it is wide.
    let wide = widest.min(MOST_STRETCH * 2 * high / per_row).max(column_count);
    let has_figures = widest / column_count >= FIGURE_WIDTH && high / row_count >= per_row;
    let (across, down) = if has_figures {
        // Figures need whole rows, and look best in cells of one size.
        let cell_width = (wide / column_count).max(FIGURE_WIDTH);
        let cell_rows = (high / row_count / per_row).min(cell_width / 2);
        (
            slots(&map.columns, column_count * cell_width, 1),
            slots(&map.rows, row_count * cell_rows * per_row, per_row),
        )
    } else {
        (slots(&map.columns, widest, 1), slots(&map.rows, high, per_row))
    };
    let field = Rect::new(
        area.x + label_width,
        area.y + top,
        across.len() as u16,
        down.len().div_ceil(per_row) as u16,
    )
    .intersection(area);

    let drawing = Drawing { map, palette, across, down, field };
    let targets = drawing.cells(canvas, cursor.is_some());
    drawing.labels(canvas, area);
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
        match self.map.cells[self.index_at(row, column)?] {
            Cell::Unknown => Some(theme::UNKNOWN_CELL),
            cell => Some(self.colour_at(self.map.level(cell)?)),
        }
    }

    fn shade_at(&self, level: f64, stands_out: bool) -> (char, Style) {
        match self.map.reading {
            Reading::Latency => {
                (SHADES[((level * SHADES.len() as f64) as usize).min(SHADES.len() - 1)], theme::DATA)
            }
            _ if !stands_out => (SHADES[0], theme::FAINT),
            _ if level > 0.5 => ('+', theme::badge(theme::BAD)),
            _ => ('-', theme::badge(theme::OTHER_DATA)),
        }
    }

    fn shade(&self, row: Slot, column: Slot) -> (char, Style) {
        match (self.index_at(Some(&row), column).map(|index| self.map.cells[index]), row, column) {
            (Some(Cell::Unknown), ..) => ('?', theme::DOUBTFUL),
            (Some(cell), ..) => self
                .map
                .level(cell)
                .map_or((' ', theme::PLAIN), |level| self.shade_at(level, cell.stands_out())),
            (None, Slot::Line, Slot::Line) => ('┼', theme::FAINT),
            (None, Slot::Line, _) => ('─', theme::FAINT),
            (None, ..) => ('│', theme::FAINT),
        }
    }

    fn cells(&self, canvas: &mut Canvas, can_be_clicked: bool) -> Vec<(Rect, Place)> {
        let mut targets = Vec::new();
        for (y, blocks) in
            (self.field.y..self.field.bottom()).zip(self.down.chunks(blocks_per_row(self.palette)))
        {
            for (x, &column) in (self.field.x..self.field.right()).zip(&self.across) {
                let (symbol, style) = match [0, 1].map(|half| self.colour(blocks.get(half), column)) {
                    _ if !self.palette.has_colour_scales() || [blocks[0], column].contains(&Slot::Line) => {
                        self.shade(blocks[0], column)
                    }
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

    /// The sockets, and the chiplets or CPUs: first for the bands that begin a socket, and then wherever there is room.
    fn labels(&self, canvas: &mut Canvas, area: Rect) {
        let (label_width, sockets) = (self.field.x - area.x, sockets_of(&self.map.columns));
        for (socket, bands) in &sockets {
            let span = self.area_of(0, bands.start).union(self.area_of(0, bands.end - 1));
            let name = if span.width > 8 { format!("socket {socket}") } else { format!("s{socket}") };
            Line::raw(name).centered().render(Rect { y: area.y, height: 1, ..span }, canvas);
        }
        let has_row_above = sockets.is_empty() || self.field.y - area.y > 1;
        let by_rank = |bands: &[Band]| {
            let mut order: Vec<usize> =
                (0..bands.len()).filter(|&index| !bands[index].label.is_empty()).collect();
            tiny_sort::stable::sort_by_key(&mut order, |&index| {
                (
                    index > 0 && bands[index - 1].socket == bands[index].socket,
                    std::cmp::Reverse(if bands[index].label.starts_with('c') {
                        0
                    } else {
                        index.trailing_zeros()
                    }),
                )
            });
            order
        };
        let above = by_rank(&self.map.columns).into_iter().filter(|_| has_row_above).map(|column| {
            let (cell, text) = (self.area_of(0, column), self.map.columns[column].label.clone());
            let inset = if usize::from(cell.width) >= FIGURE_WIDTH { cell.width / 2 } else { 0 };
            (Rect::new(cell.x + inset, self.field.y - 1, text.len() as u16 + 1, 1), text)
        });
        // Two bands can share a row of characters, which is then named after the one that stands out.
        let mut rows = by_rank(&self.map.rows);
        let cells_of = |row: usize| &self.map.cells[row * self.map.columns.len()..][..self.map.columns.len()];
        tiny_sort::stable::sort_by_key(&mut rows, |&row| {
            2 * cells_of(row).iter().filter(|cell| cell.stands_out()).count() <= self.map.columns.len()
        });
        let beside = rows.into_iter().map(|row| {
            let (cell, text) = (self.area_of(row, 0), row_label(&self.map.rows, row));
            let place = Rect::new(
                self.field.x - label_width,
                cell.y + cell.height.saturating_sub(1) / 2,
                label_width,
                1,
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
            Reading::Shift | Reading::Estimate => {
                [(1.0, true, "ahead"), (0.5, false, "agree"), (0.0, true, "behind")]
                    .map(|(level, is_proved, name)| entry(self.shade_at(level, is_proved), name.into()))
                    .into()
            }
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
