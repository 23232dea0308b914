//! The operating system and the processor. All of the clock's `unsafe` code lives here.

#![allow(unsafe_code)]

pub mod atomic;
pub mod process;
pub mod suspend;

cfg_select! {
    has_counter => {
        pub mod affinity;
        pub mod clocks;
        pub mod clocksource;
        pub mod counter;
    }
    _ => {
        mod portable;
        pub use portable::{affinity, clocks, counter};
    }
}
