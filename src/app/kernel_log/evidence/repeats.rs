//! Holds a log of any length in bounded memory, by dropping lines that repeat.
//!
//! It treats both directions alike, because the order of the log is not yet known.

use std::collections::VecDeque;

use super::prefix::Prefix;

/// Of one kind of line that repeats between two landmarks, so many of the first and of the last are kept.
const REPEATS_AT_EACH_END: usize = 8;
/// The latest boot may be at either end of a log. This is room for about a hundred boots at each.
const LOG_LINES_AT_EACH_END: usize = 4_000;

pub trait Line: Sized {
    type Kind: PartialEq;

    fn prefix(&self) -> &Prefix;

    /// Lines of one kind are repeats of each other.
    fn kind(&self) -> Self::Kind;

    /// Repeats are counted afresh after such a line.
    fn is_landmark(&self) -> bool;

    /// Offers a line that is being dropped to the one that stands for all such. Gives whether it takes that one's place.
    fn replaces(&mut self, _stand_in: Option<&mut Self>) -> bool {
        false
    }
}

pub struct WithoutRepeats<L: Line> {
    kept: Ends<Box<L>>,
    /// The lines since the last landmark.
    stretch: Vec<Repeats<L>>,
    last_origin: Option<(Option<u64>, u32)>,
    seen: usize,
    held: usize,
}

/// Lines of one kind, with their places in the log.
struct Repeats<L: Line> {
    kind: L::Kind,
    ends: Ends<(usize, Box<L>)>,
    stand_in: Option<(usize, Box<L>)>,
}

impl<L: Line> Default for WithoutRepeats<L> {
    fn default() -> Self {
        Self {
            kept: Ends::new(LOG_LINES_AT_EACH_END),
            stretch: Vec::new(),
            last_origin: None,
            seen: 0,
            held: 0,
        }
    }
}

impl<L: Line> WithoutRepeats<L> {
    pub fn push(&mut self, line: L) {
        (self.seen, self.held) = (self.seen + 1, self.held + 1);
        let origin = Some((line.prefix().boot, line.prefix().file_age));
        if line.is_landmark() || std::mem::replace(&mut self.last_origin, origin) != origin {
            self.end_stretch();
            return self.keep(Box::new(line));
        }
        let kind = line.kind();
        let slot = self.stretch.iter().position(|known| known.kind == kind).unwrap_or(self.stretch.len());
        if slot == self.stretch.len() {
            self.stretch.push(Repeats { kind, ends: Ends::new(REPEATS_AT_EACH_END), stand_in: None });
        }
        let Repeats { ends, stand_in, .. } = &mut self.stretch[slot];
        let Some(mut dropped) = ends.push((self.seen, Box::new(line))) else { return };
        let replaces = dropped.1.replaces(stand_in.as_mut().map(|(_, line)| &mut **line));
        if !replaces || stand_in.replace(dropped).is_some() {
            self.held -= 1;
        }
    }

    /// How many lines are in memory.
    pub fn held(&self) -> usize {
        self.held
    }

    pub fn into_lines(mut self) -> Vec<L> {
        self.end_stretch();
        self.kept.into_items().map(|line| *line).collect()
    }

    fn end_stretch(&mut self) {
        let kinds = self.stretch.drain(..);
        let mut lines: Vec<_> = kinds.flat_map(|kind| kind.ends.into_items().chain(kind.stand_in)).collect();
        tiny_sort::stable::sort_by_key(&mut lines, |&(place, _)| place);
        lines.into_iter().for_each(|(_, line)| self.keep(line));
    }

    fn keep(&mut self, line: Box<L>) {
        self.held -= usize::from(self.kept.push(line).is_some());
    }
}

/// The first and the last items of a sequence.
pub struct Ends<T> {
    at_each_end: usize,
    first: Vec<T>,
    last: VecDeque<T>,
}

impl<T> Ends<T> {
    pub fn new(at_each_end: usize) -> Self {
        Self { at_each_end, first: Vec::new(), last: VecDeque::new() }
    }

    /// Gives the item that had to make room.
    pub fn push(&mut self, item: T) -> Option<T> {
        if self.first.len() < self.at_each_end {
            self.first.push(item);
            return None;
        }
        let dropped = if self.last.len() == self.at_each_end { self.last.pop_front() } else { None };
        self.last.push_back(item);
        dropped
    }

    pub fn into_items(self) -> impl Iterator<Item = T> {
        self.first.into_iter().chain(self.last)
    }
}
