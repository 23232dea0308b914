//! The explorer and the lessons: one loop that sleeps on one queue, and draws when something has changed.

pub mod checkpoints;
pub mod driver;
pub mod event;
pub mod footer;
pub mod header;
pub mod keys;
pub mod overlay;
#[cfg(feature = "cpi")]
pub mod profiler;
pub mod screen;
pub mod screens;
pub mod state;
pub mod surface;
pub mod terminal;
#[cfg(test)]
pub mod tests;
pub mod view;

use std::io::Write;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use crossterm::terminal::{BeginSynchronizedUpdate, EndSynchronizedUpdate};
use crossterm::{execute, queue};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use signal_hook::consts::SIGHUP;

use self::driver::Driver;
use self::event::UiEvent;
use self::screen::View;
use self::state::{Action, Effect, State};
use self::terminal::Guard;
use crate::Clock;
use crate::app::base::format::{Format, RenderOptions};
use crate::app::base::palette::Palette;
use crate::app::base::sys;
use crate::app::base::terminal::Look;
use crate::app::conversion;
use crate::app::lessons::Course;
use crate::app::lessons::mystery::Mystery;
use crate::app::report::{Report, hand_over};
use crate::app::run::engine::Engine;
use crate::app::run::plan::Plan;
use crate::counter::conversion::{Converter, DEFAULT_MODULUS, Scheme};
use crate::counter::sys::clocks;
use crate::counter::units::{Nanos, SECOND};
use crate::metrics::{Metrics, Settings};

/// For a terminal that reports no size, as a serial console does.
const USUAL_AREA: Rect = Rect::new(0, 0, 80, 24);
const BELL: &[u8] = b"\x07";
/// How often an idle screen checks that its terminal is still there, and shows that it waits for a snapshot.
const HANG_UP_CHECK: Duration = Duration::from_millis(400);
/// A flood of keys gets one frame for this many, and waits in the terminal for the rest.
const QUEUE_LENGTH: usize = 256;
/// There are few events and none is urgent, so the metrics thread sleeps as much as the others.
const METRICS_SETTINGS: &str =
    r#"{"clockscope": {"message-queue": {"sleep-on-empty": [250000]}, "json-dump": {"interval": 0}}}"#;

pub struct Options {
    pub look: Look,
    /// Quit when the run is this old.
    pub duration: Option<Nanos>,
    pub course: Option<Course>,
    pub mystery: Option<Mystery>,
    /// Where the explorer opens.
    pub view: View,
    /// If not, the mouse is left to the terminal, for selecting text.
    pub has_mouse: bool,
}

pub struct Outcome {
    pub engine: Engine,
    /// The signal that ended the program, if one did.
    pub signal: Option<i32>,
}

struct Session {
    state: State,
    driver: Driver,
    metrics: Arc<Metrics>,
    events: SyncSender<UiEvent>,
    palette: Palette,
    guard: Guard,
    /// Never dropped: ratatui would report a dead terminal with `eprintln!`, which panics there.
    screen: std::mem::ManuallyDrop<Terminal<CrosstermBackend<std::io::BufWriter<std::io::Stdout>>>>,
}

pub fn run(engine: Engine, options: Options) -> anyhow::Result<Outcome> {
    let (events, inbox) = mpsc::sync_channel(QUEUE_LENGTH);
    // By the system clock: the counter is what is being tested.
    let metrics = Arc::new(Metrics::with(Settings::from_json(METRICS_SETTINGS)?, Clock::system()));
    let mut state =
        State { course: options.course, mystery: options.mystery, ..State::new(engine.snapshot()) };
    let usual = Scheme::ALL
        .into_iter()
        .filter_map(|scheme| Converter::new(scheme, 2_599_998_971, DEFAULT_MODULUS, None).ok());
    state.workbench.costs =
        usual.map(|converter| (converter.scheme, conversion::probe::cost(converter.formula))).collect();
    View { screen: state.screen, in_detail: state.in_detail, reading: state.map.reading } = options.view;
    terminal::listen(&events)?;
    let driver = start_driver(engine, &metrics, &events)?;
    let guard = Guard::take(options.has_mouse)?;
    let screen = std::mem::ManuallyDrop::new(Terminal::new(CrosstermBackend::new(
        std::io::BufWriter::with_capacity(1 << 16, std::io::stdout()),
    ))?);
    let mut session = Session {
        state,
        driver,
        metrics,
        events,
        palette: Palette::of_terminal(options.look),
        guard,
        screen,
    };

    let signal = match session.serve(&inbox, options.duration) {
        Err(_) if sys::terminal::has_hung_up() => Ok(Some(SIGHUP)),
        other => other,
    };
    drop(session.guard);
    let engine = session.driver.stop().ok_or_else(|| anyhow::anyhow!("the probes ended unexpectedly"))?;
    Ok(Outcome { engine, signal: signal? })
}

fn start_driver(
    engine: Engine,
    metrics: &Arc<Metrics>,
    events: &SyncSender<UiEvent>,
) -> std::io::Result<Driver> {
    let events = events.clone();
    Driver::start(engine, metrics.clone(), move || _ = events.try_send(UiEvent::Redraw))
}

