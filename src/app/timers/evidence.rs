//! The sleeps of each CPU, summed over the run.

use std::collections::BTreeMap;

use super::observation::{SleepCall, TimerTrouble, TimerWindow};
use crate::app::base::history::{Buckets, Extremes};
use crate::app::run::observation::{Observation, ObservationKind};
use crate::counter::cpu_set::CpuId;
use crate::counter::units::Nanos;

#[derive(Clone, Debug, Default)]
pub struct TimerEvidence {
    pub per_cpu: BTreeMap<CpuId, CpuEvidence>,
    /// How often the CPUs were asked for a window.
    pub rounds: u64,
    /// The median and the worst lateness of plain sleeps, on any CPU.
    pub history: Buckets<Extremes>,
}

#[derive(Clone, Debug, Default)]
pub struct CpuEvidence {
    /// The sums of all its windows, with the facts of the latest.
    pub sum: TimerWindow,
    pub windows: u64,
    pub early: Option<FirstSeen>,
    pub silent: Option<FirstSeen>,
    pub vdso_ahead: Option<FirstSeen>,
}

/// A fault, with the size that it had when it was first seen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FirstSeen {
    pub at: Nanos,
    pub size: Nanos,
}

impl TimerEvidence {
    pub fn observe(&mut self, observation: &Observation) {
        match &observation.seen {
            ObservationKind::Faults(_) | ObservationKind::Reset => *self = Self::default(),
            ObservationKind::Timers(windows) => {
                self.rounds += 1;
                for window in windows {
                    self.per_cpu.entry(window.cpu).or_default().add(observation.at, window);
                    if let Some(late) = window.late.get(&SleepCall::Nanosleep) {
                        let (least, greatest) = (late.at(0.5).mean_late() as f64, late.most as f64);
                        self.history.add(observation.at, Extremes { least, greatest });
                    }
                }
            }
            _ => {}
        }
    }
}

impl CpuEvidence {
    fn add(&mut self, at: Nanos, window: &TimerWindow) {
        let sum = &mut self.sum;
        sum.device.clone_from(&window.device);
        (sum.cpu, sum.resolution, sum.slack) = (window.cpu, window.resolution, window.slack);
        (sum.interval, sum.knows_run_queue) = (window.interval, window.knows_run_queue);
        window.late.iter().for_each(|(&call, late)| sum.late.entry(call).or_default().absorb(late));
        sum.untimed = sum.untimed.saturating_add(window.untimed);
        sum.steal = [sum.steal, window.steal].into_iter().flatten().reduce(Nanos::saturating_add);
        self.windows += 1;
        let seen = |size| FirstSeen { at, size };
        match window.trouble {
            Some(TimerTrouble::Early { by }) => _ = self.early.get_or_insert(seen(by)),
            Some(TimerTrouble::Silent { overdue }) => _ = self.silent.get_or_insert(seen(overdue)),
            None => {}
        }
        self.vdso_ahead = self.vdso_ahead.or(window.vdso_ahead.map(seen));
    }
}
