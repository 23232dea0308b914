//! How long each CPU, or the whole process, stood still while the clocks ran on.

use std::collections::{BTreeMap, VecDeque};

use super::observation::{LONG_STALL, LostTime, MOST_INTERRUPT_SOURCES, StallSizes, StallWindow};
use crate::app::base::history::{Buckets, Merge, push_latest};
use crate::app::run::observation::{Observation, ObservationKind};
use crate::counter::cpu_set::{CpuId, CpuSet, MAX_CPUS};
use crate::counter::observation::LocalBurst;
use crate::counter::units::{MILLISECOND, Nanos};

const LONG_STALLS_KEPT: usize = 100;
/// One stall can be seen in several ways and on many CPUs, but within this many of the latest.
const MERGE_DEPTH: usize = 16;
/// Sources of interrupts that are kept for each CPU.
const SOURCES_KEPT: usize = 2 * MOST_INTERRUPT_SOURCES;
/// A worker that begins later than this after it was asked to was still being kept from running.
const LONGEST_WAKE_UP: Nanos = MILLISECOND;

/// A stall of over [`LONG_STALL`].
#[derive(Clone, Debug, PartialEq)]
pub struct Stall {
    pub at: Nanos,
    /// The part that was seen. It may have begun earlier, while nobody was looking.
    pub length: Nanos,
    /// Empty if the whole process stood still.
    pub cpus: CpuSet,
}

impl Stall {
    fn end(&self) -> Nanos {
        self.at.saturating_add(self.length)
    }

    /// Whether the two are one stall, seen twice.
    fn is_same_as(&self, other: &Self) -> bool {
        let overlap = self.end().min(other.end()) - self.at.max(other.at);
        let (shorter, longer) = if self.length < other.length { (self, other) } else { (other, self) };
        let are_on_other_cpus =
            !shorter.cpus.is_empty() && shorter.cpus.intersection(&longer.cpus).is_empty();
        match longer.cpus.is_empty() {
            true => overlap > shorter.length / 2,
            // One length is given for all the CPUs of a stall, so it must suit each of them.
            false if are_on_other_cpus => overlap > longer.length - longer.length / 10,
            false => overlap > longer.length / 2,
        }
    }

    fn join(&mut self, other: &Self) {
        let is_whole_process = self.cpus.is_empty() || other.cpus.is_empty();
        self.cpus = if is_whole_process { CpuSet::default() } else { self.cpus.union(&other.cpus) };
        if other.length > self.length {
            (self.at, self.length) = (other.at, other.length);
        }
    }
}

/// The long stalls, from whichever probe.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LongStalls {
    /// In the order in which they were last seen.
    pub latest: VecDeque<Stall>,
    pub count: u64,
    pub longest: Option<Stall>,
}

impl LongStalls {
    fn add(&mut self, mut stall: Stall) {
        if stall.length <= LONG_STALL {
            return;
        }
        // A standstill of the whole process may have been seen as several stalls of single CPUs.
        for index in (self.latest.len().saturating_sub(MERGE_DEPTH)..self.latest.len()).rev() {
            if self.latest[index].is_same_as(&stall)
                && let Some(mut same) = self.latest.remove(index)
            {
                same.join(&stall);
                (stall, self.count) = (same, self.count - 1);
            }
        }
        self.count += 1;
        push_latest(&mut self.latest, LONG_STALLS_KEPT, stall.clone());
        if self.longest.as_ref().is_none_or(|longest| longest.length <= stall.length) {
            self.longest = Some(stall);
        }
    }
}

/// The sum of one CPU's windows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CpuWindows {
    pub watched: Nanos,
    pub threshold: Nanos,
    pub reads: u64,
    pub sizes: StallSizes,
    pub longest: Nanos,
    pub lost: LostTime,
    pub steal: Option<Nanos>,
    pub throttled: Option<Nanos>,
    pub interrupts: BTreeMap<String, u64>,
    pub history: Buckets<Longest>,
}

/// The longest stall of a bucket of time: zero if the CPU was watched and had none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Longest(pub Nanos);

impl Merge for Longest {
    fn merge(self, later: Self) -> Self {
        Self(self.0.max(later.0))
    }
}

impl CpuWindows {
    fn add(&mut self, at: Nanos, window: &StallWindow) {
        let add = |sum: &mut Nanos, more: Nanos| *sum = sum.saturating_add(more);
        add(&mut self.watched, window.watched);
        add(&mut self.lost.preempted, window.lost.preempted);
        add(&mut self.lost.stopped, window.lost.stopped);
        add(&mut self.lost.on_cpu, window.lost.on_cpu);
        window.steal.into_iter().for_each(|more| add(self.steal.get_or_insert(0), more));
        window.throttled.into_iter().for_each(|more| add(self.throttled.get_or_insert(0), more));
        self.threshold = self.threshold.max(window.threshold);
        self.reads = self.reads.saturating_add(window.reads);
        self.longest = self.longest.max(window.longest);
        self.sizes.absorb(&window.sizes);
        self.history.add(at, Longest(window.longest));
        for (name, &count) in &window.interrupts {
            let sum = self.interrupts.entry(name.clone()).or_default();
            *sum = sum.saturating_add(count);
        }
        while self.interrupts.len() > SOURCES_KEPT {
            let rarest = self.interrupts.iter().min_by_key(|&(_, count)| count).map(|(name, _)| name.clone());
            self.interrupts.remove(&rarest.unwrap_or_default());
        }
    }
}

