//! Time in which a thread that had work to do did not run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::app::base::collect::InsertAll;
use crate::app::base::vetting::{clean, is_time};
use crate::counter::cpu_set::CpuId;
use crate::counter::units::{MILLISECOND, Nanos};

/// A longer stall is a finding, and an event. It is more than a time slice on most kernels.
pub const LONG_STALL: Nanos = 10 * MILLISECOND;
/// A window lists this many long stalls, which is all that a window of usual length has room for.
pub const MOST_LONG_STALLS: usize = 32;
/// A window names this many sources of interrupts for each CPU: the busiest.
pub const MOST_INTERRUPT_SOURCES: usize = 8;

/// One CPU read its counter in a tight loop for a while. Each gap above the threshold is a stall.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StallWindow {
    pub cpu: CpuId,
    /// From the observation's `at` to the first read.
    pub began_after: Nanos,
    /// From the first read to the last, stalls included.
    pub watched: Nanos,
    /// The threshold that applied. A coarse counter raises the one that was asked for.
    pub threshold: Nanos,
    pub reads: u64,
    pub sizes: StallSizes,
    pub longest: Nanos,
    pub lost: LostTime,
    pub long_stalls: Vec<LongStall>,
    /// What the kernel counted meanwhile. It is asked only about long windows.
    pub steal: Option<Nanos>,
    /// This CPU's part of the time for which the process's cgroup was throttled.
    pub throttled: Option<Nanos>,
    pub interrupts: BTreeMap<String, u64>,
}

impl StallWindow {
    /// From its first read to its last, in the time of the run.
    pub fn time(&self, asked_at: Nanos) -> std::ops::Range<Nanos> {
        let began = asked_at.saturating_add(self.began_after);
        began..began.saturating_add(self.watched)
    }

    /// Makes its text harmless, and says whether a probe could have seen it.
    pub fn vet(&mut self) -> bool {
        let sources = std::mem::take(&mut self.interrupts).into_iter().take(MOST_INTERRUPT_SOURCES);
        self.interrupts = sources
            .map(|(mut name, count)| {
                clean(&mut name);
                (name, count)
            })
            .insert_all();
        let lost = self.lost;
        let times = [
            self.began_after,
            self.watched,
            self.threshold,
            self.longest,
            lost.preempted,
            lost.stopped,
            lost.on_cpu,
        ];
        let long_stalls = self.long_stalls.iter().flat_map(|stall| [stall.after, stall.length]);
        self.long_stalls.len() <= MOST_LONG_STALLS
            && times.into_iter().chain(self.steal).chain(self.throttled).chain(long_stalls).all(is_time)
    }

    /// Counts a stall that began `after` the first read.
    pub fn add(&mut self, after: Nanos, length: Nanos, switch: ContextSwitch) {
        self.sizes.add(length);
        self.longest = self.longest.max(length);
        *match switch {
            ContextSwitch::Involuntary => &mut self.lost.preempted,
            ContextSwitch::Voluntary => &mut self.lost.stopped,
            ContextSwitch::None => &mut self.lost.on_cpu,
        } += length;
        if length > LONG_STALL && self.long_stalls.len() < MOST_LONG_STALLS {
            self.long_stalls.push(LongStall { after, length });
        }
    }
}

/// Whether the kernel took the thread off its CPU during a stall.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContextSwitch {
    None,
    Involuntary,
    /// The probe never sleeps, so it was stopped or frozen.
    Voluntary,
}

/// The sum of the stalls, by their [`ContextSwitch`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LostTime {
    pub preempted: Nanos,
    pub stopped: Nanos,
    pub on_cpu: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LongStall {
    /// From the window's first read.
    pub after: Nanos,
    pub length: Nanos,
}

/// How many stalls had each length, in bins that are 12% wide and have an edge at every power of ten.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StallSizes(BTreeMap<u8, u64>);

/// One bin of [`StallSizes`], in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SizeBin {
    pub from: f64,
    pub to: f64,
    pub count: u64,
}

impl StallSizes {
    const BINS_PER_DECADE: f64 = 20.0;

    pub fn add(&mut self, length: Nanos) {
        *self.0.entry(((length as f64).log10() * Self::BINS_PER_DECADE) as u8).or_default() += 1;
    }

    pub fn absorb(&mut self, other: &Self) {
        for (&bin, &count) in &other.0 {
            let sum = self.0.entry(bin).or_default();
            *sum = sum.saturating_add(count);
        }
    }

    pub fn count(&self) -> u64 {
        self.count_from(0)
    }

    /// The stalls of at least `length`. It is exact for a power of ten.
    pub fn count_from(&self, length: Nanos) -> u64 {
        let longer = self.bins().filter(|bin| bin.from.round() >= length as f64);
        longer.fold(0, |sum, bin| sum.saturating_add(bin.count))
    }

    /// Those that are not empty, shortest first.
    pub fn bins(&self) -> impl Iterator<Item = SizeBin> + '_ {
        let edge = |bin: f64| 10_f64.powf(bin / Self::BINS_PER_DECADE);
        self.0.iter().map(move |(&bin, &count)| SizeBin {
            from: edge(bin.into()),
            to: edge(f64::from(bin) + 1.0),
            count,
        })
    }

    /// A length that this share of the stalls did not exceed.
    pub fn quantile(&self, share: f64) -> Option<Nanos> {
        let (wanted, mut passed) = (share * self.count() as f64, 0.0);
        let bin = self.bins().find(|bin| {
            passed += bin.count as f64;
            passed >= wanted
        })?;
        Some(bin.to.ceil() as Nanos)
    }
}

/// The process gave no sign of life for longer than it should have.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standstill {
    /// When the missing sign was due. The standstill had begun by then.
    pub from: Nanos,
    /// When the next one came.
    pub until: Nanos,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantile_is_an_upper_bound_within_one_bin_and_powers_of_ten_are_counted_exactly() {
        let mut sizes = StallSizes::default();
        (1..=1_000).for_each(|step| sizes.add(step * 100));
        assert!((99_000..=112_000).contains(&sizes.quantile(0.99).unwrap()));
        assert_eq!([1_000, 10_000, 100_000].map(|length| sizes.count_from(length)), [991, 901, 1]);
        assert_eq!(StallSizes::default().quantile(0.99), None);
    }
}
