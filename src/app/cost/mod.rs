//! What each way to read the time costs.

pub mod chart;
pub mod command;
pub mod evidence;
pub mod observation;
pub mod probe;
pub mod report;
pub mod screen;
pub mod simulation;
