//! One witness's bounds on the rate and the offset, and how far it can be trusted.

use crate::app::kernel_log::evidence::FrequencySource as LogSource;
use crate::app::true_time::evidence::rate::Steadiness;
use crate::app::true_time::evidence::{RatePoint, WitnessEvidence, fit};
use crate::app::true_time::observation::{Failure, Timescale, WitnessId, WitnessKind};
use crate::counter::interval::RealInterval;
use crate::counter::units::{MILLISECOND, MINUTE, Nanos, SECOND};

/// A PTP clock that is this close to a whole number of seconds from wall time is tied to it.
const IN_STEP: Nanos = MILLISECOND;
/// More than TAI is ahead of UTC.
const LARGEST_TIMESCALE_OFFSET: Nanos = MINUTE;

/// In rising order of weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    /// It may come from the system clock, or it follows nothing. It counts for nothing.
    None,
    /// A figure that was not measured in this run. It can show the clocks to be wrong, but not to be right.
    Reported,
    /// A network card's clock that nobody named. Some are far off, so it accuses only together with another witness.
    Unasked,
    /// Another clock of this machine, or a server that has been unsteady. When the two differ, either may be wrong.
    Local,
    /// It follows UTC, and states its own error.
    Traceable,
}

/// Where the kernel's evidence comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KernelSource {
    /// The correction that a time daemon has the kernel make.
    Correction {
        is_at_limit: bool,
    },
    Log(LogSource),
    CrystalRatio,
}

/// What the user should know about a witness.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Remark {
    /// It has neither answered nor failed yet.
    NoReplyYet,
    /// It has never answered, or no longer does.
    Failing {
        failure: Failure,
        replies: u64,
    },
    /// It answers, but not always.
    Unreliable {
        failure: Failure,
        failures: u64,
        requests: u64,
    },
    /// It answers, but has not been followed for long enough to give a rate.
    TooBrief,
    /// Its quickest reply was uncertain by this many nanoseconds.
    Slow {
        nanos: f64,
    },
    Stepped {
        nanos: f64,
    },
    Erratic,
    /// A server that has strayed further than the error that it states.
    Unsteady,
    /// A PTP clock that is steered from wall time, or steers it.
    InStepWithWallTime,
    /// A server that has no source but its own clock.
    FreeRunning,
    HypervisorsTime,
    HypervisorsSamples,
    /// An RTC that wall time is this many nanoseconds ahead of, where the RTC is the likelier to be wrong.
    OtherTimeOfDay {
        nanos: f64,
    },
    /// It was found unasked, and nothing confirms the error that it shows.
    Unconfirmed,
    /// Better witnesses, or more of them, contradict it.
    Outvoted,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WitnessEstimate {
    pub id: WitnessId,
    pub trust: Trust,
    /// It was found unasked and has never replied, so nobody misses it.
    pub is_absent: bool,
    pub kernel_source: Option<KernelSource>,
    /// How much faster than true time MONOTONIC_RAW runs, in ppm. Only the kernel's can have an infinite end.
    pub rate: Option<RealInterval>,
    /// How far wall time is ahead, in nanoseconds.
    pub offset: Option<RealInterval>,
    /// The offset, at any time in the run, that proves the largest error.
    pub worst_offset: Option<RealInterval>,
    /// How the rate has closed in, ending with the present one.
    pub history: Vec<RatePoint>,
    pub remarks: Vec<Remark>,
}

impl WitnessEstimate {
    /// `age` is the time since the evidence began. A witness that has jumped was wrong on one side of the jump, and
    /// nothing tells which, so the jump counts as its error, unless `is_jump_shared` with another witness.
    pub fn of(id: &WitnessId, evidence: &WitnessEvidence, age: Nanos, is_jump_shared: bool) -> Self {
        let remarks = remarks(id.kind, evidence);
        let trust = match id.kind {
            _ if remarks.contains(&Remark::InStepWithWallTime) => Trust::None,
            _ if evidence.is_failing && evidence.last_failure == Some(Failure::OwnClock) => Trust::None,
            _ if remarks.contains(&Remark::FreeRunning) => Trust::None,
            _ if evidence.line.slack > 0 => Trust::Local,
            WitnessKind::Ptp if !evidence.is_named && evidence.offset().is_none() => Trust::Unasked,
            WitnessKind::Ntp | WitnessKind::Chrony => Trust::Traceable,
            WitnessKind::Ptp | WitnessKind::Rtc => Trust::Local,
            WitnessKind::Kernel => Trust::Reported,
        };
        let (rate, is_erratic) = (evidence.rate(), remarks.contains(&Remark::Erratic));
        let present = rate.map(|rate| RatePoint { after: age, rate });
        let own_error =
            if is_jump_shared { 0.0 } else { evidence.line.largest_jump.max(evidence.line.slack as f64) };
        // An RTC may keep local time, so its time of day is judged apart.
        let tells_time = !is_erratic && id.kind != WitnessKind::Rtc;
        let [offset, worst_offset] = [evidence.offset(), evidence.worst_offset()]
            .map(|offset| if tells_time { Some(offset?.widened(own_error)) } else { None });
        Self {
            id: id.clone(),
            trust,
            is_absent: !evidence.is_named
                && !evidence.has_replied
                && evidence.last_failure.is_none_or(is_out_of_reach),
            kernel_source: None,
            rate,
            offset,
            worst_offset: worst_offset.filter(|worst| worst.least_size() > 0.0).or(offset),
            history: evidence.history.iter().copied().chain(present).collect(),
            remarks,
        }
    }

