//! A running clock on a simulated machine, where the true time of every reading is known.

use std::cell::{Cell, RefCell};
use std::ops::RangeInclusive;

use super::*;
use crate::clock::hardware::CpuReading;
use crate::clock::options::Examined;
use crate::counter::observation::CrossTimestamp;
use crate::counter::units::{MICROSECOND, MINUTE, SECOND, Ticks};

pub const CPUS: usize = 4;
pub const USUAL_HZ: f64 = 2.5e9;
const BOOTED_FOR: Nanos = 14 * MINUTE;
const BOOTED_AT: Nanos = 1_700_000_000 * SECOND + 123_456_789;
const TIMER_TICK: Nanos = 4 * MILLISECOND;
const COUNTER_READ_TIME: Nanos = 15;

/// It showed `value` at the time `since`.
#[derive(Clone, Copy)]
struct Counter {
    value: Ticks,
    since: Nanos,
    hz: f64,
}

impl Counter {
    fn at(self, time: Nanos) -> Ticks {
        self.value.wrapping_add(((time - self.since) as f64 * (self.hz / 1e9)) as Ticks)
    }
}

pub struct Machine {
    hz: f64,
    /// The true time, which `CLOCK_MONOTONIC_RAW` shows.
    now: Cell<Nanos>,
    pub cpu: Cell<CpuId>,
    counters: RefCell<[Counter; CPUS]>,
    monotonic: Cell<Counter>,
    /// Added to every system clock.
    pub system_error: Cell<Nanos>,
    pub wall_offset: Cell<Nanos>,
    pub suspended: Cell<Nanos>,
    pub system_read_time: Cell<Nanos>,
    /// One read of a system clock in so many is preempted for this long.
    pub preemption: Cell<(u32, Nanos)>,
    pub system_reads: Cell<u64>,
    pub counter_reads: Cell<u64>,
    pub random: RefCell<fastrand::Rng>,
}

impl Machine {
    /// What `CLOCK_MONOTONIC` should show.
    pub fn time(&self) -> Nanos {
        self.monotonic.get().at(self.now.get()) as Nanos
    }

    pub fn slew(&self, ppm: f64) {
        self.monotonic.set(Counter {
            value: self.time() as Ticks,
            since: self.now.get(),
            hz: 1e9 + ppm * 1e3,
        });
    }
}

impl Hardware for &Machine {
    fn counter(self) -> CpuReading {
        self.counter_reads.update(|reads| reads + 1);
        self.sleep(COUNTER_READ_TIME / 2);
        let (cpu, at) = (self.cpu.get(), self.now.get());
        self.sleep(COUNTER_READ_TIME / 2);
        CpuReading { ticks: self.counters.borrow()[cpu as usize % CPUS].at(at), cpu }
    }

    fn system(self, clock: SystemClock) -> Nanos {
        let ((one_in, preemption), half) = (self.preemption.get(), self.system_read_time.get() / 2);
        let delay = || {
            let mut random = self.random.borrow_mut();
            half - random.i64(0..=half / 3)
                + if random.u32(..one_in) == 0 { random.i64(0..=preemption) } else { 0 }
        };
        let wait = || self.sleep(if clock.is_precise() { delay() } else { 1 });
        self.system_reads.update(|reads| reads + u64::from(clock.is_precise()));
        wait();
        let (time, wall_offset) = (self.time(), self.wall_offset.get());
        let reading = match clock {
            SystemClock::MonotonicRaw => self.now.get(),
            SystemClock::Realtime => time + wall_offset,
            SystemClock::Boottime => time + self.suspended.get(),
            SystemClock::MonotonicCoarse => time - time % TIMER_TICK,
            SystemClock::RealtimeCoarse => time - time % TIMER_TICK + wall_offset,
            _ => time,
        };
        wait();
        reading + self.system_error.get()
    }

    fn sleep(self, time: Nanos) {
        self.now.update(|now| now + time);
    }
}

