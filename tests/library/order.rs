//! Reads of the time wait for earlier loads, on real CPUs and behind real cache misses.

use std::hint::black_box;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread;
use std::time::{Duration, Instant as StdInstant};

use clockscope::{Clock, Instant};

const CHAIN_LENGTH: usize = 1 << 24;
const TEST_TIME: Duration = Duration::from_millis(200);

/// One cycle through 64 MiB, in an order that no prefetcher follows.
static CHAIN: LazyLock<Vec<u32>> = LazyLock::new(|| {
    (0..CHAIN_LENGTH as u64).map(|place| (place * 1_664_525 + 12_345) as u32 % CHAIN_LENGTH as u32).collect()
});

/// Loads that each need the one before.
#[inline(always)]
fn after_misses(chain: &[u32], place: usize, count: usize) -> usize {
    (0..count).fold(place, |place, _| chain[place] as usize)
}

#[test]
fn an_instant_is_never_earlier_than_one_that_was_handed_over() {
    for clock in [Clock::global().clone(), Clock::new()] {
        let (published, chain) = ([0, 0].map(AtomicU64::new), &CHAIN[..]);
        let take_turns = |own: usize| {
            let (end, mut place) = (clock.now() + TEST_TIME, own);
            for misses in [0, 2].into_iter().cycle() {
                place = after_misses(chain, place, misses);
                let theirs = published[1 - own + place / chain.len()].load(Acquire);
                let ours = clock.now();
                published[own].store(ours.as_nanos(), Release);
                assert!(theirs <= ours.as_nanos(), "{} ns back on the {clock}", theirs - ours.as_nanos());
                if ours > end {
                    break;
                }
            }
        };
        thread::scope(|scope| (0..2).for_each(|own| _ = scope.spawn(move || take_turns(own))));
    }
}

#[test]
fn the_time_of_dependent_cache_misses_includes_them() {
    let (chain, mut place) = (&CHAIN[..], 0);
    macro_rules! median_by {
        ($instant:ty) => {{
            let mut times = [Duration::ZERO; 10_001].map(|_| {
                let start = <$instant>::now();
                place = black_box(after_misses(chain, black_box(place), 8));
                start.elapsed()
            });
            *times.select_nth_unstable(5_000).1
        }};
    }
    // An unordered read gives a hundredth. Load can slow one run, but not every one.
    assert!((0..5).any(|_| median_by!(Instant) > median_by!(StdInstant) / 2));
}

#[cfg(feature = "metrics")]
#[test]
fn a_gauge_that_is_set_after_a_hand_over_keeps_that_level() {
    use clockscope::metrics::{Metrics, Settings};

    let (metrics, chain) = (Metrics::with(Settings::default(), Clock::global().clone()), &CHAIN[..]);
    let gauge = metrics.gauge("gauge");
    let (turn, mut place) = (AtomicU64::new(0), 0);
    let wait_for = |wanted, place: &mut usize| {
        for spins in 1.. {
            *place = after_misses(chain, *place, 4);
            if turn.load(Acquire) + (*place / chain.len()) as u64 == wanted {
                break;
            }
            if spins % 100 == 0 {
                thread::yield_now();
            }
        }
    };
    let mut levels = Vec::new();
    thread::scope(|scope| {
        scope.spawn(|| {
            for round in 0..200 {
                wait_for(2 * round + 1, &mut (round as usize));
                gauge.set(2.0);
                turn.store(2 * round + 2, Release);
            }
        });
        for round in 0..200 {
            // Often enough for the clock to be on the counter.
            (0..5_000).for_each(|_| _ = black_box(Instant::now()));
            gauge.set(1.0);
            turn.store(2 * round + 1, Release);
            wait_for(2 * round + 2, &mut place);
            levels.push(metrics.snapshot().gauge("gauge").unwrap().value);
        }
    });
    assert_eq!(levels, [Some(2.0); 200]);
}
