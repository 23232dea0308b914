//! The kernel's own evidence on the rate, and the signs that make a default check go on for a witness.

use super::consensus::LARGEST_RATE_ERROR_PPM;
use super::estimate::{KernelSource, Trust, WitnessEstimate};
use super::rtc;
use crate::app::host::observation::Ntp;
use crate::app::kernel_log::findings::Boot;
use crate::app::run::evidence::Evidence;
use crate::app::run::measured::Measured;
use crate::app::true_time::evidence::RTC_SETTING_ERROR;
use crate::app::true_time::evidence::fit::{self, CRYSTAL_TOLERANCE_PPM};
use crate::app::true_time::observation::{Reading, WitnessId, WitnessKind};
use crate::counter::interval::RealInterval;
use crate::counter::system_clock::SystemClock;

/// The most that the kernel's own discipline corrects. Only a daemon that changes the tick's length goes further.
const CORRECTION_LIMIT_PPM: f64 = 500.0;
/// A correction this close to the limit is pinned there.
const AT_LIMIT_PPM: f64 = 0.01;
/// A settled daemon's correction is within this of the true error.
const CORRECTION_TOLERANCE_PPM: f64 = 100.0;
/// The names in the host's facts: of the one figure that comes from the crystal, and of one that is only nominal.
const CRYSTAL_RATIO: &str = "CPUID crystal ratio";
const NOMINAL_FREQUENCY: &str = "CPUID base frequency";

/// Of the kernel's figures the one that proves the most, or else the first.
pub fn estimate(measured: &Measured, has_heard_chronyd: bool) -> Option<WitnessEstimate> {
    // chronyd reports the same correction, and with its error.
    let correction = if has_heard_chronyd { None } else { measured.host.facts.ntp.and_then(correction) };
    let figures = correction.into_iter().chain(log(measured)).chain(crystal_ratio(measured));
    let proved = |figure: &Figure| figure.rate.least_size();
    let figure = figures.reduce(|best, next| if proved(&next) > proved(&best) { next } else { best })?;
    // A kernel that agrees with CPUID has most likely taken its figure from there.
    let is_circular = figure.source == KernelSource::CrystalRatio && proved(&figure) == 0.0;
    let address = match figure.source {
        KernelSource::Correction { .. } => "adjtimex",
        KernelSource::Log(_) => "log",
        KernelSource::CrystalRatio => "cpuid",
    };
    Some(WitnessEstimate {
        id: WitnessId { kind: WitnessKind::Kernel, address: address.into() },
        trust: if is_circular { Trust::None } else { Trust::Reported },
        is_absent: false,
        kernel_source: Some(figure.source),
        rate: Some(figure.rate),
        offset: None,
        worst_offset: None,
        history: Vec::new(),
        remarks: Vec::new(),
    })
}

struct Figure {
    source: KernelSource,
    rate: RealInterval,
}

fn correction(ntp: Ntp) -> Option<Figure> {
    let slowed_ppm = -ntp.correction_ppm;
    let is_at_limit = (slowed_ppm.abs() - CORRECTION_LIMIT_PPM).abs() < AT_LIMIT_PPM;
    let slowed = match slowed_ppm {
        ppm if is_at_limit && ppm > 0.0 => {
            RealInterval { low: ppm - CORRECTION_TOLERANCE_PPM, ..RealInterval::UNBOUNDED }
        }
        ppm if is_at_limit => {
            RealInterval { high: ppm + CORRECTION_TOLERANCE_PPM, ..RealInterval::UNBOUNDED }
        }
        _ if !ntp.synchronized => return None,
        ppm if ppm.abs() < CORRECTION_LIMIT_PPM => RealInterval::around(ppm, CORRECTION_TOLERANCE_PPM),
        // Part of it may be slewing an offset out. That is within the stated error, and takes a second or more.
        ppm => RealInterval::around(ppm, CORRECTION_TOLERANCE_PPM + ntp.max_error_us.unsigned_abs() as f64),
    };
    Some(Figure {
        source: KernelSource::Correction { is_at_limit },
        rate: fit::rate_before_correction(slowed),
    })
}

/// The log's figures say nothing of clocks that no longer run on the counter.
fn log(measured: &Measured) -> impl Iterator<Item = Figure> {
    let log = &measured.host.log;
    let used = if Boot::latest(measured).keeps_time_by_counter() { log.frequency } else { None };
    log.other_frequencies.iter().filter_map(move |other| {
        let rate = RealInterval::around(other.rate_error_ppm(used?), other.error_ppm);
        Some(Figure { source: KernelSource::Log(other.source), rate })
    })
}

