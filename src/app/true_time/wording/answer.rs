//! The detail of the answer `true-time`.

use super::witnesses::{self, by, offset_range, pace, per_day};
use crate::app::base::id::FindingId;
use crate::app::base::show;
use crate::app::run::snapshot::Snapshot;
use crate::app::true_time::findings::estimate::Remark;
use crate::app::true_time::findings::monotonic::{MonotonicRate, Standing};
use crate::app::true_time::findings::{Doubt, TrueTime};
use crate::app::true_time::observation::WitnessKind;
use crate::counter::units::SECOND;

/// A run is advised to be long enough to narrow the rate to this width.
const ADVISED_WIDTH_PPM: f64 = 500.0;
const SHORTEST_ADVISED_SECONDS: f64 = 10.0;

pub fn answer(snapshot: &Snapshot) -> String {
    let true_time = &snapshot.true_time;
    let offset = true_time.offset.claim().map(|claim| {
        let tense = if true_time.witness_of(claim).offset == Some(claim.bounds) { "is" } else { "was" };
        format!("wall time {tense} {} {}", offset_range(claim.bounds), by(true_time, claim))
    });
    let rate = true_time.monotonic.map(|found| rate(true_time, found));
    let known = [rate, offset].into_iter().flatten().collect::<Vec<_>>().join("; ");
    let to_settle = || format!("to settle it, run `{}`", settling_command(snapshot));
    let has_conflict = true_time.findings.iter().any(|finding| finding.id() == FindingId::WitnessesDisagree);
    let is_tie = has_conflict && !true_time.witnesses.iter().any(|one| one.is_outvoted());
    match (true_time.yes(), true_time.doubt) {
        (Some(true), _) if true_time.offset.best.is_none() => {
            format!("{known}; add --ntp SERVER for the time of day.")
        }
        (Some(_), _) => format!("{known}."),
        (None, _) if is_tie => {
            "the witnesses contradict each other; to settle it, name one more server with --ntp.".into()
        }
        (None, _) if known.is_empty() => match set_aside(true_time) {
            Some(why) => format!("{why}; {}.", to_settle()),
            None => format!("no witness has measured them; run `{}`.", settling_command(snapshot)),
        },
        (None, Some(Doubt::FaultyCounter)) => {
            format!(
                "{known}, but the clocks are made from a faulty counter, so that may not hold for the whole run."
            )
        }
        (None, Some(Doubt::LatestReadings)) => {
            format!("{known}, but not all its readings fit that; {}.", to_settle())
        }
        (None, Some(Doubt::Steered)) => {
            format!(
                "{known}, but MONOTONIC was slewed or stepped in this run; check again when it has settled."
            )
        }
        (None, None) => format!("{known}; {}.", to_settle()),
    }
}

fn rate(true_time: &TrueTime, found: MonotonicRate) -> String {
    let by = by(true_time, found.present);
    let size = match (found.standing, true_time.rate.bounds) {
        (Standing::Wrong, raw) => {
            // A step in one of the last windows leaves the slew unknown.
            let rate = if found.slew.contains(0.0) { raw } else { None };
            let [how_fast, a_day] = pace(rate.unwrap_or(found.present.bounds));
            return format!("they run {how_fast} {by}, and {a_day}");
        }
        (Standing::Passing, Some(raw)) if true_time.rate.error.is_none() => {
            return format!(
                "MONOTONIC_RAW is within ±{} ppm {by}",
                show::grouped(raw.largest_size().ceil() as i64)
            );
        }
        (Standing::Passing, _) => found.present.bounds.largest_size(),
        _ => found.throughout.largest_size(),
    };
    if !size.is_finite() {
        return format!("the rate is only known to be {} {by}", witnesses::rate_range(found.throughout));
    }
    format!(
        "{} {}within ±{} ppm ({} a day) {by}",
        if true_time.rate.error.is_some() {
            "with the daemon's correction, the rate is"
        } else {
            "the rate is"
        },
        if found.standing == Standing::Unknown && true_time.doubt != Some(Doubt::LatestReadings) {
            "only known to be "
        } else {
            ""
        },
        show::grouped(size.ceil() as i64),
        show::bound(per_day(size)),
    )
}

/// Why a witness that answered was not believed.
fn set_aside(true_time: &TrueTime) -> Option<String> {
    true_time.witnesses.iter().find_map(|one| {
        let why = one.remarks.iter().find_map(|remark| match remark {
            Remark::FreeRunning => Some("follows only its own clock"),
            Remark::Erratic | Remark::Unsteady => Some("is unsteady"),
            Remark::Unconfirmed => Some("disagrees with them, but may be the one that is wrong"),
            _ => None,
        })?;
        Some(format!("{} {why}", witnesses::name(one)))
    })
}

fn settling_command(snapshot: &Snapshot) -> String {
    let true_time = &snapshot.true_time;
    let usable = || {
        true_time.witnesses.iter().filter(|one| {
            one.is_measured()
                && one.is_answering()
                && one.is_steady()
                && !one.is_outvoted()
                && !one.remarks.contains(&Remark::Unconfirmed)
        })
    };
    let server =
        usable().find(|one| one.id.kind == WitnessKind::Ntp && snapshot.provenance.scenario.is_none());
    let has_local_clock = usable().any(|one| matches!(one.id.kind, WitnessKind::Rtc | WitnessKind::Ptp))
        && !true_time.rate.is_within;
    // An interval narrows in proportion to the time over which it is measured.
    let so_far = (snapshot.now - snapshot.since) as f64 / SECOND as f64;
    let needed = true_time.rate.best.map_or(0.0, |best| so_far * best.bounds.width() / ADVISED_WIDTH_PPM);
    let is_rtc_untried = usable().any(|one| one.id.kind == WitnessKind::Rtc && one.rate.is_none());
    let seconds = if is_rtc_untried { 0.0 } else { needed }.max(2.0 * so_far).max(SHORTEST_ADVISED_SECONDS);
    let duration = format!("--duration {}s", (seconds / 10.0).ceil() * 10.0);
    match server {
        Some(server) => format!("clockscope check --ntp {} {duration}", server.id.address),
        None if has_local_clock => format!("clockscope check {duration}"),
        None => "clockscope check --ntp SERVER".into(),
    }
}
