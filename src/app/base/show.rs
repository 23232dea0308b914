//! Numbers as people read them.

pub use crate::clock::show::*;
use crate::counter::units::{MILLISECOND, Nanos, SECOND};

/// As [`number`], with a sign either way.
pub fn signed(value: f64) -> String {
    with_sign(value, number)
}

/// As `show` writes it, with a plus before a value above zero.
pub fn with_sign(value: f64, show: impl FnOnce(f64) -> String) -> String {
    format!("{}{}", if value > 0.0 { "+" } else { "" }, show(value))
}

/// An amount of counter ticks, where their frequency is unknown: `1,200 ticks`.
pub fn ticks(ticks: i64) -> String {
    format!("{} ticks", grouped(ticks))
}

/// From this time of a run on, three digits no longer say when something happened.
pub const LATE_IN_A_RUN: Nanos = 100 * SECOND;

/// A time since the start of a run: `1.5 s` at first, and later `0:37:00.250`. Both can be typed back in.
pub fn time_in_run(at: Nanos) -> String {
    if at < LATE_IN_A_RUN {
        return time(at as f64);
    }
    let (seconds, milliseconds) = (at / SECOND, at / MILLISECOND % 1_000);
    format!("{}:{:02}:{:02}.{milliseconds:03}", seconds / 3_600, seconds / 60 % 60, seconds % 60)
}

/// As [`time`], never rounded down.
pub fn at_most(nanos: f64) -> String {
    if nanos >= 0.0 { bound(nanos) } else { towards_zero(nanos) }
}

/// As [`time`], never rounded up.
pub fn at_least(nanos: f64) -> String {
    if nanos <= 0.0 { bound(nanos) } else { towards_zero(nanos) }
}

fn towards_zero(nanos: f64) -> String {
    with_size_rounded(nanos, |digits| (digits + ALREADY_ROUND).floor())
}

/// A count in little room: `950`, `40 k`, `3.1 M`.
pub fn count(count: u64) -> String {
    match count {
        0..10_000 => grouped(count),
        10_000..999_500 => format!("{} k", number(count as f64 / 1e3)),
        999_500..999_500_000 => format!("{} M", number(count as f64 / 1e6)),
        _ => format!("{} G", number(count as f64 / 1e9)),
    }
}

/// A frequency to the hertz: `1,995,311,785 Hz`.
pub fn hertz(hz: f64) -> String {
    format!("{} Hz", grouped(hz.round() as i64))
}

/// As [`rate`], with a sign either way.
pub fn signed_rate(ppm: f64) -> String {
    with_sign(ppm, rate)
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
