//! Picks the kernel's messages about clocks out of the lines of a log.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use super::event::{Event, FrequencyKind};
use super::form::{Index, Starts, starts_with};
use super::json::{JournalEntry, JsonReader, Taken};
use super::message;
use super::prefix::Prefix;
use crate::input::text;

/// Stands between two boots, as in the journal.
pub const REBOOT: &str = "-- Reboot --";
/// A message that starts so is about clocks, and is shown even if nothing is read from it.
const CLOCK_OPENINGS: [&str; 11] = [
    "clocksource: ",
    "tsc: ",
    "tsc adjust",
    "tsc synchronization",
    "checking tsc synchronization",
    "[firmware bug]: tsc",
    "hpet: ",
    "kvm-clock: ",
    "arch_timer: ",
    "time_init: ",
    "sched_clock: marking",
];
/// A form that starts with fewer bytes than this is too vague to show where a message starts.
const SHORTEST_OPENING: usize = 4;
/// A message starts within this many bytes of its line: room for a path, a date, a host name and an uptime.
const LONGEST_PREFIX: usize = 256;
/// In bytes. The kernel cuts its own records at 1 KiB, or 2 KiB for the command line.
pub const LONGEST_RECORD: usize = 4096;
/// In characters. The longest message about clocks has about 180.
const LONGEST_MESSAGE: usize = 240;

/// Every way in which a known message may start.
static OPENINGS: LazyLock<(Starts, Index<&str>)> = LazyLock::new(|| {
    let heads = message::MESSAGES.iter().filter_map(|(form, _)| form.split('*').next());
    let heads = heads.filter(|head| head.len() >= SHORTEST_OPENING || *head == "'");
    let all = heads.chain(CLOCK_OPENINGS).chain(message::SUBSYSTEMS).chain([message::WATCHDOG]);
    (Starts::new(all.clone()), Index::new(all.map(|opening| (opening, opening))))
});

#[derive(Clone, Debug, PartialEq)]
pub struct LogLine {
    pub prefix: Prefix,
    /// Printable, and with nothing private in it.
    pub message: String,
    pub event: Event,
}

impl LogLine {
    /// The kernel's lines about clocks, in the order of the log.
    pub fn all(log: impl Iterator<Item = impl AsRef<str>>) -> impl Iterator<Item = Self> {
        let mut json = JsonReader::default();
        log.filter_map(move |raw| {
            let line = printable(raw.as_ref());
            match json.take(&line) {
                Taken::NotJson => Some(Self::find(&line)?.0),
                Taken::Nothing => None,
                Taken::Entry(entry) => Self::of_entry(&entry),
            }
        })
    }

    pub fn of_entry(entry: &JournalEntry) -> Option<Self> {
        entry.is_kernel.then_some(())?;
        Some(Self { prefix: entry.prefix, ..Self::find(&printable(&entry.message))?.0 })
    }

    /// The kernel's message in a printable line, and the text before it.
    pub fn find(line: &str) -> Option<(Self, &str)> {
        let line = &line[..line.floor_char_boundary(LONGEST_RECORD)];
        let (starts, openings) = &*OPENINGS;
        let opens = |&at: &usize| {
            openings.candidates(&line[at..]).iter().any(|opening| starts_with(&line[at..], opening))
        };
        let start = starts.places(line, LONGEST_PREFIX).find(opens)?;
        let (before, message) = line.split_at(start);

        let message = single_spaced(message);
        let event = message::parse(&message);
        let is_about_clocks = CLOCK_OPENINGS.iter().any(|opening| starts_with(&message, opening));
        if event.is_none() && !is_about_clocks {
            return None;
        }
        // The driver of Arm's timer has had many names, and nothing else prints its message.
        let is_of_arm_timer = matches!(event, Some(Event::Frequency(FrequencyKind::Firmware, _)));
        let before = if is_of_arm_timer { without_driver(before) } else { before };
        let prefix = Prefix::parse(before).filter(|prefix| event.is_some() || !prefix.lacks_tag)?;
        let event = event.unwrap_or(Event::Remark);
        // These lines also hold a boot id, the builder's name, or parameters that may be secret.
        let message = match &event {
            Event::Reboot => REBOOT.into(),
            Event::Version(version) => format!("Linux version {}.{}", version.major, version.minor),
            Event::Parameters(parameters) => format!("Kernel command line: {}", parameters.join(" ")),
            _ => message,
        };
        let is_long = message.len() > LONGEST_MESSAGE;
        let message = if is_long { text::shortened(&message, LONGEST_MESSAGE) } else { message };
        Some((Self { prefix, message, event }, before))
    }

    /// Whether the tables have a row for it.
    pub fn is_understood(&self) -> bool {
        self.event != Event::Remark || message::is_known_remark(&self.message)
    }
}

/// In a form that [`LogLine::all`] reads back.
impl fmt::Display for LogLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.prefix.stamp, self.message)
    }
}

fn without_driver(prefix: &str) -> &str {
    let is_of_name = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let before =
        prefix.strip_suffix(": ").filter(|rest| !rest.ends_with("kernel") && rest.ends_with(is_of_name));
    before.map_or(prefix, |rest| rest.trim_end_matches(is_of_name))
}

/// Without colour codes and the like. Nearly every line has none, and the test for that has no branch.
pub fn printable(line: &str) -> Cow<'_, str> {
    let is_plain = line.bytes().fold(true, |is_plain, byte| is_plain & (b' '..=b'~').contains(&byte));
    if is_plain { Cow::Borrowed(line) } else { Cow::Owned(text::printable(line)) }
}

/// /dev/kmsg and rsyslog each have an escape for a tab.
pub fn single_spaced(message: &str) -> String {
    let mut spaced = String::with_capacity(message.len());
    let escapes: &[&str] =
        if message.contains("\\x09") || message.contains("#011") { &["\\x09", "#011"] } else { &[] };
    for word in message.split_ascii_whitespace() {
        let word = escapes.iter().fold(word, |word, tab| {
            let word = word.strip_prefix(tab).unwrap_or(word);
            word.strip_suffix(tab).unwrap_or(word)
        });
        if !word.is_empty() {
            spaced.push_str(word);
            spaced.push(' ');
        }
    }
    spaced.pop();
    spaced
}
