//! Watches a process in rounds, within a budget of its time. It never stops or signals the process.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::attachment::{self, Attachment, now};
use super::callers::Callers;
use super::evidence::{Costs, ReadsEvidence};
use super::observation::{Overhead, Round};
use super::program::Entry;
use super::selection::{self, Choice, FEWEST_HITS, MOST_THREADS, Thread};
use crate::app::base::collect::InsertAll;
use crate::app::base::sys::perf::{self, PerfEvent, PerfEventKind, PerfRecord, THIS_THREAD, thread_state};
use crate::app::base::sys::{process, scheduling, sleep};
use crate::app::cpi::capability;
use crate::counter::units::{MILLISECOND, Nanos};

/// The shares of the program's time that hits and samples may take together, samples alone, and all costs.
const SHARE_FOR_EVENTS: f64 = 0.014;
const SHARE_FOR_SAMPLES: f64 = 0.009;
const SHARE_IN_ALL: f64 = 0.016;
/// Rounds begin short, in case the program is costly to watch or soon over, and grow from there.
const SHORTEST_ROUND: Nanos = 30 * MILLISECOND;
const LONGEST_ROUND: Nanos = 500 * MILLISECOND;
/// For a few threads that mostly sleep. A longer round allows more hits, so that a long burst is seen whole.
const LONGEST_IDLE_ROUND: Nanos = 1_000 * MILLISECOND;
/// The hits that a round allows however short it is, and however cheap they are.
const HITS_IN_A_ROUND: (f64, f64) = (64.0, 3_200.0);
/// A thread that seldom runs is sampled more often, until samples take this share of the time for which it does.
const MOST_TIME_IN_SAMPLES: f64 = 0.05;
/// The longest wait between two looks at the rings.
const TURN: Nanos = 20 * MILLISECOND;
/// After so many hits at `syscall` that read no clock, that breakpoint is given up.
const MOST_WASTED_HITS: usize = 64;
/// Of the threads that begin during a round, about this many are watched.
const NEWCOMERS: f64 = 16.0;

/// What could not be had, and why.
#[derive(Clone, Debug, Default)]
pub struct Shortfalls {
    pub no_events: Option<String>,
    pub no_breakpoints: Option<String>,
    /// Why the first thread that could not be watched could not be.
    pub unwatched_thread: Option<String>,
    pub unreadable_files: Vec<String>,
}

pub struct Probe {
    pub evidence: ReadsEvidence,
    pub shortfalls: Shortfalls,
    can_break: bool,
    callers: Callers,
    random: fastrand::Rng,
    /// Each thread's CPU time when the last round began, and its hits in that round unless they used up its allowance.
    cpu_times: BTreeMap<u32, Nanos>,
    hits: BTreeMap<u32, u32>,
    wasted_hits: usize,
    /// In the last round: the CPUs that the watched threads kept busy, and the threads begun in each nanosecond.
    watched_cpus: f64,
    birth_rate: f64,
}

#[derive(Clone, Copy)]
pub struct Target {
    pub pid: u32,
    pub with_children: bool,
}

/// The processes at the start of a round, with the entries of each, and their threads.
#[derive(Default)]
struct Census {
    entries: BTreeMap<u32, Vec<(Entry, u64)>>,
    threads: Vec<Thread>,
}

enum RoundEnd {
    OnTime,
    /// A process has begun or has changed its program, and needs breakpoints of its own.
    NewProgram,
    Stopped,
}

impl Probe {
    pub fn new(costs: Costs) -> Self {
        let refusal = PerfEvent::counter(PerfEventKind::Timer, THIS_THREAD).err();
        let mut callers = Callers::default();
        let overhead = attachment::time_a_hit(&mut callers.programs);
        Self {
            evidence: ReadsEvidence::new(costs, overhead.clone().unwrap_or(Overhead::ASSUMED)),
            can_break: overhead.is_ok(),
            shortfalls: Shortfalls {
                no_events: refusal.map(|error| capability::refusal(&error, perf::paranoia())),
                no_breakpoints: overhead.err(),
                ..Shortfalls::default()
            },
            callers,
            random: fastrand::Rng::new(),
            cpu_times: BTreeMap::new(),
            hits: BTreeMap::new(),
            wasted_hits: 0,
            watched_cpus: 1.0,
            birth_rate: 0.0,
        }
    }

