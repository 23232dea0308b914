//! The section of a report on timers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::findings::{CallLateness, CpuTimers, plain};
use super::observation::SleepCall;
use super::wording::time;
use crate::app::base::document::Block;
use crate::app::base::gauges::{Gauges, billionths};
use crate::app::base::id::{FindingId, Severity};
use crate::app::base::section::null_because;
use crate::app::base::show;
use crate::app::run::settings::Scope;
use crate::app::run::snapshot::Snapshot;
use crate::counter::cpu_set::CpuId;
use crate::counter::units::Nanos;

/// Longer tables are cut to the CPUs that were latest; JSON has them all.
const MOST_ROWS: usize = 16;

/// How late sleeps ended, by the kernel's MONOTONIC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TimerSection {
    /// Whether the clock is to blame, and what else is.
    pub summary: String,
    /// The length of sleep that was wanted.
    pub interval_ns: Nanos,
    /// Sleeps during which the clock stood still or stepped. They are in no other figure.
    pub untimed: u64,
    /// Each way to sleep, over all CPUs.
    pub calls: Vec<SleepCallRow>,
    pub per_cpu: Vec<CpuTimerRow>,
}

/// Its own figures are for a plain relative sleep with the thread's slack.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CpuTimerRow {
    pub cpu: CpuId,
    /// The clock-event device.
    pub device: Option<String>,
    pub slack_ns: Option<Nanos>,
    pub wakeups: u64,
    pub late_p50_ns: Option<Nanos>,
    pub late_p99_ns: Option<Nanos>,
    pub late_max_ns: Option<Nanos>,
    /// What the hypervisor took from the CPU meanwhile.
    pub steal_ns: Option<Nanos>,
    /// Present only for the `timers` command.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<SleepCallRow>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SleepCallRow {
    pub call: SleepCall,
    pub wakeups: u64,
    /// Quantiles are good to 12%.
    pub late_p50_ns: Nanos,
    pub late_p99_ns: Option<Nanos>,
    pub late_max_ns: Nanos,
    /// The sum of the four parts that follow.
    pub late_mean_ns: Nanos,
    /// Up to whole milliseconds.
    pub from_rounding_ns: Nanos,
    pub from_slack_ns: Nanos,
    pub from_run_queue_ns: Option<Nanos>,
    /// Waking the CPU, interrupts and the hypervisor.
    pub from_rest_ns: Nanos,
}

null_because!(TimerSection {} and calls, per_cpu);

null_because!(CpuTimerRow {
    device, slack_ns => "the kernel does not say";
    late_p50_ns, late_max_ns => "no plain sleep was timed";
    late_p99_ns => "fewer than 100 sleeps were timed";
    steal_ns => "the kernel does not say, or the windows were too short to ask it";
} and calls);

null_because!(SleepCallRow {
    late_p99_ns => "fewer than 100 sleeps were timed";
    from_run_queue_ns => "the kernel keeps no schedstat, so it is part of the rest";
});

impl SleepCallRow {
    fn of(found: &CallLateness) -> Self {
        Self {
            call: found.call,
            wakeups: found.wakeups,
            late_p50_ns: found.p50,
            late_p99_ns: found.p99,
            late_max_ns: found.max,
            late_mean_ns: found.mean.total(),
            from_rounding_ns: found.mean.rounding,
            from_slack_ns: found.mean.slack,
            from_run_queue_ns: found.mean.run_queue,
            from_rest_ns: found.mean.rest,
        }
    }

    fn quantiles(&self) -> [String; 4] {
        [show::count(self.wakeups), time(self.late_p50_ns), time(self.late_p99_ns), time(self.late_max_ns)]
    }
}

impl CpuTimerRow {
    fn of(found: &CpuTimers, scope: Scope) -> Self {
        let plain = plain(&found.calls);
        Self {
            cpu: found.cpu,
            device: found.device.clone(),
            slack_ns: found.slack,
            wakeups: plain.map_or(0, |late| late.wakeups),
            late_p50_ns: plain.map(|late| late.p50),
            late_p99_ns: plain.and_then(|late| late.p99),
            late_max_ns: plain.map(|late| late.max),
            steal_ns: found.steal,
            calls: if scope == Scope::Timers {
                found.calls.iter().map(SleepCallRow::of).collect()
            } else {
                Vec::new()
            },
        }
    }

    fn plain(&self) -> Option<&SleepCallRow> {
        self.calls.iter().find(|row| row.call == SleepCall::Nanosleep)
    }

    fn cells(&self) -> Vec<String> {
        vec![
            self.cpu.to_string(),
            self.device.clone().unwrap_or_else(|| "-".into()),
            show::count(self.wakeups),
            time(self.late_p50_ns),
            time(self.late_p99_ns),
            time(self.late_max_ns),
            time(self.plain().and_then(|row| row.from_run_queue_ns)),
            time(self.steal_ns),
        ]
    }
}

