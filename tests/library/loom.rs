//! The crate's own lock-free code, compiled against loom's atomics and run in every order that matters.
#![allow(dead_code, reason = "the models use a part of each file")]

#[path = "../../src/clock/bracket.rs"]
mod bracket;
#[path = "../../src/metrics/overflow.rs"]
mod overflow;
#[path = "../../src/clock/timeline.rs"]
mod timeline;
#[path = "../../src/clock/wall.rs"]
mod wall;

use std::sync::Arc;

use bracket::{CpuBracket, TickLength};
use loom::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, Ordering};
use loom::thread;
use overflow::Overflow;
use timeline::{Projection, Timeline, WINDOW, Witness};
use wall::WallOffset;

use crate::counter::sys::cpu_reading::CpuReading;
use crate::counter::system_clock::SystemClock;

fn model(test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(test);
}

fn beside<T: Send + Sync + 'static>(
    shared: &Arc<T>,
    work: impl FnOnce(&T) + 'static,
) -> thread::JoinHandle<()> {
    let shared = shared.clone();
    thread::spawn(move || work(&shared))
}

#[test]
fn overflowed_deltas_are_counted_once_and_never_before_they_are_in_the_total() {
    model(|| {
        let overflow = Arc::new(Overflow::with_buckets(0));
        let senders = [1, 2].map(|at| beside(&overflow, move |overflow| overflow.add(10, at)));
        let early = overflow.take();
        assert!(early.iter().all(|taken| taken.total >= 10 * taken.events as i64));
        senders.into_iter().for_each(|sender| sender.join().unwrap());
        let takes: Vec<_> = early.into_iter().chain(overflow.take()).collect();
        assert_eq!(takes.iter().map(|taken| taken.events).sum::<u64>(), 2);
        assert_eq!(takes.last().map(|last| (last.total, last.latest)), Some((20, 2)));
    });
}

#[test]
fn every_overflowed_sample_is_taken_once_and_never_before_it_is_in_the_range() {
    model(|| {
        let overflow = Arc::new(Overflow::with_buckets(0));
        overflow.record(4.0, 0, 1);
        let sender = beside(&overflow, |overflow| overflow.record(1.0, 0, 2));
        let early = overflow.take().unwrap();
        assert!(early.counts == [1] || early.min == 1.0);
        sender.join().unwrap();
        let takes = [early].into_iter().chain(overflow.take());
        assert_eq!(
            takes.fold((0, 0.0), |(count, sum), taken| (count + taken.counts[0], sum + taken.sum)),
            (2, 5.0)
        );
    });
}

#[test]
fn a_lost_start_is_known_once_it_is_counted() {
    model(|| {
        let overflow = Arc::new(Overflow::with_buckets(0));
        let sender = beside(&overflow, |overflow| overflow.lose_start(1));
        assert!(overflow.take().is_none() || overflow.lost_starts() == 1);
        sender.join().unwrap();
    });
}

#[test]
fn the_wall_offset_is_never_read_unmeasured() {
    model(|| {
        let (offset, good_until, second) = (AtomicI64::new(0), AtomicI64::new(i64::MIN), AtomicU32::new(0));
        let wall = Arc::new(WallOffset { offset, good_until, second });
        let read =
            |clock| if matches!(clock, SystemClock::Realtime | SystemClock::RealtimeCoarse) { 7 } else { 0 };
        let other = beside(&wall, move |wall| assert_eq!(wall.renew(0, read), 7));
        assert_eq!(wall.known_at(1).unwrap_or_else(|| wall.renew(1, read)), 7);
        other.join().unwrap();
        assert_eq!(wall.known_at(2 * wall::LONGEST_AGE), None);
    });
}

/// A timeline on two CPUs, and a true time that moves on with every read. A tick is a nanosecond.
struct Machine {
    timeline: Timeline<2>,
    time: AtomicU64,
}

/// Longer than the timeline's own margins, and shorter than the errors of the projections below, so that a careless
/// hand-over shows as a step back.
const READ_TIME: u64 = 300;
const START: u64 = 5_000_000;
/// Half way through a projection, these put it far ahead of the true time, or far behind.
const FAST: f64 = 1.1;
const SLOW: f64 = 0.9;

/// It is right at `first_tick`.
fn projection(first_tick: u64, slope: f64) -> Projection {
    let raw = CpuBracket { before: first_tick, system: first_tick as i64, after: first_tick, cpu: Some(0) };
    let [slope, raw_slope] = [slope, 1.0].map(|slope| TickLength::at_hz(1e9 / slope));
    Projection::new(first_tick, first_tick as i64, slope, WINDOW).with_raw(&raw, raw_slope)
}

impl Machine {
    fn closed() -> Arc<Self> {
        let (signed, unsigned) = (|| AtomicI64::new(0), || AtomicU64::new(0));
        let timeline = Timeline {
            state: signed(),
            first_tick: unsigned(),
            length_ticks: unsigned(),
            mult: unsigned(),
            raw_start: signed(),
            raw_length: signed(),
            windows: [signed(), signed()],
        };
        Arc::new(Self { timeline, time: AtomicU64::new(START) })
    }

