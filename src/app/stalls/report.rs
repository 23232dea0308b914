//! The section of a report on stalls.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::findings::CpuStalls;
use super::wording::percent;
use crate::app::base::collect::InsertAll;
use crate::app::base::document::Block;
use crate::app::base::gauges::{Gauges, billionths};
use crate::app::base::section::null_because;
use crate::app::base::show;
use crate::app::run::limits;
use crate::app::run::snapshot::Snapshot;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::units::{MICROSECOND, MILLISECOND, Nanos};

/// Longer tables are cut to the CPUs that lost most; JSON has them all.
const MOST_ROWS: usize = 16;
const SOURCES_SHOWN: usize = 3;

/// Time in which a CPU, or the whole process, stood still while the clocks ran on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StallSection {
    /// The longest stall that was seen by any means.
    pub longest_ns: Option<Nanos>,
    /// The longest that there can have been, seen or not. `--max-stall` is passed only if it allows this.
    #[serde(default)]
    pub at_most_ns: Option<Nanos>,
    /// The stalls of over 10 ms. One that several CPUs had together counts once.
    #[serde(default)]
    pub long_count: u64,
    /// The CPU that lost least, and those that are about as quiet.
    #[serde(default)]
    pub quietest_cpus: CpuSet,
    /// The CPUs that were read in a tight loop.
    pub per_cpu: Vec<CpuStallRow>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CpuStallRow {
    pub cpu: CpuId,
    pub watched_s: f64,
    pub threshold_ns: Nanos,
    /// The gaps above the threshold.
    pub count: u64,
    pub count_over_10us: u64,
    pub count_over_100us: u64,
    pub count_over_1ms: u64,
    /// Of those gaps, and at most 12% too high.
    pub p99_ns: Option<Nanos>,
    /// Zero if there was no gap above the threshold.
    pub longest_ns: Nanos,
    pub lost_ns: LostRow,
    /// One turn of the loop that reads the counter.
    pub loop_ns: f64,
    /// The counts of the busiest sources.
    pub interrupts: BTreeMap<String, u64>,
}

/// No time is in two of these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LostRow {
    pub preempted: Nanos,
    pub steal: Option<Nanos>,
    pub throttled: Option<Nanos>,
    /// By a signal, a debugger or the cgroup's freezer.
    pub stopped: Nanos,
    /// Unexplained: interrupts, firmware or the hypervisor.
    pub other: Nanos,
}

impl CpuStallRow {
    fn of(found: &CpuStalls) -> Self {
        let lost = found.lost;
        Self {
            cpu: found.cpu,
            watched_s: (found.watched / MICROSECOND) as f64 / 1e6,
            threshold_ns: found.threshold,
            count: found.sizes.count(),
            count_over_10us: found.sizes.count_from(10 * MICROSECOND),
            count_over_100us: found.sizes.count_from(100 * MICROSECOND),
            count_over_1ms: found.sizes.count_from(MILLISECOND),
            p99_ns: found.p99,
            longest_ns: found.longest,
            lost_ns: LostRow {
                preempted: lost.preempted,
                steal: lost.steal,
                throttled: lost.throttled,
                stopped: lost.stopped,
                other: lost.unexplained,
            },
            loop_ns: (found.loop_nanos * 100.0).round() / 100.0,
            interrupts: found.interrupts.iter().map(|found| (found.source.clone(), found.count)).insert_all(),
        }
    }

    pub fn share_lost(&self) -> f64 {
        let LostRow { preempted, steal, throttled, stopped, other } = self.lost_ns;
        let parts = [preempted, steal.unwrap_or(0), throttled.unwrap_or(0), stopped, other];
        (parts.map(|part| part as f64).iter().sum::<f64>() / (self.watched_s * 1e9).max(1.0)).min(1.0)
    }

    fn busiest_sources(&self) -> String {
        let mut sources: Vec<_> = self.interrupts.iter().collect();
        tiny_sort::stable::sort_by_key(&mut sources, |&(_, count)| std::cmp::Reverse(count));
        let shown = sources
            .iter()
            .take(SOURCES_SHOWN)
            .map(|&(name, &count)| format!("{name} {}", show::count(count)));
        shown.collect::<Vec<_>>().join(", ")
    }
}

/// A dash stands for what was not measured.
fn time(nanos: impl Into<Option<Nanos>>) -> String {
    match nanos.into() {
        None => "-".into(),
        Some(0) => "0".into(),
        Some(nanos) => show::time(nanos as f64),
    }
}

