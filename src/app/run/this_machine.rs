//! The real machine as the program sees it: all its facts, the CPUs that the user chose, and injected faults.

use super::assignment::{Assignment, Patience};
use super::backstop::Backstop;
use super::coverage::{CpuLists, Selection};
use super::fault::Fault;
use super::live::{HostView, Live};
use super::observation::ObservationKind;
use super::planned::ProgramMachine;
use super::planting;
use super::scheduler::{Machine, USUAL_PATIENCE};
use super::source::SourceError;
use super::subjects::Probe;
use crate::app::calibration::methods;
use crate::app::host::observation::{Coverage, HostFacts};
use crate::app::host::probe::isolation;
use crate::app::stalls::heartbeat::Heartbeat;
use crate::app::stalls::observation::Standstill;
use crate::app::stalls::probe::STALL_SAMPLE;
use crate::app::true_time::observation::WitnessReport;
use crate::app::true_time::probe::{NamedWitnesses, Witnesses};
use crate::app::{host, kernel_log};
use crate::counter::calibration;
use crate::counter::cpu_set::CpuSet;
use crate::counter::methods::CalibrationMethod;
use crate::counter::probe::cross_timestamps::TimestampSeries;
use crate::counter::probe::injector::FaultInjector;
use crate::counter::probe::injector::FollowingClocks;
use crate::counter::probe::injector::LastingError;
use crate::counter::probe::worker_pool::WorkerPool;
use crate::counter::sys::{affinity, counter};
use crate::counter::sys::{clocks, clocksource};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{Nanos, SECOND};

/// Good to a part per million, which is enough to turn the times of faults into ticks.
const ROUGH_CALIBRATION: TimestampSeries = TimestampSeries {
    method: CalibrationMethod::Fit,
    reference: SystemClock::MonotonicRaw,
    count: 16,
    slot: calibration::FIT_SLOT,
    least_duration: 0,
};
/// One CPU may be starved, or a quota may hold all of them for a while. So several are tried, each with patience.
const ROUGH_CALIBRATION_TRIES: usize = 4;
const ROUGH_CALIBRATION_PATIENCE: Patience = Patience { for_worker: SECOND, ..USUAL_PATIENCE };

/// What the host claims, with its log reduced to the lines about clocks. It reads no clock.
pub fn host_facts() -> HostFacts {
    HostFacts {
        kernel_log: host::probe::kernel_log().map(|log| kernel_log::evidence::clock_lines(log.lines())),
        ..host::probe::facts()
    }
}

pub struct ThisMachine {
    selection: Selection,
    lists: CpuLists,
    named_witnesses: NamedWitnesses,
    /// `None` until they are first asked.
    witnesses: Option<Witnesses>,
    /// `None` if the system refused its thread.
    heartbeat: Option<Heartbeat>,
    backstop: Backstop,
}

impl HostView for ThisMachine {
    fn facts(&self) -> HostFacts {
        host_facts()
    }

    fn coverage(&mut self) -> Coverage {
        if let Ok(lists) = cpu_lists(&self.lists, &self.selection) {
            self.lists = lists;
        }
        self.selection.cover(&self.lists)
    }
}

/// Starts the workers. The counter must be readable.
pub fn open(
    selection: Selection,
    faults: &[Fault],
    named_witnesses: NamedWitnesses,
) -> Result<Live<ThisMachine>, SourceError> {
    let lists = cpu_lists(&CpuLists::default(), &selection).map_err(|error| {
        SourceError::Failed(format!("cannot tell which CPUs this process may use: {error}"))
    })?;
    selection.check(&lists)?;
    let (backstop, witnesses, heartbeat) = (Backstop::start(&CpuSet::default()), None, None);
    let mut live =
        Live::new(ThisMachine { selection, lists, named_witnesses, witnesses, heartbeat, backstop });
    if live.coverage().tested.is_empty() {
        return Err(SourceError::Failed(
            "the system refused to start a thread; check `ulimit -u` and the cgroup's pids.max".into(),
        ));
    }
    if !faults.is_empty() {
        live.plant(faults)?;
    }
    // After the workers, which have the first claim on threads.
    live.host.backstop = Backstop::start(&live.host.lists.allowed);
    live.restart_time();
    live.host.heartbeat = Heartbeat::start();
    Ok(live)
}

