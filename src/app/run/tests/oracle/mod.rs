//! Random machines with several faults at once. Each report is held against the raw observations and the planted truth.
//!
//! `CLOCKSCOPE_STRETCH=50` makes it 200,000 machines, and `CLOCKSCOPE_FIRST_SEED=N` takes other ones. With
//! `CLOCKSCOPE_SEED=7` one machine runs alone, and its file, bursts and findings are printed. A machine that taught something
//! goes into tests/scenarios, where it keeps its meaning when the generator changes.

mod case;
mod claims;
mod faults;
mod findings;
mod truth;

use std::sync::mpsc::{self, Sender};

use self::case::{Case, Outcome, require};
use self::faults::random_faults;
use self::truth::Truth;
use super::random::{complaint, random_machine};
use crate::app::run::observation::Observation;
use crate::app::run::plan::WATCH_PERIOD;
use crate::app::run::planned::PlannedSource;
use crate::app::run::planting;
use crate::app::run::settings::Provenance;
use crate::app::run::simulator::Simulator;
use crate::app::run::source::ObservationSource;
use crate::app::run::source::SourceError;
use crate::app::run::tests::*;
use crate::app::watch::watcher::Watch;
use crate::counter::methods::ShiftMethod;
use crate::counter::units::Nanos;
use crate::counter::units::{MILLISECOND, SECOND};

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

fn number_in(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().expect("a number"))
}

/// Runs a command on a machine, and holds all that it says against the truth.
fn examine(scenario: &Scenario, plan: Plan, scope: Scope) -> Outcome {
    let (truth, (sender, receiver), mut observations) = (Truth::of(scenario), mpsc::channel(), Vec::new());
    let source =
        PlannedSource::new(Simulator::new(scenario.clone(), &Selection::Usual).unwrap(), plan, false);
    let provenance = Provenance { scenario: Some(scenario.title.clone()), ..Provenance::default() };
    let mut engine = Engine::new(Box::new(Tapped(source, sender)), Settings::new(scope), provenance);
    let mut examine_one = |snapshot: &Snapshot, check: &dyn Fn(&Case) -> Outcome| {
        observations.extend(receiver.try_iter());
        let case = Case { truth: &truth, observations: &observations, snapshot };
        let outcome = check(&case)
            .map_err(|why| format!("{why} | at {} | {}", snapshot.now, complaint(scenario, snapshot)));
        if outcome.is_err() && number_in("CLOCKSCOPE_SEED").is_some() {
            case.pair_bursts().for_each(|(at, burst)| {
                println!(
                    "{at}: {:?} {:?} {:?}",
                    burst.cpus.both(),
                    burst.back.least().map(|least| -least),
                    burst.there.least()
                )
            });
            snapshot.findings.iter().for_each(|finding| println!("{finding:?}"));
        }
        outcome
    };
    if !matches!(plan, Plan::Watch { .. }) {
        return examine_one(&engine.run(|_| true).unwrap(), &|case| case.check());
    }
    // A line says what a finding said at that look.
    let (mut watch, mut told) = (Watch::new(&mut engine), Vec::new());
    while let Some(look) = watch.next_look(|| true).unwrap() {
        if !look.news.is_empty() {
            examine_one(&look.snapshot, &|case| case.check_findings())?;
        }
        told.extend(look.news);
    }
    let last = watch.last_look(false);
    told.extend(last.news);
    examine_one(&last.snapshot, &|case| {
        let failures = told.iter().filter(|item| item.event.severity == Severity::Fail);
        let named = failures.clone().fold(CpuSet::default(), |all, item| all.union(&item.event.cpus));
        require!(
            (failures.count() > 0) == (case.snapshot.verdict == Verdict::Fail),
            "the lines and the verdict disagree"
        );
        for finding in case.snapshot.findings.iter().filter(|finding| finding.is_about_counters()) {
            require!(finding.cpus().without(&named).is_empty(), "no line names {}", finding.cpus());
        }
        case.check()
    })
}

