//! What a kernel message about clocks says, whichever version of the kernel worded it.

use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_set::{CpuId, CpuSet};
pub use crate::counter::observation::CpuPair;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The journal's line between two boots.
    Reboot,
    Version(KernelVersion),
    /// The boot parameters that choose a clocksource or steer its checks.
    Parameters(Vec<String>),
    Hypervisor(String),
    Frequency(FrequencyKind, Frequency),
    /// The kernel measured the frequency against a timer, and did not use the result.
    Remeasured(Timer, Frequency),
    FrequencyFault(FrequencyFault),
    TickRate(TickRate),
    Switched(Clocksource),
    /// The clocksource that was in use when the watchdog made its report.
    InUse(Clocksource),
    Sleep {
        has_woken: bool,
    },
    /// The hypervisor stopped the guest, to move it or to save it.
    Migration,
    LeapSecond(Leap),
    /// A read of the clocksource gave an earlier time than the one before.
    WentBack {
        nanos: f64,
    },
    Repair(RepairKind),
    Erratum(Erratum),
    /// Names the CPUs of the next [`Event::Warp`].
    SyncCheck(CpuPair),
    Warp {
        cycles: u64,
    },
    /// Each CPU was ahead of the other in turn.
    RandomWarp,
    MarkedUnstable(StatedReason),
    /// A message that is printed only once the counter has been given up.
    KnownUnstable,
    Watchdog(WatchdogLine),
    /// The watchdog's check of other CPUs, after it gave up the counter.
    CpusOff(CpusOff),
    /// The watchdog let a check go because it ran late or a read was slow.
    SkippedCheck,
    /// About clocks, and of no weight in the verdict.
    Remark,
}

/// The most definite first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Leap {
    Inserted,
    Deleted,
    /// A daemon applied one, and did not say which way.
    Applied,
    Announced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KernelVersion {
    pub major: u32,
    pub minor: u32,
}

impl KernelVersion {
    /// Reads a release such as `6.1.0-18-amd64`.
    pub fn parse(release: &str) -> Option<Self> {
        let (major, rest) = release.split_once('.')?;
        let minor = rest.split(|c: char| !c.is_ascii_digit()).next()?;
        Some(Self { major: major.parse().ok()?, minor: minor.parse().ok()? })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frequency {
    pub hz: f64,
    /// How many decimals of a megahertz the kernel printed.
    pub decimals: usize,
}

/// The frequency of any clocksource, to within a few ppm.
#[derive(Clone, Debug, PartialEq)]
pub struct TickRate {
    pub clocksource: Clocksource,
    pub hz: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrequencyKind {
    /// The first figure on x86. It is the TSC's too, unless one of the next kind follows.
    Processor,
    Tsc,
    /// Measured for a second against the HPET or the PM timer.
    Refined,
    /// Repeated beside a recalibration that disagrees with it.
    Restated,
    /// Given by the firmware, on Arm and POWER.
    Firmware,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    Hpet,
    PmTimer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrequencyFault {
    /// The firmware gave none.
    Missing,
    /// The kernel warned that a timer contradicts the processor's figure.
    Contradicted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RepairKind {
    /// TSC_ADJUST had changed since the kernel last looked.
    Restored { cpu: CpuId, cycles: i64 },
    /// TSC_ADJUST of the boot CPU was not zero.
    Zeroed { cpu: CpuId, cycles: i64 },
    /// The CPUs of one socket had different values of TSC_ADJUST.
    SocketAligned,
    /// A CPU that came online was apart from the rest.
    Compensated { cpu: CpuId, cycles: i64 },
    /// Kernels before 2.6.21 wrote the counters themselves.
    Rewritten { cpu: CpuId, microseconds: i64 },
}

/// In rising order of weight.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Erratum {
    /// Only 32-bit programs can get a wrong read.
    TrappedFor32Bit { name: String },
    /// The firmware left different frequencies in the CPUs' registers, or in a memory-mapped timer's.
    FrequencyRegisters { first_hz: u64, second_hz: u64 },
    /// A read can be wrong, so the kernel traps reads and repeats them.
    Trapped { name: Option<String> },
    /// Its workaround clashes with another.
    Uncorrected { name: String },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CpusOff {
    pub cpus: CpuSet,
    pub are_ahead: bool,
    pub reference: CpuId,
}

/// The reasons that the callers of `mark_tsc_unstable` give.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StatedReason {
    Watchdog,
    SyncCheck,
    /// `tsc=unstable` or `notsc`.
    BootParameter(&'static str),
    /// Assumed of a processor that does not promise a constant rate.
    Unsynchronized,
    HaltsInIdle,
    HaltsInC1e,
    FollowsCpufreq,
    Hypervisor(String),
    /// KVM on this host loaded a virtual CPU and saw a lower count than before.
    KvmSawBackwards,
    Uncalibrated,
    /// The firmware of an SGI or HPE UV system could not synchronise the sockets.
    UvFirmware,
    /// A kind of machine that the kernel never trusts.
    Platform(String),
    Other(String),
}

/// One line of the report with which the watchdog gives up a clocksource.
#[derive(Clone, Debug, PartialEq)]
pub enum WatchdogLine {
    /// The first line, from 4.1 on.
    Verdict {
        clocksource: Clocksource,
        /// It is from the rewritten watchdog, which reads with interrupts off and drops slow readouts.
        is_rewritten: bool,
    },
    /// The whole report, before 4.1.
    Delta {
        clocksource: Clocksource,
        skew_ns: f64,
        /// Some vendors' kernels only report, unless they are booted with `clocksource_failover`.
        has_failover: bool,
    },
    /// The whole report, when no read was quick enough to compare. Its first form names only the watchdog.
    SlowRead {
        clocksource: Option<Clocksource>,
        watchdog: Option<Clocksource>,
        delay_ns: Option<f64>,
    },
    Reference(Count),
    Watched(Count),
    /// The difference of the two counts.
    Skewed {
        watched: Count,
        reference: Count,
    },
    /// The first CPU read a lower value after the second had read a higher one.
    CpuBehind {
        cpus: CpuPair,
        cycles: u64,
    },
}

impl WatchdogLine {
    /// The clocksource that is being given up, if this line names it.
    pub fn subject(&self) -> Option<&Clocksource> {
        match self {
            Self::Verdict { clocksource, .. } | Self::Delta { clocksource, .. } => Some(clocksource),
            Self::SlowRead { clocksource, .. } => clocksource.as_ref(),
            Self::Watched(watched) | Self::Skewed { watched, .. } => Some(&watched.clocksource),
            Self::Reference(_) | Self::CpuBehind { .. } => None,
        }
    }
}

/// How far a clocksource moved between two checks.
#[derive(Clone, Debug, PartialEq)]
pub struct Count {
    pub clocksource: Clocksource,
    pub nanos: Option<f64>,
    pub raw: Option<RawCount>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawCount {
    pub now: u64,
    pub last: u64,
    /// Missing where the line was wrapped.
    pub mask: Option<u64>,
}
