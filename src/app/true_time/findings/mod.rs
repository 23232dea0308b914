//! Whether the system clocks keep true time, by the word of clocks that do not come from the counter.

pub mod consensus;
pub mod estimate;
pub mod kernel;
pub mod monotonic;
pub mod rtc;
pub mod waiting;

use self::consensus::{Claim, Conflict, Consensus, LARGEST_RATE_ERROR_PPM, LARGEST_TIME_ERROR, ProvedError};
use self::estimate::{KernelSource, Remark, Trust, WitnessEstimate};
use self::monotonic::{MonotonicRate, Standing};
use super::evidence::Witnesses;
use super::observation::WitnessKind;
use crate::app::base::id::{FindingId, Severity};
use crate::app::run::evidence::Evidence;
use crate::app::run::limits::{Figure, Limit, LimitFinding};
use crate::app::run::measured::Measured;
use crate::counter::interval::RealInterval;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::Nanos;

/// What the rate is taken to be within while no witness bounds it: the most that a time daemon corrects.
const UNMEASURED_RATE_PPM: f64 = 100_000.0;
/// Two witnesses saw the same jump if its sizes are within this share of each other.
const SAME_JUMP: f64 = 0.05;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TrueTime {
    pub witnesses: Vec<WitnessEstimate>,
    /// On the rate of MONOTONIC_RAW.
    pub rate: Consensus,
    pub monotonic: Option<MonotonicRate>,
    pub offset: Consensus,
    /// The sum of the steps of wall time in this run, in nanoseconds.
    pub wall_steps: f64,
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
    /// MONOTONIC was slewed or stepped for part of the run.
    Steered,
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
    /// MONOTONIC_RAW runs at a wrong rate, and a time daemon makes up for it in the other clocks.
    CorrectedRate(ProvedError),
    /// MONOTONIC is slewed to a wrong rate.
    SlewedRate(MonotonicRate),
    WrongTime(ProvedError),
    RatesConflict(Conflict),
    TimesConflict(Conflict),
    /// The user's limit for the error of wall time was exceeded, or cannot be judged. With the claim that says so.
    Limit(LimitFinding, Option<Claim>),
    /// The witness that was to be the calibration's reference gave no rate.
    NoReference(WitnessKind),
}

