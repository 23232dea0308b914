//! Decides when the counter is worth using, and has it compared with the system clock before each use.
//!
//! All of the work is done by readers, with no thread, no allocation and no wait. A clock that is seldom read stays on
//! the system clock, and costs what that does. When reads come often enough to repay it, one of them judges the counter
//! by `CLOCK_MONOTONIC_RAW`, fits it to `CLOCK_MONOTONIC`, and opens the timeline for a millisecond.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, TryLockError};
use std::time::Duration;

use super::bracket::CpuBracket;
use super::calibration::Calibration;
use super::check_result::Error;
use super::choice::{Reason, Uncertainty};
use super::comparer::{Comparer, NARROW_BRACKET, Outcome, Trust};
use super::hardware::{CpuReading, Hardware, Order};
use super::incident::Incident;
use super::slew::SHORTEST_CHORD;
use super::timeline::{Projection, Timeline, WINDOW, Witness};
use super::wall::WallOffset;
use crate::counter::sys::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicU64};
use crate::counter::sys::cpu_reading::UNKNOWN_CPU;
use crate::counter::system_clock::SystemClock::{Monotonic, MonotonicRaw};
use crate::counter::units::{self, MICROSECOND, MILLISECOND, Nanos};

/// The rate of reads is estimated from a sample of them, picked by bits of the time, so that the others write nothing.
/// Opening the timeline costs about 20 reads of a fast system clock, and saves a fifth of each: take 64 ns in every 16 µs.
const SAMPLED_IF_FAST: u64 = 0xff << 6;
/// It costs about 10 reads of a slow one, and saves nearly all of each: take a quarter.
const SAMPLED_IF_SLOW: u64 = 0b11 << 6;
const SAMPLED_NEVER: u64 = u64::MAX;
/// Reads come often enough if two of the sample are this far apart. Closer ones may be no more than a pair.
const BUSY_GAPS: std::ops::Range<Nanos> = 64..128 * MICROSECOND;

/// Enough for one bracket to escape cold caches and an interrupt.
const TRIES: usize = 3;
/// A change of rate takes three comparisons to prove, and more where the system clock is slow to read.
const MOST_WAITS: usize = 8;
/// A comparison takes a microsecond. One that lasts this many milliseconds belongs to a thread that a `fork` left behind.
const ORPHANED_AFTER_MILLISECONDS: usize = 2_000;

const WINDOWS: usize = UNKNOWN_CPU as usize + 1;

/// What a read needs comes first.
#[derive(Debug)]
#[repr(C)]
pub struct CounterClock {
    /// A read is of the sample if its time has none of these bits set.
    sample_mask: AtomicU64,
    pub wall: WallOffset,
    pub timeline: Timeline<WINDOWS>,
    latest_sample: AtomicI64,
    /// No read compares the counter before this time.
    compare_at: AtomicI64,
    /// How far the latest projection was from the system clock when it went out of use.
    latest_error: AtomicI64,
    /// Only ever tried, so that no reader waits for it, or has to wake somebody who does.
    comparer: Mutex<Comparer>,
    /// Set if a check of all CPUs vouches for the counter.
    trust: OnceLock<Trust>,
    /// The outcome of the latest comparison that had one. Neither is set before that.
    has_agreed: AtomicBool,
    cannot_compare: AtomicBool,
    /// Why the counter was left. Readers set the first, and only while they hold the comparer.
    abandoned: OnceLock<Reason>,
    refused: OnceLock<Reason>,
}

impl CounterClock {
    pub const fn new() -> Self {
        Self {
            sample_mask: AtomicU64::new(if cfg!(has_counter) { SAMPLED_IF_FAST } else { SAMPLED_NEVER }),
            timeline: Timeline {
                state: AtomicI64::new(0),
                first_tick: AtomicU64::new(0),
                length_ticks: AtomicU64::new(0),
                mult: AtomicU64::new(0),
                raw_start: AtomicI64::new(0),
                raw_length: AtomicI64::new(0),
                windows: [const { AtomicI64::new(0) }; WINDOWS],
            },
            wall: WallOffset {
                offset: AtomicI64::new(0),
                good_until: AtomicI64::new(Nanos::MIN),
                second: AtomicU32::new(0),
            },
            latest_sample: AtomicI64::new(0),
            compare_at: AtomicI64::new(0),
            latest_error: AtomicI64::new(0),
            comparer: Mutex::new(Comparer::new()),
            trust: OnceLock::new(),
            has_agreed: AtomicBool::new(false),
            cannot_compare: AtomicBool::new(false),
            abandoned: OnceLock::new(),
            refused: OnceLock::new(),
        }
    }

