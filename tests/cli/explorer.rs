//! The real program on a pseudo-terminal.

use std::process::Command;

use proptest::prelude::{Strategy, prop_oneof};
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::Value;

use crate::pty::{self, Terminal};

const PROGRAM: &str = env!("CARGO_BIN_EXE_clockscope");

pub fn explorer(arguments: &[&str]) -> Terminal {
    let mut terminal = Terminal::run(PROGRAM, arguments);
    terminal.sees("q quit");
    assert!(!terminal.is_restored());
    terminal
}

#[test]
fn every_screen_opens_on_real_cpus_and_the_verdict_stays_behind() {
    let mut terminal = explorer(&[]);
    terminal.sees("LIVE");
    for (keys, shown) in [
        ("2", "can hide from each method"),
        ("m\r", "minus row, by cas"),
        ("3", "reads"),
        ("\r", "Esc back"),
        ("4", "fit's error, ppb"),
        ("5t3.333GHz\rt1h\r", "1258417"),
        ("\r", "Every scheme"),
        ("6", "instruction"),
        ("\r", "clock_getres"),
        ("7", "What the machine claims"),
        ("8e", "CPI, explained"),
        ("9", "Longest stall over time"),
        ("m", "screen.frame"),
        ("0", "Timeline: all"),
        ("v", "calibrated once"),
        ("\t?", "Freeze the view"),
        ("1s", "Saved clockscope-report-1.json"),
        ("s", "Saved clockscope-report-2.json"),
    ] {
        terminal.press(keys);
        terminal.sees(shown);
    }
    let saved = std::fs::read_to_string(terminal.folder.path().join("clockscope-report-1.json")).unwrap();
    assert_eq!(serde_json::from_str::<serde_json::Value>(&saved).unwrap()["source"], "live");
    terminal.press("q");
    assert!(matches!(terminal.end().exit_code(), 0 | 1 | 3));
    terminal.until("a restored terminal", |terminal| terminal.is_restored());
    terminal.sees("May I compare it across CPUs?");
}

#[test]
fn a_fault_planted_by_hand_is_labelled_and_found_by_the_real_workers() {
    let mut terminal = explorer(&[]);
    terminal.press("ftall:stuck\r");
    terminal.sees("INJECTED");
    terminal.sees("stands still");
    terminal.press("x");
    terminal.until("the fault gone", |terminal| {
        terminal.text().contains("LIVE") && !terminal.text().contains("FAIL")
    });
}

#[test]
fn the_terminal_is_restored_after_ctrl_c_and_after_signals() {
    for signal in [None, Some("TERM"), Some("INT"), Some("HUP"), Some("QUIT")] {
        let mut terminal = explorer(&["--simulate", "sparse-cpus"]);
        terminal.sees("FAIL");
        match signal {
            Some(name) => terminal.signal(name),
            None => terminal.press("\x03"),
        }
        let status = terminal.end();
        assert!(
            if signal.is_some() { status.signal().is_some() } else { status.exit_code() == 2 },
            "{status}"
        );
        terminal.until("a restored terminal", |terminal| terminal.is_restored());
    }
}

#[test]
fn ctrl_z_gives_the_terminal_to_the_shell_until_the_job_is_continued() {
    // Alone, and under a wrapper that must stop with it.
    for job in [r#""$@""#, r#"sh -c '"$@"; true' sh "$@""#] {
        let script = format!("{job}; echo the shell is back; read line; fg");
        let mut terminal =
            Terminal::under(&["sh", "-mc", &script, "sh"], PROGRAM, &["--simulate", "kvm-clock"]);
        terminal.sees("q quit");
        terminal.press("\x1a");
        terminal.sees("the shell is back");
        assert!(terminal.is_restored());
        terminal.press("\n");
        terminal.sees("q quit");
        terminal.press("q");
        terminal.end();
    }
}

