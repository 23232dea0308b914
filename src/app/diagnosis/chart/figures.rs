//! The figures of a report on how the CPUs compare.

use crate::app::base::figure::Figure;
use crate::app::base::heat_map::Reading;
use crate::app::base::tick_unit::TickUnit;
use crate::app::diagnosis::chart::heat_map::Pairs;
use crate::app::diagnosis::chart::{order, shift};
use crate::app::diagnosis::report::cpus::{self, CpuStatus};
use crate::app::run::snapshot::Snapshot;

/// Finer heat maps would only make the page larger.
const MOST_MAP_BANDS: usize = 128;
/// The intervals are shown for this many groups of like CPUs, the worst first.
const MOST_GROUPS: usize = 24;
/// The evidence is shown for this many of those at fault.
const MOST_GROUPS_WITH_EVIDENCE: usize = 3;

pub fn between_cpus(snapshot: &Snapshot) -> Vec<Figure> {
    let (shifts, unit) = (&snapshot.shifts, TickUnit::time(snapshot.nanos(1)));
    let groups = cpus::like_cpus(snapshot, shifts);
    if groups.is_empty() {
        return Vec::new();
    }
    let mut intervals = shift::intervals(snapshot, shifts, &groups[..groups.len().min(MOST_GROUPS)], unit);
    if groups.len() > MOST_GROUPS {
        intervals.title += &format!(": the first {MOST_GROUPS} of {} groups", groups.len());
    }
    let map = |reading| {
        let pairs = Pairs::of(snapshot, shifts, reading)?;
        Some(Figure::HeatMap(pairs.map(0..pairs.entries.len(), 0..pairs.entries.len(), MOST_MAP_BANDS, unit)))
    };
    let at_fault = groups.iter().filter(|group| group.status == CpuStatus::AtFault).count();
    let shown = groups
        .iter()
        .take(at_fault.clamp(1, MOST_GROUPS_WITH_EVIDENCE))
        .map(|group| group.first_besides(shifts.reference));
    let evidence = shown.flat_map(|cpu| {
        [shift::over_time(snapshot, shifts, cpu, unit), shift::distributions(snapshot, cpu, unit)]
    });
    let margin = order::closest_gaps(snapshot, unit).map(Figure::Chart);
    let rest = evidence.chain([order::backward_share(snapshot)]).map(|chart| chart.map(Figure::Chart));
    [Some(Figure::Ranges(intervals)), margin, map(Reading::Shift), map(Reading::Latency)]
        .into_iter()
        .chain(rest)
        .flatten()
        .collect()
}
