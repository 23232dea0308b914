//! The one analysis: evidence in, cycles per instruction for functions, blocks and instructions out. No I/O.

use std::collections::BTreeMap;
use std::ops::Range;

use super::decode::{self, Decoded, Disassembler};
use super::evidence::{Counts, Evidence, Time, Weight};
use super::image::{Image, Machine};
use super::layout::{Layout, Place, UNKNOWN, file_name};
use super::profile::{Block, Figures, Function, Instruction, Method, Profile, Samples, Subject, Total, hex};
use super::tally::{Fit, Tallies, Tally};
use crate::text;
use crate::units::show;

const LONGEST_RECORDED_NAME: usize = 500;

/// Fills in all that the evidence shows. The caller adds what it knows about how the evidence was taken.
pub fn analyse(subject: Subject, method: Method, layout: &Layout, evidence: &Evidence) -> Profile {
    let tallies = Tallies::new(layout, evidence);
    let analysis = Analysis { layout, evidence, tallies: &tallies };
    let mut functions = analysis.functions();
    functions.sort_by(|a, b| a.figures.hotter(&b.figures));

    // Time in code that no count covers would inflate the CPI of the rest.
    let counted =
        || functions.iter().map(|function| &function.figures).filter(|it| it.instructions.is_some());
    let instructions = counted().filter_map(|figures| figures.instructions).reduce(|a, b| a + b);
    let cycles = match instructions {
        Some(_) if tallies.fit.elsewhere > 0 => counted().filter_map(|it| it.cycles).reduce(|a, b| a + b),
        _ => analysis.all_cycles(),
    };
    let mut profile = Profile {
        subject,
        method,
        total: Total { time_ns: evidence.time_ns, ..Total::default() },
        samples: samples(evidence),
        functions,
        runs: Vec::new(),
        notes: fit_notes(tallies.fit),
        unmeasured: BTreeMap::new(),
    };
    profile.total.set(instructions, cycles);
    let mut images = tallies.at.keys().filter_map(|&place| layout.image(place));
    if images.any(|image| !matches!(image.machine, Machine::X86 { .. })) {
        profile.explain(
            &["blocks"],
            "Blocks and instructions need a disassembler, and there is one for x86 only.",
        );
    }
    profile
}

impl Total {
    pub(super) fn set(&mut self, instructions: Option<f64>, cycles: Option<f64>) {
        (self.instructions, self.cycles) = (instructions, cycles);
        self.cpi =
            cycles.zip(instructions.filter(|&count| count > 0.0)).map(|(cycles, count)| cycles / count);
    }
}

fn samples(evidence: &Evidence) -> Samples {
    let mut samples = Samples::default();
    if let Time::Interrupts(hits) | Time::Precise(hits) = evidence.time {
        samples.time = hits.samples;
    }
    match evidence.counts {
        Counts::Stacks(stacks) => {
            (samples.branch_stacks, samples.branch_entries) = (stacks.samples, stacks.entries)
        }
        Counts::InstructionSamples(hits) => samples.instructions = hits.samples,
        Counts::Unknown | Counts::Exact(_) => {}
    }
    samples
}

fn fit_notes(Fit { sound, impossible, elsewhere }: Fit) -> Vec<String> {
    let of_all =
        |part| format!("{} of {}", show::grouped(part), show::counted(sound + impossible + elsewhere, "run"));
    let mut notes = Vec::new();
    if impossible > 0 {
        notes.push(format!(
            "Left out as impossible in this code, as after an interrupt: {}.",
            of_all(impossible)
        ));
    }
    if elsewhere > 0 && sound > 0 {
        notes.push(format!("In code that is not here, so with no instruction count: {}.", of_all(elsewhere)));
    }
    notes
}

/// The 95% score interval for the mean behind a Poisson count.
fn count_bounds(count: f64) -> (f64, f64) {
    const Z: f64 = 1.96;
    let (middle, reach) = (count + Z * Z / 2.0, Z * (count + Z * Z / 4.0).sqrt());
    ((middle - reach).max(0.0), middle + reach)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Owner<'a> {
    Symbol {
        module: usize,
        start: u64,
        end: u64,
    },
    /// Code with no symbol here: named by the recording, or lumped together by module.
    Named {
        module: &'a str,
        name: &'a str,
    },
}

struct Analysis<'a> {
    layout: &'a Layout,
    evidence: &'a Evidence<'a>,
    tallies: &'a Tallies,
}

