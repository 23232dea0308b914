//! The time that all clones of a clock share, and the order of its readings.
//!
//! The timeline is open or closed. While it is closed, the time is the system clock's, and never below a floor. While
//! it is open, one [`Projection`] maps up to a millisecond of the counter to time, and each CPU has a window of its own
//! in that: from the moment when its counter was seen to agree with the system clock, to the projection's end. Any
//! reader may open its CPU's window or close the timeline, so nobody waits for anybody.
//!
//! Three rules keep all readings in order, however wrong a projection turns out to be:
//!
//! 1. A reading counts only if the state was the same before and after it.
//! 2. A window opens at a time no lower than the system clock's, as read after the timeline opened.
//! 3. The floor is measured after the timeline stopped giving readings, and the next projection starts above it.
//!
//! tests/library/loom.rs compiles this file against a model of the atomics.

use super::bracket::{CpuBracket, TickLength};
use crate::counter::sys::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::counter::sys::atomic::{AtomicI64, AtomicU64, fence};
use crate::counter::sys::cpu_reading::{CpuReading, as_written};
use crate::counter::units::{MILLISECOND, Nanos, Ticks, elapsed};

/// The longest that a projection lasts. It bounds what a fault can do unnoticed.
pub const WINDOW: Nanos = MILLISECOND;
/// The fraction bits of a projection's rate: as many as leave a whole window's product within 64 bits.
const SHIFT: u32 = 43;
/// No reading is this far past its projection's start. Where the compiler sees that, it leaves out later checks.
pub const BEYOND_ANY_READING: Nanos = 1 << (u64::BITS - SHIFT);
/// Other CPUs' readings may have been this far ahead of what the CPU that closes the timeline measures.
const FLOOR_MARGIN: Nanos = 200;
/// The state has room for times up to here, which is 146 years after boot.
const LATEST_START: Nanos = Nanos::MAX / 2 - 2 * WINDOW;

/// `CLOCK_MONOTONIC` as a straight line in the counter, for a short while.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Projection {
    start: Nanos,
    first_tick: Ticks,
    length_ticks: u64,
    /// Nanoseconds per tick, times 2^[`SHIFT`].
    mult: u64,
    /// Its start and length by `CLOCK_MONOTONIC_RAW`, which tells how much of it is over without the counter's help.
    raw_start: Nanos,
    raw_length: Nanos,
}

impl Projection {
    /// At `first_tick` the time is `start`, and it then passes at `slope` for `length`. Nothing is slewed.
    #[inline]
    pub fn new(first_tick: Ticks, start: Nanos, slope: TickLength, length: Nanos) -> Self {
        let length = length.min(WINDOW);
        let (length_ticks, mult) = (slope.ticks_in(length as f64), slope.nanos_in((1_u64 << SHIFT) as f64));
        let (length_ticks, mult) = (length_ticks as u64, mult as u64);
        Self { start, first_tick, length_ticks, mult, raw_start: start, raw_length: length }
    }

    /// Places it on `CLOCK_MONOTONIC_RAW`, of which `raw` is a recent bracket.
    #[inline]
    pub fn with_raw(self, raw: &CpuBracket, raw_slope: TickLength) -> Self {
        let since_bracket = raw_slope.nanos_in(elapsed(raw.after, self.first_tick) as f64) as Nanos;
        let raw_length = raw_slope.nanos_in(self.length_ticks as f64) as Nanos;
        Self { raw_start: raw.system.saturating_add(since_bracket), raw_length, ..self }
    }

    /// The same line, on a scale on which it begins at `start`.
    #[inline(always)]
    pub fn starting_at(self, start: Nanos) -> Self {
        Self { start, ..self }
    }

    /// One unsigned comparison refuses a counter that went back, one that leapt, and a projection that has ended.
    #[inline(always)]
    pub fn at(&self, ticks: Ticks) -> Option<Nanos> {
        // x86 gives the count in two halves, and the time need not wait for them to be joined.
        let low_half = as_written(ticks & u64::from(u32::MAX)) as u32;
        let time = self.after(low_half.wrapping_sub(self.first_tick as u32).into());
        (ticks.wrapping_sub(self.first_tick) < self.length_ticks).then_some(time)
    }

    #[inline(always)]
    fn after(&self, ticks: u64) -> Nanos {
        self.start.wrapping_add((as_written(ticks.wrapping_mul(self.mult)) >> SHIFT) as Nanos)
    }

