//! Charts in Braille dots and blocks, with labelled axes.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use ratatui::widgets::canvas::{self as dots, Painter};

use super::{ROOM_AROUND_TITLE, empty_panel, lines, panel, shortened};
use crate::app::base::canvas::Canvas;
use crate::app::base::chart::{Axis, Bar, Chart, Layer, Range, Shape, Tick};
use crate::app::base::theme;

/// A Braille character has this many dots across and down.
const DOTS_ACROSS: u16 = 2;
const DOTS_DOWN: u16 = 4;
/// From this height on, the x axis gets a row for its line as well as one for its labels.
const LEAST_HEIGHT_FOR_AXIS_LINE: u16 = 9;

/// Draws a chart in a frame, with its title and its legend above and the names of its axes below.
pub fn framed(canvas: &mut Canvas, area: Rect, chart: Chart) {
    framed_with_field(canvas, area, chart);
}

/// As [`framed`]. Returns the area inside the axes.
pub fn framed_with_field(canvas: &mut Canvas, area: Rect, chart: Chart) -> Rect {
    // What follows a colon is a figure, which must not be cut off.
    let is_too_long = chart.title.chars().count() + ROOM_AROUND_TITLE > area.width.into();
    let inner = match chart.title.split_once(": ") {
        Some((name, figure)) if is_too_long => {
            let inner = panel(canvas, area, name);
            lines(canvas, inner, [Line::raw(shortened(figure, inner.width.into()))])
        }
        _ => panel(canvas, area, &chart.title),
    };
    let entries = chart.legend.iter().flat_map(|entry| {
        [
            Span::styled(" ━", theme::of_role(entry.role)),
            Span::styled(format!(" {} ", entry.name), theme::KEY.not_bold()),
        ]
    });
    let legend = Line::from_iter(entries).right_aligned();
    if legend.width() + chart.title.chars().count() + 2 <= inner.width.into() && !area.is_empty() {
        legend.render(Rect { y: area.y, height: 1, ..inner }, canvas);
    } else if legend.width() > 0 && legend.width() <= inner.width.into() && !inner.is_empty() {
        // A chart cannot be read without its legend, so that takes the place of the axes' names.
        legend.render(Rect { y: inner.bottom(), height: 1, ..inner }, canvas);
        return Plot::of(chart).draw(canvas, inner, None);
    }
    name_axes(canvas, inner, &chart);
    Plot::of(chart).draw(canvas, inner, None)
}

/// As [`framed`]. Without a chart, a panel with this title says why there is none.
pub fn framed_or_empty(canvas: &mut Canvas, area: Rect, chart: Option<Chart>, title: &str, why: &str) {
    match chart {
        Some(chart) => framed(canvas, area, chart),
        None => empty_panel(canvas, area, title, why),
    }
}

/// Draws a chart in the lower part of a panel. The names of its axes go on the panel's frame.
pub fn unframed(canvas: &mut Canvas, area: Rect, chart: Chart) {
    name_axes(canvas, area, &chart);
    Plot::of(chart).draw(canvas, area, None);
}

/// One of several charts above one x axis, which is not drawn. All of them leave the same `margin` for their labels.
pub fn lane(canvas: &mut Canvas, area: Rect, mut chart: Chart, margin: u16) {
    chart.x.ticks.clear();
    Plot::of(chart).draw(canvas, area, Some(margin));
}

/// The column of `field` in which a chart draws a value.
pub fn column_of(field: Rect, axis: &Axis, value: f64) -> u16 {
    Placer { x: axis, y: axis, field }.column(value)
}

fn name_axes(canvas: &mut Canvas, area: Rect, chart: &Chart) {
    let (x_name, y_name) = (format!(" {} → ", chart.x.name), format!(" ↑ {} ", chart.y.name));
    let names_width = x_name.chars().count() + y_name.chars().count();
    if !area.is_empty() {
        let frame = Rect { y: area.bottom(), height: 1, ..area }.intersection(canvas.area);
        Line::from(Span::styled(x_name, theme::FAINT)).right_aligned().render(frame, canvas);
        if names_width <= area.width.into() {
            Span::styled(y_name, theme::FAINT).render(frame, canvas);
        }
    }
}

struct Plot {
    x: Axis,
    y: Axis,
    layers: Vec<Layer>,
}

impl Plot {
    fn of(chart: Chart) -> Self {
        Self { x: chart.x, y: chart.y, layers: chart.layers }
    }

