//! Values as people type them. Decimals are read exactly, never through a float.

use super::text;
use crate::counter::units::{DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, Nanos, SECOND, YEAR};

/// A value that could not be read, and why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("'{text}' {why}")]
pub struct ValueError {
    text: String,
    why: String,
}

impl ValueError {
    pub fn new(text: &str, why: impl Into<String>) -> Self {
        Self { text: text::excerpt(text), why: why.into() }
    }
}

/// An amount of time, or of ticks when the frequency is not known yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    Ticks(i64),
    Nanos(Nanos),
}

impl Span {
    pub fn in_ticks(self, hz: f64) -> i64 {
        match self {
            Self::Ticks(ticks) => ticks,
            Self::Nanos(nanos) => (nanos as f64 * hz / 1e9).round() as i64,
        }
    }
}

const TIME_UNITS: [(&[&str], Nanos); 8] = [
    (&["ns", "nsec", "nanosecond", "nanoseconds"], 1),
    (&["us", "µs", "μs", "usec", "microsecond", "microseconds"], MICROSECOND),
    (&["ms", "msec", "millisecond", "milliseconds"], MILLISECOND),
    (&["s", "sec", "secs", "second", "seconds"], SECOND),
    (&["min", "mins", "minute", "minutes"], MINUTE),
    (&["h", "hr", "hour", "hours"], HOUR),
    (&["d", "day", "days"], DAY),
    (&["y", "year", "years"], YEAR),
];

/// `digits × 10^exponent`, then a unit in lower case.
struct Quantity<'a> {
    text: &'a str,
    digits: i128,
    exponent: i32,
    unit: String,
}

impl<'a> Quantity<'a> {
    fn read(text: &'a str) -> Result<Self, ValueError> {
        let refuse = |why: &str| ValueError::new(text, why);
        let lower = text.trim().to_lowercase().replace('−', "-");
        let unsigned = lower.strip_prefix(['-', '+']).unwrap_or(&lower);
        let (number, rest) = split_while(unsigned, |c| c.is_ascii_digit() || "._,".contains(c));
        let (power, unit) =
            match rest.strip_prefix('e').map(|e| split_while(e, |c| "+-0123456789".contains(c))) {
                Some((power, unit)) => (power.parse::<i8>().map_err(|_| refuse("has a bad exponent"))?, unit),
                None => (0, rest),
            };
        let unit = unit.trim().to_owned();
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));

        let groups: Vec<&str> = whole.split(',').collect();
        let in_thousands =
            (1..=3).contains(&groups[0].len()) && groups[1..].iter().all(|group| group.len() == 3);
        if fraction.contains(',') || (groups.len() > 1 && !in_thousands) {
            return Err(refuse("has a comma that does not mark thousands; write decimals with a point"));
        }
        let indivisible = ["", "hz", "ns", "tick", "ticks"].contains(&unit.as_str());
        if groups.len() == 2 && fraction.is_empty() && !indivisible {
            let (first, second) = (groups[0], groups[1]);
            return Err(refuse(&format!("is ambiguous: write {first}.{second} or {first}{second}")));
        }

        let fraction = fraction.replace('_', "");
        let digits = format!("{}{fraction}", whole.replace([',', '_'], ""));
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(refuse("is not a number"));
        }
        let digits: i128 = digits.parse().map_err(|_| refuse("has too many digits"))?;
        let digits = if lower.starts_with('-') { -digits } else { digits };
        Ok(Self { text, digits, exponent: i32::from(power) - fraction.len().min(999) as i32, unit })
    }

    fn refuse(&self, why: impl Into<String>) -> ValueError {
        ValueError::new(self.text, why)
    }

    /// The value times `scale`, which must be a whole number of `what`.
    fn whole<T: TryFrom<i128>>(&self, scale: i64, what: &str) -> Result<T, ValueError> {
        let out_of_range =
            || self.refuse(if self.digits < 0 { "is too far below zero" } else { "is too large" });
        let scaled = self.digits.checked_mul(scale.into()).ok_or_else(out_of_range)?;
        let power = 10_i128.checked_pow(self.exponent.unsigned_abs());
        let value = match power {
            _ if self.exponent >= 0 => {
                power.and_then(|power| scaled.checked_mul(power)).ok_or_else(out_of_range)?
            }
            Some(power) if scaled % power == 0 => scaled / power,
            _ => return Err(self.refuse(format!("is not a whole number of {what}"))),
        };
        T::try_from(value).map_err(|_| out_of_range())
    }

    fn nanos(&self) -> Result<Nanos, ValueError> {
        match TIME_UNITS.iter().find(|(names, _)| names.contains(&self.unit.as_str())) {
            Some(&(_, scale)) => self.whole(scale, "nanoseconds"),
            None if self.unit.is_empty() => {
                Err(self.refuse("has no unit: add ns, us, ms, s, min, h, d or y"))
            }
            None if self.unit == "m" => Err(self.refuse("is ambiguous: write ms or min")),
            None => Err(self.refuse("has an unknown unit: use ns, us, ms, s, min, h, d or y")),
        }
    }

    fn float(&self) -> f64 {
        // Going through text rounds once, correctly.
        format!("{}e{}", self.digits, self.exponent).parse().unwrap_or(f64::INFINITY)
    }
}

