//! How late one CPU's sleeps ended.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::app::base::vetting::{clean, is_time};
use crate::counter::cpu_set::CpuId;
use crate::counter::units::{MILLISECOND, Nanos};

/// A common way to sleep.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum SleepCall {
    /// A plain relative sleep, with the thread's own timer slack.
    Nanosleep,
    /// The same with a slack of 1 ns.
    NanosleepNoSlack,
    /// `clock_nanosleep` until a deadline.
    Absolute,
    /// The timed wait of a condition variable.
    Futex,
    Timerfd,
    Poll,
    EpollWait,
}

impl SleepCall {
    /// What a program must ask for, to sleep for at least `wanted`.
    pub fn rounded_up(self, wanted: Nanos) -> Nanos {
        match self {
            Self::Poll | Self::EpollWait => wanted + (-wanted).rem_euclid(MILLISECOND),
            _ => wanted,
        }
    }

    /// By how much the kernel may delay a sleep of this length, in a thread with the slack `own`.
    pub fn slack(self, own: Nanos, length: Nanos) -> Nanos {
        match self {
            Self::NanosleepNoSlack | Self::Timerfd => 0,
            // A thread with no slack is a real-time one, and gets none here either.
            Self::Poll | Self::EpollWait if own > 0 => own.max(length / 1_000),
            _ => own,
        }
    }
}

/// One CPU slept again and again for a while. Times are by the kernel's MONOTONIC.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TimerWindow {
    pub cpu: CpuId,
    /// The kernel's name for the CPU's clock-event device.
    pub device: Option<String>,
    /// The step in which the kernel says that timers fire.
    pub resolution: Option<Nanos>,
    /// The thread's own timer slack.
    pub slack: Option<Nanos>,
    /// The length of sleep that was wanted.
    pub interval: Nanos,
    pub late: BTreeMap<SleepCall, Lateness>,
    /// Whether the kernel tells how long a thread waited in the run queue.
    pub knows_run_queue: bool,
    /// Sleeps that could not be timed, because the clock stood still or stepped.
    pub untimed: u64,
    /// The kernel is asked only about long windows.
    pub steal: Option<Nanos>,
    /// Each of these ends the window.
    pub trouble: Option<TimerTrouble>,
    /// The vDSO was ahead of the system call by at least this in every round, or behind if it is negative.
    pub vdso_ahead: Option<Nanos>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TimerTrouble {
    /// Several sleeps in a row ended too soon, each by at least this.
    Early { by: Nanos },
    /// Several sleeps in a row had to be ended by another thread, the first when it was overdue by this.
    Silent { overdue: Nanos },
}

impl TimerWindow {
    /// Makes its text harmless, and says whether a probe could have seen it.
    pub fn vet(&mut self) -> bool {
        self.device.iter_mut().for_each(clean);
        let trouble = self
            .trouble
            .map(|(TimerTrouble::Early { by: time } | TimerTrouble::Silent { overdue: time })| time);
        let times = [self.resolution, self.slack, Some(self.interval), self.steal, trouble];
        times.into_iter().flatten().all(is_time) && self.late.values().all(Lateness::is_possible)
    }
}

/// Sums over some sleeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sleeps {
    pub count: u64,
    pub late: Nanos,
    /// The part of `late` that was spent in the run queue.
    pub queued: Nanos,
}

impl Sleeps {
    pub fn and(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_add(other.count),
            late: self.late.saturating_add(other.late),
            queued: self.queued.saturating_add(other.queued),
        }
    }

    pub fn mean_late(self) -> Nanos {
        (self.late as f64 / self.count.max(1) as f64) as Nanos
    }

    pub fn mean_queued(self) -> Nanos {
        (self.queued as f64 / self.count.max(1) as f64) as Nanos
    }
}

/// Sleeps by how late they ended, in bins that are 12% wide and have an edge at every power of ten.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lateness {
    bins: BTreeMap<u8, Sleeps>,
    pub most: Nanos,
}

impl Lateness {
    const BINS_PER_DECADE: f64 = 20.0;

    pub fn add(&mut self, late: Nanos, queued: Nanos) {
        let bin = self.bins.entry(((late as f64).log10() * Self::BINS_PER_DECADE) as u8).or_default();
        *bin = bin.and(Sleeps { count: 1, late, queued: queued.clamp(0, late) });
        self.most = self.most.max(late);
    }

    pub fn absorb(&mut self, other: &Self) {
        for (&bin, &sleeps) in &other.bins {
            let bin = self.bins.entry(bin).or_default();
            *bin = bin.and(sleeps);
        }
        self.most = self.most.max(other.most);
    }

    pub fn all(&self) -> Sleeps {
        self.beyond(0.0).fold(Sleeps::default(), Sleeps::and)
    }

    /// The bin that holds a quantile, and those above it.
    pub fn beyond(&self, quantile: f64) -> impl Iterator<Item = Sleeps> {
        let count: f64 = self.bins.values().map(|sleeps| sleeps.count as f64).sum();
        let mut passed = 0.0;
        self.bins.values().copied().skip_while(move |sleeps| {
            passed += sleeps.count as f64;
            passed < quantile * count
        })
    }

    /// The bin that holds a quantile.
    pub fn at(&self, quantile: f64) -> Sleeps {
        self.beyond(quantile).next().unwrap_or_default()
    }

    /// Each bin's edges in nanoseconds, and its count.
    pub fn bins(&self) -> impl Iterator<Item = (std::ops::Range<f64>, u64)> {
        let edge = |bin: f64| 10_f64.powf(bin / Self::BINS_PER_DECADE);
        self.bins
            .iter()
            .map(move |(&bin, sleeps)| (edge(bin.into())..edge(f64::from(bin) + 1.0), sleeps.count))
    }

    fn is_possible(&self) -> bool {
        let is_possible = |sleeps: &Sleeps| {
            sleeps.count > 0 && is_time(sleeps.late) && (0..=sleeps.late).contains(&sleeps.queued)
        };
        is_time(self.most) && !self.bins.is_empty() && self.bins.values().all(is_possible)
    }
}
