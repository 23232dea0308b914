//! What the timer probe does on one CPU, be it real or simulated.
//!
//! The kernel promises that a sleep lasts until its own MONOTONIC has advanced by the time asked for, so that clock
//! times it. The clock is a suspect too. One that steps or stops spoils a sleep or two, so only several bad sleeps in
//! a row, during each of which the clock ran, count against the timer.
//!
//! Another thread ends any sleep that is long overdue. The kernel then says whether the timer had fired by the time
//! that the sleeper ran again, and on a CPU that was only starved or stalled it has.

use super::observation::{SleepCall, TimerTrouble, TimerWindow};
use crate::counter::units::{MICROSECOND, MILLISECOND, Nanos};

/// Long enough for a CPU to go idle, and short enough for thousands of sleeps a second.
pub const USUAL_INTERVAL: Nanos = 200 * MICROSECOND;
/// A window must have room for every way to sleep.
pub const LONGEST_INTERVAL: Nanos = 20 * MILLISECOND;
/// A timer that is later than this is taken not to fire. It is two periods of a CPU quota.
pub const GRACE: Nanos = 200 * MILLISECOND;
/// The same for the sleeps that confirm it. A kernel without high-resolution timers is up to 10 ms late.
const GRACE_TO_CONFIRM: Nanos = 20 * MILLISECOND;
pub const EARLY_IN_A_ROW: usize = 5;
pub const SILENT_IN_A_ROW: usize = 3;
pub const PATH_ROUNDS: usize = 4;
/// Some sandboxes round their clocks to this.
const ROUNDING: Nanos = MICROSECOND;
/// MONOTONIC has stepped if it outruns MONOTONIC_RAW by this factor. A time daemon slews it by up to a tenth.
const FASTEST_SLEW: f64 = 1.2;

/// Every way comes early, for the sake of short windows. The slow ones come once, and the plain sleep most often.
const ORDER: [SleepCall; 16] = {
    use SleepCall::{Absolute, EpollWait, Futex, Nanosleep, NanosleepNoSlack, Poll, Timerfd};
    [
        NanosleepNoSlack,
        Nanosleep,
        Absolute,
        Futex,
        Timerfd,
        Poll,
        EpollWait,
        Nanosleep,
        Nanosleep,
        Nanosleep,
        NanosleepNoSlack,
        Nanosleep,
        Nanosleep,
        Nanosleep,
        NanosleepNoSlack,
        Nanosleep,
    ]
};

/// Sleeps of `interval` that fill `length`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SleepSeries {
    pub length: Nanos,
    pub interval: Nanos,
}

impl SleepSeries {
    /// One sleep without slack, and one plain sleep unless the thread's slack is unusually long.
    pub const BRIEF: Self = Self { length: 2 * USUAL_INTERVAL, interval: USUAL_INTERVAL };
    /// Every way to sleep.
    pub const SAMPLE: Self = Self { length: 6 * MILLISECOND, interval: USUAL_INTERVAL };
}

#[derive(Clone, Copy, Debug)]
pub struct Sleep {
    /// Whether a signal ended it, and not the timer.
    pub was_woken: bool,
    /// By MONOTONIC.
    pub took: Nanos,
    /// By MONOTONIC_RAW, which is read before and after that.
    pub took_raw: Nanos,
    pub queued: Nanos,
}

/// A thread on one CPU.
pub trait Sleeper {
    /// It is woken if the sleep lasts longer than `limit`. `None` if it cannot sleep in this way.
    fn sleep(&mut self, call: SleepCall, length: Nanos, limit: Nanos) -> Option<Sleep>;

    /// MONOTONIC through the vDSO and then by system call. `None` if either fails.
    fn read_both_paths(&mut self) -> Option<(Nanos, Nanos)>;
}

#[derive(Clone, Copy)]
enum Outcome {
    Fired,
    Early,
    /// The timer had not fired, long after its time.
    Missed,
    /// The clock did not run steadily.
    Untimed,
    /// A stray signal ended it.
    Interrupted,
}