/// How promptly one CPU's worker answers when it is asked for a burst.
#[derive(Clone, Copy, Debug, Default)]
struct Promptness {
    /// MONOTONIC_RAW on this CPU minus the time of the run, for a worker that begins at once.
    clock_offset: Option<Nanos>,
    /// It has not answered since then.
    silent_from: Option<Nanos>,
    silent_until: Nanos,
    /// When its latest window ended.
    watched_until: Option<Nanos>,
}

/// Workers are woken in turn, so their windows never begin or end quite together. A long stall is more than that.
fn unless_only_skew(difference: Nanos) -> Nanos {
    if difference > LONG_STALL { difference } else { 0 }
}

#[derive(Clone, Debug, Default)]
pub struct StallEvidence {
    pub windows: BTreeMap<CpuId, CpuWindows>,
    pub long: LongStalls,
    promptness: BTreeMap<CpuId, Promptness>,
    /// The longest time between two windows of one CPU.
    longest_break: Nanos,
    /// When the first window of any CPU began.
    watched_from: Option<Nanos>,
    /// The latest round of bursts. It is looked at once the next observation tells how long it took.
    asked_at: Nanos,
    answered: Vec<LocalBurst>,
    unanswered: CpuSet,
}

impl StallEvidence {
    pub fn observe(&mut self, observation: &Observation) {
        let at = observation.at;
        if at > self.asked_at || self.answered.len() > MAX_CPUS {
            self.close_round(at);
        }
        match &observation.seen {
            ObservationKind::Faults(_) | ObservationKind::Reset => *self = Self::default(),
            ObservationKind::Coverage(_) | ObservationKind::Resumed { .. } => self.start_anew(0),
            ObservationKind::Dropped(stretch) => self.start_anew(stretch.length()),
            ObservationKind::Local(burst) => self.answered.push(*burst),
            ObservationKind::Unanswered(cpus) => self.unanswered = cpus.clone(),
            ObservationKind::Standstill(seen) => self.long.add(Stall {
                at: seen.from,
                length: seen.until - seen.from,
                cpus: CpuSet::default(),
            }),
            ObservationKind::Stalls(window) => {
                let time = window.time(at);
                self.windows.entry(window.cpu).or_default().add(time.start, window);
                for stall in &window.long_stalls {
                    self.add_on(window.cpu, time.start.saturating_add(stall.after), stall.length);
                }
                // It may have been silent until this window began.
                if let Some(from) = self.promptness.entry(window.cpu).or_default().silent_from.take() {
                    let until = if window.began_after > LONG_STALL {
                        time.start
                    } else {
                        self.promptness[&window.cpu].silent_until
                    };
                    self.add_on(window.cpu, from, until.saturating_sub(from));
                }
                let first = *self.watched_from.get_or_insert(time.start);
                let unwatched =
                    match self.promptness.entry(window.cpu).or_default().watched_until.replace(time.end) {
                        Some(until) => time.start.saturating_sub(until),
                        None => unless_only_skew(time.start.saturating_sub(first).saturating_abs()),
                    };
                self.longest_break = self.longest_break.max(unwatched);
            }
            _ => {}
        }
    }

    /// Nothing that follows continues what came before, and the CPUs went `unwatched` for at least so long.
    fn start_anew(&mut self, unwatched: Nanos) {
        self.longest_break = self.longest_break().max(unwatched);
        self.watched_from = None;
        self.promptness.clear();
    }

    /// From the first window to the last, no stall that the windows missed can be longer than this.
    pub fn longest_break(&self) -> Nanos {
        let ends = || self.promptness.values().filter_map(|cpu| cpu.watched_until);
        let spread = ends().max().zip(ends().min()).map_or(0, |(last, first)| last.saturating_sub(first));
        self.longest_break.max(unless_only_skew(spread))
    }

    /// The longest of the stalls that have not ended, so far.
    pub fn longest_unfinished(&self) -> Option<Nanos> {
        self.promptness
            .values()
            .filter_map(|cpu| Some(cpu.silent_until.saturating_sub(cpu.silent_from?)))
            .max()
    }

    fn add_on(&mut self, cpu: CpuId, at: Nanos, length: Nanos) {
        if length > LONG_STALL {
            self.long.add(Stall { at, length, cpus: vec![cpu].into() });
        }
    }

    /// A worker that began late, was interrupted or gave no answer stood still. Its own clock says for how long, but
    /// that may have jumped, so no more is believed than the whole round took.
    pub fn close_round(&mut self, now: Nanos) {
        let asked_at = std::mem::replace(&mut self.asked_at, now);
        let took = (now - asked_at).max(0);
        for cpu in std::mem::take(&mut self.unanswered).iter() {
            let promptness = self.promptness.entry(cpu).or_default();
            promptness.silent_from.get_or_insert(asked_at);
            promptness.silent_until = now;
        }
        while let Some(burst) = self.answered.pop() {
            let offset = burst.start.nanos.wrapping_sub(asked_at);
            let promptness = self.promptness.entry(burst.cpu).or_default();
            let interrupted = burst.interrupted.clamp(0, took);
            let delay = promptness.clock_offset.map_or(0, |prompt| offset.saturating_sub(prompt));
            let delay = delay.clamp(0, took - interrupted);
            promptness.clock_offset = Some(offset.wrapping_sub(delay));
            let (from, until) = match promptness.silent_from.take() {
                Some(from) if delay <= LONGEST_WAKE_UP => (from, promptness.silent_until),
                from => (from.unwrap_or(asked_at), asked_at + delay),
            };
            self.add_on(burst.cpu, from, until - from);
            self.add_on(burst.cpu, asked_at + delay, interrupted);
        }
    }
}
