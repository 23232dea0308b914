//! Faults of a counter on its own, in words.

use crate::app::base::show;
use crate::app::base::words::Words;
use crate::app::diagnosis::evidence::counter::{LoadDependence, Stuck};
use crate::app::diagnosis::evidence::order::Violation;
use crate::app::diagnosis::evidence::steps::{Episode, Step, StepShape};
use crate::app::diagnosis::findings::one_counter::{CounterFinding, CounterTrouble};
use crate::app::host::wording::platform::{Architecture, Platform};
use crate::app::run::snapshot::Snapshot;
use crate::app::run::wording::phrases::{between_rates, counter_of, into_the_run};
use crate::counter::cpu_set::CpuSet;
use crate::counter::interval::RealInterval;
use crate::counter::rate::RateChange;
use crate::counter::units::Nanos;

pub fn words(snapshot: &Snapshot, finding: &CounterFinding) -> Words {
    let cpus = &finding.cpus;
    match &finding.kind {
        CounterTrouble::Stuck(stuck) => stands_still(snapshot, cpus, stuck),
        CounterTrouble::FollowsLoad(rates) => follows_load(snapshot, cpus, rates),
        CounterTrouble::Stepped { episode, episodes } => stepped(snapshot, cpus, episode, *episodes),
        CounterTrouble::WentBack { worst, count, first_at, latest_at } => {
            went_back(snapshot, cpus, worst, *count, *first_at..=*latest_at)
        }
        CounterTrouble::RateChanged(change) => rate_changed(snapshot, cpus, change),
    }
}

fn usual_advice(snapshot: &Snapshot) -> String {
    let platform = Platform::of(snapshot);
    format!("{} {}", platform.what_to_read(), platform.repair())
}

fn stands_still(snapshot: &Snapshot, cpus: &CpuSet, &Stuck { at, value }: &Stuck) -> Words {
    Words::new(format!("{} stands still.", counter_of(snapshot, cpus)))
        .evidence(format!("It showed {value} while the system clock advanced, {}.", into_the_run(at)))
        .cause("The counter is switched off on that CPU, or a hypervisor or emulator does not provide it.")
        .advice(usual_advice(snapshot))
        .moment("at_s", at)
}

fn follows_load(
    snapshot: &Snapshot,
    cpus: &CpuSet,
    &LoadDependence { at, idle, busy }: &LoadDependence,
) -> Words {
    let platform = Platform::of(snapshot);
    let remedy = if platform.is_x86() && !platform.is_guest {
        "The performance governor with processor.max_cstate=1 and intel_idle.max_cstate=0 holds the rate, at a cost in power."
    } else {
        platform.repair()
    };
    let change = change_in_ppm(&RateChange { at, from: busy, to: idle, ended_at: None });
    Words::new(format!("{} changes its rate with the load.", counter_of(snapshot, cpus)))
        .evidence(format!("It runs at about {} while busy.", show::frequency(busy.value * 1e9)))
        .evidence(format!("While mostly idle, its rate differs from that by {}.", between_rates(change)))
        .cause("It follows the core's clock, or halts in sleep states. A counter that is invariant does neither.")
        .advice(format!("{} {remedy}", platform.what_to_read()))
        .figure("busy_hz", busy.value * 1e9)
        .figure("idle_hz", idle.value * 1e9)
        .bounds("ppm", change)
        .moment("at_s", at)
}

/// `jumped ahead by 20 µs`.
fn movement(snapshot: &Snapshot, step: &Step) -> String {
    let size = snapshot.time(step.ticks.middle().saturating_abs());
    match (step.shape, step.is_backward()) {
        (StepShape::Restart, _) => "restarted from zero".into(),
        (StepShape::Gradual, true) => format!("fell behind by {size}"),
        (StepShape::Gradual, false) => format!("ran ahead by {size}"),
        (StepShape::Sudden, true) => format!("stepped back by {size}"),
        (StepShape::Sudden, false) => format!("jumped ahead by {size}"),
    }
}

/// How an episode began, as a sentence without its full stop.
pub fn start_of(snapshot: &Snapshot, episode: &Episode) -> String {
    let what = format!("{} {}", counter_of(snapshot, &episode.cpus), movement(snapshot, &episode.start.step));
    match episode.start.other_side() {
        None => what,
        Some(others) => format!("{what}, or that of {} moved as far the other way", others.phrase()),
    }
}

/// How long an episode lasted, if it has ended: `after about 1 s`.
pub fn length_of(episode: &Episode) -> Option<String> {
    Some(format!("after about {}", show::time((episode.end?.by - episode.start.step.by) as f64)))
}

/// Rounded outwards.
fn window(step: &Step) -> String {
    let [from, until] = if step.by < show::LATE_IN_A_RUN {
        [show::at_least(step.after as f64), show::at_most(step.by as f64)]
    } else {
        [step.after, step.by.saturating_add(crate::counter::units::MILLISECOND - 1)].map(show::time_in_run)
    };
    format!("between {from} and {until} into the run")
}

