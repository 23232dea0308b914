//! A seeded model of a machine in virtual time. It answers probes with raw readings, never with the truth.
//!
//! [`world`] holds the truth. Each probe is simulated in a file named after it, and all those of pairs in [`pairs`].

pub mod cross_timestamps;
pub mod local;
pub mod pairs;
pub mod scenario;
pub mod state;
mod timekeeping;
pub mod topology;
pub mod world;

use self::scenario::Scenario;
use self::state::SimulationState;
use super::assignment::Assignment;
use super::coverage::{CpuLists, Selection};
use super::fault::Fault;
use super::observation::ObservationKind;
use super::planned::ProgramMachine;
use super::planting;
use super::scheduler::Machine;
use super::source::SourceError;
use super::subjects::Probe;
use crate::app::host::observation::{Coverage, HostFacts};
use crate::app::stalls::observation::Standstill;
use crate::app::true_time::observation::WitnessReport;
use crate::app::true_time::simulation::SimulatedWitnesses;
use crate::app::{host, stalls};
use crate::counter::clocksource::Clocksource;
use crate::counter::units::Nanos;
pub use world::START_DATE;

pub struct Simulator {
    state: SimulationState,
    coverage: Coverage,
    /// `None` until they are first asked.
    witnesses: Option<SimulatedWitnesses>,
    /// The time asleep that has been reported so far.
    suspended: Nanos,
    /// The time up to which standstills have been reported.
    heartbeat_at: Nanos,
}

impl Simulator {
    pub fn new(scenario: Scenario, selection: &Selection) -> Result<Self, SourceError> {
        let cpus = &scenario.cpus;
        planting::check(&scenario.faults, cpus, scenario.hz as f64).map_err(SourceError::refused)?;
        let lists = CpuLists {
            present: cpus.clone(),
            online: cpus.clone(),
            allowed: cpus.clone(),
            reachable: cpus.clone(),
            ..CpuLists::default()
        };
        selection.check(&lists)?;
        Ok(Self {
            coverage: selection.cover(&lists),
            state: SimulationState::new(scenario),
            witnesses: None,
            suspended: 0,
            heartbeat_at: 0,
        })
    }
}

impl Machine for Simulator {
    fn now(&self) -> Nanos {
        self.state.now
    }

    fn idle_until(&mut self, time: Nanos) {
        self.state.now = self.state.now.max(time);
    }

    fn facts(&mut self) -> HostFacts {
        host::simulation::facts(&self.state.world, self.state.now)
    }

    fn coverage(&mut self) -> Coverage {
        self.coverage.clone()
    }

    fn clocksource(&mut self) -> Option<Clocksource> {
        Some(self.state.clocksource().clone())
    }

    fn slept(&mut self) -> Option<Nanos> {
        let before = std::mem::replace(&mut self.suspended, self.state.world.time_suspended(self.state.now));
        Some(self.suspended - before).filter(|&slept| slept > 0)
    }

    fn run(&mut self, probe: Probe, assignment: &Assignment) -> Vec<ObservationKind> {
        probe.simulate(&mut self.state, assignment)
    }
}

impl ProgramMachine for Simulator {
    const RUNS_IN_REAL_TIME: bool = false;

    fn plant(&mut self, faults: &[Fault]) -> Result<(), SourceError> {
        let scenario = &self.state.world.scenario;
        planting::check(faults, &scenario.cpus, scenario.hz as f64).map_err(SourceError::refused)?;
        self.state.plant(faults);
        (self.suspended, self.witnesses) = (0, None);
        Ok(())
    }

    fn standstills(&mut self) -> Vec<Standstill> {
        // The scheduler stands still with the rest of the machine.
        self.state.now = self.state.world.runs_again_at(None, self.state.now);
        stalls::simulation::standstills(
            &self.state,
            std::mem::replace(&mut self.heartbeat_at, self.state.now)..self.state.now,
        )
    }

    fn witness_reports(&mut self) -> Vec<WitnessReport> {
        let SimulationState { world, now, .. } = &self.state;
        self.witnesses.get_or_insert_with(|| SimulatedWitnesses::new(world, *now)).collect(world, *now)
    }
}
