//! The tightest bounds that the evidence proves: shortest paths over the measured pairs.

use std::cell::OnceCell;

use super::cpu_set::{CpuId, CpuSet};
use super::interval::Interval;
use super::pair_table::PairTable;
use super::tournament::ALL_PAIRS_LIMIT;

/// No path joins the two CPUs.
pub const UNBOUNDED: i64 = i64::MAX;

/// No constant shifts explain the evidence: some path returns to its start at an earlier time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contradiction;

/// What counts as evidence.
#[derive(Clone, Copy, Debug)]
pub struct EvidenceThreshold {
    /// The counter's step in ticks. Every measured bound is widened by it.
    pub step: u32,
    pub min_loops: u64,
}

/// For each ordered pair `(a, b)`, the most that `b` can be ahead of `a`. CPUs are counted by position.
#[derive(Clone, Debug)]
pub struct Bounds {
    cpus: CpuSet,
    graph: Graph,
    /// Shifts that suit every edge.
    rough: Vec<i64>,
    /// Every shortest path, row by row. That takes cubic time, so it waits until a row is asked for.
    all_paths: OnceCell<Vec<i64>>,
    from_reference: Vec<i64>,
    to_reference: Vec<i64>,
}

/// How many CPUs [`shorten_through`] takes at a time.
const VIAS_AT_ONCE: usize = 4;

type Graph = Vec<Vec<(u32, i64)>>;

impl Bounds {
    /// Bounds among `cpus`, which are taken to keep their shifts. `reference` is one of them.
    pub fn tighten(
        table: &PairTable,
        cpus: &CpuSet,
        reference: CpuId,
        threshold: EvidenceThreshold,
    ) -> Result<Self, Contradiction> {
        let edges_from = |from| {
            let established = table.row(from).filter(|edge| edge.is_established(threshold.min_loops));
            let widened = |least: i64| least.saturating_add(threshold.step.into());
            established
                .filter_map(|edge| Some((cpus.position(edge.to)? as u32, widened(edge.least))))
                .collect()
        };
        let graph: Graph = cpus.iter().map(edges_from).collect();
        let reference = cpus.position(reference).unwrap_or(0);
        // Any two CPUs are two pairs apart, so paths that still shorten after this many passes run in a circle.
        const MOST_PASSES: usize = 64;
        let rough = relaxed(&graph, vec![0; cpus.len()], true, MOST_PASSES)?;
        let (from_reference, to_reference) =
            (paths_at(&graph, reference, true)?, paths_at(&graph, reference, false)?);
        Ok(Self {
            cpus: cpus.clone(),
            graph,
            rough,
            all_paths: OnceCell::new(),
            from_reference,
            to_reference,
        })
    }

    pub fn cpus(&self) -> &CpuSet {
        &self.cpus
    }

    /// The CPU's shift against the reference, if it is bounded both ways.
    pub fn interval(&self, cpu: CpuId) -> Option<Interval> {
        let position = self.cpus.position(cpu)?;
        let (ahead, behind) = (self.from_reference[position], self.to_reference[position]);
        (ahead != UNBOUNDED && behind != UNBOUNDED)
            .then(|| Interval { low: behind.saturating_neg(), high: ahead })
    }

    /// The most that each CPU can be ahead of the one at position `from`, or [`UNBOUNDED`].
    pub fn row(&self, from: usize) -> Vec<i64> {
        let count = self.cpus.len();
        if count <= ALL_PAIRS_LIMIT {
            let all = self.all_paths.get_or_init(|| all_paths(&self.graph, &self.rough));
            return all[from * count..][..count].to_vec();
        }
        // All paths would take too much time and memory, so these go through the reference, or take two edges at most.
        let mut row: Vec<_> =
            self.from_reference.iter().map(|&on| joined(self.to_reference[from], on)).collect();
        for &(via, first) in self.graph[from].iter().chain(&[(from as u32, 0)]) {
            for &(to, second) in &self.graph[via as usize] {
                row[to as usize] = row[to as usize].min(joined(first, second));
            }
        }
        row[from] = 0;
        row
    }
}

