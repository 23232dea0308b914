//! Charts of one figure across a fleet: a row for each of a few hosts, or many hosts in the order of that figure.

use std::collections::BTreeMap;

use super::Comparison;
use super::agreement::ODD_TIME_OFFSET;
use super::entry::Entry;
use super::names::Names;
use crate::app::base::chart::axis::span;
use crate::app::base::chart::{Axis, Chart, NamedRange, Point, Range, RangeChart, Role, Scale, Shape};
use crate::app::base::collect::InsertAll;
use crate::app::base::figure::Figure;
use crate::app::base::id::Verdict;
use crate::app::base::show;
use crate::counter::interval::RealInterval;
use crate::counter::statistics::median;
use crate::input::text;

const MOST_ROWS: usize = 16;
/// Beyond this many hosts, neighbours share a column.
const MOST_COLUMNS: usize = 200;
const MOST_DOTS: usize = 100;
const MOST_LABELS: usize = 3;
const LONGEST_NAME: usize = 22;

/// One figure of every host.
struct Measure<'a> {
    title: &'static str,
    /// What its axis shows.
    name: &'static str,
    /// The reasons that are about it.
    reasons: &'static [&'static str],
    of: &'a dyn Fn(&Entry) -> Option<RealInterval>,
    show: fn(f64) -> String,
}

/// Those that some host has the data for.
pub fn figures(fleet: &Comparison) -> Vec<Figure> {
    let usual_hz: BTreeMap<_, _> =
        fleet.groups.iter().map(|group| (group.key(), group.median_hz)).insert_all();
    let against_group = |entry: &Entry| {
        let usual = (*usual_hz.get(&entry.group_key())?)?;
        Some(RealInterval::around((entry.hz? / usual - 1.0) * 1e6, entry.error_ppb? / 1e3))
    };
    let exactly = |value: Option<f64>| Some(RealInterval::around(value?, 0.0));
    let has_witnessed_rates = 2 * fleet.reports.iter().filter_map(Entry::rate).count() > fleet.reports.len();
    let rate_reasons = &["wrong-rate", "odd-frequency", "large-correction"];
    let by_witness = Measure {
        title: "Rate against true time",
        name: "runs fast by",
        reasons: rate_reasons,
        of: &Entry::rate,
        show: show::signed_rate,
    };
    let measures = [
        Measure {
            title: "Offset of wall time from UTC",
            name: "ahead by",
            reasons: &[ODD_TIME_OFFSET, "wrong-time"],
            of: &Entry::offset,
            show: |nanos| show::with_sign(nanos, show::time),
        },
        if has_witnessed_rates {
            by_witness
        } else {
            Measure {
                title: "Rate of the counter against its group's median",
                of: &against_group,
                ..by_witness
            }
        },
        Measure {
            title: "Read cost of CLOCK_MONOTONIC",
            name: "median cost",
            reasons: &["slow-clock", "odd-read-cost"],
            of: &|entry| exactly(entry.monotonic_ns),
            show: show::time,
        },
        Measure {
            title: "Longest stall seen",
            name: "length",
            reasons: &[],
            of: &|entry| exactly(entry.longest_stall_ns),
            show: show::time,
        },
    ];
    let names = Names::of(fleet.files());
    measures.iter().filter_map(|measure| measure.figure(&fleet.reports, &names)).collect()
}