    /// Returns the area inside the axes.
    fn draw(self, buffer: &mut Buffer, area: Rect, margin: Option<u16>) -> Rect {
        let widest_label = self.y.ticks.iter().map(|tick| tick.label.chars().count() as u16 + 1).max();
        let margin = margin.or(widest_label).unwrap_or(0);
        let below = match area.height {
            _ if self.x.ticks.is_empty() => 0,
            ..=2 => 0,
            3..LEAST_HEIGHT_FOR_AXIS_LINE => 1,
            _ => 2,
        };
        if area.width < margin + 4 || area.height == 0 {
            return Rect::ZERO;
        }
        let field =
            Rect { x: area.x + margin, width: area.width - margin, height: area.height - below, ..area };
        let placer = Placer { x: &self.x, y: &self.y, field };
        self.draw_dots(buffer, placer);
        for layer in &self.layers {
            let style = theme::of_role(layer.role);
            match &layer.shape {
                Shape::Bars(bars) => placer.draw_bars(buffer, bars, style),
                Shape::Upright { x, .. } => placer.draw_upright(buffer, *x, style),
                Shape::Level { y } => placer.draw_level(buffer, *y, style),
                Shape::Dot(at) => {
                    _ = buffer[(placer.column(at.x), placer.row(at.y))].set_char('●').set_style(style)
                }
                Shape::Line(_) | Shape::Band(_) | Shape::Label { .. } => {}
            }
        }
        self.draw_texts(buffer, placer);
        placer.draw_y_axis(buffer, margin);
        placer.draw_x_axis(buffer, below);
        field
    }

    fn draw_dots(&self, buffer: &mut Buffer, placer: Placer) {
        let colour = |style: Style| style.fg.unwrap_or(Color::Reset);
        let paint = |dotted: &mut dots::Context| {
            for layer in &self.layers {
                let style = theme::of_role(layer.role);
                match &layer.shape {
                    Shape::Line(points) => {
                        for (from, to) in points.iter().zip(points.iter().skip(1).chain(points.last())) {
                            let (x1, y1, x2, y2) = (
                                self.x.place(from.x),
                                self.y.place(from.y),
                                self.x.place(to.x),
                                self.y.place(to.y),
                            );
                            dotted.draw(&dots::Line { x1, y1, x2, y2, color: colour(style) });
                        }
                    }
                    Shape::Band(ranges) => dotted.draw(&Band { ranges, placer, colour: colour(style) }),
                    _ => {}
                }
            }
        };
        dots::Canvas::default()
            .x_bounds([0.0, 1.0])
            .y_bounds([0.0, 1.0])
            .paint(paint)
            .render(placer.field, buffer);
    }

    /// The last text has the first claim to its place. Another moves by a row, or is left out.
    fn draw_texts(&self, buffer: &mut Buffer, placer: Placer) {
        let (field, mut taken) = (placer.field, Vec::<Rect>::new());
        for layer in self.layers.iter().rev() {
            let (column, rows, text) = match &layer.shape {
                Shape::Label { at, text } => {
                    let row = placer.row(at.y);
                    (placer.column(at.x), [row, row.saturating_sub(1)], text)
                }
                Shape::Upright { x, text } => (placer.column(*x), [field.y, field.y + 1], text),
                _ => continue,
            };
            let width = (text.chars().count() as u16).min(field.width);
            let places = rows.map(|row| Rect::new(column.min(field.right() - width), row, width, 1));
            let is_free = |place: &Rect| {
                field.intersects(*place) && taken.iter().all(|other| !other.intersects(*place))
            };
            if let Some(place) = places.into_iter().find(is_free) {
                Span::styled(text, theme::of_role(layer.role)).render(place, buffer);
                // With a space on each side, so that the marks 2 and 3 do not read as 23.
                taken.push(Rect { x: place.x.saturating_sub(1), width: width + 2, ..place });
            }
        }
    }
}

/// Turns values into places on the screen.
#[derive(Clone, Copy)]
struct Placer<'a> {
    x: &'a Axis,
    y: &'a Axis,
    /// The area inside the axes.
    field: Rect,
}

