//! The bound and the latency of every ordered pair of CPUs.

use super::cpu_shift::CpuShift;
use crate::counter::bounds::{Bounds, UNBOUNDED};
use crate::counter::cpu_set::CpuSet;
use crate::counter::pair_table::PairTable;
use crate::counter::tournament::ALL_PAIRS_LIMIT;

/// The most that the column's CPU can be ahead of the row's, in the order of their numbers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PairMap {
    pub cpus_per_cell: usize,
    pub side: usize,
    /// [`UNBOUNDED`] without evidence, and [`PairMap::NO_PAIR`] for a CPU against itself.
    pub bounds: Vec<i64>,
    /// For the same cells, the quickest way there and back in ticks, where the pair has met. Half of it is the
    /// best-case latency.
    pub round_trips: Vec<Option<u32>>,
}

impl PairMap {
    pub const NO_PAIR: i64 = i64::MIN;

    /// Of two bounds, the one to show: time going backwards, then no evidence, then the wider.
    pub fn graver(a: i64, b: i64) -> i64 {
        let gravity = |bound: i64| match bound {
            Self::NO_PAIR => 0,
            _ if bound < 0 => UNBOUNDED as u64 + 1 + bound.unsigned_abs(),
            _ => bound as u64 + 1,
        };
        if gravity(a) > gravity(b) { a } else { b }
    }

    /// The slowest round trip that is needed to join these rows by their quickest ones (Prim's algorithm).
    fn slowest_needed_round_trip(&self, mut rows: Vec<usize>) -> Option<u32> {
        let mut joined = rows.pop()?;
        let mut waiting: Vec<_> = rows.into_iter().map(|row| (u32::MAX, row)).collect();
        let mut slowest = None;
        loop {
            for (quickest, row) in &mut waiting {
                *quickest = self.round_trips[joined * self.side + *row].unwrap_or(u32::MAX).min(*quickest);
            }
            let Some(next) = (0..waiting.len()).min_by_key(|&index| waiting[index].0) else { return slowest };
            let (round_trip, row) = waiting.swap_remove(next);
            (slowest, joined) = (slowest.max(Some(round_trip).filter(|&ticks| ticks < u32::MAX)), row);
        }
    }
}

pub struct AllPairs {
    pub map: PairMap,
    /// The widest bound, if every pair has one.
    pub worst: Option<i64>,
    /// Among the CPUs that agree, a shift this small may go unseen.
    pub floor_in_majority: Option<i64>,
}

impl AllPairs {
    /// `bounds` covers the CPUs that keep their shifts.
    pub fn of(table: &PairTable, cpus: &[CpuShift], bounds: Option<&Bounds>) -> Self {
        let cpus_per_cell = cpus.len().div_ceil(ALL_PAIRS_LIMIT).max(1);
        let side = cpus.len().div_ceil(cpus_per_cell);
        let (bounds_by_cell, round_trips) = (vec![PairMap::NO_PAIR; side * side], vec![None; side * side]);
        let mut map = PairMap { cpus_per_cell, side, bounds: bounds_by_cell, round_trips };
        let columns: Vec<_> = (0..cpus.len()).map(|index| index / cpus_per_cell).collect();
        let cell_of = |a: usize, b: usize| columns[a] * side + columns[b];
        let numbers: CpuSet = cpus.iter().map(|end| end.cpu).collect();
        let positions: Vec<_> = cpus.iter().map(|end| bounds?.cpus().position(end.cpu)).collect();
        let is_member = |index: usize| positions[index].is_some() && !cpus[index].is_outsider;
        let (mut worst, mut worst_in_majority) = (None, None);
        for (a, from) in cpus.iter().enumerate() {
            for edge in table.row(from.cpu) {
                if let Some(b) = numbers.position(edge.to) {
                    let cell = &mut map.round_trips[cell_of(a, b)];
                    *cell = (*cell).into_iter().chain(edge.round_trip).min();
                }
            }
            let row = bounds.zip(positions[a]).map(|(bounds, position)| bounds.row(position));
            for (b, to) in cpus.iter().enumerate().filter(|&(b, _)| a != b) {
                let measured = row.as_ref().zip(positions[b]).map(|(row, position)| row[position]);
                let bound = measured.unwrap_or_else(|| through_reference(table, from, to));
                worst = worst.max(Some(bound));
                if bound != UNBOUNDED && is_member(a) && is_member(b) {
                    worst_in_majority = worst_in_majority.max(Some(bound));
                }
                let cell = &mut map.bounds[cell_of(a, b)];
                *cell = PairMap::graver(*cell, bound);
            }
        }
        // A small shift that changes its sign narrows the bounds from both sides. It cannot shorten a round trip.
        let mut member_rows: Vec<_> =
            (0..cpus.len()).filter(|&index| is_member(index)).map(|index| columns[index]).collect();
        member_rows.dedup();
        let one_way = map.slowest_needed_round_trip(member_rows).map(|ticks| i64::from(ticks / 2));
        let floor_in_majority = worst_in_majority.map(|bound: i64| bound.max(one_way.unwrap_or(0)));
        Self { map, worst: worst.filter(|&worst| worst != UNBOUNDED), floor_in_majority }
    }
}

/// The most that `to` can be ahead of `from`, by their shifts against the reference.
fn through_reference(table: &PairTable, from: &CpuShift, to: &CpuShift) -> i64 {
    let Some((behind, ahead)) = from.interval.zip(to.interval) else { return UNBOUNDED };
    let bound = ahead.high.saturating_sub(behind.low);
    // Two that move were last seen at different times, so only their own meeting proves a step back.
    let is_unproved = bound < 0
        && from.moves()
        && to.moves()
        && table.edge(from.cpu, to.cpu).is_none_or(|edge| edge.least >= 0);
    if is_unproved { bound.saturating_neg() } else { bound }
}
