//! What was seen, for each CPU and over time, in bounded memory. The diagnosis draws the conclusions.
//!
//! Nothing here reads a clock or a file, so a replay gives the same answer as the run did.

use std::collections::VecDeque;
use std::sync::Arc;

use super::attendance::Attendance;
use super::event_log::{EVENTS_KEPT, EventKind, EventLog, Sleep};
use super::measurements::{BeforeSleep, ClocksourceChange, Measurements, Suspends};
use super::observation::{Observation, ObservationKind};
use super::recording::dropped::{DropCause, DroppedStretch};
use super::settings::{Incompleteness, Provenance, Settings};
use super::subjects::SubjectEvidence;
use crate::app::base::history;
use crate::app::base::id::Verdict;
use crate::app::base::time_reader::TimeReader;
use crate::app::calibration::evidence::{CalibrationKey, Calibrator};
use crate::app::diagnosis::evidence::own_counter::OwnCounter;
use crate::app::diagnosis::findings::diagnosis::{Circumstances, Diagnosis};
use crate::app::diagnosis::findings::filing::Filing;
use crate::app::diagnosis::findings::own_course::{OwnChange, OwnCourse};
use crate::app::diagnosis::findings::pauses;
use crate::app::diagnosis::ledger::Ledger;
use crate::app::diagnosis::observation::ClockSample;
use crate::app::host::evidence::Host;
use crate::app::host::observation::Coverage;
use crate::app::true_time;
use crate::app::watch::evidence::DriftTracker;
use crate::counter::calibration::FIT_SLOT;
use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::methods::{CalibrationMethod, ShiftMethod};
use crate::counter::observation::{CrossTimestamp, LocalBurst, PairBurst};
use crate::counter::readings::BurstReadings;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::Nanos;

#[derive(Clone, Debug)]
pub struct Evidence {
    pub settings: Settings,
    pub provenance: Provenance,
    pub host: Host,
    pub coverage: Coverage,
    /// Why the counter cannot be read.
    pub unavailable: Option<String>,
    pub incomplete: Vec<Incompleteness>,
    /// The verdict of the run that is being replayed, where its recording states it.
    pub recorded_verdict: Verdict,
    /// The time of the latest observation.
    pub now: Nanos,
    pub events: EventLog,
    pub sleeps: VecDeque<Sleep>,
    pub measurements: Measurements,
    /// Whether nothing has been observed since a stretch that the recording lacks.
    is_after_dropped: bool,
    pub witnesses: true_time::evidence::Witnesses,
    pub subjects: SubjectEvidence,
}

impl Evidence {
    pub fn new(settings: Settings, provenance: Provenance) -> Self {
        let (host, coverage, incomplete, events, measurements) = Default::default();
        Self {
            settings,
            provenance,
            host,
            coverage,
            unavailable: None,
            incomplete,
            recorded_verdict: Verdict::Pass,
            now: 0,
            events,
            sleeps: VecDeque::new(),
            measurements,
            is_after_dropped: false,
            witnesses: Default::default(),
            subjects: Default::default(),
        }
    }

