//! Where the charts over time look. All of them share one window and one cursor.

use crate::app::timeline::window::{SHORTEST_WINDOW, Window};
use crate::counter::units::Nanos;

/// The cursor crosses the window in this many steps.
const CURSOR_STEPS: Nanos = 50;
/// One step of zoom divides the window by this, so that five lead from hours to seconds.
const ZOOM_FACTOR: f64 = 4.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimeView {
    /// `None` shows the whole run.
    length: Option<Nanos>,
    /// `None` follows the end of the run.
    until: Option<Nanos>,
    pub cursor: Option<Nanos>,
}

impl TimeView {
    pub fn is_zoomed(self) -> bool {
        self.length.is_some()
    }

    pub fn window(self, run: Window) -> Window {
        let until = self.until.unwrap_or(run.until);
        self.length.map_or(run, |length| Window { from: until - length, until }.inside(run))
    }

    pub fn show(&mut self, window: Window) {
        (self.length, self.until) = (Some(window.length()), Some(window.until));
    }

    /// `focus` keeps its place on the screen. Without one, the cursor does, or else the end of the run or the middle.
    pub fn zoom(&mut self, steps: i32, focus: Option<Nanos>, run: Window) {
        let window = self.window(run);
        let length = ((window.length() as f64 / ZOOM_FACTOR.powi(steps)) as Nanos).max(SHORTEST_WINDOW);
        let middle = self.until.map(|_| window.from.midpoint(window.until));
        let focus = focus.or(self.cursor).filter(|&at| window.contains(at)).or(middle);
        let until = |at: Nanos| {
            at + ((window.until - at) as f64 / window.length().max(1) as f64 * length as f64) as Nanos
        };
        (self.length, self.until) =
            if length < run.length() { (Some(length), focus.map(until)) } else { (None, None) };
    }

    /// By half of the window for each step. At the end of the run it follows that again.
    pub fn pan(&mut self, steps: isize, run: Window) {
        let window = self.window(run);
        let until = window.until + window.length() / 2 * steps as Nanos;
        self.until = (self.is_zoomed() && until < run.until).then_some(until);
        self.cursor = self.cursor.filter(|&at| self.window(run).contains(at));
    }

    pub fn move_cursor(&mut self, steps: isize, run: Window) {
        let window = self.window(run);
        let from = self.cursor.filter(|&at| window.contains(at)).unwrap_or(window.until);
        self.put_cursor(from + window.length() / CURSOR_STEPS * steps as Nanos, run);
    }

    /// A window that is zoomed stops following the run, and moves if the cursor has left it.
    pub fn put_cursor(&mut self, at: Nanos, run: Window) {
        let (window, at) = (self.window(run), at.clamp(run.from, run.until));
        let until = if window.contains(at) { window.until } else { at + window.length() / 2 };
        (self.cursor, self.until) = (Some(at), self.is_zoomed().then_some(until));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counter::units::SECOND;

    fn seconds(from: Nanos, until: Nanos) -> Window {
        Window { from: from * SECOND, until: until * SECOND }
    }

    #[test]
    fn zooming_keeps_the_cursor_in_place_and_panning_ends_at_the_present() {
        let (mut view, run) = (TimeView::default(), seconds(0, 160));
        view.put_cursor(40 * SECOND, run);
        view.zoom(1, None, run);
        assert_eq!(view.window(run), seconds(30, 70));
        view.pan(-9, run);
        assert_eq!((view.window(run), view.cursor), (seconds(0, 40), Some(40 * SECOND)));
        view.pan(9, run);
        assert_eq!((view.window(seconds(0, 200)), view.cursor), (seconds(160, 200), None));
        view.zoom(99, None, run);
        assert_eq!(view.window(run), seconds(159, 160));
        view.zoom(-9, None, run);
        assert_eq!(view, TimeView::default());
    }
}
