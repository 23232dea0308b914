//! The simulated counter against a simulated reference clock.

use super::state::{COUNTER_READ_NANOS, HAND_OFF, SimulatedReader, SimulationState};
use crate::app::base::time_reader::TimeReader;
use crate::app::cost;
use crate::app::run::observation::ObservationKind;
use crate::counter::cpu_set::CpuId;
use crate::counter::methods::CalibrationMethod;
use crate::counter::observation::CrossTimestamp;
use crate::counter::probe::cross_timestamps::TimestampSeries;
use crate::counter::probe::cross_timestamps::Timestamps;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::Nanos;

/// The brackets that stand for the thousands in a real slot.
const BRACKETS_PER_SLOT: u32 = 32;
/// The mean pause before a timestamp that is a single bracket.
const SINGLE_BRACKET_PAUSE_NANOS: f64 = 100.0;

/// Brackets a reference read that starts at `time`, and moves `time` past it.
pub fn bracket(
    state: &mut SimulationState,
    reader: &mut SimulatedReader,
    reference: SystemClock,
    time: &mut f64,
) -> CrossTimestamp {
    let took = COUNTER_READ_NANOS
        + cost::simulation::typical(TimeReader::System(reference), state.world.clocksource(*time as Nanos));
    let before = reader.read(&mut state.world, *time);
    // The reference is read near the middle of the bracket.
    let middle = *time + took * (0.48 + 0.04 * state.random.f64());
    let nanos = state.world.system_clock_on(reader.cpu_index, reference, middle as Nanos);
    *time += took;
    CrossTimestamp::between(before, nanos, reader.read(&mut state.world, *time))
}

pub fn simulate(state: &mut SimulationState, cpu: CpuId, series: TimestampSeries) -> Vec<ObservationKind> {
    let mut time = (state.now + HAND_OFF) as f64;
    let end = time + series.least_duration as f64;
    let reader = &mut SimulatedReader::wake(&mut state.world, cpu, time);
    let (brackets, mean_pause) = match series.method {
        CalibrationMethod::Fit => (BRACKETS_PER_SLOT, series.slot as f64 / f64::from(BRACKETS_PER_SLOT)),
        CalibrationMethod::Mean | CalibrationMethod::Median => (1, SINGLE_BRACKET_PAUSE_NANOS),
    };
    let mut timestamps = Vec::new();
    while timestamps.len() < series.count as usize || time < end {
        let after_pause = |_| {
            time += state.random.f64() * 2.0 * mean_pause;
            bracket(state, reader, series.reference, &mut time)
        };
        timestamps.push(average(&(0..brackets).map(after_pause).collect::<Vec<_>>()));
    }
    state.now = time as Nanos + HAND_OFF;
    if state.runs(cpu) {
        vec![ObservationKind::of_timestamps(Timestamps { cpu, timestamps, reads: reader.reads }, series)]
    } else {
        Vec::new()
    }
}

fn average(brackets: &[CrossTimestamp]) -> CrossTimestamp {
    let first = &brackets[0];
    let mean = |part: &dyn Fn(&CrossTimestamp) -> f64| {
        brackets.iter().map(part).sum::<f64>() / brackets.len() as f64
    };
    CrossTimestamp::after(
        first,
        mean(&|bracket| bracket.ticks_since(first)),
        mean(&|bracket| bracket.nanos_since(first)),
        mean(&|bracket| bracket.width.into()),
    )
}