null_because!(StallSection {
    longest_ns => "no CPU was watched without pause, and no stall of over 10 ms was met";
    at_most_ns => "no CPU was probed";
} and per_cpu);

null_because!(CpuStallRow {
    p99_ns => "there was no gap above the threshold";
    lost_ns => "the kernel does not say, or the windows were too short to ask it";
});

impl StallSection {
    /// `None` if stalls were neither looked for nor met.
    pub fn of(snapshot: &Snapshot) -> Option<Self> {
        let stalls = &snapshot.stalls;
        (stalls.longest.is_some() || snapshot.observed.share().is_some()).then(|| Self {
            longest_ns: stalls.longest,
            at_most_ns: limits::longest_stall(snapshot).map(|found| found.at_most as Nanos),
            long_count: stalls.long.count,
            quietest_cpus: stalls.quietest.clone(),
            per_cpu: stalls.per_cpu.iter().map(CpuStallRow::of).collect(),
        })
    }

    pub fn largest_share_lost(&self) -> Option<f64> {
        self.per_cpu.iter().map(CpuStallRow::share_lost).reduce(f64::max)
    }

    /// For the overview, where the stall probe ran.
    pub fn line(&self) -> Option<String> {
        let most_lost = self.largest_share_lost()?;
        Some(format!(
            "longest {}; no CPU lost over {} of the time probed",
            time(self.longest_ns),
            percent(most_lost)
        ))
    }

    pub fn blocks(&self) -> Vec<Block> {
        let mut rows: Vec<_> = self.per_cpu.iter().collect();
        if rows.len() > MOST_ROWS {
            tiny_sort::stable::sort_by(&mut rows, |a, b| b.share_lost().total_cmp(&a.share_lost()));
        }
        let left_out = rows.len().saturating_sub(MOST_ROWS);
        rows.truncate(MOST_ROWS);
        let sizes = rows.iter().map(|row| {
            let counts =
                [row.count, row.count_over_10us, row.count_over_100us, row.count_over_1ms].map(show::count);
            let rest = [time(row.p99_ns), time(row.longest_ns), percent(row.share_lost())];
            [row.cpu.to_string(), show::time(row.watched_s * 1e9)]
                .into_iter()
                .chain(counts)
                .chain(rest)
                .collect()
        });
        let causes = rows.iter().map(|row| {
            let lost = &row.lost_ns;
            vec![
                row.cpu.to_string(),
                time(lost.preempted),
                time(lost.steal),
                time(lost.throttled),
                time(lost.stopped),
                time(lost.other),
            ]
        });
        let interrupts = rows.iter().filter(|row| !row.interrupts.is_empty());
        let quietest = match self.quietest_cpus.len() {
            0 => None,
            count if count == self.per_cpu.len() => Some("all CPUs are about alike".into()),
            _ => Some(self.quietest_cpus.phrase()),
        };
        let threshold = rows.iter().map(|row| row.threshold_ns).max();
        let mut blocks = vec![
            Block::facts([
                (
                    "Threshold",
                    threshold.map(|nanos| format!("{}; shorter gaps are not counted", time(nanos))),
                ),
                ("Quietest", quietest),
            ]),
            Block::table(
                &[
                    ">CPU",
                    ">Probed for",
                    ">Stalls",
                    ">10 µs+",
                    ">100 µs+",
                    ">1 ms+",
                    ">p99",
                    ">Longest",
                    ">Lost",
                ],
                sizes,
            ),
            Block::table(&[">CPU", ">Preempted", ">Steal", ">Throttled", ">Stopped", ">Unexplained"], causes),
            Block::table(
                &[">CPU", "Busiest interrupts"],
                interrupts.map(|row| vec![row.cpu.to_string(), row.busiest_sources()]),
            ),
        ];
        if left_out > 0 {
            blocks.push(Block::Paragraph(format!(
                "And {left_out} more, none of which lost more; --json lists every CPU."
            )));
        }
        if !rows.is_empty() {
            blocks.push(Block::Paragraph(
                "Unexplained time went to interrupts, firmware or the hypervisor.".into(),
            ));
        }
        blocks
    }

    pub fn gauges(&self, gauges: &mut Gauges) {
        gauges.single("long_stalls", "Stalls of over 10 ms in the run.", Some(self.long_count as f64));
        gauges.single(
            "longest_stall_seconds",
            "The longest stall that was seen in the run.",
            self.longest_ns.and_then(|nanos| billionths(nanos as f64)),
        );
        gauges.single(
            "stall_lost_ratio",
            "The largest share of its time that a CPU lost while it was watched for stalls.",
            self.largest_share_lost(),
        );
    }
}
