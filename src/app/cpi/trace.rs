//! One exact call of a routine, cut from a single-stepped trace. No I/O.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::decode::{Decoded, Flow};
use super::layout::{Layout, VirtualAddress};
use super::samples::{StackWeight, Stacks};
use crate::app::base::sys::perf::Branch;
use crate::app::base::sys::routine::SingleStep;

/// One time round the measuring loop.
#[derive(Debug)]
pub struct Call {
    pub runs: Stacks,
    /// The instructions that ran in functions that the loop called.
    pub called_instructions: u64,
    pub enters_kernel: bool,
}

/// A step, with its instruction's length and kind.
#[derive(Clone, Copy, Debug)]
pub struct TracedStep {
    pub step: SingleStep,
    pub decoded: Decoded,
}

impl TracedStep {
    /// The address of the instruction below, in the running process.
    fn next_address(&self) -> u64 {
        self.step.address + (self.decoded.next_address() - self.decoded.address())
    }
}

/// Decodes a trace, and mends the two ways in which traps differ from instructions.
pub fn decoded(layout: &Layout, steps: &[SingleStep]) -> Option<Vec<TracedStep>> {
    let decode = |step: SingleStep| {
        let place = layout.place(VirtualAddress { space: Layout::FIRST, address: step.address });
        Some(TracedStep { step, decoded: layout.image(place)?.decode(place.address..u64::MAX).next()? })
    };
    let mut trace: Vec<TracedStep> = Vec::with_capacity(steps.len());
    for &step in steps {
        if let Some(last) = trace.last().copied() {
            let goes_on = last.decoded.flow() == Flow::Next || last.decoded.enters_kernel();
            if goes_on && step.address == last.step.address {
                // A string instruction traps on every repeat.
                continue;
            }
            if goes_on && step.address != last.next_address() {
                // No trap follows an instruction that the kernel or the hypervisor carries out.
                trace.push(decode(SingleStep { address: last.next_address(), ..last.step })?);
            }
        }
        trace.push(decode(step)?);
    }
    Some(trace)
}

/// The branches that a loop's `round` takes, oldest first, with the one back to its start.
pub fn taken_branches(round: &[TracedStep]) -> Vec<Branch> {
    let following = round.iter().cycle().skip(1);
    let taken = |(traced, next): (&TracedStep, &TracedStep)| {
        let is_taken =
            next.step.address != traced.next_address() || matches!(traced.decoded.flow(), Flow::Always(_));
        is_taken.then_some(Branch { from: traced.step.address, to: next.step.address, cycles: 0 })
    };
    round.iter().zip(following).filter_map(taken).collect()
}

/// The shortest round of a loop that made `calls` calls: the vDSO starts again when the kernel updates the time.
pub fn shortest_round(trace: &[TracedStep], calls: u64) -> Option<&[TracedStep]> {
    let mut visits: BTreeMap<u64, Vec<usize>> = BTreeMap::new();
    trace
        .iter()
        .enumerate()
        .for_each(|(index, TracedStep { step, .. })| visits.entry(step.address).or_default().push(index));
    let once_a_call = visits.values().filter(|at| (at.len() as u64).abs_diff(calls) <= 1);
    let rounds =
        once_a_call.filter_map(|at| at.windows(2).map(|pair| pair[0]..pair[1]).min_by_key(Range::len));
    // Code on the way into the loop can run as often by chance, but then in quick succession.
    rounds.max_by_key(|round| (round.len(), Reverse(round.start))).map(|round| &trace[round])
}

impl Call {
    pub fn new(round: &[TracedStep]) -> Self {
        let mut stack = taken_branches(round);
        stack.extend(stack.first().copied());
        stack.reverse();
        let mut runs = Stacks::default();
        runs.add(Layout::FIRST, &stack, StackWeight::Once);
        let loop_stack = round.iter().map(|TracedStep { step, .. }| step.stack).max();
        Self {
            runs,
            called_instructions: round
                .iter()
                .filter(|TracedStep { step, .. }| Some(step.stack) != loop_stack)
                .count() as u64,
            enters_kernel: round.iter().any(|traced| traced.decoded.enters_kernel()),
        }
    }
}
