//! What counters did, in words and figures.

use super::causes;
use crate::app::base::show;
use crate::app::base::tick_unit::TickUnit;
use crate::app::base::words::Words;
use crate::app::diagnosis::evidence::order::Violation;
use crate::app::diagnosis::evidence::window::Window;
use crate::app::diagnosis::findings::fault::{Alternative, CounterFinding, Drift, Size, StepShape, Trouble};
use crate::app::run::snapshot::Snapshot;
use crate::app::run::wording::phrases::{Subject, between_rates, between_times, counter_of, into_the_run};
use crate::counter::interval::RealInterval;
use crate::counter::rate::TickRate;
use crate::counter::units::{HOUR, MILLISECOND, Nanos};

pub fn words(snapshot: &Snapshot, fault: &CounterFinding) -> Words {
    let ending = match (fault.kind, fault.ended) {
        (_, None) => String::new(),
        (Trouble::Shift { .. }, Some(ended)) => format!(" until {}", into_the_run(ended.by)),
        (Trouble::Step { .. }, Some(_)) => format!(", and came back {}", length_of(fault)),
        (Trouble::Drift(_), Some(_)) => format!(", and stopped drifting {}", length_of(fault)),
        (_, Some(_)) => format!(", and changed back {}", length_of(fault)),
    };
    let summary = format!("{}{ending}{}.", what_happened(snapshot, fault), or_else(fault));
    let words = match fault.episodes {
        1 => Words::new(summary),
        count => Words::new(format!(
            "Counters had {} more faults of this kind, on {}.",
            show::grouped(count),
            fault.cpus().phrase()
        ))
        .evidence(format!("The largest of them: {summary}")),
    };
    let doubt = match fault.alternative {
        None => "",
        Some(Alternative::Partners(_)) => {
            "Only the difference between the two sides was seen, so it is one of them that is at fault."
        }
        Some(Alternative::SystemClock) => {
            "Only the difference from the system clock was seen, so either may be at fault."
        }
    };
    let haste = if fault.is_settled {
        ""
    } else {
        "It was seen too briefly to tell a shift, a step and a drift apart."
    };
    let words =
        with_figures(words, snapshot, fault).evidence(doubt).evidence(haste).moment("at_s", fault.when.by);
    causes::add_to(words, snapshot, fault)
        .figure("episodes", (fault.episodes > 1).then_some(fault.episodes as f64))
}

/// How a fault began, as a sentence without its full stop.
pub fn start_of(snapshot: &Snapshot, fault: &CounterFinding) -> String {
    what_happened(snapshot, &CounterFinding { ended: None, ..fault.clone() }) + &or_else(fault)
}

pub fn end_of(snapshot: &Snapshot, fault: &CounterFinding) -> String {
    let what = match fault.kind {
        Trouble::Step { size, .. } => {
            format!("came back by {},", snapshot.time(size.typical().saturating_abs()))
        }
        Trouble::Drift(_) => "stopped drifting".into(),
        _ => "is back at its first rate,".into(),
    };
    format!("{} {what} {}", counter_of(snapshot, &fault.movers), length_of(fault))
}

fn length_of(fault: &CounterFinding) -> String {
    format!("after about {}", show::time(fault.ended.map_or(0, |ended| ended.by - fault.when.by) as f64))
}

fn or_else(fault: &CounterFinding) -> String {
    match (&fault.alternative, fault.kind) {
        (None, _) | (_, Trouble::WentBack { .. }) => String::new(),
        (Some(Alternative::Partners(_)), Trouble::Shift { .. } | Trouble::Drift(_) | Trouble::Irregular) => {
            "; it is unclear which side is at fault".into()
        }
        (Some(Alternative::Partners(others)), _) => {
            format!(", or that of {} moved as far the other way", others.phrase())
        }
        (Some(Alternative::SystemClock), _) => ", or the system clock did the opposite".into(),
    }
}

/// `CPU 0` or `the other 7 CPUs`.
fn the_rest(snapshot: &Snapshot, fault: &CounterFinding) -> String {
    let agreeing = snapshot.shifts.cpus(|shift| shift.agrees() && shift.interval.is_some());
    match &fault.alternative {
        Some(Alternative::Partners(partners)) => partners.phrase(),
        _ if agreeing.len() > 1 => format!("the other {} CPUs", agreeing.len()),
        _ if fault.movers.contains(snapshot.shifts.reference) => "the rest".into(),
        _ => format!("CPU {}", snapshot.shifts.reference),
    }
}

fn change_in_ppm(from: TickRate, to: TickRate) -> RealInterval {
    let (from, to) = (from.bounds(), to.bounds());
    RealInterval { low: (to.low / from.high - 1.0) * 1e6, high: (to.high / from.low - 1.0) * 1e6 }
}

