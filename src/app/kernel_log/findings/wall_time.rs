//! Findings from what daemons, guest tools and commands say about wall time.

use crate::app::base::id::{FindingId, Severity};
use crate::app::kernel_log::evidence::Leap;
use crate::app::kernel_log::evidence::paste::{Entry, Statement, Step, Synchronisation, Writer};

use super::WRONG_RATE_PPM;

/// Wall time that is off by this much is wrong.
const WRONG_TIME_NS: f64 = 100e6;
/// A step ahead by more than this upsets timeouts.
const JUMP_NS: f64 = 1e9;
/// A daemon makes its first correction within this many seconds of the boot.
const START_S: f64 = 120.0;
/// An RTC gains or loses up to this much while a machine is off for some days.
const USUAL_FIRST_CORRECTION_NS: f64 = 10e9;
/// So many steps are trouble whatever their size, and so many requests in a row without an answer.
const MANY: u64 = 3;
/// A step corrects an offset if their sizes agree to within this share.
const CORRECTION_FIT: f64 = 0.1;
/// A daemon is at its limit from this share of it on.
const AT_LIMIT: f64 = 0.999;
/// In seconds. Time zones are whole quarters of an hour, up to 14 hours.
const ZONE_STEP_S: i64 = 900;
const LARGEST_ZONE_S: i64 = 14 * 3_600;
/// In seconds. An RTC may be off by less with nothing wrong.
const RTC_APART_S: i64 = 60;

#[derive(Clone, Debug, PartialEq)]
pub enum TimeFinding {
    /// The gravest first, and at least one.
    Steps(Vec<Steps>),
    /// At least one of the two is there.
    WrongTime {
        offset: Option<Offset>,
        trouble: Option<(Writer, Synchronisation)>,
    },
    /// An offset that would be wrong, from a source too noisy to prove it.
    NoisyOffset(Offset),
    WrongRate {
        writer: Writer,
        ppm: f64,
        limit_ppm: Option<f64>,
    },
    SourcesDisagree(Writer),
    WentBack {
        largest_ns: f64,
        times: u64,
    },
    LeapSecond(Writer, Leap),
}

impl TimeFinding {
    pub fn id(&self) -> FindingId {
        match self {
            Self::Steps(steps) => match steps.first().map(|gravest| gravest.weight) {
                Some(StepWeight::Fault) => FindingId::WallClockJump,
                Some(StepWeight::Unknown) => FindingId::TooLittleEvidence,
                _ => FindingId::WallClockStep,
            },
            Self::WrongTime { .. } => FindingId::WrongTime,
            Self::NoisyOffset(_) => FindingId::TooLittleEvidence,
            Self::WrongRate { .. } => FindingId::WrongRate,
            Self::SourcesDisagree(_) => FindingId::WitnessesDisagree,
            Self::WentBack { .. } => FindingId::ClockBackwards,
            Self::LeapSecond(..) => FindingId::LeapSecond,
        }
    }

    /// Nothing here was measured, so nothing fails.
    pub fn severity(&self) -> Severity {
        match self.id().severity() {
            Severity::Fail => Severity::Warn,
            usual => usual,
        }
    }
}

/// The steps that one writer made, or noticed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Steps {
    pub writer: Writer,
    pub is_own: bool,
    pub largest: Step,
    pub times: u64,
    /// The mean time between them, if there are several.
    pub every_s: Option<f64>,
    pub weight: StepWeight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StepWeight {
    /// Those of a boot or a waking, or a few small ones ahead.
    Usual,
    /// Nothing explains them, and no line gives their size.
    Unknown,
    Fault,
}

/// How far wall time was ahead.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Offset {
    pub writer: Writer,
    pub nanos: f64,
    pub error_ns: f64,
    pub kind: OffsetKind,
    /// The last figure, if it is a later one than this.
    pub later_ns: Option<f64>,
    /// The daemon logged one wrong time after another.
    pub recurs: bool,
}

impl Offset {
    /// The least that its size can be.
    fn proved_ns(&self) -> f64 {
        self.nanos.abs() - self.error_ns
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffsetKind {
    Measured,
    /// The daemon would not correct it.
    Refused,
    /// Against the RTC, which may be the one that is wrong.
    AgainstRtc,
}

/// What was logged in one boot, and what commands printed after it.
#[derive(Clone, Copy)]
pub struct Accounts<'a> {
    pub logged: &'a [Entry],
    pub printed: &'a [Entry],
}

impl<'a> Accounts<'a> {
    pub fn all(self) -> impl DoubleEndedIterator<Item = &'a Entry> + Clone {
        self.logged.iter().chain(self.printed)
    }

    pub fn findings(self) -> Vec<TimeFinding> {
        let state = self.synchronisation();
        let leap = |entry: &Entry| match entry.statement {
            Statement::LeapSecond(leap) => Some((entry.writer, leap)),
            _ => None,
        };
        let surest_leap = self.all().filter_map(leap).min_by_key(|&(_, leap)| leap);
        let findings = [
            self.went_back(),
            self.steps(),
            self.wrong_time(state),
            self.wrong_rate(),
            state.and_then(|(writer, state)| {
                (state == Synchronisation::SourcesDisagree).then_some(TimeFinding::SourcesDisagree(writer))
            }),
            surest_leap.map(|(writer, leap)| TimeFinding::LeapSecond(writer, leap)),
        ];
        findings.into_iter().flatten().collect()
    }