/// A guest may be shown its host's ratio while its counter is scaled.
fn crystal_ratio(measured: &Measured) -> Option<Figure> {
    let facts = &measured.host.facts;
    let (_, hz) = facts.claimed_hz.iter().find(|(name, _)| name == CRYSTAL_RATIO)?;
    let rate = rate_if_true(measured, *hz)
        .filter(|_| !facts.virtual_machine && measured.is_clock_made_from_counter())?;
    Some(Figure { source: KernelSource::CrystalRatio, rate })
}

/// The rate of MONOTONIC_RAW, if the counter is a crystal that truly runs at about `hz`.
fn rate_if_true(measured: &Measured, hz: f64) -> Option<RealInterval> {
    let calibration = measured.calibration().filter(|found| found.reference == SystemClock::MonotonicRaw)?;
    let error_ppm = CRYSTAL_TOLERANCE_PPM + calibration.estimate.error_ppb / 1e3;
    let rate = RealInterval::around((hz / measured.hz? - 1.0) * 1e6, error_ppm);
    rate.is_finite().then_some(rate)
}

/// Whether anything that is known at once hints at a wrong rate.
pub fn looks_wrong(evidence: &Evidence, measured: &Measured) -> bool {
    let facts = &measured.host.facts;
    let is_contradicted = facts.claimed_hz.iter().any(|(name, hz)| {
        name != NOMINAL_FREQUENCY
            && rate_if_true(measured, *hz).is_some_and(|rate| rate.least_size() > LARGEST_RATE_ERROR_PPM)
    });
    let is_dictated = facts.boot_parameters.iter().any(|word| word.starts_with("tsc_early_khz="));
    let is_corrected_hard =
        facts.ntp.is_some_and(|ntp| ntp.correction_ppm.abs() > CORRECTION_LIMIT_PPM - AT_LIMIT_PPM);
    let is_left_alone = !facts.ntp.is_some_and(|ntp| ntp.synchronized);
    let mut rtcs = evidence.witnesses.by_id.iter().filter(|(id, _)| id.kind == WitnessKind::Rtc);
    let has_left_rtc =
        is_left_alone && rtcs.any(|(_, rtc)| rtc.last_reading.as_ref().is_some_and(has_drifted_from_rtc));
    is_contradicted
        || is_dictated
        || is_corrected_hard
        || has_left_rtc
        || measured.host.log.frequency_fault.is_some()
}

/// The kernel set wall time from the RTC at boot. Has it since moved further than a sound rate can explain?
fn has_drifted_from_rtc(reading: &Reading) -> bool {
    let allowed = RTC_SETTING_ERROR as f64 + reading.before.raw as f64 * LARGEST_RATE_ERROR_PPM / 1e6;
    rtc::unexplained(fit::lead_over(reading)) > allowed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::true_time::observation::{LocalTime, Timescale};
    use crate::counter::units::{HOUR, MINUTE, Nanos, SECOND};

    fn rate(synchronized: bool, correction_ppm: f64, max_error_us: i64) -> Option<RealInterval> {
        correction(Ntp { synchronized, correction_ppm, max_error_us, ..Ntp::default() })
            .map(|figure| figure.rate)
    }

    #[test]
    fn a_correction_is_a_rate_unless_it_is_pinned_or_may_be_a_slew() {
        let settled = rate(true, -38_461.5, 2_000).unwrap();
        assert!(settled.low > 37_000.0 && settled.low < 40_000.0 && settled.high > 40_000.0, "{settled:?}");
        assert_eq!(rate(true, -83_333.0, 900_000).unwrap().least_size(), 0.0);
        assert_eq!(rate(false, -12.0, 16_000_000), None);
        let pinned = rate(false, 500.0, 0).unwrap();
        assert!(pinned.low < -900_000.0 && (-500.0..-300.0).contains(&pinned.high), "{pinned:?}");
    }

    #[test]
    fn an_rtc_in_local_time_is_no_sign_of_drift() {
        let after_an_hour = |lead: Nanos| {
            let local = LocalTime { raw: HOUR, wall: lead };
            Reading {
                before: local,
                after: local,
                at_most: SECOND,
                at_least: 0,
                timescale: Timescale::Unknown,
            }
        };
        assert!(!has_drifted_from_rtc(&after_an_hour(-345 * MINUTE + 2 * SECOND)));
        assert!(has_drifted_from_rtc(&after_an_hour(-345 * MINUTE + 9 * SECOND)));
    }
}
