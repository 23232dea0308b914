//! The one diagnosis: a pure function from the ledger to the faults of the counters. docs/methods.md states its model.

use std::collections::BTreeMap;

use super::blame::blame;
use super::comparison::{Comparison, Hints};
use super::fault::{Alternative, CounterFinding, Size, StepShape, Trouble, group_alike};
use super::fault_list::FaultList;
use super::own_course::{OwnChange, OwnCourse};
use super::{pauses, shift_changes};
use crate::app::base::collect::InsertAll;
use crate::app::diagnosis::evidence::meetings::{Meetings, ShiftSample};
use crate::app::diagnosis::evidence::order::Violation;
use crate::app::diagnosis::evidence::window::Window;
use crate::app::diagnosis::ledger::{ClockPause, Ledger};
use crate::app::diagnosis::tuning::{LEDGER_TIME, SETTLING_TIME};
use crate::counter::bounds::EvidenceThreshold;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::Interval;
use crate::counter::methods::ShiftMethod;
use crate::counter::rate::{ReferenceTolerance, TickRate};
use crate::counter::units::Nanos;

/// What the diagnosis needs to know of the run, beside the ledger.
#[derive(Clone, Debug)]
pub struct Circumstances {
    pub now: Nanos,
    pub tested: CpuSet,
    pub silent: CpuSet,
    pub nominal_hz: Option<f64>,
    pub method: ShiftMethod,
    pub min_loops: u64,
}

/// A fault that the recent readings show.
pub(super) struct Found {
    pub fault: CounterFinding,
    /// Once it is filed, each of these CPUs' courses goes on from the time given. `None` if it is not to be filed yet.
    pub moves: Option<Vec<(CpuId, Nanos)>>,
    /// The meetings that bound it.
    pub edges: Vec<(CpuId, Nanos)>,
}

pub struct Diagnosis<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) run: &'a Circumstances,
    pub own: BTreeMap<CpuId, OwnCourse>,
    pub hints: Hints,
    pub comparison: Comparison<'a>,
    pub longest_pause: Option<ClockPause>,
    pub(super) found: Vec<Found>,
}

fn went_back((worst, reads): (Violation, u64)) -> CounterFinding {
    CounterFinding::new(
        worst.from,
        Trouble::WentBack { worst, reads, latest_at: worst.at },
        Window::at(worst.at),
    )
}

fn cpu_of(fault: &CounterFinding) -> CpuId {
    fault.movers.first().expect("a fault has a CPU")
}

/// Whether another CPU kept with the system clock while this change was made.
fn is_alone_in(change: &OwnChange, own: &BTreeMap<CpuId, OwnCourse>, ledger: &Ledger) -> bool {
    own.iter()
        .any(|(&cpu, course)| course.was_steady_during(change, &ledger.counters[cpu].timed) == Some(true))
}

fn hints(ledger: &Ledger, run: &Circumstances, own: &BTreeMap<CpuId, OwnCourse>) -> Hints {
    let cpus_where = |test: &dyn Fn(&OwnCourse) -> bool| -> CpuSet {
        own.iter().filter(|(_, course)| test(course)).map(|(&cpu, _)| cpu).collect()
    };
    let filed = &ledger.filed.faults;
    let unfit = cpus_where(&|course| course.changes.iter().any(|change| change.fault.kind.is_unfit()));
    let size_of_glitches = |cpu| ledger.counters[cpu].glitch_size();
    let glitching = ledger.counters.cpus().filter(|cpu| size_of_glitches(cpu) > 0);
    let (unfit, glitch_size) = match run.tested.without(&glitching).is_empty() {
        true => (unfit, glitching.iter().map(size_of_glitches).max().unwrap_or(0)),
        false => (unfit.union(&glitching), 0),
    };
    let went_back = cpus_where(&|course| course.has_gone_back)
        .union(&filed.cpus_where(|fault| matches!(fault.kind, Trouble::WentBack { .. })));
    let displaced = filed.cpus_where(|fault| {
        fault.ended.is_none() && fault.alternative.is_none() && fault.movers.len() < run.tested.len()
    });
    let moved_alone =
        cpus_where(&|course| course.changes.iter().any(|change| is_alone_in(change, own, ledger)));
    // No time daemon corrects more than half of what a hypervisor's clock is allowed.
    let is_off_nominal = |course: &OwnCourse| {
        let rates = course.rate.zip(run.nominal_hz);
        rates.is_some_and(|((rate, _), hz)| {
            rate.differs_from(
                TickRate { value: hz / 1e9, error: 0.0 },
                ReferenceTolerance::HYPERVISOR.rate / 2.0,
            )
        })
    };
    Hints {
        unfit: unfit.union(&filed.cpus_where(|fault| fault.kind.is_unfit() && fault.alternative.is_none())),
        suspects: went_back.union(&displaced).union(&moved_alone),
        went_back,
        glitch_size,
        off_nominal: cpus_where(&is_off_nominal),
        silent: run.silent.clone(),
    }
}

