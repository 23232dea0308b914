//! Which CPUs agree with each other. Those outside the largest such group get the blame for a shift.
//!
//! Two CPUs are *rivals* if time went back between them. The majority is a group that has no rivals within it.

use std::cmp::Reverse;

use crate::counter::cpu_set::CpuSet;
use crate::counter::pair_table::PairTable;

/// The largest group among `cpus` within which time never went backwards; on a tie, the one with the fewest
/// `disfavoured` CPUs, and then the one with the lowest CPU.
///
/// CPUs that never met are not known to agree. So the size of a group is that of its largest connected part, where
/// two CPUs are connected if they have been measured against each other.
fn majority(disfavoured: &CpuSet, table: &PairTable, cpus: &CpuSet, min_loops: u64) -> CpuSet {
    let rivalries = Rivalries::among(table, cpus);
    if !rivalries.is_ahead.contains(&true) {
        return cpus.clone();
    }
    let named =
        |positions: Vec<usize>| positions.into_iter().map(|position| cpus.as_slice()[position]).collect();
    let rank = |group: &CpuSet| {
        let tie_breaker = Reverse((group.intersection(disfavoured).len(), group.clone()));
        (most_joined(table, group, min_loops), group.len(), tie_breaker)
    };
    rivalries.candidates().into_iter().map(named).max_by_key(rank).unwrap_or_default()
}

/// As [`majority`], where other evidence points at some CPUs. They do not vote, and join only a group that they agree with.
pub fn majority_despite(
    suspects: &CpuSet,
    disfavoured: &CpuSet,
    table: &PairTable,
    cpus: &CpuSet,
    min_loops: u64,
) -> CpuSet {
    let voters = cpus.without(suspects);
    if voters.is_empty() || voters.len() == cpus.len() {
        return majority(disfavoured, table, cpus, min_loops);
    }
    let core = majority(disfavoured, table, &voters, min_loops);
    let pairs = table.violations().flat_map(|(from, edge)| [(from, edge.to), (edge.to, from)]);
    let rivals = pairs.filter_map(|(member, rival)| core.contains(member).then_some(rival)).collect();
    majority(disfavoured, table, &core.union(&cpus.without(&voters).without(&rivals)), min_loops)
}

/// CPUs are counted by their position in a set.
struct Rivalries {
    /// Each list is sorted.
    rivals: Vec<Vec<usize>>,
    /// Whether the CPU was proved to be ahead of some other, and behind some other.
    is_ahead: Vec<bool>,
    is_behind: Vec<bool>,
}

impl Rivalries {
    fn among(table: &PairTable, cpus: &CpuSet) -> Self {
        let (mut rivals, mut is_ahead) = (vec![Vec::new(); cpus.len()], vec![false; cpus.len()]);
        let mut is_behind = is_ahead.clone();
        for (from, edge) in table.violations() {
            if let (Some(ahead), Some(behind)) = (cpus.position(from), cpus.position(edge.to)) {
                rivals[ahead].push(behind);
                rivals[behind].push(ahead);
                (is_ahead[ahead], is_behind[behind]) = (true, true);
            }
        }
        for list in &mut rivals {
            list.sort_unstable();
            list.dedup();
        }
        Self { rivals, is_ahead, is_behind }
    }

    /// Groups without rivals within them, of which one is the largest or near it.
    fn candidates(&self) -> Vec<Vec<usize>> {
        let never = |flags: &[bool]| (0..flags.len()).filter(|&position| !flags[position]).collect();
        let mut groups = vec![never(&self.is_ahead), never(&self.is_behind)];
        // If no CPU is both ahead of one and behind another, there are just two sides, and those above are they.
        // Dropping rivals could then leave CPUs of both sides that happen not to have met.
        if self.is_ahead.iter().zip(&self.is_behind).any(|(&ahead, &behind)| ahead && behind) {
            groups.push(self.left_after_dropping_rivals());
        }
        groups
    }

    /// Drops the CPU with the most rivals until none has any. Members of a small group have the most, so they go first.
    fn left_after_dropping_rivals(&self) -> Vec<usize> {
        let mut rivals_left: Vec<usize> = self.rivals.iter().map(Vec::len).collect();
        let mut members: Vec<usize> = (0..self.rivals.len()).collect();
        while let Some(&lowest) = members.first() {
            let opposes_lowest = |member| self.rivals[lowest].binary_search(&member).is_ok();
            let most = members.iter().map(|&member| rivals_left[member]).max().unwrap_or(0);
            let worst = members.iter().copied().filter(|&member| most > 0 && rivals_left[member] == most);
            let Some(leaving) = worst.max_by_key(|&member| (opposes_lowest(member), member)) else { break };
            members.retain(|&member| member != leaving);
            self.rivals[leaving].iter().for_each(|&rival| rivals_left[rival] -= 1);
        }
        members
    }
}

/// The most CPUs of `group` that chains of established pairs join.
fn most_joined(table: &PairTable, group: &CpuSet, min_loops: u64) -> usize {
    let (mut is_seen, mut most) = (vec![false; group.len()], 0);
    for start in 0..group.len() {
        let (mut waiting, mut count) = (vec![start], 0);
        while let Some(member) = waiting.pop() {
            if !std::mem::replace(&mut is_seen[member], true) {
                count += 1;
                let from = group.as_slice()[member];
                waiting.extend(table.row(from).filter_map(|edge| {
                    let next = group.position(edge.to).filter(|&next| !is_seen[next]);
                    next.filter(|_| edge.is_established(min_loops))
                }));
            }
        }
        most = most.max(count);
    }
    most
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counter::pair_table::tests::measured;

    #[test]
    fn the_largest_group_wins_and_ties_go_to_the_lowest_cpu() {
        for (shifts, expected) in [
            (&[0, 0, 0][..], "0-2"),
            (&[900, 0, 0], "1-2"),
            (&[0, 900], "0"),
            (&[0, 900, 900, 0], "0,3"),
            (&[0, 900, -900, 900, -900], "1,3"),
            (&[5000, 0, 900, 900, 0, 900], "2-3,5"),
        ] {
            let (table, cpus) = measured(shifts, |_, _| 100);
            assert_eq!(majority(&CpuSet::default(), &table, &cpus, 10).to_string(), expected, "{shifts:?}");
        }
    }

    #[test]
    fn suspects_do_not_vote_and_are_let_in_if_they_agree() {
        let (table, cpus) = measured(&[900, 900, 900, 0, 0], |_, _| 100);
        for (suspects, expected) in [("0-2", "3-4"), ("0-3", "3-4"), ("0-4", "0-2"), ("4", "0-2")] {
            assert_eq!(
                majority_despite(&suspects.parse().unwrap(), &CpuSet::default(), &table, &cpus, 10)
                    .to_string(),
                expected
            );
        }
    }

    #[test]
    fn a_group_between_two_others_is_found_by_dropping_rivals() {
        let (table, cpus) = measured(&[900, 0, 0, -900], |_, _| 100);
        assert_eq!(Rivalries::among(&table, &cpus).candidates(), [vec![3], vec![0], vec![1, 2]]);
    }

    #[test]
    fn cpus_that_never_met_are_not_joined() {
        let (table, _) = measured(&[0, 0, 0], |_, _| 100);
        assert_eq!([10, 11].map(|min_loops| most_joined(&table, &(0..6).collect(), min_loops)), [3, 1]);
    }
}
