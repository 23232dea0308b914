//! Names each disagreement between the counter and the reference, and decides when the counter is no longer fit.
//!
//! Nothing here allocates, because it runs inside a read of the time.

use super::hardware::{Hardware, Suspended};
use super::incident::{Incident, IncidentKind};
use super::instant::Instant;
use crate::counter::cpu_set::CpuId;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{self, MINUTE, Nanos, SECOND};

const INCIDENTS_KEPT: usize = 16;
/// No single event causes this many faults within [`FAULT_PERIOD`]. A counter that stops when idle soon does.
const MOST_FAULTS: usize = 10;
const FAULT_PERIOD: Nanos = MINUTE;
/// The kernel may time a suspend by a clock that counts whole seconds.
const SUSPEND_ERROR: f64 = 2.0 * SECOND as f64;
/// Two sizes that are within this share of each other are taken to have one cause.
const SIMILAR_SHARE: f64 = 0.25;

/// The counter is not where its rate should have taken it. All figures are nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Mismatch {
    /// How far the counter is ahead.
    pub size: f64,
    /// The time over which that arose.
    pub period: f64,
    /// The most that the measurement's own error can explain.
    pub noise: f64,
    /// How long the counter takes from zero to its present value.
    pub counter_age: f64,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    incident: Incident,
    /// Kept while a change of rate could turn out to be the cause.
    mismatch: Option<Mismatch>,
}

/// The latest jump, which so far may be one CPU's alone.
#[derive(Clone, Copy, Debug)]
struct LatestJump {
    cpu: CpuId,
    size: f64,
    /// A bit for each CPU that has been seen to share the jump. On a larger machine, several CPUs have one bit.
    shared_by: u128,
}

#[derive(Debug)]
pub struct Diagnosis {
    /// The newest first.
    entries: [Option<Entry>; INCIDENTS_KEPT],
    count: u64,
    latest_jump: Option<LatestJump>,
    time_suspended: Suspended,
}

fn bit_of(cpu: CpuId) -> u128 {
    1 << (cpu % u128::BITS)
}

impl Diagnosis {
    pub fn new(hardware: impl Hardware) -> Self {
        let entries = [None; INCIDENTS_KEPT];
        Self { entries, count: 0, latest_jump: None, time_suspended: hardware.time_suspended() }
    }

    pub fn incident_count(&self) -> u64 {
        self.count
    }

    pub fn incidents(&self) -> Vec<Incident> {
        self.entries.iter().rev().flatten().map(|entry| entry.incident).collect()
    }

    pub fn record(&mut self, at: Nanos, kind: IncidentKind) {
        self.push(Entry { incident: Incident { at: Instant(at), kind }, mismatch: None });
    }

    fn push(&mut self, entry: Entry) {
        self.entries.copy_within(..INCIDENTS_KEPT - 1, 1);
        self.entries[0] = Some(entry);
        self.count += 1;
    }

    /// The counter of `cpu` was where it should be.
    #[inline]
    pub fn note_agreement(&mut self, cpu: CpuId) {
        if let Some(jump) = &mut self.latest_jump {
            jump.shared_by |= bit_of(cpu);
        }
    }

    /// Records a suspend since the last call, and gives its length.
    pub fn note_suspend(&mut self, at: Nanos, hardware: impl Hardware) -> Option<Nanos> {
        let slept = self.time_suspended.advance_to(hardware.time_suspended())?;
        self.record(at, IncidentKind::Suspend { duration: units::duration(slept) });
        Some(slept)
    }

    /// Records what the mismatch shows. Gives the reason to leave the counter, if there is one now.
    pub fn note_mismatch(
        &mut self,
        mismatch: Mismatch,
        cpu: CpuId,
        hardware: impl Hardware,
    ) -> Option<IncidentKind> {
        let Mismatch { size, period, noise, counter_age } = mismatch;
        let at = hardware.system(SystemClock::Monotonic);
        if let Some(out_of_step) = self.compare_with_latest_jump(cpu, size) {
            return Some(out_of_step);
        }
        let slept = self.note_suspend(at, hardware).map(|slept| slept as f64);
        let has_restarted = size < 0.0 && counter_age <= period + slept.unwrap_or(0.0) + noise;
        let is_within = |slept: f64| size.abs() <= slept * (1.0 + SIMILAR_SHARE) + SUSPEND_ERROR;
        if slept.is_some_and(|slept| has_restarted || is_within(slept)) {
            return None;
        }
        let kind =
            if has_restarted { IncidentKind::Restart } else { IncidentKind::Jump { nanos: size as i64 } };
        self.push(Entry { incident: Incident { at: Instant(at), kind }, mismatch: Some(mismatch) });
        let is_recent_fault = |entry: &&Entry| {
            at - entry.incident.at.0 < FAULT_PERIOD
                && !matches!(entry.incident.kind, IncidentKind::Suspend { .. })
        };
        (self.entries.iter().flatten().filter(is_recent_fault).count() >= MOST_FAULTS)
            .then_some(IncidentKind::RepeatedFaults)
    }

    /// A jump that undoes the latest one, on a CPU that never showed that one, means that this CPU did not move.
    fn compare_with_latest_jump(&mut self, cpu: CpuId, mut size: f64) -> Option<IncidentKind> {
        match self.latest_jump {
            Some(latest) if latest.cpu == cpu => size += latest.size,
            Some(latest)
                if latest.shared_by & bit_of(cpu) == 0
                    && (latest.size + size).abs() <= latest.size.abs() * SIMILAR_SHARE =>
            {
                let (cpus, by) = ([latest.cpu.min(cpu), latest.cpu.max(cpu)], size.abs() as Nanos);
                return Some(IncidentKind::CpusOutOfStep { cpus, by: units::duration(by) });
            }
            _ => {}
        }
        self.latest_jump = Some(LatestJump { cpu, size, shared_by: 0 });
        None
    }

    /// Records that the rate rose by the share `change`, in place of the jumps that were its first signs.
    pub fn note_rate_change(&mut self, mut at: Nanos, change: f64) {
        let is_explained = |Mismatch { size, period, noise, .. }: Mismatch| {
            size * change > 0.0 && size.abs() <= change.abs() * period * (1.0 + SIMILAR_SHARE) + noise
        };
        while let Some(sign) = self.entries[0].filter(|entry| entry.mismatch.is_some_and(is_explained)) {
            self.entries.copy_within(1.., 0);
            self.entries[INCIDENTS_KEPT - 1] = None;
            at = sign.incident.at.0;
            self.count -= 1;
        }
        self.latest_jump = None;
        self.record(at, IncidentKind::RateChange { ppb: (change * 1e9) as i64 });
    }

    /// The rate has been measured to be what it was, so the jumps so far were jumps.
    pub fn note_same_rate(&mut self) {
        self.entries.iter_mut().flatten().for_each(|entry| entry.mismatch = None);
    }
}
