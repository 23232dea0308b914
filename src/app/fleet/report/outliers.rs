//! Machines that differ from their like.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::entry::{Entry, Reason};
use crate::app::base::collect::InsertAll;
use crate::app::base::show;
use crate::app::run::settings::SourceKind;
use crate::counter::statistics::median;
use crate::counter::units::{DAY, Nanos};

/// With fewer machines there is no telling which one is odd.
const FEWEST_PEERS: usize = 3;
/// A clocksource is odd if at most one in this many machines of a model uses it.
const RARE_ONE_IN: usize = 5;
/// In median absolute deviations: six standard deviations, were the group normal.
pub const FAR: f64 = 9.0;
/// Two good crystals can be this far apart.
const FREQUENCY_MARGIN_PPM: f64 = 200.0;
/// Power states and a busy sibling thread explain up to this factor in the cost of a read.
const COST_FACTOR: f64 = 2.0;
/// A second socket explains up to this factor in the shift bound.
const BOUND_FACTOR: f64 = 4.0;
/// A time daemon corrects a good crystal by a few tens of ppm, and can correct none by more than 500.
const LARGE_CORRECTION_PPM: f64 = 200.0;
/// Collecting a fleet's reports takes less than this, so an older one is left over from another round.
const STALE_AFTER: Nanos = DAY;

/// Reports of one CPU model and clocksource. Real machines and simulated ones never share a group.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Group {
    pub cpu_model: Option<String>,
    pub clocksource: Option<String>,
    pub origin: SourceKind,
    pub reports: usize,
    pub outliers: usize,
    pub median_worst_pair_ns: Option<f64>,
    pub median_hz: Option<f64>,
    pub median_monotonic_ns: Option<f64>,
}

/// The CPU model, the clocksource and the origin.
pub type GroupKey<'a> = (Option<&'a str>, Option<&'a str>, &'static str);

impl Group {
    pub fn key(&self) -> GroupKey<'_> {
        (self.cpu_model.as_deref(), self.clocksource.as_deref(), self.origin.name())
    }
}

impl Entry {
    pub fn group_key(&self) -> GroupKey<'_> {
        (self.cpu_model.as_deref(), self.clocksource.as_deref(), self.origin.name())
    }
}

struct Spread {
    count: usize,
    median: f64,
    deviation: f64,
}

impl Spread {
    fn of(members: &[&mut Entry], figure: fn(&Entry) -> Option<f64>) -> Option<Self> {
        let values: Vec<f64> = members.iter().filter_map(|entry| figure(entry)).collect();
        let centre = median(values.iter().copied())?;
        let deviation = median(values.iter().map(|value| (value - centre).abs()))?;
        Some(Self { count: values.len(), median: centre, deviation })
    }

    /// The value and the median, if the group's own scatter does not explain the difference.
    fn far(spread: &Option<Self>, value: Option<f64>) -> Option<(f64, f64)> {
        let (spread, value) = spread.as_ref().zip(value)?;
        let is_far = spread.count >= FEWEST_PEERS && (value - spread.median).abs() > FAR * spread.deviation;
        is_far.then_some((value, spread.median))
    }
}

/// Adds to each entry the ways in which it is odd.
pub fn group_and_mark(entries: &mut [Entry]) -> Vec<Group> {
    let usual_start = usual_start(entries);
    let mut models: BTreeMap<_, BTreeMap<_, Vec<&mut Entry>>> = BTreeMap::new();
    for entry in entries {
        let model = models.entry((entry.cpu_model.clone(), entry.origin.name())).or_default();
        model.entry(entry.clocksource.clone()).or_default().push(entry);
    }
    let mut groups = Vec::new();
    for mut clocksources in models.into_values() {
        mark_rare_clocksources(&mut clocksources);
        groups.extend(
            clocksources.into_values().map(|mut members| mark_odd_figures(&mut members, &usual_start)),
        );
    }
    groups
}

/// Counts each group's outliers, once all have their reasons. Groups with outliers come first.
pub fn count_and_sort(groups: &mut [Group], entries: &[Entry]) {
    let mut counts = BTreeMap::new();
    for entry in entries.iter().filter(|entry| !entry.reasons.is_empty()) {
        *counts.entry(entry.group_key()).or_default() += 1;
    }
    for group in &mut *groups {
        group.outliers = counts.get(&group.key()).copied().unwrap_or(0);
    }
    tiny_sort::stable::sort_by_key(groups, |group| (group.outliers == 0, std::cmp::Reverse(group.reports)));
}

