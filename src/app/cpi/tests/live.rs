//! On this machine, with whatever events it has.

use std::process::Command;

use super::assert_well_formed;
use crate::app::base::sys::routine::Routine;
use crate::app::cpi::capability::Capability;
use crate::app::cpi::{Error, Method, Profile, Subject, launch, profile_command, routine};
use crate::counter::sys::{affinity, clocks};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::MILLISECOND;
use crate::skip::say_skipped;

const SHELL_LOOP: &str = "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done";

fn monotonic() -> Routine<'static> {
    Routine::new(|| clocks::now(SystemClock::Monotonic) as u64, affinity::current().unwrap())
}

/// Software events, then the hardware's, as far as this machine has them. What it lacks is said to be skipped.
fn capabilities() -> Vec<Capability> {
    let mut all = vec![Capability::Timer("this is a test".to_owned()), Capability::TimersAsCounters];
    match Capability::find() {
        Capability::Nothing(reason) => {
            say_skipped(&format!("all events: {reason}"));
            all.clear();
        }
        Capability::Timer(reason) => say_skipped(&format!("hardware events: {reason}")),
        Capability::BranchStacks(events) => {
            all.push(Capability::Counters(events.iter().map(|event| event.pmu).collect()));
            all.push(Capability::BranchStacks(events));
        }
        counters => {
            say_skipped("branch stacks: this machine records none");
            all.push(counters);
        }
    }
    all
}

fn assert_shares_add_up(profile: &Profile) {
    let all: f64 = profile.functions.iter().filter_map(|function| function.figures.time_share).sum();
    assert!((all - 1.0).abs() < 1e-9, "{all}");
}

#[test]
fn a_clock_read_is_profiled_with_no_events_and_with_the_best_there_are() {
    let counting = capabilities().into_iter().filter(|capability| capability.why_no_counters().is_none());
    for capability in counting.chain([Capability::Nothing("this is a test".to_owned())]) {
        let subject = Subject::Clock { name: "monotonic".to_owned(), cpu: 0 };
        let profile = routine::profile(subject, &monotonic(), &capability, 200 * MILLISECOND).unwrap();
        assert_well_formed(&profile);
        assert_shares_add_up(&profile);
        assert!(profile.total.time_ns > Some(0.0) && profile.total.counter_ticks > Some(0.0));
        if cfg!(target_arch = "x86_64") {
            assert!(matches!(profile.method, Method::Estimate | Method::SteppedCycles));
            assert!(Some(0.0) < profile.total.called_instructions);
            assert!(profile.total.called_instructions < profile.total.instructions);
            let blocks = profile.hottest_blocks();
            assert!(
                blocks
                    .iter()
                    .any(|(_, it)| it.executions.is_some() && (it.reads_counter || it.enters_kernel))
            );
        } else {
            assert!(profile.unmeasured["blocks"].contains("x86"));
        }
    }
}

#[test]
fn events_follow_a_routine_and_draw_new_periods() {
    let spin = || (0..1000).map(std::hint::black_box).sum();
    for capability in capabilities() {
        let spin = Routine::new(spin, affinity::current().unwrap());
        // `None` is right where sampling itself keeps the kernel busy, as under emulation.
        let Some(captured) = routine::capture(&spin, &capability, 200_000).unwrap() else {
            say_skipped(&format!("{capability:?} kept the routine in the kernel"));
            continue;
        };
        assert!(captured.periods_drawn > 0);
        // Per call: nanoseconds or cycles for a thousand additions.
        assert!((50.0..1e6).contains(&captured.time.count), "{}", captured.time.count);
    }
}

#[test]
fn a_commands_forks_and_programs_are_followed() {
    for capability in capabilities() {
        let script = format!("({SHELL_LOOP}) & sh -c '{SHELL_LOOP}'; wait; exit 7");
        let (mut captured, exit) =
            launch::capture(Command::new("sh").args(["-c", &script]), &capability, || false).unwrap();
        let modules = captured.busy_modules();
        crate::app::cpi::files::load(&mut captured.layout, modules);
        let profile = launch::profile("sh".to_owned(), &captured, exit, capability.why_no_counters());
        assert_well_formed(&profile);
        assert_shares_add_up(&profile);
        assert!(matches!(profile.subject, Subject::Command { exit_code: Some(7), threads: 3.., .. }));
        assert!(profile.samples.time > 0);
        let unplaced = profile.functions.iter().filter(|function| function.module == "[unknown]");
        assert_eq!(unplaced.count(), 0);
        let wanted = match capability {
            Capability::BranchStacks(_) => Method::BranchStacks,
            Capability::Counters(_) | Capability::TimersAsCounters => Method::PlainSampling,
            _ => Method::TimeOnly,
        };
        assert_eq!((profile.method, profile.total.cpi.is_some()), (wanted, wanted != Method::TimeOnly));
        if capability == Capability::TimersAsCounters {
            assert!(
                (profile.total.cpi.unwrap() - 1.0).abs() < 0.5,
                "two timers disagree: {:?}",
                profile.total
            );
        }
    }
}

#[test]
fn an_interrupt_ends_the_command_and_a_missing_one_is_bad_input() {
    let interrupted = profile_command(Command::new("sleep").arg("600"), || true);
    let missing = profile_command(&mut Command::new("/no/such/program"), || false);
    if let Capability::Nothing(reason) = Capability::find() {
        assert!(matches!(interrupted, Err(Error::Unavailable(_))));
        say_skipped(&reason);
    } else {
        assert!(matches!(interrupted.unwrap().subject, Subject::Command { signal: Some(libc::SIGTERM), .. }));
        assert!(matches!(missing, Err(Error::Input(_))));
    }
}
