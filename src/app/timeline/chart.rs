//! The lanes of the timeline, each as a chart.

use super::trace::Trace;
use super::window::{TimeScale, Window};
use crate::app::base::chart::{Axis, Bar, Chart, Point, Role, Scale, Shape, span};
use crate::app::base::show;
use crate::app::run::snapshot::Snapshot;
use crate::app::stalls::observation::LONG_STALL;
use crate::counter::statistics;
use crate::counter::units::Nanos;

/// The names of lanes.
pub const SHIFT: &str = "Shift";
pub const WALL_TIME: &str = "Wall offset";
pub const RATE: &str = "Rate error";

/// Changes below these are the noise of reading, and look flat.
const WALL_NOISE_NS: f64 = 1e3;
const RATE_NOISE_PPM: f64 = 1.0;
/// For each nanosecond in the counter's step, at the shortest time over which a rate is taken.
const RATE_NOISE_PPM_PER_STEP_NS: f64 = 0.016;
/// An axis that is zoomed to an estimate still reaches this share of the floor to each side.
const LEAST_REACH_IN_FLOORS: f64 = 0.1;
/// The scale of delays, which is logarithmic, begins at the first and reaches the second at least.
const DELAYS_NS: (f64, f64) = (1e3, 1e6);
/// More bars would run together into a block, so only their tops are drawn.
const MOST_BARS: usize = 40;

pub struct Lane {
    pub name: &'static str,
    /// A few words on what it measures.
    pub about: &'static str,
    pub chart: Chart,
    /// Nothing out of the ordinary happens in it in this window.
    pub is_flat: bool,
    /// Its claim to height beside the other lanes.
    pub weight: u16,
    /// Its value at the cursor.
    pub reading: Option<String>,
}

/// Those that the run has data for.
pub fn lanes(snapshot: &Snapshot, scale: TimeScale, cursor: Nanos) -> Vec<Lane> {
    let window = scale.window;
    let lanes = [
        shift(snapshot, scale, cursor),
        wall_time(&snapshot.timeline.wall_offset, window, cursor),
        rate(snapshot, window, cursor),
        stalls(snapshot, window, cursor),
        timers(&snapshot.timeline.timer_lateness, window, cursor),
    ];
    lanes.into_iter().flatten().collect()
}

/// Gives each point of some lines another height.
pub fn rescaled(lines: Vec<Vec<Point>>, height: impl Fn(f64) -> f64) -> Vec<Vec<Point>> {
    let line = |line: Vec<Point>| line.into_iter().map(|Point { x, y }| Point { x, y: height(y) }).collect();
    lines.into_iter().map(line).collect()
}

pub fn heights(lines: &[Vec<Point>]) -> impl Iterator<Item = f64> {
    lines.iter().flatten().map(|point| point.y)
}

/// The range of an axis that is zoomed to an estimate. `floor` is the half width of the proof.
pub fn range_of_estimate(lines: &[Vec<Point>], floor: f64) -> Option<(f64, f64)> {
    let ((low, high), reach) = (span(heights(lines))?, LEAST_REACH_IN_FLOORS * floor);
    let (low, high) = if low.max(-high) < floor { (low.min(0.0), high.max(0.0)) } else { (low, high) };
    Some((low - reach, high + reach))
}

/// Two thin edges for the proof, and the estimate between them. An axis that is zoomed to the estimate has no edges.
pub fn add_shift(chart: &mut Chart, edges: Vec<Vec<Point>>, estimate: Vec<Vec<Point>>, scale: TimeScale) {
    let edges = if scale.zooms_to_estimate && !estimate.is_empty() { Vec::new() } else { edges };
    for (role, name, lines) in [(Role::OtherData, "proof", edges), (Role::Data, "estimate", estimate)] {
        if !lines.is_empty() {
            chart.explain(role, name);
        }
        lines.into_iter().for_each(|line| chart.line(role, line));
    }
}

