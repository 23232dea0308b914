//! Writes a recording as the run goes on.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use super::bounded::{BoundedFile, FreeBytes};
use super::header::{END, Header};
use super::relevance::is_symptom;
use super::stretch::{Stretch, Worth, add_line, member};
use crate::app::base::id::Verdict;
use crate::app::base::sys::files;
use crate::app::run::observation::{Observation, ObservationKind};
use crate::app::run::settings::Limits;
use crate::app::run::snapshot::Snapshot;
use crate::counter::units::{MILLISECOND, Nanos, SECOND};
use crate::input::text::MIB;

/// The most that a recording takes on disk, unless the user says otherwise.
pub const USUAL_LIMIT: u64 = 1_024 * MIB;
/// With cycles at most 250 ms apart, nothing waits a whole second to be written.
const FLUSH_AFTER: Nanos = 700 * MILLISECOND;
/// The size of a gzip member, and so what a replay holds in memory.
const FLUSH_BYTES: u64 = MIB;
/// By then a run has measured everything once, and some things for the only time.
const OPENING: Nanos = SECOND / 2;

enum Destination {
    File(Box<BoundedFile>),
    /// A pipe or a device, which takes no room.
    Stream(File),
}

/// Appends observations to a file, each batch as a gzip member with its own checksum.
pub struct Recorder {
    destination: Destination,
    limits: Limits,
    /// The lines that wait to be written, and what they hold.
    text: Vec<u8>,
    pending: Option<Stretch>,
    /// What the file says of the run. Once it lacks something, a replay may be unable to find that out.
    stated_verdict: Verdict,
}

impl Recorder {
    /// Fails if the file exists, unless told to `overwrite` it. It never takes more than `limit` bytes.
    pub fn create(path: &Path, overwrite: bool, limit: u64, header: &Header) -> io::Result<Self> {
        Self::on_disk(Box::new(files::free_bytes), path, overwrite, limit, header)
    }

    pub(super) fn on_disk(
        free_bytes: FreeBytes,
        path: &Path,
        overwrite: bool,
        limit: u64,
        header: &Header,
    ) -> io::Result<Self> {
        let mut file =
            OpenOptions::new().write(true).create_new(!overwrite).create(true).truncate(true).open(path)?;
        let mut first_line = Vec::new();
        add_line(&mut first_line, header)?;
        file.write_all(&member(&first_line)?)?;
        let destination = if file.metadata()?.is_file() {
            // A descriptor's file may have no name.
            let path = path.canonicalize().unwrap_or_else(|_| path.into());
            Destination::File(Box::new(BoundedFile::new(file, path, limit, free_bytes)?))
        } else {
            Destination::Stream(file)
        };
        Ok(Self {
            destination,
            limits: header.settings.limits,
            text: Vec::new(),
            pending: None,
            stated_verdict: Verdict::Pass,
        })
    }

    fn file(&self) -> Option<&BoundedFile> {
        match &self.destination {
            Destination::File(file) => Some(file),
            Destination::Stream(_) => None,
        }
    }

    pub fn add(&mut self, observation: &Observation) -> io::Result<()> {
        add_line(&mut self.text, observation)?;
        let Observation { at, seen } = observation;
        let worth = if *at < OPENING { Worth::FirstEvent } else { Worth::Quiet };
        let pending = self.pending.get_or_insert_with(|| Stretch { from: *at, worth, ..Stretch::default() });
        pending.until = pending.until.max(*at);
        if is_symptom(seen, &self.limits) {
            (pending.worth, pending.has_fault) = (pending.worth.max(Worth::Symptom), true);
        }
        if seen.is_context()
            || matches!(
                seen,
                ObservationKind::Reset | ObservationKind::RunVerdict(_) | ObservationKind::Incomplete(_)
            )
        {
            pending.context.push(observation.clone());
        }
        let most_bytes = self.file().map_or(FLUSH_BYTES, |file| file.batch_bytes().min(FLUSH_BYTES));
        if self.text.len() as u64 >= most_bytes { self.flush() } else { Ok(()) }
    }

    /// Writes what has waited too long, given that nothing more comes before `next`.
    pub fn flush_before(&mut self, next: Nanos) -> io::Result<()> {
        if self.pending.as_ref().is_some_and(|pending| next - pending.from >= FLUSH_AFTER) {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        let Some(pending) = self.pending.take() else { return Ok(()) };
        let member = member(&self.text)?;
        self.text.clear();
        match &mut self.destination {
            Destination::File(file) => {
                file.append(&member, Stretch { bytes: member.len() as u64, ..pending })
            }
            Destination::Stream(stream) => stream.write_all(&member),
        }
    }

    /// Whether it needs a [`Recorder::review`] by now, to know what it may drop.
    pub fn is_due_for_review(&self, now: Nanos) -> bool {
        self.file().is_some_and(|file| file.is_due_for_review(now))
    }

    /// Writes out all that `snapshot` rests on, and keeps the evidence of its faults and of those at `further` times.
    pub fn review(&mut self, snapshot: &Snapshot, further: &[Nanos]) -> io::Result<()> {
        self.flush()?;
        let Destination::File(file) = &mut self.destination else { return Ok(()) };
        file.review(snapshot, further);
        file.make_room();
        self.state_verdict(snapshot.now)
    }

    fn state_verdict(&mut self, at: Nanos) -> io::Result<()> {
        if let Some(verdict) = self.file().filter(|file| file.has_dropped()).map(BoundedFile::verdict)
            && verdict != std::mem::replace(&mut self.stated_verdict, verdict)
        {
            self.add(&Observation { at, seen: ObservationKind::RunVerdict(verdict) })?;
            self.flush()?;
        }
        Ok(())
    }

    /// Why observations have gone unwritten, if any have.
    pub fn problem(&self) -> Option<String> {
        self.file()?.problem.clone()
    }

    /// A file that lacks something gets the verdict of the `last` snapshot.
    pub fn finish(mut self, last: impl FnOnce() -> Snapshot) -> io::Result<()> {
        self.flush()?;
        if let Destination::File(file) = &mut self.destination
            && file.has_dropped()
        {
            let last = last();
            file.review(&last, &[]);
            self.state_verdict(last.now)?;
        }
        let ending = member(format!("{END}\n").as_bytes())?;
        match self.destination {
            Destination::File(file) => file.finish(&ending),
            Destination::Stream(mut stream) => stream.write_all(&ending),
        }
    }
}
