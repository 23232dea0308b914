//! Random machines with several faults at once. Each report is held against the raw observations and the planted truth.
//!
//! `CLOCKSCOPE_STRETCH=50` makes it 100,000 machines for `check`. `CLOCKSCOPE_SEED=7` runs that machine alone, and
//! prints its meetings and findings.

mod claims;
mod truth;

use std::sync::mpsc::{self, Sender};

use self::claims::Case;
use self::truth::{Truth, random_faults};
use super::random::{complaint, random_machine};
use crate::app::run::observation::Observation;
use crate::app::run::planned::PlannedSource;
use crate::app::run::settings::Provenance;
use crate::app::run::simulator::Simulator;
use crate::app::run::source::ObservationSource;
use crate::app::run::source::SourceError;
use crate::app::run::tests::*;
use crate::counter::methods::ShiftMethod;
use crate::counter::units::Nanos;
use crate::counter::units::{MILLISECOND, SECOND};

/// Seeds of machines whose faults combine in ways that a few thousand others are unlikely to repeat.
const HARD_FOR_CHECK: &[u64] = &[11064, 13955, 29540, 34807, 58258, 66419, 69460, 69716, 77221, 91316];
const HARD_FOR_SHIFT: &[u64] = &[
    2408, 9371, 15360, 18569, 19802, 24089, 37922, 38929, 40884, 44120, 46027, 50938, 52782, 56192, 67331,
    71017, 75019, 81708, 85014,
];

/// Passes a copy of every observation on.
struct Tapped<S>(S, Sender<Observation>);

impl<S: ObservationSource> ObservationSource for Tapped<S> {
    fn due(&mut self) -> Result<Option<Nanos>, SourceError> {
        self.0.due()
    }

    fn step(&mut self) -> Vec<Observation> {
        let observations = self.0.step();
        observations.iter().for_each(|observation| self.1.send(observation.clone()).unwrap());
        observations
    }

    fn extend(&mut self) -> bool {
        self.0.extend()
    }
}

/// `plan_for` gives the plan, and about how long it takes.
fn assert_oracle_holds(
    seeds: impl Iterator<Item = u64>,
    scope: Scope,
    plan_for: impl Fn(u64) -> (Plan, Nanos),
) {
    let only = std::env::var("CLOCKSCOPE_SEED").ok().map(|seed| seed.parse::<u64>().expect("a number"));
    assert_none_wrong(only.map_or_else(|| seeds.collect(), |seed| vec![seed]).into_iter().filter_map(
        |seed| {
            let ((mut scenario, mut random), (plan, length)) = (random_machine(seed), plan_for(seed));
            scenario.faults = random_faults(&scenario, length, &mut random);
            let (sender, receiver) = mpsc::channel();
            let source =
                PlannedSource::new(Simulator::new(scenario.clone(), &Selection::Usual).unwrap(), plan, false);
            let provenance = Provenance { scenario: Some(scenario.title.clone()), ..Provenance::default() };
            let snapshot = Engine::new(Box::new(Tapped(source, sender)), Settings::new(scope), provenance)
                .run(|_| true)
                .unwrap();
            let case = Case {
                scenario: &scenario,
                truth: Truth::of(&scenario),
                observations: receiver.try_iter().collect(),
                snapshot: &snapshot,
            };
            if only.is_some() {
                case.print();
            }
            case.check().err().map(|why| format!("{why} | {}", complaint(&scenario, &snapshot)))
        },
    ));
}

#[test]
fn check_says_no_more_than_is_true() {
    assert_oracle_holds(HARD_FOR_CHECK.iter().copied().chain(rounds(2_000)), Scope::Everything, |seed| {
        let duration = if seed.is_multiple_of(8) { SECOND } else { CHECK_DURATION };
        (Plan::Check { duration }, duration)
    });
}

#[test]
fn shift_says_no_more_than_is_true() {
    assert_oracle_holds(HARD_FOR_SHIFT.iter().copied().chain(rounds(1_000)), Scope::Shift, |_| {
        (Plan::Shift { method: ShiftMethod::Stream, probes: 1_000 }, 9 * MILLISECOND)
    });
}

#[test]
fn calibrate_says_no_more_than_is_true() {
    assert_oracle_holds(rounds(500), Scope::Calibration, |_| (Plan::usual_calibration(), 16 * MILLISECOND));
}

#[test]
fn cost_says_no_more_than_is_true() {
    assert_oracle_holds(rounds(300), Scope::Cost, |_| (Plan::Cost { turns: 32 }, 10 * MILLISECOND));
}
