//! `--record` and `--replay`.

use crate::*;

#[test]
fn a_replay_of_real_cpus_differs_only_in_its_source() {
    let folder = tempfile::tempdir().unwrap();
    let mut original = run_in(&folder, "check --json --tolerance 7us --record run").report();
    original["source"] = "replay".into();
    assert_eq!(run_in(&folder, "check --json --replay run").report(), original);
}

#[test]
fn the_first_format_version_stays_readable() {
    let replayed =
        run_in(env!("CARGO_MANIFEST_DIR"), "check --json --replay tests/samples/version-1.recording");
    let report = replayed.report();
    assert!(report["origin"] == "simulated" && replayed.err.is_empty(), "{replayed:?}");
    assert_eq!(report["summary"], "CPU 1 is 2 µs ahead of CPU 0.");
    for id in ["suspended", "clocksource-changed", "slow-clock"] {
        assert!(finding(&report, id).is_some(), "{id}");
    }
}

#[test]
fn so_do_the_kinds_of_observation_that_it_gained_later() {
    let arguments = "check --json --replay tests/samples/version-1-with-witnesses.recording";
    let replayed = run_in(env!("CARGO_MANIFEST_DIR"), arguments);
    let report = replayed.report();
    assert!(report["incomplete"].is_null() && replayed.err.is_empty(), "{replayed:?}");
    assert!(report["label"] == "sample" && items(&report["true_time"]["witnesses"]).len() == 4, "{report:#}");
    assert!(finding(&report, "counter-jump").and(finding(&report, "stall")).is_some(), "{report:#}");
}

#[test]
fn and_a_recording_that_has_dropped_stretches() {
    let arguments = "check --json --replay tests/samples/version-1-with-dropped-stretches.recording";
    let report = run_in(env!("CARGO_MANIFEST_DIR"), arguments).report();
    assert!(finding(&report, "counter-jump").is_some(), "{report:#}");
    assert_eq!(
        report["observed"]["dropped"][0],
        serde_json::json!({"from_s": 1.0, "until_s": 16.75, "cause": "quiet"})
    );
}

#[test]
fn a_file_is_replaced_only_on_request() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("run"), "precious").unwrap();
    run_in(&folder, "check --simulate hpet --record run").assert_refused(64, "--force");
    assert_eq!(std::fs::read(folder.path().join("run")).unwrap(), b"precious");
    assert_eq!(run_in(&folder, "check --simulate hpet --record run --force").code, Some(1));
    assert_eq!(run_in(&folder, "check --replay run").code, Some(1));
    run("check --replay /dev/stdin").assert_refused(64, "not a regular file");
}

#[track_caller]
fn assert_cut_short(folder: &Path) {
    let replayed = run_in(folder, "check --json --replay run");
    let report = replayed.report();
    assert!(report["verdict"] != "fail" && !items(&report["cpus"]["tested"]).is_empty());
    assert!(replayed.err.contains("cut short"), "{}", replayed.err);
}

#[test]
fn a_recording_survives_a_kill() {
    let folder = tempfile::tempdir().unwrap();
    let mut child = clockscope("check --duration 1h --record run").current_dir(&folder).spawn().unwrap();
    wait_for_observations(&folder.path().join("run"));
    // Once a later write has begun, that one is whole.
    wait_for_observations(&folder.path().join("run"));
    child.kill().unwrap();
    child.wait().unwrap();
    assert_cut_short(folder.path());
}

#[test]
fn a_full_disk_costs_neither_the_report_nor_what_was_written() {
    let folder = tempfile::tempdir().unwrap();
    let limit = ["sh", "-c", "trap '' XFSZ; ulimit -f 128; exec \"$@\"", "sh"];
    let full = Run::of(
        wrapped(&limit, "check --simulate kvm-clock --duration 5min --record run").current_dir(&folder),
    );
    assert!(
        full.code == Some(70) && full.out.contains("agree") && full.err.contains("stopped early"),
        "{full:?}"
    );
    assert_cut_short(folder.path());
    let lost = &run_in(&folder, "check --json --replay run").report()["observed"]["dropped"][0];
    assert!(lost["cause"] == "no-room" && lost["until_s"].as_f64() >= Some(300.0), "{lost}");
}

#[test]
fn a_recording_stays_within_its_limit_and_keeps_the_fault() {
    let folder = tempfile::tempdir().unwrap();
    let watch =
        "watch --simulate kvm-clock --inject 1:offset=70us@30s --inject 1:offset=-70us@31s --duration 3min";
    assert_eq!(run_in(&folder, &format!("{watch} --record run --record-limit 0.25MiB")).code, Some(2));
    assert!(folder.path().join("run").metadata().unwrap().len() <= 256 << 10);
    let replayed = run_in(&folder, "check --replay run");
    assert!(
        replayed.code == Some(2) && replayed.out.contains("70 µs") && replayed.err.contains("dropped"),
        "{replayed:?}"
    );
    for (limit, cause) in
        [("100", "at least 64kB"), ("-1GiB", "at least 64kB"), ("5 parsecs", "unknown unit")]
    {
        let limit = limit.replace(' ', "~");
        run_in(&folder, &format!("check --record new --record-limit={limit}")).assert_refused(64, cause);
    }
    run("check --record-limit 1G").assert_refused(64, "add --record");
}

#[test]
fn a_report_never_replaces_a_recording() {
    let folder = tempfile::tempdir().unwrap();
    run_in(&folder, "check --simulate hpet --record packed");
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/version-1.recording");
    std::fs::copy(sample, folder.path().join("unpacked")).unwrap();
    for name in ["packed", "unpacked"] {
        let before = std::fs::read(folder.path().join(name)).unwrap();
        for command in ["check --simulate hpet", "watch --simulate hpet --force", "man"] {
            run_in(&folder, &format!("{command} --output {name}")).assert_refused(64, "is a recording");
        }
        assert_eq!(std::fs::read(folder.path().join(name)).unwrap(), before);
    }
}
