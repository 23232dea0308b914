//! Whether the hosts of a fleet agree on the time of day.
//!
//! Each report bounds its host's offset from UTC, so two reports bound the difference between their hosts.

use schemars::JsonSchema;
use serde::Serialize;

use super::entry::{Entry, Reason};
use super::outliers::FAR;
use crate::app::base::show;
use crate::app::run::settings::SourceKind;
use crate::counter::interval::RealInterval;
use crate::counter::statistics::median;
use crate::counter::units::MILLISECOND;

pub const ODD_TIME_OFFSET: &str = "odd-time-offset";
/// Working time daemons leave hosts this far apart, however well the others agree.
const LEAST_ODD_DISTANCE: f64 = 2.0 * MILLISECOND as f64;
/// No scatter among the others excuses a host that is proved to be this far from them.
const ALWAYS_ODD_DISTANCE: f64 = 10.0 * MILLISECOND as f64;

/// Each host counts as it was when its report was made.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct TimeAgreement {
    /// The two hosts that can be furthest apart: no two differ by more than its `high_ns`. Null unless two hosts had a witness.
    pub worst_pair: Option<HostPair>,
    /// The two that are proved to be furthest apart. Null if all may agree.
    pub furthest_proved_pair: Option<HostPair>,
    /// The files of the hosts whose offset is unknown, and for which the pairs say nothing.
    pub without_witness: Vec<String>,
}

/// The wall time of one host less that of another lies between `low_ns` and `high_ns`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct HostPair {
    pub ahead: String,
    pub behind: String,
    pub low_ns: f64,
    pub high_ns: f64,
}

impl TimeAgreement {
    pub fn of(entries: &[Entry]) -> Self {
        let hosts: Vec<_> = entries.iter().filter_map(|entry| Some((&entry.file, entry.offset()?))).collect();
        // The pair for which `of_ahead` less `of_behind` is greatest. One host may lead both lists, so each has two.
        let furthest = |of_ahead: fn(RealInterval) -> f64, of_behind: fn(RealInterval) -> f64| {
            let first_two = |key: &dyn Fn(RealInterval) -> f64| {
                let mut order = Vec::from_iter(0..hosts.len());
                tiny_sort::stable::sort_by(&mut order, |&a, &b| key(hosts[a].1).total_cmp(&key(hosts[b].1)));
                order.truncate(2);
                order
            };
            let (ahead, behind) = (first_two(&|offset| -of_ahead(offset)), first_two(&of_behind));
            let pairs =
                ahead.iter().flat_map(|&a| behind.iter().map(move |&b| (a, b))).filter(|(a, b)| a != b);
            let distance = |&(a, b): &(usize, usize)| of_ahead(hosts[a].1) - of_behind(hosts[b].1);
            let (a, b) = pairs.min_by(|x, y| distance(y).total_cmp(&distance(x)))?;
            let RealInterval { low, high } = difference(hosts[a].1, hosts[b].1);
            Some(HostPair {
                ahead: hosts[a].0.clone(),
                behind: hosts[b].0.clone(),
                low_ns: low,
                high_ns: high,
            })
        };
        let unwitnessed = entries.iter().filter(|entry| entry.offset().is_none());
        Self {
            worst_pair: furthest(|offset| offset.high, |offset| offset.low),
            furthest_proved_pair: furthest(|offset| offset.low, |offset| offset.high)
                .filter(|pair| pair.low_ns > 0.0),
            without_witness: unwitnessed.map(|entry| entry.file.clone()).collect(),
        }
    }
}

fn difference(one: RealInterval, other: RealInterval) -> RealInterval {
    RealInterval { low: one.low - other.high, high: one.high - other.low }
}

/// Where the hosts of a fleet are.
struct Peers {
    /// The median of their lower bounds, and that of their upper bounds. The true median lies between.
    usual: RealInterval,
    /// A host that is proved to be further than this from others is apart from them.
    margin: f64,
    /// Whether most hosts are within the margin of `usual`. If not, there is no rest to be apart from.
    has_majority: bool,
    /// The highest lower bound, and the lowest upper bound.
    extremes: (f64, f64),
}

impl Peers {
    fn of(offsets: &[RealInterval]) -> Option<Self> {
        let (lows, highs) =
            (offsets.iter().map(|offset| offset.low), offsets.iter().map(|offset| offset.high));
        let usual = RealInterval { low: median(lows.clone())?, high: median(highs.clone())? };
        let deviation = median(offsets.iter().map(|offset| (offset.middle() - usual.middle()).abs()))?;
        // `max` and `min` pass over a NaN from a damaged report.
        let margin = ALWAYS_ODD_DISTANCE.min(LEAST_ODD_DISTANCE.max(FAR * deviation));
        // Hosts within half the margin on either side are within the whole of it of each other.
        let near = offsets.iter().filter(|&&offset| difference(offset, usual).least_size() <= margin / 2.0);
        let extremes = (lows.reduce(f64::max)?, highs.reduce(f64::min)?);
        Some(Self { usual, margin, has_majority: 2 * near.count() > offsets.len(), extremes })
    }

    fn oddity(&self, offset: RealInterval) -> Option<String> {
        if self.has_majority {
            let from_rest = difference(offset, self.usual);
            let is_odd = from_rest.least_size() > self.margin;
            let whose = if offset.least_size() == 0.0 { ", though it agrees with UTC itself" } else { "" };
            return is_odd.then(|| format!("Its wall time is {} most hosts'{whose}.", lead(from_rest)));
        }
        // Of two hosts that are apart, one at least is over half as far from UTC.
        let from_furthest = (offset.low - self.extremes.1).max(self.extremes.0 - offset.high);
        (from_furthest > self.margin && offset.least_size() > self.margin / 2.0).then(|| {
            let apart = show::at_least(from_furthest);
            format!("Its wall time is {} UTC, and {apart} or more from another host's.", lead(offset))
        })
    }
}

/// `19.2 ms to 20.9 ms ahead of`, for an interval that does not hold zero.
fn lead(offset: RealInterval) -> String {
    let side = if offset.low > 0.0 { "ahead of" } else { "behind" };
    format!("{} to {} {side}", show::at_least(offset.least_size()), show::bound(offset.largest_size()))
}

/// Gives a reason to each host that is proved to be apart from the rest. A real host is held only against real ones.
pub fn mark_odd_offsets(entries: &mut [Entry]) {
    let is_real = |entry: &Entry| entry.origin == SourceKind::Live;
    let real =
        Peers::of(&Vec::from_iter(entries.iter().filter(|entry| is_real(entry)).filter_map(Entry::offset)));
    let all = Peers::of(&Vec::from_iter(entries.iter().filter_map(Entry::offset)));
    for entry in entries {
        let peers = if is_real(entry) { &real } else { &all };
        let summary = peers.as_ref().zip(entry.offset()).and_then(|(peers, offset)| peers.oddity(offset));
        entry.reasons.extend(summary.map(|summary| Reason { id: ODD_TIME_OFFSET.into(), summary }));
    }
}
