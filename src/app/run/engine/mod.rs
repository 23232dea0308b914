//! Joins a source, the recorder, the evidence and the judge into one run of the program.

pub mod excerpt;
pub mod moment;

use std::path::{Path, PathBuf};

use self::moment::Excerpt;
use super::coverage::Selection;
use super::evidence::Evidence;
use super::fault::Fault;
use super::observation::{Observation, ObservationKind};
use super::plan::Plan;
use super::planned::PlannedSource;
use super::recording::{Header, Recorder, Replay};
use super::settings::{Incompleteness, Provenance, Settings};
use super::simulator::scenario::Scenario;
use super::simulator::{self, Simulator};
use super::snapshot::Snapshot;
use super::source::{Fixed, ObservationSource, SourceCommand, SourceError};
use super::this_machine;
use crate::app::true_time::probe::NamedWitnesses;
use crate::counter::sys::{clocks, counter};
use crate::counter::units::Nanos;
use crate::input::text;
pub use moment::Moment;

/// A mistake of the user's, as opposed to a failure to run.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

impl BadInput {
    pub fn from(cause: impl std::fmt::Display) -> anyhow::Error {
        Self(cause.to_string()).into()
    }

    /// Whether the user can mend this error by asking for something else.
    pub fn is_cause_of(error: &anyhow::Error) -> bool {
        error.is::<Self>() || matches!(error.downcast_ref(), Some(SourceError::Refused(_)))
    }
}

/// Where the observations are to come from.
#[derive(Clone, Debug)]
pub enum Origin {
    Live { selection: Selection, faults: Vec<Fault>, witnesses: NamedWitnesses },
    Simulated { selection: Selection, scenario: Scenario },
    Replay(PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    /// With the system's reason.
    RecordingStopped(String),
    ReplayFlawed(Vec<Incompleteness>),
}

pub struct Engine {
    source: Box<dyn ObservationSource>,
    pub evidence: Evidence,
    header: Header,
    pub(super) recorder: Option<Recorder>,
    /// Why recording stopped early. The run goes on without it.
    recording_error: Option<String>,
    excerpt: Option<Excerpt>,
}

impl Engine {
    /// A recording is judged by `settings` too; [`Engine::recorded_settings`] gives those that it was made with.
    pub fn start(origin: &Origin, plan: Plan, settings: Settings) -> anyhow::Result<Self> {
        let asks_witnesses = settings.asks_witnesses();
        if let Origin::Live { witnesses, .. } = origin
            && let Some(kind) = witnesses.kinds().next().filter(|_| !asks_witnesses)
        {
            return Err(BadInput::from(format!(
                "--{} goes only with check, host, calibrate and the explorer",
                kind.name()
            )));
        }
        let (source, provenance): (Box<dyn ObservationSource>, _) = match origin {
            Origin::Live { .. } if !counter::is_readable() => {
                let reason = "Reading it would raise SIGSEGV: PR_SET_TSC forbids it for this process.";
                let host = ObservationKind::Host(Box::new(this_machine::host_facts()));
                (
                    Box::new(Fixed(vec![host, ObservationKind::CounterUnavailable(reason.into())])),
                    Provenance::default(),
                )
            }
            Origin::Live { selection, faults, witnesses } => {
                let provenance = Provenance { faults: faults.clone(), ..Provenance::default() };
                let machine = this_machine::open(selection.clone(), faults, witnesses.clone())?;
                (Box::new(PlannedSource::new(machine, plan, asks_witnesses)), provenance)
            }
            Origin::Simulated { selection, scenario } => {
                let provenance = Provenance {
                    scenario: Some(scenario.title.clone()),
                    faults: scenario.faults.clone(),
                    ..Provenance::default()
                };
                let machine = Simulator::new(scenario.clone(), selection)?;
                (Box::new(PlannedSource::new(machine, plan, asks_witnesses)), provenance)
            }
            Origin::Replay(path) => {
                let replay = Replay::open(path)?;
                let provenance = replay.header.provenance.clone();
                (Box::new(replay), provenance)
            }
        };
        let started_at = match origin {
            Origin::Live { .. } => Some(clocks::wall_time()),
            Origin::Simulated { .. } => Some(simulator::START_DATE),
            Origin::Replay(_) => provenance.started_at,
        };
        Ok(Self::new(source, settings, Provenance { started_at, ..provenance }))
    }

    /// Gives the machine the user's name for it. A recording that starts after this holds it too.
    pub fn set_label(&mut self, label: &str) {
        self.evidence.provenance.label = Some(label.into());
        self.header.provenance.label = Some(label.into());
    }

    pub fn new(source: Box<dyn ObservationSource>, settings: Settings, provenance: Provenance) -> Self {
        let (evidence, header) =
            (Evidence::new(settings, provenance.clone()), Header::new(settings, provenance));
        Self { source, evidence, header, recorder: None, recording_error: None, excerpt: None }
    }

    /// A replay as it stands, to go on from later. The copy records nothing.
    pub fn fork(&self) -> Option<Self> {
        let fresh = Self::new(self.source.fork()?, self.header.settings, self.header.provenance.clone());
        Some(Self { evidence: self.evidence.clone(), excerpt: self.excerpt, ..fresh })
    }

    pub fn recorded_settings(path: &Path) -> anyhow::Result<Settings> {
        Ok(Replay::open(path)?.header.settings)
    }

    #[cfg(test)]
    pub fn record(&mut self, path: &Path, overwrite: bool) -> anyhow::Result<()> {
        self.record_within(path, overwrite, super::recording::USUAL_LIMIT)
    }

