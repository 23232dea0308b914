//! Weighs the witnesses against each other, on the rate or on the offset.
//!
//! Claims that share a value make a side, and the heaviest side wins. Where sides are equally heavy, only what all of
//! them prove is proved.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::estimate::{Trust, WitnessEstimate};
use crate::app::base::collect::InsertAll;
use crate::counter::interval::RealInterval;
use crate::counter::units::{MILLISECOND, Nanos};

/// The most that NTP can correct, and 43 s a day. A sound crystal is within a tenth of it.
pub const LARGEST_RATE_ERROR_PPM: f64 = 500.0;
/// Beyond a working time daemon's error, and enough to misorder logs and break leases.
pub const LARGEST_TIME_ERROR: Nanos = 100 * MILLISECOND;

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
    /// The same bounds, widened to hold what any equally heavy side says.
    pub bounds: RealInterval,
    /// The other witnesses that prove the same.
    pub confirmed_by: Vec<Claim>,
    /// Those that contradict it, and weigh no more.
    pub contradicted_by: Vec<Claim>,
    /// Whether the fault is sure to be this machine's, and not the witness's.
    pub is_firm: bool,
}

/// Two claims that cannot both be true.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conflict {
    pub lower: Claim,
    pub higher: Claim,
}

impl Conflict {
    /// How far apart the two are at least.
    pub fn gap(self) -> f64 {
        self.higher.bounds.low - self.lower.bounds.high
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Consensus {
    pub error: Option<ProvedError>,
    /// Without a proved error, the best claim of a witness that was measured. It may reach beyond the limit.
    /// `None` also if equally heavy sides leave the question open.
    pub best: Option<Claim>,
    /// Whether the error is proved to be within the limit.
    pub is_within: bool,
    /// What the winning sides allow.
    pub bounds: Option<RealInterval>,
    /// The witnesses that are on no winning side.
    pub outvoted: Vec<usize>,
    /// Those on a winning side that show an error, and cannot prove it alone.
    pub unconfirmed: Vec<usize>,
    /// The widest, among witnesses that were measured and are steady.
    pub conflict: Option<Conflict>,
}

/// One traceable witness outweighs any number of local clocks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Weight {
    traceable: usize,
    /// Clocks of one kind may share a crystal, so they count once.
    local_kinds: usize,
    has_more_than_unasked: bool,
}

struct Panel<'a> {
    witnesses: &'a [WitnessEstimate],
    /// The narrowest first.
    claims: Vec<Claim>,
    limit: f64,
}

impl Consensus {
    /// `bounds` gives the interval of the witness at an index, and `limit` is the largest size of error that is sound.
    pub fn of(
        witnesses: &[WitnessEstimate],
        bounds: impl Fn(usize) -> Option<RealInterval>,
        limit: f64,
    ) -> Self {
        let counts = |claim: &Claim| match witnesses[claim.witness].trust {
            Trust::None => false,
            Trust::Reported => claim.bounds.least_size() > limit,
            _ => true,
        };
        let claims =
            (0..witnesses.len()).filter_map(|witness| Some(Claim { witness, bounds: bounds(witness)? }));
        let mut claims: Vec<Claim> = claims.filter(counts).collect();
        tiny_sort::stable::sort_by(&mut claims, |a, b| a.bounds.width().total_cmp(&b.bounds.width()));
        let panel = Panel { witnesses, claims, limit };

        let winners = panel.heaviest_sides();
        let losers = panel.claims.iter().filter(|claim| !winners.iter().any(|side| side.contains(claim)));
        let ruling = winners.iter().map(|side| panel.ruling_of(side)).reduce(Self::shared_with);
        Self {
            outvoted: losers.map(|claim| claim.witness).collect(),
            conflict: panel.widest_conflict(),
            ..ruling.unwrap_or_default()
        }
    }

    /// What holds whichever of two sides is right.
    fn shared_with(self, other: Self) -> Self {
        let bounds = self.bounds.zip(other.bounds).map(|(a, b)| a.hull(b));
        let error = self.error.zip(other.error).and_then(|(a, b)| {
            let (bounds, is_firm) = (a.bounds.hull(b.bounds), a.is_firm && b.is_firm);
            let milder = if a.bounds.least_size() <= b.bounds.least_size() { a } else { b };
            (!bounds.contains(0.0)).then_some(ProvedError { bounds, is_firm, ..milder })
        });
        let is_within = self.is_within && other.is_within;
        let size = |claim: &Claim| claim.bounds.largest_size();
        let worse = self.best.into_iter().chain(other.best).max_by(|a, b| size(a).total_cmp(&size(b)));
        let unconfirmed = [self.unconfirmed, other.unconfirmed].concat();
        Self {
            error,
            best: if is_within { worse } else { None },
            is_within,
            bounds,
            unconfirmed,
            ..Self::default()
        }
    }

    /// The claim on which the consensus rests.
    pub fn claim(&self) -> Option<Claim> {
        self.error.as_ref().map(|error| error.claim).or(self.best)
    }
}

