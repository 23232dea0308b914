//! Findings about the system clocks, in words.

use crate::app::base::show;
use crate::app::base::words::Words;
use crate::app::diagnosis::evidence::system_clocks::{BackwardClock, Slew, WallSteps};
use crate::app::diagnosis::findings::system_clocks::SystemClockFinding;
use crate::app::diagnosis::ledger::ClockPause;
use crate::app::host::wording::daemons;
use crate::app::host::wording::platform::{CLOCKSOURCE_FILE, Platform};
use crate::app::kernel_log::findings::Boot;
use crate::app::run::measurements::ClocksourceChange;
use crate::app::run::snapshot::Snapshot;
use crate::app::run::wording::phrases::into_the_run;
use crate::counter::clocksource::Clocksource;

pub fn words(snapshot: &Snapshot, finding: &SystemClockFinding) -> Words {
    match finding {
        SystemClockFinding::WentBack(backward) => unfit_clocksource(snapshot, backward),
        SystemClockFinding::FollowsCounters { backward, .. } => {
            Words::new(format!("The {} clock goes back with the counters.", backward.reader))
                .figure("worst_ns", backward.worst as f64)
                .moment("at_s", backward.first_at)
                .moment("until_s", backward.latest_at)
                .cause("The kernel makes it from the counters, so it shares their fault.")
                .advice(Platform::of(snapshot).what_to_read())
        }
        SystemClockFinding::StoodStill { pause, follows_counters } => {
            stood_still(snapshot, pause, *follows_counters)
        }
        SystemClockFinding::WallJumped(jumps) => wall_jumped(jumps),
        SystemClockFinding::Slow { usual_nanos, forced_nanos } => {
            slow_clock(snapshot, *usual_nanos, *forced_nanos)
        }
        SystemClockFinding::ClocksourceChanged { change, now } => clocksource_changed(change, now),
        SystemClockFinding::RatesDiffer(slew) => {
            let [cause, advice] = daemons::hard_slew(&snapshot.host.facts);
            rates_differ(slew).cause(cause).advice(advice)
        }
        SystemClockFinding::DaemonSlews(slew) => rates_differ(slew)
            .cause(format!(
                "The kernel is slewing an offset out for {}, at the rate that it foretold.",
                daemons::names(&snapshot.host.facts)
            ))
            .advice(format!("It should end within minutes. {}", daemons::check(&snapshot.host.facts))),
        SystemClockFinding::MonotonicLeapt(slew) => leapt(slew),
    }
}

fn went_back(backward: &BackwardClock) -> Words {
    let (size, times) = (show::at_least(backward.worst as f64), show::counted(backward.times, "time"));
    Words::new(format!("The {} clock went back by {size} or more.", backward.reader))
        .evidence(format!(
            "A later reading was lower than an earlier one {times}, first {}.",
            into_the_run(backward.first_at)
        ))
        .figure("worst_ns", backward.worst as f64)
        .moment("at_s", backward.first_at)
        .moment("until_s", backward.latest_at)
}

fn unfit_clocksource(snapshot: &Snapshot, backward: &BackwardClock) -> Words {
    let (platform, facts) = (Platform::of(snapshot), &snapshot.host.facts);
    let turns_checks_off =
        |parameter: &&String| ["tsc=reliable", "tsc=nowatchdog"].contains(&parameter.as_str());
    let is_on_tsc = facts.clocksource == Some(Clocksource::Tsc);
    let advice = match (
        facts.boot_parameters.iter().find(turns_checks_off).filter(|_| is_on_tsc),
        platform.change_clocksource(),
    ) {
        (Some(parameter), _) => {
            format!("Remove {parameter} from the boot parameters, so that the kernel checks the counter.")
        }
        (None, Some(how)) => format!("Try another clocksource: {how}."),
        (None, None) => platform.repair().into(),
    };
    went_back(backward).cause("The kernel relies on a clocksource that is not fit.").advice(advice)
}

fn wall_jumped(&WallSteps { largest_nanos: size, largest_at: at, count }: &WallSteps) -> Words {
    let what = if size < 0.0 { "went back" } else { "jumped ahead" };
    Words::new(format!("Wall time {what} by {}.", show::time(size.abs())))
        .evidence(format!("REALTIME moved against MONOTONIC about {}, with no suspend; {} seen.", into_the_run(at), show::counted(count, "such jump")))
        .cause("A time daemon, a leap second or a user set the clock. Logs are out of order, and timeouts on wall time go wrong.")
        .advice("Let the time daemon step the clock only at boot, and slew it afterwards. Time intervals with a monotonic clock.")
        .figure("step_ns", size)
        .moment("at_s", at)
}

