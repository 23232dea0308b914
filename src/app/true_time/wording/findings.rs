//! The findings on true time, in words.

use super::witnesses::{self, ahead_or_behind, by, offset_range, pace, per_day, rate_range};
use crate::app::base::show;
use crate::app::base::words::Words;
use crate::app::host::observation::HostFacts;
use crate::app::host::wording::daemons;
use crate::app::run::snapshot::Snapshot;
use crate::app::true_time::findings::TrueTime;
use crate::app::true_time::findings::consensus::{Claim, Conflict, LARGEST_TIME_ERROR, ProvedError};
use crate::app::true_time::findings::estimate::WitnessEstimate;
use crate::app::true_time::findings::monotonic::{MonotonicRate, Standing};
use crate::app::true_time::observation::WitnessKind;
use crate::counter::clocksource::Clocksource;
use crate::counter::interval::RealInterval;
use crate::counter::units::SECOND;

const EITHER_SIDE: &str = "Either side may be wrong, since no other witness settles it.";
/// A smear over a day puts a server up to half a second from UTC, and one that ends at the leap a whole second.
const SMEARS: std::ops::RangeInclusive<f64> = LARGEST_TIME_ERROR as f64..=SECOND as f64;

/// What each witness on either side says.
fn all_claims(true_time: &TrueTime, error: &ProvedError, range: fn(RealInterval) -> String) -> String {
    let said = |claim: &Claim| format!("{} {}", range(claim.bounds), by(true_time, *claim));
    let list = |claims: &mut dyn Iterator<Item = &Claim>| claims.map(said).collect::<Vec<_>>().join("; ");
    let beyond_limit = list(&mut [&error.claim].into_iter().chain(&error.confirmed_by));
    match list(&mut error.contradicted_by.iter()) {
        others if others.is_empty() => beyond_limit,
        others => format!("{beyond_limit}; but {others}"),
    }
}

fn with_rate(words: Words, rate: RealInterval) -> Words {
    words
        .figure("rate_low_ppm", rate.low.floor())
        .figure("rate_high_ppm", rate.high.ceil())
        .figure("error_s_per_day", (per_day(rate.middle()) / SECOND as f64).round())
}

/// The evidence and the cause of a wrong rate of MONOTONIC_RAW.
fn miscalibrated(snapshot: &Snapshot, error: &ProvedError, summary: String) -> Words {
    let true_time = &snapshot.true_time;
    let frequencies =
        if snapshot.host.is_circular() == Some(true) { snapshot.hz.zip(true_time.frequency) } else { None };
    let fault = match frequencies {
        Some((used, found)) => format!(
            "the kernel takes the counter to run at {:.3} MHz, and it runs at about {:.1} MHz.",
            used / 1e6,
            found.hz / 1e6
        ),
        None => "the kernel has a wrong frequency for its clocksource.".into(),
    };
    let cause = if error.is_firm {
        format!("The calibration is wrong: {fault}")
    } else {
        format!("{EITHER_SIDE} If this one is right, {fault}")
    };
    let claims = all_claims(true_time, error, rate_range);
    with_rate(Words::new(summary), error.bounds)
        .evidence(format!(
            "The error of MONOTONIC_RAW, with each witness's own error allowed for, is {claims}."
        ))
        .cause(cause)
}

fn recalibrate(facts: &HostFacts) -> String {
    match facts.boot_parameters.iter().find(|word| word.starts_with("tsc_early_khz=")) {
        Some(parameter) => format!("Remove {parameter} from the boot parameters, or correct it."),
        None if facts.virtual_machine => {
            "Check the host's clock and the frequency that it gives this guest, then stop and start the guest.".into()
        }
        None if facts.clocksource == Some(Clocksource::Tsc) => {
            "Try a cold boot, so that the kernel calibrates again. If the error stays, update the firmware and undo any overclocking.".into()
        }
        None => "Update the firmware, which states the clocksource's frequency.".into(),
    }
}

