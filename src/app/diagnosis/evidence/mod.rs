//! What was seen of counters and system clocks, in bounded memory. Nothing here lays blame.

pub mod meetings;
pub mod order;
pub mod own_counter;
pub mod system_clocks;
pub mod window;