    /// Takes the word of a check of all CPUs, which lets the counter be used where the system clock is slow.
    pub fn vouch(&self, trust: Trust, calibration: Calibration, hardware: impl Hardware) {
        self.with_comparer(hardware, |comparer| {
            comparer.start_from(calibration, self.trust.get_or_init(|| trust), hardware);
            self.choose_sample(comparer.is_system_clock_slow);
            self.compare_at.store(0, Relaxed);
        });
    }

    /// Leaves the counter for good.
    pub fn refuse(&self, reason: Reason) {
        _ = self.refused.set(reason);
        self.sample_mask.store(SAMPLED_NEVER, Relaxed);
    }

    fn end(&self) -> Option<&Reason> {
        self.abandoned.get().or(self.refused.get())
    }

    /// Why the counter is used or not. A clock that has yet to compare it does so now, which takes a millisecond.
    pub fn reason(&self, hardware: impl Hardware) -> &Reason {
        if !cfg!(has_counter) {
            return self.end().unwrap_or(&Reason::Unproven(Error::CounterUnavailable));
        }
        let known = || match self.end().or(self.trust.get().map(|trust| &trust.reason)) {
            None if self.cannot_compare.load(Acquire) => Some(&Reason::NotComparable),
            None if self.has_agreed.load(Acquire) => Some(&Reason::Compared),
            settled => settled,
        };
        if known().is_none() {
            self.settle(false, hardware);
        }
        known().unwrap_or(&Reason::Checking)
    }

    /// The quick path.
    #[inline(always)]
    pub fn try_counter(&self, order: Order, hardware: impl Hardware) -> Option<Nanos> {
        self.try_counter_on_scale(Some, order, hardware)
    }

    /// The quick path on another scale. `convert` is given the projection's start, which it has before the counter is read.
    #[inline(always)]
    pub fn try_counter_on_scale(
        &self,
        convert: impl FnOnce(Nanos) -> Option<Nanos>,
        order: Order,
        hardware: impl Hardware,
    ) -> Option<Nanos> {
        self.timeline.try_counter(
            #[inline(always)]
            |start| {
                hardware.counter_beside(
                    order,
                    #[inline(always)]
                    |cpu| Some(self.timeline.window_in(start, cpu)?.starting_at(convert(start)?)),
                    #[inline(always)]
                    |projection, ticks| projection.at(ticks),
                )
            },
        )
    }

    /// The time, when the counter's quick path has declined.
    #[inline(always)]
    pub fn now_slowly(&self, hardware: impl Hardware) -> Nanos {
        let Some(now) = self.timeline.try_system(|| hardware.system(Monotonic)) else {
            return self.now_outside_window(hardware);
        };
        if now as u64 & self.sample_mask.load(Relaxed) == 0 {
            self.take_sample(now, hardware);
        }
        now
    }

    /// Unix time, when the counter's quick path has declined. `None` unless `CLOCK_REALTIME` can give it as it is.
    #[inline(always)]
    pub fn unix_time_slowly(&self, hardware: impl Hardware) -> Option<Duration> {
        let (Some(wall), floor) = self.timeline.read_while_closed(|| hardware.unix_time())? else {
            return None;
        };
        // A wall clock that is further below the floor than this has been set back.
        if (1..=2 * WINDOW)
            .contains(&floor.wrapping_add(self.wall.latest()).wrapping_sub(wall.as_nanos() as Nanos))
        {
            return None;
        }
        if u64::from(wall.subsec_nanos()) & self.sample_mask.load(Relaxed) == 0 {
            self.take_sample(hardware.system(Monotonic), hardware);
        }
        Some(wall)
    }

