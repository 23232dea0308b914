//! Runs a plan to its end for a command, with progress, recording and interruption.

use std::io::{IsTerminal, Write};

use signal_hook::low_level::emulate_default_handler;

use super::args::Common;
use super::interrupt::{Interrupt, TIME_TO_STOP_MEASURING, TIME_TO_WRITE};
use super::messages::tell;
use crate::app::base::id::Verdict;
use crate::app::base::show;
use crate::app::base::sys::files;
use crate::app::report::Report;
use crate::app::run::engine::{Engine, Origin};
use crate::app::run::plan::Plan;
use crate::app::run::recording::USUAL_LIMIT;
use crate::app::run::settings::{Scope, Settings};
use crate::app::run::snapshot::Snapshot;
use crate::app::run::source::SourceCommand;
use crate::counter::sys::{clocks, counter};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MILLISECOND, Nanos, SECOND};

const PROGRESS_PERIOD: Nanos = 200 * MILLISECOND;

/// The usual settings, or those that a recording was made with.
pub fn settings(origin: &Origin, scope: Scope) -> anyhow::Result<Settings> {
    Ok(match origin {
        Origin::Replay(path) => Settings { scope, ..Engine::recorded_settings(path)? },
        _ => Settings::new(scope),
    })
}

pub fn start(common: &Common, origin: &Origin, plan: Plan, settings: Settings) -> anyhow::Result<Engine> {
    let settings = Settings { limits: common.source.limits.applied_to(settings.limits), ..settings };
    let mut engine = Engine::start(origin, plan, settings)?;
    if common.source.from.is_some() || common.source.to.is_some() {
        engine.keep_only(common.source.from, common.source.to)?;
    }
    if settings.limits.max_stall.is_some() && matches!(plan, Plan::Check { .. }) {
        engine.command(SourceCommand::WatchWithoutPause(true))?;
    }
    common.output.label.iter().for_each(|label| engine.set_label(label));
    if let Some(path) = &common.source.record {
        files::survive_size_limit();
        engine.record_within(path, common.source.force, common.source.record_limit.unwrap_or(USUAL_LIMIT))?;
    }
    Ok(engine)
}

/// Measures, and writes the usual report.
pub fn and_report(
    common: &Common,
    origin: &Origin,
    plan: Plan,
    settings: Settings,
) -> anyhow::Result<Verdict> {
    and_then(common, origin, plan, settings, |snapshot| common.output.report(&Report::of(snapshot)))
}

/// Measures, and hands the result to `present`, even if the run is interrupted.
pub fn and_then(
    common: &Common,
    origin: &Origin,
    plan: Plan,
    settings: Settings,
    present: impl FnOnce(&Snapshot) -> anyhow::Result<Verdict>,
) -> anyhow::Result<Verdict> {
    let mut engine = start(common, origin, plan, settings)?;
    let interrupt = Interrupt::catch()?;
    let mut progress =
        Progress::new(if matches!(origin, Origin::Replay(_)) { None } else { plan.duration() });
    let snapshot = interrupt.ends_within(TIME_TO_STOP_MEASURING, || {
        engine.run(|time| {
            progress.show(time);
            interrupt.signal().is_none()
        })
    });
    drop(progress);
    let present = |_: &Engine| {
        let verdict = interrupt.ends_within(TIME_TO_WRITE, || present(&snapshot?))?;
        if interrupt.signal().is_some() {
            tell("interrupted: the report covers only the time so far");
        }
        Ok(verdict)
    };
    interrupt.ends_within(TIME_TO_STOP_MEASURING, || end(&mut engine, present, || interrupt.signal()))
}

/// Ends any run: closes its recording, lets `present` give the result, and tells of flaws in the recording or replay.
///
/// A run that was cut short by a signal then ends the process by that signal, so that no script takes it for a full one.
pub fn end(
    engine: &mut Engine,
    present: impl FnOnce(&Engine) -> anyhow::Result<Verdict>,
    cut_short_by: impl FnOnce() -> Option<i32>,
) -> anyhow::Result<Verdict> {
    let is_recorded = engine.finish();
    let presented = present(engine);
    engine.notice().iter().for_each(|notice| tell(&notice.to_string()));
    if let Some(signal) = cut_short_by() {
        if let Err(error) = &presented {
            tell(&format!("{error:#}"));
        }
        emulate_default_handler(signal)?;
    }
    let verdict = presented?;
    anyhow::ensure!(is_recorded, "the recording is incomplete");
    Ok(verdict)
}

/// A line on the terminal for runs that take over half a second.
struct Progress {
    total: Option<Nanos>,
    /// `None` without a terminal.
    next_at: Option<Nanos>,
    is_shown: bool,
}

impl Progress {
    fn new(total: Option<Nanos>) -> Self {
        let is_wanted = std::io::stderr().is_terminal() && counter::is_readable();
        Self {
            total,
            next_at: is_wanted.then(|| clocks::now(SystemClock::Monotonic) + SECOND / 2),
            is_shown: false,
        }
    }

    fn show(&mut self, time: Nanos) {
        if self.next_at.is_none_or(|next_at| clocks::now(SystemClock::Monotonic) < next_at) {
            return;
        }
        self.next_at = Some(clocks::now(SystemClock::Monotonic) + PROGRESS_PERIOD);
        let of_total = match self.total {
            Some(total) if time <= total => {
                format!(" of {} ({}%)", show::time(total as f64), (100.0 * time as f64 / total as f64) as u32)
            }
            Some(_) => ", gathering more evidence".into(),
            None => String::new(),
        };
        _ = write!(std::io::stderr(), "\rmeasuring: {:.1} s{of_total}\x1b[K", time as f64 / 1e9);
        self.is_shown = true;
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_shown {
            _ = write!(std::io::stderr(), "\r\x1b[K");
        }
    }
}