impl Analysis<'_> {
    fn all_cycles(&self) -> Option<f64> {
        match self.evidence.time {
            Time::BranchCycles => Some(self.tallies.time.amount),
            _ => self.evidence.cycles,
        }
    }

    fn functions(&self) -> Vec<Function> {
        let layout = self.layout;
        // A recording names sampled addresses only, which would cover an arbitrary few of its runs.
        let names = layout.names.iter().filter(|_| !matches!(self.evidence.time, Time::BranchCycles));
        let recorded: BTreeMap<_, _> = names.map(|(&spot, name)| (layout.place(spot), name)).collect();
        let mut owners: BTreeMap<Owner, Vec<Tally>> = BTreeMap::new();
        for (place, &tally) in &self.tallies.at {
            let symbol = layout.image(*place).and_then(|image| image.function_at(place.address));
            let owner = match (symbol, recorded.get(place)) {
                (Some(Range { start, end }), _) => Owner::Symbol { module: place.module, start, end },
                (None, Some((module, name))) if !module.is_empty() => {
                    Owner::Named { module: file_name(module), name }
                }
                (None, recorded) => Owner::Named {
                    module: layout.modules[place.module].name(),
                    name: recorded.map_or(UNKNOWN, |(_, name)| name),
                },
            };
            owners.entry(owner).or_default().push(tally);
        }
        let mut disassembler = Disassembler::new();
        let function = |(owner, tallies): (Owner, Vec<Tally>)| {
            let figures = self.figures(self.sum(tallies));
            match owner {
                Owner::Named { module, name } => Function {
                    name: text::shortened(name, LONGEST_RECORDED_NAME),
                    module: text::excerpt(module),
                    address: None,
                    figures,
                    blocks: Vec::new(),
                },
                Owner::Symbol { module, start, end } => {
                    let image = layout.modules[module].image.as_ref();
                    let blocks = image.map(|image| self.blocks(module, image, start..end, &mut disassembler));
                    let name = image.and_then(|image| image.function_name(start));
                    Function {
                        name: name.unwrap_or_else(|| format!("function at {start:#x}")),
                        module: text::excerpt(layout.modules[module].name()),
                        address: Some(hex(start)),
                        figures,
                        blocks: blocks.unwrap_or_default(),
                    }
                }
            }
        };
        owners.into_iter().map(function).collect()
    }

    fn blocks(
        &self,
        module: usize,
        image: &Image,
        range: Range<u64>,
        disassembler: &mut Disassembler,
    ) -> Vec<Block> {
        let code: Vec<_> = image.decode(range).collect();
        let tally =
            |decoded: &Decoded| self.tallies.at.get(&Place { module, address: decoded.address() }).copied();
        let blocks =
            decode::blocks(&code, |address| self.tallies.entered.contains_key(&Place { module, address }));
        let block = |code: &[Decoded]| {
            let sum = self.sum(code.iter().filter_map(tally));
            // A block's instructions all run equally often, whichever of them the samples happened to hit.
            let each = Weight { amount: sum.count.amount / code.len() as f64, ..sum.count };
            let instruction = |decoded: &Decoded| {
                let figures =
                    self.figures(Tally { count: each, time: tally(decoded).unwrap_or_default().time });
                Instruction {
                    address: hex(decoded.address()),
                    text: disassembler.text(decoded),
                    figures: match self.evidence.time {
                        // A run's cycles do not show which of its instructions took them.
                        Time::BranchCycles => {
                            Figures { instructions: figures.instructions, ..Figures::default() }
                        }
                        _ => figures,
                    },
                }
            };
            Block {
                address: hex(code[0].address()),
                executions: (each.amount > 0.0).then_some(each.amount),
                reads_counter: code.iter().any(Decoded::reads_counter),
                enters_kernel: code.iter().any(Decoded::enters_kernel),
                figures: self.figures(sum),
                code: code.iter().map(instruction).collect(),
            }
        };
        blocks
            .into_iter()
            .filter(|code| code.iter().any(|decoded| tally(decoded).is_some()))
            .map(block)
            .collect()
    }

    fn sum(&self, tallies: impl IntoIterator<Item = Tally>) -> Tally {
        let mut sum = Tally::default();
        let mut most_samples = 0.0_f64;
        for tally in tallies {
            sum.count += tally.count;
            sum.time += tally.time;
            most_samples = most_samples.max(tally.count.samples);
        }
        // One stack covers many instructions, and must count as one sample.
        if let Counts::Stacks(_) = self.evidence.counts {
            sum.count.samples = most_samples;
        }
        sum
    }

    fn figures(&self, Tally { count, time }: Tally) -> Figures {
        let all = self.tallies.time;
        let time_share = (all.amount > 0.0).then(|| time.amount / all.amount);
        let part_of = |total: Option<f64>| Some(total? * time_share?);
        let mut figures = Figures {
            instructions: (count.amount > 0.0).then_some(count.amount),
            time_share,
            time_ns: part_of(self.evidence.time_ns),
            cycles: part_of(self.all_cycles()),
            ..Figures::default()
        };
        let (Some(instructions), Some(cycles), Some(all_cycles)) =
            (figures.instructions, figures.cycles, self.all_cycles())
        else {
            return figures;
        };
        figures.cpi = (cycles > 0.0).then(|| cycles / instructions);
        if let Time::BranchCycles = self.evidence.time {
            // Cycles and counts come from the same runs, so sample counts say nothing about their ratio.
            return figures;
        }
        let cycles_per_sample =
            if time.samples > 0.0 { cycles / time.samples } else { all_cycles / all.samples };
        let (fewest_hits, most_hits) = count_bounds(time.samples);
        let (fewest, most) = match (self.evidence.counts, count_bounds(count.samples)) {
            (Counts::Exact(_), _) => (instructions, instructions),
            (_, (low, high)) => (instructions * low / count.samples, instructions * high / count.samples),
        };
        figures.cpi_low = Some(fewest_hits * cycles_per_sample / most);
        figures.cpi_high = (fewest > 0.0).then(|| most_hits * cycles_per_sample / fewest);
        figures
    }
}
