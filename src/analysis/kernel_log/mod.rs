//! What the kernel's log says about the counter.

mod lines;
#[cfg(test)]
mod tests;

use lines::{Line, Stamp};

use crate::units::{YEAR, show};

/// Lines kept from each end of a log that has too many, beside those that change the verdict.
const KEPT_AT_EACH_END: usize = 100;
/// The watchdog explains itself in the few lines after its verdict.
const EXPLANATION_LINES: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LogReading {
    pub demotion: Option<Demotion>,
    /// The kernel's words on repairing a counter.
    pub adjustment: Option<String>,
    pub adjusted_after_resume: bool,
    /// The kernel's last word on the frequency, and as it wrote it.
    pub frequency: Option<(f64, String)>,
    pub clocksource: Option<String>,
    /// It settled on the counter, and is on another clocksource at the end.
    pub left_counter: bool,
}

impl LogReading {
    pub fn is_blank(&self) -> bool {
        *self == Self::default()
    }
}

/// The kernel stopped trusting the counter.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Demotion {
    pub seconds_after_boot: Option<f64>,
    /// What it saw, in numbers where it gave any.
    pub reason: String,
    /// The clock that the counter was compared with.
    pub watchdog: Option<String>,
    pub between_cpus: bool,
    /// The kernel measured nothing.
    pub by_rule: bool,
}

/// The lines of a log that concern clocks, cleaned and limited in number.
pub fn clock_lines(log: impl Iterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut kept = Vec::new();
    let mut latest = std::collections::VecDeque::new();
    let (mut keep_next, mut decisive_left) = (KEPT_AT_EACH_END, KEPT_AT_EACH_END);
    for line in log.filter_map(|raw| Line::find(raw.as_ref())) {
        let lower = line.message.to_ascii_lowercase();
        if is_demotion(&lower) || is_adjustment(&lower) {
            // Adjustments come once for each CPU, and must not use up the room of a demotion.
            if decisive_left > if is_demotion(&lower) { 0 } else { KEPT_AT_EACH_END / 2 } {
                decisive_left -= 1;
                kept.extend(latest.drain(..).rev().take(EXPLANATION_LINES).rev());
                keep_next = keep_next.max(EXPLANATION_LINES);
            }
        }
        if keep_next > 0 {
            keep_next -= 1;
            kept.push(line.to_string());
        } else {
            latest.push_back(line.to_string());
            latest.drain(..latest.len().saturating_sub(KEPT_AT_EACH_END));
        }
    }
    kept.extend(latest);
    kept
}

fn is_demotion(lower: &str) -> bool {
    let names_tsc = |name: &str| matches!(name, "tsc" | "tsc-early");
    lower.contains("marking tsc unstable")
        || lower.contains("clocksource tsc unstable")
        || lower.contains("tsc warp between")
        || lower.contains("tsc found unstable")
        || (lower.contains("unstable") && word_after(lower, "marking clocksource").is_some_and(names_tsc))
}

fn is_adjustment(lower: &str) -> bool {
    lower.contains("tsc adjust")
}

/// Reads lines from [`clock_lines`].
pub fn read(lines: &[String]) -> LogReading {
    let lines: Vec<Line> = lines.iter().filter_map(|line| Line::find(line)).collect();
    let lower: Vec<String> = lines.iter().map(|line| line.message.to_ascii_lowercase()).collect();
    let mut reading = LogReading::default();
    let (mut resumed, mut boot, mut was_on_counter) = (false, None, false);
    for (index, (line, message)) in lines.iter().zip(&lower).enumerate() {
        resumed |= message.starts_with("pm: ");
        if let Some(frequency) = frequency(message) {
            (reading.frequency, boot) = (Some(frequency), line.stamp);
            was_on_counter &= !message.contains("tsc: detected");
        }
        if let Some(name) =
            word_after(message, "switched to clocksource").or(word_after(message, "switching to clocksource"))
        {
            reading.clocksource = Some(name.to_owned());
            was_on_counter |= name == "tsc";
            reading.left_counter = was_on_counter && name != "tsc";
        }
        if is_adjustment(message) && reading.adjustment.is_none() {
            (reading.adjustment, reading.adjusted_after_resume) = (Some(line.message.clone()), resumed);
        }
        if is_demotion(message) && reading.demotion.is_none() {
            let context = &lines[index.saturating_sub(1)..lines.len().min(index + EXPLANATION_LINES)];
            let context: Vec<&str> = context.iter().map(|line| line.message.as_str()).collect();
            let seconds_after_boot = match (line.stamp, boot) {
                (Some(Stamp::SinceBoot(seconds)), _) => Some(seconds),
                (Some(Stamp::Calendar(now)), Some(Stamp::Calendar(boot))) => {
                    Some((now - boot).rem_euclid(YEAR as f64 / 1e9))
                }
                _ => None,
            };
            let hz = reading.frequency.as_ref().map(|frequency| frequency.0);
            reading.demotion = Some(Demotion { seconds_after_boot, ..explain(&context.join("\n"), hz) });
        }
    }
    reading
}

