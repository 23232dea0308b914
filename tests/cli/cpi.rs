//! `clockscope cpi`, as a user runs it.

use std::process::{Command, Output};

use serde_json::Value;

use crate::{emulator, skip};

const RECORDING: &str = "  1014 0x1018/0x1010/P/-/-/4/  0x1018/0x1010/M/-/-/6/  0x1008/0x1010/P/-/-/1/\n";

fn cpi(arguments: &[&str]) -> Output {
    let words = emulator::words_to_start(env!("CARGO_BIN_EXE_clockscope"));
    Command::new(&words[0]).args(&words[1..]).arg("cpi").args(arguments).output().unwrap()
}

fn json(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|error| panic!("{error}: {output:?}"))
}

fn import(text: &str, more: &[&str]) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    cpi(&[&["--import", file.path().to_str().unwrap()], more].concat())
}

#[test]
fn a_clock_read_comes_in_the_common_envelope() {
    let output = cpi(&["--clock", "CLOCK_MONOTONIC", "--json"]);
    let report = json(&output);
    assert_eq!((&report["schema"], &report["source"]), (&1.into(), &"live".into()));
    assert_eq!(output.status.code(), Some(if report["verdict"] == "pass" { 0 } else { 3 }));
    assert_eq!(report["cpi"]["subject"]["name"], "monotonic");
    assert!(report["cpi"]["total"]["counter_ticks"].as_f64() > Some(0.0));
    assert!(report["cpi"]["functions"][0]["time_share"].as_f64() > Some(0.0));
}

#[test]
fn a_commands_output_stays_out_of_the_json() {
    let output = cpi(&["--json", "--", "sh", "-c", "echo secret; exit 5"]);
    let errors = String::from_utf8_lossy(&output.stderr);
    if output.status.code() == Some(70) {
        assert!(errors.contains("performance events"), "{errors}");
        return skip::say_skipped(errors.trim());
    }
    assert_eq!(json(&output)["cpi"]["subject"]["exit_code"], 5);
    assert_eq!(errors, "secret\n");
    assert!(!String::from_utf8_lossy(&output.stdout).contains("secret"));
    assert!(cpi(&["--", "echo", "first"]).stdout.starts_with(b"first\n"));
}

#[test]
fn a_recording_gives_its_runs_and_a_short_one_is_inconclusive() {
    let output = import(&RECORDING.repeat(50), &[]);
    let text = String::from_utf8_lossy(&output.stdout);
    assert_eq!(output.status.code(), Some(0));
    assert!(text.starts_with("REPLAY") && text.contains("--binary"), "{text}");
    assert!(
        text.lines().any(|line| line.split_whitespace().eq(["100.0%", "100", "5", "0x1010..=0x1018"])),
        "{text}"
    );

    let short = import(RECORDING, &["--json"]);
    assert_eq!(short.status.code(), Some(3));
    assert_eq!(json(&short)["findings"][0]["id"], "too-little-evidence");
}

#[test]
fn bad_usage_and_input_name_their_cause() {
    for (output, cause) in [
        (cpi(&[]), "--clock"),
        (cpi(&["--clock", "sundial"]), "monotonic-raw"),
        (cpi(&["--clock", "time", "--", "true"]), "cannot be used with"),
        (cpi(&["--clock", "time", "--binary", "app"]), "cannot be used with"),
        (cpi(&["--clock", "time", "--cpus", "0-3"]), "one CPU"),
        (cpi(&["--clock", "time", "--cpus", "1000"]), "CPU 1000"),
        (cpi(&["--clock", "time", "--simulate", "healthy-server"]), "this machine"),
        (cpi(&["--import", "/no/such/file"]), "No such file"),
        (import("a shopping list\n", &[]), "line 1"),
        (import(RECORDING, &["--binary", "/dev/zero"]), "not a regular file"),
    ] {
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(64) && message.contains(cause), "{cause}: {output:?}");
    }
}
