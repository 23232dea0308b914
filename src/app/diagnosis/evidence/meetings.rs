//! What one method has measured between CPUs: bounds for each pair, and each CPU's meetings over time.

use std::collections::{BTreeMap, VecDeque};

use super::window::Window;
use crate::app::base::history::{Thinned, push_latest};
use crate::app::diagnosis::tuning::{CONFIRMATIONS, OLDER_KEPT, SLACK};
use crate::counter::cpu_map::CpuMap;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::{Interval, RealInterval};
use crate::counter::observation::{OrderStats, PairBurst};
use crate::counter::pair_table::PairTable;
use crate::counter::units::Nanos;

/// In how many reads of a burst time went back. A shift spoils most in one direction; far fewer may be glitches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violations {
    None,
    Isolated,
    Many,
    /// All in one direction, and the shift moved meanwhile.
    Moving,
}

/// One meeting of a CPU with a partner. At some moment from `at` to `at + took`, its shift lay in `shift`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShiftSample {
    pub at: Nanos,
    pub took: Nanos,
    pub shift: Interval,
    pub partner: CpuId,
    pub violations: Violations,
    round_trips: u16,
}

impl ShiftSample {
    pub fn window(&self) -> Window {
        Window { after: self.at, by: self.at + self.took }
    }

    /// From the start of this meeting to the end of a later one.
    pub fn window_to(&self, later: &Self) -> Window {
        self.window().hull(later.window())
    }

    pub fn went_back(&self) -> bool {
        self.violations != Violations::None
    }

    pub fn gain_to(&self, later: &Self) -> Interval {
        later.shift.plus(self.shift.reversed())
    }

    /// The mean rates, in ticks per nanosecond, that lead from this sample to a later one.
    pub fn slopes_to(&self, later: &Self) -> RealInterval {
        let Interval { low, high } = self.gain_to(later);
        let shortest = (later.at - self.window().by).max(0) as f64;
        let longest = (later.window().by - self.at).max(1) as f64;
        let end = |gain: i64, is_steepest: bool| match gain {
            0 => 0.0,
            _ => gain as f64 / if is_steepest { shortest } else { longest },
        };
        RealInterval { low: end(low, low < 0), high: end(high, high > 0) }
    }
}

/// The sample with the narrowest bounds.
pub fn tightest<'a>(samples: impl IntoIterator<Item = &'a ShiftSample>) -> Option<&'a ShiftSample> {
    samples.into_iter().min_by_key(|sample| sample.shift.width())
}

/// Bounds on a constant shift that hold even if one partner, or one burst, was off.
pub fn confirmed_shift(samples: &[ShiftSample]) -> Option<Interval> {
    let best = tightest(samples)?;
    let others = samples.iter().filter(|sample| sample.at != best.at);
    let second = others.min_by_key(|sample| (sample.partner == best.partner, sample.shift.width()));
    Some(best.shift.hull(second.unwrap_or(best).shift))
}

/// One CPU's meetings.
#[derive(Clone, Debug, Default)]
pub struct Track {
    /// All the latest, in time order.
    pub recent: VecDeque<ShiftSample>,
    /// Earlier meetings are from before a move that has been filed, and no longer bound it.
    pub since: Nanos,
    /// The times of the latest bursts that no shift explains.
    pub left_out: VecDeque<Nanos>,
    thinned: Thinned<ShiftSample, OLDER_KEPT>,
    /// Those that thinning must not lose: the edges of changes, and the first violations since the last move.
    edges: VecDeque<ShiftSample>,
    first_violations: Vec<ShiftSample>,
}

impl Track {
    /// What is kept of the meetings before the recent ones, in time order.
    pub fn older(&self) -> Vec<ShiftSample> {
        let end = self.recent.front().map_or(Nanos::MAX, |sample| sample.at);
        let all = self.thinned.items().iter().chain(&self.edges).chain(&self.first_violations);
        let mut older: Vec<_> = all.filter(|sample| sample.at < end).copied().collect();
        tiny_sort::stable::sort_by_key(&mut older, |sample| sample.at);
        older.dedup_by_key(|sample| sample.at);
        older
    }

    /// The recent meetings that began within a window.
    pub fn during(&self, window: Window) -> impl Iterator<Item = &ShiftSample> {
        let first = self.recent.partition_point(|sample| sample.at < window.after);
        self.recent.range(first..).take_while(move |sample| sample.at < window.by)
    }

