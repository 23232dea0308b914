//! Witnesses that are wrong, clocks that are steered, and what is advised. Each kind of case has two sets of numbers.

use crate::app::base::words::FindingText;
use crate::app::host::daemon::TimeDaemon;
use crate::app::run::observation::{Observation, ObservationKind};
use crate::app::run::tests::*;
use crate::app::true_time::evidence::Witnesses;
use crate::app::true_time::findings::estimate::WitnessEstimate;
use crate::app::true_time::model::WitnessModel;
use crate::app::true_time::observation::{
    Failure, Response, Tracking, WitnessId, WitnessKind, WitnessReport,
};
use crate::counter::clocksource::Clocksource;
use crate::counter::units::SECOND;

/// `witnesses` are parted by commas.
pub fn heard_by(witnesses: &str, faults: &str) -> Scenario {
    let mut witnesses: Vec<WitnessModel> = witnesses.split(',').map(|one| one.parse().unwrap()).collect();
    witnesses.sort_by_key(|one| one.kind);
    Scenario { witnesses, duration: 10 * SECOND, ..machine("0", faults) }
}

fn in_guest(hypervisor: &str, scenario: Scenario) -> Snapshot {
    check(&Scenario { hypervisor: Some(hypervisor.into()), ..scenario })
}

fn detail(snapshot: &Snapshot, id: &str) -> String {
    wording::answers(snapshot).into_iter().find(|answer| answer.id == id).unwrap().detail
}

fn text(snapshot: &Snapshot, id: FindingId) -> FindingText {
    wording::findings(snapshot)
        .into_iter()
        .find(|text| text.id == id)
        .unwrap_or_else(|| panic!("{}", charges(snapshot)))
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in: {text}");
}

#[test]
fn each_set_of_witnesses_gives_its_findings_and_its_answer() {
    let (yes, no, disagree) = (Some(true), Some(false), "witnesses-disagree");
    let cases = [
        ("ntp jitter=200us dispersion=10ms", "", "", None, "only known to be"),
        ("ntp jitter=9ms dispersion=9ms", "", "", None, "only known to be"),
        ("ntp jitter=2ms dispersion=10ms", "all:wall-offset=-1h", "wrong-time", no, "behind"),
        ("ntp jitter=30ms dispersion=40ms", "all:wall-offset=400ms", "wrong-time", no, "ahead"),
        ("ntp jitter=300ms", "", "", None, "is unsteady"),
        ("ntp free-running rate=5000ppm", "", "", None, "only its own clock"),
        ("ntp free-running offset=-2h,rtc", "", "", yes, "by the RTC"),
        ("ntp own-clock", "", "", None, "only its own clock"),
        ("ntp own-clock", "all:miscalibrated=3%", "", None, "only its own clock"),
        ("ntp rate=3000ppm,ntp rate=-3000ppm", "", disagree, None, "contradict each other"),
        ("ntp,ntp rate=1%", "", disagree, None, "contradict each other"),
        ("ntp,ntp offset=-460ms", "", disagree, None, "contradict each other"),
        ("ntp,ntp offset=37s", "", disagree, None, "contradict each other"),
        ("ntp offset=500ms,ntp,ntp", "", disagree, yes, "wall time is within"),
        ("ntp,ntp offset=8s,chrony", "all:wall-offset=8s", "wrong-time; witnesses-disagree", no, "8 s ahead"),
        ("ptp rate=60%,rtc", "", disagree, yes, "by the RTC"),
        ("ptp rate=-2%,chrony", "", disagree, yes, "by chronyd"),
        ("ptp rate=60%", "", "", None, "may be the one that is wrong"),
        ("ptp rate=60% named", "", "wrong-rate", no, "37.5% slow"),
        ("rtc,ntp,chrony,ptp", "all:slew=4%", "wrong-rate; wrong-time; clock-rates-differ", no, "4% fast"),
        ("rtc", "all:slew=-0.3%", "wrong-rate; clock-rates-differ", no, "slow"),
        ("chrony", "all:miscalibrated=400ppm all:slew=400ppm", "wrong-rate", no, "fast"),
        (
            "chrony",
            "all:miscalibrated=2% all:slew=-2%",
            "wrong-rate; clock-rates-differ",
            yes,
            "daemon's correction",
        ),
        ("rtc,ntp,chrony,ptp", "all:wall-offset=999ms", "wrong-time", no, "999 ms ahead"),
        ("ntp", "all:wall-offset=-110ms", "wrong-time", no, "110 ms behind"),
        ("rtc", "all:wall-offset=-97min", "wrong-time", no, "behind"),
        ("rtc", "all:wall-offset=75s", "wrong-time", no, "ahead"),
        ("rtc", "all:wall-offset=50s", "", yes, "add --ntp"),
        ("rtc offset=345min", "", "", yes, "add --ntp"),
        ("rtc offset=-8h", "", "", yes, "add --ntp"),
        ("rtc offset=-9y", "", "", yes, "add --ntp"),
        ("rtc offset=20min,ntp", "", "", yes, "wall time is within"),
        ("rtc", "all:miscalibrated=-50%", "wrong-rate", no, "50% slow"),
    ];
    assert_none_wrong(cases.into_iter().filter_map(|(witnesses, faults, charged, answer, says)| {
        let snapshot = check(&heard_by(witnesses, faults));
        let found = (charges(&snapshot), snapshot.true_time.yes(), detail(&snapshot, "true-time"));
        let is_right = found.0 == charged && found.1 == answer && found.2.contains(says);
        (!is_right || snapshot.verdict == Verdict::Fail)
            .then(|| format!("{witnesses} with {faults}: {found:?}"))
    }));
}

