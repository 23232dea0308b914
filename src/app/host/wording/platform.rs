//! The advice and the causes that depend on the architecture, the hypervisor and the clocksource.
//!
//! The `tsc=` boot parameters and TSC_ADJUST exist on x86 alone. Arm and POWER have one counter for the whole system,
//! and their kernels seldom have another clocksource to turn to.

use crate::app::host::observation::HostFacts;
use crate::app::run::snapshot::Snapshot;
use crate::counter::clocksource::Clocksource;

pub const CLOCKSOURCE_FILE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86,
    Arm,
    Power,
}

pub struct Platform<'a> {
    pub architecture: Architecture,
    pub is_guest: bool,
    facts: &'a HostFacts,
}

impl<'a> Platform<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let facts = &snapshot.host.facts;
        let architecture = match facts.architecture.as_str() {
            "aarch64" => Architecture::Arm,
            "powerpc64" => Architecture::Power,
            _ => Architecture::X86,
        };
        Self { architecture, is_guest: facts.virtual_machine, facts }
    }

    pub fn is_x86(&self) -> bool {
        self.architecture == Architecture::X86
    }

    /// The best of the other clocksources on offer. Hyper-V's TSC page is left out: it scales every CPU's counter alike.
    fn other_clocksource(&self) -> Option<&Clocksource> {
        let rank = |clocksource: &Clocksource| match clocksource {
            _ if Some(clocksource) == self.facts.clocksource.as_ref() || clocksource.is_counter() => None,
            Clocksource::KvmClock | Clocksource::Xen => Some(0),
            Clocksource::Hpet => Some(2),
            Clocksource::AcpiPm => Some(3),
            Clocksource::Other(_) => Some(1),
            _ => None,
        };
        let ranked = self
            .facts
            .available_clocksources
            .iter()
            .filter_map(|clocksource| Some((rank(clocksource)?, clocksource)));
        ranked.min_by_key(|&(rank, _)| rank).map(|(_, clocksource)| clocksource)
    }

    /// How to move the kernel to another clocksource, if it has one.
    pub fn change_clocksource(&self) -> Option<String> {
        let other = self.other_clocksource()?;
        Some(format!(
            "echo {other} | sudo tee {CLOCKSOURCE_FILE}, and boot with clocksource={other} to keep it"
        ))
    }

    /// What programs should read while the counter is at fault, as whole sentences.
    pub fn what_to_read(&self) -> String {
        let shares_it = "clock_gettime is made from the same counter, so it shares the fault";
        match &self.facts.clocksource {
            Some(name) if !name.is_counter() && *name != Clocksource::HypervTscPage => {
                format!("Use clock_gettime and not the raw counter: the kernel is on {name}.")
            }
            None => "Use clock_gettime, but only if the kernel's clocksource is not this counter.".into(),
            Some(_) => match self.change_clocksource() {
                Some(how) => format!(
                    "{shares_it}. Change the clocksource first ({how}), and only then use clock_gettime."
                ),
                None if self.is_x86() => format!(
                    "{shares_it}. Boot with tsc=unstable first, so that the kernel picks another clocksource."
                ),
                None => format!("{shares_it}, and the kernel has no other clocksource here."),
            },
        }
    }

    /// Where a lasting repair has to come from, as a whole sentence.
    pub fn repair(&self) -> &'static str {
        if self.is_guest {
            "To mend it, check the host's own counters, update the hypervisor, and restart the guest."
        } else {
            "To mend it, look for a firmware update, and try a cold boot."
        }
    }

    pub fn cause_of_shift(&self, is_whole_socket: bool) -> &'static str {
        match self.architecture {
            _ if self.is_guest => "The hypervisor gave its virtual CPUs different counter offsets.",
            Architecture::Arm => {
                "Firmware did not give all CPUs one offset (CNTVOFF) from the system counter, as the kernel requires."
            }
            Architecture::Power => "Firmware did not bring the time bases into step.",
            Architecture::X86 if is_whole_socket => {
                "The sockets left reset at different moments, and firmware did not align them."
            }
            Architecture::X86 => {
                "Firmware probably wrote to the counter or to its offset register, TSC_ADJUST, at boot or on resume."
            }
        }
    }

    pub fn cause_of_drift(&self) -> &'static str {
        match self.architecture {
            _ if self.is_guest => {
                "The host's own counters drift apart, or the hypervisor scales them differently."
            }
            Architecture::X86 => {
                "These CPUs count from another crystal, or with spread-spectrum clocking of their own."
            }
            _ => {
                "All CPUs should count from one clock, and these are fed by another: a fault of the board or its firmware."
            }
        }
    }
}
