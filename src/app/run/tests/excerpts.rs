//! Parts of recordings whose edges fall in or near a stall.

use std::io::Cursor;

use crate::app::run::recording::reader::Replay;
use crate::app::run::subjects::Probe;
use crate::app::run::tests::*;
use crate::counter::units::Nanos;
use crate::counter::units::{MICROSECOND, MILLISECOND, SECOND};

/// Records the plan, and gives for each part its length and its longest stall, in whole milliseconds.
fn parts<const N: usize>(faults: &str, plan: Plan, scope: Scope, parts: [[&str; 2]; N]) -> [[Nanos; 2]; N] {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut engine) = (folder.path().join("recording"), start(&machine("0-3", faults), plan, scope));
    engine.record(&path, false).unwrap();
    engine.run(|_| true).unwrap();
    assert!(engine.finish());
    parts.map(|[from, to]| {
        let replay = Replay::read(Cursor::new(std::fs::read(&path).unwrap())).unwrap();
        let header = replay.header.clone();
        let mut engine = Engine::new(Box::new(replay), header.settings, header.provenance);
        engine.keep_only(Some(from.parse().unwrap()), Some(to.parse().unwrap())).unwrap();
        let snapshot = engine.run(|_| true).unwrap();
        [snapshot.now - snapshot.since, snapshot.stalls.longest.unwrap_or(0)].map(|time| time / MILLISECOND)
    })
}

#[test]
fn a_stall_of_one_cpu_counts_only_as_far_as_it_lies_in_the_part() {
    let plan = Plan::in_windows(4 * SECOND, |length| Probe::Stalls { length, threshold: MICROSECOND });
    let asked = [["1.05s", "3s"], ["0", "1.05s"], ["1.2s", "0:00:03"], ["1s", "1.15s"]];
    assert_eq!(
        parts("1:stall=200ms@1.1s", plan, Scope::Stalls, asked),
        [[1_950, 200], [1_050, 0], [1_800, 100], [150, 50]]
    );
}

#[test]
fn so_does_a_standstill_which_is_recorded_only_at_its_end() {
    let plan = Plan::Check { duration: 6 * SECOND };
    let asked = [["1s", "3.9s"], ["4s", "5s"], ["2.5s", "3.5s"]];
    assert_eq!(
        parts("all:stall=2s@2s", plan, Scope::Everything, asked),
        [[2_900, 1_900], [1_000, 0], [1_000, 1_000]]
    );
}

#[test]
fn every_time_that_is_shown_can_be_typed_back_in() {
    use crate::app::base::show::time_in_run;
    for at in [0, 1_500 * MILLISECOND, 2_220_001 * MILLISECOND, 90_000 * SECOND] {
        assert_eq!(time_in_run(at).parse(), Ok(Moment::After(at)), "{}", time_in_run(at));
    }
    for wrong in ["37:00", "0:-1:00", "-5s", "1:2:3:4", "2026-13-01T00:00:00Z"] {
        assert!(wrong.parse::<Moment>().is_err(), "{wrong}");
    }
}
