//! A time that is cheaper to read than the counter, because a thread stores it at intervals.

use std::io;
use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::instant::Instant;
use crate::counter::sys;
use crate::counter::sys::atomic::AtomicI64;
use crate::counter::sys::process::{self, ProcessId};
use crate::counter::units::Nanos;

const NO_UPKEEP: Nanos = Nanos::MIN;

/// It has a cache line of its own, so that only the upkeep's writes take that away from readers.
#[repr(align(64))]
struct Recent(AtomicI64);

static RECENT: Recent = Recent(AtomicI64::new(NO_UPKEEP));

impl Instant {
    /// The time that an [`Upkeep`] stored last, for the cost of one load. Without one, it is [`Instant::now`].
    #[inline(always)]
    pub fn recent() -> Self {
        match RECENT.0.load(Relaxed) {
            NO_UPKEEP => Self::now(),
            nanos => Self(nanos),
        }
    }
}

/// Keeps [`Instant::recent`] up to date from a thread of its own.
///
/// ```
/// use std::time::Duration;
/// use clockscope::{Instant, Upkeep};
///
/// let _upkeep = Upkeep::new(Duration::from_millis(1)).start()?;
/// assert!(Instant::recent() <= Instant::now());
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing is kept up until `start`"]
pub struct Upkeep {
    interval: Duration,
}

/// A running [`Upkeep`]. Once it is dropped, and in the child of a `fork`, [`Instant::recent`] reads the clock again.
#[derive(Debug)]
#[must_use = "the upkeep ends when this is dropped, so bind it to a name such as `_upkeep`"]
pub struct UpkeepHandle {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
    process: ProcessId,
}

impl Upkeep {
    /// The recent time will be up to `interval` old, and older when the thread is kept from running.
    pub fn new(interval: Duration) -> Self {
        Self { interval }
    }

    /// Starts the thread.
    ///
    /// # Errors
    ///
    /// Another upkeep is running, or the system refused a thread.
    pub fn start(self) -> io::Result<UpkeepHandle> {
        static FORK_HANDLER: Once = Once::new();
        FORK_HANDLER.call_once(|| process::call_in_child_of_fork(forget_recent_time));
        if RECENT.0.compare_exchange(NO_UPKEEP, Instant::now().0, Relaxed, Relaxed).is_err() {
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, "an upkeep is running already"));
        }
        let (stop, stopped) = mpsc::channel();
        let keep_up = move || {
            while stopped.recv_timeout(self.interval) == Err(RecvTimeoutError::Timeout) {
                RECENT.0.fetch_max(Instant::now().0, Relaxed);
            }
        };
        let thread = sys::thread::spawn(thread::Builder::new().name("clock-upkeep".into()), keep_up);
        let thread = thread.inspect_err(|_| forget_recent_time())?;
        Ok(UpkeepHandle { stop, thread: Some(thread), process: ProcessId::current() })
    }
}

extern "C" fn forget_recent_time() {
    RECENT.0.store(NO_UPKEEP, Relaxed);
}

impl Drop for UpkeepHandle {
    fn drop(&mut self) {
        let thread = self.thread.take();
        if !self.process.is_current() {
            // The thread stayed with the parent, and may have left the channel locked.
            return std::mem::forget((thread, self.stop.clone()));
        }
        _ = self.stop.send(());
        _ = thread.map(JoinHandle::join);
        forget_recent_time();
    }
}
