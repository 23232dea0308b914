//! A report as blocks of text, before a format gives them their look.

use super::figure::Figure;
use super::id::Verdict;
use super::words::FindingText;

#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    /// Says that the data is not this machine's own.
    Label(String),
    Verdict(Verdict, String),
    Heading(String),
    Paragraph(String),
    /// Names and their values.
    Facts(Vec<(String, String)>),
    Table(Table),
    /// With its evidence, cause and advice.
    Finding(FindingText),
    /// Lines to show as they are.
    Verbatim(Vec<String>),
    /// Of a whole document.
    Title(String),
    Subheading(String),
    /// A paragraph in which some words stand out.
    Prose(Vec<Phrase>),
    Code {
        language: &'static str,
        lines: Vec<String>,
    },
    /// A format without graphics shows the lines of `as_text`.
    Figure {
        figure: Box<Figure>,
        as_text: Vec<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emphasis {
    Plain,
    Strong,
    Code,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Phrase {
    pub emphasis: Emphasis,
    pub text: String,
}

impl Phrase {
    pub fn plain(phrases: &[Self]) -> String {
        phrases.iter().map(|phrase| phrase.text.as_str()).collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// Each title, and whether the column holds numbers.
    pub columns: Vec<(String, bool)>,
    pub rows: Vec<Vec<String>>,
}

impl Block {
    pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, Option<String>)>) -> Self {
        Self::Facts(facts.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect())
    }

    pub fn table(titles: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        Self::Table(Table::new(titles, rows))
    }
}

impl Table {
    /// A title that starts with `>` marks a column of numbers.
    pub fn new(titles: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        let columns = titles
            .iter()
            .map(|title| (title.trim_start_matches('>').to_owned(), title.starts_with('>')))
            .collect();
        Self { columns, rows: rows.into_iter().collect() }
    }
}
