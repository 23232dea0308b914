//! The figures of a report on how the CPUs compare.

use crate::app::base::figure::Figure;
use crate::app::base::heat_map::Reading;
use crate::app::base::tick_unit::TickUnit;
use crate::app::diagnosis::chart::heat_map::Pairs;
use crate::app::diagnosis::chart::shift;
use crate::app::diagnosis::report::cpus::{self, CpuStatus};
use crate::app::run::snapshot::Snapshot;
use crate::app::timeline::window::{TimeScale, Window};

/// Finer heat maps would only make the page larger.
const MOST_MAP_BANDS: usize = 128;
/// The intervals are shown for this many groups of like CPUs, the worst first.
const MOST_GROUPS: usize = 24;
/// The shift over time is shown for this many of those at fault.
const MOST_GROUPS_OVER_TIME: usize = 3;

/// The present interval of each group of like CPUs.
pub fn intervals(snapshot: &Snapshot) -> Option<Figure> {
    let (shifts, unit) = (&snapshot.shifts, TickUnit::time(snapshot.nanos(1)));
    let groups = cpus::like_cpus(snapshot, shifts);
    let mut intervals = shift::intervals(snapshot, shifts, &groups[..groups.len().min(MOST_GROUPS)], unit);
    if groups.len() > MOST_GROUPS {
        intervals.title += &format!(": the first {MOST_GROUPS} of {} groups", groups.len());
    }
    (!groups.is_empty()).then_some(Figure::Ranges(intervals))
}

/// The shift over time of the CPUs that are at fault.
pub fn faults_over_time(snapshot: &Snapshot, window: Window) -> Vec<Figure> {
    let shifts = &snapshot.shifts;
    let scale = TimeScale { window, unit: TickUnit::time(snapshot.nanos(1)), zooms_to_estimate: false };
    let at_fault =
        cpus::like_cpus(snapshot, shifts).into_iter().filter(|group| group.status >= CpuStatus::Suspect);
    let shown = at_fault.take(MOST_GROUPS_OVER_TIME).map(|group| group.first_besides(shifts.reference));
    shown.filter_map(|cpu| shift::over_time(snapshot, shifts, cpu, scale)).map(Figure::Chart).collect()
}

/// The proof where a shift is proved, and otherwise the estimate; and the latency. One pair makes no map.
pub fn heat_maps(snapshot: &Snapshot) -> Vec<Figure> {
    let shifts = &snapshot.shifts;
    let is_proved =
        shifts.per_cpu.iter().any(|shift| shift.interval.is_some_and(|interval| !interval.contains(0)));
    let map = |reading| {
        let pairs = Pairs::of(snapshot, shifts, reading).filter(|pairs| pairs.entries.len() > 2)?;
        let (all, unit) = (0..pairs.entries.len(), TickUnit::time(snapshot.nanos(1)));
        Some(Figure::HeatMap(pairs.map(all.clone(), all, [MOST_MAP_BANDS; 2], unit)))
    };
    [if is_proved { Reading::Shift } else { Reading::Estimate }, Reading::Latency]
        .into_iter()
        .filter_map(map)
        .collect()
}
