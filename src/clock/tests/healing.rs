//! A running clock on a simulated counter, where the true time of every reading is known.

use std::cell::{Cell, RefCell};
use std::ops::RangeInclusive;

use super::*;
use crate::clock::hardware::Suspended;
use crate::clock::options::Examined;
use crate::clock::timeline::WINDOW_NANOS;
use crate::counter::cpu_set::CpuId;
use crate::counter::observation::CrossTimestamp;
use crate::counter::probe::injector::CounterFault;
use crate::counter::units::MILLISECOND;
use crate::counter::units::SECOND;
use crate::counter::units::{HOUR, MICROSECOND, MINUTE};

const BOOTED_FOR: Nanos = 14 * MINUTE;
const CPUS: usize = 4;
const USUAL_HZ: f64 = 2.5e9;
/// What one read of the counter or the reference takes.
const READ_TIME: Nanos = 15;

#[derive(Clone, Copy)]
struct Counter {
    /// It showed `value` at the time `since`.
    value: Ticks,
    since: Nanos,
    hz: f64,
}

struct Machine {
    hz: f64,
    now: Cell<Nanos>,
    cpu: Cell<CpuId>,
    counters: RefCell<[Counter; CPUS]>,
    reference_offset: Cell<Nanos>,
    suspended: Cell<Nanos>,
    /// One read of the reference in so many is preempted for this long.
    preemption: Cell<(u32, Nanos)>,
    reference_reads: Cell<u64>,
    random: RefCell<fastrand::Rng>,
}

impl Counter {
    fn at(self, time: Nanos) -> Ticks {
        self.value.wrapping_add(((time - self.since) as f64 * self.hz / 1e9) as Ticks)
    }
}

impl Hardware for &Machine {
    fn counter(self) -> Ticks {
        self.sleep(READ_TIME);
        self.counters.borrow()[self.cpu.get() as usize].at(self.now.get())
    }

    fn counter_after_loads(self) -> Ticks {
        self.counter()
    }

    fn reference(self) -> Nanos {
        self.reference_reads.update(|reads| reads + 1);
        let (one_in, time) = self.preemption.get();
        let delay = || {
            let mut random = self.random.borrow_mut();
            random.i64(0..=READ_TIME) + if random.u32(..one_in) == 0 { random.i64(0..=time) } else { 0 }
        };
        self.sleep(delay());
        let reference = self.now.get() + self.reference_offset.get();
        self.sleep(delay());
        reference
    }

    fn cpu(self) -> Option<CpuId> {
        Some(self.cpu.get())
    }

    fn time_suspended(self) -> Suspended {
        Suspended { least: self.suspended.get(), most: self.suspended.get() }
    }

    fn sleep(self, time: Nanos) {
        self.now.update(|now| now + time);
    }
}

/// A clock on its machine, and what its readings have done.
struct Run {
    machine: Machine,
    clock: Clock,
    latest: Nanos,
    largest_step_back: Nanos,
    largest_error: Nanos,
}

impl Run {
    fn new() -> Self {
        Self::started(USUAL_HZ, (BOOTED_FOR as f64 * USUAL_HZ / 1e9) as Ticks, 0)
    }

    fn started(hz: f64, value: Ticks, seed: u64) -> Self {
        let run = Self::unstarted(hz, value, seed);
        run.pass_check();
        run
    }

    fn unstarted(hz: f64, value: Ticks, seed: u64) -> Self {
        let machine = Machine {
            hz,
            now: BOOTED_FOR.into(),
            cpu: 0.into(),
            counters: [Counter { value, since: BOOTED_FOR, hz }; CPUS].into(),
            reference_offset: 0.into(),
            suspended: 0.into(),
            preemption: (1, 0).into(),
            reference_reads: 0.into(),
            random: fastrand::Rng::with_seed(seed).into(),
        };
        Self { machine, clock: Clock::unchecked_yet(), latest: 0, largest_step_back: 0, largest_error: 0 }
    }

    /// The calibration is 20 ppb off.
    fn pass_check(&self) {
        let machine = &self.machine;
        let timestamp = || CrossTimestamp::between(machine.counter(), machine.reference(), machine.counter());
        let (first, (), latest) = (timestamp(), machine.sleep(20 * MILLISECOND), timestamp());
        let calibration =
            Calibration { hz: machine.hz * (1.0 + 20e-9), error_ppb: 25.0, cpu: 0, first, latest };
        Clock::builder().conclude(&self.clock, Ok(Examined::Fit(calibration, Reason::Unchecked)), machine);
    }

