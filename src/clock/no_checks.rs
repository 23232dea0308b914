//! Takes the place of checks.rs on systems whose counter the library does not read.

use super::calibration::Calibration;
use super::check_result::{Error, Reliability};
use super::options::{CheckOptions, ClockOptions, Examined};
use crate::counter::units::{Nanos, Ticks};

pub fn examine(_: &ClockOptions) -> Result<Examined, Error> {
    Err(Error::CounterUnavailable)
}

pub fn compare_cpus(_: &CheckOptions) -> Result<Reliability, Error> {
    Err(Error::CounterUnavailable)
}

pub fn calibrate(_: Nanos) -> Result<Calibration, Error> {
    Err(Error::CounterUnavailable)
}

pub fn highest_counter() -> Result<Ticks, Error> {
    Err(Error::CounterUnavailable)
}
