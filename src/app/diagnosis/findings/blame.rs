//! Who made a change that comparing CPUs has shown: the CPUs outside the majority, or the partners that they met?
//!
//! They are blamed with certainty if their own counters show the change too, or if any other explanation would need
//! more CPUs to have moved. Otherwise both sides are named.

use super::comparison::Comparison;
use super::fault::{Alternative, CounterFinding, Trouble, group_alike};
use super::shift_changes::ShiftChange;
use crate::app::diagnosis::evidence::meetings::{ShiftSample, Violations};
use crate::app::diagnosis::evidence::window::Window;
use crate::app::diagnosis::tuning::CONFIRMATIONS;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::RealInterval;

pub type Group<'a> = (CounterFinding, Vec<ShiftChange<'a>>);

/// `by_itself` gives a change as a CPU's own counter shows it, if it does.
pub fn blame<'a>(
    changes: Vec<ShiftChange<'a>>,
    comparison: &Comparison,
    by_itself: impl Fn(&CounterFinding) -> Option<(Trouble, Window)>,
) -> Vec<Group<'a>> {
    let mut groups = Vec::new();
    let alike = group_alike(changes, |change| &change.fault);
    let faults: Vec<_> = alike.iter().map(|(all, _)| all.clone()).collect();
    for (all, members) in alike {
        // If it was their partners that moved, that explains every step of about this size at this time.
        let is_explained_too = |other: &&CounterFinding| {
            matches!((all.kind, other.kind), (Trouble::Step { .. }, Trouble::Step { .. }))
                && all.when.overlaps(other.when)
                && (0.9..1.1).contains(&(other.kind.amount() / all.kind.amount()))
        };
        let movers = faults
            .iter()
            .filter(is_explained_too)
            .fold(all.movers.clone(), |so_far, other| so_far.union(&other.movers));
        let (mut certain, mut doubtful): (Vec<_>, Vec<_>) =
            members.into_iter().partition(|change| has_reliable_partners(change, &all.movers, comparison));
        if !(0..2).all(|side| is_outvoted(&all, movers.len(), &certain, side, comparison)) {
            doubtful.append(&mut certain);
        }
        // Its own counter shows that it moved. Its partners may have moved too, so it must suit both accounts.
        for mut change in doubtful.extract_if(.., |change| by_itself(&change.fault).is_some()) {
            match (by_itself(&change.fault), &mut change.fault.kind) {
                (Some((Trouble::Step { size: own, .. }, when)), Trouble::Step { size, .. }) => {
                    size.bounds = size.bounds.hull(own.bounds);
                    change.fault.when = change.fault.when.hull(when);
                }
                (Some((Trouble::RateChange { from, to }, _)), Trouble::Drift(drift)) => {
                    drift.slopes =
                        drift.slopes.hull(RealInterval::around(to.value - from.value, from.error + to.error));
                }
                _ => {}
            }
            certain.push(change);
        }
        groups.extend([joined(certain), in_doubt(doubtful, comparison)].into_iter().flatten());
    }
    groups.sort_by_key(|(all, members)| (members.iter().map(|change| change.edges[1].at).min(), all.when.by));
    groups
}

fn joined(members: Vec<ShiftChange>) -> Option<Group> {
    let mut all = members.first()?.fault.clone();
    members[1..].iter().for_each(|change| all.join(&change.fault));
    Some((all, members))
}

/// A partner that has met no other member for a while can be off unnoticed, and make a CPU seem to step. So each side
/// of a step needs several partners, or else ones that nobody but the movers disagreed with around that time.
fn has_reliable_partners(change: &ShiftChange, movers: &CpuSet, comparison: &Comparison) -> bool {
    let is_undisputed = |sample: &ShiftSample| {
        let recent = &comparison.meetings.tracks[sample.partner].recent;
        let first = recent.partition_point(|own| own.at < sample.at).saturating_sub(2 * CONFIRMATIONS);
        recent
            .range(first..)
            .take(4 * CONFIRMATIONS + 1)
            .all(|own| !own.went_back() || movers.contains(own.partner))
    };
    let is_reliable = |side: &&[ShiftSample]| {
        let partners: CpuSet = side.iter().map(|sample| sample.partner).collect();
        partners.len() >= CONFIRMATIONS.min(comparison.majority.len()) || side.iter().all(is_undisputed)
    };
    !matches!(change.fault.kind, Trouble::Step { .. }) || change.sides.iter().all(is_reliable)
}

