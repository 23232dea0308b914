//! Finds the time, the host and the program before any writer's message, and a shell's prompt.

use super::statement::Writer;
use crate::app::kernel_log::evidence::form::scan;
use crate::app::kernel_log::evidence::prefix::{bracketed_uptime, is_file_name};
use crate::app::kernel_log::evidence::stamp::time_of_day_at;

/// A time ends within this many words: a host's or a file's name, and `Tue Mar 3 09:12:01`.
const WORDS_OF_STAMP: usize = 5;
/// A year, a zone, a host, a level and the program.
const WORDS_AFTER_STAMP: usize = 5;
/// In bytes.
const LONGEST_PROMPT: usize = 120;
/// In bytes: the limit of DNS.
const LONGEST_HOST: usize = 253;
const FACILITIES: [&str; 7] = ["kern.", "daemon.", "user.", "syslog.", "auth", "cron.", "local"];
const LEVELS: [&str; 9] = ["emerg", "alert", "crit", "err", "warn", "warning", "notice", "info", "debug"];

#[derive(Debug, PartialEq)]
pub struct Header<'a> {
    /// All that stands before the message.
    pub text: &'a str,
    pub host: Option<&'a str>,
    /// The program. `None` for the kernel too.
    pub tag: Option<&'a str>,
    pub message: &'a str,
}

impl<'a> Header<'a> {
    pub fn of(line: &'a str) -> Self {
        let Parts { host, tag, message, host_before_stamp } = Parts::of(line);
        let host = tag.and(host).or(host_before_stamp);
        // What programs write to the kernel's log has a header of its own.
        let (tag, message) = match tag.and_then(Writer::of_tag) {
            Some(Writer::Kernel) => {
                let inner = Parts::of(message);
                (inner.tag.filter(|&tag| tag != "kernel"), inner.message)
            }
            _ => (tag, message),
        };
        Self { text: &line[..line.len() - message.len()], host, tag, message }
    }

    pub fn is_of_kernel_log(&self) -> bool {
        self.text.trim_end().ends_with([']', ';']) || self.text.contains("kernel:")
    }

    /// The name that the host takes from this line on, as a cloud's image does in its first boot.
    pub fn new_host_name(&self) -> Option<&'a str> {
        const FORMS: [&str; 4] = [
            "hostname set to <*>",
            "changed host name to '*'",
            "changed hostname to '*'",
            "system hostname changed to '*'",
        ];
        // systemd itself says so in every boot, of a name that need not be new.
        matches!(self.tag?, "systemd-hostnamed" | "systemd-resolved").then_some(())?;
        FORMS
            .iter()
            .find_map(|form| scan(self.message, form))
            .map(|[name, ..]| name)
            .filter(|name| is_host_name(name))
    }
}

/// The host in what is known to stand before a kernel message.
pub fn host_in_prefix(prefix: &str) -> Option<&str> {
    let parts = Parts::of(prefix);
    parts.host.or(parts.host_before_stamp)
}

struct Parts<'a> {
    /// The word that is the host's name, if a program or a message is known to follow it.
    host: Option<&'a str>,
    /// As pdsh and clush print it.
    host_before_stamp: Option<&'a str>,
    tag: Option<&'a str>,
    message: &'a str,
}

impl<'a> Parts<'a> {
    fn of(line: &'a str) -> Self {
        let first = next_word(line).0;
        let stamp = if tag_of(first, false).is_some() { None } else { after_stamp(line) };
        let (message, is_syslog) = stamp.unwrap_or((line, false));
        let host_before_stamp =
            stamp.and(first.strip_suffix(':')).filter(|name| is_host_name(name) && !is_file_name(name));
        let mut parts = Self { host: None, host_before_stamp, tag: None, message: message.trim_start() };
        let mut rest = message;
        for _ in 0..WORDS_AFTER_STAMP {
            let (word, after) = match rest.trim_start().strip_prefix("kernel:") {
                Some(after) => ("kernel:", after),
                None => next_word(rest),
            };
            if let Some(tag) = tag_of(word, is_syslog && parts.host.is_some()) {
                return Self { tag: Some(tag), message: after.trim_start(), ..parts };
            }
            if stamp.is_none() || !is_neutral(word) {
                if parts.host.is_some() || !is_host_name(word) || word == "kernel" {
                    break;
                }
                parts.host = Some(word);
            }
            rest = after;
        }
        parts
    }
}

fn next_word(text: &str) -> (&str, &str) {
    let text = &text[text.bytes().take_while(|&byte| byte == b' ').count()..];
    text.split_at(text.bytes().take_while(|&byte| byte != b' ').count())
}

