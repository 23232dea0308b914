//! The performance events on one thread during one round.

use std::io;

use super::callers::Callers;
use super::observation::{ClockRead, Overhead, Site, Slice};
use super::program::{Entry, Programs};
use super::selection::{Choice, FEWEST_HITS};
use crate::app::base::sys::perf::thread_state::{Output, STATE_BYTES, ThreadState};
use crate::app::base::sys::perf::{PerfEvent, THIS_THREAD};
use crate::app::base::sys::scheduling::{self, ThreadCounts, kernel_time};
use crate::app::base::sys::sleep;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::Nanos;

/// By the clock that stamps the events' records.
pub fn now() -> Nanos {
    kernel_time(SystemClock::Monotonic)
}

/// Times hits on this thread. The error says why there can be no breakpoints.
pub fn time_a_hit(programs: &mut Programs) -> Result<Overhead, String> {
    const BATCHES: usize = 15;
    const HITS_PER_BATCH: usize = 12;
    let pid = std::process::id();
    let entries = programs.entries_of(pid, &[pid]).ok().flatten().unwrap_or_default();
    let &(_, address) = entries.first().ok_or("this kernel has no vDSO")?;
    let hits = BATCHES * HITS_PER_BATCH;
    let armed = PerfEvent::breakpoint(THIS_THREAD, address, Output::OwnRing(hits * STATE_BYTES))
        .and_then(|event| event.arm_for(hits as u32 + 1).map(|()| event));
    let event = armed.map_err(|error| format!("the kernel refuses hardware breakpoints: {error}"))?;
    let mut batches = [(); BATCHES].map(|()| {
        let start = now();
        (0..HITS_PER_BATCH).for_each(|_| _ = sleep::monotonic_by_vdso());
        now() - start
    });
    batches.sort_unstable();
    match (event.read().unwrap_or_default().count, batches[BATCHES / 2]) {
        (0, _) => Err("hardware breakpoints never fire on this machine".into()),
        (_, ..=0) => Ok(Overhead::ASSUMED),
        (_, median) => Ok(Overhead { hit: median as f64 / HITS_PER_BATCH as f64 }),
    }
}

struct Breakpoint {
    entry: Entry,
    address: u64,
    event: PerfEvent,
}

pub struct Attachment {
    pub choice: Choice,
    pub tracker: PerfEvent,
    timer: PerfEvent,
    period: Nanos,
    /// The first has the ring.
    breakpoints: Vec<Breakpoint>,
    /// Why there are none, if the kernel refused them.
    pub refusal: Option<io::Error>,
    began: Nanos,
    pub ended: Option<Nanos>,
    /// When it began, and when it ended.
    scheduled: [Option<ThreadCounts>; 2],
    hits: Vec<ThreadState>,
    samples: Vec<ThreadState>,
    /// How many of `hits` came before any breakpoint was disarmed, once one has been.
    usable_hits: Option<usize>,
}

/// With less locked memory than it wants, it makes do with fewer hits.
fn breakpoints(choice: &mut Choice, entries: &[(Entry, u64)]) -> io::Result<Vec<Breakpoint>> {
    let mut set: Vec<Breakpoint> = Vec::new();
    for &(entry, address) in entries {
        let event = loop {
            // Two entries may be busy at once.
            let own_ring = Output::OwnRing(2 * choice.allowed_hits as usize * STATE_BYTES);
            let output = set.first().map_or(own_ring, |first| Output::RingOf(&first.event));
            match PerfEvent::breakpoint(choice.tid, address, output) {
                Err(error) if error.raw_os_error().is_none() && choice.allowed_hits > FEWEST_HITS => {
                    choice.allowed_hits /= 2;
                }
                other => break other?,
            }
        };
        set.push(Breakpoint { entry, address, event });
    }
    Ok(set)
}

impl Attachment {
    pub fn to(mut choice: Choice, entries: &[(Entry, u64)], period: Nanos) -> io::Result<Self> {
        let tracker = PerfEvent::tracker(choice.tid)?;
        let (breakpoints, refusal) = match breakpoints(&mut choice, entries) {
            Ok(set) => (set, None),
            Err(error) => (Vec::new(), Some(error)),
        };
        let scheduled = [scheduling::of_thread(choice.tid), None];
        let timer = PerfEvent::timer(choice.tid, period as u64, breakpoints.is_empty())?;
        let mut began = now();
        // The one that is usually busiest comes last.
        for breakpoint in breakpoints.iter().rev() {
            began = now();
            breakpoint.event.arm_for(choice.allowed_hits)?;
        }
        let (hits, samples, ended, usable_hits) = Default::default();
        Ok(Self {
            choice,
            tracker,
            timer,
            period,
            breakpoints,
            refusal,
            began,
            ended,
            scheduled,
            hits,
            samples,
            usable_hits,
        })
    }

