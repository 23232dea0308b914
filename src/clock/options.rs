//! What the checks are asked to do, and what the check of a new clock gives.

use super::calibration::Calibration;
use super::check_result::Reliability;
use super::choice::Reason;
use crate::counter::cpu_set::CpuSet;
use crate::counter::methods::DEFAULT_TOLERANCE;
use crate::counter::methods::ShiftMethod;
use crate::counter::units::{MICROSECOND, MILLISECOND, Nanos};

/// Short enough for a program's start, and long enough to calibrate to a few parts per billion.
const USUAL_BUDGET: Nanos = 25 * MILLISECOND;
/// Starting and waking the workers takes time that grows with their number.
const CPUS_IN_USUAL_BUDGET: usize = 64;
const BUDGET_PER_FURTHER_CPU: Nanos = 250 * MICROSECOND;

#[derive(Clone, Debug)]
pub struct ClockOptions {
    pub budget: Option<Nanos>,
    pub tolerance: Nanos,
    pub cpus: Option<CpuSet>,
    pub skips_check: bool,
    pub saved: Option<Calibration>,
}

impl Default for ClockOptions {
    fn default() -> Self {
        Self { budget: None, tolerance: DEFAULT_TOLERANCE, cpus: None, skips_check: false, saved: None }
    }
}

impl ClockOptions {
    /// The time to spend on a machine with this many CPUs.
    pub fn budget_for(&self, cpu_count: usize) -> Nanos {
        let further_cpus = cpu_count.saturating_sub(CPUS_IN_USUAL_BUDGET) as Nanos;
        self.budget.unwrap_or(USUAL_BUDGET + further_cpus * BUDGET_PER_FURTHER_CPU)
    }
}

#[derive(Clone, Debug)]
pub struct CheckOptions {
    pub method: ShiftMethod,
    pub cpus: Option<CpuSet>,
    pub probes: Option<u32>,
    pub min_loops: u64,
    pub budget: Nanos,
}

pub enum Examined {
    Fit(Calibration, Reason),
    Shifted(Reliability),
}
