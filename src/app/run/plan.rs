//! The program's plans: what to probe and when. Probes take turns, so that none disturbs another.

use super::scheduler::Task;
use super::subject::Occasion;
use super::subjects::Probe;
use crate::app::base::time_reader::TimeReader;
use crate::app::stalls::probe::{SHORTEST_WINDOW, STALL_THRESHOLD};
use crate::counter::calibration::{FIT_SAMPLES, FIT_SLOT};
use crate::counter::methods::{CalibrationMethod, ShiftMethod};
use crate::counter::probe::cross_timestamps::TimestampSeries;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MICROSECOND, MILLISECOND, Nanos};

/// Long enough for 5 ppm of drift to open a gap of 1.5 µs, thirty times the usual floor.
pub const CHECK_DURATION: Nanos = 300 * MILLISECOND;
/// The opening cycles, in which every pair is measured once.
const OPENING_CYCLES: usize = 12;
const OPENING_PERIOD: Nanos = CHECK_DURATION / OPENING_CYCLES as Nanos;
/// At this pace the explorer uses a few percent of each CPU.
const SLOWEST_PERIOD: Nanos = 250 * MILLISECOND;
/// How often a run that waits for its witnesses looks whether it has heard enough.
const WAITING_PERIOD: Nanos = 50 * MILLISECOND;
/// A watch of any length has at least this many cycles after its opening.
const CYCLES_PER_WATCH: Nanos = 100;
/// A long burst on each CPU catches glitches that recur every few milliseconds.
const LONG_BURST: Nanos = 3 * MILLISECOND;
/// A short one gives the counter's rate while busy to well within a percent.
const SHORT_BURST: Nanos = 200 * MICROSECOND;
/// Idle time between the bursts that show a counter's rate at the end of a run.
const SHORT_REST: Nanos = 200 * MICROSECOND;
/// Enough cross-timestamps to turn ticks into time.
const ROUGH_FIT_SAMPLES: u32 = 8;
/// Rounds of pairs in each later cycle. A few rounds of the shuffled tournament already join all CPUs.
const STEADY_ROUNDS: usize = 3;
/// The estimate of a shift takes its error from the scatter of several rounds.
const ROUNDS_FOR_AN_ESTIMATE: usize = 24;
/// Counters with each fence form, for the fence lab. `cpuid` would take a guest a millisecond for a dozen reads.
const LAB_READERS: [TimeReader; 5] = [
    TimeReader::Counter,
    TimeReader::CounterAfterLoads,
    TimeReader::CounterOrdered,
    TimeReader::CounterAfterStores,
    TimeReader::Rdtscp,
];
/// A probe that takes long runs in windows of at most this length, between which a run can be stopped.
const LONGEST_WINDOW: Nanos = 250 * MILLISECOND;
/// The time between two bursts of a watch. It then uses under 2% of each CPU.
pub const WATCH_PERIOD: Nanos = crate::counter::units::SECOND / 16;
/// The same in a long simulation. A gap of over 500 ms would count as silence.
pub const LONG_SIMULATION_PERIOD: Nanos = 400 * MILLISECOND;
/// In this many cycles a watch compares the system clocks once, and the CPUs twice.
const CYCLES_PER_COMPARISON: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    Check {
        duration: Nanos,
    },
    /// A check that never ends, with every method and the fence lab.
    Explore,
    Shift {
        method: ShiftMethod,
        probes: u32,
    },
    Calibrate {
        method: CalibrationMethod,
        reference: SystemClock,
        duration: Nanos,
        samples: u32,
    },
    Cost {
        turns: u32,
    },
    /// One probe, `count` times over. See [`Plan::in_windows`].
    Windows {
        probe: Probe,
        count: usize,
        duration: Nanos,
    },
    /// A check that can go on for ever, with short blind gaps and little load.
    Watch {
        duration: Option<Nanos>,
        period: Nanos,
    },
}

