//! The library's checks of the counter, each on real CPUs or on any others, with their results in its public types.

use std::time::Duration;

use super::calibration::{Calibration, SLOWEST_HZ, WORST_ERROR_PPB};
use super::check_result::{Error, Reliability};
use super::choice::Reason;
use super::options::{CheckOptions, ClockOptions, Examined};
use super::show;
use crate::counter::calibration::{self, Estimate, FIT_SAMPLES, FIT_SLOT};
use crate::counter::check::{CounterCheck, Deadlines, Failure, PairPlan, ShiftBound};
use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_set::{CpuId, CpuSet, MAX_CPUS};
use crate::counter::methods::{DEFAULT_MIN_LOOPS, ShiftMethod};
use crate::counter::observation::CrossTimestamp;
use crate::counter::probe::cpus::{ProbedCpus, RealCpus};
use crate::counter::proof::Inconsistency;
use crate::counter::sys::{affinity, clocksource, counter};
use crate::counter::units::{MICROSECOND, MILLISECOND, Nanos, SECOND, Ticks};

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
/// For a second try, after the usual budget has given too little evidence.
const SECOND_BUDGET: Nanos = 500 * MILLISECOND;

/// How long to wait for the one worker to check its counter. A CPU quota stalls a process for up to 100 ms.
const PATIENCE: Nanos = 120 * MILLISECOND;
/// Shorter slots hold too few readings to average.
const SHORTEST_SLOT: Nanos = 20 * MICROSECOND;
/// Enough for the fit to judge its own error.
const FEWEST_SAMPLES: u32 = 12;
/// Keeps a huge time budget from meaning a huge wait.
const LONGEST_FIT: Nanos = 10 * SECOND;

/// The CPUs on which the program's threads can be expected. A pinned caller does not speak for the others.
fn allowed_cpus() -> CpuSet {
    let masks = [affinity::allowed(), affinity::allowed_to_process()];
    masks.iter().flatten().flat_map(CpuSet::iter).collect()
}

/// Without `cpus`, those that are allowed.
pub fn real_cpus(cpus: Option<CpuSet>) -> Result<RealCpus, Error> {
    if !counter::is_readable() {
        return Err(Error::CounterUnavailable);
    }
    let cpus = cpus.unwrap_or_else(allowed_cpus);
    if !(1..=MAX_CPUS).contains(&cpus.len()) {
        return Err(Error::lacking(format!("{} CPUs were named, and it takes 1 to {MAX_CPUS}", cpus.len())));
    }
    RealCpus::start(cpus)
        .map_err(|refused| Error::lacking(format!("no thread could be started on {}", refused.phrase())))
}

/// Checks and calibrates the counter for a new clock.
pub fn examine(options: &ClockOptions) -> Result<Examined, Error> {
    with_second_try(options, clocksource::current, |options| {
        examine_on(options, real_cpus(options.cpus.clone())?)
    })
}

/// Falling back costs most where the kernel does not use the counter, and a slow system clock also slows the check.
fn with_second_try<T>(
    options: &ClockOptions,
    clocksource: impl FnOnce() -> Option<Clocksource>,
    examine: impl Fn(&ClockOptions) -> Result<T, Error>,
) -> Result<T, Error> {
    match examine(options) {
        Err(Error::TooLittleEvidence { .. })
            if options.budget.is_none()
                && clocksource().is_some_and(|source| !source.is_made_from_counter()) =>
        {
            examine(&ClockOptions { budget: Some(SECOND_BUDGET), ..options.clone() })
        }
        first => first,
    }
}

pub fn examine_on(options: &ClockOptions, cpus: impl ProbedCpus) -> Result<Examined, Error> {
    // The caller's CPU is free while the caller waits.
    let wanted = options.saved.map(|saved| saved.cpu).into_iter().chain(affinity::current());
    let cpu = wanted.chain(cpus.cpus().first()).find(|&cpu| cpus.cpus().contains(cpu)).unwrap_or(0);
    let (budget, mut check) = (options.budget_for(cpus.cpus().len()), CounterCheck::new(cpus));
    let share = |percent: Nanos| budget / 100 * percent;
    let plan = PairPlan {
        method: ShiftMethod::Stream,
        probes: PROBES,
        min_loops: DEFAULT_MIN_LOOPS,
        tolerance: options.tolerance,
    };
    if !options.skips_check {
        let (hurry_after, give_up_after) = (share(HURRY_AFTER_PERCENT), share(GIVE_UP_AFTER_PERCENT));
        let bound =
            check.compare_cpus(plan, &Deadlines { stops_at_violation: true, hurry_after, give_up_after })?;
        if check.proof.violations > 0 {
            return Ok(Examined::Shifted(reliability(&check, bound)));
        }
    }
    let saved = options.saved.filter(|saved| saved.cpu == cpu);
    let reused = saved.and_then(|saved| saved.extended_to(check.take_timestamps(cpu, 1, FIT_SLOT, 0).pop()?));
    let time_left = share(CLOSING_AFTER_PERCENT) - check.cpus.elapsed();
    let calibration = reused.map_or_else(|| measure_frequency(&mut check, cpu, time_left), Ok);
    if options.skips_check {
        check.proof.own_inconsistency().map_or(Ok(()), |found| Err(Failure::Inconsistent(found)))?;
        return Ok(Examined::Fit(calibration?, Reason::Unchecked));
    }
    // With several CPUs, all but one have been idle meanwhile.
    if check.cpus.cpus().len() == 1 {
        check.cpus.rest(IDLE_TIME);
    }
    check.check_again(plan, budget.max(check.cpus.elapsed().saturating_add(share(CLOSING_PERCENT))))?;
    let bound = check.bound(plan)?;
    let found = reliability(&check, bound);
    Ok(if found.is_monotonic() {
        Examined::Fit(calibration?, Reason::Passed(found))
    } else {
        Examined::Shifted(found)
    })
}

