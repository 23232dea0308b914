//! Steps that show between CPUs. The reference clock misses those that are small, and on a real kernel it misses all
//! of them while it is itself made from the counter.

use std::collections::BTreeMap;

use super::agreement::Agreement;
use super::counter::Counters;
use super::cross_cpu::{self, CrossCpuEvidence, Meeting};
use super::line::WANDER;
use super::plateaus::{LevelChange, Plateau, level_changes, plateaus};
use super::steps::{SeenAgainst, Sighting, Step, StepLog, StepShape};
use super::trend::{self, ShiftSample, ShiftTrend};
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::Interval;
use crate::counter::observation::PairBurst;
use crate::counter::units::Nanos;

/// The reference clock points at one side if what it shows for each side is within this share of the step's size.
const SHARE_OF_STEP_FOR_MATCH: f64 = 1.0 / 3.0;
/// In one cycle of probes a CPU meets up to this many others. If only they saw it move, it may be they that moved.
const MOST_PARTNERS_IN_DOUBT: usize = 3;
/// A shift that has passed through this many plateaus is drifting, and need not be searched for steps in every cycle.
const PLATEAUS_OF_A_DRIFT: usize = 8;
const CYCLES_BETWEEN_SEARCHES_OF_A_DRIFT: u32 = 16;
/// Wider than any shift, and far from overflowing.
const ANY_SHIFT: Interval = Interval { low: i64::MIN / 2, high: i64::MAX / 2 };

/// How the shift of one CPU outside the majority has moved since it was last found to step.
pub struct Movement {
    pub cpu: CpuId,
    meetings: Vec<Meeting>,
    samples: Vec<ShiftSample>,
    plateaus: Vec<Plateau>,
    changes: Vec<LevelChange>,
}

/// Who did the moving, by the reference clock.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Mover {
    Outsider,
    /// These members of the majority, against which the outsider was seen.
    Members(CpuSet),
    Unknown,
}

/// The movements of all CPUs outside the majority, but for those whose single reads cannot be relied on.
pub fn movements(agreement: &Agreement) -> Vec<Movement> {
    movements_by(agreement, |_| true)
}

/// As [`movements`], without the meetings whose partner is not yet known to have been in its place.
pub fn confirmed_movements(agreement: &Agreement) -> Vec<Movement> {
    movements_by(agreement, |meeting| agreement.is_confirmed(meeting))
}

fn movements_by(agreement: &Agreement, counts: impl Fn(&Meeting) -> bool) -> Vec<Movement> {
    let movement = |cpu| {
        let meetings: Vec<_> = agreement.meetings(cpu).filter(&counts).collect();
        let samples: Vec<_> = meetings.iter().map(|meeting| meeting.sample).collect();
        let plateaus = plateaus(&samples);
        Movement { cpu, changes: level_changes(&samples, &plateaus), meetings, samples, plateaus }
    };
    let outsiders = agreement.measured.without(&agreement.majority).without(&agreement.faults.unfit);
    outsiders.iter().filter(|cpu| !agreement.faults.glitching.contains_key(cpu)).map(movement).collect()
}

impl Movement {
    /// Whether the CPU has stepped, and has stayed long enough to prove that it is not drifting.
    pub fn has_settled(&self) -> bool {
        self.changes.last().is_some_and(|last| last.is_over(&self.samples))
    }

    /// Whether steps explain it best so far.
    pub fn looks_like_steps(&self) -> bool {
        matches!(trend::classify(&self.samples), Some((ShiftTrend::Step { .. }, _)))
    }

    /// Its shift before any step, if that was a fault already.
    pub fn first_shift(&self, agreement: &Agreement, counters: &Counters) -> Option<PastShift> {
        let change = self.changes.first().filter(|_| agreement.evidence.moved_at(self.cpu) == 0)?;
        let interval = change.from.level(&self.samples);
        let is_its_own = match self.mover(agreement, counters) {
            Mover::Outsider => true,
            Mover::Members(_) | Mover::Unknown => {
                self.partners_in(change).len()
                    > MOST_PARTNERS_IN_DOUBT.min(agreement.majority.len().saturating_sub(1))
            }
        };
        (!interval.contains(0) && is_its_own).then_some(PastShift { interval, until: change.by })
    }