fn shift(snapshot: &Snapshot, scale: TimeScale, cursor: Nanos) -> Option<Lane> {
    let (timeline, TimeScale { window, unit, .. }) = (&snapshot.timeline, scale);
    if timeline.shift_estimate.is_empty() {
        return None;
    }
    let floor = snapshot.shifts.floor.unwrap_or(1).max(1) as f64;
    let traces = [&timeline.shift_at_least, &timeline.shift_estimate, &timeline.shift_at_most];
    let [least, estimate, most] =
        traces.map(|trace| rescaled(trace.lines(window, floor / 2.0), |ticks| unit.real_value(ticks)));
    let floor_value = unit.real_value(floor);
    let peak = heights(&estimate).fold(0.0, f64::max);
    let usual_bound = statistics::median(heights(&most)).unwrap_or(floor_value).min(peak + 2.0 * floor_value);
    let (low, top) = match range_of_estimate(&estimate, floor_value) {
        Some((low, high)) if scale.zooms_to_estimate => (low.max(0.0), high),
        _ => (0.0, usual_bound.max(peak)),
    };
    let high =
        if scale.zooms_to_estimate { top } else { (1.1 * usual_bound).max(peak + floor_value).max(top) };
    let axis =
        Axis::new(Scale::Linear, (low, high), [top, low, top.midpoint(low)], |value| unit.label(value));
    let mut chart =
        Chart::new("The largest shift between two CPUs", window.axis(), unit.name_axis(axis, "shift"));
    let is_flat = heights(&least).all(|proved| proved <= 0.0);
    add_shift(&mut chart, [least, most].concat(), estimate, scale);
    let [least, estimate, most] =
        traces.map(|trace| Some(unit.real_value(trace.value_at(cursor, floor / 2.0)?)));
    let reading = least.zip(estimate).zip(most).map(|((least, estimate), most)| match least > 0.0 {
        true => unit.label(estimate),
        false => format!("under {}", unit.label(most)),
    });
    Some(Lane { name: SHIFT, about: "worst pair", chart, is_flat, weight: 3, reading })
}

/// Lines along an axis that holds zero. The weight is zero if they keep within `noise` of it.
fn around_zero(
    title: &str,
    axis_name: &str,
    window: Window,
    lines: Vec<Vec<Point>>,
    noise: f64,
    label: fn(f64) -> String,
) -> (Chart, u16) {
    let (low, high) = span(heights(&lines)).unwrap_or_default();
    let peaks = [(high > noise).then_some(high), (low < -noise).then_some(low)];
    let label = |value| if value == 0.0 { "0".into() } else { show::with_sign(value, label) };
    let ticks = peaks.into_iter().flatten().chain([0.0]);
    // In one row of four dots, this range keeps all the noise on one dot.
    let range =
        if peaks == [None, None] { (-4.0 * noise, 2.0 * noise) } else { (low.min(-noise), high.max(noise)) };
    let axis = Axis::new(Scale::Linear, range, ticks, label);
    let mut chart = Chart::new(title, window.axis(), axis.named(axis_name));
    lines.into_iter().for_each(|line| chart.line(Role::Data, line));
    (chart, if peaks == [None, None] { 0 } else { 2 })
}

/// It counts from the left edge, so that a small step shows even after a large one.
fn wall_time(trace: &Trace, window: Window, cursor: Nanos) -> Option<Lane> {
    let lines = trace.lines(window, WALL_NOISE_NS);
    let first = heights(&lines).next()?;
    let lines = rescaled(lines, |nanos| nanos - first);
    let title = "Wall time against the raw monotonic clock";
    let (chart, weight) = around_zero(title, "gained", window, lines, WALL_NOISE_NS, show::time);
    let reading = trace
        .value_at(cursor, WALL_NOISE_NS)
        .map(|nanos| show::with_sign((nanos - first).round(), show::time));
    Some(Lane {
        name: WALL_TIME,
        about: "gained on the raw clock",
        chart,
        is_flat: weight == 0,
        weight,
        reading,
    })
}

