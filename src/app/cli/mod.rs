//! The command line: arguments, the list of commands, and exit codes.

pub mod args;
pub mod check;
pub mod commands;
pub mod explore;
pub mod generate;
pub mod interrupt;
pub mod limits;
pub mod measure;
pub mod messages;
pub mod output;
pub mod protect;
pub mod scenarios;
pub mod shared_flags;
pub mod stale_report;
pub mod values;

use std::process::ExitCode;

use clap::Parser;

use self::commands::{Cli, dispatch};
use self::messages::tell;
use crate::app::base::id::Verdict;
use crate::app::run::engine::BadInput;

const BAD_INPUT: u8 = 64;
const COULD_NOT_RUN: u8 = 70;

/// The codes of monitoring plugins.
fn exit_code(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Pass => 0,
        Verdict::Warn => 1,
        Verdict::Fail => 2,
        Verdict::Inconclusive => 3,
    }
}

/// Runs the program with the process's arguments.
pub fn run() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            // clap quotes the argument, which a shell's wildcard may have taken from any file's name.
            if std::env::args_os().any(|word| word.to_string_lossy().contains(char::is_control)) {
                tell(error.render().to_string().lines().next().unwrap_or_default());
            } else {
                _ = error.print();
            }
            return ExitCode::from(if error.use_stderr() { BAD_INPUT } else { 0 });
        }
    };
    // A panic has been reported by then. Its own code, 101, would mean nothing to a monitor.
    ExitCode::from(match std::panic::catch_unwind(|| dispatch(&cli)) {
        Ok(Ok(verdict)) => exit_code(verdict),
        Ok(Err(error)) => {
            tell(&format!("{error:#}"));
            if BadInput::is_cause_of(&error) { BAD_INPUT } else { COULD_NOT_RUN }
        }
        Err(_) => COULD_NOT_RUN,
    })
}
