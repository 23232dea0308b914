//! A program's reads, in words.

use super::report::{ClockReadsRow, ReadsSection};
use crate::app::base::document::Block;
use crate::app::base::gauges::Gauges;
use crate::app::base::id::FindingId;
use crate::app::base::section::or_dash;
use crate::app::base::show;
use crate::app::base::words::{FindingText, Words};
use crate::app::stalls::wording::percent;

pub const CALLERS_SHOWN: usize = 5;
/// A smaller share of the CPU time is not worth a change.
const WORTH_SAVING: f64 = 0.005;
/// From this many reads a second, wall time is probably used for intervals and not only for stamps.
const OFTEN: f64 = 1_000.0;
/// A shorter watch is mostly the moment that it takes to begin.
const SHORTEST_WATCH_S: f64 = 0.02;
/// Below these shares of the CPU time, the threads that were watched are worth a note, or tell too little.
const FULL_COVERAGE: f64 = 0.8;
const LEAST_COVERAGE: f64 = 0.5;
/// Less CPU time than this is mostly that of waking up, which no event covers.
const LEAST_CPU_TIME_S: f64 = 0.1;

pub fn rate(per_second: f64) -> String {
    if per_second < 100.0 { show::number(per_second) } else { show::count(per_second.round() as u64) }
}

impl ClockReadsRow {
    /// Its name, path, rate, error, cost and share.
    pub fn cells(&self) -> [String; 6] {
        let error = self.calls_per_s_error / self.calls_per_s.max(f64::MIN_POSITIVE);
        // An error of over 100% would reach below zero.
        let error = match error {
            ..1.0 => format!("±{:.0}%", (100.0 * error).ceil()),
            _ => format!("under {}", rate(self.calls_per_s + self.calls_per_s_error)),
        };
        [
            self.clock.clone(),
            or_dash(self.path, |path| path.name().into()),
            rate(self.calls_per_s),
            format!("{error}, {}", if self.sampled { "sampled" } else { "counted" }),
            or_dash(self.cost_ns, show::time),
            or_dash(self.cpu_share, percent),
        ]
    }
}

impl ReadsSection {
    fn covers_less_than(&self, share: f64) -> bool {
        self.covered_share < share && self.busy_cpus * self.duration_s > LEAST_CPU_TIME_S
    }

    /// Why the result says too little, if it does.
    pub fn shortfall(&self) -> Option<FindingText> {
        let program = &self.program;
        let words = if let Some(reason) = &self.refused {
            Words::new(format!("The reads of {program} cannot be seen."))
                .evidence(format!("They take performance events, and {reason}."))
                .advice("`clockscope cost` tells what each read costs here, and needs none.")
        } else if self.duration_s < SHORTEST_WATCH_S {
            Words::new(format!("{program} was watched too briefly to tell which clocks it reads."))
                .advice("Watch it for a second or more.")
        } else if self.covers_less_than(LEAST_COVERAGE) {
            Words::new(format!("Most of the work of {program} was not watched."))
                .evidence(format!(
                    "The watched threads stand for {} of its CPU time.",
                    percent(self.covered_share)
                ))
                .cause("Its threads end within a millisecond, or could not be watched: see any notes.")
                .advice("Take the rates as lower bounds.")
        } else {
            return None;
        };
        Some(words.under(FindingId::TooLittleEvidence))
    }

    pub fn headline(&self) -> String {
        if let Some(shortfall) = self.shortfall() {
            return shortfall.summary;
        }
        let Some(chief) = self.clocks.first() else {
            let watched = show::time(self.duration_s * self.watched_share * 1e9);
            return format!("{} was not seen to read a clock in {watched}.", self.program);
        };
        let clock = if chief.clock == "unknown" { "a clock" } else { &chief.clock };
        let caller = chief.callers.first().map(|caller| {
            format!(", {} from {}", if caller.share > 0.5 { "mostly" } else { "most often" }, caller.name)
        });
        format!(
            "{} reads {clock} {} times a second{}. All its reads take {} of its CPU time, which is {} of one CPU.",
            self.program,
            rate(chief.calls_per_s),
            caller.unwrap_or_default(),
            or_dash(self.cpu_share, percent),
            or_dash(self.cpu_share, |share| percent(share * self.busy_cpus))
        )
    }

