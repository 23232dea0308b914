//! Clicks, the wheel and the bell.

use super::*;
use crate::app::tui::state::Screen;

#[test]
fn tabs_rows_and_footer_keys_can_be_clicked() {
    let mut rig = Rig::new(script::classroom(), SECOND);
    rig.click("Cost");
    assert_eq!(rig.state.screen, Screen::Cost);
    rig.click("rdtscp");
    assert_eq!(rig.state.clock.to_string(), "rdtscp");
    rig.click("rdtscp");
    rig.shows("clock_getres");
    rig.click("Conv");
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
