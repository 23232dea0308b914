//! A mystery's machine, and the fault that its seed draws.

use crate::app::Screen;
use crate::app::base::show;
use crate::app::run::simulator::scenario::Scenario;
use crate::app::true_time::observation::WitnessKind;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::units::{MICROSECOND, MILLISECOND, Nanos, SECOND};

/// A fault is on one or two of them, so that the others are a clear majority.
pub const CPUS: CpuId = 6;
/// A jump or a step comes well within this time.
pub const WATCHED: Nanos = 20 * SECOND;

/// Each is taught by the course.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    None,
    Shift,
    Drift,
    Jump,
    Stall,
    Rate,
    Step,
}

impl Kind {
    pub const ALL: [Self; 7] =
        [Self::None, Self::Shift, Self::Drift, Self::Jump, Self::Stall, Self::Rate, Self::Step];

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Shift => "shift",
            Self::Drift => "drift",
            Self::Jump => "jump",
            Self::Stall => "stall",
            Self::Rate => "rate",
            Self::Step => "step",
        }
    }

    /// If not, it is the whole machine's.
    pub fn has_cpus(self) -> bool {
        matches!(self, Self::Shift | Self::Drift | Self::Jump | Self::Stall)
    }

    /// Whether its size is in ppm, and not in nanoseconds.
    pub fn is_rate(self) -> bool {
        matches!(self, Self::Drift | Self::Rate)
    }

    pub fn size_in_words(self, size: f64) -> String {
        if self.is_rate() { show::rate(size) } else { show::time(size) }
    }

    /// The screen that shows it best.
    pub fn screen(self) -> Screen {
        match self {
            Self::None | Self::Shift | Self::Drift | Self::Jump => Screen::Shift,
            Self::Stall => Screen::Stalls,
            Self::Rate => Screen::Calibration,
            Self::Step => Screen::Watch,
        }
    }
}

/// What is wrong with a machine, in truth or by the learner's word.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnosis {
    pub kind: Kind,
    /// Empty unless the kind has CPUs.
    pub cpus: CpuSet,
    /// Above zero for ahead or fast.
    pub size: f64,
}

impl Diagnosis {
    pub fn of(kind: Kind) -> Self {
        Self { kind, cpus: CpuSet::default(), size: 0.0 }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub seed: u64,
    pub truth: Diagnosis,
    /// When a jump or a step comes.
    pub at: Nanos,
    hz: u64,
}

impl Case {
    /// A class shares a seed, and lab plans name seeds, so a seed must keep its machine.
    pub fn drawn(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut one_of = |count: usize| random.u32(..count as u32) as usize;
        let kind = Kind::ALL[one_of(Kind::ALL.len())];
        // CPU 0 stays sound, since the screens measure the others against it.
        let cpus = (0..=one_of(2)).map(|_| 1 + one_of(CPUS as usize - 1) as CpuId).collect();
        let units: &[f64] = match kind {
            Kind::None => &[0.0],
            Kind::Shift | Kind::Jump => &[25.0, 100.0, MICROSECOND as f64],
            Kind::Drift => &[0.1, 1.0],
            Kind::Stall => &[MILLISECOND as f64 / 10.0, MILLISECOND as f64],
            Kind::Rate => &[100.0],
            Kind::Step => &[10.0 * MILLISECOND as f64],
        };
        let size = units[one_of(units.len())] * [12.0, 16.0, 20.0, 28.0, 36.0, 48.0, 60.0, 80.0][one_of(8)];
        let sign = if one_of(2) == 0 || kind == Kind::Stall { 1.0 } else { -1.0 };
        Self {
            seed,
            truth: Diagnosis {
                kind,
                cpus: if kind.has_cpus() { cpus } else { CpuSet::default() },
                size: sign * size,
            },
            at: (6 + one_of(9) as Nanos) * SECOND,
            hz: 2_000_000_000 + 100_000_000 * one_of(15) as u64,
        }
    }

    pub fn title(&self) -> String {
        format!("Mystery {}", self.seed)
    }

    /// Every machine has the same CPUs and witnesses, so that only its evidence tells.
    pub fn scenario(&self) -> Scenario {
        let (Diagnosis { kind, cpus, size }, at) = (&self.truth, self.at);
        let fault = match kind {
            Kind::None => None,
            Kind::Shift => Some(format!("{cpus}:offset={size}ns")),
            Kind::Drift => Some(format!("{cpus}:drift={size:.1}ppm")),
            Kind::Jump => Some(format!("{cpus}:offset={size}ns@{}s", at / SECOND)),
            Kind::Stall => Some(format!("{cpus}:stall={size}ns/3s@2s")),
            Kind::Rate => Some(format!("all:miscalibrated={size}ppm")),
            Kind::Step => Some(format!("all:wall-step={size}ns@{}s", at / SECOND)),
        };
        Scenario {
            seed: self.seed,
            witnesses: vec![WitnessKind::Ntp.into(), WitnessKind::Rtc.into()],
            faults: fault.into_iter().map(Into::into).collect(),
            ..Scenario::healthy(&self.title(), (0..CPUS).collect(), self.hz)
        }
    }
}
