//! Follows threads with performance events, and sums their samples.
//!
//! Each thread has events of its own, because a new period does not reach inherited copies.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::capability::{EventRequest, Role};
use super::layout::{Layout, SpaceId, VirtualAddress};
use super::profile::Profile;
use super::samples::{Counts, Hits, StackWeight, Stacks};
use crate::app::base::show;
use crate::app::base::sys::perf::{self, PerfEvent, PerfRecord, Reading};

/// The longest sleep between two looks at the rings, which hold some tens of milliseconds.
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

impl Stream {
    /// Adds one thread's readings, one for each kind of core. Each event is enabled for all of the thread's
    /// time and runs only on its own kind, so it is their sum that is scaled up.
    fn add_thread(&mut self, readings: &[Reading]) {
        let enabled_ns = readings.iter().map(|reading| reading.enabled_ns).max().unwrap_or(0) as f64;
        let running_ns = readings.iter().map(|reading| reading.running_ns).sum::<u64>() as f64;
        let count = readings.iter().map(|reading| reading.count).sum::<u64>() as f64;
        self.count += count * (enabled_ns / running_ns.max(1.0)).max(1.0);
        self.enabled_ns += enabled_ns.max(running_ns);
        self.running_ns += running_ns;
    }
}

#[derive(Debug, Default)]
pub struct Captured {
    pub layout: Layout,
    pub time: Stream,
    pub instructions: Stream,
    pub taken_branches: Stream,
    pub threads: u64,
    /// Periods drawn after the first of each event.
    pub periods_drawn: u64,
    lost_samples: u64,
    lost_notices: u64,
    throttles: u64,
    unwatched_threads: u64,
    /// Why the first of those could not be watched.
    watch_error: Option<io::Error>,
}

/// An address space that a process has had since `began`, in the records' time.
struct SpaceSince {
    began: u64,
    space: SpaceId,
}

/// A record, and the role of the event that gave it.
struct Arrival {
    role: Role,
    record: PerfRecord,
}

pub struct Capture {
    requests: Vec<EventRequest>,
    trackers: Vec<PerfEvent>,
    /// For each live thread, one event for each request.
    threads: Vec<Vec<PerfEvent>>,
    /// Each process's spaces, oldest first.
    spaces: BTreeMap<u32, Vec<SpaceSince>>,
    random: fastrand::Rng,
    captured: Captured,
}

impl Capture {
    /// `trackers` announce new threads and mappings. Without them, every address is in the layout's first space.
    pub fn new(requests: Vec<EventRequest>, trackers: Vec<PerfEvent>) -> Self {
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
        let open = |&EventRequest { kind, period, .. }: &EventRequest| match period {
            Some(period) => PerfEvent::sampler(kind, tid, period.draw(&mut self.random)),
            None => PerfEvent::counter(kind, tid),
        };
        self.captured.threads += 1;
        match self.requests.iter().map(open).collect() {
            Ok(events) => self.threads.push(events),
            // It has ended already.
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
            Err(error) => {
                self.captured.unwatched_threads += 1;
                self.captured.watch_error.get_or_insert(error);
            }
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
            for (request, event) in self.requests.iter().zip(&mut events) {
                let arrived = event.drain();
                if !arrived.is_empty()
                    && !ended
                    && let Some(period) = request.period
                {
                    self.captured.periods_drawn +=
                        u64::from(event.set_period(period.draw(&mut self.random)).is_ok());
                }
                records.extend(arrived.into_iter().map(|record| Arrival { role: request.role, record }));
            }
            if ended { self.retire(&events) } else { self.threads.push(events) }
        }
        // Drained last, the trackers hold every mapping that the samples above can need.
        let notices = self.trackers.iter_mut().flat_map(PerfEvent::drain);
        records.extend(notices.map(|record| Arrival { role: Role::Time, record }));
        tiny_sort::stable::sort_by_key(&mut records, |arrival| arrival.record.time());
        records.into_iter().for_each(|arrival| self.take(arrival.role, arrival.record));
    }

    fn retire(&mut self, events: &[PerfEvent]) {
        for role in [Role::Time, Role::Instructions, Role::TakenBranches] {
            let in_role = self.requests.iter().zip(events).filter(|(request, _)| request.role == role);
            let readings: Vec<_> = in_role.map(|(_, event)| event.read().unwrap_or_default()).collect();
            self.captured.lost_samples += readings.iter().map(|reading| reading.lost).sum::<u64>();
            self.captured.stream(role).add_thread(&readings);
        }
    }

    fn space(&self, pid: u32, time: u64) -> SpaceId {
        let latest = self.spaces.get(&pid).and_then(|spaces| spaces.iter().rfind(|it| it.began <= time));
        latest.map_or(Layout::FIRST, |it| it.space)
    }

    fn begin_space(&mut self, pid: u32, time: u64, parent: Option<SpaceId>) {
        self.spaces
            .entry(pid)
            .or_default()
            .push(SpaceSince { began: time, space: self.captured.layout.new_space(parent) });
    }

