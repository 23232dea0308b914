//! Tells the observations that a later version wrote from damaged ones.

use serde::Deserialize;
use serde::de::value::StrDeserializer;
use serde_json::Value;

use crate::app::run::observation::ObservationKind;
use crate::input::text;

/// The name of a line's kind, if the line is an observation of a kind that this version does not have.
pub fn unknown_kind(line: &str) -> Option<String> {
    let line: Value = serde_json::from_str(line).ok().filter(|line: &Value| line["at"].is_i64())?;
    let name = match &line["seen"] {
        Value::String(name) => name,
        Value::Object(content) if content.len() == 1 => content.keys().next()?,
        _ => return None,
    };
    let by_name_alone = ObservationKind::deserialize(StrDeserializer::new(name));
    matches!(by_name_alone, Err(NameError::Unknown)).then(|| text::excerpt(name))
}

/// Lets serde say whether it knows a kind's name, so that there is no second list of the kinds to keep up.
#[derive(Debug, thiserror::Error)]
enum NameError {
    #[error("the kind is unknown")]
    Unknown,
    #[error("the kind needs more than its name")]
    Known,
}

impl serde::de::Error for NameError {
    fn custom<T>(_: T) -> Self {
        Self::Known
    }

    fn unknown_variant(_: &str, _: &'static [&'static str]) -> Self {
        Self::Unknown
    }
}
