//! `clockscope watch`

use std::io::{ErrorKind, Write};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;

use anyhow::Context;

use super::lines::NewsLine;
use super::news::NewsItem;
use super::watcher::Watch;
use crate::app::base::format::Format;
use crate::app::base::id::{Severity, Verdict};
use crate::app::base::show;
use crate::app::base::sys::files;
use crate::app::cli::args::Common;
use crate::app::cli::interrupt::{Interrupt, TIME_TO_STOP_MEASURING};
use crate::app::cli::messages::tell;
use crate::app::cli::{check, measure};
use crate::app::report::Report;
use crate::app::run::engine::{BadInput, Engine, Origin};
use crate::app::run::plan::{CHECK_DURATION, LONG_SIMULATION_PERIOD, Plan, WATCH_PERIOD};
use crate::app::run::snapshot::Snapshot;
use crate::app::run::source::SourceCommand;
use crate::counter::sys::clocks;
use crate::counter::units::{HOUR, Nanos, SECOND};

/// How often `--output` is rewritten. The first time is as soon as there is a verdict.
const REPORT_PERIOD: Nanos = 10 * SECOND;
const FIRST_REPORT_AT: Nanos = SECOND;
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
    let interrupt = Interrupt::catch()?;
    if engine.real_time().is_some() {
        let period = show::time(WATCH_PERIOD as f64);
        tell(&format!(
            "watching; each counter is read every {period}, and a fault that is over sooner can be missed"
        ));
    }
    interrupt.ends_within(TIME_TO_STOP_MEASURING, || {
        let watched = watch(&mut engine, args, common, &interrupt);
        // A signal is the usual end of a watch, unless it was to last for a given time.
        let cut_short_by = || if has_an_end(args, common) { interrupt.signal() } else { None };
        measure::end(&mut engine, |_| conclude(&Report::of(&watched?), common), cut_short_by)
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

/// Prints events, and keeps the report fresh, until something ends the watch.
fn watch(
    engine: &mut Engine,
    args: &Args,
    common: &Common,
    interrupt: &Interrupt,
) -> anyhow::Result<Snapshot> {
    let until = args.until.map(|until| match until {
        Until::Warn => Severity::Warn,
        Until::Fail => Severity::Fail,
    });
    thread::scope(|scope| {
        // On a thread of its own, so that a slow disk leaves no blind gap.
        let (reports, inbox) = mpsc::sync_channel(1);
        if common.output.file().is_some() {
            let writer = thread::Builder::new().name("report".into());
            writer
                .spawn_scoped(scope, move || rewrite(inbox, common))
                .context("cannot start a thread to write --output")?;
        }
        let mut reports = ReportTimer { reports, sent_at: None };
        let (mut watch, mut has_told_of_recording) = (Watch::new(engine), false);
        while let Some(look) = watch.next_look(|| interrupt.signal().is_none())? {
            let has_reader = print(&look.snapshot, &look.news, common)?;
            if !has_reader || until.is_some_and(|until| watch.gravest() >= Some(until)) {
                break;
            }
            if !has_told_of_recording
                && common.source.record.is_some()
                && let Some(notice) = watch.notice()
            {
                tell(&notice.to_string());
                has_told_of_recording = true;
            }
            reports.offer(look.snapshot);
        }
        let last = watch.last_look(interrupt.signal().is_some() && has_an_end(args, common));
        print(&last.snapshot, &last.news, common)?;
        Ok(last.snapshot)
    })
}

/// Hands a snapshot to the thread that writes reports, when one is due.
struct ReportTimer {
    reports: SyncSender<Snapshot>,
    /// Wall time, which passes in a simulation as it does for the file's reader.
    sent_at: Option<Nanos>,
}

impl ReportTimer {
    fn offer(&mut self, snapshot: Snapshot) {
        let now = clocks::wall_time();
        let is_due = self.sent_at.is_none_or(|then| !(then..then + REPORT_PERIOD).contains(&now));
        if is_due && snapshot.now - snapshot.since >= FIRST_REPORT_AT {
            _ = self.reports.try_send(snapshot);
            self.sent_at = Some(now);
        }
    }
}

/// A full disk does not end the watch. It is told of once, and tried again each time.
fn rewrite(snapshots: Receiver<Snapshot>, common: &Common) {
    let (Some(path), mut has_failed) = (common.output.file(), false) else { return };
    for snapshot in snapshots {
        let text = common.output.for_file_beside_lines().render(&Report::of(&snapshot));
        let written = text.and_then(|text| Ok(files::replace(path, text.as_bytes())?));
        if let (Err(error), false) = (&written, has_failed) {
            tell(&format!("cannot write {}: {error}; the watch goes on, and tries again", path.display()));
        }
        has_failed = written.is_err();
    }
}

/// False if the reader has gone away, as `head` does.
fn print(snapshot: &Snapshot, news: &[NewsItem], common: &Common) -> anyhow::Result<bool> {
    let line = |item| {
        let line = NewsLine::of(snapshot, item);
        if common.output.prints_json() { line.to_json() } else { line.to_text(common.output.look()) }
    };
    match std::io::stdout().write_all(news.iter().map(line).collect::<String>().as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).context("cannot write to standard output"),
    }
}

/// Standard output holds events and nothing else, so the verdict goes to standard error.
fn conclude(report: &Report, common: &Common) -> anyhow::Result<Verdict> {
    let mut look = common.output.look();
    look.colour = false;
    _ = std::io::stderr().write_all(look.render(&report.opening()).as_bytes());
    if let Some(path) = common.output.file() {
        let text = common.output.for_file_beside_lines().render(report)?;
        files::replace(path, text.as_bytes()).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(report.verdict)
}
