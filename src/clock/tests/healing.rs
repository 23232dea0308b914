//! Faults of a simulated counter: each is corrected for, and named.

use super::machine::{CPUS, Run, USUAL_HZ};
use super::*;
use crate::clock::timeline::WINDOW;
use crate::counter::units::{HOUR, MICROSECOND, MINUTE, SECOND, Ticks};

fn is_near(found: i64, wanted: i64, share: f64) -> bool {
    (found as f64 / wanted as f64 - 1.0).abs() <= share
}

/// Each case with each kind of clock.
fn on_both<T: Copy>(cases: impl IntoIterator<Item = T>) -> impl Iterator<Item = (T, Run)> {
    cases.into_iter().flat_map(|case| Run::both().map(|run| (case, run)))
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
        for mut run in [Run::unaided(hz, value, seed).checked(), Run::unaided(hz, value, seed)] {
            run.machine.preemption.set((2_000, 5 * MILLISECOND));
            for interval in [100, HOUR, 20 * MICROSECOND, MILLISECOND, 3 * SECOND, 10 * HOUR] {
                run.read_busily_everywhere(50 * MILLISECOND);
                run.read_every(interval, 300 * interval);
                run.read_and_hold_to_uncertainty();
            }
            assert_eq!((run.incidents(), run.largest_step_back), (vec![], 0), "{hz} Hz");
            assert!(run.largest_error < MICROSECOND, "{hz} Hz: {}", run.largest_error);
            run.machine.preemption.set((1, 0));
            run.assert_recovered();
            let found = run.calibration();
            assert!(found.error_ppb() < 0.01 && (found.hz() / hz - 1.0).abs() < 1e-11, "{found:?}");
        }
    }
}

#[test]
fn a_sleep_across_a_jump_is_timed_rightly_and_the_jump_is_told() {
    for (size, mut run) in on_both([
        5 * SECOND,
        -3 * SECOND,
        400 * HOUR,
        -20 * MILLISECOND,
        700 * MICROSECOND,
        -10 * MICROSECOND,
    ]) {
        assert!(run.error_over_sleep(50 * MILLISECOND, |run| run.plant_on_all(run.jump(size))) < MICROSECOND);
        run.assert_recovered();
        let found = run.incidents();
        assert!(
            matches!(found[..], [IncidentKind::Jump { nanos }] if is_near(nanos, size, 0.02)),
            "{found:?}"
        );
        assert_eq!(run.largest_step_back, 0);
    }
}

#[test]
fn a_sleep_across_a_restart_is_timed_rightly_each_time() {
    for mut run in Run::both() {
        for count in 1..=3 {
            assert!(
                run.error_over_sleep(50 * MILLISECOND, |run| run.plant_on_all(CounterFault::Reset))
                    < MICROSECOND
            );
            run.assert_recovered();
            assert_eq!((run.incidents(), run.largest_step_back), (vec![IncidentKind::Restart; count], 0));
        }
    }
}

#[test]
fn a_change_of_rate_is_followed_and_told_as_one() {
    for (ppm, mut run) in on_both([10_000, -10_000, 1_000_000, -500_000, 300, -20]) {
        run.read_busily(200 * MILLISECOND);
        let drift = CounterFault::Drift { ppm: ppm as f64 };
        assert!(run.error_over_sleep(50 * MILLISECOND, |run| run.plant_on_all(drift)) < MICROSECOND);
        run.read_busily(300 * MILLISECOND);
        assert!(run.error_over_sleep(50 * MILLISECOND, |_| ()) < MICROSECOND);
        run.assert_recovered();
        let found = run.incidents();
        let is_told =
            matches!(found[..], [IncidentKind::RateChange { ppb }] if is_near(ppb, ppm * 1000, 0.2));
        assert!(is_told && run.largest_step_back == 0, "{ppm} ppm: {found:?}");
        let (stated, true_hz) = (run.calibration(), USUAL_HZ * (1.0 + ppm as f64 / 1e6));
        assert!((stated.hz() / true_hz - 1.0).abs() * 1e9 <= stated.error_ppb(), "{stated:?}");
    }
}

#[test]
fn health_alone_finds_and_names_a_change_of_rate() {
    for run in Run::both() {
        run.machine.sleep(7 * MILLISECOND);
        run.plant_on_all(CounterFault::Drift { ppm: 20_000.0 });
        run.machine.sleep(50 * MILLISECOND);
        assert_eq!(run.health().to_string(), "counter: 1 incident; the counter's rate rose by 2%");
    }
}

#[test]
fn suspends_are_left_out_whatever_the_counter_does_and_never_end_its_use() {
    for mut run in Run::both() {
        let faults = [run.jump(HOUR), CounterFault::Reset, run.jump(0)];
        for (count, fault) in (1..=30).zip(faults.into_iter().cycle()) {
            let suspend = |run: &Run| {
                run.machine.suspended.update(|total| total + HOUR);
                run.plant_on_all(fault);
            };
            assert!(run.error_over_sleep(50 * MILLISECOND, suspend) < MICROSECOND);
            let health = run.health();
            let is_suspend = |found: &Incident| matches!(found.kind, IncidentKind::Suspend { duration } if is_near(duration.as_nanos() as i64, HOUR, 1e-9));
            assert!(health.incident_count == count && health.incidents.iter().all(is_suspend), "{health}");
            assert!(health.incidents.len() <= 16);
        }
        run.assert_recovered();
    }
}

