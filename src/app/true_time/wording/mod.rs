//! Whether the clocks keep true time: the answer and the findings, in words.

pub mod witnesses;

use self::witnesses::{ahead_or_behind, offset_range, per_day, rate_range};
use super::findings::consensus::{Claim, ProvedError};
use super::findings::estimate::{Remark, Trust, WitnessEstimate};
use super::findings::{Doubt, TrueTime, TrueTimeFinding};
use super::observation::WitnessKind;
use crate::app::base::show;
use crate::app::base::words::Words;
use crate::app::run::snapshot::Snapshot;
use crate::app::run::wording::limits;
use crate::counter::calibration::Estimate;
use crate::counter::clocksource::Clocksource;
use crate::counter::interval::RealInterval;
use crate::counter::units::SECOND;

/// A run is advised to be long enough to narrow the rate to this width.
const ADVISED_WIDTH_PPM: f64 = 500.0;
const SHORTEST_ADVISED_SECONDS: f64 = 10.0;

pub fn words(snapshot: &Snapshot, finding: &TrueTimeFinding) -> Words {
    match finding {
        TrueTimeFinding::WrongRate(error) => wrong_rate(snapshot, error),
        TrueTimeFinding::WrongTime(error) => wrong_time(&snapshot.true_time, error),
        TrueTimeFinding::Limit(finding, claim) => {
            limits::words(finding).evidence(time_of_day(&snapshot.true_time, *claim))
        }
        TrueTimeFinding::NoReference(kind) => no_reference(&snapshot.true_time, *kind),
    }
}

fn by(true_time: &TrueTime, claim: Claim) -> String {
    let estimate = true_time.witness_of(claim);
    let proviso = if estimate.remarks.contains(&Remark::FreeRunning) {
        ", which follows only its own clock"
    } else {
        ""
    };
    format!("by {}{proviso}", witnesses::name(estimate))
}

/// `4.06% fast`, and `gain 58.5 min a day`.
fn pace(rate: RealInterval) -> [String; 2] {
    let is_rough = !rate.is_finite() || rate.width() > rate.least_size();
    let (at_least, ppm) = if is_rough { ("at least ", rate.least_size()) } else { ("", rate.middle().abs()) };
    let (way, verb) = if rate.low > 0.0 { ("fast", "gain") } else { ("slow", "lose") };
    [
        format!("{at_least}{} {way}", show::rate(ppm)),
        format!("{verb} {at_least}{} a day", show::time(per_day(ppm))),
    ]
}

/// What each witness on either side says.
fn all_claims(true_time: &TrueTime, error: &ProvedError, range: fn(RealInterval) -> String) -> String {
    let said = |claim: &Claim| {
        format!("{} by {}", range(claim.bounds), witnesses::name(true_time.witness_of(*claim)))
    };
    let list = |claims: &mut dyn Iterator<Item = &Claim>| claims.map(said).collect::<Vec<_>>().join("; ");
    let beyond_limit = list(&mut [&error.claim].into_iter().chain(&error.confirmed_by));
    match list(&mut error.contradicted_by.iter()) {
        others if others.is_empty() => beyond_limit,
        others => format!("{beyond_limit}; but {others}"),
    }
}

fn wrong_rate(snapshot: &Snapshot, error: &ProvedError) -> Words {
    let (true_time, rate, facts) = (&snapshot.true_time, error.claim.bounds, &snapshot.host.facts);
    let [how_fast, a_day] = pace(rate);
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
    let dictated = facts.boot_parameters.iter().find(|word| word.starts_with("tsc_early_khz="));
    let remedy = match dictated {
        Some(parameter) => format!("Remove {parameter} from the boot parameters, or correct it."),
        None if facts.virtual_machine => {
            "Check the host's clock and the frequency that it gives this guest, then stop and start the guest.".into()
        }
        None if facts.clocksource == Some(Clocksource::Tsc) => {
            "Reboot, so that the kernel calibrates again. If the error stays, update the firmware and undo any overclocking.".into()
        }
        None => "Update the firmware, which states the clocksource's frequency, or choose another clocksource.".into(),
    };
    let (cause, first_step) = if error.is_firm {
        (format!("The calibration is wrong: {fault}"), "")
    } else {
        (
            format!(
                "Either side may be wrong, since no other witness settles it. If this one is right, {fault}"
            ),
            "Confirm it with `clockscope check --ntp SERVER --duration 10s`. ",
        )
    };
    Words::new(format!(
        "The system clocks run {how_fast}, {}: uncorrected, they {a_day}.",
        by(true_time, error.claim)
    ))
    .evidence(format!(
        "The error of MONOTONIC_RAW, with each witness's own error allowed for, is {}.",
        all_claims(true_time, error, rate_range)
    ))
    .cause(cause)
    .advice(format!(
        "{first_step}{remedy} Meanwhile chronyd can correct up to 10%; ntpd and timesyncd stop at 500 ppm."
    ))
    .figure("rate_low_ppm", rate.low.floor())
    .figure("rate_high_ppm", rate.high.ceil())
    .figure("error_s_per_day", (per_day(rate.middle()) / SECOND as f64).round())
}

