//! What wakes the explorer's loop.

use crossterm::event::KeyEvent;
use ratatui::layout::Position;

pub enum UiEvent {
    Key(KeyEvent),
    Click(Position),
    /// By this many notches down, with the pointer there.
    Wheel(isize, Position),
    /// The size or the data has changed.
    Redraw,
    Suspend,
    Continued,
    /// By this signal.
    Ended(i32),
}
