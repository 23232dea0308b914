//! The one diagnosis: a pure function from the ledger to the faults of the counters. docs/methods.md states its model.

use super::blame::{Group, blame};
use super::comparison::{Comparison, Course, Hints};
use super::fault::{Alternative, CounterFinding, Size, StepShape, Trouble, group_alike};
use super::fault_list::FaultList;
use super::own_course::{OwnChange, OwnCourse};
use super::pauses;
use super::pieces::Piece;
use super::shift_changes::{self, ShiftChange};
use crate::app::diagnosis::evidence::meetings::{Meetings, ShiftSample, Violations};
use crate::app::diagnosis::evidence::order::Violation;
use crate::app::diagnosis::evidence::window::Window;
use crate::app::diagnosis::ledger::{ClockPause, Ledger};
use crate::app::diagnosis::tuning::{CONFIRMATIONS, LEDGER_TIME, MARGIN, SETTLING_TIME, SLACK, is_roughly};
use crate::counter::bounds::EvidenceThreshold;
use crate::counter::cpu_map::CpuMap;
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
    pub own: CpuMap<OwnCourse>,
    pub hints: Hints,
    pub comparison: Comparison<'a>,
    pub longest_pause: Option<ClockPause>,
    pub(super) found: Vec<Found>,
}

fn went_back((worst, reads): (Violation, u64)) -> CounterFinding {
    let kind = Trouble::WentBack { worst, reads, latest_at: worst.at };
    CounterFinding::new(worst.from, kind, Window::at(worst.at)).or_partner(worst.to)
}

fn shape_of(read: Violation) -> StepShape {
    if read.later < read.earlier / MARGIN.powi(2) as u64 { StepShape::Restart } else { StepShape::Sudden }
}

fn cpu_of(fault: &CounterFinding) -> CpuId {
    fault.movers.first().expect("a fault has a CPU")
}

/// Whether another CPU kept with the system clock while this change was made.
fn is_alone_in(change: &OwnChange, own: &CpuMap<OwnCourse>, ledger: &Ledger) -> bool {
    own.iter().any(|(cpu, course)| course.was_steady_during(change, &ledger.counters[cpu]))
}

fn hints(ledger: &Ledger, run: &Circumstances, own: &CpuMap<OwnCourse>) -> Hints {
    let cpus_where = |test: &dyn Fn(&OwnCourse) -> bool| own.cpus().filter(|cpu| test(&own[cpu]));
    let filed = &ledger.filed.faults;
    let unfit = cpus_where(&|course| course.changes.iter().any(|change| change.fault.kind.is_unfit()));
    let size_of_glitches = |cpu| ledger.counters[cpu].glitch_size();
    let glitching = ledger.counters.cpus().filter(|cpu| size_of_glitches(cpu) > 0);
    let (unfit, glitch_size) = match run.tested.without(&glitching).is_empty() {
        true => (unfit, glitching.iter().map(size_of_glitches).max().unwrap_or(0)),
        false => (unfit.union(&glitching), 0),
    };
    let went_back = ledger
        .lately_gone_back()
        .union(&filed.cpus_where(|fault| matches!(fault.kind, Trouble::WentBack { .. })));
    let displaced = filed.cpus_where(|fault| {
        fault.ended.is_none() && fault.alternative.is_none() && fault.movers.len() < run.tested.len()
    });
    let moved_alone =
        cpus_where(&|course| course.changes.iter().any(|change| is_alone_in(change, own, ledger)));
    // No time daemon corrects more than half of what a hypervisor's clock is allowed.
    let nominal = run.nominal_hz.map(|hz| TickRate { value: hz / 1e9, error: 0.0 });
    let tolerance = ReferenceTolerance::HYPERVISOR.rate / 2.0;
    let is_off = |((own, _), nominal): ((TickRate, _), _)| own.differs_from(nominal, tolerance);
    Hints {
        unfit: unfit.union(&filed.cpus_where(|fault| fault.kind.is_unfit() && fault.alternative.is_none())),
        suspects: went_back.union(&displaced).union(&moved_alone),
        went_back,
        glitch_size,
        off_nominal: cpus_where(&|course| course.rate.zip(nominal).is_some_and(is_off)),
        silent: run.silent.clone(),
    }
}

