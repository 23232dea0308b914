//! Intervals for the rate of MONOTONIC_RAW and the offset of wall time, from what a witness said.

use crate::app::true_time::observation::{Reading, Timescale, Tracking};
use crate::counter::interval::RealInterval;
use crate::counter::units::{Nanos, SECOND};

/// RFC 5905's frequency tolerance for a disciplined clock. It also covers a leap second smeared over 20 hours.
pub const SERVER_TOLERANCE_PPM: f64 = 15.0;
/// A cheap crystal that nothing disciplines, at any temperature that a server meets.
pub const CRYSTAL_TOLERANCE_PPM: f64 = 200.0;

/// How far TAI has been ahead of UTC since 2017.
const TAI_LESS_UTC: Nanos = 37 * SECOND;

/// `later - earlier`, for any values that a server or a file may give.
pub fn difference(later: Nanos, earlier: Nanos) -> f64 {
    (i128::from(later) - i128::from(earlier)) as f64
}

/// How far the witness's time may be from true time, by its own account. It may be anywhere within that at each reading.
pub fn stated_error(reading: &Reading) -> Nanos {
    match reading.timescale {
        Timescale::Utc { error, .. } => error.saturating_abs(),
        _ => 0,
    }
}

/// Half of a reading: at `raw`, the witness showed at most, or at least, `witness`.
#[derive(Clone, Copy)]
struct Constraint {
    raw: Nanos,
    witness: Nanos,
    is_upper: bool,
}

/// What two constraints say of the mean rate between them. `None` if the witness went back.
fn rate_between(earlier: Constraint, later: Constraint, tolerance_ppm: f64) -> Option<RealInterval> {
    let (raw, witness) = (difference(later.raw, earlier.raw), difference(later.witness, earlier.witness));
    let ppm = |witness_error_ppm: f64| (raw / witness * (1.0 + witness_error_ppm / 1e6) - 1.0) * 1e6;
    match (earlier.is_upper, later.is_upper) {
        // The witness advanced by at least `witness`.
        (true, false) if witness > 0.0 => {
            Some(RealInterval { high: ppm(tolerance_ppm), ..RealInterval::UNBOUNDED })
        }
        // The witness advanced by at most `witness`.
        (false, true) if witness > 0.0 => {
            Some(RealInterval { low: ppm(-tolerance_ppm), ..RealInterval::UNBOUNDED })
        }
        (false, true) => None,
        _ => Some(RealInterval::UNBOUNDED),
    }
}

