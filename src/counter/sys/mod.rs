//! The operating system and the processor. All of the clock's `unsafe` code lives here.

#![allow(unsafe_code)]

pub mod atomic;
pub mod cpu_reading;
pub mod process;
pub mod suspend;

cfg_select! {
    has_counter => {
        pub mod affinity;
        pub mod clocks;
        pub mod clocksource;
        pub mod counter;
        pub mod cpu_counter;
        #[cfg(not(target_arch = "powerpc64"))]
        mod rseq;
        pub mod thread;
        pub mod flag;
    }
    _ => {
        mod portable;
        pub use portable::{clocks, counter, cpu_counter, thread};
    }
}
