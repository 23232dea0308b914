//! Pure functions from observations to figures. Nothing here reads a clock or a file.

pub mod bounds;
pub mod calibration;
pub mod conversion;
pub mod pair_table;
pub mod step;
pub mod tournament;
