//! Evidence, moved onto the instructions that it is about.

use std::collections::BTreeMap;

use super::decode::Flow;
use super::evidence::{Counts, Evidence, Hits, Run, Stacks, Time, Weight};
use super::image::Machine;
use super::layout::{Layout, Place, Spot};

/// No real run is longer; a pair of entries that says so has lost the branches between them.
const LONGEST_RUN_BYTES: u64 = 1 << 16;

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// Executions of the instruction here.
    pub count: Weight,
    pub time: Weight,
}

/// How well runs suit the code that they are said to have run, in times seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fit {
    /// In code that is here, and possible in it.
    pub sound: u64,
    /// In code that is here, but not whole instructions, or across a jump that is always taken.
    pub impossible: u64,
    /// In code that is not here.
    pub elsewhere: u64,
}

#[derive(Debug, Default)]
pub struct Tallies {
    pub at: BTreeMap<Place, Tally>,
    /// For each place that a branch led to, the executions of each such branch.
    pub entered: BTreeMap<Place, BTreeMap<Place, f64>>,
    pub time: Weight,
    pub fit: Fit,
}

pub enum Walk {
    Instructions(Vec<Place>),
    Impossible,
    NoCode,
}

/// The instructions of a run.
pub fn walk(layout: &Layout, run: Run) -> Walk {
    let [start, end] = [run.start, run.end].map(|address| layout.place(Spot { space: run.space, address }));
    let Some(image) = layout.image(start).filter(|image| image.machine != Machine::Other) else {
        return Walk::NoCode;
    };
    let length = run.end - run.start;
    if end.module != start.module
        || end.address.wrapping_sub(start.address) != length
        || length > LONGEST_RUN_BYTES
    {
        return Walk::Impossible;
    }
    let mut addresses = Vec::new();
    if image.machine == Machine::FixedWidth {
        addresses.extend((start.address..=end.address).step_by(4));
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
    Walk::Instructions(addresses.into_iter().map(|address| Place { address, ..start }).collect())
}

impl Tallies {
    pub fn new(layout: &Layout, evidence: &Evidence) -> Self {
        let mut tallies = Self::default();
        match evidence.counts {
            Counts::Unknown => {}
            Counts::Exact(stacks) | Counts::Stacks(stacks) => {
                tallies.add_runs(layout, stacks, matches!(evidence.time, Time::BranchCycles));
            }
            Counts::InstructionSamples(hits) => {
                for (&spot, &weight) in &hits.at {
                    tallies.at.entry(layout.place(spot)).or_default().count += weight;
                }
            }
        }
        match evidence.time {
            Time::Unknown | Time::BranchCycles => {}
            Time::Precise(hits) => {
                hits.at.iter().for_each(|(&spot, &time)| tallies.add_time(layout.place(spot), time))
            }
            Time::Interrupts(hits) => tallies.add_interrupts(layout, hits),
        }
        tallies
    }

    fn add_time(&mut self, place: Place, time: Weight) {
        self.at.entry(place).or_default().time += time;
        self.time += time;
    }

    fn add_runs(&mut self, layout: &Layout, stacks: &Stacks, with_cycles: bool) {
        for (&run, tally) in &stacks.runs {
            let place = |address| layout.place(Spot { space: run.space, address });
            let cycles = tally.mean_cycles().filter(|_| with_cycles);
            let time = cycles.map(|cycles| Weight { amount: tally.weight.amount * cycles, ..tally.weight });
            match walk(layout, run) {
                Walk::Impossible => self.fit.impossible += tally.seen,
                Walk::NoCode => {
                    self.fit.elsewhere += tally.seen;
                    time.inspect(|&time| self.add_time(place(run.start), time));
                }
                Walk::Instructions(places) => {
                    self.fit.sound += tally.seen;
                    for &place in &places {
                        self.at.entry(place).or_default().count += tally.weight;
                        time.inspect(|time| self.add_time(place, time.times(1.0 / places.len() as f64)));
                    }
                    let sources = self.entered.entry(places[0]).or_default();
                    for (&from, executions) in &tally.entered_from {
                        *sources.entry(place(from)).or_default() += executions;
                    }
                }
            }
        }
    }

    /// Gives each sample to the instruction that ran before the reported one, as far as that is known.
    fn add_interrupts(&mut self, layout: &Layout, hits: &Hits) {
        let mut reported: BTreeMap<Place, Weight> = BTreeMap::new();
        hits.at.iter().for_each(|(&spot, &time)| *reported.entry(layout.place(spot)).or_default() += time);
        let mut neighbours = Neighbours::default();
        for (place, time) in reported {
            let mut sources = self.entered.get(&place).cloned().unwrap_or_default();
            let by_branch: f64 = sources.values().sum();
            let executions = self.at.get(&place).map_or(0.0, |tally| tally.count.amount);
            match neighbours.above(layout, place) {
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

#[derive(Clone, Copy)]
struct Above {
    place: Place,
    /// Whether nothing else can have run in between.
    in_same_block: bool,
}

/// Finds the instruction above another. Asked in order of address, it decodes each function once.
#[derive(Default)]
struct Neighbours {
    function: Option<Place>,
    above: BTreeMap<u64, Above>,
}

impl Neighbours {
    fn above(&mut self, layout: &Layout, place: Place) -> Option<Above> {
        let image = layout.image(place)?;
        let range = image.function_at(place.address)?;
        let function = Some(Place { address: range.start, ..place });
        if self.function != function {
            self.function = function;
            self.above.clear();
            let code: Vec<_> = image.decode(range).collect();
            for block in super::decode::blocks(&code, |_| false) {
                for (index, decoded) in block.iter().enumerate() {
                    // Time in the kernel shows at the instruction that it returns to.
                    let in_same_block = index + 1 < block.len() || decoded.enters_kernel();
                    let place = Place { address: decoded.address(), ..place };
                    self.above.insert(decoded.next_address(), Above { place, in_same_block });
                }
            }
        }
        self.above.get(&place.address).copied()
    }
}
