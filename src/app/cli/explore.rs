//! `clockscope` without a command: the explorer.

use super::args::Common;
use super::{check, measure};
use crate::app::base::id::Verdict;
use crate::app::report::Report;
use crate::app::run::engine::{Engine, Origin};
use crate::app::run::plan::Plan;
use crate::app::tui::screen::View;
use crate::app::tui::{self, Options, Outcome};
use crate::counter::sys::counter;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "The explorer")]
pub struct ViewArgs {
    /// Open on this screen, such as shift, heat-map or watch
    #[arg(long, value_name = "NAME", value_parser = str::parse::<View>)]
    screen: Option<View>,
    /// Leave the mouse to the terminal, for selecting text
    #[arg(long, global = true)]
    pub no_mouse: bool,
}

impl ViewArgs {
    pub fn names_a_screen(&self) -> bool {
        self.screen.is_some()
    }
}

pub fn run(args: &check::Args, view: &ViewArgs, common: &Common) -> anyhow::Result<Verdict> {
    if !common.output.is_interactive() || !counter::is_readable() {
        return check::run(args, common);
    }
    let origin = common.source.origin()?;
    let mut settings = args.settings(&origin)?;
    if let Origin::Replay(path) = &origin {
        settings.scope = Engine::recorded_settings(path)?.scope;
    }
    let engine = measure::start(common, &origin, Plan::Explore, settings)?;
    let look = common.output.look();
    let Outcome { mut engine, signal } = tui::run(
        engine,
        Options {
            look,
            duration: args.duration,
            course: None,
            mystery: None,
            view: view.screen.unwrap_or_default(),
            has_mouse: !view.no_mouse,
        },
    )?;

    engine.note_if_replay_is_unfinished();
    let present = |engine: &Engine| {
        let report = Report::of(&engine.snapshot());
        common.output.write(&look.render(&report.opening())).map(|()| report.verdict)
    };
    measure::end(&mut engine, present, || signal)
}
