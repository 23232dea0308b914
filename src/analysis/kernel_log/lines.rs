//! Finds the kernel's messages about clocks in a log, whatever prefixes were pasted with it.

use crate::text;

/// A message starts at the earliest of these. Lines with none of them never reach a report.
const OPENINGS: [&str; 25] = [
    "clocksource: ",
    "clocksource tsc unstable",
    "timekeeping watchdog",
    "switched to clocksource",
    "switching to clocksource",
    "marking clocksource",
    "tsc: ",
    "tsc synchronization",
    "checking tsc synchronization",
    "tsc found unstable",
    "tsc adjust",
    "marking tsc unstable",
    "refined tsc",
    "fast tsc calibration",
    "[firmware bug]: tsc",
    "tsc_deadline",
    "hpet: ",
    "kvm-clock: ",
    "arch_timer: ",
    "time_init: ",
    "sched_clock: marking",
    "pm: suspend entry",
    "pm: suspend exit",
    "pm: hibernation",
    "measured ",
];
/// Every line with an opening has one of these. Looking for them first passes over most lines cheaply.
const HINTS: [&str; 5] = ["clock", "tsc", "time", "hpet", "pm:"];
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const DAYS_BEFORE_MONTH: [u32; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];
const LONGEST_MESSAGE: usize = 240;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stamp {
    SinceBoot(f64),
    /// Seconds into an unnamed year.
    Calendar(f64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub stamp: Option<Stamp>,
    pub message: String,
}

impl Line {
    /// The clock message in a line, without the host name or anything else that stood before it.
    pub fn find(raw: &str) -> Option<Self> {
        let quick = raw.to_ascii_lowercase();
        HINTS.iter().find(|&hint| quick.contains(hint))?;
        let line = text::printable(raw).split_whitespace().collect::<Vec<_>>().join(" ");
        let lower = line.to_ascii_lowercase();
        // The command line may hold secrets; its clock parameters are read elsewhere.
        if lower.contains("command line") {
            return None;
        }
        let starts_a_word =
            |&at: &usize| !lower[..at].ends_with(|c: char| c.is_ascii_alphanumeric() || "_-/=".contains(c));
        let openings =
            OPENINGS.iter().filter(|&&opening| opening != "measured " || lower.contains("tsc warp"));
        let start = openings.filter_map(|opening| lower.find(opening).filter(starts_a_word)).min()?;
        Some(Self {
            stamp: stamp(&lower[..start]),
            message: text::shortened(&line[start..], LONGEST_MESSAGE),
        })
    }
}

/// In a form that [`Line::find`] reads back.
impl std::fmt::Display for Line {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.stamp {
            Some(Stamp::SinceBoot(seconds)) => write!(f, "[{seconds:.6}] ")?,
            Some(Stamp::Calendar(seconds)) => {
                let (day, time) = (seconds as u32 / 86_400, seconds as u32 % 86_400);
                let month = DAYS_BEFORE_MONTH.iter().rposition(|&before| before <= day).unwrap_or(0);
                let (initial, rest) = MONTHS[month].split_at(1);
                let day = day - DAYS_BEFORE_MONTH[month] + 1;
                write!(f, "{}{rest} {day:02} ", initial.to_uppercase())?;
                write!(f, "{:02}:{:02}:{:02} ", time / 3_600, time / 60 % 60, time % 60)?;
            }
            None => {}
        }
        f.write_str(&self.message)
    }
}

fn stamp(prefix: &str) -> Option<Stamp> {
    let seconds =
        |text: &str| text.trim().parse::<f64>().ok().filter(|seconds| (0.0..1e10).contains(seconds));
    let bracketed = prefix.split('[').skip(1).filter_map(|rest| rest.split([']', '<']).next());
    let in_brackets =
        bracketed.filter(|text| text.contains('.') && !text.trim().starts_with('+')).find_map(seconds);
    // /dev/kmsg: priority, sequence number, microseconds, flags.
    let in_kmsg = || Some(prefix.split_once(';')?.0.split(',').nth(2)?.parse::<u64>().ok()? as f64 / 1e6);
    in_brackets.or_else(in_kmsg).map(Stamp::SinceBoot).or_else(|| calendar(prefix).map(Stamp::Calendar))
}

/// Reads `Mar 02 08:00:01`, `Tue Mar 3 09:12:01 2026` and `2026-03-02T08:00:01`.
fn calendar(prefix: &str) -> Option<f64> {
    let colon =
        prefix.match_indices(':').map(|found| found.0).find(|&at| prefix.get(at + 3..at + 4) == Some(":"))?;
    let start = colon.checked_sub(2)?;
    let field =
        |at: usize, below: u32| prefix.get(at..at + 2)?.parse::<u32>().ok().filter(|&value| value < below);
    let time = field(start, 24)? * 3_600 + field(colon + 1, 60)? * 60 + field(colon + 4, 61)?;
    let mut date = prefix[..start].trim_end_matches(['t', ' ']).rsplit([' ', '-', '[']);
    let day = date.next()?.parse::<u32>().ok().filter(|day| (1..=31).contains(day))?;
    let month = date.next()?;
    let month = MONTHS
        .iter()
        .position(|name| *name == month)
        .or_else(|| month.parse::<usize>().ok()?.checked_sub(1))?;
    Some(((DAYS_BEFORE_MONTH.get(month)? + day - 1) * 86_400 + time).into())
}
