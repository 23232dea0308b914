//! The counter against the system clocks, over the whole run.

use super::evidence::ClockDrift;
use crate::app::base::chart::axis::{Axis, span};
use crate::app::base::chart::model::{Chart, Point, Range, Role, Shape};
use crate::app::base::history::Extremes;
use crate::app::base::id::Severity;
use crate::app::base::show;
use crate::app::run::events::Event;
use crate::app::run::snapshot::Snapshot;
use crate::app::run::wording::phrases;
use crate::counter::units::Nanos;

/// A few nanoseconds are the noise of reading, and should look flat.
const LEAST_REACH_NS: f64 = 20.0;

/// What stands for an event on the charts, by its place in the snapshot.
pub fn mark(index: usize) -> String {
    (index + 1).to_string()
}

pub fn role(event: &Event) -> Role {
    match event.severity {
        Severity::Info => Role::OtherData,
        Severity::Warn | Severity::Inconclusive => Role::Doubtful,
        Severity::Fail => Role::Bad,
    }
}

/// How far the counter has run ahead of one clock. Events are marked, and the `selected` one stands out. `None` until there is data.
pub fn drift(snapshot: &Snapshot, drift: &ClockDrift, selected: Option<usize>) -> Option<Chart> {
    let range =
        |&(at, errors): &(Nanos, Extremes)| Range { x: at as f64, low: errors.least, high: errors.greatest };
    let band: Vec<Range> = drift.errors.filled.iter().map(range).collect();
    let first = band.first()?.x;
    let (least, most) = span(band.iter().flat_map(|range| [range.low, range.high]))?;
    let per_day = drift.per_day.map(|nanos| format!(": {} a day", phrases::per_day(nanos)));
    let mut chart = Chart::new(
        format!("Against {}{}", drift.clock.name(), per_day.unwrap_or_default()),
        Axis::run_time(first, snapshot.now as f64),
        Axis::linear((least.min(-LEAST_REACH_NS), most.max(LEAST_REACH_NS)), |nanos| {
            format!("{:>8}", show::time(nanos))
        })
        .named("counter ahead by"),
    );
    chart.add(Role::Data, Shape::Band(band));
    // The selected event is added last, so that it lies over the others.
    let mut marked: Vec<_> =
        snapshot.events.iter().enumerate().filter(|(_, event)| event.at as f64 >= first).collect();
    marked.sort_by_key(|&(index, _)| Some(index) == selected);
    for (index, event) in marked {
        let role = if Some(index) == selected { Role::Chosen } else { role(event) };
        chart.add(role, Shape::Upright { x: event.at as f64, text: mark(index) });
    }
    Some(chart)
}

/// Against the raw and the steered monotonic clock. `None` until there is about a second of data.
pub fn allan_deviation(drifts: &[ClockDrift]) -> Option<Chart> {
    let curve = |drift: &ClockDrift| Vec::from_iter(drift.allan.iter().map(|&(x, y)| Point { x, y }));
    let (raw, steered) = (curve(drifts.first()?), curve(drifts.get(1)?));
    let plotted = || raw.iter().chain(&steered).filter(|point| point.y > 0.0);
    let mut chart = Chart::new(
        "Allan deviation",
        Axis::decades(span(plotted().map(|point| point.x))?, show::time).named("window"),
        Axis::decades(span(plotted().map(|point| point.y))?, |deviation| format!("{deviation:.0e}"))
            .named("rate change"),
    );
    for (points, labelled, name, role) in
        [(&steered, steered.first(), "monotonic", Role::OtherData), (&raw, raw.last(), "raw", Role::Data)]
    {
        chart.line(role, points.iter().copied());
        if let Some(end) = labelled {
            chart.label(role, Point { x: end.x * 1.3, ..*end }, name);
        }
    }
    Some(chart)
}

/// For a report: the drift against each clock, and the Allan deviation.
pub fn all(snapshot: &Snapshot) -> impl Iterator<Item = Chart> {
    let drifts = snapshot.clock_drifts.iter().filter_map(|clock| drift(snapshot, clock, None));
    drifts.chain(allan_deviation(&snapshot.clock_drifts))
}
