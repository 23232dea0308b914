//! Finds the moments at which an RTC's second changes, with few reads. It reads no clock itself.

use super::client::Turn;
use crate::app::true_time::observation::{Failure, LocalTime, Reading, Response, Timescale};
use crate::counter::units::{MICROSECOND, MILLISECOND, Nanos, SECOND};

/// After the first read. A default check is over by then, and could have learnt no rate from the RTC.
pub const FIRST_PAUSE: Nanos = 350 * MILLISECOND;
/// Between reads while the next tick may come at any time.
const SEARCH_PAUSE: Nanos = 200 * MICROSECOND;
/// Where reads are slow, the search pauses for this many reads' time, so that it does not fill a CPU or a bus.
const SEARCH_PAUSE_IN_READS: Nanos = 4;
/// Between reads while a tick is due.
const CLOSE_PAUSE: Nanos = 20 * MICROSECOND;
/// The same two where each read is a call to firmware.
const COSTLY_SEARCH_PAUSE: Nanos = 20 * MILLISECOND;
const COSTLY_CLOSE_PAUSE: Nanos = 250 * MICROSECOND;
/// The time in which a tick is due is watched with at most this many reads, or with the second if they are costly.
const READS_PER_TICK: Nanos = 5_000;
const COSTLY_READS_PER_TICK: Nanos = 25;
/// After this many ticks in a row, more and more are left out, until one in `LONGEST_STRIDE` is watched.
const TICKS_IN_A_ROW: u32 = 12;
const LONGEST_STRIDE: u32 = 16;
const LONGEST_SLEEP: Nanos = 20 * SECOND;
/// How early to wake for a tick, since a sleep may end late.
const WAKE_MARGIN: Nanos = 2 * MILLISECOND;
/// After a tick has been slept through, the machine is taken to be busy for this many ticks, with this margin.
const BUSY_TICKS: u32 = 8;
const BUSY_WAKE_MARGIN: Nanos = 20 * MILLISECOND;
/// The second tick is expected a second after the first, give or take this. Kernels have been 4% wrong.
const FIRST_PERIOD_ERROR: Nanos = 50 * MILLISECOND;
/// One tick may be slept through under load. After this many in a row, the RTC has been set.
const MISSES_BEFORE_SEARCH: u32 = 2;
/// An RTC that shows one second for this long has stopped, or the system clocks are fast by a factor.
const LONGEST_SECOND: Nanos = 5 * SECOND / 2;
/// It is then read this many times in the time that it has stood still.
const READS_WHILE_STILL: Nanos = 16;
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
    is_costly: bool,
    last_read: Option<RtcRead>,
    /// When the present second was first read.
    second_seen_at: Nanos,
    /// The last two ticks that were watched as they happened, from which the next is foretold.
    last_tick: Option<Tick>,
    tick_before: Option<Tick>,
    /// Whether the last pause was a sleep until a tick was due.
    slept: bool,
    /// The ticks that were watched since the last search.
    watched: u32,
    /// The reads in a row between which MONOTONIC_RAW has not advanced.
    timeless_reads: u32,
    is_taken_for_stopped: bool,
    misses: u32,
    busy_ticks_left: u32,
    quickest_read: Option<Nanos>,
}

impl RtcTracker {
    pub fn new(is_costly: bool) -> Self {
        Self { is_costly, ..Self::default() }
    }

