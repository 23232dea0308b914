//! A report as metrics for node_exporter's textfile collector.
//!
//! No label names a CPU, so a large machine gives no more series than a small one.

use std::collections::BTreeMap;

use super::Report;
use super::sections::CostRow;
use crate::app::base::id::{FindingId, Verdict};
use crate::app::cost::evidence::Path;
use crate::app::stalls::report::StallSection;
use crate::app::true_time::report::WitnessRow;
use crate::input::text;

const LONGEST_LABEL: usize = 100;

/// The text so far. Every series carries `source`, so that no query can take a simulation for a machine.
struct Gauges {
    text: String,
    source: &'static str,
}

type Labels<'a> = Vec<(&'static str, &'a str)>;

impl Gauges {
    /// What was not measured has no series.
    fn family<'a>(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (Labels<'a>, Option<f64>)>,
    ) {
        let line = |(labels, value): (Labels, Option<f64>)| {
            let value = value.filter(|value| value.is_finite())?;
            let labels: String =
                labels.iter().map(|(key, text)| format!(",{key}=\"{}\"", escaped(text))).collect();
            Some(format!("clockscope_{name}{{source=\"{}\"{labels}}} {value}\n", self.source))
        };
        let lines: String = series.into_iter().filter_map(line).collect();
        if !lines.is_empty() {
            self.text += &format!("# HELP clockscope_{name} {help}\n# TYPE clockscope_{name} gauge\n{lines}");
        }
    }

    fn single(&mut self, name: &str, help: &str, value: Option<f64>) {
        self.family(name, help, [(Vec::new(), value)]);
    }
}

fn escaped(text: &str) -> String {
    text::shortened(text, LONGEST_LABEL).replace('\\', "\\\\").replace('"', "\\\"")
}

/// Moves the decimal point, since dividing would turn 55.1 into 0.000000055100000000000004.
fn billionths(value: f64) -> Option<f64> {
    format!("{value}e-9").parse().ok()
}

/// As [`billionths`], for parts per million.
fn millionths(value: f64) -> Option<f64> {
    format!("{value}e-6").parse().ok()
}

fn flag(is_set: bool) -> Option<f64> {
    Some(u8::from(is_set).into())
}

