//! What must be true of every report.

use std::collections::BTreeMap;

use super::truth::Truth;
use crate::app::base::id::{FindingId, Severity, Verdict};
use crate::app::diagnosis::evidence::steps::Episode;
use crate::app::diagnosis::evidence::trend::ShiftTrend;
use crate::app::diagnosis::findings::between_cpus::Disagreement;
use crate::app::diagnosis::findings::one_counter::{CounterFinding, CounterTrouble};
use crate::app::diagnosis::report::sections::Shift;
use crate::app::run::answers::Question;
use crate::app::run::fault::FaultKind;
use crate::app::run::finding::Finding;
use crate::app::run::observation::{Observation, ObservationKind};
use crate::app::run::settings::Scope;
use crate::app::run::simulator::scenario::Scenario;
use crate::app::run::snapshot::Snapshot;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::RealInterval;
use crate::counter::observation::OrderStats;
use crate::counter::units::{MICROSECOND, MILLISECOND, Nanos, elapsed};

/// A simulated worker starts up to this long after the time of its observation.
const WAKING: Nanos = 50 * MICROSECOND;

const LONGEST_USUAL_BURST: Nanos = 4 * MILLISECOND;

type Outcome = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($why:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($why)+));
        }
    };
}

pub struct Case<'a> {
    pub scenario: &'a Scenario,
    pub truth: Truth<'a>,
    pub observations: Vec<Observation>,
    pub snapshot: &'a Snapshot,
}

fn overlaps(stated: RealInterval, truth: RealInterval, slack: f64) -> bool {
    stated.low - slack <= truth.high && truth.low <= stated.high + slack
}

