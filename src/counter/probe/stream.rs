//! The `stream` method: one CPU publishes its counter without pause, the other samples it.
//!
//! The value is fresh when its cache line moves, so only one transfer lies between the two reads. Some lines move
//! quicker than others. So half of a burst tries lines at random, and the rest goes to the best of those and to the
//! best of earlier bursts.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::cache_lines::{CacheLines, LINES_PER_CPU, OwnCacheLine};
use super::checked_reader::{CheckedReader, spin};
use super::deadline::Deadline;
use super::worker_pool::WorkerPool;
use crate::counter::cpu_set::CpuId;
use crate::counter::observation::{CpuPair, OrderStats};
use crate::counter::units::{Ticks, elapsed};

/// Each side reads in legs, one line to a leg: this many lines on trial, and then two finalists.
const TRIALS: u32 = 16;
const LEGS_PER_SIDE: u32 = TRIALS + 2;
/// The reader leaves the line alone for this many cycles, while the writer's stale stores drain.
/// The wait is random so that samples fall at every point of the writer's loop.
const PAUSE_TURNS: std::ops::Range<u32> = 100..500;
/// The writer looks at the request only this seldom, so that nearly all its time goes to fresh stores.
const STORES_PER_LOOK: u32 = 32;
/// Looking at the system clock would leave the line stale, so it is done this seldom.
const LOOKS_PER_DEADLINE_CHECK: u32 = 64;
/// The writer's reads have no fence, and can be several times quicker than a [`Deadline`]'s turn.
const TURNS_PER_WRITERS_CHECK: u32 = LOOKS_PER_DEADLINE_CHECK * STORES_PER_LOOK / 8;

/// The leg in progress, and the line that its reader wants written.
#[derive(Clone, Copy)]
struct Request {
    /// Counted over both sides, from 1. Side 0 reads in the odd ones, and 0 means that side 1 has not arrived.
    leg: u32,
    line: usize,
}

impl Request {
    fn packed(self) -> usize {
        self.leg as usize * LINES_PER_CPU + self.line
    }

    fn unpack(word: usize) -> Self {
        Self { leg: (word / LINES_PER_CPU) as u32, line: word % LINES_PER_CPU }
    }
}

/// What the two CPUs share for one burst.
pub struct Exchange {
    /// The latest [`Request`].
    request: OwnCacheLine<AtomicUsize>,
    cpus: [CpuId; 2],
    lines: [Arc<CacheLines>; 2],
}

/// How one side reads the time.
pub struct Reads<Publish, Sample, Note> {
    /// It needs no fence, since the store depends on its value.
    pub publish: Publish,
    /// It must wait for earlier loads.
    pub sample: Sample,
    /// It is told each of the other side's values, and the value that this side read after it.
    pub note: Note,
}

/// Which line one side reads in each of its legs.
struct LineChoice {
    first_on_trial: usize,
    earlier_best: Option<usize>,
    /// The least delay in ticks, and its line.
    best_on_trial: Option<(i64, usize)>,
    best_finalist: Option<(i64, usize)>,
}

impl LineChoice {
    fn line_for(&self, turn: u32) -> usize {
        let challenger = self.best_on_trial.map_or(self.first_on_trial, |(_, line)| line);
        match turn {
            ..TRIALS => (self.first_on_trial + turn as usize) % LINES_PER_CPU,
            TRIALS => self.earlier_best.unwrap_or(challenger),
            _ => challenger,
        }
    }

    fn note(&mut self, turn: u32, least_delay: i64) {
        let line = self.line_for(turn);
        let best = if turn < TRIALS { &mut self.best_on_trial } else { &mut self.best_finalist };
        if best.is_none_or(|(least, _)| least_delay < least) {
            *best = Some((least_delay, line));
        }
    }
}

/// The reads that a side has made by the end of a turn: half of all in the trials, and a quarter for each finalist.
fn reads_by_end_of(turn: u32, probes: u32) -> u32 {
    let shares = if turn < TRIALS { turn + 1 } else { TRIALS + (turn + 1 - TRIALS) * TRIALS / 2 };
    (u64::from(probes) * u64::from(shares) / u64::from(2 * TRIALS)) as u32
}

impl Exchange {
    /// `None` if one of the two has no worker.
    pub fn between(workers: &WorkerPool, pair: CpuPair) -> Option<Self> {
        let lines = [workers.lines_of(pair.first)?, workers.lines_of(pair.second)?];
        Some(Self { request: OwnCacheLine::default(), cpus: pair.both(), lines })
    }

