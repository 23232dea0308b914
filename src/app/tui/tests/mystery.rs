//! `learn mystery`: what it hides, what it shows, and how it marks.

use std::collections::BTreeMap;

use ratatui::layout::Size;

use super::snapshots::titled_frame;
use super::*;
use crate::app::base::format::Format;
use crate::app::base::id::{FindingId, Severity};
use crate::app::lessons::mystery::case::{Case, Diagnosis, Kind, WATCHED};
use crate::app::lessons::mystery::{Mystery, WATCHING, wording};
use crate::app::run::wording::{events, findings, headline};
use crate::app::tui::state::{Action, Overlay, Subject};

const SMALL: Size = Size::new(80, 24);

fn in_mystery(case: &Case) -> Rig {
    let mut rig = Rig::new(case.scenario(), 0);
    rig.engine.command(WATCHING).unwrap();
    rig.state.mystery = Some(Mystery::new(case.clone()));
    rig.state.stage_page();
    assert!(!rig.wait(WATCHED), "the bell rang");
    rig
}

/// The first case of each kind.
fn one_of_each() -> Vec<Case> {
    let cases: BTreeMap<_, _> = (1..100).rev().map(Case::drawn).map(|case| (case.truth.kind, case)).collect();
    assert_eq!(cases.len(), Kind::ALL.len());
    cases.into_values().collect()
}

/// The keys that give this diagnosis.
fn typed(diagnosis: &Diagnosis) -> String {
    let Diagnosis { kind, cpus, size } = diagnosis;
    let parts = [
        Some(kind.name().to_owned()),
        kind.has_cpus().then(|| cpus.to_string()),
        (*kind != Kind::None).then(|| kind.size_in_words(*size)),
    ];
    parts.into_iter().flatten().fold("d".into(), |keys, part| format!("{keys}{part}\n"))
}

/// Every screen with its details and overlays, also about each CPU, and after the keys that would show or save a fault.
fn all_that_can_be_seen(rig: &mut Rig) -> String {
    let mut seen = String::new();
    let mut look = |rig: &mut Rig| {
        // The explanations and the list of keys are the same for every machine.
        if rig.state.overlay.is_none_or(|open| !matches!(open.overlay, Overlay::Explanation | Overlay::Keys))
        {
            seen += &(rig.text() + &rig.text_at(220, 70));
        }
    };
    rig.tour(&mut look);
    for keys in (1..=6).map(|steps| format!("2{}\n", "j".repeat(steps))).chain(["2\nw\n".into(), "f".into()])
    {
        for key in keys.chars() {
            rig.press(&key.to_string());
            look(rig);
        }
        (0..3).for_each(|_| rig.key(KeyCode::Esc));
    }
    seen
}

#[test]
fn no_screen_gives_the_answer_away_before_the_guess() {
    for case in one_of_each() {
        let mut rig = in_mystery(&case);
        let whole = rig.engine.snapshot();
        let mut secrets = vec![wording::truth(&case), headline(&whole)];
        secrets.extend(whole.provenance.faults.iter().map(ToString::to_string));
        secrets.extend(whole.events.iter().map(|event| events::event(&whole, event)));
        let before = all_that_can_be_seen(&mut rig);
        let words = ["PASS", "WARN", "FAIL", "Yes:", "No:", "at fault", " sound", "Advice", "None."]
            .map(String::from);
        let ids = FindingId::ALL.iter().map(|id| id.name().to_owned()).filter(|id| id.contains('-'));
        let summaries = findings(&whole).into_iter().map(|finding| finding.summary);
        for secret in secrets.iter().cloned().chain(words).chain(ids).chain(summaries) {
            let line = before.lines().find(|line| line.contains(&secret));
            assert_eq!(line, None, "{secret:?} of {case:?}");
        }
        assert_eq!(before.matches("SIMULATED").count(), before.matches(" clockscope  ").count());
        assert!(rig.state.apply(Action::Save(Format::Json)).is_empty());

        rig.press(&typed(&case.truth));
        let after = all_that_can_be_seen(&mut rig);
        assert!(secrets.iter().take(3).all(|secret| after.contains(secret)), "{secrets:?}");
    }
}

