//! What each way to read the time costs, and which path it takes.

use std::collections::{BTreeMap, VecDeque};

use super::observation::CostSample;
use crate::app::base::collect::InsertAll;
use crate::app::base::history::push_latest;
use crate::app::base::time_reader::TimeReader;
use crate::counter::units::Nanos;

/// Batches kept for each clock: enough for a 99th percentile, and few enough to follow a change.
const BATCHES_KEPT: usize = 1_000;
/// Results kept of all CPUs reading at once: one from each CPU of a large machine.
const CROWDED_KEPT: usize = 512;
/// The vDSO costs a half or less of the same clock by system call; a clock that falls back costs it all.
const SYSCALL_SHARE: f64 = 0.75;
/// A median of fewer batches could be one interrupt's doing.
const FEWEST_BATCHES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Path {
    Instruction,
    Vdso,
    Syscall,
}

impl Path {
    pub fn name(self) -> &'static str {
        match self {
            Self::Instruction => "instruction",
            Self::Vdso => "vdso",
            Self::Syscall => "syscall",
        }
    }
}

/// All times are nanoseconds per call, averaged within a batch.
#[derive(Clone, Debug, PartialEq)]
pub struct ReadCost {
    pub reader: TimeReader,
    pub path: Path,
    pub lower_quartile: f64,
    pub median: f64,
    pub p99: f64,
    /// With all CPUs reading at once.
    pub crowded_median: Option<f64>,
    pub calls_per_batch: u32,
    /// The latest batches, sorted.
    pub batches: Vec<f32>,
    pub step: Option<f64>,
    pub claimed_step: Option<Nanos>,
    pub reads: u64,
    pub repeats: u64,
    pub backward: u64,
}

#[derive(Clone, Debug, Default)]
struct Record {
    batches: VecDeque<f32>,
    crowded: VecDeque<f32>,
    calls_per_batch: u32,
    reads: u64,
    repeats: u64,
    backward: u64,
    step: Option<u64>,
    claimed_step: Option<Nanos>,
}

#[derive(Clone, Debug, Default)]
pub struct Costs {
    records: BTreeMap<TimeReader, Record>,
    /// The ways to read the time that fail here, each with its error.
    pub unavailable: BTreeMap<TimeReader, String>,
}

impl Costs {
    pub fn add(&mut self, sample: &CostSample) {
        let record = self.records.entry(sample.reader).or_default();
        sample.batches.iter().for_each(|&batch| push_latest(&mut record.batches, BATCHES_KEPT, batch));
        (record.calls_per_batch, record.claimed_step) = (sample.calls_per_batch, sample.claimed_step);
        record.reads += u64::from(sample.values.reads);
        record.repeats += u64::from(sample.repeats);
        record.backward += u64::from(sample.values.violations);
        record.step = record.step.into_iter().chain(sample.step).min();
    }

    pub fn note_unavailable(&mut self, reader: TimeReader, error: &str) {
        self.unavailable.insert(reader, error.into());
    }

    pub fn add_crowded(&mut self, reader: TimeReader, nanos: f32) {
        push_latest(&mut self.records.entry(reader).or_default().crowded, CROWDED_KEPT, nanos);
    }

    /// Cheapest first.
    pub fn view(&self, hz: Option<f64>) -> Vec<ReadCost> {
        let measured = self.records.iter().filter(|(_, record)| record.batches.len() >= FEWEST_BATCHES);
        let sorted: BTreeMap<TimeReader, Vec<f32>> =
            measured.map(|(&reader, record)| (reader, sorted(&record.batches))).insert_all();
        let cost = |(&reader, batches): (&TimeReader, &Vec<f32>)| {
            let record = &self.records[&reader];
            // The lower quartile: noise only adds.
            let undisturbed = |reader| quantile(sorted.get(&reader)?, 0.25);
            let path = match reader.clock() {
                None => Path::Instruction,
                // It works where the system call does not.
                Some(clock) if self.unavailable.contains_key(&TimeReader::Syscall(clock)) => Path::Vdso,
                Some(clock)
                    if undisturbed(reader)? < SYSCALL_SHARE * undisturbed(TimeReader::Syscall(clock))? =>
                {
                    Path::Vdso
                }
                Some(_) => Path::Syscall,
            };
            let nanos_per_unit = if reader.reads_counter() { hz.map(|hz| 1e9 / hz) } else { Some(1.0) };
            Some(ReadCost {
                reader,
                path,
                lower_quartile: undisturbed(reader)?,
                median: quantile(batches, 0.5)?,
                p99: quantile(batches, 0.99)?,
                crowded_median: quantile(&self::sorted(&record.crowded), 0.5),
                calls_per_batch: record.calls_per_batch,
                batches: batches.clone(),
                step: record.step.zip(nanos_per_unit).map(|(step, nanos)| step as f64 * nanos),
                claimed_step: record.claimed_step,
                reads: record.reads,
                repeats: record.repeats,
                backward: record.backward,
            })
        };
        let mut costs: Vec<ReadCost> = sorted.iter().filter_map(cost).collect();
        tiny_sort::stable::sort_by(&mut costs, |a, b| a.median.total_cmp(&b.median));
        costs
    }
}

fn sorted(values: &VecDeque<f32>) -> Vec<f32> {
    let mut sorted = Vec::from_iter(values.iter().copied());
    sorted.sort_unstable_by(f32::total_cmp);
    sorted
}

/// By nearest rank, to the hundredth that the probe keeps.
fn quantile(sorted: &[f32], share: f64) -> Option<f64> {
    let rank = (share * sorted.len() as f64).ceil() as usize;
    Some((f64::from(*sorted.get(rank.checked_sub(1)?)?) * 100.0).round() / 100.0)
}
