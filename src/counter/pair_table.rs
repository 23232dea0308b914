//! The direct evidence for each ordered pair of CPUs.

use super::cpu_map::CpuMap;
use super::cpu_set::{CpuId, CpuSet};
use super::interval::Interval;
use super::observation::{OrderStats, PairBurst};

/// All reads on one CPU that are known to precede reads on another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub to: CpuId,
    /// The least difference since either CPU last moved: `to` is at most this far ahead. Below zero, time went back.
    pub least: i64,
    /// The reads behind `least`.
    present_reads: u32,
    /// The same of the opposite edge, and whether time went back along it. A copy here saves a search for each edge.
    present_reads_back: u32,
    is_violated_back: bool,
    /// This and the fields below cover the whole run.
    pub least_ever: i64,
    pub reads: u64,
    pub violations: u64,
    /// The quickest way there and back in one burst, in ticks. No shift affects it.
    pub round_trip: Option<u32>,
}

impl Edge {
    /// Whether its pair has made `min_loops` round trips. A violation is a proof, and needs no repeating.
    #[inline]
    pub fn is_established(&self, min_loops: u64) -> bool {
        self.least < 0
            || self.is_violated_back
            || u64::from(self.present_reads.min(self.present_reads_back)) >= min_loops.max(1)
    }

    #[inline]
    fn add_present(&mut self, least: i64, reads: u32, least_back: i64, reads_back: u32) {
        self.least = self.least.min(least);
        self.present_reads = self.present_reads.saturating_add(reads);
        self.present_reads_back = self.present_reads_back.saturating_add(reads_back);
        self.is_violated_back |= least_back < 0;
    }
}

/// The edges that leave one CPU.
#[derive(Clone, Debug, Default)]
struct Row {
    /// In the order in which they were made, so that none is ever moved.
    edges: Vec<Edge>,
    /// Each edge's `to` and its place in `edges`, sorted. A search touches far less memory here than among the edges.
    partners: Vec<(CpuId, u32)>,
    /// The place after that of the edge last added to. Every sweep brings the partners in the same order, so the next
    /// edge is usually here, and needs no search.
    expected: usize,
}

impl Row {
    /// The place of the edge, or else where its entry belongs in `partners`.
    fn find(&self, to: CpuId) -> Result<usize, usize> {
        let entry = self.partners.binary_search_by_key(&to, |&(partner, _)| partner)?;
        Ok(self.partners[entry].1 as usize)
    }
}

#[derive(Clone, Debug, Default)]
pub struct PairTable {
    /// Every CPU that has met another has one.
    rows: CpuMap<Row>,
}

impl PairTable {
    pub fn add(&mut self, burst: &PairBurst) {
        let both_ways = burst.there.least().zip(burst.back.least());
        let round_trip = both_ways.and_then(|(there, back)| u32::try_from(there.checked_add(back)?).ok());
        if burst.there.reads > 0 || burst.back.reads > 0 {
            self.add_way(burst.cpus.first, burst.cpus.second, &burst.there, &burst.back, round_trip);
            self.add_way(burst.cpus.second, burst.cpus.first, &burst.back, &burst.there, round_trip);
        }
    }

    fn add_way(
        &mut self,
        from: CpuId,
        to: CpuId,
        stats: &OrderStats,
        back: &OrderStats,
        round_trip: Option<u32>,
    ) {
        let row = self.rows.get_or_default(from);
        let is_expected = row.edges.get(row.expected).is_some_and(|edge| edge.to == to);
        let found = if is_expected { Ok(row.expected) } else { row.find(to) };
        if found.is_err() && stats.reads == 0 {
            return;
        }
        let least = stats.least().unwrap_or(i64::MAX);
        let index = found.unwrap_or_else(|entry| {
            let edge = Edge {
                to,
                least,
                present_reads: 0,
                present_reads_back: 0,
                is_violated_back: false,
                least_ever: least,
                reads: 0,
                violations: 0,
                round_trip,
            };
            row.partners.insert(entry, (to, row.edges.len() as u32));
            row.edges.push(edge);
            row.edges.len() - 1
        });
        row.expected = index + 1;
        let edge = &mut row.edges[index];
        edge.add_present(least, stats.reads, back.least().unwrap_or(i64::MAX), back.reads);
        edge.least_ever = edge.least_ever.min(least);
        edge.round_trip = edge.round_trip.into_iter().chain(round_trip).min();
        edge.reads += u64::from(stats.reads);
        edge.violations += u64::from(stats.violations);
    }

