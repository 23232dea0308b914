//! Shifts and order, for reports.

pub mod cpus;
pub mod pair_table;
pub mod sections;
pub mod why;
