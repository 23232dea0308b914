//! Machines whose system clocks are at fault, or share a counter's fault, and runs with several faults at once.

use super::*;
use crate::app::base::words::FindingText;
use crate::app::run::answers::Question;
use crate::app::run::events::Happening;
use crate::app::run::plan::{LONG_SIMULATION_PERIOD, WATCH_PERIOD};
use crate::app::watch::news::NewsItem;
use crate::app::watch::watcher::Watch;
use crate::counter::units::{MINUTE, Nanos, SECOND};

fn on(clocksource: &str, cpus: &str, duration: Nanos, faults: &str) -> Scenario {
    Scenario { clocksource: clocksource.into(), duration, ..machine(cpus, faults) }
}

fn text(snapshot: &Snapshot, id: FindingId) -> FindingText {
    wording::findings::text(snapshot, finding(snapshot, id))
}

#[track_caller]
fn assert_bounds_hold(found: &FindingText, unit: &str, truth: f64) {
    let [low, high] = ["low", "high"].map(|end| found.figures[&format!("{end}_{unit}")]);
    assert!((low..=high).contains(&truth) && high - low < truth.abs(), "{truth} {found:?}");
}

fn in_order(snapshot: &Snapshot) -> Option<bool> {
    snapshot.answers.iter().find(|answer| answer.question == Question::OrderedClock).unwrap().reply.yes()
}

/// The lines about counters, and the last snapshot.
fn watch(scenario: &Scenario) -> (Vec<NewsItem>, Snapshot) {
    let plan = Plan::Watch { duration: Some(scenario.duration), period: WATCH_PERIOD };
    let mut engine = start(scenario, plan, Scope::Everything);
    let (mut watch, mut told) = (Watch::new(&mut engine), Vec::new());
    while let Some(look) = watch.next_look(|| true).unwrap() {
        told.extend(look.news);
    }
    let last = watch.last_look(false);
    told.extend(last.news);
    told.retain(|item| {
        item.event.severity == Severity::Fail && item.event.id != Some(FindingId::ClockBackwards)
    });
    (told, last.snapshot)
}

#[test]
fn a_shift_that_the_system_clock_shares_is_a_shift_and_no_more() {
    for (cpus, cpu, ms) in [
        ("0-1", 1, -5_000),
        ("0-1", 1, 5_000),
        ("0-3", 0, -40),
        ("0-3", 0, 7_000),
        ("0-15", 9, -2),
        ("0-2", 2, 3),
    ] {
        let snapshot = check(&on("tsc", cpus, 3 * SECOND, &format!("{cpu}:offset={ms}ms")));
        assert_eq!(charges(&snapshot), format!("cpu-shift {cpu}"));
        assert_bounds_hold(&text(&snapshot, FindingId::CpuShift), "ns", f64::from(ms) * 1e6);
        assert!(
            snapshot.now < 3 * SECOND + SECOND / 10
                && snapshot.findings.iter().all(|found| found.id() != FindingId::Stall)
        );
    }
}

#[test]
fn a_step_that_the_system_clock_shares_has_its_size_and_its_time() {
    for (cpus, cpu, ms) in [
        ("0-1", 1, -5_000),
        ("0-1", 1, 5_000),
        ("0-1", 0, -800),
        ("0-3", 0, 900),
        ("0-7", 3, -6),
        ("0-2", 1, 1),
    ] {
        let snapshot = check(&on("tsc", cpus, 3 * SECOND, &format!("{cpu}:offset={ms}ms@1500ms")));
        let id = if ms > 0 { FindingId::CounterJump } else { FindingId::CounterBackwards };
        assert_eq!(charges(&snapshot), format!("{} {cpu}", id.name()));
        let found = text(&snapshot, id);
        assert_bounds_hold(&found, "ns", f64::from(ms) * 1e6);
        assert!(
            found.certain
                && (1.4..=1.5).contains(&found.figures["after_s"])
                && (1.5..1.6).contains(&found.figures["at_s"]),
            "{found:?}"
        );
    }
}

