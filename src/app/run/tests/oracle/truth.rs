//! Random faults, and what they do to each counter, worked out apart from the simulator.

use fastrand::Rng;

use crate::app::run::fault::{Fault, FaultKind};
use crate::app::run::simulator::scenario::Scenario;
use crate::app::run::tests::random::{minority, size};
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::RealInterval;
use crate::counter::units::Nanos;

/// Up to four faults of any kind, each at any time within `length` and for any part of it.
pub fn random_faults(scenario: &Scenario, length: Nanos, random: &mut Rng) -> Vec<Fault> {
    let mut texts = Vec::new();
    for _ in 0..random.usize(1..=4) {
        let cpus = match random.u32(..6) {
            0 => scenario.cpus.clone(),
            1 => vec![random.choice(scenario.cpus.as_slice()).copied().unwrap()].into(),
            _ => minority(scenario, random),
        };
        let at = if random.u32(..4) == 0 { 0 } else { random.i64(..length).rem_euclid(length) };
        let until = random.bool().then(|| at + size(random, 1e4, length as f64).abs());
        let mut undoable = |cpus: &str, kind: &str, amount: i64, unit: &str| {
            texts.push(format!("{cpus}:{kind}={amount}{unit}@{at}ns"));
            texts.extend(until.map(|until| format!("{cpus}:{kind}={}{unit}@{until}ns", -amount)));
        };
        let lasting = match random.u32(..20) {
            0..6 => {
                undoable(&cpus.to_string(), "offset", size(random, 30.0, 1e10), "ns");
                continue;
            }
            6..9 => {
                undoable(&cpus.to_string(), "drift", size(random, 1.0, 5e4), "ppm");
                continue;
            }
            9 => {
                undoable("all", "monotonic-step", size(random, 1e3, 1e10), "ns");
                continue;
            }
            10 => format!("{cpus}:reset"),
            11 => format!("{cpus}:stuck"),
            12 => format!("{cpus}:glitch={}ns/{}ns", size(random, 200.0, 1e9), size(random, 1e4, 1e7).abs()),
            13 => format!("{cpus}:scaling=0.{}", random.u32(..9)),
            14..16 => format!("{cpus}:starved"),
            16..18 => format!("all:suspend={}ms", size(random, 10.0, 1e6).abs()),
            18 => {
                format!("all:{}", random.choice(["wall-step=-3ms", "wall-step=5s", "slew=900ppm"]).unwrap())
            }
            _ => "all:clocksource=hpet".into(),
        };
        texts.push(format!("{lasting}@{at}ns"));
    }
    texts.iter().map(|text| text.parse().unwrap()).collect()
}

pub struct Truth<'a> {
    scenario: &'a Scenario,
    /// In the order of their times.
    faults: Vec<&'a Fault>,
}

impl<'a> Truth<'a> {
    pub fn of(scenario: &'a Scenario) -> Self {
        let mut faults: Vec<_> = scenario.faults.iter().collect();
        faults.sort_by_key(|fault| (fault.at, !matches!(fault.kind, FaultKind::Suspend(_))));
        Self { scenario, faults }
    }

    pub fn ticks_per_nano(&self) -> f64 {
        self.scenario.hz as f64 / 1e9
    }

    pub fn cpus_with(&self, test: impl Fn(&FaultKind) -> bool) -> CpuSet {
        self.scenario
            .cpus
            .filter(|cpu| self.faults.iter().any(|fault| fault.affects(cpu) && test(&fault.kind)))
    }

    /// The CPUs whose counters have any fault.
    pub fn touched(&self) -> CpuSet {
        use FaultKind::{Drift, Glitch, Offset, Reset, Scaling, Stuck};
        self.cpus_with(|kind| {
            matches!(kind, Offset(_) | Drift { .. } | Reset | Stuck | Glitch { .. } | Scaling(_))
        })
    }

    /// The CPUs for which [`Truth::value`] does not say what is read.
    pub fn unpredictable(&self) -> CpuSet {
        self.cpus_with(|kind| matches!(kind, FaultKind::Glitch { .. } | FaultKind::Scaling(_)))
    }

    /// The times from `from` to `to` between which every counter runs on a straight line.
    pub fn corners(&self, from: Nanos, to: Nanos) -> Vec<Nanos> {
        let within = self
            .faults
            .iter()
            .flat_map(|fault| [fault.at - 100, fault.at + 100])
            .filter(|at| (from..to).contains(at));
        let mut corners: Vec<_> = within.chain([from, to]).collect();
        corners.sort_unstable();
        corners
    }

    /// A counter's value, and its rate in ticks per nanosecond.
    fn state(&self, cpu: CpuId, time: Nanos) -> (f64, f64) {
        let healthy = self.ticks_per_nano();
        let (mut value, mut rate, mut since, mut is_stuck) =
            (self.scenario.hz as f64 * 3.0 * 3_600.0, healthy, 0, false);
        let running = |rate: f64, is_stuck: bool| if is_stuck { 0.0 } else { rate };
        // Nobody can know what happens to the counter of a CPU that is starved, so for the reports it goes on as it was.
        let own = self.faults.iter().filter(|fault| fault.at <= time && fault.affects(cpu));
        let starved_at =
            own.clone().find(|fault| fault.kind == FaultKind::Starved).map_or(Nanos::MAX, |fault| fault.at);
        for fault in own.filter(|fault| fault.at <= starved_at || fault.cpus.is_none()) {
            value += running(rate, is_stuck) * (fault.at - since) as f64;
            since = fault.at;
            match fault.kind {
                FaultKind::Offset(size) => value += size.in_ticks(self.scenario.hz as f64) as f64,
                FaultKind::Suspend(slept) => value += slept as f64 * healthy,
                FaultKind::Drift { ppm } => rate += healthy * ppm / 1e6,
                FaultKind::Reset => value = 0.0,
                FaultKind::Stuck => is_stuck = true,
                _ => {}
            }
        }
        (value + running(rate, is_stuck) * (time - since) as f64, running(rate, is_stuck))
    }

    pub fn value(&self, cpu: CpuId, time: Nanos) -> f64 {
        self.state(cpu, time).0
    }

    pub fn rate(&self, cpu: CpuId, time: Nanos) -> f64 {
        self.state(cpu, time).1
    }

    pub fn shift(&self, cpu: CpuId, reference: CpuId, time: Nanos) -> f64 {
        self.value(cpu, time) - self.value(reference, time)
    }

    /// The least and the most that a figure comes to between two times.
    pub fn range(&self, from: Nanos, to: Nanos, figure: impl Fn(Nanos) -> f64) -> RealInterval {
        let values = self.corners(from, to).into_iter().map(figure);
        let nothing = RealInterval { low: f64::INFINITY, high: f64::NEG_INFINITY };
        values.fold(nothing, |all, value| RealInterval { low: all.low.min(value), high: all.high.max(value) })
    }
}
