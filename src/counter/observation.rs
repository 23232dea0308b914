//! The raw readings that probes bring back.

use super::cpu_set::CpuId;
use super::units::{Nanos, Ticks, elapsed};

/// Declares a struct of two named fields that converts to and from a tuple.
macro_rules! pair_of {
    ($(#[$attribute:meta])* $name:ident { $first:ident, $second:ident }: $type:ty) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub struct $name {
            pub $first: $type,
            pub $second: $type,
        }

        impl From<($type, $type)> for $name {
            fn from(($first, $second): ($type, $type)) -> Self {
                Self { $first, $second }
            }
        }

        impl From<$name> for ($type, $type) {
            fn from(pair: $name) -> Self {
                (pair.$first, pair.$second)
            }
        }
    };
}

pair_of! {
    /// Two CPUs that are compared with each other.
    CpuPair { first, second }: CpuId
}
pair_of! {
    /// The values of two reads whose order in real time is known.
    OrderedReads { earlier, later }: Ticks
}
pair_of! {
    /// Parts of a tick and of a nanosecond.
    Fractions { ticks, nanos }: f32
}

impl CpuPair {
    pub fn both(self) -> [CpuId; 2] {
        [self.first, self.second]
    }
}

/// A summary of pairs of reads whose order in real time is known.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct OrderStats {
    pub reads: u32,
    /// How often the later read gave strictly less.
    pub violations: u32,
    /// The earlier and the later value of the pair with the least difference.
    pub closest: OrderedReads,
}

impl OrderStats {
    #[inline(always)]
    pub fn note(&mut self, earlier: Ticks, later: Ticks) {
        let difference = elapsed(earlier, later);
        if self.least().is_none_or(|least| difference < least) {
            self.closest = OrderedReads { earlier, later };
        }
        self.reads = self.reads.saturating_add(1);
        self.violations = self.violations.saturating_add(u32::from(difference < 0));
    }

    #[inline(always)]
    pub fn least(&self) -> Option<i64> {
        (self.reads > 0).then(|| elapsed(self.closest.earlier, self.closest.later))
    }
}

/// One burst of ordered reads between two CPUs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PairBurst {
    pub cpus: CpuPair,
    /// Every read was made within this time after the observation's `at`.
    pub took: Nanos,
    /// Reads on the first CPU that preceded reads on the second.
    pub there: OrderStats,
    pub back: OrderStats,
}

impl PairBurst {
    pub fn has_reads_both_ways(&self) -> bool {
        self.there.reads > 0 && self.back.reads > 0
    }

    pub fn has_violations(&self) -> bool {
        self.there.violations > 0 || self.back.violations > 0
    }
}

/// The counter and a reference clock at the same moment: a read of the reference between two reads of the counter.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CrossTimestamp {
    pub ticks: Ticks,
    pub nanos: Nanos,
    /// Ticks between the two counter reads that enclose the reference read.
    pub width: f32,
    /// To add to `ticks` and `nanos`: an average of many readings is finer than either unit.
    pub fractions: Fractions,
}

impl CrossTimestamp {
    /// The middle of two counter reads around a reference read.
    pub fn between(before: Ticks, nanos: Nanos, after: Ticks) -> Self {
        let width = elapsed(before, after);
        let ticks = before.wrapping_add_signed(width / 2);
        Self {
            ticks,
            nanos,
            width: width.unsigned_abs() as f32,
            fractions: Fractions { ticks: (width % 2) as f32 / 2.0, nanos: 0.0 },
        }
    }

    /// The point that lies so many ticks and nanoseconds after `origin`.
    pub fn after(origin: &Self, ticks: f64, nanos: f64, width: f64) -> Self {
        let (ticks, nanos) =
            (ticks + f64::from(origin.fractions.ticks), nanos + f64::from(origin.fractions.nanos));
        Self {
            ticks: origin.ticks.wrapping_add_signed(ticks as i64),
            nanos: origin.nanos.wrapping_add(nanos as Nanos),
            width: width as f32,
            fractions: Fractions { ticks: ticks.fract() as f32, nanos: nanos.fract() as f32 },
        }
    }

    /// Whether the counter has not moved in a time in which even one of 32 kHz does.
    pub fn stood_still(&self, since: &Self) -> bool {
        const LONGEST_TICK_NANOS: f64 = 100_000.0;
        self.ticks == since.ticks && self.nanos_since(since) >= LONGEST_TICK_NANOS
    }

    pub fn ticks_since(&self, earlier: &Self) -> f64 {
        elapsed(earlier.ticks, self.ticks) as f64 + f64::from(self.fractions.ticks - earlier.fractions.ticks)
    }

    pub fn nanos_since(&self, earlier: &Self) -> f64 {
        self.nanos.wrapping_sub(earlier.nanos) as f64
            + f64::from(self.fractions.nanos - earlier.fractions.nanos)
    }
}

/// One CPU reading its own counter without pause, with a cross-timestamp against MONOTONIC_RAW at each end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LocalBurst {
    pub cpu: CpuId,
    pub start: CrossTimestamp,
    pub end: CrossTimestamp,
    pub reads: OrderStats,
    /// The ticks by which the counter advances at a time, if it moved.
    pub step: Option<u32>,
    /// For how much of the burst the worker was kept from running.
    pub interrupted: Nanos,
    /// MONOTONIC_RAW did not advance around one of the timestamps, so they say nothing about the counter. On x86 it
    /// stands still between the kernel's ticks on a CPU whose counter is behind.
    pub reference_stood_still: bool,
}
