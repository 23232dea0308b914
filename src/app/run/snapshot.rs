//! Everything that is known at one moment. Screens and reports show it and compute no results of their own.

use std::cmp::Reverse;

use super::evidence::Evidence;
use super::finding::Finding;
use super::measured::Measured;
use super::subjects::SubjectFinding;
use super::{answers, events, gaps, limits};
use crate::app::Scope;
use crate::app::base::id::{FindingId, Severity, Verdict};
use crate::app::calibration::findings::CalibratedFrequency;
use crate::app::diagnosis::findings::cpu_shift::CpuShift;
use crate::app::diagnosis::findings::cpu_shift::ShiftTrend;
use crate::app::diagnosis::findings::fault::CounterFinding;
use crate::app::diagnosis::findings::shifts::Shifts;
use crate::app::diagnosis::findings::system_clocks;
use crate::app::diagnosis::findings::whole_run::WholeRun;
use crate::app::true_time::findings::TrueTime;
use crate::app::{host, kernel_log};
use crate::counter::interval::RealInterval;

/// The figures, which it dereferences to, and the judgement of them. It is built once and never changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    measured: Measured,
    /// The latest, each by itself. Findings sum up those that are too many to list.
    pub counter_faults: Vec<CounterFinding>,
    /// The gravest severity among the findings.
    pub verdict: Verdict,
    /// Gravest first.
    pub findings: Vec<Finding>,
    pub answers: Vec<answers::Answer>,
    pub true_time: TrueTime,
    /// The result of the calibration that was asked for.
    pub frequency: Option<CalibratedFrequency>,
    /// The latest, oldest first.
    pub events: Vec<events::Event>,
    /// If not, the lack of findings says nothing.
    pub is_judged: bool,
}

impl Snapshot {
    pub fn of(evidence: &Evidence) -> Self {
        let circumstances = evidence.circumstances();
        let mut run = WholeRun::of(&evidence.measurements.ledger, &circumstances);
        let measured = Measured::of(evidence, &run);
        if let Some(limit) = measured.settings.limits.accept_shift {
            run.accept_shifts(|ticks| {
                measured.nanos_at_most(ticks).is_some_and(|nanos| nanos <= limit as f64)
            });
        }
        let mut findings: Vec<_> = run.faults.findings().into_iter().map(Finding::Counter).collect();
        {
            let of_counters = findings.iter().map(Finding::severity).max();
            findings.extend(
                system_clocks::find(
                    &evidence.measurements,
                    &measured,
                    of_counters,
                    run.diagnosis.longest_pause,
                    &evidence.witnesses.steering,
                )
                .into_iter()
                .map(Finding::SystemClock),
            );
            // Where the system clock is made from a faulty counter, what is timed by it on that CPU proves nothing more.
            let at_fault = run.faults.cpus_where(|_| measured.is_clock_made_from_counter());
            let only_follows = |found: &SubjectFinding| {
                [FindingId::ClockPathsDiffer, FindingId::TimerEarly].contains(&found.id())
                    && found.cpus().without(&at_fault).is_empty()
            };
            let of_subjects = measured.subject_findings(measured.settings.scope);
            findings.extend(of_subjects.filter(|found| !only_follows(found)).map(Finding::Subject));
            findings.extend(kernel_log::findings::find(&measured).into_iter().map(Finding::KernelLog));
            findings.extend(
                host::findings::find(&evidence.measurements, &measured).into_iter().map(Finding::Context),
            );
            findings.extend(limits::find(&measured).into_iter().map(Finding::Limit));
        }
        let has_failed = findings.iter().any(|finding| finding.severity() == Severity::Fail);
        findings.extend(gaps::find(evidence, &measured, has_failed).map(Finding::Gap));
        // A wrong rate must not count as a fail above, where it would hide that evidence about the CPUs is missing.
        let true_time = TrueTime::of(
            evidence,
            &measured,
            findings.iter().any(|found| {
                (found.is_about_counters() && found.id() != FindingId::CpuShift)
                    || found.id() == FindingId::ClockStuck
            }),
        );
        for found in &true_time.findings {
            // A measured rate takes the place of the log's.
            if found.id() == FindingId::WrongRate {
                findings.retain(|other| other.id() != FindingId::WrongRate);
            }
            findings.push(Finding::TrueTime(found.clone()));
        }
        let verdict_of = |findings: &[Finding]| {
            findings.iter().map(Finding::severity).max().map_or(Verdict::Pass, Severity::verdict)
        };
        findings.extend(gaps::unrecorded(evidence, verdict_of(&findings)).map(Finding::Gap));
        tiny_sort::stable::sort_by_key(&mut findings, |finding| (Reverse(finding.severity()), finding.id()));
        Self {
            verdict: verdict_of(&findings),
            answers: answers::all(&evidence.measurements, &measured, &findings, &true_time),
            events: events::all(&evidence.events, &run.faults.latest, &findings, &measured),
            frequency: CalibratedFrequency::of(&measured, &true_time),
            true_time,
            is_judged: true,
            findings,
            measured,
            counter_faults: run.faults.latest,
        }
    }

    /// The figures alone, without what follows from them and without the faults that were planted.
    pub fn without_judgement(&self) -> Self {
        let mut measured = self.measured.clone();
        measured.provenance.faults.clear();
        Self {
            measured,
            verdict: Verdict::Inconclusive,
            findings: Vec::new(),
            answers: Vec::new(),
            events: Vec::new(),
            true_time: TrueTime { witnesses: self.true_time.witnesses.clone(), ..TrueTime::default() },
            counter_faults: Vec::new(),
            is_judged: false,
            ..*self
        }
    }

    /// Whether more probing could change one of the gravest findings.
    pub fn is_worth_retrying(&self) -> bool {
        let findings = self.findings.iter();
        let findings = findings.filter(|finding| !matches!(finding, Finding::TrueTime(_)));
        let gravest = findings.clone().map(Finding::severity).max();
        // Only a check, and a limit on shifts, need to tell a shift from a drift.
        let needs_trend =
            self.settings.scope == Scope::Everything || self.settings.limits.accept_shift.is_some();
        let is_open =
            |fault: &CounterFinding| !fault.is_settled && (needs_trend || fault.id() != FindingId::CpuShift);
        self.counter_faults.iter().any(is_open)
            || findings.filter(|finding| Some(finding.severity()) == gravest).any(Finding::is_worth_retrying)
    }

    /// The result of a calibration against a witness.
    pub fn frequency_by_reference_witness(&self) -> Option<crate::app::true_time::findings::TrueFrequency> {
        self.settings.calibration_witness.and(self.true_time.frequency)
    }

    /// Bounds on how much faster than the reference a CPU runs, in ppm.
    pub fn drift_ppm(&self, shift: &CpuShift) -> Option<RealInterval> {
        self.ppm_between(match shift.trend {
            _ if shift.cpu == self.shifts.reference => RealInterval { low: 0.0, high: 0.0 },
            ShiftTrend::Drift { slowest, fastest } => RealInterval { low: slowest, high: fastest },
            _ => RealInterval::around(0.0, shift.drift_limit?),
        })
    }

    pub fn shifts_by(&self, method: crate::counter::methods::ShiftMethod) -> Option<&Shifts> {
        self.other_shifts.iter().chain([&self.shifts]).find(|shifts| shifts.method == method)
    }
}

impl std::ops::Deref for Snapshot {
    type Target = Measured;

    fn deref(&self) -> &Measured {
        &self.measured
    }
}
