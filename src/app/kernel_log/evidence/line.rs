//! Picks the kernel's messages about clocks out of the lines of a log.

use std::borrow::Cow;
use std::fmt;

use super::event::Event;
use super::json::{JsonReader, Taken};
use super::message::{self, starts_with};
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
/// How every other message that [`message::parse`] knows may start.
const OTHER_OPENINGS: [&str; 37] = [
    "'",
    "-- boot ",
    "-- reboot --",
    "[firmware bug]: cntfrq",
    "acpi: ",
    "architected ",
    "bios bug: cpu#",
    "booting paravirtualized",
    "clocksource ",
    "cntfrq mismatch",
    "command line: ",
    "cpu features: ",
    "cpu#",
    "cpus ",
    "detected ",
    "enabling non-boot",
    "hpet0: ",
    "hypervisor detected",
    "kernel command line: ",
    "kvm: smp vm",
    "linux version ",
    "marking ",
    "measured ",
    "override clocksource",
    "pit calibration",
    "pm: ",
    "read-back delay",
    "refined tsc",
    "switched to ",
    "switching to ",
    "time.c: ",
    "time: ",
    "timekeeping ",
    "tsc appears",
    "tsc found",
    "tsc warped",
    "warning: estimating",
];
/// A message starts within this many bytes of its line: room for a path, a date, a host name and an uptime.
const LONGEST_PREFIX: usize = 256;
/// In bytes. The kernel cuts its own records at 1 KiB, or 2 KiB for the command line.
const LONGEST_RECORD: usize = 4096;
/// In characters. The longest message about clocks has about 180.
const LONGEST_MESSAGE: usize = 240;

/// For each first byte of an opening, a bit for each second byte modulo 32, which ignores case.
/// It lets most words of a log pass with one look-up.
const SECOND_BYTES: [u32; 256] = {
    let (mut table, mut index) = ([0; 256], 0);
    while index < CLOCK_OPENINGS.len() + OTHER_OPENINGS.len() {
        let opening = match index.checked_sub(CLOCK_OPENINGS.len()) {
            Some(other) => OTHER_OPENINGS[other].as_bytes(),
            None => CLOCK_OPENINGS[index].as_bytes(),
        };
        table[opening[0] as usize] |= if opening.len() > 1 { 1 << (opening[1] % 32) } else { u32::MAX };
        index += 1;
    }
    table
};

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
                Taken::NotJson => Self::find(&line),
                Taken::Nothing => None,
                Taken::KernelEntry(prefix, message) => {
                    Some(Self { prefix, ..Self::find(&printable(&message))? })
                }
            }
        })
    }

    fn find(line: &str) -> Option<Self> {
        let line = &line[..line.floor_char_boundary(LONGEST_RECORD)];
        let bytes = line.as_bytes();
        let may_open = |&at: &usize| {
            SECOND_BYTES[usize::from(bytes[at].to_ascii_lowercase())] >> (bytes[at + 1] % 32) & 1 == 1
                && (at == 0 || !bytes[at - 1].is_ascii_alphanumeric())
        };
        let opens = |&at: &usize| {
            CLOCK_OPENINGS.iter().chain(&OTHER_OPENINGS).any(|opening| starts_with(&line[at..], opening))
        };
        let start = (0..bytes.len().saturating_sub(1).min(LONGEST_PREFIX)).filter(may_open).find(opens)?;
        let (prefix, message) = line.split_at(start);

        let message = single_spaced(message);
        let event = message::parse(&message);
        let is_about_clocks = CLOCK_OPENINGS.iter().any(|opening| starts_with(&message, opening));
        if event.is_none() && !is_about_clocks {
            return None;
        }
        let prefix = Prefix::parse(prefix).filter(|prefix| event.is_some() || !prefix.lacks_tag)?;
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
        Some(Self { prefix, message, event })
    }
}

/// In a form that [`LogLine::all`] reads back.
impl fmt::Display for LogLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.prefix.stamp, self.message)
    }
}

/// Without colour codes and the like. Nearly every line has none, and the test for that has no branch.
fn printable(line: &str) -> Cow<'_, str> {
    let is_plain = line.bytes().fold(true, |is_plain, byte| is_plain & (b' '..=b'~').contains(&byte));
    if is_plain { Cow::Borrowed(line) } else { Cow::Owned(text::printable(line)) }
}

/// /dev/kmsg and rsyslog each have an escape for a tab.
fn single_spaced(message: &str) -> String {
    let mut spaced = String::with_capacity(message.len());
    for word in message.split_ascii_whitespace() {
        let word = ["\\x09", "#011"].iter().fold(word, |word, tab| {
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