#[test]
fn the_right_diagnosis_leads_to_the_screen_that_shows_it() {
    let mut frames = String::new();
    for case in one_of_each() {
        let mut rig = in_mystery(&case);
        if frames.is_empty() {
            frames += &titled_frame(&mut rig, "the briefing", SMALL);
        }
        let kind = case.truth.kind;
        rig.state.apply(Action::Go(kind.screen()));
        rig.state.selected = case.truth.cpus.first().map(Subject::Cpu);
        frames += &titled_frame(&mut rig, &format!("{}, before the answer", kind.name()), SMALL);
        rig.press(&format!("5{}", typed(&case.truth)));
        rig.shows(" SOLVED  Th");
        assert_eq!(rig.state.screen, kind.screen());
        frames += &titled_frame(&mut rig, &format!("{}, answered", kind.name()), SMALL);
    }
    insta::assert_snapshot!("mystery", frames);
}

#[test]
fn clockscope_itself_finds_what_each_seed_plants() {
    for case in rounds(7).map(|round| Case::drawn(100 + round)) {
        let snapshot = in_mystery(&case).engine.snapshot();
        let found = findings(&snapshot);
        let id = match case.truth.kind {
            Kind::None | Kind::Stall => {
                assert!(found.iter().all(|finding| finding.severity == Severity::Info), "{case:?}");
                let longest = snapshot.stalls.longest.unwrap_or(0) as f64;
                assert!((longest - case.truth.size).abs() < 0.1 * MILLISECOND as f64, "{case:?}: {longest}");
                continue;
            }
            Kind::Shift => FindingId::CpuShift,
            Kind::Drift => FindingId::CpuDrift,
            Kind::Jump if case.truth.size > 0.0 => FindingId::CounterJump,
            Kind::Jump => FindingId::CounterBackwards,
            Kind::Rate => FindingId::WrongRate,
            Kind::Step => FindingId::WallClockStep,
        };
        assert!(
            found.iter().any(|finding| finding.id == id && finding.cpus == case.truth.cpus),
            "{case:?}: {found:#?}"
        );
    }
}

#[test]
fn each_wrong_part_is_named_and_a_slip_of_the_keys_costs_nothing() {
    let case = one_of_each().into_iter().find(|case| case.truth.kind == Kind::Drift).unwrap();
    let mut rig = in_mystery(&case);
    for (keys, shown) in [
        ("ddrfit\n", "none of the kinds"),
        ("ddrift\n9\n", "CPUs 0 to 5"),
        ("d Drift\nCPUs 1 and 2\n5ms\n", "needs a unit of rate"),
    ] {
        rig.press(keys);
        rig.shows(shown);
        rig.key(KeyCode::Esc);
        rig.shows(" MYSTERY ");
    }
    let of_size = |factor: f64| Diagnosis { size: factor * case.truth.size, ..case.truth.clone() };
    assert_eq!(
        [0.7, 0.8, -1.0, 1.2, 1.3].map(|factor| of_size(factor).mistakes(&case.truth).len()),
        [1, 0, 0, 0, 1]
    );
    assert_eq!(wording::marking(&Diagnosis::of(Kind::None), &case.truth), "You said none.");
    rig.press("ddrift\n0\n900ppm\n");
    rig.shows("NOT SOLVED");
    rig.shows("you said CPU 0 and 900 ppm");
    rig.press("1d");
    rig.shows("NOT SOLVED");
}

#[test]
fn a_seed_keeps_its_machine() {
    let truths: Vec<_> =
        (1..=20).map(|seed| format!("{seed}: {}", wording::truth(&Case::drawn(seed)))).collect();
    insta::assert_snapshot!("seeds", truths.join("\n"));
}
