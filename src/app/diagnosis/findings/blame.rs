//! Who made a change that comparing CPUs has shown: the CPUs outside the majority, or the partners that they met?
//!
//! They are blamed with certainty if their own counters show the change too, or if any other explanation would need
//! more CPUs to have moved. Otherwise both sides are named.
//!
//! A member of the majority can have been out of place unnoticed, if it met only CPUs that were out of place too. So a
//! partner counts only together with the members that it agreed with at that very time: its *supporters*.

use std::collections::BTreeSet;

use super::comparison::Comparison;
use super::fault::{Alternative, CounterFinding, Drift, Trouble, group_alike};
use super::shift_changes::ShiftChange;
use crate::app::diagnosis::evidence::meetings::{ShiftSample, Violations};
use crate::app::diagnosis::evidence::window::Window;
use crate::app::diagnosis::tuning::{MOST_SEPARATE, SLACK, is_nearly};
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::RealInterval;

pub type Group<'a> = (CounterFinding, Vec<ShiftChange<'a>>);

/// `gone_back` holds the CPUs whose own reads have lately gone back.
/// `by_itself` gives a change as a CPU's own counter shows it, if it does.
pub fn blame<'a>(
    changes: Vec<ShiftChange<'a>>,
    comparison: &Comparison,
    gone_back: &CpuSet,
    by_itself: impl Fn(&CounterFinding) -> Option<(Trouble, Window)>,
) -> Vec<Group<'a>> {
    let mut groups = Vec::new();
    let changes = changes.into_iter().filter_map(|change| with_proved_time(change, comparison)).collect();
    let alike = group_alike(changes, |change| &change.fault);
    let faults: Vec<_> = alike.iter().map(|(all, _)| all.clone()).collect();
    // Members that went back or fell silent may have moved unseen, so each must be outvoted too.
    let unreliable = gone_back.union(&comparison.lost).intersection(&comparison.majority).len();
    // Supporters that are fewer than half of all CPUs may be the ones at fault, so they prove no move.
    let under_half = (comparison.majority.len() + comparison.outsiders.cpus().len()).saturating_sub(1) / 2;
    let shifts = faults.iter().filter(|fault| matches!(fault.kind, Trouble::Shift { .. })).count();
    for (all, members) in alike {
        let stands_with_it = |other: &&CounterFinding| match (all.kind, other.kind) {
            // If it was their partners that moved, that explains every move of about this size at this time.
            (Trouble::Drift(drift), Trouble::Drift(theirs)) => {
                all.extent().overlaps(other.extent()) && drift.slopes.overlaps(theirs.slopes)
            }
            (Trouble::Step { .. }, Trouble::Step { .. }) => {
                all.when.overlaps(other.when) && is_nearly(other.kind.amount(), all.kind.amount())
            }
            // Shifts that are too many to list share one finding, so they are outvoted together.
            (Trouble::Shift { .. }, Trouble::Shift { .. }) => shifts > MOST_SEPARATE,
            _ => false,
        };
        let alongside = faults.iter().filter(stands_with_it);
        let movers = alongside.fold(all.movers.clone(), |so_far, other| so_far.union(&other.movers));
        // Between equal sides, a difference that was there from the start is simply stated of one against the other.
        let to_beat = movers.len() - usize::from(all.is_only_between_cpus());
        let is_shift = matches!(all.kind, Trouble::Shift { .. });
        let to_beat = if is_shift { to_beat } else { (to_beat + unreliable).max(under_half) };
        let (mut certain, mut doubtful): (Vec<_>, Vec<_>) = members.into_iter().partition(|change| {
            let sides = Side::both(change.fault.kind, change.sides);
            sides.into_iter().flatten().all(|side| side.outvotes(to_beat, comparison))
        });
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
        for change in &mut doubtful {
            let apart = change.sides.into_iter().flatten().filter(|sample| sample.went_back());
            let is_step = matches!(all.kind, Trouble::Step { .. });
            let edges = change.edges.iter().filter(|edge| is_step || edge.went_back());
            let partners = apart.chain(edges).map(|sample| sample.partner);
            change.fault.alternative = Some(Alternative::Partners(partners.collect()));
        }
        groups.extend([certain, doubtful].into_iter().filter_map(|members| joined(members, comparison)));
    }
    tiny_sort::stable::sort_by_key(&mut groups, |(all, members)| {
        (members.iter().map(|change| change.edges[1].at).min(), all.when.by)
    });
    groups
}