impl<'a> Diagnosis<'a> {
    pub fn of(ledger: &'a Ledger, run: &'a Circumstances) -> Self {
        static NO_MEETINGS: std::sync::LazyLock<Meetings> = std::sync::LazyLock::new(Meetings::default);
        let own =
            ledger.counters.iter().map(|(cpu, counter)| (cpu, OwnCourse::of(cpu, counter))).insert_all();
        let hints = hints(ledger, run, &own);
        let threshold =
            EvidenceThreshold { step: ledger.counter_step().unwrap_or(1), min_loops: run.min_loops };
        let comparison = Comparison::of(
            ledger.meetings.get(&run.method).unwrap_or(&NO_MEETINGS),
            &run.tested,
            &hints,
            threshold,
        );
        let mut diagnosis =
            Self { ledger, run, own, hints, comparison, longest_pause: None, found: Vec::new() };
        let (by_themselves, pauses) = diagnosis.against_system_clock();
        let all_pauses =
            ledger.filed.longest_pause.into_iter().chain(pauses::seen_by_bursts(ledger)).chain(pauses);
        diagnosis.longest_pause = all_pauses.max_by(|a, b| a.least_nanos.total_cmp(&b.least_nanos));
        // Comparing CPUs is the more exact, so its account of a fault comes first. A shift is what no move explains.
        diagnosis.found = diagnosis.between_cpus().into_iter().chain(by_themselves).collect();
        tiny_sort::stable::sort_by_key(&mut diagnosis.found, |found| {
            matches!(found.fault.kind, Trouble::Shift { .. })
        });
        let open: Vec<_> = diagnosis
            .found
            .iter()
            .filter(|found| !found.fault.is_settled)
            .map(|found| found.fault.when)
            .collect();
        for Found { fault, .. } in &mut diagnosis.found {
            // What began at the same time may yet turn out to be part of it.
            fault.is_settled &= matches!(fault.kind, Trouble::Shift { .. })
                || !open.iter().any(|when| when.overlaps(fault.when) && when.after > 0);
            let may_become_certain = fault.alternative == Some(Alternative::SystemClock)
                || (fault.alternative.is_some() && run.tested.len() > 2);
            let age = run.now - fault.when.by;
            fault.is_settled =
                age >= LEDGER_TIME || (fault.is_settled && !(may_become_certain && age < LEDGER_TIME / 4));
        }
        diagnosis
    }

    /// The read that went back on a step's CPU at its time, by most of its size.
    fn backward_read_in(&self, fault: &CounterFinding) -> Option<Violation> {
        let (cpu, size) = (cpu_of(fault), fault.kind.amount());
        let mut reads = self.backward_reads_of(cpu).map(|(worst, _)| worst);
        reads.find(|read| {
            // It went back since the read before, which lies within the step's time only if that began earlier.
            let is_timely = (fault.when.after < read.at || fault.when.after == 0) && read.at <= fault.when.by;
            is_timely && (0.5..1.1).contains(&(-read.size() as f64 / size))
        })
    }

    fn backward_reads_of(&self, cpu: CpuId) -> impl Iterator<Item = (Violation, u64)> {
        let all = self.ledger.counters.get(cpu).into_iter().flat_map(|counter| &counter.backward);
        all.map(move |(at, reads)| {
            (
                Violation {
                    at: *at,
                    from: cpu,
                    to: cpu,
                    earlier: reads.closest.earlier,
                    later: reads.closest.later,
                },
                reads.violations.into(),
            )
        })
    }

    fn with_shape(&self, mut fault: CounterFinding) -> CounterFinding {
        let read = self.backward_read_in(&fault);
        if let (Trouble::Step { shape, .. }, Some(read)) = (&mut fault.kind, read) {
            *shape = if read.later < read.earlier / 100 { StepShape::Restart } else { StepShape::Sudden };
        }
        fault
    }