/// A clock on its machine, and what its readings have done.
pub struct Run {
    pub machine: Machine,
    pub clock: Clock,
    latest: Nanos,
    pub largest_step_back: Nanos,
    pub largest_error: Nanos,
}

impl Run {
    /// A clock that has passed the check of all CPUs, and one like the global clock. Both are on the counter.
    pub fn both() -> [Self; 2] {
        [Self::usual().checked(), Self::usual()].map(Self::warmed_up)
    }

    pub fn usual() -> Self {
        Self::unaided(USUAL_HZ, (BOOTED_FOR as f64 * USUAL_HZ / 1e9) as Ticks, 0)
    }

    pub fn unaided(hz: f64, value: Ticks, seed: u64) -> Self {
        let machine = Machine {
            hz,
            now: BOOTED_FOR.into(),
            cpu: 0.into(),
            counters: [Counter { value, since: BOOTED_FOR, hz }; CPUS].into(),
            monotonic: Counter {
                value: (BOOTED_FOR + 7 * MILLISECOND) as Ticks,
                since: BOOTED_FOR,
                hz: 1e9 + 12e3,
            }
            .into(),
            system_error: 0.into(),
            wall_offset: BOOTED_AT.into(),
            suspended: 0.into(),
            system_read_time: 30.into(),
            preemption: (1, 0).into(),
            system_reads: 0.into(),
            counter_reads: 0.into(),
            random: fastrand::Rng::with_seed(seed).into(),
        };
        Self { machine, clock: Clock::unaided(), latest: 0, largest_step_back: 0, largest_error: 0 }
    }

    pub fn checked(self) -> Self {
        self.checked_as(Reason::Unchecked)
    }

    /// The calibration is 20 ppb off.
    pub fn checked_as(self, reason: Reason) -> Self {
        let machine = &self.machine;
        let timestamp = || {
            let bracket = machine.bracket(SystemClock::MonotonicRaw);
            CrossTimestamp::between(bracket.before, bracket.system, bracket.after)
        };
        let (first, (), latest) = (timestamp(), machine.sleep(20 * MILLISECOND), timestamp());
        let calibration =
            Calibration { hz: machine.hz * (1.0 + 20e-9), error_ppb: 25.0, cpu: 0, first, latest };
        Clock::builder().conclude(&self.clock, Ok(Examined::Fit(calibration, reason)), machine);
        self
    }

    pub fn warmed_up(mut self) -> Self {
        self.read_busily(10 * MILLISECOND);
        self.assert_on_counter();
        self
    }

    pub fn plant(&self, cpus: RangeInclusive<usize>, fault: CounterFault) {
        let now = self.machine.now.get();
        for counter in &mut self.machine.counters.borrow_mut()[cpus] {
            *counter = Counter { value: counter.at(now), since: now, ..*counter };
            match fault {
                CounterFault::Offset(ticks) => counter.value = counter.value.wrapping_add_signed(ticks),
                CounterFault::Drift { ppm } => counter.hz *= 1.0 + ppm / 1e6,
                CounterFault::Reset => counter.value = 0,
                CounterFault::Stuck => counter.hz = 0.0,
                CounterFault::Glitch { .. } => unreachable!("no test plants one"),
            }
        }
    }

    pub fn plant_on_all(&self, fault: CounterFault) {
        self.plant(0..=CPUS - 1, fault);
    }

    pub fn jump(&self, nanos: Nanos) -> CounterFault {
        CounterFault::Offset((nanos as f64 * self.machine.hz / 1e9) as i64)
    }

    pub fn is_open(&self) -> bool {
        self.clock.shared().counter.timeline.projection().is_some()
    }

    /// A reading, and how far it is outside the time that the call took.
    pub fn read(&mut self) -> (Nanos, Nanos) {
        let (before, now, after) =
            (self.machine.time(), self.clock.now_on(&self.machine).0, self.machine.time());
        let error = (before - now).max(now - after).max(0);
        self.largest_step_back = self.largest_step_back.max(self.latest - now);
        (self.latest, self.largest_error) = (now, self.largest_error.max(error));
        (now, error)
    }

