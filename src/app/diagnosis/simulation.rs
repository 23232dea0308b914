//! The simulated system clocks against each other.

use super::observation::{ClockSample, Enclosing};
use crate::app::base::time_reader::TimeReader;
use crate::app::cost;
use crate::app::run::observation::ObservationKind;
use crate::app::run::simulator::state::{SimulationState, delay};
use crate::counter::cpu_set::CpuId;
use crate::counter::system_clock::SystemClock::{Monotonic, MonotonicRaw, Realtime};
use crate::counter::units::{MICROSECOND, Nanos};

pub fn simulate(state: &mut SimulationState, cpu: CpuId) -> Option<ObservationKind> {
    let read_time = cost::simulation::typical(TimeReader::System(Monotonic), state.clocksource());
    let [before, monotonic, realtime, after] =
        [MonotonicRaw, Monotonic, Realtime, MonotonicRaw].map(|clock| {
            state.now += delay(&mut state.random, read_time) as Nanos;
            state.world.system_clock_on(state.world.cpu_index(cpu), clock, state.now)
        });
    let took =
        state.world.system_clock_on(state.world.cpu_index(cpu), Monotonic, state.now).abs_diff(monotonic);
    if took > 2 * after.abs_diff(before) + MICROSECOND as u64 {
        // MONOTONIC was stepped meanwhile. The probe takes the quickest of several tries, and so another.
        return simulate(state, cpu);
    }
    let sample = ClockSample { raw: Enclosing { before, after }, monotonic, realtime };
    state.runs(cpu).then_some(ObservationKind::Clocks(sample))
}
