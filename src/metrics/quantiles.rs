//! Quantiles in bounded space, for values of either sign and any scale, over all time and over a moving interval.
//!
//! A sample is counted once, in a log-linear histogram of the present slice of time. When the slice ends, its counts
//! are added to those of all time, and kept until they leave the moving interval.

use std::collections::VecDeque;

use crate::counter::units::Nanos;

/// A bin is a float cut to this many bits of mantissa: within 0.8%, and exact for whole numbers to 128.
const MANTISSA_BITS: u32 = 6;
const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - 1 - MANTISSA_BITS;
const PAGE: usize = 1 << MANTISSA_BITS;
/// Sizes from 2^-64 to 2^64 have bins. Smaller ones count as zero, larger ones as the largest.
const SMALLEST: u64 = (1023 - 64) << MANTISSA_BITS;
const PAGES_PER_SIGN: usize = 128;
const ZERO: usize = PAGES_PER_SIGN * PAGE;
/// Samples leave the moving interval a slice at a time, so they stay up to an eighth of it too long.
const SLICES_PER_INTERVAL: Nanos = 8;

#[derive(Clone, Copy, Debug)]
struct Bin {
    index: usize,
    count: u64,
}

/// The bins that have samples, in rising order of value.
#[derive(Clone, Debug, Default)]
pub struct Distribution(Vec<Bin>);

impl Distribution {
    fn merged<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut bins: Vec<Bin> = parts.into_iter().flat_map(|part| &part.0).copied().collect();
        bins.sort_by_key(|bin| bin.index);
        let same_bins = bins.chunk_by(|a, b| a.index == b.index);
        Self(same_bins.map(|same| Bin { count: same.iter().map(|bin| bin.count).sum(), ..same[0] }).collect())
    }

    /// The least value that `per_mille` thousandths of the samples do not exceed.
    pub fn quantile(&self, per_mille: u16) -> Option<f64> {
        let count: u128 = self.0.iter().map(|bin| u128::from(bin.count)).sum();
        self.at_rank((count * u128::from(per_mille)).div_ceil(1000) as u64)
    }

    /// The value of the `rank`th smallest sample, counted from 1.
    fn at_rank(&self, rank: u64) -> Option<f64> {
        let mut passed = 0;
        let bin = self.0.iter().find(|bin| {
            passed += bin.count;
            passed >= rank
        })?;
        let size = f64::from_bits((bin.index.abs_diff(ZERO) as u64 + SMALLEST) << DROPPED_BITS);
        Some(size * f64::from(bin.index.cmp(&ZERO) as i8))
    }
}

#[derive(Debug)]
struct Slice {
    last_sample_at: Nanos,
    samples: Distribution,
}

#[derive(Debug)]
pub struct Quantiles {
    interval: Nanos,
    /// The present slice. A page covers one power of two, and exists once a value falls in it.
    pages: Vec<Option<Box<[u64; PAGE]>>>,
    slice_ends_at: Nanos,
    last_sample_at: Nanos,
    recent_slices: VecDeque<Slice>,
    all_ended_slices: Distribution,
}

/// The samples of all time, and those of the moving interval.
pub struct Distributions {
    pub lifetime: Distribution,
    pub interval: Distribution,
}

impl Quantiles {
    pub fn new(interval: Nanos) -> Self {
        Self {
            interval,
            pages: vec![None; 2 * PAGES_PER_SIGN],
            slice_ends_at: Nanos::MIN,
            last_sample_at: Nanos::MIN,
            recent_slices: VecDeque::new(),
            all_ended_slices: Distribution::default(),
        }
    }