    /// Plays side 0 or 1, and returns the other side's reads that preceded this side's.
    pub fn take_part(
        &self,
        side: usize,
        probes: u32,
        mut deadline: Deadline,
        counter_reader: &mut CheckedReader,
        reads: Reads<impl Fn() -> Ticks, impl Fn() -> Ticks, impl FnMut(Ticks, Ticks)>,
    ) -> OrderStats {
        let Reads { publish, sample, mut note } = reads;
        let (their_lines, own_cpu) = (&self.lines[1 - side], self.cpus[side]);
        let mut seen = OrderStats::default();
        let mut random = fastrand::Rng::new();
        let mut choice = LineChoice {
            first_on_trial: random.usize(..LINES_PER_CPU),
            earlier_best: their_lines.quickest_to(own_cpu),
            best_on_trial: None,
            best_finalist: None,
        };
        // Until the partner is here, it may still be writing the values of an earlier burst, or of another clock.
        if side == 1 {
            self.ask(Request { leg: 1, line: 0 });
        }
        while self.request.0.load(Ordering::Acquire) == 0 {
            if deadline.has_passed() {
                return seen;
            }
        }
        for leg in 1..=2 * LEGS_PER_SIDE {
            if leg as usize % 2 == side {
                if self.write(side, leg, &mut deadline, || counter_reader.injector.apply(publish())) {
                    continue;
                }
                return seen;
            }
            let turn = (leg - 1) / 2;
            let (number, goal) = (choice.line_for(turn), reads_by_end_of(turn, probes));
            let line = their_lines.line(number);
            let (mut last, mut least_delay, mut stale) = (line.load(Ordering::Acquire), i64::MAX, 0_u32);
            self.ask(Request { leg, line: number });
            while seen.reads < goal {
                spin(random.u32(PAUSE_TURNS));
                let theirs = line.load(Ordering::Acquire);
                let ours = sample();
                let ours = counter_reader.injector.apply(ours);
                counter_reader.note(ours);
                if theirs == last {
                    stale = stale.wrapping_add(1);
                } else {
                    seen.note(theirs, ours);
                    note(theirs, ours);
                    (last, least_delay) = (theirs, least_delay.min(elapsed(theirs, ours)));
                }
                if stale.wrapping_add(seen.reads) % LOOKS_PER_DEADLINE_CHECK == 0
                    && deadline.has_passed_after(LOOKS_PER_DEADLINE_CHECK)
                {
                    return seen;
                }
            }
            choice.note(turn, least_delay);
            // This side writes next, on a line that the partner will name.
            self.ask(Request { leg: leg + 1, line: 0 });
        }
        if let Some((_, line)) = choice.best_finalist {
            their_lines.set_quickest_to(own_cpu, line);
        }
        seen
    }

    fn ask(&self, request: Request) {
        self.request.0.store(request.packed(), Ordering::Release);
    }

    /// Stores on the line that is asked for until the reader has had enough, or returns false at the deadline.
    #[inline(always)]
    fn write(&self, side: usize, leg: u32, deadline: &mut Deadline, mut read: impl FnMut() -> Ticks) -> bool {
        while !deadline.has_passed_after(TURNS_PER_WRITERS_CHECK) {
            for _ in 0..LOOKS_PER_DEADLINE_CHECK {
                let request = Request::unpack(self.request.0.load(Ordering::Acquire));
                if request.leg > leg {
                    return true;
                }
                let line = self.lines[side].line(request.line);
                for _ in 0..STORES_PER_LOOK {
                    line.store(read(), Ordering::Release);
                }
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_legs_add_up_to_the_probes_that_were_asked_for() {
        for probes in [1, 7, 400, u32::MAX] {
            let goals: Vec<_> = (0..LEGS_PER_SIDE).map(|turn| reads_by_end_of(turn, probes)).collect();
            assert!(goals.is_sorted() && goals[TRIALS as usize - 1] == probes / 2, "{goals:?}");
            assert_eq!(goals.last(), Some(&probes));
        }
    }

    #[test]
    fn the_quickest_line_is_found_as_a_run_goes_on_and_then_kept() {
        let delay = |line: usize| if line == 40 { 98 } else { 146 + line as i64 };
        let mut earlier_best = None;
        let winners = [0, 16, 32, 48, 0].map(|first_on_trial| {
            let mut choice =
                LineChoice { first_on_trial, earlier_best, best_on_trial: None, best_finalist: None };
            (0..LEGS_PER_SIDE).for_each(|turn| choice.note(turn, delay(choice.line_for(turn))));
            earlier_best = choice.best_finalist.map(|(_, line)| line);
            earlier_best.unwrap()
        });
        assert_eq!(winners, [0, 0, 40, 40, 40]);
    }
}
