//! The steps of all counters, gathered into episodes: which CPUs, how far, from when, and until when.
//!
//! A step is reported for one CPU at a time, and may be reported twice: against the reference clock, and against
//! other CPUs. Reports of one step are merged here.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::Interval;
use crate::counter::units::Nanos;

/// Further reports of a step come within a few cycles, in which few other steps happen.
const STEPS_OPEN_TO_MERGING: usize = 16;
/// Older episodes are only counted, apart from the largest.
const EPISODES_KEPT: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepShape {
    Sudden,
    /// Back to about zero.
    Restart,
    /// Over several cycles of probes: a drift that ended.
    Gradual,
}

/// A lasting change of a counter's value, apart from its counting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    /// Two times of the run. The step came after the first, when the counter was last seen without it.
    pub after: Nanos,
    /// It had come by this time, when the counter was first seen with it.
    pub by: Nanos,
    pub ticks: Interval,
    pub shape: StepShape,
}

impl Step {
    pub fn is_backward(&self) -> bool {
        self.ticks.middle() < 0
    }

    pub fn may_coincide(&self, other: &Self) -> bool {
        self.after < other.by && other.after < self.by && self.is_backward() == other.is_backward()
    }
}

/// The CPUs against which a step was seen, where the reference clock does not show who moved.
#[derive(Clone, Debug, PartialEq)]
pub struct SeenAgainst {
    pub majority: CpuSet,
    /// If each CPU that moved was seen to do so by only a few partners: those partners.
    pub few_partners: Option<CpuSet>,
}

/// One step that some CPUs took together.
#[derive(Clone, Debug, PartialEq)]
pub struct SharedStep {
    pub cpus: CpuSet,
    /// With the size that suits all of them.
    pub step: Step,
    /// An interval that is wide enough for every CPU's own size, which may differ a little.
    pub bounds: Interval,
    /// The reference clock did not show it. A drift that has only just begun looks the same.
    pub is_only_relative: bool,
    seen_against: Option<SeenAgainst>,
}

impl SharedStep {
    /// The CPUs that may just as well have moved the other way, if nothing shows which side did.
    pub fn other_side(&self) -> Option<CpuSet> {
        let against = self.seen_against.as_ref()?;
        let rest = against.majority.without(&self.cpus);
        let side = if rest.len() <= self.cpus.len() {
            rest
        } else {
            against.few_partners.clone()?.without(&self.cpus)
        };
        Some(side).filter(|side| !side.is_empty())
    }
}

/// How a step of one CPU was seen.
#[derive(Clone, Debug, PartialEq)]
pub enum Sighting {
    AgainstReferenceClock,
    /// It parted from other CPUs. Those are named only while it is in doubt which side moved.
    AgainstOtherCpus(Option<SeenAgainst>),
}

/// A step of which further reports may come.
#[derive(Clone, Debug)]
struct OpenStep {
    shared: SharedStep,
    /// Each CPU's first report, and whether it came from comparing CPUs.
    reports: BTreeMap<CpuId, (Step, bool)>,
}

impl OpenStep {
    /// The reference clock reports each step once. Two of its reports are two steps, however close.
    fn has_report_of(&self, cpu: CpuId, step: &Step, is_relative: bool) -> bool {
        self.reports
            .get(&cpu)
            .is_some_and(|(known, was_relative)| (is_relative || *was_relative) && known.may_coincide(step))
    }

    fn could_include(&self, cpu: CpuId, step: &Step) -> bool {
        let known = &self.shared.step;
        let are_restarts = [known.shape, step.shape] == [StepShape::Restart; 2];
        !self.reports.contains_key(&cpu)
            && known.may_coincide(step)
            && (are_restarts || known.ticks.distance(step.ticks) == 0)
    }

    fn merge(&mut self, cpu: CpuId, step: Step, is_relative: bool, against: Option<SeenAgainst>) {
        let shared = &mut self.shared;
        shared.is_only_relative &= is_relative;
        shared.step.ticks = shared.step.ticks.intersect(step.ticks).unwrap_or(shared.step.ticks);
        if let Entry::Vacant(report) = self.reports.entry(cpu) {
            report.insert((step, is_relative));
            (shared.step.after, shared.step.by) =
                (shared.step.after.min(step.after), shared.step.by.max(step.by));
            (shared.cpus, shared.bounds) =
                (shared.cpus.union(&vec![cpu].into()), shared.bounds.hull(step.ticks));
        }
        shared.seen_against = shared.seen_against.take().zip(against).map(|(earlier, later)| SeenAgainst {
            majority: later.majority,
            few_partners: earlier.few_partners.zip(later.few_partners).map(|(a, b)| a.union(&b)),
        });
    }
}

