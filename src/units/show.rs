//! Numbers as people read them.

use super::{DAY, HOUR, MINUTE, YEAR};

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

/// As [`number`], with a sign either way.
#[cfg(feature = "app")]
pub fn signed(value: f64) -> String {
    format!("{}{}", if value > 0.0 { "+" } else { "" }, number(value))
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

/// From this time of a run on, three digits no longer say when something happened.
#[cfg(feature = "app")]
pub const LATE_IN_A_RUN: super::Nanos = 100 * super::SECOND;

/// A time since the start of a run: `1.5 s` at first, and later `0:37:00.250`. Both can be typed back in.
#[cfg(feature = "app")]
pub fn time_in_run(at: super::Nanos) -> String {
    if at < LATE_IN_A_RUN {
        return time(at as f64);
    }
    let (seconds, milliseconds) = (at / super::SECOND, at / super::MILLISECOND % 1_000);
    format!("{}:{:02}:{:02}.{milliseconds:03}", seconds / 3_600, seconds / 60 % 60, seconds % 60)
}

/// As [`time`], rounded away from zero so that a bound stays a bound.
pub fn bound(nanos: f64) -> String {
    with_size_rounded(nanos, |digits| (digits - ALREADY_ROUND).ceil())
}

/// As [`time`], never rounded down.
#[cfg(feature = "app")]
pub fn at_most(nanos: f64) -> String {
    if nanos >= 0.0 { bound(nanos) } else { towards_zero(nanos) }
}

/// As [`time`], never rounded up.
#[cfg(feature = "app")]
pub fn at_least(nanos: f64) -> String {
    if nanos <= 0.0 { bound(nanos) } else { towards_zero(nanos) }
}

#[cfg(feature = "app")]
fn towards_zero(nanos: f64) -> String {
    with_size_rounded(nanos, |digits| (digits + ALREADY_ROUND).floor())
}

/// A margin that keeps a figure which is already round from changing.
const ALREADY_ROUND: f64 = 1e-10;

/// `round` is given the three digits that are shown, and a fraction.
fn with_size_rounded(nanos: f64, round: fn(f64) -> f64) -> String {
    let (size, _) = time_unit(nanos);
    let last_digit = size * 10_f64.powf((nanos.abs() / size).max(1e-3).log10().floor() - 2.0);
    time(round(nanos.abs() / last_digit).max(0.0).copysign(nanos) * last_digit)
}

/// A count in little room: `950`, `40 k`, `3.1 M`.
#[cfg(feature = "app")]
pub fn count(count: u64) -> String {
    match count {
        0..10_000 => grouped(count),
        10_000..999_500 => format!("{} k", number(count as f64 / 1e3)),
        999_500..999_500_000 => format!("{} M", number(count as f64 / 1e6)),
        _ => format!("{} G", number(count as f64 / 1e9)),
    }
}

/// `1 read` or `1,204 reads`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// A frequency to the hertz: `1,995,311,785 Hz`.
#[cfg(feature = "app")]
pub fn hertz(hz: f64) -> String {
    format!("{} Hz", grouped(hz.round() as i64))
}

/// A frequency in little room: `2.6 GHz`, `24 MHz`.
pub fn frequency(hz: f64) -> String {
    let (size, unit) = [(1e9, "GHz"), (1e6, "MHz"), (1e3, "kHz")]
        .into_iter()
        .find(|unit| hz >= unit.0)
        .unwrap_or((1.0, "Hz"));
    format!("{} {unit}", number(hz / size))
}

/// As [`rate`], with a sign either way.
#[cfg(feature = "app")]
pub fn signed_rate(ppm: f64) -> String {
    format!("{}{}", if ppm > 0.0 { "+" } else { "" }, rate(ppm))
}

/// A rate error given in parts per million, in the unit that suits it.
pub fn rate(ppm: f64) -> String {
    match ppm.abs() {
        ..0.9995 => format!("{} ppb", number(ppm * 1e3)),
        ..1e4 => format!("{} ppm", number(ppm)),
        _ => format!("{}%", number(ppm / 1e4)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_times() {
        assert_eq!(grouped(-1_234_567), "-1,234,567");
        assert_eq!(
            [0.0, 0.0123, 1.154, 55.14, 99.96, 1204.4].map(number),
            ["0", "0.0123", "1.15", "55.1", "100", "1,204"]
        );
        assert_eq!(
            [55.1, 999.6, -1.6e9, 1.8e12, 1.263e14].map(time),
            ["55.1 ns", "1 µs", "-1.6 s", "30 min", "35.1 h"]
        );
    }

    #[test]
    fn a_bound_never_shrinks() {
        assert_eq!([55.11, 1000.0, 1001.0, -120.2].map(bound), ["55.2 ns", "1 µs", "1.01 µs", "-121 ns"]);
    }
}