    /// The last word on whether wall time has a source. A daemon's own output outranks the kernel's flag, which
    /// `timedatectl` prints, and which chronyd sets only with `rtcsync`.
    pub fn synchronisation(self) -> Option<(Writer, Synchronisation)> {
        let state = |entry: &Entry| match entry.statement {
            Statement::Source(state) => Some((entry.writer, state, entry.times)),
            _ => None,
        };
        let printed = || self.printed.iter().rev().filter_map(state);
        let mut of_daemon = printed().filter(|(writer, ..)| writer.daemon().is_some());
        let last = match (of_daemon.next(), of_daemon.next()) {
            // `chronyc tracking` names its reference first, and ends in "Normal" even if that is its own clock.
            (
                Some((Writer::Chronyc, Synchronisation::Synchronised, _)),
                Some(own @ (_, Synchronisation::FreeRunning, _)),
            ) => Some(own),
            (last, _) => last.or_else(|| printed().next()),
        };
        let mut unanswered = 0;
        let is_telling = |&(_, state, times): &(Writer, Synchronisation, u64)| {
            unanswered += times;
            state != Synchronisation::NoAnswer || unanswered >= MANY
        };
        let logged = || self.logged.iter().rev().filter_map(state).find(is_telling);
        last.or_else(logged).map(|(writer, state, _)| (writer, state))
    }

    pub fn offsets(self) -> impl DoubleEndedIterator<Item = (&'a Entry, Offset)> + Clone {
        self.all().filter_map(|entry| {
            let (nanos, error_ns, kind) = match entry.statement {
                Statement::Offset { nanos, error_ns } => (nanos, error_ns, OffsetKind::Measured),
                Statement::Spike { nanos } => (nanos, nanos.abs(), OffsetKind::Measured),
                Statement::Refused { nanos } => (nanos, 0.0, OffsetKind::Refused),
                _ => return None,
            };
            Some((
                entry,
                Offset { writer: entry.writer, nanos, error_ns, kind, later_ns: None, recurs: false },
            ))
        })
    }

    pub fn count(self, statement: &Statement) -> u64 {
        self.all().filter(|entry| entry.statement == *statement).map(|entry| entry.times).sum()
    }

    /// Whether an entry tells of no more than the correction with which every boot starts.
    fn is_first_correction(self, entry: &Entry) -> bool {
        let start = self
            .logged
            .iter()
            .find(|first| !matches!(first.statement, Statement::Routine | Statement::Guest(_)));
        let start =
            start.filter(|first| matches!(first.statement, Statement::Boot | Statement::DaemonStarted));
        let stamp = entry.prefix.stamp;
        let after_s = stamp.uptime_s.or_else(|| stamp.seconds_since(&start?.prefix.stamp));
        entry.times == 1
            && entry.statement.size() < USUAL_FIRST_CORRECTION_NS
            && after_s.is_some_and(|seconds| seconds.abs() < START_S)
    }

    fn went_back(self) -> Option<TimeFinding> {
        let seen = self.all().filter(|entry| matches!(entry.statement, Statement::WentBack { .. }));
        let largest_ns = seen.clone().map(|entry| entry.statement.size()).reduce(f64::max)?;
        Some(TimeFinding::WentBack { largest_ns, times: seen.map(|entry| entry.times).sum() })
    }

    fn steps(self) -> Option<TimeFinding> {
        let kind = |entry: &Entry| {
            let step = entry.statement.step()?;
            Some((entry.writer, std::mem::discriminant(&entry.statement), std::mem::discriminant(&step)))
        };
        let mut groups: Vec<Vec<&Entry>> = Vec::new();
        for entry in self.all().filter(|entry| kind(entry).is_some()) {
            match groups.iter_mut().find(|group| kind(group[0]) == kind(entry)) {
                Some(group) => group.push(entry),
                None => groups.push(vec![entry]),
            }
        }
        let mut steps: Vec<_> = groups.iter().filter_map(|group| self.steps_of(group)).collect();
        tiny_sort::stable::sort_by_key(&mut steps, |Steps { weight, largest, is_own, times, .. }| {
            let size = largest.nanos().map_or(0.0, f64::abs) as u64;
            std::cmp::Reverse((*weight, size, largest.is_back(), *is_own, *times))
        });
        (!steps.is_empty()).then_some(TimeFinding::Steps(steps))
    }

