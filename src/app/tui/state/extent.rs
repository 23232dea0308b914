//! Where the last frame put things. Keys and clicks go by it.

use ratatui::layout::{Position, Rect};

use super::action::{Action, Subject};
use crate::app::timeline::window::Window;
use crate::app::tui::screen::Screen;
use crate::counter::units::Nanos;

/// A place that can be clicked.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub area: Rect,
    pub action: Action,
}

/// Something that the arrow keys can reach, in view or scrolled out of it.
#[derive(Clone, Copy, Debug)]
pub struct Selectable {
    pub subject: Subject,
    pub column: u16,
    pub row: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shown {
    pub screen: Screen,
    pub in_detail: bool,
    pub has_overlay: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Extent {
    /// What the frame showed.
    pub shown: Shown,
    /// The furthest that the screen, or the overlay above it, can scroll.
    pub scroll: usize,
    /// How many cells of the snapshot's map one cell on the screen stands for.
    pub map_stride: usize,
    /// Later ones lie over earlier ones.
    pub targets: Vec<Target>,
    /// The charts over time, each with the window that it shows.
    pub time_fields: Vec<(Rect, Window)>,
    /// In the order in which the left and right keys pass them.
    pub selectables: Vec<Selectable>,
}

impl Extent {
    pub fn action_at(&self, position: Position) -> Option<Action> {
        let target = self.targets.iter().rfind(|target| target.area.contains(position));
        target.map(|target| target.action).or(self.time_at(position).map(Action::PutCursor))
    }

    /// Over a chart of time the wheel zooms, and elsewhere it scrolls.
    pub fn wheel_at(&self, position: Position, notches: isize) -> Action {
        match self.time_at(position) {
            focus @ Some(_) if !self.shown.has_overlay => {
                Action::Zoom { steps: -notches.signum() as i32, focus }
            }
            _ => Action::Wheel(notches),
        }
    }

    fn time_at(&self, position: Position) -> Option<Nanos> {
        let (field, window) = self.time_fields.iter().find(|(field, _)| field.contains(position))?;
        Some(window.time_at(position.x - field.x, field.width))
    }

    fn position_of(&self, subject: Option<Subject>) -> Option<usize> {
        self.selectables.iter().position(|selectable| Some(selectable.subject) == subject)
    }

    /// With nothing selected, any step leads to the first.
    pub fn step_across(&self, from: Option<Subject>, by: isize) -> Option<Subject> {
        let position = self.position_of(from).map_or(0, |position| position.saturating_add_signed(by));
        self.selectables.get(position).or(self.selectables.last()).map(|found| found.subject)
    }

    /// Rows without anything to select are passed over. Within a row, the nearest column is taken.
    pub fn step_down(&self, from: Option<Subject>, by: isize) -> Option<Subject> {
        let Some(start) = self.position_of(from).map(|position| self.selectables[position]) else {
            return self.step_across(None, by);
        };
        let mut rows: Vec<usize> = self.selectables.iter().map(|selectable| selectable.row).collect();
        rows.sort_unstable();
        rows.dedup();
        let index = rows.partition_point(|&row| row < start.row).saturating_add_signed(by);
        let row = *rows.get(index).or(rows.last())?;
        let in_row = self.selectables.iter().filter(|selectable| selectable.row == row);
        in_row.min_by_key(|selectable| selectable.column.abs_diff(start.column)).map(|found| found.subject)
    }
}