#[test]
fn a_conflict_gives_its_size_and_names_the_likely_culprit() {
    let conflict = |witnesses| text(&check(&heard_by(witnesses, "")), FindingId::WitnessesDisagree);
    for (witnesses, apart) in [("ntp,ntp offset=-460ms", 460e6), ("chrony,ntp offset=800ms", 800e6)] {
        let found = conflict(witnesses);
        assert_says(&found.cause, "leap second");
        assert!((apart - 20e6..=apart).contains(&found.figures["apart_ns"]), "{found:?}");
    }
    assert!(!conflict("ntp,ntp offset=1h").cause.contains("leap"));
    assert!(
        (5_000.0..=6_000.0).contains(&conflict("ntp rate=3000ppm,ntp rate=-3000ppm").figures["apart_ppm"])
    );
    assert_says(&conflict("ntp,ntp offset=2s,ntp").cause, "likely with the NTP server (simulated-2)");
    for witnesses in ["ptp rate=60%,rtc", "ptp rate=-0.5%,ntp"] {
        assert_says(&conflict(witnesses).cause, "likely with the PTP clock");
    }
}

#[test]
fn a_short_check_asks_the_rtc_about_a_card_that_is_far_off() {
    let snapshot = check(&Scenario { duration: CHECK_DURATION, ..heard_by("ptp rate=60%,rtc", "") });
    assert_eq!(charges(&snapshot), "witnesses-disagree");
}

#[test]
fn the_rtc_shows_that_a_guests_host_slept() {
    // In the last, it sleeps during the run: all that is outside the guest leaps.
    for faults in ["all:wall-offset=-97min", "all:wall-offset=-3d", "all:rtc-step=44min@4s"] {
        let snapshot = in_guest("QEMU", heard_by("rtc", faults));
        assert_says(&text(&snapshot, FindingId::WrongTime).cause, "restored from a snapshot");
    }
}

#[test]
fn an_error_that_equals_a_step_is_laid_to_the_guests_tools() {
    for (hypervisor, step, tools) in
        [("VMware", "-2210s", "VMware Tools"), ("VirtualBox", "700ms", "VBoxService")]
    {
        let snapshot = in_guest(hypervisor, heard_by("ntp", &format!("all:wall-step={step}@2s")));
        let cause = text(&snapshot, FindingId::WrongTime).cause;
        assert!(cause.contains("equals the step") && cause.contains(tools), "{cause}");
    }
    let other_step = in_guest("VMware", heard_by("ntp", "all:wall-offset=9s all:wall-step=2s@2s"));
    assert!(!text(&other_step, FindingId::WrongTime).cause.contains("equals"));
}

#[test]
fn advice_names_the_daemon_that_runs() {
    for (daemon, command) in
        [(TimeDaemon::SystemdTimesyncd, "timedatectl timesync-status"), (TimeDaemon::Ntpd, "ntpq -p")]
    {
        let snapshot = check(&Scenario { daemon: Some(daemon), ..heard_by("ntp", "all:wall-offset=3s") });
        let found = text(&snapshot, FindingId::WrongTime);
        assert!(found.advice.contains(command) && !found.advice.contains("chrony"), "{found:?}");
        assert_says(&found.cause, daemon.name());
    }
}