fn slow_clock(snapshot: &Snapshot, usual_nanos: f64, forced_nanos: f64) -> Words {
    let facts = &snapshot.host.facts;
    let cause = match &facts.clocksource {
        Some(name) => format!("The vDSO cannot read the {name} clocksource, or this process has no vDSO."),
        None => "The vDSO cannot read the clocksource in use, or this process has no vDSO.".into(),
    };
    let offers_tsc = facts.available_clocksources.contains(&Clocksource::Tsc)
        && facts.clocksource != Some(Clocksource::Tsc);
    let remedy = if let Some(parameter) = Boot::latest(snapshot).choosing_parameter() {
        format!("If the counter passes, remove {parameter} from the boot parameters.")
    } else if offers_tsc {
        format!("If the counter passes, switch to it: echo tsc | sudo tee {CLOCKSOURCE_FILE}.")
    } else {
        "Run `clockscope host` to see whether the kernel gave up the counter, and why.".into()
    };
    Words::new(format!("clock_gettime enters the kernel and takes {}.", show::time(usual_nanos)))
        .evidence(format!(
            "A forced system call takes {}; a call that stays in the vDSO takes half of that or less.",
            show::time(forced_nanos)
        ))
        .cause(cause)
        .advice(format!("{remedy} Where milliseconds will do, the coarse clocks avoid the clocksource."))
        .figure("median_ns", usual_nanos)
}

fn clocksource_changed(ClocksourceChange { first, at }: &ClocksourceChange, now: &Clocksource) -> Words {
    let summary = if first == now {
        format!("The clocksource left {first} and came back.")
    } else {
        format!("The clocksource changed from {first} to {now}.")
    };
    Words::new(summary)
        .evidence(format!("The latest change was seen {}.", into_the_run(*at)))
        .cause("The kernel's watchdog gave up on it, or somebody chose another.")
        .advice("Run `clockscope host` for the kernel's reason.")
        .moment("at_s", *at)
}

fn rates_differ(slew: &Slew) -> Words {
    let (ppm, error, span) = (show::number(slew.ppm), show::number(slew.error_ppm), show::time(slew.span));
    let way = if slew.ppm > 0.0 { "faster" } else { "slower" };
    Words::new(format!("MONOTONIC runs {} {way} than MONOTONIC_RAW.", show::rate(slew.ppm.abs())))
        .evidence(format!("Over {span} the rates differed by {ppm} ppm, give or take {error}; a crystal's error needs at most 500."))
        .figure("difference_ppm", slew.ppm)
}

fn leapt(slew: &Slew) -> Words {
    let (verb, size) = (if slew.ppm > 0.0 { "gained" } else { "lost" }, show::time(slew.gain().abs()));
    Words::new(format!("MONOTONIC {verb} {size} at once."))
        .evidence(format!(
            "It did so against MONOTONIC_RAW within {}, ending {}, and kept a far steadier pace around that time.",
            show::time(slew.span),
            into_the_run(slew.at)
        ))
        .cause("A hypervisor or a sandbox set the clock, or a time daemon slewed it very hard for a moment. A loss may have made it go back.")
        .advice("Time intervals with MONOTONIC_RAW, and look in the logs of the host and the time daemon for that moment.")
        .figure("step_ns", slew.gain())
        .figure("difference_ppm", slew.ppm)
        .moment("at_s", slew.at)
}

fn stood_still(snapshot: &Snapshot, pause: &ClockPause, follows_counters: bool) -> Words {
    let summary = match (pause.ended_by, pause.is_confirmed_by_wall_time) {
        (None, _) => {
            format!("The system clock has stood still for {} or more.", show::at_least(pause.least_nanos))
        }
        (Some(_), false) => {
            format!("The system clock stood still for {} or more.", show::at_least(pause.least_nanos))
        }
        (Some(_), true) => format!("The system clock stood still for {}.", show::time(pause.least_nanos)),
    };
    let witness = if pause.is_confirmed_by_wall_time {
        "the counter and wall time agree that this much passed"
    } else {
        "the counter ran on"
    };
    let words = Words::new(summary)
        .evidence(format!("MONOTONIC_RAW had stopped by {}, and {witness}.", into_the_run(pause.began.by)));
    let words = if follows_counters {
        words
            .cause("The kernel makes it from the counters, and holds it while they are behind.")
            .advice(Platform::of(snapshot).what_to_read())
    } else {
        words
            .cause("A sandbox, a preloaded library or a hypervisor holds the monotonic clocks, or the clocksource has stopped.")
            .advice("Timeouts do not end while it does. Run outside any sandbox; if it still happens, try another clocksource.")
    };
    words
        .figure("low_ns", pause.least_nanos)
        .moment("after_s", pause.began.after)
        .moment("at_s", pause.began.by)
        .moment("until_s", pause.ended_by)
}
