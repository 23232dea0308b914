use crate::app::run::simulator::scenario::BUILT_IN;
use crate::app::run::tests::*;
use crate::counter::methods::ShiftMethod;
use crate::counter::units::SECOND;

#[derive(serde::Deserialize)]
struct File {
    expect: Expected,
}

#[derive(serde::Deserialize)]
struct Expected {
    verdict: Verdict,
    #[serde(default)]
    findings: Vec<FindingId>,
    blamed: Option<String>,
}

#[test]
fn every_built_in_machine_gives_its_answer_for_twenty_seeds() {
    for (name, text) in BUILT_IN {
        let expected = toml::from_str::<File>(text).unwrap().expect;
        for seed in rounds(20) {
            let snapshot = check(&Scenario { seed, ..Scenario::parse(text).unwrap() });
            let context = format!("{name}, seed {seed}: {}", charges(&snapshot));
            assert_eq!(snapshot.verdict, expected.verdict, "{context}");
            let found: Vec<_> = expected.findings.iter().map(|&id| finding(&snapshot, id)).collect();
            if let Some(blamed) = &expected.blamed {
                assert_eq!(&found[0].cpus().to_string(), blamed, "{context}");
            }
            let is_due = |other: &Finding| {
                other.severity() == Severity::Info
                    || found.contains(&other)
                    || (other.id() == FindingId::ClockBackwards && other.faults() == 0)
            };
            assert!(snapshot.findings.iter().all(is_due), "{context}");
        }
    }
}

#[test]
fn all_pairs_of_256_cpus_take_under_a_simulated_second() {
    let plan = Plan::Shift { method: ShiftMethod::Stream, probes: 1_000 };
    let snapshot =
        start(&Scenario::load("healthy-server").unwrap(), plan, Scope::Shift).run(|_| true).unwrap();
    assert_eq!(snapshot.verdict, Verdict::Pass);
    assert!(snapshot.now < SECOND, "{}", snapshot.now);
}

#[test]
fn a_socket_is_named() {
    let snapshot = check(&Scenario::load("socket-shift").unwrap());
    assert!(
        wording::headline(&snapshot).starts_with("Socket 2 (CPUs 36-53) is 38.3 µs behind"),
        "{}",
        wording::headline(&snapshot)
    );
}

#[test]
fn the_manual_covers_every_finding_and_scenario() {
    let (findings, simulator) =
        (include_str!("../../../../docs/findings.md"), include_str!("../../../../docs/simulator.md"));
    assert_none_wrong(
        (FindingId::ALL.iter().map(|id| (id.name(), findings)))
            .chain(BUILT_IN.map(|built_in| (built_in.0, simulator)))
            .filter(|(name, page)| !page.contains(&format!("`{name}`")))
            .map(|missing| missing.0.to_owned()),
    );
}
