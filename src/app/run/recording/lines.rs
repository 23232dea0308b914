//! Unpacks a recording into lines, one gzip member at a time.

use std::io::{BufRead, Cursor, Read};

use flate2::bufread::GzDecoder;

use super::error::RecordingError;
use super::header::END;
use super::input::Input;
use crate::input::text::{self, MIB};

/// The recorder writes members of about 1 MiB. A whole file that was unpacked and packed again is one member.
const MEMBER_LIMIT: u64 = 64 * MIB;
/// Many times the longest line of a run on 4,096 CPUs.
const LINE_LIMIT: u64 = 4 * MIB;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// The lines of a recording, packed or not.
#[derive(Clone)]
pub struct Lines {
    file: Box<dyn Input>,
    /// The present member, whose checksum has been verified. `None` for a file that was unpacked.
    member: Option<Cursor<Vec<u8>>>,
    pub number: u64,
}

impl Lines {
    pub fn new(mut file: impl Input + 'static) -> Result<Self, RecordingError> {
        let member = file.fill_buf()?.starts_with(&GZIP_MAGIC).then(Cursor::default);
        Ok(Self { file: Box::new(file), member, number: 0 })
    }

    /// The next line that is not blank. `None` at the end, or where the file was cut.
    pub fn next(&mut self) -> Result<Option<String>, RecordingError> {
        loop {
            let mut line = Vec::new();
            match &mut self.member {
                Some(member) => member.take(LINE_LIMIT).read_until(b'\n', &mut line)?,
                None => self.file.by_ref().take(LINE_LIMIT).read_until(b'\n', &mut line)?,
            };
            if line.is_empty() && self.member.is_some() && self.unpack_member()? {
                continue;
            }
            self.number += 1;
            if line.len() as u64 >= LINE_LIMIT {
                return Err(RecordingError::LineTooLong { line: self.number, limit_mib: LINE_LIMIT / MIB });
            }
            match text::decode(&line).trim() {
                _ if line.is_empty() => return Ok(None),
                "" => {}
                text if line.ends_with(b"\n") || text == END => return Ok(Some(text.to_owned())),
                _ => return Ok(None),
            }
        }
    }

    fn unpack_member(&mut self) -> Result<bool, RecordingError> {
        let mut content = Vec::new();
        if self.file.fill_buf()?.is_empty() {
            return Ok(false);
        }
        if GzDecoder::new(&mut self.file).take(MEMBER_LIMIT + 1).read_to_end(&mut content).is_err() {
            // A crash can leave half a member, and some file systems then add zeros.
            let mut rest = self.file.by_ref().take(MEMBER_LIMIT).bytes();
            let is_cut = rest.all(|byte| matches!(byte, Ok(0)));
            return if is_cut {
                Ok(false)
            } else {
                Err(RecordingError::WrongChecksum { after_line: self.number })
            };
        }
        if content.len() as u64 > MEMBER_LIMIT {
            return Err(RecordingError::MemberTooLarge { limit_mib: MEMBER_LIMIT / MIB });
        }
        self.member = Some(Cursor::new(content));
        Ok(true)
    }
}