/// For each count from 0 to `count`, the rates that the first so many constraints allow.
/// `pair` is given the index of a new constraint and that of one before it.
fn running_rates(
    count: usize,
    pair: impl Fn(usize, usize) -> Option<RealInterval>,
) -> Vec<Option<RealInterval>> {
    let mut rates = vec![Some(RealInterval::UNBOUNDED)];
    for new in 0..count {
        let narrowed =
            |so_far| (0..new).try_fold(so_far, |rate: RealInterval, old| rate.intersect(pair(new, old)?));
        rates.push(rates[new].and_then(narrowed));
    }
    rates
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RateFit {
    /// How much faster than true time MONOTONIC_RAW runs, in ppm.
    pub rate: RealInterval,
    /// No single line goes through all readings: the witness was set.
    pub stepped: bool,
}

/// The rate from readings in the order of their times, for a witness whose own rate is within `tolerance_ppm`.
///
/// Each reading is allowed the error that the witness states, and `slack` more.
///
/// A step that is smaller than the brackets cannot be seen, yet would tilt a line through all readings. So every
/// place at which the witness may have been set is tried, with one rate for both sides, and the result holds every
/// rate that any place allows. `None` if one step cannot explain the readings.
pub fn fit_rate(readings: &[Reading], tolerance_ppm: f64, slack: Nanos) -> Option<RateFit> {
    let halves = |reading: &Reading| {
        let error = stated_error(reading).saturating_add(slack);
        [
            Constraint {
                raw: reading.before.raw,
                witness: reading.at_most.saturating_add(error),
                is_upper: true,
            },
            Constraint {
                raw: reading.after.raw,
                witness: reading.at_least.saturating_sub(error),
                is_upper: false,
            },
        ]
    };
    let constraints: Vec<Constraint> = readings.iter().flat_map(halves).collect();
    let count = constraints.len();
    let pair =
        |earlier: usize, later: usize| rate_between(constraints[earlier], constraints[later], tolerance_ppm);
    let from_start = running_rates(count, |new, old| pair(old, new));
    let from_end = running_rates(count, |new, old| pair(count - 1 - new, count - 1 - old));
    let with_step_at = |place: usize| from_start[place]?.intersect(from_end[count - place]?);
    let rate = (0..=count).filter_map(with_step_at).reduce(RealInterval::hull)?;
    Some(RateFit { rate, stepped: from_start[count].is_none() })
}

/// How uncertain a reading leaves true time: the round trip, less the time that a server held the request, and its
/// stated error either way.
pub fn uncertainty(reading: &Reading) -> f64 {
    let away =
        difference(reading.after.raw, reading.before.raw) + difference(reading.at_most, reading.at_least);
    away.max(1.0) + 2.0 * stated_error(reading) as f64
}

/// About how far the witness jumped between any two successive readings, if MONOTONIC_RAW is `ppm` fast.
pub fn largest_jump(readings: &[Reading], ppm: f64) -> f64 {
    let jump = |pair: &[Reading]| {
        let advance = |part: fn(&Reading) -> Nanos| difference(part(&pair[1]), part(&pair[0])) / 2.0;
        let raw = advance(|reading| reading.before.raw) + advance(|reading| reading.after.raw);
        let witness = advance(|reading| reading.at_most) + advance(|reading| reading.at_least);
        (witness - raw / (1.0 + ppm / 1e6)).abs()
    };
    readings.windows(2).map(jump).fold(0.0, f64::max)
}

/// How far wall time was ahead of the witness's own time during a reading.
pub fn lead_over(reading: &Reading) -> RealInterval {
    let least = difference(reading.before.wall, reading.at_most);
    let most = difference(reading.after.wall, reading.at_least);
    // The two change places if wall time was set back meanwhile.
    RealInterval { low: least.min(most), high: least.max(most) }
}

/// How far wall time was ahead of true time during a reading, if the witness tells the time of day.
pub fn offset(reading: &Reading) -> Option<RealInterval> {
    let lead = lead_over(reading).widened(stated_error(reading) as f64);
    match reading.timescale {
        Timescale::Unknown => None,
        Timescale::HypervisorUtcOrTai => {
            let if_tai = lead.shifted(TAI_LESS_UTC as f64);
            // Wall time is not that close to the wrong one of the two by chance.
            let close = [lead, if_tai].into_iter().find(|offset| offset.largest_size() < SECOND as f64);
            Some(close.unwrap_or(lead.hull(if_tai)))
        }
        _ => Some(lead),
    }
}

/// The rate of a clock that runs `ppm` faster than one whose own rate is `base`.
pub fn compounded(base: RealInterval, ppm: RealInterval) -> RealInterval {
    let rate = |base: f64, ppm: f64| ((1e6 + base).max(0.0) * (1e6 + ppm).max(1.0)) / 1e6 - 1e6;
    RealInterval { low: rate(base.low, ppm.low), high: rate(base.high, ppm.high) }
}

/// The rate of a clock that keeps true time once it is slowed by `slowed_ppm`. A clock that is 25% fast needs 20%.
pub fn rate_before_correction(slowed_ppm: RealInterval) -> RealInterval {
    let rate = |ppm: f64| match ppm {
        1e6.. => f64::INFINITY,
        f64::NEG_INFINITY => ppm,
        _ => ppm / (1.0 - ppm / 1e6),
    };
    RealInterval { low: rate(slowed_ppm.low), high: rate(slowed_ppm.high) }
}

pub fn tracked_rate(tracking: &Tracking) -> RealInterval {
    let error = tracking.skew_ppm.abs() + tracking.residual_ppm.abs() + SERVER_TOLERANCE_PPM;
    rate_before_correction(RealInterval::around(tracking.frequency_ppm, error))
}

pub fn tracked_offset(tracking: &Tracking) -> RealInterval {
    let error = (tracking.root_dispersion as f64).abs() + (tracking.root_delay as f64).abs() / 2.0;
    RealInterval::around(-(tracking.correction as f64), error)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::true_time::observation::LocalTime;
    use crate::counter::units::{MICROSECOND, MILLISECOND};

    /// A reading at true time `at` on a machine that is `ppm` fast, of a witness that is `ahead`.
    fn reading(at: Nanos, ppm: f64, delays: [Nanos; 2], ahead: [Nanos; 2]) -> Reading {
        let local = |time: Nanos| {
            let raw = time + (time as f64 * ppm / 1e6) as Nanos;
            LocalTime { raw, wall: raw }
        };
        Reading {
            before: local(at - delays[0]),
            after: local(at + delays[1]),
            at_most: at + ahead[0],
            at_least: at + ahead[1],
            timescale: Timescale::Utc { error: MICROSECOND, free_running: false },
        }
    }

    #[test]
    fn the_rate_holds_whatever_the_delays_and_wherever_the_witness_steps() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut seen_steps = 0;
        for _ in 0..5_000 {
            let ppm = (random.f64() - 0.5) * 100_000.0;
            let count = random.i64(1..12);
            let step = random.i64(-SECOND..SECOND) >> random.u32(0..20);
            let step_at_half = random.i64(0..=2 * count);
            let longest = [(); 2].map(|()| (10 * MILLISECOND) >> random.u32(0..10));
            let take = |index: i64| {
                let ahead = [0, 1].map(|half| if 2 * index + half >= step_at_half { step } else { 0 });
                reading(index * SECOND, ppm, longest.map(|most| random.i64(10..most)), ahead)
            };
            let readings: Vec<Reading> = (0..count).map(take).collect();
            let fit = fit_rate(&readings, 0.0, 0).unwrap();
            assert!(fit.rate.low <= ppm && ppm <= fit.rate.high, "{ppm} {fit:?}");
            assert!(count < 8 || fit.rate.width() < 30_000.0, "{fit:?}");
            seen_steps += u32::from(fit.stepped);
        }
        assert!(seen_steps > 1_000, "{seen_steps}");
    }

    #[test]
    fn two_readings_prove_nothing_and_two_steps_fit_nothing() {
        let take = |index: i64, ahead| reading(index * SECOND, 0.0, [MICROSECOND; 2], [ahead; 2]);
        let after_one_step = fit_rate(&[take(0, 0), take(1, 40 * MILLISECOND)], 0.0, 0).unwrap();
        assert_eq!(after_one_step.rate, RealInterval::UNBOUNDED);
        let stairs: Vec<Reading> = (0..9).map(|index| take(index, index / 3 * MILLISECOND)).collect();
        assert_eq!(fit_rate(&stairs, SERVER_TOLERANCE_PPM, 0), None);
    }

    #[test]
    fn the_offset_allows_for_the_round_trip_and_the_servers_error() {
        let behind = reading(SECOND, 0.0, [100, 9_000], [-SECOND; 2]);
        assert_eq!(offset(&behind), Some(RealInterval { low: 1e9 - 1_100.0, high: 1e9 + 10_000.0 }));
        assert_eq!(offset(&Reading { timescale: Timescale::Unknown, ..behind }), None);
    }

    #[test]
    fn vmclock_may_give_utc_or_tai() {
        let offset_when = |ahead: Nanos| {
            let taken = reading(SECOND, 0.0, [0; 2], [ahead; 2]);
            offset(&Reading { timescale: Timescale::HypervisorUtcOrTai, ..taken }).unwrap()
        };
        for ahead in [300 * MILLISECOND, 37_300 * MILLISECOND] {
            assert_eq!(offset_when(ahead), RealInterval::around(-3e8, 0.0));
        }
        assert_eq!(offset_when(600 * SECOND), RealInterval { low: -600e9, high: -563e9 });
    }

    #[test]
    fn a_correction_is_turned_into_the_rate_that_it_undoes() {
        let rate = rate_before_correction(RealInterval { low: -250_000.0, high: 200_000.0 });
        assert_eq!(rate, RealInterval { low: -200_000.0, high: 250_000.0 });
    }
}