impl Measure<'_> {
    fn value(&self, entry: &Entry) -> Option<RealInterval> {
        (self.of)(entry).filter(|value| value.is_finite())
    }

    fn figure(&self, hosts: &[Entry], names: &Names) -> Option<Figure> {
        let values = || hosts.iter().filter_map(|entry| self.value(entry));
        let (low, high) = span(values().flat_map(|value| [value.low, value.high]))?;
        let typical = median(values().map(RealInterval::largest_size))?;
        let label = |value: f64| if value == 0.0 { "0".into() } else { (self.show)(value) };
        let axis = Axis::through_zero((1.1 * low, 1.1 * high), typical, label);
        let scale = if axis.scale == Scale::Linear { "" } else { " (log scale)" };
        let axis = axis.named(format!("{}{scale}", self.name));
        let name = |entry: &Entry| {
            let file = names.of_file(&entry.file);
            text::shortened(file.strip_suffix(".json").unwrap_or(&file), LONGEST_NAME)
        };
        Some(match hosts.len() {
            ..=MOST_ROWS => Figure::Ranges(self.rows(hosts, axis, name)),
            _ => Figure::Chart(self.ranked(hosts, axis, name)),
        })
    }

    fn role(&self, entry: &Entry) -> Role {
        match entry.reasons.iter().any(|reason| self.reasons.contains(&reason.id.as_str())) {
            true if entry.verdict == Verdict::Fail => Role::Bad,
            true => Role::Doubtful,
            false => Role::Data,
        }
    }

    fn rows(&self, hosts: &[Entry], axis: Axis, name: impl Fn(&Entry) -> String) -> RangeChart {
        let row = |entry: &Entry| {
            let (range, figure) = match self.value(entry) {
                None => (None, "not measured".into()),
                // A figure without bounds is a bar from zero.
                Some(value) if value.width() == 0.0 => {
                    (Some(value.low.min(0.0)..=value.high.max(0.0)), (self.show)(value.low))
                }
                Some(value) => {
                    let error = (self.show)(value.width() / 2.0).replace('+', "±");
                    (Some(value.low..=value.high), format!("{} {error}", (self.show)(value.middle())))
                }
            };
            NamedRange { name: name(entry), range, role: self.role(entry), figure, remark: String::new() }
        };
        RangeChart {
            title: self.title.into(),
            axis,
            rows: hosts.iter().map(row).collect(),
            marks: Vec::new(),
        }
    }

    fn ranked(&self, hosts: &[Entry], axis: Axis, name: impl Fn(&Entry) -> String) -> Chart {
        let mut ranked: Vec<_> = hosts.iter().filter_map(|entry| Some((entry, self.value(entry)?))).collect();
        tiny_sort::stable::sort_by(&mut ranked, |a, b| a.1.middle().total_cmp(&b.1.middle()));
        let mut ranks = Axis::linear((0.0, ranked.len() as f64), show::number).named("hosts, lowest first");
        ranks.ticks.retain(|tick| tick.value.fract() == 0.0);
        let mut chart = Chart::new(self.title, ranks, axis);
        chart.add(Role::Reference, Shape::Level { y: 0.0 });

        let per_column = ranked.len().div_ceil(MOST_COLUMNS);
        let mut band = Vec::new();
        for (column, sharing) in ranked.chunks(per_column).enumerate() {
            // An outlier has a dot, and would make its neighbours look as far out as itself.
            let usual = sharing.iter().filter(|host| self.role(host.0) == Role::Data);
            let hull = |hosts: &mut dyn Iterator<Item = &(&Entry, RealInterval)>| {
                hosts.map(|host| host.1).reduce(RealInterval::hull)
            };
            let Some(RealInterval { low, high }) = hull(&mut { usual }).or(hull(&mut sharing.iter())) else {
                continue;
            };
            let first = column * per_column;
            band.extend([first, first + sharing.len()].map(|rank| Range { x: rank as f64, low, high }));
        }
        chart.add(Role::Data, Shape::Band(band));

        let place = |(rank, (entry, value)): (usize, &(&'_ Entry, RealInterval))| {
            (self.role(entry), name(entry), Point { x: rank as f64 + 0.5, y: value.middle() })
        };
        let mut odd: Vec<_> =
            ranked.iter().enumerate().map(place).filter(|dot| dot.0 != Role::Data).collect();
        tiny_sort::stable::sort_by(&mut odd, |a, b| b.2.y.abs().total_cmp(&a.2.y.abs()));
        odd.iter().take(MOST_DOTS).for_each(|&(role, _, at)| chart.add(role, Shape::Dot(at)));
        odd.into_iter().take(MOST_LABELS).for_each(|(role, name, at)| chart.label(role, at, name));
        chart.explain(
            Role::Data,
            format!(
                "{} of {}",
                show::grouped(ranked.len() as u64),
                show::counted(hosts.len() as u64, "host")
            ),
        );
        chart
    }
}
