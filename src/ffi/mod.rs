//! The C interface. assets/include/clockscope.h declares and documents it, and a test keeps the two in step.

#![allow(unsafe_code, non_camel_case_types, clippy::missing_safety_doc)]

mod outcome;
#[cfg(test)]
mod tests;

use std::ffi::{c_char, c_int};
use std::time::Duration;

use self::outcome::{Refusal, answer};
use crate::clock::conversion::{self, Parameters};
use crate::clock::reliability::{Check, ShiftMethod};
use crate::clock::{Calibration, Clock, Instant, Reason, Source};
use crate::counter::conversion::Formula;
use crate::counter::sys::counter;
use crate::counter::units::saturating_nanos;

pub const CLOCKSCOPE_METHOD_STREAM: c_int = 0;
pub const CLOCKSCOPE_METHOD_CAS: c_int = 1;
pub const CLOCKSCOPE_METHOD_SWITCH: c_int = 2;

const USUAL_CALIBRATION: Duration = Duration::from_millis(20);
const USUAL_MODULUS: Duration = Duration::from_secs(10);

#[repr(C)]
pub struct clockscope_reliability {
    pub is_monotonic: bool,
    pub cpu_count: u32,
    pub max_shift_ticks: i64,
    pub max_shift_ns: i64,
    pub reads: u64,
    pub violations: u64,
    pub worst_violation_ticks: u64,
}

#[repr(C)]
pub struct clockscope_calibration {
    pub hz: f64,
    pub error_ppb: f64,
    pub seconds_to_wrap: u64,
}

#[repr(C)]
pub struct clockscope_conversion {
    pub hz: u64,
    pub mult: u64,
    pub ns_per_modulus: u64,
    pub shift: u32,
    pub remainder_bits: u32,
    pub error_ppb: f64,
}

#[repr(C)]
pub struct clockscope_health {
    pub uses_counter: bool,
    pub incident_count: u64,
    pub from_reference_ns: i64,
    pub between_cpus_ns: i64,
}

#[unsafe(no_mangle)]
pub extern "C" fn clockscope_now_ns() -> i64 {
    Instant::now().0
}

#[unsafe(no_mangle)]
pub extern "C" fn clockscope_now_relaxed_ns() -> i64 {
    Clock::global().now_relaxed().0
}

#[unsafe(no_mangle)]
pub extern "C" fn clockscope_wall_ns() -> i64 {
    Clock::global().wall_nanos()
}

