//! One run: what was planted, what was observed, and what was said.

use super::truth::Truth;
use crate::app::run::observation::{Observation, ObservationKind};
use crate::app::run::snapshot::Snapshot;
use crate::counter::observation::PairBurst;
use crate::counter::units::{MILLISECOND, Nanos};

pub type Outcome = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($why:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($why)+));
        }
    };
}
pub(super) use require;

pub struct Case<'a> {
    pub truth: &'a Truth<'a>,
    pub observations: &'a [Observation],
    pub snapshot: &'a Snapshot,
}

impl Case<'_> {
    /// The end of the probe that was running at a time: the start of the next one.
    pub fn end_of_probe_at(&self, time: Nanos) -> Nanos {
        /// The last probe has no next one. None lasts longer, unless a stall holds it up.
        const LONGEST_PROBE: Nanos = 130 * MILLISECOND;
        let next =
            self.observations.get(self.observations.partition_point(|observation| observation.at <= time));
        next.map_or(time + LONGEST_PROBE, |next| next.at)
    }

    /// The end of the meetings that began at a time. The next probe may be much later, if it waited for a CPU.
    pub fn end_of_meetings_at(&self, time: Nanos) -> Nanos {
        let ends = self.pair_bursts().filter(|&(at, _)| at == time).map(|(at, burst)| at + burst.took);
        ends.max().unwrap_or_else(|| self.end_of_probe_at(time))
    }

    pub fn end(&self) -> Nanos {
        self.end_of_probe_at(self.snapshot.now)
    }

    pub fn pair_bursts(&self) -> impl DoubleEndedIterator<Item = (Nanos, &PairBurst)> {
        self.observations.iter().filter_map(|observation| match &observation.seen {
            ObservationKind::Pair { burst, .. } if burst.has_reads_both_ways() => {
                Some((observation.at, burst))
            }
            _ => None,
        })
    }
}
