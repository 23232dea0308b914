//! The clock on the counter: whichever reader finds the window over compares the counter with the reference, and opens
//! the next one.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, TryLockError};

use super::calibration::Calibration;
use super::check_result::Error;
use super::choice::{Reason, Uncertainty};
use super::diagnosis::Diagnosis;
use super::hardware::Hardware;
use super::timeline::{Segment, Timeline, WINDOW_NANOS};
use super::tracker::{Agreement, Bracket, Line, Tracker};
use crate::counter::sys::atomic::AtomicI64;
use crate::counter::sys::process::ProcessId;
use crate::counter::units::{self, MILLISECOND, Nanos, Ticks};

/// Values of `compare_at` that are no time.
const WHEN_NEEDED: Nanos = 0;
const AFTER_THE_CHECK: Nanos = Nanos::MAX - 1;
const NEVER: Nanos = Nanos::MAX;

/// A few microseconds, in which another reader's comparison ends unless it was preempted.
const SPINS: usize = 64;
/// A comparison that is older than this cannot open a window, which would then reach too far beyond it.
const OLDEST_COMPARISON: Nanos = WINDOW_NANOS / 16;
/// A change of rate takes three comparisons to prove, and more where the reference is slow to read.
const MOST_WAITS: usize = 8;
/// Enough tries for one to escape an interrupt.
const DISTANCE_TRIES: usize = 3;
/// In the child of a `fork`, a lock that is held for this many milliseconds belongs to a thread that is gone.
const ORPHANED_AFTER_MILLISECONDS: usize = 500;

/// The timeline comes first, where the shortest instructions reach it.
#[derive(Debug)]
#[repr(C)]
pub struct CounterClock {
    pub timeline: Timeline,
    /// Readers take the reference's time until this one, and leave the lock alone.
    compare_at: AtomicI64,
    /// The lock makes the timeline's writers take turns. A read of the time never waits for it.
    writer: Mutex<Option<Writer>>,
    /// What `ticks` counts once the counter's own values no longer lie on one line.
    tick_scale: OnceLock<Line>,
    /// Why the counter was left.
    pub end: OnceLock<Reason>,
    process: ProcessId,
}

#[derive(Debug)]
struct Writer {
    /// How far the latest comparison found recent readings from the reference.
    latest_error: Nanos,
    tracker: Tracker,
}

impl CounterClock {
    /// On the reference until [`start`](Self::start) or [`leave`](Self::leave) is called.
    pub fn unstarted() -> Self {
        Self {
            timeline: Timeline::new(),
            compare_at: AtomicI64::new(AFTER_THE_CHECK),
            writer: Mutex::new(None),
            tick_scale: OnceLock::new(),
            end: OnceLock::new(),
            process: ProcessId::current(),
        }
    }

    /// Makes `ticks` count nanoseconds for good, for a clock that is read before it is started.
    pub fn count_ticks_in_nanoseconds(&self, now: Nanos) {
        _ = self.tick_scale.set(Line { ticks: now as Ticks, nanos: now, nanos_per_tick: 1.0 });
    }

    pub fn start(&self, tracker: Tracker) {
        let mut writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        *writer = Some(Writer { latest_error: 0, tracker });
        self.compare_at.store(WHEN_NEEDED, Release);
    }

    pub fn leave(&self, reason: Reason) {
        _ = self.end.set(reason);
        self.compare_at.store(NEVER, Release);
    }

    pub fn is_on_counter(&self) -> bool {
        self.compare_at.load(Acquire) < AFTER_THE_CHECK
    }

    /// The time, when the timeline's quick path has declined.
    #[inline]
    pub fn now_slowly(&self, hardware: impl Hardware) -> Nanos {
        let compare_at = self.compare_at.load(Acquire);
        if compare_at != WHEN_NEEDED {
            // No segment will follow, so readers need not tell each other how far time has come.
            if let (NEVER, Some(floor)) = (compare_at, self.timeline.floor()) {
                return hardware.reference().max(floor);
            }
            let now = self.now_without_comparing(hardware);
            if now < compare_at {
                return now;
            }
        }
        for _ in 0..SPINS {
            if let Some(mut writer) = self.try_lock() {
                match writer.as_mut().and_then(|writer| self.compare(writer, false, hardware)) {
                    Some(now) => return now,
                    None => break,
                }
            }
            std::hint::spin_loop();
            if let Some(now) = self.timeline.try_now(|| hardware.counter_after_loads()) {
                return now;
            }
        }
        self.now_without_comparing(hardware)
    }

