//! Faults that come and go, or come together, and what a report says of them.

use super::recordings::{record, replay, unpacked};
use crate::app::base::format::Content;
use crate::app::report::Report;
use crate::app::run::evidence::Evidence;
use crate::app::run::recording::reader::Replay;
use crate::app::run::settings::Limits;
use crate::app::run::tests::*;
use crate::counter::methods::CalibrationMethod;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::Nanos;
use crate::counter::units::{HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND};

fn built_in(name: &str, cpus: &str, faults: &str) -> Scenario {
    let Scenario { cpus, faults, .. } = machine(cpus, faults);
    Scenario { cpus, faults, sockets: 1, ..Scenario::load(name).unwrap() }
}

fn two(faults: &str) -> Scenario {
    built_in("healthy-server", "0-1", faults)
}

/// The same, with system clocks that do not follow the counters.
fn independent(scenario: Scenario) -> Scenario {
    Scenario { clocksource: "kvm-clock".into(), ..scenario }
}

fn answer(report: &Report, id: &str) -> String {
    let answer = report.answers.iter().find(|answer| answer.id == id).unwrap();
    format!("{}: {}", answer.word(), answer.detail)
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{text}");
}

#[test]
fn a_step_that_is_undone_is_one_finding_and_two_events() {
    for (cpus, faults, expected, words) in [
        (
            "0-1",
            "all:offset=-5s@100ms all:offset=5s@130ms",
            "counter-backwards 0-1",
            "stepped back by 5 s, and came back",
        ),
        (
            "0-1",
            "all:offset=3ms@510ms all:offset=-3ms@540ms",
            "counter-jump 0-1",
            "jumped ahead by 3 ms, and came back",
        ),
        (
            "0-1",
            "1:offset=20us@510ms 1:offset=-20us@1510ms",
            "counter-jump 1",
            "by 20 µs, and came back after about 1 s",
        ),
        (
            "0-7",
            "5:offset=-1us@510ms 5:offset=1us@710ms",
            "counter-backwards 5",
            "and came back after about 200 ms",
        ),
    ] {
        let snapshot = check(&independent(built_in("healthy-server", cpus, faults)));
        let report = Report::of(&snapshot);
        assert_eq!(charges(&snapshot), expected, "{faults}");
        assert_says(&report.summary, words);
        let mut events = report.watch.unwrap().events;
        events.retain(|event| event.id != "clock-backwards");
        let [start, end] = &events[..] else { panic!("{events:#?}") };
        assert!(start.cpus == snapshot.findings[0].cpus() && end.cpus == start.cpus && start.time < end.time);
        assert!((start.size_ns.unwrap() / end.size_ns.unwrap() + 1.0).abs() < 0.1, "{events:#?}");
    }
}

#[test]
fn a_suspend_excuses_only_the_sleep_itself() {
    for (faults, expected) in [
        ("all:offset=-5s@940ms", "counter-backwards 0-1"),
        ("all:offset=-5s@970ms", "counter-backwards 0-1"),
        ("all:offset=5s@970ms", "counter-jump 0-1"),
        ("all:monotonic-step=-1s@990ms", "clock-backwards"),
    ] {
        assert_eq!(
            charges(&check(&independent(two(&format!("{faults} all:suspend=1min@1s"))))),
            expected,
            "{faults}"
        );
    }
}

#[test]
fn a_cpu_that_falls_silent_has_not_passed() {
    for (faults, cpus) in
        [("1:starved@100ms 1:stuck@200ms", "1"), ("0:starved@1990ms", "0"), ("all:starved@1500ms", "0-1")]
    {
        assert_eq!(charges(&check(&two(faults))), format!("too-little-evidence {cpus}"));
    }
}

