//! Bounded measurements on real CPUs, one to a file, and the pinned workers that run them.
//!
//! [`catalog::Probe`] lists them all. docs/development.md says how to add one.

#[cfg(feature = "app")]
pub mod arithmetic;
mod cache_lines;
mod cas;
pub mod catalog;
mod checked_reader;
#[cfg(feature = "app")]
pub mod cost;
pub mod cross_timestamps;
mod deadline;
#[cfg(feature = "app")]
pub mod gaps;
#[cfg_attr(not(any(test, feature = "app")), path = "no_injector.rs")]
pub mod injector;
mod local;
#[cfg(feature = "app")]
pub mod ordering;
pub mod pairs;
#[cfg(feature = "app")]
pub mod stalls;
mod stream;
mod switch;
#[cfg(feature = "app")]
mod system_clocks;
#[cfg(feature = "app")]
pub mod witness;
pub mod worker_pool;