    /// All the shifts that it has had.
    pub fn extent(&self) -> Option<Interval> {
        self.plateaus.iter().map(|plateau| plateau.level(&self.samples)).reduce(Interval::hull)
    }

    /// Asks the reference clock, which both sides were read against around the change.
    fn mover(&self, agreement: &Agreement, counters: &Counters) -> Mover {
        let by_one_change = |change: &LevelChange| {
            let size = change.size.middle() as f64;
            let gained = |cpu: CpuId, expected: f64| {
                let gain =
                    counters.get(&cpu).and_then(|counter| counter.gain_across(change.after, change.by));
                gain.is_some_and(|gain| (gain - expected).abs() < SHARE_OF_STEP_FOR_MATCH * size.abs())
            };
            let partners = self.partners_in(change);
            if gained(self.cpu, size) && partners.iter().all(|partner| gained(partner, 0.0)) {
                return Some(Mover::Outsider);
            }
            let partners_moved =
                gained(self.cpu, 0.0) && partners.iter().all(|partner| gained(partner, -size));
            partners_moved.then(|| Mover::Members(agreement.majority.filter(|cpu| gained(cpu, -size))))
        };
        self.changes.iter().find_map(by_one_change).unwrap_or(Mover::Unknown)
    }

    /// The partners that saw it out of line around a change.
    fn partners_in(&self, change: &LevelChange) -> CpuSet {
        // For a CPU that has a shift besides, the plateau that is nearer to zero may be the odd one.
        let is_shifted_anyway =
            [&change.from, &change.to].iter().all(|side| !side.level(&self.samples).contains(0));
        let briefest = change.from.samples.len().min(change.to.samples.len());
        let is_odd = |side: &&Plateau| {
            if is_shifted_anyway { side.samples.len() == briefest } else { *side == change.away() }
        };
        let sides = [&change.from, &change.to].into_iter().filter(is_odd);
        let meetings: Vec<_> = sides.flat_map(|side| &self.meetings[side.samples.clone()]).collect();
        let sure: CpuSet = meetings
            .iter()
            .filter(|meeting| !meeting.sample.shift.contains(0))
            .map(|meeting| meeting.partner)
            .collect();
        if sure.is_empty() { meetings.iter().map(|meeting| meeting.partner).collect() } else { sure }
    }

    /// Enters its changes in the log. Gives the CPUs that took them, each with the time by which it had moved.
    pub fn report(
        &self,
        agreement: &Agreement,
        counters: &Counters,
        log: &mut StepLog,
    ) -> BTreeMap<CpuId, Nanos> {
        let (mover, arrived_at) = (self.mover(agreement, counters), self.arrived_at().unwrap_or(0));
        let mut movers = BTreeMap::new();
        for change in &self.changes {
            let step = Step {
                after: change.after,
                by: change.by,
                ticks: change.size,
                shape: if change.is_gradual { StepShape::Gradual } else { StepShape::Sudden },
            };
            let of_partners = self.steps_of_partners(change, agreement, counters);
            let mut enter = |cpu, step: Step, moved_at: Nanos, against| {
                log.add(cpu, step, Sighting::AgainstOtherCpus(against));
                movers.insert(cpu, moved_at.max(movers.get(&cpu).copied().unwrap_or(0)));
            };
            match (self.own_step_by_reference(step, counters), &mover) {
                _ if self.is_part_of_a_drift(change, counters) => _ = movers.insert(self.cpu, arrived_at),
                (Some(own), _) => enter(self.cpu, own, arrived_at, None),
                _ if !of_partners.is_empty() => {
                    of_partners.into_iter().for_each(|(cpu, step)| enter(cpu, step, step.by, None))
                }
                (None, Mover::Outsider) => enter(self.cpu, step, arrived_at, None),
                (None, Mover::Unknown) => {
                    let against = self.seen_against(change, agreement);
                    let step = self.allowing_for_partners(step, change, &against, agreement);
                    enter(self.cpu, step, arrived_at, Some(against))
                }
                (None, Mover::Members(members)) => {
                    let step = Step { ticks: step.ticks.reversed(), ..step };
                    for cpu in members.iter() {
                        enter(cpu, within_own_meetings(step, cpu, members, agreement), arrived_at, None);
                    }
                }
            }
        }
        movers
    }