    #[inline(never)]
    fn now_without_comparing(&self, hardware: impl Hardware) -> Nanos {
        self.timeline.now(|| hardware.counter_after_loads(), || hardware.reference())
    }

    /// Compares the counter with the reference, and acts on the outcome. Gives the time if the counter can be used.
    #[inline]
    fn compare(&self, writer: &mut Writer, refines_now: bool, hardware: impl Hardware) -> Option<Nanos> {
        let compare_at = self.compare_at.load(Acquire);
        if compare_at == NEVER {
            return None;
        }
        let (segment, line) = (self.timeline.segment(), writer.tracker.line);
        let bracket = writer.tracker.take_bracket(hardware);
        let comparison = writer.tracker.compare(&bracket, refines_now, hardware);
        if comparison == Agreement::Inconclusive {
            return None;
        }
        writer.latest_error = segment.map_or(0, |segment| recent_error(&segment, &bracket, &writer.tracker));
        if let Some(segment) = segment {
            match segment.at_or_just_before(bracket.after) {
                Some(now) if comparison == Agreement::Agrees => return Some(now),
                _ => self.timeline.close(&segment, bracket.after, bracket.reference),
            }
        }
        if comparison != Agreement::Agrees {
            let lead = self.timeline.floor().map_or(0, |floor| floor - bracket.reference);
            writer.latest_error = writer.latest_error.max(lead);
            self.stop_using_counter(comparison, line);
            return None;
        }
        if compare_at != WHEN_NEEDED {
            self.compare_at.store(WHEN_NEEDED, Release);
        }
        let line = &writer.tracker.line;
        let compared_at = line.at(bracket.after);
        let segment_from = |ticks| {
            let start = line.at(ticks);
            let is_fresh = (0..OLDEST_COMPARISON).contains(&start.wrapping_sub(compared_at));
            is_fresh.then(|| Segment::new(ticks, start, line.nanos_per_tick))
        };
        self.timeline.open(bracket.after, segment_from, || hardware.counter_after_loads())
    }

    #[cold]
    fn stop_using_counter(&self, comparison: Agreement, last_true_line: Line) {
        _ = self.tick_scale.set(last_true_line);
        match comparison {
            Agreement::Disagrees { retry_at } => self.compare_at.store(retry_at, Release),
            Agreement::Unfit(cause) => self.leave(Reason::Abandoned(cause)),
            Agreement::Agrees | Agreement::Inconclusive => {}
        }
    }

    #[inline]
    fn try_lock(&self) -> Option<MutexGuard<'_, Option<Writer>>> {
        match self.writer.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// Waits for the lock. `None` before the start, or if a `fork` has left the lock held for ever.
    fn with_writer<T>(&self, hardware: impl Hardware, work: impl FnOnce(&mut Writer) -> T) -> Option<T> {
        for _ in 0..ORPHANED_AFTER_MILLISECONDS {
            if let Some(mut writer) = self.try_lock() {
                return writer.as_mut().map(work);
            }
            if self.process.is_current() {
                return self.writer.lock().unwrap_or_else(PoisonError::into_inner).as_mut().map(work);
            }
            hardware.sleep(MILLISECOND);
        }
        self.leave(Reason::Unproven(Error::lacking("a fork interrupted a comparison of the counter".into())));
        None
    }

