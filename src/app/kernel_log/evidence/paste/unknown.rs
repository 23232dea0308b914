//! Lines that no table has a row for: which of them are about time, and how they can be shown.

use std::hash::{DefaultHasher, Hasher};
use std::sync::LazyLock;

use crate::app::kernel_log::evidence::form::{Index, Starts, starts_with};
use crate::input::text;

/// So many different lines are shown.
const MOST_SHOWN: usize = 20;
/// In characters.
const LONGEST_SHOWN: usize = 200;
/// In bytes. A message says within so many what it is about.
const LONGEST_SEARCHED: usize = 512;
/// `time` and `clock` have many meanings, so a word for what went wrong must stand within this many words.
const NEARBY_WORDS: usize = 3;
/// Stands for a word that may be private.
const HIDDEN: &str = "***";
/// With a number after them, these name a device and no host.
const DEVICES: [&str; 7] = ["cpu", "hpet", "rtc", "ptp", "phc", "clocksource", "tsc"];

#[derive(Clone, Copy, PartialEq)]
enum Word {
    /// Only timekeeping uses it.
    Timekeeping,
    /// A particular clock or daemon.
    Named,
    TimeOrClock,
    /// Makes the word for time or clock after it a particular one.
    Qualifier,
    /// What goes wrong with clocks.
    Movement,
    /// What goes wrong with anything.
    Failure,
    Other,
}

#[rustfmt::skip]
const WORDS: [(Word, &[&str]); 6] = [
    (Word::Timekeeping, &["clocksource", "timekeeping", "adjtimex", "settimeofday"]),
    (Word::Named, &["tsc", "hpet", "rtc", "ntp", "ntpd", "ntpq", "chrony", "chronyd", "timesync", "timesyncd", "hwclock", "kvmclock", "pvclock", "vmclock"]),
    (Word::TimeOrClock, &["time", "clock", "clocks", "ticks"]),
    (Word::Qualifier, &["system", "wall", "hardware", "monotonic", "realtime", "guest"]),
    (Word::Movement, &[
        "jump", "jumps", "jumped", "jumping", "backward", "backwards", "skew", "skewed", "drift", "drifts", "drifted", "drifting",
        "stepped", "stepping", "warp", "warped", "leap", "leapt", "unsynchronized", "unsynchronised", "unsynced", "future", "ahead",
        "behind", "wrong", "unstable", "instable", "moved", "changed", "change", "offset", "lost", "losing",
    ]),
    (Word::Failure, &[
        "fail", "failed", "failure", "error", "bug", "broken", "invalid", "unable", "cannot", "not", "refused", "step", "reset",
        "adjusted", "adjusting", "stuck", "stopped", "slow", "off", "out", "differs", "mismatch", "unreliable",
    ]),
];

fn classify(word: &str) -> Word {
    static INDEX: LazyLock<Index<(&str, Word)>> = LazyLock::new(|| {
        Index::new(
            WORDS.iter().flat_map(|&(class, words)| words.iter().map(move |&word| (word, (word, class)))),
        )
    });
    // In lower case it is as often TypeScript's compiler.
    let known =
        INDEX.candidates(word).iter().find(|(known, _)| known.eq_ignore_ascii_case(word) && word != "tsc");
    known.map_or(Word::Other, |&(_, class)| class)
}

/// Whether a message seems to tell of trouble with the machine's time.
pub fn is_about_time(message: &str) -> bool {
    static SUBJECTS: LazyLock<Starts> = LazyLock::new(|| {
        let subjects = WORDS
            .iter()
            .filter(|(class, _)| matches!(class, Word::Timekeeping | Word::Named | Word::TimeOrClock));
        Starts::new(subjects.flat_map(|(_, words)| words.iter().copied()).chain(["leap"]))
    });
    if SUBJECTS.places(message, LONGEST_SEARCHED).next().is_none() {
        return false;
    }
    let searched = &message[..message.floor_char_boundary(LONGEST_SEARCHED)];
    let words = searched.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty());
    let (mut is_named, mut has_trouble, mut previous) = (false, false, (Word::Other, ""));
    let (mut time_at, mut movement_at) = (None, None);
    for (at, word) in words.enumerate() {
        let class = classify(word);
        match class {
            Word::Timekeeping => return true,
            Word::Named => is_named = true,
            Word::TimeOrClock => (time_at, is_named) = (Some(at), is_named || previous.0 == Word::Qualifier),
            Word::Movement => (movement_at, has_trouble) = (Some(at), true),
            Word::Failure => has_trouble = true,
            Word::Qualifier | Word::Other => {}
        }
        let are_near =
            time_at.zip(movement_at).is_some_and(|(time, movement)| time.abs_diff(movement) <= NEARBY_WORDS);
        let is_leap_second = previous.1.eq_ignore_ascii_case("leap") && word.eq_ignore_ascii_case("second");
        if are_near || is_leap_second || (is_named && has_trouble) {
            return true;
        }
        previous = (class, word);
    }
    false
}

