//! Reduces a log of any length, in bounded memory, to the lines that reports show and recordings store.

use std::collections::VecDeque;
use std::mem::Discriminant;

use super::boots;
use super::event::{Event, WatchdogLine};
use super::line::{LogLine, REBOOT};

/// Of one kind of line that repeats between two landmarks, so many of the first and of the last are kept.
const REPEATS_AT_EACH_END: usize = 8;
/// The latest boot may be at either end of a log. This is room for about a hundred boots at each.
const LOG_LINES_AT_EACH_END: usize = 4_000;
/// Several times what a real boot leaves once its repeats are dropped.
const BOOT_LINES_AT_EACH_END: usize = 150;
/// Enough earlier boots to compare calibrations.
const RECENT_BOOTS: usize = 8;
/// Boots before the recent ones are kept only if they show a demotion, and at most so many.
const OLDER_DEMOTED_BOOTS: usize = 2;
pub const MOST_BOOTS: usize = OLDER_DEMOTED_BOOTS + RECENT_BOOTS + 1;

/// The kernel's lines about clocks, oldest first, with nothing private in them and a line between boots.
pub fn clock_lines(log: impl Iterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut boots = boots::split(without_repeats(LogLine::all(log)));
    let Some(latest) = boots.pop() else { return Vec::new() };
    let recent = boots.split_off(boots.len().saturating_sub(RECENT_BOOTS));
    boots.retain(|boot| boot.iter().any(|line| is_verdict(&line.event)));
    let older = boots.split_off(boots.len().saturating_sub(OLDER_DEMOTED_BOOTS));

    let mut kept = Vec::new();
    for boot in older.into_iter().chain(recent) {
        let matters = |line: &LogLine| !matches!(line.event, Event::Remark | Event::SkippedCheck);
        kept.extend(as_text(boot.into_iter().filter(matters)).chain([REBOOT.into()]));
    }
    kept.extend(as_text(latest.into_iter()));
    kept
}

fn as_text(boot: impl Iterator<Item = LogLine>) -> impl Iterator<Item = String> {
    let mut ends = Ends::new(BOOT_LINES_AT_EACH_END);
    boot.for_each(|line| ends.push(line));
    ends.into_items().map(|line| line.to_string())
}

fn is_verdict(event: &Event) -> bool {
    matches!(
        event,
        Event::MarkedUnstable(_)
            | Event::Warp { .. }
            | Event::Watchdog(WatchdogLine::Verdict { .. } | WatchdogLine::Delta { .. })
    )
}

/// It treats both directions alike, because the order of the log is not yet known.
fn without_repeats(lines: impl Iterator<Item = LogLine>) -> Vec<LogLine> {
    let mut kept = Ends::new(LOG_LINES_AT_EACH_END);
    let (mut stretch, mut last_origin) = (Stretch::default(), None);
    for (index, line) in lines.enumerate() {
        let origin = Some((line.prefix.boot, line.prefix.file_age));
        let is_landmark = is_verdict(&line.event)
            || matches!(line.event, Event::Reboot | Event::Version(_) | Event::Frequency(..));
        if is_landmark || std::mem::replace(&mut last_origin, origin) != origin {
            stretch.move_to(&mut kept);
            kept.push(line);
        } else {
            stretch.push(index, line);
        }
    }
    stretch.move_to(&mut kept);
    kept.into_items().collect()
}

/// The lines since the last landmark, by kind, with their places in the log.
#[derive(Default)]
struct Stretch {
    kinds: Vec<Discriminant<Event>>,
    lines: Vec<Ends<(usize, LogLine)>>,
}

impl Stretch {
    fn push(&mut self, index: usize, line: LogLine) {
        let kind = std::mem::discriminant(&line.event);
        let slot = self.kinds.iter().position(|&known| known == kind).unwrap_or(self.kinds.len());
        if slot == self.kinds.len() {
            self.kinds.push(kind);
            self.lines.push(Ends::new(REPEATS_AT_EACH_END));
        }
        self.lines[slot].push((index, line));
    }

    fn move_to(&mut self, kept: &mut Ends<LogLine>) {
        self.kinds.clear();
        let mut lines: Vec<_> = self.lines.drain(..).flat_map(Ends::into_items).collect();
        lines.sort_by_key(|&(index, _)| index);
        lines.into_iter().for_each(|(_, line)| kept.push(line));
    }
}

/// The first and the last items of a sequence.
struct Ends<T> {
    at_each_end: usize,
    first: Vec<T>,
    last: VecDeque<T>,
}

impl<T> Ends<T> {
    fn new(at_each_end: usize) -> Self {
        Self { at_each_end, first: Vec::new(), last: VecDeque::new() }
    }

    fn push(&mut self, item: T) {
        if self.first.len() < self.at_each_end {
            return self.first.push(item);
        }
        if self.last.len() == self.at_each_end {
            self.last.pop_front();
        }
        self.last.push_back(item);
    }

    fn into_items(self) -> impl Iterator<Item = T> {
        self.first.into_iter().chain(self.last)
    }
}