    /// Compares the counter now. After a fault, it waits for the comparisons that explain it.
    /// False if they did not come to an end.
    pub fn settle(&self, refines_now: bool, hardware: impl Hardware) -> bool {
        for _ in 0..MOST_WAITS {
            let retry_at = self.with_writer(hardware, |writer| {
                self.compare(writer, refines_now, hardware);
                writer.tracker.retry_at().filter(|_| self.is_on_counter())
            });
            let Some(Some(retry_at)) = retry_at else { return true };
            let wait = retry_at - hardware.reference();
            hardware.sleep(if wait > 0 { wait.min(WINDOW_NANOS) } else { WINDOW_NANOS });
        }
        false
    }

    /// What `read` makes of the incidents up to now.
    pub fn diagnose<T>(&self, hardware: impl Hardware, read: impl FnOnce(&Diagnosis) -> T) -> Option<T> {
        self.settle(false, hardware);
        self.with_writer(hardware, |writer| {
            // A counter that paused for the suspend, as the reference does, has shown no mismatch.
            writer.tracker.diagnosis.note_suspend(hardware.reference(), hardware);
            read(&writer.tracker.diagnosis)
        })
    }

    pub fn calibration(&self, hardware: impl Hardware) -> Option<Calibration> {
        self.settle(false, hardware);
        self.with_writer(hardware, |writer| writer.tracker.calibration).filter(|_| self.is_on_counter())
    }

    /// Measured at the call, so that no earlier fault can make it untrue.
    pub fn uncertainty(&self, between_cpus: Option<Nanos>, hardware: impl Hardware) -> Option<Uncertainty> {
        let measure = |writer: &mut Writer| {
            let earlier_error = writer.latest_error;
            self.compare(writer, false, hardware);
            let distance = |_| {
                let (before, now, after) =
                    (hardware.reference(), self.now_without_comparing(hardware), hardware.reference());
                (now - before).max(after - now)
            };
            let distance = (0..DISTANCE_TRIES).map(distance).min().unwrap_or(0);
            let rate_ppb = writer.tracker.calibration.error_ppb;
            let unresolved = writer.tracker.resolution() + rate_ppb * 1e-9 * WINDOW_NANOS as f64;
            let from_reference =
                distance + earlier_error.max(writer.latest_error) + unresolved.ceil() as Nanos;
            Uncertainty {
                between_cpus: between_cpus.map(units::duration),
                rate_ppb,
                from_reference: units::duration(from_reference),
                unnoticed_fault: units::duration(WINDOW_NANOS + between_cpus.unwrap_or(0)),
            }
        };
        self.with_writer(hardware, measure).filter(|_| self.is_on_counter())
    }

    /// The counter's own value until its first fault. From then on, the value that it would have had without any.
    #[inline(always)]
    pub fn try_ticks(&self, hardware: impl Hardware) -> Option<Ticks> {
        let mut ticks = 0;
        self.timeline.try_now(|| {
            ticks = hardware.counter();
            ticks
        })?;
        self.tick_scale.get().is_none().then_some(ticks)
    }

    pub fn ticks_slowly(&self, hardware: impl Hardware) -> Ticks {
        let now = self.timeline.try_now(|| hardware.counter()).unwrap_or_else(|| self.now_slowly(hardware));
        self.tick_scale.get().map_or_else(|| hardware.counter(), |scale| scale.ticks_at(now))
    }

    pub fn time_of_ticks(&self, ticks: Ticks, hardware: impl Hardware) -> Nanos {
        let by_segment = self.timeline.segment().map(|segment| segment.extended_to(ticks));
        let by_present_line =
            by_segment.or_else(|| self.with_writer(hardware, |writer| writer.tracker.line.at(ticks)));
        // Read last: it is set before the present line changes.
        let by_scale = self.tick_scale.get().map(|scale| scale.at(ticks));
        by_scale.or(by_present_line).unwrap_or_else(|| self.now_without_comparing(hardware))
    }
}

/// How far outside the bracket the readings of a segment lay, if they were recent.
#[inline]
fn recent_error(segment: &Segment, bracket: &Bracket, tracker: &Tracker) -> Nanos {
    if !segment.is_recent_at(bracket.after) {
        return 0;
    }
    let lead = segment.extended_to(bracket.after) - bracket.reference;
    (lead - tracker.width_of(bracket) as Nanos).max(-lead).max(0)
}