    pub fn keep_edge(&mut self, at: Nanos) {
        if let Some(&edge) = self.recent.iter().find(|sample| sample.at == at && !self.edges.contains(sample))
        {
            push_latest(&mut self.edges, OLDER_KEPT / 2, edge);
        }
    }

    fn thin_out_before(&mut self, time: Nanos) {
        // The latest stay, however old: they tell where the CPU is now.
        let older = self.recent.partition_point(|sample| sample.at < time);
        for sample in self.recent.drain(..older.min(self.recent.len().saturating_sub(CONFIRMATIONS + 1))) {
            self.thinned.push(sample);
            let has_room = self.first_violations.len() < 2 * CONFIRMATIONS;
            if has_room && sample.went_back() && sample.at >= self.since {
                self.first_violations.push(sample);
            }
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Meetings {
    pub table: PairTable,
    pub tracks: CpuMap<Track>,
}

/// The second CPU minus the first, and whether that moved. `None` if reads went only one way, or some contradict the rest.
fn shift_in(burst: &PairBurst, counter_step: u32) -> Option<(Interval, bool)> {
    let (low, high) = (burst.back.least()?.saturating_neg(), burst.there.least()?);
    let ordered = Interval { low: low.min(high), high: low.max(high) };
    if low.saturating_sub(high) <= 2 * i64::from(counter_step) {
        return Some((ordered, false));
    }
    // The shift moved during the burst, or a read was wrong. Only if every read one way went back is it sure that
    // there was a shift. Each end is then short of it by a latency, which in ticks is below the nanoseconds of a read.
    let margin = burst.took / i64::from(burst.there.reads.max(burst.back.reads));
    let is_sure = [burst.there, burst.back].iter().any(|way| way.violations == way.reads);
    is_sure.then(|| (ordered.widened(margin), true))
}

impl Meetings {
    /// False for a burst in which time went back and that no shift explains. It is left out.
    pub fn add(&mut self, at: Nanos, burst: &PairBurst, counter_step: u32) -> bool {
        let shift = shift_in(burst, counter_step);
        if shift.is_none() && burst.has_violations() {
            for cpu in burst.cpus.both() {
                push_latest(&mut self.tracks.get_or_default(cpu).left_out, CONFIRMATIONS + 1, at);
            }
            return false;
        }
        self.table.add(burst);
        let Some((shift, has_moved)) = shift else { return true };
        let violations_in = |way: &OrderStats| match way.violations {
            _ if has_moved => Violations::Moving,
            0 => Violations::None,
            count if SLACK * f64::from(count) < f64::from(way.reads / 2) => Violations::Isolated,
            _ => Violations::Many,
        };
        let violations = violations_in(&burst.there).max(violations_in(&burst.back));
        let round_trips = burst.there.reads.min(burst.back.reads).try_into().unwrap_or(u16::MAX);
        let [first, second] = burst.cpus.both();
        for (cpu, partner, shift) in [(second, first, shift), (first, second, shift.reversed())] {
            let sample = ShiftSample { at, took: burst.took, shift, partner, violations, round_trips };
            self.tracks.get_or_default(cpu).recent.push_back(sample);
        }
        true
    }

    pub fn since(&self, cpu: CpuId) -> Nanos {
        self.tracks.get(cpu).map_or(0, |track| track.since)
    }

    pub fn thin_out_before(&mut self, time: Nanos) {
        self.tracks.values_mut().for_each(|track| track.thin_out_before(time));
    }

    /// Some CPUs have moved, each by the time given. Their bounds start afresh from their meetings since.
    pub fn note_moves(&mut self, moves: &BTreeMap<CpuId, Nanos>) {
        let moved: CpuSet = moves.keys().copied().collect();
        if moved.is_empty() {
            return;
        }
        for (&cpu, &at) in moves {
            let track = self.tracks.get_or_default(cpu);
            track.since = track.since.max(at);
            track.first_violations.retain(|sample| sample.at >= at);
        }
        self.table.forget_bounds_of(&moved);
        for cpu in moved.iter() {
            let track = &self.tracks[cpu];
            for sample in track.older().iter().chain(&track.recent) {
                let is_present = sample.at >= track.since.max(self.since(sample.partner));
                // A meeting of two CPUs that both moved is in both their tracks.
                if is_present && (cpu < sample.partner || !moved.contains(sample.partner)) {
                    self.table.restore_bounds(cpu, sample.partner, sample.shift, sample.round_trips.into());
                }
            }
        }
    }
}
