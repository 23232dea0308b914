//! How each action changes the state.

use super::fault_panel::FaultPanel;
use super::map_view::MapView;
use super::navigation::ONE_CYCLE;
use super::time_view::TimeView;
use super::{Action, Effect, OpenOverlay, Overlay, Prompt, Question, Screen, State, Subject};
use crate::app::base::heat_map::Reading;
use crate::app::base::stepping::{moved, next_of};
use crate::app::lessons::script::Choice;
use crate::app::lessons::{Place, mystery};
use crate::app::run::source::SourceCommand;
use crate::app::timeline::events;
use crate::app::tui::driver::Control;
use crate::app::tui::screen::View;
use crate::counter::methods::ShiftMethod;

const LONGEST_PROMPT: usize = 200;
const SPEED_EXPONENTS: std::ops::RangeInclusive<i32> = -3..=12;
/// Text moves by this many rows for a notch of the wheel, as in most terminals.
const ROWS_PER_NOTCH: isize = 3;

impl State {
    pub fn apply(&mut self, action: Action) -> Vec<Effect> {
        self.message = None;
        let control = |control| vec![Effect::Control(control)];
        let run = self.run();
        match action {
            Action::Faults | Action::Reset | Action::Save(_) if self.is_concealing() => {
                self.message = Some(mystery::NOT_YET.into())
            }
            Action::Diagnose => self.diagnose(),
            Action::Go(screen) => self.go(screen),
            Action::Turn(by) => match &mut self.course {
                Some(course) => {
                    course.turn(by);
                    self.scroll = 0;
                    return self.stage_page();
                }
                None => self.go(next_of(&Screen::ALL, self.screen, by)),
            },
            Action::Vertical(by) => self.move_vertically(by),
            Action::Wheel(by) if self.extent.scroll > 0 => self.move_vertically(by * ROWS_PER_NOTCH),
            Action::Wheel(by) if self.screen == Screen::Shift && self.in_detail && self.overlay.is_none() => {
                self.map.zoom_by(-by.signum() as i32, self.snapshot.shifts.map.side)
            }
            Action::Wheel(by) => self.move_vertically(by),
            Action::Horizontal(by) => return self.move_horizontally(by),
            Action::Resize(by) if self.faults.is_open => {
                return self.edit_faults(|panel, _| panel.resize(by));
            }
            Action::Resize(by) if self.screen == Screen::Conversion => {
                self.workbench.step_frequency(by, &self.snapshot)
            }
            Action::Resize(by) => self.map.zoom_by(by, self.snapshot.shifts.map.side),
            Action::OpenMap(reading) => {
                self.go(Screen::Shift);
                (self.in_detail, self.selected, self.map.reading) = (true, None, reading);
            }
            Action::NextReading => {
                self.map.reading =
                    if self.map.reading == Reading::Latency { Reading::Shift } else { Reading::Latency }
            }
            Action::PointAt(place) if place != self.map.cursor => self.map.cursor = place,
            Action::PointAt(_) => self.ask_why(),
            Action::PointAtWorst => {
                self.map.cursor = self.pairs(self.map.reading).map_or(self.map.cursor, |pairs| pairs.worst())
            }
            Action::Detail => (self.in_detail, self.scroll, self.selected) = (true, 0, None),
            Action::Select(subject) if self.selected != Some(subject) => {
                self.selected = Some(subject);
                self.frame_event(self.selected);
            }
            Action::Select(_) | Action::Why => self.ask_why(),
            Action::ChooseClock(clock) => self.clock = clock,
            Action::ChooseScheme(scheme) => self.workbench.choose_scheme(scheme, &self.snapshot),
            Action::CostScale => self.has_linear_costs = !self.has_linear_costs,
            Action::Code => self.toggle(Overlay::Code),
            Action::Back => self.back(),
            Action::NextMethod if self.screen == Screen::Conversion => {
                self.workbench.step_scheme(1, &self.snapshot)
            }
            Action::NextMethod => {
                return self.apply(Action::ChooseMethod(next_of(&ShiftMethod::ALL, self.method, 1)));
            }
            Action::ChooseMethod(method) => {
                self.method = method;
                return control(Control::Command(SourceCommand::AlsoUse(method)));
            }
            Action::MeasureAgain => self.cpi.forget(self.clock),
            Action::Unit => self.in_ticks = !self.in_ticks,
            Action::Automatic => self.workbench.reset(),
            Action::Faults | Action::WatchWithoutPause if self.snapshot.provenance.replayed => {
                self.message = Some("A recording cannot be changed.".into())
            }
            Action::Faults => (self.faults.is_open, self.overlay) = (!self.faults.is_open, None),
            Action::AddFault(kind) => {
                return self.edit_faults(|panel, cpus| panel.add_on_last_cpu(kind, cpus));
            }
            Action::RemoveFault => return self.edit_faults(|panel, _| panel.remove()),
            Action::Ask(question) => self.prompt = Some(Prompt { question, typed: String::new() }),
            Action::Letter(letter) => self
                .prompt
                .iter_mut()
                .filter(|prompt| prompt.typed.len() < LONGEST_PROMPT && !letter.is_control())
                .for_each(|prompt| prompt.typed.push(letter)),
            Action::Erase => self.prompt.iter_mut().for_each(|prompt| _ = prompt.typed.pop()),
            Action::Submit => return self.submit(),
            Action::Freeze => match self.frozen.take() {
                Some(Some(latest)) => self.snapshot = latest,
                Some(None) => {}
                None => self.frozen = Some(None),
            },
            Action::Pause => {
                self.is_paused = !self.is_paused;
                return control(Control::Pause(self.is_paused));
            }
            Action::Reset => return control(Control::Command(SourceCommand::Reset)),
            Action::SeekBy(distance) => return self.seek(Control::Seek(distance), false),
            Action::SeekTo(time) => return self.seek(Control::SeekTo(time), false),
            Action::SeekToCursor => return self.seek_to_cursor(),
            Action::NextEvent | Action::PreviousEvent => {
                self.go_to_neighbouring_event(action == Action::NextEvent)
            }
            Action::WorstEvent => self.go_to_event("There has been no event.", |all, _| {
                events::gravest_first(all).first().copied()
            }),
            Action::GoToEvent(event) => self.frame_event(Some(event)),
            Action::Zoom { steps, focus } => self.time.zoom(steps, focus, run),
            Action::Pan(steps) => self.time.pan(steps, run),
            Action::MoveCursor(steps) => self.time.move_cursor(steps, run),
            Action::PutCursor(at) => self.time.put_cursor(at, run),
            Action::ShowWholeRun => self.time = TimeView::default(),
            Action::ZoomToEstimate if self.screen == Screen::Shift && self.in_detail => {
                self.map.reading =
                    if self.map.reading == Reading::Estimate { Reading::Shift } else { Reading::Estimate }
            }
            Action::ZoomToEstimate => self.zooms_to_estimate = !self.zooms_to_estimate,
            Action::WatchWithoutPause => {
                self.watches_without_pause = !self.watches_without_pause;
                return control(Control::Command(SourceCommand::WatchWithoutPause(
                    self.watches_without_pause,
                )));
            }
            Action::Step => return self.seek(Control::Seek(ONE_CYCLE), true),
            Action::Speed(by) => {
                self.speed_exponent =
                    (self.speed_exponent + by).clamp(*SPEED_EXPONENTS.start(), *SPEED_EXPONENTS.end());
                return control(Control::Speed(2_f64.powi(self.speed_exponent)));
            }
            Action::Explain => self.toggle(Overlay::Explanation),
            Action::Glossary => self.toggle(Overlay::Glossary),
            Action::Help => self.toggle(Overlay::Keys),
            Action::Save(format) => return vec![Effect::Save(format)],
            Action::Repaint => return vec![Effect::Repaint],
            Action::Suspend => return vec![Effect::Suspend],
            Action::Quit => return vec![Effect::Quit],
        }
        Vec::new()
    }