    #[cold]
    #[inline(never)]
    fn take_sample(&self, now: Nanos, hardware: impl Hardware) {
        // Reads that fill a projection to its end count as well.
        let former = self.latest_sample.load(Relaxed).max(self.timeline.floor().unwrap_or(0));
        self.latest_sample.store(now, Relaxed);
        if BUSY_GAPS.contains(&now.wrapping_sub(former)) && now >= self.compare_at.load(Relaxed) {
            self.try_to_open(now, hardware);
        }
    }

    #[cold]
    #[inline(never)]
    fn now_outside_window(&self, hardware: impl Hardware) -> Nanos {
        let witness = self.witness(hardware);
        let now = self.timeline.now(&witness);
        // A projection that ended early may have met a fault, which only this CPU can show.
        if witness.finish().is_some_and(|end| end > now) && now >= self.compare_at.load(Relaxed) {
            self.try_to_open(now, hardware);
        }
        now
    }

    fn try_to_open(&self, now: Nanos, hardware: impl Hardware) {
        let Some(mut comparer) = self.try_lock() else { return };
        let trust = self.trust.get();
        if let Outcome::Agrees(raw) = self.compare(&mut comparer, false, hardware)
            && let Some(projection) = comparer.project(&raw, trust, hardware)
        {
            // So wall time needs no look at the offset's age while the timeline is open.
            self.wall.renew(now, |clock| hardware.system(clock));
            self.timeline.open(&projection);
        }
        if self.end().is_none() {
            self.choose_sample(trust.is_some() && comparer.is_system_clock_slow);
        }
        self.compare_at.store(now.saturating_add(comparer.pause.max(SHORTEST_CHORD)), Relaxed);
    }

    fn choose_sample(&self, gains_much: bool) {
        let mask = if gains_much { SAMPLED_IF_SLOW } else { SAMPLED_IF_FAST };
        // A store would take the line of the quick path from every reader.
        if self.sample_mask.load(Relaxed) != mask {
            self.sample_mask.store(mask, Relaxed);
        }
    }

    /// Judges the counter, and acts on a fault.
    fn compare(&self, comparer: &mut Comparer, refines_now: bool, hardware: impl Hardware) -> Outcome {
        if self.end().is_some() {
            return Outcome::NotComparable;
        }
        let outcome = comparer.compare(self.trust.get(), refines_now, hardware);
        match outcome {
            Outcome::Agrees(_) => {
                self.has_agreed.store(true, Release);
                self.cannot_compare.store(false, Release);
            }
            Outcome::NotComparable => self.cannot_compare.store(true, Release),
            Outcome::Undecided => {}
            Outcome::Disagrees => self.close(hardware),
            Outcome::Unfit(cause) => {
                _ = self.abandoned.set(Reason::Abandoned(cause));
                self.sample_mask.store(SAMPLED_NEVER, Relaxed);
                self.close(hardware);
            }
        }
        outcome
    }

    pub fn close(&self, hardware: impl Hardware) {
        let witness = self.witness(hardware);
        self.timeline.close(&witness);
        witness.finish();
    }

