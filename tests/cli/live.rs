//! The real workers on real CPUs.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::*;

/// Runs that spin on every CPU would starve each other.
pub fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The first two allowed CPUs, if there are two.
pub fn two_cpus() -> Option<(u64, u64)> {
    let report = report("calibrate");
    let tested = items(&report["cpus"]["tested"]);
    let both = tested[0].as_u64().zip(tested.get(1).and_then(Value::as_u64));
    if both.is_none() {
        skip::say_skipped("what needs two CPUs");
    }
    both
}

/// The report of the first run that gets enough time to be `good_enough`. Those before it must not pass.
fn first_that(arguments: &str, good_enough: impl Fn(&Value) -> bool) -> Value {
    for _ in 0..10 {
        let report = report(arguments);
        if good_enough(&report) {
            return report;
        }
        assert!(report["verdict"] == "inconclusive" || report["verdict"] == "fail", "{report:#}");
    }
    panic!("{arguments} had too little evidence ten times");
}

fn failing(arguments: &str) -> Value {
    let report = first_that(arguments, |report| report["verdict"] == "fail");
    assert_eq!(report["source"], "injected");
    report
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
        let bound = |report: &Value, key: &str| report["shift"]["per_cpu"][1][key].as_i64();
        let report = first_that(&arguments, |report| bound(report, "low_ticks").is_some());
        let (low, high) = (bound(&report, "low_ticks").unwrap(), bound(&report, "high_ticks").unwrap());
        // A small one may lie under the floor of a slow machine.
        assert!(i64::abs(ticks) <= 500 || report["verdict"] == "fail", "{ticks}: {}", report["summary"]);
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
    // Workers that met only once cannot tell a drift from a shift.
    let arguments = format!("check --cpus {first},{second} --inject {second}:drift=2000ppm");
    let report = first_that(&arguments, |report| finding(report, "cpu-drift").is_some());
    let found = finding(&report, "cpu-drift").unwrap();
    let bound = |key: &str| found["figures"][key].as_f64().unwrap();
    assert_eq!(items(&found["cpus"]), [second]);
    assert!(bound("low_ppm") < 2_005.0 && bound("high_ppm") > 1_995.0, "{found:#}");
}

#[test]
fn a_step_that_is_soon_undone_fails_unless_it_fell_in_a_blind_gap() {
    let _turn = take_turn();
    let report = report("check --inject all:offset=-5s@100ms --inject all:offset=5s@130ms");
    let blind = report["observed"]["longest_blind_ns"].as_i64().unwrap();
    assert!(finding(&report, "counter-backwards").is_some() || blind >= 30_000_000, "{report:#}");
}

#[test]
fn a_small_step_is_never_laid_to_the_other_cpu_alone() {
    let _turn = take_turn();
    let Some((first, second)) = two_cpus() else { return };
    // Workers that first met after the step see a constant shift, so each try gives them twice as long.
    let report = (0..8)
        .map(|doublings| 100 << doublings)
        .map(|time| report(&format!("check --cpus {first},{second} --inject {first}:offset=5us@{time}ms")))
        .inspect(|report| assert!(report["verdict"] == "inconclusive" || report["verdict"] == "fail"))
        .find(|report| report["findings"][0]["figures"]["step_ticks"].is_number())
        .expect("no run saw the step");
    assert!(items(&report["findings"][0]["cpus"]).contains(&first.into()), "{:#}", report["findings"]);
}

#[test]
fn a_run_that_was_stopped_states_the_gap() {
    let _turn = take_turn();
    let folder = tempfile::tempdir().unwrap();
    let child = clockscope("check --json --duration 5s --record run").current_dir(&folder).spawn().unwrap();
    wait_for_observations(&folder.path().join("run"));
    signal(&child, "STOP");
    // This is the fault itself, and no wait for something else to happen.
    std::thread::sleep(std::time::Duration::from_millis(700));
    signal(&child, "CONT");
    let report = Run::after(child).report();
    assert!(
        report["verdict"] != "fail" && report["observed"]["longest_blind_ns"].as_i64() >= Some(650_000_000),
        "{report:#}"
    );
    assert!(
        report["stalls"]["longest_ns"].as_i64() >= Some(650_000_000) && finding(&report, "stall").is_some(),
        "{report:#}"
    );
}

#[test]
fn a_time_namespace_and_an_unreadable_log_are_mentioned() {
    let _turn = take_turn();
    let unshare = ["unshare", "--user", "--time", "--fork", "--monotonic", "7200"];
    let unshare = [&unshare[..], &["--map-root-user"]].concat();
    if !Command::new(unshare[0])
        .args(&unshare[1..])
        .arg("true")
        .output()
        .is_ok_and(|ran| ran.status.success())
    {
        return skip::say_skipped("this user cannot make a time namespace");
    }
    let report = Run::of(&mut wrapped(&unshare, "check --json")).report();
    assert_eq!(finding(&report, "time-namespace").unwrap()["figures"]["monotonic_offset_ns"], 7.2e12);
    assert_eq!(finding(&report, "kernel-log-unreadable").is_some(), report["host"]["kernel_log"].is_null());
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
    wait_for_observations(&folder.path().join("run"));
    signal(&child, "TERM");
    let ended = Run::after(child);
    let report: Value = serde_json::from_str(&ended.out).unwrap();
    assert!(ended.code.is_none() && ended.err.contains("interrupted"), "{}", ended.err);
    assert_ne!(report["verdict"], "fail", "{:#}", report["findings"]);
}
