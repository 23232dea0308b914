//! Makes room in a recording: chooses the stretches to keep, and copies them to a file that then takes its place.
//!
//! The old file stays whole until the new one is, so a crash at any moment leaves a recording that opens.

use std::cmp::Reverse;
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use tempfile::NamedTempFile;

use super::dropped::DropCause;
use super::relevance::{MARGIN, NEAR};
use super::stretch::{Stretch, Worth};
use crate::counter::units::Nanos;

/// The most bytes to keep.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub for_evidence: u64,
    /// Quiet stretches are kept only while all that is kept is within this.
    pub with_quiet: u64,
}

enum Part {
    Kept(Range<u64>),
    Marker(Vec<u8>),
}

/// A recording as it would be after thinning.
pub struct Thinned {
    pub stretches: Vec<Stretch>,
    pub bytes: u64,
    parts: Vec<Part>,
}

impl Thinned {
    /// `stretches` follow a header of `header_bytes` in the file. They were last reviewed at `now`.
    pub fn of(
        stretches: &[Stretch],
        header_bytes: u64,
        allowance: Allowance,
        now: Nanos,
    ) -> io::Result<Self> {
        // Each with its place in the old file.
        let (mut placed, mut offset) = (Vec::<(u64, Stretch)>::new(), header_bytes);
        for (stretch, is_kept) in stretches.iter().zip(choose(stretches, allowance, now)) {
            let cause = if stretch.has_fault { DropCause::Faults } else { DropCause::Quiet };
            let dropped = stretch.dropped.or((!is_kept).then_some(cause));
            let stretch = Stretch { dropped, ..stretch.clone() };
            let start = offset;
            offset += stretch.bytes;
            match placed.last_mut() {
                Some((_, last)) if last.dropped.is_some() && dropped.is_some() => last.extend(stretch),
                _ => placed.push((start, stretch)),
            }
        }
        let mut thinned =
            Self { stretches: Vec::new(), bytes: header_bytes, parts: vec![Part::Kept(0..header_bytes)] };
        for (start, mut stretch) in placed {
            thinned.parts.push(if stretch.dropped.is_some() {
                let marker = stretch.marker()?;
                stretch.bytes = marker.len() as u64;
                Part::Marker(marker)
            } else {
                Part::Kept(start..start + stretch.bytes)
            });
            thinned.bytes += stretch.bytes;
            thinned.stretches.push(stretch);
        }
        Ok(thinned)
    }

    /// Starts to write it beside `path`, on a thread of its own so that the probes go on. `recording` is the open file.
    pub fn start_copy(self, recording: &File, path: &Path) -> io::Result<(Vec<Stretch>, Copying)> {
        let (mut old, facts) = (File::open(path)?, recording.metadata()?);
        ensure_same(&old.metadata()?, &facts)?;
        let folder = path.parent().unwrap_or(path);
        let mut new = tempfile::Builder::new().prefix(".clockscope-").suffix(".tmp").tempfile_in(folder)?;
        // Only root can give a file away.
        _ = fchown(new.as_file(), Some(facts.uid()), Some(facts.gid()));
        new.as_file().set_permissions(facts.permissions())?;
        let copier = thread::Builder::new().name("recording".into()).spawn(move || {
            for part in self.parts {
                match part {
                    Part::Kept(range) => copy(&mut old, range, new.as_file_mut())?,
                    Part::Marker(marker) => new.write_all(&marker)?,
                }
            }
            new.as_file().sync_data()?;
            Ok((old, new))
        })?;
        Ok((self.stretches, Copying { copier, path: path.into() }))
    }
}

/// Whether to keep each stretch: those of most worth, and among equals the latest, but the earliest of the first events.
fn choose(stretches: &[Stretch], allowance: Allowance, now: Nanos) -> Vec<bool> {
    // A fault may have begun that no review has shown yet.
    let worth = |stretch: &Stretch| match now - stretch.until {
        ..=NEAR => stretch.worth.max(Worth::Event),
        age if age <= MARGIN => stretch.worth.max(Worth::Margin),
        _ => stretch.worth,
    };
    let mut order: Vec<_> =
        stretches.iter().enumerate().filter(|(_, stretch)| stretch.dropped.is_none()).collect();
    tiny_sort::stable::sort_by_key(&mut order, |&(_, stretch)| {
        (
            Reverse(worth(stretch)),
            if stretch.worth == Worth::FirstEvent { stretch.from } else { -stretch.from },
        )
    });
    let markers = stretches.iter().filter(|stretch| stretch.dropped.is_some());
    let (mut is_kept, mut bytes) =
        (vec![false; stretches.len()], markers.map(|marker| marker.bytes).sum::<u64>());
    for (index, stretch) in order {
        bytes += stretch.bytes;
        let most = if worth(stretch) == Worth::Quiet { allowance.with_quiet } else { allowance.for_evidence };
        is_kept[index] = bytes <= most;
    }
    is_kept
}

fn copy(old: &mut File, range: Range<u64>, new: &mut File) -> io::Result<()> {
    old.seek(SeekFrom::Start(range.start))?;
    let length = range.end - range.start;
    if io::copy(&mut old.take(length), new)? == length {
        Ok(())
    } else {
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

/// Keeps a file that has taken the recording's name from being replaced.
fn ensure_same(at_path: &Metadata, recording: &Metadata) -> io::Result<()> {
    let is_same = (at_path.dev(), at_path.ino()) == (recording.dev(), recording.ino());
    if is_same { Ok(()) } else { Err(io::Error::other("the file was moved")) }
}

/// A thinned recording that is being written.
pub struct Copying {
    copier: JoinHandle<io::Result<(File, NamedTempFile)>>,
    path: PathBuf,
}

impl Copying {
    pub fn is_done(&self) -> bool {
        self.copier.is_finished()
    }

    /// Waits for the copy, adds the bytes that the old file has gained `meanwhile`, and puts it in that file's place.
    pub fn finish(self, meanwhile: Range<u64>) -> io::Result<File> {
        let (mut old, mut new) = self.copier.join().map_err(|_| io::Error::other("the copy failed"))??;
        copy(&mut old, meanwhile, new.as_file_mut())?;
        ensure_same(&self.path.metadata()?, &old.metadata()?)?;
        new.persist(&self.path).map_err(|failure| failure.error)
    }
}
