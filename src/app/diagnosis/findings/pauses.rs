//! Tells a system clock that stood still from counters that jumped ahead together.

use super::fault::{CounterFinding, Trouble};
use super::own_course::OwnCourse;
use crate::app::diagnosis::evidence::own_counter::OwnCounter;
use crate::app::diagnosis::evidence::window::Window;
use crate::app::diagnosis::ledger::{ClockPause, Ledger};
use crate::app::diagnosis::tuning::{SETTLING_TIME, SLACK, is_nearly};

pub fn seen_by_bursts(ledger: &Ledger) -> Option<ClockPause> {
    let stopped = ledger.stopped_clock?;
    let is_over = ledger.counters.values().any(|counter| counter.heard_at > stopped.seen.by);
    let (ended_by, least_nanos) = (is_over.then_some(stopped.seen.by), stopped.seen.length() as f64);
    Some(ClockPause { began: stopped.began, ended_by, least_nanos, is_confirmed_by_wall_time: false })
}

/// The pause that explains a seeming jump, if bursts or wall time show one. `course` is that of one of its CPUs.
pub fn behind(jump: &CounterFinding, course: &OwnCourse, ledger: &Ledger) -> Option<ClockPause> {
    let (Trouble::Step { size, .. }, Some(_)) = (jump.kind, &jump.alternative) else { return None };
    let (rate, _) = course.rate.filter(|_| size.narrowest().low > 0)?;
    let by_wall: f64 =
        ledger.wall_steps.iter().filter(|(when, _)| when.overlaps(jump.when)).map(|(_, nanos)| nanos).sum();
    let seen = seen_by_bursts(ledger).filter(|pause| pause.began.overlaps(jump.when));
    // The run's own time goes on during a pause, so one that is far longer than the jump's time did not happen.
    let longest = SLACK * (jump.when.length() + SETTLING_TIME) as f64;
    if by_wall > longest || !is_nearly(by_wall * rate.value, size.typical() as f64) {
        return seen;
    }
    Some(ClockPause {
        began: seen.map_or(jump.when, |seen| seen.began),
        ended_by: Some(jump.when.by),
        least_nanos: by_wall.min(size.narrowest().low as f64 / (rate.value + rate.error)),
        is_confirmed_by_wall_time: true,
    })
}

/// Whether wall time gained on MONOTONIC because that stood still, and not because it was set.
pub fn may_explain_wall_step(ledger: &Ledger, when: Window, nanos: f64) -> bool {
    let shows_pause = |(cpu, counter): (_, &OwnCounter)| {
        let has_jumped = || {
            let course = OwnCourse::of(cpu, counter);
            let least = course.rate.map_or(f64::INFINITY, |(rate, _)| rate.value * nanos / SLACK);
            let mut jumps = course.changes.iter().filter(|own| own.is_significant).map(|own| &own.fault);
            jumps.any(|jump| jump.when.overlaps(when) && jump.kind.amount() > least)
        };
        counter.stopped_clock.is_some_and(|stopped| stopped.seen.by >= when.after - SETTLING_TIME)
            || has_jumped()
    };
    let is_heard =
        |(_, counter): &(_, &OwnCounter)| counter.heard_at >= when.after && counter.stuck.is_none();
    let mut heard = ledger.counters.iter().filter(is_heard).peekable();
    nanos > 0.0 && heard.peek().is_some() && heard.all(shows_pause)
}