/// What follows the time that a line starts with, and whether that is in syslog's form, which a host follows.
fn after_stamp(line: &str) -> Option<(&str, bool)> {
    let (mut rest, mut is_in_brackets) = (line, false);
    for index in 0..WORDS_OF_STAMP {
        let text = rest.trim_start();
        let (word, after) = next_word(text);
        if let Some(open) = word.bytes().position(|byte| byte == b'[') {
            is_in_brackets = true;
            let (inside, after) = text[open + 1..].split_once(']').unwrap_or_default();
            if (index, open) == (0, 0) || bracketed_uptime(inside).is_some() {
                return (!inside.is_empty()).then_some((after, false));
            }
        }
        if time_of_day_at(word).is_some() {
            // Syslog gives a date too, and only dmesg's form of ISO 8601 has a comma.
            let is_syslog = (index > 0 || time_of_day_at(word) != Some(0)) && !word.contains(',');
            return Some(if is_in_brackets { (text.split_once(']')?.1, false) } else { (after, is_syslog) });
        }
        if index == 0 && word.starts_with(|c: char| c.is_ascii_digit()) && word.contains(',') {
            return Some((&text[word.find(';')? + 1..], false));
        }
        if index > 0 && word.ends_with(':') && word.starts_with(char::is_alphabetic) {
            return None;
        }
        rest = after;
    }
    None
}

/// The program in `name[12]:`, or in `name:` if it is a known one or nothing else can stand there.
fn tag_of(word: &str, is_due: bool) -> Option<&str> {
    let word = word.strip_suffix(':')?;
    let with_id = word.strip_suffix(']').and_then(|word| word.rsplit_once('['));
    let with_id = with_id.filter(|(name, id)| {
        !name.is_empty() && !name.contains(';') && id.bytes().all(|byte| byte.is_ascii_digit())
    });
    let path = with_id.map_or(word, |(name, _)| name);
    let name = &path[path.bytes().rposition(|byte| byte == b'/').map_or(0, |at| at + 1)..];
    (with_id.is_some() || is_due || Writer::of_tag(name).is_some()).then_some(name)
}

/// A year, a time zone, or a facility with its level.
fn is_neutral(word: &str) -> bool {
    let is_zone = (3..=4).contains(&word.len())
        && word.bytes().all(|byte| byte.is_ascii_uppercase())
        && (word.ends_with('T') || word == "UTC");
    let is_level = || {
        FACILITIES.iter().any(|start| word.starts_with(start))
            && word.split_once('.').is_some_and(|(_, level)| LEVELS.contains(&level))
    };
    is_zone
        || word.starts_with('<')
        || word.bytes().all(|byte| byte.is_ascii_digit() || b"+-".contains(&byte))
        || is_level()
}

pub fn is_host_name(word: &str) -> bool {
    word.len() <= LONGEST_HOST
        && word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}

/// A line on which somebody typed a command, or with which Ansible starts a host's output.
#[derive(Debug, PartialEq)]
pub struct Prompt<'a> {
    /// Where the command ran.
    pub host: Option<&'a str>,
    pub command: Option<&'a str>,
}

impl<'a> Prompt<'a> {
    pub fn of(line: &'a str) -> Option<Self> {
        if line.ends_with(">>") {
            let [host, ..] = scan(line, "* | * | rc=")?;
            return is_host_name(host).then_some(Self { host: Some(host), command: None });
        }
        let (start, is_sign) =
            (&line.as_bytes()[..line.len().min(LONGEST_PROMPT)], |byte: &u8| (b'#'..=b'%').contains(byte));
        // Nearly every line has none of `#$%`, and this test has no branch.
        start.iter().fold(false, |found, byte| found | is_sign(byte)).then_some(())?;
        let at = start.iter().position(is_sign)?;
        let (before, command) = (line[..at].trim_end(), &line[at + 1..]);
        let place = before.split_once('@').map(|(_, place)| place);
        let place = place.or_else(|| (before.contains(":~") || before.contains(":/")).then_some(before));
        let is_prompt = (before.is_empty() || place.is_some() || before.ends_with('~'))
            && (command.is_empty() || command.starts_with(' '))
            && before.split(' ').count() <= 3;
        let mut words = command.split_ascii_whitespace();
        let remote = if words.next() == Some("ssh") {
            words.next().and_then(|word| word.rsplit('@').next())
        } else {
            None
        };
        let local = place.and_then(|place| place.split([':', ' ', ']']).next());
        let host = remote.into_iter().chain(local).find(|name| is_host_name(name));
        is_prompt.then_some(Self { host, command: Some(command.trim()) })
    }
}
