//! By how much a clock advances at a time, from the differences between its readings.

/// A step such as 24.45 gives differences in clusters of up to three values. A longer run shows single units.
const DENSE_RUN: usize = 4;
/// Rounding both readings can narrow the hole between two clusters by this much.
const ROUNDING: u64 = 2;

/// The step of a counter or a clock, from reads with uneven pauses. It errs on the large side, which only widens bounds.
pub fn of(differences: &mut [i64]) -> Option<u64> {
    differences.sort_unstable();
    let changes = || differences.iter().filter(|&&difference| difference > 0).map(|&change| change as u64);
    let divisor = changes().reduce(common_divisor)?;
    if differences.contains(&0) {
        return changes().next().map(|least| least + u64::from(least != divisor));
    }
    // The longest pauses were interrupted, and lie far apart whatever the step.
    let usual = &differences[..(2 * differences.len()).div_ceil(3)];
    let gaps: Vec<u64> =
        usual.windows(2).map(|pair| pair[1].abs_diff(pair[0])).filter(|&gap| gap > 0).collect();
    let is_dense = gaps.windows(DENSE_RUN - 1).any(|run| run.iter().all(|&gap| gap == 1));
    let hole = gaps.into_iter().filter(|&gap| gap > 1).min().filter(|&hole| hole > 2 * ROUNDING);
    Some(hole.filter(|_| divisor == 1 && !is_dense).map_or(divisor, |hole| hole + ROUNDING))
}

/// As [`of`], in the width that bursts keep.
pub fn of_counter(differences: &mut [i64]) -> Option<u32> {
    of(differences).map(|step| step.try_into().unwrap_or(u32::MAX))
}

fn common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step_seen(step: f64) -> Option<u32> {
        let mut random = fastrand::Rng::with_seed(1);
        let show = |time: f64| ((time / step).floor() * step) as i64;
        let mut differences: Vec<_> = (0..256)
            .map(|_| (random.f64() * 1e6, 40.0 + random.f64() * 150.0))
            .map(|(time, pause)| show(time + pause) - show(time))
            .collect();
        of_counter(&mut differences)
    }

    #[test]
    fn steps_whole_fractional_and_slower_than_a_read() {
        assert_eq!(step_seen(1.0), Some(1));
        assert_eq!(step_seen(38.0), Some(38));
        for fractional in [9.99, 24.454, 37.9, 400.5] {
            let seen = f64::from(step_seen(fractional).unwrap());
            assert!((fractional..fractional + 3.0).contains(&seen), "{seen} for {fractional}");
        }
        assert_eq!(of(&mut [0, 1, 1, 0, 240]), Some(1));
        assert_eq!(of(&mut [29, 30, 31, 39, 40, 41, 50, 51, 60, 977]), Some(10));
        assert_eq!(step_seen(2_000.0), Some(2_000));
        assert_eq!(of_counter(&mut [0; 8]), None);
    }
}
