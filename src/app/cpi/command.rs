//! `clockscope cpi`

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use clap::ArgGroup;

use super::Chain;
use crate::app::base::format::Format;
use crate::app::base::id::Verdict;
use crate::app::base::time_reader::TimeReader;
use crate::app::cli::args::Common;
use crate::app::cli::interrupt::{Interrupt, TIME_TO_WRITE};
use crate::app::cli::output::TABLE_FORMATS;
use crate::app::cli::values;
use crate::app::cpi;
use crate::app::report::Report;
use crate::app::run::coverage::Selection;
use crate::app::run::engine::BadInput;
use crate::counter::cpu_set::CpuId;

#[derive(Debug, clap::Args)]
#[command(group = ArgGroup::new("subject").required(true).args(["clock", "chain", "import", "command"]))]
#[command(override_usage = "clockscope cpi [OPTIONS] --clock <NAME>
       clockscope cpi [OPTIONS] -- <COMMAND>...
       clockscope cpi [OPTIONS] --import <FILE|-> [--binary <ELF>]
       clockscope cpi [OPTIONS] --chain <CHAIN>")]
pub struct Args {
    /// Profile one read of this clock, such as monotonic or rdtsc; `cost` lists them
    #[arg(long, value_name = "NAME")]
    clock: Option<TimeReader>,
    /// Test the profiler on a chain of operations whose cycles per instruction are known
    #[arg(long, value_parser = values::one_of(&Chain::ALL, Chain::name), ignore_case = true)]
    chain: Option<Chain>,
    /// Read text from `perf script`, or `-` for standard input
    #[arg(long, value_name = "FILE|-")]
    import: Option<PathBuf>,
    /// The program or a library that --import recorded; may be repeated
    #[arg(long, value_name = "ELF", conflicts_with_all = ["clock", "chain", "command"])]
    binary: Vec<PathBuf>,
    /// How many functions and runs of code between branches to list, with half as many basic blocks
    #[arg(long, value_name = "N", default_value = "10", value_parser = values::count_within(1, 1_000_000))]
    top: u32,
    /// Profile this command, with its threads, children and libraries
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub fn run(args: &Args, common: &Common) -> anyhow::Result<Verdict> {
    common.output.offer(TABLE_FORMATS, "`cpi`")?;
    let mut interrupt = None;
    let profile = if let Some(clock) = args.clock {
        cpi::profile_clock(clock, one_cpu(common)?)
    } else if let Some(chain) = args.chain {
        cpi::profile_chain(chain, one_cpu(common)?)
    } else if let Some(file) = &args.import {
        common.source.allow_only(&[], "--import")?;
        common.protect(args.binary.iter().chain([file]).map(PathBuf::as_path))?;
        cpi::profile_import(file, &args.binary)
    } else {
        common.source.allow_only(&[], "a command to profile")?;
        let mut command = to_run(&args.command, common)?;
        let interrupt = interrupt.insert(Interrupt::catch()?);
        cpi::profile_command(&mut command, || interrupt.signal().is_some())
    };
    let profile = profile.map_err(for_user)?;
    let write = || common.output.report(&Report::of_profile(profile, args.top as usize));
    match interrupt {
        Some(interrupt) => interrupt.ends_within(TIME_TO_WRITE, write),
        None => write(),
    }
}

/// The files that a command is seen to use: its program, any argument or `--option=value`, and standard input.
fn files_of(command: &[OsString]) -> Vec<PathBuf> {
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let on_search_path =
        std::env::split_paths(&search_path).filter_map(|folder| Some(folder.join(command.first()?)));
    let values =
        command.iter().filter_map(|word| word.to_str()?.split_once('=')).map(|(_, value)| value.into());
    command.iter().map(PathBuf::from).chain(values).chain(on_search_path).chain(["-".into()]).collect()
}

fn one_cpu(common: &Common) -> anyhow::Result<Option<CpuId>> {
    common.source.allow_only(&["--cpus"], "cpi, which measures this machine")?;
    match &common.source.cpus {
        None => Ok(None),
        Some(Selection::Only(cpus)) if cpus.len() == 1 => Ok(cpus.first()),
        Some(_) => Err(BadInput::from("cpi measures on one CPU: give --cpus one number")),
    }
}

/// The command after `--`, none of whose files the report may replace.
pub fn to_run(words: &[OsString], common: &Common) -> anyhow::Result<Command> {
    common.protect(files_of(words).iter().map(PathBuf::as_path))?;
    let (program, arguments) =
        words.split_first().ok_or_else(|| BadInput::from("give a command after --"))?;
    let mut command = Command::new(program);
    command.args(arguments);
    // Another program reads this format from our standard output, and the command must not mix its own in.
    if common.output.format() != Format::Text && common.output.file().is_none() {
        command.stdout(std::io::stderr());
    }
    Ok(command)
}

/// With the exit code that goes with its kind.
pub fn for_user(error: cpi::Error) -> anyhow::Error {
    match error {
        cpi::Error::Input(message) => BadInput::from(message),
        other => other.into(),
    }
}
