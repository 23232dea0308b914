//! Runs an engine on a thread of its own, at the pace of the screen, and publishes its snapshots.

use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::checkpoints::Checkpoints;
use crate::app::run::engine::Engine;
use crate::app::run::snapshot::Snapshot;
use crate::app::run::source::SourceCommand;
use crate::counter::probe::run_clock::RunClock;
use crate::counter::sys::flag::{Flag, RaiseOnDrop};
use crate::counter::units::{self, MILLISECOND, Nanos};
use crate::metrics::Metrics;

/// Drawing disturbs timing, so there are few frames.
const LEAST_GAP: Duration = Duration::from_millis(200);
/// On a large machine a snapshot is slow: it may take one part in this many of the time.
const GAP_PER_SNAPSHOT_TIME: u32 = 20;
/// But the view is to be refreshed twice a second, for as long as snapshots take under half of the time.
const LONGEST_PERIOD: Duration = Duration::from_millis(340);
/// If the probes leave no pause in which to publish, an update waits this much longer for one.
const WAIT_FOR_A_PAUSE: Duration = Duration::from_millis(50);
/// A shorter wait is part of a probe's own timing, and is left to the source.
const LEAST_IDLE: Nanos = 5 * MILLISECOND;
/// A replay that has far to go looks for controls only after this many.
const OBSERVATIONS_PER_BATCH: usize = 1_000;
const LOAD_WINDOW: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub enum Control {
    Command(SourceCommand),
    Pause(bool),
    /// For a simulation or a replay: its time per unit of real time.
    Speed(f64),
    /// For a simulation or a replay: skip this far. Only a replay can go back.
    Seek(Nanos),
    /// For a replay: go to this time.
    SeekTo(Nanos),
}

pub struct Update {
    pub snapshot: Snapshot,
    /// The share of real time spent in bursts.
    pub load: Option<f64>,
    pub has_ended: bool,
    pub notice: Option<String>,
    /// Why the last command or seek was refused.
    pub refusal: Option<String>,
}

impl Update {
    /// Takes the place of any update that the screen has not read, but keeps its refusal. Says whether there was one.
    pub fn replace(mut self, latest: &mut Option<Self>) -> bool {
        let unread = latest.take();
        let was_unread = unread.is_some();
        self.refusal = self.refusal.or(unread.and_then(|unread| unread.refusal));
        *latest = Some(self);
        was_unread
    }
}

pub struct Driver {
    controls: Sender<Control>,
    /// Raised after each control, and after the last.
    has_control: RaiseOnDrop<Arc<Flag>>,
    /// Only the latest update waits here, so a slow terminal never holds up the probes.
    latest: Arc<Mutex<Option<Update>>>,
    thread: JoinHandle<Engine>,
}

impl Driver {
    /// `wake` is called after each update, and must not block.
    pub fn start(
        engine: Engine,
        metrics: Arc<Metrics>,
        wake: impl Fn() + Send + 'static,
    ) -> std::io::Result<Self> {
        let (controls, inbox) = mpsc::channel();
        let latest = Arc::default();
        let (has_control, now) = (Arc::new(Flag::default()), Duration::ZERO);
        // A replay opens on the verdict of the whole, so it is first read to its end at full speed.
        let is_reading_ahead = engine.evidence.provenance.replayed;
        let work = Work {
            engine,
            clock: RunClock::start(),
            has_control: has_control.clone(),
            is_reading_ahead,
            checkpoints: Checkpoints::default(),
            whole: None,
            metrics,
            latest: Arc::clone(&latest),
            wake: Box::new(wake),
            playhead: Playhead { moment: now, time: if is_reading_ahead { Nanos::MAX } else { 0 } },
            reached: 0,
            speed: 1.0,
            is_paused: false,
            is_stale: false,
            publish_from: now + LEAST_GAP / 2,
            busy: Duration::ZERO,
            busy_since: now,
            load: None,
            failure: None,
            refusal: None,
        };
        Ok(Self {
            controls,
            has_control: RaiseOnDrop(has_control),
            latest,
            thread: thread::Builder::new().name("engine".into()).spawn(move || work.run(&inbox))?,
        })
    }

