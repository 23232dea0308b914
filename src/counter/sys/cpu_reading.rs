//! A counter's value, and whose counter it was.

use crate::counter::units::Ticks;

/// Stands for a CPU whose number the machine does not tell. Higher numbers count as this one.
pub const UNKNOWN_CPU: u32 = 1024;

#[derive(Clone, Copy, Debug)]
pub struct CpuReading {
    pub ticks: Ticks,
    pub cpu: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    AfterLoads,
    /// The processor may take the reading early or late.
    Relaxed,
}