    /// For CPUs whose shift has changed: what was measured before says nothing of where they are now.
    pub fn forget_bounds_of(&mut self, cpus: &CpuSet) {
        for (from, row) in self.rows.iter_mut() {
            for edge in row.edges.iter_mut().filter(|edge| cpus.contains(from) || cpus.contains(edge.to)) {
                (edge.least, edge.present_reads) = (i64::MAX, 0);
                (edge.present_reads_back, edge.is_violated_back) = (0, false);
            }
        }
    }

    /// Puts back the bounds of a burst that has been counted already. `shift` is `cpu` minus `partner`.
    pub fn restore_bounds(&mut self, cpu: CpuId, partner: CpuId, shift: Interval, round_trips: u32) {
        let (ahead, behind) = (shift.high, shift.low.saturating_neg());
        for (from, to, least, least_back) in [(partner, cpu, ahead, behind), (cpu, partner, behind, ahead)] {
            if let Some(edge) = self.edge_mut(from, to) {
                edge.add_present(least, round_trips, least_back, round_trips);
            }
        }
    }

    /// The edges along which time went back since their CPUs last moved.
    pub fn violations(&self) -> impl Iterator<Item = (CpuId, &Edge)> {
        self.edges().filter(|(_, edge)| edge.least < 0)
    }

    /// Every CPU that has met another.
    pub fn cpus(&self) -> CpuSet {
        self.rows.cpus().clone()
    }

    /// The edges that leave a CPU, in no fixed order.
    pub fn row(&self, from: CpuId) -> std::slice::Iter<'_, Edge> {
        self.rows.get(from).map(|row| row.edges.iter()).unwrap_or_default()
    }

    pub fn edge(&self, from: CpuId, to: CpuId) -> Option<&Edge> {
        let row = self.rows.get(from)?;
        row.edges.get(row.find(to).ok()?)
    }

    fn edge_mut(&mut self, from: CpuId, to: CpuId) -> Option<&mut Edge> {
        let row = self.rows.get_mut(from)?;
        row.find(to).ok().map(|place| &mut row.edges[place])
    }

    /// Every edge, with the CPU that it leaves.
    pub fn edges(&self) -> impl Iterator<Item = (CpuId, &Edge)> {
        self.rows.iter().flat_map(|(from, row)| row.edges.iter().map(move |edge| (from, edge)))
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// All pairs of CPUs with these shifts, measured with a one-way delay that `delay` gives.
    pub fn measured(shifts: &[i64], delay: impl Fn(usize, usize) -> i64) -> (PairTable, CpuSet) {
        let mut table = PairTable::default();
        for (a, b) in (0..shifts.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
            let way = |from: usize, to: usize| {
                let mut stats = OrderStats::default();
                (0..10).for_each(|_| stats.note(shifts[from] as u64, (shifts[to] + delay(from, to)) as u64));
                stats
            };
            table.add(&PairBurst {
                cpus: (a as CpuId, b as CpuId).into(),
                took: 0,
                there: way(a, b),
                back: way(b, a),
            });
        }
        (table, (0..shifts.len() as CpuId).collect())
    }

    #[test]
    fn a_cpu_that_moved_loses_its_bounds_and_keeps_its_record() {
        let (mut table, _) = measured(&[0, 900, 0], |_, _| 100);
        table.forget_bounds_of(&vec![1].into());
        assert!(table.violations().next().is_none() && !table.edge(1, 0).unwrap().is_established(1));
        assert!(table.edge(0, 2).unwrap().is_established(10));

        table.restore_bounds(1, 0, Interval { low: -70, high: 80 }, 10);
        let edge = table.edge(1, 0).unwrap();
        assert_eq!((edge.least, edge.least_ever, edge.violations), (70, -800, 10));
        assert!(edge.is_established(10));
    }
}
