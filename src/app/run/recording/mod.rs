//! Recordings: JSON lines in a series of gzip members. docs/recordings.md describes the format.

pub mod error;
pub mod header;
pub mod input;
pub mod lines;
pub mod reader;
pub mod unknown_kind;
pub mod writer;

pub use self::header::Header;
pub use self::reader::Replay;
pub use self::writer::Recorder;
