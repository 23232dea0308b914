//! Waiting for, and ending, a process that this one started.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use crate::counter::units::{MICROSECOND, Nanos, SECOND};

/// How a process ended, and the CPU time that it and the children it waited for used.
#[derive(Clone, Copy, Debug)]
pub struct ChildExit {
    pub status: ExitStatus,
    pub user: Nanos,
    pub kernel: Nanos,
}

/// Collects the child `pid` if it has ended.
pub fn try_wait(pid: u32) -> io::Result<Option<ChildExit>> {
    wait_with(pid, libc::WNOHANG)
}

/// Kills a child that has not been collected yet, and collects it.
pub fn kill(pid: u32) {
    signal(pid, libc::SIGKILL);
    while wait_with(pid, 0).is_err_and(|error| error.kind() == io::ErrorKind::Interrupted) {}
}

/// Asks a child that has not been collected yet to end.
pub fn terminate(pid: u32) {
    signal(pid, libc::SIGTERM);
}

fn signal(pid: u32, signal: libc::c_int) {
    // SAFETY: the call touches no memory.
    unsafe { libc::kill(pid as libc::pid_t, signal) };
}

fn wait_with(pid: u32, options: libc::c_int) -> io::Result<Option<ChildExit>> {
    let nanos = |time: libc::timeval| time.tv_sec * SECOND + time.tv_usec * MICROSECOND;
    let mut status = 0;
    // SAFETY: `rusage` is plain integers, for which zeros are valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live values of the types that the call fills.
    match unsafe { libc::wait4(pid as libc::pid_t, &raw mut status, options, &raw mut usage) } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        _ => Ok(Some(ChildExit {
            status: ExitStatus::from_raw(status),
            user: nanos(usage.ru_utime),
            kernel: nanos(usage.ru_stime),
        })),
    }
}

/// Lets children be waited for even if this process was started with `SIGCHLD` ignored.
pub fn keep_children() {
    // SAFETY: zeros are a valid `sigaction`; the first call only fills it, and the default action runs no code.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGCHLD, std::ptr::null(), &raw mut current);
        if current.sa_sigaction == libc::SIG_IGN {
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        }
    }
}

/// Raises this process's own limit on open files as far as it may, since each watched thread takes some.
pub fn allow_many_files() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls take a pointer to a live `rlimit`.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit);
        }
    }
}
