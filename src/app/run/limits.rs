//! The measured figures against the user's own limits.

use super::measured::Measured;
use crate::app::base::id::FindingId;
use crate::app::base::time_reader::TimeReader;
use crate::counter::units::Nanos;

/// Which of the user's limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    ReadCost,
    Stall,
    WakeDelay,
    /// It is judged with the witnesses, in `true_time`.
    TimeError,
}

/// A figure that is known to lie in a range of nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figure {
    pub at_least: f64,
    pub at_most: f64,
}

/// A limit that was exceeded, or of which the evidence cannot tell.
#[derive(Clone, Debug, PartialEq)]
pub struct LimitFinding {
    pub limit: Limit,
    pub allowed: Nanos,
    /// `None` if it could not be measured.
    pub found: Option<Figure>,
}

impl LimitFinding {
    /// `None` if no limit is `allowed`, or if the figure that was `found` is proved to be within it.
    pub fn unless_kept((limit, allowed, found): (Limit, Option<Nanos>, Option<Figure>)) -> Option<Self> {
        let allowed = allowed?;
        found.is_none_or(|found| found.at_most > allowed as f64).then_some(Self { limit, allowed, found })
    }

    pub fn is_over(&self) -> bool {
        self.found.is_some_and(|found| found.at_least > self.allowed as f64)
    }

    pub fn id(&self) -> FindingId {
        if self.is_over() { FindingId::OverLimit } else { FindingId::TooLittleEvidence }
    }
}

pub fn find(measured: &Measured) -> Vec<LimitFinding> {
    let limits = measured.settings.limits;
    let figures = [
        (Limit::ReadCost, limits.max_read_cost, read_cost(measured)),
        (Limit::Stall, limits.max_stall, longest_stall(measured)),
        (Limit::WakeDelay, limits.max_wake_delay, longest_wake_delay(measured)),
    ];
    figures.into_iter().filter_map(LimitFinding::unless_kept).collect()
}

fn longest_wake_delay(measured: &Measured) -> Option<Figure> {
    let longest = measured.timers.longest_delay(measured.settings.limits.max_wake_delay?)? as f64;
    Some(Figure { at_least: longest, at_most: longest })
}

pub fn longest_stall(measured: &Measured) -> Option<Figure> {
    let longest_unread = measured.observed.per_cpu.iter().map(|cpu| cpu.longest_unread).max();
    let at_most = measured.stalls.upper_bound(longest_unread)?;
    Some(Figure { at_least: measured.stalls.longest.unwrap_or(0) as f64, at_most: at_most as f64 })
}

/// Noise only adds to a cost. So a limit is kept if the median is within it, and exceeded only if the lower
/// quartile is above it.
fn read_cost(measured: &Measured) -> Option<Figure> {
    let now = measured.cost_of(TimeReader::MONOTONIC)?;
    let earlier = measured.earlier_read_cost.as_ref().unwrap_or(now);
    Some(Figure {
        at_least: now.lower_quartile.max(earlier.lower_quartile),
        at_most: now.median.max(earlier.median),
    })
}