fn split_while(text: &str, keep: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()))
}

/// A duration of either sign, such as `-400ms`.
pub fn signed_duration(text: &str) -> Result<Nanos, ValueError> {
    Quantity::read(text)?.nanos()
}

/// A duration above zero, such as `1.5 s`.
pub fn duration(text: &str) -> Result<Nanos, ValueError> {
    let nanos = signed_duration(text)?;
    if nanos > 0 { Ok(nanos) } else { Err(ValueError::new(text, "must be above zero")) }
}

/// A time since the start of a run: a duration from zero up, or hours, minutes and seconds as in `0:37:00.5`.
pub fn time_in_run(text: &str) -> Result<Nanos, ValueError> {
    let time = match text.trim().split(':').collect::<Vec<_>>()[..] {
        ["0"] => Some(0),
        [_] => Some(signed_duration(text)?),
        [hours, minutes, seconds] => [(hours, "h"), (minutes, "min"), (seconds, "s")].into_iter().try_fold(
            0,
            |sum: Nanos, (number, unit)| {
                if !number.starts_with(|first: char| first.is_ascii_digit()) {
                    return None;
                }
                sum.checked_add(signed_duration(&format!("{number}{unit}")).ok()?)
            },
        ),
        _ => None,
    };
    match time {
        Some(time) if time < 0 => Err(ValueError::new(text, "lies before the start")),
        Some(time) => Ok(time),
        None => {
            Err(ValueError::new(text, "is not a time such as 90s, or 0:01:30 in hours, minutes and seconds"))
        }
    }
}

/// An error that a conversion may have: in all, or in parts per million of the interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AllowedError {
    Nanos(Nanos),
    Ppm(f64),
}

impl AllowedError {
    /// From `1us`, `10ns/s` or `10ppb`.
    pub fn read(text: &str) -> Result<Self, ValueError> {
        if let Some(each_second) = text.trim().to_lowercase().strip_suffix("/s") {
            let error = Quantity::read(each_second)?;
            let in_a_million_seconds = Quantity { text, exponent: error.exponent + 6, ..error };
            return Self::rate(text, in_a_million_seconds.nanos()? as f64 / SECOND as f64);
        }
        ppm(text).map_or_else(|_| duration(text).map(Self::Nanos), |ppm| Self::rate(text, ppm))
    }

    fn rate(text: &str, ppm: f64) -> Result<Self, ValueError> {
        if ppm > 0.0 { Ok(Self::Ppm(ppm)) } else { Err(ValueError::new(text, "must be above zero")) }
    }

    pub fn over(self, range: Nanos) -> Nanos {
        match self {
            Self::Nanos(nanos) => nanos,
            Self::Ppm(ppm) => ((ppm * range as f64 / 1e6).round() as Nanos).max(1),
        }
    }
}

/// Ticks or a duration, of either sign.
pub fn span(text: &str) -> Result<Span, ValueError> {
    let quantity = Quantity::read(text)?;
    match quantity.unit.as_str() {
        "tick" | "ticks" => quantity.whole(1, "ticks").map(Span::Ticks),
        "" => Err(quantity.refuse("has no unit: add ticks, ns, us, ms or s")),
        _ => quantity.nanos().map(Span::Nanos),
    }
}

/// A frequency in whole hertz, such as `2.6GHz` or `2_599_998_971`.
pub fn hertz(text: &str) -> Result<u64, ValueError> {
    const LEAST_WITHOUT_UNIT: u64 = 10_000;
    let quantity = Quantity::read(text)?;
    let scale = match quantity.unit.as_str() {
        "" | "hz" => 1,
        "khz" => 1_000,
        "mhz" => 1_000_000,
        "ghz" => 1_000_000_000,
        _ => return Err(quantity.refuse("has an unknown unit: use Hz, kHz, MHz or GHz")),
    };
    if quantity.digits <= 0 {
        return Err(quantity.refuse("must be above zero"));
    }
    if quantity.unit.is_empty() && quantity.float() < LEAST_WITHOUT_UNIT as f64 {
        return Err(quantity.refuse("is ambiguous: add Hz, kHz, MHz or GHz"));
    }
    quantity.whole(scale, "hertz")
}