#[test]
fn a_daemon_that_slews_an_offset_out_is_no_wrong_rate() {
    for (daemon, slew) in [(TimeDaemon::SystemdTimesyncd, "625ppm"), (TimeDaemon::Ntpd, "-3000ppm@4s")] {
        let snapshot =
            check(&Scenario { daemon: Some(daemon), ..heard_by("chrony", &format!("all:slew={slew}")) });
        assert!(snapshot.true_time.findings.is_empty() && snapshot.true_time.yes().is_none(), "{slew}");
        assert_says(&detail(&snapshot, "true-time"), "slewed");
        let found = text(&snapshot, FindingId::ClockRatesDiffer);
        assert!(
            snapshot.verdict == Verdict::Pass
                && found.cause.contains(daemon.name())
                && !found.advice.contains("chronyc"),
            "{found:?}"
        );
    }
}

#[test]
fn hyper_v_gives_the_time_at_once_and_no_rate_from_between_its_samples() {
    let wrong = in_guest("HyperV", heard_by("ptp", "all:miscalibrated=0.3%"));
    assert!(wrong.true_time.yes().is_none() && wrong.true_time.witnesses[0].offset.is_some());
    assert_eq!(charges(&in_guest("HyperV", heard_by("ptp", "all:wall-offset=2s"))), "wrong-time");
    let sound = in_guest("HyperV", Scenario { duration: 65 * SECOND, ..heard_by("ptp", "") });
    assert_eq!(sound.true_time.yes(), Some(true));
}

#[test]
fn the_answer_on_order_names_its_clock() {
    for step in ["-400ms", "-3s"] {
        let faults = format!("all:wall-step={step}@100ms");
        let snapshot = check(&Scenario { clocksource: Clocksource::KvmClock, ..machine("0-1", &faults) });
        let detail = detail(&snapshot, "ordered-clock");
        assert!(detail.starts_with("MONOTONIC") && detail.contains("REALTIME was set"), "{detail}");
    }
}

#[test]
fn a_chronyd_that_takes_no_commands_is_missed_only_if_it_was_named_or_has_replied() {
    let is_absent = |responses: &[Response], is_named| {
        let (mut evidence, witness) =
            (Witnesses::default(), WitnessId { kind: WitnessKind::Chrony, address: String::new() });
        for &response in responses {
            let seen =
                ObservationKind::Witness(WitnessReport { witness: witness.clone(), response, is_named });
            evidence.observe(&Observation { at: 0, seen });
        }
        WitnessEstimate::of(&witness, &evidence.by_id[&witness], 0, false).is_absent
    };
    let [refused, silent, unsynchronised] =
        [Failure::Refused, Failure::Silent, Failure::Unsynchronised].map(Response::Failed);
    assert!(is_absent(&[refused; 3], false) && is_absent(&[silent], false));
    assert!(!is_absent(&[refused], true) && !is_absent(&[unsynchronised], false));
    assert!(!is_absent(&[Response::Tracking(Tracking::default()), refused], false));
}

#[test]
fn clocks_that_are_off_by_a_factor_have_a_wrong_rate() {
    for (witness, ppm) in
        [("rtc", -997e3), ("rtc", -900e3), ("rtc", 9e6), ("rtc", 99e6), ("ntp", -997e3), ("ntp", 9e6)]
    {
        let scenario = heard_by(witness, &format!("all:miscalibrated={ppm}ppm"));
        let figures = text(&check(&scenario), FindingId::WrongRate).figures;
        assert!(
            (figures["rate_low_ppm"]..=figures["rate_high_ppm"]).contains(&ppm),
            "{witness} {ppm}: {figures:?}"
        );
    }
}

#[test]
fn a_faulty_counter_is_mended_first_and_one_blip_changes_no_clocksource() {
    let advice = |faults| wording::findings(&check(&machine("0-3", faults))).remove(0).advice;
    for lasting in ["3:offset=-900ns", "2-3:offset=40us"].map(advice) {
        assert!(lasting.starts_with("To mend it") && lasting.contains("The price is"), "{lasting}");
    }
    for blip in
        ["1:offset=50us@100ms 1:offset=-50us@200ms", "2:offset=3ms@80ms 2:offset=-3ms@220ms"].map(advice)
    {
        assert!(!blip.contains("hpet"), "{blip}");
    }
}
