//! Which pairs of CPUs to measure, in rounds of disjoint pairs.

use super::cpu_set::{CpuId, CpuSet};
use super::observation::CpuPair;

/// Up to here every pair is measured. Beyond, the CPUs form a square and each meets its row and its
/// column, so that any two are joined by two measured pairs.
pub const ALL_PAIRS_LIMIT: usize = 512;

#[derive(Clone, Debug)]
pub struct Tournament {
    /// Sets of leagues that play at the same time. In a league, everyone meets everyone.
    phases: Vec<Vec<Vec<CpuId>>>,
    /// Each round's phase, and its number in that phase.
    order: Vec<(usize, usize)>,
}

impl Tournament {
    pub fn new(cpus: &CpuSet) -> Self {
        let cpus = cpus.as_slice();
        let phases: Vec<Vec<Vec<CpuId>>> = if cpus.len() <= ALL_PAIRS_LIMIT {
            vec![vec![cpus.to_vec()]]
        } else {
            let side = (cpus.len() - 1).isqrt() + 1;
            let column = |start| cpus.iter().skip(start).step_by(side).copied().collect();
            vec![cpus.chunks(side).map(<[_]>::to_vec).collect(), (0..side).map(column).collect()]
        };
        let mut order: Vec<_> = (phases.iter().enumerate())
            .flat_map(|(phase, leagues)| (0..rounds_for(leagues[0].len())).map(move |round| (phase, round)))
            .collect();
        // Mixed, so that a few rounds already join all CPUs, and near and far partners alternate.
        fastrand::Rng::with_seed(0).shuffle(&mut order);
        Self { phases, order }
    }

    /// The rounds of one sweep. There are none for a single CPU.
    pub fn rounds(&self) -> usize {
        self.order.len()
    }

    /// The pairs of a round, lower CPU first. Numbers past one sweep start the next.
    pub fn round(&self, number: usize) -> Vec<CpuPair> {
        let Some(&(phase, round)) = self.order.get(number % self.order.len().max(1)) else {
            return Vec::new();
        };
        self.phases[phase].iter().flat_map(|league| circle(league, round)).collect()
    }
}

fn rounds_for(players: usize) -> usize {
    if players < 2 { 0 } else { players.next_multiple_of(2) - 1 }
}

/// The circle method: the last seat stays while the others turn. With an odd number, that seat is empty.
fn circle(league: &[CpuId], round: usize) -> impl Iterator<Item = CpuPair> {
    let turning = rounds_for(league.len());
    let tables = if round < turning { turning.div_ceil(2) } else { 0 };
    (0..tables).filter_map(move |table| {
        let opposite = if table == 0 { turning } else { (round + turning - table) % turning };
        let (a, b) = (league[(round + table) % turning], *league.get(opposite)?);
        Some(CpuPair { first: a.min(b), second: a.max(b) })
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn sweep(count: u32) -> (usize, BTreeSet<(CpuId, CpuId)>) {
        let tournament = Tournament::new(&(0..count).map(|index| 3 * index).collect());
        let mut met = BTreeSet::new();
        for round in (0..tournament.rounds()).map(|number| tournament.round(number)) {
            let busy: BTreeSet<_> = round.iter().flat_map(|pair| pair.both()).collect();
            assert_eq!(busy.len(), 2 * round.len(), "a CPU is in two pairs at once");
            assert!(round.into_iter().all(|pair| met.insert(pair.into())), "a pair meets twice");
        }
        (tournament.rounds(), met)
    }

    #[test]
    fn every_pair_meets_once() {
        for (count, rounds) in [(0, 0), (1, 0), (2, 1), (3, 3), (8, 7), (71, 71), (256, 255)] {
            let (taken, met) = sweep(count);
            assert_eq!((taken, met.len() as u32), (rounds, count * count.saturating_sub(1) / 2));
        }
    }

    #[test]
    fn on_a_huge_machine_any_two_cpus_share_a_partner() {
        let (rounds, met) = sweep(530);
        assert!(rounds <= 48);
        let measured = |a: CpuId, b: CpuId| a == b || met.contains(&(3 * a.min(b), 3 * a.max(b)));
        for a in [0, 23, 300, 529] {
            assert!((0..530).all(|b| (0..530).any(|via| measured(a, via) && measured(via, b))));
        }
    }
}
