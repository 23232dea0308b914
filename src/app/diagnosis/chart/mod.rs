//! Shifts and order, as charts.

pub mod figures;
pub mod heat_map;
pub mod order;
pub mod shift;
