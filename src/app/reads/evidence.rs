//! How many reads the program would have made if nobody had watched.
//!
//! A hit delays its thread. A thread that keeps to a schedule reads as often as ever, and one that runs freely would
//! have fitted more reads into that time. So the hits give a low and a high count, and the timer's samples say where
//! between the two the truth is likely to lie.
//!
//! Where reads follow so closely that the hits take nearly all the time, there is no high count. The hits then give only
//! the mix of clocks and callers, and the count is the sampled time in reads over the cost of one.
//!
//! Samples overstate the reads of a thread that mostly sleeps, since it wakes with cold caches. There the hits give the
//! reads for each time that it wakes, and the scheduler counts those times.

use std::collections::BTreeMap;

use super::observation::{ClockRead, Overhead, Round, Site, Slice};
use crate::app::base::time_reader::TimeReader;
use crate::app::cost::evidence::Path;
use crate::counter::units::Nanos;

/// Where hits take more than this share of the time, a small error in their cost is a large one in the count.
const MOST_TIME_IN_HITS: f64 = 0.7;
/// A gap that is as long as this many hits ends a burst.
const HITS_IN_A_PAUSE: f64 = 20.0;
/// The same for a thread that mostly sleeps. With the usual timer slack, no sleep is shorter.
const HITS_IN_A_SLEEP: f64 = 6.0;
/// A gap under this share of a thread's mean sleep is taken for an interrupt, and ends no burst.
const SHORTEST_SLEEP_SHARE: f64 = 0.05;
/// A burst is long if it has more reads than this.
const LONG_BURST: usize = 20;
/// One burst is taken to differ from the usual one by this share.
const BURST_VARIATION: f64 = 0.25;
/// The gaps between hits that may be preemptions.
const STRAY_GAPS: usize = 2;
/// Samples overrule the hits if there are this many, and this many times what the high count would give.
const FEWEST_TO_OVERRULE: u64 = 5;
const OVERRULING_FACTOR: f64 = 3.0;
/// A read among other work costs more or less than one in a loop, by about this share.
const COST_ERROR: f64 = 0.2;
/// The same for a bare read of the counter, which other instructions can overlap.
const RAW_COST_ERROR: f64 = 1.0;
/// A count is precise if its standard error is at most this share of it.
const LARGEST_PRECISE_ERROR: f64 = 0.06;
/// Where the truth may lie, from the low count to the high one.
const PLACES: [f64; 5] = [0.0, 0.25, 0.5, 0.75, 1.0];
/// How likely each is before any sample: for a thread that never waits, one that spins on the counter, and any other.
const IF_NEVER_WAITING: [f64; 5] = [0.02, 0.01, 0.01, 0.01, 0.95];
const IF_SPINNING: [f64; 5] = [0.8, 0.02, 0.02, 0.02, 0.14];
const OTHERWISE: [f64; 5] = [0.35, 0.1, 0.1, 0.1, 0.35];
/// A thread never waits if it could run for this share of the time, and spins if it reads the counter for the other.
const ALWAYS_RUNNABLE: f64 = 0.9;
const SPINNING: f64 = 0.1;

/// What one read costs on this machine.
#[derive(Clone, Debug, Default)]
pub struct Costs(pub BTreeMap<TimeReader, (f64, Path)>);

impl Costs {
    pub fn of(&self, clock: ClockRead) -> Option<(f64, Path)> {
        let reader = match clock {
            ClockRead::Known(reader) => reader,
            ClockRead::Other(_) => TimeReader::Syscall(crate::counter::system_clock::SystemClock::Monotonic),
            ClockRead::Unknown => TimeReader::MONOTONIC,
        };
        self.0.get(&reader).copied().filter(|&(nanos, _)| nanos > 0.0)
    }
}

/// Reads at one site, by how they are known.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reads {
    pub low: f64,
    pub high: f64,
    pub sampled: f64,
    /// From the number of samples, or of bursts, alone.
    variance: f64,
    /// How far `sampled` may be off for the cost of a read.
    bias: f64,
}

impl Reads {
    pub fn and(self, other: Self) -> Self {
        Self {
            low: self.low + other.low,
            high: self.high + other.high,
            sampled: self.sampled + other.sampled,
            variance: self.variance + other.variance,
            bias: self.bias + other.bias,
        }
    }