fn joined<'a>(members: Vec<ShiftChange<'a>>, comparison: &Comparison) -> Option<Group<'a>> {
    let mut all = members.first()?.fault.clone();
    members[1..].iter().for_each(|change| all.join(&change.fault));
    if let Trouble::Drift(Drift { measured, .. }) = &mut all.kind {
        // Its time must not reach back over an earlier move of any of them.
        let moves = all.movers.iter().map(|cpu| comparison.meetings.since(cpu));
        measured.after = moves.filter(|&at| at < measured.by).fold(measured.after, i64::max);
    }
    Some((all, members))
}

/// The partners that a CPU was seen against on one side of a change.
struct Side {
    partners: CpuSet,
    during: Window,
    /// Members agree only if they are proved to be closer than this.
    size: i64,
}

impl Side {
    /// There is none before the change if the CPU was in its place then, as most are.
    fn both(kind: Trouble, sides: [&[ShiftSample]; 2]) -> [Option<Self>; 2] {
        let size = match kind {
            Trouble::Step { size, .. } | Trouble::Shift { size } => size.typical().saturating_abs(),
            Trouble::Drift(drift) => {
                (drift.best.largest_size() * drift.measured.length() as f64 / SLACK) as i64
            }
            _ => i64::MAX,
        };
        [0, 1].map(|side| {
            let (apart, together): (Vec<&ShiftSample>, Vec<_>) =
                sides[side].iter().partition(|sample| sample.went_back());
            let seen = if apart.is_empty() && side == 1 { &together } else { &apart };
            let shows_it = |sample: &&&ShiftSample| {
                sample.violations != Violations::Isolated && sample.shift.width() / 2 < size
            };
            Some(Self {
                partners: seen.iter().filter(shows_it).map(|sample| sample.partner).collect(),
                during: seen.iter().map(|sample| sample.window()).reduce(Window::hull)?,
                size: apart.iter().map(|sample| sample.shift.middle().saturating_abs()).fold(size, i64::min),
            })
        })
    }

    /// Gathers the partners' supporters during a time, until there are enough or no more.
    fn has_support(
        &self,
        during: Window,
        comparison: &Comparison,
        is_enough: impl Fn(&BTreeSet<CpuId>) -> bool,
    ) -> bool {
        let (mut supporters, mut waiting) = (BTreeSet::new(), self.partners.as_slice().to_vec());
        supporters.extend(self.partners.iter());
        while !is_enough(&supporters) {
            let Some(cpu) = waiting.pop() else { return false };
            let agrees = |met: &&ShiftSample| !met.went_back() && met.shift.largest_size() < self.size;
            let met = comparison.meetings.tracks[cpu].during(during).filter(agrees).map(|met| met.partner);
            waiting.extend(met.filter(|&met| comparison.majority.contains(met) && supporters.insert(met)));
        }
        true
    }

    /// Whether the supporters are more than `count`, and most of the members that were present.
    fn outvotes(&self, count: usize, comparison: &Comparison) -> bool {
        let tracks = &comparison.meetings.tracks;
        let is_present = |&cpu: &CpuId| tracks[cpu].during(self.during).next().is_some();
        let present = comparison.majority.iter().filter(is_present).count();
        self.has_support(self.during, comparison, |supporters| supporters.len() > count.max(present / 2))
    }
}

/// A meeting next to a step may have been with a partner that had moved too. So the step's time reaches out to meetings
/// whose partners support those on the other side. `None` if there are none: the CPU may just have met two groups.
fn with_proved_time<'a>(mut change: ShiftChange<'a>, comparison: &Comparison) -> Option<ShiftChange<'a>> {
    // A CPU that is apart on both sides has a second fault near it. Then only the two partners at the edges count.
    let is_always_apart = change.edges.iter().all(ShiftSample::went_back);
    let sides = if is_always_apart { [&change.edges[..1], &change.edges[1..]] } else { change.sides };
    let ([before, after], [old, new]) = (change.sides, Side::both(change.fault.kind, sides));
    let outwards: [(_, &mut dyn Iterator<Item = &ShiftSample>); 2] = [
        (new, &mut before.iter().rev()),
        (old, &mut after.iter().skip_while(|sample| sample.at < change.edges[1].at)),
    ];
    for (side, mut others) in outwards {
        if let (Some(side), Trouble::Step { .. }) = (side, change.fault.kind) {
            let is_joined = |other: &&ShiftSample| {
                let during = side.during.hull(other.window());
                side.has_support(during, comparison, |supporters| supporters.contains(&other.partner))
            };
            change.fault.when = change.fault.when.hull(Iterator::find(&mut others, is_joined)?.window());
        }
    }
    Some(change)
}
