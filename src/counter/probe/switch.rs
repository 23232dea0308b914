//! The `switch` method: one thread hops from one CPU to the other and back.

use super::checked_reader::CheckedReader;
use super::deadline::Deadline;
use crate::counter::cpu_set::CpuId;
use crate::counter::observation::OrderStats;
use crate::counter::sys::affinity;
use crate::counter::units::Ticks;

/// Makes round trips from `home`, and returns the reads there and back. It always ends at `home`.
pub fn hop(
    home: (CpuId, &mut CheckedReader),
    away: (CpuId, &mut CheckedReader),
    trips: u32,
    mut deadline: Deadline,
) -> (OrderStats, OrderStats) {
    let read_on = |cpu: CpuId, counter_reader: &mut CheckedReader| -> Option<Ticks> {
        let ticks = affinity::pin(cpu).then(|| counter_reader.read())?;
        (affinity::current() == Some(cpu)).then_some(ticks)
    };
    let (mut there, mut back) = (OrderStats::default(), OrderStats::default());
    let mut left = read_on(home.0, home.1);
    while there.reads < trips && !deadline.has_passed() {
        let (visited, returned) = (read_on(away.0, away.1), read_on(home.0, home.1));
        let (Some(start), Some(middle), Some(end)) = (left, visited, returned) else { break };
        there.note(start, middle);
        back.note(middle, end);
        left = returned;
    }
    (there, back)
}