    pub fn read_and_hold_to_uncertainty(&mut self) {
        let (_, error) = self.read();
        if let Some(stated) = self.uncertainty() {
            assert!(units::duration(error) <= stated.from_reference, "{error} ns off, but {stated:?}");
        }
    }

    pub fn read_every(&mut self, interval: Nanos, duration: Nanos) {
        for _ in 0..duration / interval {
            self.machine.sleep(interval);
            self.read();
        }
    }

    /// Does `step` as a loop without pause would, but leaves out most turns while the timeline is open.
    pub fn busily(&mut self, duration: Nanos, mut step: impl FnMut(&mut Self)) {
        let end = self.machine.now.get() + duration;
        while self.machine.now.get() < end {
            step(self);
            let longest = if self.is_open() { 30 * MICROSECOND } else { 250 };
            let mut random = self.machine.random.borrow_mut();
            self.machine.sleep(if random.bool() { random.i64(0..longest) } else { 0 });
        }
    }

    pub fn read_busily(&mut self, duration: Nanos) {
        self.busily(duration, |run| _ = run.read());
    }

    /// Each read is on any CPU, as from threads that hand their instants over in no time.
    pub fn read_busily_everywhere(&mut self, duration: Nanos) {
        self.busily(duration, |run| {
            run.machine.cpu.set(run.machine.random.borrow_mut().u32(..CPUS as u32));
            run.read();
        });
    }

    /// How wrong the time of a sleep is.
    pub fn error_over_sleep(&mut self, time: Nanos, meanwhile: impl FnOnce(&Self)) -> Nanos {
        let ((start, _), truly_from) = (self.read(), self.machine.time());
        self.machine.sleep(time / 2);
        meanwhile(self);
        self.machine.sleep(time / 2);
        (self.read().0 - start - (self.machine.time() - truly_from)).abs()
    }

    pub fn uncertainty(&self) -> Option<Uncertainty> {
        self.clock.shared().counter.uncertainty(&self.machine)
    }

    pub fn calibration(&self) -> Calibration {
        self.clock.shared().counter.calibration(&self.machine).unwrap()
    }

    pub fn reason(&self) -> &Reason {
        self.clock.shared().counter.reason(&self.machine)
    }

    pub fn health(&self) -> Health {
        self.clock.health_on(&self.machine)
    }

    pub fn incidents(&self) -> Vec<IncidentKind> {
        self.health().incidents.iter().map(|incident| incident.kind).collect()
    }

    /// For each of many reads, `pause` apart: how many reads of the system clock and of the counter it took.
    pub fn cost_of_reads(&mut self, pause: RangeInclusive<Nanos>) -> (f64, f64) {
        const READS: u32 = 30_000;
        let reads_so_far = |run: &Self| (run.machine.system_reads.get(), run.machine.counter_reads.get());
        let before = reads_so_far(self);
        for _ in 0..READS {
            self.machine.sleep(self.machine.random.borrow_mut().i64(pause.clone()));
            self.read();
        }
        let (after, each) = (reads_so_far(self), |count: u64| count as f64 / f64::from(READS));
        (each(after.0 - before.0), each(after.1 - before.1))
    }

    pub fn assert_on_counter(&mut self) {
        let (system_reads, _) = self.cost_of_reads(0..=200);
        assert!(system_reads < 0.1, "{system_reads} reads of the system clock for each");
    }

    /// Whether the clock is right, and back on its quick path.
    pub fn assert_recovered(&mut self) {
        self.read_busily(10 * MILLISECOND);
        self.largest_error = 0;
        self.assert_on_counter();
        assert!(self.largest_error < MICROSECOND, "{}", self.largest_error);
        assert!(self.uncertainty().unwrap().from_reference < Duration::from_micros(2));
    }
}
