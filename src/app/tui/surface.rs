//! What a screen draws on.

use std::ops::{Deref, DerefMut};

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::Widget;

use super::state::{Action, Extent, Selectable, Subject, Target};
use crate::app::base::canvas::Canvas;
use crate::app::base::palette::Palette;
use crate::app::base::widgets::table::Placed;
use crate::app::timeline::window::Window;

/// A canvas, with a record of where things were put.
pub struct Surface<'a> {
    canvas: Canvas<'a>,
    pub extent: Extent,
}

impl<'a> Surface<'a> {
    pub fn new(buffer: &'a mut Buffer, palette: Palette) -> Self {
        Self { canvas: Canvas { buffer, palette }, extent: Extent::default() }
    }

    /// A later target lies over an earlier one.
    pub fn on_click(&mut self, area: Rect, action: Action) {
        self.extent.targets.push(Target { area, action });
    }

    /// This field of a chart shows that window of time. A click in it puts the cursor, and the wheel zooms.
    pub fn on_time(&mut self, field: Rect, window: Window) {
        self.extent.time_fields.push((field, window));
    }

    /// Draws texts one after another in a row. A click on each does its action.
    pub fn buttons(
        &mut self,
        mut row: Rect,
        buttons: impl IntoIterator<Item = (Line<'static>, Option<Action>)>,
    ) {
        for (text, action) in buttons {
            let place = Rect { width: row.width.min(text.width() as u16), ..row };
            text.render(place, self.canvas.buffer);
            action.into_iter().for_each(|action| self.on_click(place, action));
            row = Rect { x: place.right(), width: row.width - place.width, ..row };
        }
    }

    /// Lets the mouse and the arrow keys select the rows of a table, which has one subject for each.
    pub fn selectable_rows(&mut self, placed: &Placed, subjects: &[Subject]) {
        placed.rows.iter().for_each(|row| self.on_click(row.area, Action::Select(subjects[row.index])));
        let first = self.extent.selectables.last().map_or(0, |last| last.row + 1);
        let selectable = |(row, &subject)| Selectable { subject, column: 0, row };
        self.extent.selectables.extend((first..).zip(subjects).map(selectable));
    }
}

impl<'a> Deref for Surface<'a> {
    type Target = Canvas<'a>;

    fn deref(&self) -> &Self::Target {
        &self.canvas
    }
}

impl DerefMut for Surface<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.canvas
    }
}
