//! A few lines of C, and what they print. clockscope itself never compiles or runs them.

use super::prose::Text;
use crate::input::text::printable;

/// The headers and the helper functions that every example may use.
const PRELUDE: &str = include_str!("../../../assets/lessons/prelude.c");

#[derive(Clone, Debug, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Example {
    /// The body of `main`.
    pub code: Listing,
    pub output: Listing,
    /// What to make of the output.
    #[serde(default)]
    pub comment: Text,
    /// Definitions that stand before `main`, and that the page leaves out.
    #[serde(default)]
    setup: Listing,
    /// Whether the numbers in the output differ from run to run.
    #[serde(default)]
    pub varies: bool,
    /// A C expression that is true at the end of `main`, whatever the numbers.
    holds: Option<String>,
}

/// Lines to show as they are.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(from = "String")]
pub struct Listing(pub Vec<String>);

impl From<String> for Listing {
    fn from(written: String) -> Self {
        let clean = |line: &str| printable(&line.replace('\t', "    ")).trim_end().to_owned();
        Self(written.trim_end().lines().map(clean).skip_while(String::is_empty).collect())
    }
}

impl Example {
    pub fn output_title(&self) -> &'static str {
        if self.varies { "One run printed this. Your numbers will differ." } else { "It prints this." }
    }

    /// Until the output is uncovered, a comment that begins with "Wrong" is left out, since it gives that away.
    pub fn shown_code(&self, is_uncovered: bool) -> Vec<&str> {
        let end = |line: &str| if is_uncovered { None } else { line.find("// Wrong") };
        self.code.0.iter().map(|line| line[..end(line).unwrap_or(line.len())].trim_end()).collect()
    }

    /// The whole program.
    pub fn program(&self) -> String {
        let setup: String = self.setup.0.iter().map(|line| format!("{line}\n")).collect();
        let assertion = self.holds.iter().map(|holds| format!("assert({});", printable(holds)));
        let body: String = (self.code.0.iter().cloned())
            .chain(assertion)
            .map(|line| format!("    {line}").trim_end().to_owned() + "\n")
            .collect();
        let gap = if setup.is_empty() { "" } else { "\n" };
        format!("{PRELUDE}\n{setup}{gap}int main(void) {{\n{body}}}\n")
    }
}
