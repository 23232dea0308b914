//! The tie between instants and wall time.

use std::time::{Duration, SystemTime};

use super::instant::Instant;
use crate::counter::units::Nanos;

/// Turns instants into wall time later, in another process, or on another machine. From
/// [`Clock::anchor`](crate::Clock::anchor).
///
/// It stays exact however NTP slews the clock. It holds for the instants of one boot, up to the next time that the
/// clock is set or the machine is suspended, after which `Clock::anchor` gives a different one.
///
/// ```
/// use clockscope::{Anchor, Clock, Instant};
///
/// let stored = (Clock::global().anchor().offset_nanos(), Instant::now().as_nanos());
/// // Any time later, and anywhere:
/// println!("{:?}", Anchor::from_offset_nanos(stored.0).system_time(Instant::from_nanos(stored.1)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Anchor {
    offset_nanos: Nanos,
}

impl Anchor {
    /// The anchor that has this [`offset_nanos`](Self::offset_nanos).
    #[inline(always)]
    pub fn from_offset_nanos(offset_nanos: i64) -> Self {
        Self { offset_nanos }
    }

    /// Unix time minus [`Instant::as_nanos`].
    pub fn offset_nanos(&self) -> i64 {
        self.offset_nanos
    }

    /// The wall time at `instant`, in nanoseconds since the Unix epoch.
    #[inline(always)]
    pub fn unix_nanos(&self, instant: Instant) -> i64 {
        instant.0.saturating_add(self.offset_nanos)
    }

    /// The wall time at `instant`.
    #[inline(always)]
    pub fn system_time(&self, instant: Instant) -> SystemTime {
        match u64::try_from(self.unix_nanos(instant)) {
            Ok(since) => SystemTime::UNIX_EPOCH + Duration::from_nanos(since),
            Err(_) => SystemTime::UNIX_EPOCH - Duration::from_nanos(self.unix_nanos(instant).unsigned_abs()),
        }
    }
}
