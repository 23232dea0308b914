//! What this machine's performance events can do, found by trying them.

use std::io;

use super::period::Period;
use crate::app::base::sys::perf::{
    self, CoreKind, PerfEvent, PerfEventKind, PerfRecord, Pmu, RawEvent, THIS_THREAD,
};
use crate::app::base::sys::routine;
use crate::counter::sys::affinity;

/// Each gives a few thousand samples a second.
const CYCLE_PERIOD: Period = Period::randomised(1_000_000);
const INSTRUCTION_PERIOD: Period = Period::randomised(1_000_000);
const BRANCH_PERIOD: Period = Period::randomised(250_000);
/// Nanoseconds. The spread is wide because programs repeat at intervals as long as the period, such as a 1 ms tick.
const TIMER_PERIOD: Period = Period { base: 250_000, spread: 500_000 };
/// Raw codes for taken branches: Intel's large cores, two generations of its small ones, and AMD.
const TAKEN_BRANCH_CODES: [u64; 4] = [0x20c4, 0xc0c4, 0x80c4, 0xc4];
/// Long enough that the kernel does not pause the event, which would spoil its count.
const TRIAL_PERIOD: u64 = 1_000_000;
const TRIAL_EVENTS: u64 = 4 * TRIAL_PERIOD;

/// Events by which a count of taken branches may be off: 5%, for the code around the loop.
const TRIAL_TOLERANCE: u64 = TRIAL_EVENTS / 20;
/// From this level on, as Debian sets it, `kernel.perf_event_paranoid` refuses every event.
const PARANOIA_THAT_REFUSES_ALL: i32 = 3;

/// What an event's samples and count are used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Time,
    Instructions,
    TakenBranches,
}

/// An event to open on each thread.
#[derive(Clone, Copy, Debug)]
pub struct EventRequest {
    pub role: Role,
    pub kind: PerfEventKind,
    /// With no period it only counts.
    pub period: Option<Period>,
}

/// The best that the machine offers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Capability {
    /// With the event for taken branches on each kind of core.
    BranchStacks(Vec<RawEvent>),
    /// With the PMU of each kind of core.
    Counters(Vec<Pmu>),
    /// Two timers in place of the cycle and instruction counters, so that their code runs on any machine.
    #[cfg(test)]
    TimersAsCounters,
    /// No hardware events, for the reason given.
    Timer(String),
    /// No events at all, for the reason given.
    Nothing(String),
}

impl Capability {
    pub fn find() -> Self {
        if let Err(error) = PerfEvent::counter(PerfEventKind::Timer, THIS_THREAD) {
            return Self::Nothing(refusal(&error, perf::paranoia()));
        }
        // Older kernels cannot name a PMU in a generic event. The default one then covers what it can.
        let kinds = try_hybrid_cores().map_or_else(|| try_pmu(Pmu::Default).map(|only| vec![only]), Ok);
        kinds.map_or_else(Self::Timer, |kinds| Self::common_to(&kinds))
    }

    /// Stacks from only some cores would be set against the cycles of all.
    fn common_to(kinds: &[WorkingPmu]) -> Self {
        match kinds.iter().map(|kind| kind.taken_branches).collect() {
            Some(events) => Self::BranchStacks(events),
            None => Self::Counters(kinds.iter().map(|kind| kind.pmu).collect()),
        }
    }

    /// An event that measures time comes first.
    pub fn requests(&self) -> Vec<EventRequest> {
        let request = |role, kind, period| EventRequest { role, kind, period };
        let cycles = |pmu| request(Role::Time, PerfEventKind::Cycles(pmu), Some(CYCLE_PERIOD));
        let instructions =
            |pmu, period| request(Role::Instructions, PerfEventKind::Instructions(pmu), period);
        let branches =
            |event| request(Role::TakenBranches, PerfEventKind::TakenBranches(event), Some(BRANCH_PERIOD));
        let timer = |role| request(role, PerfEventKind::Timer, Some(TIMER_PERIOD));
        match self {
            Self::BranchStacks(events) => events
                .iter()
                .flat_map(|&event| [cycles(event.pmu), instructions(event.pmu, None), branches(event)])
                .collect(),
            Self::Counters(pmus) => pmus
                .iter()
                .flat_map(|&pmu| [cycles(pmu), instructions(pmu, Some(INSTRUCTION_PERIOD))])
                .collect(),
            #[cfg(test)]
            Self::TimersAsCounters => vec![timer(Role::Time), timer(Role::Instructions)],
            Self::Timer(_) | Self::Nothing(_) => vec![timer(Role::Time)],
        }
    }

    /// Why there are no hardware events, if there are none.
    pub fn why_no_counters(&self) -> Option<&str> {
        match self {
            Self::Timer(reason) | Self::Nothing(reason) => Some(reason),
            _ => None,
        }
    }
}

/// A PMU that samples cycles and instructions.
struct WorkingPmu {
    pmu: Pmu,
    /// `None` if it records no branch stacks.
    taken_branches: Option<RawEvent>,
}

