//! The `cas` method: both CPUs race to claim sequence numbers, reading the counter before each claim.

use std::sync::atomic::{AtomicU32, Ordering};

use super::checked_reader::CheckedReader;
use super::deadline::Deadline;
use crate::counter::observation::OrderStats;
use crate::counter::units::Ticks;

/// Looking at the system clock would disturb the race, so it is done this seldom.
const TRIES_PER_DEADLINE_CHECK: u32 = 256;

/// A sequence number, and the counter between loading and claiming it.
#[derive(Clone, Copy)]
pub struct Claim {
    number: u32,
    ticks: Ticks,
}

#[derive(Default)]
#[repr(align(128))]
pub struct Race {
    next: AtomicU32,
    arrived: AtomicU32,
}

impl Race {
    pub fn take_part(
        &self,
        probes: u32,
        mut deadline: Deadline,
        counter_reader: &mut CheckedReader,
    ) -> Vec<Claim> {
        // Filled now, so that no page fault falls inside the race.
        let mut claims = vec![Claim { number: u32::MAX, ticks: 0 }; probes as usize];
        self.arrived.fetch_add(1, Ordering::Relaxed);
        while self.arrived.load(Ordering::Relaxed) < 2 {
            if deadline.has_passed() {
                return Vec::new();
            }
        }
        let (mut won, mut tries) = (0, 0_u32);
        while won < claims.len() {
            let number = self.next.load(Ordering::Acquire);
            let ticks = counter_reader.read();
            if self.next.compare_exchange(number, number + 1, Ordering::AcqRel, Ordering::Relaxed).is_ok() {
                claims[won] = Claim { number, ticks };
                won += 1;
            }
            tries = tries.wrapping_add(1);
            if tries % TRIES_PER_DEADLINE_CHECK == 0 && deadline.has_passed_after(TRIES_PER_DEADLINE_CHECK) {
                break;
            }
        }
        claims.truncate(won);
        claims
    }
}

/// The hand-overs from one CPU to the other: claims of `to` that directly follow one of `from`.
pub fn handovers(from: &[Claim], to: &[Claim]) -> OrderStats {
    let mut stats = OrderStats::default();
    for &Claim { number, ticks: earlier } in from {
        if let Ok(found) = to.binary_search_by_key(&(number + 1), |claim| claim.number) {
            stats.note(earlier, to[found].ticks);
        }
    }
    stats
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_of_cpu_is_evidence() {
        let [first, second] = [[(0, 100), (1, 110), (4, 400)], [(2, 105), (3, 300), (5, 450)]]
            .map(|claims| claims.map(|(number, ticks)| Claim { number, ticks }));
        assert_eq!(
            handovers(&first, &second),
            OrderStats { reads: 2, violations: 1, closest: (110, 105).into() }
        );
        assert_eq!(
            handovers(&second, &first),
            OrderStats { reads: 1, violations: 0, closest: (300, 400).into() }
        );
    }
}