    /// As [`at`](Self::at), and as far again past the end, where readers may have used the projection just now.
    #[inline]
    fn at_or_soon_after(&self, ticks: Ticks) -> Option<Nanos> {
        let passed = ticks.wrapping_sub(self.first_tick);
        (passed < 2 * self.length_ticks).then(|| self.after(passed))
    }

    /// How far its readings lie from the system clock, if they are recent.
    pub fn error_at(&self, bracket: &CpuBracket) -> Nanos {
        let lead = self.at_or_soon_after(bracket.before).map_or(0, |earliest| earliest - bracket.system);
        let lag = self.at_or_soon_after(bracket.after).map_or(0, |latest| bracket.system - latest);
        lead.max(lag).max(0)
    }

    /// The length of a tick, rounded up.
    pub fn tick_nanos(&self) -> Nanos {
        (self.mult >> SHIFT) as Nanos + 1
    }

    pub fn end(&self) -> Nanos {
        self.after(self.length_ticks)
    }

    /// The latest time that a reader can have had from it. `trusted` is the value of a counter that readers have used.
    fn latest_reading(&self, raw: Nanos, trusted: Option<Ticks>) -> Nanos {
        let passed = raw.wrapping_sub(self.raw_start);
        // A reference that has gone back itself says nothing of how much was used.
        if !(0..self.raw_length).contains(&passed) {
            return self.end();
        }
        let by_raw = self.start + passed * (self.end() - self.start) / self.raw_length;
        let by_counter = trusted.and_then(|ticks| self.at_or_soon_after(ticks));
        self.end().min(by_raw.max(by_counter.unwrap_or(0)) + FLOOR_MARGIN)
    }
}

/// One word holds it. The time in it only rises, so that the word is the version of a sequence lock as well.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Open {
        start: Nanos,
    },
    /// No more readings are given, and the floor is still to be measured.
    Closing {
        start: Nanos,
    },
    Closed {
        floor: Nanos,
    },
}

impl State {
    #[inline(always)]
    fn of(word: i64) -> Self {
        match word {
            1.. => Self::Open { start: word },
            _ if word & 1 == 0 => Self::Closed { floor: word.wrapping_neg() >> 1 },
            _ => Self::Closing { start: word.wrapping_neg() >> 1 },
        }
    }

    fn word(self) -> i64 {
        match self {
            Self::Open { start } => start,
            Self::Closing { start } => -(2 * start + 1),
            Self::Closed { floor } => -(2 * floor),
        }
    }
}

/// What the timeline reads when the quick paths have declined.
pub trait Witness {
    /// `CLOCK_MONOTONIC`.
    fn system(&self) -> Nanos;
    /// A bracket of that clock which shows the caller's counter not to be ahead of it by `projection`, if one does.
    fn confirm(&self, projection: &Projection) -> Option<CpuBracket>;
    /// The counter and then `CLOCK_MONOTONIC_RAW`, once `projection` has gone out of use.
    fn last_look(&self, projection: &Projection) -> (CpuReading, Nanos);
}

/// With all fields zero it is closed. Those of the quick paths come first.
#[derive(Debug)]
#[repr(C)]
pub struct Timeline<const CPUS: usize> {
    pub(super) state: AtomicI64,
    pub(super) first_tick: AtomicU64,
    pub(super) length_ticks: AtomicU64,
    pub(super) mult: AtomicU64,
    pub(super) raw_start: AtomicI64,
    pub(super) raw_length: AtomicI64,
    /// For each CPU, the start of the latest projection in which its window opened.
    pub(super) windows: [AtomicI64; CPUS],
}

