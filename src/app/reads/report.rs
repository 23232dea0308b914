//! The section of a report on a program's reads.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::evidence::{Reads, ReadsEvidence};
use super::observation::ClockRead;
use super::probe::Shortfalls;
use crate::app::base::section::null_because;
use crate::app::base::time_reader::TimeReader;
use crate::app::cost::evidence::Path;
use crate::app::cost::simulation::typical;
use crate::counter::clocksource::Clocksource;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::SECOND;

const MOST_CALLERS: usize = 20;

/// Which clocks a program read. Shares are of the CPU time that it used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReadsSection {
    pub pid: u32,
    pub program: String,
    /// Whether it ended while it was watched.
    pub ended: bool,
    /// The most that it had at once.
    pub threads: usize,
    pub duration_s: f64,
    /// The share of that time in which its threads were watched. The rest is pauses that keep the cost low.
    pub watched_share: f64,
    /// The CPUs that it kept busy.
    pub busy_cpus: f64,
    /// The share that the watched threads stand for.
    pub covered_share: f64,
    /// By how much watching it slowed it down, estimated from the cost of a breakpoint.
    pub slowdown: f64,
    /// Of all reads together.
    pub cpu_share: Option<f64>,
    /// What the coarse clocks would save, in place of MONOTONIC and REALTIME.
    pub coarse_saving_share: Option<f64>,
    /// The CPUs that the same calls would keep busy with the clocksource `hpet`, at its typical cost.
    pub busy_cpus_on_hpet: Option<f64>,
    /// Reads of the clocks that can be set.
    pub wall_reads_per_s: Option<f64>,
    /// Costliest first.
    pub clocks: Vec<ClockReadsRow>,
    /// Why no read could be seen, if none could.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused: Option<String>,
    /// What else is missing, and why.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClockReadsRow {
    /// As `cost` names it. Without breakpoints it is `unknown`.
    pub clock: String,
    pub path: Option<Path>,
    pub calls_per_s: f64,
    /// An estimate. It leaves out that a program may behave otherwise while it is not watched.
    pub calls_per_s_error: f64,
    /// Whether most of the rate comes from timer samples, and not from counted calls.
    pub sampled: bool,
    /// Of one read in a loop, on this machine.
    pub cost_ns: Option<f64>,
    pub cpu_share: Option<f64>,
    /// Busiest first.
    pub callers: Vec<CallerRow>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CallerRow {
    pub name: String,
    /// Of this clock's reads.
    pub share: f64,
}

null_because!(ReadsSection {
    cpu_share, coarse_saving_share, busy_cpus_on_hpet, wall_reads_per_s => "performance events are refused";
} and clocks);

null_because!(ClockReadsRow {
    path, cost_ns, cpu_share => "the cost of this clock could not be measured";
});

/// Four significant digits.
fn rounded(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}

fn row(seen: &ReadsEvidence, clock: ClockRead, sites: &[(&str, Reads)]) -> ClockReadsRow {
    let (place, seconds) = (seen.place(), seen.duration.max(1) as f64 / SECOND as f64);
    let all = sites.iter().map(|site| site.1).fold(Reads::default(), Reads::and);
    let (count, cost) = (all.estimate(place), seen.costs.of(clock));
    let caller = |&(name, reads): &(&str, Reads)| CallerRow {
        name: name.into(),
        share: rounded(reads.estimate(place) / count.max(f64::MIN_POSITIVE)),
    };
    let mut callers: Vec<_> = sites.iter().map(caller).collect();
    tiny_sort::stable::sort_by(&mut callers, |a, b| b.share.total_cmp(&a.share));
    callers.truncate(MOST_CALLERS);
    ClockReadsRow {
        clock: match clock {
            ClockRead::Known(reader) => reader.to_string(),
            ClockRead::Other(id) => format!("id {id}"),
            ClockRead::Unknown => "unknown".into(),
        },
        path: cost.map(|cost| cost.1),
        calls_per_s: rounded(count / seconds),
        calls_per_s_error: rounded(all.error(place) / seconds),
        sampled: all.sampled > count / 2.0,
        cost_ns: cost.map(|cost| rounded(cost.0)),
        cpu_share: cost.map(|cost| rounded((count * cost.0 / seen.cpu_time.max(1.0)).min(1.0))),
        callers,
    }
}