#[test]
fn the_worst_of_the_run_stands_beside_the_present() {
    let blip = Scenario {
        duration: 10 * SECOND,
        ..built_in("kvm-clock", "0-1", "1:offset=-1ms@6130ms 1:offset=1ms@6230ms")
    };
    let report = Report::of(&check(&blip));
    let shift = report.shift.as_ref().unwrap();
    assert!(
        (1e6..1.001e6).contains(&shift.worst_pair_ns.unwrap()) && shift.present_worst_pair_ns.unwrap() < 60.0,
        "{shift:?}"
    );
    assert_says(&answer(&report, "across-cpus"), "1.01 ms at worst, and by up to 5");
    assert_says(&report.to_prometheus(0), "shift_bound_seconds{source=\"simulated\"} 0.001000");
}

#[test]
fn the_cpu_that_moved_is_named_or_else_both_sides_are() {
    let snapshot = check(&built_in("kvm-clock", "0-1", "0:offset=500us@1s"));
    assert_eq!(wording::headline(&snapshot), "The counter of CPU 0 jumped ahead by 500 µs.");
    assert_eq!(charges(&check(&built_in("kvm-clock", "0-3", "0-2:offset=-2us@1s"))), "counter-backwards 0-2");

    // Against jiffies no step can be told.
    let snapshot = check(&Scenario { clocksource: "jiffies".into(), ..two("0:offset=500us@1s") });
    assert_says(&wording::headline(&snapshot), "or that of CPU 0 moved as far the other way");
    assert!(
        snapshot.findings[0].cpus().len() == 2 && snapshot.shifts.cpus(|shift| shift.agrees()).is_empty()
    );
}

#[test]
fn ticks_become_time_at_the_rate_of_a_sound_cpu() {
    for (cpu, ppm) in [(1, 200_000.0), (0, 200_000.0), (1, -700.0), (0, 900.0)] {
        let snapshot = check(&independent(two(&format!("{cpu}:drift={ppm}ppm"))));
        let (report, figures) = (Report::of(&snapshot), &wording::findings(&snapshot)[0].figures);
        assert_eq!(charges(&snapshot), format!("cpu-drift {cpu}"));
        assert!((figures["low_ppm"]..=figures["high_ppm"]).contains(&ppm), "{figures:?}");
        assert!((report.calibration.as_ref().unwrap().hz / 2.45e9 - 1.0).abs() < 1e-6);
        assert_says(&answer(&report, "one-cpu"), "2.45 GHz");
        assert!((report.shift.unwrap().worst_pair_ns.unwrap() / (2e3 * f64::abs(ppm)) - 1.0).abs() < 0.01);
    }
}

#[test]
fn separate_faults_stay_separate_and_the_headline_counts_them() {
    let snapshot =
        check(&built_in("healthy-server", "0-63", "48-55:offset=-900ns 40:offset=5us 17:drift=3ppm"));
    assert_eq!(charges(&snapshot), "cpu-drift 17; cpu-shift 40; cpu-shift 48-55");
    for part in ["3 faults. CPU 17 runs 3", "CPU 40 is 5 µs ahead of the other 54 CPUs", "CPUs 48-55 are "] {
        assert_says(&wording::headline(&snapshot), part);
    }
    wording::findings(&snapshot)[..3]
        .iter()
        .for_each(|finding| assert_says(&finding.advice, "0-16,18-39,41-47,56-63"));
}

#[test]
fn a_pass_states_the_gap_in_which_a_fault_could_hide() {
    let blip = built_in("healthy-server", "0-15", "5:offset=-1ms@30050ms 5:offset=1ms@30090ms");
    let report = Report::of(&check(&Scenario { duration: MINUTE, ..blip }));
    let observed = report.observed.as_ref().unwrap();
    assert!(
        report.verdict == Verdict::Pass
            && observed.longest_blind_ns > 240 * MILLISECOND
            && observed.share < 0.02
    );
    assert_says(&format!("{:?}", report.opening()), "longest blind gap");
}

