//! What a chart is made of.

use std::ops::RangeInclusive;

use super::axis::Axis;

/// A place on a chart, in the units of its axes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

/// A range of values at one `x`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub x: f64,
    pub low: f64,
    pub high: f64,
}

/// A bar of a histogram.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bar {
    pub from: f64,
    pub to: f64,
    pub height: f64,
}

/// What a part of a chart stands for. Whoever draws it chooses the colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Data,
    /// A second set of data, to be told from the first.
    OtherData,
    /// What the data is compared with.
    Reference,
    /// The value that the user has chosen.
    Chosen,
    Good,
    Doubtful,
    Bad,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Line(Vec<Point>),
    /// The area between the lows and the highs, from left to right.
    #[allow(dead_code, reason = "the page of a fleet is about to draw one")]
    Band(Vec<Range>),
    Bars(Vec<Bar>),
    Dot(Point),
    /// Text that starts at a point.
    Label {
        at: Point,
        text: String,
    },
    /// A line from the bottom to the top, with text beside its top.
    Upright {
        x: f64,
        text: String,
    },
    /// A line from the left to the right.
    Level {
        y: f64,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    pub role: Role,
    pub shape: Shape,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LegendEntry {
    pub role: Role,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Chart {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    /// Later layers lie over earlier ones.
    pub layers: Vec<Layer>,
    pub legend: Vec<LegendEntry>,
}

impl Chart {
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self { title: title.into(), x, y, layers: Vec::new(), legend: Vec::new() }
    }

    pub fn add(&mut self, role: Role, shape: Shape) {
        self.layers.push(Layer { role, shape });
    }

    pub fn line(&mut self, role: Role, points: impl IntoIterator<Item = Point>) {
        self.add(role, Shape::Line(points.into_iter().collect()));
    }

    pub fn label(&mut self, role: Role, at: Point, text: impl Into<String>) {
        self.add(role, Shape::Label { at, text: text.into() });
    }

    /// Says in the legend what a role stands for.
    pub fn explain(&mut self, role: Role, name: impl Into<String>) {
        self.legend.push(LegendEntry { role, name: name.into() });
    }
}

/// Named ranges, one under another along one axis.
#[derive(Clone, Debug, PartialEq)]
pub struct RangeChart {
    pub title: String,
    pub axis: Axis,
    pub rows: Vec<NamedRange>,
    pub marks: Vec<Mark>,
}

/// A value that is marked across all the rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    pub value: f64,
    pub name: String,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NamedRange {
    pub name: String,
    /// `None` where nothing is known.
    pub range: Option<RangeInclusive<f64>>,
    pub role: Role,
    /// The range in figures.
    pub figure: String,
    /// More on the figure, for where there is room.
    pub remark: String,
}
