use super::findings::Cause;
use crate::app::run::plan::WATCH_PERIOD;
use crate::app::run::settings::Limits;
use crate::app::run::source::SourceCommand;
use crate::app::run::subjects::Probe;
use crate::app::run::tests::*;
use crate::counter::units::Nanos;
use crate::counter::units::{MICROSECOND, MILLISECOND, SECOND};

fn stalls_for(duration: Nanos) -> Plan {
    Plan::in_windows(duration, |length| Probe::Stalls { length, threshold: MICROSECOND })
}

fn unbroken(duration: Nanos) -> Plan {
    Plan::Windows { probe: Probe::Stalls { length: duration, threshold: MICROSECOND }, count: 1, duration }
}

fn with_limit(faults: &str, plan: Plan, scope: Scope, fills_pauses: bool, limit: Nanos) -> String {
    let origin = Origin::Simulated { selection: Selection::Usual, scenario: machine("0-3", faults) };
    let settings =
        Settings { limits: Limits { max_stall: Some(limit), ..Limits::default() }, ..Settings::new(scope) };
    let mut engine = Engine::start(&origin, plan, settings).unwrap();
    engine.command(SourceCommand::WatchWithoutPause(fills_pauses && scope != Scope::Stalls)).unwrap();
    charges(&engine.run(|_| true).unwrap())
}

#[test]
fn a_stall_is_put_on_its_cpu_and_is_steal_only_in_a_guest() {
    for (hypervisor, cause) in [(None, Cause::Unexplained), (Some("KVM".into()), Cause::Steal)] {
        let scenario = Scenario { hypervisor, ..machine("0-3", "1:stall=20ms/500ms") };
        let snapshot = start(&scenario, stalls_for(2 * SECOND), Scope::Stalls).run(|_| true).unwrap();
        let (stalls, noisiest) = (&snapshot.stalls, snapshot.stalls.noisiest().unwrap());
        assert_eq!(
            (noisiest.cpu, noisiest.longest, noisiest.lost.chief()),
            (1, 20 * MILLISECOND, Some(cause))
        );
        assert_eq!((noisiest.sizes.count_from(MILLISECOND), stalls.long.count), (4, 4));
        assert!(!stalls.quietest.is_empty() && !stalls.quietest.contains(1));
        assert_eq!(
            (snapshot.verdict, finding(&snapshot, FindingId::Stall).cpus().to_string()),
            (Verdict::Pass, "1".into())
        );
    }
}

#[test]
fn one_freeze_is_one_stall_of_its_size_whenever_it_comes_and_whatever_runs() {
    let plans =
        [(Plan::Check { duration: 4 * SECOND }, Scope::Everything), (stalls_for(2 * SECOND), Scope::Stalls)];
    for (cpus, blamed) in [("all", ""), ("2", "2")] {
        for ((plan, scope), step) in plans.into_iter().flat_map(|plan| (0..20).map(move |step| (plan, step)))
        {
            let fault = format!("{cpus}:stall=700ms@{}us", 50_000 + 49_700 * step);
            let snapshot = start(&machine("0-3", &fault), plan, scope).run(|_| true).unwrap();
            let (long, context) =
                (&snapshot.stalls.long, format!("{fault} {plan:?} {:?}", snapshot.stalls.long));
            let stall = long.longest.as_ref().expect(&context);
            assert_eq!(
                (charges(&snapshot), long.count, stall.cpus.to_string()),
                (String::new(), 1, blamed.into()),
                "{context}"
            );
            assert!((600 * MILLISECOND..=701 * MILLISECOND).contains(&stall.length), "{context}");
        }
    }
}

#[test]
fn a_jump_a_suspend_or_a_wrong_rate_is_no_stall() {
    for faults in
        ["", "1:offset=700ms@1s", "all:offset=700ms@1s", "all:suspend=1h@1s", "all:miscalibrated=40%"]
    {
        for (plan, scope) in [
            (Plan::Check { duration: 3 * SECOND }, Scope::Everything),
            (stalls_for(2 * SECOND), Scope::Stalls),
        ] {
            let snapshot = start(&machine("0-3", faults), plan, scope).run(|_| true).unwrap();
            assert_eq!(snapshot.stalls.long.count, 0, "{faults} {plan:?}");
            assert!(!faults.contains("offset") || snapshot.verdict == Verdict::Fail, "{faults} {plan:?}");
        }
    }
}

