//! The operating system and the processor. All `unsafe` code lives here.
#![allow(unsafe_code)]

pub mod affinity;
pub mod clocks;
pub mod counter;
