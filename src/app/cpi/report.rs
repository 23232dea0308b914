//! A cycles-per-instruction profile as a report. The CPI screen shows the same words and columns.

use std::collections::BTreeMap;

use super::{Figures, Function, Instruction, Method, Profile, Subject};
use crate::app::base::document::Block;
use crate::app::base::id::FindingId;
use crate::app::base::section::or_dash;
use crate::app::base::show;
use crate::app::base::words::{FindingText, Words};
use crate::app::cpi;
use crate::input::text;

/// Blocks can be thousands of instructions long; beyond this, only the hottest are shown.
const MOST_INSTRUCTIONS_SHOWN: usize = 24;
/// Characters of a function's name in a table. JSON has more of it.
const LONGEST_NAME: usize = 100;

/// What was profiled.
pub fn title(profile: &Profile) -> String {
    match &profile.subject {
        Subject::Clock { name, cpu } => format!("One read of {name}, on CPU {cpu}"),
        Subject::Chain { name, cpu, documented_cpi } => {
            format!("One dependent {name} chain, on CPU {cpu} (documented CPI {documented_cpi})")
        }
        Subject::Command { program, exit_code, signal, threads, .. } => {
            let ending = match (exit_code, signal) {
                (Some(code), _) => format!("exit code {code}"),
                (None, signal) => format!("ended by signal {}", signal.unwrap_or(0)),
            };
            format!("{program}: {}, {ending}", show::counted(*threads, "thread"))
        }
        Subject::Import { file } => format!("Recording {file}"),
    }
}

/// At most two decimals: samples resolve nothing finer.
fn amount(value: f64) -> String {
    match value {
        ..0.005 => "<0.01".to_owned(),
        ..1.0 => show::number((value * 100.0).round() / 100.0),
        ..10_000.0 => show::number(value),
        _ => show::count(value as u64),
    }
}

fn time(nanos: f64) -> String {
    if nanos < 1.0 { format!("{} ns", amount(nanos)) } else { show::time(nanos) }
}

fn bound(cpi: f64, outward: fn(f64) -> f64) -> String {
    show::number(outward(cpi * 100.0) / 100.0)
}

fn percent(share: f64) -> String {
    if share < 0.0005 { "<0.1%".to_owned() } else { format!("{:.1}%", share * 100.0) }
}

/// The totals that were measured, each with its label.
fn totals(profile: &Profile) -> Vec<(&'static str, String)> {
    let total = &profile.total;
    let with = |text: String, more: Option<String>| text + &more.unwrap_or_default();
    let at = |hz: Option<f64>| hz.map(|hz| format!(" at {}", show::frequency(hz)));
    let instructions = total.instructions.map(|all| {
        let called = total.called_instructions.map(|called| match called {
            0.0 => ", with the measuring loop".to_owned(),
            _ => format!(": {} in the call, {} in the measuring loop", amount(called), amount(all - called)),
        });
        with(amount(all), called)
    });
    let kernel = match profile.subject {
        Subject::Command { kernel_time_ns, .. } if kernel_time_ns > 0.0 => Some(format!(
            " in user space, and {} in the kernel that is not profiled",
            show::time(kernel_time_ns)
        )),
        _ => None,
    };
    let enters_kernel =
        profile.functions.iter().flat_map(|function| &function.blocks).any(|block| block.enters_kernel);
    let estimated = (profile.method == Method::Estimate).then(|| {
        if enters_kernel {
            " (estimate, overstated: the kernel's instructions are not counted)"
        } else {
            " (estimate)"
        }
        .to_owned()
    });
    [
        ("CPI", total.cpi.map(|cpi| with(amount(cpi), estimated))),
        ("Instructions", instructions),
        ("Core cycles", total.cycles.map(|cycles| with(amount(cycles), at(total.core_hz)))),
        ("Counter ticks", total.counter_ticks.map(|ticks| with(amount(ticks), at(total.counter_hz)))),
        ("Time", total.time_ns.map(|nanos| with(time(nanos), kernel))),
    ]
    .into_iter()
    .filter_map(|(label, value)| Some((label, value?)))
    .collect()
}

