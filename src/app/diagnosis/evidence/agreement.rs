//! Which CPUs agree with each other, and the shifts of all CPUs against one of those: the reference CPU.

use std::collections::BTreeMap;

use super::cross_cpu::{CrossCpuEvidence, Meeting};
use super::majority::majority_despite;
use super::trend::ShiftSample;
use crate::counter::bounds::{Bounds, EvidenceThreshold};
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::Interval;
use crate::counter::pair_table::{Edge, PairTable};
use crate::counter::units::Nanos;

/// A shift spoils about half the reads in one direction or more. Glitches spoil fewer than one in this many.
const RARE_ONE_IN: u64 = 4;

/// What is known against some CPUs, apart from how they compare with others.
#[derive(Clone, Debug, Default)]
pub struct OwnFaults {
    /// Their counters do not count time, so comparing them with others means nothing.
    pub unfit: CpuSet,
    /// These gave a lower read than the one before, and no step explains it.
    pub went_back: CpuSet,
    /// Those of them that did so more than once, and by how many ticks at most.
    pub glitching: BTreeMap<CpuId, u64>,
    /// These have stepped, or run at a rate that others do not. Where CPUs disagree, they are the ones to blame.
    pub suspects: CpuSet,
    /// Nobody knows where these CPUs' counters are now, so no other is measured against them.
    pub silent: CpuSet,
    /// When CPUs stepped whose bounds have not yet been started afresh.
    pub stepped_at: BTreeMap<CpuId, Nanos>,
}

impl OwnFaults {
    /// CPUs that have a fault of their own. Disagreeing with one of them is not held against another CPU.
    fn incomparable(&self, table: &PairTable) -> CpuSet {
        let could_be_glitches = |from: CpuId, edge: &Edge| {
            let is_of_its_size =
                |cpu| self.glitching.get(&cpu).is_some_and(|&size| edge.least.unsigned_abs() / 2 <= size);
            let is_rare = edge.reads > RARE_ONE_IN * edge.violations;
            (is_rare || is_of_its_size(from) || is_of_its_size(edge.to))
                && !self.unfit.contains(from)
                && !self.unfit.contains(edge.to)
        };
        let in_doubt = table.violations().filter(|&(from, edge)| could_be_glitches(from, edge));
        let excused =
            in_doubt.flat_map(|(from, edge)| [from, edge.to]).filter(|&cpu| self.went_back.contains(cpu));
        self.unfit.iter().chain(excused).collect()
    }
}

pub struct Agreement<'a> {
    pub evidence: &'a CrossCpuEvidence,
    pub faults: &'a OwnFaults,
    pub threshold: EvidenceThreshold,
    /// Every CPU that has met another, and those of them that can be compared.
    pub measured: CpuSet,
    pub comparable: CpuSet,
    pub majority: CpuSet,
    /// The members against which others are measured: those that answer and are under no suspicion, if there are any.
    trusted: CpuSet,
    pub reference: CpuId,
    /// Among the majority.
    pub bounds: Option<Bounds>,
}

impl<'a> Agreement<'a> {
    pub fn of(
        evidence: &'a CrossCpuEvidence,
        tested: &CpuSet,
        faults: &'a OwnFaults,
        threshold: EvidenceThreshold,
    ) -> Self {
        let (measured, incomparable) = (evidence.table.cpus(), faults.incomparable(&evidence.table));
        let comparable = measured.without(&incomparable);
        let majority = majority_despite(&faults.suspects, &evidence.table, &comparable, threshold.min_loops);
        let unsuspected = majority.without(&faults.suspects);
        let choices = [
            unsuspected.without(&faults.silent).without(&faults.went_back),
            unsuspected.without(&faults.silent),
            majority.without(&faults.silent),
            unsuspected,
            majority.clone(),
        ];
        let trusted = choices.into_iter().find(|cpus| !cpus.is_empty()).unwrap_or_default();
        let reference =
            trusted.first().or(tested.without(&incomparable).first()).or(tested.first()).unwrap_or(0);
        let mut agreement = Self {
            evidence,
            faults,
            threshold,
            measured,
            comparable,
            majority,
            trusted,
            reference,
            bounds: None,
        };
        agreement.bounds = agreement.bounds_among(&agreement.majority);
        agreement
    }

    /// For CPUs that keep their shifts, the reference among them.
    pub fn bounds_among(&self, cpus: &CpuSet) -> Option<Bounds> {
        Bounds::tighten(&self.evidence.table, cpus, self.reference, self.threshold)
            .ok()
            .filter(|_| !cpus.is_empty())
    }

    /// The shift of a CPU in the majority.
    pub fn agreed_shift(&self, cpu: CpuId) -> Option<Interval> {
        self.bounds.as_ref()?.interval(cpu)
    }

    /// A partner's present shift says nothing of where it was before this time.
    fn in_place_since(&self, partner: CpuId) -> Nanos {
        self.evidence.moved_at(partner).max(self.faults.stepped_at.get(&partner).copied().unwrap_or(0))
    }

    /// A CPU's meetings with members of the majority over the whole run, as shifts against the reference.
    pub fn history(&self, cpu: CpuId) -> impl Iterator<Item = Meeting> {
        let widening = Interval { low: -i64::from(self.threshold.step), high: self.threshold.step.into() };
        let against_reference = move |meeting: &Meeting| {
            // A partner's glitch would look like a step of this CPU.
            let may_have_glitched =
                self.faults.went_back.contains(meeting.partner) && !self.faults.glitching.contains_key(&cpu);
            let partner_shift =
                self.agreed_shift(meeting.partner).filter(|_| self.trusted.contains(meeting.partner))?;
            let mut meeting = (!may_have_glitched
                && meeting.sample.at >= self.in_place_since(meeting.partner))
            .then_some(*meeting)?;
            meeting.sample.shift = meeting.sample.shift.plus(widening).plus(partner_shift);
            Some(meeting)
        };
        self.evidence.meetings_of(cpu).filter_map(against_reference)
    }

    /// Whether the partner of a meeting is known to have been in its place, for it has met another member since.
    /// A CPU that has moved stays in the majority until it meets one that has not.
    pub fn is_confirmed(&self, meeting: &Meeting) -> bool {
        let latest =
            self.evidence.meetings_of(meeting.partner).rfind(|own| self.majority.contains(own.partner));
        latest.is_none_or(|latest| meeting.sample.at <= latest.sample.at)
    }

    /// As [`Agreement::history`], since the CPU last stepped.
    pub fn meetings(&self, cpu: CpuId) -> impl Iterator<Item = Meeting> {
        let moved_at = self.evidence.moved_at(cpu);
        self.history(cpu).filter(move |meeting| meeting.sample.at >= moved_at)
    }

    pub fn samples(&self, cpu: CpuId) -> Vec<ShiftSample> {
        self.meetings(cpu).map(|meeting| meeting.sample).collect()
    }
}
