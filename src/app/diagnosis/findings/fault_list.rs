//! The faults of a run, each once. One event leaves traces in several kinds of evidence, and the first to be added counts.

use super::fault::{Alternative, CounterFinding, Trouble};
use crate::app::diagnosis::evidence::window::Window;
use crate::app::diagnosis::tuning::{MARGIN, MOST_SEPARATE, OLDER_KEPT, SLACK, is_nearly};
use crate::counter::cpu_set::{CpuId, CpuSet};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FaultList {
    pub latest: Vec<CounterFinding>,
    /// One for each id: the largest of the faults for which there is no more room, with the CPUs and the count of all.
    forgotten: Vec<CounterFinding>,
}

fn goes_same_way(a: &CounterFinding, b: &CounterFinding) -> bool {
    a.kind.amount() * b.kind.amount() > 0.0
}

/// Whether a known fault accounts for a new one, on the CPUs that they share.
fn accounts_for(known: &CounterFinding, new: &CounterFinding) -> bool {
    let is_its_start = known.when.overlaps(new.when) && goes_same_way(known, new);
    let is_its_end = known.ended.is_some_and(|ended| ended.overlaps(new.when)) && !goes_same_way(known, new);
    match (known.kind, new.kind) {
        (Trouble::Stuck { .. }, Trouble::WentBack { .. }) => false,
        (Trouble::Stuck { .. }, _) => new.when.by >= known.when.after,
        (Trouble::FollowsLoad { .. } | Trouble::Irregular, kind) => {
            !matches!(kind, Trouble::Stuck { .. } | Trouble::WentBack { .. })
        }
        (Trouble::Step { .. }, Trouble::Step { .. }) if new.kind.amount() / known.kind.amount() > MARGIN => {
            false
        }
        (
            Trouble::Step { .. },
            Trouble::Step { .. } | Trouble::RateChange { .. } | Trouble::WentBack { reads: 1, .. },
        )
        | (Trouble::RateChange { .. }, Trouble::RateChange { .. }) => is_its_start || is_its_end,
        (Trouble::Drift(_), Trouble::RateChange { .. }) => {
            new.alternative.is_none() && (is_its_start || is_its_end)
        }
        (Trouble::Drift(drift), Trouble::Step { .. }) => {
            let most = SLACK * drift.slopes.largest_size() * new.when.length() as f64;
            known.extent().overlaps(new.when) && new.kind.amount().abs() <= most
        }
        (Trouble::Drift(_), Trouble::Drift(_)) => {
            known.extent().overlaps(new.when) && goes_same_way(known, new)
        }
        (Trouble::Shift { .. }, Trouble::Shift { .. }) => known.is_alike(new),
        _ => false,
    }
}

/// Whether a known fault was made of the first traces of a new one, and gives way to it.
fn is_trace_of(known: &CounterFinding, new: &CounterFinding) -> bool {
    if let (Trouble::Shift { .. }, Trouble::WentBack { reads: 2.., worst, .. }) = (known.kind, new.kind) {
        return is_nearly(known.kind.amount().abs(), worst.size() as f64);
    }
    let is_ongoing_drift = matches!(known.kind, Trouble::Drift(_)) && known.ended.is_none();
    let is_timely = is_ongoing_drift || known.when.by >= new.when.after;
    new.kind.is_unfit() && !known.kind.is_unfit() && accounts_for(new, known) && is_timely
}

/// Whether a new fault puts back what a known one changed.
fn undoes(new: &CounterFinding, known: &CounterFinding) -> bool {
    let is_as_certain = match (&known.alternative, &new.alternative) {
        (_, None) => true,
        // A partner that was never seen in its place before may have been off from the start, and moved only once.
        (Some(Alternative::Partners(partners)), Some(Alternative::Partners(_))) => {
            partners.len() == 1 || known.when.after > 0
        }
        (_, Some(Alternative::SystemClock)) => new.movers.without(&known.movers).is_empty(),
        _ => false,
    };
    let is_opposite = match (known.kind, new.kind) {
        (Trouble::Step { size, .. }, Trouble::Step { size: back, .. }) => {
            size.narrowest().distance(back.narrowest().reversed()) == 0
        }
        (Trouble::RateChange { from, .. }, Trouble::RateChange { to, .. }) => !from.differs_from(to, 0.0),
        _ => false,
    };
    is_opposite
        && is_as_certain
        && known.ended.is_none()
        && known.when.after < new.when.after
        && known.when.by <= new.when.by
        && !goes_same_way(known, new)
}

