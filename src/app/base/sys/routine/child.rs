//! A forked copy of the calling thread, which reports through shared memory.
//!
//! Signal handlers, timers and the trap flag are set only in the copy, so the rest of the program never
//! meets them. The copy has no other thread, so what it runs must take no lock and must not allocate.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::app::base::sys::spawned::{self, ChildExit};
use crate::counter::cpu_set::CpuId;
use crate::counter::sys::{affinity, clocks};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{self, MILLISECOND, Nanos};

/// 2 MiB: room for 131,072 steps, or 26 s of timer samples.
pub const LOG_WORDS: usize = 1 << 18;
/// Between two looks at whether the child has ended: seldom enough not to disturb it on a shared CPU.
const WAIT_STEP: Nanos = 10 * MILLISECOND;

/// The memory that parent and child share. All zeros is a valid, empty log.
#[repr(C)]
pub struct Log {
    /// How many times to repeat the routine. A signal handler ends the loop by lowering it.
    pub repeats: AtomicU64,
    pub released: AtomicBool,
    length: AtomicUsize,
    words: [AtomicU64; LOG_WORDS],
}

/// Runs some work one instruction at a time, logging each.
pub type Stepper = fn(&'static Log, &dyn Fn());

impl Log {
    /// Appends all of `words`, or none and says so.
    pub fn push(&self, words: &[u64]) -> bool {
        let length = self.length.load(Relaxed);
        let Some(free) = self.words.get(length..length + words.len()) else { return false };
        free.iter().zip(words).for_each(|(slot, &word)| slot.store(word, Relaxed));
        self.length.store(length + words.len(), Relaxed);
        true
    }
}

pub struct Child {
    /// `None` once the child has been collected.
    pid: Option<u32>,
    log: *mut Log,
    deadline: Nanos,
}

/// By system call, which is safe in a signal handler whatever the state of the vDSO's caller.
pub fn now() -> Nanos {
    clocks::now_by_syscall(SystemClock::Monotonic)
}

impl Child {
    /// Runs `work` on `cpu` in a new process, which is killed if it takes longer than `allowance`.
    pub fn start(cpu: CpuId, allowance: Nanos, work: impl FnOnce(&'static Log)) -> io::Result<Self> {
        let (access, sharing) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANONYMOUS);
        // SAFETY: a new mapping at an address of the kernel's choice aliases nothing.
        let log = unsafe { libc::mmap(std::ptr::null_mut(), size_of::<Log>(), access, sharing, -1, 0) };
        if log == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let mut child = Self { pid: None, log: log.cast(), deadline: now() + allowance };
        spawned::keep_children();

        // SAFETY: the signal sets are live values. The child never returns from this block, so the log stays
        // mapped there for good, and no destructor or exit handler of the parent's runs twice. With every
        // signal blocked from before the fork, neither does a handler of the parent's.
        let forked = unsafe {
            let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
            libc::sigfillset(&raw mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &raw const all, &raw mut before);
            let pid = libc::fork();
            if pid == 0 {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
                let finished = affinity::pin(cpu)
                    && std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&*child.log))).is_ok();
                libc::_exit(i32::from(!finished));
            }
            let forked = u32::try_from(pid).map_err(|_| io::Error::last_os_error());
            libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, std::ptr::null_mut());
            forked
        };
        child.pid = Some(forked?);
        Ok(child)
    }

    pub fn pid(&self) -> Option<u32> {
        self.pid
    }

    pub(super) fn log(&self) -> &Log {
        // SAFETY: the mapping lives as long as `self`, began as zeros, and holds only atomics.
        unsafe { &*self.log }
    }

    /// Collects the child if it has finished. An error if it failed or is overdue.
    pub fn try_wait(&mut self) -> io::Result<Option<ChildExit>> {
        let pid = self.pid.take().ok_or_else(|| io::Error::other("the measuring process is gone"))?;
        match spawned::try_wait(pid)? {
            Some(exit) if exit.status.success() => Ok(Some(exit)),
            Some(exit) => Err(io::Error::other(format!("the measuring process failed ({})", exit.status))),
            None => {
                self.pid = Some(pid);
                if now() > self.deadline {
                    return Err(io::Error::other("the measuring process did not finish in time"));
                }
                Ok(None)
            }
        }
    }

    /// Waits for the child, and gives what it logged.
    pub fn finish(mut self) -> io::Result<Vec<u64>> {
        while self.try_wait()?.is_none() {
            std::thread::sleep(units::duration(WAIT_STEP));
        }
        let log = self.log();
        Ok(log.words.iter().take(log.length.load(Relaxed)).map(|word| word.load(Relaxed)).collect())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Some(pid) = self.pid {
            spawned::kill(pid);
        }
        // SAFETY: this is the range that `start` mapped, and no reference into it outlives `self` here.
        unsafe { libc::munmap(self.log.cast(), size_of::<Log>()) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counter::units::SECOND;

    #[test]
    fn a_child_reports_and_one_that_hangs_or_cannot_start_is_an_error() {
        let cpu = affinity::current().unwrap();
        let run = |cpu, allowance, work: fn(&Log)| Child::start(cpu, allowance, work).unwrap().finish();
        assert_eq!(run(cpu, 60 * SECOND, |log| _ = log.push(&[4, 2])).unwrap(), [4, 2]);
        let hang = |_: &Log| std::thread::sleep(units::duration(600 * SECOND));
        assert!(run(cpu, MILLISECOND, hang).unwrap_err().to_string().contains("in time"));
        assert!(run(1000, 60 * SECOND, |_| {}).unwrap_err().to_string().contains("failed"));
    }
}
