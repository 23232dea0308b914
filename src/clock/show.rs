//! Numbers as people read them, for the library's one-line messages. The program adds to these.

use crate::counter::cpu_set::CpuSet;
use crate::counter::units::{DAY, HOUR, MINUTE, YEAR};

/// `1,995,311,785`.
pub fn grouped(number: impl Into<i128>) -> String {
    let number = number.into();
    let digits = number.unsigned_abs().to_string();
    let mut text = String::from(if number < 0 { "-" } else { "" });
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index) % 3 == 0 {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// Three significant digits, without trailing zeros: `1.15`, `55.1`, `1,204`.
pub fn number(value: f64) -> String {
    let size = value.abs();
    if size >= 1e15 || (size > 0.0 && size < 1e-4) || !size.is_finite() {
        return format!("{value:.1e}");
    }
    if size >= 99.95 || size == 0.0 {
        return grouped(value.round() as i64);
    }
    let decimals = (2.0 - size.log10().floor()) as usize;
    format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

fn time_unit(nanos: f64) -> (f64, &'static str) {
    let units = [
        (YEAR as f64, YEAR as f64, "y"),
        (2.0 * DAY as f64, DAY as f64, "d"),
        (HOUR as f64, HOUR as f64, "h"),
        (100e9, MINUTE as f64, "min"),
        (999.5e6, 1e9, "s"),
        (999.5e3, 1e6, "ms"),
        (999.5, 1e3, "µs"),
    ];
    let fitting = units.into_iter().find(|&(from, ..)| nanos.abs() >= from);
    fitting.map_or((1.0, "ns"), |(_, size, name)| (size, name))
}

/// Nanoseconds in the unit that suits them: `55.1 ns`, `1.2 µs`, `35.1 h`.
pub fn time(nanos: f64) -> String {
    let (size, unit) = time_unit(nanos);
    format!("{} {unit}", number(nanos / size))
}

/// As [`time`], rounded away from zero so that a bound stays a bound.
pub fn bound(nanos: f64) -> String {
    with_size_rounded(nanos, |digits| (digits - ALREADY_ROUND).ceil())
}

/// A margin that keeps a figure which is already round from changing.
pub const ALREADY_ROUND: f64 = 1e-10;

/// `round` is given the three digits that are shown, and a fraction.
pub fn with_size_rounded(nanos: f64, round: fn(f64) -> f64) -> String {
    let (size, _) = time_unit(nanos);
    let last_digit = size * 10_f64.powf((nanos.abs() / size).max(1e-3).log10().floor() - 2.0);
    time(round(nanos.abs() / last_digit).max(0.0).copysign(nanos) * last_digit)
}

/// `1 read` or `1,204 reads`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// A frequency in little room: `2.6 GHz`, `24 MHz`.
pub fn frequency(hz: f64) -> String {
    let (size, unit) = [(1e9, "GHz"), (1e6, "MHz"), (1e3, "kHz")]
        .into_iter()
        .find(|unit| hz >= unit.0)
        .unwrap_or((1.0, "Hz"));
    format!("{} {unit}", number(hz / size))
}

/// A rate error given in parts per million, in the unit that suits it.
pub fn rate(ppm: f64) -> String {
    match ppm.abs() {
        ..0.9995 => format!("{} ppb", number(ppm * 1e3)),
        ..1e4 => format!("{} ppm", number(ppm)),
        _ => format!("{}%", number(ppm / 1e4)),
    }
}

impl CpuSet {
    /// `CPU 3` or `CPUs 0-3,8`, cut short where the list would swamp a sentence.
    pub fn phrase(&self) -> String {
        const LONGEST: usize = 32;
        let list = self.to_string();
        match list.get(..LONGEST).and_then(|start| start.rsplit_once(',')) {
            Some((start, _)) => format!("CPUs {start} and more ({} in all)", self.len()),
            None if self.len() == 1 => format!("CPU {list}"),
            None => format!("CPUs {list}"),
        }
    }
}
