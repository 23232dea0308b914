//! Saved reports side by side, and the outliers of a fleet.

pub mod command;
pub mod report;
