//! Text from outside: reading it within a limit, decoding it, and keeping it harmless.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub const MIB: u64 = 1 << 20;

/// Reads a file, or standard input for `-`, refusing more than `limit` bytes.
pub fn read(path: &Path, limit: u64) -> io::Result<String> {
    let too_large =
        || io::Error::other(format!("it is larger than the limit of {} MiB", limit.div_ceil(MIB)));
    let mut bytes = Vec::new();
    if path == Path::new("-") {
        io::stdin().take(limit + 1).read_to_end(&mut bytes)?;
    } else {
        let file = File::open(path)?;
        if file.metadata()?.len() > limit {
            return Err(too_large());
        }
        file.take(limit + 1).read_to_end(&mut bytes)?;
    }
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(decode(&bytes)) }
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
        assert!(read(Path::new("/dev/zero"), MIB).unwrap_err().to_string().contains("limit of 1 MiB"));
    }
}
