//! Deals the lines of a paste to the hosts that wrote them. A host's name goes no further than this.

use std::collections::HashMap;

use super::history;
use super::host_log::HostLog;
use super::statement::{Entry, Statement};
use crate::app::kernel_log::evidence::line::LogLine;
use crate::app::kernel_log::evidence::repeats::WithoutRepeats;
use crate::app::kernel_log::evidence::{excerpt, read};

const MOST_HOSTS: usize = 1_000;
const MOST_NAMES: usize = 3 * MOST_HOSTS;
/// The lines in memory, of all hosts together. One host alone never reaches it.
const MOST_HELD: usize = 24_000;
/// More than a boot prints about clocks before the host gets its name.
const MOST_WAITING: usize = 500;
/// What a host calls itself until then.
const UNNAMED: &str = "localhost";
/// The lines of one waking are within this many seconds of each other.
const WAKING_S: f64 = 10.0;

pub enum Item {
    Kernel(LogLine),
    Entry(Entry),
    NotUnderstood,
}

#[derive(Default)]
struct Lines {
    name: String,
    first_line: u64,
    kernel: WithoutRepeats<LogLine>,
    logged: WithoutRepeats<Entry>,
    printed: WithoutRepeats<Entry>,
    last_logged: Option<Entry>,
    not_understood: u64,
}

impl Lines {
    fn held(&self) -> usize {
        self.kernel.held() + self.logged.held() + self.printed.held()
    }

    fn push(&mut self, item: Item) {
        match item {
            Item::Kernel(line) => self.kernel.push(line),
            Item::Entry(entry) if entry.writer.is_command() => self.printed.push(entry),
            Item::Entry(entry) => {
                if !self
                    .last_logged
                    .replace(entry.clone())
                    .is_some_and(|last| tell_of_one_event(&last, &entry))
                {
                    self.logged.push(entry);
                }
            }
            Item::NotUnderstood => self.not_understood += 1,
        }
    }
}

/// Syslog writes a line to several files, each instance of systemd tells of a step, and a waking takes several lines.
fn tell_of_one_event(first: &Entry, second: &Entry) -> bool {
    let (earlier, later) = (first.prefix.stamp, second.prefix.stamp);
    (first.writer, &first.statement, first.times) == (second.writer, &second.statement, second.times)
        && match first.statement {
            Statement::Woke => later.seconds_since(&earlier).is_none_or(|gap| gap.abs() <= WAKING_S),
            _ => earlier == later && (later.date.is_some() || later.uptime_s.is_some()),
        }
}

/// Whose a line is that names no host.
#[derive(Default)]
enum Context {
    #[default]
    Unknown,
    /// A prompt named a host, of which no line has come yet.
    Prompt(String),
    Host(usize),
}

#[derive(Default)]
pub struct Hosts {
    all: Vec<Lines>,
    /// In lower case. A host may be there under several names.
    by_name: HashMap<String, usize>,
    context: Context,
    /// Lines that belong to the next host to be named.
    waiting: Vec<(u64, Item)>,
    held: usize,
    /// The first line for which there was no room.
    pub full_at: Option<u64>,
}

impl Hosts {
    pub fn note_prompt(&mut self, host: &str) {
        self.context = Context::Prompt(host.into());
    }

    /// `old` is the name on the line that tells of the change, which may be the new one already.
    pub fn rename(&mut self, old: &str, new: &str) {
        let by_name = self.by_name.get(&old.to_ascii_lowercase()).copied();
        let only = (self.all.len() == 1 && old == new).then_some(0);
        if let (Some(host), ..MOST_NAMES) = (by_name.or(only), self.by_name.len()) {
            self.by_name.entry(new.to_ascii_lowercase()).or_insert(host);
        }
    }

    /// Whether no line has come since a prompt named a host.
    pub fn is_after_prompt(&self) -> bool {
        matches!(self.context, Context::Prompt(_))
    }

