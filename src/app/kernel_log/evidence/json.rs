//! Entries as `journalctl -o json`, `-o json-pretty` and `dmesg --json` print them.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::Deserialize;

use super::prefix::{self, KERNEL_PRIORITIES, Prefix};
use super::stamp::Date;

/// The bytes kept of an entry that spans lines. A kernel entry takes about a kilobyte.
const LONGEST_ENTRY: usize = 16 << 10;

#[derive(Default, Deserialize)]
struct Entry {
    #[serde(rename = "MESSAGE", alias = "msg")]
    message: Option<Message>,
    #[serde(rename = "_TRANSPORT")]
    transport: Option<String>,
    #[serde(rename = "SYSLOG_IDENTIFIER")]
    identifier: Option<String>,
    #[serde(rename = "SYSLOG_FACILITY")]
    facility: Option<String>,
    #[serde(rename = "_HOSTNAME")]
    host_name: Option<String>,
    #[serde(rename = "_MACHINE_ID")]
    machine_id: Option<String>,
    #[serde(rename = "_BOOT_ID")]
    boot_id: Option<String>,
    /// The kernel's own stamp, in microseconds.
    #[serde(rename = "_SOURCE_MONOTONIC_TIMESTAMP")]
    written_us: Option<String>,
    /// When the journal took the entry, in microseconds after boot.
    #[serde(rename = "__MONOTONIC_TIMESTAMP")]
    received_us: Option<String>,
    /// When the journal took the entry, in microseconds after 1970.
    #[serde(rename = "__REALTIME_TIMESTAMP")]
    unix_us: Option<String>,
    #[serde(rename = "pri")]
    dmesg_priority: Option<u64>,
    #[serde(rename = "time")]
    dmesg_uptime_s: Option<f64>,
}

/// The journal gives a message with control characters as an array of bytes.
#[derive(Deserialize)]
#[serde(untagged)]
enum Message {
    Text(String),
    Bytes(Vec<u8>),
}

/// What a line of a log turned out to be.
pub enum Taken {
    NotJson,
    /// Part of an entry, or an entry without a message.
    Nothing,
    Entry(JournalEntry),
}

pub struct JournalEntry {
    pub prefix: Prefix,
    pub host: Option<String>,
    /// The program that wrote it.
    pub tag: Option<String>,
    pub is_kernel: bool,
    pub message: String,
}

/// Puts together entries that are printed with a field on each line.
#[derive(Default)]
pub struct JsonReader {
    unfinished: Option<String>,
}

impl JsonReader {
    /// The line has no control characters.
    pub fn take(&mut self, line: &str) -> Taken {
        // `-o json-sse` starts each entry with a field name.
        let line = line.strip_prefix("data: ").unwrap_or(line).trim();
        let entry = match (line.as_bytes().first(), &mut self.unfinished) {
            (Some(b'{'), _) if line.len() > 1 => whole_entry(line),
            (Some(b'{'), unfinished) => {
                *unfinished = Some("{".into());
                None
            }
            (Some(b'}'), unfinished) => {
                let fields = std::mem::replace(unfinished, line.ends_with('{').then(|| "{".into()));
                fields.and_then(|fields| whole_entry(&(fields + "}")))
            }
            (Some(_), Some(fields)) if is_within_entry(line) => {
                if fields.len() + line.len() <= LONGEST_ENTRY {
                    fields.push_str(line);
                }
                None
            }
            _ => return Taken::NotJson,
        };
        entry.unwrap_or(Taken::Nothing)
    }
}

/// A field, or a line of an array of strings or bytes.
fn is_within_entry(line: &str) -> bool {
    line.starts_with('"') || line.bytes().all(|byte| byte.is_ascii_digit() || b",]".contains(&byte))
}

/// The message and its writer, from an entry that was cut off or edited. To skip it might hide a demotion.
fn salvage(json: &str) -> Option<Entry> {
    let field = |name: &str| {
        let value = json.split_once(name)?.1.trim_start().strip_prefix(':')?;
        String::deserialize(&mut serde_json::Deserializer::from_str(value)).ok()
    };
    Some(Entry {
        message: Some(Message::Text(field("\"MESSAGE\"")?)),
        transport: field("\"_TRANSPORT\""),
        identifier: field("\"SYSLOG_IDENTIFIER\""),
        host_name: field("\"_HOSTNAME\""),
        ..Entry::default()
    })
}

fn whole_entry(json: &str) -> Option<Taken> {
    // Whatever follows the entry on its line is left unread.
    let entry =
        Entry::deserialize(&mut serde_json::Deserializer::from_str(json)).ok().or_else(|| salvage(json))?;
    let is_kernel = [&entry.transport, &entry.identifier].into_iter().flatten().all(|name| name == "kernel")
        && entry.facility.is_none_or(|facility| facility == "0")
        && entry.dmesg_priority.is_none_or(|priority| KERNEL_PRIORITIES.contains(&priority));
    let microseconds = entry.written_us.or(entry.received_us).and_then(|text| text.parse::<f64>().ok());
    let hash = |id| BuildHasherDefault::<DefaultHasher>::default().hash_one(id);
    let mut prefix = Prefix { boot: entry.boot_id.map(hash), ..Prefix::default() };
    prefix.stamp.uptime_s = microseconds.map(|us| us / 1e6).or(entry.dmesg_uptime_s).and_then(prefix::uptime);
    prefix.stamp.date =
        entry.unix_us.and_then(|text| Date::of_unix_time(text.parse::<u64>().ok()? / 1_000_000));
    let message = match entry.message? {
        Message::Text(text) => text,
        Message::Bytes(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
    };
    let (host, tag) =
        (entry.host_name.or(entry.machine_id), entry.identifier.filter(|name| name != "kernel"));
    Some(Taken::Entry(JournalEntry { prefix, host, tag, is_kernel, message }))
}
