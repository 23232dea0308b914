//! Recordings: JSON lines in a series of gzip members. docs/recordings.md describes the format.

pub mod bounded;
pub mod dropped;
pub mod error;
pub mod header;
pub mod input;
pub mod lines;
pub mod reader;
pub mod relevance;
pub mod stretch;
#[cfg(test)]
mod tests;
pub mod thinning;
pub mod unknown_kind;
pub mod writer;

pub use self::header::Header;
pub use self::reader::Replay;
pub use self::writer::{Recorder, USUAL_LIMIT};