impl<'a> Diagnosis<'a> {
    pub fn of(ledger: &'a Ledger, run: &'a Circumstances) -> Self {
        static NO_MEETINGS: std::sync::LazyLock<Meetings> = std::sync::LazyLock::new(Meetings::default);
        let own =
            CpuMap::from_fn(ledger.counters.cpus().clone(), |cpu| OwnCourse::of(cpu, &ledger.counters[cpu]));
        let hints = hints(ledger, run, &own);
        let threshold =
            EvidenceThreshold { step: ledger.counter_step().unwrap_or(1), min_loops: run.min_loops };
        let meetings = ledger.meetings.get(&run.method).unwrap_or(&NO_MEETINGS);
        let comparison = Comparison::of(meetings, &run.tested, &hints, threshold);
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
        let unsettled = diagnosis.found.iter().filter(|found| !found.fault.is_settled);
        let open: Vec<_> = unsettled.map(|found| found.fault.when).collect();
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
        let Trouble::Step { size, .. } = fault.kind else { return None };
        let reads = &self.ledger.counters.get(cpu_of(fault))?.backward;
        reads.iter().map(|&(worst, _)| worst).find(|read| {
            // It went back since the read before, which lies within the step's time only if that began earlier.
            let is_timely = (fault.when.after < read.at || fault.when.after == 0) && read.at <= fault.when.by;
            let share = -read.size() as f64 / size.typical() as f64;
            is_timely && (1.0 / SLACK..1.0 + 1.0 / MARGIN).contains(&share)
        })
    }

    /// A read that went back falls short of its step by what the counter counted since the read before.
    fn step_by_read(&self, fault: &CounterFinding) -> Option<(Interval, StepShape)> {
        // A glitch happens again and again, and may be of a step's size by chance.
        let is_rare = |read: &Violation| self.ledger.counters[read.from].backward.len() < CONFIRMATIONS;
        let read = self.backward_read_in(fault).filter(is_rare)?;
        let fastest = self.own.values().filter_map(|own| Some(own.rate?.0.bounds().high)).reduce(f64::max)?;
        let counted = (SLACK * fastest * fault.when.length() as f64) as i64;
        Some((Interval { low: -read.size().saturating_add(counted), high: -read.size() }, shape_of(read)))
    }

    /// What comparing a CPU with others has shown, as its own counter shows it.
    fn by_itself(&self, fault: &CounterFinding) -> Option<(Trouble, Window)> {
        let is_the_same = |own: &CounterFinding| match (fault.kind, own.kind) {
            (Trouble::Step { .. }, Trouble::Step { .. })
            | (Trouble::Drift(_), Trouble::RateChange { .. }) => {
                is_roughly(own.kind.amount(), fault.kind.amount())
            }
            // Too early in a run for the old rate to be confirmed, a new one shows as a gradual step.
            (Trouble::Drift(_), Trouble::Step { shape: StepShape::Gradual, .. }) => {
                (-SLACK..0.0).contains(&(own.kind.amount() / fault.kind.amount() / own.when.by as f64))
            }
            _ => false,
        };
        let changes = self.own.get(cpu_of(fault)).into_iter().flat_map(|course| &course.changes);
        // A second change of rate may only have undone the first.
        let most = if matches!(fault.kind, Trouble::Drift(_)) { 1 } else { usize::MAX };
        let mut changes = changes.filter(|change| fault.when.overlaps(change.fault.when)).take(most);
        let against_clock =
            changes.find(|change| is_the_same(&change.fault) && is_alone_in(change, &self.own, self.ledger));
        against_clock.map(|change| (change.fault.kind, change.fault.when)).or_else(|| {
            let (ticks, shape) = self.step_by_read(fault)?;
            Some((Trouble::Step { size: Size::of(ticks), shape }, fault.when))
        })
    }

