//! Damaged input to each parser, through to the report: an answer or a refusal, never a panic.

use fastrand::Rng;

use super::recordings::{record, replay, unpacked};
use crate::app::base::terminal::Look;
use crate::app::fleet::report::{Comparison, Entry};
use crate::app::host::command::report_on;
use crate::app::kernel_log::evidence::paste::Paste;
use crate::app::report::Report;
use crate::app::run::simulator::scenario::BUILT_IN;
use crate::app::run::tests::*;
use crate::input::parse;
use crate::input::text;

const NUMBERS: &str = "0 1 -1 2 7 0.5 1e30 1e-30 4294967295 9223372036854775807 -9223372036854775808 18446744073709551615 3000000000000000000";
const PIECES: [&str; 16] =
    ["-", ".", ",", "_", "e", "@", ":", "=", "/", "\"", "[", " ", "\n", "µ", "İ", "\x1b[2J"];

fn mutate(text: &str, random: &mut Rng) -> String {
    let (mut text, numbers): (_, Vec<_>) = (text.to_owned(), NUMBERS.split(' ').collect());
    for _ in 0..random.usize(1..4) {
        let at = text.floor_char_boundary(random.usize(..=text.len()));
        let end = text.floor_char_boundary(at + random.usize(..12));
        match random.u32(..8) {
            0 => text.replace_range(at..end, ""),
            1 => text.insert_str(at, random.choice(PIECES).unwrap()),
            2 => text = format!("{}{}", &text[..end], &text[at..]),
            // Another number keeps the syntax, and so reaches the arithmetic.
            _ => {
                let Some(digit) = text[at..].find(|c: char| c.is_ascii_digit()) else { continue };
                let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
                let start = text[..at + digit].trim_end_matches(is_numeric).len();
                let end = text.len() - text[start..].trim_start_matches(is_numeric).len();
                text.replace_range(start..end, random.choice(&numbers).unwrap());
            }
        }
    }
    text
}

/// `read` says whether it took the text. Some must get through, or the test shows nothing.
fn try_mutations(samples: &[&str], count: u64, read: impl Fn(&str) -> bool) {
    let mut accepted = 0;
    assert_none_wrong(rounds(count).filter_map(|seed| {
        let random = &mut Rng::with_seed(seed);
        let text = mutate(random.choice(samples).unwrap(), random);
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| read(&text)));
        accepted += u64::from(matches!(outcome, Ok(true)));
        outcome.is_err().then(|| format!("seed {seed}: {}", text::shortened(&text, 200)))
    }));
    assert!(accepted > rounds(count).end / 50, "only {accepted} were read");
}

fn present(snapshot: &Snapshot) {
    present_report(&Report::of(snapshot));
}

fn present_report(report: &Report) {
    assert!(!Look { colour: false, ascii: false }.render(&report.blocks()).contains('\x1b'));
    assert!(serde_json::from_str::<serde_json::Value>(&report.to_json()).is_ok());
}

fn simulate(scenario: Scenario) -> bool {
    let is_quick = scenario.cpus.len() <= 16;
    let origin = Origin::Simulated { selection: Selection::Usual, scenario };
    let start =
        || Engine::start(&origin, Plan::Check { duration: CHECK_DURATION }, Settings::new(Scope::Everything));
    is_quick && start().map(|mut engine| present(&engine.run(|_| true).unwrap())).is_ok()
}

#[test]
fn values() {
    try_mutations(
        &["1.5 s", "10µs", "-300ticks", "83ppm", "1995.312 MHz", "2.6e9", "2,599,998,971", "0-3,8"],
        20_000,
        |text| {
            [
                parse::signed_duration(text).is_ok(),
                parse::span(text).is_ok(),
                parse::hertz(text).is_ok(),
                parse::ppm(text).is_ok(),
                parse::share(text).is_ok(),
                parse::count(text).is_ok(),
                text.parse::<CpuSet>().is_ok(),
            ]
            .contains(&true)
        },
    );
}

#[test]
fn faults() {
    let samples = "1:offset=-2ms@100ms 1:offset=5ticks 0:drift=50ppm@1ms 1:glitch=-2048ticks/2ms all:scaling=0.4 1:reset@9ms \
        all:suspend=30min@50ms all:wall-step=-4s@9ms all:monotonic-step=-4s@9ms all:slew=900ppm 0-1:starved@5ms";
    try_mutations(&samples.split(' ').collect::<Vec<_>>(), 1_000, |text| {
        text.parse().is_ok_and(|fault| simulate(Scenario { faults: vec![fault], ..machine("0-2", "") }))
    });
}

#[test]
fn scenarios() {
    try_mutations(&BUILT_IN.map(|built_in| built_in.1), 600, |text| {
        Scenario::parse(text).is_ok_and(simulate)
    });
}

#[test]
fn kernel_logs() {
    let samples = [
        include_str!("../../../../tests/samples/warp.log"),
        include_str!("../../../../tests/samples/watchdog.log"),
        include_str!("../../../../tests/samples/session.log"),
    ];
    try_mutations(&samples, 2_000, |log| {
        let report = report_on(&Paste::read(log.lines()));
        present_report(&report);
        report.verdict == Verdict::Warn
    });
}

#[test]
fn recordings() {
    let shortened = |faults| {
        let text = unpacked(&record(&machine("0-2", faults)).0);
        // Costs would otherwise draw nearly all the damage.
        text.lines().filter(|line| line.len() < 1_500).flat_map(|line| [line, "\n"]).collect::<String>()
    };
    let samples = ["", "1:drift=50ppm all:suspend=1h@100ms", "1:offset=1us 2:glitch=1us/1ms"].map(shortened);
    try_mutations(&samples.each_ref().map(String::as_str), 600, |text| {
        replay(text.as_bytes()).map(|replayed| present(&replayed.0)).is_ok()
    });
}

#[test]
fn reports() {
    let sample = include_str!("../../../../tests/samples/report-schema-1.json");
    let sound = Entry::parse("sound".into(), sample).unwrap();
    try_mutations(&[sample], 500, |text| {
        let Ok(entry) = Entry::parse("damaged".into(), text) else { return false };
        let fleet = Comparison::of_fleet(vec![sound.clone(), sound.clone(), entry.clone()], Vec::new());
        for comparison in [fleet, Comparison::of_pair(sound.clone(), entry)] {
            assert!(!(Look::default().render(&comparison.blocks()) + &comparison.to_csv()).contains('\x1b'));
        }
        true
    });
}

#[test]
fn metrics_settings() {
    try_mutations(&[include_str!("../../../../tests/samples/settings-1.json")], 2_000, |text| {
        let refusal = crate::metrics::Settings::from_json(text).err();
        assert!(refusal.iter().all(|refusal| !refusal.to_string().contains('\x1b')));
        refusal.is_none()
    });
}
