//! Things that happened to the machine at a moment of the run. What the counters did is in [`super::steps`] and
//! [`super::counter`].

use std::collections::VecDeque;

use super::fault::Fault;
use crate::app::base::history::push_latest;
use crate::app::base::time_reader::TimeReader;
use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_set::CpuSet;
use crate::counter::units::Nanos;

pub const EVENTS_KEPT: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct LoggedEvent {
    pub at: Nanos,
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EventKind {
    FaultsPlanted(Vec<Fault>),
    Reset,
    CpusLeft(CpuSet),
    CpusJoined(CpuSet),
    ClocksourceChanged {
        from: Clocksource,
        to: Clocksource,
    },
    Resumed {
        slept: Nanos,
    },
    /// `cpus` is empty if the clock went back between two samples on one CPU.
    ClockWentBack {
        reader: TimeReader,
        cpus: CpuSet,
        nanos: u64,
    },
    WallStep {
        nanos: f64,
    },
}

/// The latest events, oldest first.
#[derive(Clone, Debug, Default)]
pub struct EventLog(pub VecDeque<LoggedEvent>);

impl EventLog {
    pub fn add(&mut self, at: Nanos, kind: EventKind) {
        push_latest(&mut self.0, EVENTS_KEPT, LoggedEvent { at, kind });
    }
}

/// A suspend. The time of the run does not count it, and a date does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sleep {
    pub at: Nanos,
    /// All the time asleep up to the end of this one.
    pub total: Nanos,
}