    fn between_cpus(&self) -> Vec<Found> {
        let mut changes = shift_changes::of_all(&self.comparison.outsiders);
        // Among readings that may all be wrong, a rate that follows the load would pass for a drift.
        let is_drift = |change: &ShiftChange| matches!(change.fault.kind, Trouble::Drift(_));
        changes.retain(|change| self.hints.glitch_size == 0 || !is_drift(change));
        for ShiftChange { fault, .. } in &mut changes {
            if let (Some(read), Trouble::Step { shape, .. }) = (self.backward_read_in(fault), &mut fault.kind)
            {
                *shape = shape_of(read);
            }
        }
        let found = |(fault, members): Group| {
            // If it is in doubt, the partner may later be the one outside the majority.
            let sides = 1 + usize::from(fault.alternative.is_some());
            let (mut moves, mut edges) = (Vec::new(), Vec::new());
            for change in &members {
                let cpu = cpu_of(&change.fault);
                moves.push(change.goes_on_from.map(|at| (cpu, at)));
                let ends =
                    |edge: ShiftSample| [(cpu, edge.at), (edge.partner, edge.at)].into_iter().take(sides);
                edges.extend(change.edges.into_iter().flat_map(ends));
            }
            Found { fault, moves: moves.into_iter().collect(), edges }
        };
        let gone_back = self.ledger.lately_gone_back();
        let groups = blame(changes, &self.comparison, &gone_back, |fault| self.by_itself(fault));
        groups.into_iter().map(found).collect()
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
            let by_shift = |change: &&OwnChange| {
                let gain =
                    self.comparison.outsiders.get(cpu_of(&change.fault))?.gain_across(change.fault.when);
                let is_as_large = !matches!(fault.kind, Trouble::Step { .. })
                    || is_roughly(gain.middle() as f64, change.fault.kind.amount());
                (is_as_large && is_alone_in(change, &self.own, self.ledger)).then_some(gain)
            };
            let by_reads = members.iter().map(|change| self.step_by_read(&change.fault));
            let went_back = by_reads.reduce(|a, b| Some((a?.0.hull(b?.0), a?.1))).flatten();
            let parted = members.iter().map(by_shift).reduce(|a, b| Some(a?.hull(b?))).flatten();
            // A backward read or a moved shift proves the step. The clock may have paused, so the size must suit both.
            match (went_back, parted, &mut fault.kind) {
                (Some(by_read), _, Trouble::Step { size, shape }) => {
                    (size.bounds, *shape) = (size.bounds.hull(by_read.0), by_read.1)
                }
                (_, Some(gain), Trouble::Step { size, .. }) => size.bounds = size.bounds.hull(gain),
                (_, None, kind) if !kind.is_unfit() => fault.alternative = Some(Alternative::SystemClock),
                _ => {}
            }
            fault.is_settled = fault.kind.is_unfit() || self.run.now - fault.when.by >= SETTLING_TIME;
            match pauses::behind(&fault, &self.own[cpu_of(&fault)], self.ledger) {
                Some(pause) => pauses.push(pause),
                None => found.push(Found { fault, moves: Some(Vec::new()), edges: Vec::new() }),
            }
        }
        (found, pauses)
    }

    /// All the faults of the run.
    pub fn faults(&self) -> FaultList {
        let explained = self.explained(self.found.iter(), Nanos::MAX);
        let mut list = self.with_unexplained(explained.clone(), &explained, Nanos::MAX);
        let mut named = list.cpus_where(|_| true);
        for &read in self.ledger.violations.values() {
            if !named.contains(read.from) && !named.contains(read.to) {
                named = named.union(&vec![read.from, read.to].into());
                list.add(went_back((read, 1)));
            }
        }
        list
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
        let own_reads = self.ledger.counters.values().flat_map(|counter| &counter.backward);
        own_reads.filter(|(read, _)| read.at < cut).for_each(|&reads| list.add(went_back(reads)));
        list
    }

    /// Time that went back between CPUs is a fail, whether or not anything explains it. This adds to `list` each such
    /// read before `cut` that `known` does not.
    pub(super) fn with_unexplained(&self, mut list: FaultList, known: &FaultList, cut: Nanos) -> FaultList {
        let named = known.cpus_where(|_| true);
        for &read in self.ledger.misreads.iter().filter(|read| read.at < cut) {
            let explains = |fault: &CounterFinding| {
                let is_timely = matches!(fault.kind, Trouble::WentBack { .. })
                    || fault.extent().overlaps(Window::at(read.at));
                is_timely && [read.from, read.to].iter().any(|&cpu| fault.movers.contains(cpu))
            };
            if !known.iter().any(explains) {
                list.add(went_back((read, 1)));
            }
        }
        let unexplained_shift = |cpu| {
            let track = self.comparison.meetings.tracks.get(cpu)?;
            let is_unexplained = |met: &ShiftSample| {
                met.violations > Violations::Isolated && met.at < cut && !named.contains(met.partner)
            };
            let met = track.older().into_iter().chain(track.recent.iter().copied()).find(is_unexplained)?;
            let kind = Trouble::Shift { size: Size::of(met.shift) };
            Some(CounterFinding::new(cpu, kind, Window { after: 0, by: met.at }).or_partner(met.partner))
        };
        let unexplained =
            self.comparison.outsiders.cpus().without(&named).iter().filter_map(unexplained_shift).collect();
        group_alike(unexplained, |fault| fault).into_iter().for_each(|(fault, _)| list.add(fault));
        list
    }

    /// The most that two CPUs can have differed while they were watched, if any has been outside the majority.
    pub fn widest_shift(&self, faults: &FaultList) -> i64 {
        let members =
            self.comparison.majority.iter().filter_map(|cpu| self.comparison.bounds.as_ref()?.interval(cpu));
        let moving = self.comparison.outsiders.values().filter(|course| {
            course.pieces.iter().any(|piece| course.pieces.len() > 1 || piece.level().is_none())
        });
        let extent_of = |course: &Course| {
            let ends = |piece: &Piece| {
                [piece.samples.start, piece.samples.end - 1].map(|end| course.samples[end].shift)
            };
            let places =
                course.pieces.iter().flat_map(|piece| piece.level().map_or(ends(piece), |level| [level; 2]));
            places.reduce(Interval::hull)
        };
        let extent = moving.filter_map(extent_of).reduce(Interval::hull);
        let extent = extent.map(|extent| members.fold(extent, Interval::hull).width());
        let own_steps = faults.iter().filter_map(|fault| match fault.kind {
            Trouble::Step { size, .. } if fault.movers.len() < self.run.tested.len() => {
                Some(size.narrowest().largest_size())
            }
            _ => None,
        });
        extent.into_iter().chain(own_steps).fold(self.ledger.filed.widest_shift, i64::max)
    }
}