pub fn wrong_rate(snapshot: &Snapshot, error: &ProvedError) -> Words {
    let ([how_fast, a_day], facts) = (pace(error.claim.bounds), &snapshot.host.facts);
    let by = by(&snapshot.true_time, error.claim);
    let confirm =
        if error.is_firm { "" } else { "Confirm it with `clockscope check --ntp SERVER --duration 10s`. " };
    miscalibrated(
        snapshot,
        error,
        format!("The system clocks run {how_fast}, {by}: uncorrected, they {a_day}."),
    )
    .advice(format!("{confirm}{} Meanwhile {}", recalibrate(facts), daemons::correct_rate(facts)))
}

pub fn corrected_rate(snapshot: &Snapshot, error: &ProvedError) -> Words {
    let ([how_fast, _], facts) = (pace(error.claim.bounds), &snapshot.host.facts);
    let (by, daemon) = (by(&snapshot.true_time, error.claim), daemons::names(facts));
    miscalibrated(
        snapshot,
        error,
        format!("MONOTONIC_RAW runs {how_fast}, {by}; {daemon} corrects the other clocks."),
    )
    .advice(format!("Keep {daemon} running, and time intervals with MONOTONIC. {}", recalibrate(facts)))
}

pub fn slewed_rate(snapshot: &Snapshot, rate: &MonotonicRate) -> Words {
    let ([how_fast, _], by) = (pace(rate.present.bounds), by(&snapshot.true_time, rate.present));
    let [cause, advice] = daemons::hard_slew(&snapshot.host.facts);
    let raw = snapshot.true_time.rate.bounds.map(rate_range).unwrap_or_default();
    with_rate(Words::new(format!("MONOTONIC and wall time run {how_fast}, {by}.")), rate.present.bounds)
        .evidence(format!(
            "The error of MONOTONIC_RAW is {raw}, and the kernel adds {}.",
            rate_range(rate.slew)
        ))
        .cause(cause)
        .advice(advice)
}

pub fn wrong_time(snapshot: &Snapshot, error: &ProvedError) -> Words {
    let (true_time, offset) = (&snapshot.true_time, error.claim.bounds);
    let now = true_time.witness_of(error.claim).offset.filter(|now| *now != offset);
    let (tense, since) =
        now.map_or(("is", String::new()), |now| ("was", format!(" It is now {}.", offset_range(now))));
    let is_by_rtc = true_time.witness_of(error.claim).id.kind == WitnessKind::Rtc;
    let [cause, advice] = why_time_is_wrong(snapshot, error, is_by_rtc);
    Words::new(format!("Wall time {tense} {}, {}.", ahead_or_behind(offset), by(true_time, error.claim)))
        .evidence(format!("REALTIME {tense} {}.{since}", all_claims(true_time, error, offset_range)))
        .evidence(if is_by_rtc {
            "That is if the RTC keeps UTC; no time zone explains the difference."
        } else {
            ""
        })
        .cause(cause)
        .advice(advice)
        .figure("offset_low_ns", error.bounds.low.floor())
        .figure("offset_high_ns", error.bounds.high.ceil())
}