impl Panel<'_> {
    fn witness(&self, claim: &Claim) -> &WitnessEstimate {
        &self.witnesses[claim.witness]
    }

    fn count_kinds<'a>(&self, claims: impl Iterator<Item = &'a Claim>) -> usize {
        claims.map(|claim| self.witness(claim).id.kind).insert_all::<BTreeSet<_>>().len()
    }

    fn weight(&self, side: &[Claim]) -> Weight {
        let trust = |claim: &Claim| self.witness(claim).trust;
        let local = side.iter().filter(|claim| matches!(trust(claim), Trust::Unasked | Trust::Local));
        Weight {
            traceable: side.iter().filter(|claim| trust(claim) == Trust::Traceable).count(),
            local_kinds: self.count_kinds(local),
            has_more_than_unasked: side.iter().any(|claim| trust(claim) > Trust::Unasked),
        }
    }

    /// Intervals that share a value share the highest of their low ends, so only those values need be tried.
    fn heaviest_sides(&self) -> Vec<Vec<Claim>> {
        let holding =
            |value: f64| self.claims.iter().copied().filter(|claim| claim.bounds.contains(value)).collect();
        let mut candidates: Vec<Vec<Claim>> =
            self.claims.iter().map(|claim| holding(claim.bounds.low)).collect();
        candidates.sort_by_cached_key(|side| Reverse((self.weight(side), side.len())));
        let heaviest = candidates.first().map(|side| self.weight(side));
        let mut sides: Vec<Vec<Claim>> = Vec::new();
        for side in candidates.into_iter().take_while(|side| Some(self.weight(side)) == heaviest) {
            if !sides.iter().any(|larger| side.iter().all(|claim| larger.contains(claim))) {
                sides.push(side);
            }
        }
        sides
    }

    /// What follows if this side is right.
    fn ruling_of(&self, side: &[Claim]) -> Consensus {
        let (mut accusers, others): (Vec<Claim>, Vec<Claim>) =
            side.iter().partition(|claim| claim.bounds.least_size() > self.limit);
        tiny_sort::stable::sort_by_key(&mut accusers, |claim| Reverse(self.witness(claim).trust));
        let has_two_kinds = self.count_kinds(accusers.iter()) > 1;
        match accusers[..] {
            [claim, ref confirmed_by @ ..]
                if has_two_kinds || self.witness(&claim).trust != Trust::Unasked =>
            {
                let contradicts = |other: &&Claim| {
                    self.witness(other).is_measured() && !other.bounds.overlaps(claim.bounds)
                };
                let contradicted_by: Vec<Claim> = self.claims.iter().filter(contradicts).copied().collect();
                let defenders = contradicted_by.iter().filter(|other| {
                    self.witness(other).trust >= Trust::Local && other.bounds.least_size() <= self.limit
                });
                let steady: Vec<&Claim> =
                    accusers.iter().filter(|claim| self.witness(claim).is_steady()).collect();
                let is_firm = steady.len() > defenders.count()
                    && (self.witness(&claim).trust == Trust::Traceable
                        || self.count_kinds(steady.into_iter()) > 1);
                let (bounds, confirmed_by) = (claim.bounds, confirmed_by.to_vec());
                let error = Some(ProvedError { claim, bounds, confirmed_by, contradicted_by, is_firm });
                Consensus { error, bounds: Some(bounds), ..Consensus::default() }
            }
            _ => {
                let vouches = |claim: &Claim| {
                    claim.bounds.largest_size() <= self.limit && self.witness(claim).is_steady()
                };
                let best = others.iter().copied().find(vouches).or(others.first().copied());
                Consensus {
                    best,
                    is_within: best.as_ref().is_some_and(vouches),
                    bounds: best.map(|claim| claim.bounds),
                    unconfirmed: accusers.iter().map(|claim| claim.witness).collect(),
                    ..Consensus::default()
                }
            }
        }
    }

    fn widest_conflict(&self) -> Option<Conflict> {
        let is_fit = |claim: &Claim| self.witness(claim).is_measured() && self.witness(claim).is_steady();
        let claims = || self.claims.iter().copied().filter(is_fit);
        let lower = claims().min_by(|a, b| a.bounds.high.total_cmp(&b.bounds.high))?;
        let higher = claims().max_by(|a, b| a.bounds.low.total_cmp(&b.bounds.low))?;
        let conflict = Conflict { lower, higher };
        (conflict.gap() > 0.0).then_some(conflict)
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
            is_absent: false,
            kernel_source: None,
            rate: Some(RealInterval::around(ppm.into(), 100.0)),
            offset: None,
            worst_offset: None,
            history: Vec::new(),
            remarks: Vec::new(),
        };
        let witnesses: Vec<_> = figures.iter().map(estimate).collect();
        let consensus = Consensus::of(&witnesses, |index| witnesses[index].rate, LARGEST_RATE_ERROR_PPM);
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
            (&[(Rtc, 900), (Ptp, -900)], "unknown"),
            (&[(Rtc, 900), (Ptp, 0)], "unknown"),
            (&[(Rtc, 900), (Ptp, 950)], "fail"),
            (&[(Rtc, 900), (Kernel, 950)], "fail"),
            (&[(Rtc, 0), (Kernel, 950)], "sound"),
            (&[(Rtc, 900), (Ptp, 900), (Ntp, 0)], "sound"),
            (&[(Chrony, 900), (Rtc, 0)], "warn"),
            (&[(Chrony, 900), (Ntp, 900), (Rtc, 0)], "fail"),
            (&[(Ntp, 550), (Rtc, 0)], "unknown"),
            (&[(Ntp, 900), (Ntp, 0)], "unknown"),
            (&[(Ntp, 900), (Ntp, -900)], "unknown"),
            (&[(Ntp, 900), (Ntp, 2_000)], "fail"),
            (&[(Ntp, 300), (Ntp, -300)], "sound"),
            (&[(Ntp, 900), (Ntp, 0), (Rtc, 0)], "sound"),
            (&[(Ntp, 900), (Ntp, 0), (Chrony, 0)], "sound"),
        ] {
            assert_eq!(outcome(figures), expected, "{figures:?}");
        }
    }
}
