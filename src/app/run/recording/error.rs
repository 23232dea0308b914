//! Why a recording cannot be replayed.

#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    #[error(transparent)]
    Unreadable(#[from] std::io::Error),
    #[error("it is not a regular file; save the recording as one")]
    NotAFile,
    #[error("it is a report, not a recording; make one with --record")]
    IsAReport,
    #[error("it does not start with the header of a clockscope recording")]
    NoHeader,
    #[error("another recording starts at line {line}; replay each from a file of its own")]
    Joined { line: u64 },
    #[error("its header is damaged: {0}")]
    DamagedHeader(String),
    #[error("it has format version {found}, and this clockscope reads up to {known}; use a newer clockscope")]
    TooNew { found: u64, known: u64 },
    #[error("line {line} is longer than the limit of {limit_mib} MiB")]
    LineTooLong { line: u64, limit_mib: u64 },
    #[error("it is damaged after line {after_line}: a checksum is wrong")]
    WrongChecksum { after_line: u64 },
    #[error("one gzip member unpacks to over {limit_mib} MiB; unpack the file and replay that")]
    MemberTooLarge { limit_mib: u64 },
    #[error("line {line} is no observation: {why}")]
    NoObservation { line: u64, why: String },
    #[error("line {line} is no observation: it names CPUs or times that the run did not have")]
    Impossible { line: u64 },
}