fn mark_rare_clocksources(clocksources: &mut BTreeMap<Option<String>, Vec<&mut Entry>>) {
    let known = || clocksources.iter().filter_map(|(name, members)| Some((members.len(), name.clone()?)));
    let total: usize = known().map(|known| known.0).sum();
    let Some((most, usual)) = known().max().filter(|usual| usual.0 * 2 > total) else { return };
    for (name, members) in clocksources {
        if members.len() * RARE_ONE_IN <= total
            && let Some(name) = name.as_ref()
        {
            let summary =
                format!("It uses {name}, where {most} of the {total} with its CPU model use {usual}.");
            let reason = Reason { id: "odd-clocksource".into(), summary };
            members.iter_mut().for_each(|entry| entry.reasons.push(reason.clone()));
        }
    }
}

/// The median of the times at which the reports of each origin were made. One host's wrong clock does not move it.
fn usual_start(entries: &[Entry]) -> BTreeMap<&'static str, i128> {
    let mut times: BTreeMap<_, Vec<i128>> = BTreeMap::new();
    entries.iter().for_each(|entry| times.entry(entry.origin.name()).or_default().extend(entry.start_time()));
    times.values_mut().for_each(|times| times.sort_unstable());
    times.into_iter().filter_map(|(origin, times)| Some((origin, *times.get(times.len() / 2)?))).insert_all()
}

/// These are no side effects of a finding, so any report may have them.
fn mark_circumstances(members: &mut [&mut Entry], usual_start: &BTreeMap<&str, i128>) {
    let mut counts: Vec<usize> = members.iter().map(|entry| entry.tested_cpus).collect();
    counts.sort_unstable();
    let usual_count =
        counts.chunk_by(|a, b| a == b).find(|same| 2 * same.len() > counts.len()).map(|same| same[0]);
    for entry in members {
        let fewer_cpus = usual_count.filter(|&usual| entry.tested_cpus < usual).map(|usual| {
            format!(
                "It covers {}, where most of its group have {usual}.",
                show::counted(entry.tested_cpus as u64, "CPU")
            )
        });
        let correction = entry.correction_ppm.filter(|ppm| ppm.abs() > LARGE_CORRECTION_PPM).map(|ppm| {
            format!(
                "Its time daemon corrects the clock by {}, far more than a good crystal needs.",
                show::signed_rate(ppm)
            )
        });
        let age =
            entry.start_time().zip(usual_start.get(entry.origin.name())).map(|(own, usual)| usual - own);
        let stale = age.filter(|&age| age > STALE_AFTER.into()).map(|age| {
            format!(
                "Its date is {} before the others', so it is an old report, or its clock is wrong.",
                show::time(age as f64)
            )
        });
        add_reasons(
            entry,
            [("odd-cpu-count", fewer_cpus), ("large-correction", correction), ("stale-report", stale)],
        );
    }
}

fn add_reasons(entry: &mut Entry, oddities: [(&str, Option<String>); 3]) {
    entry
        .reasons
        .extend(oddities.into_iter().filter_map(|(id, text)| Some(Reason { id: id.into(), summary: text? })));
}

fn mark_odd_figures(members: &mut [&mut Entry], usual_start: &BTreeMap<&str, i128>) -> Group {
    let bound = Spread::of(members, |entry| entry.worst_pair_ns);
    let frequency = Spread::of(members, |entry| entry.hz);
    let cost = Spread::of(members, |entry| entry.monotonic_ns);
    // A report with findings has better reasons than their side effects.
    for entry in members.iter_mut().filter(|entry| entry.reasons.is_empty()) {
        let odd_frequency = Spread::far(&frequency, entry.hz).and_then(|(hz, usual)| {
            let ppm = (hz / usual - 1.0) * 1e6;
            let (side, usual) = (if ppm > 0.0 { "above" } else { "below" }, show::hertz(usual));
            (ppm.abs() > FREQUENCY_MARGIN_PPM + entry.error_ppb? / 1e3)
                .then(|| format!("Its counter runs {} {side} its group's {usual}.", show::rate(ppm.abs())))
        });
        let above = |spread, value, factor: f64, what: &str| {
            let (value, usual) =
                Spread::far(spread, value).filter(|&(value, usual)| value > factor * usual)?;
            Some(format!("{what} {}, against {} in its group.", show::bound(value), show::time(usual)))
        };
        let oddities = [
            ("odd-frequency", odd_frequency),
            ("odd-read-cost", above(&cost, entry.monotonic_ns, COST_FACTOR, "Reading the time costs")),
            ("odd-shift-bound", above(&bound, entry.worst_pair_ns, BOUND_FACTOR, "Its shift bound is")),
        ];
        add_reasons(entry, oddities);
    }
    mark_circumstances(members, usual_start);
    Group {
        cpu_model: members[0].cpu_model.clone(),
        clocksource: members[0].clocksource.clone(),
        origin: members[0].origin,
        reports: members.len(),
        outliers: 0,
        median_worst_pair_ns: bound.map(|spread| spread.median),
        median_hz: frequency.map(|spread| spread.median),
        median_monotonic_ns: cost.map(|spread| spread.median),
    }
}