    pub fn send(&self, control: Control) {
        _ = self.controls.send(control);
        self.has_control.0.raise();
    }

    pub fn take_update(&self) -> Option<Update> {
        self.latest.lock().ok()?.take()
    }

    /// Waits for the burst in progress, which has a deadline.
    pub fn stop(self) -> Option<Engine> {
        drop((self.controls, self.has_control));
        self.thread.join().ok()
    }
}

/// The time that a simulation or a replay had at one moment.
struct Playhead {
    moment: Duration,
    time: Nanos,
}

struct Work {
    engine: Engine,
    /// The system clocks may stand still, so all the moments here are by this one.
    clock: RunClock,
    has_control: Arc<Flag>,
    is_reading_ahead: bool,
    checkpoints: Checkpoints,
    /// The replay at its end, once a seek has left that. Its verdict is the one that stays behind.
    whole: Option<Engine>,
    metrics: Arc<Metrics>,
    latest: Arc<Mutex<Option<Update>>>,
    wake: Box<dyn Fn() + Send>,
    playhead: Playhead,
    /// The time of the last step taken.
    reached: Nanos,
    speed: f64,
    is_paused: bool,
    /// Something has happened since the last update.
    is_stale: bool,
    publish_from: Duration,
    /// For how long in all bursts have run since `busy_since`.
    busy: Duration,
    busy_since: Duration,
    load: Option<f64>,
    failure: Option<String>,
    refusal: Option<String>,
}

impl Work {
    fn now(&self) -> Duration {
        units::duration(self.clock.now())
    }

    fn run(mut self, inbox: &Receiver<Control>) -> Engine {
        loop {
            let due = self.due();
            if due.is_none() && std::mem::take(&mut self.is_reading_ahead) {
                (self.playhead, self.is_stale) = (Playhead { moment: self.now(), time: self.reached }, true);
            }
            let wait = due.and_then(|due| self.wait_for(due));
            let is_idle = wait.is_none_or(|wait| wait > LEAST_IDLE);
            // Between bursts if there is a gap, so that drawing falls there too.
            let is_overdue =
                self.now() > self.publish_from + if is_idle { Duration::ZERO } else { WAIT_FOR_A_PAUSE };
            if self.is_stale && (is_overdue || wait.is_none()) {
                self.publish(due.is_none());
            }
            let control = match wait {
                None => {
                    self.engine.flush();
                    inbox.recv().map_err(|_| TryRecvError::Disconnected)
                }
                Some(wait) if is_idle => inbox.try_recv().inspect_err(|&error| {
                    let until_update = units::saturating_nanos(self.publish_from.saturating_sub(self.now()));
                    if error == TryRecvError::Empty {
                        self.has_control.wait(if self.is_stale { wait.min(until_update) } else { wait });
                    }
                }),
                Some(_) => inbox.try_recv(),
            };
            match control {
                Ok(control) => self.obey(control),
                Err(TryRecvError::Empty) if !is_idle => self.step(due.unwrap_or(self.reached)),
                Err(TryRecvError::Empty) => {}
                Err(TryRecvError::Disconnected) => return self.whole.unwrap_or(self.engine),
            }
        }
    }

    /// `None` at the end, and after a failure.
    fn due(&mut self) -> Option<Nanos> {
        let due = if self.failure.is_some() { Ok(None) } else { self.engine.due() };
        due.unwrap_or_else(|error| {
            (self.failure, self.is_stale) = (Some(format!("{error:#}")), true);
            None
        })
    }

    fn take_step(&mut self, due: Nanos) -> usize {
        if self.is_reading_ahead {
            self.checkpoints.offer(due, &self.engine);
        }
        self.reached = due;
        self.engine.step()
    }

