//! Follows threads with performance events, and sums their samples.
//!
//! Each thread has events of its own, because a new period does not reach inherited copies.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::capability::Request;
use super::evidence::{Counts, Hits, Stacks, Worth};
use super::layout::{Layout, Space, Spot};
use super::profile::{Method, Profile};
use crate::sys::perf::{self, Event, Record, Source};
use crate::units::show;

const WAIT_MS: i32 = 20;
/// A thread that got a counter for less of its time than this is worth a note.
const FULL_COVERAGE: f64 = 0.95;

/// What one kind of event gave, over all threads.
#[derive(Debug, Default)]
pub struct Stream {
    pub hits: Hits,
    pub stacks: Stacks,
    /// Events counted, made up for any time without a counter.
    pub count: f64,
    pub enabled_ns: f64,
    running_ns: f64,
}

#[derive(Debug, Default)]
pub struct Captured {
    pub layout: Layout,
    /// The event that measures time, the one for instructions and the one for taken branches, as requested.
    pub streams: [Stream; 3],
    pub threads: u64,
    /// Periods drawn after the first of each event.
    pub periods_drawn: u64,
    lost_samples: u64,
    lost_notices: u64,
    throttles: u64,
    unwatched: Option<(u64, io::Error)>,
}

pub struct Capture {
    requests: Vec<Request>,
    trackers: Vec<Event>,
    /// For each live thread, one event for each request.
    threads: Vec<Vec<Event>>,
    /// Each process's spaces, with the time that each began.
    spaces: BTreeMap<u32, Vec<(u64, Space)>>,
    random: fastrand::Rng,
    captured: Captured,
}

impl Capture {
    /// `trackers` announce new threads and mappings. Without them, every address is in the layout's first space.
    pub fn new(requests: Vec<Request>, trackers: Vec<Event>) -> Self {
        let random = fastrand::Rng::new();
        Self {
            requests,
            trackers,
            threads: Vec::new(),
            spaces: BTreeMap::new(),
            random,
            captured: Captured::default(),
        }
    }

    pub fn follow(&mut self, tid: u32) {
        let open = |&(source, period): &Request| match period {
            Some(period) => Event::sampler(source, tid, period.draw(&mut self.random)),
            None => Event::counter(source, tid),
        };
        self.captured.threads += 1;
        match self.requests.iter().map(open).collect() {
            Ok(events) => self.threads.push(events),
            // It has ended already.
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
            Err(error) => self.captured.unwatched.get_or_insert((0, error)).0 += 1,
        }
    }

    /// Sleeps until something happens, or for a moment, and takes in what has arrived.
    pub fn advance(&mut self) {
        let ended = perf::wait(self.threads.iter().flatten().chain(&self.trackers), WAIT_MS);
        self.collect(|thread| ended[thread]);
    }

    /// `has_ended` takes the position of a thread's first event among all events.
    fn collect(&mut self, has_ended: impl Fn(usize) -> bool) {
        let mut records = Vec::new();
        for (thread, mut events) in std::mem::take(&mut self.threads).into_iter().enumerate() {
            let ended = has_ended(thread * self.requests.len());
            for (stream, event) in events.iter_mut().enumerate() {
                let arrived = event.drain();
                if let Some(period) = self.requests[stream].1.filter(|_| !arrived.is_empty() && !ended) {
                    self.captured.periods_drawn +=
                        u64::from(event.set_period(period.draw(&mut self.random)).is_ok());
                }
                records.extend(arrived.into_iter().map(|record| (stream, record)));
            }
            if ended { self.retire(&events) } else { self.threads.push(events) }
        }
        // Drained last, the trackers hold every mapping that the samples above can need.
        records.extend(self.trackers.iter_mut().flat_map(Event::drain).map(|record| (0, record)));
        records.sort_by_key(|(_, record)| record.time());
        records.into_iter().for_each(|(stream, record)| self.take(stream, record));
    }

    fn retire(&mut self, events: &[Event]) {
        for (stream, event) in self.captured.streams.iter_mut().zip(events) {
            let reading = event.read().unwrap_or_default();
            stream.count +=
                reading.count as f64 * reading.enabled_ns as f64 / reading.running_ns.max(1) as f64;
            stream.enabled_ns += reading.enabled_ns as f64;
            stream.running_ns += reading.running_ns as f64;
            self.captured.lost_samples += reading.lost;
        }
    }

    fn space(&self, pid: u32, time: u64) -> Space {
        let latest =
            self.spaces.get(&pid).and_then(|spaces| spaces.iter().rfind(|&&(began, _)| began <= time));
        latest.map_or(Layout::FIRST, |&(_, space)| space)
    }

    fn begin_space(&mut self, pid: u32, time: u64, parent: Option<Space>) {
        self.spaces.entry(pid).or_default().push((time, self.captured.layout.new_space(parent)));
    }

