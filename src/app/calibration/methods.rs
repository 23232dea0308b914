//! The three ways to estimate the frequency. The library has only the fit.

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};
use statrs::statistics::Statistics;

use crate::counter::calibration::{Estimate, RateWithError, by_fit, by_statistic, window_rates};
use crate::counter::methods::CalibrationMethod;
use crate::counter::observation::CrossTimestamp;
use crate::counter::statistics;

/// Above the 95% that the error bar promises, since noise is not quite normal.
const CONFIDENCE: f64 = 0.99;

/// `None` unless the counter and the reference both advanced.
pub fn estimate(method: CalibrationMethod, timestamps: &[CrossTimestamp]) -> Option<Estimate> {
    match method {
        CalibrationMethod::Fit => by_fit(timestamps),
        CalibrationMethod::Mean => by_statistic(timestamps, |_| mean(&window_rates(timestamps))),
        CalibrationMethod::Median => by_statistic(timestamps, |_| median(window_rates(timestamps))),
    }
}

/// The longest run of timestamps in which the reference did not step against the counter.
pub fn longest_without_step(timestamps: &[CrossTimestamp]) -> &[CrossTimestamp] {
    /// Twice the most that NTP's correction can change the reference's rate.
    const MOST_SLEW: f64 = 2e-3;
    let Some(usual_rate) = statistics::median(window_rates(timestamps)) else {
        return timestamps;
    };
    let follows = |from: &CrossTimestamp, to: &CrossTimestamp| {
        let (ticks, reading_error) =
            (to.ticks_since(from), f64::from(from.width + to.width) + 2.0 + 2.0 * usual_rate);
        (ticks - usual_rate * to.nanos_since(from)).abs() <= reading_error + MOST_SLEW * ticks
    };
    timestamps.chunk_by(follows).max_by_key(|run| run.len()).unwrap_or(timestamps)
}

fn mean(rates: &[f64]) -> Option<RateWithError> {
    let (centre, deviation) = (rates.mean(), rates.std_dev());
    let kept: Vec<f64> = rates.iter().copied().filter(|rate| (rate - centre).abs() <= deviation).collect();
    // The deviation of all windows: that of the kept ones is small by construction.
    let error = student(kept.len().checked_sub(1)?)? * deviation / (kept.len() as f64).sqrt();
    (error > 0.0).then(|| RateWithError { rate: kept.mean(), error })
}

fn median(mut rates: Vec<f64>) -> Option<RateWithError> {
    rates.sort_unstable_by(f64::total_cmp);
    let last = rates.len().checked_sub(1)?;
    let rate = statistics::median(rates.iter().copied())?;
    // The true median lies between these ranks, whatever the shape of the noise.
    let below = Binomial::new(0.5, rates.len() as u64).ok()?;
    let rank = (0..=last / 2)
        .take_while(|&rank| below.cdf(rank as u64) <= (1.0 - CONFIDENCE) / 2.0)
        .last()
        .unwrap_or(0);
    let error = (rate - rates[rank]).max(rates[last - rank] - rate);
    (error > 0.0).then_some(RateWithError { rate, error })
}

