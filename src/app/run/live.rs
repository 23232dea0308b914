//! Real CPUs, as a machine for the scheduler.

use super::assignment::Assignment;
use super::observation::ObservationKind;
use super::scheduler::Machine;
use super::subjects::Probe;
use crate::app::host::observation::{Coverage, HostFacts, Omission, Untested};
use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::probe::injector::FaultInjector;
use crate::counter::probe::run_clock::RunClock;
use crate::counter::probe::worker_pool::WorkerPool;
use crate::counter::sys::clocksource;
use crate::counter::sys::suspend::Suspended;
use crate::counter::units::Nanos;

/// What the program and the library each want to know of the machine that they run on.
pub trait HostView: Send {
    fn facts(&self) -> HostFacts;
    /// The CPUs to probe now.
    fn coverage(&mut self) -> Coverage;
}

pub struct Live<H> {
    pub host: H,
    workers: WorkerPool,
    cpus_with_workers: CpuSet,
    /// Kept for CPUs that have no worker yet, or have lost it.
    injectors: Vec<(CpuId, FaultInjector)>,
    clock: RunClock,
    suspended: Suspended,
}

impl<H: HostView> Live<H> {
    /// The counter must be readable. Workers start at the first call of [`Machine::coverage`].
    pub fn new(host: H) -> Self {
        let (workers, cpus_with_workers, injectors) = Default::default();
        let (clock, suspended) = (RunClock::start(), Suspended::now());
        Self { host, workers, cpus_with_workers, injectors, clock, suspended }
    }

    /// Alters the counter values that these CPUs read from now on.
    pub fn inject(&mut self, injectors: Vec<(CpuId, FaultInjector)>) {
        injectors.iter().for_each(|(cpu, injector)| self.workers.set_injector(*cpu, injector.clone()));
        self.injectors = injectors;
    }

    /// Counts the time from now, so that setting up is no part of the run.
    pub fn restart_time(&mut self) {
        self.clock = RunClock::start();
    }

    /// The kernel's time when the run began.
    pub fn start(&self) -> Nanos {
        self.clock.origin()
    }
}

impl<H: HostView> Machine for Live<H> {
    fn now(&self) -> Nanos {
        self.clock.now()
    }

    fn idle_until(&mut self, time: Nanos) {
        self.clock.sleep_until(time);
    }

    fn facts(&mut self) -> HostFacts {
        self.host.facts()
    }

    fn coverage(&mut self) -> Coverage {
        let mut coverage = self.host.coverage();
        let refused = self.workers.set_cpus(&coverage.tested);
        coverage.tested = coverage.tested.without(&refused);
        coverage.untested.extend(refused.iter().map(|cpu| Untested { cpu, reason: Omission::NoThread }));
        let newcomers = coverage.tested.without(&self.cpus_with_workers);
        for (cpu, injector) in self.injectors.iter().filter(|(cpu, _)| newcomers.contains(*cpu)) {
            self.workers.set_injector(*cpu, injector.clone());
        }
        self.cpus_with_workers = coverage.tested.clone();
        coverage
    }

    fn clocksource(&mut self) -> Option<Clocksource> {
        clocksource::current()
    }

    fn slept(&mut self) -> Option<Nanos> {
        self.suspended.advance_to(Suspended::now())
    }

    fn run(&mut self, probe: Probe, assignment: &Assignment) -> Vec<ObservationKind> {
        probe.measure(&self.workers, assignment)
    }
}