    pub fn observe(&mut self, read: RtcRead) -> Turn {
        let took = read.after.raw - read.before.raw;
        self.quickest_read = Some(self.quickest_read.map_or(took, |quickest| quickest.min(took)));
        let Some(last) = self.last_read.replace(read) else {
            (self.second_seen_at, self.slept) = (read.after.raw, true);
            return Turn { response: Some(reading(read, read)), pause: Some(FIRST_PAUSE) };
        };
        let still_for = read.before.raw - self.second_seen_at;
        let longest_second = self.period().map_or(0, |(_, longest)| 2 * longest).max(LONGEST_SECOND);
        if read.seconds == last.seconds && still_for > longest_second {
            let is_news = !std::mem::replace(&mut self.is_taken_for_stopped, true);
            self.slept = false;
            let pause = (still_for / READS_WHILE_STILL).min(RETRY_PAUSE);
            return Turn {
                response: is_news.then_some(Response::Failed(Failure::Stopped)),
                pause: Some(pause),
            };
        }
        let response = (read.seconds != last.seconds).then(|| self.note_change(last, read));
        // Clocks that stand still would keep a tick due for ever.
        self.timeless_reads = if read.after.raw == last.after.raw { self.timeless_reads + 1 } else { 0 };
        let least = (CLOSE_PAUSE << self.timeless_reads.min(16)).min(FIRST_PAUSE);
        Turn { response, pause: Some(self.pause_after(read).max(least)) }
    }

    fn note_change(&mut self, last: RtcRead, read: RtcRead) -> Response {
        (self.second_seen_at, self.is_taken_for_stopped) = (read.after.raw, false);
        let is_left_out = |tick: Tick| (1..self.stride()).contains(&read.seconds.wrapping_sub(tick.seconds));
        if self.slept && self.last_tick.is_some_and(is_left_out) {
            return reading(read, read);
        }
        if !self.slept && last.seconds.checked_add(1) == Some(read.seconds) {
            let tick = Tick { earliest: last.before.raw, latest: read.after.raw, seconds: read.seconds };
            self.tick_before = self.last_tick.replace(tick).filter(|before| before.seconds < tick.seconds);
            (self.misses, self.busy_ticks_left) = (0, self.busy_ticks_left.saturating_sub(1));
            self.watched = self.watched.saturating_add(1);
            return reading(last, read);
        }
        self.misses += 1;
        if self.tick_before.is_some() {
            self.busy_ticks_left = BUSY_TICKS;
        }
        if self.misses >= MISSES_BEFORE_SEARCH || !self.slept {
            (self.last_tick, self.tick_before, self.watched) = (None, None, 0);
        }
        reading(read, read)
    }

    fn pause_after(&mut self, read: RtcRead) -> Nanos {
        let (search, close, reads) = match self.is_costly {
            true => (COSTLY_SEARCH_PAUSE, COSTLY_CLOSE_PAUSE, COSTLY_READS_PER_TICK),
            false => (SEARCH_PAUSE, CLOSE_PAUSE, READS_PER_TICK),
        };
        let search = search.max(SEARCH_PAUSE_IN_READS * self.quickest_read.unwrap_or(0)).min(RETRY_PAUSE);
        let now = read.after.raw;
        self.slept = false;
        match self.next_tick(read.seconds) {
            Some(due) if (due.earliest..=due.latest).contains(&now) => {
                ((due.latest - due.earliest) / reads).max(close).min(search)
            }
            // Until two ticks have given the period, the next may come at any time.
            Some(due) if now < due.earliest && self.tick_before.is_some() => {
                self.slept = true;
                (due.earliest - now).min(LONGEST_SLEEP)
            }
            _ => search,
        }
    }

    /// The least and the most that a second lasts, once two ticks have shown it.
    fn period(&self) -> Option<(Nanos, Nanos)> {
        let (last, before) = self.last_tick.zip(self.tick_before)?;
        let count = Nanos::from(last.seconds - before.seconds);
        Some(((last.earliest - before.latest) / count, (last.latest - before.earliest) / count))
    }

    /// The seconds from the last tick that was watched to the next.
    fn stride(&self) -> u32 {
        match self.last_tick.zip(self.tick_before) {
            Some((last, before)) if self.watched >= TICKS_IN_A_ROW => {
                (last.seconds - before.seconds).saturating_mul(2).min(LONGEST_STRIDE)
            }
            _ => 1,
        }
    }

