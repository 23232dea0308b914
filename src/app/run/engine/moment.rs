//! Moments of a recording, and the part between two of them.

use std::str::FromStr;

use crate::counter::units::Nanos;
use crate::input::parse::{self, ValueError};

/// A moment of a recording, as a user names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// Since the start of the run, as in an event's `at_s`.
    After(Nanos),
    /// In nanoseconds since 1970, as in an event's `time`.
    Date(Nanos),
}

impl FromStr for Moment {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        if !text.contains(':') || !text.contains('-') {
            return parse::time_in_run(text).map(Self::After);
        }
        let date = text.trim().parse::<jiff::Timestamp>().ok();
        let nanos = date.and_then(|date| date.as_nanosecond().try_into().ok());
        nanos.map(Self::Date).ok_or_else(|| {
            ValueError::new(text, "is neither a time such as 90s nor a date such as 2026-12-25T17:02:50Z")
        })
    }
}

/// The part of a recording that is being judged.
#[derive(Clone, Copy, Debug)]
pub(super) struct Excerpt {
    pub from: Nanos,
    pub to: Option<Moment>,
    pub has_ended: bool,
}
