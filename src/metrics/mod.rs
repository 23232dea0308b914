//! Counters, gauges, timers and histograms that are cheap enough for hot paths.
//!
//! A measuring point stamps an event and puts it in its own thread's queue, with no lock and no allocation.
//! A processing thread owns the statistics and publishes [`Snapshot`]s.
//!
//! ```
//! use clockscope::metrics::Metrics;
//!
//! let metrics = Metrics::new();
//!
//! // By name: one look-up for each event.
//! metrics.gauge("queue.length").set(3.0);
//!
//! // By handle: keep the reference, or clone it to own it.
//! let requests = metrics.counter("requests").clone();
//! std::thread::spawn(move || requests.add(2)).join().unwrap();
//!
//! // With labels, by name or by handle.
//! metrics.histogram_with("body.bytes", &[("method", "PUT")]).record(512.0);
//!
//! {
//!     let _span = metrics.timer("parse").span();
//!     // The work to time.
//! }
//!
//! let snapshot = metrics.snapshot();
//! assert_eq!(snapshot.counter("requests").unwrap().value, 2);
//! assert_eq!(snapshot.timer("parse").unwrap().values.count, 1);
//! println!("{}", snapshot.to_prometheus());
//! ```
//!
//! [`counter`], [`gauge`], [`timer`] and [`histogram`] do the same on one [`global()`] instance:
//!
//! ```
//! use clockscope::metrics;
//!
//! metrics::counter("jobs").increment();
//! assert_eq!(metrics::global().snapshot().counter("jobs").unwrap().value, 1);
//! ```
//!
//! Memory is bounded by the [`Settings`]. When a queue is full, totals, levels, counts, sums and buckets stay exact;
//! the samples that the other statistics missed are counted in [`Snapshot::lost`].

mod aggregate;
mod aggregator;
mod buckets;
mod emitter;
mod global;
mod handles;
mod instance;
mod level;
mod merger;
mod message;
mod overflow;
mod processor;
mod prometheus;
mod quantiles;
mod queues;
#[cfg(feature = "recorder")]
mod recorder;
mod registry;
mod running;
mod series;
mod settings;
mod snapshot;
mod statistics;
#[cfg(test)]
mod tests;

pub use self::global::{counter, gauge, global, histogram, install, timer};
pub use self::handles::{Counter, Gauge, Histogram, OwnedSpan, Span, Timer};
pub use self::instance::Metrics;
#[cfg(feature = "recorder")]
pub use self::recorder::install_recorder;
pub use self::series::Series;
pub use self::settings::{Settings, SettingsBuilder, SettingsError};
pub use self::snapshot::{CounterSummary, GaugeSummary, HistogramSummary, Metric, Snapshot, TimerSummary};
pub use self::statistics::Statistics;
