//! A figure with a list of values in the place of one of its settings.

use toml::{Table, Value};

use super::figures::Figure;
use crate::app::base::show;

/// Each value's label, and its figure.
pub fn expand(sweep: &Table) -> Result<Vec<(String, Figure)>, String> {
    const SHAPE: &str = "a sweep is one figure in which one setting has a list of at least two values, \
        as in sweep.three-reads = { shift = [\"0ns\", \"50ns\"] }";
    let [(name, Value::Table(settings))] = sweep.iter().collect::<Vec<_>>()[..] else {
        return Err(SHAPE.into());
    };
    let lists = settings.iter().filter_map(|(key, value)| Some((key, value.as_array()?.as_slice())));
    let [(key, values @ [_, _, ..])] = lists.collect::<Vec<_>>()[..] else { return Err(SHAPE.into()) };
    let with_value = |value: &Value| {
        let mut settings = settings.clone();
        settings.insert(key.clone(), value.clone());
        let figure = Table::from_iter([(name.clone(), Value::Table(settings))]).try_into();
        Ok((label(value), figure.map_err(|error: toml::de::Error| error.message().to_owned())?))
    };
    values.iter().map(with_value).collect()
}

/// `"20us"` reads `20 µs`, and `1000` reads `1,000`.
pub fn label(value: &Value) -> String {
    match value {
        Value::Integer(number) => show::grouped(*number),
        Value::Boolean(is_so) => if *is_so { "yes" } else { "no" }.into(),
        other => {
            let text = other.as_str().unwrap_or_default();
            let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
            format!("{} {}", number.trim(), if unit == "us" { "µs" } else { unit }).trim().into()
        }
    }
}
