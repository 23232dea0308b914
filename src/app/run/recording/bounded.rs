//! A recording's file, held within its limit and within the room on its disk.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::dropped::DropCause;
use super::relevance::Relevance;
use super::stretch::Stretch;
use super::thinning::{Allowance, Copying, Thinned};
use crate::app::base::id::Verdict;
use crate::app::run::snapshot::Snapshot;
use crate::counter::units::{MINUTE, Nanos};
use crate::input::text::MIB;

/// This much of the disk is left to others, or half of what was free if that is less.
const DISK_RESERVE: u64 = 256 * MIB;
/// Room for a marker and the last line, which are written even when nothing else may be.
const SPARE_BYTES: u64 = 4 << 10;
/// Stretches are so large that about this many fill the room.
const STRETCHES_TO_FILL: u64 = 8_192;
/// The run is reviewed this often, and also each time that a small part of the room has been filled.
const REVIEW_PERIOD: Nanos = MINUTE;
const REVIEWS_TO_FILL: u64 = 32;
/// After a write that found no room, nothing is tried for this long, so that the file does not end in shreds.
const RETRY_AFTER: Nanos = MINUTE;

/// Gives the bytes that are free on a file's disk.
pub type FreeBytes = Box<dyn Fn(&File) -> Option<u64> + Send>;

/// A thinning that is under way.
struct Thinning {
    copying: Copying,
    /// The stretches and the size of the old file when it began.
    old_stretches: Vec<Stretch>,
    old_size: u64,
    /// The same of the new file.
    new_stretches: usize,
    new_size: u64,
}

pub struct BoundedFile {
    file: File,
    /// Without links.
    path: PathBuf,
    limit: u64,
    free_bytes: FreeBytes,
    header_bytes: u64,
    size: u64,
    /// The most that the file may take now, and the most that it ever could.
    room: u64,
    most_room: u64,
    /// All that follows the header. During a thinning, they describe the new file.
    stretches: Vec<Stretch>,
    thinning: Option<Thinning>,
    relevance: Relevance,
    bytes_since_review: u64,
    retry_at: Nanos,
    /// Why no room could be made, the last time that it was tried.
    thinning_error: Option<io::Error>,
    /// Why observations first went unwritten.
    pub problem: Option<String>,
}

impl BoundedFile {
    /// `file` holds only its header so far.
    pub fn new(file: File, path: PathBuf, limit: u64, free_bytes: FreeBytes) -> io::Result<Self> {
        let size = file.metadata()?.len();
        let mut bounded = Self {
            file,
            path,
            limit,
            free_bytes,
            header_bytes: size,
            size,
            room: 0,
            most_room: 0,
            stretches: Vec::new(),
            thinning: None,
            relevance: Relevance::default(),
            bytes_since_review: 0,
            retry_at: 0,
            thinning_error: None,
            problem: None,
        };
        bounded.measure_room();
        Ok(bounded)
    }

    /// Gives the bytes that are free on the disk.
    fn measure_room(&mut self) -> u64 {
        let free = (self.free_bytes)(&self.file).unwrap_or(u64::MAX);
        let available = free.saturating_add(self.size);
        self.room = self.limit.min(available.saturating_sub(DISK_RESERVE).max(available / 2));
        self.most_room = self.most_room.max(self.room);
        free
    }

    /// The most text to put into one member, so that no member is a large part of the room.
    pub fn batch_bytes(&self) -> u64 {
        self.most_room / 8
    }

    /// Appends a member, which `stretch` describes. If there is no room for it, the file says that it is missing.
    pub fn append(&mut self, member: &[u8], stretch: Stretch) -> io::Result<()> {
        self.bytes_since_review += stretch.bytes;
        self.measure_room();
        // Until the copy replaces the file, both take room, and what is written meanwhile goes into both.
        let must_finish = self.thinning.as_ref().is_some_and(|thinning| {
            let size = self.size + stretch.bytes;
            thinning.copying.is_done()
                || 2 * size - thinning.old_size + thinning.new_size + SPARE_BYTES > self.room
        });
        if must_finish {
            self.finish_thinning();
        }
        if let Some(last) = self.stretches.last_mut() {
            last.until = last.until.max(stretch.from);
        }
        if stretch.from < self.retry_at {
            return self.leave_out(stretch, &[]);
        }
        if let Err(error) = self.write(member) {
            self.problem.get_or_insert(error.to_string());
            self.retry_at = stretch.from + RETRY_AFTER;
            return self.leave_out(stretch, &[]);
        }
        let is_copied =
            self.thinning.as_ref().is_some_and(|thinning| thinning.new_stretches == self.stretches.len());
        match self.stretches.last_mut() {
            Some(last)
                if !is_copied
                    && last.dropped.is_none()
                    && last.bytes < self.most_room / STRETCHES_TO_FILL =>
            {
                last.extend(stretch);
            }
            _ => self.stretches.push(stretch),
        }
        Ok(())
    }

