//! Tells each fault of the counters once it has settled, and corrects a line that later probes supersede.

use super::item::NewsItem;
use crate::app::base::id::Severity;
use crate::app::diagnosis::findings::fault::{CounterFinding, Trouble};
use crate::app::diagnosis::tuning::OLDER_KEPT;
use crate::app::run::events::{self, Event, Happening};
use crate::app::run::finding::Finding;
use crate::app::run::snapshot::Snapshot;
use crate::counter::cpu_set::CpuSet;

#[derive(Debug, Default)]
pub struct CounterFaults {
    /// As they were when last told of.
    told: Vec<CounterFinding>,
    /// Every CPU that a line has named.
    named: CpuSet,
}

fn shares_cpus(a: &CounterFinding, b: &CounterFinding) -> bool {
    !a.cpus().intersection(&b.cpus()).is_empty()
}

/// Each snapshot may refine the time and the size of a recent fault. That makes it no other fault.
fn is_same(told: &CounterFinding, fault: &CounterFinding) -> bool {
    let is_timely = match fault.kind {
        Trouble::Step { .. } | Trouble::RateChange { .. } => told.when.overlaps(fault.when),
        _ => told.extent().overlaps(fault.extent()),
    };
    is_timely
        && told.id() == fault.id()
        && told.cpus() == fault.cpus()
        && told.alternative.is_some() == fault.alternative.is_some()
}

fn reads(fault: &CounterFinding) -> (u64, crate::counter::units::Nanos) {
    if let Trouble::WentBack { reads, latest_at, .. } = fault.kind { (reads, latest_at) } else { (0, 0) }
}

impl CounterFaults {
    pub fn new_in(&mut self, snapshot: &Snapshot, is_last: bool) -> Vec<NewsItem> {
        let faults = || snapshot.counter_faults.iter().filter(|fault| fault.severity() > Severity::Info);
        let mut earlier = std::mem::take(&mut self.told);
        let mut take = |test: &dyn Fn(&CounterFinding) -> bool| {
            earlier.iter().position(test).map(|index| earlier.remove(index))
        };
        let matched: Vec<_> = faults().map(|fault| (fault, take(&|told| is_same(told, fault)))).collect();
        let mut items = Vec::new();
        for (fault, same) in matched {
            let is_superseded =
                |told: &CounterFinding| shares_cpus(told, fault) && fault.extent().overlaps(told.when);
            let superseded = same.is_none().then(|| {
                take(&|told| {
                    is_superseded(told)
                        || (shares_cpus(told, fault) && !matches!(told.kind, Trouble::Step { .. }))
                })
            });
            let before = same.clone().or(superseded.flatten());
            if !fault.is_settled && !is_last {
                self.told.extend(before);
                continue;
            }
            let mut both = events::of_fault(fault, snapshot);
            let (start, end) = (both.next().expect("a fault has a start"), both.next());
            let (count, latest_at) = reads(fault);
            let more_reads = count.saturating_sub(before.as_ref().map_or(0, |told| reads(told).0));
            let is_end_told = before.as_ref().is_some_and(|told| told.ended.is_some());
            items.extend(match before {
                None => Some(NewsItem { event: start, count: count.max(1) }),
                Some(_) if same.is_some() => (more_reads > 0)
                    .then_some(NewsItem { event: Event { at: latest_at, ..start }, count: more_reads }),
                // A fault that spreads, or of which a part has ended, leaves the earlier line true.
                Some(told)
                    if told.id() == fault.id()
                        && told.alternative.is_none()
                        && fault.alternative.is_none()
                        && is_part(&told, fault, snapshot) =>
                {
                    let has_spread = !fault.movers.without(&told.movers).is_empty();
                    has_spread.then_some(NewsItem { event: Event { at: snapshot.now, ..start }, count: 1 })
                }
                Some(earlier) => {
                    let kind = Happening::Corrected { earlier, now: Some(fault.clone()) };
                    Some(NewsItem { event: Event { at: snapshot.now, kind, ..start }, count: 1 })
                }
            });
            items.extend(end.filter(|_| !is_end_told).map(|event| NewsItem { event, count: 1 }));
            self.told.push(fault.clone());
        }
        // Once the list is full, old faults leave it without being wrong.
        for earlier in earlier.into_iter().filter(|_| snapshot.counter_faults.len() < OLDER_KEPT) {
            if earlier.when.by >= snapshot.since {
                let (id, cpus, kind) =
                    (Some(earlier.id()), earlier.cpus(), Happening::Corrected { earlier, now: None });
                items.push(NewsItem {
                    event: Event {
                        at: snapshot.now,
                        id,
                        severity: Severity::Info,
                        cpus,
                        size_nanos: None,
                        kind,
                    },
                    count: 1,
                });
            }
        }
        self.add_unlisted(&mut items, snapshot);
        items
    }

    /// Among very many faults, some leave the list before they are told. The finding that sums them up names their CPUs.
    fn add_unlisted(&mut self, items: &mut Vec<NewsItem>, snapshot: &Snapshot) {
        self.named = items.iter().fold(self.named.clone(), |all, item| all.union(&item.event.cpus));
        let listed =
            snapshot.counter_faults.iter().fold(CpuSet::default(), |all, fault| all.union(&fault.cpus()));
        for finding in &snapshot.findings {
            if let Finding::Counter(fault) = finding
                && fault.severity() > Severity::Info
                && !fault.cpus().without(&self.named).without(&listed).is_empty()
            {
                self.named = self.named.union(&fault.cpus());
                let start = events::of_fault(fault, snapshot).next();
                items.extend(
                    start.map(|start| NewsItem { event: Event { at: snapshot.now, ..start }, count: 1 }),
                );
            }
        }
    }
}

/// Whether every CPU that a line named still has a fault with that id.
fn is_part(told: &CounterFinding, fault: &CounterFinding, snapshot: &Snapshot) -> bool {
    let alike = || {
        snapshot
            .counter_faults
            .iter()
            .filter(|other| other.id() == fault.id() && other.extent().overlaps(told.extent()))
    };
    told.movers.iter().all(|cpu| alike().any(|other| other.movers.contains(cpu)))
}
