use crate::counter::sys::clocks;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::Nanos;

/// The end of a wait. It comes even on a machine whose system clock stands still.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    at: Nanos,
    polls_left: i64,
}

impl Deadline {
    /// No clock answers faster, so counting polls never ends a wait early.
    const FASTEST_POLL: Nanos = 4;

    pub fn after(wait: Nanos) -> Self {
        let at = clocks::now(SystemClock::Monotonic).saturating_add(wait);
        Self { at, polls_left: wait / Self::FASTEST_POLL }
    }

    #[inline]
    pub fn has_passed(&mut self) -> bool {
        self.polls_left -= 1;
        self.polls_left < 0 || clocks::now(SystemClock::Monotonic) >= self.at
    }
}
