//! Charts as data: what to plot, on which axes. A screen or a report gives them their look.

pub mod axis;
pub mod model;

pub use self::axis::{Axis, Scale, Tick, span};
pub use self::model::{Bar, Chart, Layer, Mark, NamedRange, Point, Range, RangeChart, Role, Shape};
