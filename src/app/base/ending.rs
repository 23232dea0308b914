//! Lets a long probe learn that the user has asked the program to end.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

/// The handlers of the signals that end a run store their number here.
pub static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// The signal that has asked for the end, if one has.
pub fn signal() -> Option<i32> {
    let number = SIGNAL.load(Ordering::Relaxed) as i32;
    (number != 0).then_some(number)
}