#[inline]
fn joined(first: i64, second: i64) -> i64 {
    if first == UNBOUNDED || second == UNBOUNDED { UNBOUNDED } else { first.saturating_add(second) }
}

/// Every shortest path, by Floyd and Warshall's algorithm.
///
/// Shifts can be any 64-bit number, and the processor works through `f32` many times faster than `i64`. So each CPU's
/// rough shift is first taken out of its edges, as in Johnson's algorithm. What is left is the size of a latency.
fn all_paths(graph: &Graph, rough: &[i64]) -> Vec<i64> {
    /// Whole numbers up to here are exact in an `f32`.
    const LARGEST_EXACT: f32 = (1 << f32::MANTISSA_DIGITS) as f32;
    /// More than the rounding of a sum of [`ALL_PAIRS_LIMIT`] larger ones, so that a bound stays a bound.
    const ROUNDING_ALLOWANCE: f32 = 1.0001;
    let count = graph.len();
    let mut all = vec![f32::INFINITY; count * count];
    for (from, edges) in graph.iter().enumerate() {
        for &(to, bound) in edges {
            all[from * count + to as usize] =
                bound.saturating_add(rough[from].saturating_sub(rough[to as usize])) as f32;
        }
        all[from * count + from] = 0.0;
    }
    for first_via in (0..count).step_by(VIAS_AT_ONCE) {
        shorten_through(&mut all, count, std::array::from_fn(|step| (first_via + step).min(count - 1)));
    }
    let mut restored = Vec::with_capacity(all.len());
    for (row, &from) in all.chunks(count.max(1)).zip(rough) {
        restored.extend(row.iter().zip(rough).map(|(&length, &to)| {
            let length = if length < LARGEST_EXACT { length } else { length * ROUNDING_ALLOWANCE };
            joined(length as i64, to.saturating_sub(from))
        }));
    }
    restored
}

/// Lets every path go through these CPUs too. One pass over the table serves them all, which saves time in memory.
fn shorten_through(all: &mut [f32], count: usize, vias: [usize; VIAS_AT_ONCE]) {
    let lesser = |a: f32, b: f32| if a < b { a } else { b };
    // First the paths out of them, which may go through each other.
    let mut onward = vias.map(|via| all[via * count..][..count].to_vec());
    for (index, via) in vias.into_iter().enumerate() {
        let beyond = onward[index].clone();
        for row in &mut onward {
            let first = row[via];
            row.iter_mut().zip(&beyond).for_each(|(bound, second)| *bound = lesser(first + second, *bound));
        }
    }
    let [a, b, c, d] = onward.each_ref().map(|row| &row[..count]);
    for row in all.chunks_exact_mut(count) {
        let first = vias.map(|via| row[via]);
        if first.iter().any(|bound| bound.is_finite()) {
            for (to, bound) in row[..count].iter_mut().enumerate() {
                let through = lesser(
                    lesser(first[0] + a[to], first[1] + b[to]),
                    lesser(first[2] + c[to], first[3] + d[to]),
                );
                *bound = lesser(through, *bound);
            }
        }
    }
}

/// Shortest paths out of `hub`, or into it.
fn paths_at(graph: &Graph, hub: usize, outward: bool) -> Result<Vec<i64>, Contradiction> {
    let bounds = (0..graph.len()).map(|cpu| if cpu == hub { 0 } else { UNBOUNDED }).collect();
    relaxed(graph, bounds, outward, graph.len() + 1)
}

