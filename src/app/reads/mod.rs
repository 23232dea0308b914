//! Which clocks another program reads, how often, at what cost, and from where.
//!
//! Hardware breakpoints on the vDSO's entries tell the clock and the caller of each read. A hit costs microseconds, so
//! the [`probe`] allows only so many in each round, and [`evidence`] works out the rate from those and from timer samples.

mod attachment;
mod callers;
pub mod chart;
pub mod command;
mod evidence;
mod observation;
mod probe;
mod program;
pub mod report;
mod screen;
mod selection;
#[cfg(test)]
mod tests;
mod wording;
