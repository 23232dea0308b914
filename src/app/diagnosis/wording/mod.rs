//! The words for each group of findings.

pub mod between_cpus;
pub mod one_counter;
pub mod system_clocks;
