//! Starting the library's threads so that they do not disturb the program around them.

use std::io;
use std::os::unix::thread::JoinHandleExt;
use std::sync::mpsc;
use std::thread::{Builder, JoinHandle};

use super::affinity;
use crate::counter::cpu_set::{CpuId, CpuSet};

/// A thread raises these itself, and the kernel kills one that has them blocked.
const SYNCHRONOUS_SIGNALS: [libc::c_int; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS];

/// The thread takes no asynchronous signal, and inherits neither real-time priority nor a pin to one CPU.
pub fn spawn(builder: Builder, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    // The caller has to free the thread: behind a real-time caller on the same CPU, it would never get to do so.
    let (being_freed, freed) = mpsc::channel::<()>();
    let thread = with_signals_blocked(|| {
        builder.spawn(move || {
            _ = freed.recv();
            work();
        })
    })?;
    drop_real_time_priority(thread.as_pthread_t() as libc::pthread_t);
    if affinity::allowed().is_ok_and(|cpus| cpus.len() == 1) {
        allow(thread.as_pthread_t() as libc::pthread_t, &cpus_for_unpinned_work());
    }
    drop(being_freed);
    Ok(thread)
}

/// A new thread starts with its creator's mask, so no signal can reach it before it has blocked them.
fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: a signal set is plain bits, and both sets outlive the calls that use them.
    unsafe {
        let (mut blocked, mut former): (libc::sigset_t, libc::sigset_t) = std::mem::zeroed();
        libc::sigfillset(&raw mut blocked);
        SYNCHRONOUS_SIGNALS.iter().for_each(|&signal| _ = libc::sigdelset(&raw mut blocked, signal));
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const blocked, &raw mut former);
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const former, std::ptr::null_mut());
        result
    }
}

fn drop_real_time_priority(thread: libc::pthread_t) {
    // SAFETY: `thread` is alive, since it waits for the caller. The parameters are plain numbers, and zero is the
    // priority that the normal policy takes. The system call is made directly because musl's wrapper is a stub.
    unsafe {
        let policy = libc::syscall(libc::SYS_sched_getscheduler, 0) as libc::c_int;
        if [libc::SCHED_FIFO, libc::SCHED_RR].contains(&policy) {
            let parameters: libc::sched_param = std::mem::zeroed();
            libc::pthread_setschedparam(thread, libc::SCHED_OTHER, &raw const parameters);
        }
    }
}

/// Those of the process's first thread, or if that is pinned too, all that are not isolated.
fn cpus_for_unpinned_work() -> CpuSet {
    affinity::allowed_to_process().ok().filter(|cpus| cpus.len() > 1).unwrap_or_else(|| {
        let isolated = std::fs::read_to_string("/sys/devices/system/cpu/isolated").unwrap_or_default();
        (0..affinity::PINNABLE_CPUS).filter(|&cpu| !is_listed(cpu, &isolated)).collect()
    })
}

/// `list` is in the kernel's form, as in `2,4-7`.
fn is_listed(cpu: CpuId, list: &str) -> bool {
    list.trim().split(',').any(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        matches!((first.parse(), last.parse()), (Ok(first), Ok(last)) if (first..=last).contains(&cpu))
    })
}

/// The kernel leaves out CPUs that are offline or outside the cpuset.
fn allow(thread: libc::pthread_t, cpus: &CpuSet) {
    // SAFETY: `thread` is alive, and the mask is plain bits with room for every pinnable CPU.
    unsafe {
        let mut mask: libc::cpu_set_t = std::mem::zeroed();
        let pinnable = cpus.iter().filter(|&cpu| cpu < affinity::PINNABLE_CPUS);
        pinnable.for_each(|cpu| libc::CPU_SET(cpu as usize, &mut mask));
        libc::pthread_setaffinity_np(thread, size_of_val(&mask), &raw const mask);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_cpus_is_read_as_the_kernel_writes_it() {
        let listed = |list| (0..9).filter(|&cpu| is_listed(cpu, list)).collect::<Vec<_>>();
        assert_eq!((listed("2,4-6\n"), listed("\n")), (vec![2, 4, 5, 6], vec![]));
    }
}