    fn go(&mut self, screen: Screen) {
        (self.screen, self.in_detail, self.scroll, self.overlay) = (screen, false, 0, None);
        // A CPU stays selected between the two screens that show CPUs, so that one found in the grid can be looked into.
        let shows_cpus = matches!(screen, Screen::Overview | Screen::Shift);
        self.selected = self.selected.filter(|subject| shows_cpus && matches!(subject, Subject::Cpu(_)));
    }

    /// About the pair under the heat map's cursor, or else about what is selected, or could be first.
    fn ask_why(&mut self) {
        let pairs =
            if self.screen == Screen::Shift && self.in_detail { self.pairs(self.map.reading) } else { None };
        let under_cursor = pairs.map(|pairs| {
            let cursor = self.map.cursor_among(pairs.entries.len());
            Subject::Pair { from: pairs.entries[cursor.row].cpu, to: pairs.entries[cursor.column].cpu }
        });
        under_cursor
            .or(self.selected)
            .or(self.extent.step_across(None, 0))
            .into_iter()
            .for_each(|subject| self.toggle(Overlay::Why(subject)));
    }

    fn toggle(&mut self, overlay: Overlay) {
        self.overlay = if self.overlay.is_some_and(|open| open.overlay == overlay) {
            None
        } else {
            Some(OpenOverlay { overlay, scroll: 0 })
        };
    }

    fn back(&mut self) {
        if self.prompt.take().is_none() && self.overlay.take().is_none() && self.selected.take().is_none() {
            if !self.in_detail {
                self.time = TimeView::default();
            }
            (self.in_detail, self.scroll) = (false, 0);
            self.course.iter_mut().for_each(|course| course.leave_lesson());
        }
    }

