//! The names and severities of findings, and the verdict. Scripts rely on all of them.

use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Warn,
    Inconclusive,
    Fail,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        ["pass", "warn", "inconclusive", "fail"][self as usize]
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Info,
    Warn,
    Inconclusive,
    Fail,
}

impl Severity {
    pub fn name(self) -> &'static str {
        if self == Self::Info { "info" } else { self.verdict().name() }
    }

    pub fn verdict(self) -> Verdict {
        [Verdict::Pass, Verdict::Warn, Verdict::Inconclusive, Verdict::Fail][self as usize]
    }
}

macro_rules! finding_ids {
    ($($id:ident $name:literal $severity:ident,)+) => {
        /// Findings of one severity are listed in this order.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
        pub enum FindingId {
            $(#[serde(rename = $name)] $id,)+
        }

        impl FindingId {
            pub const ALL: &[Self] = &[$(Self::$id),+];

            pub fn name(self) -> &'static str {
                match self { $(Self::$id => $name,)+ }
            }

            /// The severity that such a finding usually has.
            pub fn severity(self) -> Severity {
                match self { $(Self::$id => Severity::$severity,)+ }
            }
        }
    };
}

finding_ids! {
    CounterStuck "counter-stuck" Fail,
    CounterBackwards "counter-backwards" Fail,
    CounterJump "counter-jump" Fail,
    RateUnstable "rate-unstable" Fail,
    CpuDrift "cpu-drift" Fail,
    CpuShift "cpu-shift" Fail,
    ClockBackwards "clock-backwards" Fail,
    OverLimit "over-limit" Fail,
    CounterUnavailable "counter-unavailable" Inconclusive,
    TooLittleEvidence "too-little-evidence" Inconclusive,
    WrongRate "wrong-rate" Warn,
    WrongTime "wrong-time" Warn,
    ClocksourceChanged "clocksource-changed" Warn,
    SlowClock "slow-clock" Warn,
    KernelDemotedTsc "kernel-demoted-tsc" Warn,
    ClockRatesDiffer "clock-rates-differ" Warn,
    WallClockJump "wall-clock-jump" Warn,
    Stall "stall" Info,
    Suspended "suspended" Info,
    WallClockStep "wall-clock-step" Info,
    CpuSetChanged "cpu-set-changed" Info,
    PartialCoverage "partial-coverage" Info,
    KernelAdjustedTsc "kernel-adjusted-tsc" Info,
    CounterErratum "counter-erratum" Info,
    EarlierBoot "earlier-boot" Info,
    CoarseCounter "coarse-counter" Info,
    NotInvariant "not-invariant" Info,
    VirtualMachine "virtual-machine" Info,
    TimeNamespace "time-namespace" Info,
    KernelLogUnreadable "kernel-log-unreadable" Info,
    CircularReference "circular-reference" Info,
}