fn scenario_file(scenario: &Scenario, duration: Nanos) -> String {
    let Scenario { cpus, hz, sockets, step_ticks, clocksource, latency, socket_latency, seed, .. } = scenario;
    let faults = planting::labels(&scenario.faults);
    format!(
        "title = \"A hard case\"\ncpus = \"{cpus}\"\nhz = {hz}\nsockets = {sockets}\nstep_ticks = {step_ticks}\n\
         clocksource = \"{clocksource}\"\nlatency = \"{latency}ns\"\nsocket_latency = \"{socket_latency}ns\"\n\
         duration = \"{duration}ns\"\nseed = {seed}\nfaults = {faults:#?}"
    )
}

/// `plan_for` gives the plan, and about how long it takes.
fn assert_oracle_holds(count: u64, scope: Scope, plan_for: impl Fn(u64) -> (Plan, Nanos)) {
    let first = number_in("CLOCKSCOPE_FIRST_SEED").unwrap_or(0);
    let seeds = number_in("CLOCKSCOPE_SEED").map_or(first..first + rounds(count).end, |seed| seed..seed + 1);
    assert_none_wrong(seeds.filter_map(|seed| {
        let ((mut scenario, mut random), (plan, length)) = (random_machine(seed), plan_for(seed));
        scenario.faults = random_faults(&scenario, length, &mut random);
        if number_in("CLOCKSCOPE_SEED").is_some() {
            println!("{}", scenario_file(&scenario, length));
        }
        examine(&scenario, plan, scope).err()
    }));
}

const SHIFT: Plan = Plan::Shift { method: ShiftMethod::Stream, probes: 1_000 };

#[test]
fn check_says_no_more_than_is_true() {
    assert_oracle_holds(2_000, Scope::Everything, |seed| {
        let duration = if seed % 8 == 1 { SECOND } else { CHECK_DURATION };
        (Plan::Check { duration }, duration)
    });
}

#[test]
fn watch_says_no_more_than_is_true() {
    assert_oracle_holds(200, Scope::Everything, |seed| {
        // The long ones outlast the ledger, so that its older part is folded.
        let duration = if seed % 16 == 1 { 60 * SECOND } else { 3 * SECOND };
        (Plan::Watch { duration: Some(duration), period: WATCH_PERIOD }, duration)
    });
}

#[test]
fn shift_says_no_more_than_is_true() {
    assert_oracle_holds(1_000, Scope::Shift, |_| (SHIFT, 9 * MILLISECOND));
}

#[test]
fn calibrate_says_no_more_than_is_true() {
    assert_oracle_holds(500, Scope::Calibration, |_| (Plan::usual_calibration(), 16 * MILLISECOND));
}

#[test]
fn cost_says_no_more_than_is_true() {
    assert_oracle_holds(300, Scope::Cost, |_| (Plan::Cost { turns: 32 }, 10 * MILLISECOND));
}

/// Each file is run by the command that its folder is named after.
#[test]
fn the_hard_machines_get_no_false_statement() {
    let files = |command: &str| {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scenarios").join(command);
        folder
            .read_dir()
            .unwrap()
            .map(|entry| Scenario::load(entry.unwrap().path().to_str().unwrap()).unwrap())
    };
    let checks = files("check")
        .map(|scenario| examine(&scenario, Plan::Check { duration: scenario.duration }, Scope::Everything));
    let shifts = files("shift").map(|scenario| examine(&scenario, SHIFT, Scope::Shift));
    let watches = files("watch").map(|scenario| {
        let plan = Plan::Watch { duration: Some(scenario.duration), period: WATCH_PERIOD };
        examine(&scenario, plan, Scope::Everything)
    });
    assert_none_wrong(checks.chain(shifts).chain(watches).filter_map(Result::err));
}
