//! A command's help offers the shared flags that the command takes, and no others.

use std::net::UdpSocket;

use crate::*;

/// Each shared flag, with a value and with the flags that it needs. `SERVER` stands for a socket of the test's own.
const USES: [&str; 25] = [
    "--cpus 60000",
    "--simulate hpet",
    "--seed 1 --simulate hpet",
    "--inject all:offset=1us",
    "--record absent/file",
    "--record-limit 1MiB --record absent/file",
    "--force",
    "--replay absent",
    "--from 1s --replay absent",
    "--to 1s --replay absent",
    "--ntp SERVER",
    "--chrony SERVER",
    "--ptp absent",
    "--max-read-cost 1s",
    "--max-stall 1s",
    "--max-wake-delay 1s",
    "--max-time-error 1s",
    "--accept-shift 1us",
    "--format text",
    "--json",
    "--output out",
    "--label name",
    "--ascii",
    "--color never",
    "--no-mouse",
];

/// The first word of each line of a help text, from `heading` on.
fn listed<'a>(help: &'a str, heading: &str) -> impl Iterator<Item = &'a str> {
    let lines = help.split_once(heading).unwrap().1.lines();
    lines
        .filter(|line| !line.starts_with("        "))
        .map(|line| line.split_whitespace().next().unwrap_or(""))
}

fn commands() -> Vec<String> {
    let help = run("--help").out;
    let names = listed(&help, "Commands:\n").take_while(|&name| name != "help").map(str::to_owned);
    names.collect()
}

/// Runs a command in such a way that it ends once it has looked at its flags.
fn is_refused(command: &str, flags: &str, measures: bool) -> bool {
    let rest = match command {
        "compare" => "absent",
        "completions" => "bash",
        "reads" => "--pid 4194303",
        "cpi" if flags.contains("--cpus") => "--clock time",
        "cpi" => "--clock time --cpus 60000",
        _ if measures && !flags.contains("absent/") && !flags.contains("--replay") => "--record absent/file",
        _ => "",
    };
    // A mystery is its own simulated machine.
    let flags = if command == "learn" && flags.starts_with("--seed") { "mystery --seed 1" } else { flags };
    let folder = tempfile::tempdir().unwrap();
    let run = run_in(&folder, &format!("{command} {rest} {flags}"));
    let refusals = ["makes no sense", "goes only with", "has no", "unexpected argument", "invalid value"];
    run.code == Some(64) && refusals.iter().any(|refusal| run.err.contains(refusal))
}

#[test]
fn help_offers_a_shared_flag_only_if_the_command_takes_it() {
    let server = UdpSocket::bind("127.0.0.1:0").unwrap();
    // These never were an error where they have no effect.
    let harmless = ["--force", "--format", "--label", "--ascii", "--color", "--no-mouse"];
    let commands = commands();
    assert!(commands.len() >= 14, "{commands:?}");
    for command in &commands {
        let help = run(&format!("{command} -h")).out;
        let offered: Vec<_> = listed(&help, "Usage:").collect();
        for flags in USES {
            let flag = flags.split(' ').next().unwrap();
            let flags = flags.replace("SERVER", &server.local_addr().unwrap().to_string());
            if offered.contains(&flag) || !harmless.contains(&flag) {
                let is_refused = is_refused(command, &flags, offered.contains(&"--record"));
                assert_ne!(offered.contains(&flag), is_refused, "{command} {flags}");
            }
        }
    }
}

#[test]
fn every_shared_flag_is_tried() {
    let help = run("-h").out;
    for flag in listed(&help, "What to measure:").filter(|word| word.starts_with("--")) {
        assert!(
            flag == "--screen" || USES.iter().any(|flags| flags.split(' ').next() == Some(flag)),
            "{flag}"
        );
    }
}

#[test]
fn help_offers_only_the_formats_that_a_command_has() {
    for command in ["compare", "learn", "scenarios", "schema"] {
        let help = run(&format!("{command} -h")).out;
        let values = help.split_once("--format <").unwrap().1.split_once("values:").unwrap().1;
        let values = values.split_once(']').unwrap().0;
        for format in ["text", "json", "markdown", "html", "csv", "prometheus"] {
            let is_refused = is_refused(command, &format!("--format {format}"), false);
            assert_ne!(values.contains(format), is_refused, "{command} {format}");
        }
    }
}

#[test]
fn shared_flags_may_stand_before_the_command() {
    for (command, flags) in [
        ("check", "--simulate hpet --seed 2 --duration 400ms --label a --json"),
        ("scenarios", "--format csv --color always"),
        ("learn", "--no-mouse --ascii --color always"),
    ] {
        let [before, after] =
            [format!("{flags} {command}"), format!("{command} {flags}")].map(|line| run(&line));
        assert!(!before.out.is_empty() && before.out == after.out, "{before:?} {after:?}");
    }
    run("--simulate hpet scenarios").assert_refused(64, "--simulate makes no sense");
}
