//! The kernel's performance events. They watch user space only, which needs no privilege.

pub mod pmu;
pub mod record;
pub mod ring;
pub mod thread_state;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, FromRawFd};

pub use self::pmu::{CoreKind, Pmu, hybrid_cores};
pub use self::record::{Branch, PerfRecord};
use perf_event_open_sys::bindings as abi;

use self::ring::Ring;
use crate::counter::cpu_set::CpuId;

/// Names the calling thread where a thread id is wanted.
pub const THIS_THREAD: u32 = 0;
// Rings are locked memory, of which a user has 516 KiB for each CPU: these hold some tens of milliseconds.
const SAMPLE_RING_BYTES: usize = 16 << 10;
const LARGE_RING_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PerfEventKind {
    Cycles(Pmu),
    Instructions(Pmu),
    /// The processor's own code for taken branches. Samples carry the last-branch stack.
    TakenBranches(RawEvent),
    /// A software timer, whose period is nanoseconds on a CPU. It needs no counters.
    Timer,
}

/// An event that a PMU knows by a code of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawEvent {
    pub pmu: Pmu,
    pub code: u64,
}

/// What an event has counted so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    pub count: u64,
    /// How long the thread has been on a CPU.
    pub enabled_ns: u64,
    /// For how much of that the event had a counter.
    pub running_ns: u64,
    /// Records that found the ring full.
    pub lost: u64,
}

pub struct PerfEvent {
    ring: Option<Ring>,
    file: File,
    reported_lost: u64,
}

impl PerfEvent {
    /// Counts on one thread, taking no samples.
    pub fn counter(kind: PerfEventKind, tid: u32) -> io::Result<Self> {
        Self::open(attributes(kind), tid, None, None)
    }

    /// Samples one thread every `period` events. Threads that it starts are not included.
    pub fn sampler(kind: PerfEventKind, tid: u32, period: u64) -> io::Result<Self> {
        let mut attr = attributes(kind);
        attr.sample_period = period;
        attr.wakeup_events = 1;
        let mut ring_bytes = SAMPLE_RING_BYTES;
        if let PerfEventKind::TakenBranches(_) = kind {
            attr.sample_type |= u64::from(abi::PERF_SAMPLE_BRANCH_STACK);
            attr.branch_sample_type = u64::from(abi::PERF_SAMPLE_BRANCH_ANY | abi::PERF_SAMPLE_BRANCH_USER);
            ring_bytes = LARGE_RING_BYTES;
        }
        Self::open(attr, tid, None, Some(ring_bytes))
    }

    /// Reports the threads, programs and mappings of any command that the calling thread starts afterwards.
    ///
    /// The kernel gives an inherited event a ring only if it is tied to one CPU, so there is one for each.
    pub fn trackers() -> io::Result<Vec<Self>> {
        let mut attr = tracker_attributes();
        attr.set_disabled(1);
        attr.set_inherit(1);
        attr.set_enable_on_exec(1);
        let cpus =
            super::cpu_lists::read("online").map_or_else(crate::counter::sys::affinity::allowed, Ok)?;
        cpus.iter().map(|cpu| Self::open(attr, THIS_THREAD, Some(cpu), Some(LARGE_RING_BYTES))).collect()
    }

    fn open(
        mut attr: abi::perf_event_attr,
        tid: u32,
        cpu: Option<CpuId>,
        ring_bytes: Option<usize>,
    ) -> io::Result<Self> {
        let open = |mut attr| {
            let (cpu, flags) = (cpu.map_or(-1, |cpu| cpu as i32), abi::PERF_FLAG_FD_CLOEXEC.into());
            // SAFETY: `attr` is a live structure that states its own size.
            match unsafe { perf_event_open_sys::perf_event_open(&raw mut attr, tid as i32, cpu, -1, flags) } {
                ..0 => Err(io::Error::last_os_error()),
                // SAFETY: the descriptor is new, so nothing else owns it.
                descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
            }
        };
        let file = open(attr).or_else(|error| {
            if error.raw_os_error() != Some(libc::EINVAL) {
                return Err(error);
            }
            // Before Linux 6.0, losses are known only from records.
            attr.read_format &= !u64::from(abi::PERF_FORMAT_LOST);
            open(attr)
        })?;
        let ring = ring_bytes.map(|bytes| Ring::map(file.as_fd(), bytes)).transpose().map_err(|error| {
            io::Error::other(format!(
                "no locked memory is left for its buffers ({error}); raise kernel.perf_event_mlock_kb or `ulimit -l`"
            ))
        })?;
        Ok(Self { ring, file, reported_lost: 0 })
    }