/// Whether, on one side of a change, the movers were seen apart from more CPUs than they are, and from most members.
fn is_outvoted(
    all: &CounterFinding,
    movers: usize,
    members: &[ShiftChange],
    side: usize,
    comparison: &Comparison,
) -> bool {
    let apart = || members.iter().flat_map(|change| change.sides[side]).filter(|sample| sample.went_back());
    let Some(during) = apart().map(ShiftSample::window).reduce(Window::hull) else { return true };
    let sure = || apart().filter(|sample| sample.violations == Violations::Many);
    let tracks = &comparison.meetings.tracks;
    let present = comparison
        .majority
        .filter(|cpu| tracks.get(cpu).is_some_and(|track| track.during(during).next().is_some()));
    // Between equal sides, a difference that was there from the start is simply stated of one against the other.
    let wins_tie = usize::from(all.is_only_between_cpus());
    let is_enough = |count: usize| count + wins_tie > movers && 2 * count > present.len();

    // A partner stands for all the members that agreed with it meanwhile, more closely than the movers did.
    let apart_by = sure().map(|sample| sample.shift.middle().saturating_abs()).min().unwrap_or(0);
    let mut waiting = sure().map(|sample| sample.partner).collect::<CpuSet>().as_slice().to_vec();
    let mut supporters: std::collections::BTreeSet<CpuId> = waiting.iter().copied().collect();
    while !is_enough(supporters.len()) {
        let Some(cpu) = waiting.pop() else { return false };
        let agreeing = tracks[cpu]
            .during(during)
            .filter(|sample| !sample.went_back() && sample.shift.width() < apart_by);
        waiting.extend(
            agreeing
                .map(|sample| sample.partner)
                .filter(|&other| comparison.majority.contains(other) && supporters.insert(other)),
        );
    }
    true
}

/// Names the partners too. A step must then suit their own meetings.
fn in_doubt<'a>(members: Vec<ShiftChange<'a>>, comparison: &Comparison) -> Option<Group<'a>> {
    let allowing_for_partners = |mut change: ShiftChange<'a>| {
        let mut partners = change.sides.map(|side| {
            side.iter().filter(|sample| sample.went_back()).map(|sample| sample.partner).collect::<CpuSet>()
        });
        if let Trouble::Step { .. } = change.fault.kind {
            change.fault.when = when_a_partner_moved(&change, comparison)?;
            partners[0] = partners[0].union(&change.edges.iter().map(|edge| edge.partner).collect());
        }
        change.fault.alternative = Some(Alternative::Partners(partners[0].union(&partners[1])));
        Some(change)
    };
    joined(members.into_iter().filter_map(allowing_for_partners).collect())
}

/// A partner is known to have been in its place only when it met another member. `None` if the one before the step
/// has met none since: it may have been off all along, so that nothing moved at this time.
fn when_a_partner_moved(change: &ShiftChange, comparison: &Comparison) -> Option<Window> {
    let ([old, new], when) = (change.edges, change.fault.when);
    if old.partner == new.partner {
        return Some(when);
    }
    let in_place = |cpu: CpuId| {
        let recent = comparison.meetings.tracks[cpu].recent.iter();
        recent.filter(|sample| comparison.majority.contains(sample.partner)).map(ShiftSample::window)
    };
    let after = in_place(new.partner).rfind(|seen| seen.after <= when.after).map_or(0, |seen| seen.after);
    let in_place_again = in_place(old.partner).find(|seen| seen.after > old.at).map(|seen| seen.by);
    let by = in_place_again.or((!old.went_back()).then_some(when.by))?;
    Some(when.hull(Window { after, by }))
}
