//! A saved log with whatever came with it: the lines of daemons and guest tools, the output of commands, several hosts.

mod header;
mod history;
mod host_log;
mod hosts;
mod patterns;
mod peers;
mod statement;
#[cfg(test)]
mod tests;
mod unknown;

use std::borrow::Cow;

pub use self::host_log::HostLog;
pub use self::statement::{Daemon, Entry, Statement, Step, Synchronisation, Writer};
pub use self::unknown::UnknownLine;

use self::header::{Header, Prompt, host_in_prefix, is_host_name};
use self::hosts::{Hosts, Item};
use self::patterns::Author;
use self::peers::{MOST_PEERS, Peer};
use self::unknown::{UnknownLines, is_about_time};
use super::event::{Event, FrequencyKind, WatchdogLine};
use super::form::{number, scan};
use super::json::{JournalEntry, JsonReader, Taken};
use super::line::{LONGEST_RECORD, LogLine, printable, single_spaced};
use super::prefix::Prefix;
use crate::counter::clocksource::Clocksource;

/// These log the commands that people type, which may quote anything.
const QUOTING_PROGRAMS: [&str; 11] =
    ["sudo", "su", "bash", "-bash", "sh", "zsh", "CRON", "CROND", "audit", "audispd", "snoopy"];
/// These put the host's name before each line of output.
const PARALLEL_SHELLS: [&str; 3] = ["pdsh ", "clush ", "dsh "];

#[derive(Debug, PartialEq)]
pub struct Paste {
    pub lines: u64,
    /// Those that were understood, whether they were of weight or not.
    pub lines_used: u64,
    pub lines_not_understood: u64,
    /// The first few of those.
    pub unknown: Vec<UnknownLine>,
    /// The first line that was left out, in a paste with too many hosts or boots to hold.
    pub full_at: Option<u64>,
    /// At least one.
    pub hosts: Vec<HostLog>,
}

impl Paste {
    pub fn read(log: impl Iterator<Item = impl AsRef<str>>) -> Self {
        let (mut reader, mut json) = (Reader::default(), JsonReader::default());
        for raw in log {
            reader.line += 1;
            let line = printable(raw.as_ref());
            match json.take(&line) {
                Taken::NotJson => reader.text(&line[..line.floor_char_boundary(LONGEST_RECORD)]),
                Taken::Entry(entry) => reader.journal_entry(&entry),
                Taken::Nothing => {}
            }
        }
        reader.end_table();
        reader.hosts.finish();
        Self {
            lines: reader.line,
            lines_used: reader.used,
            lines_not_understood: reader.not_understood,
            unknown: reader.unknown.into_shown(reader.hosts.names()),
            full_at: reader.hosts.full_at,
            hosts: reader.hosts.into_logs(),
        }
    }
}

/// What the last command tells of the lines that follow it.
#[derive(Default)]
struct Command {
    is_parallel: bool,
    shows_current_clocksource: bool,
    shows_available_clocksources: bool,
}

impl Command {
    fn of(text: &str) -> Self {
        let shows_all = text.contains("clocksource0/*");
        Self {
            is_parallel: PARALLEL_SHELLS
                .iter()
                .any(|name| text.trim_start_matches("sudo ").starts_with(name)),
            shows_current_clocksource: shows_all || text.contains("current_clocksource"),
            shows_available_clocksources: shows_all || text.contains("available_clocksource"),
        }
    }
}

/// A table of sources that is being read.
struct Table {
    first_line: u64,
    host: Option<String>,
    peers: Vec<Peer>,
}

#[derive(Default)]
struct Reader {
    line: u64,
    used: u64,
    not_understood: u64,
    hosts: Hosts,
    unknown: UnknownLines,
    command: Command,
    table: Option<Table>,
    /// The mark of a source whose name took a whole line.
    mark: Option<char>,
}

impl Reader {
    fn journal_entry(&mut self, entry: &JournalEntry) {
        let host = entry.host.as_deref().filter(|name| is_host_name(name));
        if let Some(line) = LogLine::of_entry(entry) {
            return self.kernel_line(host, line);
        }
        let message = printable(&entry.message[..entry.message.floor_char_boundary(LONGEST_RECORD)]);
        let header = match entry.tag.as_deref() {
            Some(tag) => Header { text: "", host, tag: Some(tag), message: &message },
            None => Header { host, ..Header::of(&message) },
        };
        self.message(&header, if entry.is_kernel { Author::KernelLog } else { Author::Unnamed }, || {
            entry.prefix
        });
    }

