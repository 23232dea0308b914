use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::counter::sys::atomic::{AtomicI64, Ordering};
use crate::counter::units::{Nanos, saturating_nanos};

/// Drives a clock from [`Clock::mock`](crate::Clock::mock), which stands still otherwise.
///
/// ```
/// use std::time::{Duration, SystemTime};
///
/// let (clock, mock) = clockscope::Clock::mock();
/// mock.advance(Duration::from_secs(2));
/// assert_eq!(clock.now().as_nanos(), 2_000_000_000);
///
/// let noon = SystemTime::UNIX_EPOCH + Duration::from_secs(43_200);
/// mock.set_system_time(noon);
/// assert_eq!(clock.system_time(clock.now()), noon);
/// ```
#[derive(Clone, Debug)]
pub struct Mock(Arc<Times>);

#[derive(Debug, Default)]
struct Times {
    now: AtomicI64,
    wall_offset: AtomicI64,
}

impl Mock {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    /// Moves the clock and its wall time forward.
    pub fn advance(&self, by: Duration) {
        let later = |now: Nanos| now.saturating_add(saturating_nanos(by));
        _ = self.0.now.fetch_update(Ordering::AcqRel, Ordering::Acquire, |now| Some(later(now)));
    }

    /// Steps the wall time alone, either way, as an administrator or NTP would.
    pub fn set_system_time(&self, time: SystemTime) {
        let unix = time.duration_since(SystemTime::UNIX_EPOCH);
        let unix = unix.map_or_else(|before| -saturating_nanos(before.duration()), saturating_nanos);
        self.0.wall_offset.store(unix.saturating_sub(self.now()), Ordering::Release);
    }

    pub(super) fn now(&self) -> Nanos {
        self.0.now.load(Ordering::Acquire)
    }

    pub(super) fn wall_offset(&self) -> Nanos {
        self.0.wall_offset.load(Ordering::Acquire)
    }
}
