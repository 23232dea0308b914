//! The charts that prove a report's verdict. A page shows them first, and all others last.

use crate::app::base::figure::Figure;
use crate::app::base::id::{FindingId, Severity};
use crate::app::base::tick_unit::TickUnit;
use crate::app::diagnosis::chart::figures;
use crate::app::run::settings::Scope;
use crate::app::run::snapshot::Snapshot;
use crate::app::timeline::chart::{Lane, RATE, SHIFT, WALL_TIME};
use crate::app::timeline::window::{TimeScale, Window};
use crate::app::timeline::{self, events};
use crate::app::{calibration, cost};

/// The lanes of the timeline in which something happens.
pub fn lanes(snapshot: &Snapshot, window: Window, is_wanted: impl Fn(&Lane) -> bool) -> Vec<Figure> {
    let scale = TimeScale { window, unit: TickUnit::time(snapshot.nanos(1)), zooms_to_estimate: false };
    let lanes = timeline::chart::lanes(snapshot, scale, window.until).into_iter();
    lanes.filter(|lane| !lane.is_flat && is_wanted(lane)).map(|lane| Figure::Chart(lane.chart)).collect()
}

/// For each warning or failure, what shows it. For a pass, the bounds that it rests on.
pub fn of(snapshot: &Snapshot) -> Vec<Figure> {
    let (all, run) = (events::in_order(snapshot), events::whole_run(snapshot));
    let intervals =
        || snapshot.settings.scope.covers(Scope::Shift).then(|| figures::intervals(snapshot)).flatten();
    let mut proofs = Vec::new();
    let grave = || snapshot.findings.iter().filter(|finding| finding.severity() > Severity::Info);
    // A system clock that only follows the counters is shown by their charts.
    for finding in grave().filter(|finding| finding.severity() != Severity::Fail || finding.faults() > 0) {
        let event = all.iter().find(|event| event.id == Some(finding.id()));
        let shown: Vec<Figure> = match (finding.id(), event) {
            (FindingId::CpuShift | FindingId::TooLittleEvidence, _) => intervals().into_iter().collect(),
            (FindingId::CpuDrift, _) => figures::faults_over_time(snapshot, run),
            (FindingId::SlowClock, _) => {
                Vec::from_iter(cost::chart::medians(&snapshot.costs).map(Figure::Ranges))
            }
            (FindingId::WrongRate | FindingId::WitnessesDisagree, _) => {
                Vec::from_iter(calibration::chart::witnesses(snapshot).map(Figure::Chart))
            }
            (id, Some(event)) => {
                let is_about_wall_time = matches!(id, FindingId::WallClockJump | FindingId::ClockRatesDiffer);
                let names: &[&str] = if is_about_wall_time { &[WALL_TIME] } else { &[SHIFT, RATE] };
                lanes(snapshot, events::frame(event, &all).inside(run), |lane| names.contains(&lane.name))
            }
            (_, None) => Vec::new(),
        };
        for figure in shown {
            if !proofs.contains(&figure) {
                proofs.push(figure);
            }
        }
    }
    if grave().next().is_none() {
        proofs.extend(intervals());
    }
    proofs
}
