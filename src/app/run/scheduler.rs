//! Carries out tasks on a machine, real or simulated, and chooses the CPUs for each probe.

use std::collections::BTreeMap;

use super::assignment::{Assignment, Patience, Placement};
use super::observation::{Observation, ObservationKind};
use super::subjects::Probe;
use crate::app::host::observation::{Coverage, HostFacts};
use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::methods::ShiftMethod;
use crate::counter::observation::LocalBurst;
use crate::counter::tournament::Tournament;
use crate::counter::units::{MILLISECOND, Nanos};

pub const USUAL_PATIENCE: Patience = Patience {
    // A CPU quota stalls a process for up to 100 ms.
    for_worker: 120 * MILLISECOND,
    // Two workers that are both running meet in microseconds; this allows for one being woken late.
    for_meeting: 2 * MILLISECOND,
};
/// The primary CPU is replaced after it has missed this many bursts in a row. A calibration then starts over.
const MISSES_BEFORE_REPLACING: u32 = 4;

/// Something that probes can run on.
pub trait Machine: Send {
    /// Time since the start, not counting time suspended.
    fn now(&self) -> Nanos;
    fn idle_until(&mut self, time: Nanos);
    fn facts(&mut self) -> HostFacts;
    fn coverage(&mut self) -> Coverage;
    fn clocksource(&mut self) -> Option<Clocksource>;
    /// The time spent suspended since the last call, if any.
    fn slept(&mut self) -> Option<Nanos>;
    /// A worker that gets no time simply gives no observation.
    fn run(&mut self, probe: Probe, assignment: &Assignment) -> Vec<ObservationKind>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Idle until this time of the run.
    Until(Nanos),
    /// Idle for this long.
    Rest(Nanos),
    /// Look for changes of the clocksource and of the set of CPUs. The first poll describes the host too.
    Poll,
    Probe(Probe),
}

/// The CPU that takes the measurements for which one CPU is enough.
#[derive(Clone, Copy)]
struct Primary {
    cpu: CpuId,
    bursts_missed: u32,
}

pub struct Scheduler<M> {
    pub machine: M,
    pub patience: Patience,
    has_described_host: bool,
    coverage: Coverage,
    clocksource: Option<Clocksource>,
    tournament: Tournament,
    /// By the key in [`Placement::Pairs`].
    rounds_played: BTreeMap<Option<ShiftMethod>, usize>,
    primary: Option<Primary>,
}

impl<M: Machine> Scheduler<M> {
    /// Without a `primary_cpu`, the lowest CPU that answers is chosen. The first task must be a poll.
    pub fn new(machine: M, primary_cpu: Option<CpuId>) -> Self {
        Self {
            machine,
            patience: USUAL_PATIENCE,
            has_described_host: false,
            coverage: Coverage::default(),
            clocksource: None,
            tournament: Tournament::new(&CpuSet::default()),
            rounds_played: BTreeMap::new(),
            primary: primary_cpu.map(|cpu| Primary { cpu, bursts_missed: 0 }),
        }
    }

    pub fn tested(&self) -> &CpuSet {
        &self.coverage.tested
    }

    /// The rounds that it takes for all pairs to meet.
    pub fn rounds_per_sweep(&self) -> usize {
        self.tournament.rounds()
    }

    /// When a task that was started now would stop waiting.
    pub fn due_time(&self, task: Task) -> Nanos {
        match task {
            Task::Until(time) => time,
            Task::Rest(time) => self.machine.now() + time,
            Task::Poll | Task::Probe(_) => self.machine.now(),
        }
    }

    pub fn perform(&mut self, task: Task) -> Vec<Observation> {
        let at = self.machine.now();
        let mut seen = match task {
            Task::Poll => self.poll(),
            Task::Probe(probe) => self.run(probe),
            wait => {
                self.machine.idle_until(self.due_time(wait));
                Vec::new()
            }
        };
        if let Some(slept) = self.machine.slept() {
            // A probe that was cut by a suspend may have seen the counter restart. It proves nothing.
            seen.retain(|seen| {
                matches!(
                    seen,
                    ObservationKind::Host(_) | ObservationKind::Coverage(_) | ObservationKind::Clocksource(_)
                )
            });
            seen.push(ObservationKind::Resumed { slept });
        }
        seen.into_iter().map(|seen| Observation { at, seen }).collect()
    }

