use std::io;
use std::path::PathBuf;

use crate::input::text;

/// Why settings could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SettingsError {
    /// The file could not be read, or is larger than 1 MiB.
    #[error("cannot read the settings in {}: {cause}", text::printable(&path.to_string_lossy()))]
    #[non_exhaustive]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// The text is not JSON in one of the accepted forms, or is larger than 1 MiB.
    #[error("the settings {why}")]
    #[non_exhaustive]
    Malformed {
        /// What is wrong, and where.
        why: String,
    },
    /// A key is unknown or repeated, or its value will not do.
    #[error("setting '{key}' {why}")]
    #[non_exhaustive]
    Invalid {
        /// The key, such as `timer.idle-timeout`.
        key: String,
        /// What is wrong with it.
        why: String,
    },
}