    /// What comparing a CPU with others has shown, as its own counter shows it.
    fn by_itself(&self, fault: &CounterFinding) -> Option<(Trouble, Window)> {
        let is_the_same = |own: &CounterFinding| match (fault.kind, own.kind) {
            (Trouble::Step { .. }, Trouble::Step { .. })
            | (Trouble::Drift(_), Trouble::RateChange { .. }) => {
                fault.when.overlaps(own.when)
                    && (0.5..2.0).contains(&(own.kind.amount() / fault.kind.amount()))
            }
            // Too early in a run for the old rate to be confirmed, a new one shows as a gradual step.
            (Trouble::Drift(_), Trouble::Step { shape: StepShape::Gradual, .. }) => {
                let at_most = -2.0 * fault.kind.amount() * own.when.by as f64;
                fault.when.overlaps(own.when) && (0.0..1.0).contains(&(own.kind.amount() / at_most))
            }
            _ => false,
        };
        let mut changes = self.own.get(&cpu_of(fault)).into_iter().flat_map(|course| &course.changes);
        let against_clock =
            changes.find(|change| is_the_same(&change.fault) && is_alone_in(change, &self.own, self.ledger));
        against_clock
            .map(|change| (change.fault.kind, change.fault.when))
            .or_else(|| Some((self.step_behind(&self.backward_read_in(fault)?, fault)?, fault.when)))
    }

    /// A read that went back falls short of its step by what the counter counted since the read before.
    fn step_behind(&self, read: &Violation, step: &CounterFinding) -> Option<Trouble> {
        let Trouble::Step { shape, .. } = step.kind else { return None };
        let fastest =
            self.own.values().filter_map(|course| Some(course.rate?.0.bounds().high)).reduce(f64::max)?;
        let counted = (2.0 * fastest * step.when.length() as f64) as i64;
        Some(Trouble::Step {
            size: Size::of(Interval { low: -read.size().saturating_add(counted), high: -read.size() }),
            shape,
        })
    }

    fn between_cpus(&self) -> Vec<Found> {
        let mut changes =
            shift_changes::of_all(self.comparison.outsiders.iter().map(|(&cpu, course)| (cpu, course)));
        // Among readings that may all be wrong, a rate that follows the load would pass for a drift.
        changes.retain(|change| {
            !(self.comparison.has_glitches && matches!(change.fault.kind, Trouble::Drift(_)))
        });
        changes.iter_mut().for_each(|change| change.fault = self.with_shape(change.fault.clone()));
        let found = |(fault, members): super::blame::Group| {
            // If it is in doubt, the partner may later be the one outside the majority.
            let ends = |cpu, edge: &ShiftSample| [cpu, edge.partner].map(|cpu| (cpu, edge.at));
            let edges = members
                .iter()
                .flat_map(|change| change.edges.iter().map(|edge| ends(cpu_of(&change.fault), edge)));
            Found {
                moves: members
                    .iter()
                    .map(|change| Some((cpu_of(&change.fault), change.goes_on_from?)))
                    .collect(),
                edges: edges
                    .flat_map(|ends| ends.into_iter().take(1 + usize::from(fault.alternative.is_some())))
                    .collect(),
                fault,
            }
        };
        blame(changes, &self.comparison, |fault| self.by_itself(fault)).into_iter().map(found).collect()
    }

    /// The changes beyond the system clock's tolerance, apart from those that were pauses of that clock.
    fn against_system_clock(&self) -> (Vec<Found>, Vec<ClockPause>) {
        let is_news = |change: &&OwnChange| {
            change.is_significant
                && (change.fault.kind.is_unfit() || change.fault.when.after >= self.ledger.filed.until)
        };
        let changes: Vec<_> = self.own.values().flat_map(|course| &course.changes).filter(is_news).collect();
        let (mut found, mut pauses) = (Vec::new(), Vec::new());
        for (mut fault, members) in group_alike(changes, |change| &change.fault) {
            // Unless its shift against the others shows the step too, it may be the system clock that moved.
            let has_parted = |change: &&OwnChange| {
                let course = self.comparison.outsiders.get(&cpu_of(&change.fault));
                is_alone_in(change, &self.own, self.ledger)
                    && course.is_some_and(|course| course.bears_out(&change.fault))
            };
            let by_read =
                |change: &&OwnChange| self.step_behind(&self.backward_read_in(&change.fault)?, &fault);
            let went_back = members.iter().map(by_read).reduce(Option::and).flatten();
            if let (Some(Trouble::Step { size: by_read, .. }), Trouble::Step { size, shape }) =
                (went_back, &mut fault.kind)
            {
                // That it went back is certain. How far is by a clock that may have paused meanwhile.
                size.bounds = size.bounds.hull(by_read.bounds);
                if let Trouble::Step { shape: by_read, .. } = self.with_shape(members[0].fault.clone()).kind {
                    *shape = by_read;
                }
            } else if !fault.kind.is_unfit() && !members.iter().all(has_parted) {
                fault.alternative = Some(Alternative::SystemClock);
            }
            fault.is_settled = fault.kind.is_unfit() || self.run.now - fault.when.by >= SETTLING_TIME;
            match pauses::behind(&fault, &self.own[&cpu_of(&fault)], self.ledger) {
                Some(pause) => pauses.push(pause),
                None => found.push(Found { fault, moves: Some(Vec::new()), edges: Vec::new() }),
            }
        }
        (found, pauses)
    }

