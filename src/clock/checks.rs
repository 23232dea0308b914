//! The library's checks of the counter, each on real CPUs or on any other machine.

use super::calibration::{Calibration, SLOWEST_HZ, WORST_ERROR_PPB};
use super::check_result::{Error, Reliability};
use super::choice::Reason;
use super::options::{CheckOptions, ClockOptions, Examined};
use super::plans::{Comparison, LibraryRun};
use super::real_cpus;
use crate::analysis::calibration::{Estimate, FIT_SAMPLES, FIT_SLOT};
use crate::evidence::calibration::CalibrationResult;
use crate::judge::snapshot::Snapshot;
use crate::observation::run::{Scope, Settings};
use crate::source::scheduler::{Machine, USUAL_PATIENCE};
use crate::units::{MICROSECOND, MILLISECOND, Nanos, SECOND, Ticks, show};

/// A quarter of the usual number of probes gives nearly the same bound.
const PROBES: u32 = 256;
/// Long enough for a CPU to reach an idle state in which a poor counter would stop.
const IDLE_TIME: Nanos = MILLISECOND;
/// Shares of the budget, in percent. The CPUs are compared first, the counter is calibrated until the closing check
/// is due, and that always has its own share, however long the rest took.
const HURRY_AFTER_PERCENT: Nanos = 20;
const GIVE_UP_AFTER_PERCENT: Nanos = 70;
const CLOSING_AFTER_PERCENT: Nanos = 85;
const CLOSING_PERCENT: Nanos = 40;

/// How long to wait for the one worker to check its counter.
const PATIENCE: Nanos = USUAL_PATIENCE.for_worker;
/// Shorter slots hold too few readings to average.
const SHORTEST_SLOT: Nanos = 20 * MICROSECOND;
/// Enough for the fit to judge its own error.
const FEWEST_SAMPLES: u32 = 12;
/// Keeps a huge time budget from meaning a huge wait.
const LONGEST_FIT: Nanos = 10 * SECOND;

/// Checks and calibrates the counter for a new clock.
pub fn examine(options: &ClockOptions) -> Result<Examined, Error> {
    examine_on(options, real_cpus::open(options.cpus.clone().unwrap_or_else(real_cpus::allowed))?)
}

pub fn examine_on(options: &ClockOptions, machine: impl Machine) -> Result<Examined, Error> {
    let scope = if options.skips_check { Scope::Host } else { Scope::Shift };
    let settings = Settings { tolerance: options.tolerance, ..Settings::new(scope) };
    let primary_cpu = options.saved.map(|saved| saved.cpu).or(real_cpus::current().first());
    let mut run = LibraryRun::start(machine, settings, primary_cpu)?;
    let budget = options.budget_for(run.cpus().len());
    let share = |percent: Nanos| budget / 100 * percent;
    if !options.skips_check {
        let (hurry_after, give_up_after) = (share(HURRY_AFTER_PERCENT), share(GIVE_UP_AFTER_PERCENT));
        let found = run.compare_cpus(&Comparison {
            probes: PROBES,
            stops_at_violation: true,
            hurry_after,
            give_up_after,
        })?;
        if !found.is_monotonic() {
            return Ok(Examined::Shifted(found));
        }
    }

    let reused = options.saved.and_then(|saved| refreshed(&saved, &mut run));
    if reused.is_none() {
        let time_left = share(CLOSING_AFTER_PERCENT) - run.elapsed();
        take_samples(&mut run, time_left);
    }
    if !options.skips_check {
        // With several CPUs, all but one have been idle meanwhile.
        if run.cpus().len() == 1 {
            run.rest(IDLE_TIME);
        }
        run.check_again(PROBES, budget.max(run.elapsed().saturating_add(share(CLOSING_PERCENT))))?;
    }

    let snapshot = run.snapshot();
    let found = Reliability::of(&snapshot)?;
    if !found.is_monotonic() {
        return Ok(Examined::Shifted(found));
    }
    let calibration = reused.map_or_else(|| calibration_in(&snapshot), Ok)?;
    Ok(Examined::Fit(
        calibration,
        if options.skips_check { Reason::Unchecked } else { Reason::Passed(found) },
    ))
}

pub fn compare_cpus(options: &CheckOptions) -> Result<Reliability, Error> {
    compare_cpus_on(options, real_cpus::open(options.cpus.clone().unwrap_or_else(real_cpus::allowed))?)
}

pub fn compare_cpus_on(options: &CheckOptions, machine: impl Machine) -> Result<Reliability, Error> {
    // Any bound is a result here, however wide.
    let settings = Settings {
        shift_method: options.method,
        min_loops: options.min_loops,
        tolerance: Nanos::MAX,
        ..Settings::new(Scope::Shift)
    };
    LibraryRun::start(machine, settings, None)?.compare_cpus(&Comparison {
        probes: options.probes.unwrap_or(options.method.default_probes()),
        stops_at_violation: false,
        hurry_after: options.budget / 2,
        give_up_after: options.budget,
    })
}

pub fn calibrate(duration: Nanos) -> Result<Calibration, Error> {
    calibrate_on(real_cpus::open(real_cpus::current())?, duration)
}

pub fn calibrate_on(machine: impl Machine, duration: Nanos) -> Result<Calibration, Error> {
    let mut run = LibraryRun::start(machine, Settings::new(Scope::Calibration), None)?;
    run.check_each_cpu(PATIENCE)?;
    take_samples(&mut run, duration);
    run.check_each_cpu(run.elapsed() + PATIENCE)?;
    let snapshot = run.snapshot();
    Error::first_in(&snapshot).map_or_else(|| calibration_in(&snapshot), Err)
}

/// Gathers the evidence for [`calibration_in`], for about `duration`.
fn take_samples(run: &mut LibraryRun<impl Machine>, duration: Nanos) {
    let slot = (duration / Nanos::from(FIT_SAMPLES)).max(SHORTEST_SLOT);
    run.take_timestamps(FEWEST_SAMPLES, slot, duration.clamp(0, LONGEST_FIT));
}

fn calibration_in(snapshot: &Snapshot) -> Result<Calibration, Error> {
    let Some(&CalibrationResult { estimate: Estimate { hz, error_ppb }, cpu, first, latest, .. }) =
        snapshot.calibration()
    else {
        return Err(Error::lacking("calibration gave no rate".into()));
    };
    if hz < SLOWEST_HZ || error_ppb > WORST_ERROR_PPB {
        let rate = format!("{} ± {}", show::frequency(hz), show::rate(error_ppb / 1e3));
        return Err(Error::lacking(format!("calibration on CPU {cpu} gave only {rate}")));
    }
    Ok(Calibration { hz, error_ppb, cpu, first, latest })
}

/// `saved` with one more timestamp, if it still holds. The run's primary CPU must be its own, if the run has that CPU.
fn refreshed(saved: &Calibration, run: &mut LibraryRun<impl Machine>) -> Option<Calibration> {
    run.cpus().contains(saved.cpu).then(|| saved.extended_to(run.take_timestamps(1, FIT_SLOT, 0)?))?
}

/// The highest counter value among the allowed CPUs.
pub fn highest_counter() -> Result<Ticks, Error> {
    let mut run =
        LibraryRun::start(real_cpus::open(real_cpus::allowed())?, Settings::new(Scope::Host), None)?;
    run.check_each_cpu(SECOND)?;
    let snapshot = run.snapshot();
    Error::first_in(&snapshot).map_or(Ok(snapshot.counter_value.unwrap_or(0)), Err)
}
