//! Text from outside: reading it within a limit, decoding it, and keeping it harmless.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::Path;

pub const MIB: u64 = 1 << 20;

/// How much of a long file is in memory at a time. A longer line is cut into pieces.
const BLOCK: u64 = MIB;
/// How gzip, xz, zstd and zip files start.
const PACKED: [&[u8]; 4] = [b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\x03\x04"];

/// A file, or standard input for `-`, that ends one byte past `limit`. A file known to be larger is refused.
fn open(path: &Path, limit: u64) -> io::Result<io::Take<impl Read + use<>>> {
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        if file.metadata()?.len() > limit {
            return Err(too_large(limit));
        }
        Box::new(file)
    };
    let mut source = io::BufReader::new(source);
    let start = source.fill_buf()?;
    if PACKED.iter().any(|magic| start.starts_with(magic)) {
        return Err(io::Error::other("it is compressed; unpack it first"));
    }
    Ok(source.take(limit + 1))
}

fn too_large(limit: u64) -> io::Error {
    io::Error::other(format!("it is larger than the limit of {} MiB", limit.div_ceil(MIB)))
}

/// Reads a file, or standard input for `-`, refusing more than `limit` bytes.
pub fn read(path: &Path, limit: u64) -> io::Result<String> {
    let (mut source, mut bytes) = (open(path, limit)?, Vec::new());
    source.read_to_end(&mut bytes)?;
    if source.limit() == 0 { Err(too_large(limit)) } else { Ok(decode(&bytes)) }
}

/// As [`read`], for files too long to hold: `digest` is handed the lines as they come.
pub fn stream<T>(
    path: &Path,
    limit: u64,
    digest: impl FnOnce(&mut dyn Iterator<Item = String>) -> T,
) -> io::Result<T> {
    let (mut source, mut pending, mut failure) = (open(path, limit)?, Vec::new(), None);
    let blocks = std::iter::from_fn(|| {
        let count =
            source.by_ref().take(BLOCK).read_to_end(&mut pending).map_err(|error| failure = Some(error));
        let block = take_whole_lines(&mut pending, count.ok()? < BLOCK as usize);
        (!block.is_empty()).then(|| block.lines().map(str::to_owned).collect::<Vec<_>>())
    });
    let digested = digest(&mut blocks.flatten());
    failure.or((source.limit() == 0).then(|| too_large(limit))).map_or(Ok(digested), Err)
}

/// Leaves in `bytes` an unfinished line, behind the byte-order mark that says how to read it.
fn take_whole_lines(bytes: &mut Vec<u8>, is_end: bool) -> String {
    let (mark, endings): (usize, [&[u8]; 2]) = match bytes[..] {
        [0xff, 0xfe, ..] => (2, [b"\n\0", b"\r\0"]),
        [0xfe, 0xff, ..] => (2, [b"\0\n", b"\0\r"]),
        _ => (0, [b"\n", b"\r"]),
    };
    let after_last = |ending: &[u8]| {
        bytes
            .chunks_exact(ending.len())
            .rposition(|unit| unit == ending)
            .map(|index| (index + 1) * ending.len())
    };
    let end = endings.into_iter().find_map(after_last).filter(|_| !is_end).unwrap_or(bytes.len());
    let text = decode(&bytes[..end]);
    bytes.drain(mark..end);
    text
}

/// Decodes text as editors save it: UTF-8 or UTF-16, with any byte-order mark and any line ending.
pub fn decode(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes).into(),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes).into(),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest),
    };
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() }
}

/// One line that is safe to print: no escape sequence, control character or change of direction.
pub fn printable(text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\x1b' if chars.next_if_eq(&'[').is_some() => _ = chars.find(|c| !(' '..='?').contains(c)),
            '\x1b' if chars.next_if_eq(&']').is_some() => {
                if chars.find(|c| matches!(c, '\x07' | '\x1b')) == Some('\x1b') {
                    chars.next_if_eq(&'\\');
                }
            }
            '\t' | '\n' | '\u{a0}' | '\u{2028}' | '\u{2029}' => clean.push(' '),
            '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' => {}
            _ if c.is_control() => {}
            _ => clean.push(c),
        }
    }
    clean
}

/// The printable start of `text`, at most `longest` characters and an ellipsis.
pub fn shortened(text: &str, longest: usize) -> String {
    let clean = printable(text);
    match clean.char_indices().nth(longest) {
        Some((end, _)) => format!("{}...", &clean[..end]),
        None => clean,
    }
}

/// Enough of `text` to recognise it in a message.
pub fn excerpt(text: &str) -> String {
    shortened(text, 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_are_removed_whole() {
        assert_eq!(
            printable("\x1b[31;1mred\x1b[0m \x1b]0;title\x07a\x1b]8;;x\x1b\\b\u{9b}\u{202e}\0\tc"),
            "red ab c"
        );
    }

    #[test]
    fn encodings_and_line_endings_give_the_same_text() {
        let wide: Vec<u8> = "\u{feff}µ\r\nb".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [&wide[..], "\u{feff}µ\r\nb".as_bytes(), "µ\rb".as_bytes()] {
            assert_eq!(decode(bytes), "µ\nb");
        }
    }

    #[test]
    fn an_endless_file_is_refused_at_the_limit() {
        let zeros = Path::new("/dev/zero");
        for error in [read(zeros, MIB).unwrap_err(), stream(zeros, MIB, |lines| lines.count()).unwrap_err()] {
            assert!(error.to_string().contains("limit of 1 MiB"));
        }
    }

    #[test]
    fn lines_are_streamed_whole_across_blocks() {
        let lines: Vec<String> =
            (0..1_300).map(|number| format!("{number} {}", "µ\u{a0a}".repeat(450))).collect();
        let file = tempfile::NamedTempFile::new().unwrap();
        for ending in ["\n", "\r\n", "\r"] {
            let text = format!("\u{feff}{}", lines.join(ending));
            let wide = |unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect::<Vec<_>>();
            for bytes in [text.clone().into_bytes(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
                std::fs::write(&file, bytes).unwrap();
                assert!(stream(file.path(), 4 * MIB, |read| read.eq(lines.iter().cloned())).unwrap());
            }
        }
    }
}
