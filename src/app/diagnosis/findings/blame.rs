//! Who made a change that comparing CPUs has shown: the CPUs outside the majority, or the partners that they met?
//!
//! They are blamed with certainty if their own counters show the change too, or if any other explanation would need
//! more CPUs to have moved. Otherwise both sides are named.

use super::comparison::Comparison;
use super::fault::{Alternative, CounterFinding, Trouble, group_alike};
use super::shift_changes::ShiftChange;
use crate::app::diagnosis::evidence::meetings::{ShiftSample, Violations};
use crate::app::diagnosis::evidence::window::Window;
use crate::counter::cpu_set::{CpuId, CpuSet};

pub type Group<'a> = (CounterFinding, Vec<ShiftChange<'a>>);

/// `is_own` says whether a CPU's own counter shows a change.
pub fn blame<'a>(
    changes: Vec<ShiftChange<'a>>,
    comparison: &Comparison,
    is_own: impl Fn(&CounterFinding) -> bool,
) -> Vec<Group<'a>> {
    let settle = |(all, members): Group<'a>| {
        let is_certain = members.iter().any(|change| is_own(&change.fault))
            || (0..2).all(|side| is_outvoted(&all, &members, side, comparison));
        if is_certain { Some((all, members)) } else { in_doubt(members, comparison) }
    };
    // To a CPU in its place, a partner that leaves its own looks like one that returns, in size and in time.
    let (were_apart, were_in_place) =
        changes.into_iter().partition(|change| change.sides[0].iter().any(ShiftSample::went_back));
    let groups = [were_in_place, were_apart]
        .into_iter()
        .flat_map(|changes: Vec<_>| group_alike(changes, |change: &ShiftChange| &change.fault));
    let mut groups: Vec<_> = groups.filter_map(settle).collect();
    groups.sort_by_key(|(all, members)| (members.iter().map(|change| change.edges[1].at).min(), all.when.by));
    groups
}

/// Whether, on one side of a change, the movers were seen apart from more CPUs than they are, and from most members.
fn is_outvoted(all: &CounterFinding, members: &[ShiftChange], side: usize, comparison: &Comparison) -> bool {
    let apart = || members.iter().flat_map(|change| change.sides[side]).filter(|sample| sample.went_back());
    let Some(during) = apart().map(ShiftSample::window).reduce(Window::hull) else { return true };
    let sure = || apart().filter(|sample| sample.violations == Violations::Many);
    let tracks = &comparison.meetings.tracks;
    let present = comparison
        .majority
        .filter(|cpu| tracks.get(&cpu).is_some_and(|track| track.during(during).next().is_some()));
    // Between equal sides, a difference that was there from the start is simply stated of one against the other.
    let wins_tie = usize::from(all.is_only_between_cpus());
    let is_enough = |count: usize| count + wins_tie > all.movers.len() && 2 * count > present.len();

    // A partner stands for all the CPUs that agreed with it meanwhile, more closely than the movers did.
    let apart_by = sure().map(|sample| sample.shift.middle().saturating_abs()).min().unwrap_or(0);
    let mut waiting = sure().map(|sample| sample.partner).collect::<CpuSet>().as_slice().to_vec();
    let mut supporters: std::collections::BTreeSet<CpuId> = waiting.iter().copied().collect();
    while !is_enough(supporters.len()) {
        let Some(cpu) = waiting.pop() else { return false };
        let agreeing = tracks[&cpu]
            .during(during)
            .filter(|sample| !sample.went_back() && sample.shift.width() < apart_by);
        waiting.extend(
            agreeing
                .map(|sample| sample.partner)
                .filter(|&other| !all.movers.contains(other) && supporters.insert(other)),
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
            for (side, edge) in partners.iter_mut().zip(change.edges).filter(|(side, _)| !side.is_empty()) {
                *side = side.union(&vec![edge.partner].into());
            }
        }
        change.fault.alternative = Some(Alternative::Partners(partners[0].union(&partners[1])));
        Some(change)
    };
    let members: Vec<_> = members.into_iter().filter_map(allowing_for_partners).collect();
    let mut all = members.first()?.fault.clone();
    members[1..].iter().for_each(|change| all.join(&change.fault));
    Some((all, members))
}

/// A partner is known to have been in its place only when it met another member. `None` if the one before the step
/// has met none since: it may have been off all along, so that nothing moved at this time.
fn when_a_partner_moved(change: &ShiftChange, comparison: &Comparison) -> Option<Window> {
    let ([old, new], when) = (change.edges, change.fault.when);
    if old.partner == new.partner {
        return Some(when);
    }
    let in_place = |cpu: CpuId| {
        let recent = comparison.meetings.tracks[&cpu].recent.iter();
        recent.filter(|sample| comparison.majority.contains(sample.partner)).map(ShiftSample::window)
    };
    let after = in_place(new.partner).rfind(|seen| seen.after <= when.after).map_or(0, |seen| seen.after);
    let by =
        if old.went_back() { in_place(old.partner).find(|seen| seen.after > old.at)?.by } else { when.by };
    Some(when.hull(Window { after, by }))
}
