//! What the processor says of itself and its counter.

#[cfg(any(test, not(target_arch = "x86_64")))]
mod guest;

use std::io::{BufRead, BufReader};

use crate::app::host::observation::HostFacts;
use crate::input::text;

/// The first value of a key in /proc/cpuinfo. The file is long on a large machine, so it is read no further than needed.
pub fn cpuinfo(key: &str) -> Option<String> {
    BufReader::new(std::fs::File::open("/proc/cpuinfo").ok()?).lines().map_while(Result::ok).find_map(
        |line| {
            let (name, value) = line.split_once(':')?;
            (name.trim() == key).then(|| text::printable(value.trim()))
        },
    )
}

#[cfg(target_arch = "x86_64")]
pub fn facts() -> HostFacts {
    use raw_cpuid::{CpuId, Hypervisor};

    let cpuid = CpuId::new();
    let hypervisor = cpuid.get_hypervisor_info();
    let hypervisor_name = hypervisor.as_ref().map(|info| match info.identify() {
        Hypervisor::Unknown(b, c, d) => {
            text::printable(&String::from_utf8_lossy([b, c, d].map(u32::to_le_bytes).as_flattened()))
        }
        known => format!("{known:?}"),
    });
    let claims = [
        ("CPUID crystal ratio", cpuid.get_tsc_info().and_then(|info| info.tsc_frequency())),
        (
            "CPUID base frequency",
            cpuid
                .get_processor_frequency_info()
                .map(|info| u64::from(info.processor_base_frequency()) * 1_000_000),
        ),
        (
            "hypervisor",
            hypervisor.as_ref().and_then(|info| info.tsc_frequency()).map(|khz| u64::from(khz) * 1_000),
        ),
    ];
    let flags = cpuinfo("flags").unwrap_or_default();
    let concerns_counter =
        |flag: &&str| flag.split('_').any(|part| part == "tsc") || matches!(*flag, "rdtscp" | "art");
    HostFacts {
        cpu_model: cpuid.get_processor_brand_string().map(|brand| text::printable(brand.as_str().trim())),
        virtual_machine: cpuid.get_feature_info().is_some_and(|features| features.has_hypervisor()),
        hypervisor: hypervisor_name,
        invariant: Some(cpuid.get_advanced_power_mgmt_info().is_some_and(|power| power.has_invariant_tsc())),
        counter_flags: flags.split(' ').filter(concerns_counter).map(str::to_owned).collect(),
        claimed_hz: claims
            .into_iter()
            .filter_map(|(source, hz)| Some((source.into(), hz.filter(|&hz| hz > 0)? as f64)))
            .collect(),
        ..HostFacts::default()
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub fn facts() -> HostFacts {
    #[cfg(target_arch = "aarch64")]
    let (cpu_model, claimant, nominal_hz) = (
        cpuinfo("CPU implementer")
            .zip(cpuinfo("CPU part"))
            .map(|(maker, part)| format!("Arm implementer {maker} part {part}")),
        "cntfrq_el0",
        Some(crate::counter::sys::counter::nominal_hz()),
    );
    #[cfg(target_arch = "powerpc64")]
    let (cpu_model, claimant, nominal_hz) =
        (cpuinfo("cpu"), "firmware", cpuinfo("timebase").and_then(|hz| hz.parse::<u64>().ok()));

    let read = |path: &str| Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned());
    let guest = guest::detect(read, cpuinfo);
    HostFacts {
        cpu_model,
        virtual_machine: guest.is_some(),
        hypervisor: guest.and_then(|guest| guest.hypervisor).map(str::to_owned),
        // Both architectures require a constant rate.
        invariant: Some(true),
        claimed_hz: nominal_hz
            .filter(|&hz| hz > 0)
            .map(|hz| (claimant.into(), hz as f64))
            .into_iter()
            .collect(),
        ..HostFacts::default()
    }
}
