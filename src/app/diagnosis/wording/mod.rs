//! The words for each group of findings.

pub mod causes;
pub mod counters;
pub mod system_clocks;
