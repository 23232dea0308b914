use super::news::NewsItem;
use super::watcher::Watch;
use crate::app::run::plan::{LONG_SIMULATION_PERIOD, WATCH_PERIOD};
use crate::app::run::tests::*;
use crate::counter::units::Nanos;
use crate::counter::units::{MILLISECOND, SECOND};

/// Each item, and the time at which it was told.
fn told(cpus: &str, faults: &str, duration: Nanos, period: Nanos) -> Vec<(Nanos, NewsItem)> {
    let mut engine = start(
        &crate::app::run::tests::guest(cpus, faults),
        Plan::Watch { duration: Some(duration), period },
        Scope::Everything,
    );
    let (mut watch, mut told) = (Watch::new(&mut engine), Vec::new());
    while let Some(look) = watch.next_look(|| true).unwrap() {
        told.extend(look.news.into_iter().map(|item| (look.snapshot.now, item)));
    }
    told.extend(watch.last_look(false).news.into_iter().map(|item| (duration, item)));
    // The system clocks follow a counter that is off, which is an event of its own.
    told.retain(|(_, item)| item.event.id != Some(FindingId::ClockBackwards));
    told
}

fn brief(told: &[(Nanos, NewsItem)]) -> String {
    let one = |(_, item): &(Nanos, NewsItem)| {
        format!("{} {}", wording::events::event_id(&item.event), item.event.cpus).trim().to_owned()
    };
    told.iter().map(one).collect::<Vec<_>>().join("; ")
}

#[test]
fn each_fault_is_told_once_and_soon() {
    let cases = [
        ("", "", 0),
        ("1:offset=20us@2s", "counter-jump 1", 500),
        ("2-3:offset=-5ms@2s", "counter-backwards 2-3", 500),
        ("1:offset=20us@2s 1:offset=-20us@3s", "counter-jump 1; counter-backwards 1", 500),
        ("1:stuck@2s", "counter-stuck 1", 500),
        ("all:wall-step=-3s@2s", "wall-clock-jump", 500),
        ("all:suspend=1h@2s", "suspended", 500),
        ("all:suspend=1h@2s all:wall-step=-5s@2s", "suspended; wall-clock-jump", 500),
        ("all:suspend=1h@2s all:wall-step=-5s@2.1s", "suspended; wall-clock-jump", 500),
        ("1:stall=300ms@2s 2:stall=500ms@2s", "stall 1; stall 2", 1_000),
        (
            "all:monotonic-step=2s@2s all:monotonic-step=5s@9s",
            "clock-rates-differ; clock-rates-differ",
            1_000,
        ),
        ("1:drift=50ppm@2s", "cpu-drift 1", 2_000),
        ("all:slew=900ppm@2s", "clock-rates-differ", 2_000),
        ("all:stall=700ms@2s", "stall", 1_000),
        ("3:stall=700ms@2s", "stall 3", 1_000),
        ("3:starved@2s", "too-little-evidence 3", 6_000),
    ];
    assert_none_wrong(cases.into_iter().filter_map(|(faults, expected, within_ms)| {
        let told = told("0-3", faults, 12 * SECOND, WATCH_PERIOD);
        let is_soon =
            told.first().is_none_or(|(at, _)| (0..=within_ms * MILLISECOND).contains(&(at - 2 * SECOND)));
        (brief(&told) != expected || !is_soon)
            .then(|| format!("{faults}: {} at {:?}", brief(&told), told.first().map(|first| first.0)))
    }));
}

#[test]
fn a_fault_from_the_start_and_one_that_recurs_are_told_too() {
    assert_eq!(brief(&told("0-3", "2:offset=5us", 5 * SECOND, WATCH_PERIOD)), "cpu-shift 2");
    let glitches = told("0-3", "2:glitch=-2048ticks/2ms", 13 * SECOND, WATCH_PERIOD);
    assert!(
        glitches.len() > 2 && brief(&glitches).split("; ").all(|line| line == "counter-backwards 2"),
        "{}",
        brief(&glitches)
    );
}

#[test]
fn a_storm_becomes_a_count_that_loses_none_and_hides_no_large_one() {
    let told = told("0-1", "all:stall=40ms/200ms all:stall=1s@20130ms", 40 * SECOND, WATCH_PERIOD);
    let total: u64 = told.iter().map(|(_, item)| item.count).sum();
    assert!(told.len() <= 11 && (195..=197).contains(&total), "{} lines for {total}", told.len());
    let (at, large) = told.iter().find(|(_, item)| item.size() > 9e8).unwrap();
    assert!(large.count == 1 && *at < 22 * SECOND);
}

#[test]
fn more_events_than_a_snapshot_holds_are_each_told_once() {
    let fault = |number: usize| match number % 3 {
        0 => format!("all:wall-step=5ms@{}s", 4 * number),
        1 => format!("1:offset=20us@{}s", 4 * number),
        _ => format!("1:offset=-20us@{}s", 4 * number),
    };
    let faults: Vec<_> = (1..=330).map(fault).collect();
    let told = told("0-1", &faults.join(" "), 1_324 * SECOND, LONG_SIMULATION_PERIOD);
    let seconds: Vec<_> = told.iter().map(|(_, item)| item.event.at / (4 * SECOND)).collect();
    assert_eq!(seconds, Vec::from_iter(1..=330), "{}", brief(&told));
}