    pub fn facts(&self) -> Vec<(String, String)> {
        let process = format!(
            "{} ({}), {}, {} of one CPU; it {}",
            self.pid,
            self.program,
            show::counted(self.threads as u64, "thread"),
            percent(self.busy_cpus),
            if self.ended { "has ended" } else { "runs on" }
        );
        let watched = format!(
            "{} of the time, which slowed it by about {}",
            percent(self.watched_share),
            percent(self.slowdown)
        );
        let watched = (self.refused.is_none() && self.duration_s > 0.0).then(|| ("Watched".into(), watched));
        [("Process".into(), process)].into_iter().chain(watched).collect()
    }

    /// What follows from the reads on this machine, and what is missing.
    pub fn consequences(&self) -> Vec<(String, String)> {
        let coarse = self.coarse_saving_share.filter(|&share| share > 0.0).map(|share| match share {
            WORTH_SAVING.. => {
                format!(
                    "They would save {} of its CPU time, where steps of 1 to 10 ms will do.",
                    percent(share)
                )
            }
            _ => format!("They would save only {} of its CPU time.", percent(share)),
        });
        let hpet = self.busy_cpus_on_hpet.filter(|&cpus| cpus > 0.0).map(|cpus| {
            let load = if cpus > 1.0 {
                format!("{} CPUs", show::number(cpus))
            } else {
                percent(cpus) + " of one CPU"
            };
            format!("If the kernel fell back to that clocksource, the same calls would take about {load}.")
        });
        let wall = self.wall_reads_per_s.filter(|&reads| reads >= OFTEN).map(|reads| {
            format!(
                "It is read {} times a second. It can be set back, so intervals that are timed by it can come out \
                 negative; time those by monotonic.",
                rate(reads)
            )
        });
        let raw = self.clocks.iter().any(|row| row.clock.starts_with("rdtsc")).then(|| {
            "It reads the counter itself. `clockscope check` tells whether that is safe across these CPUs.".into()
        });
        let rare = self.clocks.iter().any(|row| row.sampled && !row.clock.starts_with("rdtsc")).then(|| {
            "Only some calls were inspected, so a clock with under a thousandth of a thread's reads may be missing.".into()
        });
        let uncovered = (self.refused.is_none() && self.covers_less_than(FULL_COVERAGE)).then(|| {
            format!("The watched threads stand for only {} of its CPU time.", percent(self.covered_share))
        });
        let notes = [rare, uncovered].into_iter().chain(self.notes.iter().cloned().map(Some));
        [("Wall time", wall), ("Coarse clocks", coarse), ("On hpet", hpet), ("Raw counter", raw)]
            .into_iter()
            .chain(notes.map(|note| ("Note", note)))
            .filter_map(|(name, text)| Some((name.into(), text?)))
            .collect()
    }

    pub fn blocks(&self) -> Vec<Block> {
        let callers = self.clocks.iter().flat_map(|row| {
            let callers = row.callers.iter().take(CALLERS_SHOWN);
            callers.map(|caller| vec![row.clock.clone(), percent(caller.share), caller.name.clone()])
        });
        vec![
            Block::Facts(self.facts()),
            Block::table(
                &["Clock", "Path", ">Calls/s", "Known to", ">Each", ">CPU time"],
                self.clocks.iter().map(|row| row.cells().into()),
            ),
            Block::table(&["Clock", ">Share", "Caller"], callers),
            Block::Facts(self.consequences()),
        ]
    }

    pub fn gauges(&self, gauges: &mut Gauges) {
        let series = self.clocks.iter().map(|row| (vec![("clock", &*row.clock)], Some(row.calls_per_s)));
        gauges.family("program_reads_per_second", "How often the watched program read a clock.", series);
        gauges.single(
            "program_read_cpu_ratio",
            "The share of the watched program's CPU time that went to reading clocks.",
            self.cpu_share,
        );
    }
}