#[test]
fn a_limit_is_kept_only_where_no_longer_stall_can_hide() {
    let (check, fault) = (Plan::Check { duration: 2 * SECOND }, "1:stall=2ms/500ms");
    for (plan, scope) in [(check, Scope::Everything), (unbroken(2 * SECOND), Scope::Stalls)] {
        assert_eq!(with_limit(fault, plan, scope, true, MILLISECOND), "over-limit");
        assert_eq!(with_limit(fault, plan, scope, true, 5 * MILLISECOND), "");
    }
    assert_eq!(with_limit("", unbroken(2 * SECOND), Scope::Stalls, false, 20 * MICROSECOND), "");
    assert_eq!(with_limit(fault, check, Scope::Everything, false, 5 * MILLISECOND), "too-little-evidence");
    assert_eq!(with_limit(fault, check, Scope::Everything, false, 100 * MILLISECOND), "");
}

#[test]
fn no_stall_over_the_limit_passes_whenever_it_comes() {
    let watch = Plan::Watch { duration: Some(SECOND), period: WATCH_PERIOD };
    let plans = [
        (Plan::Check { duration: CHECK_DURATION }, Scope::Everything, 0),
        (watch, Scope::Everything, 0),
        // The watch for stalls begins after the counter's rate is known.
        (unbroken(CHECK_DURATION), Scope::Stalls, 5 * MILLISECOND),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for (plan, scope, from) in rounds(60).flat_map(|_| plans) {
        let limit =
            random.choice([200 * MICROSECOND, 2 * MILLISECOND, 5 * MILLISECOND, 20 * MILLISECOND]).unwrap();
        let length = limit + limit / 10;
        // The first cycle has the longest probes.
        let until = if random.bool() { 30 * MILLISECOND } else { CHECK_DURATION - length };
        let fault = format!("{}:stall={length}ns@{}ns", random.u32(..4), random.i64(from..until));
        let found = with_limit(&fault, plan, scope, true, limit);
        assert!(["over-limit", "too-little-evidence"].contains(&&*found), "{fault} {plan:?}: {found}");
    }
}

#[test]
fn a_cpu_that_never_runs_has_not_passed() {
    let snapshot =
        start(&machine("0-3", "2:starved"), stalls_for(2 * SECOND), Scope::Stalls).run(|_| true).unwrap();
    assert_eq!(charges(&snapshot), "too-little-evidence 2");
}

#[test]
fn a_stall_that_outlasts_the_wait_for_it_or_the_run_passes_no_limit() {
    let (stalls, check) = (stalls_for(10 * SECOND), Plan::Check { duration: 20 * SECOND });
    for (faults, plan, scope, limit_ms, expected) in [
        ("1:stall=2.5s@1s", stalls, Scope::Stalls, 1_000, "over-limit"),
        ("1:stall=2.5s@1s", stalls, Scope::Stalls, 3_000, ""),
        ("1:stall=60s@9.9s", stalls, Scope::Stalls, 1_000, "over-limit"),
        ("1:starved@6s", stalls, Scope::Stalls, 1_000, "over-limit; too-little-evidence 1"),
        ("1:stall=5s@1s", check, Scope::Everything, 4_800, "over-limit"),
    ] {
        let found = with_limit(faults, plan, scope, true, limit_ms * MILLISECOND);
        assert!(found.starts_with(expected) && found.is_empty() == expected.is_empty(), "{faults}: {found}");
    }
}

#[test]
fn stalls_of_unlike_lengths_on_two_cpus_stay_apart() {
    let faults = machine("0-3", "1:stall=300ms@1.1s 2:stall=500ms@1.1s");
    let long =
        start(&faults, stalls_for(2 * SECOND), Scope::Stalls).run(|_| true).unwrap().stalls.long.clone();
    let seen = long.latest.iter().map(|stall| format!("{} {}", stall.cpus, stall.length / MILLISECOND));
    assert_eq!(seen.collect::<Vec<_>>(), ["1 300", "2 500"]);
}
