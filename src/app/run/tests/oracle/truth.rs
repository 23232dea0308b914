//! What planted faults do to each counter, worked out apart from the simulator.

use std::collections::BTreeMap;

use crate::app::run::fault::{Fault, FaultKind};
use crate::app::run::simulator::scenario::Scenario;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::RealInterval;
use crate::counter::units::Nanos;

pub fn exactly(value: f64) -> RealInterval {
    RealInterval { low: value, high: value }
}

pub fn minus(a: RealInterval, b: RealInterval) -> RealInterval {
    RealInterval { low: a.low - b.high, high: a.high - b.low }
}

pub fn acts_on_counter(kind: &FaultKind) -> bool {
    use FaultKind::{Drift, Glitch, Offset, Reset, Scaling, Stuck};
    matches!(kind, Offset(_) | Drift { .. } | Reset | Stuck | Glitch { .. } | Scaling(_))
}

/// What a counter is held against.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Frame {
    Cpu(CpuId),
    /// A perfect clock with this many ticks in a nanosecond.
    Steady(f64),
}

pub struct Truth<'a> {
    pub scenario: &'a Scenario,
    /// In the order of their times.
    pub faults: Vec<&'a Fault>,
    /// CPUs whose counters have the same faults. What is true of one is true of all.
    pub classes: Vec<CpuSet>,
}

impl<'a> Truth<'a> {
    pub fn of(scenario: &'a Scenario) -> Self {
        let mut faults: Vec<_> = scenario.faults.iter().collect();
        faults.sort_by_key(|fault| (fault.at, !matches!(fault.kind, FaultKind::Suspend(_))));
        let mut classes: BTreeMap<Vec<bool>, Vec<CpuId>> = BTreeMap::new();
        for cpu in scenario.cpus.iter() {
            let own = faults.iter().map(|fault| fault.affects(cpu) && acts_on_counter(&fault.kind));
            classes.entry(own.collect()).or_default().push(cpu);
        }
        Self { scenario, faults, classes: classes.into_values().map(CpuSet::from).collect() }
    }

    pub fn ticks_per_nano(&self) -> f64 {
        self.scenario.hz as f64 / 1e9
    }