    /// All the faults of the run.
    pub fn faults(&self) -> FaultList {
        let explained = self.explained(self.found.iter(), Nanos::MAX);
        self.with_unexplained(explained.clone(), &explained, Nanos::MAX)
    }

    /// The filed faults with `found`, and with each CPU's own reads before `cut` that went back.
    pub(super) fn explained<'b>(&self, found: impl Iterator<Item = &'b Found>, cut: Nanos) -> FaultList {
        let mut list = self.ledger.filed.faults.clone();
        for Found { fault, .. } in found {
            match fault.kind {
                Trouble::Shift { .. } => list.add_shift(fault.clone(), self.comparison.reference),
                _ => list.add(fault.clone()),
            }
        }
        for cpu in self.ledger.counters.cpus().iter() {
            self.backward_reads_of(cpu)
                .filter(|(read, _)| read.at < cut)
                .for_each(|reads| list.add(went_back(reads)));
        }
        list
    }

    /// Time that went back between CPUs is a fail, whether or not anything explains it. This adds to `list` each such
    /// read before `cut` that `known` does not.
    pub(super) fn with_unexplained(&self, mut list: FaultList, known: &FaultList, cut: Nanos) -> FaultList {
        let named = known.cpus_where(|_| true);
        let with = |partner: CpuId, fault| CounterFinding {
            alternative: Some(Alternative::Partners(vec![partner].into())),
            ..fault
        };
        for &read in self.ledger.misreads.iter().filter(|read| read.at < cut) {
            let explains = |fault: &CounterFinding| {
                let is_timely = matches!(fault.kind, Trouble::WentBack { .. })
                    || fault.extent().overlaps(Window::at(read.at));
                is_timely && [read.from, read.to].iter().any(|&cpu| fault.movers.contains(cpu))
            };
            if !known.iter().any(explains) {
                list.add(with(read.to, went_back((read, 1))));
            }
        }
        let meetings = self.comparison.meetings;
        let unexplained =
            self.comparison.outsiders.keys().filter(|&&cpu| !named.contains(cpu)).filter_map(|&cpu| {
                let (track, is_unexplained) = (meetings.tracks.get(cpu)?, |sample: &&ShiftSample| {
                    sample.went_back() && sample.at < cut && !named.contains(sample.partner)
                });
                let sample = *track.older().iter().chain(&track.recent).find(is_unexplained)?;
                Some(with(
                    sample.partner,
                    CounterFinding::new(
                        cpu,
                        Trouble::Shift { size: Size::of(sample.shift) },
                        Window { after: 0, by: sample.at },
                    ),
                ))
            });
        group_alike(unexplained.collect(), |fault| fault).into_iter().for_each(|(fault, _)| list.add(fault));
        list
    }

    /// The most that two CPUs can have differed while they were watched, if any has been outside the majority.
    pub fn widest_shift(&self, faults: &FaultList) -> i64 {
        let members =
            self.comparison.majority.iter().filter_map(|cpu| self.comparison.bounds.as_ref()?.interval(cpu));
        let moving = self.comparison.outsiders.values().filter(|course| {
            course.pieces.iter().any(|piece| course.pieces.len() > 1 || piece.level().is_none())
        });
        let ends = |course: &super::comparison::Course| -> Vec<Interval> {
            let of_piece = |piece: &super::pieces::Piece| {
                piece.level().unwrap_or_else(|| {
                    course.samples[piece.samples.start]
                        .shift
                        .hull(course.samples[piece.samples.end - 1].shift)
                })
            };
            course.pieces.iter().map(of_piece).collect()
        };
        let extent = moving
            .flat_map(ends)
            .reduce(Interval::hull)
            .map(|extent| members.fold(extent, Interval::hull).width());
        let own_steps = faults.iter().filter_map(|fault| match fault.kind {
            Trouble::Step { size, .. } if fault.movers.len() < self.run.tested.len() => {
                Some(size.narrowest().largest_size())
            }
            _ => None,
        });
        extent.into_iter().chain(own_steps).fold(self.ledger.filed.widest_shift, i64::max)
    }
}
