//! What the evidence shows about counters and system clocks.

pub mod between_cpus;
pub mod grouping;
pub mod one_counter;
pub mod pair_map;
pub mod shifts;
pub mod system_clocks;
pub mod tick_rate;
pub mod whole_run;