impl Case<'_> {
    pub fn check(&self) -> Outcome {
        self.a_backward_read_is_a_fail()?;
        self.a_fail_has_a_fault()?;
        self.no_untouched_cpu_is_named_alone()?;
        self.no_answer_contradicts_a_finding()?;
        self.shift_intervals_hold()?;
        self.the_worst_pair_holds()?;
        self.sizes_of_faults_hold()?;
        self.the_frequency_holds()?;
        self.a_lasting_shift_is_found()
    }

    pub fn print(&self) {
        for Observation { at, seen } in &self.observations {
            if let ObservationKind::Pair { burst, .. } = seen {
                println!(
                    "{at}: {:?} {:?}",
                    burst.cpus.both(),
                    crate::app::diagnosis::evidence::cross_cpu::shift_in(burst)
                );
            }
        }
        self.snapshot.findings.iter().for_each(|finding| println!("{finding:?}"));
    }

    /// The end of the last probe.
    fn end(&self) -> Nanos {
        self.snapshot.now + LONGEST_USUAL_BURST
    }

    /// A round of pairs that waits for a starved CPU takes longer than usual.
    fn longest_burst(&self) -> Nanos {
        let took = |observation: &Observation| match &observation.seen {
            ObservationKind::Pair { burst, .. } => burst.took,
            _ => 0,
        };
        self.observations.iter().map(took).fold(LONGEST_USUAL_BURST, Nanos::max)
    }

    fn has_stepped(&self, cpu: CpuId) -> bool {
        self.scenario
            .faults
            .iter()
            .any(|fault| fault.at > 0 && fault.affects(cpu) && matches!(fault.kind, FaultKind::Offset(_)))
    }

    fn a_backward_read_is_a_fail(&self) -> Outcome {
        let (mut last_ticks, mut last_monotonic) = (BTreeMap::new(), None);
        for Observation { at, seen } in &self.observations {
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

    fn a_fail_has_a_fault(&self) -> Outcome {
        let may_fail = !self.truth.touched().is_empty()
            || !self.truth.cpus_with(|kind| matches!(kind, FaultKind::MonotonicStep(_))).is_empty();
        require!(may_fail || self.snapshot.verdict != Verdict::Fail, "a fail without a fault");
        Ok(())
    }

    fn no_untouched_cpu_is_named_alone(&self) -> Outcome {
        let touched = self.truth.touched();
        for finding in self.snapshot.findings.iter().filter(|finding| finding.is_about_counters()) {
            // A shift or a drift is always told as one side against the other.
            let other_side = match finding {
                Finding::BetweenCpus(_)
                    if 2 * touched.len()
                        >= self.snapshot.shifts.cpus(|shift| shift.interval.is_some()).len() =>
                {
                    touched.clone()
                }
                Finding::Counter(CounterFinding {
                    kind: CounterTrouble::Stepped { episode, .. }, ..
                }) => episode.start.other_side().unwrap_or_default(),
                _ => CpuSet::default(),
            };
            require!(
                !finding.cpus().union(&other_side).intersection(&touched).is_empty(),
                "{} is named alone",
                finding.cpus()
            );
        }
        Ok(())
    }

    fn no_answer_contradicts_a_finding(&self) -> Outcome {
        let findings = &self.snapshot.findings;
        let has = |id| findings.iter().any(|finding| finding.id() == id);
        for answer in &self.snapshot.answers {
            let is_denied = match answer.question {
                Question::OneCpu => findings.iter().any(|finding| matches!(finding, Finding::Counter(_))),
                Question::AcrossCpus => findings
                    .iter()
                    .any(|finding| finding.is_about_counters() && finding.severity() == Severity::Fail),
                Question::OrderedClock => has(FindingId::ClockBackwards),
                Question::FastClock => has(FindingId::SlowClock),
                Question::TrueTime => has(FindingId::WrongRate) || has(FindingId::WrongTime),
            };
            let yes = answer.reply.yes();
            require!(
                if is_denied {
                    yes == Some(false)
                } else {
                    yes != Some(false) || self.snapshot.verdict != Verdict::Pass
                },
                "{answer:?}"
            );
        }
        Ok(())
    }

    /// A bound is proved for the moments at which it was measured. Where some shift moved by too little to be seen,
    /// bounds from different moments are combined as if it had not, and can be off by that little.
    fn slack_ticks(&self) -> f64 {
        let moves = self.scenario.faults.iter().any(|fault| match fault.kind {
            FaultKind::Offset(_) | FaultKind::Reset => fault.at > 0,
            FaultKind::Drift { .. } | FaultKind::Stuck | FaultKind::Glitch { .. } | FaultKind::Scaling(_) => {
                true
            }
            _ => false,
        });
        let round_trip = 2.0
            * (self.scenario.socket_latency as f64 * self.truth.ticks_per_nano()
                + self.scenario.step_ticks as f64);
        if moves { 2.0 * round_trip } else { 0.01 }
    }

    fn shift_intervals_hold(&self) -> Outcome {
        let (truth, reference, unpredictable) =
            (&self.truth, self.snapshot.shifts.reference, self.truth.unpredictable());
        let reference_rate = truth.range(0, self.end(), |time| truth.rate(reference, time));
        let rows = Shift::of(self.snapshot).per_cpu;
        for row in
            rows.iter().filter(|row| !unpredictable.contains(row.cpu) && !unpredictable.contains(reference))
        {
            let ticks = truth.range(0, self.end(), |time| truth.shift(row.cpu, reference, time));
            if let Some((low, high)) = row.low_ticks.zip(row.high_ticks) {
                require!(
                    overlaps(RealInterval { low: low as f64, high: high as f64 }, ticks, self.slack_ticks()),
                    "{row:?} lacks {ticks:?}"
                );
            }
            // Which second is meant is in doubt if the reference's own rate changed.
            let rate = reference_rate.low;
            if let Some((low, high)) =
                row.low_ns.zip(row.high_ns).filter(|_| rate > 0.0 && rate == reference_rate.high)
            {
                let nanos = RealInterval { low: ticks.low / rate, high: ticks.high / rate };
                require!(
                    overlaps(RealInterval { low, high }, nanos, self.slack_ticks() / rate),
                    "{row:?} lacks {nanos:?} ns"
                );
            }
        }
        Ok(())
    }

    fn the_worst_pair_holds(&self) -> Outcome {
        let Some(stated) = self.snapshot.worst_pair_ever.filter(|_| self.truth.unpredictable().is_empty())
        else {
            return Ok(());
        };
        for Observation { at, seen } in &self.observations {
            if let ObservationKind::Pair { burst, .. } = seen {
                let shift = self.truth.range(*at, at + burst.took, |time| {
                    self.truth.shift(burst.cpus.first, burst.cpus.second, time)
                });
                let least = shift.low.max(-shift.high);
                require!(
                    least <= stated as f64 + self.slack_ticks(),
                    "the worst pair is {stated}, but {:?} was {least} at {at}",
                    burst.cpus
                );
            }
        }
        Ok(())
    }

    fn sizes_of_faults_hold(&self) -> Outcome {
        let (truth, reference) = (&self.truth, self.snapshot.shifts.reference);
        for finding in self.snapshot.findings.iter().filter(|_| truth.unpredictable().is_empty()) {
            match finding {
                Finding::Counter(CounterFinding {
                    kind: CounterTrouble::Stepped { episode, .. }, ..
                }) => self.step_holds(episode)?,
                Finding::BetweenCpus(found) => {
                    let Disagreement::Drift { cpu, slopes, .. } = found.kind else { continue };
                    let Some(ppm) = self.snapshot.ppm_between(slopes).filter(|_| !found.is_unsettled) else {
                        continue;
                    };
                    // A step of about the floor can lie on one line with the samples around it.
                    if self.has_stepped(cpu) || self.has_stepped(reference) {
                        continue;
                    }
                    let true_ppm = truth.range(0, self.end(), |time| {
                        (truth.rate(cpu, time) / truth.rate(reference, time) - 1.0) * 1e6
                    });
                    let reference_rate = truth.range(0, self.end(), |time| truth.rate(reference, time));
                    let slack = self.slack_ticks() / truth.ticks_per_nano() / self.end() as f64 * 1e6;
                    require!(
                        reference_rate.low != reference_rate.high || overlaps(ppm, true_ppm, slack),
                        "CPU {cpu} drifts by {true_ppm:?}, not {ppm:?}"
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The step is the counter's gain on some other CPU, or on its own rate: before, after, or when it was healthy.
    fn step_holds(&self, episode: &Episode) -> Outcome {
        let (truth, step) = (&self.truth, episode.start.step);
        let stated =
            RealInterval { low: episode.start.bounds.low as f64, high: episode.start.bounds.high as f64 };
        let (after, by) = (step.after - WAKING, step.by + WAKING);
        let longest_burst = self.longest_burst() as f64;
        for cpu in episode.cpus.iter() {
            let gain_on = |other: &dyn Fn(Nanos) -> f64| {
                let error = truth.range(after, by, |time| truth.value(cpu, time) - other(time));
                let width = error.high - error.low;
                // A single fault in the window has its exact size. Several may have any size up to their whole range.
                let is_single =
                    self.scenario.faults.iter().filter(|fault| (after..=by).contains(&fault.at)).count() == 1;
                let exact = truth.value(cpu, by) - other(by) - (truth.value(cpu, after) - other(after));
                if is_single && truth.rate(cpu, after) == truth.rate(cpu, by) {
                    // The two readings lie somewhere in the bursts at the ends of the window, and a drift goes on meanwhile.
                    let drift_at =
                        |time| (truth.rate(cpu, time) - (other(time + 1_000) - other(time)) / 1e3).abs();
                    RealInterval::around(exact, (drift_at(after) + drift_at(by)) * longest_burst)
                } else {
                    RealInterval::around(0.0, width)
                }
            };
            let on_own_rate = [truth.rate(cpu, after), truth.rate(cpu, by), truth.ticks_per_nano()]
                .map(|rate| gain_on(&|time| rate * time as f64));
            let on_others = self
                .scenario
                .cpus
                .iter()
                .filter(|&other| other != cpu)
                .map(|other| gain_on(&|time| truth.value(other, time)));
            let holds = on_own_rate
                .into_iter()
                .chain(on_others)
                .any(|gain| overlaps(stated, gain, self.slack_ticks()));
            require!(holds, "CPU {cpu} gained {on_own_rate:?}, not {stated:?} from {after} to {by}");
        }
        Ok(())
    }

    /// After a pass, the frequency is the true one.
    fn the_frequency_holds(&self) -> Outcome {
        let is_stated =
            self.snapshot.verdict == Verdict::Pass && self.snapshot.settings.scope.covers(Scope::Calibration);
        let Some(found) = self
            .snapshot
            .calibration()
            .filter(|found| is_stated && !self.truth.unpredictable().contains(found.cpu))
        else {
            return Ok(());
        };
        let has_stepped = self.has_stepped(found.cpu);
        let true_hz = self.truth.range(0, self.end(), |time| self.truth.rate(found.cpu, time) * 1e9);
        // The error bar promises 95%. One that misses by this many times its width is wrong.
        let error = 10.0 * found.estimate.hz * found.estimate.error_ppb / 1e9;
        require!(
            has_stepped || overlaps(RealInterval::around(found.estimate.hz, error), true_hz, 0.0),
            "{:?} is not {true_hz:?}",
            found.estimate
        );
        Ok(())
    }

    /// A shift that outlasts the stated blind gap, and is over twice the stated floor, leaves no pass.
    fn a_lasting_shift_is_found(&self) -> Outcome {
        let (snapshot, cpus) = (self.snapshot, &self.scenario.cpus);
        let passes = snapshot.verdict <= Verdict::Warn && snapshot.settings.scope.covers(Scope::Shift);
        let Some((floor, blind)) =
            snapshot.shifts.floor.zip(snapshot.observed.longest_blind()).filter(|_| passes)
        else {
            return Ok(());
        };
        require!(
            snapshot.shifts.per_cpu.iter().all(|shift| shift.trend == ShiftTrend::Steady),
            "a pass with a moving shift"
        );
        for span in self.truth.corners(0, snapshot.now).windows(2).filter(|span| span[1] - span[0] > blind) {
            // Along a straight line, the largest shift that lasts so long is at one end of the span.
            for (from, to) in [(span[0], span[0] + blind), (span[1] - blind, span[1])] {
                for cpu in cpus.iter() {
                    let shift = self
                        .truth
                        .range(from, to, |time| self.truth.shift(cpu, snapshot.shifts.reference, time));
                    require!(
                        shift.low.max(-shift.high) <= 2.0 * floor as f64,
                        "CPU {cpu} was off by {shift:?} from {from} to {to}; the floor is {floor}"
                    );
                }
            }
        }
        Ok(())
    }
}
