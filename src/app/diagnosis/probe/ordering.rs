//! Whether another way to read the time keeps its order across CPUs: a `stream` exchange of its values.

use crate::app::base::sys::readers::{self, WithReader};
use crate::app::base::time_reader::TimeReader;
use crate::app::run::observation::ObservationKind;
use crate::counter::methods::ShiftMethod;
use crate::counter::observation::{CpuPair, OrderStats};
use crate::counter::probe::checked_reader::CheckedReader;
use crate::counter::probe::deadline::Deadline;
use crate::counter::probe::injector::FaultInjector;
use crate::counter::probe::pairs::{self, BurstLimits};
use crate::counter::probe::stream::{Exchange, Reads};
use crate::counter::probe::worker_pool::WorkerPool;
use crate::counter::sys::counter;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::Nanos;

/// Reads on each CPU. Disorder between CPUs shows in most reads or in none, so a few are enough.
const PROBES: u32 = 256;

/// One CPU's part in an exchange.
struct Part<'a, 'b> {
    exchange: &'a Exchange,
    side: usize,
    deadline: Deadline,
    counter_reader: &'a mut CheckedReader<'b>,
    /// For a system clock: which, and the planted faults that it may share.
    clock: Option<(SystemClock, &'a FaultInjector)>,
}

impl WithReader for Part<'_, '_> {
    type Output = OrderStats;

    fn run(self, read: impl Fn() -> u64 + Copy) -> OrderStats {
        let read = || match self.clock {
            Some((clock, injector)) => injector.apply_to_clock(clock, read() as Nanos) as u64,
            None => read(),
        };
        let sample = || {
            if self.clock.is_some() {
                counter::read_ordered();
            }
            read()
        };
        let reads = Reads { publish: read, sample, note: |_, _| {} };
        self.exchange.take_part(self.side, PROBES, self.deadline, self.counter_reader, reads)
    }
}

pub fn limits(time_to_meet: Nanos) -> BurstLimits {
    BurstLimits::new(ShiftMethod::Stream, PROBES, time_to_meet)
}

pub fn measure(
    workers: &WorkerPool,
    reader: TimeReader,
    pairs: &[CpuPair],
    time_to_meet: Nanos,
) -> Vec<ObservationKind> {
    let part = move |exchange: &Exchange, side, deadline, counter_reader: &mut CheckedReader| {
        // A system clock's order counts for the verdict, so it is fenced.
        let mut injector =
            if reader.reads_counter() { counter_reader.injector.clone() } else { FaultInjector::default() };
        let clock = reader.clock().map(|clock| (clock, &*counter_reader.injector));
        let counter_reader = &mut CheckedReader::new(&mut injector);
        let part = Part { exchange, side, deadline, counter_reader, clock };
        readers::with_reader(reader, part).unwrap_or_default()
    };
    let round = pairs::together(workers, pairs, limits(time_to_meet), Exchange::between, pairs::swap, part);
    round.bursts.into_iter().map(|burst| ObservationKind::Ordering { reader, burst }).collect()
}