fn frequency(message: &str) -> Option<(f64, String)> {
    let markers = ["tsc: detected", "clocksource calibration:", "running at", "decrementer frequency ="];
    let megahertz = markers.iter().find_map(|marker| word_after(message, marker))?.trim_end_matches("mhz");
    let hz = megahertz.parse::<f64>().ok()? * 1e6;
    (message.contains("mhz") && hz > 0.0 && hz.is_finite()).then(|| (hz.round(), format!("{megahertz} MHz")))
}

/// The watchdog's messages have had several forms, each with its own figures.
fn explain(as_written: &str, hz: Option<f64>) -> Demotion {
    let context = &as_written.to_ascii_lowercase();
    let excuse = context.split_once("unstable due to ").map(|parts| context.len() - parts.1.len());
    let excuse = excuse.and_then(|start| as_written[start..].lines().next());
    let number = |marker| word_after(context, marker)?.trim_end_matches("ns").parse::<i64>().ok();
    let cycles = |count: i64| {
        let time = hz.map(|hz| format!(" ({})", show::time(count as f64 / hz * 1e9)));
        format!("{} cycles{}", show::grouped(count), time.unwrap_or_default())
    };
    let watchdog = (word_after(context, "over watchdog"))
        .or_else(|| word_before(context, "wd_nsec:"))
        .or_else(|| word_before(context, "wd_now:"))
        .or_else(|| word_after(context, "clocksource: watchdog"))
        .map(str::to_owned);
    let against = watchdog.as_deref().unwrap_or("its watchdog");
    let rate = |skew: i64, interval: i64| {
        let (share, skew, interval) = (skew as f64 / interval as f64, skew as f64, interval as f64);
        let rate = show::rate(share.abs() * 1e6);
        format!("it was off by {rate} against {against}: {} in {}", show::time(skew), show::time(interval))
    };
    let interval_of = |name: &str| {
        let line = context.lines().find(|line| line.starts_with(name) && line.contains("interval:"))?;
        word_after(line, "interval:")?.trim_end_matches("ns").parse::<i64>().ok()
    };
    let intervals = (number("cs_nsec:").zip(number("wd_nsec:")))
        .or_else(|| interval_of("clocksource: clocksource").zip(interval_of("clocksource: watchdog")));

    let warp = number("measured").map(|warp| {
        let cpus = word_after(context, "[cpu#").zip(word_after(context, "-> cpu#"));
        let cpus = cpus.map_or("two CPUs".into(), |(first, second)| format!("CPUs {first} and {second}"));
        format!("{cpus} were {} apart", cycles(warp))
    });
    let between_cpus = warp.or_else(|| context.lines().find_map(|line| lagging_cpu(line, cycles)));
    let reason = (between_cpus.clone())
        .or_else(|| {
            number("skewed")
                .zip(number("interval of").filter(|&nanos| nanos > 0))
                .map(|(skew, interval)| rate(skew, interval))
        })
        .or_else(|| {
            intervals
                .filter(|both| both.1 > 0)
                .map(|(counted, watched)| rate(counted.saturating_sub(watched), watched))
        })
        .or_else(|| {
            number("delta =").map(|nanos| {
                format!("it was off by {} against {against}", show::time(nanos.unsigned_abs() as f64))
            })
        })
        .or_else(|| Some(format!("its reason was \"{}\"", excuse?)))
        .unwrap_or_else(|| "it gave no figures".into());
    let between_cpus = between_cpus.is_some() || context.contains("check_tsc_sync_source failed");
    let by_rule = ["boot parameter", "tscs unsynchronized", "tsc halts", "cpufreq changes", "running on "]
        .iter()
        .any(|rule| context.contains(&format!("unstable due to {rule}")));
    Demotion { seconds_after_boot: None, reason, watchdog, between_cpus, by_rule }
}

/// Reads `clocksource: CPU3 1001 < CPU0 1870 (cycles)`.
fn lagging_cpu(line: &str, cycles: impl Fn(i64) -> String) -> Option<String> {
    let words: Vec<&str> = line.split(' ').collect();
    let &[.., behind, low, "<", ahead, high, "(cycles)"] = &words[..] else { return None };
    let gap = high.parse::<i64>().ok()?.checked_sub(low.parse().ok()?)?;
    Some(format!(
        "CPU {} was {} behind CPU {}",
        behind.strip_prefix("cpu")?,
        cycles(gap),
        ahead.strip_prefix("cpu")?
    ))
}

fn unquoted(word: &str) -> &str {
    word.trim_matches(|c: char| !c.is_ascii_alphanumeric() && c != '-')
}

fn word_after<'a>(text: &'a str, marker: &str) -> Option<&'a str> {
    text.split_once(marker)?.1.split_whitespace().next().map(unquoted)
}

fn word_before<'a>(text: &'a str, marker: &str) -> Option<&'a str> {
    text.split_once(marker)?
        .0
        .split_whitespace()
        .next_back()
        .filter(|word| word.starts_with('\''))
        .map(unquoted)
}