/// The cause, and the advice.
fn why_time_is_wrong(snapshot: &Snapshot, error: &ProvedError, is_by_rtc: bool) -> [String; 2] {
    let (true_time, facts, offset) = (&snapshot.true_time, &snapshot.host.facts, error.claim.bounds);
    let confirm = if is_by_rtc { "Confirm it with `clockscope check --ntp SERVER`. " } else { "" };
    let usual = format!("{confirm}{} {}", daemons::check(facts), daemons::step(facts));
    let step = true_time.wall_steps;
    let limit = LARGEST_TIME_ERROR as f64;
    if step.abs() > limit && offset.shifted(-step).least_size() <= limit {
        let right_before =
            format!("The error equals the step of {} that was seen in this run", show::time(step.abs()));
        return match daemons::guest_tools(facts) {
            Some(tools) => [
                format!(
                    "{right_before}. In a guest, {} may set the clock from a host that is wrong.",
                    tools.name
                ),
                format!("Put the host's clock right, or {}. {}", tools.turn_off, daemons::step(facts)),
            ],
            None => [
                format!("{right_before}: a program, a user or a daemon with a wrong server set the clock."),
                format!("Look in the journal for what set it. {usual}"),
            ],
        };
    }
    let cause = match facts.time_daemons[..] {
        _ if true_time.monotonic.is_some_and(|rate| rate.standing == Standing::Wrong) => {
            "The clocks run at a wrong rate, and nothing keeps wall time right.".into()
        }
        _ if facts.virtual_machine && offset.high < -(SECOND as f64) => {
            let other = if is_by_rtc { "the host's clock, which the RTC shows, is wrong" } else { "no time daemon keeps it right" };
            format!("The host slept, or the guest was paused or restored from a snapshot, and wall time stood still meanwhile. Or else {other}.")
        }
        _ if !error.is_firm => EITHER_SIDE.into(),
        [] => "No time daemon was seen. If one runs, it cannot reach its servers, or it is still slewing a large error out.".into(),
        _ => format!("Wall time is kept by {}, which may lack a server, follow a wrong one, or still be slewing a large error out.", daemons::names(facts)),
    };
    [cause, usual]
}

/// `gap` is how far apart the two are, and `said` what one of them says of this machine.
fn conflict(
    true_time: &TrueTime,
    conflict: Conflict,
    gap: String,
    said: impl Fn(&WitnessEstimate) -> Option<String>,
    other_cause: &str,
) -> Words {
    let mut both = [conflict.lower, conflict.higher].map(|claim| true_time.witness_of(claim));
    tiny_sort::stable::sort_by_key(&mut both, |one| !one.is_outvoted());
    let [first, second] = both.map(witnesses::name);
    let each = both.map(|one| format!("By {}, {}.", witnesses::name(one), said(one).unwrap_or_default()));
    let (cause, advice) = match both.map(WitnessEstimate::is_outvoted) {
        [true, false] => (
            format!("The fault is likely with {first}, which is outweighed and is not counted."),
            format!("Keep time daemons from following {first} until it is mended."),
        ),
        [true, true] => (
            "Both are outweighed, and neither is counted.".into(),
            "Keep time daemons from following either.".into(),
        ),
        _ => (
            "One of them is wrong, and nothing tells which.".into(),
            "Name one more server with --ntp, to settle it.".into(),
        ),
    };
    Words::new(format!("Two witnesses disagree by {gap} or more: {first} and {second}."))
        .evidence(each.join(" "))
        .cause(format!("{cause} {other_cause}").trim_end())
        .advice(advice)
}

pub fn rates_conflict(true_time: &TrueTime, found: Conflict) -> Words {
    let is_card = |claim: Claim| {
        let witness = true_time.witness_of(claim);
        witness.id.kind == WitnessKind::Ptp && witness.offset.is_none()
    };
    let card = if is_card(found.lower) || is_card(found.higher) {
        "That PTP clock is a network card's, and some drivers give theirs a wrong frequency."
    } else {
        ""
    };
    let said =
        |one: &WitnessEstimate| Some(format!("the error of MONOTONIC_RAW is {}", rate_range(one.rate?)));
    conflict(true_time, found, format!("{} ppm", show::grouped(found.gap() as i64)), said, card)
        .figure("apart_ppm", found.gap().floor())
}

pub fn times_conflict(true_time: &TrueTime, found: Conflict) -> Words {
    let smear = if SMEARS.contains(&found.gap()) {
        "Around a leap second, a server that smears it is up to this far from one that does not; never mix the two kinds."
    } else {
        ""
    };
    let said = |one: &WitnessEstimate| Some(format!("wall time is {}", offset_range(one.offset?)));
    conflict(true_time, found, show::at_least(found.gap()), said, smear)
        .figure("apart_ns", found.gap().floor())
}
