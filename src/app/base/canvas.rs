//! What a widget draws on.

use std::ops::{Deref, DerefMut};

use ratatui::buffer::Buffer;

use super::palette::Palette;

/// The frame's buffer, with what the terminal can show.
pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub palette: Palette,
}

impl Deref for Canvas<'_> {
    type Target = Buffer;

    fn deref(&self) -> &Buffer {
        self.buffer
    }
}

impl DerefMut for Canvas<'_> {
    fn deref_mut(&mut self) -> &mut Buffer {
        self.buffer
    }
}
