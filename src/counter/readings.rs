//! One CPU's readings of its counter, in their order in time. A reading below the one before is a proof of a fault.

use super::observation::{CrossTimestamp, OrderStats, OrderedReads};
use super::units::{Nanos, Ticks, elapsed};

/// The reads on one CPU that were lower than the one before.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BackwardReads {
    pub first_at: Nanos,
    pub latest_at: Nanos,
    pub count: u64,
    /// The pair that went back furthest.
    pub worst: OrderedReads,
}

impl BackwardReads {
    pub fn worst_ticks(&self) -> u64 {
        elapsed(self.worst.earlier, self.worst.later).unsigned_abs()
    }
}

/// Two values from one burst. The burst read no more than `opening` at some time, and no less than `closing`.
#[derive(Clone, Copy, Debug)]
pub struct BurstReadings {
    pub opening: Ticks,
    pub closing: Ticks,
}

impl BurstReadings {
    /// A cross-timestamp is no reading itself, but lies within its width of one.
    pub fn from_timestamps(first: &CrossTimestamp, last: &CrossTimestamp) -> Self {
        let margin = |timestamp: &CrossTimestamp| (timestamp.width.ceil() as u64).min(u32::MAX.into());
        Self {
            opening: first.ticks.wrapping_add(margin(first)),
            closing: last.ticks.wrapping_sub(margin(last)),
        }
    }

    /// From readings whose order within their burst is not known.
    pub fn from_unordered(a: Ticks, b: Ticks) -> Self {
        if elapsed(a, b) >= 0 { Self { opening: a, closing: b } } else { Self { opening: b, closing: a } }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Readings {
    latest: Option<Ticks>,
    pub backward: Option<BackwardReads>,
}

impl Readings {
    /// Takes in the violations that a probe found within its burst.
    pub fn note_violations(&mut self, at: Nanos, reads: &OrderStats) {
        if reads.violations == 0 {
            return;
        }
        let new = BackwardReads { first_at: at, latest_at: at, count: 0, worst: reads.closest };
        let all = self.backward.get_or_insert(new);
        (all.latest_at, all.count) = (at, all.count + u64::from(reads.violations));
        if new.worst_ticks() > all.worst_ticks() {
            all.worst = new.worst;
        }
    }

    /// Orders a burst after the one before. Gives the two readings if time went back between them.
    pub fn follow(&mut self, at: Nanos, burst: BurstReadings) -> Option<OrderStats> {
        let mut order = OrderStats::default();
        order.note(self.latest.replace(burst.closing)?, burst.opening);
        if order.violations == 0 {
            return None;
        }
        // The higher reading may be from before the step too, and one step must not count twice.
        self.latest = Some(BurstReadings::from_unordered(burst.opening, burst.closing).opening);
        self.note_violations(at, &order);
        Some(order)
    }

    /// Firmware may restart the counter while the machine sleeps. That excuses the next reading, and no other.
    pub fn excuse_next(&mut self) {
        self.latest = None;
    }
}
