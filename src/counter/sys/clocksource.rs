//! The kernel's clocksources, from sysfs.

use crate::counter::clocksource::Clocksource;

fn listed_in(file: &str) -> Vec<Clocksource> {
    let text = std::fs::read_to_string(format!("/sys/devices/system/clocksource/clocksource0/{file}"));
    text.unwrap_or_default().split_whitespace().map(Clocksource::from).collect()
}

/// `None` where /sys is not mounted.
pub fn current() -> Option<Clocksource> {
    listed_in("current_clocksource").pop()
}

pub fn available() -> Vec<Clocksource> {
    listed_in("available_clocksource")
}
