//! What the clients of all witnesses have in common.

use crate::app::true_time::observation::{LocalTime, Response};
use crate::counter::sys::clocks;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::Nanos;

/// Asks one witness, again and again. It has a thread to itself, so it may block.
pub trait Client: Send {
    fn ask(&mut self) -> Turn;
}

/// The outcome of asking once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Turn {
    /// `None` if there is nothing new to report.
    pub response: Option<Response>,
    /// How long to wait, before asking again. `None` is for ever.
    pub pause: Option<Nanos>,
}

pub fn local_time() -> LocalTime {
    LocalTime { raw: clocks::now(SystemClock::MonotonicRaw), wall: clocks::now(SystemClock::Realtime) }
}
