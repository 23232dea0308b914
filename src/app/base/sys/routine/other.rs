//! Architectures with no single-stepping and no routines of known cost.

use super::child::Stepper;

pub(super) fn stepping() -> Option<Stepper> {
    None
}

pub fn add_chain() -> Option<fn() -> u64> {
    None
}

pub fn multiply_chain() -> Option<fn() -> u64> {
    None
}

pub(super) fn cycle_reference() -> Option<fn(u64)> {
    None
}

pub fn branch_reference() -> Option<fn(u64)> {
    None
}
