//! `learn mystery`: the explorer on a simulated machine, with its findings kept back until the learner has given a diagnosis.

pub mod answer;
pub mod briefing;
pub mod case;
mod play;
pub mod sheet;
pub mod wording;

use self::case::{Case, Diagnosis, Kind};
use crate::app::run::snapshot::Snapshot;
use crate::app::run::source::SourceCommand;

/// Samples would catch only a part of a stall.
pub const WATCHING: SourceCommand = SourceCommand::WatchWithoutPause(true);
pub const NOT_YET: &str = "That waits until you have given your diagnosis, with d.";

pub struct Mystery {
    pub case: Case,
    /// The learner's, as far as it has been typed.
    pub diagnosis: Diagnosis,
    pub is_answered: bool,
    /// The latest, with its findings.
    pub kept_back: Option<Snapshot>,
}

impl Mystery {
    pub fn new(case: Case) -> Self {
        Self { case, diagnosis: Diagnosis::of(Kind::None), is_answered: false, kept_back: None }
    }
}
