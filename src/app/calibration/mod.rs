//! The counter's frequency.

pub mod assumed;
pub mod chart;
pub mod command;
pub mod evidence;
pub mod findings;
pub mod frequencies;
pub mod methods;
pub mod report;
pub mod screen;
