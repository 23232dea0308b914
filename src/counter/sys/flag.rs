//! A wait with a relative timeout.
//!
//! The standard library turns each timeout into a moment on the system clock. Such a wait never ends if that clock
//! stands still, and lasts seconds too long if the thread began it on a CPU whose clock is ahead.

use std::sync::atomic::{AtomicU32, Ordering};

use super::clocks;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MILLISECOND, Nanos, SECOND};

/// One thread raises it, and another waits for that.
#[derive(Debug, Default)]
pub struct Flag(AtomicU32);

impl Flag {
    pub fn raise(&self) {
        self.0.store(1, Ordering::Release);
        self.futex(libc::FUTEX_WAKE, i32::MAX, std::ptr::null());
    }

    /// Whether it was raised within `timeout`. It is lowered again.
    pub fn wait(&self, timeout: Nanos) -> bool {
        /// A signal ends a wait early, and the coarse clock tells how much is left. If that stands still, each signal
        /// counts for this long, so that a stream of them cannot keep the wait from ending.
        const TIME_PER_SIGNAL: Nanos = MILLISECOND;
        let (began, mut left) = (clocks::now(SystemClock::MonotonicCoarse), timeout.max(0));
        loop {
            let limit = libc::timespec { tv_sec: left / SECOND, tv_nsec: left % SECOND };
            let has_timed_out = self.futex(libc::FUTEX_WAIT, 0, &raw const limit) == Some(libc::ETIMEDOUT);
            if self.0.swap(0, Ordering::Acquire) == 1 {
                return true;
            }
            let passed = clocks::now(SystemClock::MonotonicCoarse) - began;
            left = (left - TIME_PER_SIGNAL).min(timeout.saturating_sub(passed));
            if has_timed_out || left <= 0 {
                return false;
            }
        }
    }

    /// Gives the number of the error, if there was one.
    fn futex(&self, operation: libc::c_int, value: i32, timeout: *const libc::timespec) -> Option<i32> {
        let operation = operation | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the word is alive and aligned, and `timeout` is null or points to a live timespec.
        let result = unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), operation, value, timeout) };
        if result < 0 { std::io::Error::last_os_error().raw_os_error() } else { None }
    }
}

/// Raises its flag when it is dropped.
pub struct RaiseOnDrop<F: std::ops::Deref<Target = Flag>>(pub F);

impl<F: std::ops::Deref<Target = Flag>> Drop for RaiseOnDrop<F> {
    fn drop(&mut self) {
        self.0.raise();
    }
}
