//! What scripts rely on: exit codes, keys, values and files.

use crate::*;

#[test]
fn exit_codes_follow_the_verdict() {
    for (scenario, code) in [("kvm-clock", 0), ("hpet", 1), ("stuck-counter", 2), ("starved", 3)] {
        let text = run(&format!("check --simulate {scenario}"));
        assert!(text.code == Some(code) && text.out.contains("SIMULATED") && text.err.is_empty(), "{text:?}");
        assert!(!text.out.contains('\x1b'));
    }
    assert_eq!(run("--simulate hpet").out, run("check --simulate hpet").out);
    assert_eq!(run("--help").code, Some(0));
}

#[test]
fn each_command_fills_its_sections_with_the_promised_keys() {
    let envelope = "schema source verdict findings/0/id findings/0/severity findings/0/cpus findings/0/summary \
        findings/0/evidence findings/0/advice cpus/tested cpus/untested host/clocksource";
    let shift = "shift/method shift/reference_cpu shift/worst_pair_ticks shift/worst_pair_ns shift/per_cpu/1/cpu \
        shift/per_cpu/1/low_ticks shift/per_cpu/1/high_ticks monotonicity/reads monotonicity/violations \
        monotonicity/worst_ticks monotonicity/floor_ticks";
    let calibration =
        "calibration/method calibration/hz calibration/error_ppb calibration/reference calibration/circular";
    let conversion = "conversion/mult conversion/shift conversion/remainder_bits conversion/ns_per_modulus conversion/ticks conversion/ns";
    let costs = "costs/0/clock costs/0/median_ns costs/0/p99_ns costs/0/step_ns costs/0/path";
    for (command, keys, absent) in [
        ("check", [shift, calibration, conversion, costs].join(" "), None),
        ("shift", shift.into(), Some("costs")),
        ("calibrate", calibration.into(), Some("shift")),
        ("convert", conversion.into(), Some("shift")),
        ("cost", costs.into(), Some("shift")),
        ("host", "host/frequencies/0/hz".into(), Some("shift")),
    ] {
        let report = report(&format!("{command} --simulate kvm-clock"));
        for key in envelope.split(' ').chain(keys.split(' ')) {
            assert!(
                report.pointer(&format!("/{key}")).is_some_and(|value| !value.is_null()),
                "{command}: {key}"
            );
        }
        assert!(report["schema"] == 1 && report["source"] == "simulated" && report["verdict"] == "pass");
        assert!(absent.is_none_or(|key| report[key].is_null() && report["unmeasured"][key].is_string()));
    }
}

#[test]
fn every_method_finds_the_planted_truth() {
    for method in ["stream", "CAS", "switch"] {
        let report = report(&format!("shift --method {method} --simulate boot-cpu-behind"));
        let bound = |key: &str| report["shift"]["per_cpu"][0][key].as_i64().unwrap();
        assert!((bound("low_ticks")..=bound("high_ticks")).contains(&-3_512_000_000), "{method}");
        assert_eq!(finding(&report, "cpu-shift").unwrap()["cpus"].to_string(), "[0]");
    }
    for method in ["fit", "mean", "median"] {
        let found = &report(&format!("calibrate --method {method} --simulate kvm-clock"))["calibration"];
        let off_ppb = (found["hz"].as_f64().unwrap() / 3e9 - 1.0).abs() * 1e9;
        assert!(found["method"] == method && off_ppb <= found["error_ppb"].as_f64().unwrap(), "{found}");
    }
}

#[test]
fn values_are_read_as_people_type_them() {
    for hz in ["2.6GHz", "2600~mhz", "2.6e9", "2_600_000_000", "2,600,000,000"] {
        assert_eq!(
            report(&format!("convert --hz {hz} --modulus 1~H"))["conversion"]["mult"],
            1_613_193,
            "{hz}"
        );
    }
    for (tolerance, verdict) in
        [("10us", "pass"), ("10µs", "pass"), ("0.01~MS", "pass"), ("10ns", "inconclusive")]
    {
        assert_eq!(
            report(&format!("check --simulate kvm-clock --tolerance {tolerance}"))["verdict"],
            verdict
        );
    }
}

#[test]
fn bad_usage_is_64_and_says_why() {
    for (arguments, cause) in [
        ("chek", "chek"),
        ("check --duration 5", "no unit"),
        ("convert --hz 2,600GHz", "2,600GHz"),
        ("convert --hz 2GHz --shift 60", "overflow"),
        ("check --cpus 3-1", "backwards"),
        ("check --cpus 60000", "names CPU 60000"),
        ("check --inject 1:ofset=1us", "unknown kind"),
        ("check --inject all:starved", "--simulate"),
        ("check --simulate nowhere", "clockscope scenarios"),
        ("check --seed 3", "--simulate"),
        ("check --replay x --cpus 0", "makes no sense"),
    ] {
        run(arguments).assert_refused(64, cause);
    }
}

#[test]
fn output_replaces_a_file_and_loses_nothing_if_it_cannot() {
    let folder = tempfile::tempdir().unwrap();
    let (path, expected) = (folder.path().join("report"), run("check --simulate hpet --json").out);
    std::fs::write(&path, "old").unwrap();
    let written = run_in(&folder, "check --simulate hpet --json --output report");
    assert!(written.code == Some(1) && written.out.is_empty());
    assert_eq!(std::fs::read_to_string(path).unwrap(), expected);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);

    let failed = run_in(&folder, "check --simulate hpet --json --output missing/report");
    assert!(failed.code == Some(70) && failed.out == expected && failed.err.contains("missing/report"));
}

#[test]
fn a_fault_that_never_began_is_named() {
    let early = report("check --simulate kvm-clock --inject 1:stuck@2s --duration 300ms");
    assert_eq!(early["incomplete"], "The run ended before 1:stuck@2s began.");
    assert!(report("check --simulate kvm-clock --inject 1:stuck@2s").get("incomplete").is_none());
}

#[test]
fn a_report_that_measured_less_shows_no_repair() {
    let folder = tempfile::tempdir().unwrap();
    run_in(&folder, "check --simulate boot-cpu-behind --output before.json");
    run_in(&folder, "convert --hz 24MHz --output after.json");
    let compared = run_in(&folder, "compare --change before.json after.json");
    assert!(compared.code == Some(3) && compared.out.contains("measured less"), "{compared:?}");
}
