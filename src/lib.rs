//! A fast clock that checks the machine before it trusts it and stays right afterwards, and runtime metrics on top.
//!
//! [`Instant`] takes the place of the standard library's, or of quanta's:
//!
//! ```
//! let start = clockscope::Instant::now();
//! // The work to time.
//! println!("{:?}", start.elapsed());
//! ```
//!
//! It is ordered and follows `CLOCK_MONOTONIC` as that does, and starts no thread. It reads the processor's counter
//! where that has just agreed with the system clock, and otherwise that clock. A [`Clock`] of your own checks all CPUs
//! against each other first. Both correct for a counter that later jumps, restarts or changes its rate, and
//! [`Clock::health`] tells of it.
//!
//! ```
//! # #[cfg(feature = "metrics")] {
//! use clockscope::Clock;
//! use clockscope::metrics::{Metrics, Settings};
//!
//! let clock = Clock::new();
//! println!("{clock}"); // counter: CPUs 0-7 agree within 61 ns
//!
//! let metrics = Metrics::with(Settings::default(), clock.clone());
//! let start = clock.now();
//! for _ in 0..1000 {
//!     let _span = metrics.timer("step").span();
//!     metrics.counter("steps").increment();
//! }
//! println!("{:?} in all", clock.elapsed(start));
//! assert_eq!(metrics.shutdown().counter("steps").unwrap().value, 1000);
//! # }
//! ```
//!
//! - [`metrics`]: counters, gauges and timers, with statistics and JSON.
//! - [`reliability`], [`Calibration`] and [`conversion`]: the clock's parts, each alone.
//! - [`Clock::mock`]: a clock for your tests.
//!
//! The default features build the `clockscope` program, which shows the same measurements in a terminal. For the
//! clock alone, set `default-features = false`; the features `serde`, `metrics` and `ffi` add the rest of the library.
//! The counter is used on 64-bit Linux, on x86-64, aarch64 and ppc64.
//! Anywhere else the library uses the standard library's clock, and the program does not run.

// The core has no gates, so a build that lacks the program leaves parts of it idle.
#![cfg_attr(not(all(has_counter, feature = "app")), allow(dead_code, unused_imports))]

#[cfg(all(has_counter, feature = "app"))]
mod app;
mod clock;
mod counter;
#[cfg(feature = "ffi")]
mod ffi;
#[cfg(feature = "metrics")]
mod input;
#[cfg(feature = "metrics")]
pub mod metrics;
#[cfg(feature = "serde")]
mod stored;

pub use clock::{
    Anchor, Builder, Calibration, Clock, Health, Incident, IncidentKind, Instant, Mock, Reason, Source,
    Uncertainty, Upkeep, UpkeepHandle, conversion, reliability,
};

/// The body of the `clockscope` program. It is no part of the library's interface.
#[cfg(feature = "app")]
#[doc(hidden)]
pub fn run_program() -> std::process::ExitCode {
    cfg_select! {
        has_counter => app::cli::run(),
        _ => {{
            /// `EX_UNAVAILABLE`. The codes below 3 are verdicts.
            const UNAVAILABLE: u8 = 69;
            eprintln!("clockscope runs only on 64-bit Linux, on x86-64, aarch64 and ppc64");
            UNAVAILABLE.into()
        }}
    }
}

/// Runs the examples in the library's manual.
#[cfg(all(doctest, feature = "recorder"))]
#[doc = concat!(include_str!("../docs/library.md"), include_str!("../docs/metrics.md"))]
struct Manual;

#[cfg(test)]
#[path = "../tests/skip/mod.rs"]
mod skip;
