//! The order of reads across CPUs, over the whole run.

use crate::app::base::chart::axis::{Axis, span};
use crate::app::base::chart::model::{Bar, Chart, Point, Range, Role, Shape};
use crate::app::base::history::{Extremes, Share};
use crate::app::base::show;
use crate::app::base::tick_unit::TickUnit;
use crate::app::diagnosis::evidence::order::Order;
use crate::app::run::snapshot::Snapshot;
use crate::counter::statistics;
use crate::counter::units::{Nanos, SECOND};

/// An axis reaches this much further than its data.
const HEADROOM: f64 = 1.15;
/// Under load a burst can be thousands of times slower than the rest, and would flatten a chart that held it.
const MOST_TIMES_THE_USUAL_GAP: f64 = 2.0;

fn whole_run(snapshot: &Snapshot) -> Axis {
    Axis::run_time(snapshot.since as f64, snapshot.now as f64)
}

/// Shares, since the probes are denser at the start than later. `None` if no read went backwards.
pub fn backward_share(snapshot: &Snapshot) -> Option<Chart> {
    let history = &snapshot.order.over_time;
    let bar = |&(at, Share { part, whole }): &(Nanos, Share)| Bar {
        from: at as f64,
        to: (at + history.length) as f64,
        height: 100.0 * part as f64 / whole.max(part).max(1) as f64,
    };
    let bars: Vec<Bar> = history.filled.iter().map(bar).collect();
    let (_, tallest) = span(bars.iter().map(|bar| bar.height).filter(|&height| height > 0.0))?;
    let shares =
        Axis::linear((0.0, tallest), |percent| format!("{}%", show::number(percent))).named("share of reads");
    let mut chart = Chart::new("Reads that went backwards", whole_run(snapshot), shares);
    chart.add(Role::Bad, Shape::Bars(bars));
    Some(chart)
}

/// The reads between CPUs, which come in bursts, averaged over each stretch of the run. `None` if there were none.
pub fn reads_a_second(snapshot: &Snapshot) -> Option<Chart> {
    let history = &snapshot.order.over_time;
    let bar = |&(at, share): &(Nanos, Share)| Bar {
        from: at as f64,
        to: (at + history.length) as f64,
        height: share.whole as f64 * SECOND as f64 / history.length as f64,
    };
    let bars: Vec<Bar> = history.filled.iter().map(bar).collect();
    let (_, tallest) = span(bars.iter().map(|bar| bar.height).filter(|&height| height > 0.0))?;
    // The last stretch is still filling.
    let latest = bars.iter().rev().nth(1).map(|bar| format!(": {}", show::count(bar.height as u64)));
    let rates = Axis::linear((0.0, tallest), |rate| show::count(rate as u64)).named("reads between CPUs");
    let title = format!("Reads a second{}", latest.unwrap_or_default());
    let mut chart = Chart::new(title, whole_run(snapshot), rates);
    chart.add(Role::Data, Shape::Bars(bars));
    Some(chart)
}

fn closest_points(order: &Order, unit: TickUnit) -> Vec<Point> {
    let closest = |&(at, gaps): &(Nanos, Extremes)| Point { x: at as f64, y: unit.value(gaps.least as i64) };
    order.closest_over_time.filled.iter().map(closest).collect()
}

fn gap_axis(points: &[Point], unit: TickUnit) -> Option<Axis> {
    let (least, most) = span(points.iter().map(|point| point.y))?;
    let usual = statistics::median(points.iter().map(|point| point.y.abs()))?;
    let high = most.min(MOST_TIMES_THE_USUAL_GAP * usual).max(0.0);
    let axis = Axis::linear((least.min(0.0) * HEADROOM, high * HEADROOM), |value| unit.label(value));
    Some(unit.name_axis(axis, "later read minus earlier"))
}

/// As [`closest_gaps`], with a line for each way to read the counter. Those that have gone backwards stand out.
pub fn closest_gaps_by_read(snapshot: &Snapshot, unit: TickUnit) -> Option<Chart> {
    let reads = || snapshot.reader_orders.iter().filter(|(reader, _)| reader.reads_counter());
    let all: Vec<Point> = reads().flat_map(|(_, order)| closest_points(order, unit)).collect();
    let time = whole_run(snapshot);
    let mut chart = Chart::new("Closest gap for each kind of read", time, gap_axis(&all, unit)?);
    chart.add(Role::Reference, Shape::Level { y: 0.0 });
    for (reader, order) in reads() {
        let (points, role) =
            (closest_points(order, unit), if order.violations > 0 { Role::Bad } else { Role::Data });
        if let Some(&last) = points.last() {
            chart.label(role, last, reader.to_string());
        }
        chart.line(role, points);
    }
    Some(chart)
}

/// The least difference between two ordered reads on different CPUs: the margin to time going backwards.
pub fn closest_gaps(snapshot: &Snapshot, unit: TickUnit) -> Option<Chart> {
    let points = closest_points(&snapshot.order, unit);
    let (least, _) = span(points.iter().map(|point| point.y))?;
    let gaps = gap_axis(&points, unit)?;
    let title = format!("Closest gap: {}", unit.label(least));
    let mut chart = Chart::new(title, whole_run(snapshot), gaps);
    for stretch in points.chunk_by(|a, b| (a.y < 0.0) == (b.y < 0.0)) {
        let to_zero =
            stretch.iter().map(|point| Range { x: point.x, low: point.y.min(0.0), high: point.y.max(0.0) });
        chart.add(if stretch[0].y < 0.0 { Role::Bad } else { Role::Good }, Shape::Band(to_zero.collect()));
    }
    chart.add(Role::Reference, Shape::Level { y: 0.0 });
    Some(chart)
}
