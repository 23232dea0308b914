//! What one method has measured between CPUs: bounds for each pair, and each CPU's meetings over time.

use std::collections::{BTreeMap, VecDeque};

use super::trend::ShiftSample;
use crate::app::base::history::{Thinned, push_latest};
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::Interval;
use crate::counter::observation::{CpuPair, OrderStats, PairBurst};
use crate::counter::pair_table::PairTable;
use crate::counter::units::Nanos;

/// More than the rounds in one cycle of probes, so that a step is looked for before its samples are thinned out.
const LATEST_MEETINGS: usize = 48;
/// An even sample of the whole run is kept too, which shows a slow drift.
const THINNED_MEETINGS: usize = 64;
/// Samples at the edges of past steps, which thinning would lose.
const EDGE_SAMPLES: usize = 32;
/// A shift spoils many reads of a burst, a misread one or two.
const MOST_MISREADS_PER_BURST: u32 = 2;

/// One burst between a CPU and a partner.
#[derive(Clone, Copy, Debug)]
pub struct Meeting {
    pub partner: CpuId,
    round_trips: u32,
    /// The CPU minus its partner.
    pub sample: ShiftSample,
}

/// One CPU's meetings.
#[derive(Clone, Debug, Default)]
pub struct Track {
    thinned: Thinned<Meeting, THINNED_MEETINGS>,
    latest: VecDeque<Meeting>,
    /// These are against the reference CPU of their time.
    pub edges_of_steps: VecDeque<ShiftSample>,
    /// When it was first seen where it is now, if it has stepped. Earlier meetings no longer bound it.
    pub moved_at: Nanos,
    /// When time first went back between it and another CPU, since it last moved.
    pub first_violation_at: Option<Nanos>,
}

impl Track {
    /// In time order.
    pub fn meetings(&self) -> impl DoubleEndedIterator<Item = &Meeting> {
        let latest_start = self.latest.front().map_or(Nanos::MAX, |meeting| meeting.sample.at);
        self.thinned
            .items()
            .iter()
            .filter(move |meeting| meeting.sample.at < latest_start)
            .chain(&self.latest)
    }

    pub fn keep_edge(&mut self, sample: ShiftSample) {
        push_latest(&mut self.edges_of_steps, EDGE_SAMPLES, sample);
    }
}

#[derive(Clone, Debug, Default)]
pub struct CrossCpuEvidence {
    pub table: PairTable,
    pub tracks: BTreeMap<CpuId, Track>,
}

/// Whether a burst has a violation that the other reads of the same burst contradict.
pub fn is_misread(burst: &PairBurst, step: u32) -> bool {
    let round_trip =
        burst.there.least().zip(burst.back.least()).map(|(there, back)| there.saturating_add(back));
    let isolated =
        |way: &OrderStats| way.violations <= MOST_MISREADS_PER_BURST && way.reads > 4 * way.violations;
    round_trip.is_some_and(|ticks| ticks < -2 * i64::from(step))
        && isolated(&burst.there)
        && isolated(&burst.back)
}

/// The second CPU minus the first, if reads went both ways.
pub fn shift_in(burst: &PairBurst) -> Option<Interval> {
    Some(Interval { low: burst.back.least()?.saturating_neg(), high: burst.there.least()? })
}

impl CrossCpuEvidence {
    pub fn add(&mut self, at: Nanos, burst: &PairBurst) {
        self.table.add(burst);
        let (CpuPair { first, second }, round_trips) = (burst.cpus, burst.there.reads.min(burst.back.reads));
        for (cpu, partner, shift) in
            [(second, first, shift_in(burst)), (first, second, shift_in(burst).map(Interval::reversed))]
        {
            let track = self.tracks.entry(cpu).or_default();
            if burst.has_violations() {
                track.first_violation_at.get_or_insert(at);
            }
            if let Some(shift) = shift {
                let meeting =
                    Meeting { partner, round_trips, sample: ShiftSample { at, took: burst.took, shift } };
                track.thinned.push(meeting);
                push_latest(&mut track.latest, LATEST_MEETINGS, meeting);
            }
        }
    }

    /// In time order.
    pub fn meetings_of(&self, cpu: CpuId) -> impl DoubleEndedIterator<Item = &Meeting> {
        self.tracks.get(&cpu).into_iter().flat_map(|track| track.meetings())
    }

    pub fn moved_at(&self, cpu: CpuId) -> Nanos {
        self.tracks.get(&cpu).map_or(0, |track| track.moved_at)
    }

    /// Some CPUs have stepped, each by the time given. Their bounds start afresh from their meetings since.
    pub fn note_moves(&mut self, moves: &BTreeMap<CpuId, Nanos>) {
        let moved: CpuSet = moves.keys().copied().collect();
        for (&cpu, &at) in moves {
            let track = self.tracks.entry(cpu).or_default();
            track.moved_at = track.moved_at.max(at);
        }
        self.table.forget_bounds_of(&moved);
        for cpu in moved.iter() {
            let is_present = |meeting: &&Meeting| {
                meeting.sample.at >= self.moved_at(cpu).max(self.moved_at(meeting.partner))
            };
            // A meeting of two CPUs that both moved is in both their tracks.
            let is_first_mention =
                |meeting: &&Meeting| cpu < meeting.partner || !moved.contains(meeting.partner);
            for meeting in Vec::from_iter(
                self.tracks[&cpu].meetings().filter(is_present).filter(is_first_mention).copied(),
            ) {
                self.table.restore_bounds(cpu, meeting.partner, meeting.sample.shift, meeting.round_trips);
            }
        }
        let still_violating: CpuSet =
            self.table.violations().flat_map(|(from, edge)| [from, edge.to]).collect();
        let cleared = self.tracks.iter_mut().filter(|(cpu, _)| !still_violating.contains(**cpu));
        cleared.for_each(|(_, track)| track.first_violation_at = None);
    }
}
