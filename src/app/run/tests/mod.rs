//! Simulated machines through the whole engine: the right verdict, finding and blame.

mod advice;
mod episodes;
mod events;
mod excerpts;
mod library;
mod mutations;
mod oracle;
mod random;
mod recordings;
mod sandbox;
mod scenarios;
mod suspect_clocks;

pub use super::coverage::Selection;
pub use super::engine::*;
pub use super::finding::Finding;
pub use super::plan::CHECK_DURATION;
pub use super::plan::Plan;
pub use super::settings::Scope;
pub use super::settings::Settings;
pub use super::simulator::scenario::Scenario;
pub use super::snapshot::Snapshot;
pub use super::wording::{self, headline};
pub use crate::app::base::id::{FindingId, Severity, Verdict};
pub use crate::counter::cpu_set::CpuSet;

/// The rounds of a seeded test: `in_full` times `CLOCKSCOPE_STRETCH`, which is 1 in CI and otherwise a tenth.
pub(crate) fn rounds(in_full: u64) -> std::ops::Range<u64> {
    let stretch = std::env::var("CLOCKSCOPE_STRETCH").map_or(0.1, |factor| factor.parse().expect("a number"));
    0..(in_full as f64 * stretch).ceil() as u64
}

pub fn machine(cpus: &str, faults: &str) -> Scenario {
    let faults = faults.split_whitespace().map(|fault| fault.parse().unwrap()).collect();
    Scenario {
        faults,
        duration: CHECK_DURATION,
        ..Scenario::healthy("test", cpus.parse().unwrap(), 2_000_000_000)
    }
}

/// A machine whose system clocks do not follow its counters.
pub fn guest(cpus: &str, faults: &str) -> Scenario {
    Scenario { clocksource: "kvm-clock".into(), ..machine(cpus, faults) }
}

pub fn start(scenario: &Scenario, plan: Plan, scope: Scope) -> Engine {
    let origin = Origin::Simulated { selection: Selection::Usual, scenario: scenario.clone() };
    Engine::start(&origin, plan, Settings::new(scope)).unwrap()
}

pub fn start_check(scenario: &Scenario) -> Engine {
    start(scenario, Plan::Check { duration: scenario.duration }, Scope::Everything)
}

pub fn check(scenario: &Scenario) -> Snapshot {
    start_check(scenario).run(|_| true).unwrap()
}

pub fn finding(snapshot: &Snapshot, id: FindingId) -> &Finding {
    snapshot
        .findings
        .iter()
        .find(|finding| finding.id() == id)
        .unwrap_or_else(|| panic!("{}", headline(snapshot)))
}

/// The findings that bear on the verdict, as in `cpu-shift 2-3; slow-clock`.
pub fn charges(snapshot: &Snapshot) -> String {
    let grave = snapshot.findings.iter().filter(|finding| finding.severity() > Severity::Info);
    // A system clock that only follows the counters is no charge of its own.
    let grave = grave.filter(|finding| finding.severity() != Severity::Fail || finding.faults() > 0);
    let charge = |finding: &Finding| format!("{} {}", finding.id().name(), finding.cpus()).trim().to_owned();
    grave.map(charge).collect::<Vec<_>>().join("; ")
}

/// Fails with the first few wrong answers, not only the first.
#[track_caller]
pub fn assert_none_wrong(wrong: impl Iterator<Item = String>) {
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{} wrong:\n{}", wrong.len(), wrong[..wrong.len().min(30)].join("\n"));
}
