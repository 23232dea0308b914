//! Line plots in Braille dots, with labelled axes.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};
use ratatui::text::Line;
use ratatui::widgets::Widget;
use ratatui::widgets::canvas::{self, Canvas};

use crate::tui::theme;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    Linear,
    Log,
    /// Linear within one unit of zero, and logarithmic beyond, either way.
    SignedLog,
}

pub struct Axis {
    scale: Scale,
    range: (f64, f64),
    /// The most wanted first. Those that would collide are left out.
    labels: Vec<(f64, String)>,
}

impl Axis {
    pub fn new(
        scale: Scale,
        range: (f64, f64),
        marks: impl IntoIterator<Item = f64>,
        label: impl Fn(f64) -> String,
    ) -> Self {
        let inside = marks.into_iter().filter(|mark| (range.0..=range.1).contains(mark));
        Self { scale, range, labels: inside.map(|mark| (mark, label(mark))).collect() }
    }

    /// Labelled at its ends, and at zero.
    pub fn linear(range: (f64, f64), label: impl Fn(f64) -> String) -> Self {
        Self::new(Scale::Linear, range, [range.1, range.0, 0.0], label)
    }

    /// Widened to whole decades, and labelled at each.
    pub fn decades((low, high): (f64, f64), label: impl Fn(f64) -> String) -> Self {
        let first = low.log10().floor().clamp(-30.0, 30.0) as i32;
        let last = (high.log10().ceil().clamp(-30.0, 30.0) as i32).max(first + 1);
        let marks = [last].into_iter().chain(first..last).map(|power| 10_f64.powi(power));
        Self::new(Scale::Log, (10_f64.powi(first), 10_f64.powi(last)), marks, label)
    }

    /// From 0 at the start of the range to 1 at its end.
    fn place(&self, value: f64) -> f64 {
        let bend = |value: f64| match self.scale {
            Scale::Linear => value,
            Scale::Log => value.max(f64::MIN_POSITIVE).ln(),
            Scale::SignedLog => value.asinh(),
        };
        let place = (bend(value) - bend(self.range.0)) / (bend(self.range.1) - bend(self.range.0));
        if place.is_nan() { 0.5 } else { place.clamp(0.0, 1.0) }
    }
}

/// The least and the greatest of some values.
pub fn span(values: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    values
        .into_iter()
        .filter(|value| value.is_finite())
        .map(|value| (value, value))
        .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

pub struct Plot {
    x: Axis,
    y: Axis,
    series: Vec<(Vec<(f64, f64)>, Style)>,
    marks: Vec<((f64, f64), Line<'static>)>,
}

impl Plot {
    pub fn new(x: Axis, y: Axis) -> Self {
        Self { x, y, series: Vec::new(), marks: Vec::new() }
    }

    /// Later lines lie over earlier ones.
    pub fn line(mut self, points: impl IntoIterator<Item = (f64, f64)>, style: Style) -> Self {
        let placed = points.into_iter().map(|(x, y)| (self.x.place(x), self.y.place(y))).collect();
        self.series.push((placed, style));
        self
    }

    /// Text that starts at a point.
    pub fn mark(mut self, (x, y): (f64, f64), text: &str, style: Style) -> Self {
        self.marks.push(((self.x.place(x), self.y.place(y)), Line::styled(text.to_owned(), style)));
        self
    }

    pub fn draw(self, buffer: &mut Buffer, area: Rect) {
        let margin = self.y.labels.iter().map(|label| label.1.chars().count() as u16 + 1).max().unwrap_or(0);
        let below = u16::from(!self.x.labels.is_empty() && area.height > 2);
        if area.width < margin + 4 || area.height == 0 {
            return;
        }
        let field =
            Rect { x: area.x + margin, width: area.width - margin, height: area.height - below, ..area };
        Canvas::default()
            .x_bounds([0.0, 1.0])
            .y_bounds([0.0, 1.0])
            .paint(|canvas| {
                for (points, style) in &self.series {
                    let color = style.fg.unwrap_or(Color::Reset);
                    for (from, to) in points.iter().zip(points.iter().skip(1).chain(points.last())) {
                        canvas.draw(&canvas::Line { x1: from.0, y1: from.1, x2: to.0, y2: to.1, color });
                    }
                }
            })
            .render(field, buffer);

        let row_of =
            |place: f64| field.y + ((1.0 - place) * f64::from(4 * field.height - 1)).round() as u16 / 4;
        let column_of = |place: f64, width: u16| {
            (field.x + (place * f64::from(2 * field.width - 1)).round() as u16 / 2)
                .min(field.right().saturating_sub(width))
                .max(field.x)
        };
        // The last mark has the first claim to its place, and another moves up a row or is left out.
        let mut placed: Vec<Rect> = Vec::new();
        for ((x, y), text) in self.marks.iter().rev() {
            let start = column_of(*x, text.width() as u16);
            let mut places =
                (field.y..=row_of(*y)).rev().take(2).map(|row| Rect::new(start, row, text.width() as u16, 1));
            if let Some(place) = places.find(|place| placed.iter().all(|other| !other.intersects(*place))) {
                buffer.set_line(start, place.y, text, field.right() - start);
                placed.push(place);
            }
        }
        let mut taken: Vec<u16> = Vec::new();
        for (value, text) in &self.y.labels {
            let row = row_of(self.y.place(*value));
            if taken.iter().all(|other| other.abs_diff(row) > u16::from(field.height > 5)) {
                taken.push(row);
                buffer.set_stringn(
                    area.x,
                    row,
                    format!("{text:>0$}", usize::from(margin - 1)),
                    margin.into(),
                    theme::FAINT,
                );
            }
        }
        let mut taken: Vec<(u16, u16)> = Vec::new();
        for (value, text) in self.x.labels.iter().filter(|_| below > 0) {
            let width = text.chars().count() as u16;
            let start = column_of(self.x.place(*value), 1)
                .saturating_sub(width / 2)
                .min(field.right().saturating_sub(width))
                .max(field.x);
            if taken.iter().all(|other| start > other.1 + 1 || start + width + 1 < other.0) {
                taken.push((start, start + width));
                buffer.set_stringn(start, field.bottom(), text, (field.right() - start).into(), theme::FAINT);
            }
        }
    }
}
