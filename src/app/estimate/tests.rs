//! The estimate on simulated machines: how near it comes, how it follows a change, and where it errs.

use super::figures::Estimate;
use super::report;
use crate::app::report::Report;
use crate::app::run::simulator::scenario::Scenario;
use crate::app::run::snapshot::Snapshot;
use crate::app::run::tests::{Verdict, check, machine, rounds};
use crate::app::timeline::window::Window;
use crate::counter::cpu_set::CpuId;
use crate::counter::units::{MILLISECOND, SECOND};

fn in_nanos(snapshot: &Snapshot, cpu: CpuId) -> Estimate {
    report::in_nanos(snapshot, report::of_cpu(snapshot, cpu).unwrap()).unwrap()
}

#[test]
fn a_shift_under_the_floor_is_found_within_its_error_and_still_passes() {
    let (mut estimates, mut misses) = (0, 0);
    for seed in rounds(60) {
        let (planted, cpus) =
            ([5, 15, -30][seed as usize % 3], ["0-1", "0-2", "0-3", "0-7"][seed as usize % 4]);
        let snapshot =
            check(&Scenario { seed, duration: SECOND, ..machine(cpus, &format!("1:offset={planted}ns")) });
        assert_eq!(snapshot.verdict, Verdict::Pass);
        for cpu in snapshot.coverage.tested.iter().skip(1) {
            let Estimate { shift, error } = in_nanos(&snapshot, cpu);
            let miss = (shift - if cpu == 1 { f64::from(planted) } else { 0.0 }).abs();
            assert!(miss < 2.0 && error < 2.5, "seed {seed}, CPU {cpu}: {shift} ±{error}");
            (estimates, misses) = (estimates + 1, misses + usize::from(miss > error));
        }
    }
    assert!(misses <= 1 + estimates / 10, "{misses} of {estimates} lie beyond their errors");
}

#[test]
fn unequal_paths_look_like_a_shift_of_half_their_difference_and_decide_nothing() {
    let scenario =
        Scenario::parse("title = 't'\ncpus = '0-1'\nhz = '2GHz'\npath_asymmetry = '30ns'").unwrap();
    let snapshot = check(&scenario);
    let Estimate { shift, error } = in_nanos(&snapshot, 1);
    assert!((shift + 15.0).abs() < 1.0 && error < 1.0, "{shift} ±{error}");
    assert_eq!(snapshot.verdict, Verdict::Pass);
    assert!(snapshot.shifts.of_cpu(1).unwrap().interval.unwrap().contains(0));
    let line = Report::of(&snapshot).shift.unwrap().estimate_line().unwrap();
    assert!(line.contains(report::ASSUMPTION) && line.contains("no proof"), "{line}");
}

#[test]
fn a_socket_under_the_floor_stands_apart_as_one() {
    let snapshot =
        check(&Scenario { sockets: 2, duration: 3 * SECOND, ..machine("0-31", "16-31:offset=40ns") });
    assert_eq!(snapshot.verdict, Verdict::Pass);
    for cpu in 1..32 {
        let shift = in_nanos(&snapshot, cpu).shift;
        assert!((shift - if cpu < 16 { 0.0 } else { 40.0 }).abs() < 4.0, "CPU {cpu}: {shift}");
    }
}

#[test]
fn the_present_estimate_follows_a_small_step() {
    let snapshot = check(&Scenario { duration: 3 * SECOND, ..machine("0-1", "1:offset=15ns@2500ms") });
    assert!((in_nanos(&snapshot, 1).shift - 15.0).abs() < 2.0, "{:?}", in_nanos(&snapshot, 1));
}

#[test]
fn a_blip_shows_on_its_own_cpu_and_on_no_other() {
    for faulty in [0, 5] {
        let faults = format!("{faulty}:offset=20us@1s {faulty}:offset=-20us@2s");
        let snapshot = check(&Scenario { duration: 3 * SECOND, ..machine("0-7", &faults) });
        let window = Window { from: 0, until: 3 * SECOND };
        for cpu in (0..8).filter(|&cpu| cpu != 3) {
            let line = snapshot.estimates.over_time(3, cpu, window, 50.0).concat();
            let raised: Vec<_> = line.iter().filter(|point| point.y.abs() > 100.0).collect();
            assert_eq!(raised.is_empty(), cpu != faulty, "CPU {cpu}: {raised:?}");
            let during = (SECOND as f64)..(2_100 * MILLISECOND) as f64;
            assert!(
                raised.iter().all(|point| during.contains(&point.x) && (point.y - 40e3).abs() < 100.0),
                "{raised:?}"
            );
        }
    }
}

#[test]
fn a_socket_that_drifts_does_not_blur_the_other() {
    let snapshot = check(&Scenario::load("drifting-socket").unwrap());
    for cpu in 1..8 {
        let Estimate { shift, error } = in_nanos(&snapshot, cpu);
        assert!(shift.abs() < 3.0 && error < 5.0, "CPU {cpu}: {shift} ±{error}");
    }
}
