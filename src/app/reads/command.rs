//! `clockscope reads`

use std::ffi::OsString;
use std::io::ErrorKind;

use clap::ArgGroup;

use super::evidence::Costs;
use super::probe::{Probe, Target};
use super::report::ReadsSection;
use super::screen::LiveScreen;
use crate::app::base::collect::InsertAll;
use crate::app::base::id::Verdict;
use crate::app::base::sys::{process, spawned};
use crate::app::cli::args::Common;
use crate::app::cli::interrupt::{Interrupt, TIME_TO_WRITE};
use crate::app::cli::values;
use crate::app::cpi;
use crate::app::report::Report;
use crate::app::run::coverage::Selection;
use crate::app::run::engine::{BadInput, Engine, Origin};
use crate::app::run::plan::Plan;
use crate::app::run::settings::{Scope, Settings};
use crate::app::run::snapshot::Snapshot;
use crate::counter::sys::affinity;
use crate::counter::units::{Nanos, SECOND};

/// By default a running process is watched for this long, and then until its rates are precise.
const SHORTEST_DEFAULT_DURATION: Nanos = 3 * SECOND;
const LONGEST_DEFAULT_DURATION: Nanos = 10 * SECOND;
/// Batches of each clock: enough for a median.
const COST_TURNS: u32 = 64;

#[derive(Debug, clap::Args)]
#[command(group = ArgGroup::new("program").required(true).args(["pid", "command"]))]
#[command(override_usage = "clockscope reads [OPTIONS] --pid <N>
       clockscope reads [OPTIONS] -- <COMMAND>...")]
pub struct Args {
    /// Watch this running process of yours, with all its threads
    #[arg(long, value_name = "N", value_parser = values::count_within(1, i32::MAX as u32))]
    pid: Option<u32>,
    /// How long to watch; the program runs on afterwards [default: with --pid, 3s to 10s, until the rates are precise; otherwise until the command ends]
    #[arg(long, value_name = "D", value_parser = values::run_time)]
    duration: Option<Nanos>,
    /// Show the reads on a screen as they come, until you quit
    #[arg(long, conflicts_with = "command")]
    live: bool,
    /// Run this command and watch it, with its threads and children
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub fn run(args: &Args, common: &Common) -> anyhow::Result<Verdict> {
    common.source.allow_only(&[], "reads, which watches a program on this machine")?;
    if args.live && !common.output.is_interactive() {
        return Err(BadInput::from("--live needs a terminal, and takes no --format or --output"));
    }
    if let Some(pid) = args.pid.filter(|&pid| process::name(pid).is_none()) {
        return Err(BadInput::from(format!("there is no process {pid}")));
    }
    let mut command = args.pid.is_none().then(|| cpi::command::to_run(&args.command, common)).transpose()?;
    let here = measure_costs()?;
    let mut probe =
        Probe::new(Costs(here.costs.iter().map(|cost| (cost.reader, (cost.median, cost.path))).insert_all()));
    let interrupt = Interrupt::catch()?;
    let pid = match &mut command {
        Some(command) => cpi::launch::spawn(command).map_err(cpi::command::for_user)?,
        None => args.pid.unwrap_or_default(),
    };
    spawned::allow_many_files();

    let mut program = process::name(pid).unwrap_or_default();
    let target = Target { pid, with_children: command.is_some() };
    let ends_when_precise = args.duration.is_none() && args.pid.is_some() && !args.live;
    let duration = args.duration.or(ends_when_precise.then_some(LONGEST_DEFAULT_DURATION));
    let mut screen = args.live.then(|| LiveScreen::open(common.output.look())).transpose()?;
    let mut has_exited = false;
    let watched = probe.watch(target, duration, &mut |probe| {
        // A script that starts the real program in its own place takes that program's name.
        program = process::name(pid).unwrap_or(std::mem::take(&mut program));
        has_exited = target.with_children && !matches!(spawned::try_wait(pid), Ok(None));
        let section = || ReadsSection::of(pid, &program, false, &probe.evidence, &probe.shortfalls);
        let is_wanted =
            screen.as_mut().is_none_or(|screen| screen.tend(probe.evidence.rounds, section).unwrap_or(false));
        let is_done = ends_when_precise
            && probe.evidence.duration >= SHORTEST_DEFAULT_DURATION
            && probe.evidence.is_precise();
        is_wanted && !is_done && !has_exited && interrupt.signal().is_none()
    });
    drop(screen);
    let has_ended = match watched {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => anyhow::bail!(
            "process {pid} ({program}) belongs to another user or has forbidden inspection; \
             run clockscope as that user, or as root"
        ),
        Ok(true) if args.pid.is_some() && probe.evidence.rounds == 0 => {
            return Err(BadInput::from(format!(
                "process {pid} ({program}) has ended, or is part of the kernel"
            )));
        }
        other => other? || has_exited,
    };
    let section = ReadsSection::of(pid, &program, has_ended, &probe.evidence, &probe.shortfalls);
    interrupt.ends_within(TIME_TO_WRITE, || common.output.report(&Report::of_reads(section, &here)))
}

/// On one CPU, so that the others are left to the program.
fn measure_costs() -> anyhow::Result<Snapshot> {
    let selection = affinity::current().map_or(Selection::Usual, |cpu| Selection::Only(vec![cpu].into()));
    let origin = Origin::Live { selection, faults: Vec::new(), witnesses: Default::default() };
    Engine::start(&origin, Plan::Cost { turns: COST_TURNS }, Settings::new(Scope::Cost))?.run(|_| true)
}
