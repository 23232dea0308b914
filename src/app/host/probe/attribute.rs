//! The small files of /sys and /proc.

use crate::input::text;

/// The content as one printable line, if the file can be read.
pub fn read(path: impl AsRef<std::path::Path>) -> Option<String> {
    Some(text::printable(std::fs::read_to_string(path).ok()?.trim()))
}
