//! Real CPUs whose system clocks stand still, or share the fault of a counter. The faults are not the program's own.

use crate::live::{take_turn, two_cpus};
use crate::*;

/// A check with `faulty_clocks.c` preloaded. A run that load has left without a verdict is repeated.
fn check_with(definitions: &str, arguments: &str, is_telling: impl Fn(&Value) -> bool) -> Option<Value> {
    if !cfg!(all(target_arch = "x86_64", target_env = "gnu")) {
        skip::say_skipped("what needs a preloaded library on x86-64");
        return None;
    }
    let folder = tempfile::tempdir().unwrap();
    let (library, source) =
        (folder.path().join("faulty.so"), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/faulty_clocks.c"));
    let compiled = Command::new("cc")
        .args(["-O1", "-shared", "-fPIC", source, "-ldl", "-o"])
        .arg(&library)
        .args(definitions.split(' '))
        .status();
    assert!(compiled.unwrap().success());
    let run = |_| {
        Run::of(clockscope(&format!("check --json --tolerance 1ms {arguments}")).env("LD_PRELOAD", &library))
            .report()
    };
    let report = (0..10)
        .map(run)
        .inspect(|report| {
            assert!(report["verdict"] == "fail" || report["verdict"] == "inconclusive", "{report:#}")
        })
        .find(is_telling);
    Some(report.expect("ten runs had too little evidence"))
}

/// The ids of the fails, apart from a system clock that goes back with the counters.
fn fails(report: &Value) -> Vec<&str> {
    let fails = items(&report["findings"])
        .iter()
        .filter(|found| found["severity"] == "fail" && found["id"] != "clock-backwards");
    fails.map(|found| found["id"].as_str().unwrap()).collect()
}

#[test]
fn a_system_clock_that_stands_still_ends_no_run_late_and_accuses_no_counter() {
    let _turn = take_turn();
    for (at_ms, length_ms, duration) in [(0, 3_600_000, "300ms"), (400, 700, "1500ms")] {
        let definitions = format!("-DPAUSE_AT_MS={at_ms} -DPAUSE_MS={length_ms}");
        let Some(report) = check_with(&definitions, &format!("--duration {duration}"), |report| {
            finding(report, "clock-stuck").is_some()
        }) else {
            return;
        };
        assert_eq!(fails(&report), ["clock-stuck"], "{:#}", report["findings"]);
        let least = finding(&report, "clock-stuck").unwrap()["figures"]["low_ns"].as_f64().unwrap();
        assert!(least <= f64::from(length_ms) * 1.001e6, "{least}");
    }
}

#[test]
fn a_counter_that_the_system_clock_follows_is_found_as_it_was_planted() {
    let _turn = take_turn();
    let Some((first, second)) = two_cpus() else { return };
    for (ticks, at_ms, id) in [
        (-13_000_000_000_i64, 0, "cpu-shift"),
        (13_000_000_000, 0, "cpu-shift"),
        (-9_000_000_000, 500, "counter-backwards"),
        (9_000_000_000, 500, "counter-jump"),
    ] {
        let (definitions, arguments) = (
            format!("-DCPU={second} -DTICKS={ticks}LL -DAT_MS={at_ms}"),
            format!("--cpus {first},{second} --duration 1s"),
        );
        let is_measured = |report: &Value| {
            finding(report, id).is_some_and(|found| found["figures"]["low_ticks"].is_number())
        };
        let Some(report) = check_with(&definitions, &arguments, is_measured) else { return };
        let found = finding(&report, id).unwrap();
        let [low, high] = ["low_ticks", "high_ticks"].map(|key| found["figures"][key].as_f64().unwrap());
        assert!(
            fails(&report) == [id] && items(&found["cpus"]).contains(&second.into()),
            "{:#}",
            report["findings"]
        );
        assert!((low..=high).contains(&(ticks as f64)), "{found:#}");
        // Load can stall a run, but not by the seconds that the other CPU's clock is off.
        assert!(
            !finding(&report, "stall").is_some_and(|stall| stall["figures"]["size_ns"].as_f64() > Some(2e9)),
            "{report:#}"
        );
    }
}

#[test]
fn a_lost_timer_is_found_though_the_run_itself_sleeps_on_that_cpu() {
    let Some((first, second)) = two_cpus() else { return };
    for cpu in [first, second] {
        let is_found = |report: &Value| finding(report, "timer-silent").is_some();
        let arguments = format!("--cpus {first},{second}");
        let Some(report) = check_with(&format!("-DTIMERLESS_CPU={cpu}"), &arguments, is_found) else {
            return;
        };
        assert_eq!(fails(&report), ["timer-silent"], "{:#}", report["findings"]);
        assert_eq!(items(&finding(&report, "timer-silent").unwrap()["cpus"]), [Value::from(cpu)]);
    }
}
