//! Reduces a log of any length, in bounded memory, to the lines that reports show and recordings store.

use std::mem::Discriminant;

use super::boots;
use super::event::{Event, WatchdogLine};
use super::line::{LogLine, REBOOT};
use super::prefix::Prefix;
use super::repeats::{Ends, Line, WithoutRepeats};

/// Several times what a real boot leaves once its repeats are dropped.
const BOOT_LINES_AT_EACH_END: usize = 150;
/// Enough earlier boots to compare calibrations.
const RECENT_BOOTS: usize = 8;
/// Boots before the recent ones are kept only if they show a demotion, and at most so many.
const OLDER_DEMOTED_BOOTS: usize = 2;
pub const MOST_BOOTS: usize = OLDER_DEMOTED_BOOTS + RECENT_BOOTS + 1;

/// The kernel's lines about clocks, oldest first, with nothing private in them and a line between boots.
pub fn clock_lines(log: impl Iterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut lines = WithoutRepeats::default();
    LogLine::all(log).for_each(|line| lines.push(line));
    of_lines(lines)
}

pub fn of_lines(lines: WithoutRepeats<LogLine>) -> Vec<String> {
    let mut boots = boots::split(lines.into_lines());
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
    boot.for_each(|line| _ = ends.push(line));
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

impl Line for LogLine {
    type Kind = Discriminant<Event>;

    fn prefix(&self) -> &Prefix {
        &self.prefix
    }

    fn kind(&self) -> Self::Kind {
        std::mem::discriminant(&self.event)
    }

    fn is_landmark(&self) -> bool {
        is_verdict(&self.event)
            || matches!(self.event, Event::Reboot | Event::Version(_) | Event::Frequency(..))
    }
}
