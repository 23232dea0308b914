//! One exact call of a routine, cut from a single-stepped trace. No I/O.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::decode::{Decoded, Flow};
use super::evidence::{Stacks, Worth};
use super::layout::{Layout, Spot};
use crate::sys::perf::Branch;
use crate::sys::routine::Step;

/// One time round the measuring loop.
#[derive(Debug)]
pub struct Call {
    pub runs: Stacks,
    /// The instructions that ran in functions that the loop called.
    pub called_instructions: u64,
    pub enters_kernel: bool,
}

/// A step, with its instruction's length and kind.
pub type Traced = (Step, Decoded);

fn next_address(&(step, decoded): &Traced) -> u64 {
    step.address + (decoded.next_address() - decoded.address())
}

/// Decodes a trace, and mends the two ways in which traps differ from instructions.
pub fn decoded(layout: &Layout, steps: &[Step]) -> Option<Vec<Traced>> {
    let decode = |step: Step| {
        let place = layout.place(Spot { space: Layout::FIRST, address: step.address });
        Some((step, layout.image(place)?.decode(place.address..u64::MAX).next()?))
    };
    let mut trace: Vec<Traced> = Vec::with_capacity(steps.len());
    for &step in steps {
        if let Some(last) = trace.last().copied() {
            let goes_on = last.1.flow() == Flow::Next || last.1.enters_kernel();
            if goes_on && step.address == last.0.address {
                // A string instruction traps on every repeat.
                continue;
            }
            if goes_on && step.address != next_address(&last) {
                // No trap follows an instruction that the kernel or the hypervisor carries out.
                trace.push(decode(Step { address: next_address(&last), ..last.0 })?);
            }
        }
        trace.push(decode(step)?);
    }
    Some(trace)
}

/// The branches that a loop's `round` takes, oldest first, with the one back to its start.
pub fn taken_branches(round: &[Traced]) -> Vec<Branch> {
    let following = round.iter().cycle().skip(1);
    let taken = |(traced, next): (&Traced, &Traced)| {
        let is_taken = next.0.address != next_address(traced) || matches!(traced.1.flow(), Flow::Always(_));
        is_taken.then_some(Branch { from: traced.0.address, to: next.0.address, cycles: 0 })
    };
    round.iter().zip(following).filter_map(taken).collect()
}

/// The shortest round of a loop that made `calls` calls: the vDSO starts again when the kernel updates the time.
pub fn shortest_round(trace: &[Traced], calls: u64) -> Option<&[Traced]> {
    let mut visits: BTreeMap<u64, Vec<usize>> = BTreeMap::new();
    trace
        .iter()
        .enumerate()
        .for_each(|(index, (step, _))| visits.entry(step.address).or_default().push(index));
    let once_a_call = visits.values().filter(|at| (at.len() as u64).abs_diff(calls) <= 1);
    let rounds =
        once_a_call.filter_map(|at| at.windows(2).map(|pair| pair[0]..pair[1]).min_by_key(Range::len));
    // Code on the way into the loop can run as often by chance, but then in quick succession.
    rounds.max_by_key(|round| (round.len(), Reverse(round.start))).map(|round| &trace[round])
}

impl Call {
    pub fn new(round: &[Traced]) -> Self {
        let mut stack = taken_branches(round);
        stack.extend(stack.first().copied());
        stack.reverse();
        let mut runs = Stacks::default();
        runs.add(Layout::FIRST, &stack, Worth::Once);
        let loop_stack = round.iter().map(|(step, _)| step.stack).max();
        Self {
            runs,
            called_instructions: round.iter().filter(|(step, _)| Some(step.stack) != loop_stack).count()
                as u64,
            enters_kernel: round.iter().any(|(_, decoded)| decoded.enters_kernel()),
        }
    }
}