/// A time for which some counters were off by a step.
#[derive(Clone, Debug, PartialEq)]
pub struct Episode {
    pub cpus: CpuSet,
    pub start: SharedStep,
    /// The step that undid it, if one has.
    pub end: Option<Step>,
}

impl Episode {
    pub fn size(&self) -> i64 {
        self.start.bounds.largest_size()
    }

    /// Its CPUs, and those that may have moved in their place.
    pub fn suspects(&self) -> CpuSet {
        self.cpus.union(&self.start.other_side().unwrap_or_default())
    }
}

/// Episodes for which there is no more room.
#[derive(Clone, Debug, PartialEq)]
pub struct Forgotten {
    pub count: u64,
    pub cpus: CpuSet,
    pub largest: Episode,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Episodes {
    /// In the order of their starts.
    pub latest: VecDeque<Episode>,
    pub forgotten: Option<Forgotten>,
}

impl Episodes {
    /// A step ends the episodes that it undoes. For its other CPUs it starts one.
    fn file(&mut self, step: SharedStep) {
        let mut starting = step.cpus.clone();
        for index in (0..self.latest.len()).rev() {
            let episode = &mut self.latest[index];
            let is_undone =
                episode.end.is_none() && episode.start.bounds.intersect(step.bounds.reversed()).is_some();
            let returned = if is_undone { episode.cpus.intersection(&starting) } else { CpuSet::default() };
            if returned.is_empty() {
                continue;
            }
            starting = starting.without(&returned);
            let still_off = Episode { cpus: episode.cpus.without(&returned), ..episode.clone() };
            (episode.cpus, episode.end) = (returned, Some(step.step));
            if !still_off.cpus.is_empty() {
                self.latest.insert(index + 1, still_off);
            }
        }
        if !starting.is_empty() {
            self.latest.push_back(Episode { cpus: starting, start: step, end: None });
        }
    }

    fn make_room(&mut self) {
        while self.latest.len() > EPISODES_KEPT
            && let Some(oldest) = self.latest.pop_front()
        {
            let all = self.forgotten.get_or_insert_with(|| Forgotten {
                count: 0,
                cpus: CpuSet::default(),
                largest: oldest.clone(),
            });
            (all.count, all.cpus) = (all.count + 1, all.cpus.union(&oldest.suspects()));
            if oldest.size() > all.largest.size() {
                all.largest = oldest;
            }
        }
    }

    /// Those that are kept in full.
    pub fn iter(&self) -> impl Iterator<Item = &Episode> {
        self.forgotten.iter().map(|forgotten| &forgotten.largest).chain(&self.latest)
    }

    /// CPUs that have stepped and not come back.
    pub fn displaced(&self) -> CpuSet {
        self.latest
            .iter()
            .filter(|episode| episode.end.is_none())
            .flat_map(|episode| episode.cpus.iter())
            .collect()
    }

    /// CPUs that have stepped when `reference` did not, or stayed when it stepped.
    pub fn moved_against(&self, reference: CpuId, cpus: &CpuSet) -> CpuSet {
        let parted = |episode: &Episode| {
            let stepped = &episode.start.cpus;
            if stepped.contains(reference) { cpus.without(stepped) } else { stepped.clone() }
        };
        let forgotten = self.forgotten.iter().map(|forgotten| forgotten.cpus.clone());
        self.latest.iter().map(parted).chain(forgotten).fold(CpuSet::default(), |all, more| all.union(&more))
    }
}

#[derive(Clone, Debug, Default)]
pub struct StepLog {
    filed: Episodes,
    /// In the order of their times.
    open_to_merging: VecDeque<OpenStep>,
    /// CPUs that stepped against the reference clock, each with the time of its latest step. Their bounds against
    /// other CPUs are from before that, and have yet to be started afresh.
    pub with_stale_bounds: BTreeMap<CpuId, Nanos>,
    steps_back: BTreeMap<CpuId, u64>,
}

impl StepLog {
    pub fn add(&mut self, cpu: CpuId, step: Step, sighting: Sighting) {
        let (is_relative, against) = match sighting {
            Sighting::AgainstReferenceClock => (false, None),
            Sighting::AgainstOtherCpus(against) => (true, against),
        };
        if !is_relative {
            self.with_stale_bounds.insert(cpu, step.by);
        }
        let repeated =
            self.open_to_merging.iter().position(|open| open.has_report_of(cpu, &step, is_relative));
        match repeated
            .or_else(|| self.open_to_merging.iter().rposition(|open| open.could_include(cpu, &step)))
        {
            Some(index) => self.open_to_merging[index].merge(cpu, step, is_relative, against),
            None => {
                let shared = SharedStep {
                    cpus: vec![cpu].into(),
                    step,
                    bounds: step.ticks,
                    is_only_relative: is_relative,
                    seen_against: against,
                };
                let place = self.open_to_merging.partition_point(|open| open.shared.step.by <= step.by);
                self.open_to_merging
                    .insert(place, OpenStep { shared, reports: [(cpu, (step, is_relative))].into() });
            }
        }
        if repeated.is_none() && step.is_backward() {
            *self.steps_back.entry(cpu).or_default() += 1;
        }
        if self.open_to_merging.len() > STEPS_OPEN_TO_MERGING
            && let Some(oldest) = self.open_to_merging.pop_front()
        {
            self.filed.file(oldest.shared);
            self.filed.make_room();
        }
    }

