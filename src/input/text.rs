//! Text from outside: reading it within a limit, decoding it, and keeping it harmless.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use eolify::IoExt;

pub const MIB: u64 = 1 << 20;

/// Bytes. A longer line is streamed in pieces, so that a file with no line ends needs little memory.
const LONGEST_LINE: u64 = MIB;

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
    Ok(source.take(limit + 1))
}

fn too_large(limit: u64) -> io::Error {
    io::Error::other(format!("it is larger than the limit of {} MiB", limit.div_ceil(MIB)))
}

/// Reads a file, or standard input for `-`, refusing more than `limit` bytes.
pub fn read(path: &Path, limit: u64) -> io::Result<String> {
    let mut source = open(path, limit)?;
    let text = read_all(&mut source)?;
    if source.limit() == 0 { Err(too_large(limit)) } else { Ok(text) }
}

/// As [`read`], for files too long to hold: `digest` is handed the lines as they come.
pub fn stream<T>(
    path: &Path,
    limit: u64,
    digest: impl FnOnce(&mut dyn Iterator<Item = String>) -> T,
) -> io::Result<T> {
    let mut source = open(path, limit)?;
    let mut utf8 = io::BufReader::new(as_utf8(&mut source));
    let mut failure = None;
    let mut lines = std::iter::from_fn(|| {
        let mut line = Vec::new();
        let read = utf8.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line);
        let length = read.map_err(|error| failure = Some(error)).ok()?;
        (length > 0).then(|| String::from_utf8_lossy(line.strip_suffix(b"\n").unwrap_or(&line)).into_owned())
    });
    let digested = digest(&mut lines);
    drop(utf8);
    failure.or((source.limit() == 0).then(|| too_large(limit))).map_or(Ok(digested), Err)
}

/// Text as editors save it: UTF-8 or UTF-16, with any byte-order mark. Every line ending becomes LF.
fn as_utf8(source: impl Read) -> impl Read {
    eolify::LF::wrap_reader(DecodeReaderBytes::new(source))
}

fn read_all(source: impl Read) -> io::Result<String> {
    let mut utf8 = Vec::new();
    as_utf8(source).read_to_end(&mut utf8)?;
    Ok(String::from_utf8_lossy(&utf8).into_owned())
}

/// As [`read`], for bytes that are in memory.
pub fn decode(bytes: &[u8]) -> String {
    read_all(bytes).expect("reading a slice cannot fail")
}

/// One line that is safe to print: no escape sequence, control character or change of direction.
pub fn printable(text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    for c in anstream::adapter::strip_str(text).flat_map(str::chars) {
        match c {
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
    fn lines_are_streamed_whole_in_every_encoding() {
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
