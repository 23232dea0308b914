//! Figures as SVG. Colours come from the page's style sheet, so that they follow its light and dark looks.

use std::collections::BTreeMap;

use maud::{Markup, html};

use crate::app::base::chart::{Axis, Chart, Layer, Point, RangeChart, Role, Shape, Tick};
use crate::app::base::figure::Figure;
use crate::app::base::heat_map::{Band, Boundary, Cell, HeatMap, Reading, sockets_of};
use crate::input::text::printable;

/// The size of a figure, in the units of its drawing. At full size a unit is about a pixel.
const WIDTH: f64 = 520.0;
const CHART_HEIGHT: f64 = 250.0;
/// The room that a character and a line of the style sheet's font take.
const CHARACTER: f64 = 6.6;
const LINE: f64 = 16.0;
const LEAST_CELL_FOR_FIGURE: f64 = 9.0 * CHARACTER;
const MAP_SIDE: f64 = 384.0;
/// A heat map has this many colours. Cells of one colour share one path, which keeps the page small.
const MAP_COLOURS: u8 = 49;

/// The area inside the axes.
#[derive(Clone, Copy)]
struct Field {
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
}

impl Field {
    fn across(self, axis: &Axis, value: f64) -> f64 {
        tenths(self.left + axis.place(value) * (self.right - self.left))
    }

    fn down(self, axis: &Axis, value: f64) -> f64 {
        tenths(self.bottom - axis.place(value) * (self.bottom - self.top))
    }
}

fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

fn width_of(text: &str) -> f64 {
    tenths(text.trim().chars().count() as f64 * CHARACTER)
}

fn widest<'a>(texts: impl Iterator<Item = &'a String>) -> f64 {
    texts.map(|text| width_of(text)).fold(0.0, f64::max)
}

fn class(role: Role) -> &'static str {
    match role {
        Role::Data => "data",
        Role::OtherData => "other",
        Role::Reference => "reference",
        Role::Chosen => "chosen",
        Role::Good => "pass",
        Role::Doubtful => "warn",
        Role::Bad => "fail",
    }
}

pub fn figure(figure: &Figure) -> Markup {
    match figure {
        Figure::Chart(found) => chart(found),
        Figure::Ranges(found) => ranges(found),
        Figure::HeatMap(found) => heat_map(found),
    }
}

