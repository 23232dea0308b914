//! Each kind of fault shows in its lane, and no event is lost among the stalls.

use super::window::TimeScale;
use super::{chart, events};
use crate::app::base::tick_unit::TickUnit;
use crate::app::run::simulator::scenario::Scenario;
use crate::app::run::tests::{FindingId, Severity, check, machine};
use crate::counter::units::{MILLISECOND, SECOND};

#[test]
fn a_fault_moves_its_own_lanes_and_leaves_the_others_flat() {
    for (faults, moving, reading) in [
        ("", &[][..], None),
        ("1:offset=20us@2s", &["Shift", "Rate error"], Some("20 µs")),
        ("all:offset=1ms@2s", &["Rate error"], None),
        ("all:wall-step=2s@2s", &["Wall offset"], Some("+2 s")),
        ("all:stall=300ms@2s", &["Worst stall"], None),
        ("1:timer-late=15ms", &["Timer delay"], None),
    ] {
        let snapshot = check(&Scenario {
            duration: 4 * SECOND,
            clocksource: "kvm-clock".into(),
            ..machine("0-3", faults)
        });
        let (window, unit) = (events::whole_run(&snapshot), TickUnit::time(snapshot.nanos(1)));
        let mut lanes =
            chart::lanes(&snapshot, TimeScale { window, unit, zooms_to_estimate: false }, 3 * SECOND);
        assert!(lanes.len() == 5);
        lanes.retain(|lane| !lane.is_flat);
        assert_eq!(Vec::from_iter(lanes.iter().map(|lane| lane.name)), moving, "{faults}");
        assert!(reading.is_none() || lanes[0].reading.as_deref() == reading, "{:?}", lanes[0].reading);
    }
}

#[test]
fn every_stall_is_an_event_and_an_early_fault_still_comes_first() {
    let faults = "all:stall=100ms/400ms 1:offset=20us@3s 1:offset=-20us@4s";
    let snapshot = check(&Scenario { duration: 60 * SECOND, ..machine("0-1", faults) });
    let all = events::in_order(&snapshot);
    let stalls = all.iter().filter(|event| event.id == Some(FindingId::Stall)).count() as u64;
    assert!(
        stalls > 100 && stalls == snapshot.stalls.long.count,
        "{stalls} of {}",
        snapshot.stalls.long.count
    );
    let worst = &all[events::gravest_first(&all)[0]];
    let frame = events::frame(worst, &all);
    assert_eq!(worst.severity, Severity::Fail);
    assert!(
        frame.contains(2 * SECOND) && frame.contains(5_500 * MILLISECOND) && frame.length() < 7 * SECOND,
        "{frame:?}"
    );
}
