//! A `stream` exchange that keeps every difference between its ordered reads, and not only the least.

use super::histogram;
use crate::app::diagnosis::observation::PairGaps;
use crate::app::run::observation::ObservationKind;
use crate::counter::methods::ShiftMethod;
use crate::counter::observation::{CpuPair, OrderStats};
use crate::counter::probe::checked_reader::CheckedReader;
use crate::counter::probe::pairs::{self, BurstLimits};
use crate::counter::probe::stream::{Exchange, Reads};
use crate::counter::probe::worker_pool::WorkerPool;
use crate::counter::sys::counter;
use crate::counter::units::{Nanos, elapsed};

/// Reads on each CPU: enough to give a histogram its shape.
const PROBES: u32 = 1_000;

pub fn limits(time_to_meet: Nanos) -> BurstLimits {
    BurstLimits::new(ShiftMethod::Stream, PROBES, time_to_meet)
}

/// What a pair reports, if reads went both ways.
pub fn observation(cpus: CpuPair, there: Vec<i64>, back: Vec<i64>) -> Option<ObservationKind> {
    Some(ObservationKind::Gaps(PairGaps { cpus, there: histogram::of(there)?, back: histogram::of(back)? }))
}

/// The bursts count towards the bounds, as any others do.
pub fn measure(workers: &WorkerPool, pairs: &[CpuPair], time_to_meet: Nanos) -> Vec<ObservationKind> {
    let part = |exchange: &Exchange, side, deadline, counter_reader: &mut CheckedReader| {
        let mut differences = Vec::with_capacity(PROBES as usize);
        let note = |theirs, ours| differences.push(elapsed(theirs, ours));
        let reads = Reads { publish: counter::read, sample: counter::read_after_loads, note };
        (exchange.take_part(side, PROBES, deadline, counter_reader, reads), differences)
    };
    let mut histograms = Vec::new();
    let there_and_back = |cpus, (back, back_differences): (OrderStats, _), (there, there_differences)| {
        histograms.extend(observation(cpus, there_differences, back_differences));
        (there, back)
    };
    let round =
        pairs::together(workers, pairs, limits(time_to_meet), Exchange::between, there_and_back, part);
    [ObservationKind::of_round(round, ShiftMethod::Stream), histograms].concat()
}
