//! The pieces in which a recording is kept or dropped.

use std::io::{self, Write};
use std::mem::discriminant;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::dropped::{DropCause, DroppedStretch};
use crate::app::run::observation::{Observation, ObservationKind};
use crate::counter::units::Nanos;

/// Of the changes to the machine within one dropped stretch, this many outlive it.
const MOST_CONTEXT: usize = 100;

/// How much a stretch is worth keeping, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Worth {
    #[default]
    Quiet,
    /// It shows a fault, as every stretch does while a shift lasts.
    Symptom,
    /// It shows what came some seconds before or after a warning or failure.
    Margin,
    /// A warning or failure happened in it, or next to it.
    Event,
    /// The same, for one unlike any before it. Also the opening of the run, which measures everything once.
    FirstEvent,
}

/// Whole gzip members that follow each other in the file.
#[derive(Clone, Debug, Default)]
pub struct Stretch {
    pub from: Nanos,
    pub until: Nanos,
    pub bytes: u64,
    pub worth: Worth,
    pub has_fault: bool,
    /// Those of its observations without which later ones would be misread.
    pub context: Vec<Observation>,
    /// If so, the file has only its [`Stretch::marker`].
    pub dropped: Option<DropCause>,
}

impl Stretch {
    /// Takes in the stretch that follows.
    pub fn extend(&mut self, later: Self) {
        self.until = self.until.max(later.until);
        self.bytes += later.bytes;
        self.worth = self.worth.max(later.worth);
        self.has_fault |= later.has_fault;
        self.dropped = self.dropped.max(later.dropped);
        self.context.extend(later.context);
        while self.context.len() > MOST_CONTEXT && self.forget_outdated_context() {}
    }

    /// Removes the oldest observation that a later one of its kind replaces. No time asleep is lost.
    fn forget_outdated_context(&mut self) -> bool {
        let kind = |index: usize| discriminant(&self.context[index].seen);
        let count = self.context.len();
        let next_alike = |index| Some((index, (index + 1..count).find(|&later| kind(later) == kind(index))?));
        let Some((older, newer)) = (0..count).find_map(next_alike) else { return false };
        if let (ObservationKind::Resumed { slept: earlier }, ObservationKind::Resumed { slept }) =
            (self.context.remove(older).seen, &mut self.context[newer - 1].seen)
        {
            *slept = slept.saturating_add(earlier);
        }
        true
    }

    /// What stands for it once it is dropped: its context, and between those observations, that the rest is missing.
    pub fn marker(&self) -> io::Result<Vec<u8>> {
        let (mut text, mut from) = (Vec::new(), self.from);
        let cause = self.dropped.unwrap_or(DropCause::NoRoom);
        for next in self.context.iter().map(Some).chain([None]) {
            let until = next.map_or(self.until, |observation| observation.at).max(from);
            let seen = ObservationKind::Dropped(DroppedStretch { from, until, cause });
            add_line(&mut text, &Observation { at: from, seen })?;
            next.iter().try_for_each(|observation| add_line(&mut text, observation))?;
            from = until;
        }
        member(&text)
    }
}

pub fn add_line(text: &mut Vec<u8>, line: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *text, line)?;
    text.push(b'\n');
    Ok(())
}

/// Whole lines as one gzip member, with its own checksum.
pub fn member(text: &[u8]) -> io::Result<Vec<u8>> {
    let mut member = GzEncoder::new(Vec::new(), Compression::fast());
    member.write_all(text)?;
    member.finish()
}
