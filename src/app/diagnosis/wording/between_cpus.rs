//! Shifts and drifts between CPUs, in words.

use crate::app::base::show;
use crate::app::base::words::Words;
use crate::app::diagnosis::evidence::relative_steps::PastShift;
use crate::app::diagnosis::findings::between_cpus::{BetweenCpusFinding, Disagreement};
use crate::app::diagnosis::findings::shifts::CpuShift;
use crate::app::host::units::Level;
use crate::app::host::wording::platform::Platform;
use crate::app::run::snapshot::Snapshot;
use crate::app::run::wording::phrases::{Subject, between_rates, between_times, into_the_run};
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::{Interval, RealInterval};
use crate::counter::units::HOUR;

/// The middle of bounds that are at most this share apart is within a tenth of the truth.
const CLOSE_ENOUGH: f64 = 0.18;

pub fn words(snapshot: &Snapshot, finding: &BetweenCpusFinding) -> Words {
    let words = match finding.kind {
        Disagreement::Shift { worst, common } => shift(snapshot, finding, worst, common),
        Disagreement::PastShift(past) => past_shift(snapshot, &finding.cpus, past),
        Disagreement::Drift { cpu, slopes, began_at } => drift(snapshot, &finding.cpus, cpu, slopes)
            .evidence(
                began_at
                    .map(|at| format!("Its rate changed about {}.", into_the_run(at)))
                    .unwrap_or_default(),
            ),
    };
    let sound = snapshot.shifts.cpus(|shift| !shift.blamed && shift.interval.is_some());
    let is_tie = sound.without(&finding.cpus).len() == finding.cpus.len()
        && matches!(finding.kind, Disagreement::Shift { .. });
    words
        .evidence(backward_steps(snapshot, &finding.cpus))
        .evidence(if is_tie {
            "The two sides are equally large, so either may be the one that is shifted."
        } else {
            ""
        })
        .evidence(if finding.is_unsettled {
            "The CPUs met too briefly to tell a shift from a drift or a step."
        } else {
            ""
        })
        .moment("at_s", finding.first_seen_at)
}

fn agreeing_cpus(snapshot: &Snapshot) -> CpuSet {
    snapshot.shifts.cpus(|shift| shift.agrees() && shift.interval.is_some())
}

/// `CPU 0` or `the other 7 CPUs`.
fn the_rest(snapshot: &Snapshot) -> String {
    match agreeing_cpus(snapshot) {
        rest if rest.len() > 1 => format!("the other {} CPUs", rest.len()),
        _ => format!("CPU {}", snapshot.shifts.reference),
    }
}

fn stay_together(snapshot: &Snapshot) -> String {
    match agreeing_cpus(snapshot).to_string() {
        list if (1..=40).contains(&list.len()) => {
            format!("Keep threads that compare raw values on CPUs that agree (taskset -c {list})")
        }
        _ => "Keep threads that compare raw values on CPUs that agree".into(),
    }
}

fn backward_steps(snapshot: &Snapshot, cpus: &CpuSet) -> String {
    let Some(pair) =
        snapshot.worst_pairs.iter().find(|pair| cpus.contains(pair.from) || cpus.contains(pair.to))
    else {
        return String::new();
    };
    format!(
        "From CPU {} to CPU {}, time went back in {} of {} reads, by up to {}.",
        pair.from,
        pair.to,
        show::grouped(pair.violations),
        show::grouped(pair.reads),
        snapshot.time(pair.worst.saturating_neg()),
    )
}

fn advice(snapshot: &Snapshot) -> String {
    let platform = Platform::of(snapshot);
    format!("{} {}. {}", platform.what_to_read(), stay_together(snapshot), platform.repair())
}

fn cause_of_shift(snapshot: &Snapshot, subject: &Subject) -> &'static str {
    Platform::of(snapshot)
        .cause_of_shift(matches!(subject, Subject::Unit(unit, _) if unit.level == Level::Socket))
}

/// `5 µs ahead of`.
fn distance_and_side(snapshot: &Snapshot, ticks: i64) -> String {
    format!("{} {}", snapshot.time(ticks.saturating_abs()), if ticks > 0 { "ahead of" } else { "behind" })
}