impl<const CPUS: usize> Timeline<CPUS> {
    /// A hint for choosing a path. Each path looks again.
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.state.load(Relaxed) > 0
    }

    /// The time, if the counter is within its CPU's window. A timeline that is not open reads no counter.
    ///
    /// `read` is given the projection's start. It calls [`window_in`](Self::window_in), and then converts the counter.
    #[inline(always)]
    pub fn try_counter(&self, read: impl FnOnce(Nanos) -> Option<Nanos>) -> Option<Nanos> {
        let start = self.state.load(Acquire);
        if start <= 0 {
            return None;
        }
        let now = read(start)?;
        self.is_still(start).then_some(now)
    }

    /// The projection, if the window of this CPU is open in it.
    #[inline(always)]
    pub fn window_in(&self, start: Nanos, cpu: u32) -> Option<Projection> {
        self.is_window_open(start, cpu).then(|| self.line_from(start))
    }

    /// The time, if the timeline is closed.
    #[inline(always)]
    pub fn try_system(&self, read: impl FnOnce() -> Nanos) -> Option<Nanos> {
        let (now, floor) = self.read_while_closed(read)?;
        if now < floor {
            // A branch, because the caller's next ordered read would wait for a conditional move.
            std::hint::cold_path();
            return Some(std::hint::black_box(floor));
        }
        Some(now)
    }

    /// What `read` gives and the floor, if the timeline was closed throughout.
    #[inline(always)]
    pub fn read_while_closed<T>(&self, read: impl FnOnce() -> T) -> Option<(T, Nanos)> {
        let word = self.state.load(Acquire);
        let State::Closed { floor } = State::of(word) else { return None };
        let reading = read();
        self.is_still(word).then_some((reading, floor))
    }

    /// The time in any state. It opens the window of the caller's CPU, or else closes the timeline.
    pub fn now(&self, witness: &impl Witness) -> Nanos {
        loop {
            if let Some(now) = self.try_system(|| witness.system()) {
                return now;
            }
            if let Some(projection) = self.projection()
                && let Some(CpuBracket { system, after, cpu: Some(cpu), .. }) = witness.confirm(&projection)
                && let Some(now) = projection.at(after).filter(|&now| now >= system)
            {
                if self.is_still(projection.start) {
                    self.windows.get(cpu as usize).inspect(|window| window.store(projection.start, Relaxed));
                    return now;
                }
            } else {
                self.close(witness);
            }
        }
    }

    /// Ends the projection that is in use, if there is one.
    pub fn close(&self, witness: &impl Witness) {
        let (State::Open { start } | State::Closing { start }) = State::of(self.state.load(Acquire)) else {
            return;
        };
        let closing = State::Closing { start }.word();
        _ = self.state.compare_exchange(start, closing, AcqRel, Acquire);
        let projection = self.projection_from(start);
        if self.is_still(closing) {
            let (CpuReading { ticks, cpu }, raw) = witness.last_look(&projection);
            let was_in_use = self.is_window_open(start, cpu);
            let floor = projection.latest_reading(raw, was_in_use.then_some(ticks));
            _ = self.state.compare_exchange(closing, State::Closed { floor }.word(), AcqRel, Acquire);
        }
    }

    /// Opens a closed timeline, unless time has yet to pass the floor. Callers must take turns.
    pub fn open(&self, projection: &Projection) {
        if self.floor().is_some_and(|floor| (floor + 1..LATEST_START).contains(&projection.start)) {
            // A reader of the last projection who sees any of these must find its state gone.
            fence(Release);
            self.first_tick.store(projection.first_tick, Relaxed);
            self.length_ticks.store(projection.length_ticks, Relaxed);
            self.mult.store(projection.mult, Relaxed);
            self.raw_start.store(projection.raw_start, Relaxed);
            self.raw_length.store(projection.raw_length, Relaxed);
            self.state.store(projection.start, Release);
        }
    }

    /// `None` unless the timeline is closed.
    #[inline]
    pub fn floor(&self) -> Option<Nanos> {
        if let State::Closed { floor } = State::of(self.state.load(Acquire)) { Some(floor) } else { None }
    }

    /// `None` unless the timeline was open throughout the call.
    pub fn projection(&self) -> Option<Projection> {
        let State::Open { start } = State::of(self.state.load(Acquire)) else { return None };
        let projection = self.projection_from(start);
        self.is_still(start).then_some(projection)
    }

    fn projection_from(&self, start: Nanos) -> Projection {
        let (raw_start, raw_length) = (self.raw_start.load(Relaxed), self.raw_length.load(Relaxed));
        Projection { raw_start, raw_length, ..self.line_from(start) }
    }

    /// The part of the projection that gives the time.
    #[inline(always)]
    fn line_from(&self, start: Nanos) -> Projection {
        Projection {
            start,
            first_tick: self.first_tick.load(Relaxed),
            length_ticks: self.length_ticks.load(Relaxed),
            mult: self.mult.load(Relaxed),
            raw_start: 0,
            raw_length: 0,
        }
    }

    #[inline(always)]
    fn is_window_open(&self, start: Nanos, cpu: u32) -> bool {
        self.windows.get(cpu as usize).is_some_and(|window| window.load(Relaxed) == start)
    }

    #[inline(always)]
    fn is_still(&self, word: i64) -> bool {
        fence(Acquire);
        self.state.load(Relaxed) == word
    }
}
