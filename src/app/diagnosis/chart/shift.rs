//! The shift between CPUs, and the evidence for it.

use crate::app::base::chart::axis::{Axis, span};
use crate::app::base::chart::model::{Chart, NamedRange, Point, RangeChart, Role, Shape};
use crate::app::base::show;
use crate::app::base::tick_unit::TickUnit;
use crate::app::diagnosis::findings::cpu_shift::ShiftTrend;
use crate::app::diagnosis::findings::shifts::Shifts;
use crate::app::diagnosis::report::cpus::{CpuStatus, LikeCpus};
use crate::app::estimate::report as estimate;
use crate::app::run::snapshot::Snapshot;
use crate::app::timeline::chart as lanes;
use crate::app::timeline::window::TimeScale;
use crate::counter::cpu_set::CpuId;
use crate::counter::interval::Interval;
use crate::counter::statistics;
use crate::counter::units::Nanos;

/// An axis reaches this much further than its data, so that the data's ends can be seen to be ends.
const MARGIN: f64 = 1.25;
/// Beyond so many widths, three digits no longer tell one end of their axis from the other.
const MOST_WIDTHS_TO_ORIGIN: f64 = 10.0;
/// An interval that is wider than this comes from a burst that was disturbed.
const MOST_TIMES_THE_USUAL_WIDTH: f64 = 2.0;

/// A row for each group, along an axis that is the same on both sides of zero.
pub fn intervals(snapshot: &Snapshot, shifts: &Shifts, groups: &[LikeCpus], unit: TickUnit) -> RangeChart {
    let estimated = |group: &LikeCpus| {
        let members =
            group.members.iter().filter_map(|shift| snapshot.estimates.between(shifts.reference, shift.cpu));
        let shift =
            estimate::of_group(members).map(|found| (10.0 * unit.real_value(found.shift)).round() / 10.0);
        shift.map(|shift| format!("est. {}", unit.signed_label(shift))).unwrap_or_default()
    };
    let row = |group: &LikeCpus| {
        let middle = |interval: Interval| unit.signed_label(unit.value(interval.middle()));
        let (figure, remark) = match (group.interval, group.members[0].trend, snapshot.hz) {
            (Some(interval), ShiftTrend::Drift { slowest, fastest }, Some(hz)) => (
                show::signed_rate(slowest.midpoint(fastest) * 1e15 / hz),
                format!("now {}", middle(interval)),
            ),
            (Some(interval), ..) if interval.contains(0) => (unit.interval(interval), estimated(group)),
            (Some(interval), ..) => unit.size_and_error(unit.value(interval.low), unit.value(interval.high)),
            (None, ..) if group.status >= CpuStatus::Suspect => ("no bound".into(), String::new()),
            (None, ..) => ("no evidence".into(), String::new()),
        };
        // The interval is that of the present, and says nothing of a fault that has passed or is no shift.
        let is_shown = group.interval.is_some_and(|interval| !interval.contains(0));
        let remark = match group.finding {
            Some(id) if !is_shown => id.name().into(),
            _ => remark,
        };
        let range = group.interval.map(|interval| unit.value(interval.low)..=unit.value(interval.high));
        NamedRange { name: group.name(snapshot), range, role: group.status.role(), figure, remark }
    };
    let reaches = span(groups.iter().filter_map(|group| Some(unit.value(group.interval?.largest_size()))));
    let (least, most) = reaches.unwrap_or((1.0, 1.0));
    RangeChart {
        title: format!("Shift against CPU {}, by {}", shifts.reference, shifts.method.name()),
        axis: unit.axis("shift", (-MARGIN * most, MARGIN * most), least),
        rows: groups.iter().map(row).collect(),
        marks: Vec::new(),
    }
}

/// The low and the high edge of a CPU's proved interval over time. A burst that was disturbed gives a huge interval
/// that says nothing, and is left out.
fn proof_over_time(shifts: &Shifts, cpu: CpuId, unit: TickUnit) -> Option<([Vec<Point>; 2], f64)> {
    let history = shifts.history.get(shifts.position_of(cpu)?)?;
    let intervals: Vec<(Nanos, Interval)> = history.iter().map(|sample| (sample.at, sample.shift)).collect();
    let width = statistics::median(intervals.iter().map(|(_, shift)| shift.width().saturating_abs() as f64))?;
    let telling =
        || intervals.iter().filter(|(_, shift)| shift.width() as f64 <= MOST_TIMES_THE_USUAL_WIDTH * width);
    let edge = |end: fn(&Interval) -> i64| {
        telling().map(|(at, shift)| Point { x: *at as f64, y: unit.value(end(shift)) }).collect()
    };
    Some(([edge(|shift| shift.low), edge(|shift| shift.high)], width / 2.0))
}

/// Two edges for the proof and a line for the estimate, so that a drift is a slope and a blip is a spike.
pub fn over_time(snapshot: &Snapshot, shifts: &Shifts, cpu: CpuId, scale: TimeScale) -> Option<Chart> {
    let TimeScale { window, unit, .. } = scale;
    let (edges, floor) = proof_over_time(shifts, cpu, unit)?;
    let edges = Vec::from(edges.map(|edge| window.clip(&edge)));
    let estimated = snapshot.estimates.over_time(shifts.reference, cpu, window, floor / 2.0);
    let estimated = lanes::rescaled(estimated, |ticks| unit.real_value(ticks));
    let range = match lanes::range_of_estimate(&estimated, unit.real_value(floor)) {
        Some(range) if scale.zooms_to_estimate => range,
        _ => {
            let (low, high) = span(lanes::heights(&edges).chain(lanes::heights(&estimated)).chain([0.0]))?;
            let margin = (MARGIN - 1.0) * (high - low) / 2.0;
            (low - margin, high + margin)
        }
    };
    // Far from zero, labels of three digits would all be the same, so they count from the middle.
    let is_far = range.0.max(-range.1) > MOST_WIDTHS_TO_ORIGIN * (range.1 - range.0);
    let origin = if is_far { range.0.midpoint(range.1) } else { 0.0 };
    let name =
        if is_far { format!("shift, from about {}", unit.signed_label(origin)) } else { "shift".into() };
    let axis = Axis::linear((range.0 - origin, range.1 - origin), |value| unit.signed_label(value));
    let present = estimate::of_cpu(snapshot, cpu).filter(|_| shifts.reference == snapshot.shifts.reference);
    let present = present.map(|present| format!(": estimate {}", estimate::phrase(present, unit)));
    let title = format!("CPU {cpu} minus CPU {}{}", shifts.reference, present.unwrap_or_default());
    let mut chart = Chart::new(title, window.axis(), unit.name_axis(axis, &name));
    if (range.0..=range.1).contains(&0.0) {
        chart.add(Role::Reference, Shape::Level { y: 0.0 });
    }
    lanes::add_shift(&mut chart, edges, lanes::rescaled(estimated, |value| value - origin), scale);
    Some(chart)
}
