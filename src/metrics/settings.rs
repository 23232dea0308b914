//! Settings, and reading them from JSON.

use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::registry::REFUSED;
use crate::text::{self, MIB};
use crate::units::{MICROSECOND, MILLISECOND, Nanos, SECOND, YEAR, parse, show};

const LARGEST_TEXT: u64 = MIB;
const TOP_KEYS: [&str; 2] = ["clockscope", "handystats"];

/// How [`Metrics`](super::Metrics) computes, publishes and bounds its memory.
///
/// These are all the keys, with their defaults. Any may be left out, and the top key may be `handystats`.
/// Other top keys are ignored, so the settings can share a file with your own.
///
/// ```
/// use clockscope::metrics::Settings;
///
/// let settings = Settings::from_json(r#"{"clockscope": {
///     "incremental-statistics": {"moving-average-alpha": 0.125, "moving-interval": 1000},
///     "timer": {"idle-timeout": 10000},
///     "metrics-dump": {"interval": 500},
///     "json-dump": {"interval": 500},
///     "message-queue": {"sleep-on-empty": [1, 5, 10, 50, 100, 500, 1000, 5000, 10000], "capacity": 32768},
///     "limits": {"metrics": 1024, "threads": 1024, "timer-instances": 65536}
/// }}"#)?;
/// assert_eq!(settings, Settings::default());
/// # Ok::<(), clockscope::metrics::SettingsError>(())
/// ```
///
/// Times are milliseconds, and microseconds in `sleep-on-empty`, or text with a unit such as `"2.5 s"`.
/// A dump interval of 0 turns that dump off. `capacity` is in events for each thread.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub(super) alpha: f64,
    pub(super) moving_interval: Nanos,
    pub(super) idle_timeout: Nanos,
    pub(super) map_dump_interval: Nanos,
    pub(super) json_dump_interval: Nanos,
    /// Never empty.
    pub(super) sleeps: Vec<Nanos>,
    pub(super) queue_capacity: usize,
    pub(super) most_metrics: usize,
    pub(super) most_threads: usize,
    pub(super) most_timer_instances: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            alpha: 0.125,
            moving_interval: SECOND,
            idle_timeout: 10 * SECOND,
            map_dump_interval: 500 * MILLISECOND,
            json_dump_interval: 500 * MILLISECOND,
            sleeps: [1, 5, 10, 50, 100, 500, 1000, 5000, 10_000].map(|sleep| sleep * MICROSECOND).into(),
            queue_capacity: 32_768,
            most_metrics: 1024,
            most_threads: 1024,
            most_timer_instances: 65_536,
        }
    }
}

/// Why settings could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SettingsError {
    /// The file could not be read, or is larger than 1 MiB.
    #[error("cannot read the settings in {}: {cause}", text::printable(&path.to_string_lossy()))]
    #[non_exhaustive]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// The text is not JSON with the top key, or is larger than 1 MiB.
    #[error("the settings {why}")]
    #[non_exhaustive]
    Malformed {
        /// What is wrong, and where.
        why: String,
    },
    /// A key is unknown or repeated, or its value will not do.
    #[error("setting '{key}' {why}")]
    #[non_exhaustive]
    Invalid {
        /// The key, such as `timer.idle-timeout`.
        key: String,
        /// What is wrong with it.
        why: String,
    },
}

type Setter = fn(&mut Settings, &Value) -> Result<(), String>;

const KEYS: [(&str, &str, Setter); 10] = [
    ("incremental-statistics", "moving-average-alpha", |to, value| alpha(value).map(|v| to.alpha = v)),
    ("incremental-statistics", "moving-interval", |to, value| period(value).map(|v| to.moving_interval = v)),
    ("timer", "idle-timeout", |to, value| period(value).map(|v| to.idle_timeout = v)),
    ("metrics-dump", "interval", |to, value| dump_interval(value).map(|v| to.map_dump_interval = v)),
    ("json-dump", "interval", |to, value| dump_interval(value).map(|v| to.json_dump_interval = v)),
    ("message-queue", "sleep-on-empty", |to, value| sleeps(value).map(|v| to.sleeps = v)),
    ("message-queue", "capacity", |to, value| count(value, 1 << 24).map(|v| to.queue_capacity = v)),
    ("limits", "metrics", |to, value| count(value, REFUSED.into()).map(|v| to.most_metrics = v)),
    ("limits", "threads", |to, value| count(value, 1 << 20).map(|v| to.most_threads = v)),
    ("limits", "timer-instances", |to, value| count(value, 1 << 26).map(|v| to.most_timer_instances = v)),
];

