//! What was seen of a program's threads in one round.

use std::collections::BTreeMap;

use crate::app::base::time_reader::TimeReader;
use crate::counter::units::Nanos;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ClockRead {
    Known(TimeReader),
    /// A clock that `cost` does not list, such as a network card's, by its id.
    Other(i32),
    /// Without breakpoints, a sample in the vDSO does not tell which.
    Unknown,
}

/// A clock, and the function that reads it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub clock: ClockRead,
    pub caller: String,
}

#[derive(Clone, Debug, Default)]
pub struct Round {
    pub length: Nanos,
    /// The time since the last round, in which nothing was watched.
    pub pause: Nanos,
    /// What all threads used, watched or not.
    pub cpu_time: Nanos,
    pub threads: usize,
    pub slices: Vec<Slice>,
}

/// One thread during one round. Times count from when it was attached to.
#[derive(Clone, Debug, Default)]
pub struct Slice {
    /// The threads that it stands for, where only some were watched.
    pub weight: f64,
    /// Until the round or the thread ended.
    pub length: Nanos,
    pub cpu_time: Nanos,
    pub time_in_run_queue: Nanos,
    pub context_switches: u64,
    /// When each breakpoint was hit, up to the first that used up its allowance. `None` without breakpoints.
    pub hits: Option<Vec<Nanos>>,
    /// The time of the very last hit, if an allowance was used up. From then on the thread ran undisturbed.
    pub disarmed_at: Option<Nanos>,
    /// All hits, including any after the last of `hits`.
    pub hits_paid_for: u64,
    /// The reads among `hits`, or without breakpoints among the samples.
    pub reads: BTreeMap<Site, u64>,
    /// The CPU time between two samples.
    pub period: Nanos,
    /// Samples fall only in user space.
    pub samples: u64,
    /// Those in the vDSO or its wrappers while no breakpoint was armed.
    pub samples_in_reads: u64,
    /// Those at an instruction that reads the counter.
    pub raw_samples: BTreeMap<Site, u64>,
}

/// What being watched costs a thread, in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Overhead {
    pub hit: f64,
}

impl Overhead {
    /// For where no hit can be timed. It is what one costs in a KVM guest.
    pub const ASSUMED: Self = Self { hit: 5_000.0 };

    /// An interrupt and a new deadline for the timer. This factor and the next are as measured in a KVM guest.
    pub fn sample(self) -> f64 {
        1.5 * self.hit
    }

    /// The debug registers and the timer are set whenever the thread gets or leaves a CPU.
    pub fn context_switch(self) -> f64 {
        2.0 * self.hit
    }

    /// For the one thread, whatever it stands for.
    pub fn of(self, slice: &Slice) -> f64 {
        slice.hits_paid_for as f64 * self.hit
            + (slice.cpu_time / slice.period.max(1)) as f64 * self.sample()
            + slice.context_switches as f64 * self.context_switch()
    }
}