    /// Leaves the file as it was if it fails.
    fn write(&mut self, member: &[u8]) -> io::Result<()> {
        let size = self.size + member.len() as u64;
        if size + SPARE_BYTES > self.room {
            return Err(io::Error::other(match &self.thinning_error {
                _ if self.room < self.limit => "the disk is nearly full".into(),
                Some(error) => format!("it reached --record-limit, and no room could be made: {error}"),
                None => "--record-limit is too small for this machine".into(),
            }));
        }
        self.file.write_all_at(member, self.size).inspect_err(|_| _ = self.file.set_len(self.size))?;
        self.size = size;
        Ok(())
    }

    /// Ends the file with a marker for `unwritten`, and then `ending`. A marker that ended it already is extended.
    fn leave_out(&mut self, unwritten: Stretch, ending: &[u8]) -> io::Result<()> {
        self.finish_thinning();
        let mut missing = Stretch { dropped: Some(DropCause::NoRoom), ..unwritten };
        if self.stretches.last().is_some_and(|last| last.dropped == missing.dropped) {
            missing = self.with_last_stretch(missing);
        }
        if self.write_marker(&mut missing, ending).is_err() {
            // On a disk that is quite full, the marker takes the place of the last observations.
            missing = self.with_last_stretch(missing);
            self.write_marker(&mut missing, ending).inspect_err(|_| _ = self.file.set_len(self.size))?;
        }
        self.size += missing.bytes;
        self.stretches.push(missing);
        Ok(())
    }

    /// Takes the last stretch off the file's end, and joins it to what follows.
    fn with_last_stretch(&mut self, later: Stretch) -> Stretch {
        let Some(mut last) = self.stretches.pop() else { return later };
        self.size -= last.bytes;
        last.extend(later);
        last
    }

    fn write_marker(&self, missing: &mut Stretch, ending: &[u8]) -> io::Result<()> {
        let marker = [&missing.marker()?, ending].concat();
        missing.bytes = marker.len() as u64;
        if self.size + missing.bytes > self.limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.file.write_all_at(&marker, self.size)?;
        self.file.set_len(self.size + missing.bytes)
    }

    pub fn has_dropped(&self) -> bool {
        self.stretches.iter().any(|stretch| stretch.dropped.is_some())
    }

    pub fn is_due_for_review(&self, now: Nanos) -> bool {
        now - self.relevance.reviewed_at >= REVIEW_PERIOD
            || self.bytes_since_review > self.most_room / REVIEWS_TO_FILL
    }

    /// Learns what is worth keeping. `further` are the times of more faults.
    pub fn review(&mut self, snapshot: &Snapshot, further: &[Nanos]) {
        self.bytes_since_review = 0;
        self.relevance.review(snapshot, further, &mut self.stretches);
    }

    /// Drops what is worth least, if that is due. It must follow a review.
    pub fn make_room(&mut self) {
        if self.thinning.is_none() {
            self.thinning_error = self.thin_if_due().err();
        }
    }

    /// The run's, at the last review.
    pub fn verdict(&self) -> Verdict {
        self.relevance.verdict
    }

    /// Thins while the file and its thinned copy still fit in the room together.
    fn thin_if_due(&mut self) -> io::Result<()> {
        let free = self.measure_room();
        // Another program that fills the disk costs quiet stretches, but none of the evidence.
        let allowance = Allowance { for_evidence: self.most_room / 8 * 3, with_quiet: self.room / 8 };
        // The rest of the room is for what the file and the copy can gain by the next review.
        let due_from = self.room / 6 * 5;
        if 2 * self.size < due_from {
            return Ok(());
        }
        let thinned = Thinned::of(&self.stretches, self.header_bytes, allowance, self.relevance.reviewed_at)?;
        let (together, new_size) = (self.size + thinned.bytes, thinned.bytes);
        let is_worth_it = new_size + self.size / 8 <= self.size;
        if together < due_from || !is_worth_it || together > self.limit || new_size > free / 4 * 3 {
            return Ok(());
        }
        let (stretches, copying) = thinned.start_copy(&self.file, &self.path)?;
        self.thinning = Some(Thinning {
            copying,
            new_stretches: stretches.len(),
            new_size,
            old_stretches: std::mem::replace(&mut self.stretches, stretches),
            old_size: self.size,
        });
        Ok(())
    }

    fn finish_thinning(&mut self) {
        let Some(thinning) = self.thinning.take() else { return };
        match thinning.copying.finish(thinning.old_size..self.size) {
            Ok(file) => {
                (self.file, self.retry_at) = (file, 0);
                self.size = thinning.new_size + self.size - thinning.old_size;
            }
            Err(error) => {
                self.stretches.splice(..thinning.new_stretches, thinning.old_stretches);
                self.thinning_error = Some(error);
            }
        }
        self.measure_room();
    }

    /// Ends the file with this member. It is an error if any observations went unwritten.
    pub fn finish(mut self, ending: &[u8]) -> io::Result<()> {
        self.finish_thinning();
        if let Err(error) = self.file.write_all_at(ending, self.size) {
            self.problem.get_or_insert(error.to_string());
            let end = self.stretches.last().map_or(0, |last| last.until);
            self.leave_out(Stretch { from: end, until: end, ..Stretch::default() }, ending)?;
        }
        self.problem.take().map_or(Ok(()), |problem| Err(io::Error::other(problem)))
    }
}

/// Leaves no copy behind.
impl Drop for BoundedFile {
    fn drop(&mut self) {
        self.finish_thinning();
    }
}