impl Settings {
    /// Reads JSON text of at most 1 MiB. Keys may be in any letter case, with `_` for `-`.
    ///
    /// # Errors
    ///
    /// Names the line of a syntax error, or the key that is unknown or out of range.
    pub fn from_json(json: &str) -> Result<Self, SettingsError> {
        let malformed = |why: String| SettingsError::Malformed { why };
        if json.len() as u64 > LARGEST_TEXT {
            return Err(malformed(format!("are larger than the limit of {} MiB", LARGEST_TEXT / MIB)));
        }
        let document: Value = serde_json::from_str(&text::decode(json.as_bytes()))
            .map_err(|error| malformed(format!("are not plain JSON: {error}")))?;
        let top = document.as_object().into_iter().flatten();
        let mut ours = top.filter(|(key, _)| TOP_KEYS.contains(&normal(key).as_str()));
        match (ours.next(), ours.next()) {
            (Some((key, sections)), None) => Self::from_sections(object(key, sections)?),
            _ => Err(malformed(format!("must be an object with one key '{}'", TOP_KEYS.join("' or '")))),
        }
    }

    /// Reads a JSON file of at most 1 MiB, in UTF-8 or UTF-16. The path `-` is standard input.
    ///
    /// # Errors
    ///
    /// As [`from_json`](Self::from_json), or the file cannot be read.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, SettingsError> {
        let path = path.as_ref();
        let unreadable = |cause| SettingsError::Unreadable { path: path.into(), cause };
        Self::from_json(&text::read(path, LARGEST_TEXT).map_err(unreadable)?)
    }

    fn from_sections(sections: &Map<String, Value>) -> Result<Self, SettingsError> {
        let mut settings = Self::default();
        let mut is_set = [false; KEYS.len()];
        for (section, entries) in sections {
            let section = normal(section);
            let known = || KEYS.iter().enumerate().filter(|(_, key)| key.0 == section);
            if known().next().is_none() {
                return Err(unknown(&section, KEYS.iter().map(|key| key.0)));
            }
            for (name, value) in object(&section, entries)? {
                let name = normal(name);
                let key = format!("{section}.{name}");
                let Some((index, (.., set))) = known().find(|(_, key)| key.1 == name) else {
                    return Err(unknown(&key, known().map(|(_, key)| key.1)));
                };
                if std::mem::replace(&mut is_set[index], true) {
                    return Err(invalid(&key, "is given twice".into()));
                }
                let found = || text::excerpt(&value.to_string());
                set(&mut settings, value)
                    .map_err(|wanted| invalid(&key, format!("must be {wanted}, not {}", found())))?;
            }
        }
        Ok(settings)
    }
}

fn normal(key: &str) -> String {
    key.trim().to_lowercase().replace('_', "-")
}

fn invalid(key: &str, why: String) -> SettingsError {
    SettingsError::Invalid { key: text::excerpt(key), why }
}

fn unknown<'a>(key: &str, known: impl Iterator<Item = &'a str>) -> SettingsError {
    let mut known: Vec<_> = known.collect();
    known.dedup();
    invalid(key, format!("is unknown; choose from {}", known.join(", ")))
}

fn object<'a>(key: &str, value: &'a Value) -> Result<&'a Map<String, Value>, SettingsError> {
    value.as_object().ok_or_else(|| invalid(key, "must be an object".into()))
}

/// A number, in quotes or not.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite())
}

fn alpha(value: &Value) -> Result<f64, String> {
    number(value).filter(|&alpha| alpha > 0.0 && alpha <= 1.0).ok_or("above 0 and at most 1".into())
}

fn count(value: &Value, most: usize) -> Result<usize, String> {
    let count = number(value).filter(|count| count.fract() == 0.0 && (1.0..=most as f64).contains(count));
    let wanted = || format!("a whole number from 1 to {}", show::grouped(most as u64));
    count.map(|count| count as usize).ok_or_else(wanted)
}

/// A number of `unit`s, or text that has a unit of its own.
fn time(value: &Value, unit: Nanos, range: RangeInclusive<Nanos>) -> Option<Nanos> {
    let nanos = match number(value) {
        // Away from zero, so that a tiny time does not become "off".
        Some(units) => (units.abs() * unit as f64).ceil().copysign(units) as Nanos,
        None => parse::signed_duration(value.as_str()?).ok()?,
    };
    range.contains(&nanos).then_some(nanos)
}

