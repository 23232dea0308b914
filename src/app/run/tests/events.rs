//! Faults that no built-in machine has.

use super::recordings::{record, replay, unpacked};
use crate::app::run::tests::*;
use crate::counter::units::SECOND;

fn watch(cpus: &str, faults: &str, seed: u64) -> Snapshot {
    check(&Scenario { seed, duration: SECOND, ..guest(cpus, faults) })
}

#[track_caller]
fn assert_charges(cpus: &str, seeds: u64, cases: &[(&str, &str)]) {
    assert_none_wrong(cases.iter().flat_map(|&(faults, expected)| {
        let found = rounds(seeds).map(move |seed| (seed, charges(&watch(cpus, faults, seed))));
        let mut wrong = found.filter(move |found| found.1 != expected);
        wrong.next().map(|(seed, found)| format!("{faults}, seed {seed}: {found}"))
    }));
}

#[test]
fn a_step_is_one_finding_whenever_it_comes() {
    assert_charges(
        "0-3",
        3,
        &[
            ("2:offset=300ticks@500ms", "counter-jump 2"),
            ("2:offset=-300ticks@500ms", "counter-backwards 2"),
            ("0:offset=-1s@500ms", "counter-backwards 0"),
            ("0-2:offset=1ms@500ms", "counter-jump 0-2"),
            ("2:offset=1ms@1ms", "counter-jump 2"),
            ("all:offset=1ms@1ms", "counter-jump 0-3"),
            ("all:offset=-1ms@15ms", "counter-backwards 0-3"),
            ("all:offset=1s@999ms", "counter-jump 0-3"),
            ("2:reset@500ms", "counter-backwards 2"),
            ("all:reset@500ms", "counter-backwards 0-3"),
            ("2:stuck@500ms", "counter-stuck 2"),
            ("all:stuck", "counter-stuck 0-3"),
        ],
    );
}

#[test]
fn a_change_of_rate_is_laid_to_those_that_changed() {
    assert_charges(
        "0-3",
        3,
        &[
            ("2:drift=1ppm", "cpu-drift 2"),
            ("0:drift=10%", "cpu-drift 0"),
            ("2:drift=5ppm@500ms", "cpu-drift 2"),
            ("2:drift=500ppm@500ms", "cpu-drift 2"),
            ("0-1:drift=500ppm@500ms", "cpu-drift 0-1"),
            ("0-2:drift=500ppm@500ms", "cpu-drift 0-2"),
            ("all:drift=1500ppm@500ms", "rate-unstable 0-3"),
            ("all:drift=5000ppm@15ms", "rate-unstable 0-3"),
            ("2:scaling=0.4", "rate-unstable 2"),
            ("all:scaling=0.9@500ms", "rate-unstable 0-3"),
        ],
    );
}

#[test]
fn two_faults_are_two_findings() {
    assert_charges(
        "0-3",
        3,
        &[
            ("1:offset=1ms 2:stuck", "counter-stuck 2; cpu-shift 1"),
            ("1:offset=1ms 2:drift=20ppm", "cpu-drift 2; cpu-shift 1"),
            ("1:offset=1ms 2:offset=-500us", "cpu-shift 1; cpu-shift 2"),
            ("1:offset=1ms 2:glitch=-2048ticks/2ms", "counter-backwards 2; cpu-shift 1"),
            ("1:offset=1ms all:glitch=-2048ticks/2ms", "counter-backwards 0-3; cpu-shift 1"),
            ("1:offset=1ms all:offset=1s@500ms", "counter-jump 0-3; cpu-shift 1"),
            ("1:offset=1ms 2:starved", "cpu-shift 1; too-little-evidence 2"),
        ],
    );
}

#[test]
fn a_suspend_is_no_fault_and_hides_none() {
    assert_charges(
        "0-3",
        3,
        &[
            ("all:suspend=1h@500ms", ""),
            ("all:suspend=1h@999ms all:reset@999ms", ""),
            ("all:suspend=1h@500ms 1:offset=1ms", "cpu-shift 1"),
            ("all:suspend=1h@500ms 1:offset=1ms@500ms", "cpu-shift 1"),
            ("all:suspend=1h@500ms 1:reset@500ms", "cpu-shift 1"),
            ("all:suspend=1h@500ms all:reset@500ms 1:offset=1ms", "cpu-shift 1"),
            ("all:suspend=1h@500ms 1:drift=20ppm", "cpu-drift 1"),
        ],
    );
    for (reset, words) in [("", "did not restart"), ("all:reset@500ms", "the counter restarted")] {
        let snapshot = watch("0-1", &format!("all:suspend=1h@500ms {reset}"), 0);
        assert!(wording::findings(&snapshot).iter().any(|finding| finding.summary.contains(words)));
    }
}

