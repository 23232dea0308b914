//! The library's checks on simulated machines, against what was planted in them.

use crate::app::host::evidence::Host;
use crate::app::run::assignment::{Assignment, Patience};
use crate::app::run::coverage::Selection;
use crate::app::run::fault::{Fault, FaultKind};
use crate::app::run::observation::ObservationKind;
use crate::app::run::scheduler::Machine;
use crate::app::run::simulator::Simulator;
use crate::app::run::simulator::scenario::{BUILT_IN, Scenario};
use crate::app::run::subjects::Probe;
use crate::clock::options::Examined;
use crate::clock::reliability::{Check, Error};
use crate::clock::{Clock, Reason, checks};
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::methods::ShiftMethod;
use crate::counter::observation::{CpuPair, LocalBurst};
use crate::counter::probe::cpus::ProbedCpus;
use crate::counter::probe::cross_timestamps::{TimestampSeries, Timestamps};
use crate::counter::probe::pairs::{BurstLimits, Round};
use crate::counter::rate::ReferenceTolerance;
use crate::counter::units::{MILLISECOND, Nanos};

struct SimulatedCpus {
    machine: Simulator,
    cpus: CpuSet,
    reference: Option<ReferenceTolerance>,
}

fn simulator(scenario: &Scenario) -> SimulatedCpus {
    let mut machine = Simulator::new(scenario.clone(), &Selection::Usual).unwrap();
    let reference = Host::new(machine.facts()).reference_tolerance();
    SimulatedCpus { machine, cpus: scenario.cpus.clone(), reference }
}

impl SimulatedCpus {
    fn run(
        &mut self,
        probe: Probe,
        cpus: CpuSet,
        pairs: &[CpuPair],
        patience: Nanos,
    ) -> Vec<ObservationKind> {
        let patience = Patience { for_worker: patience, for_meeting: patience };
        self.machine.run(probe, &Assignment { cpus, pairs: pairs.to_vec(), patience })
    }
}

impl ProbedCpus for SimulatedCpus {
    fn cpus(&self) -> &CpuSet {
        &self.cpus
    }

    fn reference(&self) -> Option<ReferenceTolerance> {
        self.reference
    }

    fn has_slept(&mut self) -> bool {
        self.machine.slept().is_some()
    }

    fn elapsed(&self) -> Nanos {
        self.machine.now()
    }

    fn rest(&mut self, time: Nanos) {
        self.machine.idle_until(self.machine.now() + time);
    }

    fn local_bursts(&mut self, busy: Nanos, patience: Nanos) -> Vec<LocalBurst> {
        let burst = |seen| if let ObservationKind::Local(burst) = seen { Some(burst) } else { None };
        self.run(Probe::Local { busy }, self.cpus.clone(), &[], patience)
            .into_iter()
            .filter_map(burst)
            .collect()
    }

    fn pair_bursts(&mut self, method: ShiftMethod, pairs: &[CpuPair], limits: BurstLimits) -> Round {
        let time_to_meet = limits.patience - BurstLimits::new(method, limits.probes, 0).patience;
        let mut round = Round::default();
        for seen in
            self.run(Probe::Shift { method, probes: limits.probes }, CpuSet::default(), pairs, time_to_meet)
        {
            match seen {
                ObservationKind::Pair { burst, .. } => round.bursts.push(burst),
                ObservationKind::Backward { cpu, reads } => round.backward.push((cpu, reads)),
                other => panic!("{other:?}"),
            }
        }
        round
    }

    fn timestamps(&mut self, cpu: CpuId, series: TimestampSeries, patience: Nanos) -> Option<Timestamps> {
        Some(match self.run(Probe::CrossTimestamps(series), vec![cpu].into(), &[], patience).pop()? {
            ObservationKind::CrossTimestamps { timestamps, .. } => {
                Timestamps { cpu, timestamps, reads: Default::default() }
            }
            ObservationKind::Backward { reads, .. } => Timestamps { cpu, timestamps: Vec::new(), reads },
            other => panic!("{other:?}"),
        })
    }
}

fn with_faults(cpus: &str, faults: &str) -> Scenario {
    let faults = faults.split_whitespace().map(|fault| fault.parse().unwrap()).collect();
    Scenario { faults, ..Scenario::healthy("test", cpus.parse().unwrap(), 2_000_000_000) }
}

