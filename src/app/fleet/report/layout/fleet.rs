//! A fleet: whether its hosts agree, its outliers, and its hosts and groups in tables.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::cells::{cell, offset_bounds, section, verdict, verdict_name};
use crate::app::base::collect::InsertAll;
use crate::app::base::document::Block;
use crate::app::base::section::or_dash;
use crate::app::base::show;
use crate::app::fleet::report::Comparison;
use crate::app::fleet::report::agreement::{HostPair, TimeAgreement};
use crate::app::fleet::report::entry::{Entry, sentences};
use crate::app::fleet::report::names::Names;
use crate::app::fleet::report::outliers::Group;
use crate::app::run::settings::SourceKind;

/// A longer list of hosts is cut. JSON and CSV have them all.
const MOST_HOSTS: usize = 12;

pub fn blocks(fleet: &Comparison) -> Vec<Block> {
    let names = Names::of(fleet.files());
    let mut blocks = vec![overview(fleet, &names)];
    blocks.extend(section("Outliers", outliers(fleet, &names)));
    blocks.extend(section("Unreadable", unreadable(fleet, &names)));
    blocks.extend(tables(fleet, &names));
    blocks.extend((fleet.reports.len() == 2).then(|| {
        Block::Paragraph("If these are one machine before and after a change, add --change.".into())
    }));
    blocks
}

/// The charts come before the first heading, so only the gravest outliers stand above them.
pub fn page_blocks(fleet: &Comparison) -> Vec<Block> {
    let names = Names::of(fleet.files());
    let mut gravest = outliers(fleet, &names);
    let others = gravest.split_off(gravest.len().min(MOST_HOSTS));
    let mut blocks = vec![overview(fleet, &names)];
    if !gravest.is_empty() {
        blocks.push(Block::Subheading("Outliers".into()));
        blocks.extend((!others.is_empty()).then(|| hosts_by_reason(fleet)));
        blocks.push(Block::Facts(gravest));
    }
    blocks.extend((!others.is_empty()).then(|| {
        Block::Paragraph(format!("{} more are listed at the end.", show::grouped(others.len() as u64)))
    }));
    blocks.extend(tables(fleet, &names));
    blocks.extend(section("Unreadable", unreadable(fleet, &names)));
    blocks.extend(section("Further outliers", others));
    blocks
}

fn overview(fleet: &Comparison, names: &Names) -> Block {
    let time = fleet.time.as_ref();
    let stalled = fleet.reports.iter().filter_map(|entry| Some((entry.longest_stall_ns?, entry)));
    let longest_stall = stalled.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|longest| longest.0 > 0.0);
    let dates =
        || fleet.reports.iter().filter_map(|entry| Some((entry.start_time()?, entry.started_at.as_ref()?)));
    let made = dates().min().zip(dates().max()).map(|((_, first), (_, last))| match first == last {
        true => first.clone(),
        false => format!("{first} to {last}"),
    });
    Block::facts([
        ("Wall time", time.map(|time| agreement(time, fleet.reports.len(), names))),
        ("No witness", time.and_then(|time| without_witness(time, fleet.reports.len(), names))),
        (
            "Longest stall",
            longest_stall
                .map(|(nanos, entry)| format!("{} on {}", show::time(nanos), names.of_file(&entry.file))),
        ),
        ("Measured", made),
    ])
}

fn agreement(time: &TimeAgreement, hosts: usize, names: &Names) -> String {
    let witnessed = hosts - time.without_witness.len();
    let Some(worst) = &time.worst_pair else {
        return "Unknown: comparing it takes two hosts with chronyd running, or checked with --ntp.".into();
    };
    let who = match witnessed {
        2 if hosts == 2 => "The two hosts".into(),
        _ if witnessed == hosts => format!("All {} hosts", show::grouped(hosts as u64)),
        _ => format!("The {} hosts with a witness", show::grouped(witnessed as u64)),
    };
    let apart = |pair: &HostPair| {
        let (ahead, behind) = (names.of_file(&pair.ahead), names.of_file(&pair.behind));
        match pair.low_ns > 0.0 {
            true => format!(
                "{ahead} is {} to {} ahead of {behind}",
                show::at_least(pair.low_ns),
                show::bound(pair.high_ns)
            ),
            false => format!("{ahead} may be that far ahead of {behind}"),
        }
    };
    // A host with a vague witness can make the worst pair, and must not hide one that is proved to be far out.
    let proved = time.furthest_proved_pair.iter().filter(|pair| pair.low_ns > 2.0 * worst.low_ns);
    let pairs: Vec<_> = [worst].into_iter().chain(proved).map(apart).collect();
    format!("{who} are at most {} apart: {}.", show::bound(worst.high_ns), pairs.join(", and "))
}

