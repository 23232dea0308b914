//! The verdict as a sentence.

use super::{answers, findings};
use crate::app::base::id::Verdict;
use crate::app::base::show;
use crate::app::run::answers::Question;
use crate::app::run::finding::Finding;
use crate::app::run::settings::Scope;
use crate::app::run::snapshot::Snapshot;
use crate::app::{kernel_log, true_time};

const MOST_FAULTS_NAMED: usize = 3;

pub fn headline(snapshot: &Snapshot) -> String {
    let faults = || snapshot.findings.iter().filter(|finding| finding.faults() > 0);
    if let count @ 2.. = faults().map(Finding::faults).sum::<u64>() {
        let summaries: Vec<_> = faults()
            .take(MOST_FAULTS_NAMED)
            .map(|finding| findings::text(snapshot, finding).summary)
            .collect();
        let among = if faults().count() > MOST_FAULTS_NAMED { ", among them these" } else { "" };
        return format!("{} faults{among}. {}", show::grouped(count), summaries.join(" "));
    }
    if snapshot.verdict != Verdict::Pass
        && let Some(gravest) = snapshot.findings.first()
    {
        return findings::text(snapshot, gravest).summary;
    }
    if let Some(sentence) = snapshot.headline_of_pass(snapshot.settings.scope) {
        let limit = snapshot.settings.limits.max_stall.filter(|_| snapshot.settings.scope == Scope::Stalls);
        let kept =
            limit.map(|limit| format!(" No stall was over your limit of {}.", show::time(limit as f64)));
        return sentence + &kept.unwrap_or_default();
    }
    let frequency = snapshot.calibration().map(|found| found.estimate);
    let cost = snapshot.answers.iter().find(|answer| answer.question == Question::FastClock);
    match (snapshot.settings.scope, snapshot.worst_pair_ever, frequency, cost) {
        (Scope::Everything | Scope::Shift, Some(ticks), ..) => {
            let cpus = match snapshot.shifts.per_cpu.len() {
                2 => "Both".into(),
                count => format!("All {}", show::grouped(count as u64)),
            };
            let order = if snapshot.order.violations == 0 {
                "no read went backwards"
            } else {
                "you accept that shift"
            };
            format!("{cpus} CPUs agree to within ±{}, and {order}.", snapshot.bound(ticks))
        }
        (Scope::Everything | Scope::Shift, ..) => {
            "The only CPU's counter runs steadily, and no read went backwards.".into()
        }
        (Scope::Calibration, _, Some(estimate), _) => {
            true_time::wording::headline_of_calibration(snapshot, estimate)
        }
        (Scope::Cost, .., Some(answer)) => {
            format!("clock_gettime takes {}", answers::detail(snapshot, &answer.reply))
        }
        _ => kernel_log::wording::headline_of_pass(snapshot),
    }
}
