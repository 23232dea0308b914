//! What the evidence shows about counters and system clocks. [`diagnosis`] joins the parts.

pub mod blame;
pub mod comparison;
pub mod cpu_shift;
pub mod diagnosis;
pub mod fault;
pub mod fault_list;
pub mod filing;
pub mod majority;
pub mod own_course;
pub mod pair_map;
pub mod pauses;
pub mod pieces;
pub mod shift_changes;
pub mod shifts;
pub mod system_clocks;
pub mod tick_rate;
pub mod whole_run;
