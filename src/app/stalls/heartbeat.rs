//! Notices when the whole process stands still, whatever the probes are doing or waiting for.
//!
//! A thread wakes at short intervals and gives a sign of life, and so does the scheduler after each task. Only a
//! time without a sign from either is a standstill.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self};

use super::observation::{LONG_STALL, Standstill};
use crate::counter::probe::run_clock::KernelTime;
use crate::counter::sys::clocks;
use crate::counter::sys::flag::{Flag, RaiseOnDrop};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MILLISECOND, Nanos};

/// A standstill is longer than it is reported to be by at most this. Waking this often costs about 0.1% of one CPU.
pub const PERIOD: Nanos = 10 * MILLISECOND;
/// Standstills that wait to be collected, as while the explorer is paused. Any further ones are lost.
const MOST_WAITING: usize = 1_000;
const STACK_BYTES: usize = 64 * 1024;

/// The kernel's time, and its coarse clock. The first can still differ a little between CPUs, so a standstill must
/// show on both.
type Times = [Nanos; 2];

fn times() -> Times {
    [KernelTime::now().nanos, clocks::now(SystemClock::MonotonicCoarse)]
}

struct Pulse {
    next_due: Times,
    standstills: Vec<Standstill>,
}

impl Pulse {
    /// The next sign of life is due within `quiet` and one period.
    fn sign_of_life(&mut self, now: Times, quiet: Nanos) {
        let is_overdue = now.iter().zip(self.next_due).all(|(now, due)| now - due > LONG_STALL);
        if is_overdue && self.standstills.len() < MOST_WAITING {
            self.standstills.push(Standstill { from: self.next_due[0], until: now[0] });
        }
        self.next_due = [0, 1].map(|clock| self.next_due[clock].max(now[clock] + quiet + PERIOD));
    }
}

/// Dropping it ends the thread.
pub struct Heartbeat {
    pulse: Arc<Mutex<Pulse>>,
    /// Wakes the thread, to look at the pulse again.
    changed: RaiseOnDrop<Arc<Flag>>,
}

fn lock(pulse: &Mutex<Pulse>) -> MutexGuard<'_, Pulse> {
    pulse.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Heartbeat {
    /// `None` if the system refuses a thread.
    pub fn start() -> Option<Self> {
        let pulse = Arc::new(Mutex::new(Pulse {
            next_due: times().map(|now| now + PERIOD),
            standstills: Vec::new(),
        }));
        let changed = Arc::new(Flag::default());
        let (shared, woken) = (Arc::downgrade(&pulse), changed.clone());
        let beat = move || {
            let beat_once = |pulse: Arc<Mutex<Pulse>>| {
                let (mut pulse, now) = (lock(&pulse), times());
                pulse.sign_of_life(now, 0);
                pulse.next_due[0] - now[0]
            };
            while let Some(wait) = shared.upgrade().map(beat_once) {
                woken.wait(wait);
            }
        };
        let builder = thread::Builder::new().name("heartbeat".into()).stack_size(STACK_BYTES);
        builder.spawn(beat).ok()?;
        Some(Self { pulse, changed: RaiseOnDrop(changed) })
    }

    /// Keeps the thread asleep for a probe that it would disturb, and that sees stalls by itself.
    pub fn keep_quiet_for(&self, time: Nanos) {
        lock(&self.pulse).sign_of_life(times(), time);
        self.changed.0.raise();
    }

    /// The standstills since the last call, in the time of a run that began when the kernel's time was `start`.
    pub fn collect(&self, start: Nanos) -> Vec<Standstill> {
        let mut pulse = lock(&self.pulse);
        pulse.sign_of_life(times(), 0);
        let in_run = |seen: Standstill| Standstill {
            from: (seen.from - start).max(0),
            until: (seen.until - start).max(0),
        };
        pulse.standstills.drain(..).map(in_run).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_sign_that_is_long_overdue_on_both_clocks_shows_a_standstill() {
        let mut pulse = Pulse { next_due: [0; 2], standstills: Vec::new() };
        for (now, quiet) in [(0, 0), (19, 250), (20, 0), (280, 0), (990, 0), (990, 0)] {
            pulse.sign_of_life([now * MILLISECOND; 2], quiet * MILLISECOND);
        }
        pulse.sign_of_life([1_020 * MILLISECOND, 1_000 * MILLISECOND], 0);
        assert_eq!(pulse.standstills, [Standstill { from: 290 * MILLISECOND, until: 990 * MILLISECOND }]);
    }
}
