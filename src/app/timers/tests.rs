use super::findings::{Cause, plain};
use super::method::{self, Sleep, SleepSeries, Sleeper, USUAL_INTERVAL};
use super::observation::{SleepCall, TimerWindow};
use super::report;
use crate::app::run::plan::WATCH_PERIOD;
use crate::app::run::subjects::Probe;
use crate::app::run::tests::*;
use crate::counter::units::{MICROSECOND, MILLISECOND, Nanos, SECOND};

fn timers(faults: &str, duration: Nanos) -> Snapshot {
    let plan =
        Plan::in_windows(duration, |length| Probe::Timers(SleepSeries { length, interval: USUAL_INTERVAL }));
    start(&machine("0-2", faults), plan, Scope::Timers).run(|_| true).unwrap()
}

fn about_timers(snapshot: &Snapshot) -> Vec<&'static str> {
    let ids = [FindingId::TimerEarly, FindingId::TimerSilent, FindingId::ClockPathsDiffer];
    snapshot.findings.iter().map(Finding::id).filter(|id| ids.contains(id)).map(FindingId::name).collect()
}

#[test]
fn lateness_is_put_down_to_slack_rounding_or_the_timer() {
    let snapshot = timers("1:timer-late=2ms", SECOND);
    let chief = |cpu: usize, call| {
        let calls = &snapshot.timers.per_cpu[cpu].calls;
        calls.iter().find(|found| found.call == call).unwrap().typical.chief()
    };
    assert_eq!(chief(0, SleepCall::Nanosleep), Cause::Slack);
    assert_eq!(chief(0, SleepCall::Timerfd), Cause::Rest);
    assert_eq!(chief(0, SleepCall::EpollWait), Cause::Rounding);
    assert_eq!(chief(1, SleepCall::Nanosleep), Cause::Rest);
    let late = plain(&snapshot.timers.per_cpu[1].calls).unwrap();
    assert!((2_050 * MICROSECOND..2_060 * MICROSECOND).contains(&late.p50), "{late:?}");
    assert_eq!(snapshot.verdict, Verdict::Pass);
    assert!(headline(&snapshot).starts_with("The clock is not to blame."), "{}", headline(&snapshot));
}

#[test]
fn each_fault_is_found_on_its_cpu_by_every_plan() {
    let watch = Plan::Watch { duration: Some(6 * SECOND), period: WATCH_PERIOD };
    for (fault, expected) in [
        ("1:timer-dead@100ms", "timer-silent 1"),
        ("2:timer-early=1ms@100ms", "timer-early 2"),
        ("all:timer-early=20us", "timer-early 0-2"),
        ("1:vdso-offset=5us", "clock-paths-differ 1"),
        ("1:vdso-offset=-5us", "clock-paths-differ 1"),
        ("1:timer-late=150ms", ""),
    ] {
        let scenario = machine("0-2", fault);
        assert_eq!(charges(&check(&scenario)), expected, "{fault}");
        assert_eq!(
            charges(&start(&scenario, watch, Scope::Everything).run(|_| true).unwrap()),
            expected,
            "{fault}"
        );
        assert_eq!(charges(&timers(fault, SECOND / 2)), expected, "{fault}");
    }
}

#[test]
fn no_fault_of_a_clock_or_a_cpu_is_blamed_on_a_timer() {
    let kinds = [
        "CPU:offset=-100us",
        "CPU:offset=-3ms",
        "CPU:offset=2s",
        "CPU:reset",
        "CPU:stuck",
        "CPU:drift=-40%",
        "CPU:scaling=0.1",
        "CPU:starved",
        "CPU:stall=700ms",
        "CPU:stall=210ms/240ms",
        "all:stall=700ms",
        "all:monotonic-step=-100us",
        "all:monotonic-step=400ms",
        "all:slew=-30%",
        "all:miscalibrated=-30%",
        "all:suspend=1h",
        "all:clock-freeze=300ms",
    ];
    for seed in rounds(100) {
        let mut random = fastrand::Rng::with_seed(seed);
        let faults = [(); 3].map(|()| {
            let kind = kinds[random.usize(..kinds.len())].replace("CPU", &random.u8(..3).to_string());
            format!("{kind}@{}us", random.u32(..30_000))
        });
        // Two of a kind can add up to more than a machine may have.
        let mut faults = Vec::from(faults);
        faults.sort();
        faults.dedup_by_key(|fault| fault.split('=').next().map(str::to_owned));
        let snapshot = timers(&faults.join(" "), 30 * MILLISECOND);
        assert!(about_timers(&snapshot).is_empty(), "{faults:?}: {}", charges(&snapshot));
    }
}

#[test]
fn a_step_of_the_clock_is_not_lateness_and_the_summary_suspects_the_clock() {
    let snapshot = timers("all:monotonic-step=400ms@100ms", SECOND / 4);
    assert!(plain(&snapshot.timers.calls).unwrap().max < MILLISECOND);
    assert!(report::summary(&snapshot).starts_with("The clock may be to blame"));
}

#[test]
fn a_cpu_that_never_ran_or_few_sleeps_vouch_for_nothing() {
    assert_eq!(charges(&timers("1:starved", SECOND / 4)), "too-little-evidence 1");
    assert_eq!(check(&machine("0-2", "")).timers.longest_delay(SECOND), None);
    assert!(timers("", SECOND / 4).timers.longest_delay(SECOND).is_some());
}

/// Its timers keep true time, while its clock stands still for a while.
struct FrozenClock {
    now: Nanos,
    frozen: std::ops::Range<Nanos>,
}

impl Sleeper for FrozenClock {
    fn sleep(&mut self, _: SleepCall, length: Nanos, _: Nanos) -> Option<Sleep> {
        let shown = |time: Nanos| time - (time.clamp(self.frozen.start, self.frozen.end) - self.frozen.start);
        let took = shown(self.now + length) - shown(self.now);
        self.now += length;
        Some(Sleep { was_woken: false, took, took_raw: took, queued: 0 })
    }

    fn read_both_paths(&mut self) -> Option<(Nanos, Nanos)> {
        None
    }
}

#[test]
fn a_clock_that_stands_still_neither_stretches_a_window_nor_makes_a_timer_early() {
    let series = SleepSeries { length: 10 * MILLISECOND, interval: USUAL_INTERVAL };
    for end in [350 * MICROSECOND, 3_100 * MICROSECOND, SECOND] {
        let mut thread = FrozenClock { now: 0, frozen: 50 * MICROSECOND..end };
        let window = method::run(&mut thread, series, TimerWindow::default());
        assert!(window.trouble.is_none() && window.untimed > 0, "{window:?}");
        assert!(thread.now < 12 * MILLISECOND);
    }
}
