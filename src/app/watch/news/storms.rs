//! Turns a storm of events with one id into a count.

use std::collections::BTreeMap;

use super::item::NewsItem;
use crate::app::base::id::FindingId;
use crate::app::run::events::Happening;
use crate::counter::units::{Nanos, SECOND};

/// A storm gets one line in this time.
const PERIOD: Nanos = 10 * SECOND;
/// More events of one id than this in a period are a storm. It is over after a period with no more than this.
const MOST_LINES: u64 = 5;
/// An event that is this many times as large as any other of its storm is told at once.
const STANDS_OUT: f64 = 2.0;

#[derive(Debug)]
struct Period {
    ends_at: Nanos,
    events: u64,
    is_storm: bool,
    largest: f64,
    held: Option<NewsItem>,
}

#[derive(Debug, Default)]
pub struct Storms(BTreeMap<Option<FindingId>, Period>);

impl Storms {
    /// Gives the items that are to be told by `now`, or with `None` all that are left.
    pub fn pass(&mut self, items: Vec<NewsItem>, now: Option<Nanos>) -> Vec<NewsItem> {
        let mut told = Vec::new();
        for item in items {
            let at = item.event.at;
            self.end_periods(at, &mut told);
            let calm = Period {
                ends_at: at.saturating_add(PERIOD),
                events: 0,
                is_storm: false,
                largest: 0.0,
                held: None,
            };
            let period = self.0.entry(item.event.id).or_insert(calm);
            let stands_out = item.size() > STANDS_OUT * period.largest;
            period.is_storm |= period.events >= MOST_LINES;
            period.events = period.events.saturating_add(item.count);
            period.largest = period.largest.max(item.size());
            if period.is_storm && !stands_out && !matches!(item.event.kind, Happening::Corrected { .. }) {
                period.held = period.held.take().into_iter().chain([item]).reduce(together);
            } else {
                told.push(item);
            }
        }
        self.end_periods(now.unwrap_or(Nanos::MAX), &mut told);
        told
    }

    fn end_periods(&mut self, now: Nanos, told: &mut Vec<NewsItem>) {
        self.0.retain(|_, period| {
            if now < period.ends_at {
                return true;
            }
            told.extend(period.held.take());
            period.ends_at = period.ends_at.saturating_add(PERIOD);
            std::mem::take(&mut period.events) > MOST_LINES && now < period.ends_at
        });
    }
}

fn together(earlier: NewsItem, later: NewsItem) -> NewsItem {
    let (count, cpus) =
        (earlier.count.saturating_add(later.count), earlier.event.cpus.union(&later.event.cpus));
    let (at, severity) =
        (earlier.event.at.max(later.event.at), earlier.event.severity.max(later.event.severity));
    let mut event = if later.size() >= earlier.size() { later.event } else { earlier.event };
    (event.at, event.cpus, event.severity) = (at, cpus, severity);
    NewsItem { event, count }
}