    /// The step, if the reference clock shows that this CPU took it, with a time that suits both kinds of evidence.
    fn own_step_by_reference(&self, step: Step, counters: &Counters) -> Option<Step> {
        let mut like = counters.get(&self.cpu)?.steps_like(step.ticks, SHARE_OF_STEP_FOR_MATCH);
        let own = like.find(|own| own.may_coincide(&step))?;
        Some(Step { after: step.after.min(own.after), by: step.by.max(own.by), ..step })
    }

    /// If the reference clock shows a step of that size on a partner at either edge of the change, then the partner
    /// moved. Gives the steps of all the members that did.
    fn steps_of_partners(
        &self,
        change: &LevelChange,
        agreement: &Agreement,
        counters: &Counters,
    ) -> Vec<(CpuId, Step)> {
        let steps_of = |cpu: CpuId| {
            let all = counters
                .get(&cpu)
                .into_iter()
                .flat_map(|counter| counter.steps_like(change.size, SHARE_OF_STEP_FOR_MATCH));
            let moved_at = agreement.evidence.moved_at(cpu);
            all.filter(move |step| step.after >= moved_at).map(move |step| (cpu, step))
        };
        let has_moved =
            change.edges().iter().any(|&edge| steps_of(self.meetings[edge].partner).next().is_some());
        if has_moved && !change.is_gradual {
            agreement.majority.iter().flat_map(steps_of).collect()
        } else {
            Vec::new()
        }
    }

    fn seen_against(&self, change: &LevelChange, agreement: &Agreement) -> SeenAgainst {
        let partners = self.partners_in(change);
        let is_outvoted =
            partners.len() >= agreement.majority.len() && 2 * partners.len() > agreement.measured.len();
        SeenAgainst {
            majority: agreement.majority.clone(),
            few_partners: (partners.len() <= MOST_PARTNERS_IN_DOUBT && !is_outvoted).then_some(partners),
        }
    }

    /// If a partner may be the one that moved, the step's times must also suit that partner's own meetings.
    fn allowing_for_partners(
        &self,
        step: Step,
        change: &LevelChange,
        against: &SeenAgainst,
        agreement: &Agreement,
    ) -> Step {
        let [last_old, first_new] = change.edges().map(|edge| self.meetings[edge].partner);
        let Some(in_doubt) = against.few_partners.as_ref().filter(|_| last_old != first_new) else {
            return step;
        };
        // The meetings in which a partner in doubt agreed with a member that is not.
        let in_place = |partner| {
            let with_others = agreement.evidence.meetings_of(partner).filter(|meeting| {
                agreement.majority.contains(meeting.partner) && !in_doubt.contains(meeting.partner)
            });
            with_others.map(|meeting| meeting.sample).filter(|sample| sample.shift.contains(0))
        };
        let mut step = step;
        if in_doubt.contains(first_new) {
            let before = in_place(first_new).rfind(|sample| sample.at <= step.after);
            step.after =
                before.map_or(agreement.evidence.moved_at(first_new).min(step.after), |sample| sample.at);
        }
        if in_doubt.contains(last_old) {
            let mut ends = in_place(last_old)
                .filter(|sample| sample.at > step.after)
                .map(|sample| sample.at + sample.took);
            step.by = ends.find(|&end| end >= step.by).unwrap_or(step.by);
        }
        step
    }

