//! Quantiles in bounded space, for values of either sign and any scale.

/// A bucket is a float cut to this many bits of mantissa: within 0.8%, and exact for whole numbers to 128.
const MANTISSA_BITS: u32 = 6;
const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - 1 - MANTISSA_BITS;
const PAGE: usize = 1 << MANTISSA_BITS;
/// Sizes from 2^-64 to 2^64 have buckets. Smaller ones count as zero, larger ones as the largest.
const SMALLEST: u64 = (1023 - 64) << MANTISSA_BITS;
const PAGES_PER_SIGN: usize = 128;
const ZERO: usize = PAGES_PER_SIGN * PAGE;

/// Buckets in rising order of value. A page covers one power of two, and exists once a value falls in it.
#[derive(Debug)]
pub struct Histogram {
    pages: Vec<Option<Box<[u64; PAGE]>>>,
}

impl Histogram {
    pub fn new() -> Self {
        Self { pages: vec![None; 2 * PAGES_PER_SIGN] }
    }

    #[inline]
    pub fn record(&mut self, value: f64) {
        let rounded = (value.abs().to_bits() + (1 << (DROPPED_BITS - 1))) >> DROPPED_BITS;
        let from_zero = (rounded.saturating_sub(SMALLEST) as usize).min(ZERO - 1);
        let bucket = if value < 0.0 { ZERO - from_zero } else { ZERO + from_zero };
        self.pages[bucket / PAGE].get_or_insert_with(|| Box::new([0; PAGE]))[bucket % PAGE] += 1;
    }

    /// The value of the `rank`th smallest sample, counted from 1.
    pub fn at_rank(&self, mut rank: u64) -> Option<f64> {
        for (page, counts) in self.pages.iter().enumerate() {
            for (place, &count) in counts.iter().flat_map(|counts| counts.iter().enumerate()) {
                if rank <= count {
                    return Some(value_of(page * PAGE + place));
                }
                rank -= count;
            }
        }
        None
    }
}

fn value_of(bucket: usize) -> f64 {
    let size = f64::from_bits((bucket.abs_diff(ZERO) as u64 + SMALLEST) << DROPPED_BITS);
    size * f64::from(bucket.cmp(&ZERO) as i8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rank_is_within_one_part_in_128() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut values: Vec<f64> =
            (0..500).map(|_| (random.f64() - 0.4) * 10_f64.powi(random.i32(-12..18))).collect();
        let mut histogram = Histogram::new();
        values.iter().for_each(|&value| histogram.record(value));
        values.sort_by(f64::total_cmp);
        for (rank, value) in (1..).zip(values) {
            let found = histogram.at_rank(rank).unwrap();
            assert!((found - value).abs() <= value.abs() / 128.0, "{found} for {value}");
        }
        assert_eq!(histogram.at_rank(501), None);
    }

    #[test]
    fn small_whole_numbers_are_exact_and_extremes_keep_their_order() {
        let mut histogram = Histogram::new();
        for value in [f64::MIN, -128.0, -0.0, 1e-300, 127.0, f64::MAX] {
            histogram.record(value);
        }
        let found = [1, 2, 3, 4, 5, 6].map(|rank| histogram.at_rank(rank).unwrap());
        assert_eq!(found[1..5], [-128.0, 0.0, 0.0, 127.0]);
        assert!(found[0] < -1e19 && found[5] > 1e19);
    }
}
