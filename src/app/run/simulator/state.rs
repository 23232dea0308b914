//! What all simulated probes share: the world, the virtual time, and the noise.

use super::scenario::Scenario;
use super::world::World;
use crate::app::run::fault::Fault;
use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_set::CpuId;
use crate::counter::observation::OrderStats;
use crate::counter::units::{Nanos, Ticks};

/// Waking the workers and collecting their results.
pub const HAND_OFF: Nanos = 30_000;
/// One fenced read of the counter.
pub const COUNTER_READ_NANOS: f64 = 18.0;
/// One burst in this many is interrupted for up to a time slice, and as many are lost altogether.
pub const PREEMPTED_ONE_IN: u32 = 500;
const TIME_SLICE_NANOS: f64 = 3e6;
/// This share of delays is only just above the least. The rest make a tail of up to five times the least.
const USUAL_DELAY_SHARE: f64 = 0.95;

pub struct SimulationState {
    pub world: World,
    pub random: fastrand::Rng,
    pub now: Nanos,
    /// Whether each CPU has looked for the counter's step yet.
    pub step_known: Vec<bool>,
}

impl SimulationState {
    pub fn new(scenario: Scenario) -> Self {
        let (random, step_known) =
            (fastrand::Rng::with_seed(scenario.seed), vec![false; scenario.cpus.len()]);
        Self { world: World::new(scenario), random, now: 0, step_known }
    }

    pub fn plant(&mut self, faults: &[Fault]) {
        self.world.plant(faults, self.now);
        self.step_known.fill(false);
    }

    pub fn clocksource(&self) -> &Clocksource {
        self.world.clocksource(self.now)
    }

    /// Whether the CPU's worker gets any time.
    pub fn runs(&self, cpu: CpuId) -> bool {
        !self.world.is_starved(cpu, self.now) && self.world.runs_again_at(Some(cpu), self.now) == self.now
    }

    /// When a worker that is woken now begins.
    pub fn wake_time(&mut self) -> f64 {
        self.now as f64 + self.random.f64() * HAND_OFF as f64
    }

    /// The time for which a burst is interrupted: nearly always none.
    pub fn preemption(&mut self) -> f64 {
        if self.random.u32(..PREEMPTED_ONE_IN) == 0 { TIME_SLICE_NANOS * self.random.f64() } else { 0.0 }
    }
}

/// Mostly just above `least`, with a long tail.
#[inline]
pub fn delay(random: &mut fastrand::Rng, least: f64) -> f64 {
    let (usual, tail) = (random.f64(), random.f64());
    least * (1.0 + 0.5 * usual + 100.0 * (tail - USUAL_DELAY_SHARE).max(0.0))
}

/// One CPU's reads in a burst, each checked against the last.
pub struct SimulatedReader {
    pub cpu_index: usize,
    pub reads: OrderStats,
    last: Option<Ticks>,
}

impl SimulatedReader {
    pub fn wake(world: &mut World, cpu: CpuId, time: f64) -> Self {
        let cpu_index = world.cpu_index(cpu);
        world.wake(cpu_index, time);
        Self { cpu_index, last: None, reads: OrderStats::default() }
    }

    #[inline]
    pub fn read(&mut self, world: &mut World, time: f64) -> Ticks {
        let ticks = world.read(self.cpu_index, time);
        if let Some(last) = self.last.replace(ticks) {
            self.reads.note(last, ticks);
        }
        ticks
    }
}
