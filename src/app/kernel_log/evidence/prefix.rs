//! What dmesg, the journal, syslog, grep and mail programs put before a message, and whether it shows that the
//! kernel wrote the message.

use super::stamp::{Date, Stamp, time_of_day_at};

/// A syslog priority is eight times the facility plus the level, and the kernel's facility is 0.
pub const KERNEL_PRIORITIES: std::ops::Range<u64> = 0..8;
const KERNEL_TAGS: [&str; 4] = ["kernel:", "kernel[0]:", "vmunix:", "kernel "];
/// Words that say nothing about the writer: levels, and the field name in `journalctl -o verbose`.
const NEUTRAL_WORDS: [&str; 11] =
    ["kern", "emerg", "alert", "crit", "err", "warn", "warning", "notice", "info", "debug", "message="];
/// The facilities under which `dmesg -x` shows what programs wrote to the kernel's log.
const PROGRAM_FACILITIES: [&str; 3] = ["user", "daemon", "syslog"];
const LOG_FILES: [&str; 4] = ["dmesg", "kern.log", "messages", "syslog"];
/// Beyond any uptime. A larger number in brackets is something else, such as a Unix time.
const LONGEST_UPTIME_S: f64 = 1e9;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Prefix {
    pub stamp: Stamp,
    /// How many rotations old the file is that grep named: 0 for `kern.log`, 3 for `kern.log.2.gz`.
    pub file_age: u32,
    /// The number of a /dev/kmsg record. It rises throughout a boot.
    pub sequence: Option<u64>,
    /// A hash of the journal's boot id.
    pub boot: Option<u64>,
    /// A host name stood right before the message, so the message's first word may be a program's name.
    pub lacks_tag: bool,
}

/// The last part of a prefix that is certain to be no part of a message.
#[derive(Clone, Copy, PartialEq)]
enum Anchor {
    None,
    TimeOfDay,
    Brackets,
    KernelTag,
}

impl Prefix {
    /// `None` if a program wrote the line, or if what follows the prefix is only the tail of another message.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let (file_age, mut rest) = without_file(text.trim_start_matches([' ', '>']));
        let mut prefix = Self { file_age, ..Self::default() };
        if let Some([priority, sequence, microseconds]) = kmsg_header(rest) {
            prefix.sequence = Some(sequence);
            prefix.stamp.uptime_s = uptime(microseconds as f64 / 1e6);
            return KERNEL_PRIORITIES.contains(&priority).then_some(prefix);
        }
        prefix.stamp.date = Date::find(rest);

        let (mut anchor, mut loose_words, mut is_from_program) = (Anchor::None, 0, false);
        while let Some(part) = next_part(&mut rest) {
            match part {
                Part::Neutral => {}
                Part::Priority(priority) => is_from_program |= !KERNEL_PRIORITIES.contains(&priority),
                Part::Brackets(inside) => {
                    prefix.stamp.uptime_s = prefix.stamp.uptime_s.or_else(|| bracketed_uptime(inside));
                    (anchor, loose_words) = (Anchor::Brackets, 0);
                }
                Part::TimeOfDay if anchor == Anchor::KernelTag => loose_words += 1,
                Part::TimeOfDay => (anchor, loose_words) = (Anchor::TimeOfDay, 0),
                Part::KernelTag => (anchor, loose_words, is_from_program) = (Anchor::KernelTag, 0, false),
                Part::Word(tag) if tag.ends_with("]:") || (tag.ends_with(':') && anchor != Anchor::None) => {
                    return None;
                }
                Part::Word(word) => {
                    is_from_program |= PROGRAM_FACILITIES.contains(&word.split(['.', ':']).next()?);
                    loose_words += 1;
                }
            }
        }
        prefix.lacks_tag = anchor == Anchor::TimeOfDay && loose_words == 1;
        (!is_from_program && (loose_words == 0 || prefix.lacks_tag)).then_some(prefix)
    }

    /// The times in the prefix of any writer's line.
    pub fn of_any_writer(text: &str) -> Self {
        let (file_age, rest) = without_file(text);
        let in_brackets =
            || rest.split('[').skip(1).find_map(|inside| bracketed_uptime(inside.split(']').next()?));
        let in_header = || uptime(kmsg_header(rest.split_inclusive(';').next()?)?[2] as f64 / 1e6);
        let uptime_s = if rest.starts_with(|c: char| c.is_ascii_digit()) { in_header() } else { None };
        let stamp = Stamp { date: Date::find(rest), uptime_s: uptime_s.or_else(in_brackets) };
        Self { stamp, file_age, ..Self::default() }
    }
}

