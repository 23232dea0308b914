//! The system clocks against witnesses: clocks that do not come from this counter.

pub mod command;
pub mod evidence;
pub mod findings;
pub mod model;
pub mod observation;
pub mod probe;
pub mod report;
pub mod simulation;
#[cfg(test)]
mod tests;
pub mod wording;
