//! Interleaved timing, so that noise hits every contender alike and ratios within a run mean something.
#![allow(dead_code, reason = "each benchmark uses a part")]

#[allow(unsafe_code, unused_imports)]
#[path = "../../src/counter/sys/counter/mod.rs"]
pub mod counter;

use std::time::Duration;

use clockscope::Clock;

pub const CALLS: usize = 4000;

/// A name, and a batch that gives nanoseconds for each call.
pub type Contender<'a> = (&'static str, Box<dyn Fn() -> f64 + Sync + 'a>);

/// Each call is written out eight times in its loop. Where one copy happens to lie in memory moves its cost by
/// a tenth of a counter read, and the copies average that out.
macro_rules! contender {
    ($name:expr, $call:expr) => {
        $crate::common::contender!($name, $call; 1 2 3 4 5 6 7 8)
    };
    ($name:expr, $call:expr; $($copy:literal)+) => {{
        let batch = || {
            let start = std::time::Instant::now();
            for _ in 0..$crate::common::CALLS / [$($copy),+].len() {
                $(let _ = ($copy, std::hint::black_box($call));)+
            }
            start.elapsed().as_nanos() as f64 / $crate::common::CALLS as f64
        };
        ($name, Box::new(batch) as Box<dyn Fn() -> f64 + Sync>)
    }};
}
pub(crate) use contender;

pub fn bare_read<'a>() -> Contender<'a> {
    contender!("bare counter read", counter::read())
}

/// Whether one part alone was asked for, as in `cargo bench --bench clock -- costs`.
pub fn is_asked(part: &str) -> bool {
    std::env::args().any(|argument| argument == part)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// For each round, each contender's cost. `between` runs before every batch, untimed.
pub fn race(contenders: &[Contender], rounds: usize, between: impl Fn()) -> Vec<Vec<f64>> {
    let cost = |contender: &Contender| {
        between();
        contender.1()
    };
    (0..rounds).map(|_| contenders.iter().map(cost).collect()).collect()
}

/// Medians of the costs, and of their ratios to the first contender of the same round.
pub fn print(title: &str, contenders: &[Contender], rounds: &[Vec<f64>]) {
    println!("\n{title:<52}{:>8}{:>8}", "ns", "reads");
    for (index, (name, _)) in contenders.iter().enumerate() {
        let nanos = median(rounds.iter().map(|round| round[index]));
        let ratio = median(rounds.iter().map(|round| round[index] / round[0]));
        println!("  {name:<50}{nanos:>8.1}{ratio:>8.2}");
    }
}

/// How many nanoseconds a second each clock gains on CLOCK_MONOTONIC.
pub fn drifts(clocks: &[impl Fn() -> u64]) -> Vec<f64> {
    const BASELINE: Duration = Duration::from_secs(4);
    let reference = Clock::system();
    let system = || reference.now().as_nanos() as i64;
    let tie = |clock: &dyn Fn() -> u64| {
        let bracket = |_| {
            let (before, _, read, _, after) =
                (system(), counter::read_ordered(), clock() as i64, counter::read_ordered(), system());
            (after - before, read - before.midpoint(after))
        };
        let mut brackets: Vec<_> = (0..2000).map(bracket).collect();
        brackets.sort_by_key(|bracket| bracket.0);
        (system(), median(brackets[..500].iter().map(|bracket| bracket.1 as f64)))
    };
    let starts: Vec<_> = clocks.iter().map(|clock| tie(clock)).collect();
    std::thread::sleep(BASELINE);
    let drift = |(start, end): ((i64, f64), (i64, f64))| (end.1 - start.1) / (end.0 - start.0) as f64 * 1e9;
    starts.into_iter().zip(clocks.iter().map(|clock| tie(clock))).map(drift).collect()
}
