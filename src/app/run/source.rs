//! What the program asks of every source of observations.

use super::fault::Fault;
use super::observation::{Observation, ObservationKind};
use crate::counter::methods::ShiftMethod;
use crate::counter::units::Nanos;

#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    /// The user asked for something impossible, or gave a file that cannot be read.
    #[error("{0}")]
    Refused(String),
    /// The system did not let the source run.
    #[error("{0}")]
    Failed(String),
}

impl SourceError {
    pub fn refused(cause: impl ToString) -> Self {
        Self::Refused(cause.to_string())
    }
}

/// What the user can ask of a source while it runs.
#[derive(Clone, Debug)]
pub enum SourceCommand {
    /// Measure all pairs by this method at once, and not only in its turn.
    AlsoUse(ShiftMethod),
    /// Replace the planted faults. Their times count from now.
    Plant(Vec<Fault>),
    /// Forget the evidence so far.
    Reset,
    /// Whether to look for stalls in the time between probes, which keeps every CPU busy.
    WatchWithoutPause(bool),
}

pub trait ObservationSource: Send {
    /// When the next observations are due, or `None` at the end.
    fn due(&mut self) -> Result<Option<Nanos>, SourceError>;

    /// Makes the next observations. A source in real time first sleeps until they are due.
    fn step(&mut self) -> Vec<Observation>;

    /// The time by the source's own clock, if it runs in real time.
    fn real_time(&self) -> Option<Nanos> {
        None
    }

    /// A copy that goes on by itself from here. Only a recording has one.
    fn fork(&self) -> Option<Box<dyn ObservationSource>> {
        None
    }

    /// After the end, plans more probes for a run that is short of evidence. False if it cannot.
    fn extend(&mut self) -> bool {
        false
    }

    /// After the end, goes on for a moment so that witnesses can say more. False if it cannot.
    fn wait_for_witnesses(&mut self) -> bool {
        false
    }

    fn command(&mut self, command: SourceCommand) -> Result<Vec<Observation>, SourceError> {
        match command {
            SourceCommand::AlsoUse(_) | SourceCommand::WatchWithoutPause(_) => Ok(Vec::new()),
            SourceCommand::Plant(_) | SourceCommand::Reset => {
                Err(SourceError::refused("a recording cannot be changed"))
            }
        }
    }
}

/// A source with a fixed list of observations.
pub struct Fixed(pub Vec<ObservationKind>);

impl ObservationSource for Fixed {
    fn due(&mut self) -> Result<Option<Nanos>, SourceError> {
        Ok((!self.0.is_empty()).then_some(0))
    }

    fn step(&mut self) -> Vec<Observation> {
        self.0.drain(..).map(|seen| Observation { at: 0, seen }).collect()
    }
}
