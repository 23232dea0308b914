//! The counter's frequency, as users measure, save and reuse it.

use crate::counter::calibration;
use crate::counter::calibration::Estimate;
use crate::counter::cpu_set::CpuId;
use crate::counter::observation::CrossTimestamp;

/// One calibration in twenty exceeds its error bar. None should exceed this many.
pub const ERROR_BARS: f64 = 4.0;
/// No healthy counter fits this badly, unless the machine is far too busy.
pub const WORST_ERROR_PPB: f64 = 100_000.0;
/// A slower counter has too few ticks in one of the clock's windows.
pub const SLOWEST_HZ: f64 = 1e5;

/// The counter's frequency against `CLOCK_MONOTONIC_RAW`.
///
/// Save it with `serde` and give it to [`Builder::reuse`](crate::Builder::reuse) for a quick start:
///
/// ```
/// # #[cfg(feature = "serde")] {
/// use clockscope::{Calibration, Clock};
///
/// if let Some(calibration) = Clock::new().calibration() {
///     let saved = serde_json::to_string(&calibration)?;
///     let clock = Clock::builder().reuse(serde_json::from_str::<Calibration>(&saved)?).build();
/// }
/// # }
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Calibration {
    pub(super) hz: f64,
    pub(super) error_ppb: f64,
    pub(super) cpu: CpuId,
    /// The ends of the baseline, which each refinement lengthens.
    pub(super) first: CrossTimestamp,
    pub(super) latest: CrossTimestamp,
}

impl Calibration {
    /// Ticks per second.
    pub fn hz(&self) -> f64 {
        self.hz
    }

    /// The error of [`hz`](Self::hz) in parts per billion, or nanoseconds a second. It holds in 95% of runs.
    pub fn error_ppb(&self) -> f64 {
        self.error_ppb
    }

    /// Brought up to date with one more timestamp. `None` if it no longer holds, as after a reboot or a suspend.
    pub(super) fn extended_to(&self, latest: CrossTimestamp) -> Option<Self> {
        let long = calibration::by_fit(&[self.first, latest])?;
        let is_sane =
            |rate: &Estimate| rate.hz >= SLOWEST_HZ && (0.0..=WORST_ERROR_PPB).contains(&rate.error_ppb);
        let gap_ppb = (long.hz / self.hz - 1.0).abs() * 1e9;
        let holds = is_sane(&long)
            && is_sane(&self.estimate())
            && gap_ppb <= long.error_ppb + ERROR_BARS * self.error_ppb;
        let best = if long.error_ppb < self.error_ppb { long } else { self.estimate() };
        holds.then_some(Self { hz: best.hz, error_ppb: best.error_ppb, latest, ..*self })
    }

    fn estimate(&self) -> Estimate {
        Estimate { hz: self.hz, error_ppb: self.error_ppb }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counter::units::{Nanos, SECOND};

    fn timestamp(ticks: u64, nanos: Nanos) -> CrossTimestamp {
        CrossTimestamp::between(ticks.wrapping_sub(50), nanos, ticks.wrapping_add(50))
    }

    /// 5 ppb too fast.
    fn saved() -> Calibration {
        Calibration {
            hz: 2e9 + 10.0,
            error_ppb: 6.0,
            cpu: 0,
            first: timestamp(0, 0),
            latest: timestamp(40_000_000, 20_000_000),
        }
    }

    #[test]
    fn a_long_baseline_refines_the_rate_and_a_short_one_leaves_it() {
        let refined = saved().extended_to(timestamp(2_000_000_000_000, 1000 * SECOND)).unwrap();
        assert!(refined.hz == 2e9 && refined.error_ppb < 0.2, "{refined:?}");
        let kept = saved().extended_to(timestamp(2_000_000_000, SECOND)).unwrap();
        assert_eq!((kept.hz, kept.latest.nanos), (saved().hz, SECOND));
    }

    #[test]
    fn parameters_that_no_longer_hold_are_refused() {
        let now = timestamp(2_000_000_000_000, 1000 * SECOND);
        assert_eq!(saved().extended_to(timestamp(now.ticks + 200_000, now.nanos)), None, "100 ppb off");
        assert_eq!(
            Calibration { first: now, ..saved() }.extended_to(timestamp(2000, 1000)),
            None,
            "another boot"
        );
        for (hz, error_ppb) in [(0.0, 1.0), (f64::NAN, 1.0), (f64::INFINITY, 1.0), (1e9, 1e30), (2e9, -1.0)] {
            assert_eq!(Calibration { hz, error_ppb, ..saved() }.extended_to(now), None);
        }
    }
}