/// Lowers each CPU's bound until no edge lowers it further, by Bellman and Ford's algorithm.
fn relaxed(
    graph: &Graph,
    mut bounds: Vec<i64>,
    outward: bool,
    most_passes: usize,
) -> Result<Vec<i64>, Contradiction> {
    for _ in 0..most_passes {
        let mut shortened = false;
        for (from, edges) in graph.iter().enumerate() {
            for &(to, bound) in edges {
                let (near, far) = if outward { (from, to as usize) } else { (to as usize, from) };
                let through = joined(bounds[near], bound);
                shortened |= through < bounds[far];
                bounds[far] = bounds[far].min(through);
            }
        }
        if !shortened {
            return Ok(bounds);
        }
    }
    Err(Contradiction)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counter::pair_table::tests::measured;

    impl Bounds {
        /// The most that any CPU can be ahead of any other. `None` if some pair is unbounded, or there is no pair.
        pub fn worst_pair(&self) -> Option<i64> {
            let worst = (0..self.cpus.len()).flat_map(|from| self.row(from)).max()?;
            (self.cpus.len() > 1 && worst != UNBOUNDED).then_some(worst)
        }
    }

    const THRESHOLD: EvidenceThreshold = EvidenceThreshold { step: 1, min_loops: 10 };

    #[test]
    fn a_slow_pair_is_bounded_through_a_third_cpu() {
        let (table, cpus) = measured(&[0, 0, 500], |a, b| if a + b == 2 { 9_000 } else { 100 });
        let bounds = Bounds::tighten(&table, &cpus, 0, THRESHOLD).unwrap();
        assert_eq!(bounds.interval(2), Some(Interval { low: 298, high: 702 }));
        assert_eq!(bounds.worst_pair(), Some(702));
    }

    #[test]
    fn the_headline_counts_the_reference_itself() {
        let (table, cpus) = measured(&[0, 2_000_000_000, 2_000_000_000], |_, _| 100);
        assert_eq!(Bounds::tighten(&table, &cpus, 0, THRESHOLD).unwrap().worst_pair(), Some(2_000_000_101));
    }

    #[test]
    fn paths_are_exact_beside_huge_shifts_and_never_too_short_through_slow_pairs() {
        const HUGE: i64 = (1 << 60) + 1;
        for delay in [101, 5_000_000_001] {
            let (table, cpus) = measured(&[0, HUGE, -HUGE], |_, _| delay);
            let high = Bounds::tighten(&table, &cpus, 0, THRESHOLD).unwrap().interval(1).unwrap().high;
            assert!((0..=delay / 1_000).contains(&(high - (HUGE + delay + 1))), "{high}");
        }
    }

    #[test]
    fn all_paths_are_those_that_a_search_from_each_cpu_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in 1..24 {
            let mut edge = |to| (random.u32(..4) == 0).then(|| (to, random.i64(1..1_000)));
            let graph: Graph = (0..count).map(|_| (0..count).filter_map(&mut edge).collect()).collect();
            let one_by_one = (0..graph.len()).flat_map(|from| paths_at(&graph, from, true).unwrap());
            let rough = relaxed(&graph, vec![0; graph.len()], true, graph.len() + 1).unwrap();
            assert_eq!(all_paths(&graph, &rough), one_by_one.collect::<Vec<_>>());
        }
    }

    #[test]
    fn too_few_loops_bound_nothing() {
        let (table, cpus) = measured(&[0, 0], |_, _| 100);
        let bounds =
            Bounds::tighten(&table, &cpus, 0, EvidenceThreshold { min_loops: 11, ..THRESHOLD }).unwrap();
        assert_eq!((bounds.interval(1), bounds.worst_pair()), (None, None));
    }

    #[test]
    fn a_circle_back_in_time_is_a_contradiction() {
        for count in [3, ALL_PAIRS_LIMIT + 1] {
            let (table, cpus) = measured(&vec![0; count], |a, b| if a + b == 3 { -50 } else { 100 });
            assert_eq!(Bounds::tighten(&table, &cpus, 0, THRESHOLD).err(), Some(Contradiction));
        }
    }
}
