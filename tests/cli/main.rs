//! The program, through its real binary. Its tests are one crate, since each crate is compiled and linked by itself.
//!
//! On real CPUs these tests ask only for soundness: load may make a run inconclusive, but never wrong.
#![cfg(all(has_counter, feature = "app"))]

mod convert;
#[cfg(feature = "cpi")]
mod cpi;
mod endings;
mod explorer;
mod faulty_clocks;
mod files;
mod flags;
mod fleet;
mod inputs;
mod kernel_logs;
mod learn;
mod learn_in_a_terminal;
mod live;
#[path = "../pty/mod.rs"]
mod pty;
mod readme;
#[cfg(feature = "cpi")]
mod reads;
mod recordings;
mod released;
mod simulated;
#[path = "../skip/mod.rs"]
mod skip;
mod snapshots;
mod stalls;
mod timers;
mod witnesses;

use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;

use self::pty::emulator;

/// The program, started by `wrapper`. Arguments are split at spaces, and `~` stands for a space within one.
fn wrapped(wrapper: &[&str], arguments: &str) -> Command {
    let mut words = (wrapper.iter().map(|&word| word.to_owned()))
        .chain(emulator::words_to_start(env!("CARGO_BIN_EXE_clockscope")))
        .chain(arguments.split_whitespace().map(|word| word.replace('~', " ")));
    let mut command = Command::new(words.next().unwrap());
    command.args(words).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn clockscope(arguments: &str) -> Command {
    wrapped(&[], arguments)
}

#[derive(Debug)]
struct Run {
    code: Option<i32>,
    out: String,
    err: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }
}

impl Run {
    fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    fn after(child: Child) -> Self {
        child.wait_with_output().unwrap().into()
    }

    /// The JSON report, whose verdict must match the exit code.
    #[track_caller]
    fn report(&self) -> Value {
        let report: Value = serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"));
        let code =
            ["pass", "warn", "fail", "inconclusive"].iter().position(|&name| report["verdict"] == name);
        assert_eq!(self.code, code.map(|code| code as i32), "{}", self.err);
        report
    }

    #[track_caller]
    fn assert_refused(&self, code: i32, cause: &str) {
        assert!(
            self.code == Some(code) && self.err.contains(cause) && self.out.is_empty(),
            "{cause}: {self:?}"
        );
    }
}

fn run(arguments: &str) -> Run {
    Run::of(&mut clockscope(arguments))
}

fn run_in(folder: impl AsRef<Path>, arguments: &str) -> Run {
    Run::of(clockscope(arguments).current_dir(folder))
}

#[track_caller]
fn report(arguments: &str) -> Value {
    run(&format!("{arguments} --json")).report()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn finding<'a>(report: &'a Value, id: &str) -> Option<&'a Value> {
    items(&report["findings"]).iter().find(|finding| finding["id"] == id)
}

fn signal(child: &Child, name: &str) {
    assert!(
        Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status().unwrap().success()
    );
}

/// Waits until a running program has written more of its recording than it has now, and more than the header.
fn wait_for_observations(recording: &Path) {
    let least = recording.metadata().map_or(0, |file| file.len()).max(1_000);
    for _ in 0..12_000 {
        if recording.metadata().is_ok_and(|file| file.len() > least) {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    panic!("nothing was recorded");
}