    /// Each step back can explain one read that was lower than the one before.
    pub fn steps_back(&self, cpu: CpuId) -> u64 {
        self.steps_back.get(&cpu).copied().unwrap_or(0)
    }

    pub fn episodes(&self) -> Episodes {
        let mut all = self.filed.clone();
        self.open_to_merging.iter().for_each(|open| all.file(open.shared.clone()));
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(by: Nanos, ticks: i64) -> Step {
        Step {
            after: by - 10,
            by,
            ticks: Interval { low: ticks - 50, high: ticks + 50 },
            shape: StepShape::Sudden,
        }
    }

    fn summary(log: &StepLog) -> Vec<String> {
        let line = |episode: &Episode| {
            format!(
                "{} {} {:?}",
                episode.suspects(),
                episode.start.step.ticks.middle(),
                episode.end.map(|end| end.by)
            )
        };
        log.episodes().iter().map(line).collect()
    }

    #[test]
    fn like_steps_are_one_episode_which_ends_for_the_cpus_that_come_back() {
        let mut log = StepLog::default();
        for (cpu, by, ticks) in [(1, 100, 900), (2, 101, 900), (1, 102, 900), (3, 100, 5_000), (2, 300, -900)]
        {
            log.add(cpu, step(by, ticks), Sighting::AgainstOtherCpus(None));
        }
        assert_eq!(summary(&log), ["3 5000 None", "2 900 Some(300)", "1 900 None"]);
        assert_eq!(log.episodes().displaced().to_string(), "1,3");
    }

    #[test]
    fn both_sides_are_suspect_unless_a_majority_or_the_reference_clock_takes_sides() {
        let against = |majority: &str, partner: Option<&str>| {
            Some(SeenAgainst {
                majority: majority.parse().unwrap(),
                few_partners: partner.map(|cpu| cpu.parse().unwrap()),
            })
        };
        for (reports, expected) in [
            (vec![against("0", None)], "0,9"),
            (vec![against("0-1", None)], "9"),
            (vec![against("0-5", Some("4"))], "4,9"),
            (vec![against("0", None), None], "9"),
        ] {
            let mut log = StepLog::default();
            reports
                .into_iter()
                .for_each(|report| log.add(9, step(100, 900), Sighting::AgainstOtherCpus(report)));
            assert_eq!(summary(&log), [format!("{expected} 900 None")]);
        }
    }

    #[test]
    fn the_largest_episode_and_the_count_outlast_the_room() {
        let mut log = StepLog::default();
        for index in 0..1_000 {
            let ticks = if index == 3 { 70_000 } else { 900 };
            log.add(1, step(100 * index, ticks), Sighting::AgainstReferenceClock);
            log.add(1, step(100 * index + 50, -ticks), Sighting::AgainstReferenceClock);
        }
        let episodes = log.episodes();
        let forgotten = episodes.forgotten.unwrap();
        assert!(episodes.latest.len() <= EPISODES_KEPT + STEPS_OPEN_TO_MERGING);
        assert_eq!(
            (forgotten.count + episodes.latest.len() as u64, forgotten.largest.size()),
            (1_000, 70_050)
        );
    }
}
