//! Whether sleeps and timers end when they should on each CPU, and if they end late, why.

pub mod chart;
pub mod command;
pub mod evidence;
pub mod findings;
pub mod method;
pub mod observation;
pub mod probe;
pub mod report;
pub mod screen;
pub mod simulation;
#[cfg(test)]
mod tests;
pub mod wording;
