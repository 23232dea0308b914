//! Why there is no profile.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What the user gave is at fault.
    #[error("{0}")]
    Input(String),
    /// This machine cannot make the measurement.
    #[error("{0}")]
    Unavailable(String),
    #[error("could not measure")]
    System(#[from] std::io::Error),
}
