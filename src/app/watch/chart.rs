//! How steady the counter's rate is against the system clocks.

use super::evidence::ClockDrift;
use crate::app::base::chart::{Axis, Chart, Point, Role, span};
use crate::app::base::show;

/// Fewer points make no curve.
const FEWEST_POINTS: usize = 4;

/// Against the raw and the steered monotonic clock. `None` until there are some seconds of data.
pub fn allan_deviation(drifts: &[ClockDrift]) -> Option<Chart> {
    let curve =
        |drift: &ClockDrift| Vec::from_iter(drift.allan.iter().map(|&(x, y)| Point { x, y: y * 1e6 }));
    let (raw, steered) = (curve(drifts.first()?), curve(drifts.get(1)?));
    if raw.len() < FEWEST_POINTS {
        return None;
    }
    let plotted = || raw.iter().chain(&steered).filter(|point| point.y > 0.0);
    let mut chart = Chart::new(
        "Allan deviation",
        Axis::decades(span(plotted().map(|point| point.x))?, show::time).named("length of a window"),
        Axis::decades(span(plotted().map(|point| point.y))?, show::rate)
            .named("change of rate between windows"),
    );
    for (points, name, role) in
        [(steered, "against monotonic", Role::OtherData), (raw, "against raw", Role::Data)]
    {
        chart.line(role, points);
        chart.explain(role, name);
    }
    Some(chart)
}