    /// Goes on until the time is up, the process has ended, or `go_on`, which is asked many times a second, says no.
    ///
    /// Says whether the process has ended.
    pub fn watch(
        &mut self,
        target: Target,
        duration: Option<Nanos>,
        go_on: &mut dyn FnMut(&Self) -> bool,
    ) -> io::Result<bool> {
        let (mut length, mut last_end, mut rested) = (SHORTEST_ROUND, None, 0);
        // A process that is already running shows how busy it is before it is watched.
        if let Some(before) = process::cpu_time(target.pid).filter(|_| !target.with_children) {
            _ = sleep::relative(TURN);
            let used = process::cpu_time(target.pid).map_or(TURN, |after| after - before);
            (self.watched_cpus, length) = ((used as f64 / TURN as f64).min(1.0), 4 * length);
        }
        loop {
            let census = match self.census(target) {
                Ok(census) if census.threads.is_empty() => return Ok(true),
                // A process that is ending, or has changed its user, is no longer ours to look at.
                Err(_) if self.evidence.rounds > 0 => return Ok(true),
                other => other?,
            };
            let pause = last_end.map_or(0, |end| now() - end).max(rested);
            let left = duration.map_or(Nanos::MAX, |duration| duration - self.evidence.duration - pause);
            let (round, end, ended_at) = self.round(target, census, length.min(left.max(1)), go_on);
            let (spent_before, round_length) = (self.evidence.spent, round.length);
            self.evidence.add(&Round { pause, ..round });
            self.shortfalls.unreadable_files.clone_from(&self.callers.programs.unreadable);
            last_end = Some(ended_at);

            let evidence = &self.evidence;
            let time_to_earn = |cost: f64| (cost / (SHARE_IN_ALL * evidence.busy_cpus())) as Nanos;
            // A costly round is paid for before it begins, by what the last one cost.
            let debt = time_to_earn(evidence.spent) - evidence.duration
                + (time_to_earn(evidence.spent - spent_before) - round_length).max(0);
            let is_over = duration.is_some_and(|duration| evidence.duration + debt.max(0) + TURN > duration);
            length = match end {
                RoundEnd::Stopped => return Ok(false),
                _ if is_over => return Ok(false),
                RoundEnd::NewProgram => SHORTEST_ROUND,
                RoundEnd::OnTime if debt > 2 * length => (length / 2).max(SHORTEST_ROUND),
                RoundEnd::OnTime if self.watched_cpus < 0.5 && evidence.most_threads <= MOST_THREADS => {
                    (4 * length).min(LONGEST_IDLE_ROUND)
                }
                RoundEnd::OnTime => (4 * length).min(LONGEST_ROUND),
            };
            rested = 0;
            while rested + TURN <= debt {
                _ = sleep::relative(TURN);
                rested += TURN;
                if !go_on(self) {
                    return Ok(false);
                }
            }
        }
    }

    fn census(&mut self, target: Target) -> io::Result<Census> {
        let (mut census, mut waiting) = (Census::default(), BTreeSet::from([target.pid]));
        let earlier = std::mem::take(&mut self.cpu_times);
        while let Some(pid) = waiting.pop_first() {
            let threads = process::threads(pid);
            let mut entries = match self.callers.programs.entries_of(pid, &threads) {
                Ok(Some(entries)) => entries,
                Err(error) if pid == target.pid => return Err(error),
                _ => continue,
            };
            let is_wasteful = self.wasted_hits > MOST_WASTED_HITS;
            entries.retain(|&(entry, _)| self.can_break && !(entry == Entry::Syscall && is_wasteful));
            census.entries.insert(pid, entries);
            for tid in threads {
                let so_far = scheduling::of_thread(tid).map_or(0, |counts| counts.on_cpu);
                self.cpu_times.insert(tid, so_far);
                let cpu_time = so_far - earlier.get(&tid).unwrap_or(&0);
                census.threads.push(Thread { pid, tid, cpu_time, hits: self.hits.get(&tid).copied() });
                if target.with_children {
                    waiting.extend(
                        process::children(pid, tid).iter().filter(|pid| !census.entries.contains_key(pid)),
                    );
                }
            }
        }
        Ok(census)
    }