    /// `place` is [`ReadsEvidence::place`].
    pub fn estimate(self, place: f64) -> f64 {
        self.low + place * (self.high - self.low) + self.sampled
    }

    pub fn error(self, place: f64) -> f64 {
        place.max(1.0 - place) * (self.high - self.low) + (2.0 * self.variance.sqrt()).hypot(self.bias)
    }
}

/// Sums over the rounds. Each round also stands for the pause before it.
#[derive(Clone, Debug)]
pub struct ReadsEvidence {
    pub costs: Costs,
    pub overhead: Overhead,
    pub sites: BTreeMap<Site, Reads>,
    pub rounds: u64,
    pub duration: Nanos,
    /// The part of `duration` in which threads were watched.
    pub watched: Nanos,
    pub cpu_time: f64,
    /// The part of `cpu_time` that the watched threads stand for.
    pub cpu_time_covered: f64,
    pub most_threads: usize,
    /// What being watched has cost the program, in nanoseconds.
    pub spent: f64,
    /// The samples in reads that the low counts and the high counts would give, and those that there were.
    expected_samples: (f64, f64),
    samples: f64,
    /// The weight of each of [`PLACES`], summed over the slices by how far their counts lie apart.
    prior: [f64; 5],
}

impl ReadsEvidence {
    pub fn new(costs: Costs, overhead: Overhead) -> Self {
        Self {
            costs,
            overhead,
            sites: BTreeMap::new(),
            rounds: 0,
            duration: 0,
            watched: 0,
            cpu_time: 0.0,
            cpu_time_covered: 0.0,
            most_threads: 0,
            spent: 0.0,
            expected_samples: (0.0, 0.0),
            samples: 0.0,
            prior: OTHERWISE,
        }
    }

    pub fn add(&mut self, round: &Round) {
        let stretch = (round.length + round.pause) as f64 / round.length.max(1) as f64;
        let covered: f64 = round.slices.iter().map(|slice| slice.weight * slice.cpu_time as f64).sum();
        self.rounds += 1;
        self.duration += round.length + round.pause;
        self.watched += round.length;
        // A process that has ended no longer tells its CPU time.
        self.cpu_time += stretch * if round.cpu_time > 0 { round.cpu_time as f64 } else { covered };
        self.cpu_time_covered += stretch * covered;
        self.most_threads = self.most_threads.max(round.threads);
        for slice in &round.slices {
            self.spent += self.overhead.of(slice);
            self.add_slice(slice, stretch * slice.weight);
        }
    }

    fn add_slice(&mut self, slice: &Slice, weight: f64) {
        for (site, &samples) in &slice.raw_samples {
            let Some((cost, _)) = self.costs.of(site.clock) else { continue };
            let each = weight * slice.period as f64 / cost;
            let (sampled, variance) = (samples as f64 * each, samples as f64 * each * each);
            self.add_reads(
                site,
                Reads { sampled, variance, bias: RAW_COST_ERROR * sampled, ..Reads::default() },
            );
        }
        let seen = slice.reads.values().sum::<u64>() as f64;
        if seen == 0.0 {
            return;
        }
        let each = self.reads_for_each_seen(slice);
        for (sum, likelihood) in self.prior.iter_mut().zip(prior_of(slice)) {
            *sum += likelihood * weight * seen * (each.high - each.low);
        }
        for (site, &count) in &slice.reads {
            let times = weight * count as f64;
            let (low, high, sampled) = (each.low * times, each.high * times, each.sampled * times);
            // The sites of a slice share its samples, so their errors add up in full.
            let variance = each.variance * times * weight * seen;
            self.add_reads(site, Reads { low, high, sampled, variance, bias: COST_ERROR * sampled });
        }
    }

    fn add_reads(&mut self, site: &Site, reads: Reads) {
        let sum = self.sites.entry(site.clone()).or_default();
        *sum = sum.and(reads);
    }