    pub fn observe(&mut self, observation: &Observation) {
        // It was not observed, so the evidence is no older for it.
        if let ObservationKind::RunVerdict(verdict) = observation.seen {
            self.recorded_verdict = verdict;
            return;
        }
        let at = observation.at;
        // Between two probes, so that all the readings of each are filed together.
        if at > self.now
            && let Some(cut) = self.measurements.ledger.due_cut(self.now)
        {
            self.file_before(cut);
        }
        if !(self.is_after_dropped && matches!(observation.seen, ObservationKind::Dropped(_))) {
            self.now = self.now.max(at);
        }
        if !matches!(observation.seen, ObservationKind::Incomplete(_)) {
            // The run has gone on after all.
            self.incomplete.retain(|reason| !matches!(reason, Incompleteness::Interrupted { .. }));
        }
        if !matches!(observation.seen, ObservationKind::Dropped(_) | ObservationKind::Incomplete(_))
            && std::mem::take(&mut self.is_after_dropped)
        {
            self.go_on_after_dropped();
        }
        self.witnesses.observe(observation);
        self.subjects.observe(observation);
        let measurements = &mut self.measurements;
        match &observation.seen {
            // The stall probe does not look for a jump that is undone within its window. So that window counts as watched
            // only in a run that is about stalls.
            ObservationKind::Stalls(window) if self.settings.scope == super::settings::Scope::Stalls => {
                if let Some(attendance) = measurements.attendance.get_mut(window.cpu) {
                    attendance.add_window(at, window);
                }
            }
            ObservationKind::Host(facts) => self.host = Host::new((**facts).clone()),
            ObservationKind::Coverage(coverage) => self.cover(coverage),
            ObservationKind::Clocksource(clocksource) => self.change_clocksource(clocksource),
            ObservationKind::Faults(faults) => {
                self.provenance.faults.clone_from(faults);
                self.start_afresh(EventKind::FaultsPlanted(faults.clone()));
            }
            ObservationKind::Reset => self.start_afresh(EventKind::Reset),
            ObservationKind::Incomplete(reason) => {
                // One of each kind, so that no file can make the list grow without end.
                self.incomplete
                    .retain(|earlier| std::mem::discriminant(earlier) != std::mem::discriminant(reason));
                self.incomplete.push(reason.clone());
            }
            ObservationKind::Dropped(stretch) => self.note_dropped(*stretch),
            ObservationKind::CounterUnavailable(reason) => self.unavailable = Some(reason.clone()),
            ObservationKind::Resumed { slept } => self.resume(*slept),
            ObservationKind::Pair { method, burst } => self.add_pair(at, *method, burst),
            ObservationKind::Ordering { reader, burst } => {
                measurements.reader_orders.entry(*reader).or_default().add_burst(at, burst);
                if let Some(nanos) = measurements.clocks.add_between_cpus(at, *reader, burst) {
                    self.events.add(
                        at,
                        EventKind::ClockWentBack {
                            reader: *reader,
                            cpus: burst.cpus.both().into_iter().collect(),
                            nanos,
                        },
                    );
                }
            }
            ObservationKind::Gaps(gaps) => {
                let gaps = Arc::new(gaps.clone());
                measurements.distributions.extend(gaps.cpus.both().map(|cpu| (cpu, gaps.clone())))
            }
            ObservationKind::Unanswered(cpus) => {
                let silent = measurements.attendance.iter_mut().filter(|(cpu, _)| cpus.contains(*cpu));
                silent.for_each(|(_, attendance)| {
                    attendance.bursts_missed = attendance.bursts_missed.saturating_add(1)
                });
            }
            ObservationKind::ReaderUnavailable { reader, error } => {
                measurements.costs.note_unavailable(*reader, error)
            }
            ObservationKind::Local(burst) => self.add_local(at, burst),
            ObservationKind::Backward { cpu, reads } => {
                measurements.follow_readings(
                    at,
                    *cpu,
                    BurstReadings { opening: reads.closest.earlier, closing: reads.closest.later },
                );
                measurements.add_own_reads(at, *cpu, reads);
                if let Some(attendance) = measurements.attendance.get_mut(*cpu) {
                    attendance.add(at, at, 0);
                }
            }
            ObservationKind::CrossTimestamps { method, cpu, reference, timestamps } => self.add_timestamps(
                at,
                CalibrationKey { method: *method, reference: *reference },
                *cpu,
                timestamps,
            ),
            ObservationKind::Clocks(sample) => self.add_clocks(at, sample),
            ObservationKind::Costs(samples) => {
                for sample in samples {
                    measurements.costs.add(sample);
                    measurements.clocks.add_on_one_cpu(at, sample.reader, &sample.values);
                }
            }
            ObservationKind::CrowdedCosts(costs) => {
                costs.iter().for_each(|&(reader, nanos)| measurements.costs.add_crowded(reader, nanos))
            }
            // The witnesses and the subjects have taken the rest.
            _ => {}
        }
    }

    /// The run has lasted until `time`, with nothing more observed.
    pub fn wait_until(&mut self, time: Nanos) {
        self.now = self.now.max(time);
        self.subjects.wait_until(self.now);
    }

    fn note_dropped(&mut self, stretch: DroppedStretch) {
        let listed = self.incomplete.iter_mut().find_map(|reason| match reason {
            Incompleteness::Dropped(earlier) => Some(earlier),
            _ => None,
        });
        match listed {
            Some(earlier) => stretch.add_to(earlier),
            None => self.incomplete.push(Incompleteness::Dropped(vec![stretch])),
        }
        self.measurements
            .attendance
            .values_mut()
            .for_each(|attendance| attendance.excuse_until(stretch.until));
        self.is_after_dropped = true;
    }

    /// What happened in a stretch that a recording lacks is unknown, so no line is continued across it.
    fn go_on_after_dropped(&mut self) {
        let measurements = &mut self.measurements;
        measurements.ledger.counters.values_mut().for_each(OwnCounter::end_line);
        // The run itself saw no step in a quiet stretch, so a calibration holds across it.
        if Incompleteness::dropped(&self.incomplete).last().is_some_and(|last| last.cause != DropCause::Quiet)
        {
            measurements.calibrators.clear();
        }
        measurements.clocks.forget_samples();
        (measurements.drift_tracker, measurements.suspends.pending) = (None, None);
    }