pub fn compare_cpus(options: &CheckOptions) -> Result<Reliability, Error> {
    compare_cpus_on(options, real_cpus(options.cpus.clone())?)
}

pub fn compare_cpus_on(options: &CheckOptions, cpus: impl ProbedCpus) -> Result<Reliability, Error> {
    let &CheckOptions { method, probes, min_loops, budget, .. } = options;
    // Any bound is a result here, however wide.
    let plan = PairPlan {
        method,
        probes: probes.unwrap_or(method.default_probes()),
        min_loops,
        tolerance: Nanos::MAX,
    };
    let mut check = CounterCheck::new(cpus);
    let deadlines = Deadlines { stops_at_violation: false, hurry_after: budget / 2, give_up_after: budget };
    let bound = check.compare_cpus(plan, &deadlines)?;
    Ok(reliability(&check, bound))
}

pub fn calibrate(duration: Nanos) -> Result<Calibration, Error> {
    calibrate_on(real_cpus(affinity::current().map(|cpu| vec![cpu].into()))?, duration)
}

pub fn calibrate_on(cpus: impl ProbedCpus, duration: Nanos) -> Result<Calibration, Error> {
    let (cpu, mut check) = (cpus.cpus().first().unwrap_or(0), CounterCheck::new(cpus));
    check.check_each_cpu(PATIENCE)?;
    let calibration = measure_frequency(&mut check, cpu, duration);
    check.check_each_cpu(check.cpus.elapsed() + PATIENCE)?;
    calibration
}

fn measure_frequency(
    check: &mut CounterCheck<impl ProbedCpus>,
    cpu: CpuId,
    duration: Nanos,
) -> Result<Calibration, Error> {
    let slot = (duration / Nanos::from(FIT_SAMPLES)).max(SHORTEST_SLOT);
    let timestamps: Vec<CrossTimestamp> =
        check.take_timestamps(cpu, FEWEST_SAMPLES, slot, duration.clamp(0, LONGEST_FIT));
    let (Some(Estimate { hz, error_ppb }), &[first, .., latest]) =
        (calibration::by_fit(&timestamps), &timestamps[..])
    else {
        return Err(Error::lacking("calibration gave no rate".into()));
    };
    if hz < SLOWEST_HZ || error_ppb > WORST_ERROR_PPB {
        let rate = format!("{} ± {}", show::frequency(hz), show::rate(error_ppb / 1e3));
        return Err(Error::lacking(format!("calibration on CPU {cpu} gave only {rate}")));
    }
    Ok(Calibration { hz, error_ppb, cpu, first, latest })
}

/// The highest counter value among the allowed CPUs.
pub fn highest_counter() -> Result<Ticks, Error> {
    let mut check = CounterCheck::new(real_cpus(None)?);
    check.check_each_cpu(SECOND)?;
    Ok(check.proof.highest_counter().unwrap_or(0))
}

fn reliability(check: &CounterCheck<impl ProbedCpus>, bound: Option<ShiftBound>) -> Reliability {
    Reliability {
        cpus: check.cpus.cpus().iter().collect(),
        max_shift_ticks: bound.map(|bound| bound.ticks.max(0).unsigned_abs()),
        max_shift: bound.map(|bound| Duration::from_nanos(bound.nanos.ceil() as u64)),
        reads: check.proof.reads,
        violations: check.proof.violations,
        worst_violation_ticks: check.proof.worst_violation_ticks,
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::lacking(match failure {
            Failure::Inconsistent(found) => return Self::Inconsistent { why: what_was_seen(&found) },
            Failure::Silent(cpus) => format!("no thread got to run on {} in time", cpus.phrase()),
            Failure::Unpaired(cpus) => {
                format!("the threads on {} seldom ran at the same time as others", cpus.phrase())
            }
            Failure::Suspended => "the machine was suspended during the check".into(),
            Failure::NoRate => "the counter gave no rate against the system clock".into(),
            Failure::TooWide(nanos) => {
                format!("the CPUs agree within {}, which is wider than the tolerance", show::bound(nanos))
            }
        })
    }
}

fn what_was_seen(found: &Inconsistency) -> String {
    match found {
        Inconsistency::Stuck(cpus) => format!("it stands still on {}", cpus.phrase()),
        Inconsistency::WentBack(cpus) => format!("on {} it went back", cpus.phrase()),
        Inconsistency::Unsteady(cpus) => format!("on {} it jumped, or changed its rate", cpus.phrase()),
        Inconsistency::ShiftsMoved => "the shift between CPUs is not constant".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lack_of_evidence_on_a_slow_clocksource_gets_more_time_than_usual() {
        let is_mended = |source: Clocksource, budget, error: Error| {
            let examine = |options: &ClockOptions| {
                if options.budget_for(2) >= SECOND_BUDGET { Ok(()) } else { Err(error.clone()) }
            };
            with_second_try(&ClockOptions { budget, ..ClockOptions::default() }, || Some(source), examine)
                .is_ok()
        };
        let lacking = || Error::lacking(String::new());
        assert!(is_mended(Clocksource::Hpet, None, lacking()));
        assert!(!is_mended(Clocksource::Tsc, None, lacking()));
        assert!(!is_mended(Clocksource::Hpet, Some(MILLISECOND), lacking()));
        assert!(!is_mended(Clocksource::Hpet, None, Error::Inconsistent { why: String::new() }));
    }
}
