//! One machine before and after a change.

use super::cells::{cell, offset_bounds, section, verdict};
use crate::app::base::document::Block;
use crate::app::base::section::or_dash;
use crate::app::base::show;
use crate::app::fleet::report::Change;
use crate::app::fleet::report::entry::{Entry, Reason, USUAL_CLOCK};
use crate::app::fleet::report::names::{LONGEST_CELL, Names};
use crate::input::text;

/// A clock other than the usual one gets a row if its cost changed by this factor.
const NOTABLE_FACTOR: f64 = 2.0;
const MOST_OTHER_CLOCKS: usize = 4;

pub fn blocks(before: &Entry, after: &Entry, change: &Change) -> Vec<Block> {
    let names = Names::of([&before.file, &after.file].into_iter());
    let row = |title: &str, value: &dyn Fn(&Entry) -> String| vec![title.into(), value(before), value(after)];
    let mut rows = vec![
        row("File", &|entry| names.with_label(entry)),
        row("Made", &|entry| cell(&entry.started_at)),
        row("Verdict", &verdict),
        row("Clocksource", &|entry| cell(&entry.clocksource)),
        row("CPUs tested", &|entry| entry.tested_cpus.to_string()),
        row("Shift, at most", &|entry| or_dash(entry.worst_pair_ns, show::bound)),
        row("Backward steps", &|entry| or_dash(entry.violations, show::grouped)),
        row("Wall time", &|entry| or_dash(entry.offset(), offset_bounds)),
        row("Longest stall", &|entry| or_dash(entry.longest_stall_ns, show::time)),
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
