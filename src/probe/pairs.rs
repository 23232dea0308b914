//! One round of bursts between disjoint pairs of CPUs.

use std::sync::Arc;

use super::bend::Bend;
use super::cas::{self, Race};
use super::crew::Crew;
use super::deadline::Deadline;
use super::stream::Exchange;
use super::switch;
use super::watch::Watch;
use crate::observation::{PairBurst, ShiftMethod, Tally};
use crate::sys::clocks::{self, WithReader};
use crate::sys::counter;
use crate::units::{CpuId, MILLISECOND, Nanos, SystemClock, TimeReader};

/// How long after their deadline workers may take to report: a few of the scheduler's time slices.
pub const GRACE: Nanos = 30 * MILLISECOND;
/// Waking a worker costs the caller some microseconds, which adds up on a large machine.
const WAKE_ALLOWANCE: Nanos = 40_000;

/// What to ask of each pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effort {
    pub probes: u32,
    /// Workers give up this long after the round begins.
    pub patience: Nanos,
}

#[derive(Debug, Default)]
pub struct Round {
    pub bursts: Vec<PairBurst>,
    /// CPUs whose own counter went back. Their bursts prove nothing about a shift, and are left out.
    pub backward: Vec<(CpuId, Tally)>,
}

/// One worker's result, and its own reads against each other.
type Side<T> = (T, Tally);

pub fn measure(crew: &Crew, method: ShiftMethod, pairs: &[(CpuId, CpuId)], effort: Effort) -> Round {
    let probes = effort.probes;
    match method {
        ShiftMethod::Stream => {
            together(crew, pairs, effort, swap, move |exchange: &Exchange, side, deadline, watch| {
                exchange.take_part(side, probes, deadline, watch, counter::read, counter::read_after_loads)
            })
        }
        ShiftMethod::Cas => together(
            crew,
            pairs,
            effort,
            |first: Vec<_>, second| (cas::handovers(&first, &second), cas::handovers(&second, &first)),
            move |race: &Race, _, deadline, watch| race.take_part(probes, deadline, watch),
        ),
        ShiftMethod::Switch => by_hopping(crew, pairs, effort),
    }
}