    pub fn is_independent(&self) -> bool {
        self.trust != Trust::None
    }

    /// Whether it is a clock that was read in this run, and counts.
    pub fn is_measured(&self) -> bool {
        self.trust >= Trust::Unasked
    }

    /// Whether it has kept to one rate against MONOTONIC_RAW. Otherwise it cannot vouch for the clocks.
    pub fn is_steady(&self) -> bool {
        !self.remarks.iter().any(|remark| matches!(remark, Remark::Erratic | Remark::Unsteady))
    }

    pub fn is_outvoted(&self) -> bool {
        self.remarks.contains(&Remark::Outvoted)
    }

    /// Whether it has answered, and can be expected to go on.
    pub fn is_answering(&self) -> bool {
        !self
            .remarks
            .iter()
            .any(|remark| matches!(remark, Remark::NoReplyYet | Remark::Failing { .. } | Remark::Erratic))
    }
}

fn is_out_of_reach(failure: Failure) -> bool {
    matches!(failure, Failure::Silent | Failure::Refused | Failure::Denied | Failure::System(_))
}

/// A reading that is less certain than this cannot bound the rate usefully within a few seconds.
const SLOW_READING: Nanos = 2 * MILLISECOND;

fn remarks(kind: WitnessKind, evidence: &WitnessEvidence) -> Vec<Remark> {
    let &WitnessEvidence { replies, failures, .. } = evidence;
    let delivery = match evidence.last_failure {
        Some(failure) if evidence.is_failing => Some(Remark::Failing { failure, replies }),
        // Its seconds are only long, by clocks that run fast.
        Some(Failure::Stopped) => None,
        Some(failure) => Some(Remark::Unreliable { failure, failures, requests: replies + failures }),
        None => (replies == 0).then_some(Remark::NoReplyYet),
    };
    let steadiness = match evidence.line.steadiness {
        Steadiness::Erratic => Some(Remark::Erratic),
        Steadiness::Stepped if evidence.line.slack > 0 => Some(Remark::Unsteady),
        Steadiness::Stepped => Some(Remark::Stepped { nanos: evidence.line.largest_jump }),
        Steadiness::Steady => {
            (replies > 0 && !evidence.is_failing && evidence.rate().is_none()).then_some(Remark::TooBrief)
        }
    };
    // Until its ticks have been found, an RTC is uncertain by its whole second.
    let has_been_timed =
        kind != WitnessKind::Rtc || evidence.least_uncertainty.is_some_and(|nanos| nanos < SECOND as f64);
    let slowness = evidence.least_uncertainty.filter(|&nanos| has_been_timed && nanos > SLOW_READING as f64);
    let source = evidence.last_reading.and_then(|reading| match reading.timescale {
        Timescale::Utc { free_running, .. } => free_running.then_some(Remark::FreeRunning),
        Timescale::Hypervisor | Timescale::HypervisorUtcOrTai => Some(Remark::HypervisorsTime),
        Timescale::HypervisorSamples => Some(Remark::HypervisorsSamples),
        Timescale::Unknown => (kind == WitnessKind::Ptp && is_in_step(fit::lead_over(&reading)))
            .then_some(Remark::InStepWithWallTime),
    });
    [delivery, steadiness, slowness.map(|nanos| Remark::Slow { nanos }), source]
        .into_iter()
        .flatten()
        .collect()
}

fn is_in_step(lead: RealInterval) -> bool {
    let whole_seconds = (lead.middle() / SECOND as f64).round() * SECOND as f64;
    whole_seconds.abs() <= LARGEST_TIMESCALE_OFFSET as f64
        && lead.shifted(-whole_seconds).least_size() <= IN_STEP as f64
}
