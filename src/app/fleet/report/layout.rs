//! What a comparison says to people.

use std::collections::BTreeMap;
use std::path::Path;

use super::entry::{Entry, Reason, USUAL_CLOCK, sentences};
use super::outliers::Group;
use super::{Change, Comparison};
use crate::app::base::document::Block;
use crate::app::base::format::Content;
use crate::app::base::section::or_dash;
use crate::app::base::show;
use crate::app::run::settings::SourceKind;
use crate::input::text;

/// A clock other than the usual one gets a row if its cost changed by this factor.
const NOTABLE_FACTOR: f64 = 2.0;
const MOST_OTHER_CLOCKS: usize = 4;
const LONGEST_CELL: usize = 40;

impl Comparison {
    pub fn blocks(&self) -> Vec<Block> {
        let mut blocks = Vec::from_iter(self.banner().map(Block::Label));
        blocks.push(Block::Verdict(self.verdict, self.summary.clone()));
        match (&self.change, &self.reports[..]) {
            (Some(change), [before, after]) => blocks.extend(before_and_after(before, after, change)),
            _ => blocks.extend(self.fleet()),
        }
        let partial = self.reports.iter().filter(|entry| entry.is_partial()).count() as u64;
        blocks.extend((partial > 0).then(|| {
            let reports = show::counted(partial, "report");
            Block::Paragraph(format!("In {reports}, not all that `check` covers was measured."))
        }));
        blocks
    }

    fn banner(&self) -> Option<String> {
        let mut counts: BTreeMap<String, u64> = BTreeMap::new();
        self.reports
            .iter()
            .filter_map(Entry::banner)
            .for_each(|label| *counts.entry(label).or_default() += 1);
        let part = |(label, &count): (&String, &u64)| {
            format!("{}: {}", label.to_uppercase(), show::counted(count, "report"))
        };
        (!counts.is_empty()).then(|| counts.iter().map(part).collect::<Vec<_>>().join("; "))
    }

    fn fleet(&self) -> Vec<Block> {
        let files = self.reports.iter().map(|entry| &entry.file);
        let name = namer(files.chain(self.unreadable.iter().map(|unreadable| &unreadable.file)));
        let outliers = self.reports.iter().filter(|entry| !entry.reasons.is_empty()).map(|entry| {
            (
                with_label(name(&entry.file), entry),
                format!("{}: {}", verdict(entry), sentences(&entry.reasons)),
            )
        });
        let unreadable = self.unreadable.iter().map(|found| (name(&found.file), found.reason.clone()));
        let titles = ["CPU model", "Clocksource", ">Reports", ">Outliers", ">Shift", ">Read"];
        let mut blocks = section("Outliers", outliers.collect());
        blocks.extend(section("Unreadable", unreadable.collect()));
        blocks.extend([
            Block::table(&titles, self.groups.iter().map(group_row)),
            Block::Paragraph(
                "Shift is the median bound between CPUs; Read, the median cost of CLOCK_MONOTONIC.".into(),
            ),
        ]);
        blocks
    }
}

/// Names files without the folder that they all share.
fn namer<'a>(mut files: impl Iterator<Item = &'a String>) -> impl Fn(&str) -> String {
    let first = files.next().and_then(|file| Path::new(file).parent()).unwrap_or(Path::new(""));
    let shared = files.fold(first, |shared, file| {
        shared.ancestors().find(|folder| Path::new(file).starts_with(folder)).unwrap_or(Path::new(""))
    });
    move |file| Path::new(file).strip_prefix(shared).map_or(file.into(), |rest| rest.display().to_string())
}

fn with_label(file: String, entry: &Entry) -> String {
    entry
        .label
        .as_ref()
        .map_or(file.clone(), |label| format!("{file} ({})", text::shortened(label, LONGEST_CELL)))
}

fn section(title: &str, facts: Vec<(String, String)>) -> Vec<Block> {
    if facts.is_empty() { Vec::new() } else { vec![Block::Heading(title.into()), Block::Facts(facts)] }
}

fn verdict(entry: &Entry) -> String {
    entry.banner().map_or(entry.verdict.name().into(), |label| format!("{} ({label})", entry.verdict.name()))
}

fn cell(text: &Option<String>) -> String {
    or_dash(text.as_ref(), |text| text::shortened(&text.replace("(R)", "").replace("(TM)", ""), LONGEST_CELL))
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

fn before_and_after(before: &Entry, after: &Entry, change: &Change) -> Vec<Block> {
    let name = namer([&before.file, &after.file].into_iter());
    let row = |title: &str, value: &dyn Fn(&Entry) -> String| vec![title.into(), value(before), value(after)];
    let mut rows = vec![
        row("File", &|entry| with_label(name(&entry.file), entry)),
        row("Made", &|entry| cell(&entry.started_at)),
        row("Verdict", &verdict),
        row("Clocksource", &|entry| cell(&entry.clocksource)),
        row("CPUs tested", &|entry| entry.tested_cpus.to_string()),
        row("Shift, at most", &|entry| or_dash(entry.worst_pair_ns, show::bound)),
        row("Backward steps", &|entry| or_dash(entry.violations, show::grouped)),
        row("Frequency", &|entry| or_dash(entry.hz, show::hertz)),
        row("Frequency error", &|entry| {
            or_dash(entry.error_ppb, |ppb| format!("±{}", show::rate(ppb / 1e3)))
        }),
    ];
    let cost = |entry: &Entry, clock: &str| {
        entry.costs.iter().find(|cost| cost.clock == clock).map(|cost| cost.median_ns)
    };
    let changed = before.costs.iter().filter(|was| {
        let factor = cost(after, &was.clock).map_or(1.0, |is| is / was.median_ns);
        was.clock != USUAL_CLOCK && factor.max(factor.recip()) >= NOTABLE_FACTOR
    });
    for clock in
        [USUAL_CLOCK].into_iter().chain(changed.take(MOST_OTHER_CLOCKS).map(|was| was.clock.as_str()))
    {
        let title = format!("Cost of {}", text::shortened(clock, LONGEST_CELL));
        rows.push(row(&title, &|entry| or_dash(cost(entry, clock), show::time)));
    }
    let settings = [
        ("CPU model", &before.cpu_model, &after.cpu_model),
        ("Kernel", &before.kernel, &after.kernel),
        ("Boot parameters", &before.boot_parameters, &after.boot_parameters),
    ];
    let setting = |text: &Option<String>| match text.as_deref() {
        None => "unknown".to_owned(),
        Some("") => "none".into(),
        Some(text) => text.into(),
    };
    let settings = settings.into_iter().filter(|(_, was, is)| was != is);
    let settings =
        settings.map(|(title, was, is)| (title.into(), format!("{} → {}", setting(was), setting(is))));
    let fact = |reason: &Reason| (reason.id.clone(), reason.summary.clone());
    let lasting = after.reasons.iter().filter(|reason| !change.only_after.contains(reason));
    [
        section("New", change.only_after.iter().map(fact).collect()),
        section("Still reported", lasting.map(fact).collect()),
        section("No longer reported", change.only_before.iter().map(fact).collect()),
        vec![Block::table(&["Measure", "Before", "After"], rows)],
        section("Also changed", settings.collect()),
    ]
    .concat()
}

impl Content for Comparison {
    fn blocks(&self) -> Vec<Block> {
        self.blocks()
    }

    fn json(&self) -> Option<String> {
        Some(serde_json::to_string_pretty(self).ok()? + "\n")
    }

    fn csv(&self) -> Option<String> {
        Some(self.to_csv())
    }
}