    /// `group` holds one writer's steps of one kind.
    fn steps_of(self, group: &[&Entry]) -> Option<Steps> {
        let (first, last) = (group.first()?, group.last()?);
        let largest = group
            .iter()
            .max_by(|a, b| a.statement.size().total_cmp(&b.statement.size()))?
            .statement
            .step()?;
        let unusual = group.iter().filter(|entry| !self.is_first_correction(entry));
        let is_jump = |step: Step| step.is_back() || step.nanos().is_some_and(|nanos| nanos > JUMP_NS);
        // Each waking sets the clock ahead.
        let unexplained = unusual
            .clone()
            .map(|entry| entry.times)
            .sum::<u64>()
            .saturating_sub(self.count(&Statement::Woke));
        // Others notice the steps that a daemon gives the size of, and its first setting of the clock.
        let is_told_of = |entry: &&Entry| match entry.statement {
            Statement::SetAtStart => entry.writer.daemon().is_some(),
            _ => entry.statement.step().and_then(Step::nanos).is_some(),
        };
        let weight = match largest {
            _ if unexplained >= MANY || unusual.filter_map(|entry| entry.statement.step()).any(is_jump) => {
                StepWeight::Fault
            }
            Step::Ahead if unexplained > 0 => StepWeight::Fault,
            Step::Unknown if unexplained > self.all().filter(is_told_of).count() as u64 => {
                StepWeight::Unknown
            }
            _ => StepWeight::Usual,
        };
        let times: u64 = group.iter().map(|entry| entry.times).sum();
        let span_s = last.prefix.stamp.seconds_since(&first.prefix.stamp).filter(|&seconds| seconds > 0.0);
        Some(Steps {
            writer: first.writer,
            is_own: matches!(first.statement, Statement::Stepped(_)),
            largest,
            times,
            every_s: span_s.map(|seconds| seconds / (times - 1) as f64),
            weight,
        })
    }

    fn wrong_time(self, state: Option<(Writer, Synchronisation)>) -> Option<TimeFinding> {
        // An offset from one of several sources that contradict each other proves nothing.
        if matches!(state, Some((_, Synchronisation::SourcesDisagree))) {
            return None;
        }
        let trouble = state.filter(|&(_, state)| state != Synchronisation::Synchronised);
        let steps: Vec<f64> = self.all().filter_map(|entry| entry.statement.step()?.nanos()).collect();
        // The step that corrected it is a finding of its own.
        let stands = |(entry, offset): &(&Entry, Offset)| {
            let corrects = |step: &f64| (step + offset.nanos).abs() <= CORRECTION_FIT * offset.nanos.abs();
            let is_settled = || self.is_first_correction(entry) || steps.iter().any(corrects);
            offset.nanos.abs() >= WRONG_TIME_NS && (entry.writer.is_command() || !is_settled())
        };
        let gravest =
            self.offsets().filter(stands).max_by(|a, b| a.1.proved_ns().total_cmp(&b.1.proved_ns()));
        let offset = gravest.map(|(entry, offset)| {
            let later = self.offsets().next_back().filter(|(last, _)| last.line != entry.line);
            let logged = self.offsets().filter(|found| !found.0.writer.is_command() && stands(found));
            let recurs = logged.map(|(entry, _)| entry.times).sum::<u64>() >= MANY;
            Offset { later_ns: later.map(|(_, later)| later.nanos), recurs, ..offset }
        });
        match offset {
            Some(offset) if offset.proved_ns() >= WRONG_TIME_NS => {
                Some(TimeFinding::WrongTime { offset: Some(offset), trouble })
            }
            _ if trouble.is_some() => Some(TimeFinding::WrongTime { offset: self.against_rtc(), trouble }),
            _ => offset.map(TimeFinding::NoisyOffset),
        }
    }

    fn against_rtc(self) -> Option<Offset> {
        let seconds = self.printed.windows(2).rev().find_map(|pair| {
            match (&pair[0].statement, &pair[1].statement) {
                (Statement::SystemTime(system), Statement::RtcTime(rtc)) => rtc.seconds_until(*system),
                _ => None,
            }
        })?;
        let from_zone = (seconds + ZONE_STEP_S / 2).rem_euclid(ZONE_STEP_S) - ZONE_STEP_S / 2;
        (from_zone.abs() >= RTC_APART_S || seconds.abs() >= LARGEST_ZONE_S + RTC_APART_S).then_some(Offset {
            writer: Writer::Timedatectl,
            nanos: seconds as f64 * 1e9,
            error_ns: 1e9,
            kind: OffsetKind::AgainstRtc,
            later_ns: None,
            recurs: false,
        })
    }

    /// A logged rate may be from an old drift file, so a printed one outranks it.
    fn wrong_rate(self) -> Option<TimeFinding> {
        let largest = |entries: &'a [Entry]| {
            let rates = entries.iter().filter_map(|entry| match entry.statement {
                Statement::Rate { ppm } => Some((entry.writer, ppm)),
                _ => None,
            });
            rates.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))
        };
        let (writer, ppm) = largest(self.printed).or_else(|| largest(self.logged))?;
        let limit_ppm =
            writer.daemon().map(|daemon| daemon.limit_ppm()).filter(|limit| ppm.abs() >= AT_LIMIT * limit);
        (limit_ppm.is_some() || ppm.abs() > WRONG_RATE_PPM).then_some(TimeFinding::WrongRate {
            writer,
            ppm,
            limit_ppm,
        })
    }
}
