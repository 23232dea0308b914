//! A snapshot in the text format of Prometheus.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::{self, Display, Write};

use super::buckets::Buckets;
use super::series::{Series, braced, metric_identifier};
use super::snapshot::{Metric, Snapshot, TimerSummary};
use super::statistics::Statistics;
use crate::counter::units::SECOND;

const LOST: &str = "clockscope_metrics_lost_total";
const REFUSED: &str = "clockscope_metrics_refused_total";
const TIMED_OUT: &str = "clockscope_metrics_timed_out_total";
const UNMATCHED: &str = "clockscope_metrics_unmatched_total";
const INHERITED: &str = "clockscope_metrics_inherited";

impl Snapshot {
    /// The text format of Prometheus, to serve as `text/plain; version=0.0.4`.
    ///
    /// Timers and histograms have the same buckets on every host, so Prometheus can add them up.
    ///
    /// ```
    /// let metrics = clockscope::metrics::Metrics::new();
    /// metrics.counter_with("http.requests", &[("method", "GET")]).add(3);
    /// assert!(metrics.snapshot().to_prometheus().contains("http_requests_total{method=\"GET\"} 3\n"));
    /// ```
    pub fn to_prometheus(&self) -> String {
        let mut text = String::new();
        self.write_prometheus(&mut text).expect("a string takes any text");
        text
    }

    fn write_prometheus(&self, out: &mut String) -> fmt::Result {
        let mut taken = BTreeSet::from([LOST, REFUSED, TIMED_OUT, UNMATCHED, INHERITED].map(String::from));
        for members in self.families() {
            let (source, family) = (&members[0].series().name, Family::of(&members));
            let name = family.claim_name(source, &mut taken);
            let help = self.descriptions.get(source).filter(|text| !text.trim().is_empty()).unwrap_or(source);
            write_header(out, &name, family.kind, help)?;
            members.iter().try_for_each(|metric| write_samples(out, &name, metric))?;
        }
        if self.inherited {
            write_header(
                out,
                INHERITED,
                "gauge",
                "This process was forked from the one that has the metrics.",
            )?;
            return writeln!(out, "{INHERITED} 1");
        }
        self.write_by_timer(out, TIMED_OUT, "Instances that were idle past the timeout.", |timer| {
            timer.timed_out
        })?;
        self.write_by_timer(out, UNMATCHED, "Stops that found no instance.", |timer| timer.unmatched)?;
        write_header(
            out,
            LOST,
            "counter",
            "Events that some statistics missed: quantiles, or the pairing of starts and stops.",
        )?;
        writeln!(out, "{LOST} {}", self.lost)?;
        write_header(out, REFUSED, "counter", "Events for names or labels that were refused.")?;
        writeln!(out, "{REFUSED} {}", self.refused)
    }

    fn write_by_timer(
        &self,
        out: &mut String,
        name: &str,
        help: &str,
        count: fn(&TimerSummary) -> u64,
    ) -> fmt::Result {
        let mut totals: BTreeMap<&str, u64> = BTreeMap::new();
        for metric in self.metrics.values() {
            if let Metric::Timer(timer) = metric {
                *totals.entry(&timer.series.name).or_default() += count(timer);
            }
        }
        if !totals.is_empty() {
            write_header(out, name, "counter", help)?;
        }
        totals.into_iter().try_for_each(|(timer, total)| {
            writeln!(out, "{name}{} {total}", braced([("timer", timer)].into_iter()))
        })
    }

    /// The metrics of each name and kind. In order of creation, so that a new one never takes an older one's name.
    fn families(&self) -> Vec<Vec<&Metric>> {
        let mut metrics: Vec<_> = self.metrics.iter().collect();
        metrics.sort_by_key(|(key, _)| self.creation_order.get(*key));
        let mut families: Vec<Vec<&Metric>> = Vec::new();
        let mut places = HashMap::new();
        for (_, metric) in metrics {
            let place = *places
                .entry((&metric.series().name, std::mem::discriminant(metric)))
                .or_insert(families.len());
            if place == families.len() {
                families.push(Vec::new());
            }
            families[place].push(metric);
        }
        families
    }
}

/// How Prometheus knows the metrics of one name.
struct Family {
    kind: &'static str,
    /// What Prometheus' conventions put at the end of the name.
    suffix: &'static str,
}

impl Family {
    fn of(members: &[&Metric]) -> Self {
        let has_fallen = |metric: &&Metric| matches!(metric, Metric::Counter(counter) if counter.has_fallen);
        match members[0] {
            // Prometheus would take each fall of a counter for a restart.
            Metric::Counter(_) if members.iter().any(has_fallen) => Self { kind: "gauge", suffix: "" },
            Metric::Counter(_) => Self { kind: "counter", suffix: "_total" },
            Metric::Gauge(_) => Self { kind: "gauge", suffix: "" },
            Metric::Timer(_) => Self { kind: "histogram", suffix: "_seconds" },
            Metric::Histogram(_) => Self { kind: "histogram", suffix: "" },
        }
    }

    /// The exported name. Where two would be the same, as those of `a.b` and `a_b` are, the later gets a number.
    fn claim_name(&self, source: &str, taken: &mut BTreeSet<String>) -> String {
        let plain = metric_identifier(source);
        let stem = plain.strip_suffix(self.suffix).unwrap_or(&plain);
        let endings: &[&str] =
            if self.kind == "histogram" { &["", "_bucket", "_sum", "_count"] } else { &[""] };
        let mut name = format!("{stem}{}", self.suffix);
        let mut number = 1;
        while endings.iter().any(|ending| taken.contains(&format!("{name}{ending}"))) {
            number += 1;
            name = format!("{stem}_{number}{}", self.suffix);
        }
        taken.extend(endings.iter().map(|ending| format!("{name}{ending}")));
        name
    }
}

fn write_header(out: &mut String, name: &str, kind: &str, help: &str) -> fmt::Result {
    writeln!(out, "# HELP {name} {}\n# TYPE {name} {kind}", help.replace('\\', r"\\"))
}

fn write_samples(out: &mut String, name: &str, metric: &Metric) -> fmt::Result {
    let series = metric.series();
    let mut write_value =
        |value: &dyn Display| writeln!(out, "{name}{} {value}", braced(series.label_pairs()));
    match metric {
        Metric::Counter(counter) => write_value(&counter.value),
        Metric::Gauge(gauge) => write_value(&gauge.value.unwrap_or(0.0)),
        Metric::Timer(timer) => {
            write_histogram(out, name, series, &timer.buckets, &timer.values, SECOND as f64)
        }
        Metric::Histogram(histogram) => {
            write_histogram(out, name, series, &histogram.buckets, &histogram.values, 1.0)
        }
    }
}

/// `unit` is the size of the exported unit in that of `values`.
fn write_histogram(
    out: &mut String,
    name: &str,
    series: &Series,
    buckets: &Buckets,
    values: &Statistics,
    unit: f64,
) -> fmt::Result {
    let mut write_bucket = |bound: &str, count: u64| {
        writeln!(out, "{name}_bucket{} {count}", braced(series.label_pairs().chain([("le", bound)])))
    };
    let mut at_most = 0;
    for bucket in &buckets.0 {
        at_most += bucket.count;
        write_bucket(&bucket.upper_bound.to_string(), at_most)?;
    }
    write_bucket("+Inf", values.count)?;
    let labels = braced(series.label_pairs());
    writeln!(out, "{name}_sum{labels} {}\n{name}_count{labels} {}", values.sum / unit, values.count)
}