    fn start_afresh(&mut self, event: EventKind) {
        self.measurements = Measurements { since: self.now, ..Measurements::default() };
        self.measurements.attendance.set_cpus(&self.coverage.tested, || Attendance::joining_at(self.now));
        self.events.add(self.now, event);
    }

    fn cover(&mut self, coverage: &Coverage) {
        let before = std::mem::replace(&mut self.coverage, coverage.clone()).tested;
        let (gone, come) = (before.without(&coverage.tested), coverage.tested.without(&before));
        let measurements = &mut self.measurements;
        measurements.attendance.set_cpus(&coverage.tested, || Attendance::joining_at(self.now));
        if before.is_empty() {
            return;
        }
        let counters = measurements.ledger.counters.iter_mut();
        counters.filter(|(cpu, _)| gone.contains(*cpu)).for_each(|(_, counter)| counter.end_line());
        measurements.cpus_gone = measurements.cpus_gone.union(&gone);
        measurements.cpus_come = measurements.cpus_come.union(&come);
        if !gone.is_empty() {
            self.events.add(self.now, EventKind::CpusLeft(gone));
        }
        if !come.is_empty() {
            self.events.add(self.now, EventKind::CpusJoined(come));
        }
    }

    fn change_clocksource(&mut self, to: &Clocksource) {
        let Some(from) = self.host.facts.clocksource.replace(to.clone()).filter(|from| from != to) else {
            return;
        };
        self.events.add(self.now, EventKind::ClocksourceChanged { from: from.clone(), to: to.clone() });
        let first = self.measurements.clocksource_change.take().map_or(from, |change| change.first);
        self.measurements.clocksource_change = Some(ClocksourceChange { first, at: self.now });
        let costs = std::mem::take(&mut self.measurements.costs).view(None).into_iter();
        self.measurements.earlier_read_cost = costs
            .filter(|cost| cost.reader == TimeReader::MONOTONIC)
            .chain(self.measurements.earlier_read_cost.take())
            .max_by(|a, b| a.lower_quartile.total_cmp(&b.lower_quartile));
        self.measurements.end_lines();
    }

    fn resume(&mut self, slept: Nanos) {
        self.events.add(self.now, EventKind::Resumed { slept });
        let total = self.sleeps.back().map_or(slept, |earlier| earlier.total.saturating_add(slept));
        history::push_latest(&mut self.sleeps, EVENTS_KEPT, Sleep { at: self.now, total });
        self.file_before(Nanos::MAX);
        let measurements = &mut self.measurements;
        let before_sleep = |(cpu, counter): (CpuId, &OwnCounter)| {
            Some(BeforeSleep { slept, cpu, timestamp: counter.last_timestamp? })
        };
        let Suspends { count, total, .. } = measurements.suspends;
        let pending = measurements.ledger.counters.iter().find_map(before_sleep);
        measurements.suspends =
            Suspends { count: count + 1, total: total.saturating_add(slept), pending, counter: None };
        measurements.ledger.counters.values_mut().for_each(|counter| counter.readings.excuse_next());
        measurements.end_lines();
        measurements.clocks.note_sleep(slept);
        measurements.drift_tracker = None;
        // Firmware may leave other shifts after a resume, so old bounds vouch for nothing, and a new shift is no step.
        measurements.ledger.meetings.clear();
    }

    pub fn circumstances(&self) -> Circumstances {
        let silent =
            self.measurements.attendance.iter().filter(|(_, attendance)| attendance.has_fallen_silent());
        Circumstances {
            now: self.now,
            tested: self.coverage.tested.clone(),
            silent: silent.map(|(cpu, _)| cpu).collect(),
            nominal_hz: self.host.facts.claimed_hz.first().map(|&(_, hz)| hz),
            method: self.settings.shift_method,
            min_loops: self.settings.min_loops,
        }
    }

    fn file_before(&mut self, cut: Nanos) {
        let filing = Filing::of(&Diagnosis::of(&self.measurements.ledger, &self.circumstances()), cut);
        filing.apply_to(&mut self.measurements.ledger);
    }

    fn add_pair(&mut self, at: Nanos, method: ShiftMethod, burst: &PairBurst) {
        let measurements = &mut self.measurements;
        measurements.order.add_burst(at, burst);
        let (there, back) = (burst.there.closest, burst.back.closest);
        for (cpu, sent, received) in
            [(burst.cpus.first, there.earlier, back.later), (burst.cpus.second, back.earlier, there.later)]
        {
            if let Some(attendance) = measurements.attendance.get_mut(cpu) {
                attendance.add_pair(at, burst);
            }
            if burst.has_reads_both_ways() {
                measurements.follow_readings(at, cpu, BurstReadings::from_unordered(sent, received));
            }
        }
        measurements.ledger.add_pair(at, burst, method, self.settings.shift_method);
    }

