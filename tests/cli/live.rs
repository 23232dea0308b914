//! The real workers on real CPUs.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::*;

/// Runs that spin on every CPU would starve each other.
fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The first two allowed CPUs, if there are two.
fn two_cpus() -> Option<(u64, u64)> {
    let report = report("calibrate");
    let tested = items(&report["cpus"]["tested"]);
    tested[0].as_u64().zip(tested.get(1)?.as_u64())
}

/// The report of the first run that gets enough time to fail. None may pass.
fn failing(arguments: &str) -> Value {
    for _ in 0..10 {
        let report = report(arguments);
        if report["verdict"] != "inconclusive" {
            assert!(report["verdict"] == "fail" && report["source"] == "injected", "{report:#}");
            return report;
        }
    }
    panic!("{arguments} was inconclusive ten times");
}

#[test]
fn no_command_fails_a_healthy_machine() {
    let _turn = take_turn();
    let shifts = ["shift", "shift --method cas", "shift --method switch --tolerance 1s"];
    for command in
        ["check", "calibrate", "calibrate --method median", "convert", "cost", "host"].iter().chain(&shifts)
    {
        let report = report(command);
        assert!(
            report["verdict"] != "fail" && report["source"] == "live",
            "{command}: {:#}",
            report["findings"]
        );
    }
}

#[test]
fn an_injected_offset_lies_in_the_interval() {
    let _turn = take_turn();
    let Some((first, second)) = two_cpus() else { return };
    for ticks in [500, -500, -40_000_000, 2_000_000_000, 1 << 60] {
        let arguments = format!("check --cpus {first},{second} --inject {second}:offset={ticks}ticks");
        // A small one may lie under the floor of a slow machine.
        let report = if i64::abs(ticks) > 500 { failing(&arguments) } else { report(&arguments) };
        let bound = |key: &str| report["shift"]["per_cpu"][1][key].as_i64();
        let (low, high) = (bound("low_ticks").unwrap_or(i64::MIN), bound("high_ticks").unwrap_or(i64::MAX));
        assert!((low..=high).contains(&ticks), "{ticks}: {low} to {high}");
        if report["verdict"] == "fail" || !(low..=high).contains(&0) {
            let found = &report["findings"][0];
            assert!(found["id"] == "cpu-shift" && items(&found["cpus"]) == [second], "{found:#}");
        }
    }
}

#[test]
fn an_injected_drift_lies_within_its_bounds() {
    let _turn = take_turn();
    let Some((first, second)) = two_cpus() else { return };
    let report = failing(&format!("check --cpus {first},{second} --inject {second}:drift=2000ppm"));
    // Workers that met only once cannot tell a drift from a shift.
    let found = finding(&report, "cpu-drift").or(finding(&report, "cpu-shift")).unwrap();
    let bound = |key: &str, unbounded| found["figures"][key].as_f64().unwrap_or(unbounded);
    assert_eq!(items(&found["cpus"]), [second]);
    assert!(bound("low_ppm", f64::MIN) < 2_005.0 && bound("high_ppm", f64::MAX) > 1_995.0, "{found:#}");
}

#[test]
fn injected_faults_of_one_counter_are_named() {
    let _turn = take_turn();
    for (fault, id) in [
        ("stuck", "counter-stuck"),
        ("glitch=-1ms/100us", "counter-backwards"),
        ("reset@1s", "counter-backwards"),
        ("offset=1h@1s", "counter-jump"),
    ] {
        let report = failing(&format!("check --inject all:{fault}"));
        assert_eq!(report["findings"][0]["id"], id, "{fault}: {:#}", report["findings"]);
    }
}

#[test]
fn one_cpu_of_several_vouches_for_no_other() {
    let _turn = take_turn();
    let Some((_, second)) = two_cpus() else { return };
    let report = Run::of(&mut wrapped(&["taskset", "-c", &second.to_string()], "check --json")).report();
    assert!(report["verdict"] == "inconclusive" && items(&report["cpus"]["tested"]) == [second]);
    assert!(
        report["summary"].as_str().unwrap().contains("Cross-CPU checks were not made"),
        "{}",
        report["summary"]
    );
    assert!(report["shift"]["worst_pair_ns"].is_null() && !items(&report["cpus"]["untested"]).is_empty());
}

#[test]
fn being_stopped_and_moved_is_no_fault_and_an_interrupt_still_reports() {
    let _turn = take_turn();
    let (cpus, folder) = (two_cpus(), tempfile::tempdir().unwrap());
    let child = clockscope("check --json --duration 1h --record run").current_dir(&folder).spawn().unwrap();
    wait_for_observations(&folder.path().join("run"));
    for name in ["STOP", "CONT"].repeat(20) {
        signal(&child, name);
    }
    if let Some((first, _)) = cpus {
        Command::new("taskset").args(["-acp", &first.to_string(), &child.id().to_string()]).output().unwrap();
    }
    std::thread::sleep(std::time::Duration::from_millis(600));
    signal(&child, "TERM");
    let ended = Run::after(child);
    let report: Value = serde_json::from_str(&ended.out).unwrap();
    assert!(ended.code.is_none() && ended.err.contains("interrupted"), "{}", ended.err);
    assert_ne!(report["verdict"], "fail", "{:#}", report["findings"]);
}
