//! A simulated machine whose time daemon slews and sets the clock.

use super::machine::Run;
use super::*;
use crate::clock::timeline::WINDOW;
use crate::counter::units::{HOUR, MICROSECOND, MINUTE, SECOND};

/// ntpd's largest slew, chronyd's, and a daily correction.
const SLEWS_PPM: [f64; 6] = [500.0, -500.0, 83_333.0, -83_333.0, 50.0, 0.0];

fn unix_nanos(time: SystemTime) -> Nanos {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_nanos() as Nanos
}

/// By each way that there is.
fn wall_times(run: &Run) -> [Nanos; 2] {
    let (shared, now) = (run.clock.shared(), run.clock.now_on(&run.machine));
    [shared.anchor_at(now, &run.machine).unix_nanos(now), unix_nanos(shared.wall_time(&run.machine))]
}

#[test]
fn under_any_slew_time_stays_in_order_and_is_the_systems_once_the_slew_is_steady() {
    for mut run in Run::both() {
        for ppm in SLEWS_PPM.repeat(3) {
            run.machine.slew(ppm);
            run.busily(WINDOW / 4, Run::read_and_hold_to_uncertainty);
            run.read_busily_everywhere(WINDOW);
            run.largest_error = 0;
            run.read_busily_everywhere(20 * MILLISECOND);
            run.assert_on_counter();
            assert!(run.largest_error < 100, "{ppm} ppm: off by {}", run.largest_error);
        }
        assert_eq!((run.largest_step_back, run.incidents()), (0, vec![]));
    }
}

#[test]
fn time_stays_in_order_when_the_slew_changes_at_any_moment_on_busy_and_idle_cpus() {
    for mut run in Run::both() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            run.machine.slew(SLEWS_PPM[random.usize(..SLEWS_PPM.len())]);
            run.read_busily(random.i64(0..2 * WINDOW));
            run.machine.cpu.set(random.u32(..4));
            run.read_busily(random.i64(0..WINDOW));
        }
        assert_eq!((run.largest_step_back, run.incidents()), (0, vec![]));
    }
}

#[test]
fn a_sleep_under_a_slew_measures_what_the_system_clock_does() {
    for mut run in Run::both() {
        for ppm in SLEWS_PPM {
            run.machine.slew(ppm);
            run.read_busily(5 * MILLISECOND);
            assert!(run.error_over_sleep(SECOND, |_| ()) < 200, "{ppm} ppm");
            // The slope from before an idle time says nothing of the slew after it.
            run.machine.sleep(MINUTE);
            run.machine.slew(-ppm);
            run.machine.sleep(WINDOW);
            run.largest_error = 0;
            run.read_busily(3 * WINDOW);
            assert!(run.largest_error < MICROSECOND, "{ppm} ppm: off by {}", run.largest_error);
        }
    }
}

#[test]
fn wall_time_goes_back_only_when_the_clock_is_set() {
    for mut run in Run::both() {
        let mut latest = 0;
        let mut read_in_order = |run: &mut Run| {
            for wall in wall_times(run) {
                assert!(std::mem::replace(&mut latest, wall) <= wall);
            }
        };
        for ppm in SLEWS_PPM {
            run.machine.slew(ppm);
            run.busily(200 * MILLISECOND, &mut read_in_order);
            for _ in 0..100 {
                run.machine.sleep(7 * MILLISECOND);
                read_in_order(&mut run);
            }
        }
        for step in [-HOUR, 3 * MICROSECOND, -300, 5 * SECOND] {
            for busy_time in [0, 12 * MILLISECOND] {
                run.machine.wall_offset.update(|offset| offset + step);
                run.machine.sleep(12 * MILLISECOND - busy_time);
                run.read_busily(busy_time);
                let wall_now = || run.machine.time() + run.machine.wall_offset.get();
                let (before, walls, after) = (wall_now(), wall_times(&run), wall_now());
                assert!(
                    walls.iter().all(|wall| (before - 50..=after + 50).contains(wall)),
                    "{step}: {before} {walls:?}"
                );
            }
        }
    }
}

#[test]
fn wall_time_from_the_counter_is_the_systems_across_the_end_of_a_second() {
    for mut run in Run::both() {
        let wall_now = |run: &Run| run.machine.time() + run.machine.wall_offset.get();
        run.machine.sleep(2 * SECOND - wall_now(&run) % SECOND - 10 * MILLISECOND);
        run.read_busily(5 * MILLISECOND);
        let first_second = wall_now(&run) / SECOND;
        run.busily(10 * MILLISECOND, &mut |run: &mut Run| {
            let (before, walls, after) = (wall_now(run), wall_times(run), wall_now(run));
            assert!(walls.iter().all(|wall| (before - 50..=after + 50).contains(wall)), "{before} {walls:?}");
        });
        run.assert_on_counter();
        assert_eq!(wall_now(&run) / SECOND, first_second + 1);
    }
}

#[test]
fn a_stamp_has_the_same_wall_time_however_late_it_is_converted() {
    for mut run in Run::both() {
        run.machine.slew(100.0);
        let stamp = Instant(run.read().0);
        for wait in [0, 3 * MINUTE, 100 * HOUR] {
            run.machine.sleep(wait);
            run.read_busily(MILLISECOND);
            let anchor = run.clock.shared().anchor_at(stamp, &run.machine);
            assert_eq!(anchor.unix_nanos(stamp), stamp.0 + run.machine.wall_offset.get());
        }
    }
}