fn samples(profile: &Profile) -> String {
    let samples = &profile.samples;
    let taken = [(samples.time, "time sample"), (samples.instructions, "instruction sample")];
    let mut parts: Vec<_> =
        taken.into_iter().filter(|&(count, _)| count > 0).map(|(n, kind)| show::counted(n, kind)).collect();
    if samples.branch_stacks > 0 {
        let stacks = show::counted(samples.branch_stacks, "branch stack");
        parts.push(format!("{stacks} with {} entries", show::grouped(samples.branch_entries)));
    }
    if parts.is_empty() {
        parts.push("none taken".to_owned());
    }
    parts.extend(samples.lost.map(|lost| format!("{} lost", show::grouped(lost))));
    parts.join(", ")
}

/// The notes, then why each figure that a reader would look for is missing.
pub fn caveats(profile: &Profile) -> Vec<String> {
    let labels = [
        ("functions", "functions"),
        ("blocks", "blocks"),
        ("instructions", "instructions"),
        ("cycles", "cycles"),
        ("cpi", "CPI"),
    ];
    let mut missing: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (key, label) in labels {
        profile.unmeasured.get(key).inspect(|reason| missing.entry(reason).or_default().push(label));
    }
    let missing =
        missing.into_iter().map(|(reason, labels)| format!("Not measured: {}. {reason}", labels.join(", ")));
    profile.notes.iter().cloned().chain(missing).collect()
}

/// A column of figures.
struct Column {
    /// With the `>` that marks a column of numbers.
    title: &'static str,
    /// `None` if the figure was not measured.
    cell: fn(&Figures) -> Option<String>,
}

const COLUMNS: [Column; 6] = [
    Column { title: ">Share", cell: |figures| figures.time_share.filter(|&share| share > 0.0).map(percent) },
    Column { title: ">Time", cell: |figures| figures.time_ns.filter(|&nanos| nanos > 0.0).map(time) },
    Column { title: ">Cycles", cell: |figures| figures.cycles.filter(|&cycles| cycles > 0.0).map(amount) },
    Column { title: ">Instr.", cell: |figures| figures.instructions.map(amount) },
    Column {
        title: ">CPI",
        cell: |figures| {
            figures.cpi.map(amount).or(figures.cpi_high.map(|high| format!("<{}", bound(high, f64::ceil))))
        },
    },
    Column {
        title: ">95% within",
        cell: |figures| {
            let low = figures.cpi.and(figures.cpi_low)?;
            Some(format!("{}..{}", bound(low, f64::floor), bound(figures.cpi_high?, f64::ceil)))
        },
    },
];

/// The columns for which a profile has any figure.
pub struct Columns(Vec<Column>);

impl Columns {
    pub fn of(profile: &Profile) -> Self {
        let is_measured = |Column { cell, .. }: &Column| {
            profile.functions.iter().any(|function| cell(&function.figures).is_some())
        };
        Self(COLUMNS.into_iter().filter(is_measured).collect())
    }

    /// Makes room by leaving out a column that the others imply. False once none is left to spare.
    pub fn drop_least_useful(&mut self) -> bool {
        let position = |spare| self.titles().position(|title| title == spare);
        let spare = [">95% within", ">Time"].into_iter().find_map(position);
        spare.map(|index| self.0.remove(index)).is_some()
    }

    pub fn titles(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|column| column.title)
    }

    pub fn cells(&self, figures: &Figures) -> impl Iterator<Item = String> {
        self.0.iter().map(|Column { cell, .. }| or_dash(cell(figures), |cell| cell))
    }

    fn table<'a>(&self, title: &'static str, rows: impl Iterator<Item = (&'a Figures, String)>) -> Block {
        let titles: Vec<_> = self.titles().chain([title]).collect();
        Block::table(&titles, rows.map(|(figures, name)| self.cells(figures).chain([name]).collect()))
    }
}

pub fn function_name(function: &Function) -> String {
    format!("{} in {}", text::shortened(&function.name, LONGEST_NAME), function.module)
}

