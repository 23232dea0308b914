//! The user's own limits, applied to a saved report.

use super::entry::{Entry, Reason};
use crate::app::run::limits::{Figure, Limit, LimitFinding};
use crate::app::run::settings::Limits;
use crate::app::run::wording;

impl Entry {
    /// With a reason, and the verdict that goes with it, for each limit that it is not proved to keep.
    pub fn held_to(mut self, limits: Limits) -> Self {
        let time_error = self
            .offset()
            .map(|offset| Figure { at_least: offset.least_size(), at_most: offset.largest_size() });
        let at_least = self.longest_stall_ns.unwrap_or(0.0);
        let stall = self.stall_at_most_ns.map(|at_most| Figure { at_least, at_most: at_most.max(at_least) });
        let read_cost = self.monotonic_ns.map(|median| Figure { at_least: median, at_most: median });
        let figures = [
            (Limit::TimeError, limits.max_time_error, time_error),
            (Limit::Stall, limits.max_stall, stall),
            (Limit::ReadCost, limits.max_read_cost, read_cost),
        ];
        for finding in figures.into_iter().filter_map(LimitFinding::unless_kept) {
            let id = finding.id();
            let summary = wording::limits::words(&finding).under(id).summary;
            self.verdict = self.verdict.max(id.severity().verdict());
            let reason = Reason { id: id.name().into(), summary };
            // The host may have been checked with the same limit.
            if !self.reasons.contains(&reason) {
                self.reasons.push(reason);
            }
        }
        self
    }
}
