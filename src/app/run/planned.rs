//! Follows one of the program's plans through the scheduler, a task at a time, and retries when asked to.

use std::collections::VecDeque;

use super::fault::Fault;
use super::observation::{Observation, ObservationKind};
use super::plan::{self, Plan, Progress};
use super::scheduler::{Machine, Scheduler, Task, USUAL_PATIENCE};
use super::source::{ObservationSource, SourceCommand, SourceError};
use super::subjects::Probe;
use crate::app::stalls;
use crate::app::stalls::observation::Standstill;
use crate::app::true_time::observation::{Response, WitnessReport};
use crate::counter::methods::ShiftMethod;
use crate::counter::units::{MILLISECOND, Nanos, SECOND};

/// How long a run that is short of evidence goes on trying before it says "inconclusive".
const RETRY_TIME: Nanos = 3 * SECOND;
/// Under load, both workers of a pair must get a time slice at once, which takes a few slices.
const RETRY_MEETING_TIME: Nanos = 4 * USUAL_PATIENCE.for_meeting;
/// Each retry repeats its tasks twice as often as the last, up to this. That keeps the snapshots between them few.
const MOST_RETRY_REPEATS: usize = 16;
/// Lets other programs have their turn between the repeats of a retry.
const RETRY_REST: Nanos = 3 * MILLISECOND;
/// A longer wait in real time is taken in parts, so that the caller can stop it.
const LONGEST_SLEEP: Nanos = 250 * MILLISECOND;
/// A violation after this long without one may be a new fault.
const QUIET_TIME: Nanos = SECOND;

/// What a plan needs of a machine, beyond its probes.
pub trait ProgramMachine: Machine {
    const RUNS_IN_REAL_TIME: bool;

    /// Replaces the planted faults. Their times count from now.
    fn plant(&mut self, faults: &[Fault]) -> Result<(), SourceError>;

    /// What the witnesses have said since the last call. The first call starts asking them. It never waits.
    fn witness_reports(&mut self) -> Vec<WitnessReport>;

    /// The times since the last call in which the whole process stood still.
    fn standstills(&mut self) -> Vec<Standstill>;

    /// The process's own threads must not disturb the task for the time that it wants `quiet`.
    fn begin_task(&mut self, _quiet: Nanos) {}

    fn end_task(&mut self) {}
}

#[derive(Clone, Copy)]
struct Retry {
    give_up_at: Nanos,
    next_repeats: usize,
}

pub struct PlannedSource<M> {
    scheduler: Scheduler<M>,
    plan: Plan,
    tasks: VecDeque<Task>,
    progress: Progress,
    has_planned_all: bool,
    retry: Option<Retry>,
    asks_witnesses: bool,
    /// Whether the tasks are a wait for witnesses, which the end of the retries must not cut off.
    is_waiting: bool,
    /// Whether to look for stalls in place of idling.
    fills_pauses: bool,
    /// Whether the last task was something else than a look for stalls.
    has_left_cpus_unwatched: bool,
    /// When time last went back between two CPUs.
    violation_at: Option<Nanos>,
}

impl<M: ProgramMachine> PlannedSource<M> {
    pub fn new(machine: M, plan: Plan, asks_witnesses: bool) -> Self {
        let (scheduler, tasks) = (Scheduler::new(machine, None), [Task::Poll].into());
        Self {
            scheduler,
            plan,
            tasks,
            progress: Progress::default(),
            has_planned_all: false,
            retry: None,
            asks_witnesses,
            is_waiting: false,
            fills_pauses: false,
            has_left_cpus_unwatched: false,
            violation_at: None,
        }
    }

    /// Performs a task, and adds what the heartbeat and the witnesses said meanwhile.
    fn perform(&mut self, task: Task) -> Vec<Observation> {
        let quiet = if let Task::Probe(Probe::Stalls { length, .. }) = task { length } else { 0 };
        self.scheduler.machine.begin_task(quiet);
        self.has_left_cpus_unwatched = !looks_for_stalls(task);
        let asked_at = self.scheduler.machine.now();
        let mut observations = self.scheduler.perform(task);
        self.scheduler.machine.end_task();
        if let Task::Probe(Probe::Stalls { length, .. }) = task {
            observations.extend(self.overdue_windows(asked_at + length, &observations));
        }
        if observations
            .iter()
            .any(|one| matches!(&one.seen, ObservationKind::Pair { burst, .. } if burst.has_violations()))
            && self.violation_at.replace(asked_at).is_none_or(|last| asked_at - last > QUIET_TIME)
        {
            let follow_up = self.plan.after_first_violation(self.scheduler.rounds_per_sweep());
            follow_up.into_iter().for_each(|task| self.tasks.push_front(task));
        }
        for seen in self.scheduler.machine.standstills() {
            observations.push(Observation {
                at: self.scheduler.machine.now(),
                seen: ObservationKind::Standstill(seen),
            });
        }
        if let Some(Observation { seen: ObservationKind::Host(facts), .. }) = observations.first() {
            self.progress.is_emulated = facts.is_emulated();
        }
        if self.asks_witnesses {
            let mut reports = self.scheduler.machine.witness_reports();
            if has_slept(&observations) {
                // Nothing tells on which side of the suspend these were taken.
                reports.retain(|report| !matches!(report.response, Response::Reading(_)));
            }
            let at = self.scheduler.machine.now();
            observations.extend(
                reports.into_iter().map(|report| Observation { at, seen: ObservationKind::Witness(report) }),
            );
        }
        observations
    }

