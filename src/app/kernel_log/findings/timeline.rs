//! Picks the entries of a host's timeline.

use std::cmp::Reverse;

use crate::app::kernel_log::evidence::paste::{Entry, HostLog, Statement};

pub struct Timeline<'a> {
    /// Oldest first.
    pub entries: Vec<&'a Entry>,
    /// How many lines had no room.
    pub left_out: u64,
}

impl<'a> Timeline<'a> {
    /// Where there are more than `room`, moves of the clock come first, and the largest and latest of those.
    pub fn of(log: &'a HostLog, room: usize) -> Self {
        let (mut entries, mut source) = (Vec::<&Entry>::new(), None);
        for entry in log.entries().filter(|entry| rank(&entry.statement).is_some()) {
            let is_news = match &entry.statement {
                Statement::Source(state) => {
                    source.replace((entry.writer, *state)) != Some((entry.writer, *state))
                }
                // A demotion takes several lines.
                Statement::CounterUnstable => {
                    entries.last().is_none_or(|last| last.statement != entry.statement)
                }
                Statement::Boot => {
                    source = None;
                    true
                }
                _ => true,
            };
            entries.extend(is_news.then_some(entry));
        }
        let mut places: Vec<usize> = (0..entries.len()).collect();
        tiny_sort::stable::sort_by_key(&mut places, |&at| {
            let statement = &entries[at].statement;
            Reverse((rank(statement), statement.size() as u64, at))
        });
        let left_out = places.drain(room.min(entries.len())..).map(|at| entries[at].times).sum();
        places.sort_unstable();
        Self { entries: places.into_iter().map(|at| entries[at]).collect(), left_out }
    }
}

/// `None` for what is no event.
fn rank(statement: &Statement) -> Option<u8> {
    use Statement::*;
    match statement {
        CounterUnstable | Refused { .. } | LeapSecond(_) => Some(4),
        Stepped(_) | SawStep(_) | WentBack { .. } => Some(3),
        Offset { .. } | Rate { .. } | Paused { .. } | Migrated | AskedToSet | Clocksource(_) => Some(2),
        Boot | Switched(_) | Source(_) | Spike { .. } | SetAtStart | CounterRepaired | Woke => Some(1),
        Reboot | DaemonStarted | OffersCounter(_) | Guest(_) | SystemTime(_) | RtcTime(_) | Routine => None,
    }
}