#[test]
fn a_system_clock_that_stands_still_is_blamed_and_the_counters_are_not() {
    for clocksource in ["tsc", "kvm-clock"] {
        for (length_ms, at_ms) in [(1_500, 800), (40, 100), (3, 2_010), (600, 2_300)] {
            let snapshot = check(&on(
                clocksource,
                "0-3",
                3 * SECOND,
                &format!("all:clock-freeze={length_ms}ms@{at_ms}ms"),
            ));
            assert_eq!(charges(&snapshot), "clock-stuck", "{length_ms} ms on {clocksource}");
            let least = text(&snapshot, FindingId::ClockStuck).figures["low_ns"];
            assert!(
                (0.99..=1.0).contains(&(least / (f64::from(length_ms) * 1e6)))
                    && in_order(&snapshot) != Some(true),
                "{least}"
            );
        }
        let snapshot = check(&on(clocksource, "0-1", CHECK_DURATION, "all:clock-freeze=1h"));
        assert!(charges(&snapshot) == "clock-stuck" && snapshot.now < SECOND, "{}", charges(&snapshot));
    }
}

#[test]
fn a_change_of_clocksource_is_no_fault_of_the_counters() {
    for (from, to) in [("tsc", "kvm-clock"), ("kvm-clock", "tsc"), ("hpet", "tsc")] {
        for at_us in (0..40).map(|step| 1_000_000 + step * step * 60) {
            let scenario = on(from, "0-1", 2 * SECOND, &format!("all:clocksource={to}@{at_us}us"));
            assert_eq!(charges(&watch(&scenario).1), "clocksource-changed", "{at_us}");
        }
    }
}

#[test]
fn a_step_of_monotonic_is_no_slew() {
    for (duration, fault, words) in [
        (2 * SECOND, "-2ms@1s", "lost 2 ms"),
        (MINUTE, "-200ms@5s", "lost 200 ms"),
        (MINUTE, "-900us@7s", "lost 900 µs"),
    ] {
        let snapshot = check(&on("kvm-clock", "0-3", duration, &format!("all:monotonic-step={fault}")));
        assert_eq!((headline(&snapshot), in_order(&snapshot)), (format!("MONOTONIC {words} at once."), None));
        assert_eq!(charges(&snapshot), "clock-rates-differ");
    }
}

#[test]
fn a_step_of_all_counters_shows_against_a_hypervisors_clock() {
    for (us, id) in [(-900, FindingId::CounterBackwards), (90, FindingId::CounterJump)] {
        let snapshot = check(&on("kvm-clock", "0-3", 2 * SECOND, &format!("all:offset={us}us@1010ms")));
        assert_eq!(charges(&snapshot), format!("{} 0-3", id.name()));
        assert_bounds_hold(&text(&snapshot, id), "ns", f64::from(us) * 1e3);
    }
}

#[test]
fn a_drift_has_its_own_date_and_bounds_that_hold() {
    let snapshot = check(&on("tsc", "0-3", 10 * MINUTE, "1:offset=5ms@10s 2:drift=3ppm@9min"));
    let drift = text(&snapshot, FindingId::CpuDrift);
    assert_eq!(charges(&snapshot), "counter-jump 1; cpu-drift 2");
    assert!(
        (539.0..=540.0).contains(&drift.figures["after_s"])
            && (540.0..541.0).contains(&drift.figures["at_s"]),
        "{drift:?}"
    );
    assert!(!drift.evidence.contains("CPU 1 to"), "{}", drift.evidence);
    for seed in rounds(20).map(|round| 80 + round) {
        for (cpu, ppm) in [(15, -5.0), (0, 2.0)] {
            let scenario =
                Scenario { seed, ..on("tsc", "0-15", 2 * SECOND, &format!("{cpu}:drift={ppm}ppm@805ms")) };
            assert_bounds_hold(&text(&check(&scenario), FindingId::CpuDrift), "ppm", ppm);
        }
    }
}

