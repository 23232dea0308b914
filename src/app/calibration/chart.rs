//! Estimates closing in: on the frequency by the kernel's clock, and on the true rate by the witnesses.

use super::evidence::CalibrationResult;
use crate::app::base::chart::axis::{Axis, Scale, span};
use crate::app::base::chart::model::{Chart, Point, Range, Role};
use crate::app::base::show;
use crate::app::run::snapshot::Snapshot;
use crate::app::true_time::findings::estimate::WitnessEstimate;
use crate::app::true_time::observation::WitnessKind;
use crate::counter::calibration::Estimate;
use crate::counter::interval::RealInterval;
use crate::counter::units::{HOUR, MILLISECOND, MINUTE, SECOND};

/// How far either way from the best estimate the charts reach.
const REACH_PPB: f64 = 1e4;
const REACH_PPM: f64 = 1e4;
/// The axis of rates is linear within this of the best estimate. No witness is surer of itself.
const LINEAR_PPM: f64 = 20.0;

/// A logarithmic axis from `shortest` that holds all of `spans`.
fn time_measured(shortest: f64, spans: impl IntoIterator<Item = f64>) -> Axis {
    let longest = span(spans).map_or(0.0, |(_, longest)| longest).max(100.0 * shortest);
    let ticks = [SECOND, MILLISECOND, MINUTE, HOUR, 100 * MILLISECOND, 10 * MILLISECOND, 10 * SECOND];
    Axis::new(Scale::Log, (shortest, longest), ticks.map(|tick| tick as f64), show::time).named("time")
}

/// One method's estimate within its error band. All methods share both scales.
pub fn convergence(snapshot: &Snapshot, found: &CalibrationResult) -> Chart {
    let estimates = snapshot.calibrations.iter().map(|other| other.estimate);
    let best = estimates.min_by(|a, b| a.error_ppb.total_cmp(&b.error_ppb)).unwrap_or(found.estimate);
    let label =
        |ppb: f64| if ppb.abs() >= 1e3 { format!("{}k", show::signed(ppb / 1e3)) } else { show::signed(ppb) };
    let x = time_measured(MILLISECOND as f64, snapshot.calibrations.iter().map(|other| other.span));
    let ticks = [REACH_PPB, -REACH_PPB, 0.0, 100.0, -100.0, 10.0, -10.0];
    let y = Axis::new(Scale::SignedLog, (-REACH_PPB, REACH_PPB), ticks, label)
        .named(format!("{}'s error, ppb", found.method.name()));
    let range = |&(span, estimate): &(f64, Estimate)| {
        let ppb = (estimate.hz / best.hz - 1.0) * 1e9;
        Range { x: span, low: ppb - estimate.error_ppb, high: ppb + estimate.error_ppb }
    };
    let ranges: Vec<Range> = found.history.iter().map(range).filter(|range| range.x >= x.low).collect();
    let mut chart = Chart::new(format!("How {} closes in, with its error bar", found.method.name()), x, y);
    chart.line(Role::Reference, ranges.iter().map(|range| Point { x: range.x, y: range.low }));
    chart.line(Role::Reference, ranges.iter().map(|range| Point { x: range.x, y: range.high }));
    chart
        .line(Role::Data, ranges.iter().map(|range| Point { x: range.x, y: range.low.midpoint(range.high) }));
    chart
}

pub fn role_of(kind: WitnessKind) -> Role {
    match kind {
        WitnessKind::Ntp => Role::Data,
        WitnessKind::Chrony => Role::Good,
        WitnessKind::Ptp => Role::OtherData,
        WitnessKind::Rtc => Role::Doubtful,
        WitnessKind::Kernel => Role::Reference,
    }
}

/// Both ends of each witness's interval for the rate, with the narrower ones in front. `None` until one has a rate.
pub fn witnesses(snapshot: &Snapshot) -> Option<Chart> {
    let true_time = &snapshot.true_time;
    let mut shown: Vec<&WitnessEstimate> =
        true_time.witnesses.iter().filter(|one| one.is_independent() && !one.history.is_empty()).collect();
    let width = |one: &WitnessEstimate| one.rate.map_or(f64::INFINITY, |rate| rate.width());
    tiny_sort::stable::sort_by(&mut shown, |a, b| width(b).total_cmp(&width(a)));
    // The chart is centred on the true rate, unless that is ruled out.
    let narrowest = shown.last()?.rate.filter(|_| true_time.rate.error.is_some());
    let centre = narrowest.map_or(0.0, |rate| (rate.middle() / 100.0).round() * 100.0);
    let label = |ppm: f64| show::signed(centre + ppm);
    let ticks = [0.0, REACH_PPM, -REACH_PPM, 500.0, -500.0, 100.0, -100.0];
    let y = Axis::new(Scale::SignedLogBeyond(LINEAR_PPM), (-REACH_PPM, REACH_PPM), ticks, label)
        .named("ppm fast, log scale");
    let spans = shown.iter().flat_map(|one| &one.history).map(|point| point.after as f64);
    let mut chart =
        Chart::new("The rate, by each witness", time_measured((100 * MILLISECOND) as f64, spans), y);
    for one in shown {
        for end in [|rate: RealInterval| rate.low, |rate: RealInterval| rate.high] {
            let points =
                one.history.iter().map(|point| Point { x: point.after as f64, y: end(point.rate) - centre });
            chart.line(role_of(one.id.kind), points);
        }
        if chart.legend.iter().all(|entry| entry.name != one.id.kind.name()) {
            chart.explain(role_of(one.id.kind), one.id.kind.name());
        }
    }
    Some(chart)
}
