//! Which clock did what, and when.

pub mod chart;
pub mod command;
pub mod evidence;
pub mod findings;
pub mod ledger;
pub mod observation;
pub mod probe;
pub mod report;
pub mod screen;
pub mod simulation;
pub mod tuning;
pub mod wording;
