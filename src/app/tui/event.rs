//! What wakes the explorer's loop.

use crossterm::event::KeyEvent;
use ratatui::layout::Position;

use super::state::timeline::Timeline;

pub enum UiEvent {
    Key(KeyEvent),
    Click(Position),
    /// By this many notches down.
    Wheel(isize),
    /// The whole of a recording has been read ahead.
    Previewed(Timeline),
    /// The size or the data has changed.
    Redraw,
    Suspend,
    Continued,
    /// By this signal.
    Ended(i32),
}
