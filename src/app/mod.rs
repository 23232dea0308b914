//! The program. docs/development.md says how its folders fit together.

pub mod base;
pub mod calibration;
pub mod cli;
pub mod conversion;
pub mod cost;
#[cfg(feature = "cpi")]
pub mod cpi;
pub mod diagnosis;
pub mod fleet;
pub mod host;
pub mod kernel_log;
pub mod lessons;
pub mod report;
pub mod run;
pub mod stalls;
pub mod true_time;
pub mod tui;
pub mod watch;
