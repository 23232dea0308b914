//! One fault of some counters: what they did, when, and what else could explain it.

use crate::app::FindingId;
use crate::app::base::id::Severity;
use crate::app::diagnosis::evidence::order::Violation;
use crate::app::diagnosis::evidence::window::Window;
use crate::app::diagnosis::tuning::{DRIFT_VARIATION, is_roughly};
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::{Interval, RealInterval};
use crate::counter::rate::TickRate;
use crate::counter::units::{Nanos, Ticks};

#[derive(Clone, Debug, PartialEq)]
pub struct CounterFinding {
    /// The CPUs that the simplest explanation blames.
    pub movers: CpuSet,
    pub kind: Trouble,
    /// When it began. For a shift, and for reads that went back, `by` is when it was first seen.
    pub when: Window,
    /// When it was undone, if it has been.
    pub ended: Option<Window>,
    /// `None` if it is certain.
    pub alternative: Option<Alternative>,
    /// Above one if it also stands for smaller faults, which are too many to list.
    pub episodes: u64,
    /// False while the next probes may still change its kind or its CPUs.
    pub is_settled: bool,
    /// It is a constant shift, proved to be within what the user accepts.
    pub is_accepted: bool,
}

/// What may have moved the other way in place of the CPUs that are blamed.
#[derive(Clone, Debug, PartialEq)]
pub enum Alternative {
    Partners(CpuSet),
    SystemClock,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    /// It shows this value in read after read.
    Stuck { value: Ticks },
    /// It is slower while its CPU is idle.
    FollowsLoad { idle: TickRate, busy: TickRate },
    /// It keeps to no level and to no rate.
    Irregular,
    /// Reads that went back, where no step is known to explain them.
    WentBack { worst: Violation, reads: u64, latest_at: Nanos },
    /// It moved, and then went on at its old rate.
    Step { size: Size, shape: StepShape },
    /// Its rate changed against the system clock.
    RateChange { from: TickRate, to: TickRate },
    /// It was apart from other CPUs when they first met.
    Shift { size: Size },
    /// Its rate differs from that of other CPUs.
    Drift(Drift),
}