    /// When to watch closely, now that the RTC shows `shown`.
    fn next_tick(&self, shown: u32) -> Option<Tick> {
        let last = self.last_tick?;
        let (shortest, longest) =
            self.period().unwrap_or((SECOND - FIRST_PERIOD_ERROR, SECOND + FIRST_PERIOD_ERROR));
        let ahead = shown.checked_sub(last.seconds)?.saturating_add(1).max(self.stride());
        if ahead >= self.stride() + MISSES_BEFORE_SEARCH {
            return None;
        }
        let (seconds, ahead) = (last.seconds.saturating_add(ahead), Nanos::from(ahead));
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

    const LENGTH: Nanos = 240 * SECOND;

    /// The time of each read, and the responses, for an RTC that shows `rtc(time)` and a MONOTONIC_RAW of `raw(time)`.
    fn track(
        is_costly: bool,
        raw: fn(Nanos) -> Nanos,
        rtc: impl Fn(Nanos) -> Nanos,
    ) -> (Vec<Nanos>, Vec<Response>) {
        let (mut tracker, mut now) = (RtcTracker::new(is_costly), 0);
        let (mut reads, mut responses) = (Vec::new(), Vec::new());
        while now < LENGTH {
            let [before, after] =
                [now, now + 50 * MICROSECOND].map(raw).map(|raw| LocalTime { raw, wall: raw });
            let turn = tracker.observe(RtcRead { before, after, seconds: (rtc(now) / SECOND) as u32 });
            reads.push(now);
            responses.extend(turn.response);
            now += turn.pause.unwrap() + 110 * MICROSECOND;
        }
        (reads, responses)
    }

    fn count_late(reads: &[Nanos]) -> usize {
        reads.iter().filter(|&&at| at > LENGTH - 60 * SECOND).count()
    }

    /// How closely each tick that was watched is known.
    fn brackets(responses: &[Response]) -> Vec<Nanos> {
        let bracket = |response: &Response| match response {
            Response::Reading(tick) if tick.at_most == tick.at_least => {
                Some(tick.after.raw - tick.before.raw)
            }
            _ => None,
        };
        responses.iter().filter_map(bracket).collect()
    }

    #[test]
    fn ticks_are_soon_bracketed_closely_with_few_reads_at_any_rate_and_after_a_step() {
        for (rate, step) in [
            (1.0, 0),
            (0.96, 0),
            (1.4, 0),
            (0.7, 0),
            (0.1, 0),
            (10.0, 0),
            (1.0, 300),
            (1.0, -300),
            (1.0, -9_000_000),
        ] {
            for at in [10 * SECOND, 70 * SECOND] {
                let step_at = |time| if time > at { step * MILLISECOND } else { 0 };
                let (reads, responses) = track(
                    false,
                    |time| time,
                    |time| 99_999 * SECOND + (time as f64 * rate) as Nanos + step_at(time),
                );
                let brackets = brackets(&responses);
                assert!(
                    count_late(&reads) < (300.0 * f64::max(rate, 1.0)) as usize,
                    "{rate} {step}: {}",
                    count_late(&reads)
                );
                assert!(
                    brackets.iter().rev().take(8).all(|&width| width < 200 * MICROSECOND),
                    "{rate} {step}: {brackets:?}"
                );
                assert!(brackets.len() > 12, "{rate} {step}");
            }
        }
    }

    #[test]
    fn firmware_is_called_seldom() {
        let (reads, responses) = track(true, |time| time, |time| time + 99_999_300 * MILLISECOND);
        assert!(reads.len() < 700 && count_late(&reads) < 100, "{} {}", reads.len(), count_late(&reads));
        assert!(brackets(&responses)[5..].iter().all(|&width| width < MILLISECOND / 2));
    }

    #[test]
    fn a_stopped_rtc_is_reported_and_left_alone() {
        let (reads, responses) = track(false, |time| time, |_| SECOND);
        assert_eq!(responses[1..], [Response::Failed(Failure::Stopped)]);
        assert!(count_late(&reads) < 10);
    }

    #[test]
    fn clocks_that_stand_still_do_not_keep_it_polling() {
        let (reads, _) = track(false, |time| time.min(3 * SECOND), |time| time);
        assert!(count_late(&reads) < 200, "{}", count_late(&reads));
    }
}