    /// The CPUs that were waited for in vain. They have stood still since their windows were due to end, if not longer.
    fn overdue_windows(&self, due: Nanos, observations: &[Observation]) -> Option<Observation> {
        let cpu_of = |observation: &Observation| match &observation.seen {
            ObservationKind::Stalls(window) => Some(window.cpu),
            _ => None,
        };
        let missing = self.scheduler.tested().without(&observations.iter().filter_map(cpu_of).collect());
        let has_waited = self.scheduler.machine.now() >= due + stalls::probe::PATIENCE;
        (has_waited && !has_slept(observations) && !missing.is_empty())
            .then_some(Observation { at: due, seen: ObservationKind::Unanswered(missing) })
    }

    /// Looks for stalls in each pause and after each other task, and keeps those tasks short.
    fn keep_cpus_watched(&mut self) {
        // It would hide a stall of several milliseconds, and cannot be split.
        self.tasks.retain(|&task| task != Task::Probe(Probe::CrowdedCosts));
        let next = self.tasks.front().copied();
        if let Some(Task::Until(time)) = next
            && let Some(look) = plan::in_place_of_pause(time - self.scheduler.machine.now())
        {
            self.tasks.push_front(look);
        } else if self.has_left_cpus_unwatched && !next.is_some_and(looks_for_stalls) {
            self.tasks.push_front(plan::between_tasks());
        } else if let Some(Task::Probe(probe)) = next
            && let Some([first, rest]) = probe.split()
        {
            self.tasks[0] = Task::Probe(rest);
            self.tasks.push_front(Task::Probe(first));
        }
    }

    fn plan_next_cycle(&mut self) {
        self.progress.now = self.scheduler.machine.now();
        self.progress.rounds_per_sweep = self.scheduler.rounds_per_sweep();
        if self.progress.cycle == 0 {
            self.progress.start = self.progress.now;
        }
        let cycle = self.plan.cycle(self.progress);
        (self.tasks, self.has_planned_all) = (cycle.tasks.into(), cycle.is_last);
        self.progress.cycle += 1;
    }
}

fn looks_for_stalls(task: Task) -> bool {
    matches!(task, Task::Probe(Probe::Stalls { .. }))
}

fn has_slept(observations: &[Observation]) -> bool {
    observations.iter().any(|one| matches!(one.seen, ObservationKind::Resumed { .. }))
}

impl<M: ProgramMachine> ObservationSource for PlannedSource<M> {
    fn due(&mut self) -> Result<Option<Nanos>, SourceError> {
        if self.retry.is_some_and(|retry| self.scheduler.machine.now() > retry.give_up_at) && !self.is_waiting
        {
            self.tasks.clear();
        }
        if self.tasks.is_empty() && !self.has_planned_all {
            self.plan_next_cycle();
        }
        if self.fills_pauses {
            self.keep_cpus_watched();
        }
        Ok(self.tasks.front().map(|&task| self.scheduler.due_time(task)))
    }

    fn step(&mut self) -> Vec<Observation> {
        let Some(task) = self.tasks.pop_front() else { return Vec::new() };
        let due = self.scheduler.due_time(task);
        if self.real_time().is_some_and(|now| due > now + LONGEST_SLEEP) {
            self.tasks.push_front(Task::Until(due));
            return self.perform(Task::Rest(LONGEST_SLEEP));
        }
        self.perform(task)
    }

    fn real_time(&self) -> Option<Nanos> {
        M::RUNS_IN_REAL_TIME.then(|| self.scheduler.machine.now())
    }

    fn extend(&mut self) -> bool {
        let now = self.scheduler.machine.now();
        let retry = self.retry.unwrap_or(Retry { give_up_at: now + RETRY_TIME, next_repeats: 1 });
        if now >= retry.give_up_at {
            return false;
        }
        self.retry = Some(Retry { next_repeats: (2 * retry.next_repeats).min(MOST_RETRY_REPEATS), ..retry });
        self.is_waiting = false;
        self.scheduler.patience.for_meeting = RETRY_MEETING_TIME;
        let tasks =
            [self.plan.retry(self.scheduler.rounds_per_sweep()), vec![Task::Rest(RETRY_REST)]].concat();
        self.tasks.extend(tasks.repeat(retry.next_repeats));
        true
    }

    fn wait_for_witnesses(&mut self) -> bool {
        self.progress.now = self.scheduler.machine.now();
        self.progress.cycle += 1;
        self.is_waiting = true;
        self.tasks.extend(self.plan.while_waiting(self.progress));
        true
    }

    fn command(&mut self, command: SourceCommand) -> Result<Vec<Observation>, SourceError> {
        let seen = match command {
            SourceCommand::AlsoUse(method) => {
                let sweep = plan::rounds(method, self.scheduler.rounds_per_sweep());
                if method != ShiftMethod::default() {
                    sweep.into_iter().for_each(|task| self.tasks.push_front(task));
                }
                return Ok(Vec::new());
            }
            SourceCommand::WatchWithoutPause(is_on) => {
                self.fills_pauses = is_on;
                return Ok(Vec::new());
            }
            SourceCommand::Plant(faults) => {
                self.scheduler.machine.plant(&faults)?;
                ObservationKind::Faults(faults)
            }
            SourceCommand::Reset => ObservationKind::Reset,
        };
        // The evidence starts afresh, and so does the plan, for a quick verdict.
        (self.progress.cycle, self.has_left_cpus_unwatched) = (0, false);
        self.tasks = [Task::Poll].into();
        Ok(vec![Observation { at: self.scheduler.machine.now(), seen }])
    }
}
