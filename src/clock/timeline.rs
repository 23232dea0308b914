//! The map from ticks to time, which readers use without a lock while a writer replaces it.
//!
//! This is a sequence lock whose readers never wait. An odd version announces a new line. Whoever sees that
//! first, the writer or a reader, fixes the tick at which the old line hands over, so all agree on one rising
//! function of the counter however long any of them is held up.
//!
//! tests/loom.rs compiles this file too, so it imports nothing but its atomics.

use super::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use super::atomic::{AtomicI64, AtomicU64, fence};

/// Time as a straight line in the counter. Two words, since each further load shows in the cost of a read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Line {
    /// The time at which the counter shows zero.
    offset: i64,
    /// Nanoseconds per tick, times 2^[`Line::SHIFT`].
    mult: i64,
}

impl Line {
    /// Rounds a 10 GHz rate by under 0.0001 ppb, and leaves room for counters down to 31 kHz.
    pub const SHIFT: u32 = 48;

    pub fn through(ticks: u64, nanos: i64, mult: i64) -> Self {
        Self { offset: nanos.wrapping_sub(Self { offset: 0, mult }.at(ticks)), mult }
    }

    /// Ticks count as signed, so the line runs on across the counter's wrap, and breaks at 2^63 instead.
    #[inline(always)]
    pub fn at(self, ticks: u64) -> i64 {
        self.offset.wrapping_add(((i128::from(ticks as i64) * i128::from(self.mult)) >> Self::SHIFT) as i64)
    }

    /// The line to follow from `pivot` on: `target`, raised if it would step time back there.
    fn handed_to(self, target: Self, pivot: u64) -> Self {
        // One more nanosecond makes up for the fraction that `at` drops.
        let floor = self.at(pivot).wrapping_add(1);
        Self::through(pivot, target.at(pivot).max(floor), target.mult)
    }
}

#[derive(Debug)]
struct SharedLine {
    offset: AtomicI64,
    mult: AtomicI64,
}

impl SharedLine {
    fn new(line: Line) -> Self {
        Self { offset: AtomicI64::new(line.offset), mult: AtomicI64::new(line.mult) }
    }

    #[inline(always)]
    fn load(&self) -> Line {
        Line { offset: self.offset.load(Relaxed), mult: self.mult.load(Relaxed) }
    }

    fn store(&self, line: Line) {
        self.offset.store(line.offset, Relaxed);
        self.mult.store(line.mult, Relaxed);
    }
}

/// Aligned so that the words of the quick path share one cache line, which nothing else writes.
#[derive(Debug)]
#[repr(C, align(64))]
pub struct Timeline {
    version: AtomicU64,
    current: SharedLine,
    /// These three count while the version is odd.
    old: SharedLine,
    target: SharedLine,
    /// The odd version itself until somebody fixes the pivot, which is always even.
    pivot: AtomicU64,
}

impl Timeline {
    /// Without a line, `try_now` never reads the counter and nothing else may be called.
    pub fn new(line: Option<Line>) -> Self {
        let shared = || SharedLine::new(line.unwrap_or_default());
        let version = AtomicU64::new(line.is_none().into());
        Self { version, current: shared(), old: shared(), target: shared(), pivot: AtomicU64::new(0) }
    }

    /// The quick path: the time, unless there is no line or it is being replaced.
    #[inline(always)]
    pub fn try_now(&self, read: impl Fn() -> u64) -> Option<i64> {
        let version = self.version.load(Acquire);
        if version % 2 == 1 {
            return None;
        }
        let ticks = read();
        let line = self.current.load();
        fence(Acquire);
        (self.version.load(Relaxed) == version).then(|| line.at(ticks))
    }

    /// A reading of the counter, and the line that holds for it.
    pub fn read(&self, read: impl Fn() -> u64) -> (u64, Line) {
        loop {
            if let Some(reading) = self.try_read(&read) {
                return reading;
            }
        }
    }

    /// `None` only if the writer has moved on meanwhile.
    pub fn try_read(&self, read: impl Fn() -> u64) -> Option<(u64, Line)> {
        let version = self.version.load(Acquire);
        let ticks = read();
        let line = if version % 2 == 1 {
            let (old, pivot) = (self.old.load(), self.agree_on_pivot(version, ticks));
            let is_before = (ticks.wrapping_sub(pivot) as i64) < 0;
            if is_before { old } else { old.handed_to(self.target.load(), pivot) }
        } else {
            self.current.load()
        };
        fence(Acquire);
        (self.version.load(Relaxed) == version).then_some((ticks, line))
    }

    /// Follows `target` from now on, without a step back. Writers must take turns.
    pub fn replace(&self, target: Line, read: impl Fn() -> u64) {
        let (announced, old) = (self.version.load(Relaxed) + 1, self.current.load());
        // A reader still busy with the last replacement must find its version gone if it sees these.
        fence(Release);
        self.old.store(old);
        self.target.store(target);
        self.pivot.store(announced, Relaxed);
        self.version.store(announced, Release);
        // The announcement must be out before the counter is read, and before `current` changes.
        fence(SeqCst);
        let pivot = self.agree_on_pivot(announced, read());
        self.current.store(old.handed_to(target, pivot));
        self.version.store(announced + 1, Release);
    }

    fn agree_on_pivot(&self, version: u64, ticks: u64) -> u64 {
        let even = ticks.wrapping_add(ticks % 2);
        // Released, so that a straggler who sees a later pivot also sees the later version.
        self.pivot.compare_exchange(version, even, Release, Relaxed).map_or_else(|agreed| agreed, |_| even)
    }
}
