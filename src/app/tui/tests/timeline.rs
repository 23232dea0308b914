//! Finding one's way through time: to an event, by zoom, and in a replay.

use std::sync::{Arc, mpsc};

use super::*;
use crate::Clock;
use crate::app::run::tests::{Verdict, machine, start_check};
use crate::app::tui::driver::Driver;
use crate::app::tui::state::{Action, Screen};
use crate::metrics::{self, Metrics};

const BLIP: &str = "all:stall=100ms/900ms 2:offset=20us@3s 2:offset=-20us@4s";

#[test]
fn one_key_leads_from_any_screen_to_the_worst_event_with_its_time_cpu_and_size() {
    let mut rig = Rig::new(machine("0-3", BLIP), 20 * SECOND);
    rig.shows("w worst event");
    rig.press("6w");
    assert_eq!(rig.state.screen, Screen::Watch);
    for part in ["CPU 2 jumped ahead by 20 µs", "At 3", "20 µs┤", "Timeline: 5"] {
        rig.shows(part);
    }
    rig.press("a");
    rig.shows("Timeline: all");
}

#[test]
fn the_keys_go_through_every_event_in_the_order_of_time_and_no_further() {
    let mut rig = Rig::new(machine("0-3", BLIP), 6 * SECOND);
    let times: Vec<_> =
        crate::app::timeline::events::in_order(&rig.state.snapshot).iter().map(|event| event.at).collect();
    assert!(times.len() > 3);
    for &at in &times {
        rig.press("n");
        assert_eq!(rig.state.time.cursor, Some(at));
    }
    rig.press("n");
    rig.shows("There is no later event.");
    rig.press(&"b".repeat(times.len()));
    rig.shows("There is no earlier event.");
    assert_eq!(rig.state.time.cursor, Some(times[0]));
}

#[test]
fn the_wheel_zooms_every_chart_over_time_and_they_share_the_window() {
    let mut rig = Rig::new(script::classroom(), 8 * SECOND);
    for screen in ["2", "3", "9", "0"] {
        rig.press(screen);
        rig.text();
        let (field, whole) = rig.state.extent.time_fields[0];
        rig.state.apply(rig.state.extent.wheel_at(field.as_position(), -1));
        rig.press("3");
        rig.text();
        let zoomed = rig.state.extent.time_fields[0].1;
        assert!(zoomed.length() == whole.length() / 4 && zoomed.from < SECOND, "{zoomed:?} on {screen}");
        rig.state.apply(Action::ShowWholeRun);
    }
}

#[test]
fn a_shift_under_the_floor_shows_in_the_estimate() {
    let mut rig = Rig::new(machine("0-1", "1:offset=15ns"), 4 * SECOND);
    rig.press("2");
    ["PASS", "estimate +15", "proof", "+40 ns┤"].into_iter().for_each(|part| rig.shows(part));
    rig.press("z");
    assert!(!rig.text().contains("+40 ns┤"));
    rig.press("\nz");
    rig.shows("CPU 1 minus CPU 0 is about +15");
}

#[test]
fn a_replay_opens_on_the_whole_and_a_seek_gives_what_reading_from_the_start_does() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("recording");
    let mut engine = start_check(&Scenario { duration: 20 * SECOND, ..machine("0-31", "2:offset=20us@19s") });
    engine.record(&path, false).unwrap();
    engine.run(|_| true).unwrap();
    assert!(engine.finish());
    let replay = || {
        Engine::start(&Origin::Replay(path.clone()), Plan::Explore, Settings::new(Scope::Everything)).unwrap()
    };

    let mut rig = Rig { state: State::new(replay().snapshot()), engine: replay() };
    rig.shows("READING");
    let (wake, woken) = mpsc::channel();
    let metrics = Arc::new(Metrics::with(metrics::Settings::default(), Clock::system()));
    let driver = Driver::start(replay(), metrics, move || _ = wake.send(())).unwrap();
    let wait_for = |rig: &mut Rig, is_there: &dyn Fn(&State) -> bool| {
        while !is_there(&rig.state) {
            woken.recv_timeout(std::time::Duration::from_secs(120)).expect("the replay has stopped short");
            driver.take_update().into_iter().for_each(|update| _ = rig.state.receive(update));
        }
    };
    wait_for(&mut rig, &|state| state.has_ended);
    rig.shows("FAIL in all 20 s");

    let goal = 17 * SECOND;
    while rig.engine.due().unwrap().is_some_and(|due| due <= goal) {
        rig.engine.step();
    }
    let expected = rig.engine.snapshot();
    [Control::Pause(true), Control::SeekTo(goal)].into_iter().for_each(|control| driver.send(control));
    wait_for(&mut rig, &|state| state.snapshot == expected);
    rig.shows("PASS");
    rig.shows("FAIL in all 20 s");
    assert_eq!(driver.stop().unwrap().snapshot().verdict, Verdict::Fail);
}