/// Whether the clock is to blame, and what else is.
pub fn summary(snapshot: &Snapshot) -> String {
    let is_against_clocks = |id| !matches!(id, FindingId::OverLimit | FindingId::TooLittleEvidence);
    let mut failed = snapshot.findings.iter().filter(|found| found.severity() == Severity::Fail);
    match failed.find(|found| is_against_clocks(found.id())).map(|found| found.id()) {
        Some(id @ (FindingId::TimerEarly | FindingId::TimerSilent)) => {
            format!("A timer is to blame: see {}. {}", id.name(), snapshot.timers.lateness())
        }
        Some(id) => format!("The clock may be to blame: see {}. {}", id.name(), snapshot.timers.lateness()),
        None => snapshot.timers.headline(),
    }
}

impl TimerSection {
    /// `None` if no CPU slept.
    pub fn of(snapshot: &Snapshot) -> Option<Self> {
        let timers = &snapshot.timers;
        (!timers.per_cpu.is_empty()).then(|| Self {
            summary: summary(snapshot),
            interval_ns: timers.interval,
            untimed: timers.untimed,
            calls: timers.calls.iter().map(SleepCallRow::of).collect(),
            per_cpu: timers
                .per_cpu
                .iter()
                .map(|found| CpuTimerRow::of(found, snapshot.settings.scope))
                .collect(),
        })
    }

    /// For the overview.
    pub fn line(&self) -> Option<String> {
        let plain = self.calls.iter().find(|row| row.call == SleepCall::Nanosleep)?;
        Some(format!(
            "{} of {} ended {} late at the median",
            show::counted(plain.wakeups, "sleep"),
            time(self.interval_ns),
            time(plain.late_p50_ns)
        ))
    }

    /// `headline` is what the report has said already.
    pub fn blocks(&self, headline: &str) -> Vec<Block> {
        let mut cpus: Vec<_> = self.per_cpu.iter().collect();
        if cpus.len() > MOST_ROWS {
            tiny_sort::stable::sort_by_key(&mut cpus, |cpu| {
                std::cmp::Reverse(cpu.plain().map_or(Nanos::MAX, |row| row.late_mean_ns))
            });
        }
        let left_out = cpus.len().saturating_sub(MOST_ROWS);
        let by_call = |cells: &dyn Fn(&SleepCallRow) -> Vec<String>| -> Vec<Vec<String>> {
            self.calls.iter().map(|row| [vec![row.call.title().into()], cells(row)].concat()).collect()
        };
        let causes = |row: &SleepCallRow| {
            let (rounding, slack) = (time(row.from_rounding_ns), time(row.from_slack_ns));
            vec![time(row.late_mean_ns), rounding, slack, time(row.from_run_queue_ns), time(row.from_rest_ns)]
        };
        let slack = self.per_cpu.iter().filter_map(|cpu| cpu.slack_ns).max();
        let mut blocks = vec![
            Block::facts([
                ("Lateness", (self.summary != headline).then(|| self.summary.clone())),
                ("Interval", Some(time(self.interval_ns))),
                (
                    "Timer slack",
                    slack.map(|slack| {
                        format!("{}; a thread sets its own with PR_SET_TIMERSLACK", time(slack))
                    }),
                ),
            ]),
            Block::table(
                &["Way to sleep", ">Sleeps", ">Late p50", ">p99", ">Worst"],
                by_call(&|row| row.quantiles().into()),
            ),
            Block::table(
                &["Why it is late", ">Mean", ">Rounding", ">Slack", ">Run queue", ">The rest"],
                by_call(&causes),
            ),
            Block::table(
                &[">CPU", "Device", ">Sleeps", ">Late p50", ">p99", ">Worst", ">Run queue", ">Steal"],
                cpus.iter().take(MOST_ROWS).map(|cpu| cpu.cells()),
            ),
        ];
        if left_out > 0 {
            blocks.push(Block::Paragraph(format!(
                "And {left_out} more, none of which was later on average; --json lists every CPU."
            )));
        }
        blocks.push(Block::Paragraph(
            "The CPUs' rows are for nanosleep. The rest is waking the CPU, interrupts and the hypervisor."
                .into(),
        ));
        blocks
    }

    pub fn gauges(&self, gauges: &mut Gauges) {
        let worst = |figure: fn(&CpuTimerRow) -> Option<Nanos>| {
            billionths(self.per_cpu.iter().filter_map(figure).max()? as f64)
        };
        gauges.single(
            "wake_delay_median_seconds",
            "How late a plain sleep typically ended, on the CPU where that is most.",
            worst(|cpu| cpu.late_p50_ns),
        );
        gauges.single(
            "wake_delay_p99_seconds",
            "The 99th percentile of the lateness of a plain sleep, on the CPU where that is most.",
            worst(|cpu| cpu.late_p99_ns),
        );
        gauges.single(
            "longest_wake_delay_seconds",
            "The most that a plain sleep ended late in the run.",
            worst(|cpu| cpu.late_max_ns),
        );
    }
}