#[test]
fn ctrl_z_does_not_stop_a_program_that_no_shell_could_continue() {
    for wrapper in [&[][..], &["sh", "-c", r#""$@"; true"#, "sh"]] {
        let mut terminal = Terminal::under(wrapper, PROGRAM, &["--simulate", "kvm-clock"]);
        terminal.sees("q quit");
        terminal.press("\x1a7");
        terminal.sees("What the machine claims");
        terminal.press("q");
        terminal.end();
    }
}

#[test]
fn the_program_ends_when_its_terminal_vanishes() {
    for keys in ["", "p"] {
        let mut terminal = explorer(&[]);
        terminal.press(keys);
        terminal.vanish();
        assert!(terminal.end().signal().is_some());
    }
}

#[test]
fn floods_of_keys_and_sizes_leave_it_working() {
    let mut terminal = explorer(&["--simulate", "drifting-socket"]);
    for size in 1..100 {
        terminal.resize(size, size.min(1 + size / 3));
        terminal.press(&"123456790\r\tjl".repeat(3));
    }
    terminal.resize(80, 24);
    terminal.press("7\x0c");
    terminal.sees("What the machine claims");
}

#[test]
fn a_replay_opens_on_its_whole_verdict_and_seeks_both_ways() {
    let mut recorder = Terminal::run(PROGRAM, &["check", "--simulate", "migration", "--record", "run"]);
    assert_eq!(recorder.end().exit_code(), 2);
    let path = recorder.folder.path().join("run");
    let mut terminal = explorer(&["--replay", path.to_str().unwrap()]);
    for (keys, shown) in [
        ("", "REPLAY SIMULATED"),
        ("", "FAIL in all"),
        ("", "changed its rate"),
        ("p[[", "PAUSED 0.0 s"),
        ("....", "PASS"),
        (">>>p", "END"),
        ("pg0\r", "PAUSED 0.0 s"),
        ("w", "Timeline"),
        ("t", " FAIL  "),
        ("g1h\r", "The recording ends at"),
        ("\x7f\x7f0\r", "PAUSED 0.0 s"),
    ] {
        terminal.press(keys);
        terminal.sees(shown);
    }
    assert!(terminal.bells > 0);
    terminal.press("q");
    assert_eq!(terminal.end().exit_code(), 2, "the verdict that stays behind is that of the whole");

    let mut terminal = explorer(&["--replay", path.to_str().unwrap(), "--from", "100ms", "--to", "700ms"]);
    terminal.sees("PASS in all");
}

#[test]
fn a_long_command_shows_progress_and_reports_when_interrupted() {
    let mut terminal = Terminal::run(PROGRAM, &["check", "--duration", "1h"]);
    terminal.sees("of 1 h");
    terminal.press("\x03");
    assert!(terminal.end().signal().is_some());
    terminal.sees("covers only the time so far");
}

#[test]
fn the_mouse_clicks_tabs_rows_and_keys_and_the_wheel_scrolls() {
    let mut terminal = explorer(&["--simulate", "kvm-clock"]);
    assert!(terminal.reports_mouse());
    terminal.click("Cost");
    terminal.click("rdtscp");
    terminal.sees("rdtscp: the counter and the CPU's number");
    terminal.scroll(-100);
    terminal.sees("time: wall time in whole seconds");
    terminal.click("Conv");
    terminal.click("c code");
    terminal.sees("--emit rust");
    assert!(!terminal.text().contains("UINT64_C"));
    terminal.scroll(10);
    terminal.sees("UINT64_C");
    terminal.click("q quit");
    assert!(terminal.end().success());
    terminal.until("a restored terminal", |terminal| terminal.is_restored());
}

#[test]
fn keys_that_outrun_the_frames_act_on_the_screen_that_they_have_opened() {
    let mut terminal = explorer(&["--simulate", "kvm-clock", "--screen", "host"]);
    terminal.sees("PASS");
    terminal.press("2j\r");
    terminal.sees("CPU 1 is sound");
}

#[test]
fn a_terminal_that_reports_no_size_is_taken_for_80x24() {
    let mut terminal = explorer(&["--simulate", "kvm-clock"]);
    terminal.report_size(0, 0);
    terminal.press("7\x0c");
    terminal.sees("Clocksource");
}

#[test]
fn flags_choose_the_first_screen_and_leave_the_mouse_alone() {
    let mut terminal = explorer(&["--simulate", "kvm-clock", "--screen", "fence-lab", "--no-mouse"]);
    terminal.sees("Fence lab");
    assert!(!terminal.reports_mouse());
    for (arguments, cause) in [
        (&["--screen", "nosuch"][..], "choose from overview"),
        (&["--screen", "cost", "check"], "takes no command"),
    ] {
        let mut terminal = Terminal::run(PROGRAM, arguments);
        assert_eq!(terminal.end().exit_code(), 64);
        terminal.sees(cause);
    }
}

/// What is typed on the Conversion screen, and the flags that ask `convert` for the same.
fn conversion_requests() -> impl Strategy<Value = (Vec<String>, String)> {
    let hz = prop_oneof![select(vec![32_768_u64, 24_000_000, 1_000_000_000]), 1_000_000..5_000_000_000_u64];
    let scheme = select(vec!["split", "single", "per-ms", "kernel", "wide", "float", "exact"]);
    let duration =
        || (1..400, select(vec!["ms", "s", "h", "d"])).prop_map(|(count, unit)| format!("{count}{unit}"));
    let by_hand = (scheme, duration(), proptest::option::weighted(0.3, 8..40_u32)).prop_map(
        |(scheme, modulus, shift)| {
            let shift_flag = shift.map(|shift| format!(" --shift {shift}")).unwrap_or_default();
            let flags = format!("--scheme {scheme} --modulus {modulus}{shift_flag}");
            (
                [scheme.to_owned(), modulus]
                    .into_iter()
                    .chain(shift.map(|shift| shift.to_string()))
                    .collect::<Vec<_>>(),
                flags,
            )
        },
    );
    let solved = (duration(), 2..5_000).prop_map(|(range, error)| {
        (vec![format!("{range} within {error}ns")], format!("--range {range} --max-error {error}ns"))
    });
    (hz, prop_oneof![2 => by_hand, 1 => solved]).prop_map(|(hz, (typed, flags))| {
        ([vec![format!("{hz}Hz")], typed].concat(), format!("--hz {hz} {flags}"))
    })
}

/// Without the costs, which each program times for itself.
fn conversion_report(json: &[u8]) -> Value {
    let mut report: Value = serde_json::from_slice(json).unwrap();
    report["conversion"]["schemes"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|scheme| scheme["cost_ns"] = Value::Null);
    report
}

#[test]
fn the_conversion_screen_shows_and_saves_what_the_command_prints() {
    let mut terminal = explorer(&["--simulate", "kvm-clock", "--screen", "conversion"]);
    // Wide enough that no sentence is wrapped.
    terminal.resize(220, 30);
    let convert = |flags: &str| {
        let mut words = pty::emulator::words_to_start(PROGRAM).into_iter();
        Command::new(words.next().unwrap())
            .args(words)
            .arg("convert")
            .args(flags.split(' '))
            .output()
            .unwrap()
    };
    let (mut runner, mut saved) = (TestRunner::deterministic(), 0);
    for _ in 0..40 {
        let (typed, flags) = conversion_requests().new_tree(&mut runner).unwrap().current();
        terminal.press("a");
        terminal.until("the last request gone", |terminal| !terminal.text().contains("Hz, typed"));
        terminal
            .press(&typed.iter().map(|value| format!("t{value}\r")).chain(["s".into()]).collect::<String>());
        let printed = convert(&format!("{flags} --json"));
        if !printed.status.success() {
            let refusal = String::from_utf8(printed.stderr).unwrap();
            terminal
                .sees(&format!("Nothing to save: {}.", refusal.trim().trim_start_matches("clockscope: ")));
            continue;
        }
        saved += 1;
        let file = format!("clockscope-report-{saved}.json");
        terminal.sees(&file);
        let (report, screen) = (conversion_report(&printed.stdout), terminal.text());
        assert_eq!(
            conversion_report(&std::fs::read(terminal.folder.path().join(file)).unwrap()),
            report,
            "{flags}"
        );
        assert!(screen.contains(report["summary"].as_str().unwrap()), "{flags}\n{screen}");

        let text = String::from_utf8(convert(&flags).stdout).unwrap();
        for name in
            ["mult", "ns_per_modulus", "Error a second", "After an hour", "After a year", "Overflows after"]
        {
            let Some(value) = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix("  "))
            else {
                continue;
            };
            // A large error is printed in nanoseconds, and then in brackets as the screen has it.
            let value = value.rsplit('(').next().unwrap().trim_matches([' ', ')']);
            let is_shown = |line: &str| line.contains(&name.to_lowercase()) && line.contains(value);
            assert!(screen.lines().any(is_shown), "{name} {value} for {flags}\n{screen}");
        }
        let (_, shown_flags) =
            screen.lines().find_map(|line| line.split_once("$ clockscope convert ")).unwrap();
        assert_eq!(
            conversion_report(
                &convert(&format!("{} --json", shown_flags.trim_end_matches([' ', '│']))).stdout
            ),
            report
        );
    }
    assert!(
        (20..40).contains(&saved),
        "both answers and refusals must have been tried, but {saved} were answered"
    );
}
