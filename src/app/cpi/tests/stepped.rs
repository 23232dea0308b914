//! Against exact single-stepped traces.

use std::collections::BTreeMap;
use std::hint::black_box;

use crate::app::base::sys::routine::{self, Routine};
use crate::app::cpi::analysis::analyse;
use crate::app::cpi::layout::{Layout, VirtualAddress};
use crate::app::cpi::samples::{Counts, ProfileInput, StackWeight, Stacks, Time};
use crate::app::cpi::trace::{self, Call, TracedStep};
use crate::app::cpi::{Method, Period, Subject, files};
use crate::counter::sys::{affinity, clocks};
use crate::counter::system_clock::SystemClock;

const CALLS: u64 = 4;
const STACK_DEPTH: usize = 16;

fn one_round(routine: impl Fn() -> u64 + Copy) -> (Layout, Vec<TracedStep>) {
    let steps = Routine::new(routine, affinity::current().unwrap()).step(CALLS).unwrap();
    let mut layout = files::own_layout().unwrap();
    let modules = layout
        .modules_at(steps.iter().map(|step| VirtualAddress { space: Layout::FIRST, address: step.address }));
    assert_eq!(files::load(&mut layout, modules), [""; 0]);
    let trace = trace::decoded(&layout, &steps).unwrap();
    let round = trace::shortest_round(&trace, CALLS).unwrap().to_vec();
    (layout, round)
}

#[inline(never)]
fn collatz_steps(mut value: u64) -> u64 {
    let mut steps = 0;
    while value > 1 {
        value = if value & 1 == 0 { black_box(value / 2) } else { black_box(black_box(3 * value) + 1) };
        steps += 1;
    }
    steps
}

/// Sorts, searches and dispatches on data that is the same each time.
#[inline(never)]
fn branchy() -> u64 {
    let mut values: [u64; 48] = std::array::from_fn(|index| 1 + black_box(index as u64).pow(3) * 17 % 59);
    for sorted in 1..values.len() {
        let mut at = sorted;
        while at > 0 && values[at - 1] > values[at] {
            values.swap(at - 1, at);
            at -= 1;
        }
    }
    let score = |&value: &u64| match value % 5 {
        0 => collatz_steps(value),
        1 => black_box(value) * 3,
        2 => (0..black_box(value)).map(black_box).sum(),
        3 => values.iter().position(|&other| black_box(other) == value).unwrap_or(0) as u64,
        _ => collatz_steps(value + 1) ^ 5,
    };
    values.iter().map(score).sum()
}

/// Samples the endlessly repeated `round` as the hardware would. Gives the worst error of a block with over 1% of
/// the instructions, and how many such blocks there are.
fn worst_block_error(layout: &Layout, round: &[TracedStep], period: Period, samples: u32) -> (f64, usize) {
    let branches = trace::taken_branches(round);
    let (mut random, mut taken) = (fastrand::Rng::with_seed(1), 0);
    // Samples at the same branch of the round have the same stack, so their periods are summed first.
    let mut periods = vec![0.0; branches.len()];
    for _ in 0..samples {
        let period = period.draw(&mut random);
        taken += period as usize;
        periods[taken % branches.len()] += period as f64;
    }
    let mut stacks = Stacks::default();
    for (newest, &period) in periods.iter().enumerate().filter(|&(_, &period)| period > 0.0) {
        let entry = |age| branches[(newest + branches.len() - age) % branches.len()];
        let stack: Vec<_> = (0..STACK_DEPTH).map(entry).collect();
        stacks.add(Layout::FIRST, &stack, StackWeight::TakenBranches(period));
    }
    let input =
        ProfileInput { counts: Counts::Stacks(&stacks), time: Time::Unknown, cycles: None, time_ns: None };
    let profile = analyse(Subject::Import { file: String::new() }, Method::CountsOnly, layout, &input);

    let mut exact: BTreeMap<String, f64> = BTreeMap::new();
    round.iter().for_each(|TracedStep { decoded, .. }| {
        *exact.entry(format!("{:#x}", decoded.address())).or_default() += 1.0
    });
    let rounds = taken as f64 / branches.len() as f64;
    let blocks = profile.hottest_blocks().into_iter().map(|(_, block)| (block, exact[&block.address]));
    let large = blocks.filter(|(block, exact)| exact * block.code.len() as f64 > 0.01 * round.len() as f64);
    let errors: Vec<_> =
        large.map(|(block, exact)| (block.executions.unwrap() / rounds / exact - 1.0).abs()).collect();
    (errors.iter().copied().fold(0.0, f64::max), errors.len())
}

#[test]
fn sampled_block_frequencies_match_the_exact_trace_unless_the_period_is_fixed() {
    let (layout, round) = one_round(branchy);
    // The error is sampling noise, so it falls with the root of the number of samples.
    for (samples, limit) in [(30_000, 0.2), (300_000, 0.06), (3_000_000, 0.02)] {
        let (error, blocks) = worst_block_error(&layout, &round, Period::randomised(100_000), samples);
        println!("{samples} samples: {blocks} blocks over 1%, worst error {:.2}%", error * 100.0);
        assert!(blocks >= 5 && error < limit);
    }

    let in_step = Period::fixed(50 * trace::taken_branches(&round).len() as u64);
    let (error, blocks) = worst_block_error(&layout, &round, in_step, 3_000_000);
    // The one stack that is ever seen overstates the blocks in it, or else misses every large one.
    assert!(error > 0.5 || blocks == 0, "a period in step with the loop was off by only {error}");
}

#[test]
fn a_known_loop_is_counted_exactly() {
    let spin = |branches| {
        let take_branches = routine::branch_reference().unwrap();
        let (_, round) = one_round(move || {
            take_branches(black_box(branches));
            0
        });
        (round.len(), trace::taken_branches(&round).len())
    };
    // Each time round has seven instructions, and takes four branches.
    let (short, long) = (spin(400), spin(800));
    assert_eq!((long.0 - short.0, long.1 - short.1), (700, 400));
}

#[test]
fn the_instruction_after_a_system_call_is_not_missed() {
    let (_, round) = one_round(|| clocks::now_by_syscall(SystemClock::Monotonic) as u64);
    let call = round.iter().position(|TracedStep { decoded, .. }| decoded.enters_kernel()).unwrap();
    assert_eq!(round[call + 1].decoded.address(), round[call].decoded.next_address());
    assert!(Call::new(&round).enters_kernel);
}
