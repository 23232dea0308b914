//! `clockscope watch`

mod account;
mod report_file;

use std::io::{self, ErrorKind, Write};
use std::thread;

use anyhow::Context;
use signal_hook::consts::SIGPIPE;

use self::account::{Account, is_fault};
use self::report_file::ReportFile;
use super::lines::NewsLine;
use super::watcher::Watch;
use crate::app::base::format::Format;
use crate::app::base::id::Verdict;
use crate::app::base::show;
use crate::app::base::sys::files;
use crate::app::cli::args::Common;
use crate::app::cli::interrupt::{Interrupt, TIME_TO_STOP_MEASURING};
use crate::app::cli::messages::tell;
use crate::app::cli::{check, measure};
use crate::app::report::Report;
use crate::app::run::engine::{BadInput, Engine, Origin};
use crate::app::run::plan::{CHECK_DURATION, LONG_SIMULATION_PERIOD, Plan, WATCH_PERIOD};
use crate::app::run::source::SourceCommand;
use crate::counter::units::{HOUR, Nanos};

/// A simulation that is longer than this has fewer cycles of probes, so that a month takes minutes.
const LONG_SIMULATION: Nanos = 6 * HOUR;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Until {
    Warn,
    Fail,
}

#[derive(Debug, clap::Args)]
#[group(id = "watch")]
#[command(mut_arg("duration", |arg| arg.help("How long to watch [default: until it is stopped, or a scenario's own]")))]
pub struct Args {
    #[command(flatten)]
    check: check::Args,
    /// End at the first finding that is this grave, or graver
    #[arg(long, ignore_case = true, value_name = "SEVERITY")]
    until: Option<Until>,
    /// Look for stalls instead of sleeping between probes, which keeps every CPU fully busy
    #[arg(long)]
    no_pause: bool,
}

pub fn run(args: &Args, common: &Common) -> anyhow::Result<Verdict> {
    let (source, output) = (&common.source, &common.output);
    source
        .refuse_in_replay(&[("--duration", args.check.duration.is_some()), ("--no-pause", args.no_pause)])?;
    if output.file().is_none() && !matches!(output.format(), Format::Text | Format::Json) {
        return Err(BadInput::from(
            "watch prints its events as text or JSON; for a report in another format, add --output FILE",
        ));
    }
    let origin = source.origin()?;
    let plan = plan(args, &origin);
    let mut engine = measure::start(common, &origin, plan, args.check.settings(&origin)?)?;
    engine.command(SourceCommand::WatchWithoutPause(args.no_pause))?;
    files::survive_size_limit();
    let interrupt = Interrupt::catch()?;
    if engine.real_time().is_some() {
        let period = show::time(WATCH_PERIOD as f64);
        tell(&format!(
            "watching; each counter is read every {period}, and a fault that is over sooner can be missed"
        ));
    }
    interrupt.ends_within(TIME_TO_STOP_MEASURING, || {
        let watched = watch(&mut engine, args, common, &interrupt);
        // The rest of the run could not have undone a fail, but might have spoiled any other verdict.
        let is_unsettled =
            |outcome: &Outcome| outcome.ending.is_closed_pipe() && outcome.report.verdict != Verdict::Fail;
        let closed_pipe = watched.as_ref().is_ok_and(is_unsettled).then_some(SIGPIPE);
        // These are the usual ends of a watch, unless it was to last for a given time.
        let cut_short_by =
            || if has_an_end(args, common) { interrupt.signal().or(closed_pipe) } else { None };
        measure::end(&mut engine, |_| conclude(watched?, common), cut_short_by)
    })
}

fn has_an_end(args: &Args, common: &Common) -> bool {
    args.check.duration.is_some() || common.source.simulate.is_some() || common.source.replay.is_some()
}

