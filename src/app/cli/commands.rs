//! The list of commands.

use clap::{Parser, Subcommand};

use super::args::Common;
use super::{check, explore, generate, scenarios};
use crate::app::{calibration, conversion, diagnosis, fleet, host, lessons, stalls, watch};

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
    Check(check::Args),
    /// Keep watching, and print a line for each event as it happens
    Watch(watch::command::Args),
    /// Measure how far apart the CPUs' counters can be (their shift), and look for time going backwards
    Shift(diagnosis::command::Args),
    /// Measure the frequency of the CPU's counter (the TSC on x86)
    Calibrate(calibration::command::Args),
    /// Give the constants that turn the counter's ticks into nanoseconds, and their error
    Convert(conversion::command::Args),
    /// Measure each way to read the time: its cost, its resolution, and whether it needs a system call
    Cost,
    /// Measure how long each CPU is taken away from a running thread, and by what
    Stalls(stalls::command::Args),
    /// Show what the processor, the kernel and the hypervisor claim about the clocks, or explain a kernel log
    Host(host::command::Args),
    /// Take a guided lesson on how clocks go wrong
    Learn(lessons::command::Args),
    /// Show cycles per instruction for a clock read, a command or a perf recording
    #[cfg(feature = "cpi")]
    Cpi(crate::app::cpi::command::Args),
    /// List the built-in simulated machines
    Scenarios(scenarios::Args),
    /// Put saved reports side by side, or find the outliers of a fleet
    Compare(fleet::command::Args),
    /// Print completions for a shell
    Completions(generate::CompletionsArgs),
    /// Print the man page
    Man,
    /// Print the JSON Schema of a report
    Schema(generate::SchemaArgs),
}
