//! A clock that reads the processor's counter only after checking it.

mod instant;
mod mock;
mod timeline;
mod wall;

use std::sync::{Arc, atomic};
use std::time::{Duration, SystemTime};

pub use instant::Instant;
pub use mock::Mock;
use timeline::Timeline;
use wall::WallOffset;

use crate::sys::{clocks, counter};
use crate::units::{Nanos, SystemClock};

/// A fast monotonic clock. Clones share one timeline.
#[derive(Clone, Debug)]
pub struct Clock(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    timeline: Timeline,
    wall: WallOffset,
    backend: Backend,
}

#[derive(Debug)]
enum Backend {
    System(fn(SystemClock) -> Nanos),
    Mock(Mock),
}

impl Clock {
    /// A clock that reads `CLOCK_MONOTONIC_RAW`.
    pub fn system() -> Self {
        Self::on(Backend::System(if counter::is_readable() { clocks::now } else { clocks::now_by_syscall }))
    }

    /// A clock for tests, and the handle that moves it. It starts at zero, and its wall time at the Unix epoch.
    pub fn mock() -> (Self, Mock) {
        let mock = Mock::new();
        (Self::on(Backend::Mock(mock.clone())), mock)
    }

    fn on(backend: Backend) -> Self {
        Self(Arc::new(Shared { timeline: Timeline::new(None), wall: WallOffset::unmeasured(), backend }))
    }

    /// The time.
    #[inline(always)]
    pub fn now(&self) -> Instant {
        Instant(self.0.timeline.try_now(counter::read).unwrap_or_else(|| self.now_slowly()))
    }

    #[cold]
    fn now_slowly(&self) -> Nanos {
        match &self.0.backend {
            Backend::System(read) => read(SystemClock::MonotonicRaw),
            Backend::Mock(mock) => mock.now(),
        }
    }

    /// The wall time at `instant`.
    pub fn system_time(&self, instant: Instant) -> SystemTime {
        let offset = match &self.0.backend {
            Backend::System(read) => {
                self.0.wall.at(self.now().0, || read(SystemClock::Realtime) - self.now().0)
            }
            Backend::Mock(mock) => mock.wall_offset(),
        };
        let unix = instant.0.saturating_add(offset);
        let distance = Duration::from_nanos(unix.unsigned_abs());
        if unix < 0 { SystemTime::UNIX_EPOCH - distance } else { SystemTime::UNIX_EPOCH + distance }
    }
}

pub(crate) fn saturating_nanos(duration: Duration) -> Nanos {
    duration.as_nanos().try_into().unwrap_or(Nanos::MAX)
}