    fn plant(&self, cpus: RangeInclusive<usize>, fault: CounterFault) {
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

    fn plant_on_all(&self, fault: CounterFault) {
        self.plant(0..=CPUS - 1, fault);
    }

    fn jump(&self, nanos: Nanos) -> CounterFault {
        CounterFault::Offset((nanos as f64 * self.machine.hz / 1e9) as i64)
    }

    /// A reading, and how far it is outside the time that the call took.
    fn read(&mut self) -> (Nanos, Nanos) {
        let (before, now, after) =
            (self.machine.now.get(), self.clock.now_on(&self.machine).0, self.machine.now.get());
        let error = (before - now).max(now - after).max(0);
        self.largest_step_back = self.largest_step_back.max(self.latest - now);
        (self.latest, self.largest_error) = (now, self.largest_error.max(error));
        (now, error)
    }

    fn read_and_hold_to_uncertainty(&mut self) {
        let (_, error) = self.read();
        if let Some(stated) = self.uncertainty() {
            assert!(units::duration(error) <= stated.from_reference, "{error} ns off, but {stated:?}");
        }
    }

    fn read_every(&mut self, interval: Nanos, duration: Nanos) {
        for _ in 0..duration / interval {
            self.machine.sleep(interval);
            self.read();
        }
    }

    /// How wrong the time of a sleep is.
    fn error_over_sleep(&mut self, time: Nanos, meanwhile: impl FnOnce(&Self)) -> Nanos {
        let (start, _) = self.read();
        self.machine.sleep(time / 2);
        meanwhile(self);
        self.machine.sleep(time / 2);
        (self.read().0 - start - time).abs()
    }

    fn uncertainty(&self) -> Option<Uncertainty> {
        self.clock.0.counter.uncertainty(None, &self.machine)
    }

    fn incidents(&self) -> Vec<IncidentKind> {
        self.clock.health_on(&self.machine).incidents.iter().map(|incident| incident.kind).collect()
    }

    /// Whether the clock is right, and back on its quick path.
    fn assert_recovered(&mut self) {
        self.read_every(100 * MICROSECOND, 10 * MILLISECOND);
        let reads_before = self.machine.reference_reads.get();
        self.largest_error = 0;
        self.read_every(10 * MICROSECOND, 10 * MILLISECOND);
        assert!(self.machine.reference_reads.get() - reads_before <= 22 && self.largest_error < MICROSECOND);
        assert!(self.uncertainty().unwrap().from_reference < Duration::from_micros(2));
    }
}

fn is_near(found: i64, wanted: i64, share: f64) -> bool {
    (found as f64 / wanted as f64 - 1.0).abs() <= share
}

#[test]
fn a_healthy_counter_has_no_incident_and_stays_within_a_microsecond_however_it_is_read() {
    // The last two start just short of 2^63 and of the wrap.
    let starts = [
        (USUAL_HZ, 7),
        (24e6, 1 << 40),
        (6e9, i64::MAX as Ticks - 200_000_000),
        (5e8, Ticks::MAX - 20_000_000),
    ];
    for (seed, (hz, value)) in (0..).zip(starts) {
        let mut run = Run::started(hz, value, seed);
        run.machine.preemption.set((20, 5 * MILLISECOND));
        for interval in [HOUR, 100, 20 * MICROSECOND, MILLISECOND, 3 * SECOND, 100 * HOUR] {
            run.read_every(interval, 300 * interval);
            run.read_and_hold_to_uncertainty();
        }
        assert_eq!((run.incidents(), run.largest_step_back), (vec![], 0), "{hz} Hz");
        run.machine.preemption.set((1, 0));
        run.assert_recovered();
        let found = run.clock.0.counter.calibration(&run.machine).unwrap();
        assert!(found.error_ppb() < 0.01 && (found.hz() / hz - 1.0).abs() < 1e-11, "{found:?}");
    }
}

#[test]
fn a_sleep_across_a_jump_is_timed_rightly_and_the_jump_is_told() {
    for size in [5 * SECOND, -3 * SECOND, 400 * HOUR, -20 * MILLISECOND, 700 * MICROSECOND, -10 * MICROSECOND]
    {
        let mut run = Run::new();
        assert!(run.error_over_sleep(50 * MILLISECOND, |run| run.plant_on_all(run.jump(size))) < MICROSECOND);
        run.assert_recovered();
        let found = run.incidents();
        assert!(
            matches!(found[..], [IncidentKind::Jump { nanos }] if is_near(nanos, size, 0.01)),
            "{found:?}"
        );
        assert_eq!(run.largest_step_back, 0);
    }
}

#[test]
fn a_sleep_across_a_restart_is_timed_rightly_each_time() {
    let mut run = Run::new();
    for count in 1..=3 {
        assert!(
            run.error_over_sleep(50 * MILLISECOND, |run| run.plant_on_all(CounterFault::Reset)) < MICROSECOND
        );
        run.assert_recovered();
        assert_eq!((run.incidents(), run.largest_step_back), (vec![IncidentKind::Restart; count], 0));
    }
}

#[test]
fn a_change_of_rate_is_followed_and_told_as_one() {
    for ppm in [10_000, -10_000, 1_000_000, -500_000, 300, -20] {
        for interval in [20 * MICROSECOND, 50 * MILLISECOND] {
            let mut run = Run::new();
            let drift = CounterFault::Drift { ppm: ppm as f64 };
            assert!(run.error_over_sleep(50 * MILLISECOND, |run| run.plant_on_all(drift)) < MICROSECOND);
            run.read_every(interval, SECOND);
            assert!(run.error_over_sleep(50 * MILLISECOND, |_| ()) < MICROSECOND);
            run.assert_recovered();
            let found = run.incidents();
            let is_told =
                matches!(found[..], [IncidentKind::RateChange { ppb }] if is_near(ppb, ppm * 1000, 0.2));
            assert!(is_told && run.largest_step_back == 0, "{ppm} ppm, read every {interval} ns: {found:?}");
            let stated = run.clock.0.counter.calibration(&run.machine).unwrap();
            let true_hz = USUAL_HZ * (1.0 + ppm as f64 / 1e6);
            assert!((stated.hz() / true_hz - 1.0).abs() * 1e9 <= stated.error_ppb(), "{stated:?}");
        }
    }
}

#[test]
fn health_alone_finds_and_names_a_change_of_rate() {
    let run = Run::new();
    run.machine.sleep(7 * MILLISECOND);
    run.plant_on_all(CounterFault::Drift { ppm: 10_000.0 });
    run.machine.sleep(50 * MILLISECOND);
    assert_eq!(
        run.clock.health_on(&run.machine).to_string(),
        "counter: 1 incident; the counter's rate rose by 1%"
    );
}

#[test]
fn suspends_are_left_out_whatever_the_counter_does_and_never_end_its_use() {
    let mut run = Run::new();
    let faults = [run.jump(HOUR), CounterFault::Reset, run.jump(0)];
    for (count, fault) in (1..=30).zip(faults.into_iter().cycle()) {
        let suspend = |run: &Run| {
            run.machine.suspended.update(|total| total + HOUR);
            run.plant_on_all(fault);
        };
        assert!(run.error_over_sleep(50 * MILLISECOND, suspend) < MICROSECOND);
        let health = run.clock.health_on(&run.machine);
        let suspend = IncidentKind::Suspend { duration: units::duration(HOUR) };
        assert!(
            health.incident_count == count && health.incidents.iter().all(|found| found.kind == suspend),
            "{health}"
        );
        assert!(health.incidents.len() <= 16);
    }
    run.assert_recovered();
}

#[test]
fn a_cpu_that_falls_out_of_step_ends_the_use_of_the_counter() {
    let jumps = [5 * SECOND, -5 * SECOND, 300 * MICROSECOND, -300 * MICROSECOND, 8 * MICROSECOND];
    for fault in jumps.map(|size| Run::new().jump(size)).into_iter().chain([CounterFault::Reset]) {
        for stay in [1, 30] {
            let mut run = Run::new();
            run.plant(2..=2, fault);
            for cpu in [2, 0].repeat(50) {
                run.machine.cpu.set(cpu);
                let interval = run.machine.random.borrow_mut().i64(200..600) * MICROSECOND;
                run.read_every(interval, stay * interval);
            }
            let reason = run.clock.reason();
            let is_told =
                matches!(reason, Reason::Abandoned(IncidentKind::CpusOutOfStep { cpus: [0, 2], .. }));
            assert!(is_told, "{fault:?}, {stay} reads on each: {}", run.clock.health_on(&run.machine));
            assert_eq!((run.clock.source(), run.uncertainty(), run.read().1), (Source::System, None, 0));
            assert!(run.largest_step_back <= WINDOW_NANOS);
        }
    }
}

#[test]
fn a_jump_that_all_cpus_show_and_then_undo_is_not_blamed_on_one() {
    let mut run = Run::new();
    for (size, cpus) in [(SECOND, [0, 1]), (-SECOND, [1, 0])] {
        run.plant_on_all(run.jump(size));
        for cpu in cpus {
            run.machine.cpu.set(cpu);
            run.read_every(MILLISECOND, 5 * MILLISECOND);
        }
    }
    run.assert_recovered();
}

#[test]
fn a_cpu_that_drifts_or_a_counter_that_stops_when_idle_is_left() {
    let mut run = Run::new();
    run.plant(1..=1, CounterFault::Drift { ppm: 2000.0 });
    for cpu in [1, 0].repeat(10) {
        run.machine.cpu.set(cpu);
        run.read_every(MILLISECOND, 20 * MILLISECOND);
    }
    assert_eq!(run.clock.source(), Source::System);

    let mut run = Run::new();
    for idle in (1..=12).map(|step| step * 3 * MILLISECOND) {
        run.read_every(100 * MICROSECOND, 4 * MILLISECOND);
        run.plant_on_all(run.jump(-idle));
        run.machine.sleep(idle);
    }
    assert_eq!(run.clock.reason(), &Reason::Abandoned(IncidentKind::RepeatedFaults));
}

#[test]
fn a_counter_that_stands_still_is_found_by_asking() {
    let mut run = Run::new();
    run.plant_on_all(CounterFault::Stuck);
    run.machine.sleep(SECOND);
    run.read_and_hold_to_uncertainty();
    run.read_every(MILLISECOND, 20 * MILLISECOND);
    assert_eq!((run.clock.source(), run.read().1), (Source::System, 0));
}

#[test]
fn time_does_not_go_back_with_a_system_clock_that_reads_the_same_faulty_counter() {
    let mut run = Run::new();
    run.read();
    run.plant_on_all(run.jump(-SECOND));
    run.machine.reference_offset.set(-SECOND);
    run.read_every(MILLISECOND, 5 * MILLISECOND);
    assert!(matches!(run.clock.reason(), Reason::Abandoned(IncidentKind::SystemClockWentBack { .. })));
    assert_eq!(run.largest_step_back, 0);
}

#[test]
fn whatever_the_faults_every_reading_keeps_to_the_stated_bounds() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut run = Run::started([USUAL_HZ, 25e6][random.usize(..2)], 1 << 45, seed);
        let bound = units::saturating_nanos(run.uncertainty().unwrap().unnoticed_fault);
        let mut any_time = |most_bits: u32| random.i64(0..1 << 40) >> random.u32(40 - most_bits..40);
        for _ in 0..12 {
            // Beyond a window, a step back can hide a long sleep, just as a counter that stands still does.
            run.read();
            let (size, choice) = (any_time(36), any_time(40) as usize);
            let faults = [
                run.jump(size),
                run.jump(-size),
                CounterFault::Reset,
                CounterFault::Drift { ppm: (size % 40_000 - 20_000) as f64 },
            ];
            let cpus = if seed % 4 == 0 { 1..=2 } else { 0..=CPUS - 1 };
            run.plant(cpus, faults[choice % faults.len()]);
            for _ in 0..40 {
                run.machine.cpu.set((any_time(40) % CPUS as i64) as CpuId);
                if any_time(40) % 3 == 0 {
                    run.read_and_hold_to_uncertainty()
                } else {
                    _ = run.read()
                }
                run.machine.sleep(any_time(19));
            }
            run.machine.sleep(any_time(34));
        }
        assert!(run.largest_step_back <= bound, "seed {seed}: back by {}", run.largest_step_back);
        assert!(run.largest_error <= bound, "seed {seed}: off by {}", run.largest_error);
    }
}

