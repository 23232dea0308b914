//! Replaces the older readings of a ledger by the faults that they show, so that memory stays bounded.

use std::collections::BTreeMap;

use super::diagnosis::{Diagnosis, Found};
use super::fault::Trouble;
use crate::app::diagnosis::ledger::{Filed, Ledger};
use crate::app::diagnosis::tuning::LEDGER_TIME;
use crate::counter::cpu_set::CpuId;
use crate::counter::units::Nanos;

/// What filing changes in a ledger.
pub struct Filing {
    filed: Filed,
    /// Meetings before this time are thinned out.
    cut: Nanos,
    moves: BTreeMap<CpuId, Nanos>,
    edges: Vec<(CpuId, Nanos)>,
}

impl Filing {
    /// Files the faults that were settled before `cut`. With `Nanos::MAX` it files all.
    pub fn of(diagnosis: &Diagnosis, cut: Nanos) -> Self {
        let is_ripe = |found: &Found| {
            let is_old = found.fault.when.by < cut && found.fault.ended.is_none_or(|ended| ended.by < cut);
            cut == Nanos::MAX || (found.moves.is_some() && found.fault.is_settled && is_old)
        };
        let (mut moves, ripe) = (BTreeMap::new(), diagnosis.found.iter().filter(|found| is_ripe(found)));
        for &(cpu, at) in ripe.flat_map(|found| found.moves.iter().flatten()) {
            moves.insert(cpu, at.max(moves.get(&cpu).copied().unwrap_or(0)));
        }
        // A CPU's course will start afresh, so whatever came before on it is filed too.
        let is_passed = |found: &Found| {
            found.fault.movers.iter().any(|cpu| moves.get(&cpu).is_some_and(|&at| found.fault.when.by <= at))
        };
        let (filed, open): (Vec<_>, Vec<_>) =
            diagnosis.found.iter().partition(|found| is_ripe(found) || is_passed(found));
        let is_step = |kind| matches!(kind, Trouble::Step { .. } | Trouble::RateChange { .. });
        let open_steps = open.iter().filter(|found| is_step(found.fault.kind));
        // Who made a step is judged by the meetings before it too. They stay for longer, unless the ledger is full.
        let is_held_back = open_steps.clone().next().is_some() && cut <= diagnosis.run.now - LEDGER_TIME;
        let own_cut = open_steps
            .map(|found| found.fault.when.after)
            .fold(cut.min(diagnosis.run.now + 1), Nanos::min)
            .max(diagnosis.ledger.filed.until);
        let all = diagnosis.explained(diagnosis.found.iter(), Nanos::MAX);
        let mut faults =
            diagnosis.with_unexplained(diagnosis.explained(filed.into_iter(), own_cut), &all, own_cut);
        faults.latest.iter_mut().for_each(|fault| fault.is_settled = true);
        faults.make_room();
        let edges = diagnosis.found.iter().flat_map(|found| found.edges.iter().copied()).collect();
        let ended_pause = diagnosis.longest_pause.filter(|pause| pause.ended_by.is_some());
        let longest_pause = ended_pause.or(diagnosis.ledger.filed.longest_pause);
        let filed =
            Filed { faults, until: own_cut, widest_shift: diagnosis.widest_shift(&all), longest_pause };
        Self { filed, cut: if is_held_back { cut - LEDGER_TIME } else { cut }, moves, edges }
    }

    pub fn apply_to(self, ledger: &mut Ledger) {
        let own_cut = self.filed.until;
        ledger.filed = self.filed;
        ledger.counters.values_mut().for_each(|counter| counter.forget_before(own_cut));
        ledger.misreads.retain(|read| read.at >= own_cut);
        // A pause of the system clock may have begun long before the counters can be held against it again.
        let latest_timed =
            ledger.counters.values().filter_map(|counter| counter.timed.last()).map(|burst| burst.at).max();
        let wall_cut = latest_timed.map_or(own_cut, |at| at.min(own_cut)) - LEDGER_TIME;
        ledger.wall_steps.retain(|(when, _)| when.by >= wall_cut);
        for meetings in ledger.meetings.values_mut() {
            for (cpu, at) in &self.edges {
                meetings.tracks.get_mut(*cpu).into_iter().for_each(|track| track.keep_edge(*at));
            }
            meetings.note_moves(&self.moves);
            meetings.thin_out_before(self.cut);
        }
    }
}
