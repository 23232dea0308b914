//! Simulated CPUs that sleep, and the planted faults of their timers.
//!
//! It draws its own noise, reads no counter, and lets a brief window take no time, so the other probes see the same
//! machine with it and without.

use super::method::{self, GRACE, Sleep, SleepSeries, Sleeper};
use super::observation::{SleepCall, TimerWindow};
use super::probe::LEAST_WINDOW_FOR_STEAL;
use crate::app::run::fault::FaultKind;
use crate::app::run::observation::ObservationKind;
use crate::app::run::simulator::state::SimulationState;
use crate::app::run::simulator::world::World;
use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MICROSECOND, MILLISECOND, Nanos};

/// The kernel's default.
const SLACK: Nanos = 50 * MICROSECOND;
/// The least time from a timer's interrupt until the thread runs, on bare metal and in a guest.
const WAKE_UP: [f64; 2] = [3_000.0, 7_000.0];
/// One sleep in this many finds another thread on its CPU, for up to this long.
const QUEUED_ONE_IN: u32 = 200;
const LONGEST_QUEUE: Nanos = 100 * MICROSECOND;
const READ: Nanos = 100;

pub fn simulate(
    state: &mut SimulationState,
    cpus: &CpuSet,
    series: SleepSeries,
    patience: Nanos,
) -> Vec<ObservationKind> {
    let (world, asked_at) = (&state.world, state.now);
    let mut random = fastrand::Rng::with_seed(world.scenario.seed.rotate_left(32) ^ asked_at as u64);
    let give_up = asked_at + series.length + patience;
    let (mut windows, mut end) = (Vec::with_capacity(cpus.len()), asked_at);
    for cpu in cpus.iter().filter(|&cpu| !world.is_starved(cpu, asked_at)) {
        let now = world.runs_again_at(Some(cpu), asked_at);
        if now > give_up {
            end = end.max(give_up);
            continue;
        }
        let facts = TimerWindow {
            cpu,
            device: Some(device(&world.scenario.clocksource).into()),
            resolution: Some(1),
            slack: Some(SLACK),
            knows_run_queue: true,
            ..TimerWindow::default()
        };
        let index = world.cpu_index(cpu);
        let mut thread =
            Thread { world, cpu, index, now, stalled: 0, abandoned_at: None, random: &mut random };
        let window = method::run(&mut thread, series, facts);
        end = end.max(thread.abandoned_at.unwrap_or(thread.now));
        if thread.abandoned_at.is_none() {
            let steal = if world.is_guest() { thread.stalled } else { 0 };
            let steal = (series.length >= LEAST_WINDOW_FOR_STEAL).then_some(steal);
            windows.push(TimerWindow { steal, ..window });
        }
    }
    if end > asked_at + MILLISECOND {
        state.now = end;
    }
    vec![ObservationKind::Timers(windows)]
}

fn device(clocksource: &Clocksource) -> &'static str {
    match clocksource {
        Clocksource::ArchSysCounter => "arch_sys_timer",
        Clocksource::Timebase => "decrementer",
        Clocksource::Xen => "xen",
        _ => "lapic-deadline",
    }
}

struct Thread<'a> {
    world: &'a World,
    cpu: CpuId,
    index: usize,
    now: Nanos,
    /// The time for which stalls have held up its sleeps.
    stalled: Nanos,
    /// When the waking thread gave up on it.
    abandoned_at: Option<Nanos>,
    random: &'a mut fastrand::Rng,
}

impl Thread<'_> {
    fn faults(&self) -> impl Iterator<Item = &FaultKind> {
        self.world.begun(self.now).filter(|fault| fault.affects(self.cpu)).map(|fault| &fault.kind)
    }

    fn advance(&self, clock: SystemClock, from: Nanos, until: Nanos) -> Nanos {
        let read = |time| self.world.system_clock_on(self.index, clock, time);
        read(until).saturating_sub(read(from))
    }

    /// A kernel waits for its own clock, however slow that is. Where the clock has stopped or gone back, the timer
    /// fires on true time, as in a sandbox.
    fn true_length(&self, length: Nanos) -> Nanos {
        let shown = |from| self.advance(SystemClock::Monotonic, from, from + length);
        match shown(self.now) {
            first if first <= 0 || first >= length => length,
            first => match shown(self.now + length) {
                ..=0 => length,
                next => length + ((length - first) as f64 * length as f64 / next as f64) as Nanos,
            },
        }
    }
}

impl Sleeper for Thread<'_> {
    fn sleep(&mut self, call: SleepCall, length: Nanos, limit: Nanos) -> Option<Sleep> {
        if self.abandoned_at.is_some() {
            return None;
        }
        let fires_after =
            self.faults().fold(self.true_length(length + call.slack(SLACK, length)), |time, fault| {
                match *fault {
                    FaultKind::TimerDead => Nanos::MAX,
                    FaultKind::TimerLate(by) => time.saturating_add(by),
                    FaultKind::TimerEarly(by) => (time - by).max(0),
                    _ => time,
                }
            });
        let (usual, tail) = (self.random.f64(), self.random.f64());
        let wake_up = WAKE_UP[usize::from(self.world.is_guest())] * (1.0 + 0.3 * usual + 4.0 * tail.powi(32));
        let queued =
            if self.random.u32(..QUEUED_ONE_IN) == 0 { self.random.i64(0..LONGEST_QUEUE) } else { 0 };
        let (start, signalled) = (self.now, self.now + limit + 1);
        let runnable = start + fires_after.min(signalled - start) + wake_up as Nanos;
        let runs = self.world.runs_again_at(Some(self.cpu), runnable);
        // A stall of the whole machine holds up the waking thread too.
        let give_up = self.world.runs_again_at(None, runnable).max(signalled) + GRACE;
        self.abandoned_at = (runs > give_up).then_some(give_up);
        self.stalled += runs - runnable;
        self.now = runs + queued;
        Some(Sleep {
            was_woken: fires_after > runs - start,
            took: self.advance(SystemClock::Monotonic, start, self.now),
            took_raw: self.advance(SystemClock::MonotonicRaw, start, self.now),
            queued,
        })
    }

    fn read_both_paths(&mut self) -> Option<(Nanos, Nanos)> {
        let offset = |fault: &FaultKind| if let FaultKind::VdsoOffset(by) = *fault { Some(by) } else { None };
        // Without such a fault both paths are one function here, and comparing them would only take time.
        let offset = self.faults().filter_map(offset).reduce(Nanos::saturating_add)?;
        let [vdso, call] = [(); 2].map(|()| {
            self.now += READ;
            self.world.system_clock_on(self.index, SystemClock::Monotonic, self.now)
        });
        Some((vdso.saturating_add(offset), call))
    }
}
