//! The programs that keep wall time right.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TimeDaemon {
    Chronyd,
    Ntpd,
    NtpdRs,
    SystemdTimesyncd,
    Phc2sys,
}

impl TimeDaemon {
    pub const ALL: [Self; 5] =
        [Self::Chronyd, Self::Ntpd, Self::NtpdRs, Self::SystemdTimesyncd, Self::Phc2sys];

    pub fn name(self) -> &'static str {
        match self {
            Self::Chronyd => "chronyd",
            Self::Ntpd => "ntpd",
            Self::NtpdRs => "ntpd-rs",
            Self::SystemdTimesyncd => "systemd-timesyncd",
            Self::Phc2sys => "phc2sys",
        }
    }

    /// The kernel keeps 15 bytes of a process's name.
    pub fn process_name(self) -> &'static str {
        match self {
            Self::NtpdRs => "ntp-daemon",
            Self::SystemdTimesyncd => "systemd-timesyn",
            other => other.name(),
        }
    }

    /// Whether it leaves the slewing of an offset to the kernel's phase-locked loop.
    pub fn uses_kernel_pll(self) -> bool {
        matches!(self, Self::Ntpd | Self::SystemdTimesyncd)
    }
}
