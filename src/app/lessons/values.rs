//! The values that a figure takes, each within the range that it can draw.

use serde::Deserialize;

use crate::app::base::show;
use crate::counter::units::Nanos;
use crate::input::parse::{self, ValueError};

fn within<T: PartialOrd + Copy>(
    text: &str,
    value: T,
    [least, most]: [T; 2],
    shown: impl Fn(T) -> String,
) -> Result<T, ValueError> {
    match (least..=most).contains(&value) {
        true => Ok(value),
        false => Err(ValueError::new(text, format!("must be from {} to {}", shown(least), shown(most)))),
    }
}

/// Nanoseconds, written with a unit: `"120ns"`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Time<const LEAST: Nanos, const MOST: Nanos>(pub Nanos);

impl<const LEAST: Nanos, const MOST: Nanos> TryFrom<String> for Time<LEAST, MOST> {
    type Error = ValueError;

    fn try_from(text: String) -> Result<Self, ValueError> {
        within(&text, parse::signed_duration(&text)?, [LEAST, MOST], |nanos| show::time(nanos as f64))
            .map(Self)
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "i64")]
pub struct Whole<const LEAST: i64, const MOST: i64>(pub u32);

impl<const LEAST: i64, const MOST: i64> TryFrom<i64> for Whole<LEAST, MOST> {
    type Error = ValueError;

    fn try_from(number: i64) -> Result<Self, ValueError> {
        within(&number.to_string(), number, [LEAST, MOST], show::grouped).map(|number| Self(number as u32))
    }
}

/// Hertz, written with a unit: `"2.6GHz"`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Frequency(pub u64);

impl TryFrom<String> for Frequency {
    type Error = ValueError;

    fn try_from(text: String) -> Result<Self, ValueError> {
        const RANGE_HZ: [u64; 2] = [1_000_000, 20_000_000_000];
        within(&text, parse::hertz(&text)?, RANGE_HZ, |hz| show::frequency(hz as f64)).map(Self)
    }
}

/// Parts per million, written with a unit: `"30ppm"` or `"4%"`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Rate(pub f64);

impl TryFrom<String> for Rate {
    type Error = ValueError;

    fn try_from(text: String) -> Result<Self, ValueError> {
        const RANGE_PPM: [f64; 2] = [-100_000.0, 100_000.0];
        within(&text, parse::ppm(&text)?, RANGE_PPM, show::rate).map(Self)
    }
}
