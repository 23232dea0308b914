//! Ticks to nanoseconds: the error, the limits and the cost of each scheme, and code to paste.

pub mod accuracy;
pub mod audit;
pub mod budget;
pub mod chart;
pub mod command;
pub mod emit;
pub mod overflow;
pub mod probe;
pub mod report;
pub mod request;
pub mod screen;
pub mod shift_limit;
pub mod solve;
#[cfg(test)]
pub mod tests;
pub mod trade_off;
pub mod typed;
pub mod wording;
pub mod workbench;