/// Tries each kind of core that this process may use, on a CPU of that kind. `None` unless all of them work.
fn try_hybrid_cores() -> Option<Vec<WorkingPmu>> {
    let allowed = affinity::allowed().ok()?;
    let mut working = Vec::new();
    for CoreKind { pmu, cpus } in perf::hybrid_cores() {
        if let Some(cpu) = cpus.iter().find(|&cpu| allowed.contains(cpu)) {
            // On a thread of its own, which leaves the caller's affinity alone.
            let trial = move || affinity::pin(cpu).then(|| try_pmu(pmu).ok()).flatten();
            working.push(std::thread::Builder::new().spawn(trial).ok()?.join().ok()??);
        }
    }
    (!working.is_empty()).then_some(working)
}

/// Tries a PMU on this thread, and gives the reason if it cannot be used.
fn try_pmu(pmu: Pmu) -> Result<WorkingPmu, String> {
    let spin = || (0..TRIAL_EVENTS).for_each(|step| _ = std::hint::black_box(step));
    for kind in [PerfEventKind::Cycles(pmu), PerfEventKind::Instructions(pmu)] {
        match trial(kind, spin) {
            Ok(Trial { count, samples }) if count > 0 && !samples.is_empty() => {}
            Ok(_) => return Err("this machine's performance counters deliver no samples".to_owned()),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return Err(refusal(&error, perf::paranoia()));
            }
            Err(_) => return Err("this machine has no performance counters that can sample".to_owned()),
        }
    }
    let mut candidates = TAKEN_BRANCH_CODES.into_iter().map(|code| RawEvent { pmu, code });
    Ok(WorkingPmu { pmu, taken_branches: candidates.find(|&event| counts_taken_branches(event)) })
}

struct Trial {
    count: u64,
    samples: Vec<PerfRecord>,
}

/// Samples `work` on this thread. Some hypervisors let an event open and then never count.
fn trial(kind: PerfEventKind, work: impl FnOnce()) -> io::Result<Trial> {
    let mut event = PerfEvent::sampler(kind, THIS_THREAD, TRIAL_PERIOD)?;
    work();
    let count = event.read()?.count;
    let samples = event.drain().into_iter().filter(|record| matches!(record, PerfRecord::Sample { .. }));
    Ok(Trial { count, samples: samples.collect() })
}

/// A raw code means something else on another model, so it must count a known loop rightly to be believed.
fn counts_taken_branches(event: RawEvent) -> bool {
    let Some(take_branches) = routine::branch_reference() else { return false };
    let has_stack =
        |record: &PerfRecord| matches!(record, PerfRecord::Sample { branches, .. } if branches.len() > 1);
    trial(PerfEventKind::TakenBranches(event), || take_branches(TRIAL_EVENTS)).is_ok_and(
        |Trial { count, samples }| {
            count.abs_diff(TRIAL_EVENTS) < TRIAL_TOLERANCE && samples.iter().any(has_stack)
        },
    )
}

/// Why the kernel would not open an event, and what would allow it.
pub fn refusal(error: &io::Error, paranoia: Option<i32>) -> String {
    match (error.kind(), paranoia) {
        (io::ErrorKind::PermissionDenied, Some(level @ PARANOIA_THAT_REFUSES_ALL..)) => format!(
            "kernel.perf_event_paranoid is {level}, which refuses performance events; \
             `sudo sysctl kernel.perf_event_paranoid=2` would allow them"
        ),
        (io::ErrorKind::PermissionDenied, _) => {
            "a seccomp filter or security module refuses performance events; \
             in a container, `--cap-add PERFMON` would allow them"
                .to_owned()
        }
        (io::ErrorKind::Unsupported, _) => "this kernel or sandbox has no performance events".to_owned(),
        _ => format!("performance events cannot be opened: {error}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_core_gets_its_own_events_and_stacks_only_if_all_record_them() {
        let (large, small) = (Pmu::Numbered(4), Pmu::Numbered(10));
        let kinds_of_event = |small_code: Option<u64>| {
            let working = |pmu, code: Option<u64>| WorkingPmu {
                pmu,
                taken_branches: code.map(|code| RawEvent { pmu, code }),
            };
            let requests =
                Capability::common_to(&[working(large, Some(0x20c4)), working(small, small_code)]).requests();
            requests.into_iter().map(|request| request.kind).collect::<Vec<_>>()
        };
        let counters = |pmu| [PerfEventKind::Cycles(pmu), PerfEventKind::Instructions(pmu)];
        let stacks = |pmu, code| [PerfEventKind::TakenBranches(RawEvent { pmu, code })];
        assert_eq!(kinds_of_event(None), [counters(large), counters(small)].concat());
        assert_eq!(
            kinds_of_event(Some(0xc0c4)),
            [&counters(large)[..], &stacks(large, 0x20c4), &counters(small), &stacks(small, 0xc0c4)].concat()
        );
    }

    #[test]
    fn a_refusal_names_the_setting_that_would_allow_it() {
        let refused = |code, level| refusal(&io::Error::from_raw_os_error(code), Some(level));
        assert!(refused(libc::EACCES, 3).contains("sysctl kernel.perf_event_paranoid=2"));
        assert!(refused(libc::EPERM, 2).contains("PERFMON"));
        assert!(refused(libc::ENOSYS, 2).contains("no performance events"));
    }
}