/// Where a block is, how often it ran, and what is special in it.
pub fn block_name(block: &cpi::Block) -> String {
    let runs = block.executions.map(|executions| match executions {
        1.0 => "runs once".to_owned(),
        _ => format!("runs {} times", amount(executions)),
    });
    let roles = [(block.reads_counter, "reads the counter"), (block.enters_kernel, "enters the kernel")];
    let roles = roles.into_iter().filter(|&(applies, _)| applies).map(|(_, role)| role.to_owned());
    [block.address.clone()].into_iter().chain(runs).chain(roles).collect::<Vec<_>>().join(", ")
}

pub fn instruction_name(instruction: &Instruction) -> String {
    format!("{}  {}", instruction.address, instruction.text)
}

/// The `most` hottest instructions, in the block's order.
pub fn hottest_code(block: &cpi::Block, most: usize) -> Vec<&Instruction> {
    let mut shown: Vec<usize> = (0..block.code.len()).collect();
    tiny_sort::stable::sort_by(&mut shown, |&a, &b| block.code[a].figures.hotter(&block.code[b].figures));
    shown.truncate(most);
    shown.sort_unstable();
    shown.into_iter().map(|index| &block.code[index]).collect()
}

fn block_in_full(function: &Function, block: &cpi::Block, columns: &Columns) -> [Block; 2] {
    let shown = hottest_code(block, MOST_INSTRUCTIONS_SHOWN);
    let whole = match block.code.len() {
        ..=MOST_INSTRUCTIONS_SHOWN => "whole block".to_owned(),
        all => format!("whole block; the hottest {} of {} follow", shown.len(), show::grouped(all as u64)),
    };
    let code = shown.into_iter().map(|instruction| (&instruction.figures, instruction_name(instruction)));
    [
        Block::Heading(format!("{}, block {}", function_name(function), block_name(block))),
        columns.table("Instruction", [(&block.figures, whole)].into_iter().chain(code)),
    ]
}

/// The totals, the method and the samples.
pub fn facts(profile: &Profile) -> Vec<(String, String)> {
    let how = [("Method", profile.method.description().to_owned()), ("Samples", samples(profile))];
    totals(profile).into_iter().chain(how).map(|(label, value)| (label.to_owned(), value)).collect()
}

/// The finding of a profile that has too few samples.
pub fn too_few_samples(profile: &Profile) -> FindingText {
    let words = Words::new("There are too few samples to show where the time goes.")
        .evidence(format!("Samples: {}.", samples(profile)))
        .advice("Profile a longer run: a second of CPU time is enough.");
    words.under(FindingId::TooLittleEvidence)
}

/// Lists `top` functions and runs, and half as many blocks.
pub fn blocks(profile: &Profile, findings: &[FindingText], top: usize) -> Vec<Block> {
    let mut blocks = vec![Block::Heading(title(profile)), Block::Facts(facts(profile))];
    blocks.extend(findings.iter().cloned().map(Block::Finding));
    blocks.extend(caveats(profile).into_iter().map(Block::Paragraph));

    let columns = Columns::of(profile);
    if !profile.functions.is_empty() {
        let rows =
            profile.functions.iter().take(top).map(|function| (&function.figures, function_name(function)));
        blocks.push(columns.table("Function", rows));
    }
    let (hottest, most_blocks) = (profile.hottest_blocks(), top.div_ceil(2));
    blocks.extend(
        hottest
            .iter()
            .take(most_blocks)
            .flat_map(|(function, block)| block_in_full(function, block, &columns)),
    );
    if !profile.runs.is_empty() {
        let rows = profile.runs.iter().take(top).map(|run| {
            let (times, cycles) = (show::grouped(run.times_seen), or_dash(run.mean_cycles, amount));
            vec![percent(run.share), times, cycles, format!("{}..={}", run.start, run.end)]
        });
        blocks.push(Block::table(&[">Share", ">Times", ">Cycles", "Most frequent runs"], rows));
    }
    let cut =
        [(profile.functions.len(), top, "cooler function"), (hottest.len(), most_blocks, "cooler block")];
    let cut = cut.into_iter().filter(|&(all, shown, _)| all > shown);
    let cut: Vec<_> = cut.map(|(all, shown, noun)| show::counted((all - shown) as u64, noun)).collect();
    if !cut.is_empty() {
        blocks.push(Block::Paragraph(format!(
            "Left out: {}. See them with --top N or --json.",
            cut.join(" and ")
        )));
    }
    blocks
}
