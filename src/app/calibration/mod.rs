//! The counter's frequency.

pub mod chart;
pub mod command;
pub mod evidence;
pub mod frequencies;
pub mod methods;
pub mod screen;
