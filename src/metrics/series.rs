//! What identifies a metric: a name and labels.

use std::collections::BTreeMap;

use serde::Serialize;

/// A label's name and value, as a caller gives them.
pub type Label<'a> = (&'a str, &'a str);

/// The name and labels of one metric.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Series {
    /// The name, without labels.
    pub name: String,
    /// The labels. In their names, `_` stands for each character that Prometheus does not allow.
    pub labels: BTreeMap<String, String>,
}

impl Series {
    pub(super) fn new<'a>(name: &str, labels: impl Iterator<Item = Label<'a>>) -> Self {
        let labels = labels.filter(has_value).map(|(name, value)| (identifier(name), value.into()));
        Self { name: name.into(), labels: labels.collect() }
    }

    /// Its key in a snapshot: `name`, or `name{a="1",b="2"}`.
    pub(super) fn key(&self) -> String {
        format!("{}{}", self.name, braced(self.label_pairs()))
    }

    pub(super) fn label_pairs(&self) -> impl Iterator<Item = Label<'_>> {
        self.labels.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

/// To Prometheus, a label with an empty value is no label.
#[inline(always)]
pub fn has_value((_, value): &Label) -> bool {
    !value.is_empty()
}

/// A label's name in ASCII letters, digits and underscores, with no digit first.
pub fn identifier(name: &str) -> String {
    metric_identifier(name).replace(':', "_")
}

/// A metric's name may have colons too.
pub fn metric_identifier(name: &str) -> String {
    let prefix = name.starts_with(|first: char| first.is_ascii_digit()).then_some('_');
    let allowed = |c: char| if c.is_ascii_alphanumeric() || c == ':' { c } else { '_' };
    prefix.into_iter().chain(name.chars().map(allowed)).collect()
}

/// Labels as Prometheus writes them.
pub fn braced<'a>(labels: impl Iterator<Item = Label<'a>>) -> String {
    let pair = |(name, value): Label| {
        format!("{name}=\"{}\"", value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
    };
    let pairs: Vec<String> = labels.map(pair).collect();
    if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) }
}