fn framed(title: &str, legend: Markup, height: f64, drawing: Markup) -> Markup {
    html! {
        figure {
            figcaption { (printable(title)) (legend) }
            svg viewBox={ "0 0 " (WIDTH) " " (height) } role="img" aria-label=(printable(title)) { (drawing) }
        }
    }
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> Markup {
    html! { text x=(tenths(x)) y=(tenths(y)) text-anchor=(anchor) { (printable(words)) } }
}

/// The ticks that leave each other `room`, each with its place. Earlier ticks take priority.
fn fitting(axis: &Axis, place: impl Fn(f64) -> f64, room: impl Fn(&Tick) -> f64) -> Vec<(f64, &Tick)> {
    let kept = axis.fitting_ticks(
        |tick| Some((place(tick.value), room(tick))),
        |&(at, room), &(other_at, other_room)| (at - other_at).abs() < room.midpoint(other_room),
    );
    kept.into_iter().map(|((at, _), tick)| (at, tick)).collect()
}

fn x_axis(field: Field, axis: &Axis) -> Markup {
    let ticks =
        fitting(axis, |value| field.across(axis, value), |tick| width_of(&tick.label) + 3.0 * CHARACTER);
    html! {
        @for (x, tick) in ticks {
            path.grid d={ "M" (x) " " (field.top) "V" (field.bottom) } {}
            (text(x.min(WIDTH - width_of(&tick.label) / 2.0), field.bottom + LINE, "middle", &tick.label))
        }
        (text(field.right, field.bottom + 2.0 * LINE, "end", &format!("{} →", axis.name)))
    }
}

fn chart(chart: &Chart) -> Markup {
    let left = widest(chart.y.ticks.iter().map(|tick| &tick.label)) + CHARACTER;
    let field = Field {
        left: tenths(left),
        right: WIDTH - CHARACTER,
        top: 1.5 * LINE,
        bottom: CHART_HEIGHT - 2.5 * LINE,
    };
    let legend =
        html! { @for entry in &chart.legend { span.(class(entry.role)) { "━ " (printable(&entry.name)) } } };
    let mut taken = Vec::new();
    let drawing = html! {
        @for (y, tick) in fitting(&chart.y, |value| field.down(&chart.y, value), |_| 1.5 * LINE) {
            path.grid d={ "M" (field.left) " " (y) "H" (field.right) } {}
            (text(field.left - CHARACTER / 2.0, y + LINE / 4.0, "end", &tick.label))
        }
        (text(0.0, 0.75 * LINE, "start", &format!("↑ {}", chart.y.name)))
        (x_axis(field, &chart.x))
        @for layer in &chart.layers { g.(class(layer.role)) { (shape(field, chart, layer, &mut taken)) } }
    };
    framed(&chart.title, legend, CHART_HEIGHT, drawing)
}

/// Text that starts near a point. It moves inside the field, and down from the areas that other texts have `taken`.
fn note(field: Field, x: f64, y: f64, words: &str, taken: &mut Vec<Field>) -> Markup {
    let left = (x + CHARACTER / 2.0).min(field.right - width_of(words));
    let mut area = Field { left, right: left + width_of(words), top: y - LINE, bottom: y };
    let overlap = |a: Field, b: Field| {
        a.left < b.right && b.left < a.right && a.top < b.bottom - 1.0 && b.top < a.bottom - 1.0
    };
    while taken.iter().any(|&other| overlap(other, area)) {
        area = Field { top: area.bottom, bottom: area.bottom + LINE, ..area };
    }
    taken.push(area);
    html! { g.note { (text(area.left, area.bottom - LINE / 4.0, "start", words)) } }
}

fn shape(field: Field, chart: &Chart, layer: &Layer, taken: &mut Vec<Field>) -> Markup {
    let (across, down) = (|x| field.across(&chart.x, x), |y| field.down(&chart.y, y));
    let listed = |points: &[Point]| {
        points.iter().map(|point| format!("{},{} ", across(point.x), down(point.y))).collect::<String>()
    };
    html! {
        @match &layer.shape {
            Shape::Line(points) => polyline points=(listed(points)) {},
            Shape::Band(ranges) => {
                @let highs = ranges.iter().map(|range| Point { x: range.x, y: range.high });
                @let lows = ranges.iter().rev().map(|range| Point { x: range.x, y: range.low });
                polygon points=(listed(&highs.chain(lows).collect::<Vec<_>>())) {}
            },
            Shape::Bars(bars) => @for bar in bars.iter().filter(|bar| bar.height > 0.0) {
                @let top = down(bar.height).min(field.bottom - 1.0);
                rect x=(across(bar.from)) y=(top) width=(tenths(across(bar.to) - across(bar.from)).max(1.0)) height=(tenths(field.bottom - top)) {}
            },
            Shape::Dot(at) => circle cx=(across(at.x)) cy=(down(at.y)) r="4" {},
            Shape::Label { at, text } => (note(field, across(at.x), down(at.y), text, taken)),
            Shape::Upright { x, text } => {
                path.rule d={ "M" (across(*x)) " " (field.top) "V" (field.bottom) } {}
                (note(field, across(*x), field.top + LINE, text, taken))
            },
            Shape::Level { y } => path.rule d={ "M" (field.left) " " (down(*y)) "H" (field.right) } {},
        }
    }
}

fn ranges(chart: &RangeChart) -> Markup {
    let figures: Vec<String> =
        chart.rows.iter().map(|row| format!("{} {}", row.figure, row.remark)).collect();
    let field = Field {
        left: tenths(widest(chart.rows.iter().map(|row| &row.name)) + CHARACTER),
        right: tenths(WIDTH - widest(figures.iter()) - CHARACTER),
        top: 0.0,
        bottom: LINE * (chart.rows.len() as f64 + 0.5),
    };
    let drawing = html! {
        (x_axis(field, &chart.axis))
        @for (index, row) in chart.rows.iter().enumerate() {
            @let baseline = LINE * (index + 1) as f64;
            (text(0.0, baseline, "start", &row.name))
            (text(WIDTH, baseline, "end", &figures[index]))
            @if let Some(range) = &row.range {
                @let (start, end) = (field.across(&chart.axis, *range.start()), field.across(&chart.axis, *range.end()));
                rect.(class(row.role)) x=(start) y=(baseline - 0.625 * LINE) width=(tenths(end - start).max(2.0)) height=(0.75 * LINE) rx="2" {}
            }
        }
        @for mark in &chart.marks {
            path.rule.(class(mark.role)) d={ "M" (field.across(&chart.axis, mark.value)) " " (field.top) "V" (field.bottom) } {}
        }
    };
    let legend =
        html! { @for mark in &chart.marks { span.(class(mark.role)) { "┊ " (printable(&mark.name)) } } };
    framed(&chart.title, legend, field.bottom + 2.5 * LINE, drawing)
}

fn heat_map(map: &HeatMap) -> Markup {
    let (left, top, legend_left) = (5.0 * CHARACTER, 2.0 * LINE, 8.0 * CHARACTER + MAP_SIDE);
    let (count, last_colour) = (map.columns.len(), f64::from(MAP_COLOURS - 1));
    let size = MAP_SIDE / count as f64;
    let fill = |colour: Option<u8>| match colour.map(|colour| map.colour(f64::from(colour) / last_colour)) {
        Some([red, green, blue]) => format!("#{red:02x}{green:02x}{blue:02x}"),
        None => "var(--warn)".into(),
    };
    // The outer `None` is no pair, and the inner one no evidence.
    let colour_of = |&cell: &Cell| {
        (cell != Cell::SameCpu).then(|| map.level(cell).map(|level| (level * last_colour).round() as u8))
    };
    let mut paths: BTreeMap<Option<u8>, String> = BTreeMap::new();
    for (row, cells) in map.cells.chunks(count).enumerate() {
        let mut column = 0;
        for run in cells.chunk_by(|a, b| colour_of(a) == colour_of(b)) {
            if let Some(colour) = colour_of(&run[0]) {
                *paths.entry(colour).or_default() += &format!("M{column} {row}h{0}v1h-{0}z", run.len());
            }
            column += run.len();
        }
    }
    let bands =
        || map.columns.iter().enumerate().map(|(index, band): (usize, &Band)| (index as f64 * size, band));
    let mut labelled: Vec<(f64, &Band)> = Vec::new();
    for (offset, band) in bands().filter(|(_, band)| !band.label.is_empty()) {
        if labelled.last().is_none_or(|(last, _)| offset - last >= 4.5 * CHARACTER) {
            labelled.push((offset, band));
        }
    }
    let order = match map.columns[0].label.starts_with('c') {
        true => "Rows and columns are CPUs; c3 is chiplet 3 of its socket.",
        false => "Rows and columns are CPUs, in the order of the topology.",
    };
    let step = MAP_SIDE / f64::from(MAP_COLOURS);
    let drawing = html! {
        g transform={ "translate(" (left) " " (top) ") scale(" (size) ")" } shape-rendering="crispEdges" {
            @for (&colour, path) in &paths { path style={ "fill:" (fill(colour)) } d=(path) {} }
        }
        @for (offset, band) in bands() {
            @if let Some(boundary) = band.line_before {
                path.(if boundary == Boundary::Socket { "socket" } else { "cache" })
                    d={ "M" (tenths(left + offset)) " " (top) "v" (MAP_SIDE) "M" (left) " " (tenths(top + offset)) "h" (MAP_SIDE) } {}
            }
        }
        @for (index, &cell) in map.cells.iter().enumerate() {
            @if size >= LEAST_CELL_FOR_FIGURE && let Some((figure, level)) = map.figure(cell).zip(map.level(cell)) {
                @let [x, y] = [index % count, index / count].map(|band| (band as f64 + 0.5) * size);
                text.(if map.is_light(level) { "on-light" } else { "on-dark" })
                    x=(tenths(left + x)) y=(tenths(top + y + LINE / 4.0)) text-anchor="middle" { (figure) }
            }
        }
        @for (offset, band) in labelled {
            (text(left + offset + size / 2.0, top - LINE / 4.0, "middle", &band.label))
            (text(left - CHARACTER / 2.0, top + offset + size / 2.0 + LINE / 4.0, "end", &band.label))
        }
        @for (socket, bands) in sockets_of(&map.columns) {
            (text(left + (bands.start + bands.end) as f64 / 2.0 * size, 0.75 * LINE, "middle", &format!("socket {socket}")))
        }
        @for colour in 0..MAP_COLOURS {
            path fill=(fill(Some(colour))) d={ "M" (tenths(legend_left)) " " (tenths(top + step * f64::from(MAP_COLOURS - 1 - colour))) "h12v" (step.ceil()) "h-12z" } {}
        }
        @for (y, tick) in fitting(&map.scale, |value| top + (1.0 - map.scale.place(value)) * MAP_SIDE, |_| 1.5 * LINE) {
            (text(legend_left + 2.5 * CHARACTER, y + LINE / 4.0, "start", &tick.label))
        }
        (text(left, top + MAP_SIDE + LINE, "start", order))
    };
    let legend = html! {
    @if map.reading == Reading::Estimate { span.reference { "no proof: it assumes equal paths" } }
    @if paths.contains_key(&None) { span.warn { "■ no evidence" } } };
    framed(map.reading.title(), legend, top + MAP_SIDE + 1.5 * LINE, drawing)
}