    fn poll(&mut self) -> Vec<ObservationKind> {
        let mut changes = Vec::new();
        if !std::mem::replace(&mut self.has_described_host, true) {
            let facts = self.machine.facts();
            self.clocksource.clone_from(&facts.clocksource);
            changes.push(ObservationKind::Host(Box::new(facts)));
        }
        let coverage = self.machine.coverage();
        if coverage != self.coverage {
            self.tournament = Tournament::new(&coverage.tested);
            self.primary = self.primary.filter(|primary| coverage.tested.contains(primary.cpu));
            self.coverage = coverage.clone();
            changes.push(ObservationKind::Coverage(coverage));
        }
        changes.extend(self.poll_clocksource());
        changes
    }

    fn poll_clocksource(&mut self) -> Vec<ObservationKind> {
        let Some(new) = self.machine.clocksource().filter(|new| Some(new) != self.clocksource.as_ref())
        else {
            return Vec::new();
        };
        self.clocksource = Some(new.clone());
        // The kernel's log may now say why.
        vec![ObservationKind::Clocksource(new), ObservationKind::Host(Box::new(self.machine.facts()))]
    }

    fn run(&mut self, probe: Probe) -> Vec<ObservationKind> {
        let Some(lowest) = self.coverage.tested.first() else { return Vec::new() };
        let (cpus, pairs) = match probe.placement() {
            Placement::EveryCpu => (self.coverage.tested.clone(), Vec::new()),
            Placement::PrimaryCpu => {
                (vec![self.primary.map_or(lowest, |primary| primary.cpu)].into(), Vec::new())
            }
            Placement::Pairs(key) => {
                let played = self.rounds_played.entry(key).or_default();
                *played += 1;
                (CpuSet::default(), self.tournament.round(*played - 1))
            }
        };
        let mut seen = self.machine.run(probe, &Assignment { cpus, pairs, patience: self.patience });
        if let Probe::Local { .. } = probe {
            let cpus_where = |test: fn(&LocalBurst) -> bool| -> CpuSet {
                let cpu_of = |seen: &ObservationKind| match seen {
                    ObservationKind::Local(burst) if test(burst) => Some(burst.cpu),
                    _ => None,
                };
                seen.iter().filter_map(cpu_of).collect()
            };
            let (answered, with_running_clock) =
                (cpus_where(|_| true), cpus_where(|burst| !burst.reference_stood_still));
            if let Some(primary) = self.primary.filter(|primary| answered.contains(primary.cpu))
                && !with_running_clock.is_empty()
                && !with_running_clock.contains(primary.cpu)
            {
                // Nothing can be timed on a CPU whose system clock stands still.
                self.primary = None;
            }
            self.choose_primary(if self.primary.is_some() || with_running_clock.is_empty() {
                &answered
            } else {
                &with_running_clock
            });
            if answered.len() < self.coverage.tested.len() {
                seen.push(ObservationKind::Unanswered(self.coverage.tested.without(&answered)));
            }
        }
        if let Probe::Local { .. } | Probe::LocalOnPrimary { .. } = probe {
            // The system clocks are not continuous across a change of clocksource, so it is told before these bursts.
            seen.splice(..0, self.poll_clocksource());
        }
        seen
    }

    /// Keeps the primary CPU for as long as it answers.
    fn choose_primary(&mut self, answered: &CpuSet) {
        self.primary = match self.primary {
            Some(Primary { cpu, .. }) if answered.contains(cpu) => Some(Primary { cpu, bursts_missed: 0 }),
            Some(Primary { cpu, bursts_missed })
                if bursts_missed < MISSES_BEFORE_REPLACING || answered.is_empty() =>
            {
                Some(Primary { cpu, bursts_missed: bursts_missed + 1 })
            }
            _ => answered.first().map(|cpu| Primary { cpu, bursts_missed: 0 }),
        };
    }
}