    fn move_vertically(&mut self, by: isize) {
        if let Some(OpenOverlay { scroll, .. }) = &mut self.overlay {
            *scroll = moved(*scroll, by, self.extent.scroll);
        } else if let Some(course) = self.course.as_mut().filter(|course| course.place == Place::List) {
            course.lesson_number = moved(course.lesson_number, by, course.lessons.len() - 1);
        } else if let Some(course) =
            self.course.as_mut().filter(|course| course.is_guessing() && self.extent.scroll == 0)
        {
            course.choose(by);
        } else if self.course.is_some() || self.shows_briefing() {
            self.scroll = moved(self.scroll, by, self.extent.scroll);
        } else if self.faults.is_open {
            self.faults.chosen = moved(self.faults.chosen, by, self.faults.list.len().saturating_sub(1));
        } else {
            match self.screen {
                Screen::Shift if self.in_detail => {
                    self.map.cursor.row = self.moved_on_map(self.map.cursor.row, by)
                }
                Screen::Conversion if self.in_detail => {
                    self.workbench.step_scheme(by.signum(), &self.snapshot)
                }
                Screen::Conversion => self.workbench.step_shift(-by.signum() as i32, &self.snapshot),
                Screen::Cost => self.choose_clock(by),
                _ if !self.extent.selectables.is_empty() => {
                    self.selected = self.extent.step_down(self.selected, by);
                    self.frame_event(self.selected);
                }
                _ => self.scroll = moved(self.scroll, by, self.extent.scroll),
            }
        }
    }

    fn choose_clock(&mut self, by: isize) {
        let costs = &self.snapshot.costs;
        let position = costs.iter().position(|cost| cost.reader == self.clock).unwrap_or(0);
        self.clock = costs
            .get(moved(position, by, costs.len().saturating_sub(1)))
            .map_or(self.clock, |cost| cost.reader);
    }

    fn moved_on_map(&self, position: usize, by: isize) -> usize {
        moved(
            position,
            by * self.extent.map_stride.max(1) as isize,
            self.snapshot.shifts.map.side.saturating_sub(1),
        )
    }

    fn move_horizontally(&mut self, by: isize) -> Vec<Effect> {
        if let Some(course) = &mut self.course {
            course.choose(by);
            return self.stage_page();
        }
        match self.screen {
            _ if self.faults.is_open => {
                return self.edit_faults(|panel, cpus| panel.move_to_next_cpu(by, cpus));
            }
            Screen::Conversion => self.workbench.step_modulus(by, &self.snapshot),
            Screen::Cpi => {
                self.choose_clock(by);
                self.scroll = 0;
            }
            Screen::Shift if self.in_detail => {
                self.map.cursor.column = self.moved_on_map(self.map.cursor.column, by)
            }
            _ => self.selected = self.extent.step_across(self.selected, by),
        }
        Vec::new()
    }

    fn edit_faults(
        &mut self,
        edit: impl FnOnce(&mut FaultPanel, &crate::counter::cpu_set::CpuSet) -> Result<(), String>,
    ) -> Vec<Effect> {
        self.message = edit(&mut self.faults, &self.snapshot.coverage.tested).err();
        Vec::from_iter(
            self.message
                .is_none()
                .then(|| Effect::Control(Control::Command(SourceCommand::Plant(self.faults.list.clone())))),
        )
    }

    /// A value that is refused stays in the prompt, to be corrected.
    fn submit(&mut self) -> Vec<Effect> {
        let Some(prompt) = self.prompt.take().filter(|prompt| !prompt.typed.trim().is_empty()) else {
            return Vec::new();
        };
        let outcome = match prompt.question {
            Question::Fault => Ok(self.edit_faults(|panel, _| panel.add(&prompt.typed))),
            Question::Diagnosis(part) => {
                self.submit_diagnosis(part, prompt);
                return Vec::new();
            }
            Question::Conversion => self.workbench.enter(&prompt.typed, &self.snapshot).map(|()| Vec::new()),
            Question::TimeInReplay => {
                self.time_in_replay(&prompt.typed).map(|time| self.seek(Control::SeekTo(time), false))
            }
        };
        let effects = outcome.unwrap_or_else(|why| {
            self.message = Some(why);
            Vec::new()
        });
        self.prompt = self.message.is_some().then_some(prompt);
        effects
    }

    /// Sets the screens up as the lesson's page and its chosen setting want them.
    pub fn stage_page(&mut self) -> Vec<Effect> {
        if self.mystery.is_some() {
            return self.open_mystery();
        }
        let Some(course) = &mut self.course else { return Vec::new() };
        let Some(choice) = course.choice().cloned() else { return Vec::new() };
        let start = course.change_of_machine().map(Box::new).map(Effect::Start);
        self.message = self.stage(choice.screen.unwrap_or_default(), &choice);
        if start.is_some() {
            (self.frozen, self.is_paused) = (None, false);
        }
        start
            .into_iter()
            .chain([Effect::Control(Control::Command(SourceCommand::AlsoUse(self.method)))])
            .collect()
    }

    /// Returns why the choice's conversion is refused, if it is.
    pub fn stage(&mut self, view: View, choice: &Choice) -> Option<String> {
        (self.screen, self.in_detail, self.selected) = (view.screen, view.in_detail, None);
        (self.method, self.map) = (choice.method, MapView::default());
        self.map.reading = view.reading;
        self.clock = choice.clock.unwrap_or(self.clock);
        self.workbench.reset();
        choice.conversion.iter().find_map(|typed| self.workbench.enter(typed, &self.snapshot).err())
    }
}
