//! Messages to the user, apart from the report.

use std::io::Write;

use crate::input::text;

/// One line on standard error, which may be closed.
pub fn tell(message: &str) {
    _ = writeln!(std::io::stderr(), "clockscope: {}", text::printable(message));
}
