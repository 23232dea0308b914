//! The truth of a simulated machine: what each counter and clock shows at each moment.

use std::collections::BTreeMap;
use std::ops::Range;

use super::scenario::Scenario;
use super::timekeeping::{Counters, Timekeeping};
use crate::app::run::fault::{Fault, FaultKind};
use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_set::CpuId;
use crate::counter::probe::injector::{CounterFault, FaultInjector, LastingError};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{DAY, HOUR, Nanos, SECOND, Ticks, elapsed};

/// How long the machine has been up when the run starts.
pub const UPTIME: Nanos = 3 * HOUR;

/// Wall time at boot: any date will do.
pub const BOOT_DATE: Nanos = 20_000 * DAY;

/// Every simulated run starts at this wall time, so that a seed gives one report.
pub const START_DATE: Nanos = BOOT_DATE + UPTIME;
/// A stall that recurs first comes this far into its period, so that it does not keep step with the probes.
const STALL_PHASE: f64 = 0.382;
/// Stalls that overlap are followed this far, since together they may never end.
const MOST_JOINED_STALLS: usize = 1_000;

struct Counter {
    injector: FaultInjector,
    lasting_error: LastingError,
    /// The share of its rate that it keeps while idle, and from when.
    scaling: Option<(f64, Nanos)>,
    stuck_from: Nanos,
    starved_from: Nanos,
    /// Time that did not count, for being idle, and when the CPU was last busy.
    lost: f64,
    busy_until: f64,
}

impl Counter {
    /// The time that has not counted, if the CPU has been idle since its last read.
    fn lost_by(&self, time: f64) -> f64 {
        let Some((share, from)) = self.scaling.filter(|&(_, from)| time > from as f64) else { return 0.0 };
        self.lost
            + (1.0 - share) * (time.min(self.stuck_from as f64) - self.busy_until.max(from as f64)).max(0.0)
    }
}

pub struct World {
    pub scenario: Scenario,
    ticks_per_nano: f64,
    counters: Vec<Counter>,
    /// Those that concern the system clocks, with their times counted from the start of the run. A long run can have
    /// many steps of wall time and many stalls, so those are kept apart.
    faults: Vec<Fault>,
    /// The sum of the steps of wall time, from each time on.
    wall_steps: BTreeMap<Nanos, Nanos>,
    stalls: Vec<Fault>,
    planted_at: Nanos,
    pub timekeeping: Timekeeping,
}

impl World {
    pub fn new(scenario: Scenario) -> Self {
        let mut world = Self {
            ticks_per_nano: scenario.hz as f64 / 1e9,
            scenario,
            counters: Vec::new(),
            faults: Vec::new(),
            wall_steps: BTreeMap::new(),
            stalls: Vec::new(),
            planted_at: 0,
            timekeeping: Timekeeping::default(),
        };
        world.plant(&world.scenario.faults.clone(), 0);
        world
    }

    /// Replaces all faults. Their times count from `now`.
    pub fn plant(&mut self, faults: &[Fault], now: Nanos) {
        let hz = self.scenario.hz as f64;
        // A counter runs on through a suspend unless a reset at the same moment says otherwise, so these come first.
        let sleeps = faults.iter().filter_map(|fault| match fault.kind {
            FaultKind::Suspend(slept) => Some((
                (fault.at as f64 * hz / 1e9).round() as i64,
                CounterFault::Offset((slept as f64 * hz / 1e9) as i64),
            )),
            _ => None,
        });
        let counter = |cpu: CpuId| {
            let own = || faults.iter().filter(move |fault| fault.affects(cpu));
            let first = |kind| {
                own()
                    .filter(|fault| fault.kind == kind)
                    .map(|fault| now + fault.at)
                    .min()
                    .unwrap_or(Nanos::MAX)
            };
            let changes = || sleeps.clone().chain(own().filter_map(|fault| fault.effect_on_counter(hz)));
            Counter {
                injector: FaultInjector::new(self.healthy(now as f64), changes()),
                lasting_error: LastingError::new(self.healthy(now as f64), changes()),
                scaling: own().find_map(|fault| {
                    if let FaultKind::Scaling(share) = fault.kind {
                        Some((share, now + fault.at))
                    } else {
                        None
                    }
                }),
                starved_from: first(FaultKind::Starved),
                stuck_from: first(FaultKind::Stuck),
                lost: 0.0,
                busy_until: now as f64,
            }
        };
        self.counters = self.scenario.cpus.iter().map(counter).collect();
        let mut faults = faults.to_vec();
        tiny_sort::stable::sort_by_key(&mut faults, |fault| fault.at);
        (self.faults, self.wall_steps, self.stalls) = Default::default();
        for mut fault in faults.into_iter().filter(|fault| fault.effect_on_counter(hz).is_none()) {
            fault.at += now;
            match fault.kind {
                FaultKind::Stall { .. } => self.stalls.push(fault),
                FaultKind::WallStep(size) => {
                    let earlier = self.wall_steps.values().next_back().copied().unwrap_or(0);
                    self.wall_steps.insert(fault.at, earlier.saturating_add(size));
                }
                _ => self.faults.push(fault),
            }
        }
        self.planted_at = now;
        let changes = self.counters[0]
            .lasting_error
            .changes()
            .map(|at| now + (at as f64 / self.ticks_per_nano()) as Nanos);
        self.timekeeping = Timekeeping::new(&self.scenario.clocksource, now, &self.faults, changes, self);
    }