/// What a plan needs to know of the run so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub cycle: usize,
    /// When cycle 0 began.
    pub start: Nanos,
    pub now: Nanos,
    pub rounds_per_sweep: usize,
    /// See [`HostFacts::is_emulated`](crate::app::host::observation::HostFacts::is_emulated).
    pub is_emulated: bool,
}

impl Progress {
    /// An emulated counter gains while CPUs read it at once: by over 1,000 ppm at 20 cycles a second. A check must
    /// not cause the wrong rate that it looks for, so it keeps to the slowest pace there.
    fn period(self, wanted: Nanos) -> Nanos {
        if self.is_emulated { SLOWEST_PERIOD } else { wanted }
    }
}

/// The tasks that a plan asks for at one time.
pub struct Cycle {
    pub tasks: Vec<Task>,
    pub is_last: bool,
}

impl Cycle {
    fn then_more(tasks: Vec<Task>) -> Self {
        Self { tasks, is_last: false }
    }

    fn last(tasks: Vec<Task>) -> Self {
        Self { tasks, is_last: true }
    }
}

impl CalibrationMethod {
    /// The time and the number of samples that a method takes unless told otherwise.
    pub fn defaults(self) -> (Nanos, u32) {
        match self {
            // With its start and its report, the whole command then takes under 25 ms.
            Self::Fit => (14 * MILLISECOND, 48),
            Self::Mean => (15_000 * MILLISECOND, 30),
            Self::Median => (15 * MILLISECOND, 15),
        }
    }
}

impl Plan {
    pub fn usual_calibration() -> Self {
        let method = CalibrationMethod::default();
        let (duration, samples) = method.defaults();
        Self::Calibrate { method, reference: SystemClock::MonotonicRaw, duration, samples }
    }

    /// Repeats a probe in windows that add up to `duration`. `probe` is given the length of one.
    pub fn in_windows(duration: Nanos, probe: impl FnOnce(Nanos) -> Probe) -> Self {
        let count = (duration - 1) / LONGEST_WINDOW + 1;
        Self::Windows { probe: probe(duration / count), count: count as usize, duration }
    }

    /// About how long it takes, where that is known.
    pub fn duration(&self) -> Option<Nanos> {
        match *self {
            Self::Check { duration } | Self::Calibrate { duration, .. } | Self::Windows { duration, .. } => {
                Some(duration)
            }
            Self::Watch { duration, .. } => duration,
            _ => None,
        }
    }

    pub fn cycle(&self, progress: Progress) -> Cycle {
        let Progress { cycle, rounds_per_sweep, .. } = progress;
        let close_at = |end| Cycle::last([vec![Task::Until(end)], closing(rounds_per_sweep.min(2))].concat());
        match *self {
            Self::Check { duration } if cycle < OPENING_CYCLES => {
                Cycle::then_more(opening(progress, duration.min(CHECK_DURATION)))
            }
            Self::Check { duration } => {
                let period = (duration / CYCLES_PER_WATCH).clamp(OPENING_PERIOD, SLOWEST_PERIOD);
                match next_due(progress, progress.period(period)) {
                    due if due < duration => Cycle::then_more(steady(progress, due)),
                    _ => close_at(duration),
                }
            }
            Self::Watch { duration, .. } if cycle < OPENING_CYCLES => {
                Cycle::then_more(opening(progress, duration.unwrap_or(CHECK_DURATION).min(CHECK_DURATION)))
            }
            Self::Watch { duration, period } => {
                match (next_due(progress, progress.period(period)), duration) {
                    (due, Some(end)) if due >= end => close_at(end),
                    (due, _) => Cycle::then_more(watching(progress, due, period)),
                }
            }
            Self::Windows { probe, count, .. } => windows(progress, probe, count),
            Self::Explore if cycle < OPENING_CYCLES => {
                Cycle::then_more([opening(progress, CHECK_DURATION), other_calibrations()].concat())
            }
            Self::Explore => {
                let steady = steady(progress, next_due(progress, SLOWEST_PERIOD));
                Cycle::then_more([steady, other_calibrations(), explorer_only(progress)].concat())
            }
            Self::Shift { method, probes } => {
                let start = vec![local(LONG_BURST), timestamps(CalibrationMethod::Fit, ROUGH_FIT_SAMPLES)];
                let is_estimated = method == ShiftMethod::Stream && rounds_per_sweep > 0;
                let count = rounds_per_sweep.max(if is_estimated { ROUNDS_FOR_AN_ESTIMATE } else { 0 });
                let sweep = vec![Task::Probe(Probe::Shift { method, probes }); count];
                Cycle::last([start, sweep, confirm_rates(), vec![Task::Poll]].concat())
            }
            Self::Calibrate { method, reference, duration, samples } => {
                calibrate(progress, method, reference, duration, samples)
            }
            Self::Cost { turns } => Cycle::last(vec![
                timestamps(CalibrationMethod::Fit, ROUGH_FIT_SAMPLES),
                Task::Probe(Probe::Costs { turns }),
                Task::Probe(Probe::CrowdedCosts),
                Task::Poll,
            ]),
        }
    }