#[test]
fn a_drift_too_slow_for_the_recent_readings_is_still_one_drift() {
    let snapshot = check(&on("tsc", "0-3", 10 * MINUTE, "2:drift=0.004ppm"));
    assert_eq!(charges(&snapshot), "cpu-drift 2");
    assert_bounds_hold(&text(&snapshot, FindingId::CpuDrift), "ppm", 0.004);
}

#[test]
fn a_watch_names_only_the_cpus_at_fault_in_its_lines_and_in_its_report() {
    for clocksource in ["tsc", "kvm-clock"] {
        for (cpus, seconds, seed, faults, expected) in [
            ("0-11", 20, 1, "4-6:scaling=0.8 2-3:offset=-1494ns@5356ms", &["2-3", "4-6"][..]),
            ("0-8", 20, 2, "0-1:scaling=0.3 7:offset=20us@9s", &["0-1", "7"]),
            ("0-7", 10, 1_254, "5-6:drift=5ppm@1697ms", &["5-6"]),
            ("0-7", 10, 3, "0,3:drift=-40ppm@3s", &["0,3"]),
            ("0-7", 20, 1, "3:offset=-14us 4:offset=900ns@5s", &["3", "4"]),
            ("0-5", 20, 4, "0:offset=3ms 5:offset=-2us@11s", &["0", "5"]),
            ("0-3", 60, 1, "all:suspend=1h@10s 1:offset=50us@10s", &["1"]),
            ("0-6", 20, 5, "all:suspend=1min@3s 0:offset=-7us@3s", &["0"]),
        ] {
            let (lines, snapshot) =
                watch(&Scenario { seed, ..on(clocksource, cpus, seconds * SECOND, faults) });
            let sorted = |mut all: Vec<String>| {
                all.sort();
                all.dedup();
                all
            };
            let found = snapshot.findings.iter().filter(|finding| finding.faults() > 0);
            let context = format!("{faults} on {clocksource}: {}", headline(&snapshot));
            assert_eq!(found.clone().map(Finding::faults).sum::<u64>(), expected.len() as u64, "{context}");
            assert_eq!(
                sorted(found.map(|finding| finding.cpus().to_string()).collect()),
                expected,
                "{context}"
            );
            assert_eq!(
                sorted(lines.iter().map(|line| line.event.cpus.to_string()).collect()),
                expected,
                "{context}"
            );
        }
    }
}

#[test]
fn a_line_that_is_superseded_gets_a_correction() {
    let (lines, snapshot) = watch(&on("tsc", "0-3", 40 * SECOND, "2:offset=5us 2:drift=0.02ppm"));
    assert_eq!(charges(&snapshot), "cpu-drift 2");
    let [first, second] = &lines[..] else { panic!("{lines:#?}") };
    assert!(
        first.event.id == Some(FindingId::CpuShift)
            && matches!(second.event.kind, Happening::Corrected { .. })
    );
    let words = wording::events::event(&snapshot, &second.event);
    assert!(words.starts_with("correction of the line on cpu-shift for CPU 2. CPU 2 runs"), "{words}");
}

#[test]
fn system_clocks_that_change_their_rate_starve_no_cpu() {
    for share in ["9%", "-30%", "80%"] {
        let snapshot = check(&on("tsc", "0-3", 20 * SECOND, &format!("all:miscalibrated={share}@4s")));
        assert!(!charges(&snapshot).contains("too-little-evidence"), "{share}: {}", charges(&snapshot));
    }
}

#[test]
fn a_fault_of_a_second_is_one_certain_finding_wherever_the_ledger_is_cut() {
    let plan = Plan::Watch { duration: Some(16 * SECOND), period: LONG_SIMULATION_PERIOD };
    for from_ms in (5_000..9_000).step_by(400) {
        let faults = format!("5:offset=20us@{from_ms}ms 5:offset=-20us@{}ms", from_ms + 1_000);
        let snapshot = start(&machine("0-63", &faults), plan, Scope::Everything).run(|_| true).unwrap();
        assert_eq!(charges(&snapshot).trim_end_matches("; clock-backwards"), "counter-jump 5", "{faults}");
        assert!(text(&snapshot, FindingId::CounterJump).figures.contains_key("until_s"), "{faults}");
    }
}
