//! Bounded measurements on real CPUs, one to a file, and the pinned workers that run them.

pub mod arithmetic;
pub mod bend;
mod cas;
pub mod cost;
pub mod crew;
pub mod deadline;
pub mod local;
pub mod pairs;
mod stream;
mod switch;
pub mod ties;
mod watch;
