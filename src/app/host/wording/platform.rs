//! The advice and the causes that depend on the architecture, the hypervisor and the clocksource.
//!
//! The `tsc=` boot parameters and TSC_ADJUST exist on x86 alone. Arm and POWER have one counter for the whole system,
//! and their kernels seldom have another clocksource to turn to.

use crate::app::base::show;
use crate::app::base::time_reader::TimeReader;
use crate::app::host::observation::HostFacts;
use crate::app::run::snapshot::Snapshot;
use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_set::CpuSet;

pub const CLOCKSOURCE_FILE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";

/// A longer list of CPUs is of no use in a sentence.
const LONGEST_CPU_LIST: usize = 40;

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
    /// The nanoseconds that a read of MONOTONIC takes now.
    read_cost: Option<f64>,
    cpu_count: usize,
}

/// What the advice on a faulty counter depends on.
#[derive(Clone, Copy, Debug, Default)]
pub struct CounterCure<'a> {
    /// A whole sentence, where the fault has a better repair than the platform's usual one.
    pub repair: Option<&'a str>,
    /// The CPUs that agree and are sound, if some are known to be.
    pub sound_cpus: Option<&'a CpuSet>,
    /// It happened once and has passed, which is not worth a slower clocksource.
    pub is_one_blip: bool,
}

