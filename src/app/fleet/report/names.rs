//! What to call each report.

use std::path::Path;

use super::entry::Entry;
use crate::input::text;

/// Of text from a report, in a table.
pub const LONGEST_CELL: usize = 40;

/// Names files without the folder that they all share.
pub struct Names<'a> {
    shared: &'a Path,
}

impl<'a> Names<'a> {
    pub fn of(mut files: impl Iterator<Item = &'a String>) -> Self {
        let first = files.next().and_then(|file| Path::new(file).parent()).unwrap_or(Path::new(""));
        let shared = files.fold(first, |shared, file| {
            shared.ancestors().find(|folder| Path::new(file).starts_with(folder)).unwrap_or(Path::new(""))
        });
        Self { shared }
    }

    pub fn of_file(&self, file: &str) -> String {
        Path::new(file).strip_prefix(self.shared).map_or(file.into(), |rest| rest.display().to_string())
    }

    /// A label that only repeats the name of its file is left out.
    pub fn with_label(&self, entry: &Entry) -> String {
        let file = self.of_file(&entry.file);
        match &entry.label {
            Some(label) if Path::new(&file).file_stem().is_none_or(|stem| stem != label.as_str()) => {
                format!("{file} ({})", text::shortened(label, LONGEST_CELL))
            }
            _ => file,
        }
    }
}
