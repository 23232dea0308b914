//! What can be proved about counters: reads, probes, bounds, calibration and conversion.
//!
//! The library and the program rest on this same code. It names no culprit, and has no words for people.

pub mod bounds;
pub mod calibration;
#[cfg(has_counter)]
pub mod check;
pub mod clocksource;
pub mod conversion;
pub mod cpu_map;
pub mod cpu_set;
pub mod interval;
pub mod methods;
pub mod observation;
pub mod pair_table;
#[cfg(has_counter)]
pub mod probe;
#[cfg(has_counter)]
pub mod proof;
pub mod rate;
pub mod readings;
pub mod statistics;
pub mod step;
pub mod sys;
pub mod system_clock;
pub mod tournament;
pub mod units;
