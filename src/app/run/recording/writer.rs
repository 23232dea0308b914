//! Writes a recording as the run goes on.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::header::{END, Header};
use crate::app::run::observation::Observation;
use crate::counter::units::{MILLISECOND, Nanos};

/// With cycles at most 250 ms apart, nothing waits a whole second to be written.
const FLUSH_AFTER: Nanos = 700 * MILLISECOND;
/// The size of a gzip member, and so what a replay holds in memory.
const FLUSH_BYTES: usize = 1 << 20;

/// Appends observations to a file, each batch as a gzip member with its own checksum.
pub struct Recorder {
    file: File,
    pending: Vec<u8>,
    pending_since: Option<Nanos>,
}

impl Recorder {
    /// Fails if the file exists, unless told to `overwrite` it.
    pub fn create(path: &Path, overwrite: bool, header: &Header) -> io::Result<Self> {
        let file =
            OpenOptions::new().write(true).create_new(!overwrite).create(true).truncate(true).open(path)?;
        let mut recorder = Self { file, pending: Vec::new(), pending_since: None };
        recorder.add_line(header)?;
        recorder.flush()?;
        Ok(recorder)
    }

    fn add_line(&mut self, line: &impl serde::Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.pending, line)?;
        self.pending.push(b'\n');
        Ok(())
    }

    pub fn add(&mut self, observation: &Observation) -> io::Result<()> {
        self.add_line(observation)?;
        self.pending_since.get_or_insert(observation.at);
        if self.pending.len() >= FLUSH_BYTES { self.flush() } else { Ok(()) }
    }

    /// Writes what has waited too long, given that nothing more comes before `next`.
    pub fn flush_before(&mut self, next: Nanos) -> io::Result<()> {
        if self.pending_since.is_some_and(|since| next - since >= FLUSH_AFTER) {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut member = GzEncoder::new(Vec::new(), Compression::fast());
        member.write_all(&self.pending)?;
        self.pending.clear();
        self.pending_since = None;
        self.file.write_all(&member.finish()?)
    }

    pub fn finish(mut self) -> io::Result<()> {
        writeln!(self.pending, "{END}")?;
        self.flush()
    }
}
