//! Where the heat map looks.

use std::ops::Range;

use crate::app::base::heat_map::{Place, Reading};

/// Zooming stops at this many rows, which is few enough for each cell to show its figure.
const FEWEST_IN_VIEW: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MapView {
    pub reading: Reading,
    pub cursor: Place,
    /// Each step halves the CPUs in view.
    pub zoom: u32,
}

impl Default for MapView {
    fn default() -> Self {
        // Off the diagonal, where there is no pair.
        Self { reading: Reading::default(), cursor: Place { row: 0, column: 1 }, zoom: 0 }
    }
}

impl MapView {
    /// CPUs may have left since the cursor was put.
    pub fn cursor_among(self, count: usize) -> Place {
        let last = count.saturating_sub(1);
        Place { row: self.cursor.row.min(last), column: self.cursor.column.min(last) }
    }

    /// Of `count` rows, those in view while the cursor is on `row`. The view moves by quarters, so that it mostly stands still.
    pub fn in_view(self, row: usize, count: usize) -> Range<usize> {
        let shown = (count >> self.zoom).max(FEWEST_IN_VIEW).min(count);
        let quarter = (shown / 4).max(1);
        let first = (row / quarter * quarter).saturating_sub(quarter).min(count - shown);
        first..first + shown
    }

    pub fn zoom_by(&mut self, steps: i32, count: usize) {
        let furthest = (count / FEWEST_IN_VIEW).checked_ilog2().unwrap_or(0);
        self.zoom = self.zoom.saturating_add_signed(steps).min(furthest);
    }
}
