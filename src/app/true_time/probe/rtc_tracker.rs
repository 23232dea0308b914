//! Finds the moments at which an RTC's second changes, with few reads. It reads no clock itself.

use super::client::Turn;
use crate::app::true_time::observation::{Failure, LocalTime, Reading, Response, Timescale};
use crate::counter::units::{MICROSECOND, MILLISECOND, Nanos, SECOND};

/// After the first read. A default check is over by then, and could have learnt no rate from the RTC.
const FIRST_PAUSE: Nanos = 350 * MILLISECOND;
/// Between reads while the next tick may come at any time.
const SEARCH_PAUSE: Nanos = 200 * MICROSECOND;
/// Where reads are slow, the search pauses for this many reads' time, so that it does not fill a CPU or a bus.
const SEARCH_PAUSE_IN_READS: Nanos = 4;
/// Between reads while a tick is due.
const CLOSE_PAUSE: Nanos = 20 * MICROSECOND;
/// How early to wake for a tick, since a sleep may end late.
const WAKE_MARGIN: Nanos = 2 * MILLISECOND;
/// After a tick has been slept through, the machine is taken to be busy for this many ticks, with this margin.
const BUSY_TICKS: u32 = 8;
const BUSY_WAKE_MARGIN: Nanos = 20 * MILLISECOND;
/// The second tick is expected a second after the first, give or take this. Kernels have been 4% wrong.
const FIRST_PERIOD_ERROR: Nanos = 50 * MILLISECOND;
/// One tick may be slept through under load. After this many in a row, the RTC has been set.
const MISSES_BEFORE_SEARCH: u32 = 2;
/// An RTC that shows one second for this long has stopped.
const LONGEST_SECOND: Nanos = 5 * SECOND / 2;
/// Between reads of an RTC that has stopped, or cannot be read.
pub const RETRY_PAUSE: Nanos = 10 * SECOND;

/// One read of the RTC.
#[derive(Clone, Copy, Debug)]
pub struct RtcRead {
    pub before: LocalTime,
    pub after: LocalTime,
    pub seconds: u32,
}

/// A change to `seconds`, between two values of MONOTONIC_RAW.
#[derive(Clone, Copy)]
struct Tick {
    earliest: Nanos,
    latest: Nanos,
    seconds: u32,
}

#[derive(Default)]
pub struct RtcTracker {
    last_read: Option<RtcRead>,
    /// When the present second was first read.
    second_seen_at: Nanos,
    /// The last two ticks that were watched as they happened, from which the next is foretold.
    last_tick: Option<Tick>,
    tick_before: Option<Tick>,
    /// Whether the last pause was a sleep until a tick was due.
    slept: bool,
    misses: u32,
    busy_ticks_left: u32,
    quickest_read: Option<Nanos>,
}

impl RtcTracker {
    pub fn observe(&mut self, read: RtcRead) -> Turn {
        let took = read.after.raw - read.before.raw;
        self.quickest_read = Some(self.quickest_read.map_or(took, |quickest| quickest.min(took)));
        let Some(last) = self.last_read.replace(read) else {
            (self.second_seen_at, self.slept) = (read.after.raw, true);
            return Turn { response: Some(reading(read, read)), pause: Some(FIRST_PAUSE) };
        };
        if read.seconds == last.seconds && read.before.raw - self.second_seen_at > LONGEST_SECOND {
            (self.last_tick, self.tick_before, self.slept) = (None, None, true);
            return Turn { response: Some(Response::Failed(Failure::Stopped)), pause: Some(RETRY_PAUSE) };
        }
        let response = (read.seconds != last.seconds).then(|| self.note_change(last, read));
        Turn { response, pause: Some(self.pause_after(read)) }
    }

    fn note_change(&mut self, last: RtcRead, read: RtcRead) -> Response {
        self.second_seen_at = read.after.raw;
        if !self.slept && last.seconds.checked_add(1) == Some(read.seconds) {
            let tick = Tick { earliest: last.before.raw, latest: read.after.raw, seconds: read.seconds };
            self.tick_before = self.last_tick.replace(tick).filter(|before| before.seconds < tick.seconds);
            (self.misses, self.busy_ticks_left) = (0, self.busy_ticks_left.saturating_sub(1));
            return reading(last, read);
        }
        self.misses += 1;
        if self.tick_before.is_some() {
            self.busy_ticks_left = BUSY_TICKS;
        }
        if self.misses >= MISSES_BEFORE_SEARCH || !self.slept {
            (self.last_tick, self.tick_before) = (None, None);
        }
        reading(read, read)
    }

