//! The raw readings that probes bring back.

use serde::{Deserialize, Serialize};

use crate::units::{CpuId, Nanos, Ticks, TimeReader, elapsed};

/// Declares a struct of two named fields that recordings and saved calibrations store as a list of two.
macro_rules! stored_as_pair {
    ($(#[$attribute:meta])* $name:ident { $first:ident, $second:ident }: $type:ty, $pair:literal) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(from = $pair, into = $pair)]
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

stored_as_pair! {
    /// Two CPUs that are compared with each other.
    CpuPair { first, second }: CpuId, "(CpuId, CpuId)"
}
stored_as_pair! {
    /// The values of two reads whose order in real time is known.
    OrderedReads { earlier, later }: Ticks, "(Ticks, Ticks)"
}
stored_as_pair! {
    /// Parts of a tick and of a nanosecond.
    Fractions { ticks, nanos }: f32, "(f32, f32)"
}
stored_as_pair! {
    /// Two readings of one clock, which enclose the reading of others.
    Enclosing { before, after }: Nanos, "(Nanos, Nanos)"
}

impl CpuPair {
    pub fn both(self) -> [CpuId; 2] {
        [self.first, self.second]
    }
}

/// A summary of pairs of reads whose order in real time is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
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
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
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

    pub fn ticks_since(&self, earlier: &Self) -> f64 {
        elapsed(earlier.ticks, self.ticks) as f64 + f64::from(self.fractions.ticks - earlier.fractions.ticks)
    }

    pub fn nanos_since(&self, earlier: &Self) -> f64 {
        self.nanos.wrapping_sub(earlier.nanos) as f64
            + f64::from(self.fractions.nanos - earlier.fractions.nanos)
    }
}

/// One CPU reading its own counter without pause, with a cross-timestamp against MONOTONIC_RAW at each end.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LocalBurst {
    pub cpu: CpuId,
    pub start: CrossTimestamp,
    pub end: CrossTimestamp,
    pub reads: OrderStats,
    /// The ticks by which the counter advances at a time, if it moved.
    pub step: Option<u32>,
    /// For how much of the burst the worker was kept from running.
    #[serde(default)]
    pub interrupted: Nanos,
}

/// The system clocks, read between two reads of MONOTONIC_RAW.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClockSample {
    pub raw: Enclosing,
    pub monotonic: Nanos,
    pub realtime: Nanos,
}

/// One way to read the time, called in batches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CostSample {
    pub reader: TimeReader,
    pub calls_per_batch: u32,
    /// Nanoseconds per call in each batch.
    pub batches: Vec<f32>,
    /// Successive values: ticks for a counter read, else nanoseconds.
    pub values: OrderStats,
    pub repeats: u32,
    /// The least by which the value moves, in its own unit, if it moved.
    pub step: Option<u64>,
    /// What `clock_getres` says.
    pub claimed_step: Option<Nanos>,
}

/// How the differences between ordered reads on two CPUs were spread, in one direction of one burst.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GapHistogram {
    /// The least difference, in ticks. The first bin starts here.
    pub least: i64,
    pub ticks_per_bin: u32,
    /// The last bin also counts everything beyond it.
    pub counts: Vec<u32>,
}

/// The distributions whose inner edges bound the shift between two CPUs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PairGaps {
    pub cpus: CpuPair,
    /// Of the second CPU's read minus the first CPU's, which preceded it.
    pub there: GapHistogram,
    pub back: GapHistogram,
}
