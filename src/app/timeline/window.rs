//! The part of a run that a chart over time shows.

use crate::app::base::chart::{Axis, Point};
use crate::app::base::tick_unit::TickUnit;
use crate::counter::units::{Nanos, SECOND};

/// Probes come a few times a second, so a shorter window would show nothing more.
pub const SHORTEST_WINDOW: Nanos = SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub from: Nanos,
    pub until: Nanos,
}

/// How the charts over time are to be drawn.
#[derive(Clone, Copy, Debug)]
pub struct TimeScale {
    pub window: Window,
    pub unit: TickUnit,
    /// The axis of shifts follows the estimate, and not the proof around it.
    pub zooms_to_estimate: bool,
}

impl Window {
    pub fn length(self) -> Nanos {
        self.until - self.from
    }

    pub fn contains(self, at: Nanos) -> bool {
        (self.from..=self.until).contains(&at)
    }

    /// Moved, and cut if need be, so that it lies in `outer`.
    pub fn inside(self, outer: Self) -> Self {
        let length = self.length().min(outer.length());
        let from = self.from.clamp(outer.from, outer.until - length);
        Self { from, until: from + length }
    }

    /// The time in the middle of one of so many columns.
    pub fn time_at(self, column: u16, columns: u16) -> Nanos {
        let share = (f64::from(column) + 0.5) / f64::from(columns);
        self.from + (share * self.length().max(SHORTEST_WINDOW) as f64) as Nanos
    }

    pub fn axis(self) -> Axis {
        Axis::run_time(self.from as f64, self.until as f64)
    }

    /// The part of a line that lies in the window. Its points must be in the order of time.
    pub fn clip(self, line: &[Point]) -> Vec<Point> {
        let (from, until) = (self.from as f64, self.until as f64);
        let (first, end) =
            (line.partition_point(|point| point.x < from), line.partition_point(|point| point.x <= until));
        let crossing = |index: usize, x: f64| {
            let (before, after) = (line.get(index.checked_sub(1)?)?, line.get(index)?);
            Some(Point { x, y: before.y + (after.y - before.y) * (x - before.x) / (after.x - before.x) })
        };
        crossing(first, from)
            .into_iter()
            .chain(line[first..end].iter().copied())
            .chain(crossing(end, until))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_cut_at_both_edges_and_is_not_extended() {
        let line = [Point { x: 0.0, y: 0.0 }, Point { x: 10.0, y: 100.0 }];
        let heights =
            |from, until| Vec::from_iter(Window { from, until }.clip(&line).iter().map(|point| point.y));
        assert_eq!(
            [heights(2, 5), heights(5, 20), heights(11, 20)],
            [vec![20.0, 50.0], vec![50.0, 100.0], vec![]]
        );
    }
}
