//! Watching a machine for a long time: what is new at each look, and the drift of the counter against the system clocks.

pub mod allan;
pub mod chart;
pub mod command;
pub mod evidence;
pub mod lines;
pub mod news;
pub mod report;
pub mod screen;
#[cfg(test)]
pub mod tests;
pub mod watcher;
