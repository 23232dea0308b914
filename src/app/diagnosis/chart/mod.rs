//! Shifts and order, as charts.

pub mod heat_map;
pub mod order;
pub mod shift;
