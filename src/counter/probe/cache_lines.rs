//! The cache lines on which each CPU publishes its counter.
//!
//! The way between two cores depends on which slice of the cache owns the line, which follows from its physical
//! address. So every CPU has lines on many pages to choose from.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

use crate::counter::cpu_set::CpuId;
use crate::counter::tournament::ALL_PAIRS_LIMIT;

/// Each on a page of its own.
pub const LINES_PER_CPU: usize = 64;
/// A page of 4 KiB holds one line of each of this many CPUs.
const CPUS_PER_PAGE: usize = 32;
/// Stands for the quickest line until one has been found.
const NO_LINE: u8 = u8::MAX;

/// Two lines, since processors fetch neighbours together.
#[derive(Default)]
#[repr(align(128))]
pub struct OwnCacheLine<T>(pub T);

#[derive(Default)]
#[repr(align(4096))]
struct Page([OwnCacheLine<AtomicU64>; CPUS_PER_PAGE]);

/// One CPU's lines. Only that CPU's worker writes to them, so no value is ever taken for another CPU's.
pub struct CacheLines {
    pages: Arc<[Page]>,
    place_in_page: usize,
    /// By the reading CPU. On a huge machine several share an entry, which only makes it a worse guess.
    quickest: [AtomicU8; ALL_PAIRS_LIMIT],
}

impl CacheLines {
    pub fn line(&self, number: usize) -> &AtomicU64 {
        &self.pages[number].0[self.place_in_page].0
    }

    /// The line that has carried values to `reader` quickest so far.
    pub fn quickest_to(&self, reader: CpuId) -> Option<usize> {
        let number = self.entry_of(reader).load(Ordering::Relaxed);
        (number != NO_LINE).then_some(number.into())
    }

    pub fn set_quickest_to(&self, reader: CpuId, number: usize) {
        self.entry_of(reader).store(number as u8, Ordering::Relaxed);
    }

    fn entry_of(&self, reader: CpuId) -> &AtomicU8 {
        &self.quickest[reader as usize % self.quickest.len()]
    }
}

/// Gives out lines, each only once.
#[derive(Default)]
pub struct LineAllocator {
    pages: Arc<[Page]>,
    places_left: usize,
}

impl LineAllocator {
    pub fn allocate(&mut self) -> CacheLines {
        if self.places_left == 0 {
            self.pages = (0..LINES_PER_CPU).map(|_| Page::default()).collect();
            self.places_left = CPUS_PER_PAGE;
        }
        self.places_left -= 1;
        CacheLines {
            pages: self.pages.clone(),
            place_in_page: self.places_left,
            quickest: [NO_LINE; ALL_PAIRS_LIMIT].map(AtomicU8::new),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn no_line_is_shared_and_a_cpu_has_one_on_each_page() {
        let mut allocator = LineAllocator::default();
        let cpus: Vec<_> = (0..=2 * CPUS_PER_PAGE).map(|_| allocator.allocate()).collect();
        let distinct = |cpus: &[CacheLines], bytes: usize| {
            let lines = cpus.iter().flat_map(|cpu| (0..LINES_PER_CPU).map(|number| cpu.line(number)));
            lines.map(|line| line.as_ptr() as usize / bytes).collect::<BTreeSet<_>>().len()
        };
        assert_eq!(distinct(&cpus, 128), cpus.len() * LINES_PER_CPU);
        assert_eq!(distinct(&cpus[..1], 4096), LINES_PER_CPU);
    }
}
