//! A running clock on real CPUs, whose counter values are altered.

use std::cell::RefCell;

use super::*;
use crate::clock::hardware::CpuReading;
use crate::counter::cpu_set::CpuId;
use crate::counter::probe::injector::CounterFault;
use crate::counter::probe::injector::FaultInjector;
use crate::counter::units::MILLISECOND;

/// The real machine, with a fault on one CPU or on all.
struct Planted {
    injector: RefCell<FaultInjector>,
    only_on: Option<CpuId>,
}

impl Hardware for &Planted {
    fn prepare(self) {
        RealHardware.prepare();
    }

    fn counter(self) -> CpuReading {
        let healthy = RealHardware.counter();
        let is_affected = self.only_on.is_none() || self.only_on == affinity::current();
        let ticks = if is_affected { self.injector.borrow_mut().apply(healthy.ticks) } else { healthy.ticks };
        CpuReading { ticks, ..healthy }
    }

    fn system(self, clock: SystemClock) -> Nanos {
        RealHardware.system(clock)
    }
}

/// Reads for `duration`, and holds each reading to the bound on steps back and on errors.
fn read_without_pause(clock: &Clock, machine: &Planted, duration: Nanos, bound: Nanos) {
    let (end, mut latest) = (monotonic() + duration, 0);
    loop {
        let (before, now, after) = (monotonic(), clock.now_on(machine).0, monotonic());
        assert!(
            latest - now <= bound && (before - bound..=after + bound).contains(&now),
            "{before} {now} {latest}"
        );
        latest = now;
        if after > end {
            return;
        }
    }
}

#[test]
fn a_sleep_across_a_leap_a_restart_or_a_change_of_rate_is_timed_rightly_by_every_clone() {
    let hz = on_counter().calibration().unwrap().hz();
    let leap = CounterFault::Offset((5.0 * hz) as i64);
    for (fault, told) in [
        (leap, "jumped ahead by 5 s"),
        (CounterFault::Reset, "restarted"),
        (CounterFault::Drift { ppm: 1e4 }, "rate rose"),
    ] {
        let clock = on_counter();
        let bound = units::saturating_nanos(clock.uncertainty().unwrap().unnoticed_fault);
        let injector = FaultInjector::new(counter::read(), [((0.02 * hz) as i64, fault)]);
        let machine = || Planted { injector: injector.clone().into(), only_on: None };
        let time_sleep = |clock: Clock, machine: Planted| {
            let (earliest, start, latest_start) = (monotonic(), clock.now_on(&machine), monotonic());
            thread::sleep(Duration::from_millis(50));
            let (earliest_end, end, latest) = (monotonic(), clock.now_on(&machine), monotonic());
            let possible =
                earliest_end - latest_start - 2 * MILLISECOND..=latest - earliest + 2 * MILLISECOND;
            assert!(possible.contains(&(end.0 - start.0)), "{fault:?}: {:?}", end - start);
            read_without_pause(&clock, &machine, 20 * MILLISECOND, bound);
        };
        thread::scope(|scope| {
            scope.spawn(|| time_sleep(clock.clone(), machine()));
            scope.spawn(|| time_sleep(clock.clone(), machine()));
        });

        let machine = machine();
        let (before, now, after) = (monotonic(), clock.now_on(&machine).0, monotonic());
        let stated = clock.shared().counter.uncertainty(&machine).unwrap().from_reference;
        // The stated figure knows nothing of the unchecked CPUs, or of an emulator's coarse steps.
        assert!(
            units::duration((before - now).max(now - after)) <= stated + Duration::from_micros(2),
            "{fault:?}"
        );
        let health = clock.health_on(&machine);
        assert!(health.source == Source::Counter && health.to_string().contains(told), "{health}");
    }
}

#[test]
fn a_real_cpu_that_falls_out_of_step_ends_the_use_of_the_counter() {
    let Some(cpus) = two_cpus() else { return };
    let clock = on_counter();
    if RealHardware.counter().cpu == crate::counter::sys::cpu_reading::UNKNOWN_CPU {
        return say_skipped("this machine does not tell a thread its CPU");
    }
    let bound = units::saturating_nanos(clock.uncertainty().unwrap().unnoticed_fault);
    let hopping = || {
        let injector = FaultInjector::new(counter::read(), [(0, CounterFault::Offset(SHIFT))]);
        let machine = Planted { injector: injector.into(), only_on: Some(cpus[1]) };
        for cpu in cpus.repeat(10) {
            assert!(affinity::pin(cpu));
            read_without_pause(&clock, &machine, 3 * MILLISECOND, bound);
            // On a busy machine, reads may be too few for the counter to be compared.
            clock.health_on(&machine);
        }
    };
    thread::scope(|scope| scope.spawn(hopping).join().unwrap());
    let reason = clock.reason();
    assert!(
        matches!(reason, Reason::Abandoned(IncidentKind::CpusOutOfStep { cpus: found, .. }) if *found == cpus)
    );
    assert_eq!((clock.source(), clock.calibration(), clock.recalibrate()), (Source::System, None, Ok(())));
}

#[test]
fn threads_that_renew_windows_in_turn_never_see_their_time_go_back() {
    let clock = on_counter();
    let read_for_a_while = || {
        affinity::pin(affinity::current().unwrap());
        let (end, mut latest) = (monotonic() + 100 * MILLISECOND, clock.now_ordered());
        while latest.0 < end {
            let now = clock.now_ordered();
            assert!(std::mem::replace(&mut latest, now) <= now);
        }
    };
    thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(read_for_a_while)));
    assert_eq!(clock.health().to_string(), "counter: no incident seen");
}

#[test]
fn the_child_of_a_fork_has_the_time_even_if_the_parent_was_comparing_or_had_an_upkeep() {
    let clock = on_counter();
    let _upkeep = Upkeep::new(Duration::MAX).start().unwrap();
    let has_the_time = || {
        thread::sleep(Duration::from_millis(3));
        let (before, readings) = (monotonic(), [clock.now(), Instant::recent()]);
        let present = before - MILLISECOND..monotonic() + MILLISECOND;
        readings.iter().all(|now| present.contains(&now.0))
            && clock.health().source == Source::System
            && clock.reason().to_string().contains("fork")
    };
    let in_child = clock
        .shared()
        .counter
        .with_comparer(RealHardware, |_| crate::counter::sys::process::holds_in_child(has_the_time));
    assert_eq!((in_child, clock.source()), (Some(true), Source::Counter));
}