    /// Fills a moment in which only the witnesses have anything to add. A check goes on watching the CPUs.
    pub fn while_waiting(&self, progress: Progress) -> Vec<Task> {
        let due = next_due(progress, progress.period(WAITING_PERIOD));
        match self {
            Self::Check { .. } => steady(progress, due),
            Self::Watch { period, .. } => watching(progress, due, *period),
            _ => vec![Task::Until(due)],
        }
    }

    /// One round shows only that two CPUs differ. A few more, while the fault lasts, show which of them is off.
    pub fn after_first_violation(&self, rounds_per_sweep: usize) -> Vec<Task> {
        let is_needed =
            rounds_per_sweep > 1 && matches!(self, Self::Check { .. } | Self::Watch { .. } | Self::Explore);
        rounds(ShiftMethod::Stream, if is_needed { rounds_per_sweep.min(2 * STEADY_ROUNDS) } else { 0 })
    }

    /// More of whatever a run under load may have missed.
    pub fn retry(&self, rounds_per_sweep: usize) -> Vec<Task> {
        let again = || self.cycle(Progress { rounds_per_sweep, ..Progress::default() }).tasks;
        // A burst on every CPU lets one that answers become the primary CPU, in place of one that does not.
        let find_primary = vec![Task::Poll, local(SHORT_BURST)];
        match *self {
            Self::Check { .. } | Self::Explore | Self::Watch { .. } => {
                [closing(rounds_per_sweep), vec![Task::Probe(Probe::Ordering(TimeReader::MONOTONIC))]]
                    .concat()
            }
            Self::Windows { .. } => confirm_rates(),
            Self::Shift { .. } => again(),
            Self::Cost { .. } => [find_primary, again()].concat(),
            Self::Calibrate { method, reference, .. } => {
                let sample = [timestamps_against(reference, method, 1, FIT_SLOT), Task::Rest(MILLISECOND)];
                [find_primary, sample.repeat(ROUGH_FIT_SAMPLES as usize), confirm_rates()].concat()
            }
        }
    }
}

fn local(busy: Nanos) -> Task {
    Task::Probe(Probe::Local { busy })
}

fn timestamps_against(reference: SystemClock, method: CalibrationMethod, count: u32, slot: Nanos) -> Task {
    Task::Probe(Probe::CrossTimestamps(TimestampSeries { method, reference, count, slot, least_duration: 0 }))
}

fn timestamps(method: CalibrationMethod, count: u32) -> Task {
    timestamps_against(SystemClock::MonotonicRaw, method, count, FIT_SLOT)
}

pub fn rounds(method: ShiftMethod, count: usize) -> Vec<Task> {
    vec![Task::Probe(Probe::Shift { method, probes: method.default_probes() }); count]
}

/// The next whole multiple of `period`.
fn next_due(progress: Progress, period: Nanos) -> Nanos {
    (progress.now / period + 1) * period
}

