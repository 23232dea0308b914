//! Attributes execution counts and time samples to single instructions.

use std::collections::BTreeMap;

use super::decode::Flow;
use super::image::InstructionSet;
use super::layout::{Layout, ModuleAddress};
use super::samples::{Counts, Hits, LinearRun, ProfileInput, Stacks, Time, Weight};

/// The length of every instruction on aarch64 and ppc64.
const FIXED_INSTRUCTION_BYTES: usize = 4;

/// How often some code ran, and the time that was spent in it.
#[derive(Clone, Copy, Debug, Default)]
pub struct CountAndTime {
    /// Instructions executed.
    pub count: Weight,
    pub time: Weight,
}

/// How well runs suit the code that they are said to have run, in times seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunCounts {
    /// In code that is here, and possible in it.
    pub sound: u64,
    /// In code that is here, but not whole instructions, or across a jump that is always taken.
    pub impossible: u64,
    /// In code that is not here.
    pub elsewhere: u64,
}

#[derive(Debug, Default)]
pub struct Attribution {
    pub at: BTreeMap<ModuleAddress, CountAndTime>,
    /// For each place that a branch led to, the executions of each such branch.
    pub entered: BTreeMap<ModuleAddress, BTreeMap<ModuleAddress, f64>>,
    pub time: Weight,
    pub runs: RunCounts,
}

pub enum Walk {
    Instructions(Vec<ModuleAddress>),
    Impossible,
    NoCode,
}

/// The instructions of a run.
pub fn walk(layout: &Layout, run: LinearRun) -> Walk {
    let [start, end] = [run.start, run.end].map(|address| layout.place(run.at(address)));
    let Some(image) = layout.image(start).filter(|image| image.machine != InstructionSet::Other) else {
        return Walk::NoCode;
    };
    let length = run.end - run.start;
    if end.module != start.module || end.address.wrapping_sub(start.address) != length {
        return Walk::Impossible;
    }
    let mut addresses = Vec::new();
    if image.machine == InstructionSet::FixedWidth {
        addresses.extend((start.address..=end.address).step_by(FIXED_INSTRUCTION_BYTES));
    }
    for decoded in image.decode(start.address..end.address + 1) {
        addresses.push(decoded.address());
        if matches!(decoded.flow(), Flow::Always(_) | Flow::Invalid) {
            break;
        }
    }
    if addresses.last() != Some(&end.address) {
        return Walk::Impossible;
    }
    Walk::Instructions(addresses.into_iter().map(|address| ModuleAddress { address, ..start }).collect())
}

impl Attribution {
    pub fn new(layout: &Layout, input: &ProfileInput) -> Self {
        let mut attribution = Self::default();
        match input.counts {
            Counts::Unknown => {}
            Counts::Exact(stacks) | Counts::Stacks(stacks) => {
                attribution.add_runs(layout, stacks, matches!(input.time, Time::BranchCycles));
            }
            Counts::InstructionSamples(hits) => {
                for (&at, &weight) in &hits.at {
                    attribution.at.entry(layout.place(at)).or_default().count += weight;
                }
            }
        }
        match input.time {
            Time::Unknown | Time::BranchCycles => {}
            Time::Precise(hits) => {
                hits.at.iter().for_each(|(&at, &time)| attribution.add_time(layout.place(at), time))
            }
            Time::Interrupts(hits) => attribution.add_interrupts(layout, hits),
        }
        attribution
    }

    fn add_time(&mut self, place: ModuleAddress, time: Weight) {
        self.at.entry(place).or_default().time += time;
        self.time += time;
    }

    fn add_runs(&mut self, layout: &Layout, stacks: &Stacks, with_cycles: bool) {
        for (&run, stats) in &stacks.runs {
            let place = |address| layout.place(run.at(address));
            let cycles = if with_cycles { stats.mean_cycles() } else { None };
            let time = cycles.map(|cycles| Weight { amount: stats.weight.amount * cycles, ..stats.weight });
            match walk(layout, run) {
                Walk::Impossible => self.runs.impossible += stats.seen,
                Walk::NoCode => {
                    self.runs.elsewhere += stats.seen;
                    time.inspect(|&time| self.add_time(place(run.start), time));
                }
                Walk::Instructions(places) => {
                    self.runs.sound += stats.seen;
                    for &place in &places {
                        self.at.entry(place).or_default().count += stats.weight;
                        time.inspect(|time| self.add_time(place, time.times(1.0 / places.len() as f64)));
                    }
                    let sources = self.entered.entry(places[0]).or_default();
                    for (&from, executions) in &stats.entered_from {
                        *sources.entry(place(from)).or_default() += executions;
                    }
                }
            }
        }
    }

    /// Gives each sample to the instruction that ran before the reported one, as far as that is known.
    fn add_interrupts(&mut self, layout: &Layout, hits: &Hits) {
        let mut reported: BTreeMap<ModuleAddress, Weight> = BTreeMap::new();
        hits.at.iter().for_each(|(&at, &time)| *reported.entry(layout.place(at)).or_default() += time);
        let mut predecessors = Predecessors::default();
        for (place, time) in reported {
            let mut sources = self.entered.get(&place).cloned().unwrap_or_default();
            let by_branch: f64 = sources.values().sum();
            let executions = self.at.get(&place).map_or(0.0, |stats| stats.count.amount);
            match predecessors.of(layout, place) {
                Some(above) if by_branch > 0.0 => {
                    *sources.entry(above.place).or_default() += (executions - by_branch).max(0.0);
                }
                Some(above) if above.in_same_block || (executions > 0.0 && !self.entered.is_empty()) => {
                    sources.insert(above.place, 1.0);
                }
                _ => {}
            }
            let all: f64 = sources.values().sum();
            if all <= 0.0 {
                self.add_time(place, time);
            }
            for (source, share) in sources.into_iter().filter(|&(_, share)| share > 0.0) {
                self.add_time(source, time.times(share / all));
            }
        }
    }
}

/// The instruction at the next lower address.
#[derive(Clone, Copy)]
struct Predecessor {
    place: ModuleAddress,
    /// Whether nothing else can have run in between.
    in_same_block: bool,
}

/// Finds the instruction above another. Asked in order of address, it decodes each function once.
#[derive(Default)]
struct Predecessors {
    function: Option<ModuleAddress>,
    above: BTreeMap<u64, Predecessor>,
}

impl Predecessors {
    fn of(&mut self, layout: &Layout, place: ModuleAddress) -> Option<Predecessor> {
        let image = layout.image(place)?;
        let range = image.function_at(place.address)?;
        let function = Some(ModuleAddress { address: range.start, ..place });
        if self.function != function {
            self.function = function;
            self.above.clear();
            let code: Vec<_> = image.decode(range).collect();
            for block in super::decode::blocks(&code, |_| false) {
                for (index, decoded) in block.iter().enumerate() {
                    // Time in the kernel shows at the instruction that it returns to.
                    let in_same_block = index + 1 < block.len() || decoded.enters_kernel();
                    let place = ModuleAddress { address: decoded.address(), ..place };
                    self.above.insert(decoded.next_address(), Predecessor { place, in_same_block });
                }
            }
        }
        self.above.get(&place.address).copied()
    }
}