    /// The reads of the whole slice that each of those in `slice.reads` stands for.
    fn reads_for_each_seen(&mut self, slice: &Slice) -> Reads {
        let cost_by = |is_wanted: fn(Path) -> bool| -> f64 {
            let cost = |(site, &count): (&Site, &u64)| {
                self.costs.of(site.clock).filter(|cost| is_wanted(cost.1)).map(|cost| cost.0 * count as f64)
            };
            slice.reads.iter().filter_map(cost).sum()
        };
        let (cost, length) = (cost_by(|_| true).max(1.0), slice.length.max(1) as f64);
        let enters_kernel = cost_by(|path| path == Path::Syscall) > cost / 2.0;
        let switching = (slice.context_switches as f64 * self.overhead.context_switch() / length).min(0.5);
        let undisturbed = match (&slice.hits, slice.disarmed_at) {
            (Some(hits), None) => {
                let in_hits = (hits.len() as f64 * self.overhead.hit / length + switching).min(0.5);
                return Reads { low: 1.0, high: 1.0 / (1.0 - in_hits), ..Reads::default() };
            }
            (_, disarmed_at) => (length - disarmed_at.unwrap_or(0) as f64).max(1.0),
        };
        if let Some(reads) =
            slice.hits.as_ref().and_then(|hits| self.count_by_wakings(slice, hits, switching))
        {
            return reads;
        }
        let samples_for_each = cost * undisturbed / length / slice.period.max(1) as f64;
        if let Some(hits) = &slice.hits
            && let Some((low, high)) = self.counts_by_hits(slice, hits, samples_for_each)
        {
            let high = high / (1.0 - switching);
            if !enters_kernel {
                self.expected_samples.0 += low * samples_for_each;
                self.expected_samples.1 += high * samples_for_each;
                self.samples += slice.samples_in_reads as f64;
            }
            return Reads { low, high, ..Reads::default() };
        }
        let mut samples = slice.samples_in_reads as f64;
        if enters_kernel {
            // The timer gives no sample there, so all the time that it leaves out is put down to the reads.
            let unhindered = slice.cpu_time as f64 - slice.hits_paid_for as f64 * self.overhead.hit;
            samples += (unhindered / slice.period.max(1) as f64 - slice.samples as f64).max(0.0);
        }
        // No read came before the first hit, so only the time from then on went unsampled.
        let first_hit = slice.hits.iter().flatten().next().map_or(0.0, |&time| time as f64);
        let for_each_sample = undisturbed / (undisturbed + first_hit) / samples_for_each;
        let least = if slice.hits.is_some() { 1.0 } else { 0.0 };
        Reads {
            sampled: (samples * for_each_sample).max(least),
            variance: samples.max(1.0) * for_each_sample.powi(2),
            ..Reads::default()
        }
    }

    /// What each hit stands for. `None` unless the hits hold a whole burst, and the thread sleeps once after each.
    fn count_by_wakings(&self, slice: &Slice, hits: &[Nanos], switching: f64) -> Option<Reads> {
        let pause_before =
            |index: usize| (hits[index] - index.checked_sub(1).map_or(0, |last| hits[last])) as f64;
        let wakings = slice.context_switches as f64;
        let mean_sleep = (slice.length - slice.cpu_time) as f64 / wakings.max(1.0);
        let shortest_sleep = (HITS_IN_A_SLEEP * self.overhead.hit).max(SHORTEST_SLEEP_SHARE * mean_sleep);
        let starts: Vec<_> = (0..hits.len()).filter(|&index| pause_before(index) > shortest_sleep).collect();
        let [first, .., last] = starts[..] else { return None };
        let (bursts, length) = ((starts.len() - 1) as f64, slice.length as f64);
        // There are the fewest if it keeps a schedule, and the most if every hit delays it.
        let fewest = bursts * length / (hits[last] - hits[first]) as f64;
        let most = bursts * length / starts[1..].iter().map(|&index| pause_before(index)).sum::<f64>();
        let low = wakings * (last - first) as f64 / bursts / hits.len() as f64;
        let variance = (BURST_VARIATION * low).powi(2) / bursts;
        (2 * slice.cpu_time < slice.length && (0.75 * fewest..1.25 * most).contains(&wakings))
            .then_some(Reads { low, high: low / (1.0 - switching), variance, ..Reads::default() })
    }

