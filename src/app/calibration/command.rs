//! `clockscope calibrate`

use std::cmp::Reverse;

use super::assumed::Assumption;
use crate::app::base::id::Verdict;
use crate::app::base::time_reader::TimeReader;
use crate::app::cli::args::Common;
use crate::app::cli::{measure, values};
use crate::app::report::Report;
use crate::app::run::engine::BadInput;
use crate::app::run::plan::Plan;
use crate::app::run::settings::{Scope, Settings};
use crate::app::true_time::observation::WitnessKind;
use crate::counter::methods::CalibrationMethod;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MICROSECOND, Nanos, SECOND};
use crate::input::parse::{self, ValueError};

/// Long enough for a clock that ticks once a second, or a server that is asked every other second, to give a rate.
const WITNESS_DURATION: Nanos = 5 * SECOND;

#[derive(Clone, Copy, Debug)]
enum Reference {
    Clock(SystemClock),
    Witness(WitnessKind),
}

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How to estimate the frequency: by a line through many readings, or as the mean or the median over several
    /// windows of time [default: fit]
    #[arg(long, ignore_case = true, value_parser = values::one_of(&CalibrationMethod::ALL, CalibrationMethod::name))]
    method: Option<CalibrationMethod>,
    /// How long to measure in all [default: 14ms for fit, 15ms for median, 15s for mean; at least 5s against rtc, ntp
    /// or ptp]
    #[arg(long, value_name = "D", value_parser = values::run_time)]
    duration: Option<Nanos>,
    /// How many points to fit, or windows to measure [default: 48 for fit, 15 for median, 30 for mean]
    #[arg(long, value_name = "N", value_parser = values::count_within(2, 1_000))]
    samples: Option<u32>,
    /// The clock to measure against. A system clock: monotonic-raw, monotonic, boottime, realtime or tai. Or an
    /// outside clock: rtc, ntp, chrony or ptp [default: the one that --ntp, --chrony or --ptp names, else
    /// monotonic-raw]
    #[arg(long, value_name = "CLOCK", value_parser = reference)]
    reference: Option<Reference>,
    /// Say how wrong a program is that believes this frequency, such as 2.6GHz. Over 500 ppm is a warning
    #[arg(long, value_name = "F", value_parser = parse::hertz)]
    assumed_hz: Option<u64>,
}

fn reference(text: &str) -> Result<Reference, ValueError> {
    match (text.parse(), text.parse()) {
        (Ok(TimeReader::System(clock)), _) if clock.is_precise() => Ok(Reference::Clock(clock)),
        (_, Ok(kind)) => Ok(Reference::Witness(kind)),
        _ => Err(ValueError::new(
            text,
            "is no precise clock of elapsed time; use monotonic-raw, monotonic, boottime, realtime or tai, or a witness: rtc, ntp, chrony or ptp",
        )),
    }
}

/// The witness to measure against, if any.
fn witness(args: &Args, common: &Common) -> anyhow::Result<Option<WitnessKind>> {
    let named = common.source.witnesses.named();
    match (args.reference, named.kinds().next()) {
        (Some(Reference::Clock(clock)), Some(kind)) => {
            Err(BadInput::from(format!("--{} makes no sense with --reference {}", kind.name(), clock.name())))
        }
        (Some(Reference::Witness(WitnessKind::Ntp)), _)
            if named.ntp.is_empty() && common.source.simulate.is_none() =>
        {
            Err(BadInput::from("--reference ntp needs a server: add --ntp HOST"))
        }
        (Some(Reference::Witness(kind)), _) => Ok(Some(kind)),
        (_, named_kind) => Ok(named_kind),
    }
}

pub fn run(args: &Args, common: &Common) -> anyhow::Result<Verdict> {
    common.source.refuse_in_replay(&[
        ("--duration", args.duration.is_some()),
        ("--samples", args.samples.is_some()),
        ("--reference", args.reference.is_some()),
    ])?;
    let origin = common.source.origin()?;
    let usual = measure::settings(&origin, Scope::Calibration)?;
    let method = args.method.unwrap_or(usual.calibration_method);
    let (usual_duration, usual_samples) = method.defaults();
    let samples = args.samples.unwrap_or(usual_samples);
    let witness = witness(args, common)?;
    // chronyd has done its measuring already.
    let least = if witness.is_some_and(|kind| kind != WitnessKind::Chrony) { WITNESS_DURATION } else { 0 };
    let duration = args
        .duration
        .unwrap_or(least.max(usual_duration / Nanos::from(usual_samples) * Nanos::from(samples)));
    if duration / Nanos::from(samples) < MICROSECOND {
        return Err(BadInput::from(format!("--duration leaves less than 1us for each of {samples} samples")));
    }
    // A witness gives the rate of MONOTONIC_RAW, so the counter is measured against that.
    let clock = if let Some(Reference::Clock(clock)) = args.reference { Some(clock) } else { None };
    let reference = clock.unwrap_or(SystemClock::MonotonicRaw);
    let plan = Plan::Calibrate { method, reference, duration, samples };
    measure::and_then(
        common,
        &origin,
        plan,
        Settings {
            calibration_method: method,
            calibration_reference: clock.or(usual.calibration_reference),
            calibration_witness: witness.or(usual.calibration_witness),
            ..usual
        },
        |snapshot| {
            let mut report = Report::of(snapshot);
            args.assumed_hz.into_iter().for_each(|hz| add_assumption(&mut report, hz));
            common.output.report(&report)
        },
    )
}

/// Without a frequency there is nothing to add, and the report already says why.
fn add_assumption(report: &mut Report, hz: u64) {
    let Some(calibration) = &mut report.calibration else { return };
    let assumption = Assumption::of(hz, calibration.hz, calibration.error_ppb);
    calibration.assumed = Some(assumption.into());
    match assumption.finding(&calibration.reference) {
        Some(finding) => {
            if finding.severity.verdict() > report.verdict {
                (report.verdict, report.summary) = (finding.severity.verdict(), finding.summary.clone());
            }
            report.findings.push(finding);
            tiny_sort::stable::sort_by_key(&mut report.findings, |finding| {
                (Reverse(finding.severity), finding.id)
            });
        }
        None => report.summary += &format!(" {}", assumption.sentence(&calibration.reference)),
    }
}