#[test]
fn a_read_allocates_nothing_whatever_it_finds() {
    let mut run = Run::new();
    let faults = [CounterFault::Drift { ppm: 1e4 }, CounterFault::Reset, run.jump(SECOND)];
    let counted = allocation_counter::measure(|| {
        for (count, fault) in (0..40).zip(faults.into_iter().cycle()) {
            run.plant_on_all(fault);
            // The later ones come too quickly.
            run.read_every(
                if count < 20 { 10 * SECOND } else { SECOND / 100 },
                if count < 20 { MINUTE } else { SECOND },
            );
        }
    });
    assert_eq!((counted.count_total, run.clock.source()), (0, Source::System));
}

#[test]
fn ticks_from_before_and_after_faults_convert_to_the_right_times() {
    let run = Run::new();
    let counter = &run.clock.0.counter;
    let mut readings = Vec::new();
    for fault in [run.jump(0), run.jump(5 * SECOND), CounterFault::Reset, CounterFault::Drift { ppm: 1e4 }] {
        run.plant_on_all(fault);
        for _ in 0..10 {
            run.machine.sleep(600 * MICROSECOND);
            let ticks = counter.try_ticks(&run.machine).unwrap_or_else(|| counter.ticks_slowly(&run.machine));
            readings.push((ticks, run.machine.now.get()));
        }
    }
    for (ticks, time) in readings {
        assert!((counter.time_of_ticks(ticks, &run.machine) - time).abs() < 11 * MICROSECOND);
    }
}

#[test]
fn a_clock_that_is_read_before_its_check_ends_moves_to_the_counter_without_a_step_back() {
    for seed in 0..50 {
        let mut run = Run::unstarted(USUAL_HZ, 1 << 40, seed);
        assert_eq!(
            (run.read().1, run.clock.source(), run.clock.reason()),
            (0, Source::System, &Reason::Checking)
        );
        run.pass_check();
        run.read_every(1, 100);
        assert_eq!((run.clock.source(), run.largest_step_back), (Source::Counter, 0));
    }
}
