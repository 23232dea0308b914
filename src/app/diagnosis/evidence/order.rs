//! Reads whose order in real time is known, and those among them that went backwards.

use std::collections::VecDeque;

use crate::app::base::history::{Buckets, Share, push_latest};
use crate::counter::cpu_set::CpuId;
use crate::counter::observation::{OrderStats, PairBurst};
use crate::counter::units::{Nanos, Ticks, elapsed};

/// More than any screen has rows for.
const LATEST_VIOLATIONS: usize = 64;

/// A read that gave less than one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Violation {
    pub at: Nanos,
    pub from: CpuId,
    pub to: CpuId,
    pub earlier: Ticks,
    pub later: Ticks,
}

impl Violation {
    /// The one among some reads that went back furthest.
    pub fn worst_of(at: Nanos, from: CpuId, to: CpuId, reads: &OrderStats) -> Self {
        Self { at, from, to, earlier: reads.closest.earlier, later: reads.closest.later }
    }

    pub fn size(&self) -> i64 {
        elapsed(self.earlier, self.later).saturating_neg()
    }
}

/// Every ordered read of every method, and those that went backwards.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Order {
    pub reads: u64,
    pub cross_cpu_reads: u64,
    pub violations: u64,
    pub worst: Option<Violation>,
    pub latest: VecDeque<Violation>,
    /// Violations, and the reads between CPUs.
    pub over_time: Buckets<Share>,
}

impl Order {
    pub fn add(&mut self, at: Nanos, from: CpuId, to: CpuId, stats: &OrderStats) {
        self.reads += u64::from(stats.reads);
        let crossed = if from == to { 0 } else { u64::from(stats.reads) };
        self.cross_cpu_reads += crossed;
        self.violations += u64::from(stats.violations);
        self.over_time.add(at, Share { part: stats.violations.into(), whole: crossed });
        if stats.violations > 0 {
            let violation = Violation::worst_of(at, from, to, stats);
            if self.worst.is_none_or(|worst| violation.size() > worst.size()) {
                self.worst = Some(violation);
            }
            push_latest(&mut self.latest, LATEST_VIOLATIONS, violation);
        }
    }

    pub fn add_burst(&mut self, at: Nanos, burst: &PairBurst) {
        self.add(at, burst.cpus.first, burst.cpus.second, &burst.there);
        self.add(at, burst.cpus.second, burst.cpus.first, &burst.back);
    }
}