fn outcome(scenario: &Scenario) -> &'static str {
    let reason = match checks::examine_on(&Clock::builder().0, simulator(scenario)) {
        Ok(Examined::Fit(_, reason)) => reason,
        Ok(Examined::Shifted(found)) => Reason::Shifted(found),
        Err(error) => Reason::Unproven(error),
    };
    match reason {
        Reason::Passed(_) => "passed",
        Reason::Shifted(_) => "shifted",
        Reason::Unproven(Error::Inconsistent { .. }) => "inconsistent",
        Reason::Unproven(Error::TooLittleEvidence { .. }) => "too little evidence",
        other => panic!("{other}"),
    }
}

#[derive(serde::Deserialize)]
struct ScenarioFile {
    expect: Expected,
}

#[derive(serde::Deserialize)]
struct Expected {
    verdict: String,
}

/// A fault that comes seconds into a scenario is brought forward, into the 25 ms that the library watches.
#[test]
fn the_counter_is_used_on_just_those_built_in_machines_where_check_finds_it_sound() {
    let acts_on_counter =
        |fault: &Fault| fault.effect_on_counter(1.0).is_some() || matches!(fault.kind, FaultKind::Scaling(_));
    for (name, text) in BUILT_IN {
        let verdict = toml::from_str::<ScenarioFile>(text).unwrap().expect.verdict;
        let mut scenario = Scenario::parse(text).unwrap();
        let is_faulty = verdict == "fail" && scenario.faults.iter().any(acts_on_counter);
        let expected: &[&str] = match verdict.as_str() {
            // In so short a time, a hypervisor's clock may explain this change of rate. It still spoils the calibration.
            _ if name == "migration" => &["inconsistent", "too little evidence"],
            _ if is_faulty => &["shifted", "inconsistent"],
            "inconclusive" => &["too little evidence"],
            _ => &["passed"],
        };
        if is_faulty {
            scenario.faults.iter_mut().for_each(|fault| fault.at = fault.at.min(10 * MILLISECOND));
        }
        let outcomes: Vec<_> = (0..10).map(|seed| outcome(&Scenario { seed, ..scenario.clone() })).collect();
        // A lost burst can leave a sound machine without evidence, but no luck may give a faulty one a pass.
        let right = outcomes.iter().filter(|outcome| expected.contains(outcome)).count();
        let undecided = outcomes.iter().filter(|&&outcome| outcome == "too little evidence").count();
        assert!(right >= 8 && right + undecided >= outcomes.len(), "{name}: {outcomes:?}");
    }
}

#[test]
fn a_fault_at_any_time_of_the_check_rules_the_counter_out() {
    let faults = [
        "1:offset=5us",
        "0:offset=-5us",
        "all:offset=2ms",
        "all:offset=-1s",
        "2:stuck",
        "all:reset",
        "1:drift=3%",
        "all:glitch=-1ms/1ms",
    ];
    for (fault, at_us) in
        faults.into_iter().flat_map(|fault| [500, 2_000, 9_000, 19_000].map(|at_us| (fault, at_us)))
    {
        // A system clock that is the counter jumps ahead with it.
        for clocksource in
            ["tsc", "kvm-clock"].into_iter().filter(|&name| (name, fault) != ("tsc", "all:offset=2ms"))
        {
            let scenario = Scenario {
                clocksource: clocksource.into(),
                ..with_faults("0-2", &format!("{fault}@{at_us}us"))
            };
            assert!(
                ["shifted", "inconsistent"].contains(&outcome(&scenario)),
                "{fault} at {at_us} us on {clocksource}"
            );
        }
    }
}

#[test]
fn a_cpu_that_misses_the_closing_check_is_too_little_evidence() {
    assert_eq!(outcome(&with_faults("0-3", "3:starved@10ms")), "too little evidence");
}

#[test]
fn a_check_bounds_a_simulated_shift_and_a_calibration_finds_the_frequency() {
    let found = checks::compare_cpus_on(&Check::new().0, simulator(&Scenario::load("socket-shift").unwrap()))
        .unwrap();
    assert!(
        found.worst_violation_ticks <= 95_700 && (95_700..97_000).contains(&found.max_shift_ticks.unwrap()),
        "{found:?}"
    );

    let rate = checks::calibrate_on(simulator(&with_faults("0", "")), 20 * MILLISECOND).unwrap();
    assert!((rate.hz() / 2e9 - 1.0).abs() * 1e9 <= rate.error_ppb(), "{rate:?}");
    let stepped = checks::calibrate_on(simulator(&super::guest("0", "0:offset=50us@9ms")), 20 * MILLISECOND);
    assert!(matches!(stepped, Err(Error::Inconsistent { .. })), "{stepped:?}");
}