#[test]
fn faults_of_the_system_clocks_leave_the_counter_in_the_clear() {
    assert_charges(
        "0-3",
        3,
        &[
            ("all:monotonic-step=-400ms@500ms", "clock-backwards"),
            ("all:monotonic-step=400ms@500ms", "clock-rates-differ"),
            ("all:wall-step=1s@500ms", ""),
            ("all:wall-step=1100ms@500ms", "wall-clock-jump"),
            ("all:wall-step=-1ms@500ms", "wall-clock-jump"),
            ("all:slew=480ppm", ""),
            ("all:slew=-520ppm", "clock-rates-differ"),
            ("all:slew=900ppm@900ms", "clock-rates-differ"),
            ("all:clocksource=hpet@990ms", "clocksource-changed; slow-clock"),
        ],
    );
    assert!(wording::headline(&watch("0-1", "all:monotonic-step=400ms@500ms", 0)).contains("gained 400 ms"));
}

#[test]
fn halves_that_have_not_all_met_are_not_mixed() {
    assert_charges(
        "0-63",
        2,
        &[
            ("33-63:offset=900ticks@700ms", "counter-jump 33-63"),
            ("33-63:drift=9ppm@500ms", "cpu-drift 33-63"),
            // Nothing shows which of two equal sides made so small a move.
            ("32-63:offset=900ticks@700ms", "counter-jump 0-63"),
            ("32-63:offset=9us@700ms", "counter-jump 32-63"),
        ],
    );
    assert_eq!(charges(&check(&machine("0-599", "300-599:offset=1us"))), "cpu-shift 300-599");
}

#[test]
fn a_step_during_calibration_fails_it() {
    let mut engine = start(&guest("0", "0:offset=100us@10ms"), Plan::usual_calibration(), Scope::Calibration);
    assert_eq!(charges(&engine.run(|_| true).unwrap()), "counter-jump 0");
}

#[test]
fn a_starved_cpu_hands_over_what_needs_only_one() {
    for (plan, scope) in
        [(Plan::usual_calibration(), Scope::Calibration), (Plan::Cost { turns: 8 }, Scope::Cost)]
    {
        assert_eq!(charges(&start(&machine("0-1", "0:starved"), plan, scope).run(|_| true).unwrap()), "");
    }
}

#[test]
fn pairs_that_never_met_put_no_blame_on_the_innocent() {
    const PAIRS: [[u32; 2]; 6] = [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]];
    for (planted, offset) in [(0, "10us"), (1, "10us"), (1, "-10us"), (3, "10us")] {
        let text = unpacked(&record(&machine("0-3", &format!("{planted}:offset={offset}"))).0);
        assert_none_wrong((0..1 << PAIRS.len()).filter_map(|chosen: u32| {
            let (met, unmet): (Vec<_>, Vec<_>) = (0..).zip(PAIRS).partition(|pair| chosen >> pair.0 & 1 == 1);
            let marks: Vec<_> = unmet.iter().map(|(_, [a, b])| format!("\"cpus\":[{a},{b}]")).collect();
            let kept: Vec<_> =
                text.lines().filter(|line| !marks.iter().any(|mark| line.contains(mark))).collect();
            let snapshot = replay((kept.join("\n") + "\n").as_bytes()).unwrap().0;

            let shown = met.iter().filter(|pair| pair.1.contains(&planted)).count();
            let named = snapshot.findings.iter().find(|finding| finding.id() == FindingId::CpuShift);
            let is_right = match named {
                None => shown == 0,
                Some(finding) if shown > 0 && met.len() - shown >= 2 => {
                    finding.cpus().as_slice() == [planted]
                }
                // Against the shifted CPU alone, it is true that another is off.
                Some(finding) => finding.cpus().contains(planted) || snapshot.shifts.reference == planted,
            };
            (!is_right)
                .then(|| format!("{planted} by {offset}, with {met:?}: {}", wording::headline(&snapshot)))
        }));
    }
}

#[test]
fn a_brief_check_goes_on_until_a_drift_shows() {
    let brief = Scenario { duration: 1, ..machine("0-1", "1:offset=1ms 1:drift=2ppm") };
    assert_eq!(charges(&check(&brief)), "cpu-drift 1");
}

#[test]
fn the_error_a_day_follows_the_present_slope_and_no_step() {
    let slewed = check(&Scenario { duration: 10 * SECOND, ..machine("0-1", "all:slew=20ppm@2s") });
    let per_day = slewed.clock_drifts[1].per_day.unwrap();
    assert!(per_day.contains(-1.728e9) && per_day.high - per_day.low < 1e7, "{per_day:?}");

    let stepped = check(&Scenario { duration: 3 * SECOND, ..guest("0-1", "all:offset=1ms@500ms") });
    let against_raw = &stepped.clock_drifts[0];
    assert!((against_raw.now - 1e6).abs() < 1e3, "{}", against_raw.now);
    assert!(against_raw.per_day.unwrap().largest_size() < 1e8, "{:?}", against_raw.per_day);
}

#[test]
fn cpus_that_drift_together_show_no_step_back_between_them() {
    let map = watch("0-63", "32-63:drift=9ppm", 1).shifts.map.clone();
    let goes_back =
        |row: usize, column: usize| (i64::MIN + 1..0).contains(&map.bounds[row * map.side + column]);
    assert!((32..64).all(|row| goes_back(row, 0) && !(32..64).any(|column| goes_back(row, column))));
}