    /// The recording never takes more than `limit` bytes.
    pub fn record_within(&mut self, path: &Path, overwrite: bool, limit: u64) -> anyhow::Result<()> {
        let name = text::printable(&path.to_string_lossy());
        self.recorder =
            Some(Recorder::create(path, overwrite, limit, &self.header).map_err(
                |error| match error.kind() {
                    std::io::ErrorKind::AlreadyExists => BadInput::from(format!(
                        "{name} exists; choose another name, or add --force to replace it"
                    )),
                    _ => anyhow::anyhow!("cannot record to {name}: {error}"),
                },
            )?);
        Ok(())
    }

    /// When the next step is due, or `None` at the end.
    pub fn due(&mut self) -> anyhow::Result<Option<Nanos>> {
        let due = self.due_within_excerpt()?;
        self.with_recorder(|recorder| recorder.flush_before(due.unwrap_or(0)));
        if self.recorder.as_ref().is_some_and(|recorder| recorder.is_due_for_review(self.evidence.now)) {
            self.review_recording(&self.snapshot(), &[]);
        }
        Ok(due)
    }

    /// Has the recording keep the evidence of the faults in `snapshot`, and of those at `further` times.
    pub fn review_recording(&mut self, snapshot: &Snapshot, further: &[Nanos]) {
        self.with_recorder(|recorder| recorder.review(snapshot, further));
    }

    /// The time by the source's own clock, if it runs in real time.
    pub fn real_time(&self) -> Option<Nanos> {
        self.source.real_time()
    }

    /// Takes one step, and returns how many observations it gave.
    pub fn step(&mut self) -> usize {
        let observations = self.source.step();
        let observations = self.within_excerpt(observations);
        self.take_in(&observations);
        observations.len()
    }

    pub fn command(&mut self, command: SourceCommand) -> anyhow::Result<()> {
        let observations = self.source.command(command)?;
        self.take_in(&observations);
        Ok(())
    }

    fn take_in(&mut self, observations: &[Observation]) {
        observations.iter().for_each(|observation| self.evidence.observe(observation));
        self.with_recorder(|recorder| {
            observations.iter().try_for_each(|observation| recorder.add(observation))
        });
    }

    /// The reason goes into the recording too, so that a replay says the same.
    pub fn note_incomplete(&mut self, reason: Incompleteness) {
        self.take_in(&[Observation { at: self.evidence.now, seen: ObservationKind::Incomplete(reason) }]);
    }

    /// For a replay that the user leaves before its end.
    pub fn note_if_replay_is_unfinished(&mut self) {
        if self.evidence.provenance.replayed && !matches!(self.source.due(), Ok(None)) {
            self.note_incomplete(Incompleteness::Interrupted { after: self.evidence.now });
        }
    }

    /// Writes out all that the recorder holds, before a pause of unknown length.
    pub fn flush(&mut self) {
        self.with_recorder(|recorder| recorder.flush_before(Nanos::MAX));
    }

    fn with_recorder(&mut self, write: impl FnOnce(&mut Recorder) -> std::io::Result<()>) {
        if let Some(Err(error)) = self.recorder.as_mut().map(write) {
            (self.recorder, self.recording_error) = (None, Some(error.to_string()));
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot::of(&self.evidence)
    }

    /// Runs to the end, and on while more probing could settle the verdict. `go_on` is told the time before each step.
    pub fn run(&mut self, mut go_on: impl FnMut(Nanos) -> bool) -> anyhow::Result<Snapshot> {
        loop {
            while let Some(due) = self.due()? {
                if !go_on(due) {
                    self.real_time().into_iter().for_each(|now| self.evidence.wait_until(now));
                    self.note_incomplete(Incompleteness::Interrupted { after: due });
                    return Ok(self.snapshot());
                }
                self.step();
            }
            let snapshot = self.snapshot();
            let goes_on = (snapshot.is_worth_retrying() && self.source.extend())
                || (snapshot.true_time.is_worth_waiting && self.source.wait_for_witnesses());
            if !goes_on {
                let Some(fault) = self.fault_to_come() else { return Ok(snapshot) };
                self.note_incomplete(Incompleteness::FaultNeverBegan(fault));
                return Ok(self.snapshot());
            }
        }
    }

    /// A planted fault whose time has not come, unless the run is known to have been cut short anyway.
    fn fault_to_come(&self) -> Option<Fault> {
        let age = self.evidence.now - self.evidence.measurements.since;
        self.evidence
            .provenance
            .faults
            .iter()
            .find(|fault| fault.at > age && self.evidence.incomplete.is_empty() && self.excerpt.is_none())
            .cloned()
    }

    /// What the user should know about the recording that is being made, or replayed.
    pub fn notice(&self) -> Option<Notice> {
        let flaws = self.evidence.incomplete.iter().filter(|reason| {
            matches!(
                reason,
                Incompleteness::RecordingCutShort { .. }
                    | Incompleteness::UnknownObservations(_)
                    | Incompleteness::Dropped(_)
            )
        });
        let flaws = Some(flaws.cloned().collect::<Vec<_>>()).filter(|flaws| !flaws.is_empty());
        let problem = self.recording_error.clone().or_else(|| self.recorder.as_ref()?.problem());
        problem.map(Notice::RecordingStopped).or(flaws.map(Notice::ReplayFlawed))
    }

    /// Closes the recording. False if it is incomplete; [`Engine::notice`] then says why.
    pub fn finish(&mut self) -> bool {
        if let Some(Err(error)) = self.recorder.take().map(|recorder| recorder.finish(|| self.snapshot())) {
            self.recording_error = Some(error.to_string());
        }
        self.recording_error.is_none()
    }
}
