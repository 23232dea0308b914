//! What must be true of each finding, as the report gives it: its CPUs, its size and its times.
//!
//! A certain finding must hold for every CPU that it names: against true time, against a sound CPU, or against more
//! CPUs than it names, which is what parsimony promises. An uncertain one must hold for some candidate.

use super::case::{Case, Outcome, require};
use super::truth::{Frame, acts_on_counter, exactly, minus};
use crate::app::FindingId;
use crate::app::base::words::FindingText;
use crate::app::run::fault::{Fault, FaultKind};
use crate::app::run::observation::{Observation, ObservationKind};
use crate::counter::cpu_set::CpuId;
use crate::counter::interval::RealInterval;
use crate::counter::units::{Nanos, SECOND};

fn bounds(found: &FindingText, unit: &str) -> Option<RealInterval> {
    let [low, high] = ["low", "high"].map(|end| found.figures.get(&format!("{end}_{unit}")).copied());
    Some(RealInterval { low: low?, high: high? })
}

fn moment(found: &FindingText, key: &str) -> Option<Nanos> {
    found.figures.get(key).map(|seconds| (seconds * 1e9).round() as Nanos)
}

fn reversed(interval: RealInterval) -> RealInterval {
    minus(exactly(0.0), interval)
}

impl Case<'_> {
    pub fn finding_holds(&self, found: &FindingText) -> Outcome {
        use FaultKind::{ClockFreeze, MonotonicStep, Slew, Stall, Starved, WallStep};
        let (truth, has) = (self.truth, |key: &str| found.figures.contains_key(key));
        let holds = match found.id {
            FindingId::CounterStuck => {
                self.each_has(found, |fault| fault.kind == FaultKind::Stuck && fault.at <= self.by(found))
            }
            _ if found.figures.get("episodes").is_some_and(|&count| count > 1.0) => {
                self.each_has(found, |fault| acts_on_counter(&fault.kind))
                    || (!found.certain && self.largest_is_the_references(found))
            }
            FindingId::CounterJump if has("step_ticks") => {
                found.figures["step_ticks"] > 0.0 && self.step_holds(found)
            }
            FindingId::CounterBackwards if has("step_ticks") => {
                found.figures["step_ticks"] <= 0.0 && self.step_holds(found)
            }
            FindingId::CpuDrift | FindingId::RateUnstable if has("step_ticks") => self.step_holds(found),
            FindingId::CounterJump | FindingId::CounterBackwards => self.backward_reads_hold(found),
            FindingId::CpuShift => self.shift_holds(found),
            FindingId::CpuDrift => self.drift_holds(found),
            FindingId::RateUnstable if has("idle_hz") => {
                self.each_has(found, |fault| matches!(fault.kind, FaultKind::Scaling(_)))
            }
            FindingId::RateUnstable if has("change_ppm") => self.rate_change_holds(found),
            FindingId::RateUnstable => self.irregularity_holds(found),
            FindingId::ClockStuck => self.stuck_clock_holds(found),
            FindingId::ClockBackwards => {
                truth.has(|kind| acts_on_counter(kind) || matches!(kind, MonotonicStep(_)))
            }
            FindingId::ClockRatesDiffer => truth.has(|kind| matches!(kind, Slew { .. } | MonotonicStep(_))),
            FindingId::WallClockJump | FindingId::WallClockStep => {
                truth.has(|kind| matches!(kind, WallStep(_) | ClockFreeze(_)))
            }
            // A CPU can also lack evidence because its partners do, or because its counter is unfit to compare.
            FindingId::TooLittleEvidence if !found.cpus.is_empty() => {
                // Bounds start afresh after a suspend, and a watch takes a few cycles to join all CPUs again.
                let has_just_resumed = |fault: &&Fault| {
                    matches!(fault.kind, FaultKind::Suspend(_))
                        && (self.snapshot.now - SECOND + 1..=self.end()).contains(&fault.at)
                };
                // A sleep hardly ends by a clock that halts while its CPU is idle.
                let has_waited_for_most_of_the_run = self
                    .may_clock_follow(|kind| matches!(kind, FaultKind::Scaling(_)))
                    && self
                        .observations
                        .windows(2)
                        .any(|two| 2 * (two[1].at - two[0].at) > self.snapshot.now);
                (found.evidence.contains("No chain of pairs") && truth.faults.iter().any(has_just_resumed))
                    || truth.has(|kind| matches!(kind, Starved | Stall { .. }))
                    || has_waited_for_most_of_the_run
                    || !found.summary.contains("gave too little")
            }
            _ => true,
        };
        require!(
            holds,
            "{} {} (certain: {}) {:?}",
            found.id.name(),
            found.cpus,
            found.certain,
            found.figures
        );
        Ok(())
    }

    /// The time by which the fault is said to have begun.
    fn by(&self, found: &FindingText) -> Nanos {
        self.end_of_probe_at(moment(found, "at_s").unwrap_or(self.snapshot.now))
    }

    /// A finding that sums up several faults gives the time of the largest.
    fn largest_is_the_references(&self, found: &FindingText) -> bool {
        moment(found, "after_s").is_some_and(|after| self.has_reference_moved(after, self.by(found)))
    }

    fn each_has(&self, found: &FindingText, test: impl Fn(&Fault) -> bool) -> bool {
        let mut verdicts = found.cpus.iter().map(|cpu| self.truth.faults_of(cpu).any(&test));
        if found.certain { verdicts.all(|has| has) } else { verdicts.any(|has| has) }
    }

    /// `holds` says whether the statement, or with a sign of -1 its opposite, is true of a CPU against a frame.
    /// `in_tie` lets a statement of difference stand where the two sides are equally large.
    fn holds_for_named(
        &self,
        found: &FindingText,
        in_tie: bool,
        holds: impl Fn(CpuId, Frame, f64) -> bool,
    ) -> bool {
        let (truth, by) = (self.truth, self.by(found));
        let after = moment(found, "after_s").unwrap_or(0);
        let by_itself =
            |cpu| [truth.ticks_per_nano(), truth.rate(cpu, after), truth.rate(cpu, by)].map(Frame::Steady);
        // Two CPUs of one class part if both follow the load, so another CPU of the same class is a frame too.
        let other_of = |class: &crate::counter::cpu_set::CpuSet, cpu| {
            class.iter().find(|&other| other != cpu).map(Frame::Cpu)
        };
        let named = truth.one_of_each_class(&found.cpus);
        if !found.certain {
            let frames = |cpu| {
                truth.classes.iter().filter_map(move |class| other_of(class, cpu)).chain(by_itself(cpu))
            };
            let holds_either_way =
                |cpu| frames(cpu).any(|frame| holds(cpu, frame, 1.0) || holds(cpu, frame, -1.0));
            let glitches = self.each_has(found, |fault| matches!(fault.kind, FaultKind::Glitch { .. }));
            return glitches
                || (self.each_has(found, |fault| acts_on_counter(&fault.kind))
                    && named.into_iter().any(holds_either_way));
        }
        named.into_iter().all(|cpu| {
            let supporting = truth
                .classes
                .iter()
                .filter(|class| other_of(class, cpu).is_some_and(|frame| holds(cpu, frame, 1.0)));
            let supporters: Vec<_> = supporting
                .flat_map(|class| class.iter())
                .filter(|&other| !found.cpus.contains(other))
                .collect();
            let is_parsimonious = supporters.len() + usize::from(in_tie) > found.cpus.len();
            let is_touched = truth.faults_of(cpu).any(|fault| acts_on_counter(&fault.kind));
            is_parsimonious
                || (is_touched && supporters.iter().any(|&other| truth.is_sound(other)))
                || (is_touched && by_itself(cpu).into_iter().any(|frame| holds(cpu, frame, 1.0)))
        })
    }

    /// Whether MONOTONIC_RAW itself lost time or changed its rate between two times.
    fn has_reference_moved(&self, after: Nanos, by: Nanos) -> bool {
        self.truth.faults.iter().any(|fault| match fault.kind {
            FaultKind::ClockFreeze(length) => fault.at <= by && fault.at + length >= after,
            FaultKind::Clocksource(_) => (after..=by).contains(&fault.at) && self.is_undone_unseen(fault),
            FaultKind::Miscalibrated { .. } => fault.at > 0 && fault.at <= by,
            _ => false,
        })
    }

    /// The clocks jump at a change of clocksource. One that is undone before the next look cannot be known of.
    pub fn is_undone_unseen(&self, switch: &Fault) -> bool {
        let switches = || {
            let all =
                self.truth.faults.iter().filter(|fault| matches!(fault.kind, FaultKind::Clocksource(_)));
            all.filter(|fault| fault.at <= self.end())
        };
        let looks = self.observations.iter().filter(|seen| matches!(seen.seen, ObservationKind::Local(_)));
        let has_no_look_until = |other: &Fault| {
            let (first, second) = (switch.at.min(other.at), switch.at.max(other.at));
            !looks.clone().any(|look| look.at > first && self.end_of_probe_at(look.at) < second)
        };
        let is_told = |seen: &&Observation| matches!(seen.seen, ObservationKind::Clocksource(_));
        switches().count() >= self.observations.iter().filter(is_told).count() + 2
            && switches().any(|own| *own == switch)
            && switches().any(|other| other.kind != switch.kind && has_no_look_until(other))
    }

    fn step_holds(&self, found: &FindingText) -> bool {
        let (Some(size), Some(after), by) =
            (bounds(found, "ticks"), moment(found, "after_s"), self.by(found))
        else {
            return false;
        };
        let holds = |cpu, frame, sign: f64| {
            let size = if sign > 0.0 { size } else { reversed(size) };
            let is_of_its_sign =
                |gain: &RealInterval| if size.middle() > 0.0 { gain.high > 1.0 } else { gain.low < -1.0 };
            let gains = self.truth.gains_within(cpu, frame, after, by);
            let has_come_back = moment(found, "until_s").is_none_or(|until| {
                let later = self.truth.gains_within(cpu, frame, after, self.end_of_probe_at(until));
                later.into_iter().any(|gain| is_of_its_sign(&reversed(gain)))
            });
            has_come_back && gains.into_iter().filter(is_of_its_sign).any(|gain| gain.overlaps(size))
        };
        (!found.certain && self.has_reference_moved(after, by)) || self.holds_for_named(found, false, holds)
    }

    fn backward_reads_hold(&self, found: &FindingText) -> bool {
        let (truth, worst) = (self.truth, found.figures["worst_ticks"]);
        let furthest_back = |cpu: CpuId| {
            let glitch = |fault: &Fault| match fault.kind {
                FaultKind::Glitch { size, .. } => size.in_ticks(truth.scenario.hz as f64).abs() as f64,
                _ => 0.0,
            };
            let others =
                truth.one_of_each_class(&found.cpus).into_iter().map(Frame::Cpu).filter(|_| !found.certain);
            let shifts = others.map(|frame| truth.shift(cpu, frame, 0, self.end()).largest_size());
            let gains = truth.gains_within(cpu, Frame::Steady(truth.ticks_per_nano()), 0, self.end());
            gains.into_iter().map(|gain| -gain.low).chain(shifts).fold(0.0, f64::max)
                + truth.faults_of(cpu).map(glitch).sum::<f64>()
        };
        let furthest: Vec<f64> =
            truth.one_of_each_class(&found.cpus).into_iter().map(furthest_back).collect();
        self.each_has(found, |fault| acts_on_counter(&fault.kind))
            && (!found.certain || furthest.iter().all(|&ticks| ticks >= 1.0))
            && furthest.iter().sum::<f64>() >= worst
    }

    fn shift_holds(&self, found: &FindingText) -> bool {
        let Some(size) = bounds(found, "ticks") else { return false };
        // Each CPU of a group is first seen at a time of its own.
        let (from, to) = (
            moment(found, "at_s").unwrap_or(0),
            moment(found, "until_s").map_or(self.end(), |until| self.end_of_probe_at(until)),
        );
        self.holds_for_named(found, true, |cpu, frame, sign| {
            let shift = self.truth.shift(cpu, frame, from, to);
            shift.largest_size() >= 1.0 && shift.overlaps(if sign > 0.0 { size } else { reversed(size) })
        })
    }

    fn drift_holds(&self, found: &FindingText) -> bool {
        let Some(ppm) = bounds(found, "ppm") else {
            return self.each_has(found, |fault| acts_on_counter(&fault.kind))
                || !found.certain
                || self.snapshot.hz.is_none();
        };
        let (truth, from, to) = (
            self.truth,
            moment(found, "from_s").unwrap_or(0),
            moment(found, "to_s").unwrap_or(self.snapshot.now),
        );
        let is_onset = |fault: &&Fault| {
            // Two counters that both follow the load part only when their loads differ, which may be at any later time.
            let is_shared_scaling = matches!(fault.kind, FaultKind::Scaling(_))
                && !found.certain
                && found.cpus.iter().all(|cpu| fault.affects(cpu));
            let earliest = moment(found, "after_s").filter(|_| !is_shared_scaling).unwrap_or(0);
            acts_on_counter(&fault.kind) && (earliest..=self.by(found)).contains(&fault.at)
        };
        let holds = |cpu, frame, sign: f64| {
            let to = self.end_of_meetings_at(to);
            let unit = truth.apparent_rates(
                if let Frame::Cpu(other) = frame { other } else { self.snapshot.shifts.reference },
                self.end(),
            );
            // It is a mean rate, so it lies among the rates of that time. Steps count as rate, spread over any part of it.
            let theirs = match frame {
                Frame::Cpu(other) => truth.rates(other, from, to),
                Frame::Steady(rate) => exactly(rate),
            };
            let gain = truth.gain(
                cpu,
                frame,
                [from, self.end_of_probe_at(from)],
                [moment(found, "to_s").unwrap_or(to), to],
            );
            let mean =
                RealInterval { low: gain.low / (to - from) as f64, high: gain.high / (to - from) as f64 };
            let slopes = minus(truth.rates(cpu, from, to), theirs).hull(mean);
            let ends = [slopes.low, slopes.high]
                .into_iter()
                .flat_map(|slope| [unit.low, unit.high].map(|unit| exactly(sign * slope / unit * 1e6)));
            let true_ppm = ends.reduce(RealInterval::hull).unwrap();
            slopes.largest_size() > 0.0 && true_ppm.overlaps(ppm)
        };
        truth.faults.iter().any(is_onset)
            && self.holds_for_named(found, moment(found, "after_s").is_none(), holds)
    }

    fn rate_change_holds(&self, found: &FindingText) -> bool {
        let (truth, after, by) = (self.truth, moment(found, "after_s").unwrap_or(0), self.by(found));
        let Some(ppm) = bounds(found, "ppm") else { return false };
        let holds = |cpu| {
            let (before, since) = (truth.rates(cpu, 0, by), truth.rates(cpu, after, self.end()));
            let change = RealInterval {
                low: (since.low / before.high - 1.0) * 1e6,
                high: (since.high / before.low.max(0.0) - 1.0) * 1e6,
            };
            let has_changed = truth.rates(cpu, after, by).width() > 0.0;
            has_changed && (change.overlaps(ppm) || self.has_reference_moved(0, self.end()))
        };
        let mut named = truth.one_of_each_class(&found.cpus).into_iter();
        if found.certain { named.all(holds) } else { self.has_reference_moved(after, by) || named.any(holds) }
    }

    /// It takes a rate that follows the load, or more than one change, to move irregularly.
    fn irregularity_holds(&self, found: &FindingText) -> bool {
        let weight = |fault: &Fault| match fault.kind {
            FaultKind::Scaling(_) | FaultKind::Glitch { .. } => 2,
            ref kind => usize::from(acts_on_counter(kind)),
        };
        let is_irregular = self.truth.faults.iter().copied().map(weight).sum::<usize>() >= 2;
        let moves = |cpu, frame, _| self.truth.shift(cpu, frame, 0, self.end()).width() > 1.0;
        is_irregular && self.holds_for_named(found, false, moves)
    }

    /// Whether the system clock may be made from the counter of a timekeeping CPU that has such a fault.
    fn may_clock_follow(&self, test: impl Fn(&FaultKind) -> bool) -> bool {
        let (truth, scenario) = (self.truth, self.truth.scenario);
        (scenario.clocksource.is_counter() || truth.has(|kind| matches!(kind, FaultKind::Clocksource(_))))
            && truth.faults_of(scenario.cpus.first().unwrap()).any(|fault| test(&fault.kind))
    }

    fn stuck_clock_holds(&self, found: &FindingText) -> bool {
        let truth = self.truth;
        let lengths: Vec<_> = truth
            .faults
            .iter()
            .filter_map(|fault| match fault.kind {
                FaultKind::ClockFreeze(length) => Some(length.min(self.end() - fault.at).max(0) as f64),
                _ => None,
            })
            .collect();
        let least = found.figures.get("low_ns").copied().unwrap_or(0.0);
        self.may_clock_follow(acts_on_counter)
            || (!lengths.is_empty()
                && least <= lengths.iter().sum::<f64>() * truth.clock_rate(self.end()).max(1.0) * 1.06)
    }
}
