//! Puts the lines of a log in the order of time, and cuts them into boots.

use std::cmp::{Ordering, Reverse};

use super::event::{Event, FrequencyKind, WatchdogLine};
use super::line::LogLine;
use super::repeats::Line;
use super::stamp::{DAY_S, Date};
use crate::counter::clocksource::Clocksource;

/// Rotated files are kept for some weeks. Between dates without a year, a longer step may as well be a step
/// the other way across New Year.
const LONGEST_CERTAIN_STEP_S: i64 = 70 * DAY_S;
/// A wall clock that is corrected after boot, for a time zone at worst, goes back by less than this.
const LARGEST_CORRECTION_S: i64 = DAY_S;

/// The boots of a log, oldest first, each with its lines oldest first.
pub fn split(mut lines: Vec<LogLine>) -> Vec<Vec<LogLine>> {
    put_in_order(&mut lines, order);
    // Syslog writes a line to several files, and grep finds it in each.
    lines.dedup_by(|next, last| next == last);

    let (mut boots, mut boot, mut progress) = (Vec::new(), Vec::<LogLine>::new(), Progress::default());
    for line in lines {
        if line.event == Event::Reboot || boot.last().is_some_and(|last| progress.is_ended_by(last, &line)) {
            boots.push(std::mem::take(&mut boot));
            progress = Progress::default();
        }
        if line.event != Event::Reboot {
            progress.note(&line);
            boot.push(line);
        }
    }
    boots.push(boot);
    boots.retain(|boot| !boot.is_empty());
    boots
}

/// Oldest first. `order` says which of two neighbours looks older. A new boot or a step of the clock misleads one
/// pair, so the pairs vote.
pub fn put_in_order<L: Line>(lines: &mut [L], order: fn(&L, &L) -> Ordering) {
    if lines.windows(2).map(|pair| order(&pair[0], &pair[1]) as i64).sum::<i64>() > 0 {
        lines.reverse();
    }
    tiny_sort::stable::sort_by_key(lines, |line| Reverse(line.prefix().file_age));
    move_older_files_first(lines);
}

fn order(upper: &LogLine, lower: &LogLine) -> Ordering {
    let (upper_stamp, lower_stamp) = (upper.prefix.stamp, lower.prefix.stamp);
    let by_date =
        upper_stamp.date.zip(lower_stamp.date).and_then(|(upper, lower)| certain_step(lower, upper));
    let by_uptime = || {
        // The same message twice is from two boots, and a CPU with a bad counter stamps its lines wrongly.
        let words = |line: &LogLine| line.message.replace(|c: char| c.is_ascii_digit(), "");
        let is_suspect = |line: &LogLine| matches!(line.event, Event::MarkedUnstable(_) | Event::Warp { .. });
        let is_telling = words(upper) != words(lower) && !is_suspect(lower);
        upper_stamp
            .uptime_s
            .zip(lower_stamp.uptime_s)
            .filter(|_| is_telling)
            .map(|(upper, lower)| upper.total_cmp(&lower))
    };
    let by_sequence = || {
        let places =
            [place_in_boot, place_in_demotion].map(|place| place(&upper.event).zip(place(&lower.event)));
        places.into_iter().flatten().next().map(|(upper, lower)| upper.cmp(&lower))
    };
    (by_date.unwrap_or(0).cmp(&0))
        .then_with(|| by_uptime().unwrap_or(Ordering::Equal))
        .then_with(|| by_sequence().unwrap_or(Ordering::Equal))
}

/// The seconds from one date to another, if their direction is beyond doubt.
pub fn certain_step(from: Date, to: Date) -> Option<i64> {
    let seconds = from.seconds_until(to)?;
    (to.has_year() || seconds.abs() <= LONGEST_CERTAIN_STEP_S).then_some(seconds)
}

fn place_in_boot(event: &Event) -> Option<u8> {
    match event {
        Event::Version(_) => Some(0),
        Event::Frequency(FrequencyKind::Processor | FrequencyKind::Firmware, _) => Some(1),
        Event::Switched(Clocksource::TscEarly) => Some(2),
        Event::Frequency(FrequencyKind::Refined, _) => Some(3),
        Event::Switched(Clocksource::Tsc) => Some(4),
        _ => None,
    }
}