fn period(value: &Value) -> Result<Nanos, String> {
    time(value, MILLISECOND, 1..=YEAR)
        .ok_or("milliseconds or a time such as \"2s\", above 0 and at most a year".into())
}

fn dump_interval(value: &Value) -> Result<Nanos, String> {
    time(value, MILLISECOND, 0..=0)
        .map_or_else(|| period(value).map_err(|wanted| format!("0 for off, or {wanted}")), Ok)
}

fn sleeps(value: &Value) -> Result<Vec<Nanos>, String> {
    let list = value.as_array().filter(|list| !list.is_empty());
    let sleeps =
        list.and_then(|list| list.iter().map(|sleep| time(sleep, MICROSECOND, 0..=SECOND)).collect());
    sleeps.ok_or("a list of one or more times in microseconds, each at most a second".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn complaint(json: &str) -> String {
        Settings::from_json(json).unwrap_err().to_string()
    }

    #[test]
    fn every_key_reaches_its_setting() {
        let json = include_str!("../../tests/samples/settings-1.json");
        let wanted = Settings {
            alpha: 0.5,
            moving_interval: 2500 * MILLISECOND,
            idle_timeout: 30 * MILLISECOND,
            map_dump_interval: 0,
            json_dump_interval: 500 * MICROSECOND,
            sleeps: vec![2 * MICROSECOND, MILLISECOND],
            queue_capacity: 1000,
            most_metrics: 3,
            most_threads: 4,
            most_timer_instances: 5,
        };
        assert_eq!(Settings::from_json(json).unwrap(), wanted);

        let file = tempfile::NamedTempFile::new().unwrap();
        let as_windows_saves = format!("\u{feff}\r\n{}", json.replace('\n', "\r\n"));
        let wide: Vec<u8> = as_windows_saves.encode_utf16().flat_map(u16::to_le_bytes).collect();
        std::fs::write(&file, wide).unwrap();
        assert_eq!(Settings::from_file(&file).unwrap(), wanted);
        assert_eq!(Settings::from_json(&as_windows_saves).unwrap(), wanted);
    }

    #[test]
    fn a_bad_setting_is_named_with_its_cause() {
        for (sections, cause) in [
            (r#""timers": {}"#, "'timers' is unknown; choose from incremental-statistics, timer,"),
            (r#""timer": 5"#, "'timer' must be an object"),
            (r#""timer": {"idle\u001b[2J": 5}"#, "'timer.idle' is unknown; choose from idle-timeout"),
            (r#""timer": {"idle-timeout": 0}"#, "above 0 and at most a year, not 0"),
            (r#""timer": {"idle-timeout": 1e300}"#, "at most a year"),
            (r#""timer": {"idle-timeout": 1, "IDLE_TIMEOUT": 2}"#, "is given twice"),
            (r#""json-dump": {"interval": -1e-9}"#, "'json-dump.interval' must be 0 for off"),
            (r#""incremental-statistics": {"moving-average-alpha": "nan"}"#, "at most 1, not \"nan\""),
            (r#""message-queue": {"sleep-on-empty": []}"#, "one or more"),
            (r#""message-queue": {"sleep-on-empty": [1, null]}"#, "one or more"),
            (r#""message-queue": {"capacity": 1.5}"#, "whole number"),
            (r#""limits": {"metrics": 65536}"#, "from 1 to 65,535"),
        ] {
            let complaint = complaint(&format!(r#"{{"clockscope": {{{sections}}}}}"#));
            assert!(complaint.contains(cause), "{complaint}");
        }
    }

    #[test]
    fn a_bad_document_says_why() {
        assert!(complaint("Title\n{}").contains("not plain JSON: expected value at line 1"));
        assert!(complaint(&"[".repeat(100_000)).contains("not plain JSON"));
        assert!(complaint(&" ".repeat(2 << 20)).contains("limit of 1 MiB"));
        for json in [r#"{"timer": {}}"#, "[]", r#"{"clockscope": {}, "handystats": {}}"#] {
            assert!(complaint(json).contains("one key 'clockscope' or 'handystats'"));
        }
        let from_file = |path| Settings::from_file(path).unwrap_err().to_string();
        assert!(from_file("/dev/zero").contains("limit of 1 MiB"));
        assert!(from_file("no-such.json").contains("no-such.json: No such file"));
    }
}