fn what_happened(snapshot: &Snapshot, fault: &CounterFinding) -> String {
    let (counter, subject) = (counter_of(snapshot, &fault.movers), Subject::of(snapshot, &fault.movers));
    let verb = |present: [&'static str; 2], past: [&'static str; 2]| {
        let [singular, plural] = if fault.ended.is_some() { past } else { present };
        format!("{} {}", subject.capitalised(), subject.verb(singular, plural))
    };
    match fault.kind {
        Trouble::Stuck { .. } => format!("{counter} stands still"),
        Trouble::FollowsLoad { .. } => format!("{counter} changes its rate with the load"),
        Trouble::Irregular => format!("{counter} keeps no steady rate against {}", the_rest(snapshot, fault)),
        Trouble::RateChange { from, to } => {
            format!("{counter} changed its rate by {}", show::rate((to.value / from.value - 1.0) * 1e6))
        }
        Trouble::WentBack { worst, reads, .. } => {
            let who = if fault.alternative.is_some() {
                format!("A counter among {}", fault.cpus().phrase())
            } else {
                counter
            };
            if reads > fault.movers.len() as u64 {
                format!("{who} glitches: single reads go back by up to {}", snapshot.time(worst.size()))
            } else {
                format!("{who} went back once, by {} or more", snapshot.time(worst.size()))
            }
        }
        Trouble::Step { size, shape } => {
            let amount = snapshot.time(size.typical().saturating_abs());
            match (shape, size.typical() < 0) {
                (StepShape::Restart, _) => format!("{counter} restarted from zero"),
                (StepShape::Gradual, true) => format!("{counter} fell behind by {amount}"),
                (StepShape::Gradual, false) => format!("{counter} ran ahead by {amount}"),
                (StepShape::Sudden, true) => format!("{counter} stepped back by {amount}"),
                (StepShape::Sudden, false) => format!("{counter} jumped ahead by {amount}"),
            }
        }
        Trouble::Shift { size } => {
            let place = match (size.common, size.typical()) {
                (None, _) => format!("up to {} away from", snapshot.bound(size.bounds.largest_size())),
                (_, ticks) => format!(
                    "{} {}",
                    snapshot.time(ticks.saturating_abs()),
                    if ticks > 0 { "ahead of" } else { "behind" }
                ),
            };
            format!("{} {place} {}", verb(["is", "are"], ["was", "were"]), the_rest(snapshot, fault))
        }
        Trouble::Drift(drift) => {
            // The middle of bounds that are this close is within a tenth of the truth.
            let size =
                snapshot.ppm_between(drift.best).map_or_else(String::new, |ppm| match ppm.middle().abs() {
                    middle if ppm.width() <= 0.18 * middle => format!("{} ", show::rate(middle)),
                    _ => format!("at least {} ", show::rate(ppm.least_size())),
                });
            let way = if drift.best.middle() > 0.0 { "faster" } else { "slower" };
            format!(
                "{} {size}{way} than {}",
                verb(["runs", "run"], ["ran", "ran"]),
                the_rest(snapshot, fault)
            )
        }
    }
}

/// Rounded outwards.
fn between(window: Window) -> String {
    let [from, until] = if window.by < show::LATE_IN_A_RUN {
        [show::at_least(window.after as f64), show::at_most(window.by as f64)]
    } else {
        [window.after, window.by.saturating_add(MILLISECOND - 1)].map(show::time_in_run)
    };
    format!("between {from} and {until} into the run")
}

fn with_figures(words: Words, snapshot: &Snapshot, fault: &CounterFinding) -> Words {
    let words = words.moment("until_s", fault.ended.map(|ended| ended.by));
    match fault.kind {
        Trouble::Stuck { value } => {
            words.evidence(format!("It showed {value} in read after read, {}.", into_the_run(fault.when.by)))
        }
        Trouble::FollowsLoad { idle, busy } => words
            .evidence(format!("It runs at about {} while busy.", show::frequency(busy.value * 1e9)))
            .evidence(format!(
                "While mostly idle, its rate differs from that by {}.",
                between_rates(change_in_ppm(busy, idle))
            ))
            .figure("busy_hz", busy.value * 1e9)
            .figure("idle_hz", idle.value * 1e9)
            .bounds("ppm", change_in_ppm(busy, idle)),
        Trouble::Irregular => words
            .evidence(format!("No shift, drift or step explains how it moved {}.", between(fault.when)))
            .evidence(backward_steps(snapshot, fault)),
        Trouble::RateChange { from, to } => words
            .evidence(format!(
                "Against MONOTONIC_RAW it changed by {}, {}.",
                between_rates(change_in_ppm(from, to)),
                between(fault.when)
            ))
            .figure("change_ppm", (to.value / from.value - 1.0) * 1e6)
            .bounds("ppm", change_in_ppm(from, to))
            .moment("after_s", fault.when.after),
        Trouble::WentBack { worst, reads, latest_at } => {
            went_back(words, worst, reads, [fault.when.by, latest_at])
        }
        Trouble::Step { size, .. } => {
            let amount = TickUnit::time(snapshot.nanos(1)).interval(size.bounds);
            words
                .evidence(format!(
                    "It moved by {amount} {}, and no suspend explains that.",
                    between(fault.when)
                ))
                .evidence(fault.ended.map_or("It stayed there.".into(), |ended| {
                    format!("That was undone {}.", between(ended))
                }))
                .figure("step_ticks", size.typical() as f64)
                .figure("step_ns", snapshot.nanos(size.typical()))
                .figure("episodes", fault.episodes as f64)
                .tick_bounds(snapshot, Some(size.bounds))
                .moment("after_s", fault.when.after)
        }
        Trouble::Shift { size } => shift(words, snapshot, fault, size),
        Trouble::Drift(drift) => drifting(words, snapshot, fault, drift),
    }
}

