//! A clock's account of its life so far.

use std::fmt;

use super::choice::Source;
use super::incident::Incident;
use super::show;

/// What has happened to a [`Clock`](crate::Clock) since it was made. It prints as one line for a log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Health {
    /// Where the time comes from now.
    pub source: Source,
    /// How many incidents there have been.
    pub incident_count: u64,
    /// The latest 16 of them, oldest first.
    pub incidents: Vec<Incident>,
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.incidents.is_empty() {
            return write!(f, "{}: no incident seen", self.source);
        }
        write!(f, "{}: {}", self.source, show::counted(self.incident_count, "incident"))?;
        self.incidents.iter().try_for_each(|incident| write!(f, "; {}", incident.kind))
    }
}
