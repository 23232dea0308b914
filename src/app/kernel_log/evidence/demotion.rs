//! When and why the kernel stopped trusting the counter, from the lines of one boot.

use super::event::{Count, CpuPair, CpusOff, Event, FrequencyKind, StatedReason, WatchdogLine};
use super::line::LogLine;
use super::watchdog::{Diagnosis, Frequencies, WatchdogReport};
use crate::counter::clocksource::Clocksource;

/// The kernel has checked the counter and settled on a clocksource by this many seconds after boot.
const BOOT_S: f64 = 30.0;
/// What happens within this many seconds of a sleep is put down to it.
const RESUME_S: f64 = 60.0;

/// When in a boot something happened.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moment {
    pub after_boot_s: Option<f64>,
    pub is_after_resume: bool,
    /// The guest had just been moved, or saved and restored.
    pub is_after_migration: bool,
    /// The line's own stamp is back near zero, so the counter that stamped it had restarted.
    pub has_restarted_stamp: bool,
}

impl Moment {
    /// Of the last of `lines`.
    pub fn of(lines: &[LogLine]) -> Self {
        let Some((line, before)) = lines.split_last() else { return Self::default() };
        let stamp = line.prefix.stamp;
        let latest_s = before.iter().filter_map(|line| line.prefix.stamp.uptime_s).fold(0.0, f64::max);
        let has_restarted_stamp =
            stamp.uptime_s.is_some_and(|seconds| seconds < BOOT_S && latest_s > 2.0 * BOOT_S);
        let by_uptime = stamp.uptime_s.map(|seconds| if has_restarted_stamp { latest_s } else { seconds });
        let by_date = || {
            Some(stamp.seconds_since(&before.iter().find(|line| is_of_boot(line))?.prefix.stamp)?.max(0.0))
        };
        let is_near_sleep = |line: &LogLine| {
            let Event::Sleep { has_woken } = line.event else { return None };
            // Dates run on during the sleep, while the uptime stands still.
            let includes_sleep = !has_woken && stamp.uptime_s.is_none();
            Some(includes_sleep || stamp.seconds_since(&line.prefix.stamp).is_none_or(|gap| gap <= RESUME_S))
        };
        let migration = before.iter().rfind(|line| line.event == Event::Migration);
        Self {
            is_after_migration: migration.is_some_and(|line| {
                stamp.seconds_since(&line.prefix.stamp).is_none_or(|gap| gap <= RESUME_S)
            }),
            after_boot_s: by_uptime.or_else(by_date),
            is_after_resume: before.iter().rev().find_map(is_near_sleep).unwrap_or(false),
            has_restarted_stamp,
        }
    }

    pub fn is_at_boot(&self) -> bool {
        !self.is_after_resume
            && !self.is_after_migration
            && self.after_boot_s.is_some_and(|seconds| seconds < BOOT_S)
    }
}

