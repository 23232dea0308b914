//! The hardware clocks on which the kernel can base the system clocks.

use std::fmt;

/// Twice the kernel's own limit. A name may come from a file that anyone has edited.
const LONGEST_NAME: usize = 64;

/// One of the kernel's clocksources. It is stored under the kernel's name for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Clocksource {
    Tsc,
    /// The TSC during boot, before the kernel has refined its frequency.
    TscEarly,
    ArchSysCounter,
    Timebase,
    KvmClock,
    Xen,
    HypervTscPage,
    Hpet,
    AcpiPm,
    Jiffies,
    RefinedJiffies,
    Other(String),
}

impl Clocksource {
    pub const KNOWN: [Self; 11] = [
        Self::Tsc,
        Self::TscEarly,
        Self::ArchSysCounter,
        Self::Timebase,
        Self::KvmClock,
        Self::Xen,
        Self::HypervTscPage,
        Self::Hpet,
        Self::AcpiPm,
        Self::Jiffies,
        Self::RefinedJiffies,
    ];

    pub fn name(&self) -> &str {
        match self {
            Self::Tsc => "tsc",
            Self::TscEarly => "tsc-early",
            Self::ArchSysCounter => "arch_sys_counter",
            Self::Timebase => "timebase",
            Self::KvmClock => "kvm-clock",
            Self::Xen => "xen",
            Self::HypervTscPage => "hyperv_clocksource_tsc_page",
            Self::Hpet => "hpet",
            Self::AcpiPm => "acpi_pm",
            Self::Jiffies => "jiffies",
            Self::RefinedJiffies => "refined-jiffies",
            Self::Other(name) => name,
        }
    }

    /// Whether the kernel reads the processor's counter, and takes it to be the same on every CPU.
    pub fn is_counter(&self) -> bool {
        matches!(self, Self::Tsc | Self::TscEarly | Self::ArchSysCounter | Self::Timebase)
    }

    /// Whether the time comes from the processor's counter, directly or scaled by a hypervisor's figures.
    pub fn is_made_from_counter(&self) -> bool {
        self.is_counter() || matches!(self, Self::KvmClock | Self::Xen | Self::HypervTscPage)
    }
}

impl From<&str> for Clocksource {
    fn from(name: &str) -> Self {
        let known = Self::KNOWN.into_iter().find(|known| known.name() == name);
        let printable = || name.chars().filter(char::is_ascii_graphic).take(LONGEST_NAME).collect();
        known.unwrap_or_else(|| Self::Other(printable()))
    }
}

impl From<String> for Clocksource {
    fn from(name: String) -> Self {
        name.as_str().into()
    }
}

impl From<Clocksource> for String {
    fn from(clocksource: Clocksource) -> Self {
        clocksource.name().into()
    }
}

impl fmt::Display for Clocksource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