    fn text(&mut self, line: &str) {
        let line = line.trim_start_matches([' ', '>']).trim_end();
        let named = self.command.is_parallel.then(|| line.split_once(": ")).flatten();
        let (host, line) = match named {
            Some((host, rest)) if is_host_name(host) => (Some(host), rest.trim_start()),
            _ => (None, line),
        };
        if let Some((found, before)) = LogLine::find(line) {
            self.end_table();
            return self.kernel_line(host_in_prefix(before).or(host), found);
        }
        if let Some(prompt) = Prompt::of(line) {
            self.end_table();
            prompt.host.inspect(|host| self.hosts.note_prompt(host));
            prompt.command.inspect(|command| self.command = Command::of(command));
            return;
        }
        let header = Header::of(line);
        let header = Header { host: header.host.or(host), ..header };
        if !header.text.is_empty() {
            self.end_table();
            let untagged = if header.is_of_kernel_log() { Author::KernelLog } else { Author::Unnamed };
            self.message(&header, untagged, || Prefix::of_any_writer(header.text));
            return;
        }
        let line = spaced(line);
        if !self.peer(host, &line) && !self.clocksource_file(host, &line) {
            self.message(&Header { message: &line, ..header }, Author::Bare, Prefix::default);
        }
    }

    fn kernel_line(&mut self, host: Option<&str>, line: LogLine) {
        if line.is_understood() {
            self.used += 1;
        } else {
            self.not_understood(host, None, &line.message);
        }
        // The journal's first line may be such a marker, and the prompt above it another host's.
        if line.event == Event::Reboot && self.hosts.is_after_prompt() {
            return;
        }
        if let Some(statement) = statement_of(&line.event) {
            self.entry(host, line.prefix, Writer::Kernel, statement, 1);
        }
        self.hosts.push(self.line, host, Item::Kernel(line));
    }

    /// `untagged` is the author if the header names no program.
    fn message(&mut self, header: &Header, untagged: Author, prefix: impl FnOnce() -> Prefix) {
        if let Some((old, new)) = header.host.zip(header.new_host_name()) {
            return self.hosts.rename(old, new);
        }
        let writer = header.tag.and_then(Writer::of_tag);
        let author = if header.tag.is_some() { writer.map(Author::Known) } else { Some(untagged) };
        if let Some(author) = author {
            let message = spaced(header.message);
            let (times, message) = repeated(&message).unwrap_or((1, &message));
            if let Some((writer, statement)) = patterns::parse(message, author) {
                // A routine line shows only which daemon or guest tool is there.
                let is_telling = statement != Statement::Routine
                    || writer.daemon().is_some()
                    || writer.hypervisor().is_some();
                self.used += u64::from(is_telling || writer.is_command() || is_about_time(message));
                if is_telling {
                    self.entry(header.host, prefix(), writer, statement, times);
                }
                return;
            }
        }
        let is_daemon = writer.is_some_and(|writer| writer.daemon().is_some()) && !header.message.is_empty();
        let is_quoted = header.tag.is_some_and(|tag| QUOTING_PROGRAMS.contains(&tag))
            || header.message.starts_with("audit:");
        if is_daemon || (!is_quoted && is_about_time(header.message)) {
            self.not_understood(header.host, header.tag, header.message);
        }
    }

    fn entry(
        &mut self,
        host: Option<&str>,
        prefix: Prefix,
        writer: Writer,
        statement: Statement,
        times: u64,
    ) {
        self.hosts.push(
            self.line,
            host,
            Item::Entry(Entry { line: self.line, prefix, writer, statement, times }),
        );
    }

    fn not_understood(&mut self, host: Option<&str>, tag: Option<&str>, message: &str) {
        self.not_understood += 1;
        self.unknown.push(self.line, host, tag, message);
        self.hosts.push(self.line, host, Item::NotUnderstood);
    }

