//! The comparison of CPUs over the whole run: the present shifts, the episodes, and the worst of both.

use super::shifts::{CpuShift, Shifts};
use crate::app::diagnosis::evidence::agreement::{Agreement, OwnFaults};
use crate::app::diagnosis::evidence::counter::CounterEvidence;
use crate::app::diagnosis::evidence::cross_cpu::CrossCpuEvidence;
use crate::app::diagnosis::evidence::relative_steps::{self, Movement};
use crate::app::diagnosis::evidence::steps::{Episode, Episodes, StepLog};
use crate::app::diagnosis::evidence::trend::ShiftTrend;
use crate::app::run::evidence::Evidence;
use crate::counter::cpu_set::CpuSet;
use crate::counter::interval::Interval;
use crate::counter::units::{MILLISECOND, Nanos};

/// Enough for several rounds of pairs, each followed by local bursts.
const TIME_TO_SETTLE: Nanos = 20 * MILLISECOND;

pub struct WholeRun {
    /// With the steps that are too recent to be proved, but that explain the latest samples best.
    pub steps: StepLog,
    pub episodes: Episodes,
    pub faults: OwnFaults,
    pub shifts: Shifts,
    pub other_shifts: Vec<Shifts>,
    /// The most that any CPU can have been ahead of any other while they were watched.
    pub worst_pair_ever: Option<i64>,
    /// Something began so lately that it is not yet clear what it is, or which CPUs it affects.
    pub is_in_flux: bool,
}

impl WholeRun {
    pub fn of(evidence: &Evidence) -> Self {
        let (measurements, tested, method) =
            (&evidence.measurements, &evidence.coverage.tested, evidence.settings.shift_method);
        let no_evidence = CrossCpuEvidence::default();
        let pairs = measurements.pairs_by(method).unwrap_or(&no_evidence);
        let agreement_given = |pairs, faults| Agreement::of(pairs, tested, faults, evidence.threshold());

        let proved_faults = evidence.own_faults(&measurements.steps);
        let mut agreement = agreement_given(pairs, &proved_faults);
        let (movements, mut steps) = (relative_steps::movements(&agreement), measurements.steps.clone());
        // A drift that has only just begun looks like a step to the other CPUs.
        let kept_its_rate =
            |cpu| measurements.counters.get(&cpu).is_none_or(|counter| counter.rate_change.is_none());
        for movement in
            movements.iter().filter(|movement| movement.looks_like_steps() && kept_its_rate(movement.cpu))
        {
            movement.report(&agreement, &measurements.counters, &mut steps);
        }
        let faults = evidence.own_faults(&steps);
        if !faults.suspects.without(&proved_faults.suspects).intersection(&agreement.majority).is_empty() {
            agreement = agreement_given(pairs, &faults);
        }

        let episodes = steps.episodes();
        let is_shared_by_all = |episode: &Episode| tested.without(&episode.start.cpus).is_empty();
        let parting = || episodes.iter().filter(|episode| !is_shared_by_all(episode));
        let stepped = parting().fold(CpuSet::default(), |all, episode| all.union(&episode.suspects()));
        let shifts = Shifts::of(&agreement, method, tested, &stepped);
        let other_methods = measurements.pairs.iter().filter(|&(&other, _)| other != method);
        let other_shifts = other_methods
            .map(|(&other, pairs)| Shifts::of(&agreement_given(pairs, &faults), other, tested, &stepped))
            .collect();

        let worst_pair_ever = shifts.worst_pair.map(|present| {
            let floor = shifts.floor.unwrap_or(0);
            let on_top_of = |episode: &Episode| if episode.end.is_some() { present } else { floor };
            let in_episodes = parting().map(|episode| episode.size().saturating_add(on_top_of(episode)));
            let went_back =
                measurements.largest_violation.filter(|shift| shift.low > present).map(|shift| shift.high);
            let in_motion = extent_of_motion(&movements, &shifts);
            in_episodes
                .chain(went_back)
                .chain(in_motion)
                .fold(present.max(measurements.widest_past_shift), i64::max)
        });
        let is_fresh = |at: Nanos| evidence.now - at < TIME_TO_SETTLE;
        let has_just_changed = |shift: &CpuShift| {
            let moved_at = Some(pairs.moved_at(shift.cpu)).filter(|&at| at > 0);
            let stepped_at = if let ShiftTrend::Step { at, .. } = shift.trend { Some(at) } else { None };
            [shift.first_violation_at.filter(|_| shift.blamed), moved_at, stepped_at]
                .into_iter()
                .flatten()
                .any(is_fresh)
        };
        let is_in_flux = shifts.per_cpu.iter().any(has_just_changed)
            || steps.with_stale_bounds.values().any(|&at| is_fresh(at))
            || measurements.counters.values().any(CounterEvidence::is_unsettled);
        Self { is_in_flux, steps, episodes, faults: faults.clone(), shifts, other_shifts, worst_pair_ever }
    }
}

/// The distance between the furthest ahead and the furthest behind that CPUs were seen, if any is on the move.
fn extent_of_motion(movements: &[Movement], shifts: &Shifts) -> Option<i64> {
    let moves = |movement: &&Movement| {
        shifts.of_cpu(movement.cpu).is_some_and(|shift| shift.trend != ShiftTrend::Steady)
    };
    let of_movers = movements.iter().filter(moves).filter_map(Movement::extent).reduce(Interval::hull)?;
    Some(shifts.per_cpu.iter().filter_map(|shift| shift.interval).fold(of_movers, Interval::hull).width())
}