fn wrong_time(true_time: &TrueTime, error: &ProvedError) -> Words {
    let Claim { bounds: offset, .. } = error.claim;
    let now = true_time.witness_of(error.claim).offset.filter(|now| *now != offset);
    let cause = if true_time.rate.error.is_some() {
        "The clocks run at a wrong rate, and nothing keeps wall time right."
    } else if error.is_firm {
        "No time daemon runs, or it cannot reach its servers, or it is still slewing a large error out."
    } else {
        "Either side may be wrong, since no other witness settles it."
    };
    let (tense, since) =
        now.map_or(("is", String::new()), |now| ("was", format!(" It is now {}.", offset_range(now))));
    Words::new(format!("Wall time {tense} {}, {}.", ahead_or_behind(offset), by(true_time, error.claim)))
        .evidence(format!("REALTIME {tense} {}.{since}", all_claims(true_time, error, offset_range)))
        .cause(cause)
        .advice("Check the time daemon with `chronyc tracking` or `timedatectl`. `chronyc makestep` sets the clock at once; stop what a jump would harm first.")
        .figure("offset_low_ns", offset.low.floor())
        .figure("offset_high_ns", offset.high.ceil())
}

/// Why each of these witnesses gave too little.
fn notes_on<'a>(witnesses: impl Iterator<Item = &'a WitnessEstimate>) -> String {
    let note =
        |one: &WitnessEstimate| Some(format!("As for {}: {}", witnesses::name(one), witnesses::note(one)?));
    witnesses.filter_map(note).collect::<Vec<_>>().join(" ")
}

/// What the witnesses that follow UTC say of wall time, or why they say nothing.
fn time_of_day(true_time: &TrueTime, claim: Option<Claim>) -> String {
    let servers = || {
        true_time.witnesses.iter().filter(|one| matches!(one.id.kind, WitnessKind::Ntp | WitnessKind::Chrony))
    };
    match claim {
        Some(claim) => format!("Wall time was {} {}.", offset_range(claim.bounds), by(true_time, claim)),
        None if servers().next().is_some() => notes_on(servers()),
        None => "No NTP server was named, and no chronyd was found.".into(),
    }
}

fn no_reference(true_time: &TrueTime, kind: WitnessKind) -> Words {
    let of_kind = || true_time.witnesses.iter().filter(|one| one.id.kind == kind);
    let words = Words::new(format!("The frequency could not be measured against {}.", kind.name()));
    if of_kind().next().is_some() {
        return words
            .evidence(notes_on(of_kind()))
            .cause("The witness gave no rate that can be used.")
            .advice("Measure for longer with --duration, or choose another --reference.");
    }
    words.evidence("This machine has no such witness.").advice(match kind {
        WitnessKind::Chrony => "Start chronyd, or say where it answers with --chrony.",
        WitnessKind::Ptp => "Load the driver (ptp_kvm in a KVM guest), or name a device with --ptp.",
        _ => "Choose another --reference, or name a server with --ntp.",
    })
}