    fn take(&mut self, role: Role, record: PerfRecord) {
        match record {
            // A restarted period drops its progress, so all samples weigh the same until the count scales them.
            PerfRecord::Sample { pid, time, address, branches } => {
                let space = self.space(pid, time);
                let Stream { hits, stacks, .. } = self.captured.stream(role);
                match role {
                    Role::TakenBranches => stacks.add(space, &branches, StackWeight::TakenBranches(1.0)),
                    _ => hits.add(VirtualAddress { space, address }, 1.0),
                }
            }
            PerfRecord::Mapped { pid, time, mapping } => {
                _ = self.captured.layout.map(self.space(pid, time), &mapping)
            }
            PerfRecord::Started { pid, time, tid, parent_pid } => {
                if pid != parent_pid {
                    self.begin_space(pid, time, Some(self.space(parent_pid, time)));
                }
                self.follow(tid);
            }
            PerfRecord::Executed { pid, time } => self.begin_space(pid, time, None),
            PerfRecord::Throttled => self.captured.throttles += 1,
            PerfRecord::Lost(_) => {}
        }
    }

    /// Ends the capture. Counts are divided by `calls`, to give figures for one call of a routine.
    pub fn finish(mut self, calls: u64) -> Captured {
        self.collect(|_| true);
        let mut captured = self.captured;
        captured.lost_notices = self.trackers.iter().map(|event| event.read().unwrap_or_default().lost).sum();
        for stream in [&mut captured.time, &mut captured.instructions, &mut captured.taken_branches] {
            stream.count /= calls as f64;
            stream.hits.scale_to(stream.count);
            stream.stacks.scale_to(stream.count);
        }
        captured
    }
}

impl Captured {
    fn stream(&mut self, role: Role) -> &mut Stream {
        match role {
            Role::Time => &mut self.time,
            Role::Instructions => &mut self.instructions,
            Role::TakenBranches => &mut self.taken_branches,
        }
    }

    fn streams(&self) -> impl Iterator<Item = &Stream> {
        [&self.time, &self.instructions, &self.taken_branches].into_iter()
    }

    /// The best counts that hardware events gave.
    pub fn counts(&self) -> Counts<'_> {
        if !self.taken_branches.stacks.runs.is_empty() {
            Counts::Stacks(&self.taken_branches.stacks)
        } else if self.instructions.hits.samples > 0 {
            Counts::InstructionSamples(&self.instructions.hits)
        } else {
            Counts::Unknown
        }
    }

    /// The modules in which anything was seen to run.
    pub fn busy_modules(&self) -> BTreeSet<usize> {
        let hits = self.streams().flat_map(|stream| stream.hits.at.keys().copied());
        let runs = self.streams().flat_map(|stream| stream.stacks.runs.keys());
        self.layout.modules_at(hits.chain(runs.map(|run| run.at(run.start))))
    }

    /// Adds the losses, and whatever else kept the capture from being whole.
    pub fn report_gaps(&self, profile: &mut Profile) {
        profile.samples.lost = Some(self.lost_samples);
        profile.notes.extend(self.taken_branches.stacks.note_on_overlong_runs());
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
        if let Some(error) = &self.watch_error {
            profile.notes.push(format!(
                "Could not watch {}: {error}.",
                show::counted(self.unwatched_threads, "thread")
            ));
        }
        let used = self.streams().filter(|stream| stream.enabled_ns > 0.0);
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
    use crate::app::base::sys::maps::Mapping;
    use crate::app::base::sys::perf::Branch;

    #[test]
    fn a_thread_that_moves_between_kinds_of_core_is_counted_once() {
        let reading = |count, running_ns| Reading { count, enabled_ns: 1000, running_ns, lost: 0 };
        let mut stream = Stream::default();
        stream.add_thread(&[reading(2800, 700), reading(600, 300)]);
        assert_eq!((stream.count, stream.enabled_ns, stream.running_ns), (3400.0, 1000.0, 1000.0));
        // This one had a counter for half of its time.
        stream.add_thread(&[reading(800, 200), reading(600, 300)]);
        assert_eq!((stream.count, stream.enabled_ns, stream.running_ns), (6200.0, 2000.0, 1500.0));
    }

    #[test]
    fn a_stack_belongs_to_the_program_that_its_process_ran_at_the_time() {
        let mut capture = Capture::new(Vec::new(), Vec::new());
        for (time, path) in [(10, "/bin/first"), (20, "/bin/second")] {
            let mapping = Mapping { start: 0x1000, length: 0x1000, file_offset: 0, path: path.to_owned() };
            capture.take(Role::Time, PerfRecord::Executed { pid: 7, time });
            capture.take(Role::Time, PerfRecord::Mapped { pid: 7, time, mapping });
        }
        let branches = vec![Branch { from: 0x1018, to: 0x1010, cycles: 0 }; 4];
        capture.take(Role::TakenBranches, PerfRecord::Sample { pid: 7, time: 15, address: 0x1010, branches });
        capture.captured.taken_branches.count = 6000.0;

        let captured = capture.finish(10);
        let Counts::Stacks(stacks) = captured.counts() else { panic!("{captured:?}") };
        assert_eq!(stacks.runs.values().map(|stats| stats.weight.amount).collect::<Vec<_>>(), [600.0]);
        let names: Vec<_> =
            captured.busy_modules().into_iter().map(|at| captured.layout.modules[at].name()).collect();
        assert_eq!(names, ["first"]);
    }
}