/// In ticks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// They hold each CPU's own size.
    pub bounds: Interval,
    /// What suits all the CPUs at once, if anything does.
    pub common: Option<Interval>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StepShape {
    Sudden,
    /// Over several cycles of probes.
    Gradual,
    /// Back to about zero.
    Restart,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Drift {
    /// Bounds on each CPU's mean gain over `measured`, in ticks per nanosecond.
    pub slopes: RealInterval,
    /// The narrowest of those.
    pub best: RealInterval,
    pub measured: Window,
    /// The CPUs were seen to keep a constant shift before.
    pub has_onset: bool,
    /// The shift moved so little that a step would explain it too.
    pub may_be_step: bool,
}

impl Size {
    pub fn of(ticks: Interval) -> Self {
        Self { bounds: ticks, common: Some(ticks) }
    }

    pub fn narrowest(self) -> Interval {
        self.common.unwrap_or(self.bounds)
    }

    pub fn typical(self) -> i64 {
        self.narrowest().middle()
    }

    fn shared_with(self, other: Self) -> Option<Interval> {
        self.common?.intersect(other.common?).filter(|_| self.typical().signum() == other.typical().signum())
    }

    fn joined(self, other: Self) -> Self {
        Self { bounds: self.bounds.hull(other.bounds), common: self.shared_with(other) }
    }
}

impl Trouble {
    /// Whether such a counter counts no time, so that its steps and shifts mean nothing.
    pub fn is_unfit(self) -> bool {
        matches!(self, Self::Stuck { .. } | Self::FollowsLoad { .. } | Self::Irregular)
    }

    /// Above zero for a gain, and below for a loss. Only figures of one kind can be compared.
    pub fn amount(self) -> f64 {
        match self {
            Self::Stuck { .. } | Self::FollowsLoad { .. } | Self::Irregular => 0.0,
            Self::WentBack { worst, .. } => -(worst.size() as f64),
            Self::Step { size, .. } | Self::Shift { size } => size.typical() as f64,
            Self::RateChange { from, to } => to.value - from.value,
            Self::Drift(drift) => drift.best.middle(),
        }
    }
}

impl CounterFinding {
    pub fn new(cpu: CpuId, kind: Trouble, when: Window) -> Self {
        let (movers, ended, alternative) = (vec![cpu].into(), None, None);
        Self { movers, kind, when, ended, alternative, episodes: 1, is_settled: true, is_accepted: false }
    }

    /// In doubt between its CPU and `partner`, unless they are the same.
    pub fn or_partner(self, partner: CpuId) -> Self {
        let alternative = Some(Alternative::Partners(vec![partner].into()));
        if self.movers.contains(partner) { self } else { Self { alternative, ..self } }
    }

    pub fn id(&self) -> FindingId {
        let may_be_clock = self.alternative == Some(Alternative::SystemClock);
        match self.kind {
            Trouble::Stuck { .. } => FindingId::CounterStuck,
            Trouble::FollowsLoad { .. } | Trouble::Irregular | Trouble::RateChange { .. } => {
                FindingId::RateUnstable
            }
            Trouble::Step { shape: StepShape::Gradual, .. } if may_be_clock => FindingId::RateUnstable,
            Trouble::Drift(_) | Trouble::Step { shape: StepShape::Gradual, .. } => FindingId::CpuDrift,
            Trouble::Step { size, .. } if size.typical() > 0 => FindingId::CounterJump,
            Trouble::Step { .. } | Trouble::WentBack { .. } => FindingId::CounterBackwards,
            Trouble::Shift { .. } => FindingId::CpuShift,
        }
    }

    pub fn severity(&self) -> Severity {
        if self.is_accepted { Severity::Info } else { Severity::Fail }
    }

    /// Every CPU that some explanation blames.
    pub fn cpus(&self) -> CpuSet {
        match &self.alternative {
            Some(Alternative::Partners(partners)) => self.movers.union(partners),
            _ => self.movers.clone(),
        }
    }

    /// Whether it shows only between CPUs, so that each counter is still fit for a thread that stays on its CPU.
    pub fn is_only_between_cpus(&self) -> bool {
        matches!(self.kind, Trouble::Shift { .. } | Trouble::Drift(Drift { has_onset: false, .. }))
    }

    /// From its earliest start to its latest end.
    pub fn extent(&self) -> Window {
        Window { after: self.when.after, by: self.ended.map_or(Nanos::MAX, |ended| ended.by) }
    }

    /// Whether one cause could have done both.
    pub fn is_alike(&self, other: &Self) -> bool {
        let ends_alike =
            self.ended.zip(other.ended).map_or(self.ended == other.ended, |(a, b)| a.overlaps(b));
        let is_same_time = self.when.overlaps(other.when) && ends_alike;
        match (self.kind, other.kind) {
            (Trouble::Stuck { .. }, Trouble::Stuck { .. }) => is_same_time,
            (Trouble::Irregular, Trouble::Irregular) => true,
            (Trouble::FollowsLoad { busy, .. }, Trouble::FollowsLoad { busy: theirs, .. }) => {
                !busy.differs_from(theirs, DRIFT_VARIATION)
            }
            (Trouble::WentBack { .. }, Trouble::WentBack { .. }) => {
                let is_like_size = is_roughly(self.kind.amount(), other.kind.amount());
                let is_related =
                    is_like_size || is_same_time || !self.cpus().intersection(&other.cpus()).is_empty();
                is_related && self.alternative.is_some() == other.alternative.is_some()
            }
            (Trouble::Step { size, .. }, Trouble::Step { size: theirs, .. }) => {
                is_same_time && size.shared_with(theirs).is_some()
            }
            (Trouble::Shift { size }, Trouble::Shift { size: theirs }) => {
                ends_alike && size.shared_with(theirs).is_some()
            }
            (Trouble::RateChange { to, .. }, Trouble::RateChange { to: theirs, .. }) => {
                is_same_time && !to.differs_from(theirs, 0.0)
            }
            (Trouble::Drift(drift), Trouble::Drift(theirs)) => {
                let slopes = drift.best.widened(DRIFT_VARIATION * drift.best.largest_size());
                self.when.overlaps(other.when)
                    && self.ended.is_some() == other.ended.is_some()
                    && slopes.overlaps(theirs.best)
            }
            _ => false,
        }
    }

    /// Widens it until it holds for the CPUs of a fault of the same kind too.
    pub fn join(&mut self, other: &Self) {
        let first_seen_at = self.when.by.min(other.when.by);
        self.when = self.when.hull(other.when);
        match (&mut self.kind, other.kind) {
            (
                Trouble::WentBack { worst, reads, latest_at },
                Trouble::WentBack { worst: theirs, reads: more, latest_at: at },
            ) => {
                *worst = std::cmp::max_by_key(theirs, *worst, Violation::size);
                (*reads, *latest_at, self.when.by) =
                    (reads.saturating_add(more), at.max(*latest_at), first_seen_at);
            }
            (Trouble::Step { size, shape }, Trouble::Step { size: theirs, shape: their_shape }) => {
                // A CPU that met others less often may have seen no more of a gradual move than its ends.
                (*size, *shape) = (size.joined(theirs), their_shape.max(*shape));
            }
            (Trouble::Shift { size }, Trouble::Shift { size: theirs }) => {
                (*size, self.when.by) = (size.joined(theirs), first_seen_at)
            }
            (Trouble::RateChange { from, to }, Trouble::RateChange { from: their_from, to: their_to }) => {
                [*from, *to] = [(*from, their_from), (*to, their_to)]
                    .map(|(a, b)| TickRate::within(a.bounds().hull(b.bounds())));
            }
            (Trouble::Drift(drift), Trouble::Drift(theirs)) => {
                (drift.slopes, drift.measured) =
                    (drift.slopes.hull(theirs.slopes), drift.measured.hull(theirs.measured));
                drift.has_onset &= theirs.has_onset;
                drift.may_be_step &= theirs.may_be_step;
            }
            _ => {}
        }
        self.ended = self.ended.zip(other.ended).map(|(a, b)| a.hull(b));
        self.is_settled &= other.is_settled;
        self.add_cpus_of(other);
    }

    pub fn add_cpus_of(&mut self, other: &Self) {
        self.movers = self.movers.union(&other.movers);
        self.alternative = match (self.alternative.take(), other.alternative.clone()) {
            (Some(Alternative::Partners(some)), Some(Alternative::Partners(more))) => {
                Some(Alternative::Partners(some.union(&more)))
            }
            (Some(Alternative::SystemClock) | None, theirs @ Some(_)) => theirs,
            (own, _) => own,
        };
    }
}

/// Sorts items into groups with like faults, and gives each group's fault as a whole.
pub fn group_alike<T>(
    mut items: Vec<T>,
    fault_of: impl Fn(&T) -> &CounterFinding,
) -> Vec<(CounterFinding, Vec<T>)> {
    // Narrow bounds first, so that one wide interval cannot join two groups.
    let width = |item: &T| match fault_of(item).kind {
        Trouble::Step { size, .. } | Trouble::Shift { size } => size.narrowest().width() as f64,
        Trouble::Drift(drift) => drift.best.width(),
        _ => 0.0,
    };
    tiny_sort::stable::sort_by(&mut items, |a, b| width(a).total_cmp(&width(b)));
    let mut groups: Vec<(CounterFinding, Vec<T>)> = Vec::new();
    for item in items {
        let fault = fault_of(&item);
        let is_its_group = |(all, _): &&mut (CounterFinding, _)| {
            all.is_alike(fault) && fault.movers.iter().all(|cpu| !all.movers.contains(cpu))
        };
        match groups.iter_mut().find(is_its_group) {
            Some((all, members)) => {
                all.join(fault);
                members.push(item);
            }
            None => groups.push((fault.clone(), vec![item])),
        }
    }
    tiny_sort::stable::sort_by_key(&mut groups, |(all, _)| all.when.by);
    groups
}
