//! Which figures go into a report.

use crate::app::base::figure::Figure;
use crate::app::diagnosis::chart::heat_map::{Pairs, Reading};
use crate::app::diagnosis::chart::{order, shift};
use crate::app::diagnosis::report::cpus::{self, Standing};
use crate::app::run::settings::Scope;
use crate::app::run::snapshot::Snapshot;
use crate::app::run::tick_unit::TickUnit;
use crate::app::{calibration, cost, stalls, watch};

/// Finer heat maps would only make the page larger.
const MOST_MAP_BANDS: usize = 128;
/// The intervals are shown for this many groups of like CPUs, the worst first.
const MOST_GROUPS: usize = 24;
/// The evidence is shown for this many of those at fault.
const MOST_GROUPS_WITH_EVIDENCE: usize = 3;

/// Those that the run has the data for, in the order of the explorer's screens.
pub fn of_run(snapshot: &Snapshot) -> Vec<Figure> {
    let (scope, mut figures) = (snapshot.settings.scope, Vec::new());
    if scope.covers(Scope::Shift) {
        figures.extend(between_cpus(snapshot));
    }
    figures.extend(calibration::chart::witnesses(snapshot).map(Figure::Chart));
    figures.extend(cost::chart::medians(&snapshot.costs).map(Figure::Ranges));
    figures.extend(stalls::chart::distribution(&snapshot.stalls.per_cpu, "all CPUs").map(Figure::Chart));
    if scope == Scope::Everything {
        let drifts =
            snapshot.clock_drifts.iter().filter_map(|drift| watch::chart::drift(snapshot, drift, None));
        figures
            .extend(drifts.chain(watch::chart::allan_deviation(&snapshot.clock_drifts)).map(Figure::Chart));
    }
    figures
}

fn between_cpus(snapshot: &Snapshot) -> Vec<Figure> {
    let (shifts, unit) = (&snapshot.shifts, TickUnit::time(snapshot));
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
    let at_fault = groups.iter().filter(|group| group.standing == Standing::AtFault).count();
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