    fn witness<H>(&self, hardware: H) -> Reader<'_, H> {
        Reader { clock: self, hardware, closed: Cell::new(None) }
    }

    fn try_lock(&self) -> Option<MutexGuard<'_, Comparer>> {
        match self.comparer.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(PoisonError::into_inner(poisoned)),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// Waits its turn. `None` if a `fork` has left the comparer taken for ever.
    pub fn with_comparer<T>(
        &self,
        hardware: impl Hardware,
        work: impl FnOnce(&mut Comparer) -> T,
    ) -> Option<T> {
        for _ in 0..ORPHANED_AFTER_MILLISECONDS {
            if let Some(mut comparer) = self.try_lock() {
                return Some(work(&mut comparer));
            }
            if self.refused.get().is_some() {
                return None;
            }
            hardware.sleep(MILLISECOND);
        }
        let why = "a comparison of the counter never ended, as when a fork interrupts one";
        self.refuse(Reason::Unproven(Error::lacking(why.into())));
        None
    }

    /// Compares the counter now, and waits for any further comparisons that it takes to tell the outcome.
    /// False if they did not come to an end.
    pub fn settle(&self, refines_now: bool, hardware: impl Hardware) -> bool {
        for _ in 0..MOST_WAITS {
            match self.with_comparer(hardware, |comparer| self.compare(comparer, refines_now, hardware)) {
                Some(Outcome::Undecided | Outcome::Disagrees) => hardware.sleep(WINDOW),
                _ => return true,
            }
        }
        false
    }

    /// How many incidents there have been up to now, and the latest of them.
    pub fn incidents(&self, hardware: impl Hardware) -> (u64, Vec<Incident>) {
        self.settle(false, hardware);
        self.with_comparer(hardware, |comparer| comparer.incidents(hardware)).flatten().unwrap_or_default()
    }

    pub fn calibration(&self, hardware: impl Hardware) -> Option<Calibration> {
        self.settle(false, hardware);
        self.reason(hardware)
            .is_for_counter()
            .then(|| self.with_comparer(hardware, |comparer| comparer.calibration()))??
    }

    /// Measured at the call, so that no earlier fault can make it untrue.
    pub fn uncertainty(&self, hardware: impl Hardware) -> Option<Uncertainty> {
        let earlier_error = self.latest_error.load(Relaxed);
        let projected =
            self.timeline.projection().map(|projection| projection.error_at(&hardware.bracket(Monotonic)));
        let distance = |_| {
            let before = hardware.system(Monotonic);
            let now =
                self.try_counter(Order::AfterLoads, hardware).unwrap_or_else(|| self.now_slowly(hardware));
            (now - before).max(hardware.system(Monotonic) - now)
        };
        // A forbidden counter faults in the system clock too, so that is read only for a clock on the counter.
        let distance = self.reason(hardware).is_for_counter().then(|| (0..TRIES).map(distance).min())??;
        let rate_ppb = self.calibration(hardware)?.error_ppb;
        let resolution = self.with_comparer(hardware, |comparer| comparer.resolution())?;
        let recent_error = projected.unwrap_or(0).max(earlier_error).max(self.latest_error.load(Relaxed));
        let between_cpus = self.reason(hardware).between_cpus();
        Some(Uncertainty {
            between_cpus: between_cpus.map(units::duration),
            rate_ppb,
            from_reference: units::duration(distance + recent_error + resolution),
            unnoticed_fault: units::duration(WINDOW + between_cpus.unwrap_or(NARROW_BRACKET)),
        })
    }
}

/// A thread that finds itself outside its CPU's window.
struct Reader<'a, H> {
    clock: &'a CounterClock,
    hardware: H,
    /// The projection that it closed, and the system clock's time then.
    closed: Cell<Option<(Projection, Nanos)>>,
}

impl<H> Reader<'_, H> {
    /// Gives the end of the projection that it closed, if any, and notes how far ahead that has left the floor.
    fn finish(self) -> Option<Nanos> {
        let (projection, closed_at) = self.closed.get()?;
        self.clock.latest_error.fetch_max(self.clock.timeline.floor().unwrap_or(0) - closed_at, Relaxed);
        Some(projection.end())
    }
}

impl<H: Hardware> Witness for Reader<'_, H> {
    fn system(&self) -> Nanos {
        self.hardware.system(Monotonic)
    }

    fn confirm(&self, projection: &Projection) -> Option<CpuBracket> {
        if self.clock.end().is_some() {
            return None;
        }
        let trust = self.clock.trust.get();
        // A projection starts a tick above the system clock, which may itself move in steps.
        let lead_allowed =
            2 * projection.tick_nanos() + trust.map_or(0, |trust| trust.precision.resolution());
        for _ in 0..TRIES {
            let bracket = self.hardware.bracket(Monotonic);
            let (earliest, latest) = (projection.at(bracket.before)?, projection.at(bracket.after)?);
            let is_narrow = (0..=Trust::widest_bracket(trust, &bracket)).contains(&(latest - earliest));
            if is_narrow && (earliest - lead_allowed..=latest).contains(&bracket.system) {
                return Some(bracket);
            }
        }
        None
    }

    fn last_look(&self, projection: &Projection) -> (CpuReading, Nanos) {
        let look = (self.hardware.counter(), self.hardware.system(MonotonicRaw));
        let bracket = self.hardware.bracket(Monotonic);
        self.clock.latest_error.store(projection.error_at(&bracket), Relaxed);
        self.closed.set(Some((*projection, bracket.system)));
        look
    }
}
