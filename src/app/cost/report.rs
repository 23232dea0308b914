//! The section of a report on what each way to read the time costs.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::evidence::{Path, ReadCost};
use crate::app::base::collect::InsertAll;
use crate::app::base::document::Block;
use crate::app::base::gauges::{Gauges, billionths, flag};
use crate::app::base::section::{null_because, or_dash, outward};
use crate::app::base::show;
use crate::app::run::snapshot::Snapshot;
use crate::counter::units::Nanos;

const OVERVIEW_CLOCKS: [&str; 3] = ["rdtsc", "monotonic", "monotonic-coarse"];

/// One way to read the time. Times are per call, averaged within a batch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Cost")]
pub struct CostRow {
    pub clock: String,
    pub median_ns: f64,
    pub p99_ns: f64,
    pub calls_per_batch: u32,
    /// The median while all CPUs read at once.
    pub all_cpus_median_ns: Option<f64>,
    pub step_ns: Option<f64>,
    /// What `clock_getres` says.
    pub claimed_step_ns: Option<Nanos>,
    pub path: Path,
    /// Of this many reads, `repeats` equalled the one before and `backward_steps` were lower.
    pub reads: u64,
    pub repeats: u64,
    pub backward_steps: u64,
}

null_because!(CostRow {
    step_ns => "the value did not change while it was watched, or the frequency is unknown";
    claimed_step_ns => "clock_getres does not cover it";
    all_cpus_median_ns => "the workers did not run at the same time";
});

impl CostRow {
    pub fn of(cost: &ReadCost) -> Self {
        Self {
            clock: cost.reader.to_string(),
            median_ns: cost.median,
            p99_ns: cost.p99,
            calls_per_batch: cost.calls_per_batch,
            all_cpus_median_ns: cost.crowded_median,
            step_ns: cost.step.map(outward),
            claimed_step_ns: cost.claimed_step,
            path: cost.path,
            reads: cost.reads,
            repeats: cost.repeats,
            backward_steps: cost.backward,
        }
    }
}

/// `None` if no cost was measured.
pub fn rows(snapshot: &Snapshot) -> Option<Vec<CostRow>> {
    (!snapshot.costs.is_empty()).then(|| snapshot.costs.iter().map(CostRow::of).collect())
}

/// The ways to read the time that fail here, each with its error.
pub fn unavailable(snapshot: &Snapshot) -> BTreeMap<String, String> {
    snapshot
        .unavailable_readers
        .iter()
        .map(|(reader, error)| (reader.to_string(), error.clone()))
        .insert_all()
}

pub fn unavailable_table(clocks: &BTreeMap<String, String>) -> Block {
    Block::table(
        &["Unavailable", "Error"],
        clocks.iter().map(|(clock, error)| vec![clock.clone(), error.clone()]),
    )
}

/// For the overview.
pub fn line(costs: &[CostRow]) -> Option<String> {
    let shown = OVERVIEW_CLOCKS.iter().filter_map(|name| costs.iter().find(|cost| cost.clock == *name));
    let parts: Vec<_> = shown.map(|cost| format!("{} {}", cost.clock, show::time(cost.median_ns))).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

pub fn blocks(costs: &[CostRow]) -> Vec<Block> {
    let row = |cost: &CostRow| {
        let times = [Some(cost.median_ns), Some(cost.p99_ns), cost.all_cpus_median_ns]
            .map(|nanos| or_dash(nanos, show::number));
        let steps = [cost.step_ns, cost.claimed_step_ns.map(|nanos| nanos as f64)]
            .map(|nanos| or_dash(nanos, show::time));
        let repeats = format!("{}%", (100 * cost.repeats).checked_div(cost.reads).unwrap_or(0));
        [cost.clock.clone()]
            .into_iter()
            .chain(times)
            .chain(steps)
            .chain([repeats, cost.backward_steps.to_string(), cost.path.name().into()])
            .collect()
    };
    vec![
        Block::table(&["Clock", ">Median", ">p99", ">All", ">Step", ">Getres", ">Same", ">Back", "Path"], costs.iter().map(row)),
        Block::Paragraph(
            "Median, p99 and All (every CPU reading at once) are ns per call, averaged within batches of about 2 µs. \
             Same and Back count reads that equalled the one before, or were lower."
                .into(),
        ),
    ]
}

pub fn gauges(costs: &[CostRow], gauges: &mut Gauges) {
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
