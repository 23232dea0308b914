//! Advice and causes fit the architecture, the hypervisor and the clocksource.

use crate::app::run::answers::Question;
use crate::app::run::tests::*;

const FAULTS: [&str; 8] = [
    "1:offset=5us",
    "1:drift=100ppm",
    "1:stuck",
    "1:offset=-1s@100ms",
    "1:glitch=-9us/1ms",
    "1:scaling=0.5",
    "all:miscalibrated=1%@100ms",
    "all:monotonic-step=-1s@100ms",
];

fn on(clocksource: &str, hypervisor: Option<&str>, fault: &str) -> Snapshot {
    check(&Scenario {
        clocksource: clocksource.into(),
        hypervisor: hypervisor.map(str::to_owned),
        ..machine("0-3", fault)
    })
}

fn is_in_order(snapshot: &Snapshot) -> Option<bool> {
    snapshot.answers.iter().find(|answer| answer.question == Question::OrderedClock).unwrap().reply.yes()
}

#[test]
fn a_clock_that_shares_the_shift_is_not_recommended_until_its_source_changes() {
    for (hypervisor, better) in [(None, "hpet"), (Some("KVM"), "kvm-clock")] {
        let snapshot = on("tsc", hypervisor, FAULTS[0]);
        let advice = &wording::findings(&snapshot)[0].advice;
        assert!(
            advice.contains("shares the fault") && advice.contains(&format!("first (echo {better} |")),
            "{advice}"
        );
        assert_eq!(is_in_order(&snapshot), Some(false));
    }
    let snapshot = on("kvm-clock", None, FAULTS[0]);
    assert!(wording::findings(&snapshot)[0].advice.starts_with("Use clock_gettime"));
    assert_eq!(is_in_order(&snapshot), Some(true));
}

#[test]
fn arm_and_power_get_nothing_from_x86() {
    for (clocksource, hypervisor) in
        [("arch_sys_counter", None), ("arch_sys_counter", Some("KVM")), ("timebase", None)]
    {
        for fault in FAULTS {
            let findings = wording::findings(&on(clocksource, hypervisor, fault));
            let words = findings
                .iter()
                .flat_map(|finding| finding.parts())
                .map(|(_, text)| text.to_lowercase())
                .collect::<String>();
            assert_eq!(findings[0].severity, Severity::Fail, "{fault}");
            assert!(
                !["tsc", "hpet", "cstate", "kvm-clock", "cpuid"].iter().any(|x86| words.contains(x86)),
                "{words}"
            );
        }
    }
}

#[test]
fn a_guest_is_not_told_to_update_its_firmware() {
    for fault in FAULTS {
        let finding = &wording::findings(&on("tsc", Some("KVM"), fault))[0];
        assert!(
            !format!("{} {}", finding.cause, finding.advice).to_lowercase().contains("firmware"),
            "{finding:?}"
        );
    }
}
