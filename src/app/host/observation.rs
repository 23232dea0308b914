//! What the processor, the kernel and the hypervisor claim.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::daemon::TimeDaemon;
use super::topology::Topology;
use crate::app::base::collect::InsertAll;
use crate::app::base::vetting::clean;
use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::units::Nanos;

/// `None` always means that the fact could not be had.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HostFacts {
    pub architecture: String,
    pub kernel: Option<String>,
    pub cpu_model: Option<String>,
    /// The machine's maker and model. In a cloud that is usually the instance type.
    pub product: Option<String>,
    /// The firmware's maker, version and date.
    pub firmware: Option<String>,
    pub microcode: Option<String>,
    pub virtual_machine: bool,
    pub hypervisor: Option<String>,
    /// Whether the processor promises one rate in every power state.
    pub invariant: Option<bool>,
    pub counter_flags: Vec<String>,
    #[serde(flatten)]
    pub topology: Topology,
    pub clocksource: Option<Clocksource>,
    pub available_clocksources: Vec<Clocksource>,
    /// Only those that concern clocks.
    pub boot_parameters: Vec<String>,
    pub ntp: Option<Ntp>,
    /// Those that this process can see.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub time_daemons: Vec<TimeDaemon>,
    /// Who claims which counter frequency, in hertz.
    pub claimed_hz: Vec<(String, f64)>,
    /// Only the lines that concern clocks.
    pub kernel_log: Option<Vec<String>>,
    /// The resolution of MONOTONIC_RAW.
    pub reference_step: Option<Nanos>,
    /// Present if the process is in a time namespace other than the machine's first.
    pub time_namespace: Option<TimeNamespace>,
}

/// What a time namespace adds to the machine's clocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TimeNamespace {
    pub monotonic: Nanos,
    pub boottime: Nanos,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Ntp {
    pub synchronized: bool,
    /// How much faster than MONOTONIC_RAW the kernel runs MONOTONIC.
    pub correction_ppm: f64,
    pub max_error_us: i64,
    /// How far the kernel takes TAI to be ahead of UTC. Zero means that no daemon has told it.
    #[serde(default)]
    pub tai_offset_s: i32,
    /// What the kernel will do at the next midnight UTC: 1 to insert a leap second, -1 to delete one, or 0.
    #[serde(default)]
    pub pending_leap_s: i8,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Coverage {
    pub tested: CpuSet,
    pub untested: Vec<Untested>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Untested {
    pub cpu: CpuId,
    pub reason: Omission,
}

/// Why a CPU is left out.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Omission {
    Isolated,
    Offline,
    /// Outside the affinity mask or the cpuset.
    NotAllowed,
    /// Outside `--cpus`.
    NotSelected,
    /// The system refused a thread for it.
    NoThread,
}

impl Coverage {
    /// The CPUs left out, by reason.
    pub fn omissions(&self) -> BTreeMap<Omission, CpuSet> {
        let mut by_reason: BTreeMap<Omission, Vec<CpuId>> = BTreeMap::new();
        for untested in &self.untested {
            by_reason.entry(untested.reason).or_default().push(untested.cpu);
        }
        by_reason.into_iter().map(|(reason, cpus)| (reason, cpus.into())).insert_all()
    }
}

impl HostFacts {
    /// Whether QEMU emulates the processor. With KVM beneath it, CPUID names that in its place.
    pub fn is_emulated(&self) -> bool {
        self.architecture == "x86_64" && self.hypervisor.as_deref() == Some("QEMU")
    }
}

impl HostFacts {
    /// Makes the texts of a recording harmless.
    pub fn clean(&mut self) {
        let singles = [&mut self.kernel, &mut self.cpu_model, &mut self.hypervisor].into_iter().flatten();
        let lists = [&mut self.counter_flags, &mut self.boot_parameters]
            .into_iter()
            .chain(&mut self.kernel_log)
            .flatten();
        let claimants = self.claimed_hz.iter_mut().map(|(claimant, _)| claimant);
        singles.chain(lists).chain(claimants).chain([&mut self.architecture]).for_each(clean);
    }
}