/// The largest, with the CPUs and the count of all.
fn summed_up(a: CounterFinding, b: CounterFinding) -> CounterFinding {
    let (mut larger, smaller) = if a.kind.amount().abs() >= b.kind.amount().abs() { (a, b) } else { (b, a) };
    if let (Trouble::Shift { .. }, Trouble::Shift { .. }) = (larger.kind, smaller.kind) {
        larger.join(&smaller);
    } else {
        larger.add_cpus_of(&smaller);
        larger.episodes += smaller.episodes;
    }
    larger
}

impl FaultList {
    pub fn iter(&self) -> impl Iterator<Item = &CounterFinding> + Clone {
        self.forgotten.iter().chain(&self.latest)
    }

    pub fn cpus_where(&self, test: impl Fn(&CounterFinding) -> bool) -> CpuSet {
        self.iter().filter(|fault| test(fault)).fold(CpuSet::default(), |all, fault| all.union(&fault.cpus()))
    }

    pub fn add(&mut self, mut new: CounterFinding) {
        let traces = self.latest.iter_mut().filter(|known| is_trace_of(known, &new));
        traces.for_each(|known| known.movers = known.movers.without(&new.movers));
        self.latest.retain(|known| !known.movers.is_empty());
        for index in (0..self.latest.len()).rev() {
            let known = &self.latest[index];
            let shared = known.movers.intersection(&new.movers);
            if shared.is_empty() {
                continue;
            }
            let end = if accounts_for(known, &new) {
                new.ended.filter(|_| known.ended.is_none() && matches!(new.kind, Trouble::Drift(_)))
            } else if undoes(&new, known) {
                Some(new.when)
            } else {
                continue;
            };
            new.movers = new.movers.without(&shared);
            if let Some(end) = end {
                self.end_for(index, shared, end, new.is_settled);
            }
        }
        if new.movers.is_empty() {
            return;
        }
        let is_recurring = new.kind.is_unfit() || matches!(new.kind, Trouble::WentBack { .. });
        match self.latest.iter_mut().find(|known| is_recurring && known.is_alike(&new)) {
            Some(known) => known.join(&new),
            None => self.latest.push(new),
        }
    }

    fn end_for(&mut self, index: usize, cpus: CpuSet, end: Window, is_settled: bool) {
        let known = &mut self.latest[index];
        let rest = CounterFinding { movers: known.movers.without(&cpus), ..known.clone() };
        (known.movers, known.ended, known.is_settled) = (cpus, Some(end), known.is_settled && is_settled);
        if !rest.movers.is_empty() {
            self.latest.insert(index + 1, rest);
        }
    }

    /// A CPU that an earlier move has put where it is, or whose reference that move has shifted, is not named again.
    pub fn add_shift(&mut self, mut shift: CounterFinding, reference: CpuId) {
        for known in &self.latest {
            let is_lasting_move = match known.kind {
                Trouble::Step { .. } => known.ended.is_none_or(|ended| ended.by > shift.when.by),
                kind => matches!(kind, Trouble::Drift(_) | Trouble::RateChange { .. }),
            };
            if is_lasting_move && known.when.after < shift.when.by {
                shift.movers =
                    shift.movers.filter(|cpu| known.movers.contains(cpu) == known.movers.contains(reference));
            }
        }
        if let Some(Alternative::Partners(partners)) = &mut shift.alternative {
            *partners = partners.without(&shift.movers);
        }
        self.add(shift);
    }

    pub fn make_room(&mut self) {
        while self.latest.len() > OLDER_KEPT
            && let Some(oldest) = self.latest.iter().position(|fault| !fault.kind.is_unfit())
        {
            let oldest = self.latest.remove(oldest);
            let earlier = self.forgotten.extract_if(.., |known| known.id() == oldest.id()).next();
            self.forgotten.extend(earlier.into_iter().chain([oldest]).reduce(summed_up));
        }
    }

    /// For each id, the largest first, and then one finding for all beyond [`MOST_SEPARATE`].
    pub fn findings(&self) -> Vec<CounterFinding> {
        let mut all: Vec<_> = self.iter().cloned().collect();
        let rank = |fault: &CounterFinding| (fault.id(), fault.is_accepted, fault.episodes > 1);
        tiny_sort::stable::sort_by(&mut all, |a, b| {
            rank(a).cmp(&rank(b)).then(b.kind.amount().abs().total_cmp(&a.kind.amount().abs()))
        });
        let condensed = |alike: &[CounterFinding]| {
            let (separate, rest) = alike.split_at(alike.len().min(MOST_SEPARATE));
            [separate, rest.iter().cloned().reduce(summed_up).as_slice()].concat()
        };
        all.chunk_by(|a, b| a.id() == b.id() && a.is_accepted == b.is_accepted).flat_map(condensed).collect()
    }
}