impl TrueTimeFinding {
    pub fn id(&self) -> FindingId {
        match self {
            Self::WrongRate(_) | Self::CorrectedRate(_) | Self::SlewedRate(_) => FindingId::WrongRate,
            Self::RatesConflict(_) | Self::TimesConflict(_) => FindingId::WitnessesDisagree,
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
        let (steering, facts) = (&evidence.witnesses.steering, &measured.host.facts);
        let mut witnesses = estimates(&evidence.witnesses, measured);
        let rate = Consensus::of(&witnesses, |index| witnesses[index].rate, LARGEST_RATE_ERROR_PPM);
        let present = present_offsets(&witnesses, &evidence.witnesses, measured.now, &rate);
        for (index, estimate) in witnesses.iter_mut().enumerate() {
            if rate.outvoted.contains(&index) || present.outvoted.contains(&index) {
                estimate.remarks.push(Remark::Outvoted);
            } else if rate.unconfirmed.contains(&index) {
                estimate.remarks.push(Remark::Unconfirmed);
            }
        }
        // A witness that is outvoted on the one question is not heard on the other.
        let counted = |index: usize| (!witnesses[index].is_outvoted()).then(|| &witnesses[index]);
        let offset =
            Consensus::of(&witnesses, |index| counted(index)?.worst_offset, LARGEST_TIME_ERROR as f64);
        let heard =
            |index: usize| if present.outvoted.contains(&index) { None } else { witnesses[index].rate };
        let rate =
            Consensus { conflict: rate.conflict, ..Consensus::of(&witnesses, heard, LARGEST_RATE_ERROR_PPM) };
        let correction_ppm = facts.ntp.map_or(0.0, |ntp| ntp.correction_ppm);
        let monotonic = MonotonicRate::of(&rate, &witnesses, steering, correction_ppm);

        let doubt = match monotonic {
            _ if has_unsteady_counter && measured.is_clock_made_from_counter() => Some(Doubt::FaultyCounter),
            Some(found) if !witnesses[found.present.witness].is_steady() => Some(Doubt::LatestReadings),
            Some(found) if found.standing == Standing::Passing => Some(Doubt::Steered),
            _ => None,
        };
        // Witnesses that were asked at different times differ about a rate that has changed, and none is wrong.
        let rates_conflict = if doubt == Some(Doubt::FaultyCounter) { None } else { rate.conflict };
        // Rates that differ soon make times that differ a little.
        let times_conflict = present
            .conflict
            .filter(|times| rates_conflict.is_none() || times.gap() > LARGEST_TIME_ERROR as f64);
        let frequency = true_frequency(measured, &witnesses, &rate);
        let limit =
            measured.settings.limits.max_time_error.and_then(|allowed| time_error_limit(&witnesses, allowed));
        let wants_closer_offset = limit.as_ref().is_some_and(|finding| finding.id() != FindingId::OverLimit);
        let is_worth_waiting =
            waiting::could_settle_more(evidence, measured, &witnesses, &rate, wants_closer_offset);
        let missing_reference =
            if frequency.is_none() { measured.settings.calibration_witness } else { None };
        let findings = [
            monotonic.and_then(|monotonic| rate_finding(&witnesses, &rate, monotonic)),
            offset.error.clone().map(TrueTimeFinding::WrongTime),
            rates_conflict.map(TrueTimeFinding::RatesConflict),
            times_conflict.map(TrueTimeFinding::TimesConflict),
            limit,
            missing_reference.map(TrueTimeFinding::NoReference),
        ];
        let (findings, wall_steps) = (findings.into_iter().flatten().collect(), steering.wall_steps);
        Self { witnesses, rate, monotonic, offset, wall_steps, frequency, findings, doubt, is_worth_waiting }
    }

    /// Do MONOTONIC and wall time keep true time? A right time of day is not enough for a yes: it may have been set a
    /// moment ago.
    pub fn yes(&self) -> Option<bool> {
        let standing = self.monotonic.map(|found| found.standing);
        let is_over_limit = self.findings.iter().any(|finding| finding.id() == FindingId::OverLimit);
        if standing == Some(Standing::Wrong) || self.offset.error.is_some() || is_over_limit {
            return Some(false);
        }
        let may_be_wrong_time = self.offset.bounds.is_some() && !self.offset.is_within;
        (standing == Some(Standing::Right) && !may_be_wrong_time && self.doubt.is_none()).then_some(true)
    }

    pub fn witness_of(&self, claim: Claim) -> &WitnessEstimate {
        &self.witnesses[claim.witness]
    }
}

fn estimates(evidence: &Witnesses, measured: &Measured) -> Vec<WitnessEstimate> {
    let jumps = || evidence.by_id.values().map(|one| one.line.largest_jump);
    // When several witnesses jump alike, it is this machine that stood still or leapt.
    let is_shared = |jump: f64| jumps().filter(|other| (other - jump).abs() < SAME_JUMP * jump).count() > 1;
    let age = measured.now - measured.since;
    let mut witnesses: Vec<_> = (evidence.by_id.iter())
        .map(|(id, one)| {
            WitnessEstimate::of(id, one, age, one.line.slack == 0 && is_shared(one.line.largest_jump))
        })
        .collect();
    rtc::weigh_time_of_day(&mut witnesses, evidence, &measured.host.facts);
    let has_heard_chronyd =
        witnesses.iter().any(|one| one.id.kind == WitnessKind::Chrony && one.rate.is_some());
    witnesses.extend(kernel::estimate(measured, has_heard_chronyd));
    witnesses
}

/// The witnesses replied at different moments, so they can contradict each other only on what wall time is now.
fn present_offsets(
    witnesses: &[WitnessEstimate],
    evidence: &Witnesses,
    now: Nanos,
    rate: &Consensus,
) -> Consensus {
    let largest_ppm = rate.bounds.map_or(UNMEASURED_RATE_PPM, RealInterval::largest_size);
    let present = |index: usize| {
        let one = &witnesses[index];
        // A hypervisor states no error, so it is allowed that of any sound machine.
        let unstated = if one.id.kind == WitnessKind::Ptp { LARGEST_TIME_ERROR as f64 } else { 0.0 };
        let offset = one.offset?;
        Some(
            offset
                .widened(unstated + evidence.drift_since_offset(&evidence.by_id[&one.id], now, largest_ppm)),
        )
    };
    Consensus::of(witnesses, present, LARGEST_TIME_ERROR as f64)
}

/// What the log alone shows is a finding of the log's.
fn rate_finding(
    witnesses: &[WitnessEstimate],
    raw: &Consensus,
    monotonic: MonotonicRate,
) -> Option<TrueTimeFinding> {
    let is_from_log =
        matches!(witnesses[monotonic.present.witness].kernel_source, Some(KernelSource::Log(_)));
    match (raw.error.clone(), monotonic.standing) {
        _ if is_from_log => None,
        (Some(error), Standing::Wrong) => Some(TrueTimeFinding::WrongRate(error)),
        (Some(error), _) => Some(TrueTimeFinding::CorrectedRate(error)),
        (None, Standing::Wrong) => Some(TrueTimeFinding::SlewedRate(monotonic)),
        (None, _) => None,
    }
}

/// Only a witness that states its own error can show that wall time keeps a limit, or fail a machine for exceeding it.
fn time_error_limit(witnesses: &[WitnessEstimate], allowed: Nanos) -> Option<TrueTimeFinding> {
    let offset = |index: usize| {
        let one = &witnesses[index];
        if one.trust == Trust::Traceable && !one.is_outvoted() { one.worst_offset } else { None }
    };
    let consensus = Consensus::of(witnesses, offset, allowed as f64);
    let is_proved = consensus.error.as_ref().is_some_and(|error| error.is_firm);
    let found = consensus.bounds.map(|bounds| Figure {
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
            let is_usable = |one: &&WitnessEstimate| one.is_independent() && !one.is_outvoted();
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
