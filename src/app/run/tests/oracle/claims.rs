//! What must be true of a report as a whole.

use std::collections::BTreeMap;

use super::case::{Case, Outcome, require};
use super::truth::{Frame, acts_on_counter, exactly, minus};
use crate::app::base::id::{Severity, Verdict};
use crate::app::diagnosis::report::sections::Shift;
use crate::app::run::answers::Question;
use crate::app::run::fault::FaultKind;
use crate::app::run::observation::{Observation, ObservationKind};
use crate::app::run::wording;
use crate::app::{FindingId, Scope};
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::RealInterval;
use crate::counter::observation::OrderStats;
use crate::counter::units::{Nanos, elapsed};

/// A move shows within this many of a CPU's bursts. Until then its bounds may be those from before.
const BURSTS_TO_NOTICE: usize = 4;

impl Case<'_> {
    pub fn check(&self) -> Outcome {
        self.check_findings()?;
        self.a_backward_read_is_a_fail()?;
        self.no_answer_contradicts_a_finding()?;
        self.shift_intervals_hold()?;
        self.every_shift_that_was_measured_is_told()?;
        self.the_frequency_holds()?;
        self.a_lasting_shift_is_found()
    }

    pub fn check_findings(&self) -> Outcome {
        let may_fail = self.truth.faults.iter().any(|fault| match fault.kind {
            FaultKind::MonotonicStep(_) | FaultKind::ClockFreeze(_) => true,
            FaultKind::Miscalibrated { .. } if fault.at > 0 => true,
            _ => acts_on_counter(&fault.kind) || self.is_undone_unseen(fault),
        });
        require!(may_fail || self.snapshot.verdict != Verdict::Fail, "a fail without a fault");
        wording::findings(self.snapshot).iter().try_for_each(|found| self.finding_holds(found))
    }

    fn a_backward_read_is_a_fail(&self) -> Outcome {
        let (mut last_ticks, mut last_monotonic) = (BTreeMap::new(), None);
        for Observation { at, seen } in self.observations {
            let violates = |ways: &[OrderStats]| ways.iter().any(|way| way.violations > 0);
            let mut falls = |cpu: CpuId, first: u64, last: u64| {
                last_ticks.insert(cpu, last).is_some_and(|before| elapsed(before, first) < 0)
            };
            let went_back = match seen {
                ObservationKind::Local(burst) => {
                    falls(burst.cpu, burst.start.ticks, burst.end.ticks) || violates(&[burst.reads])
                }
                ObservationKind::Pair { burst, .. } => {
                    let ends = [
                        (burst.cpus.first, burst.back.closest.later),
                        (burst.cpus.second, burst.there.closest.later),
                    ];
                    ends.into_iter().any(|(cpu, ticks)| falls(cpu, ticks, ticks))
                        || violates(&[burst.there, burst.back])
                }
                ObservationKind::Ordering { burst, .. } => violates(&[burst.there, burst.back]),
                ObservationKind::Backward { .. } => true,
                ObservationKind::Clocks(sample) => {
                    last_monotonic.replace(sample.monotonic) > Some(sample.monotonic)
                }
                ObservationKind::Resumed { .. } => {
                    last_ticks.clear();
                    false
                }
                _ => false,
            };
            require!(
                !went_back || self.snapshot.verdict == Verdict::Fail,
                "no fail, though a read went back at {at}"
            );
        }
        Ok(())
    }

    fn no_answer_contradicts_a_finding(&self) -> Outcome {
        let findings = &self.snapshot.findings;
        let has = |id| findings.iter().any(|finding| finding.id() == id);
        for answer in &self.snapshot.answers {
            let is_denied = match answer.question {
                Question::OneCpu => [
                    FindingId::CounterStuck,
                    FindingId::CounterBackwards,
                    FindingId::CounterJump,
                    FindingId::RateUnstable,
                ]
                .into_iter()
                .any(has),
                Question::AcrossCpus => findings
                    .iter()
                    .any(|finding| finding.is_about_counters() && finding.severity() == Severity::Fail),
                Question::OrderedClock => has(FindingId::ClockBackwards),
                Question::FastClock => has(FindingId::SlowClock),
                Question::TrueTime => has(FindingId::WrongRate) || has(FindingId::WrongTime),
            };
            let yes = answer.reply.yes();
            require!(
                if is_denied && answer.question == Question::OneCpu {
                    yes != Some(true)
                } else if is_denied {
                    yes == Some(false)
                } else {
                    yes != Some(false) || self.snapshot.verdict != Verdict::Pass
                },
                "{answer:?}"
            );
        }
        Ok(())
    }

    /// Twice the slowest way between two CPUs, in ticks. A change of shift below this may go unseen.
    fn least_visible(&self) -> f64 {
        let scenario = self.truth.scenario;
        let latency = if scenario.sockets > 1 { scenario.socket_latency } else { scenario.latency };
        2.0 * (latency as f64 * self.truth.ticks_per_nano() + scenario.step_ticks as f64)
    }

    /// Each interval holds the shift as it was at the CPU's latest bursts, or as it has been since it last moved visibly.
    fn shift_intervals_hold(&self) -> Outcome {
        let (truth, reference, end) = (self.truth, self.snapshot.shifts.reference, self.end());
        let mut latest: BTreeMap<CpuId, (usize, Nanos)> = BTreeMap::new();
        for (at, cpu) in
            self.pair_bursts().rev().flat_map(|(at, burst)| burst.cpus.both().map(|cpu| (at, cpu)))
        {
            let entry = latest.entry(cpu).or_default();
            if entry.0 < BURSTS_TO_NOTICE {
                *entry = (entry.0 + 1, at);
            }
        }
        let time_of = |cpu| latest.get(&cpu).map_or(0, |&(_, at)| at);
        let unit = truth.apparent_rates(reference, end);
        for row in Shift::of(self.snapshot).per_cpu.iter().filter(|row| row.cpu != reference) {
            let frame = Frame::Cpu(reference);
            let recent = truth.shift(row.cpu, frame, time_of(row.cpu).min(time_of(reference)), end);
            let ticks =
                recent.widened(self.least_visible()).intersect(truth.shift(row.cpu, frame, 0, end)).unwrap();
            if let Some((low, high)) = row.low_ticks.zip(row.high_ticks) {
                require!(
                    RealInterval { low: low as f64, high: high as f64 }.overlaps(ticks),
                    "{row:?} lacks {ticks:?}"
                );
            }
            let in_units = |figure: RealInterval| {
                let ends = [figure.low, figure.high]
                    .into_iter()
                    .flat_map(|end| [unit.low.max(0.0), unit.high].map(|unit| exactly(end / unit)));
                ends.reduce(RealInterval::hull).unwrap()
            };
            if let Some((low, high)) = row.low_ns.zip(row.high_ns) {
                require!(
                    RealInterval { low, high }.overlaps(in_units(ticks)),
                    "{row:?} lacks {:?} ns",
                    in_units(ticks)
                );
            }
            if let Some((low, high)) = row.drift_low_ppm.zip(row.drift_high_ppm) {
                let slopes = in_units(minus(truth.rates(row.cpu, 0, end), truth.rates(reference, 0, end)));
                let stated = RealInterval { low: low / 1e6, high: high / 1e6 };
                require!(stated.overlaps(slopes), "{row:?} lacks the drift {slopes:?}");
            }
        }
        Ok(())
    }

    /// Whatever else is wrong, a burst across a visible shift has one of its CPUs named, and counts for the worst pair.
    fn every_shift_that_was_measured_is_told(&self) -> Outcome {
        let failures = self.snapshot.findings.iter().filter(|finding| finding.severity() == Severity::Fail);
        let named = failures.fold(CpuSet::default(), |all, finding| all.union(&finding.cpus()));
        let class_of = |cpu| self.truth.classes.iter().position(|class| class.contains(cpu));
        for (at, burst) in
            self.pair_bursts().filter(|(_, burst)| class_of(burst.cpus.first) != class_of(burst.cpus.second))
        {
            let least = self
                .truth
                .shift(burst.cpus.first, Frame::Cpu(burst.cpus.second), at, at + burst.took)
                .least_size();
            if least > self.least_visible() {
                let (cpus, worst) = (burst.cpus.both(), self.snapshot.worst_pair_ever);
                require!(
                    cpus.iter().any(|&cpu| named.contains(cpu)),
                    "{cpus:?} were {least} apart at {at}, and neither is named"
                );
                require!(
                    worst.is_none_or(|worst| least <= worst as f64),
                    "the worst pair is {worst:?}, but {cpus:?} was {least} at {at}"
                );
            }
        }
        Ok(())
    }

    /// After a pass, the frequency is the one that the system clocks give a sound counter.
    fn the_frequency_holds(&self) -> Outcome {
        let is_stated =
            self.snapshot.verdict == Verdict::Pass && self.snapshot.settings.scope.covers(Scope::Calibration);
        let Some(found) = self.snapshot.calibration().filter(|_| is_stated) else { return Ok(()) };
        let rates = self.truth.apparent_rates(found.cpu, self.end());
        // A step, or a pause of the clock, that is too small to tell from the clock's tolerance counts as rate.
        let steps =
            self.truth.shift(found.cpu, Frame::Steady(self.truth.ticks_per_nano()), 1, self.end()).width();
        let pause = |fault: &&crate::app::run::fault::Fault| {
            if let FaultKind::ClockFreeze(length) = fault.kind { length as f64 } else { 0.0 }
        };
        let pauses = self.truth.faults.iter().map(pause).sum::<f64>() * rates.high;
        let rates = rates.widened(2.0 * (steps + pauses) / found.span);
        // The error bar promises 95%. One that misses by this many times its width is wrong.
        let error = 10.0 * found.estimate.hz * found.estimate.error_ppb / 1e9;
        require!(
            RealInterval::around(found.estimate.hz / 1e9, error / 1e9).overlaps(rates),
            "{:?} is not {rates:?}",
            found.estimate
        );
        Ok(())
    }

    /// A shift that outlasts the stated blind gap, and is over twice the stated floor, leaves no pass.
    fn a_lasting_shift_is_found(&self) -> Outcome {
        let (snapshot, truth) = (self.snapshot, self.truth);
        let passes = snapshot.verdict <= Verdict::Warn && snapshot.settings.scope.covers(Scope::Shift);
        let Some((floor, blind)) =
            snapshot.shifts.floor.zip(snapshot.observed.longest_blind()).filter(|_| passes)
        else {
            return Ok(());
        };
        for span in truth.corners(0, snapshot.now).windows(2).filter(|span| span[1] - span[0] > blind) {
            // Along a straight line, the largest shift that lasts so long is at one end of the span.
            for (from, to) in [(span[0], span[0] + blind), (span[1] - blind, span[1])] {
                for cpu in truth.one_of_each_class(&truth.scenario.cpus) {
                    let shift = truth.shift(cpu, Frame::Cpu(snapshot.shifts.reference), from, to);
                    require!(
                        shift.least_size() <= 2.0 * floor as f64,
                        "CPU {cpu} was off by {shift:?} from {from} to {to}; the floor is {floor}"
                    );
                }
            }
        }
        Ok(())
    }
}