    /// CPU 0's window opened `passed` ago, and the system clock has been slewed since.
    fn open(passed: u64, slope: f64) -> Arc<Self> {
        let machine = Self::closed();
        machine.timeline.open(&projection(START, slope));
        machine.now(0);
        assert!(machine.timeline.projection().is_some());
        machine.time.store(START + passed, Ordering::Relaxed);
        machine
    }

    fn ticks(&self) -> u64 {
        self.time.fetch_add(READ_TIME, Ordering::AcqRel)
    }

    fn try_counter(&self, cpu: u32, ticks: impl Fn() -> u64) -> Option<i64> {
        self.timeline.try_counter(|start| self.timeline.window_in(start, cpu)?.at(ticks()))
    }

    fn now(&self, cpu: u32) -> i64 {
        self.try_counter(cpu, || self.ticks()).unwrap_or_else(|| self.timeline.now(&OnCpu(self, cpu)))
    }
}

struct OnCpu<'a>(&'a Machine, u32);

impl Witness for OnCpu<'_> {
    fn system(&self) -> i64 {
        self.0.ticks() as i64
    }

    fn confirm(&self, projection: &Projection) -> Option<CpuBracket> {
        let (system, after) = (self.0.ticks(), self.0.ticks());
        let is_ahead = projection.at(system)? > (system + READ_TIME) as i64;
        (!is_ahead).then_some(CpuBracket { before: system, system: system as i64, after, cpu: Some(self.1) })
    }

    fn last_look(&self, _: &Projection) -> (CpuReading, i64) {
        let ticks = self.0.ticks();
        (CpuReading { ticks, cpu: self.1 }, ticks as i64)
    }
}

/// CPU 0 reads twice while CPU 1 does `other`, and then reads and hands that over.
fn assert_in_order_beside(machine: &Arc<Machine>, other: impl FnOnce(&Machine) + 'static) {
    let handed = Arc::new(AtomicI64::new(0));
    let sent = handed.clone();
    let other = beside(machine, move |machine| {
        other(machine);
        sent.store(machine.now(1), Ordering::Release);
    });
    let (first, theirs, second) = (machine.now(0), handed.load(Ordering::Acquire), machine.now(0));
    other.join().unwrap();
    let (theirs_at_last, last) = (handed.load(Ordering::Acquire), machine.now(1));
    assert!(
        first.max(theirs) <= second && second.max(theirs_at_last) <= last,
        "{first} {theirs} {second} {theirs_at_last} {last}"
    );
}

#[test]
fn time_never_steps_back_from_the_system_clock_to_a_projection_however_stale() {
    for (age, slope) in [(0, 1.0), (100_000, SLOW), (100_000, FAST)] {
        model(move || {
            assert_in_order_beside(&Machine::closed(), move |machine| {
                machine.timeline.open(&projection(START - age, slope))
            });
        });
    }
}

#[test]
fn a_reader_that_is_held_up_on_the_system_clock_does_not_overtake_a_projection_that_opened_meanwhile() {
    model(|| {
        let (machine, handed) = (Machine::closed(), Arc::new(AtomicI64::new(0)));
        let sent = handed.clone();
        let reader = beside(&machine, move |machine| sent.store(machine.now(0), Ordering::Release));
        machine.timeline.open(&projection(machine.ticks(), SLOW));
        machine.now(1);
        machine.time.fetch_add(500_000, Ordering::AcqRel);
        reader.join().unwrap();
        assert!(handed.load(Ordering::Acquire) <= machine.now(1));
    });
}

#[test]
fn time_never_steps_back_when_a_second_cpu_joins_a_projection_or_finds_it_wrong() {
    for slope in [1.0, SLOW, FAST] {
        model(move || assert_in_order_beside(&Machine::open(500_000, slope), |_| ()));
    }
}

#[test]
fn time_never_steps_back_from_one_projection_to_the_next() {
    for slope in [1.0, SLOW, FAST] {
        model(move || {
            let machine = Machine::open((WINDOW as f64 / slope) as u64 - READ_TIME, slope);
            assert_in_order_beside(&machine, |machine| {
                machine.timeline.close(&OnCpu(machine, 1));
                machine.timeline.open(&projection(machine.ticks(), 1.0));
            });
        });
    }
}

#[test]
fn a_reader_that_is_overtaken_by_a_renewal_never_mixes_two_projections() {
    model(|| {
        let (machine, ticks) = (Machine::open(1_000, 1.0), START + 900_000);
        let both = [projection(START, 1.0), projection(START + 100_000, 0.5)];
        let reader = beside(&machine, move |machine| {
            let seen = machine.try_counter(0, || ticks);
            assert!(seen.is_none() || seen == both[0].at(ticks), "{seen:?}");
            assert!(machine.timeline.projection().is_none_or(|seen| both.contains(&seen)));
        });
        machine.timeline.close(&OnCpu(&machine, 1));
        machine.timeline.open(&both[1]);
        assert_eq!(machine.timeline.projection(), Some(both[1]));
        reader.join().unwrap();
    });
}
