//! The probes that only the program runs on counters and system clocks.

pub mod gaps;
pub mod histogram;
pub mod ordering;
pub mod system_clocks;
