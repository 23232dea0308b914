//! Copies of a replay at even distances. Evidence cannot be taken back, so a seek starts from the copy before its goal.

use crate::app::run::engine::Engine;
use crate::counter::units::Nanos;

/// A recording with fewer observations than this is read in a few milliseconds.
const FIRST_STRIDE: u64 = 4_096;
/// A copy grows with the number of CPUs, so a large machine gets fewer of them.
const COPIES: std::ops::RangeInclusive<usize> = 8..=64;
const COPIES_TIMES_CPUS: usize = 2_048;

pub struct Checkpoints {
    /// Each with the time of its next step, in order.
    copies: Vec<(Nanos, Engine)>,
    steps: u64,
    stride: u64,
}

impl Default for Checkpoints {
    fn default() -> Self {
        Self { copies: Vec::new(), steps: 0, stride: FIRST_STRIDE }
    }
}

impl Checkpoints {
    /// Call it before each step of the first reading. When it is full, every other copy goes.
    pub fn offer(&mut self, due: Nanos, engine: &Engine) {
        if self.steps.is_multiple_of(self.stride) {
            let room = COPIES_TIMES_CPUS / engine.evidence.coverage.tested.len().max(1);
            if self.copies.len() >= room.clamp(*COPIES.start(), *COPIES.end()) {
                self.copies = std::mem::take(&mut self.copies).into_iter().step_by(2).collect();
                self.stride *= 2;
            }
            self.copies.extend(engine.fork().map(|copy| (due, copy)));
        }
        self.steps += 1;
    }

    /// The last that is due by `time`, or else the first.
    pub fn before(&self, time: Nanos) -> Option<&(Nanos, Engine)> {
        self.copies.iter().rfind(|(due, _)| *due <= time).or(self.copies.first())
    }
}