#[unsafe(no_mangle)]
pub extern "C" fn clockscope_anchor_ns() -> i64 {
    Clock::global().anchor().offset_nanos()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn clockscope_install(
    budget_ns: i64,
    tolerance_ns: i64,
    message: *mut c_char,
    size: usize,
) -> c_int {
    let install = || {
        let mut builder = Clock::builder();
        if let Some(budget) = unless_zero(budget_ns)? {
            builder = builder.time_budget(budget);
        }
        if let Some(tolerance) = unless_zero(tolerance_ns)? {
            builder = builder.tolerance(tolerance);
        }
        let clock = builder.install().map_err(|error| Refusal::invalid(&error))?;
        match clock.reason() {
            Reason::Unproven(error) => Err(error.clone().into()),
            reason if clock.source() != Source::Counter => Err(Refusal::inconsistent(reason)),
            reason => Ok(((), reason.to_string())),
        }
    };
    // SAFETY: the header asks this of the caller.
    unsafe { answer(std::ptr::null_mut(), message, size, install) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn clockscope_get_health(
    found: *mut clockscope_health,
    message: *mut c_char,
    size: usize,
) -> c_int {
    let ask = || {
        let clock = Clock::global();
        let (uncertainty, health) = (clock.uncertainty(), clock.health());
        let found = clockscope_health {
            uses_counter: health.source == Source::Counter,
            incident_count: health.incident_count,
            from_reference_ns: nanos_or_unknown(uncertainty.map(|stated| stated.from_reference)),
            between_cpus_ns: nanos_or_unknown(uncertainty.and_then(|stated| stated.between_cpus)),
        };
        Ok((found, format!("{health}; {}", clock.reason())))
    };
    // SAFETY: the header asks this of the caller.
    unsafe { answer(found, message, size, ask) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn clockscope_check(
    method: c_int,
    budget_ns: i64,
    found: *mut clockscope_reliability,
    message: *mut c_char,
    size: usize,
) -> c_int {
    let check = || {
        let mut check = Check::new().method(match method {
            CLOCKSCOPE_METHOD_STREAM => ShiftMethod::Stream,
            CLOCKSCOPE_METHOD_CAS => ShiftMethod::Cas,
            CLOCKSCOPE_METHOD_SWITCH => ShiftMethod::Switch,
            _ => return Err(Refusal::invalid(&format_args!("{method} is not a CLOCKSCOPE_METHOD"))),
        });
        if let Some(budget) = unless_zero(budget_ns)? {
            check = check.time_budget(budget);
        }
        let proved = check.run()?;
        let found = clockscope_reliability {
            is_monotonic: proved.is_monotonic(),
            cpu_count: proved.cpus.len() as u32,
            max_shift_ticks: proved.max_shift_ticks.map_or(-1, u64::cast_signed),
            max_shift_ns: nanos_or_unknown(proved.max_shift),
            reads: proved.reads,
            violations: proved.violations,
            worst_violation_ticks: proved.worst_violation_ticks,
        };
        Ok((found, proved.to_string()))
    };
    // SAFETY: the header asks this of the caller.
    unsafe { answer(found, message, size, check) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn clockscope_calibrate(
    duration_ns: i64,
    found: *mut clockscope_calibration,
    message: *mut c_char,
    size: usize,
) -> c_int {
    let calibrate = || {
        let rate = Calibration::measure(unless_zero(duration_ns)?.unwrap_or(USUAL_CALIBRATION))?;
        let seconds_to_wrap = conversion::time_to_wrap(&rate)?.as_secs();
        Ok((
            clockscope_calibration { hz: rate.hz(), error_ppb: rate.error_ppb(), seconds_to_wrap },
            String::new(),
        ))
    };
    // SAFETY: the header asks this of the caller.
    unsafe { answer(found, message, size, calibrate) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn clockscope_conversion_init(
    hz: f64,
    modulus_ns: i64,
    found: *mut clockscope_conversion,
    message: *mut c_char,
    size: usize,
) -> c_int {
    let prepare = || {
        if !(0.0..u64::MAX as f64).contains(&hz) {
            return Err(Refusal::invalid(&format_args!("{hz} is not a frequency")));
        }
        let (hz, modulus) = (hz.round() as u64, unless_zero(modulus_ns)?.unwrap_or(USUAL_MODULUS));
        let Parameters { mult, shift, remainder_bits, ns_per_modulus, error_ppb } =
            Parameters::new(hz, modulus).map_err(|error| Refusal::invalid(&error))?;
        Ok((
            clockscope_conversion { hz, mult, ns_per_modulus, shift, remainder_bits, error_ppb },
            String::new(),
        ))
    };
    // SAFETY: the header asks this of the caller.
    unsafe { answer(found, message, size, prepare) }
}

#[unsafe(no_mangle)]
pub extern "C" fn clockscope_ticks() -> u64 {
    counter::read_after_loads()
}

#[unsafe(no_mangle)]
pub extern "C" fn clockscope_ticks_relaxed() -> u64 {
    conversion::raw_ticks()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn clockscope_ticks_to_ns(conversion: *const clockscope_conversion, ticks: u64) -> u64 {
    // SAFETY: the header asks for a null pointer or a valid one.
    let Some(&clockscope_conversion { mult, ns_per_modulus, shift, remainder_bits, .. }) =
        (unsafe { conversion.as_ref() })
    else {
        return 0;
    };
    // The caller may have altered the fields, and no value may cause a panic.
    let (shift, remainder_bits) = (shift % u64::BITS, remainder_bits % u64::BITS);
    Formula::Split { mult, shift, remainder_bits, ns_per_modulus }.wrapping(ticks)
}

/// Zero asks for the default.
fn unless_zero(nanos: i64) -> Result<Option<Duration>, Refusal> {
    let time =
        u64::try_from(nanos).map_err(|_| Refusal::invalid(&format_args!("{nanos} ns is below zero")))?;
    Ok((time > 0).then(|| Duration::from_nanos(time)))
}

fn nanos_or_unknown(time: Option<Duration>) -> i64 {
    time.map_or(-1, saturating_nanos)
}