impl Sleep {
    fn outcome(self, length: Nanos, limit: Nanos) -> Outcome {
        if self.took <= 0 || self.took as f64 > FASTEST_SLEW * self.took_raw as f64 + ROUNDING as f64 {
            Outcome::Untimed
        } else if self.was_woken {
            if self.took >= limit { Outcome::Missed } else { Outcome::Interrupted }
        } else if self.took + ROUNDING < length {
            Outcome::Early
        } else {
            Outcome::Fired
        }
    }
}

/// Fills in `window`, which has the facts about the CPU and the thread.
pub fn run(sleeper: &mut impl Sleeper, series: SleepSeries, mut window: TimerWindow) -> TimerWindow {
    window.interval = series.interval;
    window.vdso_ahead = vdso_ahead(sleeper);
    let is_brief = series == SleepSeries::BRIEF;
    let mut left = series.length;
    for call in ORDER.into_iter().cycle().take(if is_brief { 2 } else { usize::MAX }) {
        let length = call.rounded_up(series.interval);
        let due = length + call.slack(window.slack.unwrap_or(0), length);
        let has_no_time = if is_brief { due > length + MILLISECOND } else { left <= 0 };
        if has_no_time || window.trouble.is_some() {
            break;
        }
        // The time that was asked for counts too, so that the window ends whatever the clock does.
        left -= due;
        let Some(sleep) = sleeper.sleep(call, length, due + GRACE) else { continue };
        let outcome = sleep.outcome(length, due + GRACE);
        window.trouble = match outcome {
            Outcome::Early => confirm_early(sleeper, series.interval),
            Outcome::Missed => confirm_silent(sleeper, series.interval)
                .then_some(TimerTrouble::Silent { overdue: sleep.took - length }),
            _ => None,
        };
        match outcome {
            Outcome::Fired | Outcome::Missed if window.trouble.is_none() => {
                left -= sleep.took - due;
                window.late.entry(call).or_default().add((sleep.took - series.interval).max(0), sleep.queued);
            }
            Outcome::Early | Outcome::Untimed if window.trouble.is_none() => window.untimed += 1,
            _ => {}
        }
    }
    window
}

fn confirm_early(sleeper: &mut impl Sleeper, length: Nanos) -> Option<TimerTrouble> {
    let by = (1..EARLY_IN_A_ROW).try_fold(length, |least, _| {
        let sleep = sleeper.sleep(SleepCall::NanosleepNoSlack, length, length + GRACE)?;
        matches!(sleep.outcome(length, length + GRACE), Outcome::Early)
            .then(|| least.min(length - sleep.took))
    })?;
    Some(TimerTrouble::Early { by })
}

fn confirm_silent(sleeper: &mut impl Sleeper, length: Nanos) -> bool {
    let limit = length + GRACE_TO_CONFIRM;
    (1..SILENT_IN_A_ROW).all(|_| {
        let sleep = sleeper.sleep(SleepCall::NanosleepNoSlack, length, limit);
        sleep.is_some_and(|sleep| matches!(sleep.outcome(length, limit), Outcome::Missed))
    })
}

/// Reads the two paths in turn. A clock that goes back by itself does so once, or in both directions.
fn vdso_ahead(sleeper: &mut impl Sleeper) -> Option<Nanos> {
    let (mut ahead, mut behind) = (Nanos::MAX, Nanos::MAX);
    let (_, mut earlier_call) = sleeper.read_both_paths()?;
    for _ in 0..PATH_ROUNDS {
        let (vdso, call) = sleeper.read_both_paths()?;
        ahead = ahead.min(vdso.saturating_sub(call));
        behind = behind.min(earlier_call.saturating_sub(vdso));
        earlier_call = call;
    }
    match (ahead > 0, behind > 0) {
        (true, false) => Some(ahead),
        (false, true) => Some(-behind),
        _ => None,
    }
}