    fn add_local(&mut self, at: Nanos, burst: &LocalBurst) {
        let (measurements, cpu) = (&mut self.measurements, burst.cpu);
        if let Some(attendance) = measurements.attendance.get_mut(cpu) {
            attendance.add_local(at, burst);
        }
        measurements.follow_readings(
            at,
            cpu,
            BurstReadings { opening: burst.start.ticks, closing: burst.end.ticks },
        );
        measurements.add_own_reads(at, cpu, &burst.reads);
        let course = |ledger: &Ledger| OwnCourse::of(cpu, &ledger.counters[cpu]);
        if let Some(before) = measurements.suspends.pending.take_if(|before| before.cpu == cpu) {
            let rate = course(&measurements.ledger).rate.map(|(rate, _)| rate.value);
            measurements.suspends.counter = before.what_the_counter_did(&burst.start, rate);
        }
        // A change of clocksource is told just before the bursts that it may lie within.
        let may_hold_a_change =
            measurements.clocksource_change.as_ref().is_some_and(|change| change.at == at);
        let reference = if may_hold_a_change { None } else { self.host.reference_tolerance() };
        measurements.ledger.add_local(at, burst, reference);
        if measurements.calibrators.values().any(|calibrator| calibrator.cpu == cpu) {
            // A calibration cannot go on through a change.
            let is_within = |change: &OwnChange| {
                change.fault.when.by > measurements.calibrated_since && !change.fault.kind.is_unfit()
            };
            if burst.reference_stood_still && reference.is_some()
                || course(&measurements.ledger).changes.iter().any(is_within)
            {
                measurements.calibrators.clear();
                measurements.drift_tracker.iter_mut().for_each(DriftTracker::project_afresh);
            }
        }
    }

    fn add_timestamps(&mut self, at: Nanos, key: CalibrationKey, cpu: CpuId, timestamps: &[CrossTimestamp]) {
        let (Some(first), Some(last)) = (timestamps.first(), timestamps.last()) else { return };
        let measurements = &mut self.measurements;
        measurements.follow_readings(at, cpu, BurstReadings::from_timestamps(first, last));
        let watched = (last.nanos_since(first) as Nanos).clamp(0, timestamps.len() as Nanos * FIT_SLOT);
        if let Some(attendance) = measurements.attendance.get_mut(cpu) {
            attendance.add(at, at, watched);
        }
        // Another CPU's counter may be shifted, so its timestamps cannot continue the line.
        measurements.calibrators.retain(|_, calibrator| calibrator.cpu == cpu);
        if measurements.calibrators.is_empty() {
            measurements.calibrated_since = at;
        }
        measurements.calibrators.entry(key).or_insert_with(|| Calibrator::new(key, cpu)).add(timestamps);
    }

    fn add_clocks(&mut self, at: Nanos, sample: &ClockSample) {
        // Recordings of the first release have no date but this.
        self.provenance.started_at.get_or_insert(sample.realtime.saturating_sub(at));
        let resolution = self.host.facts.reference_step.unwrap_or(1) as f64;
        let Measurements { clocks, ledger, .. } = &mut self.measurements;
        let jumps = clocks.add(at, *sample, resolution, |when, nanos| {
            ledger.wall_steps.push((when, nanos));
            pauses::may_explain_wall_step(ledger, when, nanos)
        });
        if let Some(nanos) = jumps.monotonic_back {
            let reader = TimeReader::MONOTONIC;
            self.events.add(at, EventKind::ClockWentBack { reader, cpus: CpuSet::default(), nanos });
        }
        if let Some(nanos) = jumps.wall {
            self.events.add(at, EventKind::WallStep { nanos });
        }
        let measurements = &mut self.measurements;
        let Some(calibrator) = measurements
            .calibrators
            .get(&CalibrationKey { method: CalibrationMethod::Fit, reference: SystemClock::MonotonicRaw })
        else {
            return;
        };
        let Some(timestamp) =
            measurements.ledger.counters.get(calibrator.cpu).and_then(|counter| counter.last_timestamp)
        else {
            return;
        };
        if measurements.drift_tracker.is_none() {
            measurements.drift_tracker =
                calibrator.estimate().map(|estimate| DriftTracker::new(estimate, timestamp, *sample));
        }
        measurements.drift_tracker.iter_mut().for_each(|tracker| tracker.add(at, &timestamp, sample));
    }
}