/// One of the first cycles of a check, which together measure everything once.
fn opening(progress: Progress, duration: Nanos) -> Vec<Task> {
    let Progress { cycle, start, rounds_per_sweep, .. } = progress;
    let burst = if cycle % 4 == 0 { LONG_BURST } else { SHORT_BURST };
    let mut tasks = vec![
        Task::Until(start + duration * cycle as Nanos / OPENING_CYCLES as Nanos),
        Task::Poll,
        local(burst),
    ];
    tasks.extend(rounds(
        ShiftMethod::Stream,
        rounds_per_sweep.div_ceil(OPENING_CYCLES).max(rounds_per_sweep.min(2)),
    ));
    tasks.push(timestamps(CalibrationMethod::Fit, if cycle == 0 { FIT_SAMPLES } else { 2 }));
    tasks.push(Task::Probe(Probe::SystemClocks));
    tasks.extend(match cycle {
        7 => Some(Task::Probe(Probe::Gaps)),
        // An odd CPU sits out each round, and a busy one misses some.
        1 | 5 | 9 => Some(Task::Probe(Probe::Ordering(TimeReader::MONOTONIC))),
        _ => None,
    });
    tasks.extend(of_subjects(Occasion::Opening { cycle }));
    tasks
}

/// A cycle of a longer check, which keeps every measurement fresh at little cost.
fn steady(progress: Progress, due: Nanos) -> Vec<Task> {
    let burst = if progress.cycle.is_multiple_of(16) { LONG_BURST } else { SHORT_BURST };
    let mut tasks = vec![Task::Until(due), Task::Poll, local(burst), Task::Probe(Probe::SystemClocks)];
    tasks.push(timestamps(CalibrationMethod::Fit, 1));
    tasks.extend(rounds(ShiftMethod::Stream, progress.rounds_per_sweep.min(STEADY_ROUNDS)));
    if progress.cycle % 4 == 3 {
        tasks.push(Task::Probe(Probe::Ordering(TimeReader::MONOTONIC)));
    }
    tasks.extend(of_subjects(Occasion::Steady { cycle: progress.cycle }));
    tasks
}

/// A cycle of a watch. Every one has a burst on each CPU, and the other probes take turns.
fn watching(progress: Progress, due: Nanos, period: Nanos) -> Vec<Task> {
    let comparison = progress.cycle / CYCLES_PER_COMPARISON;
    let mut tasks = vec![Task::Until(due), local(SHORT_BURST / 2)];
    match (progress.cycle % CYCLES_PER_COMPARISON, comparison % 16) {
        (0, turn) => {
            tasks.extend([Task::Probe(Probe::SystemClocks), Task::Poll]);
            tasks.extend((turn % 2 == 0).then(|| timestamps(CalibrationMethod::Fit, 1)));
            // However slow the pace, the CPUs meet in every second: a system clock that follows a counter shows no step of it.
            let is_overdue = 3 * period > crate::counter::units::SECOND;
            tasks.extend(rounds(ShiftMethod::Stream, progress.rounds_per_sweep.min(is_overdue.into())));
        }
        (1 | 3, _) => tasks.extend(rounds(ShiftMethod::Stream, progress.rounds_per_sweep.min(1))),
        (4, 0) => tasks.push(local(LONG_BURST)),
        (4, 4 | 12) => tasks.push(Task::Probe(Probe::Ordering(TimeReader::MONOTONIC))),
        _ => {}
    }
    if progress.cycle % CYCLES_PER_COMPARISON == CYCLES_PER_COMPARISON - 1 {
        tasks.extend(of_subjects(Occasion::Watching { turn: comparison }));
    }
    tasks
}

