//! Simulated witnesses, each judged against the truth that was planted.

mod oracle;
mod unsound;

use fastrand::Rng;

use super::findings::estimate::Remark;
use super::observation::WitnessKind::{self, Chrony, Ntp, Ptp, Rtc};
use crate::app::report::Report;
use crate::app::run::tests::*;
use crate::counter::clocksource::Clocksource;
use crate::counter::interval::RealInterval;
use crate::counter::methods::CalibrationMethod;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::Nanos;
use crate::counter::units::{MILLISECOND, SECOND};

fn witnessed(witnesses: &[WitnessKind], faults: &str, duration: Nanos) -> Scenario {
    Scenario {
        witnesses: witnesses.iter().map(|&kind| kind.into()).collect(),
        duration,
        ..machine("0", faults)
    }
}

/// Evenly spread over the orders of magnitude, and of either sign.
fn size(random: &mut Rng, least: f64, most: f64) -> f64 {
    (least * (most / least).powf(random.f64())).round() * if random.bool() { 1.0 } else { -1.0 }
}

/// Asks the witnesses for `duration`, with few probes beside them.
fn hear(scenario: &Scenario) -> Snapshot {
    let (method, reference) = (CalibrationMethod::Median, SystemClock::MonotonicRaw);
    start(
        scenario,
        Plan::Calibrate { method, reference, duration: scenario.duration, samples: 8 },
        Scope::Host,
    )
    .run(|_| true)
    .unwrap()
}

#[test]
fn every_interval_holds_the_truth_whatever_the_delays_and_whenever_the_rtc_is_set() {
    let mut rates_given = 0;
    assert_none_wrong(rounds(2_000).filter_map(|seed| {
        let mut random = Rng::with_seed(seed);
        let ppm = if random.bool() { size(&mut random, 1.0, 3e5) } else { 0.0 };
        let (offset, duration) = (size(&mut random, 1e3, 1e14), random.i64(4 * SECOND..12 * SECOND));
        let (step, step_at) = (size(&mut random, 1e3, 1e13), random.i64(0..duration));
        let faults = format!(
            "all:miscalibrated={ppm}ppm all:wall-offset={offset}ns all:rtc-step={step}ns@{step_at}ns"
        );
        // A PTP clock is read hundreds of times, so only some machines have one.
        let kinds = if seed % 10 == 0 { &[Rtc, Ntp, Chrony, Ptp][..] } else { &[Rtc, Ntp, Chrony] };
        let clocksource = if random.bool() { Clocksource::Tsc } else { Clocksource::KvmClock };
        let snapshot = hear(&Scenario { seed, clocksource, ..witnessed(kinds, &faults, duration) });

        // Wall time drifts on, and an offset is that of a reply in the last few seconds.
        let offset_at = |time: Nanos| RealInterval::around(offset + time as f64 * ppm / 1e6, 0.0);
        let offsets = offset_at(snapshot.now).hull(offset_at(snapshot.now - 4 * SECOND));
        let witnesses = &snapshot.true_time.witnesses;
        rates_given += witnesses.iter().filter(|one| one.id.kind == Rtc && one.rate.is_some()).count();
        let wrong = witnesses.iter().find(|one| {
            let rates = one.history.iter().map(|point| point.rate);
            let must_tell = matches!(one.id.kind, Ntp | Chrony);
            // A remote server gives its fifth reply after 9.2 s.
            let is_rate_due = one.id.kind == Chrony || snapshot.now > 9_300 * MILLISECOND;
            rates.into_iter().any(|rate| !rate.overlaps(RealInterval::around(ppm, 0.0)))
                || one.offset.is_some_and(|bounds| !bounds.overlaps(offsets))
                || (must_tell && (one.offset.is_none() || (one.rate.is_none() && is_rate_due)))
        });
        let found = snapshot.findings.iter().any(|finding| finding.id() == FindingId::WrongRate);
        let is_misjudged = (found && ppm.abs() <= 500.0) || (!found && ppm.abs() > 600.0);
        (wrong.is_some() || is_misjudged).then(|| format!("seed {seed}, {faults}: {wrong:?}"))
    }));
    assert!(rates_given as u64 > rounds(2_000).end * 3 / 4, "{rates_given}");
}

