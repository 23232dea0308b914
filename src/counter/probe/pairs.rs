//! One round of bursts between disjoint pairs of CPUs.

use std::sync::Arc;

use super::cas::{self, Race};
use super::checked_reader::CheckedReader;
use super::deadline::Deadline;
use super::injector::FaultInjector;
use super::run_clock::KernelTime;
use super::stream::{Exchange, Reads};
use super::switch;
use super::worker_pool::WorkerPool;
use crate::counter::cpu_set::CpuId;
use crate::counter::methods::ShiftMethod;
use crate::counter::observation::{CpuPair, OrderStats, PairBurst};
use crate::counter::sys::counter;
use crate::counter::units::{MICROSECOND, MILLISECOND, Nanos};

/// How long after their deadline workers may take to report: a few of the scheduler's time slices.
const GRACE: Nanos = 30 * MILLISECOND;
/// Waking a worker costs the caller some microseconds, which adds up on a large machine.
const WAKE_ALLOWANCE: Nanos = 40_000;

/// The time allowed for one ordered read, and for one hop of a thread. Both are many times the usual.
const TIME_PER_READ: Nanos = 3 * MICROSECOND;
const TIME_PER_HOP: Nanos = 400 * MICROSECOND;

/// What to ask of each pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BurstLimits {
    pub probes: u32,
    /// Workers give up after this long.
    pub patience: Nanos,
}

impl BurstLimits {
    pub fn new(method: ShiftMethod, probes: u32, time_to_meet: Nanos) -> Self {
        let per_probe = if method == ShiftMethod::Switch { TIME_PER_HOP } else { TIME_PER_READ };
        Self { probes, patience: time_to_meet + per_probe * Nanos::from(probes) }
    }
}

#[derive(Debug, Default)]
pub struct Round {
    pub bursts: Vec<PairBurst>,
    /// CPUs whose own counter went back. Their bursts prove nothing about a shift, and are left out.
    pub backward: Vec<(CpuId, OrderStats)>,
}

/// What one worker of a pair brings back.
struct Side<T> {
    result: T,
    /// Its own reads against each other.
    own_reads: OrderStats,
}

pub fn measure(workers: &WorkerPool, method: ShiftMethod, pairs: &[CpuPair], limits: BurstLimits) -> Round {
    let probes = limits.probes;
    match method {
        ShiftMethod::Stream => together(
            workers,
            pairs,
            limits,
            Exchange::between,
            swap,
            move |exchange: &Exchange, side, deadline, counter_reader| {
                exchange.take_part(
                    side,
                    probes,
                    deadline,
                    counter_reader,
                    Reads { publish: counter::read, sample: counter::read_after_loads, note: |_, _| {} },
                )
            },
        ),
        ShiftMethod::Cas => together(
            workers,
            pairs,
            limits,
            |_, _| Some(Race::default()),
            |_, first: Vec<_>, second| (cas::handovers(&first, &second), cas::handovers(&second, &first)),
            move |race: &Race, _, deadline, counter_reader| race.take_part(probes, deadline, counter_reader),
        ),
        ShiftMethod::Switch => by_hopping(workers, pairs, limits),
    }
}

/// In a `stream` exchange each side sees the reads that came towards it.
pub fn swap(_: CpuPair, seen_by_first: OrderStats, seen_by_second: OrderStats) -> (OrderStats, OrderStats) {
    (seen_by_second, seen_by_first)
}

