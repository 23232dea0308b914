//! Noticing that the machine has been suspended: BOOTTIME counts the time asleep, and MONOTONIC does not.

use super::clocks;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MILLISECOND, Nanos};

/// The two clocks differ by exactly the time asleep, so any growth beyond this is a suspend.
const SHORTEST_SUSPEND: Nanos = 5 * MILLISECOND;

/// Bounds on the time that the machine has spent suspended since boot.
#[derive(Clone, Copy, Debug)]
pub struct Suspended {
    pub least: Nanos,
    pub most: Nanos,
}

impl Suspended {
    pub fn now() -> Self {
        Self::by(clocks::now)
    }

    pub fn by(read: impl Fn(SystemClock) -> Nanos) -> Self {
        let [before, boottime, after] =
            [SystemClock::Monotonic, SystemClock::Boottime, SystemClock::Monotonic].map(read);
        Self { least: boottime - after, most: boottime - before }
    }

    /// Takes in a later measurement, and gives the length of any suspend between the two.
    pub fn advance_to(&mut self, later: Self) -> Option<Nanos> {
        if later.least > later.most {
            // The thread moved between CPUs whose clocks differ.
            return None;
        }
        let slept = later.least - self.most;
        if slept > SHORTEST_SUSPEND || later.most < self.most {
            *self = later;
        }
        (slept > SHORTEST_SUSPEND).then_some(slept)
    }
}
