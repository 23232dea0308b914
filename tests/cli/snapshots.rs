//! Every report format, whole. docs/development.md says how to review a change to them.

use crate::*;

const HEALTHY: &str = "--simulate kvm-clock";
const FAULTY: &str = "--simulate hpet --cpus 0-3 --inject 2:offset=5us --inject all:wall-step=2s@1s";

/// The command and what it printed, without the one line that depends on when the test runs.
fn transcript(folder: &Path, arguments: &str) -> String {
    let run = run_in(folder, arguments);
    let lines = run.out.lines().filter(|line| !line.starts_with("clockscope_last_run_timestamp_seconds"));
    let printed = lines.collect::<Vec<_>>().join("\n").replace(env!("CARGO_PKG_VERSION"), "VERSION");
    format!("$ clockscope {arguments}\n{printed}\n{}[exit code {}]\n\n", run.err, run.code.unwrap())
}

#[test]
fn check_in_every_format() {
    for format in ["text", "markdown", "html", "json", "csv", "prometheus"] {
        let runs = [HEALTHY, FAULTY]
            .map(|machine| transcript(Path::new("."), &format!("check {machine} --format {format}")));
        insta::assert_snapshot!(format!("check-{format}"), runs.concat());
    }
}

#[test]
fn text_in_colour_and_in_ascii() {
    let runs = ["--color always", "--ascii"]
        .map(|look| transcript(Path::new("."), &format!("check {FAULTY} {look}")).replace('\x1b', "ESC"));
    insta::assert_snapshot!("check-looks", runs.concat());
}

#[test]
fn the_other_commands() {
    for command in ["shift", "calibrate", "cost", "host"] {
        let runs = [HEALTHY, "--simulate hpet --cpus 0-3 --inject 2:offset=5us"]
            .map(|machine| transcript(Path::new("."), &format!("{command} {machine}")));
        insta::assert_snapshot!(command, runs.concat());
    }
}

#[test]
fn every_built_in_machine() {
    let listed: Value = serde_json::from_str(&run("scenarios --json").out).unwrap();
    for name in items(&listed["scenarios"]).iter().map(|scenario| scenario["name"].as_str().unwrap()) {
        let text = transcript(Path::new("."), &format!("check --simulate {name}"));
        insta::assert_snapshot!(format!("machine-{name}"), text);
    }
}

#[test]
fn comparisons_in_every_format() {
    let folder = tempfile::tempdir().unwrap();
    run_in(&folder, &format!("check {HEALTHY} --output before.json"));
    run_in(&folder, &format!("check {FAULTY} --output after.json"));
    for format in ["text", "markdown", "json", "csv"] {
        let runs = ["--change before.json after.json", "before.json after.json"]
            .map(|files| transcript(folder.path(), &format!("compare {files} --format {format}")));
        insta::assert_snapshot!(format!("compare-{format}"), runs.concat());
    }
}
