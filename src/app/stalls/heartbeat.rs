//! Notices when the whole process stands still, whatever the probes are doing or waiting for.
//!
//! A thread wakes at short intervals and gives a sign of life, and so does the scheduler after each task. Only a
//! time without a sign from either is a standstill.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};

use super::observation::{LONG_STALL, Standstill};
use crate::counter::sys::clocks;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{self, MILLISECOND, Nanos};

/// A standstill is longer than it is reported to be by at most this. Waking this often costs about 0.1% of one CPU.
pub const PERIOD: Nanos = 10 * MILLISECOND;
/// Standstills that wait to be collected, as while the explorer is paused. Any further ones are lost.
const MOST_WAITING: usize = 1_000;
const STACK_BYTES: usize = 64 * 1024;

/// Times are those of MONOTONIC_RAW.
struct Pulse {
    next_due: Nanos,
    standstills: Vec<Standstill>,
    is_over: bool,
}

impl Pulse {
    /// The next sign of life is due within `quiet` and one period.
    fn sign_of_life(&mut self, now: Nanos, quiet: Nanos) {
        if now - self.next_due > LONG_STALL && self.standstills.len() < MOST_WAITING {
            self.standstills.push(Standstill { from: self.next_due, until: now });
        }
        self.next_due = self.next_due.max(now + quiet + PERIOD);
    }
}

/// Dropping it ends the thread.
pub struct Heartbeat {
    pulse: Arc<Mutex<Pulse>>,
    thread: Thread,
}

fn raw_time() -> Nanos {
    clocks::now(SystemClock::MonotonicRaw)
}

fn lock(pulse: &Mutex<Pulse>) -> MutexGuard<'_, Pulse> {
    pulse.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Heartbeat {
    /// `None` if the system refuses a thread.
    pub fn start() -> Option<Self> {
        let pulse = Arc::new(Mutex::new(Pulse {
            next_due: raw_time() + PERIOD,
            standstills: Vec::new(),
            is_over: false,
        }));
        let shared = pulse.clone();
        let beat = move || {
            loop {
                let mut pulse = lock(&shared);
                if pulse.is_over {
                    return;
                }
                let now = raw_time();
                pulse.sign_of_life(now, 0);
                let wait = pulse.next_due - now;
                drop(pulse);
                thread::park_timeout(units::duration(wait));
            }
        };
        let builder = thread::Builder::new().name("heartbeat".into()).stack_size(STACK_BYTES);
        Some(Self { pulse, thread: builder.spawn(beat).ok()?.thread().clone() })
    }

    /// Keeps the thread asleep for a probe that it would disturb, and that sees stalls by itself.
    pub fn keep_quiet_for(&self, time: Nanos) {
        lock(&self.pulse).sign_of_life(raw_time(), time);
        self.thread.unpark();
    }

    /// The standstills since the last call, in the time of a run that began when MONOTONIC_RAW showed `start`.
    pub fn collect(&self, start: Nanos) -> Vec<Standstill> {
        let mut pulse = lock(&self.pulse);
        pulse.sign_of_life(raw_time(), 0);
        let in_run = |seen: Standstill| Standstill {
            from: (seen.from - start).max(0),
            until: (seen.until - start).max(0),
        };
        pulse.standstills.drain(..).map(in_run).collect()
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        lock(&self.pulse).is_over = true;
        self.thread.unpark();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_sign_that_is_long_overdue_shows_a_standstill() {
        let mut pulse = Pulse { next_due: 0, standstills: Vec::new(), is_over: false };
        for (now, quiet) in [(0, 0), (19, 250), (20, 0), (280, 0), (990, 0), (990, 0)] {
            pulse.sign_of_life(now * MILLISECOND, quiet * MILLISECOND);
        }
        assert_eq!(pulse.standstills, [Standstill { from: 290 * MILLISECOND, until: 990 * MILLISECOND }]);
    }
}