fn went_back(words: Words, worst: Violation, reads: u64, [first_at, latest_at]: [Nanos; 2]) -> Words {
    let Violation { from, to, earlier, later, .. } = worst;
    let second = if from == to { later.to_string() } else { format!("CPU {to} read {later}") };
    let times = match reads {
        1 => format!("That was {}.", into_the_run(first_at)),
        _ => format!(
            "{} were seen from {} to {}.",
            show::counted(reads, "such read"),
            show::time(first_at as f64),
            into_the_run(latest_at)
        ),
    };
    words
        .evidence(format!(
            "CPU {from} read {earlier} and then {second}. {times} No step against another clock was seen."
        ))
        .figure("worst_ticks", worst.size() as f64)
        .moment("until_s", latest_at)
}

fn backward_steps(snapshot: &Snapshot, fault: &CounterFinding) -> String {
    let is_its_own = |cpu, other| {
        fault.movers.contains(cpu) && snapshot.shifts.of_cpu(other).is_some_and(|shift| !shift.is_outsider)
    };
    let pair = snapshot
        .worst_pairs
        .iter()
        .find(|pair| is_its_own(pair.from, pair.to) || is_its_own(pair.to, pair.from));
    pair.map_or_else(String::new, |pair| {
        let (count, reads) = (show::grouped(pair.violations), show::grouped(pair.reads));
        format!("From CPU {} to CPU {}, time went back in {count} of {reads} reads.", pair.from, pair.to)
    })
}

fn tie(snapshot: &Snapshot, fault: &CounterFinding) -> &'static str {
    let others = snapshot.shifts.cpus(|shift| !shift.is_outsider && shift.interval.is_some());
    let is_tie = fault.alternative.is_none()
        && fault.is_only_between_cpus()
        && others.without(&fault.movers).len() == fault.movers.len();
    if is_tie { "The two sides are equally large, so either may be the one that is off." } else { "" }
}

fn shift(words: Words, snapshot: &Snapshot, fault: &CounterFinding, size: Size) -> Words {
    let amount = TickUnit::time(snapshot.nanos(1)).interval(size.bounds);
    // The table of pairs covers the whole run, so it says nothing of a shift that has since changed.
    words
        .evidence(format!("The shift {} {amount}.", if fault.ended.is_some() { "was" } else { "is" }))
        .evidence(if fault.ended.is_none() { backward_steps(snapshot, fault) } else { String::new() })
        .evidence(tie(snapshot, fault))
        .tick_bounds(snapshot, Some(size.bounds))
}

fn drifting(words: Words, snapshot: &Snapshot, fault: &CounterFinding, drift: Drift) -> Words {
    let ppm = snapshot.ppm_between(drift.slopes);
    let gain = ppm.map_or_else(String::new, |ppm| {
        let in_an_hour =
            RealInterval { low: ppm.low / 1e6 * HOUR as f64, high: ppm.high / 1e6 * HOUR as f64 };
        format!("The mean gain was {}, which is {} an hour.", between_rates(ppm), between_times(in_an_hour))
    });
    words
        .evidence(gain)
        .evidence(if drift.has_onset { format!("It began {}.", between(fault.when)) } else { String::new() })
        .evidence(if drift.may_be_step {
            "The shift has moved so little that a step would explain it too."
        } else {
            ""
        })
        .evidence(backward_steps(snapshot, fault))
        .evidence(tie(snapshot, fault))
        .figure("drift_ppm", snapshot.ppm_between(drift.best).map(RealInterval::middle))
        .bounds("ppm", ppm)
        .moment("after_s", drift.has_onset.then_some(fault.when.after))
        .moment("from_s", drift.measured.after)
        .moment("to_s", drift.measured.by)
}
