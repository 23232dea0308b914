//! Limits on the times and texts of a recording, which anyone may have edited.

use crate::counter::units::{Nanos, YEAR};
use crate::input::text;

/// Keeps sums of times far from overflowing.
const LATEST_TIME: Nanos = 100 * YEAR;

/// Characters: more than any line of the kernel's about clocks has.
const LONGEST_TEXT: usize = 300;

pub fn is_time(time: Nanos) -> bool {
    (0..=LATEST_TIME).contains(&time)
}

/// Makes the text printable and short.
pub fn clean(text: &mut String) {
    *text = text::shortened(text, LONGEST_TEXT);
}