    /// A sample that arrives late counts as simultaneous with the latest.
    #[inline]
    pub fn record(&mut self, value: f64, at: Nanos) {
        if at > self.slice_ends_at {
            self.start_slice(at);
        }
        self.last_sample_at = self.last_sample_at.max(at);
        let rounded = (value.abs().to_bits() + (1 << (DROPPED_BITS - 1))) >> DROPPED_BITS;
        let from_zero = (rounded.saturating_sub(SMALLEST) as usize).min(ZERO - 1);
        let bin = if value < 0.0 { ZERO - from_zero } else { ZERO + from_zero };
        self.pages[bin / PAGE].get_or_insert_with(|| Box::new([0; PAGE]))[bin % PAGE] += 1;
    }

    #[cold]
    fn start_slice(&mut self, at: Nanos) {
        let ended = self.present_slice();
        self.pages.iter_mut().flatten().for_each(|page| page.fill(0));
        self.all_ended_slices = Distribution::merged([&self.all_ended_slices, &ended.samples]);
        self.recent_slices.push_back(ended);
        let interval_start = at.saturating_sub(self.interval);
        self.recent_slices.retain(|slice| slice.last_sample_at > interval_start);
        self.slice_ends_at = at.saturating_add(self.interval / SLICES_PER_INTERVAL);
    }

    fn present_slice(&self) -> Slice {
        let pages = self.pages.iter().enumerate().filter_map(|(page, counts)| Some((page, counts.as_ref()?)));
        let bins = pages.flat_map(|(page, counts)| (page * PAGE..).zip(counts.iter().copied()));
        let bins = bins.map(|(index, count)| Bin { index, count }).filter(|bin| bin.count > 0);
        Slice { last_sample_at: self.last_sample_at, samples: Distribution(bins.collect()) }
    }

    pub fn distributions(&self, now: Nanos) -> Distributions {
        let present = self.present_slice();
        let slices = self.recent_slices.iter().chain([&present]);
        let in_interval = slices.filter(|slice| slice.last_sample_at > now.saturating_sub(self.interval));
        Distributions {
            lifetime: Distribution::merged([&self.all_ended_slices, &present.samples]),
            interval: Distribution::merged(in_interval.map(|slice| &slice.samples)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rank_is_within_one_part_in_128() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut values: Vec<f64> =
            (0..500).map(|_| (random.f64() - 0.4) * 10_f64.powi(random.i32(-12..18))).collect();
        let mut quantiles = Quantiles::new(100);
        (0..).zip(&values).for_each(|(at, &value)| quantiles.record(value, at));
        let lifetime = quantiles.distributions(500).lifetime;
        values.sort_by(f64::total_cmp);
        for (rank, value) in (1..).zip(values) {
            let found = lifetime.at_rank(rank).unwrap();
            assert!((found - value).abs() <= value.abs() / 128.0, "{found} for {value}");
        }
        assert_eq!(lifetime.at_rank(501), None);
    }

    #[test]
    fn small_whole_numbers_are_exact_and_extremes_keep_their_order() {
        let mut quantiles = Quantiles::new(100);
        for value in [f64::MIN, -128.0, -0.0, 1e-300, 127.0, f64::MAX] {
            quantiles.record(value, 0);
        }
        let found = [1, 2, 3, 4, 5, 6].map(|rank| quantiles.distributions(0).lifetime.at_rank(rank).unwrap());
        assert_eq!(found[1..5], [-128.0, 0.0, 0.0, 127.0]);
        assert!(found[0] < -1e19 && found[5] > 1e19);
    }

    #[test]
    fn the_interval_has_all_its_samples_and_none_from_over_an_eighth_before_it() {
        let mut quantiles = Quantiles::new(32);
        for now in 0..=128 {
            quantiles.record(now as f64, now);
            let oldest = quantiles.distributions(now).interval.at_rank(1).unwrap() as Nanos;
            assert!((now - 36..=(now - 31).max(0)).contains(&oldest), "{oldest} at {now}");
            assert!(quantiles.recent_slices.len() <= 9);
        }
        assert_eq!(quantiles.distributions(128 + 32).interval.quantile(500), None);
    }
}