/// The age of the file that grep named, and what follows its name.
fn without_file(text: &str) -> (u32, &str) {
    let first_word = text.split(' ').next().unwrap_or_default();
    let Some((file, _)) = first_word.split_once(':').filter(|(file, _)| is_file_name(file)) else {
        return (0, text);
    };
    let rotation = file.rsplit('.').take(2).find_map(|part| part.parse::<u16>().ok());
    (rotation.map_or(0, |number| u32::from(number) + 1), &text[file.len() + 1..])
}

enum Part<'a> {
    Priority(u64),
    Brackets(&'a str),
    TimeOfDay,
    KernelTag,
    /// A number, a level or a quotation mark.
    Neutral,
    Word(&'a str),
}

fn next_part<'a>(rest: &mut &'a str) -> Option<Part<'a>> {
    let text = Some(rest.trim_start()).filter(|text| !text.is_empty())?;
    let enclosed = |open, close| text.strip_prefix(open)?.split_once(close);
    let part;
    (part, *rest) = if let Some((inside, after)) = enclosed('[', ']') {
        (Part::Brackets(inside), after)
    } else if let Some((inside, after)) = enclosed('<', '>') {
        (inside.parse().map_or(Part::Neutral, Part::Priority), after)
    } else if let Some(after) = KERNEL_TAGS.iter().find_map(|tag| text.strip_prefix(tag)) {
        (Part::KernelTag, after)
    } else {
        // A bracket after a name holds a process id. Any other starts the next part.
        let ends_word =
            |pair: &[u8]| pair[1] == b' ' || (pair[1] == b'[' && !pair[0].is_ascii_alphanumeric());
        let (word, after) =
            text.split_at(text.as_bytes().windows(2).position(ends_word).map_or(text.len(), |at| at + 1));
        (classify(word), after)
    };
    Some(part)
}

fn classify(word: &str) -> Part<'_> {
    let is_neutral = |piece: &str| !piece.contains(char::is_alphabetic) || NEUTRAL_WORDS.contains(&piece);
    if time_of_day_at(word).is_some() {
        Part::TimeOfDay
    } else if word.split([':', '.']).all(is_neutral) {
        Part::Neutral
    } else {
        Part::Word(word)
    }
}

pub fn is_file_name(text: &str) -> bool {
    let is_known = LOG_FILES.iter().any(|name| text.starts_with(name));
    !text.contains([' ', '[', ';']) && (is_known || text.contains(".log") || text.starts_with(['/', '.']))
}

/// The priority, sequence number and microseconds of `6,412,1650455,-;`.
fn kmsg_header(text: &str) -> Option<[u64; 3]> {
    let mut fields = text.trim_end().strip_suffix(';').filter(|header| !header.contains(' '))?.split(',');
    let mut number = || fields.next()?.parse().ok();
    Some([number()?, number()?, number()?])
}

/// `dmesg -d` adds a difference in angle brackets, and `dmesg -H` prints one alone, with a plus sign.
pub fn bracketed_uptime(inside: &str) -> Option<f64> {
    let number = inside.split('<').next()?.trim();
    uptime(number.parse().ok().filter(|_| number.contains('.') && !number.starts_with(['+', '-']))?)
}

pub fn uptime(seconds: f64) -> Option<f64> {
    (0.0..LONGEST_UPTIME_S).contains(&seconds).then_some(seconds)
}
