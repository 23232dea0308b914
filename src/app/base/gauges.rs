//! Gauges in Prometheus's text format.

use crate::input::text;

const LONGEST_LABEL: usize = 100;

/// The text so far. Every series carries `source`, so that no query can take a simulation for a machine.
pub struct Gauges {
    text: String,
    source: &'static str,
}

pub type Labels<'a> = Vec<(&'static str, &'a str)>;

impl Gauges {
    pub fn new(source: &'static str) -> Self {
        Self { text: String::new(), source }
    }

    pub fn into_text(self) -> String {
        self.text
    }

    /// What was not measured has no series.
    pub fn family<'a>(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (Labels<'a>, Option<f64>)>,
    ) {
        let line = |(labels, value): (Labels, Option<f64>)| {
            let value = value.filter(|value| value.is_finite())?;
            let labels: String =
                labels.iter().map(|(key, text)| format!(",{key}=\"{}\"", escaped(text))).collect();
            Some(format!("clockscope_{name}{{source=\"{}\"{labels}}} {value}\n", self.source))
        };
        let lines: String = series.into_iter().filter_map(line).collect();
        if !lines.is_empty() {
            self.text += &format!("# HELP clockscope_{name} {help}\n# TYPE clockscope_{name} gauge\n{lines}");
        }
    }

    pub fn single(&mut self, name: &str, help: &str, value: Option<f64>) {
        self.family(name, help, [(Vec::new(), value)]);
    }
}

fn escaped(text: &str) -> String {
    text::shortened(text, LONGEST_LABEL).replace('\\', "\\\\").replace('"', "\\\"")
}

/// Moves the decimal point, since dividing would turn 55.1 into 0.000000055100000000000004.
pub fn billionths(value: f64) -> Option<f64> {
    format!("{value}e-9").parse().ok()
}

/// As [`billionths`], for parts per million.
pub fn millionths(value: f64) -> Option<f64> {
    format!("{value}e-6").parse().ok()
}

pub fn flag(is_set: bool) -> Option<f64> {
    Some(u8::from(is_set).into())
}
