//! Telling a process from the child that `fork` made of it.

/// The process in which something was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProcessId(u32);

impl ProcessId {
    pub fn current() -> Self {
        // Only Unix has `fork`, and some other systems have no process id to ask for.
        Self(if cfg!(unix) { std::process::id() } else { 0 })
    }

    /// False in a child, where the parent's other threads are gone and the locks that they held stay locked.
    pub fn is_current(self) -> bool {
        self == Self::current()
    }
}

/// Has the child of every later `fork` call `handler`, which may do no more than a signal handler may.
pub fn call_in_child_of_fork(handler: extern "C" fn()) {
    #[cfg(unix)]
    // SAFETY: `handler` is a safe function that takes no arguments, and lasts as long as the program.
    unsafe {
        libc::pthread_atfork(None, None, Some(handler));
    }
    #[cfg(not(unix))]
    let _ = handler;
}

/// Whether `claim` holds in a child of `fork`. A child that panics, or hangs for a minute, gives false.
#[cfg(all(test, unix))]
pub fn holds_in_child(claim: impl FnOnce() -> bool) -> bool {
    const PATIENCE_SECONDS: u32 = 60;
    let mut status = 0;
    // SAFETY: the child runs only `claim`, and exits without returning. `status` outlives the call that fills it.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(PATIENCE_SECONDS);
            let holds = std::panic::catch_unwind(std::panic::AssertUnwindSafe(claim)).unwrap_or(false);
            libc::_exit(i32::from(!holds));
        }
        child > 0 && libc::waitpid(child, &raw mut status, 0) == child && status == 0
    }
}
