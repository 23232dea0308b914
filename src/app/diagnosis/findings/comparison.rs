//! Which CPUs agree with each other, and the course of every other CPU's shift against them.

use super::majority::majority_despite;
use super::pieces::{Piece, pieces};
use crate::app::diagnosis::evidence::meetings::{Meetings, ShiftSample, Violations};
use crate::app::diagnosis::evidence::window::Window;
use crate::app::diagnosis::tuning::{CONFIRMATIONS, OLDER_KEPT};
use crate::counter::bounds::{Bounds, EvidenceThreshold};
use crate::counter::cpu_map::CpuMap;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::Interval;
use crate::counter::units::Nanos;

/// What is known of some CPUs before they are compared. It bears on which are measured against, and proves nothing.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// Their counters do not count time, or keep glitching while others do not. They are not compared.
    pub unfit: CpuSet,
    /// They have gone back, or have moved against a system clock that another CPU kept with. They do not vote.
    pub suspects: CpuSet,
    /// They have gone back, so an isolated violation with one of them may be its glitch.
    pub went_back: CpuSet,
    /// If all CPUs keep glitching, the ticks by which any reading may be wrong. Otherwise zero.
    pub glitch_size: i64,
    /// They run far from the nominal frequency, and so lose a tie.
    pub off_nominal: CpuSet,
    /// Nobody knows where their counters are now, so none is the reference.
    pub silent: CpuSet,
}

/// A CPU's shift against the reference, since it last made a move that has been filed.
#[derive(Clone, Debug)]
pub struct Course {
    pub samples: Vec<ShiftSample>,
    pub pieces: Vec<Piece>,
}

impl Course {
    pub fn samples_of(&self, piece: &Piece) -> &[ShiftSample] {
        &self.samples[piece.samples.clone()]
    }

    /// What the shift gained from before a time to after it. Where there was no meeting, it is taken to be none.
    pub fn gain_across(&self, when: Window) -> Interval {
        let before = self.samples.iter().rfind(|sample| sample.at < when.after);
        let after = self.samples.iter().find(|sample| sample.at >= when.by);
        let [old, new] = [before, after].map(|sample| sample.map(|sample| sample.shift).unwrap_or_default());
        new.plus(old.reversed())
    }
}

pub struct Comparison<'a> {
    pub meetings: &'a Meetings,
    pub threshold: EvidenceThreshold,
    /// See [`Hints::glitch_size`].
    pub glitch_size: i64,
    /// The largest group within which time never went back. All others are measured against its members.
    pub majority: CpuSet,
    pub reference: CpuId,
    /// Among the majority.
    pub bounds: Option<Bounds>,
    /// For each CPU that has met another and is neither a member nor unfit.
    pub outsiders: CpuMap<Course>,
    /// Nothing shows where their counters are now.
    pub lost: CpuSet,
    /// Their latest meetings were not with members, or were unusable.
    pub unmeasured: CpuSet,
    /// In the order of the majority: where each member has been against the reference, and since when.
    places: Vec<Option<(Interval, Nanos)>>,
}

impl<'a> Comparison<'a> {
    pub fn of(meetings: &'a Meetings, tested: &CpuSet, hints: &Hints, threshold: EvidenceThreshold) -> Self {
        let (table, measured) = (&meetings.table, meetings.table.cpus());
        let fit = measured.without(&hints.unfit);
        let majority =
            majority_despite(&hints.suspects, &hints.off_nominal, table, &fit, threshold.min_loops);
        let rank = |&cpu: &CpuId| (hints.silent.contains(cpu), hints.suspects.contains(cpu));
        let any_other = tested.without(&hints.unfit).first().or(tested.first());
        let reference = majority.iter().min_by_key(rank).or(any_other).unwrap_or(0);
        let bounds = (!majority.is_empty())
            .then(|| Bounds::tighten(table, &majority, reference, threshold).ok())
            .flatten();
        let place = |cpu| Some((bounds.as_ref()?.interval(cpu)?, meetings.since(cpu)));
        let places = majority.iter().map(place).collect();
        let mut comparison = Self {
            meetings,
            threshold,
            glitch_size: hints.glitch_size,
            majority,
            reference,
            bounds,
            outsiders: CpuMap::default(),
            lost: CpuSet::default(),
            unmeasured: CpuSet::default(),
            places,
        };
        comparison.outsiders = CpuMap::from_fn(fit.without(&comparison.majority), |cpu| {
            let (mut samples, since) = (comparison.history(cpu), meetings.since(cpu));
            samples.retain(|sample| sample.at >= since);
            for sample in &mut samples {
                let may_be_glitch = sample.violations == Violations::Isolated
                    && [cpu, sample.partner].iter().any(|&cpu| hints.went_back.contains(cpu));
                let doubt = if may_be_glitch { sample.shift.largest_size() } else { 0 };
                let doubt = doubt.max(hints.glitch_size.saturating_mul(2));
                sample.shift = sample.shift.widened(doubt);
                if doubt > 0 && sample.shift.contains(0) {
                    sample.violations = Violations::None;
                }
            }
            Course { pieces: pieces(&samples), samples }
        });
        // Among counters that are at fault, an old meeting may have been with a partner that was off just then.
        let is_troubled = comparison.majority.len() < measured.len() || !hints.suspects.is_empty();
        let is_unmeasured = |cpu| {
            let track = &meetings.tracks[cpu];
            let last_used = match comparison.outsiders.get(cpu) {
                Some(course) => course.samples.last(),
                None => track.recent.iter().rfind(|met| comparison.majority.contains(met.partner)),
            };
            let times = track.recent.iter().map(|met| met.at).chain(track.left_out.iter().copied());
            last_used.is_none_or(|last| times.filter(|&at| at > last.at).count() > CONFIRMATIONS)
        };
        comparison.unmeasured = meetings.tracks.cpus().filter(is_unmeasured);
        let silent = meetings.tracks.cpus().filter(|cpu| is_troubled && hints.silent.contains(cpu));
        comparison.lost = silent.union(&hints.went_back.intersection(&comparison.unmeasured));
        comparison
    }

    /// A CPU's meetings with members over the whole run, as shifts against the reference. A member's are thinned out.
    pub fn history(&self, cpu: CpuId) -> Vec<ShiftSample> {
        let Some(track) = self.meetings.tracks.get(cpu) else { return Vec::new() };
        let step = i64::from(self.threshold.step);
        let against_reference = |sample: &ShiftSample| {
            let (place, _) = self.places[self.majority.position(sample.partner)?]
                .filter(|&(_, since)| sample.at >= since)?;
            let mut sample = *sample;
            sample.shift = sample.shift.plus(place).widened(step);
            Some(sample)
        };
        let stride = if self.majority.contains(cpu) { track.recent.len() / OLDER_KEPT + 1 } else { 1 };
        let older = track.older();
        older.iter().chain(track.recent.iter().step_by(stride)).filter_map(against_reference).collect()
    }
}
