//! Sets of CPUs.

use std::fmt;

/// A CPU's number as the kernel gives it. Numbers may have gaps.
pub type CpuId = u32;

/// The most CPUs that one run takes on.
pub const MAX_CPUS: usize = 4096;

/// CPUs in rising order, written as the kernel does: `0-3,8`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CpuSet(Vec<CpuId>);

impl CpuSet {
    pub fn iter(&self) -> impl Iterator<Item = CpuId> + Clone + '_ {
        self.0.iter().copied()
    }

    pub fn as_slice(&self) -> &[CpuId] {
        &self.0
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn first(&self) -> Option<CpuId> {
        self.0.first().copied()
    }

    pub fn contains(&self, cpu: CpuId) -> bool {
        self.position(cpu).is_some()
    }

    /// Adds a CPU that it lacks, and gives its position.
    pub fn insert(&mut self, cpu: CpuId) -> usize {
        let position = self.0.partition_point(|&own| own < cpu);
        self.0.insert(position, cpu);
        position
    }

    #[inline]
    pub fn position(&self, cpu: CpuId) -> Option<usize> {
        // Most sets have no gaps, and the judge asks this for every pair of CPUs.
        let without_gaps = cpu.checked_sub(*self.0.first()?)? as usize;
        if self.0.get(without_gaps) == Some(&cpu) {
            Some(without_gaps)
        } else {
            self.0.binary_search(&cpu).ok()
        }
    }

    pub fn filter(&self, mut keep: impl FnMut(CpuId) -> bool) -> Self {
        Self(self.iter().filter(|&cpu| keep(cpu)).collect())
    }

    pub fn union(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).collect()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.filter(|cpu| other.contains(cpu))
    }

    pub fn without(&self, other: &Self) -> Self {
        self.filter(|cpu| !other.contains(cpu))
    }
}

impl From<Vec<CpuId>> for CpuSet {
    fn from(mut cpus: Vec<CpuId>) -> Self {
        cpus.sort_unstable();
        cpus.dedup();
        Self(cpus)
    }
}

impl FromIterator<CpuId> for CpuSet {
    fn from_iter<I: IntoIterator<Item = CpuId>>(cpus: I) -> Self {
        Vec::from_iter(cpus).into()
    }
}

impl fmt::Display for CpuSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let runs = self.0.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        f.pad(&runs.collect::<Vec<_>>().join(","))
    }
}

impl From<CpuSet> for Vec<CpuId> {
    fn from(cpus: CpuSet) -> Self {
        cpus.0
    }
}
