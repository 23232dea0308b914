//! Samples of each CPU's shift, from the same bursts that give the proof.
//!
//! A burst bounds the shift between two CPUs from both sides. If a value takes equally long each way, the shift is the
//! middle of those bounds. A few rounds of bursts join all CPUs, and each CPU then gets one sample: the middle of the
//! tightest chain of bursts that leads to it from one CPU, the anchor. Chains avoid bursts that contradict the samples
//! before, so that a CPU which has just moved does not move those behind it.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::app::base::history::push_latest;
use crate::app::run::observation::{Observation, ObservationKind};
use crate::app::timeline::trace::{RunningMedian, Trace};
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::methods::ShiftMethod;
use crate::counter::observation::PairBurst;
use crate::counter::units::{Nanos, SECOND};

/// The present estimate rests on at most this many samples.
pub const SAMPLES_KEPT: usize = 64;
/// This many rounds nearly always join all CPUs.
const ROUNDS_PER_SAMPLE: usize = 3;
/// If CPUs miss their rounds, the bursts are used after this time, however few they are.
const LONGEST_WAIT: Nanos = 4 * SECOND;
/// The segments of all CPUs' traces together.
const ROOM_FOR_TRACES: usize = 32_768;
/// A CPU's level goes this share of the way to each sample that agrees with it.
const LEVEL_GAIN: f64 = 0.125;

/// In ticks.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub shift: f64,
    /// Of the proved interval whose middle it is.
    pub width: f64,
}

#[derive(Clone, Debug)]
pub struct Track {
    pub cpu: CpuId,
    /// Where its next sample is expected.
    pub level: f64,
    /// Since it last moved.
    pub samples: VecDeque<Sample>,
    /// Snapshots share it.
    pub trace: Arc<Trace>,
    width: RunningMedian,
    /// Its latest sample contradicted the one before, so it may be drifting.
    has_just_moved: bool,
}

impl Track {
    fn is_contradicted_by(&self, sample: Sample) -> bool {
        (sample.shift - self.level).abs() > sample.width / 2.0
    }

    fn add(&mut self, at: Nanos, sample: Sample) {
        let has_moved = self.is_contradicted_by(sample);
        if self.width.is_outlier(sample.width) && !has_moved {
            return;
        }
        self.has_just_moved = has_moved;
        if has_moved {
            self.samples.clear();
        }
        self.level += (sample.shift - self.level) * if self.samples.is_empty() { 1.0 } else { LEVEL_GAIN };
        push_latest(&mut self.samples, SAMPLES_KEPT, sample);
        Arc::make_mut(&mut self.trace).raise(at, sample.shift);
    }
}

/// One burst: the second CPU minus the first, by their places among the tracks.
#[derive(Clone, Copy, Debug)]
struct Link {
    first: usize,
    second: usize,
    sample: Sample,
    is_contradictory: bool,
}

/// A way from the anchor to a CPU.
#[derive(Clone, Copy)]
struct Chain {
    /// Its contradictory bursts, and the CPUs on the way that have just moved.
    contradictions: u32,
    sample: Sample,
}

#[derive(Clone, Debug, Default)]
pub struct EstimateEvidence {
    /// In the order of the CPUs.
    pub tracks: Vec<Track>,
    /// Its place among the tracks. Its level stays as it is, and it has no samples.
    pub anchor: usize,
    pub counter_step: u32,
    cpus: CpuSet,
    links: Vec<Link>,
    links_since: Nanos,
}

impl EstimateEvidence {
    pub fn observe(&mut self, &Observation { at, ref seen }: &Observation) {
        match seen {
            ObservationKind::Pair { method: ShiftMethod::Stream, burst } => self.add(at, burst),
            ObservationKind::Local(burst) => {
                self.counter_step = self.counter_step.max(burst.step.unwrap_or(0))
            }
            ObservationKind::Coverage(coverage) => self.cover(coverage.tested.clone()),
            ObservationKind::Faults(_) | ObservationKind::Reset => {
                self.tracks.clear();
                self.cover(self.cpus.clone());
            }
            // Firmware may leave other shifts.
            ObservationKind::Resumed { .. } => {
                self.links.clear();
                self.tracks.iter_mut().for_each(|track| track.samples.clear());
            }
            _ => {}
        }
    }