fn place_in_demotion(event: &Event) -> Option<u8> {
    match event {
        Event::SyncCheck(_) | Event::Watchdog(WatchdogLine::Verdict { .. }) => Some(0),
        Event::Warp { .. } | Event::Watchdog(WatchdogLine::Reference(_)) => Some(1),
        Event::Watchdog(WatchdogLine::Watched(_)) => Some(2),
        Event::Watchdog(WatchdogLine::Skewed { .. }) => Some(3),
        Event::MarkedUnstable(_) => Some(4),
        Event::KnownUnstable => Some(5),
        Event::Switched(name) if !name.is_counter() => Some(6),
        _ => None,
    }
}

/// `cat kern.log*` gives the newest file first. A stretch that ends before all that precedes it began is an older file.
fn move_older_files_first<L: Line>(lines: &mut [L]) {
    let date = |line: &L| line.prefix().stamp.date;
    let goes_back = |from, to| certain_step(from, to).is_some_and(|step| step < -LARGEST_CORRECTION_S);
    let stretches =
        lines.chunk_by(|a, b| !date(a).zip(date(b)).is_some_and(|(from, to)| goes_back(from, to)));
    let mut end = 0;
    for length in stretches.map(<[L]>::len).collect::<Vec<_>>() {
        let (before, stretch) = lines[..end + length].split_at(end);
        let (began, ends) = (before.iter().find_map(date), stretch.iter().rev().find_map(date));
        end += length;
        if began.zip(ends).and_then(|(began, ends)| certain_step(began, ends)).is_some_and(|step| step <= 0) {
            lines[..end].rotate_right(length);
        }
    }
}

/// How far a boot has come. A line that belongs to an earlier stage starts the next boot.
///
/// A lower uptime alone does not: the stamps come from the counter, and restart when it does.
#[derive(Default)]
struct Progress {
    has_first_frequency: bool,
    has_chosen_clocksource: bool,
    /// The TSC's calibration is over, because it was refined, put to use or given up.
    is_past_calibration: bool,
    is_marked_unstable: bool,
    has_left_unstable_counter: bool,
    last_switch_uptime_s: Option<f64>,
}

impl Progress {
    fn note(&mut self, line: &LogLine) {
        match &line.event {
            Event::Frequency(FrequencyKind::Processor | FrequencyKind::Firmware, _) => {
                self.has_first_frequency = true;
            }
            Event::Frequency(FrequencyKind::Refined, _) => self.is_past_calibration = true,
            Event::Switched(name) => {
                self.has_chosen_clocksource = true;
                self.is_past_calibration |= *name == Clocksource::Tsc;
                self.has_left_unstable_counter |= self.is_marked_unstable && !name.is_counter();
                self.last_switch_uptime_s = line.prefix.stamp.uptime_s;
            }
            Event::MarkedUnstable(_) => self.is_marked_unstable = true,
            Event::Watchdog(_) | Event::Warp { .. } | Event::Sleep { .. } => {
                self.has_chosen_clocksource = true
            }
            _ => {}
        }
    }

    fn is_ended_by(&self, last: &LogLine, line: &LogLine) -> bool {
        if let Some((last, next)) = last.prefix.boot.zip(line.prefix.boot) {
            return next != last;
        }
        if let Some((last, next)) = last.prefix.sequence.zip(line.prefix.sequence) {
            return next < last;
        }
        let is_under_way = self.has_chosen_clocksource || self.is_past_calibration;
        let is_settled = self.is_past_calibration || self.is_marked_unstable;
        match &line.event {
            Event::Version(_) => true,
            Event::Parameters(_) | Event::Hypervisor(_) => is_under_way,
            Event::Frequency(FrequencyKind::Processor | FrequencyKind::Firmware, _) => {
                is_under_way || self.has_first_frequency
            }
            Event::Frequency(FrequencyKind::Refined, _) => is_settled,
            Event::Switched(Clocksource::TscEarly) => {
                is_settled || (self.has_chosen_clocksource && matches!(last.event, Event::Switched(_)))
            }
            Event::Switched(name) => {
                let uptimes = line.prefix.stamp.uptime_s.zip(self.last_switch_uptime_s);
                let follows_demotion = !name.is_counter() && !matches!(last.event, Event::Switched(_));
                // Without uptimes, only a return to a counter that was given up shows a new boot.
                let is_return = name.is_counter() && self.has_left_unstable_counter;
                uptimes.map_or(is_return, |(now, before)| now < before) && !follows_demotion
            }
            Event::Remeasured(..) => line
                .prefix
                .stamp
                .uptime_s
                .zip(self.last_switch_uptime_s)
                .is_some_and(|(now, then)| now < then),
            Event::MarkedUnstable(_) | Event::SyncCheck(_) => self.is_marked_unstable,
            _ => false,
        }
    }
}