    pub fn push(&mut self, line: u64, name: Option<&str>, item: Item) {
        let prompt = match (name, &self.context) {
            (None, Context::Prompt(name)) => Some(name.clone()),
            _ => None,
        };
        let host = match (name.or(prompt.as_deref()), &self.context) {
            (Some(name), _) if !is_unnamed(name) => self.enter(line, name),
            (None, &Context::Host(host)) => Some(host),
            _ => {
                self.context = Context::Unknown;
                self.waiting.push((line, item));
                if self.waiting.len() >= MOST_WAITING {
                    self.settle_waiting(None);
                }
                return;
            }
        };
        self.give(host, line, item);
    }

    fn enter(&mut self, line: u64, name: &str) -> Option<usize> {
        if let Context::Host(host) = self.context
            && self.all[host].name.eq_ignore_ascii_case(name)
        {
            return Some(host);
        }
        let known = self.all.len();
        let host = self.find_or_add(line, name)?;
        self.settle_waiting((host == known).then_some(host));
        self.context = Context::Host(host);
        Some(host)
    }

    fn find_or_add(&mut self, line: u64, name: &str) -> Option<usize> {
        let name = name.to_ascii_lowercase();
        if let Some(&host) = self.by_name.get(&name) {
            return Some(host);
        }
        if self.all.len() == MOST_HOSTS || self.by_name.len() >= MOST_NAMES {
            return None;
        }
        let is_short_for =
            |short: &str, full: &str| full.strip_prefix(short).is_some_and(|rest| rest.starts_with('.'));
        let is_same = |known: &Lines| {
            is_short_for(&name, &known.name)
                || is_short_for(&known.name, &name)
                || (known.name == UNNAMED && self.all.len() == 1)
        };
        let host = self.all.iter().position(is_same).unwrap_or(self.all.len());
        if host == self.all.len() {
            self.all.push(Lines { first_line: line, ..Lines::default() });
        }
        if !is_short_for(&name, &self.all[host].name) {
            if self.all[host].name == UNNAMED {
                self.by_name.remove(UNNAMED);
            }
            self.all[host].name.clone_from(&name);
        }
        self.by_name.insert(name, host);
        Some(host)
    }

    /// Lines without a name go to the new host that follows them, or to the only one. Among several they are a host's own.
    fn settle_waiting(&mut self, new_host: Option<usize>) {
        let Some(&(first_line, _)) = self.waiting.first() else { return };
        let host =
            new_host.or((self.all.len() == 1).then_some(0)).or_else(|| self.find_or_add(first_line, UNNAMED));
        for (line, item) in std::mem::take(&mut self.waiting) {
            self.give(host, line, item);
        }
    }

    fn give(&mut self, host: Option<usize>, line: u64, item: Item) {
        let (Some(host), ..MOST_HELD) = (host, self.held) else {
            self.full_at.get_or_insert(line);
            return;
        };
        let lines = &mut self.all[host];
        self.held -= lines.held();
        lines.first_line = lines.first_line.min(line);
        lines.push(item);
        self.held += lines.held();
    }

    /// Call it after the last line.
    pub fn finish(&mut self) {
        self.settle_waiting(None);
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.by_name.keys().map(String::as_str)
    }

    /// In the order of their first lines. A paste with no line about time has one host, of which nothing is known.
    pub fn into_logs(mut self) -> Vec<HostLog> {
        if self.all.is_empty() {
            self.all.push(Lines { first_line: 1, ..Lines::default() });
        }
        tiny_sort::stable::sort_by_key(&mut self.all, |lines| lines.first_line);
        let log = |lines: Lines| {
            let kernel_lines = excerpt::of_lines(lines.kernel);
            HostLog {
                first_line: lines.first_line,
                kernel: read(&kernel_lines),
                kernel_lines,
                boots: history::boots(lines.logged.into_lines()),
                printed: lines.printed.into_lines(),
                not_understood: lines.not_understood,
            }
        };
        self.all.into_iter().map(log).collect()
    }
}

fn is_unnamed(name: &str) -> bool {
    name.strip_prefix(UNNAMED).is_some_and(|domain| domain.is_empty() || domain.starts_with('.'))
}