    fn virtual_time(&self) -> Nanos {
        let speed = if self.is_paused { 0.0 } else { self.speed };
        self.playhead
            .time
            .saturating_add(((self.now() - self.playhead.moment).as_nanos() as f64 * speed) as Nanos)
    }

    /// Real time until a step that is due then, or `None` if a pause holds it back.
    fn wait_for(&self, due: Nanos) -> Option<Nanos> {
        match self.engine.real_time() {
            Some(now) => (!self.is_paused).then_some(due - now),
            None if due <= self.virtual_time() => Some(0),
            None => (!self.is_paused).then(|| ((due - self.virtual_time()) as f64 / self.speed) as Nanos),
        }
    }

    fn step(&mut self, due: Nanos) {
        let began = self.now();
        let mut observations = self.take_step(due);
        if self.engine.evidence.provenance.replayed {
            let goal = self.virtual_time();
            while observations < OBSERVATIONS_PER_BATCH
                && let Some(due) = self.due().filter(|&due| due <= goal)
            {
                observations += self.take_step(due).max(1);
            }
        }
        if observations > 0 {
            self.is_stale = true;
            self.busy += self.now() - began;
            self.metrics.timer("probe.burst").record(self.now() - began);
            self.metrics.counter("probe.observations").add(observations as i64);
        }
    }

    fn obey(&mut self, control: Control) {
        self.playhead = Playhead { moment: self.now(), time: self.virtual_time() };
        // The user is waiting to see what the key did, whatever a snapshot costs.
        self.publish_from = self.publish_from.min(self.now() + LEAST_GAP);
        match control {
            Control::Pause(is_paused) => self.is_paused = is_paused,
            Control::Speed(speed) => self.speed = speed,
            Control::Command(command) => {
                if let Err(error) = self.engine.command(command) {
                    self.refusal = Some(format!("{error:#}"));
                }
            }
            Control::Seek(distance) if distance >= 0 => {
                self.playhead.time = self.playhead.time.saturating_add(distance)
            }
            Control::Seek(distance) => self.seek_to(self.playhead.time.min(self.reached) + distance),
            Control::SeekTo(time) => self.seek_to(time),
        }
        self.is_stale = true;
    }

    fn seek_to(&mut self, time: Nanos) {
        if let Some((due, checkpoint)) = self.checkpoints.before(time)
            && (time < self.reached || *due > self.reached)
            && let Some(copy) = checkpoint.fork()
        {
            self.playhead.time = time.max(*due);
            (self.failure, self.reached) = (None, *due);
            self.whole.get_or_insert(std::mem::replace(&mut self.engine, copy));
        } else {
            self.playhead.time = time.max(0);
        }
    }

    fn publish(&mut self, has_ended: bool) {
        let began = self.now();
        let snapshot = self.engine.snapshot();
        self.metrics.timer("model.snapshot").record(self.now() - began);
        let took = self.now() - began;
        let gap = (GAP_PER_SNAPSHOT_TIME * took).max(LEAST_GAP).min(LONGEST_PERIOD.saturating_sub(took));
        self.publish_from = self.now() + gap.max(took);
        if self.now() - self.busy_since > LOAD_WINDOW && self.engine.real_time().is_some() {
            let load = self.busy.div_duration_f64(self.now() - self.busy_since);
            self.metrics.gauge("probe.load-percent").set(100.0 * load);
            (self.load, self.busy, self.busy_since) = (Some(load), Duration::ZERO, self.now());
        }
        let notice = self.failure.clone().or_else(|| Some(self.engine.notice()?.to_string()));
        let update = Update { snapshot, load: self.load, has_ended, notice, refusal: self.refusal.take() };
        let was_unread = self.latest.lock().is_ok_and(|mut latest| update.replace(&mut latest));
        self.metrics.counter("screen.snapshots-dropped").add(was_unread.into());
        self.is_stale = false;
        (self.wake)();
    }
}
