//! What the user has chosen, and how actions change it. No drawing and no I/O.

pub mod action;
pub mod apply;
pub mod extent;
pub mod fault_panel;
pub mod map_view;
pub mod navigation;
pub mod profiles;
pub mod time_view;

use std::sync::Arc;

pub use self::action::{Action, Effect, Question, Subject};
pub use self::extent::{Extent, Selectable, Shown, Target};
use self::fault_panel::FaultPanel;
use self::map_view::MapView;
use self::profiles::Profiles;
use self::time_view::TimeView;
use super::driver::Update;
pub use super::screen::Screen;
use crate::app::base::heat_map::Reading;
use crate::app::base::id::{Severity, Verdict};
use crate::app::base::tick_unit::TickUnit;
use crate::app::base::time_reader::TimeReader;
use crate::app::conversion::workbench::Workbench;
use crate::app::diagnosis::chart::heat_map::Pairs;
use crate::app::lessons::mystery::Mystery;
use crate::app::lessons::{Course, Place};
use crate::app::report::Report;
use crate::app::run::snapshot::Snapshot;
use crate::app::timeline::events;
use crate::app::timeline::window::{TimeScale, Window};
use crate::counter::methods::ShiftMethod;
use crate::counter::units::SECOND;

/// A situation in which some keys apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    Prompt,
    Overlay,
    Menu,
    Lesson,
    Faults,
    Mystery,
    /// Something is selected.
    Selection,
    Detail(Screen),
    AnyDetail,
    /// There is an event to look into, and the screen is one that should say so.
    GraveEvent,
    Screen(Screen),
    /// The screen has a chart over time.
    TimeChart,
    Replay,
    VirtualTime,
    Explorer,
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlay {
    Explanation,
    Glossary,
    Keys,
    Code,
    Why(Subject),
}

#[derive(Clone, Copy, Debug)]
pub struct OpenOverlay {
    pub overlay: Overlay,
    pub scroll: usize,
}

#[derive(Clone, Debug)]
pub struct Prompt {
    pub question: Question,
    pub typed: String,
}

pub struct State {
    pub snapshot: Snapshot,
    /// While the view is frozen, the latest snapshot waits here.
    pub frozen: Option<Option<Snapshot>>,
    pub metrics: Option<Arc<crate::metrics::Snapshot>>,
    pub load: Option<f64>,
    pub has_ended: bool,
    /// A lasting remark on the data.
    pub notice: Option<String>,
    /// A reply to the last key.
    pub message: Option<String>,
    pub screen: Screen,
    pub in_detail: bool,
    pub scroll: usize,
    pub extent: Extent,
    pub selected: Option<Subject>,
    pub overlay: Option<OpenOverlay>,
    pub prompt: Option<Prompt>,
    /// The end of a replay, once the whole recording has been read.
    pub whole: Option<Snapshot>,
    pub time: TimeView,
    pub zooms_to_estimate: bool,
    /// How many frames have been drawn while the probes ran.
    pub frames: usize,
    /// The latest verdict other than that of a run's first moments.
    pub settled_verdict: Verdict,
    pub is_paused: bool,
    /// Whether the time between probes goes to looking for stalls.
    pub watches_without_pause: bool,
    /// The speed of a simulation or a replay is two to this power.
    pub speed_exponent: i32,
    pub method: ShiftMethod,
    pub in_ticks: bool,
    pub map: MapView,
    pub clock: TimeReader,
    pub has_linear_costs: bool,
    pub cpi: Profiles,
    pub workbench: Workbench,
    pub faults: FaultPanel,
    pub course: Option<Course>,
    pub mystery: Option<Mystery>,
}

impl State {
    pub fn new(snapshot: Snapshot) -> Self {
        Self {
            method: snapshot.settings.shift_method,
            faults: FaultPanel::new(&snapshot.provenance.faults),
            snapshot,
            frozen: None,
            metrics: None,
            load: None,
            has_ended: false,
            notice: None,
            message: None,
            screen: Screen::default(),
            in_detail: false,
            scroll: 0,
            extent: Extent::default(),
            selected: None,
            whole: None,
            time: TimeView::default(),
            zooms_to_estimate: false,
            frames: 0,
            settled_verdict: Verdict::Pass,
            has_linear_costs: false,
            overlay: None,
            prompt: None,
            is_paused: false,
            watches_without_pause: false,
            speed_exponent: 0,
            in_ticks: false,
            map: MapView::default(),
            clock: TimeReader::MONOTONIC,
            cpi: Profiles::default(),
            workbench: Workbench::default(),
            course: None,
            mystery: None,
        }
    }

    /// Returns whether the verdict has worsened, which is worth a bell even while the view is frozen.
    pub fn receive(&mut self, update: Update) -> bool {
        let update = Update { snapshot: self.conceal(update.snapshot), ..update };
        let before = self.settled_verdict;
        if !is_warming_up(&update.snapshot) {
            self.settled_verdict = update.snapshot.verdict;
        }
        if let Some(refusal) = update.refusal {
            self.message = Some(refusal);
            self.faults.restore(&update.snapshot.provenance.faults);
        }
        (self.load, self.has_ended, self.notice) = (update.load, update.has_ended, update.notice);
        if self.is_reading_ahead() && self.has_ended {
            self.whole = Some(update.snapshot.clone());
        }
        match &mut self.frozen {
            Some(waiting) => *waiting = Some(update.snapshot),
            None => self.snapshot = update.snapshot,
        }
        self.settled_verdict > before && self.course.is_none()
    }

