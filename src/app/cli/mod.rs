//! The command line: arguments, one file for each command, and exit codes.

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
pub mod values;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::commands::{Cli, Command};
use self::messages::tell;
use crate::app::base::id::Verdict;
use crate::app::run::engine::BadInput;
use crate::app::{calibration, conversion, cost, cpi, diagnosis, fleet, host, lessons, stalls, watch};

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

fn dispatch(cli: &Cli) -> anyhow::Result<Verdict> {
    let common = &cli.common;
    common.protect(common.source.files())?;
    match &cli.command {
        None => explore::run(&cli.explore, &cli.view, common),
        Some(_) if cli.view.names_a_screen() => {
            Err(BadInput::from("--screen opens the explorer, so it takes no command"))
        }
        Some(Command::Check(args)) => check::run(&args.or(&cli.explore), common),
        Some(_) if cli.explore.is_given() => {
            Err(BadInput::from("--duration and --tolerance go after the command"))
        }
        Some(Command::Shift(args)) => diagnosis::command::run(args, common),
        Some(Command::Calibrate(args)) => calibration::command::run(args, common),
        Some(Command::Convert(args)) => conversion::command::run(args, common),
        Some(Command::Stalls(args)) => stalls::command::run(args, common),
        Some(Command::Watch(args)) => watch::command::run(args, common),
        Some(Command::Cost) => cost::command::run(common),
        Some(Command::Learn(args)) => lessons::command::run(args, common, !cli.view.no_mouse),
        Some(Command::Host(args)) => host::command::run(args, common),
        #[cfg(feature = "cpi")]
        Some(Command::Cpi(args)) => cpi::command::run(args, common),
        Some(Command::Scenarios(args)) => scenarios::run(args, common),
        Some(Command::Compare(args)) => fleet::command::run(args, common),
        Some(Command::Completions(args)) => generate::completions(Cli::command(), args, common),
        Some(Command::Man) => generate::man(Cli::command(), common),
        Some(Command::Schema(args)) => generate::schema(args, common),
    }
}
