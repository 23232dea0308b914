//! How long each CPU is taken away from a running thread, and by what.

pub mod chart;
pub mod command;
pub mod evidence;
pub mod findings;
pub mod heartbeat;
pub mod observation;
pub mod probe;
pub mod report;
pub mod screen;
pub mod simulation;
#[cfg(test)]
pub mod tests;
pub mod wording;
