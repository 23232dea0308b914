//! Reports as CSV.

use serde_json::Value;

use super::Report;
use crate::input::text;

/// An item of a list is named by the first of these keys that it has, or else by its position.
const NAMING_KEYS: [&str; 4] = ["id", "clock", "cpu", "scheme"];

pub fn render<Row: IntoIterator<Item = String>>(
    titles: &[&str],
    rows: impl IntoIterator<Item = Row>,
) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer
        .write_record(titles)
        .and_then(|()| rows.into_iter().try_for_each(|row| writer.write_record(row.into_iter().map(cell))))
        .expect("each row has a cell for each title");
    String::from_utf8_lossy(&writer.into_inner().expect("memory takes every write")).into_owned()
}

/// A spreadsheet would run text that starts like a formula.
fn cell(text: String) -> String {
    let text = text::printable(&text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}") } else { text }
}

impl Report {
    /// One row for each value of the JSON report, so that every command gives the same columns.
    pub fn to_csv(&self) -> String {
        let mut rows = Vec::new();
        flatten(&serde_json::to_value(self).unwrap_or_default(), &mut Vec::new(), &mut Vec::new(), &mut rows);
        tiny_sort::stable::sort_by_key(&mut rows, |[section, ..]| !section.is_empty());
        let labelled = rows.into_iter().map(|row| [self.source.name().into()].into_iter().chain(row));
        render(&["source", "section", "item", "key", "value"], labelled)
    }
}

fn flatten<'a>(
    value: &'a Value,
    keys: &mut Vec<&'a str>,
    items: &mut Vec<String>,
    rows: &mut Vec<[String; 4]>,
) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                keys.push(key);
                flatten(field, keys, items, rows);
                keys.pop();
            }
        }
        Value::Array(list) => {
            for (position, item) in list.iter().enumerate() {
                items.push(
                    NAMING_KEYS.iter().find_map(|key| item.get(key)).map_or(position.to_string(), plain),
                );
                flatten(item, keys, items, rows);
                items.pop();
            }
        }
        _ => {
            let (key, section) = keys.split_last().unwrap_or((&"", &[]));
            rows.push([section.join("."), items.join("/"), (*key).into(), plain(value)]);
        }
    }
}

pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_become_text_and_numbers_stay_numbers() {
        let row = ["=1+1", " @x", "-110", "a,\"b\"\n"].map(String::from);
        assert_eq!(render(&["a", "b", "c", "d"], [row]), "a,b,c,d\n'=1+1,' @x,-110,\"a,\"\"b\"\" \"\n");
    }
}
