//! The simulated system clocks against each other.

use super::observation::{ClockSample, Enclosing};
use crate::app::base::time_reader::TimeReader;
use crate::app::cost;
use crate::app::run::observation::ObservationKind;
use crate::app::run::simulator::state::{SimulationState, delay};
use crate::counter::cpu_set::CpuId;
use crate::counter::system_clock::SystemClock::{Monotonic, MonotonicRaw, Realtime};
use crate::counter::units::Nanos;

pub fn simulate(state: &mut SimulationState, cpu: CpuId) -> Option<ObservationKind> {
    let read_time = cost::simulation::typical(TimeReader::System(Monotonic), state.clocksource());
    let [before, monotonic, realtime, after] =
        [MonotonicRaw, Monotonic, Realtime, MonotonicRaw].map(|clock| {
            state.now += delay(&mut state.random, read_time) as Nanos;
            state.world.system_clock_on(state.world.cpu_index(cpu), clock, state.now)
        });
    let sample = ClockSample { raw: Enclosing { before, after }, monotonic, realtime };
    state.runs(cpu).then_some(ObservationKind::Clocks(sample))
}