    /// What each hit stands for at least and at most. `None` if the hits took nearly all the time.
    fn counts_by_hits(&self, slice: &Slice, hits: &[Nanos], samples_for_each: f64) -> Option<(f64, f64)> {
        let mut gaps: Vec<_> = hits.windows(2).map(|pair| (pair[1] - pair[0]) as f64).collect();
        let mean = |gaps: &[f64]| gaps.iter().sum::<f64>() / gaps.len().max(1) as f64;
        let is_dense = |gaps: &[f64]| self.overhead.hit > MOST_TIME_IN_HITS * mean(gaps);
        // Where reads come in long bursts, only whole bursts, each with its pause, give their rate.
        let is_pause = |gap: &f64| *gap > HITS_IN_A_PAUSE * self.overhead.hit;
        let others: Vec<_> = gaps.iter().copied().filter(|gap| !is_pause(gap)).collect();
        let has_bursts = is_dense(&others) && others.len() > LONG_BURST * (gaps.len() - others.len());
        let (hit, wait_for_first) = match has_bursts {
            true => {
                gaps = gaps[gaps.iter().position(is_pause)? + 1..=gaps.iter().rposition(is_pause)?].to_vec();
                // Within a burst, a gap is a hit and little else.
                (mean(&others).max(self.overhead.hit), 0.0)
            }
            // It counts towards the low count alone: it may be a usual gap or an unusual one.
            false => (self.overhead.hit, *hits.last()? as f64 / hits.len() as f64),
        };
        gaps.sort_by(f64::total_cmp);
        if hit > MOST_TIME_IN_HITS * mean(&gaps) {
            return None;
        }
        let for_gap = |gap: f64| slice.length as f64 / gap / hits.len() as f64;
        let (low, high) = (for_gap(mean(&gaps).max(wait_for_first)), for_gap(mean(&gaps) - hit));
        // It reads only while it runs, so the hits can stand for no more than each waking and all its CPU time.
        let most = match slice.context_switches {
            // It never left its CPU, or the kernel keeps no count.
            0 => high,
            wakings => wakings as f64 + high * slice.cpu_time as f64 / slice.length as f64,
        };
        let (low, high) = (low.min(most), high.min(most));
        let was_preempted = is_dense(&gaps[..gaps.len().saturating_sub(STRAY_GAPS)])
            && slice.samples_in_reads >= FEWEST_TO_OVERRULE
            && slice.samples_in_reads as f64 > OVERRULING_FACTOR * high * samples_for_each;
        (!was_preempted).then_some((low, high))
    }

    /// Where the truth lies, from 0 at the low counts to 1 at the high ones: the mean by Poisson's likelihood.
    pub fn place(&self) -> f64 {
        let (low, high) = self.expected_samples;
        let log_likelihoods = PLACES.map(|place| {
            let expected = (low + place * (high - low)).max(f64::MIN_POSITIVE);
            self.samples * expected.ln() - expected
        });
        let best = log_likelihoods.into_iter().fold(f64::MIN, f64::max);
        let weight = |index: usize| self.prior[index] * (log_likelihoods[index] - best).exp();
        let all = || 0..PLACES.len();
        all().map(|index| PLACES[index] * weight(index)).sum::<f64>() / all().map(weight).sum::<f64>()
    }

    /// Whether more time would hardly narrow the rate of any clock that has a tenth of the reads.
    pub fn is_precise(&self) -> bool {
        let mut by_clock = BTreeMap::<ClockRead, Reads>::new();
        for (site, &reads) in &self.sites {
            let sum = by_clock.entry(site.clock).or_default();
            *sum = sum.and(reads);
        }
        let count = |reads: &Reads| reads.low + reads.sampled;
        let all: f64 = by_clock.values().map(count).sum();
        let mut main = by_clock.values().filter(|reads| 10.0 * count(reads) >= all);
        main.all(|reads| reads.variance.sqrt() <= LARGEST_PRECISE_ERROR * count(reads))
    }

    /// The CPUs that the program has kept busy, or one if that is less.
    pub fn busy_cpus(&self) -> f64 {
        (self.cpu_time / self.duration.max(1) as f64).max(1.0)
    }
}

/// To keep a schedule, a thread must wait for something.
fn prior_of(slice: &Slice) -> [f64; 5] {
    if slice.raw_samples.values().sum::<u64>() as f64 > SPINNING * slice.samples as f64 {
        IF_SPINNING
    } else if (slice.cpu_time + slice.time_in_run_queue) as f64 > ALWAYS_RUNNABLE * slice.length as f64 {
        IF_NEVER_WAITING
    } else {
        OTHERWISE
    }
}
