//! Reading settings from JSON, in our own form and in those of Handystats.

use std::path::Path;

use serde_json::{Map, Value};

use super::error::SettingsError;
use super::keys::{Key, invalid};
use super::values::Settings;
use crate::input::text::{self, MIB};

const LARGEST_TEXT: u64 = MIB;
const TOP_KEYS: [&str; 2] = ["clockscope", "handystats"];

/// The sections in which Handystats takes options for statistics, and those options.
const STATISTICS_SECTIONS: [&str; 8] = [
    "defaults",
    "statistics",
    "counter",
    "gauge",
    "timer",
    "metrics.counter",
    "metrics.gauge",
    "metrics.timer",
];
const STATISTICS_OPTIONS: [&str; 5] = ["moving-interval", "histogram-bins", "tags", "stats", "rate-unit"];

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
        let document: Value = serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .map_err(|error| malformed(format!("are not plain JSON: {error}")))?;
        let no_settings = || {
            let keys = TOP_KEYS.join("' or '");
            malformed(format!(
                "must be an object with one key '{keys}', or with the keys of a Handystats file"
            ))
        };
        let top = document.as_object().ok_or_else(no_settings)?;
        let mut ours = top.iter().filter(|(key, _)| TOP_KEYS.contains(&normal(key).as_str()));
        match (ours.next(), ours.next()) {
            (Some((key, sections)), None) => Reader::read(object(key, sections)?, true),
            (None, _) if top.keys().any(|key| is_known(&normal(key))) => Reader::read(top, false),
            _ => Err(no_settings()),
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
}

/// The settings that the key at `path` sets. `None` if it is no key; empty if it is one of Handystats' alone.
fn meaning(path: &str) -> Option<Vec<Key>> {
    if let Some(key) = Key::ALL.into_iter().find(|key| key.path() == path) {
        return Some(vec![key]);
    }
    match path {
        "dump-interval" => Some(vec![Key::MapDumpInterval, Key::JsonDumpInterval]),
        "defaults.moving-interval" | "statistics.moving-interval" => Some(vec![Key::MovingInterval]),
        "metrics.timer.idle-timeout" => Some(vec![Key::IdleTimeout]),
        "enable" | "core.enable" => Some(Vec::new()),
        _ => {
            let (section, name) = path.rsplit_once('.')?;
            (STATISTICS_SECTIONS.contains(&section) && STATISTICS_OPTIONS.contains(&name)).then(Vec::new)
        }
    }
}

fn is_section(path: &str) -> bool {
    matches!(path, "core" | "metrics")
        || STATISTICS_SECTIONS.contains(&path)
        || !own_names_in(path).is_empty()
}

fn is_known(path: &str) -> bool {
    is_section(path) || meaning(path).is_some()
}

/// The names that our own form has in `section`. Those of the section "" are the sections.
fn own_names_in(section: &str) -> Vec<&'static str> {
    let paths = Key::ALL.into_iter().filter_map(|key| key.path().split_once('.'));
    let mut names: Vec<_> = paths
        .filter_map(
            |(parent, name)| {
                if section.is_empty() { Some(parent) } else { (parent == section).then_some(name) }
            },
        )
        .collect();
    names.dedup();
    names
}

#[derive(Default)]
struct Reader {
    settings: Settings,
    already_set: Vec<Key>,
}

impl Reader {
    fn read(sections: &Map<String, Value>, has_top_key: bool) -> Result<Settings, SettingsError> {
        let mut reader = Self::default();
        for (name, value) in sections {
            // Handystats takes any other key for a pattern of metric names. Beneath a top key, a plain word is a typo.
            let is_pattern = !has_top_key || name.contains(['*', '?', '[', '{', '.']);
            if is_pattern && !is_known(&normal(name)) {
                reader.settings.ignored.0.push(text::excerpt(name));
            } else {
                reader.read_entry("", name, value)?;
            }
        }
        Ok(reader.settings)
    }

    fn read_entry(&mut self, section: &str, name: &str, value: &Value) -> Result<(), SettingsError> {
        let path = if section.is_empty() { normal(name) } else { format!("{section}.{}", normal(name)) };
        if is_section(&path) {
            return object(&path, value)?
                .iter()
                .try_for_each(|(name, value)| self.read_entry(&path, name, value));
        }
        let keys = meaning(&path).ok_or_else(|| unknown(&path, section))?;
        for &key in &keys {
            if self.already_set.contains(&key) {
                return Err(invalid(&path, "is given twice".into()));
            }
            self.already_set.push(key);
            key.set(&mut self.settings, &path, value)?;
        }
        if keys.is_empty() {
            self.settings.ignored.0.push(path);
        }
        Ok(())
    }
}

fn normal(key: &str) -> String {
    key.trim().to_lowercase().replace('_', "-")
}

fn unknown(path: &str, section: &str) -> SettingsError {
    let mut known = own_names_in(section);
    match section {
        "core" => known.push("enable"),
        "metrics" => known.extend(["counter", "gauge", "timer"]),
        _ if STATISTICS_SECTIONS.contains(&section) => known.extend(STATISTICS_OPTIONS),
        _ => {}
    }
    invalid(path, format!("is unknown; choose from {}", known.join(", ")))
}

fn object<'a>(key: &str, value: &'a Value) -> Result<&'a Map<String, Value>, SettingsError> {
    value.as_object().ok_or_else(|| invalid(key, "must be an object".into()))
}