/// Runs `part` on both CPUs of each pair at once. It is given what `share` made for the pair, and its side, 0 or 1.
pub fn together<Shared, T>(
    workers: &WorkerPool,
    pairs: &[CpuPair],
    limits: BurstLimits,
    share: impl Fn(&WorkerPool, CpuPair) -> Option<Shared>,
    mut there_and_back: impl FnMut(CpuPair, T, T) -> (OrderStats, OrderStats),
    part: impl Fn(&Shared, usize, Deadline, &mut CheckedReader) -> T + Copy + Send + 'static,
) -> Round
where
    Shared: Send + Sync + 'static,
    T: Send + 'static,
{
    let (began, patience) = (KernelTime::now(), patience(pairs, limits));
    let deadline = Deadline::after(patience);
    let players: Vec<_> =
        pairs.iter().filter_map(|&pair| Some((pair, Arc::new(share(workers, pair)?)))).collect();
    let bursts = players.iter().flat_map(|(pair, shared)| {
        [(pair.first, 0), (pair.second, 1)].map(|(cpu, side)| {
            let shared = shared.clone();
            (cpu, move |injector: &mut FaultInjector| -> Side<T> {
                let mut counter_reader = CheckedReader::new(injector);
                let result = part(&shared, side, deadline, &mut counter_reader);
                Side { result, own_reads: counter_reader.reads }
            })
        })
    });
    let mut sides = workers.run(bursts, patience + GRACE).into_iter();
    let took = began.longest_elapsed();
    let mut round = Round::default();
    for (cpus, _) in players {
        if let (Some(first), Some(second)) = (sides.next().flatten(), sides.next().flatten()) {
            round.add(
                cpus,
                took,
                there_and_back(cpus, first.result, second.result),
                [first.own_reads, second.own_reads],
            );
        }
    }
    round
}

fn by_hopping(workers: &WorkerPool, pairs: &[CpuPair], limits: BurstLimits) -> Round {
    let (began, patience) = (KernelTime::now(), patience(pairs, limits));
    let deadline = Deadline::after(patience);
    let bursts = pairs.iter().map(|&CpuPair { first: home, second: away }| {
        let away_injector = workers.injector_of(away);
        (home, move |injector: &mut FaultInjector| {
            let mut away_injector = away_injector.try_lock().ok()?;
            let (mut here, mut there) =
                (CheckedReader::new(injector), CheckedReader::new(&mut away_injector));
            let ways = switch::hop((home, &mut here), (away, &mut there), limits.probes, deadline);
            Some((ways, [here.reads, there.reads]))
        })
    });
    let results = workers.run(bursts, patience + GRACE);
    let took = began.longest_elapsed();
    let mut round = Round::default();
    for (&cpus, result) in pairs.iter().zip(results) {
        if let Some((ways, own_reads)) = result.flatten() {
            round.add(cpus, took, ways, own_reads);
        }
    }
    round
}

fn patience(pairs: &[CpuPair], limits: BurstLimits) -> Nanos {
    limits.patience + WAKE_ALLOWANCE * pairs.len() as Nanos
}

impl Round {
    /// Takes in one pair's burst, given how each CPU's own reads followed each other.
    pub fn add(
        &mut self,
        cpus: CpuPair,
        took: Nanos,
        (there, back): (OrderStats, OrderStats),
        own_reads: [OrderStats; 2],
    ) {
        let before = self.backward.len();
        let went_back = cpus.both().into_iter().zip(own_reads).filter(|(_, reads)| reads.violations > 0);
        self.backward.extend(went_back);
        if self.backward.len() == before && there.reads + back.reads > 0 {
            self.bursts.push(PairBurst { cpus, took, there, back });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counter::probe::injector::CounterFault;
    use crate::counter::sys::affinity;

    /// However noisy the machine, no method may give a bound that excludes the planted shift.
    #[test]
    fn every_method_bounds_a_planted_shift() {
        const SHIFT: i64 = 5_000_000_000;
        let cpus = affinity::allowed().unwrap();
        let &[first, second, ..] = cpus.as_slice() else {
            return crate::skip::say_skipped("it takes two CPUs");
        };
        let mut workers = WorkerPool::default();
        workers.set_cpus(&cpus);
        workers.set_injector(second, FaultInjector::new(counter::read(), [(0, CounterFault::Offset(SHIFT))]));
        for method in ShiftMethod::ALL {
            let limits = BurstLimits { probes: method.default_probes(), patience: 50 * MILLISECOND };
            let burst = (0..500)
                .flat_map(|_| measure(&workers, method, &[CpuPair { first, second }], limits).bursts)
                .find(|burst| burst.there.reads > 0 && burst.back.reads > 0)
                .expect("the workers never met");
            assert!(
                burst.there.least() >= Some(SHIFT) && burst.back.least() >= Some(-SHIFT),
                "{method:?}: {burst:?}"
            );
            assert!(burst.back.violations > 0 && burst.there.violations == 0, "{method:?}: {burst:?}");
        }
    }
}
