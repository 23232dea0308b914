//! When each CPU's counter was being read, and when nobody was looking.

use crate::counter::observation::{LocalBurst, PairBurst};
use crate::counter::units::{MILLISECOND, Nanos};

/// A gap this long is no pause between two cycles of probes: those are at most half as long.
const SILENCE: Nanos = 500 * MILLISECOND;
/// A CPU that missed this many bursts in a row is no longer vouched for. Every run closes with as many.
const MOST_BURSTS_MISSED: u32 = 3;
/// The scheduler gives up on a worker before this.
const LONGEST_BURST: Nanos = 130 * MILLISECOND;
/// The least that one ordered read between two CPUs takes. A pair's own time is not known, since it includes waiting.
const LEAST_TIME_PER_PAIR_READ: Nanos = 100;

/// Errs towards less time watched, and longer gaps.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attendance {
    /// When the CPU came under test.
    pub joined_at: Nanos,
    pub watched: Nanos,
    /// Between readings of any kind.
    pub longest_gap: Nanos,
    /// The sum of all gaps that are longer than [`SILENCE`].
    pub silent: Nanos,
    /// A shift between CPUs shows only while they meet, and a step of all of them only in a local burst.
    pub longest_without_meeting: Nanos,
    pub longest_without_local_burst: Nanos,
    /// The bursts in a row, up to now, that it was asked for and did not finish.
    pub bursts_missed: u32,
    seen_until: Nanos,
    met_at: Nanos,
    local_burst_ended_at: Nanos,
    /// MONOTONIC_RAW on this CPU minus the time of the run, at the latest burst.
    clock_offset: Option<Nanos>,
    claimed: Option<ClaimedGaps>,
}

/// What a CPU's own system clock says of its latest burst. It counts if it fits into the time until the next probe.
#[derive(Clone, Copy, Debug)]
struct ClaimedGaps {
    asked_at: Nanos,
    /// The gap up to then.
    before: Nanos,
    delay: Nanos,
    interrupted: Nanos,
}

impl Attendance {
    pub fn joining_at(at: Nanos) -> Self {
        Self { joined_at: at, seen_until: at, met_at: at, local_burst_ended_at: at, ..Self::default() }
    }

    /// `asked_at` is when the probe began. The worker may have been woken much later.
    pub fn add_local(&mut self, asked_at: Nanos, burst: &LocalBurst) {
        // These figures are by that CPU's system clock. One beyond the scheduler's patience is a fault of that clock.
        let if_possible = |time: Nanos| if (0..LONGEST_BURST).contains(&time) { time } else { 0 };
        let offset = burst.start.nanos.wrapping_sub(asked_at);
        let delay = self.clock_offset.replace(offset).map_or(0, |earlier| offset.wrapping_sub(earlier));
        let began = asked_at.saturating_add(if_possible(delay));
        let (length, interrupted) =
            (if_possible(burst.end.nanos_since(&burst.start) as Nanos), if_possible(burst.interrupted));
        let before = asked_at.saturating_sub(self.seen_until).max(0);
        self.add(asked_at, asked_at, (length - interrupted).max(0));
        self.claimed = Some(ClaimedGaps { asked_at, before, delay: began - asked_at, interrupted });
        let since_last = began.saturating_sub(self.local_burst_ended_at.min(asked_at));
        self.longest_without_local_burst = self.longest_without_local_burst.max(since_last);
        (self.seen_until, self.bursts_missed) = (began.saturating_add(length), 0);
        self.local_burst_ended_at = self.seen_until;
    }

    pub fn add_window(&mut self, asked_at: Nanos, window: &crate::app::stalls::observation::StallWindow) {
        let (began, lost) = (asked_at.saturating_add(window.began_after), window.lost);
        let running = window
            .watched
            .saturating_sub(lost.preempted)
            .saturating_sub(lost.stopped)
            .saturating_sub(lost.on_cpu);
        self.add(began, began, running.max(0));
        self.note_gap(window.longest);
        self.seen_until = began.saturating_add(window.watched);
        self.local_burst_ended_at = self.seen_until;
    }

    pub fn add_pair(&mut self, asked_at: Nanos, burst: &PairBurst) {
        let reads = Nanos::from(burst.there.reads) + Nanos::from(burst.back.reads);
        let watched = burst.took.min(reads * LEAST_TIME_PER_PAIR_READ);
        self.add(asked_at, asked_at + burst.took - watched, watched);
        if burst.has_reads_both_ways() {
            self.longest_without_meeting =
                self.longest_without_meeting.max(asked_at + burst.took - self.met_at);
            self.met_at = asked_at;
        }
    }

    /// Reading began between `earliest` and `latest`, and went on for `watched`.
    pub fn add(&mut self, earliest: Nanos, latest: Nanos, watched: Nanos) {
        // Probes take turns, so the last one had ended by now, whatever a clock on a faulty CPU said.
        self.believe_claims_until(earliest);
        self.note_gap(latest.saturating_sub(self.seen_until.min(earliest)));
        self.watched = self.watched.saturating_add(watched);
        self.seen_until = earliest.saturating_add(watched);
    }

    fn believe_claims_until(&mut self, now: Nanos) {
        if let Some(ClaimedGaps { asked_at, before, delay, interrupted }) = self.claimed.take()
            && delay + interrupted <= now - asked_at
        {
            self.longest_gap = self.longest_gap.max(before + delay).max(interrupted);
        }
    }

    /// A recording lacks the time until then, which says nothing against the CPU.
    pub fn excuse_until(&mut self, time: Nanos) {
        (self.seen_until, self.met_at, self.local_burst_ended_at) = (time, time, time);
        self.clock_offset = None;
    }

    fn note_gap(&mut self, gap: Nanos) {
        self.longest_gap = self.longest_gap.max(gap);
        if gap > SILENCE {
            self.silent = self.silent.saturating_add(gap);
        }
    }

    pub fn has_fallen_silent(&self) -> bool {
        self.bursts_missed >= MOST_BURSTS_MISSED
    }

    /// With the gap that is still open at `now`.
    pub fn until(mut self, now: Nanos) -> Self {
        self.believe_claims_until(now);
        self.note_gap(now.saturating_sub(self.seen_until));
        self.longest_without_meeting = self.longest_without_meeting.max(now - self.met_at);
        self.longest_without_local_burst =
            self.longest_without_local_burst.max(now.saturating_sub(self.local_burst_ended_at));
        self
    }
}