    /// What saving writes, or why there is nothing: what the CPI or the Conversion screen shows, and elsewhere the snapshot.
    pub fn report(&self) -> Result<Report, String> {
        match (self.screen, self.cpi.result_for(self.clock)) {
            (Screen::Cpi, Some(Ok(profile))) => Ok(profile.clone()),
            (Screen::Conversion, _) => self.workbench.report(&self.snapshot),
            _ => Ok(Report::of(&self.snapshot)),
        }
    }

    pub fn shown(&self) -> Shown {
        Shown { screen: self.screen, in_detail: self.in_detail, has_overlay: self.overlay.is_some() }
    }

    /// Whether new snapshots are to be expected on the screen.
    pub fn is_running(&self) -> bool {
        !self.is_paused && !self.has_ended && self.frozen.is_none()
    }

    /// The unit that the user has chosen for ticks.
    pub fn unit(&self) -> TickUnit {
        if self.in_ticks { TickUnit::TICKS } else { TickUnit::time(self.snapshot.nanos(1)) }
    }

    /// What the timeline shows: all of a recording, wherever its replay stands.
    pub fn whole_or_latest(&self) -> &Snapshot {
        self.whole.as_ref().unwrap_or(&self.snapshot)
    }

    pub fn is_reading_ahead(&self) -> bool {
        self.snapshot.provenance.replayed && self.whole.is_none()
    }

    pub fn run(&self) -> Window {
        events::whole_run(self.whole_or_latest())
    }

    pub fn timeline_scale(&self) -> TimeScale {
        TimeScale {
            window: self.time.window(self.run()),
            unit: self.unit(),
            zooms_to_estimate: self.zooms_to_estimate,
        }
    }

    /// For the charts of the other screens. Unless they are zoomed, they show the time of the present evidence.
    pub fn time_scale(&self) -> TimeScale {
        let (scale, evidence) =
            (self.timeline_scale(), Window { from: self.snapshot.since, until: self.snapshot.now });
        if self.time.is_zoomed() { scale } else { TimeScale { window: evidence, ..scale } }
    }

    /// By the method that the user has chosen. `None` without a pair.
    pub fn pairs(&self, reading: Reading) -> Option<Pairs<'_>> {
        Pairs::of(&self.snapshot, self.snapshot.shifts_by(self.method)?, reading)
    }

    pub fn is_warming_up(&self) -> bool {
        is_warming_up(&self.snapshot) && !self.has_ended
    }

    /// The most specific first.
    pub fn contexts(&self) -> Vec<Context> {
        match (&self.prompt, self.overlay) {
            (Some(_), _) => vec![Context::Prompt],
            (_, Some(_)) => [Context::Overlay]
                .into_iter()
                .chain(self.course.is_none().then_some(Context::Explorer))
                .chain([Context::Always])
                .collect(),
            _ => self.contexts_below(),
        }
    }

    /// Those of the screen itself, whatever lies over it.
    pub fn contexts_below(&self) -> Vec<Context> {
        let provenance = &self.snapshot.provenance;
        if let Some(course) = &self.course {
            return vec![
                if course.place == Place::List { Context::Menu } else { Context::Lesson },
                Context::Always,
            ];
        }
        let has_time_chart = match self.screen {
            Screen::Overview | Screen::Shift | Screen::Monotonicity | Screen::Stalls | Screen::Watch => {
                !self.in_detail
            }
            _ => false,
        };
        let has_grave_event = matches!(self.screen, Screen::Overview | Screen::Watch)
            && self.whole_or_latest().events.iter().any(|event| event.severity > Severity::Info);
        let contexts = [
            (self.faults.is_open, Context::Faults),
            (self.mystery.is_some(), Context::Mystery),
            (self.selected.is_some(), Context::Selection),
            (self.in_detail, Context::Detail(self.screen)),
            (self.in_detail, Context::AnyDetail),
            (has_grave_event && self.selected.is_none(), Context::GraveEvent),
            (!self.shows_briefing(), Context::Screen(self.screen)),
            (has_time_chart && !self.shows_briefing(), Context::TimeChart),
            (provenance.replayed, Context::Replay),
            (true, Context::Explorer),
            (provenance.replayed || provenance.scenario.is_some(), Context::VirtualTime),
            (true, Context::Always),
        ];
        contexts.into_iter().filter(|context| context.0).map(|context| context.1).collect()
    }
}

/// In its first moments a run has not failed to gather evidence; it has only begun.
fn is_warming_up(snapshot: &Snapshot) -> bool {
    snapshot.verdict == Verdict::Inconclusive && snapshot.now - snapshot.since < SECOND
}