    fn take(&mut self, stream: usize, record: Record) {
        match record {
            // A restarted period drops its progress, so all samples weigh the same until the count scales them.
            Record::Sample { pid, time, address, branches } => {
                let space = self.space(pid, time);
                let Stream { hits, stacks, .. } = &mut self.captured.streams[stream];
                match self.requests[stream].0 {
                    Source::TakenBranches(_) => stacks.add(space, &branches, Worth::TakenBranches(1.0)),
                    _ => hits.add(Spot { space, address }, 1.0),
                }
            }
            Record::Mapped { pid, time, mapping } => {
                _ = self.captured.layout.map(self.space(pid, time), &mapping)
            }
            Record::Started { pid, time, tid, parent_pid } => {
                if pid != parent_pid {
                    self.begin_space(pid, time, Some(self.space(parent_pid, time)));
                }
                self.follow(tid);
            }
            Record::Executed { pid, time } => self.begin_space(pid, time, None),
            Record::Throttled => self.captured.throttles += 1,
            Record::Lost(_) => {}
        }
    }

    /// Ends the capture. Counts are divided by `calls`, to give figures for one call of a routine.
    pub fn finish(mut self, calls: u64) -> Captured {
        self.collect(|_| true);
        let mut captured = self.captured;
        captured.lost_notices = self.trackers.iter().map(|event| event.read().unwrap_or_default().lost).sum();
        for stream in &mut captured.streams {
            stream.count /= calls as f64;
            stream.hits.scale_to(stream.count);
            stream.stacks.scale_to(stream.count);
        }
        captured
    }
}

impl Captured {
    /// The best counts that hardware events gave, and the method that they make with cycle samples.
    pub fn counts(&self) -> (Method, Counts<'_>) {
        let [_, instructions, branches] = &self.streams;
        if !branches.stacks.runs.is_empty() {
            (Method::BranchStacks, Counts::Stacks(&branches.stacks))
        } else if instructions.hits.samples > 0 {
            (Method::PlainSampling, Counts::InstructionSamples(&instructions.hits))
        } else {
            (Method::TimeOnly, Counts::Unknown)
        }
    }

    /// The modules in which anything was seen to run.
    pub fn busy_modules(&self) -> BTreeSet<usize> {
        let hits = self.streams.iter().flat_map(|stream| stream.hits.at.keys().copied());
        let runs = self.streams.iter().flat_map(|stream| stream.stacks.runs.keys());
        self.layout.modules_at(hits.chain(runs.map(|run| Spot { space: run.space, address: run.start })))
    }

    /// Adds the losses, and whatever else kept the capture from being whole.
    pub fn report_gaps(&self, profile: &mut Profile) {
        profile.samples.lost = Some(self.lost_samples);
        if self.lost_notices > 0 {
            let notices = show::counted(self.lost_notices, "notice");
            profile
                .notes
                .push(format!("Lost {notices} of new threads or code, so some time is missing or unnamed."));
        }
        if self.throttles > 0 {
            let times = show::counted(self.throttles, "time");
            profile
                .notes
                .push(format!("The kernel paused sampling {times}: see kernel.perf_event_max_sample_rate."));
        }
        if let Some((count, error)) = &self.unwatched {
            profile.notes.push(format!("Could not watch {}: {error}.", show::counted(*count, "thread")));
        }
        let used = self.streams.iter().filter(|stream| stream.enabled_ns > 0.0);
        let coverage = used.map(|stream| stream.running_ns / stream.enabled_ns).fold(1.0, f64::min);
        if coverage < FULL_COVERAGE {
            profile.notes.push(format!(
                "Counters ran for {:.0}% of the time, and totals are scaled up: they were shared, or some cores lack them.",
                coverage * 100.0
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpi::capability::Capability;
    use crate::sys::maps::Mapping;
    use crate::sys::perf::Branch;

    #[test]
    fn a_stack_belongs_to_the_program_that_its_process_ran_at_the_time() {
        let mut capture = Capture::new(Capability::BranchStacks { code: 0 }.requests(), Vec::new());
        for (time, path) in [(10, "/bin/first"), (20, "/bin/second")] {
            let mapping = Mapping { start: 0x1000, length: 0x1000, file_offset: 0, path: path.to_owned() };
            capture.take(0, Record::Executed { pid: 7, time });
            capture.take(0, Record::Mapped { pid: 7, time, mapping });
        }
        let branches = vec![Branch { from: 0x1018, to: 0x1010, cycles: 0 }; 4];
        capture.take(2, Record::Sample { pid: 7, time: 15, address: 0x1010, branches });
        capture.captured.streams[2].count = 6000.0;

        let captured = capture.finish(10);
        let (Method::BranchStacks, Counts::Stacks(stacks)) = captured.counts() else {
            panic!("{captured:?}")
        };
        assert_eq!(stacks.runs.values().map(|tally| tally.weight.amount).collect::<Vec<_>>(), [600.0]);
        let names: Vec<_> =
            captured.busy_modules().into_iter().map(|at| captured.layout.modules[at].name()).collect();
        assert_eq!(names, ["first"]);
    }
}
