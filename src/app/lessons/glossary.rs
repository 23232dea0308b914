//! The glossary. Its one source is the manual's page.

use super::prose::Text;
use crate::app::base::document::Emphasis;

const PAGE: &str = include_str!("../../../docs/glossary.md");

#[derive(Clone, Debug)]
pub struct Term {
    /// The term, and its other names and forms, in lower case.
    pub names: Vec<String>,
    /// The entry, which begins with the names.
    pub entry: Text,
}

/// An entry is a paragraph that starts in bold, and all that is bold in it is a name of its term.
pub fn terms() -> Vec<Term> {
    let term = |paragraph| {
        let entry = Text::parse(paragraph);
        let strong = entry.paragraphs.iter().flatten().filter(|phrase| phrase.emphasis == Emphasis::Strong);
        Term { names: strong.map(|phrase| phrase.text.to_lowercase()).collect(), entry }
    };
    PAGE.split("\n\n").filter(|paragraph| paragraph.starts_with("**")).map(term).collect()
}

/// The entries of some terms, one after another.
pub fn entries<'a>(terms: impl IntoIterator<Item = &'a Term>) -> Text {
    Text { paragraphs: terms.into_iter().flat_map(|term| term.entry.paragraphs.clone()).collect() }
}

/// The positions in `terms` of those that `text` uses, in the order of use. Where names overlap, the longest is meant,
/// so that "bit shift" is no use of "shift".
pub fn used_in(terms: &[Term], text: &str) -> Vec<usize> {
    let text = text.to_lowercase().replace('_', " ");
    let (mut rest, mut used) = (text.as_str(), Vec::new());
    while !rest.is_empty() {
        let longest = terms.iter().enumerate().flat_map(|(position, term)| {
            term.names
                .iter()
                .filter(|name| starts_with_word(rest, name))
                .map(move |name| (name.len(), position))
        });
        let longest = longest.max();
        used.extend(longest.map(|(_, position)| position).filter(|position| !used.contains(position)));
        rest = rest[longest.map_or(0, |(length, _)| length)..]
            .trim_start_matches(char::is_alphanumeric)
            .trim_start_matches(|letter: char| !letter.is_alphanumeric());
    }
    used
}

/// A regular plural or form of a verb counts as the word.
fn starts_with_word(text: &str, word: &str) -> bool {
    text.strip_prefix(word).is_some_and(|after| {
        let ending = after.split(|letter: char| !letter.is_alphanumeric()).next().unwrap_or("");
        ["", "s", "es", "d", "ed", "ing"].contains(&ending)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_name_is_meant_and_only_whole_words_count() {
        let terms = terms();
        let used = used_in(&terms, "Bit shifts, a ticket, shifted `__rdtsc()` and timer ticks.");
        let names: Vec<_> = used.into_iter().map(|position| terms[position].names[0].as_str()).collect();
        assert_eq!(names, ["bit shift", "shift", "rdtsc", "timer tick"]);
    }

    #[test]
    fn the_entries_are_in_the_order_of_the_alphabet() {
        let names: Vec<_> = terms().into_iter().map(|term| term.names[0].clone()).collect();
        assert_eq!(names.windows(2).find(|pair| pair[0] >= pair[1]), None);
    }
}