    pub fn faults_of(&self, cpu: CpuId) -> impl Iterator<Item = &'a Fault> + Clone {
        self.faults.iter().copied().filter(move |fault| fault.affects(cpu))
    }

    pub fn has(&self, test: impl Fn(&FaultKind) -> bool) -> bool {
        self.faults.iter().any(|fault| test(&fault.kind))
    }

    /// One of `cpus` from each class that has any.
    pub fn one_of_each_class(&self, cpus: &CpuSet) -> Vec<CpuId> {
        self.classes.iter().filter_map(|class| class.iter().find(|&cpu| cpus.contains(cpu))).collect()
    }

    /// Whether every fault of its counter is one that all CPUs share.
    pub fn is_sound(&self, cpu: CpuId) -> bool {
        let is_shared = |fault: &Fault| fault.cpus.as_ref().is_none_or(|cpus| *cpus == self.scenario.cpus);
        self.faults_of(cpu).all(|fault| !acts_on_counter(&fault.kind) || is_shared(fault))
    }

    /// The times from `from` to `to` between which every counter runs on a straight line.
    pub fn corners(&self, from: Nanos, to: Nanos) -> Vec<Nanos> {
        let within = self
            .faults
            .iter()
            .flat_map(|fault| [fault.at - 1, fault.at])
            .filter(|at| (from..to).contains(at));
        let mut corners: Vec<_> = within.chain([from, to]).map(|time| time.max(0)).collect();
        corners.sort_unstable();
        corners
    }

    /// A counter's value, and its rate in ticks per nanosecond, if its CPU is never idle.
    fn state(&self, cpu: CpuId, time: Nanos) -> (f64, f64) {
        let healthy = self.ticks_per_nano();
        let (mut value, mut rate, mut since, mut is_stuck) =
            (self.scenario.hz as f64 * 3.0 * 3_600.0, healthy, 0, false);
        let running = |rate: f64, is_stuck: bool| if is_stuck { 0.0 } else { rate };
        for fault in self.faults_of(cpu).filter(|fault| fault.at <= time) {
            value += running(rate, is_stuck) * (fault.at - since) as f64;
            since = fault.at;
            match fault.kind {
                FaultKind::Offset(size) => value += size.in_ticks(self.scenario.hz as f64) as f64,
                FaultKind::Suspend(slept) => value += (slept as f64 * healthy).trunc(),
                FaultKind::Drift { ppm } => rate += healthy * ppm / 1e6,
                FaultKind::Reset => value = 0.0,
                FaultKind::Stuck => is_stuck = true,
                _ => {}
            }
        }
        (value + running(rate, is_stuck) * (time - since) as f64, running(rate, is_stuck))
    }

    pub fn rate(&self, cpu: CpuId, time: Nanos) -> f64 {
        self.state(cpu, time).1
    }

    /// The most ticks that a counter which follows the load can have lost to idleness between two times.
    fn most_lost(&self, frame: Frame, from: Nanos, to: Nanos) -> f64 {
        let Frame::Cpu(cpu) = frame else { return 0.0 };
        let lost = |fault: &Fault| match fault.kind {
            FaultKind::Scaling(share) => (1.0 - share) * (to - from.max(fault.at)).max(0) as f64,
            _ => 0.0,
        };
        self.faults_of(cpu).map(lost).fold(0.0, f64::max) * self.ticks_per_nano()
    }

    fn difference(&self, cpu: CpuId, frame: Frame, time: Nanos) -> f64 {
        self.state(cpu, time).0
            - match frame {
                Frame::Cpu(other) => self.state(other, time).0,
                Frame::Steady(rate) => self.scenario.hz as f64 * 3.0 * 3_600.0 + rate * time as f64,
            }
    }

    /// Allows for idleness between two times, and for the rounding of a counter to whole ticks.
    fn as_read(&self, ticks: RealInterval, cpu: CpuId, frame: Frame, from: Nanos, to: Nanos) -> RealInterval {
        let [own, theirs] = [Frame::Cpu(cpu), frame].map(|frame| self.most_lost(frame, from, to));
        let has_rounding =
            self.has(|kind| matches!(kind, FaultKind::Drift { .. } | FaultKind::Stuck | FaultKind::Reset));
        let rounding = if has_rounding { self.scenario.step_ticks as f64 } else { 0.05 };
        // A misread that is smaller than a round trip contradicts nothing, so it passes for a reading.
        let round_trip = 2.0 * self.scenario.socket_latency as f64 * self.ticks_per_nano();
        let unnoticed = |fault: &&Fault| match fault.kind {
            FaultKind::Glitch { size, .. } => {
                round_trip.min(size.in_ticks(self.scenario.hz as f64).abs() as f64)
            }
            _ => 0.0,
        };
        let misread = self.faults.iter().map(unnoticed).fold(0.0, f64::max);
        RealInterval { low: ticks.low - own, high: ticks.high + theirs }.widened(rounding + misread)
    }

    fn range(&self, from: Nanos, to: Nanos, figure: impl Fn(Nanos) -> f64) -> RealInterval {
        self.corners(from, to)
            .into_iter()
            .map(|time| exactly(figure(time)))
            .reduce(RealInterval::hull)
            .unwrap()
    }

    /// The least and the most that a counter is ahead between two times.
    pub fn shift(&self, cpu: CpuId, frame: Frame, from: Nanos, to: Nanos) -> RealInterval {
        self.as_read(self.range(from, to, |time| self.difference(cpu, frame, time)), cpu, frame, 0, to)
    }

    /// What a counter gains from a moment within `first` to one within `second`.
    pub fn gain(&self, cpu: CpuId, frame: Frame, first: [Nanos; 2], second: [Nanos; 2]) -> RealInterval {
        let [earlier, later] =
            [first, second].map(|[from, to]| self.range(from, to, |time| self.difference(cpu, frame, time)));
        self.as_read(minus(later, earlier), cpu, frame, first[0], second[1])
    }

    /// Every gain that a counter makes from some moment between two times to a later one. A step is all or nothing.
    pub fn gains_within(&self, cpu: CpuId, frame: Frame, from: Nanos, to: Nanos) -> Vec<RealInterval> {
        let corners = self.corners(from, to);
        let is_fault = |piece: &[Nanos]| {
            piece[1] - piece[0] == 1 && self.faults.iter().any(|fault| fault.at == piece[1])
        };
        let pieces: Vec<_> =
            corners.windows(2).filter(|piece| !is_fault(piece)).map(|piece| [piece[0], piece[1]]).collect();
        let from_piece = |(index, &first): (usize, &[Nanos; 2])| -> Vec<_> {
            pieces[index..].iter().map(|&second| self.gain(cpu, frame, first, second)).collect()
        };
        pieces.iter().enumerate().flat_map(from_piece).collect()
    }

    /// The ticks per nanosecond that a counter can have between two times.
    pub fn rates(&self, cpu: CpuId, from: Nanos, to: Nanos) -> RealInterval {
        let busy = self.range(from, to, |time| self.rate(cpu, time));
        RealInterval { low: busy.low - self.most_lost(Frame::Cpu(cpu), to, to + 1), ..busy }
    }

    /// The ticks that the system clocks can take for a nanosecond: by this counter, or by a sound one that they follow.
    pub fn apparent_rates(&self, cpu: CpuId, end: Nanos) -> RealInterval {
        let rates = self.rates(cpu, 0, end).hull(exactly(self.ticks_per_nano()));
        let clock = self.range(0, end, |time| self.clock_rate(time));
        RealInterval { low: rates.low / clock.high, high: rates.high / clock.low }
    }

    /// MONOTONIC_RAW's nanoseconds in a true one, unless it follows a faulty counter.
    pub fn clock_rate(&self, time: Nanos) -> f64 {
        let share =
            |fault: &&Fault| if let FaultKind::Miscalibrated { ppm } = fault.kind { ppm / 1e6 } else { 0.0 };
        1.0 + self.faults.iter().filter(|fault| fault.at <= time).map(share).sum::<f64>()
    }
}