    fn cover(&mut self, cpus: CpuSet) {
        let anchor = self.tracks.get(self.anchor).map(|track| track.cpu);
        let room = (ROOM_FOR_TRACES / cpus.len().max(1)).clamp(16, 512);
        let mut earlier =
            std::mem::take(&mut self.tracks).into_iter().filter(|track| cpus.contains(track.cpu)).peekable();
        let track = |cpu| {
            earlier.next_if(|track| track.cpu == cpu).unwrap_or_else(|| Track {
                cpu,
                level: 0.0,
                samples: VecDeque::new(),
                trace: Trace::with_room(room).into(),
                width: RunningMedian::default(),
                has_just_moved: false,
            })
        };
        self.tracks = cpus.iter().map(track).collect();
        self.anchor = anchor.and_then(|cpu| cpus.position(cpu)).unwrap_or(0);
        self.links.clear();
        self.cpus = cpus;
    }

    fn add(&mut self, at: Nanos, burst: &PairBurst) {
        let places = self.cpus.position(burst.cpus.first).zip(self.cpus.position(burst.cpus.second));
        let Some(((first, second), (there, back))) = places.zip(burst.there.least().zip(burst.back.least()))
        else {
            return;
        };
        let (there, back) = (there as f64, back as f64);
        let sample = Sample {
            shift: (there - back) / 2.0,
            width: there + back + 2.0 * f64::from(self.counter_step.max(1)),
        };
        // The bounds cross if a counter moved during the burst.
        if sample.width <= 0.0 {
            return;
        }
        if self.links.is_empty() {
            self.links_since = at;
        }
        let from_level = Sample { shift: self.tracks[first].level + sample.shift, ..sample };
        self.links.push(Link {
            first,
            second,
            sample,
            is_contradictory: self.tracks[second].is_contradicted_by(from_level),
        });
        let count = self.tracks.len();
        let is_enough = self.links.len() >= (ROUNDS_PER_SAMPLE * (count / 2)).min(count * (count - 1) / 2);
        if is_enough || at - self.links_since > LONGEST_WAIT {
            self.take_samples(at);
        }
    }

    fn take_samples(&mut self, at: Nanos) {
        // Another CPU stands in for an anchor that has missed these rounds.
        let is_linked = self.links.iter().any(|link| link.first == self.anchor || link.second == self.anchor);
        let mut start = if is_linked { self.anchor } else { self.links[0].first };
        let mut chains = self.chains_from(start);
        // If nearly all the others seem to have moved, it is the anchor that has.
        let others = || {
            (0..chains.len())
                .filter(|&place| place != start)
                .filter_map(|place| Some((place, chains[place]?)))
        };
        let moved = || others().filter(|&(place, chain)| self.tracks[place].is_contradicted_by(chain.sample));
        let first_moved = moved().next().map(|(place, _)| place);
        if let Some(place) = first_moved
            && 3 * moved().count() > 2 * others().count().max(2)
        {
            (start, chains) = (place, self.chains_from(place));
            self.anchor = if is_linked { place } else { self.anchor };
        }
        for (place, (track, chain)) in self.tracks.iter_mut().zip(chains).enumerate() {
            match chain {
                Some(_) if place == self.anchor => Arc::make_mut(&mut track.trace).raise(at, track.level),
                // Such a chain may lead through a CPU that drifts, and out again a moment later.
                Some(Chain { contradictions: 2.., .. }) => {}
                Some(chain) if place != start => track.add(at, chain.sample),
                _ => {}
            }
        }
        self.links.clear();
    }

    /// For each CPU, the chain with the fewest contradictions and then the least width (Bellman-Ford).
    fn chains_from(&self, start: usize) -> Vec<Option<Chain>> {
        let mut chains = vec![None; self.tracks.len()];
        chains[start] =
            Some(Chain { contradictions: 0, sample: Sample { shift: self.tracks[start].level, width: 0.0 } });
        let cost = |chain: Chain| (chain.contradictions, chain.sample.width);
        let mut has_improved = true;
        while std::mem::take(&mut has_improved) {
            for link in &self.links {
                for (from, to, sign) in [(link.first, link.second, 1.0), (link.second, link.first, -1.0)] {
                    let Some(Chain { contradictions, sample }) = chains[from] else { continue };
                    let longer = Chain {
                        contradictions: contradictions
                            + u32::from(link.is_contradictory)
                            + u32::from(from != start && self.tracks[from].has_just_moved),
                        sample: Sample {
                            shift: sample.shift + sign * link.sample.shift,
                            width: sample.width + link.sample.width,
                        },
                    };
                    if chains[to].is_none_or(|known| cost(longer) < cost(known)) {
                        (chains[to], has_improved) = (Some(longer), true);
                    }
                }
            }
        }
        chains
    }
}
