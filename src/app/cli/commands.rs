//! The list of commands: each one's name, the shared flags that its help offers, and the function that runs it.

use clap::{CommandFactory, Parser, Subcommand};

use super::args::Common;
use super::output::TABLE_FORMATS;
use super::shared_flags::{MEASURING, WITH_WITNESSES, WRITING};
use super::{check, explore, generate, scenarios};
use crate::app::base::id::Verdict;
use crate::app::run::engine::BadInput;
use crate::app::{calibration, conversion, cost, diagnosis, fleet, host, lessons, stalls, timers, watch};

const AFTER_HELP: &str = "\
Without a command, clockscope opens the live explorer; without a terminal, it runs `check`.

Exit codes: 0 pass, 1 warn, 2 fail, 3 inconclusive, 64 bad usage or input, 70 could not run.";

/// Shows whether this machine's clocks can be trusted
#[derive(Debug, Parser)]
#[command(name = "clockscope", version, after_help = AFTER_HELP, max_term_width = 80)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub explore: check::Args,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub view: explore::ViewArgs,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Measure everything once and give a verdict
    #[command(args = WITH_WITNESSES.flags())]
    Check(check::Args),
    /// Keep watching, and print a line for each event as it happens
    #[command(args = WITH_WITNESSES.flags())]
    Watch(watch::command::Args),
    /// Measure how far apart the CPUs' counters can be (their shift), and look for time going backwards
    #[command(args = MEASURING.flags())]
    Shift(diagnosis::command::Args),
    /// Measure the frequency of the CPU's counter (the TSC on x86)
    #[command(args = WITH_WITNESSES.flags())]
    Calibrate(calibration::command::Args),
    /// Give the constants that turn the counter's ticks into nanoseconds, and their error
    #[command(args = MEASURING.flags())]
    Convert(conversion::command::Args),
    /// Measure each way to read the time: its cost, its resolution, and whether it needs a system call
    #[command(args = MEASURING.flags())]
    Cost,
    /// Measure how long each CPU is taken away from a running thread, and by what
    #[command(args = MEASURING.flags())]
    Stalls(stalls::command::Args),
    /// Measure whether sleeps and timers end when they should on each CPU, and if they end late, why
    #[command(args = MEASURING.flags())]
    Timers(timers::command::Args),
    /// Show what the processor, the kernel and the hypervisor claim about the clocks, or explain a kernel log
    #[command(args = WITH_WITNESSES.flags())]
    Host(host::command::Args),
    /// Take a guided lesson on how clocks go wrong
    #[command(args = WRITING.and(&["no_mouse", "seed"]).in_formats(lessons::command::FORMATS).flags())]
    Learn(lessons::command::Args),
    /// Show cycles per instruction for a clock read, a command or a perf recording
    #[cfg(feature = "cpi")]
    #[command(args = WRITING.and(&["cpus", "label"]).in_formats(TABLE_FORMATS).flags())]
    Cpi(crate::app::cpi::command::Args),
    /// Show which clocks a running process or a command reads, how often, at what cost, and from where
    #[cfg(feature = "cpi")]
    #[command(args = WRITING.and(&["label"]).in_formats(crate::app::base::format::Format::ALL).flags())]
    Reads(crate::app::reads::command::Args),
    /// List the built-in simulated machines
    #[command(args = WRITING.in_formats(TABLE_FORMATS).flags())]
    Scenarios(scenarios::Args),
    /// Check a fleet's saved reports against each other, or show what a change did
    #[command(args = WRITING.and(fleet::command::LIMITS).in_formats(fleet::command::FORMATS).flags())]
    Compare(fleet::command::Args),
    /// Print completions for a shell
    #[command(args = WRITING.flags())]
    Completions(generate::CompletionsArgs),
    /// Print the man page
    #[command(args = WRITING.flags())]
    Man,
    /// Print the JSON Schema of a report
    #[command(args = WRITING.in_formats(generate::SCHEMA_FORMATS).flags())]
    Schema(generate::SchemaArgs),
}

/// Runs the command that `cli` names.
pub fn dispatch(cli: &Cli) -> anyhow::Result<Verdict> {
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
        Some(Command::Timers(args)) => timers::command::run(args, common),
        Some(Command::Watch(args)) => watch::command::run(args, common),
        Some(Command::Cost) => cost::command::run(common),
        Some(Command::Learn(args)) => lessons::command::run(args, common, !cli.view.no_mouse),
        Some(Command::Host(args)) => host::command::run(args, common),
        #[cfg(feature = "cpi")]
        Some(Command::Cpi(args)) => crate::app::cpi::command::run(args, common),
        #[cfg(feature = "cpi")]
        Some(Command::Reads(args)) => crate::app::reads::command::run(args, common),
        Some(Command::Scenarios(args)) => scenarios::run(args, common),
        Some(Command::Compare(args)) => fleet::command::run(args, common),
        Some(Command::Completions(args)) => generate::completions(Cli::command(), args, common),
        Some(Command::Man) => generate::man(Cli::command(), common),
        Some(Command::Schema(args)) => generate::schema(args, common),
    }
}
