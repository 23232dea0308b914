//! A report as metrics for node_exporter's textfile collector.
//!
//! No label names a CPU, so a large machine gives no more series than a small one.

use super::Report;
use crate::app::base::gauges::{Gauges, billionths, flag};
use crate::app::base::id::{FindingId, Verdict};

impl Report {
    /// `written_at` is in seconds since 1970.
    pub fn to_prometheus(&self, written_at: i64) -> String {
        let mut gauges = Gauges::new(self.source.name());
        gauges.single("last_run_timestamp_seconds", "When this report was written.", Some(written_at as f64));
        gauges.single("run_duration_seconds", "How long the probes ran.", Some(self.duration_s));
        gauges.single(
            "run_incomplete",
            "1 if the run covered less than was asked for.",
            flag(self.incomplete.is_some()),
        );
        let observed = self.observed.as_ref();
        gauges.single(
            "observed_ratio",
            "The least share of the run for which a CPU's counter was being read.",
            observed.map(|observed| observed.share),
        );
        gauges.single(
            "longest_blind_seconds",
            "The longest time for which a CPU's counter went unchecked.",
            observed.and_then(|observed| billionths(observed.longest_blind_ns as f64)),
        );
        self.context(&mut gauges);
        self.judgement(&mut gauges);
        self.section_gauges(&mut gauges);
        gauges.into_text()
    }

    fn context(&self, gauges: &mut Gauges) {
        let host = self.host.as_ref();
        let labels = [
            ("version", Some(self.version.as_str())),
            ("label", self.label.as_deref()),
            ("scenario", self.scenario.as_deref()),
            ("architecture", host.and_then(|host| host.architecture.as_deref())),
            ("cpu_model", host.and_then(|host| host.cpu_model.as_deref())),
            ("clocksource", host.and_then(|host| host.clocksource.as_deref())),
        ];
        let labels = labels.into_iter().filter_map(|(key, text)| Some((key, text?))).collect();
        gauges.family("info", "The program and the machine. Always 1.", [(labels, Some(1.0))]);
        let cpus = [("tested", self.cpus.tested.len()), ("untested", self.cpus.untested.len())];
        gauges.family(
            "cpus",
            "CPUs that were probed, and that were left out.",
            cpus.map(|(state, count)| (vec![("state", state)], Some(count as f64))),
        );
    }

    fn judgement(&self, gauges: &mut Gauges) {
        let verdicts = [Verdict::Pass, Verdict::Warn, Verdict::Inconclusive, Verdict::Fail];
        gauges.family(
            "verdict",
            "1 for the verdict, and 0 for the other three.",
            verdicts.map(|verdict| (vec![("verdict", verdict.name())], flag(verdict == self.verdict))),
        );
        let finding = |&id: &FindingId| {
            let found = self.findings.iter().find(|finding| finding.id == id);
            let severity = found.map_or(id.severity(), |finding| finding.severity);
            (vec![("finding", id.name()), ("level", severity.name())], flag(found.is_some()))
        };
        gauges.family("finding", "1 if the report has this finding.", FindingId::ALL.iter().map(finding));
    }
}
