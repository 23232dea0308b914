//! Reads the counter and a reference clock at the same moment, for calibration.
//!
//! A bracket is one read of the reference between two reads of the counter. A cross-timestamp is made from one or
//! from many brackets.

use super::checked_reader::CheckedReader;
use super::deadline::Deadline;
use super::worker_pool::WorkerPool;
use crate::counter::calibration::brackets::{self, Bracket};
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::methods::CalibrationMethod;
use crate::counter::observation::{CrossTimestamp, Fractions, OrderStats};
use crate::counter::sys::{clocks, counter};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{Nanos, elapsed};

/// Enough tries for one to escape interrupts and cold caches.
const TRIES: usize = 20;
/// Even a reference that moves in steps of 100 ns, as on Hyper-V, advances within this many brackets.
const READS_TO_ADVANCE: usize = 5;
/// More than the fastest machines take in a slot of usual length; it bounds a slot whatever the clocks do.
const MOST_BRACKETS: usize = 16_384;
/// On a busy CPU, a series can take this many times as long as its slots.
const SLOWDOWN_ALLOWED: Nanos = 3;

/// Cross-timestamps taken one after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimestampSeries {
    pub method: CalibrationMethod,
    pub reference: SystemClock,
    pub count: u32,
    /// For `fit`, each timestamp is the average of the brackets in this time.
    pub slot: Nanos,
    /// The series goes on past `count` until it has lasted this long.
    pub least_duration: Nanos,
}

/// What a CPU brings back from a series.
pub struct Timestamps {
    pub cpu: CpuId,
    pub timestamps: Vec<CrossTimestamp>,
    /// Its reads against each other. If one went back, the timestamps are of no use.
    pub reads: OrderStats,
}

pub fn measure(
    workers: &WorkerPool,
    cpus: &CpuSet,
    series: TimestampSeries,
    patience: Nanos,
) -> Vec<Timestamps> {
    let longest = series.least_duration + SLOWDOWN_ALLOWED * series.slot * Nanos::from(series.count);
    let results = workers.run_on_each(cpus, longest + patience, move |cpu, injector| {
        let mut counter_reader = CheckedReader::new(injector);
        let timestamps = collect(series, &mut counter_reader);
        Timestamps { cpu, timestamps, reads: counter_reader.reads }
    });
    results.collect()
}

fn collect(series: TimestampSeries, counter_reader: &mut CheckedReader) -> Vec<CrossTimestamp> {
    let TimestampSeries { method, reference, slot, .. } = series;
    let mut brackets = Vec::with_capacity(if method == CalibrationMethod::Fit { MOST_BRACKETS } else { 0 });
    let mut take = || match method {
        CalibrationMethod::Fit => averaged(reference, slot, counter_reader, &mut brackets),
        CalibrationMethod::Median => Some(tightest(reference, counter_reader).0),
        CalibrationMethod::Mean => Some(in_order(reference, counter_reader)),
    };
    let mut deadline = Deadline::after(series.least_duration);
    deadline.has_passed();
    let turns = if method == CalibrationMethod::Fit { (slot / Deadline::FASTEST_TURN) as u32 } else { 1 };
    let mut timestamps: Vec<_> = (0..series.count).filter_map(|_| take()).collect();
    while !deadline.has_passed_after(turns.max(1)) {
        timestamps.extend(take());
    }
    timestamps
}

/// The narrowest of a few brackets, and whether the reference stood still among them while the counter ran.
pub fn tightest(reference: SystemClock, counter_reader: &mut CheckedReader) -> (CrossTimestamp, bool) {
    let brackets = [(); TRIES]
        .map(|()| (counter_reader.read(), counter_reader.read_clock(reference), counter_reader.read()));
    let (mut narrowest, mut stood_still) = (None::<CrossTimestamp>, false);
    for (&(before, nanos, after), &(later_ticks, later_nanos, _)) in
        brackets.iter().zip(&brackets[READS_TO_ADVANCE..])
    {
        stood_still |= later_nanos == nanos && later_ticks != after;
        let timestamp = CrossTimestamp::between(before, nanos, after);
        narrowest = narrowest.filter(|best| best.width <= timestamp.width).or(Some(timestamp));
    }
    (narrowest.expect("there are more tries than reads to advance"), stood_still)
}

/// The counter, then the reference, with no second try: the delay between them cancels over a window.
fn in_order(reference: SystemClock, counter_reader: &mut CheckedReader) -> CrossTimestamp {
    // The first call warms the caches.
    clocks::now(reference);
    let ticks = counter_reader.read();
    let timestamp =
        CrossTimestamp::between(ticks, counter_reader.read_clock(reference), counter_reader.read());
    CrossTimestamp { ticks, fractions: Fractions::default(), ..timestamp }
}

/// One timestamp from all the brackets that fit in `slot`.
fn averaged(
    reference: SystemClock,
    slot: Nanos,
    counter_reader: &mut CheckedReader,
    brackets: &mut Vec<Bracket>,
) -> Option<CrossTimestamp> {
    brackets.clear();
    let end = clocks::now(reference).saturating_add(slot);
    let mut before = counter_reader.read();
    while brackets.len() < MOST_BRACKETS {
        let nanos = clocks::now(reference);
        let after = counter_reader.injector.apply(counter::read_ordered());
        brackets.push(Bracket {
            before,
            nanos: counter_reader.injector.apply_to_clock(reference, nanos),
            width: elapsed(before, after),
        });
        before = after;
        if nanos >= end {
            break;
        }
    }
    // The reads are checked only now, so that the work does not widen the brackets.
    for bracket in brackets.iter() {
        counter_reader.note(bracket.before.wrapping_add_signed(bracket.width));
    }
    brackets::average(brackets)
}
