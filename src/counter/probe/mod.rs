//! Bounded measurements on real CPUs, one to a file, and the pinned workers that run them.

pub mod cache_lines;
pub mod cas;
pub mod checked_reader;
pub mod cpus;
pub mod cross_timestamps;
pub mod deadline;
pub mod injector;
pub mod local;
pub mod pairs;
pub mod run_clock;
pub mod stream;
pub mod switch;
pub mod worker_pool;
