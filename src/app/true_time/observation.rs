//! What witnesses say. A witness is a clock that does not come from this machine's counter.

use serde::{Deserialize, Serialize};

use crate::counter::units::Nanos;
use crate::input::parse::ValueError;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum WitnessKind {
    Ntp,
    Chrony,
    Ptp,
    Rtc,
    /// What the kernel and the processor know of the frequency. It comes from the host's facts, and is not asked.
    Kernel,
}

impl WitnessKind {
    /// Those that can be asked.
    pub const CLOCKS: [Self; 4] = [Self::Rtc, Self::Ntp, Self::Chrony, Self::Ptp];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ntp => "ntp",
            Self::Chrony => "chrony",
            Self::Ptp => "ptp",
            Self::Rtc => "rtc",
            Self::Kernel => "kernel",
        }
    }
}

impl std::str::FromStr for WitnessKind {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let kind = Self::CLOCKS.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(text.trim()));
        kind.ok_or_else(|| ValueError::new(text, "is no witness; use rtc, ntp, chrony or ptp"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WitnessId {
    pub kind: WitnessKind,
    /// The server or the device, which tells witnesses of one kind apart.
    pub address: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WitnessReport {
    pub witness: WitnessId,
    pub response: Response,
    /// Whether the user named it. Otherwise it was found on the machine.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_named: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Response {
    /// The witness exists, and is about to be asked for the first time.
    Pending,
    Reading(Reading),
    Tracking(Tracking),
    Failed(Failure),
    /// A server's name now stands for another machine, whose readings must not be mixed with the earlier ones.
    Replaced,
    /// The kernel's phase-locked loop runs MONOTONIC this many ppm faster, to slew an offset out for a daemon.
    Slewing(f64),
}

/// This machine's clocks at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LocalTime {
    /// MONOTONIC_RAW.
    pub raw: Nanos,
    /// REALTIME.
    pub wall: Nanos,
}

/// A witness's time, bracketed by two reads of this machine's clocks. It holds however the delay is divided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    pub before: LocalTime,
    pub after: LocalTime,
    /// At `before`, the witness showed no more than this.
    pub at_most: Nanos,
    /// At `after`, the witness showed no less than this.
    pub at_least: Nanos,
    pub timescale: Timescale,
}

/// What a witness's time stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Timescale {
    /// It may be UTC, TAI, local time or the time since power-on, so only its rate means anything.
    Unknown,
    /// The wall time of the hypervisor, which states no error.
    Hypervisor,
    /// The same, but only sampled every few seconds. Between samples it advances by this machine's counter.
    HypervisorSamples,
    /// The same as `Hypervisor`, in UTC or in TAI: vmclock's driver has given the one and the other.
    HypervisorUtcOrTai,
    /// UTC, to within `error` by the server's own account.
    Utc {
        error: Nanos,
        /// The server has no source but its own clock.
        free_running: bool,
    },
}

/// What a synchronised chronyd knows of this machine's clock, in the terms of `chronyc tracking`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tracking {
    /// What must be added to wall time to give true time.
    pub correction: Nanos,
    /// The share by which chronyd slows the clock to keep it true.
    pub frequency_ppm: f64,
    /// How far the latest measurements lie from that frequency.
    pub residual_ppm: f64,
    /// chronyd's bound on the error of that frequency.
    pub skew_ppm: f64,
    pub root_delay: Nanos,
    pub root_dispersion: Nanos,
}

/// Why a witness gave no time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Failure {
    /// No reply came in time.
    Silent,
    /// Nothing listens on the port.
    Refused,
    /// The name has no address.
    UnknownHost,
    /// The reply was cut short, or made no sense.
    Malformed,
    /// A kiss-of-death that asks for fewer requests.
    RateLimited,
    /// A kiss-of-death that asks for no more requests, or chronyd's refusal of the command.
    Denied,
    Unsynchronised,
    /// It follows nothing but this machine's own clock.
    OwnClock,
    /// The clock does not advance.
    Stopped,
    NotPtpClock,
    /// The `errno` of a call that failed.
    System(i32),
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::{ConnectionRefused, TimedOut, WouldBlock};
        match error.kind() {
            ConnectionRefused => Self::Refused,
            TimedOut | WouldBlock => Self::Silent,
            _ => error.raw_os_error().map_or(Self::Malformed, Self::System),
        }
    }
}
