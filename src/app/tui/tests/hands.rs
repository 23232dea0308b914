//! Clicks, the wheel, the bell and a replay's timeline.

use super::*;
use crate::app::tui::state::timeline::Timeline;
use crate::app::tui::state::{Action, Screen};

#[test]
fn tabs_rows_and_footer_keys_can_be_clicked() {
    let mut rig = Rig::new(script::classroom(), SECOND);
    rig.click("6 Cost");
    assert_eq!(rig.state.screen, Screen::Cost);
    rig.click("rdtscp");
    assert_eq!(rig.state.clock.to_string(), "rdtscp");
    rig.click("rdtscp");
    rig.shows("clock_getres");
    rig.click("5 Conv");
    rig.click("→ modulus");
    rig.shows("--modulus 30s");
    rig.click("←→");
    rig.click("←→");
    rig.shows("--modulus 5s");
    rig.click("explain");
    rig.shows("Conversion, explained");
    rig.click("PASS");
    assert!(rig.state.overlay.is_none());
}

#[test]
fn an_event_opens_with_its_cpu_its_size_and_its_finding() {
    let mut scenario = script::classroom();
    scenario.faults.push("2:offset=20us@1s".parse().unwrap());
    let mut rig = Rig::new(scenario, 3 * SECOND);
    rig.press("0");
    (0..2).for_each(|_| rig.click("CPU 2 jumped ahead by 20 µs  "));
    for part in ["Event: counter-jump", "Where  CPU 2", "Size   20 µs", "Advice"] {
        rig.shows(part);
    }
}

#[test]
fn the_bell_rings_each_time_the_verdict_worsens() {
    let mut rig = Rig::new(script::classroom(), 0);
    let rings = ["", "fo", "", "x", "o"].map(|keys| {
        rig.press(keys);
        rig.wait(SECOND)
    });
    assert_eq!(rings, [false, true, false, false, true]);
}

#[test]
fn a_replay_goes_from_event_to_event_and_no_further() {
    let mut rig = Rig::new(script::classroom(), 4 * SECOND);
    rig.state.timeline = Some(Timeline { length: 9 * SECOND, events: vec![SECOND, 2 * SECOND, 6 * SECOND] });
    let stop = |rig: &mut Rig, action| match rig.state.apply(action).last() {
        Some(Effect::Control(Control::SeekTo(time))) => Some(time / SECOND),
        _ => None,
    };
    assert_eq!(
        [Action::PreviousEvent, Action::NextEvent].map(|action| stop(&mut rig, action)),
        [Some(2), Some(6)]
    );
    rig.wait(3 * SECOND);
    assert_eq!(stop(&mut rig, Action::NextEvent), None);
    rig.shows("There is no later event.");
}
