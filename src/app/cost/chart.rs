//! What each way to read the time costs.

use super::evidence::{Path, ReadCost};
use crate::app::base::chart::axis::{Axis, Scale, span};
use crate::app::base::chart::model::{Bar, Chart, NamedRange, RangeChart, Role, Shape};
use crate::app::base::show;
use crate::app::base::time_reader::TimeReader;
use crate::counter::system_clock::SystemClock;

/// A linear axis follows the medians with this much to spare, so that one interrupt does not squash every bar.
const ROOM_FOR_TAIL: f64 = 1.5;
const HISTOGRAM_BINS: usize = 120;

/// The axis along which the bars of these clocks lie. A logarithmic one reaches the slowest batch of all.
pub fn axis<'a>(costs: impl Iterator<Item = &'a ReadCost>, scale: Scale) -> Option<Axis> {
    let axis = match scale {
        Scale::Linear => {
            Axis::linear((0.0, span(costs.map(|cost| cost.median * ROOM_FOR_TAIL))?.1), show::time)
        }
        _ => {
            let longest = span(costs.map(slowest))?.1.max(10.0);
            Axis::new(Scale::Log, (1.0, longest), (0..10).map(|power| 10_f64.powi(power)), show::time)
        }
    };
    Some(axis.named("cost of a read"))
}

/// A bar for each clock. `None` until one has been timed.
pub fn medians(costs: &[ReadCost]) -> Option<RangeChart> {
    let row = |cost: &ReadCost| NamedRange {
        name: cost.reader.to_string(),
        range: Some(0.0..=cost.median),
        role: role(cost.path),
        figure: show::time(cost.median),
        remark: String::new(),
    };
    let axis = axis(costs.iter(), Scale::Linear)?;
    Some(RangeChart {
        title: "Median cost of a read".into(),
        axis,
        rows: costs.iter().map(row).collect(),
        marks: Vec::new(),
    })
}

/// The cost of a call in the slowest of the latest batches.
pub fn slowest(cost: &ReadCost) -> f64 {
    cost.batches.last().map_or(cost.p99, |&batch| batch.into())
}

pub fn role(path: Path) -> Role {
    if path == Path::Syscall { Role::Doubtful } else { Role::Data }
}

/// From the fastest batch to the slowest. Both scales are logarithmic, so that a single slow batch shows.
pub fn histogram(cost: &ReadCost) -> Option<Chart> {
    let (low, high) = (f64::from(*cost.batches.first()?).max(0.01) * 0.9, slowest(cost).max(0.01) * 1.1);
    let edge = |bin: usize| low * (high / low).powf(bin as f64 / HISTOGRAM_BINS as f64);
    let below = |limit: f64| cost.batches.partition_point(|&batch| f64::from(batch) < limit);
    let bar = |bin| Bar {
        from: edge(bin),
        to: edge(bin + 1),
        height: (below(edge(bin + 1)) - below(edge(bin))) as f64,
    };
    let bars: Vec<Bar> = (0..HISTOGRAM_BINS).map(bar).collect();
    let tallest = span(bars.iter().map(|bar| bar.height))?.1.max(10.0);

    let round = [1.0, 2.0, 5.0, 3.0, 1.5, 7.0]
        .into_iter()
        .flat_map(|digit| (-1..9).map(move |power| digit * 10_f64.powi(power)));
    let title = format!(
        "{}: the last {} batches of {}",
        cost.reader,
        show::grouped(cost.batches.len() as u64),
        show::counted(cost.calls_per_batch.into(), "call")
    );
    let mut chart = Chart::new(
        title,
        Axis::new(Scale::Log, (low, high), round.chain([low, high]), show::time).named("cost per call"),
        Axis::new(Scale::Log, (0.5, tallest * 2.0), [1.0, 100.0, 10.0, 1e3], show::number).named("batches"),
    );
    chart.add(role(cost.path), Shape::Bars(bars));
    for (name, x) in [("max", slowest(cost)), ("p99", cost.p99), ("median", cost.median)] {
        chart.add(Role::Reference, Shape::Upright { x, text: format!("{name} {}", show::time(x)) });
    }
    Some(chart)
}

/// What a way to read the time is, in a few words.
pub fn description(reader: TimeReader) -> &'static str {
    match reader {
        TimeReader::Counter => "the counter, in no set order",
        TimeReader::CounterAfterLoads => "the counter, after earlier loads",
        TimeReader::CounterOrdered => "the counter, fenced on both sides",
        TimeReader::CounterAfterStores => "the counter, after loads and stores",
        TimeReader::Rdtscp => "the counter and the CPU's number",
        TimeReader::CounterBehindCpuid => "the counter after cpuid; traps in a VM",
        TimeReader::System(clock) => match clock {
            SystemClock::Realtime => "wall time, which can be set",
            SystemClock::Monotonic => "time awake since boot; NTP slews it",
            SystemClock::MonotonicRaw => "time awake since boot, untouched by NTP",
            SystemClock::Boottime => "time since boot, suspends included",
            SystemClock::Tai => "wall time without leap seconds",
            SystemClock::RealtimeCoarse => "wall time at the last timer tick",
            SystemClock::MonotonicCoarse => "monotonic at the last timer tick",
            SystemClock::ProcessCputime => "CPU time used by the process",
            SystemClock::ThreadCputime => "CPU time used by the thread",
        },
        TimeReader::Syscall(_) => "that clock, by a forced system call",
        TimeReader::Gettimeofday => "wall time in microseconds",
        TimeReader::Time => "wall time in whole seconds",
        TimeReader::Instant => "Rust's std::time::Instant: monotonic",
    }
}
