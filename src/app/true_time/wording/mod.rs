//! Whether the clocks keep true time: the answer and the findings, in words.

mod answer;
mod findings;
pub mod witnesses;

pub use self::answer::answer;
use self::witnesses::{by, offset_range};
use super::findings::consensus::Claim;
use super::findings::estimate::WitnessEstimate;
use super::findings::{TrueTime, TrueTimeFinding};
use super::observation::WitnessKind;
use crate::app::base::show;
use crate::app::base::words::Words;
use crate::app::host::wording::daemons;
use crate::app::run::snapshot::Snapshot;
use crate::app::run::wording::limits;
use crate::counter::calibration::Estimate;

pub fn words(snapshot: &Snapshot, finding: &TrueTimeFinding) -> Words {
    match finding {
        TrueTimeFinding::WrongRate(error) => findings::wrong_rate(snapshot, error),
        TrueTimeFinding::CorrectedRate(error) => findings::corrected_rate(snapshot, error),
        TrueTimeFinding::SlewedRate(rate) => findings::slewed_rate(snapshot, rate),
        TrueTimeFinding::RatesConflict(conflict) => findings::rates_conflict(&snapshot.true_time, *conflict),
        TrueTimeFinding::TimesConflict(conflict) => findings::times_conflict(&snapshot.true_time, *conflict),
        TrueTimeFinding::WrongTime(error) => findings::wrong_time(snapshot, error),
        TrueTimeFinding::Limit(finding, claim) => {
            let words = limits::words(finding).evidence(time_of_day(&snapshot.true_time, *claim));
            if finding.is_over() { words.advice(daemons::check(&snapshot.host.facts)) } else { words }
        }
        TrueTimeFinding::NoReference(kind) => no_reference(&snapshot.true_time, *kind),
    }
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
        None if true_time.offset.conflict.is_some() => "The witnesses contradict each other.".into(),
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
        _ => "The clocksource is not a known one, so this may be only the kernel's figure.".into(),
    };
    let others = snapshot.frequencies().into_iter().skip(1).filter_map(|figure| {
        Some(format!(" {}: {}.", figure.source, show::signed_rate(figure.ppm_above_measured?)))
    });
    others.fold(reference, |words, other| words + &other)
}