/// Without /sys, the CPUs that can be seen are taken to be all there are.
fn cpu_lists(before: &CpuLists, selection: &Selection) -> std::io::Result<CpuLists> {
    let allowed = affinity::allowed_to_process()?;
    let online = host::probe::cpu_list("online");
    let is_unchanged =
        allowed == before.allowed && online.as_ref().is_none_or(|online| *online == before.online);
    if is_unchanged {
        return Ok(before.clone());
    }
    let widest =
        if *selection == Selection::Usual && online.is_some() { None } else { affinity::reachable() };
    let reachable = widest.unwrap_or_else(|| allowed.clone());
    // Some containers show a made-up list, so what the scheduler allows is added to it.
    let online: CpuSet = online.unwrap_or_default().iter().chain(reachable.iter()).collect();
    let present = host::probe::cpu_list("present").unwrap_or_default().iter().chain(online.iter()).collect();
    Ok(CpuLists {
        present,
        online,
        isolated: isolation::isolated_cpus(host::probe::cpu_list),
        allowed,
        reachable,
    })
}

/// Measured on a worker of its own, which no planted fault alters.
fn rough_hz(cpus: &CpuSet) -> Option<f64> {
    cpus.iter().cycle().take(ROUGH_CALIBRATION_TRIES).find_map(|cpu| {
        let assignment =
            Assignment { cpus: vec![cpu].into(), pairs: Vec::new(), patience: ROUGH_CALIBRATION_PATIENCE };
        let mut workers = WorkerPool::default();
        workers.set_cpus(&assignment.cpus);
        match Probe::CrossTimestamps(ROUGH_CALIBRATION).measure(&workers, &assignment).pop()? {
            ObservationKind::CrossTimestamps { method, timestamps, .. } => {
                Some(methods::estimate(method, &timestamps)?.hz)
            }
            _ => None,
        }
    })
}

impl ProgramMachine for Live<ThisMachine> {
    const RUNS_IN_REAL_TIME: bool = true;

    fn witness_reports(&mut self) -> Vec<WitnessReport> {
        let host = &mut self.host;
        host.witnesses.get_or_insert_with(|| Witnesses::start(&host.named_witnesses)).collect()
    }

    fn standstills(&mut self) -> Vec<Standstill> {
        self.host.heartbeat.as_ref().map(|heartbeat| heartbeat.collect(self.start())).unwrap_or_default()
    }

    fn begin_task(&mut self, quiet: Nanos) {
        // Waking the heartbeat would disturb a brief window more than its own beat can.
        if let Some(heartbeat) = self.host.heartbeat.as_ref().filter(|_| quiet >= STALL_SAMPLE) {
            heartbeat.keep_quiet_for(quiet);
        }
        self.host.backstop.begin_task(quiet);
    }

    fn end_task(&mut self) {
        self.host.backstop.end_task();
    }

    fn plant(&mut self, faults: &[Fault]) -> Result<(), SourceError> {
        // Any frequency will do to ask whether a fault acts on the counter.
        if let Some(fault) = faults.iter().find(|fault| fault.effect_on_counter(1.0).is_none()) {
            return Err(SourceError::refused(format!(
                "'{fault}' cannot be injected into real CPUs; add --simulate NAME"
            )));
        }
        let (tested, present) = (self.host.coverage().tested, self.host.lists.present.clone());
        let hz = rough_hz(&tested).ok_or_else(|| {
            SourceError::Failed("cannot measure the counter's frequency, which --inject needs".into())
        })?;
        planting::check(faults, &tested, hz).map_err(SourceError::refused)?;
        let (origin, raw_origin, monotonic_origin) = (
            counter::read_ordered(),
            clocks::now(SystemClock::MonotonicRaw),
            clocks::now(SystemClock::Monotonic),
        );
        let changes = |cpu| {
            faults
                .iter()
                .filter(move |fault| fault.affects(cpu))
                .filter_map(|fault| fault.effect_on_counter(hz))
        };
        let timekeeper = LastingError::new(origin, tested.first().into_iter().flat_map(changes));
        let clocks_follow = clocksource::current().is_some_and(|clocksource| clocksource.is_counter());
        let injector = |cpu| {
            let mut injector = FaultInjector::new(origin, changes(cpu));
            injector.followed_by = (clocks_follow && !faults.is_empty()).then(|| FollowingClocks {
                own: LastingError::new(origin, changes(cpu)),
                timekeeper: timekeeper.clone(),
                ticks_per_nano: hz / 1e9,
                raw_origin,
                monotonic_origin,
            });
            (cpu, injector)
        };
        self.inject(present.iter().map(injector).collect());
        Ok(())
    }
}