    /// Two samples of a drift look like a step. The two counters' rates against the reference clock tell them apart.
    fn is_part_of_a_drift(&self, change: &LevelChange, counters: &Counters) -> bool {
        let rate = |cpu| counters.get(&cpu)?.rate;
        let rates = rate(self.cpu).zip(rate(self.meetings[change.to.samples.start].partner));
        rates.is_some_and(|(own, theirs)| {
            let (gain, size) =
                ((own.value - theirs.value) * (change.by - change.after) as f64, change.size.middle() as f64);
            own.differs_from(theirs, WANDER) && gain / size > 1.0 - SHARE_OF_STEP_FOR_MATCH
        })
    }

    /// When it was first seen at its present shift.
    fn arrived_at(&self) -> Option<Nanos> {
        Some(self.samples[self.plateaus.last()?.samples.start].at)
    }

    /// Keeps the samples on both sides of each change in the history of a CPU that moved.
    pub fn keep_edges(&self, mover: CpuId, evidence: &mut CrossCpuEvidence) {
        for sample in self.changes.iter().flat_map(LevelChange::edges).map(|index| self.samples[index]) {
            let shift = if mover == self.cpu { sample.shift } else { sample.shift.reversed() };
            evidence.tracks.entry(mover).or_default().keep_edge(ShiftSample { shift, ..sample });
        }
    }
}

/// The step was timed by another CPU's meetings, some of which were with CPUs that did not move. For the CPU that did,
/// only its own meetings with those say when.
fn within_own_meetings(step: Step, cpu: CpuId, movers: &CpuSet, agreement: &Agreement) -> Step {
    let all = || agreement.evidence.meetings_of(cpu);
    let samples = || all().filter(|meeting| !movers.contains(meeting.partner)).map(|meeting| meeting.sample);
    let before = samples().rfind(|sample| sample.at <= step.after);
    let since = samples().map(|sample| sample.at + sample.took).find(|&end| end >= step.by);
    Step { after: before.map_or(step.after, |sample| sample.at), by: since.unwrap_or(step.by), ..step }
}

/// A shift that a CPU had from the start, until a step changed it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PastShift {
    pub interval: Interval,
    pub until: Nanos,
}

/// Decides when to search for steps. A search takes milliseconds on a large machine, so it waits for a surprise.
#[derive(Clone, Debug, Default)]
pub struct SearchTrigger {
    /// Where the last search left the CPUs outside the majority. All others are expected at zero.
    expected: BTreeMap<CpuId, Interval>,
    is_surprised: bool,
    cycles_since_search: u32,
}

impl SearchTrigger {
    pub fn note(&mut self, burst: &PairBurst) {
        let [first, second] =
            burst.cpus.both().map(|cpu| self.expected.get(&cpu).copied().unwrap_or_default());
        self.is_surprised |= cross_cpu::shift_in(burst)
            .is_some_and(|shift| shift.intersect(second.plus(first.reversed())).is_none());
    }

    pub fn note_step(&mut self) {
        self.is_surprised = true;
    }

    /// To be asked once in each cycle of probes.
    pub fn is_due(&mut self) -> bool {
        self.cycles_since_search = self.cycles_since_search.saturating_add(1);
        let has_waited = self.cycles_since_search >= CYCLES_BETWEEN_SEARCHES_OF_A_DRIFT;
        self.is_surprised || (has_waited && self.expected.values().any(|&shift| shift == ANY_SHIFT))
    }

    pub fn after_search(movements: &[Movement], unfit: &CpuSet) -> Self {
        let expectation = |movement: &Movement| match &movement.plateaus[..] {
            [only] => Some((movement.cpu, only.common)),
            many => (many.len() >= PLATEAUS_OF_A_DRIFT && !movement.has_settled())
                .then_some((movement.cpu, ANY_SHIFT)),
        };
        let steady: Vec<_> = movements.iter().filter_map(expectation).collect();
        Self {
            // A CPU that is on the move, or has just arrived, is worth another look.
            is_surprised: steady.len() < movements.len(),
            expected: steady.into_iter().chain(unfit.iter().map(|cpu| (cpu, ANY_SHIFT))).collect(),
            cycles_since_search: 0,
        }
    }
}
