//! The system clocks, and every way to read the time behind one name each.

use super::counter;
use crate::units::{Nanos, SECOND, SystemClock, TimeReader};

fn id(clock: SystemClock) -> libc::clockid_t {
    match clock {
        SystemClock::Realtime => libc::CLOCK_REALTIME,
        SystemClock::Monotonic => libc::CLOCK_MONOTONIC,
        SystemClock::MonotonicRaw => libc::CLOCK_MONOTONIC_RAW,
        SystemClock::Boottime => libc::CLOCK_BOOTTIME,
        SystemClock::Tai => libc::CLOCK_TAI,
        SystemClock::RealtimeCoarse => libc::CLOCK_REALTIME_COARSE,
        SystemClock::MonotonicCoarse => libc::CLOCK_MONOTONIC_COARSE,
        SystemClock::ProcessCputime => libc::CLOCK_PROCESS_CPUTIME_ID,
        SystemClock::ThreadCputime => libc::CLOCK_THREAD_CPUTIME_ID,
    }
}

/// Nanoseconds from a call that fills a `timespec`, or zero if the call fails.
#[inline(always)]
fn filled_by(call: impl FnOnce(*mut libc::timespec)) -> Nanos {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    call(&raw mut time);
    time.tv_sec.wrapping_mul(SECOND).wrapping_add(time.tv_nsec)
}

/// Reads a clock as programs do: through the vDSO where there is one.
#[inline(always)]
pub fn now(clock: SystemClock) -> Nanos {
    // SAFETY: `time` points to a live timespec.
    filled_by(|time| _ = unsafe { libc::clock_gettime(id(clock), time) })
}

/// Reads a clock by system call, which works even when the counter may not be read.
#[inline(always)]
pub fn now_by_syscall(clock: SystemClock) -> Nanos {
    // SAFETY: `time` points to a live timespec, which has the kernel's layout on 64-bit targets.
    filled_by(|time| _ = unsafe { libc::syscall(libc::SYS_clock_gettime, id(clock), time) })
}

/// The resolution that the kernel claims, or `None` if it lacks the clock.
pub fn resolution(clock: SystemClock) -> Option<Nanos> {
    // SAFETY: `time` points to a live timespec.
    let claimed = filled_by(|time| _ = unsafe { libc::clock_getres(id(clock), time) });
    (claimed > 0).then_some(claimed)
}

#[inline(always)]
fn gettimeofday() -> Nanos {
    let mut time = libc::timeval { tv_sec: 0, tv_usec: 0 };
    // SAFETY: `time` is a live timeval, and the time zone may be null.
    unsafe { libc::gettimeofday(&raw mut time, std::ptr::null_mut()) };
    time.tv_sec.wrapping_mul(SECOND).wrapping_add(time.tv_usec * 1000)
}

#[inline(always)]
fn time() -> Nanos {
    // SAFETY: the pointer may be null.
    unsafe { libc::time(std::ptr::null_mut()) }.wrapping_mul(SECOND)
}

/// Code that is compiled once for each way to read the time, so that its loops hold no indirect call.
pub trait WithReader {
    type Output;
    /// `read` gives ticks for a counter read, and nanoseconds otherwise.
    fn run(self, read: impl Fn() -> u64 + Copy) -> Self::Output;
}

/// Runs `work` with the function behind `reader`, or gives `None` if this machine lacks it.
pub fn with_reader<W: WithReader>(reader: TimeReader, work: W) -> Option<W::Output> {
    Some(match reader {
        TimeReader::Counter => work.run(counter::read),
        TimeReader::CounterAfterLoads => work.run(counter::read_after_loads),
        TimeReader::CounterOrdered => work.run(counter::read_ordered),
        TimeReader::CounterAfterStores => work.run(counter::read_after_stores),
        TimeReader::Rdtscp => work.run(counter::rdtscp()?),
        TimeReader::CounterBehindCpuid => work.run(counter::behind_cpuid()?),
        TimeReader::System(clock) => resolution(clock).map(|_| work.run(move || now(clock) as u64))?,
        TimeReader::Syscall(clock) => {
            resolution(clock).map(|_| work.run(move || now_by_syscall(clock) as u64))?
        }
        TimeReader::Gettimeofday => work.run(|| gettimeofday() as u64),
        TimeReader::Time => work.run(|| time() as u64),
        TimeReader::Instant => {
            let start = std::time::Instant::now();
            work.run(move || start.elapsed().as_nanos() as u64)
        }
    })
}