    fn pause_after(&mut self, read: RtcRead) -> Nanos {
        let search = SEARCH_PAUSE.max(SEARCH_PAUSE_IN_READS * self.quickest_read.unwrap_or(0));
        let now = read.after.raw;
        self.slept = false;
        match self.next_tick(read.seconds.saturating_add(1)) {
            Some(due) if (due.earliest..=due.latest).contains(&now) => CLOSE_PAUSE,
            // Until two ticks have given the period, the next may come at any time.
            Some(due) if now < due.earliest && self.tick_before.is_some() => {
                self.slept = true;
                (due.earliest - now).min(2 * SECOND)
            }
            _ => search,
        }
    }

    /// When to watch closely for the change to `seconds`.
    fn next_tick(&self, seconds: u32) -> Option<Tick> {
        let last = self.last_tick?;
        let (shortest, longest) = match self.tick_before {
            Some(before) => {
                let count = Nanos::from(last.seconds - before.seconds);
                ((last.earliest - before.latest) / count, (last.latest - before.earliest) / count)
            }
            None => (SECOND - FIRST_PERIOD_ERROR, SECOND + FIRST_PERIOD_ERROR),
        };
        let ahead =
            Nanos::from(seconds.checked_sub(last.seconds).filter(|&ahead| ahead <= MISSES_BEFORE_SEARCH)?);
        let early_margin = if self.busy_ticks_left > 0 { BUSY_WAKE_MARGIN } else { WAKE_MARGIN };
        Some(Tick {
            earliest: last.earliest + ahead * shortest - early_margin,
            latest: last.latest + ahead * longest + WAKE_MARGIN,
            seconds,
        })
    }
}

/// When `first` began, its second had not ended. When `second` ended, its second had begun.
fn reading(first: RtcRead, second: RtcRead) -> Response {
    Response::Reading(Reading {
        before: first.before,
        after: second.after,
        at_most: (Nanos::from(first.seconds) + 1) * SECOND,
        at_least: Nanos::from(second.seconds) * SECOND,
        timescale: Timescale::Unknown,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The time of each read in a minute, and the responses, for an RTC that shows `rtc(raw)`.
    fn track(rtc: impl Fn(Nanos) -> Nanos) -> (Vec<Nanos>, Vec<Response>) {
        let (mut tracker, mut now) = (RtcTracker::default(), 0);
        let (mut reads, mut responses) = (Vec::new(), Vec::new());
        while now < 60 * SECOND {
            let [before, after] = [now, now + 50 * MICROSECOND].map(|raw| LocalTime { raw, wall: raw });
            let turn = tracker.observe(RtcRead { before, after, seconds: (rtc(now) / SECOND) as u32 });
            reads.push(now);
            responses.extend(turn.response);
            now = after.raw + turn.pause.unwrap() + 60 * MICROSECOND;
        }
        (reads, responses)
    }

    #[test]
    fn ticks_are_soon_bracketed_closely_with_few_reads_at_any_rate_and_after_a_step() {
        for (rate, step) in
            [(1.0, 0), (0.96, 0), (1.4, 0), (0.7, 0), (1.0, 300), (1.0, -300), (1.0, -9_000_000)]
        {
            let step_at = |raw| if raw > 10 * SECOND { step * MILLISECOND } else { 0 };
            let (reads, responses) =
                track(|raw| 99_999 * SECOND + (raw as f64 * rate) as Nanos + step_at(raw));
            let late_reads = reads.iter().filter(|&&at| at > 30 * SECOND).count();
            assert!(late_reads < 30 * 40, "{rate} {step}: {late_reads}");
            for response in &responses[responses.len() - 20..] {
                let Response::Reading(reading) = response else { panic!("{response:?}") };
                assert!(reading.after.raw - reading.before.raw < 200 * MICROSECOND, "{rate} {step}");
                assert_eq!(reading.at_most, reading.at_least);
            }
        }
    }

    #[test]
    fn a_stopped_rtc_is_reported_and_left_alone() {
        let (reads, responses) = track(|_| SECOND);
        assert_eq!(responses[1], Response::Failed(Failure::Stopped));
        assert!(reads.iter().filter(|&&at| at > 3 * SECOND).count() < 10);
    }
}
