//! Formats, `compare` and the deployment files, through the program itself.
//!
//! The tests in `tools` and `chrony` need other programs, so they are ignored unless asked for. `.ci/run` asks.

mod agreement;
mod chrony;
mod compare;
mod formats;
mod server;
mod tools;
mod watch;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::emulator;

const PROGRAM: &str = env!("CARGO_BIN_EXE_clockscope");
/// A small healthy machine.
const HEALTHY: &str = "check --simulate healthy-server --cpus 0-3 --duration 300ms";
const FAULTY: &str = "check --simulate socket-shift --cpus 34-36 --duration 300ms";

struct Outcome {
    code: i32,
    out: String,
    err: String,
}

impl Outcome {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().expect("no signal ends it"), out, err }
    }

    #[track_caller]
    fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        self
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {}{}", self.out, self.err))
    }
}

/// The program, behind the emulator if the tests themselves run in one.
fn program(folder: &Path, arguments: &str) -> Command {
    let words = emulator::words_to_start(PROGRAM);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).args(arguments.split_whitespace()).current_dir(folder);
    command
}

fn run_in(folder: &Path, arguments: &str) -> Outcome {
    Outcome::of(&mut program(folder, arguments))
}

fn run(arguments: &str) -> Outcome {
    run_in(&in_project(""), arguments)
}

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// One key of each item of a list.
fn column<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap()).collect()
}
