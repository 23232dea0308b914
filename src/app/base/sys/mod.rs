//! The system calls that only the program makes.

#![allow(unsafe_code)]

pub mod cpu_lists;
pub mod files;
#[cfg(feature = "cpi")]
pub mod maps;
#[cfg(feature = "cpi")]
pub mod perf;
#[cfg(feature = "cpi")]
pub mod process;
pub mod readers;
#[cfg(feature = "cpi")]
pub mod routine;
pub mod scheduling;
pub mod sleep;
#[cfg(feature = "cpi")]
pub mod spawned;
pub mod terminal;
