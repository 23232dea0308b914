//! The program: its subjects, and the names of their scopes, findings and screens, which scripts rely on.
//!
//! docs/development.md says how its folders fit together.

pub mod base;
pub mod calibration;
pub mod cli;
pub mod conversion;
pub mod cost;
#[cfg(feature = "cpi")]
pub mod cpi;
pub mod diagnosis;
pub mod estimate;
pub mod fleet;
pub mod host;
pub mod kernel_log;
pub mod lessons;
#[cfg(feature = "cpi")]
pub mod reads;
pub mod report;
pub mod run;
pub mod stalls;
pub mod timeline;
pub mod timers;
pub mod true_time;
pub mod tui;
pub mod watch;

use serde::{Deserialize, Serialize};

use self::base::id::Severity;

/// What is measured, and so what the verdict is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    Everything,
    Shift,
    Calibration,
    Cost,
    Host,
    Stalls,
    Timers,
}

impl Scope {
    pub fn covers(self, part: Self) -> bool {
        self == part || self == Self::Everything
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
    ClockPathsDiffer "clock-paths-differ" Fail,
    TimerSilent "timer-silent" Fail,
    TimerEarly "timer-early" Fail,
    ClockStuck "clock-stuck" Fail,
    OverLimit "over-limit" Fail,
    CounterUnavailable "counter-unavailable" Inconclusive,
    TooLittleEvidence "too-little-evidence" Inconclusive,
    WrongRate "wrong-rate" Warn,
    WrongTime "wrong-time" Warn,
    WitnessesDisagree "witnesses-disagree" Warn,
    ClocksourceChanged "clocksource-changed" Warn,
    SlowClock "slow-clock" Warn,
    KernelDemotedTsc "kernel-demoted-tsc" Warn,
    ClockRatesDiffer "clock-rates-differ" Warn,
    WallClockJump "wall-clock-jump" Warn,
    Stall "stall" Info,
    Suspended "suspended" Info,
    WallClockStep "wall-clock-step" Info,
    LeapSecond "leap-second" Info,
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

macro_rules! screens {
    ($($screen:ident $title:literal $short_title:literal $detail_name:expr,)+) => {
        /// In the order of the explorer's tabs.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Screen {
            $($screen,)+
        }

        impl Screen {
            pub const ALL: [Self; [$($title),+].len()] = [$(Self::$screen),+];

            pub fn title(self) -> &'static str {
                match self { $(Self::$screen => $title,)+ }
            }

            /// For a narrow terminal.
            pub fn short_title(self) -> &'static str {
                match self { $(Self::$screen => $short_title,)+ }
            }

            /// The name by which `--screen` opens its detail.
            pub fn detail_name(self) -> Option<&'static str> {
                match self { $(Self::$screen => $detail_name,)+ }
            }
        }
    };
}

screens! {
    Overview "Overview" "Overview" Some("findings"),
    Shift "Shift" "Shift" Some("heat-map"),
    Monotonicity "Monotonicity" "Mono" Some("fence-lab"),
    Calibration "Calibration" "Calib" None,
    Conversion "Conversion" "Conv" Some("schemes"),
    Cost "Cost" "Cost" None,
    Host "Host" "Host" None,
    Cpi "CPI" "CPI" None,
    Stalls "Stalls" "Stalls" Some("metrics"),
    Watch "Watch" "Watch" Some("allan"),
    Timers "Timers" "Timers" None,
}

impl Screen {
    /// The key that opens it. Beyond the tenth screen there is none, and Tab or a click opens it.
    pub fn digit(self) -> Option<usize> {
        let number = self as usize + 1;
        (number <= 10).then_some(number % 10)
    }
}

impl Default for Screen {
    fn default() -> Self {
        Self::ALL[0]
    }
}