fn without_witness(time: &TimeAgreement, hosts: usize, names: &Names) -> Option<String> {
    let files = &time.without_witness;
    let named = files.iter().take(MOST_HOSTS).map(|file| names.of_file(file)).collect::<Vec<_>>().join(", ");
    match files.len() {
        0 => None,
        count if count == hosts => Some("every host".into()),
        1..=MOST_HOSTS => Some(named),
        count => Some(format!("{named} and {} more", show::grouped((count - MOST_HOSTS) as u64))),
    }
}

fn outliers(fleet: &Comparison, names: &Names) -> Vec<(String, String)> {
    let fact = |entry: &Entry| {
        (names.with_label(entry), format!("{}: {}", verdict(entry), sentences(&entry.reasons)))
    };
    fleet.reports.iter().filter(|entry| !entry.reasons.is_empty()).map(fact).collect()
}

fn hosts_by_reason(fleet: &Comparison) -> Block {
    let mut counts: BTreeMap<&str, u64> = BTreeMap::new();
    for entry in &fleet.reports {
        let ids: BTreeSet<_> = entry.reasons.iter().map(|reason| reason.id.as_str()).insert_all();
        ids.into_iter().for_each(|id| *counts.entry(id).or_default() += 1);
    }
    let mut counts = Vec::from_iter(counts);
    tiny_sort::stable::sort_by_key(&mut counts, |&(_, count)| Reverse(count));
    Block::table(
        &["Reason", ">Hosts"],
        counts.into_iter().map(|(id, count)| vec![id.into(), show::grouped(count)]),
    )
}

fn unreadable(fleet: &Comparison, names: &Names) -> Vec<(String, String)> {
    fleet.unreadable.iter().map(|found| (names.of_file(&found.file), found.reason.clone())).collect()
}

fn tables(fleet: &Comparison, names: &Names) -> Vec<Block> {
    let mut hosts: Vec<_> = fleet.reports.iter().collect();
    let title = if hosts.len() > MOST_HOSTS {
        hosts.retain(|entry| entry.offset().is_some());
        let size = |entry: &Entry| entry.offset().map_or(0.0, |offset| offset.middle().abs());
        tiny_sort::stable::sort_by(&mut hosts, |a, b| size(b).total_cmp(&size(a)));
        hosts.truncate(MOST_HOSTS);
        "The hosts furthest from UTC"
    } else {
        "Hosts"
    };
    let host_row = |entry: &&Entry| {
        vec![
            names.with_label(entry),
            verdict_name(entry).into(),
            entry.offset().map_or("no witness".into(), offset_bounds),
            or_dash(entry.longest_stall_ns, show::time),
            or_dash(entry.monotonic_ns, show::time),
        ]
    };
    let mut blocks = Vec::new();
    if !hosts.is_empty() {
        let titles = ["Host", "Verdict", ">Ahead of UTC by", ">Stall", ">Read"];
        blocks.extend([Block::Heading(title.into()), Block::table(&titles, hosts.iter().map(host_row))]);
    }
    let titles = ["CPU model", "Clocksource", ">Reports", ">Outliers", ">Shift", ">Read"];
    blocks.extend([
        Block::Heading("Groups".into()),
        Block::table(&titles, fleet.groups.iter().map(group_row)),
        Block::Paragraph(
            "Stall is the longest seen; Shift, the median bound between CPUs; Read, the median cost of CLOCK_MONOTONIC."
                .into(),
        ),
    ]);
    blocks
}

fn group_row(group: &Group) -> Vec<String> {
    let label =
        if group.origin == SourceKind::Live { String::new() } else { format!(" ({})", group.origin.name()) };
    vec![
        cell(&group.cpu_model) + &label,
        cell(&group.clocksource),
        show::grouped(group.reports as u64),
        show::grouped(group.outliers as u64),
        or_dash(group.median_worst_pair_ns, show::bound),
        or_dash(group.median_monotonic_ns, show::time),
    ]
}
