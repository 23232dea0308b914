//! A lesson's words: paragraphs in which `` `code` `` and `**new terms**` are marked.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::app::base::document::{Emphasis, Phrase};
use crate::app::base::terminal::fill_lines;
use crate::app::base::theme;
use crate::input::text::printable;

/// A number is never parted from these by the end of a line.
const UNITS: [&str; 11] = ["ns", "µs", "ms", "s", "min", "Hz", "MHz", "GHz", "ppm", "ppb", "ticks"];
/// Bytes. Shorter code is never broken over two lines.
const LONGEST_UNBROKEN_CODE: usize = 30;

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(from = "String")]
pub struct Text {
    pub paragraphs: Vec<Vec<Phrase>>,
}

impl From<String> for Text {
    fn from(written: String) -> Self {
        Self::parse(&written)
    }
}

impl Text {
    /// Blank lines part the paragraphs. A mark that is never closed is ordinary text.
    pub fn parse(written: &str) -> Self {
        let lines: Vec<String> = written.lines().map(|line| printable(line).trim().to_owned()).collect();
        let paragraphs = lines.split(String::is_empty).filter(|lines| !lines.is_empty());
        Self { paragraphs: paragraphs.map(|lines| phrases(&lines.join(" "))).collect() }
    }

    /// Without its marks.
    pub fn plain(&self) -> String {
        self.paragraphs.iter().map(|paragraph| Phrase::plain(paragraph)).collect::<Vec<_>>().join("\n")
    }

    pub fn lines(&self, width: u16) -> Vec<Line<'static>> {
        let paragraphs: Vec<_> =
            self.paragraphs.iter().map(|phrases| wrapped(phrases, width.into())).collect();
        paragraphs.join(&Line::default())
    }
}

fn phrases(mut rest: &str) -> Vec<Phrase> {
    let mut phrases = Vec::new();
    loop {
        let marked = [("`", Emphasis::Code), ("**", Emphasis::Strong)].map(|(mark, emphasis)| {
            let (before, after) = rest.split_once(mark)?;
            let (inside, after) = after.split_once(mark)?;
            Some((before, Phrase { emphasis, text: inside.into() }, after))
        });
        let Some((before, phrase, after)) = marked.into_iter().flatten().min_by_key(|found| found.0.len())
        else {
            phrases.push(Phrase { emphasis: Emphasis::Plain, text: rest.into() });
            phrases.retain(|phrase| !phrase.text.is_empty());
            return phrases;
        };
        phrases.extend([Phrase { emphasis: Emphasis::Plain, text: before.into() }, phrase]);
        rest = after;
    }
}

fn style(emphasis: Emphasis) -> Style {
    match emphasis {
        Emphasis::Plain => theme::PLAIN,
        Emphasis::Strong => theme::STRONG,
        Emphasis::Code => theme::DATA,
    }
}

/// Whether `piece` stays on the line of the word before it: a unit after its number, or the number of a CPU.
fn belongs_to(word: &str, piece: &str) -> bool {
    let is_unit = UNITS.contains(&piece.trim_end_matches(|sign: char| sign.is_ascii_punctuation()));
    (is_unit && word.ends_with(char::is_numeric)) || (word == "CPU" && piece.starts_with(char::is_numeric))
}

/// The pieces that a line may end between.
fn words(phrases: &[Phrase]) -> Vec<Vec<Span<'static>>> {
    let (mut words, mut word) = (Vec::new(), Line::default());
    for Phrase { emphasis, text } in phrases {
        let is_kept_whole = *emphasis == Emphasis::Code && text.len() <= LONGEST_UNBROKEN_CODE;
        for (index, piece) in text.split(' ').enumerate() {
            if index > 0 && (is_kept_whole || belongs_to(&word.to_string(), piece)) {
                word.push_span(" ");
            } else if index > 0 {
                words.push(std::mem::take(&mut word));
            }
            word.push_span(Span::styled(piece.to_owned(), style(*emphasis)));
        }
    }
    words.into_iter().chain([word]).filter(|word| word.width() > 0).map(|word| word.spans).collect()
}

fn wrapped(phrases: &[Phrase], width: usize) -> Vec<Line<'static>> {
    let words = words(phrases);
    let lines = fill_lines(&words, width, |word| word.iter().map(Span::width).sum());
    lines.iter().map(|line| Line::from(line.join(&Span::raw(" ")))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_are_read_and_a_number_keeps_its_unit() {
        let text = Text::parse("A **tick** is `a ** b`,\n  or 50 ns.\n \n\nA lone ` stays.\x1b[2J");
        let emphases: Vec<_> = text.paragraphs[0].iter().map(|phrase| phrase.emphasis).collect();
        assert_eq!(emphases[1..4], [Emphasis::Strong, Emphasis::Plain, Emphasis::Code]);
        let lines: Vec<_> = text.lines(23).iter().map(Line::to_string).collect();
        assert_eq!(lines, ["A tick is a ** b, or", "50 ns.", "", "A lone ` stays."]);
    }
}