impl<'a> Platform<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let facts = &snapshot.host.facts;
        let architecture = match facts.architecture.as_str() {
            "aarch64" => Architecture::Arm,
            "powerpc64" => Architecture::Power,
            _ => Architecture::X86,
        };
        let read_cost = snapshot.cost_of(TimeReader::MONOTONIC).map(|cost| cost.median);
        let cpu_count = snapshot.coverage.tested.len() + snapshot.coverage.untested.len();
        Self { architecture, is_guest: facts.virtual_machine, facts, read_cost, cpu_count }
    }

    pub fn is_x86(&self) -> bool {
        self.architecture == Architecture::X86
    }

    /// The best of the other clocksources on offer. Hyper-V's TSC page is left out: it scales every CPU's counter alike.
    /// So is one with an unknown name, which may be the counter too.
    fn other_clocksource(&self) -> Option<&Clocksource> {
        let rank = |clocksource: &Clocksource| match clocksource {
            _ if Some(clocksource) == self.facts.clocksource.as_ref() || clocksource.is_counter() => None,
            Clocksource::KvmClock | Clocksource::Xen => Some(0),
            Clocksource::Hpet => Some(1),
            Clocksource::AcpiPm => Some(2),
            _ => None,
        };
        let ranked = self
            .facts
            .available_clocksources
            .iter()
            .filter_map(|clocksource| Some((rank(clocksource)?, clocksource)));
        ranked.min_by_key(|&(rank, _)| rank).map(|(_, clocksource)| clocksource)
    }

    /// How to move the kernel to another clocksource, if it has one, and what that costs.
    fn switch(&self) -> Option<[String; 2]> {
        let other = self.other_clocksource()?;
        let price = match other {
            Clocksource::KvmClock => "a few nanoseconds on each read".into(),
            Clocksource::Xen => "a system call for each precise read, on many hosts".into(),
            _ => self.price_of_a_timer_chip(),
        };
        Some([
            format!(
                "echo {other} | sudo tee {CLOCKSOURCE_FILE}, and boot with clocksource={other} to keep it"
            ),
            price,
        ])
    }

    /// The same in words that lack their last full stop.
    pub fn change_clocksource(&self) -> Option<String> {
        self.switch().map(|[how, price]| format!("{how}. The price is {price}"))
    }

    fn price_of_a_timer_chip(&self) -> String {
        let cost =
            if self.is_guest { "several microseconds, as the device is emulated," } else { "about 1 µs" };
        let now = self.read_cost.map(|nanos| format!(" where it now takes {}", show::time(nanos)));
        let queue =
            (self.cpu_count > 2).then(|| format!(", and all {} CPUs queue for one device", self.cpu_count));
        let each = format!("a system call of {cost}{}", now.unwrap_or_default());
        format!(
            "that each precise read of the time becomes {}{}",
            each.trim_end_matches(','),
            queue.unwrap_or_default()
        )
    }

    /// Whether clock_gettime is known to be safe from a fault of one CPU's counter.
    fn has_safe_clock(&self) -> bool {
        let is_safe = |name: &Clocksource| {
            !name.is_counter() && !matches!(name, Clocksource::HypervTscPage | Clocksource::Other(_))
        };
        self.facts.clocksource.as_ref().is_some_and(is_safe)
    }

    /// The whole advice on a faulty counter. The cure that does least harm comes first.
    pub fn cure(&self, cure: CounterCure) -> String {
        let repair = cure.repair.unwrap_or(self.repair()).to_owned();
        let avoid = cure.sound_cpus.filter(|cpus| !cpus.is_empty()).map(|cpus| {
            let list = cpus.to_string();
            let how =
                if list.len() <= LONGEST_CPU_LIST { format!(" (taskset -c {list})") } else { String::new() };
            let what = if self.has_safe_clock() { "threads that compare raw values" } else { "work" };
            format!("Until then, keep {what} on the CPUs that agree{how}.")
        });
        let steps = match (self.has_safe_clock(), cure.is_one_blip) {
            (true, _) => [Some(self.what_to_read()), Some(repair), avoid],
            (false, true) => {
                let watch = "It happened once: see with `clockscope watch` whether it comes back.";
                [Some(watch.into()), Some(repair), None]
            }
            (false, false) => [Some(repair), avoid, Some(self.what_to_read())],
        };
        steps.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// What programs should read while the counter is at fault, as whole sentences.
    pub fn what_to_read(&self) -> String {
        let shares_it = match &self.facts.clocksource {
            Some(name) if self.has_safe_clock() => {
                return format!("Use clock_gettime and not the raw counter: the kernel is on {name}.");
            }
            None => {
                return "clock_gettime shares the fault if the kernel's clocksource is this counter.".into();
            }
            Some(Clocksource::Other(name)) => {
                format!("clock_gettime may share the fault, as {name} may be this counter")
            }
            Some(_) => "clock_gettime is made from the same counter, so it shares the fault".into(),
        };
        match self.switch() {
            Some([how, price]) => format!(
                "{shares_it}. As a last resort, change the clocksource first ({how}), and only then rely on it. The price is {price}."
            ),
            None if self.is_x86() => format!(
                "{shares_it}. As a last resort, boot with tsc=unstable, so that the kernel picks another clocksource. The price is {}.",
                self.price_of_a_timer_chip()
            ),
            None => format!("{shares_it}, and the kernel has no other clocksource here."),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::run::tests::*;

    fn advice(clocksource: &str, cpus: &str, is_one_blip: bool) -> String {
        let snapshot = check(&Scenario { clocksource: clocksource.into(), ..machine(cpus, "") });
        Platform::of(&snapshot).cure(CounterCure {
            repair: None,
            sound_cpus: Some(&"0-1".parse().unwrap()),
            is_one_blip,
        })
    }

    #[test]
    fn a_slower_clocksource_comes_last_with_its_price_and_never_for_one_blip() {
        for (cpus, queue) in [("0-3", "all 4 CPUs queue"), ("0-15", "all 16 CPUs queue")] {
            let lasting = advice("tsc", cpus, false);
            let places = ["To mend it", "taskset -c 0-1", "echo hpet", "a system call", queue]
                .map(|part| lasting.find(part));
            assert!(places[0] == Some(0) && places.is_sorted(), "{lasting}");
            assert!(!advice("tsc", cpus, true).contains("hpet"));
        }
    }

    #[test]
    fn an_unknown_clocksource_is_not_trusted_to_be_independent() {
        for name in ["riscv_clocksource", "MIPS"] {
            let snapshot = check(&Scenario { clocksource: name.into(), ..machine("0-1", "") });
            let advice = Platform::of(&snapshot).what_to_read();
            assert!(
                advice.contains("may share the fault") && !advice.contains("Use clock_gettime"),
                "{advice}"
            );
            finding(&snapshot, FindingId::CircularReference);
        }
    }
}