fn plan(args: &Args, origin: &Origin) -> Plan {
    let Origin::Simulated { scenario, .. } = origin else {
        return Plan::Watch { duration: args.check.duration, period: WATCH_PERIOD };
    };
    let last_fault = scenario.faults.iter().map(|fault| fault.at + CHECK_DURATION).max();
    let duration = args.check.duration.unwrap_or(scenario.duration.max(last_fault.unwrap_or(0)));
    Plan::Watch {
        duration: Some(duration),
        period: if duration > LONG_SIMULATION { LONG_SIMULATION_PERIOD } else { WATCH_PERIOD },
    }
}

/// Why a watch ended.
enum Ending {
    /// Its time was over, or a signal came.
    Stopped,
    /// It found what `--until` names.
    Found,
    /// A line could not be printed. A reader that has gone away, as `head` does, is no error.
    Unprinted(io::Error),
}

impl Ending {
    fn is_closed_pipe(&self) -> bool {
        matches!(self, Self::Unprinted(error) if error.kind() == ErrorKind::BrokenPipe)
    }
}

/// What a watch leaves to be written and printed.
struct Outcome {
    ending: Ending,
    report: Report,
    last_lines: Vec<NewsLine>,
}

/// Prints events, and keeps the report fresh, until something ends the watch.
fn watch(
    engine: &mut Engine,
    args: &Args,
    common: &Common,
    interrupt: &Interrupt,
) -> anyhow::Result<Outcome> {
    let until = args.until.map(|until| match until {
        Until::Warn => Verdict::Warn,
        Until::Fail => Verdict::Fail,
    });
    let has_an_end = has_an_end(args, common);
    thread::scope(|scope| {
        let start_file = |_| ReportFile::start(scope, common.output.for_file_beside_lines(), has_an_end);
        let mut file = common.output.file().map(start_file).transpose()?;
        let (mut watch, mut account) = (Watch::new(engine), Account::default());
        let mut has_told_of_recording = common.source.record.is_none();
        let ending = loop {
            let Some(look) = watch.next_look(|| interrupt.signal().is_none())? else { break Ending::Stopped };
            let lines = account.enter(&look, false);
            // The files come first, so that no line is ever graver than they are, however the process ends.
            let faults = lines.iter().filter(|line| is_fault(line.severity()));
            watch.keep_evidence(&look.snapshot, &Vec::from_iter(faults.map(NewsLine::at)));
            if let Some(file) = &mut file {
                let gravest = lines.iter().map(|line| line.severity().verdict()).max();
                file.update(&account, look.snapshot, gravest.unwrap_or(Verdict::Pass));
            }
            if let Err(error) = print(&lines, common) {
                break Ending::Unprinted(error);
            }
            if until.is_some_and(|until| account.gravest() >= until) {
                break Ending::Found;
            }
            if !has_told_of_recording && let Some(notice) = watch.notice() {
                tell(&notice.to_string());
                has_told_of_recording = true;
            }
        };
        let is_early = interrupt.signal().is_some() || !matches!(ending, Ending::Stopped);
        let last = watch.last_look(has_an_end && is_early);
        let last_lines = account.enter(&last, true);
        Ok(Outcome { ending, report: account.report(&last.snapshot), last_lines })
    })
}

fn print(lines: &[NewsLine], common: &Common) -> io::Result<()> {
    let text = |line: &NewsLine| {
        if common.output.prints_json() { line.to_json() } else { line.to_text(common.output.look()) }
    };
    io::stdout().write_all(lines.iter().map(text).collect::<String>().as_bytes())
}

/// Gives the result in every way that still works. Standard output holds only events, so the verdict goes to standard error.
fn conclude(Outcome { ending, report, last_lines }: Outcome, common: &Common) -> anyhow::Result<Verdict> {
    let saved = common.output.for_file_beside_lines().save(&report);
    let printed = match ending {
        Ending::Unprinted(error) => Err(error),
        _ => print(&last_lines, common),
    };
    let mut look = common.output.look();
    look.colour = false;
    _ = io::stderr().write_all(look.render(&report.opening()).as_bytes());
    saved?;
    match printed {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).context("cannot write to standard output")
        }
        _ => Ok(report.verdict),
    }
}
