//! Histories that stay small however long the run.

use std::collections::VecDeque;

use crate::counter::units::{MILLISECOND, Nanos};

/// The longest time between two cycles of probes, so that no bucket is left empty.
const FIRST_BUCKET_LENGTH: Nanos = 250 * MILLISECOND;

/// An even sample of everything so far: when full, every other item goes and the stride doubles.
#[derive(Clone, Debug)]
pub struct Thinned<T, const ROOM: usize> {
    items: Vec<T>,
    offered: u64,
    stride: u64,
}

impl<T, const ROOM: usize> Default for Thinned<T, ROOM> {
    fn default() -> Self {
        Self { items: Vec::new(), offered: 0, stride: 1 }
    }
}

impl<T, const ROOM: usize> Thinned<T, ROOM> {
    pub fn push(&mut self, item: T) {
        if self.offered.is_multiple_of(self.stride) {
            if self.items.len() == ROOM {
                self.items = std::mem::take(&mut self.items).into_iter().step_by(2).collect();
                self.stride *= 2;
            }
            self.items.push(item);
        }
        self.offered += 1;
    }

    pub fn items(&self) -> &[T] {
        &self.items
    }
}

/// Keeps the latest `room` items.
pub fn push_latest<T>(items: &mut VecDeque<T>, room: usize, item: T) {
    if items.len() == room {
        items.pop_front();
    }
    items.push_back(item);
}

/// A summary that can take in another, losing no extreme.
pub trait Merge: Copy {
    fn merge(self, later: Self) -> Self;
}

/// Time cut into equal buckets, which double in length when there are too many.
#[derive(Clone, Debug, PartialEq)]
pub struct Buckets<T> {
    pub length: Nanos,
    /// Each bucket that has data, by its start.
    pub filled: Vec<(Nanos, T)>,
}

impl<T> Default for Buckets<T> {
    fn default() -> Self {
        Self { length: FIRST_BUCKET_LENGTH, filled: Vec::new() }
    }
}

impl<T: Merge> Buckets<T> {
    /// As many as a wide chart has dots.
    const ROOM: usize = 400;

    pub fn add(&mut self, at: Nanos, value: T) {
        let start = at - at % self.length;
        match self.filled.last_mut() {
            Some(last) if last.0 >= start => last.1 = last.1.merge(value),
            _ => self.filled.push((start, value)),
        }
        if self.filled.len() > Self::ROOM {
            self.length = self.length.saturating_mul(2);
            std::mem::take(&mut self.filled).into_iter().for_each(|(at, value)| self.add(at, value));
        }
    }
}

/// The least and the greatest value of a bucket.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extremes {
    pub least: f64,
    pub greatest: f64,
}

impl Merge for Extremes {
    fn merge(self, later: Self) -> Self {
        Self { least: self.least.min(later.least), greatest: self.greatest.max(later.greatest) }
    }
}

/// So many of so many.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Share {
    pub part: u64,
    pub whole: u64,
}

impl Merge for Share {
    fn merge(self, later: Self) -> Self {
        Self { part: self.part.saturating_add(later.part), whole: self.whole.saturating_add(later.whole) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_an_even_sample_from_the_start() {
        let mut thinned = Thinned::<u32, 4>::default();
        (0..13).for_each(|item| thinned.push(item));
        assert_eq!(thinned.items(), [0, 4, 8, 12]);
    }

    #[test]
    fn one_spike_survives_a_day_of_merging() {
        let mut buckets = Buckets::default();
        for second in 0..86_400 {
            let value = if second == 777 { -9.0 } else { 1.0 };
            buckets.add(second * 1_000_000_000, Extremes { least: value, greatest: value });
        }
        assert!(buckets.filled.len() <= 400);
        assert_eq!(
            buckets
                .filled
                .iter()
                .filter(|bucket| bucket.1 == Extremes { least: -9.0, greatest: 1.0 })
                .count(),
            1
        );
    }
}