#[test]
fn an_rtc_that_is_set_again_and_again_proves_no_error() {
    assert_none_wrong(rounds(300).filter_map(|seed| {
        let mut random = Rng::with_seed(seed);
        let step = |_| format!("all:rtc-step={}ns@{}ms ", size(&mut random, 1e6, 1e10), random.u32(..8_000));
        let faults: String = (0..2 + seed % 3).map(step).collect();
        let snapshot = hear(&Scenario { seed, ..witnessed(&[Rtc], &faults, 8 * SECOND) });
        (snapshot.verdict != Verdict::Pass).then(|| format!("seed {seed}, {faults}"))
    }));
}

#[test]
fn the_severity_follows_from_who_says_so() {
    for (witnesses, faults, verdict, charged, yes) in [
        (&[][..], "all:miscalibrated=4% all:wall-offset=3s", Verdict::Pass, "", None),
        (&[Rtc], "", Verdict::Pass, "", Some(true)),
        (&[Rtc], "all:wall-offset=3s", Verdict::Pass, "", Some(true)),
        (&[Rtc], "all:miscalibrated=4%", Verdict::Warn, "wrong-rate", Some(false)),
        (&[Ptp], "all:miscalibrated=-900ppm", Verdict::Pass, "", None),
        (&[Rtc, Ptp], "all:miscalibrated=-0.25%", Verdict::Fail, "wrong-rate", Some(false)),
        (&[Ntp], "all:miscalibrated=0.25%", Verdict::Fail, "wrong-rate", Some(false)),
        (&[Chrony], "all:miscalibrated=520ppm", Verdict::Fail, "wrong-rate", Some(false)),
        (&[Chrony], "all:miscalibrated=470ppm all:wall-offset=90ms", Verdict::Pass, "", Some(true)),
        (&[Chrony], "all:wall-offset=-3s", Verdict::Warn, "wrong-time", Some(false)),
        (&[Ntp], "all:wall-offset=3s", Verdict::Warn, "wrong-time", Some(false)),
    ] {
        let snapshot = check(&witnessed(witnesses, faults, 5 * SECOND));
        let found = (snapshot.verdict, charges(&snapshot), snapshot.true_time.yes());
        assert_eq!(found, (verdict, charged.into(), yes), "{witnesses:?} {faults}");
        assert!(!wording::answers(&snapshot)[0].detail.contains("pin the thread"));
    }
}

#[test]
fn a_rate_that_held_for_part_of_the_run_is_no_yes() {
    let for_a_while = "all:miscalibrated=1%@30s all:miscalibrated=-1%@40s";
    for (clocksource, faults, yes, detail) in [
        (Clocksource::Tsc, for_a_while, None, "made from a faulty counter"),
        (Clocksource::Hpet, "all:miscalibrated=1%@30s", None, "not all its readings fit"),
        (Clocksource::Hpet, "0:offset=1ms@30s", Some(true), "the rate is within"),
    ] {
        let snapshot = check(&Scenario { clocksource, ..witnessed(&[Ntp], faults, 70 * SECOND) });
        let answer = wording::answers(&snapshot).into_iter().find(|answer| answer.id == "true-time").unwrap();
        assert!(answer.yes == yes && answer.detail.contains(detail), "{faults}: {}", answer.detail);
    }
}

#[test]
fn a_short_check_goes_on_for_the_rtc_only_when_something_looks_wrong() {
    let healthy = check(&witnessed(&[Rtc], "", CHECK_DURATION));
    assert!(healthy.now < CHECK_DURATION + 20 * MILLISECOND && healthy.true_time.yes().is_none());
    let answer = wording::answers(&healthy).into_iter().find(|answer| answer.id == "true-time").unwrap();
    assert!(answer.detail.contains("`clockscope check --duration 10s`"), "{}", answer.detail);

    let wrong = check(&witnessed(&[Rtc], "all:miscalibrated=4%", CHECK_DURATION));
    assert!(charges(&wrong) == "wrong-rate" && wrong.now < 6 * SECOND, "{}", wrong.now);
    assert!(check(&witnessed(&[], "all:miscalibrated=4%", CHECK_DURATION)).now < SECOND);
}

#[test]
fn a_step_of_wall_time_counts_before_the_server_is_asked_again() {
    let snapshot = check(&witnessed(&[Ntp], "all:wall-step=3s@19900ms", 20 * SECOND));
    let offset = snapshot.true_time.witnesses[0].offset.unwrap();
    assert!(offset.overlaps(RealInterval::around(3e9, 0.0)) && offset.width() < 5e6, "{offset:?}");
    finding(&snapshot, FindingId::WrongTime);
}

