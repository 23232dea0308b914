//! Reads a recording back, as a source of observations.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

use super::error::RecordingError;
use super::header::{END, FORMAT, Header, VERSION};
use super::input::{Input, SharedFile};
use super::lines::Lines;
use super::unknown_kind::unknown_kind;
use crate::app::base::vetting::clean;
use crate::app::run::observation::{Observation, ObservationKind};
use crate::app::run::settings::Incompleteness;
use crate::app::run::source::{ObservationSource, SourceError};
use crate::counter::cpu_set::CpuId;
use crate::counter::units::Nanos;
use crate::input::text;

/// Unknown kinds of observation that are counted by name. Any further ones are counted together.
const MOST_UNKNOWN_KINDS: usize = 8;

/// Streams a recording. Only one gzip member is in memory at a time.
#[derive(Clone)]
pub struct Replay {
    lines: Lines,
    pub header: Header,
    /// Read from the file, and not yet given out.
    ready: Vec<Observation>,
    /// The time of the last observation read.
    reached: Nanos,
    /// Every CPU that the recording has covered.
    cpus: BTreeSet<CpuId>,
    /// How many observations were skipped, by their kind.
    skipped: BTreeMap<String, u64>,
    has_ended: bool,
}

impl Replay {
    pub fn open(path: &Path) -> Result<Self, SourceError> {
        // A pipe would give its header away at the first reading, or block the second for ever.
        let open = || match path.metadata()?.is_file() {
            true => Self::read(SharedFile::buffered(File::open(path)?)),
            false => Err(RecordingError::NotAFile),
        };
        open().map_err(|error| {
            SourceError::refused(format!(
                "cannot replay {}: {error}",
                text::printable(&path.to_string_lossy())
            ))
        })
    }

    /// Whether the file begins as a recording does, even if this version cannot replay it.
    pub fn is_recording(path: &Path) -> bool {
        let first_line = || Lines::new(SharedFile::buffered(File::open(path)?))?.next();
        let has_header = |line: String| {
            serde_json::from_str(&line).is_ok_and(|first: serde_json::Value| first["format"] == FORMAT)
        };
        // All of a file that was unpacked and packed again is one member.
        path.is_file()
            && match first_line() {
                Ok(line) => line.is_some_and(has_header),
                Err(error) => matches!(error, RecordingError::MemberTooLarge { .. }),
            }
    }

    pub fn read(file: impl Input + 'static) -> Result<Self, RecordingError> {
        let mut lines = Lines::new(file)?;
        let header = read_header(&mut lines)?;
        let (ready, cpus, skipped) = Default::default();
        Ok(Self { lines, header, ready, reached: 0, cpus, skipped, has_ended: false })
    }

    fn read_line(&mut self) -> Result<(), RecordingError> {
        let Some(text) = self.lines.next()? else {
            self.has_ended = true;
            self.tell(Incompleteness::RecordingCutShort { after: self.reached });
            return Ok(());
        };
        let line = self.lines.number;
        if text == END {
            self.has_ended = true;
            let is_followed = self.lines.next()?.is_some_and(|rest| rest.contains(FORMAT));
            return if is_followed {
                Err(RecordingError::Joined { line: self.lines.number })
            } else {
                Ok(())
            };
        }
        match serde_json::from_str::<Observation>(&text) {
            Ok(mut observation) => {
                if !observation.vet(&mut self.cpus) {
                    return Err(RecordingError::Impossible { line });
                }
                self.reached = observation.at;
                self.ready.push(observation);
            }
            // The first of the two was cut short.
            Err(_) if text.contains(FORMAT) => return Err(RecordingError::Joined { line }),
            Err(error) => {
                let no_observation =
                    || RecordingError::NoObservation { line, why: text::shortened(&error.to_string(), 120) };
                self.skip(unknown_kind(&text).ok_or_else(no_observation)?);
            }
        }
        Ok(())
    }

    fn skip(&mut self, kind: String) {
        let has_room = self.skipped.len() < MOST_UNKNOWN_KINDS || self.skipped.contains_key(&kind);
        *self.skipped.entry(if has_room { kind } else { "others".into() }).or_default() += 1;
        self.tell(Incompleteness::UnknownObservations(self.skipped.clone()));
    }

    fn tell(&mut self, reason: Incompleteness) {
        self.ready.push(Observation { at: self.reached, seen: ObservationKind::Incomplete(reason) });
    }
}

fn read_header(lines: &mut Lines) -> Result<Header, RecordingError> {
    let line = lines.next()?.unwrap_or_default();
    let first: serde_json::Value = serde_json::from_str(&line).unwrap_or_default();
    if first.get("schema").is_some()
        || (line == "{" && lines.next()?.is_some_and(|second| second.starts_with("\"schema\"")))
    {
        return Err(RecordingError::IsAReport);
    }
    if first["format"] != FORMAT {
        return Err(RecordingError::NoHeader);
    }
    if let Some(found) = first["version"].as_u64().filter(|&found| found > VERSION) {
        return Err(RecordingError::TooNew { found, known: VERSION });
    }
    let mut header: Header = serde_json::from_value(first)
        .map_err(|error| RecordingError::DamagedHeader(text::excerpt(&error.to_string())))?;
    header.provenance.replayed = true;
    header.provenance.scenario.iter_mut().chain(&mut header.provenance.label).for_each(clean);
    Ok(header)
}

impl ObservationSource for Replay {
    fn due(&mut self) -> Result<Option<Nanos>, SourceError> {
        if self.ready.is_empty() && !self.has_ended {
            self.read_line()
                .map_err(|error| SourceError::refused(format!("cannot replay the recording: {error}")))?;
        }
        Ok(self.ready.first().map(|observation| observation.at))
    }

    fn step(&mut self) -> Vec<Observation> {
        std::mem::take(&mut self.ready)
    }

    fn fork(&self) -> Option<Box<dyn ObservationSource>> {
        Some(Box::new(self.clone()))
    }
}