fn stepped(snapshot: &Snapshot, cpus: &CpuSet, episode: &Episode, episodes: u64) -> Words {
    let (step, bounds, platform) = (&episode.start.step, episode.start.bounds, Platform::of(snapshot));
    let ending = length_of(episode).map(|length| format!(", and came back {length}")).unwrap_or_default();
    let this_one = format!("{}{ending}.", start_of(snapshot, episode));
    let words = match episodes {
        1 => Words::new(this_one),
        _ => {
            let size = snapshot.bound(episode.size());
            Words::new(format!(
                "Counters stepped in {} more episodes, on {}, by up to {size}.",
                show::grouped(episodes),
                cpus.phrase()
            ))
            .evidence(format!("The largest of them: {this_one}"))
        }
    };
    let (low, high) = (show::grouped(bounds.low), show::grouped(bounds.high));
    let outcome = match &episode.end {
        Some(end) => format!("It {} {}, which undid that.", movement(snapshot, end), window(end)),
        None => "It stayed there.".into(),
    };
    let cause = match step.shape {
        StepShape::Gradual => platform.cause_of_drift(),
        _ if platform.is_guest => {
            "The guest was migrated, paused or restored, and its counter was not carried over exactly."
        }
        _ if platform.is_x86() => {
            "Something wrote to the counter: firmware hiding its own run time, or a deep sleep state that loses it."
        }
        _ => "Firmware set the counter or its offset anew, as it may after a deep sleep state.",
    };
    words
        .evidence(format!(
            "It moved by {low} to {high} ticks {}, and no suspend explains that. {outcome}",
            window(step)
        ))
        .evidence(
            episode
                .start
                .other_side()
                .map_or("", |_| "Only the two sides' difference was seen, so it is one of them that moved."),
        )
        .cause(cause)
        .advice(usual_advice(snapshot))
        .figure("step_ticks", step.ticks.middle() as f64)
        .figure("step_ns", snapshot.nanos(step.ticks.middle()))
        .tick_bounds(snapshot, Some(bounds))
        .moment("after_s", step.after)
        .moment("at_s", step.by)
        .moment("until_s", episode.end.map(|end| end.by))
        .figure("episodes", episodes as f64)
}

fn went_back(
    snapshot: &Snapshot,
    cpus: &CpuSet,
    worst: &Violation,
    count: u64,
    times: std::ops::RangeInclusive<Nanos>,
) -> Words {
    let (size, platform) = (snapshot.time(worst.size()), Platform::of(snapshot));
    let Violation { from, to, earlier, later, .. } = worst;
    let (who, reads) = if from == to {
        (counter_of(snapshot, cpus), format!("CPU {from} read {earlier} and then {later}."))
    } else {
        (
            format!("A counter among {}", cpus.phrase()),
            format!("CPU {from} read {earlier} and then CPU {to} read {later}."),
        )
    };
    let (first, latest) = (show::time(*times.start() as f64), into_the_run(*times.end()));
    let words = if count == 1 {
        Words::new(format!("{who} went back once, by {size} or more."))
            .evidence(format!("{reads} That was {latest}, and no lasting step was seen."))
            .cause("One read was wrong, or the counter stepped and was not read often enough to see it stay.")
    } else {
        Words::new(format!("{who} glitches: single reads go back by up to {size}."))
            .evidence(format!("{reads} {} were seen from {first} to {latest}, and no step explains them.", show::counted(count, "such read")))
            .cause("Single reads are wrong, as when the low bits are caught rolling over: an erratum of some counters.")
    };
    let advice = match platform.architecture {
        Architecture::Arm => "Use clock_gettime, on a kernel that has the workaround for this processor's timer erratum: it reads until the value is sound.".into(),
        _ => usual_advice(snapshot),
    };
    words
        .advice(advice)
        .figure("worst_ticks", worst.size() as f64)
        .moment("at_s", *times.start())
        .moment("until_s", *times.end())
}

fn change_in_ppm(&RateChange { from, to, .. }: &RateChange) -> RealInterval {
    let ppm = |to: f64, from: f64| (to / from - 1.0) * 1e6;
    RealInterval {
        low: ppm(to.value - to.error, from.value + from.error),
        high: ppm(to.value + to.error, from.value - from.error),
    }
}

fn rate_changed(snapshot: &Snapshot, cpus: &CpuSet, change: &RateChange) -> Words {
    let (platform, bounds, ppm) =
        (Platform::of(snapshot), change_in_ppm(change), (change.to.value / change.from.value - 1.0) * 1e6);
    let ending = change
        .ended_at
        .map(|at| format!(", and changed back after about {}", show::time((at - change.at) as f64)));
    let (cause, remedy) = match (platform.is_guest, platform.is_x86()) {
        (true, true) => (
            "The guest moved to a host with another counter frequency, and the counter is not scaled.",
            "Give the guest one frequency on all hosts (tsc-frequency in QEMU).",
        ),
        (true, false) => (
            "The guest moved to a host with another counter frequency.",
            "Move guests only between hosts whose counters have the same frequency.",
        ),
        (false, true) => (
            "The base clock was changed, by overclocking software or by throttling.",
            "Turn off whatever changes the base clock.",
        ),
        (false, false) => ("The clock that feeds the counter was changed.", platform.repair()),
    };
    Words::new(format!(
        "{} changed its rate by {}{}.",
        counter_of(snapshot, cpus),
        show::rate(ppm),
        ending.unwrap_or_default()
    ))
    .evidence(format!(
        "Against MONOTONIC_RAW it changed by {}, about {}.",
        between_rates(bounds),
        into_the_run(change.at)
    ))
    .cause(cause)
    .advice(format!("{} {remedy}", platform.what_to_read()))
    .figure("change_ppm", ppm)
    .bounds("ppm", bounds)
    .moment("at_s", change.at)
    .moment("until_s", change.ended_at)
}
