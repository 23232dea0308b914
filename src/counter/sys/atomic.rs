//! The atomics of the lock-free code. tests/library/loom.rs compiles that code against a model of them instead.

pub use std::sync::atomic::*;

#[cfg(not(target_has_atomic = "64"))]
pub use portable_atomic::{AtomicI64, AtomicU64};
