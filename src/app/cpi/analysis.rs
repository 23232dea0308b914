//! The one analysis: samples in, cycles per instruction for functions, blocks and instructions out. No I/O.

use std::collections::BTreeMap;
use std::ops::Range;

use super::attribution::{Attribution, CountAndTime, RunCounts};
use super::decode::{self, Decoded, Disassembler};
use super::image::{Image, InstructionSet, LONGEST_NAME};
use super::layout::{Layout, ModuleAddress, UNKNOWN, file_name};
use super::profile::{Block, Figures, Function, Instruction, Method, Profile, Samples, Subject, Total, hex};
use super::samples::{Counts, ProfileInput, Time, Weight};
use crate::app::base::collect::InsertAll;
use crate::app::base::show;
use crate::input::text;

/// Fills in all that the samples show. The caller adds what it knows about how they were taken.
pub fn analyse(subject: Subject, method: Method, layout: &Layout, input: &ProfileInput) -> Profile {
    let attribution = Attribution::new(layout, input);
    let analysis = Analysis { layout, input, attribution: &attribution };
    let mut functions = analysis.functions();
    tiny_sort::stable::sort_by(&mut functions, |a, b| a.figures.hotter(&b.figures));

    // Time in code that no count covers would inflate the CPI of the rest.
    let counted =
        || functions.iter().map(|function| &function.figures).filter(|it| it.instructions.is_some());
    let instructions = counted().filter_map(|figures| figures.instructions).reduce(|a, b| a + b);
    let cycles = match instructions {
        Some(_) if attribution.runs.elsewhere > 0 => {
            counted().filter_map(|it| it.cycles).reduce(|a, b| a + b)
        }
        _ => analysis.all_cycles(),
    };
    let mut profile = Profile {
        subject,
        method,
        total: Total { time_ns: input.time_ns, ..Total::default() },
        samples: samples(input),
        functions,
        runs: Vec::new(),
        notes: run_notes(attribution.runs),
        unmeasured: BTreeMap::new(),
    };
    profile.total.set(instructions, cycles);
    let mut images = attribution.at.keys().filter_map(|&place| layout.image(place));
    if images.any(|image| !matches!(image.machine, InstructionSet::X86 { .. })) {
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

fn samples(input: &ProfileInput) -> Samples {
    let mut samples = Samples::default();
    if let Time::Interrupts(hits) | Time::Precise(hits) = input.time {
        samples.time = hits.samples;
    }
    match input.counts {
        Counts::Stacks(stacks) => {
            (samples.branch_stacks, samples.branch_entries) = (stacks.samples, stacks.entries)
        }
        Counts::InstructionSamples(hits) => samples.instructions = hits.samples,
        Counts::Unknown | Counts::Exact(_) => {}
    }
    samples
}

fn run_notes(RunCounts { sound, impossible, elsewhere }: RunCounts) -> Vec<String> {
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
struct CountBounds {
    low: f64,
    high: f64,
}

impl CountBounds {
    /// Standard deviations that hold 95% of a normal distribution.
    const Z: f64 = 1.96;

    fn of(count: f64) -> Self {
        let middle = count + Self::Z * Self::Z / 2.0;
        let half_width = Self::Z * (count + Self::Z * Self::Z / 4.0).sqrt();
        Self { low: (middle - half_width).max(0.0), high: middle + half_width }
    }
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
    input: &'a ProfileInput<'a>,
    attribution: &'a Attribution,
}

impl Analysis<'_> {
    fn all_cycles(&self) -> Option<f64> {
        match self.input.time {
            Time::BranchCycles => Some(self.attribution.time.amount),
            _ => self.input.cycles,
        }
    }

    fn functions(&self) -> Vec<Function> {
        let layout = self.layout;
        // A recording names sampled addresses only, which would cover an arbitrary few of its runs.
        let names = layout.names.iter().filter(|_| !matches!(self.input.time, Time::BranchCycles));
        let recorded: BTreeMap<_, _> = names.map(|(&at, name)| (layout.place(at), name)).insert_all();
        let mut owners: BTreeMap<Owner, Vec<CountAndTime>> = BTreeMap::new();
        for (place, &stats) in &self.attribution.at {
            let symbol = layout.image(*place).and_then(|image| image.function_at(place.address));
            let owner = match (symbol, recorded.get(place)) {
                (Some(Range { start, end }), _) => Owner::Symbol { module: place.module, start, end },
                (None, Some(name)) if !name.module.is_empty() => {
                    Owner::Named { module: file_name(&name.module), name: &name.function }
                }
                (None, recorded) => Owner::Named {
                    module: layout.modules[place.module].name(),
                    name: recorded.map_or(UNKNOWN, |name| &name.function),
                },
            };
            owners.entry(owner).or_default().push(stats);
        }
        let mut disassembler = Disassembler::new();
        let function = |(owner, parts): (Owner, Vec<CountAndTime>)| {
            let figures = self.figures(self.sum(parts));
            match owner {
                Owner::Named { module, name } => Function {
                    name: text::shortened(name, LONGEST_NAME),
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
        let stats = |decoded: &Decoded| {
            self.attribution.at.get(&ModuleAddress { module, address: decoded.address() }).copied()
        };
        let blocks = decode::blocks(&code, |address| {
            self.attribution.entered.contains_key(&ModuleAddress { module, address })
        });
        let block = |code: &[Decoded]| {
            let sum = self.sum(code.iter().filter_map(stats));
            // A block's instructions all run equally often, whichever of them the samples happened to hit.
            let each = Weight { amount: sum.count.amount / code.len() as f64, ..sum.count };
            let instruction = |decoded: &Decoded| {
                let figures =
                    self.figures(CountAndTime { count: each, time: stats(decoded).unwrap_or_default().time });
                Instruction {
                    address: hex(decoded.address()),
                    text: disassembler.text(decoded),
                    figures: match self.input.time {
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
            .filter(|code| code.iter().any(|decoded| stats(decoded).is_some()))
            .map(block)
            .collect()
    }

    fn sum(&self, parts: impl IntoIterator<Item = CountAndTime>) -> CountAndTime {
        let mut sum = CountAndTime::default();
        let mut most_samples = 0.0_f64;
        for stats in parts {
            sum.count += stats.count;
            sum.time += stats.time;
            most_samples = most_samples.max(stats.count.samples);
        }
        // One stack covers many instructions, and must count as one sample.
        if let Counts::Stacks(_) = self.input.counts {
            sum.count.samples = most_samples;
        }
        sum
    }

    fn figures(&self, CountAndTime { count, time }: CountAndTime) -> Figures {
        let all = self.attribution.time;
        let time_share = (all.amount > 0.0).then(|| time.amount / all.amount);
        let part_of = |total: Option<f64>| Some(total? * time_share?);
        let mut figures = Figures {
            instructions: (count.amount > 0.0).then_some(count.amount),
            time_share,
            time_ns: part_of(self.input.time_ns),
            cycles: part_of(self.all_cycles()),
            ..Figures::default()
        };
        let (Some(instructions), Some(cycles), Some(all_cycles)) =
            (figures.instructions, figures.cycles, self.all_cycles())
        else {
            return figures;
        };
        figures.cpi = (cycles > 0.0).then(|| cycles / instructions);
        if let Time::BranchCycles = self.input.time {
            // Cycles and counts come from the same runs, so sample counts say nothing about their ratio.
            return figures;
        }
        let cycles_per_sample =
            if time.samples > 0.0 { cycles / time.samples } else { all_cycles / all.samples };
        let hits = CountBounds::of(time.samples);
        let executed = match self.input.counts {
            Counts::Exact(_) => CountBounds { low: instructions, high: instructions },
            _ => {
                let CountBounds { low, high } = CountBounds::of(count.samples);
                CountBounds {
                    low: instructions * low / count.samples,
                    high: instructions * high / count.samples,
                }
            }
        };
        figures.cpi_low = Some(hits.low * cycles_per_sample / executed.high);
        figures.cpi_high = (executed.low > 0.0).then(|| hits.high * cycles_per_sample / executed.low);
        figures
    }
}
