//! Exact counts of samples under fixed bounds. Every host has the same bounds, so the counts can be added up.

use std::ops::RangeInclusive;

/// Each power of ten is divided at these points, which puts neighbouring bounds at most 2.5 times apart.
const STEPS: [&str; 3] = ["1", "2.5", "5"];
/// The powers of ten with buckets for seconds: from 1 µs to 500 s.
const DECADES_OF_SECONDS: RangeInclusive<i32> = -6..=2;
/// The same for a value of unknown unit, which may be seconds or bytes.
const DECADES_OF_ANY_UNIT: RangeInclusive<i32> = -6..=9;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bucket {
    /// In the exported unit.
    pub upper_bound: f64,
    /// The samples above the bucket before, and at most `upper_bound`.
    pub count: u64,
}

/// In rising order. Samples above the last bound are in none.
#[derive(Clone, Debug, PartialEq)]
pub struct Buckets(pub Vec<Bucket>);

impl Buckets {
    pub fn with_bounds(bounds: impl IntoIterator<Item = f64>) -> Self {
        Self(bounds.into_iter().map(|upper_bound| Bucket { upper_bound, count: 0 }).collect())
    }

    pub fn usual(is_in_seconds: bool) -> Self {
        let decades = if is_in_seconds { DECADES_OF_SECONDS } else { DECADES_OF_ANY_UNIT };
        // By way of text, because 2.5 times 1e-6 is not the float nearest to 2.5e-6.
        let bounds = decades.flat_map(|decade| STEPS.map(|step| format!("{step}e{decade}")));
        Self::with_bounds(bounds.map(|bound| bound.parse().expect("it is a number")))
    }

    /// The bucket of a sample, which is one past the last for a sample above all bounds.
    #[inline]
    pub fn place_of(&self, sample: f64) -> usize {
        self.0.partition_point(|bucket| bucket.upper_bound < sample)
    }

    #[inline]
    pub fn record(&mut self, sample: f64) {
        let place = self.place_of(sample);
        if let Some(bucket) = self.0.get_mut(place) {
            bucket.count += 1;
        }
    }

    pub fn add(&mut self, counts: &[u64]) {
        self.0.iter_mut().zip(counts).for_each(|(bucket, count)| bucket.count += count);
    }
}
