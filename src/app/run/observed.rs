//! How much of the run was watched. A fault that came and went while nobody was looking cannot have been seen.

use super::attendance::Attendance;
use super::evidence::Evidence;
use super::recording::dropped::DroppedStretch;
use super::settings::{Incompleteness, Scope};
use crate::counter::cpu_set::CpuId;
use crate::counter::units::{MILLISECOND, Nanos};

/// In a run of a few milliseconds, one time slice of another program can be most of it. A gap this long cannot.
const LEAST_TELLING_GAP: Nanos = 100 * MILLISECOND;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Observed {
    pub per_cpu: Vec<CpuObserved>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CpuObserved {
    pub cpu: CpuId,
    /// Its counter was being read for at least this share of the time.
    pub share: f64,
    /// A fault that lasted longer than this was looked at, alone and against another CPU.
    pub longest_blind: Nanos,
    /// The same, if only its own reads count and not its meetings with other CPUs.
    pub longest_unread: Nanos,
    /// It gave nothing for most of the run, or gives nothing now.
    pub is_silent: bool,
}

impl Observed {
    pub fn of(evidence: &Evidence) -> Self {
        let compares_cpus =
            evidence.settings.scope.covers(Scope::Shift) && evidence.coverage.tested.len() > 1;
        let dropped = Incompleteness::dropped(&evidence.incomplete).iter();
        let longest_dropped = dropped.map(DroppedStretch::length).max().unwrap_or(0);
        let of_cpu = |(cpu, attendance): (CpuId, &Attendance)| {
            let attendance = attendance.until(evidence.now);
            let Attendance { joined_at, watched, longest_gap, silent, .. } = attendance;
            let without_meeting = if compares_cpus { attendance.longest_without_meeting } else { 0 };
            let length = (evidence.now - joined_at).max(watched).max(1);
            let unseen = if longest_gap > LEAST_TELLING_GAP { silent.max(longest_gap) } else { 0 };
            CpuObserved {
                cpu,
                share: watched as f64 / length as f64,
                longest_blind: longest_gap
                    .max(attendance.longest_without_local_burst)
                    .max(without_meeting)
                    .max(longest_dropped),
                longest_unread: longest_gap.max(longest_dropped),
                is_silent: unseen > length / 2 || attendance.has_fallen_silent(),
            }
        };
        Self { per_cpu: evidence.measurements.attendance.iter().map(of_cpu).collect() }
    }

    /// That of the CPU that was watched least.
    pub fn share(&self) -> Option<f64> {
        self.per_cpu.iter().map(|cpu| cpu.share).reduce(f64::min)
    }

    pub fn longest_blind(&self) -> Option<Nanos> {
        self.per_cpu.iter().map(|cpu| cpu.longest_blind).max()
    }
}
