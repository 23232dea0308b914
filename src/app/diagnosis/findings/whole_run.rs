//! The diagnosis as a snapshot holds it: the faults, the present shifts, and the worst of the whole run.

use super::comparison::Comparison;
use super::diagnosis::{Circumstances, Diagnosis};
use super::fault::{CounterFinding, Trouble};
use super::fault_list::FaultList;
use super::shifts::Shifts;
use crate::app::diagnosis::ledger::Ledger;
use crate::counter::interval::Interval;

pub struct WholeRun<'a> {
    pub diagnosis: Diagnosis<'a>,
    pub faults: FaultList,
    pub shifts: Shifts,
    pub other_shifts: Vec<Shifts>,
    /// The most that any CPU can have been ahead of any other while they were watched.
    pub worst_pair_ever: Option<i64>,
}

impl<'a> WholeRun<'a> {
    pub fn of(ledger: &'a Ledger, run: &'a Circumstances) -> Self {
        let diagnosis = Diagnosis::of(ledger, run);
        let faults = diagnosis.faults();
        let is_shared_by_all = |fault: &CounterFinding| {
            matches!(fault.kind, Trouble::Step { .. } | Trouble::RateChange { .. })
                && run.tested.without(&fault.movers).is_empty()
        };
        let named = faults.cpus_where(|fault| !is_shared_by_all(fault));
        let shifts = Shifts::of(&diagnosis.comparison, run.method, &run.tested, &named);
        let other_shifts = (ledger.meetings.iter().filter(|&(&method, _)| method != run.method))
            .map(|(&method, meetings)| {
                let comparison =
                    Comparison::of(meetings, &run.tested, &diagnosis.hints, diagnosis.comparison.threshold);
                Shifts::of(&comparison, method, &run.tested, &named)
            })
            .collect();
        let earlier = || diagnosis.widest_shift(&faults).max(ledger.widest_violation);
        let worst_pair_ever = shifts.worst_pair.map(|present| present.max(earlier()));
        Self { diagnosis, faults, shifts, other_shifts, worst_pair_ever }
    }

    /// Accepts each constant shift that keeps all the CPUs accepted so far within a limit of each other, smallest first.
    pub fn accept_shifts(&mut self, is_within_limit: impl Fn(i64) -> bool) {
        let members =
            self.shifts.per_cpu.iter().filter(|shift| !shift.is_outsider).filter_map(|shift| shift.interval);
        let mut accepted = members.fold(Interval::default(), Interval::hull);
        let is_every_pair_within = self.worst_pair_ever.is_some_and(&is_within_limit);
        let mut constant: Vec<_> =
            self.faults.latest.iter_mut().filter(|fault| fault.is_settled && fault.ended.is_none()).collect();
        tiny_sort::stable::sort_by_key(&mut constant, |fault| fault.kind.amount().abs() as u64);
        for fault in constant {
            let Trouble::Shift { size } = fault.kind else { continue };
            let with_it = accepted.hull(size.bounds);
            if is_within_limit(with_it.width())
                || (is_every_pair_within && is_within_limit(size.typical().saturating_abs()))
            {
                (fault.is_accepted, accepted) = (true, with_it);
            }
        }
    }
}