    /// Takes the records that have arrived. Losses are not among them: [`Self::read`] counts those.
    pub fn drain(&mut self) -> Vec<PerfRecord> {
        let mut records = Vec::new();
        if let Some(ring) = &mut self.ring {
            ring.drain(|bytes| match PerfRecord::parse(bytes) {
                Some(PerfRecord::Lost(count)) => self.reported_lost += count,
                record => records.extend(record),
            });
        }
        records
    }

    /// Starts a period of this length at once, dropping the progress towards the next sample.
    pub fn set_period(&self, period: u64) -> io::Result<()> {
        // SAFETY: the request reads one `u64` through the pointer. (The crate's wrapper passes the value itself.)
        match unsafe { libc::ioctl(self.file.as_raw_fd(), abi::PERIOD as _, &raw const period) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    pub fn read(&self) -> io::Result<Reading> {
        let mut words = [[0; 8]; 4];
        let _length = (&self.file).read(words.as_flattened_mut())?;
        let [count, enabled_ns, running_ns, lost] = words.map(u64::from_ne_bytes);
        Ok(Reading { count, enabled_ns, running_ns, lost: lost.max(self.reported_lost) })
    }
}

/// For an event that reports new threads, programs and mappings at once.
fn tracker_attributes() -> abi::perf_event_attr {
    let mut attr = attributes(PerfEventKind::Timer);
    attr.config = abi::PERF_COUNT_SW_DUMMY.into();
    attr.set_mmap(1);
    attr.set_task(1);
    attr.set_comm(1);
    attr.set_comm_exec(1);
    // `wakeup_events` counts samples only.
    attr.set_watermark(1);
    attr.wakeup_watermark = 1;
    attr
}

fn attributes(kind: PerfEventKind) -> abi::perf_event_attr {
    // A generic event names its PMU in the upper half of `config`; a raw one has the PMU as its type.
    let generic = |pmu: Pmu, event: u32| {
        let pmu = u64::from(pmu.type_id().unwrap_or(0));
        (abi::PERF_TYPE_HARDWARE, pmu << abi::PERF_PMU_TYPE_SHIFT | u64::from(event))
    };
    let (type_, config) = match kind {
        PerfEventKind::Cycles(pmu) => generic(pmu, abi::PERF_COUNT_HW_CPU_CYCLES),
        PerfEventKind::Instructions(pmu) => generic(pmu, abi::PERF_COUNT_HW_INSTRUCTIONS),
        PerfEventKind::TakenBranches(RawEvent { pmu, code }) => {
            (pmu.type_id().unwrap_or(abi::PERF_TYPE_RAW), code)
        }
        PerfEventKind::Timer => (abi::PERF_TYPE_SOFTWARE, abi::PERF_COUNT_SW_CPU_CLOCK.into()),
    };
    let times = abi::PERF_FORMAT_TOTAL_TIME_ENABLED | abi::PERF_FORMAT_TOTAL_TIME_RUNNING;
    let mut attr = abi::perf_event_attr {
        type_,
        config,
        size: size_of::<abi::perf_event_attr>() as u32,
        sample_type: (abi::PERF_SAMPLE_IP | abi::PERF_SAMPLE_TID | abi::PERF_SAMPLE_TIME).into(),
        read_format: (times | abi::PERF_FORMAT_LOST).into(),
        clockid: libc::CLOCK_MONOTONIC,
        ..Default::default()
    };
    attr.set_exclude_kernel(1);
    attr.set_exclude_hv(1);
    // Some counters, such as Apple's, open only with this.
    attr.set_exclude_guest(1);
    attr.set_sample_id_all(1);
    attr.set_use_clockid(1);
    attr
}

/// Sleeps until one of `events` has records, and says of each whether its thread has ended.
pub fn wait<'a>(events: impl Iterator<Item = &'a PerfEvent>, timeout_ms: i32) -> Vec<bool> {
    // An event with no ring always polls as hung up, and a negative descriptor is passed over.
    let descriptor = |event: &PerfEvent| event.ring.as_ref().map_or(-1, |_| event.file.as_raw_fd());
    let request = |event| libc::pollfd { fd: descriptor(event), events: libc::POLLIN, revents: 0 };
    let mut requests: Vec<_> = events.map(request).collect();
    // SAFETY: the pointer and the length are those of a live vector. An interrupted wait is only a short one.
    unsafe { libc::poll(requests.as_mut_ptr(), requests.len() as libc::nfds_t, timeout_ms) };
    requests.iter().map(|request| request.revents & libc::POLLHUP != 0).collect()
}

/// The value of `kernel.perf_event_paranoid`.
pub fn paranoia() -> Option<i32> {
    std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").ok()?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counter::sys::clocks;
    use crate::counter::system_clock::SystemClock;
    use crate::counter::units::{MILLISECOND, SECOND};
    use crate::skip::say_skipped;

    const SAMPLE_BYTES: usize = 32;

    fn work(nanos: i64) {
        let end = clocks::now(SystemClock::ThreadCputime) + nanos;
        while clocks::now(SystemClock::ThreadCputime) < end {
            (0..100_000).for_each(|step| _ = std::hint::black_box(step));
        }
    }

    struct Sampler {
        event: PerfEvent,
        period: u64,
    }

    /// The timer and the cycle counter, each with a period of about 100 µs. One that is refused is reported.
    fn samplers() -> impl Iterator<Item = Sampler> {
        [(PerfEventKind::Timer, 100_000), (PerfEventKind::Cycles(Pmu::Default), 200_000)]
            .into_iter()
            .filter_map(|(kind, period)| {
                let opened = PerfEvent::sampler(kind, THIS_THREAD, period);
                let event = opened
                    .inspect_err(|error| say_skipped(&format!("{kind:?} cannot sample: {error}")))
                    .ok()?;
                work(MILLISECOND);
                // Some hypervisors let a hardware event open and then never count.
                if kind != PerfEventKind::Timer && event.read().unwrap().count == 0 {
                    say_skipped("the cycle counter does not count");
                    return None;
                }
                Some(Sampler { event, period })
            })
    }

    fn sample_times(event: &mut PerfEvent) -> Vec<u64> {
        let time = |record| match record {
            PerfRecord::Sample { pid, time, .. } => {
                assert_eq!(pid, std::process::id());
                Some(time)
            }
            _ => None,
        };
        event.drain().into_iter().filter_map(time).collect()
    }

    #[test]
    fn events_of_a_hybrid_processor_name_their_pmu() {
        for (kind, type_, config) in [
            (PerfEventKind::Instructions(Pmu::Default), 0, 1),
            (PerfEventKind::Instructions(Pmu::Numbered(10)), 0, 0xa_0000_0001),
            (PerfEventKind::Cycles(Pmu::Numbered(4)), 0, 0x4_0000_0000),
            (PerfEventKind::TakenBranches(RawEvent { pmu: Pmu::Default, code: 0xc4 }), 4, 0xc4),
            (PerfEventKind::TakenBranches(RawEvent { pmu: Pmu::Numbered(10), code: 0xc0c4 }), 10, 0xc0c4),
        ] {
            assert_eq!((attributes(kind).type_, attributes(kind).config), (type_, config), "{kind:?}");
        }
    }

    #[test]
    fn a_full_ring_counts_its_losses_and_later_records_wrap_whole() {
        for Sampler { mut event, .. } in samplers() {
            let deadline = clocks::now(SystemClock::ThreadCputime) + 30 * SECOND;
            let mut times = Vec::new();
            let mut unread = 100 * MILLISECOND;
            // A record of a loss is 40 bytes, which puts later samples across the ring's end.
            while event.reported_lost == 0 {
                assert!(clocks::now(SystemClock::ThreadCputime) < deadline, "nothing was lost");
                work(unread);
                unread *= 2;
                times.extend(sample_times(&mut event));
                work(10 * MILLISECOND);
                times.extend(sample_times(&mut event));
            }
            let wanted = times.len() + 2 * SAMPLE_RING_BYTES / SAMPLE_BYTES;
            while times.len() < wanted {
                assert!(clocks::now(SystemClock::ThreadCputime) < deadline, "samples stopped");
                work(5 * MILLISECOND);
                times.extend(sample_times(&mut event));
            }
            assert!(times.is_sorted());
            assert!(times[times.len() - 1] <= clocks::now(SystemClock::Monotonic) as u64);
            assert!(event.read().unwrap().lost >= event.reported_lost);
        }
    }

    #[test]
    fn a_counter_counts_and_does_not_look_like_an_ended_thread() {
        let counter = match PerfEvent::counter(PerfEventKind::Timer, THIS_THREAD) {
            Ok(counter) => counter,
            Err(error) => return say_skipped(&format!("performance events are refused: {error}")),
        };
        work(MILLISECOND);
        assert!(counter.read().unwrap().count > 0);
        assert_eq!(wait([&counter].into_iter(), 0), [false]);
    }

    #[test]
    fn a_new_period_applies_at_once() {
        for Sampler { mut event, period } in samplers() {
            event.set_period(period * 10_000_000).unwrap();
            event.drain();
            work(20 * MILLISECOND);
            assert!(sample_times(&mut event).is_empty());
            event.set_period(period).unwrap();
            // Far less than the long period, which would otherwise have to run out first.
            let deadline = clocks::now(SystemClock::ThreadCputime) + 10 * SECOND;
            while sample_times(&mut event).is_empty() {
                assert!(clocks::now(SystemClock::ThreadCputime) < deadline, "the short period never applied");
                work(MILLISECOND);
            }
        }
    }
}