impl Report {
    /// `written_at` is in seconds since 1970.
    pub fn to_prometheus(&self, written_at: i64) -> String {
        let mut gauges = Gauges { text: String::new(), source: self.source.name() };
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
        self.counter(&mut gauges);
        self.time_keeping(&mut gauges);
        self.stalls_and_events(&mut gauges);
        witnesses(self.true_time.as_ref().map_or(&[], |section| &section.witnesses), &mut gauges);
        costs(self.costs.as_deref().unwrap_or_default(), &mut gauges);
        gauges.text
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

    fn stalls_and_events(&self, gauges: &mut Gauges) {
        let stalls = self.stalls.as_ref();
        gauges.single(
            "long_stalls",
            "Stalls of over 10 ms in the run.",
            stalls.map(|stalls| stalls.long_count as f64),
        );
        gauges.single(
            "longest_stall_seconds",
            "The longest stall that was seen in the run.",
            stalls.and_then(|stalls| billionths(stalls.longest_ns? as f64)),
        );
        gauges.single(
            "stall_lost_ratio",
            "The largest share of its time that a CPU lost while it was watched for stalls.",
            stalls.and_then(StallSection::largest_share_lost),
        );
        let events = self.watch.iter().flat_map(|watch| &watch.events);
        let latest: BTreeMap<_, _> = events.map(|event| (event.id.as_str(), event.time.as_deref())).collect();
        let seconds =
            |time: Option<&str>| Some(time?.parse::<jiff::Timestamp>().ok()?.as_millisecond() as f64 / 1e3);
        gauges.family(
            "last_event_timestamp_seconds",
            "When an event of this kind last happened.",
            latest.into_iter().map(|(id, time)| (vec![("event", id)], seconds(time))),
        );
    }

    fn time_keeping(&self, gauges: &mut Gauges) {
        let answer = self.answers.iter().find(|answer| answer.id == "true-time");
        let ntp = self.host.as_ref().and_then(|host| host.ntp);
        let figures = [
            (
                "true_time",
                "1 if witnesses show that the clocks keep true time, and 0 if they show that they do not.",
                answer.and_then(|answer| flag(answer.yes?)),
            ),
            (
                "kernel_synchronized",
                "1 if a time daemon has told the kernel that wall time is synchronised.",
                ntp.and_then(|ntp| flag(ntp.synchronized)),
            ),
            (
                "pending_leap_seconds",
                "The leap second that the kernel will insert (1) or delete (-1) at midnight UTC.",
                ntp.map(|ntp| ntp.pending_leap_s.into()),
            ),
        ];
        figures.into_iter().for_each(|(name, help, value)| gauges.single(name, help, value));
    }

    fn counter(&self, gauges: &mut Gauges) {
        let (shift, order) = (self.shift.as_ref(), self.monotonicity.as_ref());
        let calibration = self.calibration.as_ref();
        let figures = [
            (
                "shift_bound_seconds",
                "The most that any CPU's counter can have been ahead of another's, over the whole run.",
                shift.and_then(|shift| billionths(shift.worst_pair_ns?)),
            ),
            (
                "shift_tolerance_seconds",
                "The error between CPUs that the run accepted.",
                shift.and_then(|shift| billionths(shift.tolerance_ns as f64)),
            ),
            (
                "disagreeing_cpus",
                "CPUs outside the largest group whose counters agree.",
                shift.map(|shift| shift.per_cpu.iter().filter(|bounds| !bounds.agrees).count() as f64),
            ),
            (
                "ordered_reads",
                "Reads in the run that followed another.",
                order.map(|order| order.reads as f64),
            ),
            ("backward_steps", "Ordered reads that went back.", order.map(|order| order.violations as f64)),
            (
                "monotonicity_floor_seconds",
                "A shift this small may cause no backward step.",
                order.and_then(|order| billionths(order.floor_ns?)),
            ),
            (
                "frequency_hertz",
                "The counter's frequency against the reference clock. If that is made from the counter, it is the kernel's figure.",
                calibration.map(|found| found.hz),
            ),
            (
                "frequency_error_ratio",
                "The relative error of that frequency against the reference clock.",
                calibration.and_then(|found| billionths(found.error_ppb)),
            ),
        ];
        figures.into_iter().for_each(|(name, help, value)| gauges.single(name, help, value));
    }
}

fn witnesses(witnesses: &[WitnessRow], gauges: &mut Gauges) {
    // The intervals of a witness that is not independent prove nothing, so no alert may rest on them.
    let mut family = |name, help, is_interval: bool, value: fn(&WitnessRow) -> Option<f64>| {
        let rows = witnesses.iter().filter(|row| row.independent || !is_interval);
        let series =
            rows.map(|row| (vec![("witness", row.name.name()), ("address", &row.address)], value(row)));
        gauges.family(name, help, series);
    };
    family("witness_up", "1 if the witness answered its latest request believably.", false, |row| {
        flag(row.answering)
    });
    family("witness_rate_low_ratio", "MONOTONIC_RAW runs fast by at least this share.", true, |row| {
        millionths(row.rate_low_ppm?)
    });
    family("witness_rate_high_ratio", "MONOTONIC_RAW runs fast by at most this share.", true, |row| {
        millionths(row.rate_high_ppm?)
    });
    family("witness_offset_low_seconds", "Wall time is ahead by at least this.", true, |row| {
        billionths(row.offset_low_ns?)
    });
    family("witness_offset_high_seconds", "Wall time is ahead by at most this.", true, |row| {
        billionths(row.offset_high_ns?)
    });
}

fn costs(costs: &[CostRow], gauges: &mut Gauges) {
    let mut family = |name, help, value: fn(&CostRow) -> Option<f64>| {
        gauges.family(
            name,
            help,
            costs.iter().map(|cost| (vec![("clock", cost.clock.as_str())], value(cost))),
        );
    };
    family("read_median_seconds", "The median cost of one read.", |cost| billionths(cost.median_ns));
    family("read_enters_kernel", "1 if a read is a system call.", |cost| flag(cost.path == Path::Syscall));
}