#[test]
fn a_time_that_was_wrong_stays_found_and_a_suspend_is_no_step() {
    let put_right = check(&witnessed(&[Ntp], "all:wall-offset=3s all:wall-step=-3s@4s", 9 * SECOND));
    let text =
        wording::findings(&put_right).into_iter().find(|text| text.id == FindingId::WrongTime).unwrap();
    assert!(
        text.summary.starts_with("Wall time was 3 s ahead") && text.evidence.contains("now within"),
        "{text:?}"
    );

    let slept = check(&witnessed(&WitnessKind::CLOCKS, "all:suspend=30min@5100ms", 12 * SECOND));
    assert_eq!((slept.verdict, slept.true_time.yes()), (Verdict::Pass, Some(true)));
    let mut remarks = slept.true_time.witnesses.iter().flat_map(|one| &one.remarks);
    assert!(!remarks.any(|remark| matches!(remark, Remark::Stepped { .. } | Remark::Erratic)));
}

#[test]
fn a_calibration_against_a_witness_gives_the_true_frequency_or_is_inconclusive() {
    let calibrate = |witnesses: &[WitnessKind], reference| {
        let scenario = witnessed(witnesses, "all:miscalibrated=400ppm", 0);
        let (method, duration) = (CalibrationMethod::Fit, 5 * SECOND);
        let plan = Plan::Calibrate { method, reference: SystemClock::MonotonicRaw, duration, samples: 48 };
        let settings = Settings { calibration_witness: Some(reference), ..Settings::new(Scope::Calibration) };
        let origin = Origin::Simulated { selection: Selection::Usual, scenario };
        Report::of(&Engine::start(&origin, plan, settings).unwrap().run(|_| true).unwrap())
    };
    for kind in WitnessKind::CLOCKS {
        let found = calibrate(&WitnessKind::CLOCKS, kind).calibration.unwrap();
        assert!(
            (found.hz / 2e9 - 1.0).abs() * 1e9 < found.error_ppb && found.error_ppb < 350_000.0,
            "{found:?}"
        );
        assert_eq!((found.reference.as_str(), found.circular), (kind.name(), Some(false)));
    }
    let without = calibrate(&[Rtc], Chrony);
    assert_eq!((without.verdict, without.calibration), (Verdict::Inconclusive, None));
}

#[test]
fn a_limit_on_the_time_is_kept_passed_or_inconclusive() {
    for (witnesses, clocksource, limit, charged) in [
        (&[Ntp][..], Clocksource::Tsc, 60 * MILLISECOND, ""),
        (&[Ntp], Clocksource::Tsc, 40 * MILLISECOND, "over-limit"),
        (&[Chrony], Clocksource::Tsc, 40 * MILLISECOND, "over-limit"),
        (&[Ntp], Clocksource::Tsc, 50 * MILLISECOND, "too-little-evidence"),
        (&[], Clocksource::Tsc, SECOND, "too-little-evidence"),
        // The hypervisor's clock is a local one, and states no error.
        (&[Rtc, Ptp], Clocksource::KvmClock, 40 * MILLISECOND, "too-little-evidence"),
    ] {
        let scenario =
            Scenario { clocksource, ..witnessed(witnesses, "all:wall-offset=-50ms", CHECK_DURATION) };
        let mut settings = Settings::new(Scope::Everything);
        settings.limits.max_time_error = Some(limit);
        let (origin, plan) = (
            Origin::Simulated { selection: Selection::Usual, scenario },
            Plan::Check { duration: CHECK_DURATION },
        );
        let snapshot = Engine::start(&origin, plan, settings).unwrap().run(|_| true).unwrap();
        assert_eq!(charges(&snapshot), charged, "{witnesses:?} {limit}");
        assert_eq!(snapshot.true_time.yes() == Some(false), charged == "over-limit");
    }
}

#[test]
fn a_step_of_wall_time_is_not_added_to_a_reply_of_chronyd_that_holds_it_already() {
    for at in (1_900..2_100).step_by(10) {
        let scenario =
            witnessed(&[Chrony], &format!("all:wall-step=70ms@{at}ms"), at * MILLISECOND + SECOND / 3);
        assert_eq!(charges(&check(&scenario)), "", "at {at} ms");
    }
}
