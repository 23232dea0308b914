//! The result, as plain data: the same for a clock, a command and a recording.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where code spends its time. Amounts are for one call of a clock or chain, and otherwise for the whole run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "CpiProfile")]
pub struct Profile {
    pub subject: Subject,
    pub method: Method,
    pub total: Total,
    pub samples: Samples,
    /// Hottest first.
    pub functions: Vec<Function>,
    /// The most frequent runs of a recording's branch stacks, up to 1,000.
    pub runs: Vec<FrequentRun>,
    /// What to bear in mind when reading the figures.
    pub notes: Vec<String>,
    /// The reason for each key that is null or empty because it could not be measured.
    pub unmeasured: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[schemars(rename = "CpiSubject")]
pub enum Subject {
    Clock {
        name: String,
        cpu: u32,
    },
    /// A chain of dependent operations, whose CPI the processor's maker documents.
    Chain {
        name: String,
        cpu: u32,
        documented_cpi: f64,
    },
    Command {
        /// Without its arguments, which may be private.
        program: String,
        /// Null if a signal ended it.
        exit_code: Option<i32>,
        signal: Option<i32>,
        threads: u64,
        kernel_time_ns: f64,
    },
    Import {
        file: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "CpiMethod")]
pub enum Method {
    /// Counts from taken-branch stacks, time from cycle samples.
    BranchStacks,
    /// Counts from branch stacks, time from the cycles that their entries carry.
    TimedBranches,
    /// Counts from single-stepping, time from cycle samples.
    SteppedCycles,
    /// Cycle samples over instruction samples: biased for functions and blocks.
    PlainSampling,
    /// No counters: single-stepping, timer samples and a measured core frequency.
    Estimate,
    /// Time without counts.
    TimeOnly,
    /// Counts without time.
    CountsOnly,
}

impl Method {
    pub fn description(self) -> &'static str {
        match self {
            Self::BranchStacks => "taken-branch stacks with cycle samples",
            Self::TimedBranches => "branch stacks with the cycles that their entries carry",
            Self::SteppedCycles => "single-stepping with cycle samples",
            Self::PlainSampling => "plain cycle and instruction samples, biased for functions and blocks",
            Self::Estimate => "estimate from single-stepping and timer samples, without counters",
            Self::TimeOnly => "time samples only, so no CPI for functions or blocks",
            Self::CountsOnly => "execution counts only, so no CPI",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "CpiTotal")]
pub struct Total {
    /// In user space. For a clock or chain, the loop that repeats it is included.
    pub instructions: Option<f64>,
    /// Of those, the ones inside the functions that the loop calls.
    pub called_instructions: Option<f64>,
    /// Core cycles, which follow the core's changing speed.
    pub cycles: Option<f64>,
    pub cpi: Option<f64>,
    /// Ticks of the processor's counter, which keep one rate.
    pub counter_ticks: Option<f64>,
    /// For a command, its CPU time in user space.
    pub time_ns: Option<f64>,
    pub core_hz: Option<f64>,
    pub counter_hz: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "CpiSamples")]
pub struct Samples {
    /// Of cycles, or of a timer.
    pub time: u64,
    pub instructions: u64,
    pub branch_stacks: u64,
    /// Entries of those stacks that are not zero.
    pub branch_entries: u64,
    pub lost: Option<u64>,
}

/// What a function, a block or an instruction cost.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "CpiFigures")]
pub struct Figures {
    /// Instructions executed. Null where no count covers this code.
    pub instructions: Option<f64>,
    /// From 0 to 1.
    pub time_share: Option<f64>,
    pub time_ns: Option<f64>,
    pub cycles: Option<f64>,
    /// Null where no time sample fell: `cpi_high` still bounds it.
    pub cpi: Option<f64>,
    /// A 95% interval from the sample counts. It does not cover bias.
    pub cpi_low: Option<f64>,
    pub cpi_high: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "CpiFunction")]
