//! Parsers for the values of arguments.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::app::run::coverage::Selection;
use crate::counter::units::{Nanos, YEAR};
use crate::input::parse::{self, ValueError};

/// One of `all`, by its name. The argument must set `ignore_case`.
pub fn one_of<T: Copy + Send + Sync + 'static>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().map(|&choice| name(choice))).try_map(move |text| {
        all.iter().copied().find(|&choice| name(choice).eq_ignore_ascii_case(&text)).ok_or("no such choice")
    })
}

pub fn count_within(least: u32, most: u32) -> impl Fn(&str) -> Result<u32, ValueError> + Clone {
    move |text| match u32::try_from(parse::count(text)?) {
        Ok(count) if (least..=most).contains(&count) => Ok(count),
        _ => Err(ValueError::new(text, format!("must be from {least} to {most}"))),
    }
}

pub fn run_time(text: &str) -> Result<Nanos, ValueError> {
    let nanos = parse::duration(text)?;
    if nanos <= YEAR { Ok(nanos) } else { Err(ValueError::new(text, "must be at most 1y")) }
}

/// In bytes. Less would not hold the first moments of a run.
pub fn record_limit(text: &str) -> Result<u64, ValueError> {
    let bytes = parse::size(text)?;
    if bytes >= 64_000 { Ok(bytes) } else { Err(ValueError::new(text, "must be at least 64kB")) }
}

pub fn selection(text: &str) -> Result<Selection, ValueError> {
    if text.trim().eq_ignore_ascii_case("all") {
        Ok(Selection::All)
    } else {
        text.parse().map(Selection::Only)
    }
}

/// A name for a machine: one printable line that fits a metric's label.
pub fn label(text: &str) -> Result<String, ValueError> {
    const MOST_CHARACTERS: usize = 100;
    let label = crate::input::text::printable(text).trim().to_owned();
    match label.chars().count() {
        0 => Err(ValueError::new(text, "is empty")),
        1..=MOST_CHARACTERS => Ok(label),
        _ => Err(ValueError::new(text, format!("is longer than {MOST_CHARACTERS} characters"))),
    }
}