/// A `stream` exchange in which both sides use `reader`, to see whether its values keep their order.
pub fn measure_reader(
    crew: &Crew,
    reader: TimeReader,
    pairs: &[(CpuId, CpuId)],
    effort: Effort,
) -> Vec<PairBurst> {
    struct Part<'a, 'b>(&'a Exchange, usize, u32, Deadline, &'a mut Watch<'b>, bool);
    impl WithReader for Part<'_, '_> {
        type Output = Tally;
        fn run(self, read: impl Fn() -> u64 + Copy) -> Tally {
            let Part(exchange, side, probes, deadline, watch, fenced) = self;
            exchange.take_part(side, probes, deadline, watch, read, || {
                if fenced {
                    counter::read_ordered();
                }
                read()
            })
        }
    }
    let round = together(crew, pairs, effort, swap, move |exchange: &Exchange, side, deadline, watch| {
        // A system clock's order counts for the verdict, so it is fenced; faults bend only the counter.
        let (mut straight, mut bent) = (Bend::default(), watch.bend.clone());
        let watch = &mut Watch::new(if reader.reads_counter() { &mut bent } else { &mut straight });
        let part = Part(exchange, side, effort.probes, deadline, watch, !reader.reads_counter());
        clocks::with_reader(reader, part).unwrap_or_default()
    });
    round.bursts
}

/// In a `stream` exchange each side sees the reads that came towards it.
fn swap(seen_by_first: Tally, seen_by_second: Tally) -> (Tally, Tally) {
    (seen_by_second, seen_by_first)
}

fn together<Shared, T>(
    crew: &Crew,
    pairs: &[(CpuId, CpuId)],
    effort: Effort,
    there_and_back: impl Fn(T, T) -> (Tally, Tally),
    part: impl Fn(&Shared, usize, Deadline, &mut Watch) -> T + Copy + Send + 'static,
) -> Round
where
    Shared: Default + Send + Sync + 'static,
    T: Send + 'static,
{
    let (began, patience) = (clocks::now(SystemClock::MonotonicRaw), patience(pairs, effort));
    let deadline = Deadline::after(patience);
    let bursts = pairs.iter().flat_map(|&(first, second)| {
        let shared = Arc::<Shared>::default();
        [(first, 0), (second, 1)].map(|(cpu, side)| {
            let shared = shared.clone();
            (cpu, move |bend: &mut Bend| -> Side<T> {
                let mut watch = Watch::new(bend);
                (part(&shared, side, deadline, &mut watch), watch.reads)
            })
        })
    });
    let mut sides = crew.run(bursts, patience + GRACE).into_iter();
    let took = clocks::now(SystemClock::MonotonicRaw) - began;
    let mut round = Round::default();
    for &cpus in pairs {
        if let (Some(first), Some(second)) = (sides.next().flatten(), sides.next().flatten()) {
            round.add(cpus, took, there_and_back(first.0, second.0), [first.1, second.1]);
        }
    }
    round
}

fn by_hopping(crew: &Crew, pairs: &[(CpuId, CpuId)], effort: Effort) -> Round {
    let (began, patience) = (clocks::now(SystemClock::MonotonicRaw), patience(pairs, effort));
    let deadline = Deadline::after(patience);
    let bursts = pairs.iter().map(|&(home, away)| {
        let away_bend = crew.bend_of(away);
        (home, move |bend: &mut Bend| {
            let mut away_bend = away_bend.try_lock().ok()?;
            let (mut here, mut there) = (Watch::new(bend), Watch::new(&mut away_bend));
            let ways = switch::hop((home, &mut here), (away, &mut there), effort.probes, deadline);
            Some((ways, [here.reads, there.reads]))
        })
    });
    let results = crew.run(bursts, patience + GRACE);
    let took = clocks::now(SystemClock::MonotonicRaw) - began;
    let mut round = Round::default();
    for (&cpus, result) in pairs.iter().zip(results) {
        if let Some((ways, own_reads)) = result.flatten() {
            round.add(cpus, took, ways, own_reads);
        }
    }
    round
}

fn patience(pairs: &[(CpuId, CpuId)], effort: Effort) -> Nanos {
    effort.patience + WAKE_ALLOWANCE * pairs.len() as Nanos
}

impl Round {
    /// Takes in one pair's burst, given how each CPU's own reads followed each other.
    pub fn add(
        &mut self,
        cpus: (CpuId, CpuId),
        took: Nanos,
        (there, back): (Tally, Tally),
        own_reads: [Tally; 2],
    ) {
        let before = self.backward.len();
        self.backward.extend([cpus.0, cpus.1].into_iter().zip(own_reads).filter(|own| own.1.violations > 0));
        if self.backward.len() == before && there.reads + back.reads > 0 {
            self.bursts.push(PairBurst { cpus, took, there, back });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::probe::bend::Change;
    use crate::sys::affinity;

    /// However noisy the machine, no method may give a bound that excludes the planted shift.
    #[test]
    fn every_method_bounds_a_planted_shift() {
        const SHIFT: i64 = 5_000_000_000;
        let cpus = affinity::allowed().unwrap();
        let &[first, second, ..] = cpus.as_slice() else { return };
        let mut crew = Crew::default();
        crew.staff(&cpus);
        crew.bend(second, Bend::new(counter::read(), [(0, Change::Offset(SHIFT))]));
        for method in ShiftMethod::ALL {
            let effort = Effort { probes: method.default_probes(), patience: 50 * MILLISECOND };
            let burst = (0..500)
                .flat_map(|_| measure(&crew, method, &[(first, second)], effort).bursts)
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