/// The bursts between the windows show any jump of a counter.
fn windows(progress: Progress, probe: Probe, count: usize) -> Cycle {
    let window = Task::Probe(probe);
    let start = [confirm_rates(), vec![timestamps(CalibrationMethod::Fit, ROUGH_FIT_SAMPLES)]].concat();
    match progress.cycle {
        0 => Cycle::then_more(start),
        number if number < count => Cycle::then_more(vec![window, Task::Poll, local(SHORT_BURST)]),
        _ => Cycle::last([vec![window], confirm_rates()].concat()),
    }
}

fn of_subjects(occasion: Occasion) -> Vec<Task> {
    Probe::due_at(occasion).into_iter().map(Task::Probe).collect()
}

/// A look for stalls that takes up the start of a pause, or all of it.
pub fn in_place_of_pause(pause: Nanos) -> Option<Task> {
    (pause >= SHORT_REST).then(|| look_for_stalls(pause.min(LONGEST_WINDOW)))
}

/// Shows that every CPU runs, so that no stall can hide under more than one other task.
pub fn between_tasks() -> Task {
    look_for_stalls(SHORTEST_WINDOW)
}

fn look_for_stalls(length: Nanos) -> Task {
    Task::Probe(Probe::Stalls { length, threshold: STALL_THRESHOLD })
}

/// The explorer shows all calibration methods side by side.
fn other_calibrations() -> Vec<Task> {
    vec![timestamps(CalibrationMethod::Median, 1), timestamps(CalibrationMethod::Mean, 1)]
}

fn explorer_only(progress: Progress) -> Vec<Task> {
    let cycle = progress.cycle;
    let mut tasks = vec![Task::Probe(Probe::Ordering(LAB_READERS[cycle % LAB_READERS.len()]))];
    let method = if cycle.is_multiple_of(2) { ShiftMethod::Cas } else { ShiftMethod::Switch };
    tasks
        .extend([Probe::Shift { method, probes: method.default_probes() / 4 }, Probe::Gaps].map(Task::Probe));
    tasks.extend(of_subjects(Occasion::Exploring { cycle }));
    tasks
}

/// Three bursts confirm each counter's rate, so that a step just before the end is still judged.
fn confirm_rates() -> Vec<Task> {
    [Task::Poll, local(SHORT_BURST), Task::Rest(SHORT_REST)].repeat(3)
}

fn closing(round_count: usize) -> Vec<Task> {
    let last = vec![timestamps(CalibrationMethod::Fit, ROUGH_FIT_SAMPLES), Task::Probe(Probe::SystemClocks)];
    [
        confirm_rates(),
        rounds(ShiftMethod::Stream, round_count),
        last,
        of_subjects(Occasion::Closing),
        vec![Task::Poll],
    ]
    .concat()
}

fn calibrate(
    progress: Progress,
    method: CalibrationMethod,
    reference: SystemClock,
    duration: Nanos,
    samples: u32,
) -> Cycle {
    let spacing = duration / Nanos::from(samples);
    let brief_burst = Task::Probe(Probe::LocalOnPrimary { busy: SHORT_BURST / 4 });
    // A short fit keeps its CPU busy throughout. Anything longer sleeps between timestamps.
    if method == CalibrationMethod::Fit && spacing <= 2 * FIT_SLOT {
        let check_rate = [brief_burst, Task::Rest(SHORT_REST / 2)].repeat(3);
        return Cycle::last(
            [
                check_rate.clone(),
                vec![timestamps_against(reference, method, samples, spacing)],
                check_rate,
                vec![Task::Poll],
            ]
            .concat(),
        );
    }
    let due = progress.start + spacing * progress.cycle as Nanos;
    // A long burst shows even a small difference between the idle rate, which these timestamps give, and the busy one.
    let burst =
        Task::Probe(Probe::LocalOnPrimary { busy: (spacing / 16).clamp(SHORT_BURST / 4, LONG_BURST) });
    let mut tasks = vec![Task::Until(due), timestamps_against(reference, method, 1, FIT_SLOT), burst];
    let is_last = progress.cycle >= samples as usize;
    tasks.extend(is_last.then_some(Task::Poll));
    Cycle { tasks, is_last }
}
