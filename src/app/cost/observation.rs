//! What the probe of costs brings back.

use serde::{Deserialize, Serialize};

use crate::app::base::time_reader::TimeReader;
use crate::counter::observation::OrderStats;
use crate::counter::units::Nanos;

/// One way to read the time, called in batches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CostSample {
    pub reader: TimeReader,
    pub calls_per_batch: u32,
    /// Nanoseconds per call in each batch.
    pub batches: Vec<f32>,
    /// Successive values: ticks for a counter read, else nanoseconds.
    pub values: OrderStats,
    pub repeats: u32,
    /// The least by which the value moves, in its own unit, if it moved.
    pub step: Option<u64>,
    /// What `clock_getres` says.
    pub claimed_step: Option<Nanos>,
}
