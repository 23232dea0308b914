//! The state of the terminal's line, and job control.

/// Whether the other end of standard output has gone. No signal says so if the terminal is not the controlling one.
pub fn has_hung_up() -> bool {
    let mut line = libc::pollfd { fd: libc::STDOUT_FILENO, events: 0, revents: 0 };
    // SAFETY: the pointer is to one live `pollfd`, and the call does not wait.
    let ready = unsafe { libc::poll(&raw mut line, 1, 0) };
    ready > 0 && line.revents & (libc::POLLHUP | libc::POLLERR | libc::POLLNVAL) != 0
}

/// Whether the process was started to outlive its terminal, as by `nohup`.
pub fn ignores_hangup() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and without a new one the call only reads the present one.
    unsafe {
        let mut present: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut present);
        present.sa_sigaction == libc::SIG_IGN
    }
}

/// Which processes a stop is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopScope {
    /// A `SIGTSTP` came from outside, so whoever else was meant has had one too.
    Process,
    /// Ctrl-Z was read as a key. The shell takes over only once the whole job has stopped, wrappers included.
    Job,
}

/// Stops as an unhandled `SIGTSTP` does, and returns when continued. Where no shell could continue the process,
/// as when it leads its session, the kernel discards that signal and this returns at once. `SIGSTOP` would not.
pub fn stop(scope: StopScope) {
    // SAFETY: all zeros is a valid `sigaction` and `sigset_t`, the default disposition runs no code, and the
    // handler that is put back is the one that the kernel gave.
    unsafe {
        let (mut handler, mut only_stop): (libc::sigaction, libc::sigset_t) = std::mem::zeroed();
        libc::sigaction(libc::SIGTSTP, std::ptr::null(), &raw mut handler);
        libc::signal(libc::SIGTSTP, libc::SIG_DFL);
        // This thread's own signal keeps it from running on while another thread takes the job's. It is held
        // back until the job has been told, and `SIGCONT` clears whichever of the two is left.
        libc::sigaddset(&raw mut only_stop, libc::SIGTSTP);
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const only_stop, std::ptr::null_mut());
        libc::raise(libc::SIGTSTP);
        if scope == StopScope::Job {
            libc::kill(0, libc::SIGTSTP);
        }
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const only_stop, std::ptr::null_mut());
        libc::sigaction(libc::SIGTSTP, &raw const handler, std::ptr::null_mut());
    }
}
