//! The crate's own lock-free code, compiled against loom's atomics and run in every order that matters.
#![cfg(target_arch = "x86_64")]

#[allow(dead_code, reason = "the models use a part")]
#[path = "../src/metrics/overflow.rs"]
mod overflow;
#[allow(dead_code, reason = "the models use a part")]
#[path = "../src/clock/timeline.rs"]
mod timeline;
#[path = "../src/clock/wall.rs"]
mod wall;

mod sys {}

use std::sync::Arc;

use loom::sync::atomic::{self, AtomicU64, Ordering};
use loom::thread;
use overflow::Overflow;
use timeline::{Segment, Timeline, WINDOW_NANOS};
use wall::WallOffset;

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
        let overflow = Arc::new(Overflow::default());
        let senders = [1, 2].map(|at| beside(&overflow, move |overflow| overflow.add(10, at)));
        let early = overflow.take();
        assert!(early.iter().all(|taken| taken.value >= 10 * taken.events as i64));
        senders.into_iter().for_each(|sender| sender.join().unwrap());
        let takes: Vec<_> = early.into_iter().chain(overflow.take()).collect();
        assert_eq!(takes.iter().map(|taken| taken.events).sum::<u64>(), 2);
        assert_eq!(takes.last().map(|last| (last.value, last.latest)), Some((20, 2)));
    });
}

#[test]
fn an_overflowed_value_is_no_older_than_its_stamp() {
    model(|| {
        let overflow = Arc::new(Overflow::default());
        let sender = beside(&overflow, |overflow| (1..=2).for_each(|at| overflow.set(at as f64, at)));
        assert!(
            overflow.take().is_none_or(|taken| f64::from_bits(taken.value as u64) >= taken.set_at as f64)
        );
        sender.join().unwrap();
    });
}

#[test]
fn every_overflowed_adjustment_is_taken_once() {
    model(|| {
        let overflow = Arc::new(Overflow::default());
        let senders = [1.0, 4.0].map(|delta| beside(&overflow, move |overflow| overflow.adjust(delta, 1)));
        let early = overflow.take();
        senders.into_iter().for_each(|sender| sender.join().unwrap());
        assert_eq!(early.into_iter().chain(overflow.take()).map(|taken| taken.adjustment).sum::<f64>(), 5.0);
    });
}

#[test]
fn a_lost_start_is_known_once_it_is_counted() {
    model(|| {
        let overflow = Arc::new(Overflow::default());
        let sender = beside(&overflow, |overflow| overflow.lose_start(1));
        assert!(overflow.take().is_none() || overflow.lost_starts() == 1);
        sender.join().unwrap();
    });
}

#[test]
fn the_wall_offset_is_never_read_unmeasured() {
    model(|| {
        let wall = Arc::new(WallOffset::unmeasured());
        let other = beside(&wall, |wall| assert!([7, 8].contains(&wall.at(0, || 7))));
        assert!([7, 8].contains(&wall.at(1, || 8)));
        other.join().unwrap();
        assert_eq!(wall.at(1 + wall::LONGEST_AGE_NS as i64, || 9), 9);
    });
}

/// A timeline, and a true time that moves on with every read. A tick is a nanosecond.
struct Machine {
    timeline: Timeline,
    time: AtomicU64,
}

/// Shorter than the error of the lines below, so that a careless hand-over shows as a step back.
const READ_TIME: u64 = 10;
const WINDOW: u64 = WINDOW_NANOS as u64;

impl Machine {
    fn closed_at(time: u64) -> Arc<Self> {
        Arc::new(Self { timeline: Timeline::new(), time: AtomicU64::new(time) })
    }

    /// With a segment that starts at tick zero, `lead` ahead of the true time.
    fn open_at(time: u64, lead: i64) -> Arc<Self> {
        let machine = Self::closed_at(time);
        machine.timeline.open(0, |ticks| Some(Segment::new(ticks, lead, 1.0)), || 0).unwrap();
        machine
    }

    fn ticks(&self) -> u64 {
        self.time.fetch_add(READ_TIME, Ordering::AcqRel)
    }

    fn now(&self) -> i64 {
        let slowly = || self.timeline.now(|| self.ticks(), || self.ticks() as i64);
        self.timeline.try_now(|| self.ticks()).unwrap_or_else(slowly)
    }

    /// What the clock's writer does, with a line that is `lead` ahead of the true time.
    fn renew(&self, lead: i64) {
        let (old, ticks) = (self.timeline.segment(), self.ticks());
        if let Some(old) = old {
            self.timeline.close(&old, ticks, ticks as i64);
        }
        self.timeline.open(
            ticks,
            |ticks| Some(Segment::new(ticks, ticks as i64 + lead, 1.0)),
            || self.ticks(),
        );
    }
}

fn assert_time_rises_beside(machine: &Arc<Machine>, other: impl FnOnce(&Machine) + 'static) {
    let other = beside(machine, other);
    let during = [machine.now(), machine.now()];
    other.join().unwrap();
    let times = [during[0], during[1], machine.now()];
    assert!(times.is_sorted(), "{times:?}");
}

#[test]
fn time_never_steps_back_from_one_window_to_the_next() {
    for (old_lead, new_lead) in [(100, -100), (0, -100), (0, 100)] {
        model(move || {
            let machine = Machine::open_at(WINDOW - READ_TIME, old_lead);
            assert_time_rises_beside(&machine, move |machine| machine.renew(new_lead));
        });
    }
}

#[test]
fn time_never_steps_back_from_the_system_clock_to_the_counter() {
    model(|| assert_time_rises_beside(&Machine::closed_at(5000), |machine| machine.renew(-100)));
}

#[test]
fn time_never_steps_back_from_the_counter_to_the_system_clock() {
    // The other thread closes the window without the writer.
    model(|| {
        assert_time_rises_beside(&Machine::open_at(WINDOW - READ_TIME, 100), |machine| _ = machine.now())
    });
}

#[test]
fn a_reading_that_is_handed_to_another_thread_is_not_ahead_of_its_next() {
    model(|| {
        let (machine, handed) = (Machine::closed_at(5000), Arc::new(AtomicU64::new(0)));
        let sent = handed.clone();
        let reader = beside(&machine, move |machine| sent.store(machine.now() as u64, Ordering::Release));
        machine.renew(-100);
        assert!(handed.load(Ordering::Acquire) as i64 <= machine.now());
        reader.join().unwrap();
    });
}

#[test]
fn a_reader_that_is_overtaken_by_two_renewals_never_mixes_their_segments() {
    model(|| {
        let segments = [(0, 0, 1.0), (10, 2_000_000, 3.0), (20, 4_000_000, 7.0)]
            .map(|(first_tick, start, nanos_per_tick)| Segment::new(first_tick, start, nanos_per_tick));
        let machine = Machine::open_at(0, 0);
        let reader = beside(&machine, move |machine| {
            let seen = machine.timeline.try_now(|| 5000);
            assert!(seen.is_none() || segments.iter().any(|segment| segment.at(5000) == seen), "{seen:?}");
            assert!(machine.timeline.segment().is_none_or(|seen| segments.contains(&seen)));
        });
        for pair in segments.windows(2) {
            machine.timeline.close(&pair[0], 30, 30);
            machine.timeline.open(0, |_| Some(pair[1]), || 0).unwrap();
        }
        reader.join().unwrap();
    });
}
