//! Whether a Linux machine's clocks can be trusted.

// Without the application, the parts of the measuring core that only it uses stay idle.
#![cfg_attr(not(feature = "app"), allow(dead_code))]

mod clock;
#[cfg(feature = "cpi")]
mod cpi;
pub mod metrics;
mod analysis;
mod observation;
mod probe;
mod sys;
mod text;
mod units;

pub use clock::{Clock, Instant, Mock};
