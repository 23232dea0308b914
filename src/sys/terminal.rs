//! The state of the terminal's line.

/// Whether the other end of standard output has gone. No signal says so if the terminal is not the controlling one.
pub fn has_hung_up() -> bool {
    let mut line = libc::pollfd { fd: libc::STDOUT_FILENO, events: 0, revents: 0 };
    // SAFETY: the pointer is to one live `pollfd`, and the call does not wait.
    let ready = unsafe { libc::poll(&raw mut line, 1, 0) };
    ready > 0 && line.revents & (libc::POLLHUP | libc::POLLERR | libc::POLLNVAL) != 0
}
