//! Every way to read the time, behind one name each.

use crate::app::base::time_reader::TimeReader;
use crate::counter::sys::clocks::{now, now_by_syscall};
use crate::counter::sys::counter;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{Nanos, SECOND};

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

/// Why a system clock cannot be read in this way: the kernel lacks it, or a seccomp filter refuses the call.
pub fn failure_of(reader: TimeReader) -> Option<std::io::Error> {
    let reading = match reader {
        TimeReader::System(clock) => now(clock),
        TimeReader::Syscall(clock) => now_by_syscall(clock),
        TimeReader::Gettimeofday => gettimeofday(),
        TimeReader::Time => time(),
        // It panics where its clock fails.
        TimeReader::Instant => now(SystemClock::Monotonic),
        _ => return None,
    };
    // A call that fails leaves its result at zero, or gives minus one.
    (reading <= 0).then(std::io::Error::last_os_error)
}

/// Runs `work` with the function behind `reader`, or gives `None` if the processor lacks the instruction.
pub fn with_reader<W: WithReader>(reader: TimeReader, work: W) -> Option<W::Output> {
    Some(match reader {
        TimeReader::Counter => work.run(counter::read),
        TimeReader::CounterAfterLoads => work.run(counter::read_after_loads),
        TimeReader::CounterOrdered => work.run(counter::read_ordered),
        TimeReader::CounterAfterStores => work.run(counter::read_after_stores),
        TimeReader::Rdtscp => work.run(counter::rdtscp()?),
        TimeReader::CounterBehindCpuid => work.run(counter::behind_cpuid()?),
        TimeReader::System(clock) => work.run(move || now(clock) as u64),
        TimeReader::Syscall(clock) => work.run(move || now_by_syscall(clock) as u64),
        TimeReader::Gettimeofday => work.run(|| gettimeofday() as u64),
        TimeReader::Time => work.run(|| time() as u64),
        TimeReader::Instant => {
            let start = std::time::Instant::now();
            work.run(move || start.elapsed().as_nanos() as u64)
        }
    })
}
