use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::time::Duration;

use crate::counter::units::Nanos;

/// A point in time from a [`Clock`](crate::Clock), with the methods of [`std::time::Instant`], and `From` both ways.
///
/// All clocks but a mock have one scale, so their instants can be compared within their uncertainties. With `serde`
/// an instant is its nanoseconds, which mean something until the next boot on Linux, and in the same process elsewhere.
///
/// ```
/// use std::time::Duration;
///
/// let (clock, mock) = clockscope::Clock::mock();
/// let start = clock.now();
/// mock.advance(Duration::from_millis(5));
/// assert_eq!(clock.now() - start, Duration::from_millis(5));
/// assert_eq!(start - clock.now(), Duration::ZERO);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(transparent))]
pub struct Instant(pub(crate) Nanos);

impl Instant {
    /// Nanoseconds on the scale of `CLOCK_MONOTONIC`, which starts near boot. On other systems, they count from
    /// the process's first use of a clock.
    ///
    /// An instant before that, which only subtraction can give, wraps.
    #[inline(always)]
    pub fn as_nanos(self) -> u64 {
        self.0 as u64
    }

    /// The instant that has this [`as_nanos`](Self::as_nanos).
    #[inline(always)]
    pub fn from_nanos(nanos: u64) -> Self {
        Self(nanos as Nanos)
    }

    /// The time since `earlier`, or zero if that is later.
    #[inline]
    pub fn duration_since(&self, earlier: Self) -> Duration {
        self.checked_duration_since(earlier).unwrap_or_default()
    }

    /// The same as [`duration_since`](Self::duration_since).
    #[inline]
    pub fn saturating_duration_since(&self, earlier: Self) -> Duration {
        self.duration_since(earlier)
    }

    /// The time since `earlier`, or `None` if that is later.
    #[inline]
    pub fn checked_duration_since(&self, earlier: Self) -> Option<Duration> {
        (*self >= earlier).then(|| Duration::from_nanos(self.0.abs_diff(earlier.0)))
    }

    /// A later instant, or `None` beyond about 292 years from boot.
    #[inline]
    pub fn checked_add(&self, duration: Duration) -> Option<Self> {
        self.0.checked_add_unsigned(duration.as_nanos().try_into().ok()?).map(Self)
    }

    /// An earlier instant, or `None` beyond about 292 years before boot.
    #[inline]
    pub fn checked_sub(&self, duration: Duration) -> Option<Self> {
        self.0.checked_sub_unsigned(duration.as_nanos().try_into().ok()?).map(Self)
    }
}

/// Panics where [`Instant::checked_add`] gives `None`.
impl Add<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        self.checked_add(duration).expect("overflow when adding a duration to an instant")
    }
}

/// Panics where [`Instant::checked_sub`] gives `None`.
impl Sub<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn sub(self, duration: Duration) -> Self {
        self.checked_sub(duration).expect("overflow when subtracting a duration from an instant")
    }
}

impl AddAssign<Duration> for Instant {
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

impl SubAssign<Duration> for Instant {
    fn sub_assign(&mut self, duration: Duration) {
        *self = *self - duration;
    }
}

impl Sub for Instant {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        self.duration_since(earlier)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_reaches_before_boot_and_refuses_to_overflow() {
        let (boot, hour) = (Instant(5), Duration::from_secs(3600));
        let mut before = boot - hour;
        assert_eq!(boot - before, hour);
        assert_eq!(before.checked_duration_since(boot), None);
        before += hour;
        assert_eq!(before, boot);
        assert_eq!((boot.checked_add(Duration::MAX), boot.checked_sub(Duration::MAX)), (None, None));
        assert_eq!(Instant(Nanos::MAX) - Instant(Nanos::MIN), Duration::from_nanos(u64::MAX));
    }
}
