//! What a recording says in place of observations that it could not keep.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::app::base::show;
use crate::counter::units::Nanos;

/// Beyond this many, a further stretch extends the last, so that no file can make the list grow without end.
const MOST_LISTED: usize = 10_000;
const MOST_NAMED: usize = 10;

/// The observations of this time of the run are missing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DroppedStretch {
    pub from: Nanos,
    pub until: Nanos,
    pub cause: DropCause,
}

/// From the least loss to the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DropCause {
    /// No warning or failure happened in it.
    Quiet,
    /// The evidence of faults would not all fit, and it held some.
    Faults,
    /// It could not be written, whatever it held.
    NoRoom,
}

impl DroppedStretch {
    pub fn length(&self) -> Nanos {
        self.until - self.from
    }

    /// Adds it to the earlier ones, as part of the last if it follows that at once.
    pub fn add_to(self, all: &mut Vec<Self>) {
        let is_full = all.len() >= MOST_LISTED;
        match all.last_mut() {
            Some(last) if self.from <= last.until || is_full => {
                (last.until, last.cause) = (last.until.max(self.until), last.cause.max(self.cause));
            }
            _ => all.push(self),
        }
    }
}

/// A sentence for each cause, with times that `--from` and `--to` take.
pub fn sentences(all: &[DroppedStretch]) -> String {
    let sentence = |(cause, opening): (DropCause, &str)| {
        let stretches: Vec<_> = all.iter().filter(|stretch| stretch.cause == cause).collect();
        let total = stretches.iter().map(|stretch| stretch.length() as f64).reduce(|sum, more| sum + more)?;
        let times = stretches.iter().take(MOST_NAMED).map(|stretch| {
            format!("from {} to {}", show::time_in_run(stretch.from), show::time_in_run(stretch.until))
        });
        let more = (stretches.len() > MOST_NAMED)
            .then(|| format!("and {} more, which --json lists", stretches.len() - MOST_NAMED));
        Some(format!(
            "{opening} {}: {}.",
            show::time(total),
            times.chain(more).collect::<Vec<_>>().join(", ")
        ))
    };
    let causes = [
        (DropCause::NoRoom, "The recording was cut short for want of room while the run went on, and lacks"),
        (DropCause::Faults, "Not every fault fitted in the recording, which lacks some within"),
        (DropCause::Quiet, "To save room, the recording dropped time without a warning or failure, in all"),
    ];
    causes.into_iter().filter_map(sentence).collect::<Vec<_>>().join(" ")
}