/// A number of bytes, such as `100MiB` or `2GB`. A letter alone is a power of 1,024, as it is to `du`.
pub fn size(text: &str) -> Result<u64, ValueError> {
    let quantity = Quantity::read(text)?;
    let (prefix, rest) = quantity.unit.split_at_checked(1).unwrap_or_default();
    let power = ["k", "m", "g", "t"].iter().position(|&known| known == prefix).map(|index| index as i32 + 1);
    let scale = match (power, rest) {
        (Some(power), "" | "i" | "ib") => 1_024_f64.powi(power),
        (Some(power), "b") => 1_000_f64.powi(power),
        _ if ["", "b", "bytes"].contains(&quantity.unit.as_str()) => 1.0,
        _ => return Err(quantity.refuse("has an unknown unit: use KiB, MiB, GiB, kB, MB or GB")),
    };
    Ok((quantity.float() * scale) as u64)
}

/// A rate error in parts per million, from `83ppm`, `500ppb` or `3.9%`.
pub fn ppm(text: &str) -> Result<f64, ValueError> {
    let mut quantity = Quantity::read(text)?;
    quantity.exponent += match quantity.unit.as_str() {
        "ppm" => 0,
        "ppb" => -3,
        "%" => 4,
        _ => return Err(quantity.refuse("needs a unit of rate: ppm, ppb or %")),
    };
    Ok(quantity.float())
}

/// A plain number or a percentage, such as `0.4` or `40%`.
pub fn share(text: &str) -> Result<f64, ValueError> {
    let quantity = Quantity::read(text)?;
    match quantity.unit.as_str() {
        "" => Ok(quantity.float()),
        "%" => Ok(quantity.float() / 100.0),
        _ => Err(quantity.refuse("is not a share such as 0.4 or 40%")),
    }
}

/// A whole number from zero up, such as `1,000`, `1e6` or `300ticks`.
pub fn count(text: &str) -> Result<u64, ValueError> {
    let quantity = Quantity::read(text)?;
    match quantity.unit.as_str() {
        _ if quantity.digits < 0 => Err(quantity.refuse("cannot be negative")),
        "" | "tick" | "ticks" => quantity.whole(1, "units"),
        _ => Err(quantity.refuse("is not a whole number")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_in_every_spelling() {
        for (text, nanos) in [
            ("500ms", 500 * MILLISECOND),
            ("1.5 s", 1_500 * MILLISECOND),
            ("10us", 10_000),
            ("10µs", 10_000),
            ("10 US", 10_000),
            ("2MIN", 2 * MINUTE),
            ("1y", 365 * DAY),
            ("1e-9s", 1),
            ("1,000ns", 1_000),
            ("9.000000001s", 9_000_000_001),
        ] {
            assert_eq!(duration(text), Ok(nanos), "{text}");
        }
    }

    #[test]
    fn frequencies_are_exact() {
        for (text, hz) in [
            ("2.6GHz", 2_600_000_000),
            ("1995.312 MHz", 1_995_312_000),
            ("2.6e9", 2_600_000_000),
            ("2_599_998_971", 2_599_998_971),
            ("2,599,998,971", 2_599_998_971),
            ("2.599998971ghz", 2_599_998_971),
            ("32,768 Hz", 32_768),
        ] {
            assert_eq!(hertz(text), Ok(hz), "{text}");
        }
    }

    #[test]
    fn spans_rates_and_counts() {
        assert_eq!(span("-300ticks"), Ok(Span::Ticks(-300)));
        assert_eq!(span("-2ms"), Ok(Span::Nanos(-2 * MILLISECOND)));
        assert_eq!(ppm("83ppm"), Ok(83.0));
        assert_eq!(ppm("3.9%"), Ok(39_000.0));
        assert_eq!(count("18446744073709551615"), Ok(u64::MAX));
    }

    #[test]
    fn refusals_say_why() {
        for (error, cause) in [
            (hertz("2,600GHz").unwrap_err(), "2.600 or 2600"),
            (hertz("2,6GHz").unwrap_err(), "decimals with a point"),
            (hertz("2.6").unwrap_err(), "add Hz"),
            (hertz("0Hz").unwrap_err(), "above zero"),
            (hertz("1.5Hz").unwrap_err(), "whole number of hertz"),
            (duration("10").unwrap_err(), "no unit"),
            (duration("5m").unwrap_err(), "ms or min"),
            (duration("-1s").unwrap_err(), "above zero"),
            (duration("1e99y").unwrap_err(), "too large"),
            (duration("1.2.3s").unwrap_err(), "not a number"),
            (count("18446744073709551616").unwrap_err(), "too large"),
        ] {
            assert!(error.to_string().contains(cause), "{error}");
        }
    }

    #[test]
    fn an_allowed_error_is_a_time_or_a_rate() {
        let over_1000_s = |text| AllowedError::read(text).map(|error| error.over(1_000 * SECOND)).ok();
        let read = ["10us", "10ns/s", "10 ppb", "0.5 ns/S", "0ppm", "10/s", "-1ns/s"].map(over_1000_s);
        assert_eq!(read, [Some(10_000), Some(10_000), Some(10_000), Some(500), None, None, None]);
    }
}
