//! The screens of shifts and of order.

pub mod cpu_grid;
pub mod fence_lab;
pub mod heat_map;
pub mod monotonicity;
pub mod shift;
pub mod why;