/// A line about time that was not understood.
#[derive(Clone, Debug, PartialEq)]
pub struct UnknownLine {
    pub line: u64,
    /// The program and its message, without the words that may be private.
    pub text: String,
    /// How many lines differ from it in their numbers at most.
    pub times: u64,
}

/// The first few different lines.
#[derive(Default)]
pub struct UnknownLines(Vec<(u64, UnknownLine)>);

impl UnknownLines {
    pub fn push(&mut self, line: u64, host: Option<&str>, tag: Option<&str>, message: &str) {
        let mut hasher = DefaultHasher::new();
        message
            .as_bytes()
            .split(u8::is_ascii_digit)
            .filter(|part| !part.is_empty())
            .for_each(|part| hasher.write(part));
        let form = hasher.finish();
        if let Some((_, known)) = self.0.iter_mut().find(|(known, _)| *known == form) {
            known.times += 1;
        } else if self.0.len() < MOST_SHOWN {
            let text = tag.map_or(message.into(), |tag| format!("{tag}: {message}"));
            let text = without_private_words(&text, |word| host.is_some_and(|host| names(word, host)));
            self.0.push((form, UnknownLine { line, text, times: 1 }));
        }
    }

    pub fn into_shown<'a>(self, hosts: impl Iterator<Item = &'a str> + Clone) -> Vec<UnknownLine> {
        let shown = |(_, unknown): (u64, UnknownLine)| {
            let text =
                without_private_words(&unknown.text, |word| hosts.clone().any(|host| names(word, host)));
            UnknownLine { text: text::shortened(&text, LONGEST_SHOWN), ..unknown }
        };
        self.0.into_iter().map(shown).collect()
    }
}

/// Whether a word is a host's name, its first part, or holds that between hyphens.
fn names(word: &str, host: &str) -> bool {
    let short = host.split('.').next().unwrap_or(host);
    let dashed = |text: &str| format!("-{}-", text.to_lowercase().replace('_', "-"));
    dashed(word).contains(&dashed(short))
}

/// Keeps plain words and figures. Names with digits or dots, addresses, paths, ids and the values of settings go.
fn without_private_words(message: &str, is_host: impl Fn(&str) -> bool) -> String {
    let is_separator = |c: char| " ,;()[]{}<>'\"=".contains(c);
    let (mut shown, mut is_value) = (String::new(), false);
    for piece in message.split_inclusive(is_separator) {
        let word = piece.trim_end_matches(is_separator).trim_end_matches(['.', ':', '!', '?']);
        let is_public =
            word.is_empty() || (!is_host(word) && (is_figure(word) || (is_plain(word) && !is_value)));
        shown += if is_public { word } else { HIDDEN };
        shown += &piece[word.len()..];
        is_value = piece.ends_with('=') || (is_value && word.is_empty() && !piece.ends_with(' '));
    }
    shown
}

fn is_figure(word: &str) -> bool {
    let digits = word.trim_end_matches(|c: char| c.is_alphabetic() || c == '%');
    word.len() <= 20 && word.len() - digits.len() <= 4 && digits.parse::<f64>().is_ok()
}

fn is_plain(word: &str) -> bool {
    let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_device = DEVICES.iter().any(|device| device.len() == stem.len() && starts_with(stem, device));
    is_device || (word.len() <= 24 && word.chars().all(|c| c.is_alphabetic() || "-_".contains(c)))
}
