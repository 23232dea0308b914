//! Finding faults among hundreds of CPUs.

use super::*;
use crate::app::base::heat_map::{Cell, Place, Reading};

#[test]
fn each_fault_is_shown_with_its_unit_and_its_size_and_can_be_asked_about() {
    let mut scenario = Scenario::load("late-chiplet").unwrap();
    scenario.faults.extend(["9,201:offset=40us", "70:drift=20ppm"].map(|fault| fault.parse().unwrap()));
    let mut rig = Rig::new(scenario, 2 * SECOND);
    rig.shows("× 19 at fault");
    rig.press("2");
    let text = rig.text_at(120, 36);
    for (unit, size) in
        [("chiplet 3 of socket 1!", "-9"), ("core 9 of socket 0!", "+40 µs"), ("CPU 70!", "+20 ppm")]
    {
        assert!(
            text.lines().any(|line| line.starts_with(&format!("│ {unit}")) && line.contains(size)),
            "{unit} in\n{text}"
        );
    }

    rig.click("chiplet 3 of socket 1!");
    rig.press("l\n");
    rig.shows("CPU 121, on core 25, chiplet 3, socket 1");
    rig.shows("CPU 121 is at fault");
    (0..2).for_each(|_| rig.key(KeyCode::Esc));

    rig.press("\nw+++++++");
    let pairs = rig.state.pairs(Reading::Shift).unwrap();
    let Place { row, column } = rig.state.map.cursor;
    let mut worst = [row, column].map(|entry| pairs.entries[entry].cpu);
    worst.sort_by_key(|cpu| [9, 201, 70].contains(cpu));
    assert!((120..128).contains(&(worst[0] % 192)) && [9, 201, 70].contains(&worst[1]), "{worst:?}");
    rig.text();
    assert_eq!(rig.state.extent.map_stride, 1);

    // Whatever their shifts: within a chiplet, between chiplets, and between sockets.
    let latencies = rig.state.pairs(Reading::Latency).unwrap();
    for (to, least_ns) in [(121, 25.0), (100, 105.0), (0, 190.0)] {
        let Cell::Latency(ticks) = latencies.between(120, to) else { panic!("CPU {to} has no latency") };
        assert!(
            (least_ns - 1.0..1.5 * least_ns).contains(&rig.state.snapshot.nanos(ticks).unwrap()),
            "{ticks} to CPU {to}"
        );
    }
}