#[test]
fn the_error_a_day_of_a_healthy_machine_is_only_bounded() {
    let slewed = Report::of(&check(&two("all:slew=20ppm")));
    assert_says(&format!("{:?}", slewed.blocks()), "(\"Error a day\", \"between ");
    for seed in rounds(20) {
        let report = Report::of(&check(&Scenario { seed, ..two("") }));
        assert!(
            report.watch.as_ref().unwrap().clocks.iter().all(|clock| clock.per_day().unwrap().contains(0.0))
        );
        assert!(!format!("{:?}", report.blocks()).contains("Error a day"), "a bound that says nothing");
    }
}

fn calibrate(scenario: &Scenario, method: CalibrationMethod, reference: SystemClock) -> Snapshot {
    let (duration, samples) = method.defaults();
    let origin = Origin::Simulated { selection: Selection::Usual, scenario: scenario.clone() };
    let settings = Settings { calibration_method: method, ..Settings::new(Scope::Calibration) };
    Engine::start(&origin, Plan::Calibrate { method, reference, duration, samples }, settings)
        .unwrap()
        .run(|_| true)
        .unwrap()
}

#[test]
fn a_reference_that_is_set_does_not_bend_the_calibration() {
    for method in CalibrationMethod::ALL {
        for fault in ["all:wall-step=1s@7ms", "all:wall-step=-20us@3ms", "all:wall-step=-1h@12ms"] {
            let snapshot = calibrate(&built_in("kvm-clock", "0-1", fault), method, SystemClock::Realtime);
            let hz = snapshot.calibration().unwrap().estimate.hz;
            assert!((hz / 3e9 - 1.0).abs() < 1e-5, "{method:?}, {fault}: {hz}");
        }
    }
}

#[test]
fn no_method_passes_a_rate_that_follows_the_load() {
    for method in CalibrationMethod::ALL {
        let charges =
            charges(&calibrate(&independent(two("all:scaling=0.995")), method, SystemClock::MonotonicRaw));
        assert!(charges.starts_with("rate-unstable 0"), "{method:?}: {charges}");
    }
}

#[test]
fn a_cost_is_that_of_the_present_clocksource() {
    let snapshot = start(&two("all:clocksource=hpet@10ms"), Plan::Cost { turns: 1_000 }, Scope::Cost)
        .run(|_| true)
        .unwrap();
    assert_eq!(charges(&snapshot), "clocksource-changed; slow-clock");
    assert_says(&answer(&Report::of(&snapshot), "fast-clock"), "by system call");
}

#[test]
fn a_run_that_was_cut_short_says_so_in_its_replay_too() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut engine) = (folder.path().join("recording"), start_check(&two("")));
    engine.record(&path, false).unwrap();
    engine.run(|time| time < SECOND).unwrap();
    engine.finish();
    let report = Report::of(&replay(&std::fs::read(path).unwrap()).unwrap().0);
    for text in [
        report.to_json(),
        report.to_csv(),
        format!("{:?}", report.blocks()),
        format!("{:?}", report.blocks_to_hand_over("")),
    ] {
        assert_says(&text, "The run was interrupted after 1 s.");
    }
    assert_says(&report.to_prometheus(0), "run_incomplete{source=\"replay\"} 1");
}

#[test]
fn a_replay_that_is_left_early_is_incomplete() {
    let whole = record(&two("")).0;
    for (steps, is_incomplete) in [(100, true), (100_000, false)] {
        let replay = Replay::read(std::io::Cursor::new(whole.clone())).unwrap();
        let header = replay.header.clone();
        let mut engine = Engine::new(Box::new(replay), header.settings, header.provenance);
        (0..steps).for_each(|_| _ = engine.due().map(|_| engine.step()));
        engine.note_if_replay_is_unfinished();
        assert_eq!(!engine.snapshot().incomplete.is_empty(), is_incomplete);
    }
}

