//! The system clocks.

use std::mem::MaybeUninit;

use crate::counter::system_clock::SystemClock;
use crate::counter::units::{Nanos, SECOND};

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

/// What a call puts in a `timespec`, unless it fails.
///
/// # Safety
///
/// `call` must fill the `timespec` if it returns zero.
#[inline(always)]
unsafe fn filled_by(call: impl FnOnce(*mut libc::timespec) -> i64) -> Option<libc::timespec> {
    // Zeroing it would take a vector instruction, and the first of those after a sleep can cost two clock reads.
    let mut time = MaybeUninit::uninit();
    // SAFETY: the caller vouches that it has been filled.
    (call(time.as_mut_ptr()) == 0).then(|| unsafe { time.assume_init() })
}

/// Zero for a call that failed.
#[inline(always)]
fn nanos(time: Option<libc::timespec>) -> Nanos {
    let Some(time) = time else {
        std::hint::cold_path();
        return 0;
    };
    time.tv_sec.wrapping_mul(SECOND).wrapping_add(time.tv_nsec)
}

/// Reads a clock as programs do: through the vDSO where there is one.
#[inline(always)]
pub fn now(clock: SystemClock) -> Nanos {
    // SAFETY: the call fills the timespec that it is given.
    nanos(unsafe { filled_by(|time| libc::clock_gettime(id(clock), time).into()) })
}

/// `CLOCK_REALTIME` as the kernel splits it, from 1970 on.
#[inline(always)]
pub fn unix_time() -> Option<std::time::Duration> {
    // SAFETY: the call fills the timespec that it is given.
    let time = unsafe { filled_by(|time| libc::clock_gettime(libc::CLOCK_REALTIME, time).into()) }?;
    let seconds = time.tv_sec.try_into().ok()?;
    (0..SECOND).contains(&time.tv_nsec).then(|| std::time::Duration::new(seconds, time.tv_nsec as u32))
}

/// Reads a clock by system call, which works even when the counter may not be read.
#[inline(always)]
pub fn now_by_syscall(clock: SystemClock) -> Nanos {
    // SAFETY: the call fills the timespec that it is given, which has the kernel's layout on 64-bit targets.
    nanos(unsafe { filled_by(|time| libc::syscall(libc::SYS_clock_gettime, id(clock), time)) })
}

/// The resolution that the kernel claims, or `None` if it lacks the clock.
pub fn resolution(clock: SystemClock) -> Option<Nanos> {
    // SAFETY: the call fills the timespec that it is given.
    let claimed = nanos(unsafe { filled_by(|time| libc::clock_getres(id(clock), time).into()) });
    (claimed > 0).then_some(claimed)
}

/// The wall time, wherever the process may read it at all.
pub fn wall_time() -> Nanos {
    // The vDSO faults where the counter may not be read, and a sandbox may refuse the system call.
    let read = if super::counter::is_readable() { now } else { now_by_syscall };
    read(SystemClock::Realtime)
}

/// Makes the system call fail for this thread and those it starts, as a sandbox would. False where the kernel cannot.
#[cfg(test)]
pub fn refuse_system_call_to_this_thread() -> bool {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let instruction = |code: u32, k: u32, jf: u8| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        instruction(BPF_JMP | BPF_JEQ, libc::SYS_clock_gettime as u32, 1),
        instruction(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
        instruction(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: the first request takes plain numbers. The second reads `program` and `filter`, which outlive it.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64) == 0
            && libc::prctl(libc::PR_SET_SECCOMP, u64::from(libc::SECCOMP_MODE_FILTER), &raw const program)
                == 0
    }
}