/// The detail of the answer `true-time`.
pub fn answer(snapshot: &Snapshot) -> String {
    let true_time = &snapshot.true_time;
    let rate = true_time.rate.claim().map(|claim| match true_time.rate.error {
        Some(_) => format!(
            "they run {} {}, and {}",
            pace(claim.bounds)[0],
            by(true_time, claim),
            pace(claim.bounds)[1]
        ),
        None => format!(
            "the rate is {}within ±{} ppm ({} a day) {}",
            if true_time.rate.is_within { "" } else { "only known to be " },
            show::grouped(claim.bounds.largest_size().ceil() as i64),
            show::bound(per_day(claim.bounds.largest_size())),
            by(true_time, claim)
        ),
    });
    let offset = true_time.offset.claim().map(|claim| {
        let tense = if true_time.witness_of(claim).offset == Some(claim.bounds) { "is" } else { "was" };
        format!("wall time {tense} {} {}", offset_range(claim.bounds), by(true_time, claim))
    });
    let known = [rate, offset].into_iter().flatten().collect::<Vec<_>>().join("; ");
    match true_time.yes() {
        Some(true) if true_time.offset.best.is_none() => {
            format!("{known}; add --ntp SERVER for the time of day.")
        }
        Some(_) => format!("{known}."),
        None if known.is_empty() => {
            format!("no witness has measured them; run `{}`.", settling_command(snapshot))
        }
        None => match true_time.doubt {
            Some(Doubt::FaultyCounter) => {
                format!(
                    "{known}, but the clocks are made from a faulty counter, so that may not hold for the whole run."
                )
            }
            Some(Doubt::LatestReadings) => format!(
                "{known}, but the latest readings do not fit that; to settle it, run `{}`.",
                settling_command(snapshot)
            ),
            None => format!("{known}; to settle it, run `{}`.", settling_command(snapshot)),
        },
    }
}

fn settling_command(snapshot: &Snapshot) -> String {
    let true_time = &snapshot.true_time;
    let usable = || true_time.witnesses.iter().filter(|one| one.trust >= Trust::Local && one.is_answering());
    let server =
        usable().find(|one| one.id.kind == WitnessKind::Ntp && snapshot.provenance.scenario.is_none());
    let has_local_clock = usable().any(|one| one.trust == Trust::Local) && !true_time.rate.is_within;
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

/// What must follow a frequency that is shown to parts per billion.
pub fn whose_frequency(circular: Option<bool>) -> &'static str {
    match circular {
        Some(true) => "the kernel's figure",
        Some(false) => "by the kernel's clock",
        None => "perhaps the kernel's figure",
    }
}

pub fn headline_of_calibration(snapshot: &Snapshot, estimate: Estimate) -> String {
    let (hz, error_ppb, whose) = match snapshot.frequency_by_reference_witness() {
        Some(found) => (found.hz, found.error_ppb, format!("by {}", found.witness.name())),
        None => (estimate.hz, estimate.error_ppb, whose_frequency(snapshot.is_circular()).into()),
    };
    format!("The counter runs at {} ± {} ({whose}).", show::hertz(hz), show::rate(error_ppb / 1e3))
}

pub const NO_WITNESS: &str =
    "There is no witness: no RTC, no chronyd and no PTP clock. Name a time server with --ntp.";

/// The counter's frequency in true seconds, as a sentence.
pub fn true_frequency(snapshot: &Snapshot) -> Option<String> {
    let found = snapshot.true_time.frequency?;
    Some(format!(
        "The counter truly runs at {:.3} MHz ± {}.",
        found.hz / 1e6,
        show::rate(found.error_ppb / 1e3)
    ))
}

/// What the frequency was measured against, and how other figures for it compare.
pub fn reference(snapshot: &Snapshot) -> String {
    let reference = match (snapshot.host.is_circular(), &snapshot.host.facts.clocksource) {
        (Some(true), Some(name)) => {
            format!("Circular: under {name} this is the kernel's figure, not the true rate.")
        }
        (Some(false), Some(name)) => format!("The kernel's clock is {name}, which has its own error."),
        _ => "The clocksource is unknown, so this may be only the kernel's figure.".into(),
    };
    let others = snapshot.frequencies().into_iter().skip(1).filter_map(|figure| {
        Some(format!(" {}: {}.", figure.source, show::signed_rate(figure.ppm_above_measured?)))
    });
    others.fold(reference, |words, other| words + &other)
}