#[test]
fn recordings_that_were_joined_are_refused() {
    let (first, second) = (record(&two("")).0, record(&two("1:stuck")).0);
    let cut = unpacked(&first).lines().take(50).map(|line| format!("{line}\n")).collect::<String>();
    for joined in [[&first[..], &second].concat(), (cut + &unpacked(&second)).into_bytes()] {
        assert_says(
            &replay(&joined).map(|_| ()).unwrap_err().to_string(),
            "another recording starts at line",
        );
    }
}

#[test]
fn a_fault_with_a_long_text_keeps_its_time() {
    let even: Vec<_> = (0..200).step_by(2).map(|cpu: u32| cpu.to_string()).collect();
    let report = Report::of(&check(&machine("0-199", &format!("{}:stuck@1h", even.join(",")))));
    assert_says(&report.incomplete.unwrap(), "@1h began");
}

fn with_limits(scenario: &Scenario, limits: Limits) -> Snapshot {
    let origin = Origin::Simulated { selection: Selection::Usual, scenario: scenario.clone() };
    let settings = Settings { limits, ..Settings::new(Scope::Everything) };
    Engine::start(&origin, Plan::Check { duration: SECOND }, settings).unwrap().run(|_| true).unwrap()
}

#[test]
fn only_a_constant_shift_within_the_limit_is_accepted() {
    let limits = Limits { accept_shift: Some(10 * MICROSECOND), ..Limits::default() };
    for (faults, expected) in [
        ("1:offset=8us", ""),
        ("1:offset=10us", "cpu-shift 1"),
        ("1:offset=8us 2:offset=-7us", "cpu-shift 1"),
        ("1:offset=2us 2:offset=1ms", "cpu-shift 2"),
        ("1:drift=2ppm", "cpu-drift 1"),
        ("1:offset=2us@500ms", "counter-jump 1"),
    ] {
        assert_eq!(charges(&with_limits(&machine("0-4", faults), limits)), expected, "{faults}");
    }
    let report = Report::of(&with_limits(&two("1:offset=8us"), limits));
    assert!(report.verdict == Verdict::Pass && answer(&report, "ordered-clock").starts_with("No"));
    assert_says(&report.summary, "you accept that shift");
}

#[test]
fn a_read_cost_over_the_limit_fails_and_one_that_is_unknown_does_not_pass() {
    let limit = |nanos| Limits { max_read_cost: Some(nanos), ..Limits::default() };
    assert_eq!([20, 30].map(|nanos| charges(&with_limits(&two(""), limit(nanos)))), ["over-limit", ""]);
    let slow_for_a_while = two("all:clocksource=hpet@100ms all:clocksource=tsc@1s");
    let scenario = Scenario { duration: 2 * crate::counter::units::SECOND, ..slow_for_a_while };
    assert_says(&charges(&with_limits(&scenario, limit(100))), "over-limit");
    assert!(
        with_limits(&two("all:starved"), limit(20))
            .findings
            .iter()
            .any(|finding| matches!(finding, Finding::Limit(found) if !found.is_over()))
    );
}

#[test]
fn memory_stays_flat_with_a_fault_every_minute() {
    let blip = |minute: i64| {
        format!("{0}:offset=20us@{minute}min {0}:offset=-20us@{1}s ", minute % 2, 60 * minute + 2)
    };
    let hours = rounds(2).end.max(2) as Nanos;
    let faults: String = (1..60 * hours).map(blip).collect();
    let mut engine = start_check(&Scenario { duration: hours * HOUR, ..independent(two(&faults)) });
    let held = |evidence: &Evidence| allocation_counter::measure(|| drop(evidence.clone())).bytes_max;
    engine.run(|time| time < 90 * MINUTE).unwrap();
    let (early, snapshot) = (held(&engine.evidence), engine.run(|_| true).unwrap());
    println!(
        "the evidence holds {early} bytes after 90 minutes, and {} after {hours} hours",
        held(&engine.evidence)
    );
    assert!(held(&engine.evidence) < early + early / 2);
    assert_says(
        &wording::headline(&snapshot),
        &format!("{} faults", crate::app::base::show::grouped(60 * hours - 1)),
    );
}