#[test]
fn a_cpu_that_falls_out_of_step_ends_the_use_of_the_counter() {
    let jumps = [5 * SECOND, -5 * SECOND, 300 * MICROSECOND, -300 * MICROSECOND, 8 * MICROSECOND];
    for (fault, mut run) in
        on_both(jumps.map(|size| Run::usual().jump(size)).into_iter().chain([CounterFault::Reset]))
    {
        run.plant(2..=2, fault);
        for cpu in [2, 0].repeat(3) {
            run.machine.cpu.set(cpu);
            run.read_busily(2 * MILLISECOND);
        }
        let is_told =
            matches!(run.reason(), Reason::Abandoned(IncidentKind::CpusOutOfStep { cpus: [0, 2], .. }));
        assert!(is_told, "{fault:?}: {}", run.health());
        assert_eq!((run.health().source, run.uncertainty(), run.read().1), (Source::System, None, 0));
        assert!(
            run.largest_step_back == 0 && run.largest_error < MICROSECOND,
            "{fault:?}: {}",
            run.largest_error
        );
    }
}

#[test]
fn a_jump_that_all_cpus_show_and_then_undo_is_not_blamed_on_one() {
    for mut run in Run::both() {
        for (size, cpus) in [(SECOND, [0, 1]), (-SECOND, [1, 0])] {
            run.plant_on_all(run.jump(size));
            for cpu in cpus {
                run.machine.cpu.set(cpu);
                run.read_busily(5 * MILLISECOND);
            }
        }
        run.assert_recovered();
    }
}

#[test]
fn a_cpu_that_drifts_or_a_counter_that_stops_when_idle_is_left() {
    for mut run in Run::both() {
        run.plant(1..=1, CounterFault::Drift { ppm: 2000.0 });
        for cpu in [1, 0].repeat(5) {
            run.machine.cpu.set(cpu);
            run.read_busily(10 * MILLISECOND);
        }
        assert_eq!(run.health().source, Source::System);
    }
    for mut run in Run::both() {
        for idle in (1..=12).map(|step| step * 3 * MILLISECOND) {
            run.read_busily(4 * MILLISECOND);
            run.plant_on_all(run.jump(-idle));
            run.machine.sleep(idle);
        }
        assert_eq!(run.reason(), &Reason::Abandoned(IncidentKind::RepeatedFaults));
    }
}

#[test]
fn a_counter_that_stands_still_is_found_by_asking() {
    for mut run in Run::both() {
        run.plant_on_all(CounterFault::Stuck);
        run.machine.sleep(SECOND);
        run.read_and_hold_to_uncertainty();
        run.read_busily(5 * MILLISECOND);
        assert_eq!((run.health().source, run.read().1), (Source::System, 0));
    }
}

#[test]
fn time_does_not_go_back_with_a_system_clock_that_reads_the_same_faulty_counter() {
    for mut run in Run::both() {
        while !run.is_open() {
            run.read();
        }
        run.plant_on_all(run.jump(-SECOND));
        run.machine.system_error.set(-SECOND);
        run.read_every(MILLISECOND, 5 * MILLISECOND);
        assert_eq!(run.health().source, Source::System);
        assert!(matches!(run.reason(), Reason::Abandoned(IncidentKind::SystemClockWentBack { .. })));
        assert_eq!(run.largest_step_back, 0);
    }
}

#[test]
fn whatever_the_faults_every_reading_keeps_to_the_stated_bounds() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let run = Run::unaided([USUAL_HZ, 25e6][random.usize(..2)], 1 << 45, seed);
        let mut run = if random.bool() { run.checked() } else { run };
        let bound = units::saturating_nanos(run.uncertainty().unwrap().unnoticed_fault);
        let mut any_time = |most_bits: u32| random.i64(0..1 << 40) >> random.u32(40 - most_bits..40);
        for _ in 0..8 {
            // Beyond a window, a step back can hide a long sleep, just as a counter that stands still does.
            run.read_busily_everywhere(WINDOW / 2);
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
fn a_read_allocates_nothing_from_the_first_on_whatever_it_finds() {
    let mut run = Run::usual();
    let faults = [CounterFault::Drift { ppm: 1e4 }, CounterFault::Reset, run.jump(SECOND)];
    let counted = allocation_counter::measure(|| {
        for (count, fault) in (0..30).zip(faults.into_iter().cycle()) {
            run.read_busily(3 * MILLISECOND);
            run.plant_on_all(fault);
            // The later ones come too quickly.
            run.machine.sleep(if count < 18 { MINUTE } else { SECOND });
        }
    });
    assert_eq!((counted.count_total, run.reason()), (0, &Reason::Abandoned(IncidentKind::RepeatedFaults)));
}
