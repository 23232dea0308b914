//! A figure as data, before the screen or a handout gives it its look.

use std::ops::RangeInclusive;

use crate::app::base::chart::{Axis, Chart, Mark, NamedRange, Point, RangeChart, Role, Shape};
use crate::app::base::document::Table;
use crate::app::run::settings::SourceKind;
use crate::app::run::snapshot::Snapshot;

/// Where a figure's numbers come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The lesson's own text.
    Written,
    Model,
    Machine(SourceKind),
}

impl Source {
    pub fn of(snapshot: &Snapshot) -> Self {
        Self::Machine(snapshot.provenance.origin())
    }

    fn label(self) -> &'static str {
        match self {
            Self::Written => "",
            Self::Model => "Model: ",
            Self::Machine(SourceKind::Live) => "This machine: ",
            Self::Machine(SourceKind::Simulated) => "Simulated: ",
            Self::Machine(_) => "With planted faults: ",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Written => "",
            Self::Model => {
                "\"Model\" means that the figure is calculated from typical numbers. Nothing in it was measured."
            }
            Self::Machine(SourceKind::Live) => "The numbers are being measured on your own machine, now.",
            Self::Machine(SourceKind::Simulated) => {
                "\"Simulated\" means that clockscope measures a made-up machine here, not yours."
            }
            Self::Machine(_) => {
                "The numbers come from your own machine, but were falsified on purpose for this page."
            }
        }
    }
}

#[derive(Clone, Debug)]
pub enum Picture {
    Chart(Chart),
    Ranges(RangeChart),
    Table(Table),
    /// The machine has given nothing to draw.
    NotYet,
}

#[derive(Clone, Debug)]
pub struct Drawing {
    pub source: Source,
    pub title: String,
    pub picture: Picture,
    /// What the figure shows with these settings, in a sentence or two.
    pub outcome: String,
    /// How to read it.
    pub key: &'static str,
}

impl Drawing {
    pub fn model(title: impl Into<String>, picture: Picture, outcome: String, key: &'static str) -> Self {
        Self { source: Source::Model, title: title.into(), picture, outcome, key }
    }

    /// `shown` is the picture and its outcome, once the machine has given enough for them.
    pub fn measured(
        snapshot: &Snapshot,
        title: &str,
        shown: Option<(Picture, String)>,
        key: &'static str,
    ) -> Self {
        let (picture, outcome) = shown
            .unwrap_or((Picture::NotYet, "The measurements for this figure have not come in yet.".into()));
        Self { source: Source::of(snapshot), title: title.into(), picture, outcome, key }
    }

    /// As [`Self::measured`], for what cannot be measured on one CPU.
    pub fn between_cpus(
        snapshot: &Snapshot,
        title: &str,
        shown: Option<(Picture, String)>,
        key: &'static str,
    ) -> Self {
        let alone = || (Picture::NotYet, "This needs two CPUs, and clockscope may use only one here.".into());
        Self::measured(snapshot, title, (snapshot.coverage.tested.len() == 1).then(alone).or(shown), key)
    }

    pub fn labelled_title(&self) -> String {
        format!("{}{}", self.source.label(), self.title)
    }

    /// All the words that can be read in and below it.
    pub fn words(&self) -> String {
        let inside: Vec<&String> = match &self.picture {
            Picture::Chart(chart) => {
                let labels = chart.layers.iter().filter_map(|layer| match &layer.shape {
                    Shape::Label { text, .. } | Shape::Upright { text, .. } => Some(text),
                    _ => None,
                });
                let ticks = chart.y.ticks.iter().map(|tick| &tick.label);
                labels.chain(ticks).chain([&chart.x.name, &chart.y.name]).collect()
            }
            Picture::Ranges(chart) => (chart.rows.iter().flat_map(|row| [&row.name, &row.figure]))
                .chain(chart.marks.iter().map(|mark| &mark.name))
                .chain([&chart.axis.name])
                .collect(),
            Picture::Table(table) => {
                table.columns.iter().map(|(title, _)| title).chain(table.rows.iter().flatten()).collect()
            }
            Picture::NotYet => Vec::new(),
        };
        [&self.title]
            .into_iter()
            .chain(inside)
            .chain([&self.outcome])
            .map(|text| format!("{text}\n"))
            .collect()
    }
}

/// A title that starts with `>` marks a column of numbers.
pub fn table<const N: usize>(titles: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Picture {
    Picture::Table(Table::new(&titles, rows.into_iter().map(Vec::from)))
}

pub fn ranges(axis: Axis, rows: impl IntoIterator<Item = NamedRange>, marks: Vec<Mark>) -> Picture {
    Picture::Ranges(RangeChart { title: String::new(), axis, rows: rows.into_iter().collect(), marks })
}

pub fn row(name: impl Into<String>, range: RangeInclusive<f64>, role: Role, figure: String) -> NamedRange {
    NamedRange { name: name.into(), range: Some(range), role, figure, remark: String::new() }
}

/// A bar from zero. One of no length is left out, since it would be drawn as a sliver.
pub fn bar(name: impl Into<String>, length: f64, role: Role, figure: String) -> NamedRange {
    let row = row(name, length.min(0.0)..=length.max(0.0), role, figure);
    if length == 0.0 { NamedRange { range: None, ..row } } else { row }
}

/// Zero, which stands for agreement, and the value that only a model can know.
pub fn zero_and_truth(zero: &str, truth: Option<(f64, String)>) -> Vec<Mark> {
    let truth = truth.map(|(value, shown)| Mark {
        value,
        name: format!("the truth, {shown}"),
        role: Role::OtherData,
    });
    [Mark { value: 0.0, name: zero.into(), role: Role::Chosen }].into_iter().chain(truth).collect()
}

pub fn at(x: f64, y: f64) -> Point {
    Point { x, y }
}
