use crate::counter::sys::clocks;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::Nanos;

/// The end of a busy wait. It comes even on a machine whose system clock stands still.
///
/// The wait begins at the first look, so that it compares readings of one CPU's clock only.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    wait: Nanos,
    began: Option<Nanos>,
    turns_left: i64,
}

impl Deadline {
    /// No read of a clock or of the counter is faster, so counting turns never ends a wait early.
    pub const FASTEST_TURN: Nanos = 4;

    pub fn after(wait: Nanos) -> Self {
        Self { wait, began: None, turns_left: wait / Self::FASTEST_TURN }
    }

    #[inline]
    pub fn has_passed(&mut self) -> bool {
        self.has_passed_after(1)
    }

    /// For a loop that has made so many reads since its last look.
    #[inline]
    pub fn has_passed_after(&mut self, turns: u32) -> bool {
        let now = clocks::now(SystemClock::Monotonic);
        self.turns_left -= i64::from(turns);
        self.turns_left < 0 || now.wrapping_sub(*self.began.get_or_insert(now)) >= self.wait
    }
}
