//! What a simulated machine claims about itself.

use super::observation::HostFacts;
use crate::app::run::simulator::world::World;
use crate::counter::clocksource::Clocksource;
use crate::counter::units::Nanos;

pub fn facts(world: &World, now: Nanos) -> HostFacts {
    let scenario = &world.scenario;
    let architecture = match scenario.clocksource {
        Clocksource::ArchSysCounter => "aarch64",
        Clocksource::Timebase => "powerpc64",
        _ => "x86_64",
    };
    let hypervisor = scenario.hypervisor.as_deref().or(match scenario.clocksource {
        Clocksource::KvmClock => Some("KVM"),
        Clocksource::Xen => Some("Xen"),
        _ => None,
    });
    let paravirtual = match hypervisor.map(str::to_lowercase).as_deref() {
        Some("kvm") => Some(Clocksource::KvmClock),
        Some("xen") => Some(Clocksource::Xen),
        _ => None,
    };
    let on_x86 = paravirtual.into_iter().chain([Clocksource::Tsc, Clocksource::Hpet, Clocksource::AcpiPm]);
    let others = on_x86.filter(|other| architecture == "x86_64" && *other != scenario.clocksource);
    HostFacts {
        architecture: architecture.into(),
        cpu_model: Some("Simulated CPU".into()),
        virtual_machine: hypervisor.is_some(),
        hypervisor: hypervisor.map(str::to_owned),
        invariant: Some(true),
        topology: scenario.topology(),
        available_clocksources: [scenario.clocksource.clone()].into_iter().chain(others).collect(),
        clocksource: Some(world.clocksource(now).clone()),
        claimed_hz: vec![("firmware".into(), scenario.hz as f64)],
        time_daemons: Vec::from_iter(scenario.time_daemon()),
        reference_step: Some(1),
        ..HostFacts::default()
    }
}
