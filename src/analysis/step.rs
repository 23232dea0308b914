//! By how much a clock advances at a time, from the differences between its readings.

/// The step of a clock: its least change if readings repeat, else what divides every change.
pub fn of_clock(differences: &[i64]) -> Option<u64> {
    let changes = differences.iter().filter(|&&difference| difference > 0).map(|&change| change as u64);
    if differences.contains(&0) { changes.min() } else { changes.reduce(common_divisor) }
}

/// The step of the counter, from reads with uneven pauses. It errs on the large side, which only widens bounds.
pub fn of_counter(differences: &mut [i64]) -> Option<u32> {
    let exact = of_clock(differences)?;
    differences.sort_unstable();
    // A step such as 37.9 ticks has no common divisor: differences come in pairs, with holes between.
    let gaps: Vec<u64> =
        differences.windows(2).map(|pair| pair[1].abs_diff(pair[0])).filter(|&gap| gap > 0).collect();
    let is_dense = gaps.windows(2).any(|gaps| gaps == [1, 1]);
    let hole = gaps.into_iter().filter(|&gap| gap > 1 && !is_dense).min().unwrap_or(0);
    Some(exact.max(hole).try_into().unwrap_or(u32::MAX))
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
        assert!(matches!(step_seen(37.9), Some(36..=38)));
        assert_eq!(step_seen(2_000.0), Some(2_000));
        assert_eq!(of_counter(&mut [0; 8]), None);
    }
}
