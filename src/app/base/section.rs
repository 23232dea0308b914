//! What the sections of a report share: rounding, and the reasons for what they lack.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::counter::interval::RealInterval;

/// Keeps noise digits out of reports. Away from zero, so that a bound stays one.
pub fn outward(value: f64) -> f64 {
    ((value.abs() * 1e3).ceil() / 1e3).copysign(value)
}

/// The ends of an interval, each rounded away from the other.
pub fn ends(interval: Option<RealInterval>) -> (Option<f64>, Option<f64>) {
    interval.map(|RealInterval { low, high }| ((low * 1e3).floor() / 1e3, (high * 1e3).ceil() / 1e3)).unzip()
}

pub fn or_dash<T>(value: Option<T>, show: impl Fn(T) -> String) -> String {
    value.map_or_else(|| "-".into(), show)
}

/// The reason for each null of a report, by its path. `[]` stands for any item of a list.
#[derive(Default)]
pub struct Unmeasured(pub BTreeMap<String, String>);

impl Unmeasured {
    /// Gives `reason` for the value if it is null, and for each null within it.
    pub fn note(&mut self, path: &str, value: &impl Serialize, reason: &str) {
        self.note_json(path, &serde_json::to_value(value).unwrap_or_default(), reason);
    }

    fn note_json(&mut self, path: &str, value: &Value, reason: &str) {
        match value {
            Value::Null => _ = self.0.insert(path.into(), reason.into()),
            Value::Array(items) => {
                let path = format!("{path}[]");
                items.iter().for_each(|item| self.note_json(&path, item, reason));
            }
            Value::Object(fields) => {
                fields
                    .iter()
                    .for_each(|(key, field)| self.note_json(&format!("{path}.{key}"), field, reason));
            }
            _ => {}
        }
    }

    /// Gives `reason` if the section is absent. One that is present gives its own reasons.
    pub fn section(&mut self, key: &str, section: &Option<impl ExplainsNulls>, reason: &str) {
        match section {
            Some(section) => section.explain_nulls(key, self),
            None => self.note_json(key, &Value::Null, reason),
        }
    }
}

/// A part of a report that says why it lacks a value. [`null_because`] implements it.
pub trait ExplainsNulls {
    fn explain_nulls(&self, path: &str, unmeasured: &mut Unmeasured);
}

impl<T: ExplainsNulls> ExplainsNulls for Vec<T> {
    fn explain_nulls(&self, path: &str, unmeasured: &mut Unmeasured) {
        let path = format!("{path}[]");
        self.iter().for_each(|item| item.explain_nulls(&path, unmeasured));
    }
}

/// For a part that is left out of the JSON when it is absent.
impl<T: ExplainsNulls> ExplainsNulls for Option<T> {
    fn explain_nulls(&self, path: &str, unmeasured: &mut Unmeasured) {
        self.iter().for_each(|part| part.explain_nulls(path, unmeasured));
    }
}

/// Gives the fields of a struct their reasons for being null. The parts listed after `and` have reasons of their own.
macro_rules! null_because {
    ($section:ty { $($($field:ident),+ => $reason:expr;)* } $(and $($part:ident),+)?) => {
        impl $crate::app::base::section::ExplainsNulls for $section {
            fn explain_nulls(&self, path: &str, unmeasured: &mut $crate::app::base::section::Unmeasured) {
                $($(unmeasured.note(&format!("{path}.{}", stringify!($field)), &self.$field, $reason);)+)*
                $($(self.$part.explain_nulls(&format!("{path}.{}", stringify!($part)), unmeasured);)+)?
            }
        }
    };
}
pub(crate) use null_because;
