//! The order of reads across CPUs, over time.

use std::collections::BTreeMap;

use crate::app::base::chart::axis::{Axis, span};
use crate::app::base::chart::model::{Bar, Chart, Point, Role, Shape};
use crate::app::base::show;
use crate::app::base::tick_unit::TickUnit;
use crate::app::diagnosis::observation::GapHistogram;
use crate::app::run::snapshot::Snapshot;
use crate::app::timeline::chart as lanes;
use crate::app::timeline::window::TimeScale;
use crate::counter::statistics;

/// An axis reaches this much further than its data.
const HEADROOM: f64 = 1.15;
/// Under load a burst can be thousands of times slower than the rest, and would flatten a chart that held it.
const MOST_TIMES_THE_USUAL_GAP: f64 = 2.0;
const GAP_BARS: f64 = 24.0;

/// How far each read came after the one before it on another CPU, in the latest burst of each pair that kept them all.
pub fn gap_distribution(snapshot: &Snapshot, unit: TickUnit) -> Option<Chart> {
    let bursts = snapshot.distributions.iter().filter(|(cpu, latest)| latest.cpus.first == **cpu);
    let histograms = || bursts.clone().flat_map(|(_, latest)| [&latest.there, &latest.back]);
    // The last bin holds the whole tail, and has no place on the axis.
    let bins = |histogram: &GapHistogram| {
        let gap = |bin: usize| {
            unit.real_value(histogram.least as f64 + bin as f64 * f64::from(histogram.ticks_per_bin))
        };
        let filled = histogram.counts.iter().enumerate().rev().skip(1).filter(|&(_, &count)| count > 0);
        filled.map(|(bin, &count)| (gap(bin), f64::from(count))).collect::<Vec<_>>()
    };
    let gaps: Vec<(f64, f64)> = histograms().flat_map(bins).collect();
    let (least, most) = span(gaps.iter().map(|&(gap, _)| gap))?;
    let (low, high) = (least.min(0.0) * HEADROOM, most.max(1.0) * HEADROOM);
    // Zero is the edge of a bar, so that none mixes gaps that went back with those that did not.
    let width = (high - low) / GAP_BARS;
    let mut heights = BTreeMap::<i64, f64>::new();
    gaps.iter().for_each(|&(gap, count)| *heights.entry((gap / width).floor() as i64).or_default() += count);
    let total: f64 = heights.values().sum();
    let bar = |(index, count): (i64, f64)| Bar {
        from: index as f64 * width,
        to: (index + 1) as f64 * width,
        height: 100.0 * count / total,
    };
    let (backward, onward): (Vec<_>, Vec<_>) = heights.into_iter().map(bar).partition(|bar| bar.from < 0.0);
    let (_, tallest) = span(backward.iter().chain(&onward).map(|bar| bar.height))?;
    let gaps =
        unit.name_axis(Axis::linear((low, high), |value| unit.label(value)), "later read minus earlier");
    let mut chart = Chart::new("Gaps in the latest reads", gaps, shares(tallest));
    chart.add(Role::Data, Shape::Bars(onward));
    chart.add(Role::Bad, Shape::Bars(backward));
    Some(chart)
}

fn shares(tallest: f64) -> Axis {
    Axis::linear((0.0, tallest), |percent| format!("{}%", show::number(percent))).named("share of reads")
}

fn gap_axis(points: &[Point], unit: TickUnit) -> Option<Axis> {
    let (least, most) = span(points.iter().map(|point| point.y))?;
    let usual = statistics::median(points.iter().map(|point| point.y.abs()))?;
    let high = most.min(MOST_TIMES_THE_USUAL_GAP * usual).max(0.0);
    let axis = Axis::linear((least.min(0.0) * HEADROOM, high * HEADROOM), |value| unit.label(value));
    Some(unit.name_axis(axis, "later read minus earlier"))
}

/// The least difference between two ordered reads on different CPUs: the margin to time going backwards.
pub fn closest_gaps(snapshot: &Snapshot, TimeScale { window, unit, .. }: TimeScale) -> Option<Chart> {
    let noise = snapshot.shifts.floor.unwrap_or(0) as f64 / 2.0;
    let lines =
        lanes::rescaled(snapshot.timeline.closest_gap.lines(window, noise), |ticks| unit.real_value(ticks));
    let gaps = gap_axis(&lines.concat(), unit)?;
    let mut chart = Chart::new("Closest gap, over time", window.axis(), gaps);
    chart.add(Role::Reference, Shape::Level { y: 0.0 });
    for line in lines {
        let goes_back = |pair: &&[Point]| pair[0].y.min(pair[1].y) < 0.0;
        chart.line(Role::Data, line.iter().copied());
        line.windows(2).filter(goes_back).for_each(|pair| chart.line(Role::Bad, pair.iter().copied()));
    }
    chart.label(Role::Reference, Point { x: window.from as f64, y: 0.0 }, "below 0: a fault");
    Some(chart)
}
