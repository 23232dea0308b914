//! What the processor, the kernel and the hypervisor claim.

pub mod command;
pub mod daemon;
pub mod evidence;
pub mod findings;
pub mod observation;
pub mod probe;
pub mod report;
pub mod screen;
pub mod simulation;
pub mod topology;
pub mod units;
pub mod wording;