fn coarse_twin(reader: TimeReader) -> Option<TimeReader> {
    match reader.clock()? {
        SystemClock::Monotonic => Some(TimeReader::System(SystemClock::MonotonicCoarse)),
        SystemClock::Realtime => Some(TimeReader::System(SystemClock::RealtimeCoarse)),
        _ => None,
    }
}

impl ReadsSection {
    pub fn of(pid: u32, program: &str, ended: bool, seen: &ReadsEvidence, shortfalls: &Shortfalls) -> Self {
        let mut by_clock = BTreeMap::<ClockRead, Vec<_>>::new();
        for (site, &reads) in &seen.sites {
            by_clock.entry(site.clock).or_default().push((&*site.caller, reads));
        }
        let rows: Vec<_> = by_clock.iter().map(|(&clock, sites)| (clock, row(seen, clock, sites))).collect();
        let (duration, cpu_time) = (seen.duration.max(1) as f64, seen.cpu_time.max(1.0));
        let cost = |reader| seen.costs.of(ClockRead::Known(reader)).map(|cost| cost.0);
        // Sums a figure for one read over all reads in a second.
        let each_second = |figure: &dyn Fn(TimeReader) -> Option<f64>| {
            let of_row = |(clock, row): &(ClockRead, ClockReadsRow)| match *clock {
                ClockRead::Known(reader) => Some(row.calls_per_s * figure(reader)?),
                _ => None,
            };
            shortfalls
                .no_events
                .is_none()
                .then(|| rows.iter().filter_map(of_row).fold(0.0, |sum, part| sum + part))
        };
        let saved = each_second(&|reader| Some((cost(reader)? - cost(coarse_twin(reader)?)?).max(0.0)));
        let on_hpet = each_second(&|reader| match reader.clock() {
            Some(clock) if clock.is_precise() => Some(typical(reader, &Clocksource::Hpet).max(cost(reader)?)),
            _ => cost(reader),
        });
        let wall_reads = each_second(&|reader| {
            matches!(reader.clock()?, SystemClock::Realtime | SystemClock::RealtimeCoarse | SystemClock::Tai)
                .then_some(1.0)
        });
        let mut clocks: Vec<_> = rows.into_iter().map(|(_, row)| row).collect();
        tiny_sort::stable::sort_by(&mut clocks, |a, b| {
            b.cpu_share.unwrap_or(0.0).total_cmp(&a.cpu_share.unwrap_or(0.0))
        });
        let cpu_share =
            clocks.iter().filter_map(|row| row.cpu_share).fold(0.0, |sum, part| sum + part).min(1.0);
        Self {
            pid,
            program: program.into(),
            ended,
            threads: seen.most_threads,
            duration_s: rounded(seen.duration as f64 / SECOND as f64),
            watched_share: rounded(seen.watched as f64 / duration),
            busy_cpus: rounded(seen.cpu_time / duration),
            covered_share: if seen.cpu_time > 0.0 {
                rounded((seen.cpu_time_covered / cpu_time).min(1.0))
            } else {
                1.0
            },
            slowdown: rounded(seen.spent / duration / seen.busy_cpus()),
            cpu_share: shortfalls.no_events.is_none().then(|| rounded(cpu_share)),
            coarse_saving_share: saved
                .map(|nanos| rounded((nanos / 1e9 * duration / cpu_time).min(cpu_share))),
            busy_cpus_on_hpet: on_hpet.map(|nanos| rounded(nanos / 1e9)),
            wall_reads_per_s: wall_reads.map(rounded),
            clocks,
            refused: shortfalls.no_events.clone(),
            notes: shortfalls.notes(),
        }
    }
}

impl Shortfalls {
    fn notes(&self) -> Vec<String> {
        let no_breakpoints = self.no_breakpoints.as_ref().filter(|_| self.no_events.is_none()).map(|reason| {
            format!("Samples alone cannot tell which clock is read, and miss rates under some 100,000 a second: {reason}.")
        });
        let unwatched = self
            .unwatched_thread
            .as_ref()
            .map(|reason| format!("Some threads could not be watched: {reason}."));
        let files = &self.unreadable_files;
        let unreadable =
            (!files.is_empty()).then(|| format!("Callers have no names in {}.", files.join(", ")));
        [no_breakpoints, unwatched, unreadable].into_iter().flatten().collect()
    }
}