pub struct Function {
    pub name: String,
    /// The name of the program or library that holds it.
    pub module: String,
    /// Addresses are hexadecimal, as `objdump` shows them for the module. Null for code of no known function.
    pub address: Option<String>,
    #[serde(flatten)]
    pub figures: Figures,
    /// The blocks that were seen to run, by address.
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "CpiBlock")]
pub struct Block {
    pub address: String,
    pub executions: Option<f64>,
    /// Whether it holds `rdtsc` or `rdtscp`.
    pub reads_counter: bool,
    /// Whether it makes a system call.
    pub enters_kernel: bool,
    #[serde(flatten)]
    pub figures: Figures,
    pub code: Vec<Instruction>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "CpiInstruction")]
pub struct Instruction {
    pub address: String,
    /// Intel syntax.
    pub text: String,
    #[serde(flatten)]
    pub figures: Figures,
}

/// Code that ran from one taken branch's target to the next one's source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "CpiRun")]
pub struct FrequentRun {
    /// Addresses as recorded. The end is the last instruction's.
    pub start: String,
    pub end: String,
    pub times_seen: u64,
    /// Of all runs seen, from 0 to 1.
    pub share: f64,
    /// Null where the processor does not time its branches.
    pub mean_cycles: Option<f64>,
}

pub(super) fn hex(address: u64) -> String {
    format!("{address:#x}")
}

impl Figures {
    /// Orders by time, then by instructions, greatest first.
    pub fn hotter(&self, other: &Self) -> std::cmp::Ordering {
        let order = |a: Option<f64>, b: Option<f64>| b.unwrap_or(0.0).total_cmp(&a.unwrap_or(0.0));
        order(self.time_share, other.time_share).then(order(self.instructions, other.instructions))
    }
}

impl Profile {
    /// Every block with its function, hottest first.
    pub fn hottest_blocks(&self) -> Vec<(&Function, &Block)> {
        let mut blocks: Vec<_> = self
            .functions
            .iter()
            .flat_map(|owner| owner.blocks.iter().map(move |block| (owner, block)))
            .collect();
        tiny_sort::stable::sort_by(&mut blocks, |(_, a), (_, b)| a.figures.hotter(&b.figures));
        blocks
    }

    /// Whether there is enough to say anything: below this, no share is good to ten points.
    pub fn is_conclusive(&self) -> bool {
        const FEWEST_OBSERVATIONS: u64 = 100;
        self.samples.time + self.samples.instructions + self.samples.branch_entries >= FEWEST_OBSERVATIONS
    }

    /// Gives `reason` for those of `keys` that have none yet.
    pub(super) fn explain(&mut self, keys: &[&str], reason: &str) {
        for &key in keys {
            self.unmeasured.entry(key.to_owned()).or_insert_with(|| reason.to_owned());
        }
    }

    /// Gives `reason` for each total that is null and has none yet.
    pub(super) fn explain_missing_totals(&mut self, reason: &str) {
        let Total {
            instructions,
            called_instructions,
            cycles,
            cpi,
            counter_ticks,
            time_ns,
            core_hz,
            counter_hz,
        } = self.total;
        let for_routines = "It is measured for a clock or a chain only.";
        let is_routine = matches!(self.subject, Subject::Clock { .. } | Subject::Chain { .. });
        let routine_reason = if is_routine { reason } else { for_routines };
        for (key, value, reason) in [
            ("instructions", instructions, reason),
            ("cycles", cycles, reason),
            ("cpi", cpi, reason),
            ("time_ns", time_ns, reason),
            ("core_hz", core_hz, reason),
            ("called_instructions", called_instructions, routine_reason),
            ("counter_ticks", counter_ticks, routine_reason),
            ("counter_hz", counter_hz, routine_reason),
        ] {
            if value.is_none() {
                self.explain(&[key], reason);
            }
        }
    }
}
