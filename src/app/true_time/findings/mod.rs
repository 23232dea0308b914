//! Whether the system clocks keep true time, by the word of clocks that do not come from the counter.

pub mod consensus;
pub mod estimate;
pub mod kernel;
pub mod waiting;

use self::consensus::{Claim, Consensus, LARGEST_RATE_ERROR_PPM, LARGEST_TIME_ERROR, ProvedError};
use self::estimate::{KernelSource, Remark, Trust, WitnessEstimate};
use super::observation::WitnessKind;
use crate::app::base::id::{FindingId, Severity};
use crate::app::run::evidence::Evidence;
use crate::app::run::limits::{Figure, Limit, LimitFinding};
use crate::app::run::measured::Measured;
use crate::counter::interval::RealInterval;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::Nanos;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TrueTime {
    pub witnesses: Vec<WitnessEstimate>,
    pub rate: Consensus,
    pub offset: Consensus,
    /// The counter's frequency in true seconds.
    pub frequency: Option<TrueFrequency>,
    pub findings: Vec<TrueTimeFinding>,
    pub doubt: Option<Doubt>,
    /// Whether a few more seconds could settle something that is in doubt.
    pub is_worth_waiting: bool,
}

/// Why a rate that a witness has bounded may not hold for the whole run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// The system clocks are made from a counter that stepped, stuck or changed its rate.
    FaultyCounter,
    /// The witness's latest readings do not fit that rate, and either side may have changed.
    LatestReadings,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TrueFrequency {
    pub witness: WitnessKind,
    pub hz: f64,
    pub error_ppb: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TrueTimeFinding {
    WrongRate(ProvedError),
    WrongTime(ProvedError),
    /// The user's limit for the error of wall time was exceeded, or cannot be judged. With the claim that says so.
    Limit(LimitFinding, Option<Claim>),
    /// The witness that was to be the calibration's reference gave no rate.
    NoReference(WitnessKind),
}

impl TrueTimeFinding {
    pub fn id(&self) -> FindingId {
        match self {
            Self::WrongRate(_) => FindingId::WrongRate,
            Self::WrongTime(_) => FindingId::WrongTime,
            Self::Limit(finding, _) => finding.id(),
            Self::NoReference(_) => FindingId::TooLittleEvidence,
        }
    }

    pub fn severity(&self) -> Severity {
        match self {
            Self::WrongRate(ProvedError { is_firm: true, .. }) => Severity::Fail,
            _ => self.id().severity(),
        }
    }
}

impl TrueTime {
    /// `has_unsteady_counter` says whether some counter was found not to keep to one rate.
    pub fn of(evidence: &Evidence, measured: &Measured, has_unsteady_counter: bool) -> Self {
        if !measured.settings.asks_witnesses() {
            return Self::default();
        }
        let age = measured.now - measured.since;
        let asked = evidence.witnesses.by_id.iter();
        let mut witnesses: Vec<_> =
            asked.map(|(id, evidence)| WitnessEstimate::of(id, evidence, age)).collect();
        let has_heard_chronyd =
            witnesses.iter().any(|one| one.id.kind == WitnessKind::Chrony && one.rate.is_some());
        witnesses.extend(kernel::estimate(measured, has_heard_chronyd));

        let rate = Consensus::of(&witnesses, |one| one.rate, LARGEST_RATE_ERROR_PPM);
        let offset = Consensus::of(&witnesses, |one| one.worst_offset, LARGEST_TIME_ERROR as f64);
        for (index, estimate) in witnesses.iter_mut().enumerate() {
            if rate.outvoted.contains(&index) || offset.outvoted.contains(&index) {
                estimate.remarks.push(Remark::Outvoted);
            }
        }
        let frequency = true_frequency(measured, &witnesses, &rate);
        let limit =
            measured.settings.limits.max_time_error.and_then(|allowed| time_error_limit(&witnesses, allowed));
        let wants_closer_offset = limit.as_ref().is_some_and(|finding| finding.id() != FindingId::OverLimit);
        let is_worth_waiting =
            waiting::could_settle_more(evidence, measured, &witnesses, &rate, wants_closer_offset);
        let is_from_log = |error: &ProvedError| {
            matches!(witnesses[error.claim.witness].kernel_source, Some(KernelSource::Log(_)))
        };
        let findings = [
            // What the log alone shows is a finding of the log's.
            rate.error.clone().filter(|error| !is_from_log(error)).map(TrueTimeFinding::WrongRate),
            offset.error.clone().map(TrueTimeFinding::WrongTime),
            limit,
            measured
                .settings
                .calibration_witness
                .filter(|_| frequency.is_none())
                .map(TrueTimeFinding::NoReference),
        ];
        let findings = findings.into_iter().flatten().collect();
        let is_erratic = |claim: Claim| witnesses[claim.witness].remarks.contains(&Remark::Erratic);
        let doubt = match has_unsteady_counter && measured.is_clock_made_from_counter() {
            true => Some(Doubt::FaultyCounter),
            false => rate.best.is_some_and(is_erratic).then_some(Doubt::LatestReadings),
        };
        Self { witnesses, rate, offset, frequency, findings, doubt, is_worth_waiting }
    }

    /// Do the clocks keep true time? A right time of day is not enough for a yes: it may have been set a moment ago.
    pub fn yes(&self) -> Option<bool> {
        let is_over_limit = self.findings.iter().any(|finding| finding.id() == FindingId::OverLimit);
        if self.rate.error.is_some() || self.offset.error.is_some() || is_over_limit {
            return Some(false);
        }
        let may_be_wrong_time = self.offset.best.is_some() && !self.offset.is_within;
        (self.rate.is_within && !may_be_wrong_time && self.doubt.is_none()).then_some(true)
    }

    pub fn witness_of(&self, claim: Claim) -> &WitnessEstimate {
        &self.witnesses[claim.witness]
    }
}

/// Only a witness that states its own error can show that wall time keeps a limit, or fail a machine for exceeding it.
fn time_error_limit(witnesses: &[WitnessEstimate], allowed: Nanos) -> Option<TrueTimeFinding> {
    let offset = |one: &WitnessEstimate| one.worst_offset.filter(|_| one.trust == Trust::Traceable);
    let consensus = Consensus::of(witnesses, offset, allowed as f64);
    let is_proved = consensus.error.as_ref().is_some_and(|error| error.is_firm);
    let found = consensus.claim().map(|Claim { bounds, .. }| Figure {
        at_least: if is_proved || consensus.error.is_none() { bounds.least_size() } else { 0.0 },
        at_most: bounds.largest_size(),
    });
    let finding = LimitFinding { limit: Limit::TimeError, allowed, found };
    (!consensus.is_within).then_some(TrueTimeFinding::Limit(finding, consensus.claim()))
}

/// By the witness that was asked for, or else by the one on which the consensus rests.
fn true_frequency(
    measured: &Measured,
    witnesses: &[WitnessEstimate],
    consensus: &Consensus,
) -> Option<TrueFrequency> {
    let width = |one: &WitnessEstimate| one.rate.map_or(f64::INFINITY, RealInterval::width);
    let witness = match measured.settings.calibration_witness {
        Some(kind) => {
            let is_usable =
                |one: &&WitnessEstimate| one.is_independent() && !one.remarks.contains(&Remark::Outvoted);
            let of_kind = witnesses.iter().filter(|one| one.id.kind == kind).filter(is_usable);
            of_kind.min_by(|a, b| width(a).total_cmp(&width(b)))?
        }
        None => &witnesses[consensus.claim()?.witness],
    };
    let rate = witness.rate.filter(|rate| rate.is_finite())?;
    let by_raw =
        measured.calibration().filter(|found| found.reference == SystemClock::MonotonicRaw)?.estimate;
    let factor = 1.0 + rate.middle() / 1e6;
    let error_ppb = rate.width() / 2.0 * 1e3 / factor + by_raw.error_ppb;
    Some(TrueFrequency { witness: witness.id.kind, hz: by_raw.hz * factor, error_ppb })
}
