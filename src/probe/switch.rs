//! The `switch` method: one thread hops from one CPU to the other and back.

use super::deadline::Deadline;
use super::watch::Watch;
use crate::observation::Tally;
use crate::sys::affinity;
use crate::units::{CpuId, Ticks};

/// Makes round trips from `home`, and returns the reads there and back. It always ends at `home`.
pub fn hop(
    home: (CpuId, &mut Watch),
    away: (CpuId, &mut Watch),
    trips: u32,
    mut deadline: Deadline,
) -> (Tally, Tally) {
    let read_on = |cpu: CpuId, watch: &mut Watch| -> Option<Ticks> {
        let ticks = affinity::pin(cpu).then(|| watch.read())?;
        (affinity::current() == Some(cpu)).then_some(ticks)
    };
    let (mut there, mut back) = (Tally::default(), Tally::default());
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
