//! A running clock on real CPUs, whose counter values are altered.

use std::cell::RefCell;

use super::*;
use crate::clock::hardware::Suspended;
use crate::counter::cpu_set::CpuId;
use crate::counter::probe::injector::CounterFault;
use crate::counter::probe::injector::FaultInjector;
use crate::counter::units::MILLISECOND;

/// The real machine, with a fault on one CPU or on all.
struct Planted {
    injector: RefCell<FaultInjector>,
    only_on: Option<CpuId>,
}

impl Planted {
    fn altered(&self, healthy: Ticks) -> Ticks {
        let is_affected = self.only_on.is_none() || self.only_on == affinity::current();
        if is_affected { self.injector.borrow_mut().apply(healthy) } else { healthy }
    }
}

impl Hardware for &Planted {
    fn counter(self) -> Ticks {
        self.counter_after_loads()
    }

    fn counter_after_loads(self) -> Ticks {
        self.altered(counter::read_after_loads())
    }

    fn reference(self) -> Nanos {
        raw()
    }

    fn cpu(self) -> Option<CpuId> {
        RealHardware.cpu()
    }

    fn time_suspended(self) -> Suspended {
        RealHardware.time_suspended()
    }

    fn sleep(self, time: Nanos) {
        RealHardware.sleep(time);
    }
}

/// Reads for `duration`, and holds each reading to the bound on steps back and on errors.
fn read_without_pause(clock: &Clock, machine: &Planted, duration: Nanos, bound: Nanos) {
    let (end, mut latest) = (raw() + duration, 0);
    loop {
        let (before, now, after) = (raw(), clock.now_on(machine).0, raw());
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
            let (earliest, start, latest_start) = (raw(), clock.now_on(&machine), raw());
            thread::sleep(Duration::from_millis(50));
            let (earliest_end, end, latest) = (raw(), clock.now_on(&machine), raw());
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
        let (before, now, after) = (raw(), clock.now_on(&machine).0, raw());
        let stated = clock.0.counter.uncertainty(None, &machine).unwrap().from_reference;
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
    let bound = units::saturating_nanos(clock.uncertainty().unwrap().unnoticed_fault);
    let hopping = || {
        let injector = FaultInjector::new(counter::read(), [(0, CounterFault::Offset(SHIFT))]);
        let machine = Planted { injector: injector.into(), only_on: Some(cpus[1]) };
        for cpu in cpus.repeat(10) {
            assert!(affinity::pin(cpu));
            read_without_pause(&clock, &machine, 3 * MILLISECOND, bound);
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
        let (end, mut latest) = (raw() + 100 * MILLISECOND, clock.now_ordered());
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
        let (before, readings) = (raw(), [clock.now(), Instant::recent()]);
        let present = before - MILLISECOND..raw() + MILLISECOND;
        readings.iter().all(|now| present.contains(&now.0))
            && clock.health().source == Source::System
            && clock.reason().to_string().contains("fork")
    };
    // The lock is held while `diagnose` runs its argument.
    let in_child = clock
        .0
        .counter
        .diagnose(RealHardware, |_| crate::counter::sys::process::holds_in_child(has_the_time));
    assert_eq!((in_child, clock.source()), (Some(true), Source::Counter));
}