    /// A CPU's place in the machine, by which the other methods know it.
    pub fn cpu_index(&self, cpu: CpuId) -> usize {
        self.scenario.cpus.position(cpu).expect("the scheduler probes only the machine's CPUs")
    }

    pub fn is_starved(&self, cpu: CpuId, now: Nanos) -> bool {
        now >= self.counters[self.cpu_index(cpu)].starved_from
    }

    /// The first stall that ends after `time`: of a CPU, or with `None` of the whole machine.
    pub fn next_stall(&self, cpu: Option<CpuId>, time: Nanos) -> Option<Range<Nanos>> {
        let next = |fault: &Fault| {
            let FaultKind::Stall { length, period } = fault.kind else { return None };
            let start = period.map_or(fault.at, |period| {
                let first = fault.at + (period as f64 * STALL_PHASE) as Nanos;
                first + ((time - first - length).div_euclid(period) + 1).max(0) * period
            });
            (start + length > time).then_some(start..start + length)
        };
        let own =
            self.stalls.iter().filter(|fault| cpu.map_or(fault.cpus.is_none(), |cpu| fault.affects(cpu)));
        own.filter_map(next).min_by_key(|stall| stall.start)
    }

    /// `time` itself, unless it lies in a stall.
    pub fn runs_again_at(&self, cpu: Option<CpuId>, time: Nanos) -> Nanos {
        let end_of_stall =
            |&time: &Nanos| Some(self.next_stall(cpu, time).filter(|stall| stall.start <= time)?.end);
        std::iter::successors(Some(time), end_of_stall).take(MOST_JOINED_STALLS).last().unwrap_or(time)
    }

    pub fn ticks_per_nano(&self) -> f64 {
        self.ticks_per_nano
    }

    /// What a counter without faults reads.
    #[inline]
    pub fn healthy(&self, time: f64) -> Ticks {
        // A float becomes a signed number in far fewer instructions than an unsigned one.
        let since_start = ((time * self.ticks_per_nano()) as i64).max(0) as u64;
        let ticks = self.scenario.hz * (UPTIME / SECOND) as u64 + since_start;
        if self.scenario.step_ticks == 1 { ticks } else { ticks - ticks % self.scenario.step_ticks }
    }

    /// By how much a counter is off, if that never changes.
    pub fn constant_offset(&self, cpu_index: usize) -> Option<i64> {
        let counter = &self.counters[cpu_index];
        counter.injector.constant_offset().filter(|_| counter.scaling.is_none())
    }

    /// Marks a CPU busy from `time` until its last read, and idle before.
    pub fn wake(&mut self, cpu_index: usize, time: f64) {
        let counter = &mut self.counters[cpu_index];
        (counter.lost, counter.busy_until) = (counter.lost_by(time), counter.busy_until.max(time));
    }

    /// Reads a counter. The reads of one CPU must come in the order of their times.
    #[inline]
    pub fn read(&mut self, cpu_index: usize, time: f64) -> Ticks {
        let (healthy, ticks_per_nano) = (self.healthy(time), self.ticks_per_nano());
        let counter = &mut self.counters[cpu_index];
        counter.busy_until = time;
        let lost = if counter.lost == 0.0 { 0 } else { (counter.lost * ticks_per_nano) as i64 };
        counter.injector.apply(healthy).wrapping_sub(lost as u64)
    }