impl Session {
    /// Returns the signal that ended it, if the user did not.
    fn serve(&mut self, inbox: &Receiver<UiEvent>, duration: Option<Nanos>) -> anyhow::Result<Option<i32>> {
        let mut effects = self.state.stage_page();
        #[cfg(feature = "cpi")]
        let mut profiler = profiler::Profiler::default();
        loop {
            for effect in effects.drain(..) {
                if !self.carry_out(effect)? {
                    return Ok(None);
                }
            }
            if let Some(update) = self.driver.take_update() {
                if duration.is_some_and(|duration| update.snapshot.now >= duration) {
                    return Ok(None);
                }
                if self.state.receive(update) {
                    self.screen.backend_mut().write_all(BELL)?;
                }
            }
            #[cfg(feature = "cpi")]
            profiler.tend(&mut self.state, &self.driver, &self.events);
            self.draw()?;
            let first = loop {
                match inbox.recv_timeout(HANG_UP_CHECK) {
                    Ok(event) => break event,
                    Err(_) if sys::terminal::has_hung_up() => return Ok(Some(SIGHUP)),
                    Err(_) if self.state.is_running() => break UiEvent::Redraw,
                    Err(_) => {}
                }
            };
            for event in [first].into_iter().chain(inbox.try_iter().take(QUEUE_LENGTH)) {
                match event {
                    UiEvent::Key(key) => effects.extend(self.act(keys::action(key, &self.state.contexts()))),
                    UiEvent::Click(position) => {
                        self.lay_out_if_changed();
                        effects.extend(self.act(self.state.extent.action_at(position)));
                    }
                    UiEvent::Wheel(notches, position) => {
                        self.lay_out_if_changed();
                        effects.extend(self.act(Some(self.state.extent.wheel_at(position, notches))));
                    }
                    UiEvent::Redraw => {}
                    UiEvent::Suspend => effects.push(Effect::Suspend),
                    UiEvent::Continued => effects.push(Effect::Repaint),
                    UiEvent::Ended(signal) => return Ok(Some(signal)),
                }
            }
        }
    }

    fn act(&mut self, action: Option<Action>) -> Vec<Effect> {
        self.metrics.counter("screen.keys").increment();
        if matches!(action, Some(Action::Vertical(_) | Action::Horizontal(_) | Action::Why)) {
            self.lay_out_if_changed();
        }
        action.map(|action| self.state.apply(action)).unwrap_or_default()
    }

    /// Keys can come faster than frames. One that follows a change of screen must go by the new screen's layout.
    fn lay_out_if_changed(&mut self) {
        if self.state.extent.shown != self.state.shown() {
            let mut unseen = Buffer::empty(self.screen.current_buffer_mut().area);
            self.state.extent = view::draw(&mut unseen, &self.state, self.palette);
        }
    }

    fn draw(&mut self) -> std::io::Result<()> {
        if self.state.frozen.is_none() {
            self.state.metrics = self.metrics.latest();
        }
        self.state.frames += usize::from(self.state.is_running());
        let composing = self.metrics.timer("screen.frame").span();
        let reported = Rect::from((Position::ORIGIN, self.screen.size()?));
        let area = if reported.is_empty() { USUAL_AREA } else { reported };
        if area != self.screen.current_buffer_mut().area {
            self.screen.resize(area)?;
        }
        self.state.extent = view::draw(self.screen.current_buffer_mut(), &self.state, self.palette);
        drop(composing);

        // Timed apart, since this waits for the terminal, which may be at the far end of a slow connection.
        let _writing = self.metrics.timer("screen.write").span();
        // The terminal shows the frame once it has all of it, so that nothing tears.
        queue!(self.screen.backend_mut(), BeginSynchronizedUpdate)?;
        self.screen.flush()?;
        self.screen.swap_buffers();
        execute!(self.screen.backend_mut(), EndSynchronizedUpdate)
    }

    /// False to quit.
    fn carry_out(&mut self, effect: Effect) -> anyhow::Result<bool> {
        match effect {
            Effect::Control(control) => self.driver.send(control),
            Effect::Start(origin) => {
                match Engine::start(&origin, Plan::Explore, self.state.snapshot.settings) {
                    Ok(engine) => {
                        (self.state.snapshot, self.state.load) = (engine.snapshot(), None);
                        // The old engine stops by itself once its driver is dropped.
                        self.driver = start_driver(engine, &self.metrics, &self.events)?;
                    }
                    Err(error) => self.state.message = Some(format!("{error:#}")),
                }
            }
            Effect::Save(format) => {
                let saved = self.state.report().and_then(|report| {
                    save(&report, format).map_err(|error| format!("Cannot save: {error}."))
                });
                self.state.message = Some(saved.unwrap_or_else(|why| why));
            }
            Effect::Repaint | Effect::Suspend => {
                if matches!(effect, Effect::Suspend) { self.guard.suspend() } else { self.guard.retake() }?;
                // The screen is blank now, so the next frame must not be a difference from the last.
                self.screen.swap_buffers();
            }
            Effect::Quit => return Ok(false),
        }
        Ok(true)
    }
}

/// Under the first name that is free, so that nothing is replaced.
fn save(report: &Report, format: Format) -> std::io::Result<String> {
    let (renderer, command) = (format.renderer(), hand_over::this_command());
    let options =
        RenderOptions { look: Look::default(), command: &command, written_at: clocks::wall_time() / SECOND };
    let text = renderer.render(report, options).expect("a report has every format");
    for name in (1..).map(|number| format!("clockscope-report-{number}.{}", renderer.file_ending())) {
        match std::fs::File::create_new(&name) {
            Ok(mut file) => {
                file.write_all(text.as_bytes()).inspect_err(|_| _ = std::fs::remove_file(&name))?;
                return Ok(format!("Saved {name}."));
            }
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
    }
    unreachable!("the numbers do not end")
}