fn rate(snapshot: &Snapshot, window: Window, cursor: Nanos) -> Option<Lane> {
    let traces = [&snapshot.timeline.slowest_rate, &snapshot.timeline.fastest_rate];
    let usual = snapshot.hz.filter(|_| !traces[0].is_empty())? / 1e9;
    let step_ns = f64::from(snapshot.counter_step.unwrap_or(1)) / usual;
    let noise = RATE_NOISE_PPM.max(RATE_NOISE_PPM_PER_STEP_NS * step_ns);
    let (ppm, noise_in_rate) = (|rate: f64| (rate / usual - 1.0) * 1e6, noise / 1e6 * usual);
    let lines = rescaled(traces.map(|trace| trace.lines(window, noise_in_rate)).concat(), ppm);
    let title = "The fastest and the slowest counter against the raw monotonic clock";
    let (chart, weight) = around_zero(title, "rate error", window, lines, noise, show::rate);
    let both = traces.into_iter().filter_map(|trace| trace.value_at(cursor, noise_in_rate)).map(ppm);
    let reading = both.max_by(|a, b| a.abs().total_cmp(&b.abs())).map(show::signed_rate);
    Some(Lane {
        name: RATE,
        about: "counters against the raw clock",
        chart,
        is_flat: weight == 0,
        weight,
        reading,
    })
}

/// The greatest value of each segment.
fn bars_of(trace: &Trace, window: Window) -> impl Iterator<Item = Bar> {
    let bars = trace.around(window).iter();
    bars.map(|segment| Bar { from: segment.from as f64, to: segment.until as f64, height: segment.greatest })
}

/// Bars on a logarithmic scale. The reading is the tallest within a hundredth of the window from the cursor.
fn delays(
    [name, about, title]: [&'static str; 3],
    bars: impl Iterator<Item = Bar>,
    window: Window,
    cursor: Nanos,
) -> Lane {
    let reaches = |bar: &Bar, from: Nanos, until: Nanos| bar.to >= from as f64 && bar.from <= until as f64;
    let bars: Vec<Bar> =
        bars.filter(|bar| bar.height > 0.0 && reaches(bar, window.from, window.until)).collect();
    let near = window.length() / 100;
    let at_cursor =
        span(bars.iter().filter(|bar| reaches(bar, cursor - near, cursor + near)).map(|bar| bar.height));
    let tallest = span(bars.iter().map(|bar| bar.height)).map(|(_, tallest)| tallest);
    let high = tallest.unwrap_or(0.0).max(DELAYS_NS.1);
    let ticks = tallest.map(|_| [high, DELAYS_NS.0]).into_iter().flatten();
    let axis = Axis::new(Scale::Log, (DELAYS_NS.0, high), ticks, show::time).named("length, log scale");
    let mut chart = Chart::new(title, window.axis(), axis);
    match tallest {
        Some(_) if bars.len() <= MOST_BARS => chart.add(Role::Data, Shape::Bars(bars)),
        Some(_) => {
            for bar in bars {
                chart.line(
                    Role::Data,
                    [Point { x: bar.from, y: bar.height }, Point { x: bar.to, y: bar.height }],
                );
            }
        }
        None => chart.label(Role::Reference, Point { x: window.from as f64, y: DELAYS_NS.0 }, " none seen"),
    }
    let is_flat = high <= LONG_STALL as f64;
    let reading = at_cursor.map(|(_, longest)| show::time(longest));
    Lane { name, about, chart, is_flat, weight: (!is_flat).into(), reading }
}

fn stalls(snapshot: &Snapshot, window: Window, cursor: Nanos) -> Option<Lane> {
    let timeline = &snapshot.timeline;
    timeline.began_at?;
    let long = timeline.long_stalls().map(|stall| Bar {
        from: stall.at as f64,
        to: stall.at.saturating_add(stall.length) as f64,
        height: stall.length as f64,
    });
    let bars = bars_of(&timeline.longest_stall, window).chain(long);
    Some(delays(["Worst stall", "log scale", "The longest stall"], bars, window, cursor))
}

fn timers(trace: &Trace, window: Window, cursor: Nanos) -> Option<Lane> {
    let names = ["Timer delay", "log scale", "The most that a sleep ended late"];
    (!trace.is_empty()).then(|| delays(names, bars_of(trace, window), window, cursor))
}