impl Placer<'_> {
    fn dot_across(self, x: f64) -> u16 {
        (self.x.place(x) * f64::from(DOTS_ACROSS * self.field.width - 1)).round() as u16
    }

    fn dot_down(self, y: f64) -> u16 {
        ((1.0 - self.y.place(y)) * f64::from(DOTS_DOWN * self.field.height - 1)).round() as u16
    }

    fn column(self, x: f64) -> u16 {
        self.field.x + self.dot_across(x) / DOTS_ACROSS
    }

    fn row(self, y: f64) -> u16 {
        self.field.y + self.dot_down(y) / DOTS_DOWN
    }

    /// In eighths of a row. No bar above zero is hidden, and of bars that share a column the tallest shows.
    fn draw_bars(self, buffer: &mut Buffer, bars: &[Bar], style: Style) {
        let mut heights = vec![0; self.field.width.into()];
        for bar in bars.iter().filter(|bar| bar.height > 0.0) {
            let eighths =
                (self.y.place(bar.height) * 8.0 * f64::from(self.field.height)).ceil().max(1.0) as u16;
            let first = self.column(bar.from);
            for column in first..self.column(bar.to).max(first + 1) {
                let height = &mut heights[usize::from(column - self.field.x)];
                *height = eighths.max(*height);
            }
        }
        for (column, eighths) in (self.field.x..).zip(heights) {
            for level in 0..eighths.div_ceil(8) {
                let symbol =
                    ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][usize::from((eighths - 8 * level).min(8)) - 1];
                buffer[(column, self.field.bottom() - 1 - level)].set_char(symbol).set_style(style);
            }
        }
    }

    /// A rule lies behind the data.
    fn draw_rule(self, buffer: &mut Buffer, area: Rect, symbol: char, style: Style) {
        for position in area.positions() {
            if buffer[position].symbol() == " " {
                buffer[position].set_char(symbol).set_style(style);
            }
        }
    }

    fn draw_upright(self, buffer: &mut Buffer, x: f64, style: Style) {
        self.draw_rule(buffer, Rect { x: self.column(x), width: 1, ..self.field }, '┊', style);
    }

    fn draw_level(self, buffer: &mut Buffer, y: f64, style: Style) {
        self.draw_rule(buffer, Rect { y: self.row(y), height: 1, ..self.field }, '┄', style);
    }

    fn draw_y_axis(self, buffer: &mut Buffer, margin: u16) {
        let field = self.field;
        if margin == 0 {
            return;
        }
        for row in field.y..field.bottom() {
            buffer[(field.x - 1, row)].set_char('│').set_style(theme::FAINT);
        }
        let collide = |row: &u16, other: &u16| row.abs_diff(*other) <= u16::from(field.height > 5);
        for (row, Tick { label, .. }) in self.y.fitting_ticks(|tick| Some(self.row(tick.value)), collide) {
            let place = Rect::new(field.x - margin, row, margin, 1);
            Line::styled(format!("{label}┤"), theme::FAINT).right_aligned().render(place, buffer);
        }
    }

    fn draw_x_axis(self, buffer: &mut Buffer, rows: u16) {
        let field = self.field;
        let line = Rect { y: field.bottom(), height: u16::from(rows > 1), ..field };
        self.draw_rule(buffer, line, '─', theme::FAINT);
        let ticked = tick_labels(buffer, Rect { y: line.bottom(), height: rows.min(1), ..field }, self.x);
        if !line.is_empty() {
            ticked.into_iter().for_each(|column| _ = buffer[(column, line.y)].set_char('┬'));
            if !self.y.ticks.is_empty() {
                buffer[(field.x - 1, line.y)].set_char('└').set_style(theme::FAINT);
            }
        }
    }
}

/// Writes those labels of an axis that fit along a row, and returns the columns that they stand for.
pub fn tick_labels(buffer: &mut Buffer, row: Rect, axis: &Axis) -> Vec<u16> {
    if row.is_empty() {
        return Vec::new();
    }
    let column = |tick: &Tick| column_of(row, axis, tick.value);
    let place = |tick: &Tick| {
        let width = tick.label.chars().count() as u16;
        let start = column(tick).saturating_sub(width / 2).min(row.right().saturating_sub(width)).max(row.x);
        (width <= row.width).then(|| Rect::new(start, row.y, width, 1))
    };
    let collide = |place: &Rect, other: &Rect| {
        other.intersects(Rect { x: place.x.saturating_sub(2), width: place.width + 4, ..*place })
    };
    let drawn = axis.fitting_ticks(place, collide);
    drawn.iter().for_each(|(place, tick)| Span::styled(&tick.label, theme::FAINT).render(*place, buffer));
    drawn.iter().map(|(_, tick)| column(tick)).collect()
}

struct Band<'a> {
    ranges: &'a [Range],
    placer: Placer<'a>,
    colour: Color,
}

impl dots::Shape for Band<'_> {
    /// Ranges that fall in one column of dots all show, so a spike is never lost.
    fn draw(&self, painter: &mut Painter) {
        let (ranges, placer) = (self.ranges, self.placer);
        let edges = |range: &Range| [range.high, range.low].map(|y| f64::from(placer.dot_down(y)));
        let mut before: Option<[usize; 2]> = None;
        for (from, to) in ranges.iter().zip(ranges.iter().skip(1).chain(ranges.last())) {
            let (first, last, start, end) =
                (placer.dot_across(from.x), placer.dot_across(to.x), edges(from), edges(to));
            for across in first..last.max(first + 1) {
                let share = f64::from(across - first) / f64::from(last.saturating_sub(first).max(1));
                let [top, bottom] =
                    [0, 1].map(|edge| (start[edge] + share * (end[edge] - start[edge])).round() as usize);
                // Each column touches the one before, so that a steep part has no holes.
                let [top_before, bottom_before] = before.replace([top, bottom]).unwrap_or([top, bottom]);
                for down in
                    top.min(bottom).min(bottom_before + 1)..=bottom.max(top).max(top_before.saturating_sub(1))
                {
                    painter.paint(across.into(), down, self.colour);
                }
            }
        }
    }
}
