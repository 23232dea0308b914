//! The rate of MONOTONIC, which programs read: that of MONOTONIC_RAW, with what a time daemon adds to it.

use super::consensus::{Claim, Consensus, LARGEST_RATE_ERROR_PPM};
use super::estimate::WitnessEstimate;
use crate::app::true_time::evidence::fit::compounded;
use crate::app::true_time::evidence::steering::Steering;
use crate::counter::interval::RealInterval;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MonotonicRate {
    /// How much faster than true time it runs now, in ppm.
    pub present: Claim,
    /// The same for every time of the run.
    pub throughout: RealInterval,
    /// How much faster than MONOTONIC_RAW it runs now.
    pub slew: RealInterval,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Right,
    Wrong,
    /// A daemon is slewing an offset out, or the rate was within the limit for only part of the run.
    Passing,
    Unknown,
}

impl MonotonicRate {
    /// `correction_ppm` is what the kernel says that it adds.
    pub fn of(
        raw: &Consensus,
        witnesses: &[WitnessEstimate],
        steering: &Steering,
        correction_ppm: f64,
    ) -> Option<Self> {
        let (claim, raw_bounds) = raw.claim().zip(raw.bounds)?;
        let (witness, slew) = (&witnesses[claim.witness], steering.present(correction_ppm));
        let present = compounded(raw_bounds, slew);
        let throughout = compounded(raw_bounds, steering.throughout(correction_ppm));
        let is_within = |rate: RealInterval| {
            rate.largest_size() <= LARGEST_RATE_ERROR_PPM && witness.is_measured() && witness.is_steady()
        };
        let is_beyond = present.least_size() > LARGEST_RATE_ERROR_PPM;
        let standing = match raw.error {
            Some(_) if is_beyond || slew.contains(0.0) => Standing::Wrong,
            None if is_beyond && !steering.is_daemons_slew(slew.middle()) => Standing::Wrong,
            _ if is_within(throughout) => Standing::Right,
            _ if is_beyond || is_within(present) => Standing::Passing,
            _ if raw.is_within
                && steering.throughout(correction_ppm).largest_size() > LARGEST_RATE_ERROR_PPM =>
            {
                Standing::Passing
            }
            _ => Standing::Unknown,
        };
        Some(Self { present: Claim { bounds: present, ..claim }, throughout, slew, standing })
    }
}