    /// Empties the rings. Once one breakpoint has used up its allowance, the others are disarmed too.
    pub fn collect(&mut self) {
        self.timer.drain_states(&mut self.samples);
        let Some(first) = self.breakpoints.first_mut() else { return };
        let known = self.hits.len();
        first.event.drain_states(&mut self.hits);
        if self.usable_hits.is_some() || self.hits.len() == known {
            return;
        }
        let allowed = self.choice.allowed_hits as usize;
        let used_up_at = |breakpoint: &Breakpoint| {
            let mut own = self.hits.iter().enumerate().filter(|(_, hit)| hit.address == breakpoint.address);
            Some(own.nth(allowed - 1)?.0 + 1)
        };
        // The ring has room for no more, so the next may have been lost.
        let is_full = self.hits.len() >= 2 * allowed;
        self.usable_hits =
            self.breakpoints.iter().filter_map(used_up_at).chain(is_full.then_some(2 * allowed)).min();
        if self.usable_hits.is_some() {
            self.breakpoints.iter().for_each(|breakpoint| breakpoint.event.disarm());
        }
    }

    pub fn stop(&mut self) {
        if self.ended.is_none() {
            self.ended = Some(now());
            self.breakpoints.iter().for_each(|breakpoint| breakpoint.event.disarm());
            self.timer.disarm();
            self.scheduled[1] = scheduling::of_thread(self.choice.tid);
            self.collect();
        }
    }

    /// The hits at `syscall` that read no clock, if none there did.
    pub fn wasted_hits(&self) -> usize {
        let Some(breakpoint) = self.breakpoints.iter().find(|breakpoint| breakpoint.entry == Entry::Syscall)
        else {
            return 0;
        };
        let own = || self.hits.iter().filter(|hit| hit.address == breakpoint.address);
        if own().any(|hit| Entry::Syscall.clock(hit.arguments).is_some()) { 0 } else { own().count() }
    }

    /// After [`Self::stop`].
    pub fn slice(&self, callers: &mut Callers) -> Slice {
        let (pid, has_breakpoints) = (self.choice.pid, !self.breakpoints.is_empty());
        let since_start = |state: &ThreadState| (state.time as Nanos - self.began).max(0);
        let usable = &self.hits[..self.usable_hits.unwrap_or(self.hits.len())];
        let scheduled = self.scheduled[0].zip(self.scheduled[1]);
        let mut slice = Slice {
            weight: self.choice.weight,
            length: self.ended.unwrap_or(self.began) - self.began,
            cpu_time: self.timer.read().unwrap_or_default().enabled_ns as Nanos,
            time_in_run_queue: scheduled
                .map_or(0, |(before, after)| after.in_run_queue - before.in_run_queue),
            context_switches: scheduled
                .map_or(0, |(before, after)| after.time_slices.saturating_sub(before.time_slices)),
            hits: has_breakpoints.then(|| usable.iter().map(since_start).collect()),
            disarmed_at: self.usable_hits.and(self.hits.last()).map(since_start),
            hits_paid_for: self.hits.len() as u64,
            period: self.period,
            samples: self.samples.len() as u64,
            ..Slice::default()
        };
        for hit in usable {
            let breakpoint = self.breakpoints.iter().find(|breakpoint| breakpoint.address == hit.address);
            if let Some(clock) = breakpoint.and_then(|breakpoint| breakpoint.entry.clock(hit.arguments)) {
                *slice.reads.entry(Site { clock, caller: callers.caller(pid, hit) }).or_default() += 1;
            }
        }
        for sample in &self.samples {
            if let Some(site) = callers.raw_read(pid, sample.address) {
                *slice.raw_samples.entry(site).or_default() += 1;
            } else if !callers.is_in_a_read(pid, sample.address) {
                continue;
            } else if !has_breakpoints {
                let site = Site { clock: ClockRead::Unknown, caller: callers.caller(pid, sample) };
                *slice.reads.entry(site).or_default() += 1;
                slice.samples_in_reads += 1;
            } else if slice.disarmed_at.is_some_and(|disarmed_at| since_start(sample) > disarmed_at) {
                slice.samples_in_reads += 1;
            }
        }
        slice
    }

    pub fn into_events(self) -> impl Iterator<Item = PerfEvent> {
        self.breakpoints.into_iter().map(|breakpoint| breakpoint.event).chain([self.timer, self.tracker])
    }
}
