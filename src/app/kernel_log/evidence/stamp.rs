//! When a line was written.

use std::fmt;

use jiff::civil::DateTime;

const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
pub const DAY_S: i64 = 86_400;
/// Stands in for a missing year. It is a leap year, so that every day exists in it.
const ANY_YEAR: i16 = 2000;
const ANY_YEAR_S: i64 = 366 * DAY_S;

/// A line may carry either time, both or neither.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stamp {
    pub date: Option<Date>,
    pub uptime_s: Option<f64>,
}

impl Stamp {
    /// Negative if the uptime went back.
    pub fn seconds_since(&self, earlier: &Self) -> Option<f64> {
        let by_uptime = self.uptime_s.zip(earlier.uptime_s).map(|(now, then)| now - then);
        by_uptime.or_else(|| Some(earlier.date?.seconds_until_later(self.date?)? as f64))
    }
}

/// A prefix that is read back as the same stamp.
impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.date.iter().try_for_each(|date| write!(f, "{date} "))?;
        self.uptime_s.iter().try_for_each(|seconds| write!(f, "[{seconds:.6}] "))
    }
}

/// A date and time as a log gives it: in no known zone, and in syslog without a year.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Date {
    civil: DateTime,
    has_year: bool,
}

impl Date {
    /// Finds `Mar 02 08:00:01`, `2 Mar 08:00:01`, `Tue Mar 3 09:12:01 2026` or `2026-03-02T08:00:01`.
    pub fn find(text: &str) -> Option<Self> {
        let at = time_of_day_at(text)?;
        let field = |offset: usize| text[at + offset..at + offset + 2].parse().ok();
        let year = |word: &str| word.parse().ok().filter(|&year: &i16| year >= 1970);
        let before = text[..at].trim_end_matches(['T', 't']);
        let mut before = before.rsplit([' ', '-', '/', '[', ':']).filter(|word| !word.is_empty());
        let (nearer, further) = (before.next()?, before.next()?);
        let (day, month) = match nearer.parse() {
            Ok(day) => (day, further),
            Err(_) => (further.parse().ok()?, nearer),
        };
        let (month, year) = match MONTHS.iter().position(|name| name.eq_ignore_ascii_case(month)) {
            Some(index) => (index as i8 + 1, text[at..].split([' ', ']']).nth(1).and_then(year)),
            None => (month.parse().ok()?, Some(year(before.next()?)?)),
        };
        let civil = DateTime::new(year.unwrap_or(ANY_YEAR), month, day, field(0)?, field(3)?, field(6)?, 0);
        Some(Self { civil: civil.ok()?, has_year: year.is_some() })
    }

    /// In UTC.
    pub fn of_unix_time(seconds: u64) -> Option<Self> {
        let time = jiff::Timestamp::from_second(seconds.try_into().ok()?).ok()?;
        Some(Self { civil: jiff::tz::Offset::UTC.to_datetime(time), has_year: true })
    }

    /// The seconds to another date, if both have a year or neither has.
    /// Two dates without one are taken to be in the same year.
    pub fn seconds_until(self, other: Self) -> Option<i64> {
        (self.has_year == other.has_year).then(|| self.civil.duration_until(other.civil).as_secs())
    }

    /// As [`Date::seconds_until`], for a date known to be the later one, perhaps in the next year.
    /// A wall clock that was set back by up to a day gives a negative result.
    fn seconds_until_later(self, later: Self) -> Option<i64> {
        let seconds = self.seconds_until(later)?;
        Some(if seconds < -DAY_S && !self.has_year { seconds + ANY_YEAR_S } else { seconds })
    }

    pub fn has_year(self) -> bool {
        self.has_year
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.civil.strftime(if self.has_year { "%Y-%m-%d %H:%M:%S" } else { "%b %d %H:%M:%S" }).fmt(f)
    }
}

/// Where the first `hh:mm:ss` starts.
pub fn time_of_day_at(text: &str) -> Option<usize> {
    text.as_bytes().windows(8).position(|window| {
        matches!(window, [h, hh, b':', m, mm, b':', s, ss] if [h, hh, m, mm, s, ss].into_iter().all(u8::is_ascii_digit))
    })
}