    /// When something next happens to a counter.
    pub fn next_event(&self, cpu_index: usize) -> Option<f64> {
        let counter = &self.counters[cpu_index];
        Some(counter.injector.next_event()?.wrapping_sub(self.healthy(0.0)) as f64 / self.ticks_per_nano())
    }

    /// The faults that have begun, other than those of counters, stalls and steps of wall time.
    pub fn begun(&self, time: Nanos) -> impl Iterator<Item = &Fault> {
        self.faults.iter().filter(move |fault| fault.at <= time)
    }

    /// A system clock as one CPU reads it.
    pub fn system_clock_on(&self, cpu_index: usize, clock: SystemClock, time: Nanos) -> Nanos {
        let is_wall = matches!(clock, SystemClock::Realtime | SystemClock::Tai);
        let step = |fault: &Fault| match fault.kind {
            FaultKind::MonotonicStep(size) if clock != SystemClock::MonotonicRaw => size,
            FaultKind::Suspend(slept) if is_wall || clock == SystemClock::Boottime => slept,
            _ => 0,
        };
        let stepped = || self.wall_steps.range(..=time).next_back().map_or(0, |(_, &sum)| sum);
        let origin = UPTIME.saturating_add(if is_wall { BOOT_DATE.saturating_add(stepped()) } else { 0 });
        let counted = self.timekeeping.counted(self, cpu_index, clock, time);
        self.begun(time).map(step).fold(origin.saturating_add(counted), Nanos::saturating_add)
    }

    /// A system clock on the CPU that keeps the kernel's time.
    pub fn system_clock(&self, clock: SystemClock, time: Nanos) -> Nanos {
        self.system_clock_on(0, clock, time)
    }

    pub fn time_suspended(&self, time: Nanos) -> Nanos {
        self.begun(time)
            .map(|fault| if let FaultKind::Suspend(slept) = fault.kind { slept } else { 0 })
            .fold(0, Nanos::saturating_add)
    }

    pub fn clocksource(&self, time: Nanos) -> &Clocksource {
        let changes = self.begun(time).filter_map(|fault| {
            if let FaultKind::Clocksource(name) = &fault.kind { Some((fault.at, name)) } else { None }
        });
        changes.max_by_key(|change| change.0).map_or(&self.scenario.clocksource, |change| change.1)
    }

    pub fn is_guest(&self) -> bool {
        self.scenario.hypervisor.is_some()
            || matches!(self.scenario.clocksource, Clocksource::KvmClock | Clocksource::Xen)
    }

    /// What wall time should be.
    pub fn true_time(&self, time: Nanos) -> Nanos {
        (BOOT_DATE + UPTIME + time).saturating_add(self.time_suspended(time))
    }

    /// How much faster than true time MONOTONIC_RAW runs.
    pub fn miscalibration_ppm(&self, time: Nanos) -> f64 {
        let ppm = |fault: &Fault| if let FaultKind::Miscalibrated { ppm } = fault.kind { ppm } else { 0.0 };
        self.begun(time).map(ppm).sum()
    }

    /// By how much the RTC has been set so far.
    pub fn rtc_steps(&self, time: Nanos) -> Nanos {
        let size = |fault: &Fault| if let FaultKind::RtcStep(size) = fault.kind { size } else { 0 };
        self.begun(time).map(size).fold(0, Nanos::saturating_add)
    }
}

impl Counters for World {
    fn error(&self, cpu_index: usize, time: Nanos) -> Nanos {
        let counter = &self.counters[cpu_index];
        let healthy = elapsed(self.healthy(self.planted_at as f64), self.healthy(time as f64));
        let in_nanos =
            |ticks: i64| (ticks as f64 / self.ticks_per_nano() - counter.lost_by(time as f64)) as Nanos;
        match counter.lasting_error.at(healthy) {
            // Rounding must not make a clock that follows it creep on.
            error if time > counter.stuck_from => {
                in_nanos(healthy.wrapping_add(error)) - (time - self.planted_at)
            }
            error => in_nanos(error),
        }
    }

    fn is_sound(&self, cpu_index: usize) -> bool {
        let counter = &self.counters[cpu_index];
        counter.scaling.is_none() && counter.lasting_error.changes().next().is_none()
    }
}
