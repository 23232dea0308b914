//! Weighs the witnesses against each other, on the rate or on the offset.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::estimate::{Trust, WitnessEstimate};
use crate::counter::interval::RealInterval;
use crate::counter::units::{Nanos, SECOND};

/// The most that NTP can correct, and 43 s a day. A sound crystal is within a tenth of it.
pub const LARGEST_RATE_ERROR_PPM: f64 = 500.0;
/// Beyond any working time daemon's error, and enough to misorder logs and break leases.
pub const LARGEST_TIME_ERROR: Nanos = SECOND;

/// One witness's interval for the quantity in question.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Claim {
    /// The witness's place in the list of estimates.
    pub witness: usize,
    pub bounds: RealInterval,
}

/// Proof that an error is beyond a limit.
#[derive(Clone, Debug, PartialEq)]
pub struct ProvedError {
    /// The claim of the best witness among those that prove it.
    pub claim: Claim,
    /// The other witnesses that prove the same.
    pub confirmed_by: Vec<Claim>,
    /// Those that contradict it, and weigh no more.
    pub contradicted_by: Vec<Claim>,
    /// Whether the fault is sure to be this machine's, and not the witness's.
    pub is_firm: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Consensus {
    pub error: Option<ProvedError>,
    /// Without a proved error, the narrowest claim of a witness that can confirm the clocks. It may reach beyond the limit.
    pub best: Option<Claim>,
    /// Whether `best` proves the error to be within the limit.
    pub is_within: bool,
    /// The witnesses whose proof of an error was set aside.
    pub outvoted: Vec<usize>,
}

/// One traceable witness outweighs any number of local clocks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Weight {
    traceable: usize,
    /// Clocks of one kind may share a crystal, so they count once.
    local_kinds: usize,
}

impl Consensus {
    /// `bounds` gives a witness's interval, and `limit` is the largest size of error that is sound.
    pub fn of(
        witnesses: &[WitnessEstimate],
        bounds: impl Fn(&WitnessEstimate) -> Option<RealInterval>,
        limit: f64,
    ) -> Self {
        let trust = |claim: &Claim| witnesses[claim.witness].trust;
        let kinds = |side: &mut dyn Iterator<Item = &Claim>| {
            side.map(|claim| witnesses[claim.witness].id.kind).collect::<BTreeSet<_>>().len()
        };
        let weight = |side: &[Claim]| Weight {
            traceable: side.iter().filter(|claim| trust(claim) == Trust::Traceable).count(),
            local_kinds: kinds(&mut side.iter().filter(|claim| trust(claim) == Trust::Local)),
        };
        let independent = witnesses.iter().enumerate().filter(|(_, estimate)| estimate.is_independent());
        let mut claims: Vec<Claim> = independent
            .filter_map(|(witness, estimate)| Some(Claim { witness, bounds: bounds(estimate)? }))
            .collect();
        claims.sort_by(|a, b| a.bounds.width().total_cmp(&b.bounds.width()));
        let (mut beyond_limit, mut others): (Vec<Claim>, Vec<Claim>) =
            claims.into_iter().partition(|claim| claim.bounds.least_size() > limit);
        beyond_limit.sort_by_key(|claim| Reverse(trust(claim)));
        others.retain(|claim| trust(claim) >= Trust::Local);

        let mut outvoted = Vec::new();
        for &claim in &beyond_limit {
            let agrees = |other: &Claim| other.bounds.overlaps(claim.bounds);
            let side: Vec<Claim> = beyond_limit.iter().copied().filter(agrees).collect();
            let contradicted_by: Vec<Claim> = others.iter().copied().filter(|other| !agrees(other)).collect();
            let (ours, theirs) = (weight(&side), weight(&contradicted_by));
            if theirs > ours {
                outvoted.push(claim.witness);
                continue;
            }
            let is_firm = ours.traceable > theirs.traceable || (ours > theirs && kinds(&mut side.iter()) > 1);
            let confirmed_by = side.into_iter().filter(|other| other.witness != claim.witness).collect();
            let error = Some(ProvedError { claim, confirmed_by, contradicted_by, is_firm });
            return Self { error, best: None, is_within: false, outvoted };
        }
        // A local clock cannot confirm the clocks against a traceable one.
        let is_outranked = |claim: &Claim| {
            others.iter().any(|other| trust(other) > trust(claim) && !other.bounds.overlaps(claim.bounds))
        };
        let is_within = |claim: &Claim| claim.bounds.largest_size() <= limit;
        let candidates = || others.iter().copied().filter(|claim| !is_outranked(claim));
        let best = candidates().find(is_within).or(candidates().next());
        Self { error: None, best, is_within: best.as_ref().is_some_and(is_within), outvoted }
    }

    /// The claim on which the consensus rests.
    pub fn claim(&self) -> Option<Claim> {
        self.error.as_ref().map(|error| error.claim).or(self.best)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::true_time::observation::WitnessId;
    use crate::app::true_time::observation::WitnessKind::{self, Chrony, Kernel, Ntp, Ptp, Rtc};

    /// Each witness gives its figure, in ppm, give or take 100.
    fn outcome(figures: &[(WitnessKind, i32)]) -> &'static str {
        let estimate = |&(kind, ppm): &(WitnessKind, i32)| WitnessEstimate {
            id: WitnessId { kind, address: String::new() },
            trust: match kind {
                Ntp | Chrony => Trust::Traceable,
                Rtc | Ptp => Trust::Local,
                Kernel => Trust::Reported,
            },
            kernel_source: None,
            rate: Some(RealInterval::around(ppm.into(), 100.0)),
            offset: None,
            worst_offset: None,
            history: Vec::new(),
            remarks: Vec::new(),
        };
        let witnesses: Vec<_> = figures.iter().map(estimate).collect();
        let consensus = Consensus::of(&witnesses, |estimate| estimate.rate, LARGEST_RATE_ERROR_PPM);
        match consensus.error {
            Some(ProvedError { is_firm: true, .. }) => "fail",
            Some(_) => "warn",
            None if consensus.is_within => "sound",
            None => "unknown",
        }
    }

    #[test]
    fn a_fail_needs_a_traceable_witness_or_two_kinds_of_witness() {
        for (figures, expected) in [
            (&[][..], "unknown"),
            (&[(Rtc, 0)], "sound"),
            (&[(Rtc, 550)], "unknown"),
            (&[(Rtc, -900)], "warn"),
            (&[(Kernel, 0)], "unknown"),
            (&[(Kernel, 900)], "warn"),
            (&[(Ptp, 900), (Ptp, 900)], "warn"),
            (&[(Rtc, 900), (Ptp, -900)], "warn"),
            (&[(Rtc, 900), (Ptp, 0)], "warn"),
            (&[(Rtc, 900), (Ptp, 950)], "fail"),
            (&[(Rtc, 900), (Kernel, 950)], "fail"),
            (&[(Rtc, 0), (Kernel, 950)], "sound"),
            (&[(Rtc, 900), (Ptp, 900), (Ntp, 0)], "sound"),
            (&[(Chrony, 900), (Rtc, 0)], "fail"),
            (&[(Ntp, 550), (Rtc, 0)], "unknown"),
            (&[(Ntp, 900), (Ntp, 0)], "warn"),
            (&[(Ntp, 900), (Ntp, 0), (Chrony, 0)], "sound"),
        ] {
            assert_eq!(outcome(figures), expected, "{figures:?}");
        }
    }
}
