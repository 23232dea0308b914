//! What was seen of one CPU's counter by itself, and against the system clock on that CPU.

use super::order::Violation;
use super::window::Window;
use crate::app::diagnosis::tuning::{CONFIRMATIONS, SETTLING_TIME, SLACK};
use crate::counter::observation::{CrossTimestamp, LocalBurst};
use crate::counter::rate::{ReadingError, ReferenceTolerance};
use crate::counter::readings::Readings;
use crate::counter::units::{Nanos, Ticks, elapsed};

/// A burst whose ends can be held against the system clock.
#[derive(Clone, Copy, Debug)]
pub struct TimedBurst {
    pub at: Nanos,
    pub start: CrossTimestamp,
    pub end: CrossTimestamp,
    pub error: ReadingError,
    /// Bursts with the same number have no suspend and no change of clocksource between them.
    pub line: u32,
}

/// Bursts in a row that all saw the same time on the system clock, while the counter ran.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StoppedClock {
    pub began: Window,
    /// A worker may be woken late, so this is from the second burst to the last.
    pub seen: Window,
    reading: Nanos,
    bursts: usize,
}

impl StoppedClock {
    /// On x86, the clock of a CPU that is behind stops too, but only until the kernel's next tick.
    pub fn is_proved(&self) -> bool {
        self.bursts >= CONFIRMATIONS && self.seen.length() >= SETTLING_TIME
    }
}

#[derive(Clone, Debug, Default)]
pub struct OwnCounter {
    pub bursts: u64,
    pub heard_at: Nanos,
    pub counter_step: Option<u32>,
    pub last_timestamp: Option<CrossTimestamp>,
    pub readings: Readings,
    /// The recent reads that went back: for each probe, the worst and their number.
    pub backward: Vec<(Violation, u64)>,
    pub timed: Vec<TimedBurst>,
    /// When it stopped, and at which value.
    pub stuck: Option<(Window, Ticks)>,
    /// The latest.
    pub stopped_clock: Option<StoppedClock>,
    line: u32,
    /// The latest burst in which it was seen to move, and the bursts since.
    moved_at: Nanos,
    bursts_unmoved: usize,
}

impl OwnCounter {
    /// The system clock or the counter may have been started anew, so no earlier burst is in line with a later one.
    pub fn end_line(&mut self) {
        (self.line, self.last_timestamp, self.bursts_unmoved) = (self.line.wrapping_add(1), None, 0);
    }

    /// `reference` is `None` if the system clock is not fit to hold this burst against.
    pub fn add(&mut self, at: Nanos, burst: &LocalBurst, reference: Option<ReferenceTolerance>) {
        let LocalBurst { start, end, .. } = *burst;
        self.counter_step = self.counter_step.into_iter().chain(burst.step).min();
        let previous = self.last_timestamp.replace(end);
        // If the system clock is made from this counter, it stands still with it. Then only the bursts can be counted.
        let is_unmoved =
            start.ticks == end.ticks && previous.is_none_or(|previous| previous.ticks == end.ticks);
        self.bursts_unmoved = if is_unmoved { self.bursts_unmoved + 1 } else { 0 };
        if self.bursts_unmoved >= CONFIRMATIONS
            || previous.iter().chain([&start]).any(|since| end.stood_still(since))
        {
            self.stuck.get_or_insert((Window { after: self.moved_at, by: at }, end.ticks));
        }
        if start.ticks != end.ticks {
            self.moved_at = at;
        }
        if start.nanos == end.nanos && elapsed(start.ticks, end.ticks) > 0 {
            let earlier = self.stopped_clock.filter(|earlier| earlier.reading == end.nanos);
            let began = earlier.map_or(Window { after: self.heard_at, by: at }, |earlier| earlier.began);
            let bursts = earlier.map_or(1, |earlier| earlier.bursts + 1);
            let after = earlier.filter(|_| bursts > 2).map_or(at, |earlier| earlier.seen.after);
            let seen = Window { after, by: at };
            self.stopped_clock = Some(StoppedClock { began, seen, reading: end.nanos, bursts });
        }
        (self.bursts, self.heard_at) = (self.bursts + 1, at);
        if let Some(reference) =
            reference.filter(|_| !burst.reference_stood_still && burst.reads.violations == 0)
        {
            let error = ReadingError { reference, counter_step: self.counter_step.unwrap_or(1).into() };
            self.timed.push(TimedBurst { at, start, end, error, line: self.line });
        }
    }

    /// If its reads go back again and again: the most ticks by which any reading of it is taken to be wrong.
    pub fn glitch_size(&self) -> i64 {
        let count: u64 = self.backward.iter().map(|(_, count)| count).sum();
        let worst = self.backward.iter().map(|(worst, _)| worst.size()).max().unwrap_or(0);
        if count >= 2 * CONFIRMATIONS as u64 { (SLACK * worst as f64) as i64 } else { 0 }
    }

    /// Enough earlier bursts stay to give the rate before any later change.
    pub fn forget_before(&mut self, time: Nanos) {
        let older = self.timed.partition_point(|burst| burst.at < time);
        self.timed.drain(..older.saturating_sub(2 * CONFIRMATIONS));
        self.backward.retain(|(worst, _)| worst.at >= time);
    }
}