fn shift(
    snapshot: &Snapshot,
    finding: &BetweenCpusFinding,
    worst: CpuShift,
    common: Option<Interval>,
) -> Words {
    let subject = Subject::of(snapshot, &finding.cpus);
    let (who, verb, rest) = (subject.capitalised(), subject.verb("is", "are"), the_rest(snapshot));
    let summary = match (worst.in_doubt_with, common, worst.interval.filter(|interval| !interval.contains(0)))
    {
        (Some(rival), ..) => {
            format!("CPU {} is apart from CPU {rival}; it is unclear which of them is shifted.", worst.cpu)
        }
        (_, Some(common), Some(_)) => {
            format!("{who} {verb} {} {rest}.", distance_and_side(snapshot, common.middle()))
        }
        (_, None, Some(own)) => {
            format!("{who} {verb} up to {} away from {rest}.", snapshot.bound(own.largest_size()))
        }
        (.., None) => format!("{who} {verb} shifted against {rest}."),
    };
    let bounds = worst.interval.map(|Interval { low, high }| {
        let (low, high, reference) = (show::grouped(low), show::grouped(high), snapshot.shifts.reference);
        format!("CPU {} minus CPU {reference} lies between {low} and {high} ticks.", worst.cpu)
    });
    let advice = match snapshot.settings.limits.accept_shift.filter(|_| finding.is_accepted) {
        Some(limit) => format!(
            "It is constant, and within the {} that you accept. Programs must bear that much disorder.",
            show::time(limit as f64)
        ),
        None => advice(snapshot),
    };
    Words::new(summary)
        .evidence(bounds.unwrap_or_default())
        .cause(cause_of_shift(snapshot, &subject))
        .advice(advice)
        .tick_bounds(snapshot, worst.interval)
}

fn past_shift(snapshot: &Snapshot, cpus: &CpuSet, PastShift { interval, until }: PastShift) -> Words {
    let subject = Subject::of(snapshot, cpus);
    let (who, verb, place) =
        (subject.capitalised(), subject.verb("was", "were"), distance_and_side(snapshot, interval.middle()));
    let (low, high) = (show::grouped(interval.low), show::grouped(interval.high));
    Words::new(format!("{who} {verb} {place} the rest until {}.", into_the_run(until)))
        .evidence(format!(
            "The shift lay between {low} and {high} ticks from the start, and then a step changed it."
        ))
        .cause(cause_of_shift(snapshot, &subject))
        .advice(advice(snapshot))
        .tick_bounds(snapshot, Some(interval))
        .moment("until_s", until)
}

fn drift(snapshot: &Snapshot, cpus: &CpuSet, cpu: CpuId, slopes: RealInterval) -> Words {
    let subject = Subject::of(snapshot, cpus);
    let (who, verb, rest) = (subject.capitalised(), subject.verb("runs", "run"), the_rest(snapshot));
    let way = if slopes.middle() > 0.0 { "faster" } else { "slower" };
    let words = match snapshot.ppm_between(slopes) {
        None => Words::new(format!("{who} {verb} {way} than {rest}.")),
        Some(ppm) => {
            let size = match ppm.middle().abs() {
                _ if ppm.contains(0.0) => format!("up to {}", show::rate(ppm.largest_size())),
                middle if ppm.high - ppm.low <= CLOSE_ENOUGH * middle => show::rate(middle),
                _ => format!("at least {}", show::rate(ppm.low.abs().min(ppm.high.abs()))),
            };
            let in_an_hour =
                RealInterval { low: ppm.low / 1e6 * HOUR as f64, high: ppm.high / 1e6 * HOUR as f64 };
            let (reference, rates, times) =
                (snapshot.shifts.reference, between_rates(ppm), between_times(in_an_hour));
            Words::new(format!("{who} {verb} {size} {way} than {rest}."))
                .evidence(format!("CPU {cpu} gains {rates} on CPU {reference}, which is {times} an hour."))
                .figure("drift_ppm", ppm.middle())
                .bounds("ppm", ppm)
        }
    };
    words
        .cause(Platform::of(snapshot).cause_of_drift())
        .advice(format!("No offset can make up for this. {}", advice(snapshot)))
}