    /// Whether the line is part of a table of sources.
    fn peer(&mut self, host: Option<&str>, line: &str) -> bool {
        if line.is_empty() {
            return true;
        }
        let mark = self.mark.take();
        let Some(peer) = Peer::parse(line) else {
            if line.contains(' ') {
                self.end_table();
            } else {
                self.mark = line.chars().next().filter(|mark| "*+".contains(*mark));
            }
            return false;
        };
        if self
            .table
            .as_ref()
            .is_some_and(|table| table.host.as_deref() != host || table.peers.len() == MOST_PEERS)
        {
            self.end_table();
        }
        let new = || Table { first_line: self.line, host: host.map(String::from), peers: Vec::new() };
        self.table.get_or_insert_with(new).peers.push(peer.with_mark(mark));
        self.used += 1;
        true
    }

    fn end_table(&mut self) {
        let Some(Table { first_line: line, host, peers }) = self.table.take() else { return };
        for statement in peers::conclude(&peers) {
            let entry =
                Entry { line, prefix: Prefix::default(), writer: peers[0].writer, statement, times: 1 };
            self.hosts.push(line, host.as_deref(), Item::Entry(entry));
        }
    }

    /// Whether the line is the path or the content of `current_clocksource` or `available_clocksource`.
    fn clocksource_file(&mut self, host: Option<&str>, mut line: &str) -> bool {
        if line.contains("clocksource")
            && ["/clocksource0", "current_clocksource", "available_clocksource"]
                .iter()
                .any(|name| line.contains(name))
        {
            // A command without a prompt, a heading from tail, or grep's file name before the content.
            self.command = Command { is_parallel: self.command.is_parallel, ..Command::of(line) };
            match line.split_once("_clocksource:") {
                Some((_, content)) if !content.is_empty() => line = content,
                _ => return true,
            }
        }
        let Command { shows_current_clocksource: is_current, shows_available_clocksources: is_list, .. } =
            self.command;
        let known =
            |word| Some(Clocksource::from(word)).filter(|name| !matches!(name, Clocksource::Other(_)));
        let mut words = line.split_ascii_whitespace();
        let is_name = |word: &&str| word.starts_with(|c: char| c.is_ascii_lowercase());
        let Some(first) = words.next().filter(is_name).and_then(known) else { return false };
        let statement = match words.next() {
            // Without the command, these two may be any other word.
            None if !is_current && !is_list && matches!(first, Clocksource::Tsc | Clocksource::Xen) => {
                return false;
            }
            None if is_current || !is_list => Statement::Clocksource(first),
            Some(second) if !is_list && known(second).is_none() => return false,
            _ => Statement::OffersCounter(
                line.split(' ')
                    .filter_map(known)
                    .any(|name| name.is_counter() && name != Clocksource::TscEarly),
            ),
        };
        self.used += 1;
        self.entry(host, Prefix::default(), Writer::Sysfs, statement, 1);
        true
    }
}

/// rsyslog's line for several that were the same: how many, and their message.
fn repeated(message: &str) -> Option<(u64, &str)> {
    let [times, message, ..] = scan(message, "message repeated * times: [*")?;
    Some((number::<u32>(times)?.max(1).into(), message.trim_start().trim_end_matches(']')))
}

fn spaced(text: &str) -> Cow<'_, str> {
    if text.contains("  ") { Cow::Owned(single_spaced(text)) } else { Cow::Borrowed(text) }
}

/// The kernel's events that belong in a timeline.
fn statement_of(event: &Event) -> Option<Statement> {
    Some(match event {
        Event::Reboot => Statement::Reboot,
        Event::Version(_) | Event::Frequency(FrequencyKind::Processor | FrequencyKind::Firmware, _) => {
            Statement::Boot
        }
        Event::Switched(name) if *name != Clocksource::TscEarly => Statement::Switched(name.clone()),
        Event::Sleep { has_woken: true } => Statement::Woke,
        Event::Migration => Statement::Migrated,
        Event::LeapSecond(leap) => Statement::LeapSecond(*leap),
        Event::WentBack { nanos } => Statement::WentBack { nanos: *nanos },
        Event::Repair(_) => Statement::CounterRepaired,
        Event::MarkedUnstable(_) | Event::Warp { .. } => Statement::CounterUnstable,
        Event::Watchdog(
            WatchdogLine::Verdict { clocksource, .. } | WatchdogLine::Delta { clocksource, .. },
        ) if clocksource.is_counter() => Statement::CounterUnstable,
        _ => return None,
    })
}
