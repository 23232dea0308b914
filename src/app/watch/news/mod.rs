//! What is new in each snapshot of a run, for a watch that tells of each event once.

pub mod counters;
pub mod item;
pub mod lasting;
pub mod occurrences;
pub mod storms;

use self::counters::CounterFaults;
pub use self::item::NewsItem;
use self::lasting::LastingFindings;
use self::occurrences::Occurrences;
use self::storms::Storms;
use crate::app::base::id::FindingId;
use crate::app::run::snapshot::Snapshot;

#[derive(Debug, Default)]
pub struct News {
    occurrences: Occurrences,
    counters: CounterFaults,
    findings: LastingFindings,
    storms: Storms,
    stalls_seen: u64,
}

impl News {
    /// What is to be told now. At the last look, nothing is held back to be confirmed or counted.
    pub fn look(&mut self, snapshot: &Snapshot, is_last: bool) -> Vec<NewsItem> {
        let events = self.occurrences.new_in(snapshot).into_iter();
        let mut items: Vec<_> = events.map(|event| NewsItem { event, count: 1 }).collect();
        self.add_unlisted_stalls(&mut items, snapshot.stalls.long.count);
        items.extend(self.counters.new_in(snapshot, is_last));
        items.extend(self.findings.new_in(snapshot, is_last));
        tiny_sort::stable::sort_by_key(&mut items, |item| item.event.at);
        self.storms.pass(items, (!is_last).then_some(snapshot.now))
    }

    /// A snapshot lists only the latest stalls, but counts all.
    fn add_unlisted_stalls(&mut self, items: &mut [NewsItem], count: u64) {
        let new = count.saturating_sub(std::mem::replace(&mut self.stalls_seen, count));
        let listed: Vec<_> =
            items.iter_mut().filter(|item| item.event.id == Some(FindingId::Stall)).collect();
        let unlisted = new.saturating_sub(listed.len() as u64);
        if let Some(largest) = listed.into_iter().max_by(|a, b| a.size().total_cmp(&b.size())) {
            largest.count += unlisted;
        }
    }
}