/// Whether a line is printed only while the machine boots.
pub fn is_of_boot(line: &LogLine) -> bool {
    match &line.event {
        Event::Frequency(kind, _) => *kind != FrequencyKind::Restated,
        Event::Switched(name) => *name == Clocksource::TscEarly,
        event => matches!(event, Event::Version(_) | Event::Parameters(_) | Event::Hypervisor(_)),
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Demotion {
    pub moment: Moment,
    pub reason: Reason,
    /// What the watchdog found when it then compared the CPUs.
    pub cpus_off: Vec<CpusOff>,
    pub generation: Generation,
    /// The clocksource that was in use until then, if the log shows it.
    in_use: Option<Clocksource>,
    /// Only some vendors' kernels watch the counters of Arm and POWER.
    pub is_of_tsc: bool,
}

/// Of the watchdog, by the form of its report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    /// Before Linux 4.1. Without failover it reports, and changes nothing.
    Oldest { has_failover: bool },
    /// Also where there is no report.
    Usual,
    /// It reads with interrupts off, and drops slow readouts.
    Rewritten,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    /// The check of a CPU that came online saw time go back between it and another.
    Warp {
        cpus: Option<CpuPair>,
        cycles: Option<u64>,
        is_random: bool,
    },
    /// The watchdog saw the first CPU behind the second.
    CpuBehind {
        cpus: CpuPair,
        cycles: u64,
    },
    Watchdog(WatchdogReport),
    /// A reason that comes with no figures.
    Stated(StatedReason),
    /// The lines that gave it are missing.
    Unstated,
}

impl Demotion {
    /// The clocksource that kept the time all along, if that was not the counter.
    pub fn other_in_use(&self) -> Option<&Clocksource> {
        self.in_use.as_ref().filter(|name| !name.is_counter())
    }

    /// The first demotion of a boot. The kernel never trusts the counter again, so later ones add nothing.
    pub fn find(lines: &[LogLine], frequencies: &Frequencies) -> Option<Self> {
        let stated = (0..lines.len()).find_map(|at| Some((at, reason_at(lines, at, frequencies)?)));
        let implied =
            || Some((lines.iter().position(|line| line.event == Event::KnownUnstable)?, Reason::Unstated));
        let (at, reason) = stated.or_else(implied)?;
        let cpus_off = lines[at..].iter().filter_map(|line| match &line.event {
            Event::CpusOff(off) => Some(off.clone()),
            _ => None,
        });
        let subject = lines[at..].iter().find_map(|line| match &line.event {
            Event::Watchdog(line) => line.subject().filter(|name| name.is_counter()),
            _ => None,
        });
        Some(Self {
            is_of_tsc: matches!(subject, None | Some(Clocksource::Tsc | Clocksource::TscEarly)),
            // A line that only implies a demotion may come long after it.
            moment: if reason == Reason::Unstated { Moment::default() } else { Moment::of(&lines[..=at]) },
            reason,
            cpus_off: cpus_off.take(2).collect(),
            generation: match lines[at].event {
                Event::Watchdog(WatchdogLine::Delta { has_failover, .. }) => {
                    Generation::Oldest { has_failover }
                }
                Event::Watchdog(WatchdogLine::Verdict { is_rewritten: true, .. }) => Generation::Rewritten,
                // Its figures have a form of their own, too.
                _ if lines[at].message.contains(" interval: ") => Generation::Rewritten,
                _ => Generation::Usual,
            },
            in_use: in_use(lines, at),
        })
    }
}

fn in_use(lines: &[LogLine], at: usize) -> Option<Clocksource> {
    // What follows a demotion takes the counter's place, so the counter was in use.
    let is_replaced = lines[at..].iter().any(|line| matches!(line.event, Event::Switched(_)));
    let stated = lines[at..].iter().find(|line| matches!(line.event, Event::InUse(_)));
    let chosen = || lines[..at].iter().rfind(|line| !is_replaced && matches!(line.event, Event::Switched(_)));
    match &stated.or_else(chosen)?.event {
        Event::InUse(name) | Event::Switched(name) => Some(name.clone()),
        _ => None,
    }
}

/// The reason, if a demotion of the counter starts at this line.
fn reason_at(lines: &[LogLine], at: usize, frequencies: &Frequencies) -> Option<Reason> {
    match &lines[at].event {
        Event::Warp { cycles } => Some(warp(lines, at, Some(*cycles))),
        Event::MarkedUnstable(StatedReason::SyncCheck) => Some(warp(lines, at, None)),
        Event::MarkedUnstable(StatedReason::Watchdog) | Event::CpusOff(_) => {
            Some(Reason::Watchdog(WatchdogReport::without_figures(None, Diagnosis::NoFigures)))
        }
        Event::MarkedUnstable(reason) => Some(Reason::Stated(reason.clone())),
        Event::Watchdog(WatchdogLine::CpuBehind { .. })
            if lines[..at].last().is_some_and(is_first_of_report) =>
        {
            None
        }
        Event::Watchdog(_) => watchdog(&lines[at..], frequencies),
        _ => None,
    }
}

fn is_first_of_report(line: &LogLine) -> bool {
    matches!(line.event, Event::Watchdog(WatchdogLine::Verdict { .. }))
}

fn warp(lines: &[LogLine], at: usize, cycles: Option<u64>) -> Reason {
    let cpus = lines[..at].iter().rev().find_map(|line| match line.event {
        Event::SyncCheck(cpus) => Some(cpus),
        _ => None,
    });
    Reason::Warp { cpus, cycles, is_random: lines[at..].iter().any(|line| line.event == Event::RandomWarp) }
}

/// Reads the report that `lines` start with, from any of its lines on. `None` if it is about another clocksource.
fn watchdog(lines: &[LogLine], frequencies: &Frequencies) -> Option<Reason> {
    let (mut subject, mut counter, mut reference) = (None::<&Clocksource>, None::<&Count>, None::<&Count>);
    for (index, line) in lines.iter().enumerate() {
        let is_first = index == 0;
        match &line.event {
            Event::Watchdog(WatchdogLine::Delta { clocksource, skew_ns, .. }) if is_first => {
                return clocksource.is_counter().then(|| Reason::Watchdog(WatchdogReport::of_skew(*skew_ns)));
            }
            Event::Watchdog(WatchdogLine::SlowRead { clocksource, watchdog, delay_ns }) if is_first => {
                let diagnosis = Diagnosis::SlowRead { delay_ns: *delay_ns };
                let report = WatchdogReport::without_figures(watchdog.clone(), diagnosis);
                let is_about_counter =
                    clocksource.as_ref().map_or_else(|| ends_counter(&lines[1..]), Clocksource::is_counter);
                return is_about_counter.then_some(Reason::Watchdog(report));
            }
            Event::Watchdog(WatchdogLine::CpuBehind { cpus, cycles }) => {
                let is_about_counter =
                    subject.map_or_else(|| ends_counter(&lines[index + 1..]), Clocksource::is_counter);
                return is_about_counter.then_some(Reason::CpuBehind { cpus: *cpus, cycles: *cycles });
            }
            Event::Watchdog(WatchdogLine::Verdict { clocksource, .. }) if is_first => {
                subject = Some(clocksource)
            }
            Event::Watchdog(WatchdogLine::Reference(count)) if reference.is_none() => reference = Some(count),
            Event::Watchdog(WatchdogLine::Watched(count)) if counter.is_none() => counter = Some(count),
            Event::Watchdog(WatchdogLine::Skewed { watched, reference: other }) => {
                (counter, reference) = (counter.or(Some(watched)), reference.or(Some(other)));
            }
            Event::Remark
            | Event::InUse(_)
            | Event::SkippedCheck
            | Event::Sleep { .. }
            | Event::Repair(_) => {}
            _ => break,
        }
    }
    let subject = subject.or(counter.map(|count| &count.clocksource))?;
    subject.is_counter().then(|| Reason::Watchdog(WatchdogReport::of_counts(counter, reference, frequencies)))
}

/// For a report that names no clocksource: whether what follows it is what follows a demotion of the counter.
fn ends_counter(after: &[LogLine]) -> bool {
    after.iter().find(|line| line.event != Event::Remark).is_none_or(|line| match &line.event {
        Event::Switched(name) => !name.is_counter(),
        event => matches!(event, Event::MarkedUnstable(_) | Event::KnownUnstable),
    })
}