    /// Also gives the time at which the watching ended.
    fn round(
        &mut self,
        target: Target,
        Census { entries, threads }: Census,
        length: Nanos,
        go_on: &mut dyn FnMut(&Self) -> bool,
    ) -> (Round, RoundEnd, Nanos) {
        let (overhead, cpus) = (self.evidence.overhead, self.evidence.busy_cpus());
        let share = (SHARE_FOR_SAMPLES * cpus / self.watched_cpus.max(1e-3)).min(MOST_TIME_IN_SAMPLES);
        let hits = ((SHARE_FOR_EVENTS * cpus - share * self.watched_cpus) * length as f64 / overhead.hit)
            .clamp(HITS_IN_A_ROUND.0, HITS_IN_A_ROUND.1);
        // It differs from round to round, so that it cannot keep step with the program.
        let period = (overhead.sample() / share * (0.9 + 0.2 * self.random.f64())) as Nanos;
        let (thread_count, mut attachments) = (threads.len(), Vec::new());
        let choices = selection::choose(threads, hits as u32, &mut self.random);
        let cpu_before: Vec<_> = entries.keys().map(|&pid| (pid, process::cpu_time(pid))).collect();
        let attaching_began = now();
        for choice in choices {
            attachments.extend(self.attach(choice, &entries[&choice.pid], period));
        }
        // The typical thread has been watched since halfway through that.
        let began = attaching_began.midpoint(now());

        let chance = (NEWCOMERS / (self.birth_rate * length as f64)).min(1.0);
        let (mut end, mut waited, mut births) = (RoundEnd::OnTime, 0, 0);
        while let (RoundEnd::OnTime, left @ MILLISECOND..) = (&end, length - (now() - began).max(waited)) {
            let (notices, was_quiet) = collect(&mut attachments, left.min(TURN));
            // The round ends even if the clock stands still.
            waited += if was_quiet { left.min(TURN) } else { 0 };
            for notice in notices {
                match notice {
                    PerfRecord::Mapped { pid, mapping, .. } => _ = self.callers.programs.map(pid, &mapping),
                    PerfRecord::Started { pid, tid, parent_pid, .. } if pid == parent_pid => {
                        births += 1;
                        if attachments.len() < 3 * MOST_THREADS && self.random.f64() < chance {
                            let allowed_hits = (hits as u32 / 4 / births).max(FEWEST_HITS);
                            let choice = Choice { pid, tid, weight: 1.0 / chance, allowed_hits };
                            attachments.extend(self.attach(choice, &entries[&pid], period));
                        }
                    }
                    PerfRecord::Started { .. } if !target.with_children => {}
                    PerfRecord::Started { .. } | PerfRecord::Executed { .. } => end = RoundEnd::NewProgram,
                    _ => {}
                }
            }
            if !go_on(self) {
                end = RoundEnd::Stopped;
            } else if !attachments.is_empty()
                && attachments.iter().all(|attachment| attachment.ended.is_some())
            {
                break;
            }
        }
        attachments.iter_mut().for_each(Attachment::stop);
        let ended_at = now();
        let length = (ended_at - began).max(waited).max(1);
        let cpu_time =
            cpu_before.into_iter().filter_map(|(pid, before)| Some(process::cpu_time(pid)? - before?)).sum();
        let round = Round { length, cpu_time, threads: thread_count, ..Round::default() };
        self.birth_rate = f64::from(births) / length as f64;
        (self.with_slices(round, attachments), end, ended_at)
    }

    fn attach(&mut self, choice: Choice, entries: &[(Entry, u64)], period: Nanos) -> Option<Attachment> {
        if self.shortfalls.no_events.is_some() {
            return None;
        }
        let has_ended = |error: &io::Error| matches!(error.raw_os_error(), Some(libc::ESRCH | libc::ENOENT));
        match Attachment::to(choice, entries, period) {
            Ok(attachment) => {
                if let Some(error) = attachment.refusal.as_ref().filter(|error| !has_ended(error)) {
                    let reason = format!("a thread could not have breakpoints, as under a debugger: {error}");
                    self.shortfalls.no_breakpoints.get_or_insert(reason);
                }
                Some(attachment)
            }
            Err(error) if has_ended(&error) => None,
            Err(error) => {
                self.shortfalls.unwatched_thread.get_or_insert(error.to_string());
                None
            }
        }
    }

    /// Names what was seen, closes the events, and notes what the next round goes by.
    fn with_slices(&mut self, round: Round, attachments: Vec<Attachment>) -> Round {
        let slices: Vec<_> =
            attachments.iter().map(|attachment| attachment.slice(&mut self.callers)).collect();
        let within_allowance =
            attachments.iter().zip(&slices).filter(|(_, slice)| slice.disarmed_at.is_none());
        self.hits = within_allowance
            .map(|(attachment, slice)| (attachment.choice.tid, slice.hits_paid_for as u32))
            .insert_all();
        self.wasted_hits += attachments.iter().map(Attachment::wasted_hits).sum::<usize>();
        self.watched_cpus =
            slices.iter().map(|slice| slice.cpu_time as f64).sum::<f64>() / round.length as f64;
        thread_state::close_all(attachments.into_iter().flat_map(Attachment::into_events).collect());
        Round { slices, ..round }
    }
}

/// Waits for a notice or for the end of a thread, and empties the rings. Also says whether the wait timed out.
fn collect(attachments: &mut [Attachment], timeout: Nanos) -> (Vec<PerfRecord>, bool) {
    let mut live: Vec<_> = attachments.iter_mut().filter(|attachment| attachment.ended.is_none()).collect();
    let ended = perf::wait(live.iter().map(|attachment| &attachment.tracker), (timeout / MILLISECOND) as i32);
    let (mut notices, mut was_quiet) = (Vec::new(), true);
    for (attachment, has_ended) in live.iter_mut().zip(ended) {
        attachment.collect();
        notices.extend(attachment.tracker.drain());
        if has_ended {
            attachment.stop();
            was_quiet = false;
        }
    }
    let was_quiet = was_quiet && notices.is_empty();
    (notices, was_quiet)
}
