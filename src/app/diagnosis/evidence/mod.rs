//! What was seen of counters and system clocks, in bounded memory.

pub mod agreement;
pub mod counter;
pub mod cross_cpu;
pub mod line;
pub mod majority;
pub mod order;
pub mod own_faults;
pub mod plateaus;
pub mod relative_steps;
pub mod shift_sample;
pub mod steps;
pub mod system_clocks;
pub mod trend;