fn student(freedom: usize) -> Option<f64> {
    Some(StudentsT::new(0.0, 1.0, freedom as f64).ok()?.inverse_cdf(0.5 + CONFIDENCE / 2.0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counter::calibration::FIT_SLOT;
    use crate::counter::units::Nanos;

    const HZ: f64 = 2_599_998_971.0;

    /// Timestamps whose errors are correlated, as real ones are.
    fn noisy_timestamps(seed: u64, count: i64, spacing: Nanos) -> Vec<CrossTimestamp> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut error = 0.0;
        let timestamp = |index: i64| {
            error = 0.6 * error + (random.f64() - 0.5) * 4.0;
            let ticks = 1e6 + (index * spacing) as f64 * HZ / 1e9 + error;
            CrossTimestamp {
                ticks: ticks as u64,
                nanos: index * spacing,
                width: 80.0,
                fractions: (ticks.fract() as f32, 0.0).into(),
            }
        };
        (0..count).map(timestamp).collect()
    }

    #[test]
    fn every_error_bar_holds_the_truth_and_is_of_use() {
        for (method, count, spacing, widest_ppb) in [
            (CalibrationMethod::Fit, 64, FIT_SLOT, 1_000.0),
            (CalibrationMethod::Mean, 31, 500_000_000, 2.0),
            (CalibrationMethod::Median, 16, 1_000_000, 2_000.0),
            (CalibrationMethod::Fit, 2, 1_000_000, 70_000.0),
        ] {
            let estimates =
                (0..200).map(|seed| estimate(method, &noisy_timestamps(seed, count, spacing)).unwrap());
            let held = estimates.filter(|found| {
                (found.hz / HZ - 1.0).abs() * 1e9 <= found.error_ppb && found.error_ppb < widest_ppb
            });
            assert!(held.count() >= 190, "{method:?}");
        }
    }

    #[test]
    fn a_core_that_slows_down_does_not_tilt_the_fit() {
        let mut random = fastrand::Rng::with_seed(1);
        let timestamp = |index: i64| {
            let width = 120.0 + index as f64 / 16.0 + 4.0 * random.f64();
            let ticks = (index * FIT_SLOT) as f64 * HZ / 1e9 + 0.3 * width;
            CrossTimestamp::after(&CrossTimestamp::default(), ticks, (index * FIT_SLOT) as f64, width)
        };
        let found = estimate(CalibrationMethod::Fit, &(0..64).map(timestamp).collect::<Vec<_>>()).unwrap();
        let error_ppb = (found.hz / HZ - 1.0).abs() * 1e9;
        assert!(error_ppb < 1.0, "{error_ppb}");
    }

    /// Timestamps of one width, each moved by `offset` of its index, and by a little noise.
    fn fit_with_offsets(seed: u64, offset: impl Fn(i64, &mut fastrand::Rng) -> f64) -> Estimate {
        let mut random = fastrand::Rng::with_seed(seed);
        let timestamp = |index: i64| {
            let nanos = (index * FIT_SLOT) as f64;
            let ticks = 1e3 + nanos * HZ / 1e9 + offset(index, &mut random) + 0.2 * random.f64();
            CrossTimestamp::after(&CrossTimestamp::default(), ticks, nanos, 156.0)
        };
        estimate(CalibrationMethod::Fit, &(0..64).map(timestamp).collect::<Vec<_>>()).unwrap()
    }

    fn holds_the_truth(found: &Estimate) -> bool {
        (found.hz / HZ - 1.0).abs() * 1e9 <= found.error_ppb
    }

    #[test]
    fn timestamps_that_are_a_whole_step_off_do_not_tilt_the_fit() {
        let now_and_then = |_, random: &mut fastrand::Rng| if random.f64() < 0.2 { 26.0 } else { 0.0 };
        let at_the_start = |index, _: &mut fastrand::Rng| if index < 20 { -26.0 } else { 0.0 };
        let estimates = (0..100)
            .flat_map(|seed| [fit_with_offsets(seed, now_and_then), fit_with_offsets(seed, at_the_start)]);
        assert!(estimates.filter(|found| holds_the_truth(found) && found.error_ppb < 20.0).count() >= 190);
    }

    #[test]
    fn a_change_of_rate_is_not_taken_for_steps() {
        for ticks_per_slot in [2.0, 10.0, 26.0, 1_000.0] {
            let before_the_change = |index: i64, _: &mut _| ticks_per_slot * (index - 25).min(0) as f64;
            let found = fit_with_offsets(1, before_the_change);
            assert!(found.error_ppb > 200.0 * ticks_per_slot, "{ticks_per_slot}: {found:?}");
        }
    }

    #[test]
    fn wide_scatter_is_not_taken_for_steps() {
        for found in (0..100).map(|seed| fit_with_offsets(seed, |_, random| 26.0 * random.f64())) {
            assert!(found.error_ppb > 20.0, "{found:?}");
        }
    }

    #[test]
    fn a_counter_that_stands_still_has_no_frequency() {
        let timestamps: Vec<_> =
            (0..9).map(|nanos| CrossTimestamp { ticks: 7, nanos, ..CrossTimestamp::default() }).collect();
        assert!(CalibrationMethod::ALL.iter().all(|&method| estimate(method, &timestamps).is_none()));
    }
}
