//! The log of a running machine, whose own facts outrank it. Saved logs are tested through the program.

use super::findings::Boot;
use crate::app::host::observation::HostFacts;
use crate::app::run::observation::ObservationKind;
use crate::app::run::settings::Provenance;
use crate::app::run::source::Fixed;
use crate::app::run::tests::*;

fn running(clocksource: &str, parameter: &str, log: &[&str]) -> Snapshot {
    let facts = HostFacts {
        kernel: Some("4.18.0-553.el8.x86_64".into()),
        clocksource: Some(clocksource.into()),
        boot_parameters: vec![parameter.into()],
        kernel_log: Some(log.iter().map(|&line| line.into()).collect()),
        ..HostFacts::default()
    };
    let source = Box::new(Fixed(vec![ObservationKind::Host(Box::new(facts))]));
    Engine::new(source, Settings::new(Scope::Host), Provenance::default()).run(|_| true).unwrap()
}

#[test]
fn a_demotion_is_worded_for_the_running_kernel() {
    let slow_read = "clocksource: timekeeping watchdog on CPU1: hpet read-back delay of 70000ns, attempt 4";
    let snapshot = running("hpet", "clocksource=tsc", &[slow_read]);
    let text = &wording::findings(&snapshot)[0];
    assert!(text.evidence.contains("now on hpet") && text.advice.contains("tsc=reliable"), "{text:?}");
    assert!(!text.advice.contains("that machine"), "{text:?}");
}

#[test]
fn only_a_parameter_that_names_the_clocksource_in_use_chose_it() {
    let chosen = |parameter| Boot::latest(&running("hpet", parameter, &[])).choosing_parameter();
    assert_eq!(["clocksource=tsc", "clocksource=hpet"].map(chosen), [None, Some("clocksource=hpet".into())]);
}

#[test]
fn a_wrong_frequency_counts_only_while_the_counter_is_in_use() {
    let log = ["tsc: Detected 2000.000 MHz processor", "tsc: TSC freq recalibrated by [HPET]: 2050.000 MHz"];
    let is_wrong_on = |clocksource| {
        running(clocksource, "tsc=recalibrate", &log)
            .findings
            .iter()
            .any(|found| found.id() == FindingId::WrongRate)
    };
    assert_eq!(["tsc", "hpet"].map(is_wrong_on), [true, false]);
}
