//! Watching a short routine from inside: timing it, stepping through it and sampling it.
//!
//! None of this needs performance counters or any permission. Each job runs in a [`Child`] of its own.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(not(target_arch = "x86_64"), path = "other.rs")]
pub mod arch;
pub mod child;
pub mod signals;

use std::hint::black_box;
use std::io;
use std::sync::atomic::Ordering::Relaxed;

pub use self::child::Child;
pub use arch::{add_chain, branch_reference, multiply_chain};

use self::child::{Log, now};
use crate::counter::cpu_set::CpuId;
use crate::counter::sys::counter;
use crate::counter::units::{self, MICROSECOND, MILLISECOND, Nanos, SECOND};

/// Core cycles in each run of the reference loop: about as long as a batch.
pub const REFERENCE_CYCLES: u64 = 64 * 4096;
/// Short enough that most batches meet no interrupt.
const BATCH_TIME: Nanos = 100 * MICROSECOND;
/// What a job may overrun on a starved machine.
const LONGEST_OVERRUN: Nanos = 20 * SECOND;

/// Calls in a batch at most, for a clock that stands still while the batch is sized.
const LARGEST_BATCH: u64 = 1 << 20;
/// A batch size is tried this often, since an interrupt can make one try look long enough.
const SIZING_TRIES: usize = 3;

/// Batches of the routine, taking turns with a known number of core cycles.
pub struct Timing {
    pub counter_hz: f64,
    pub calls_per_batch: u64,
    pub batch_ticks: Vec<i64>,
    /// Ticks for [`REFERENCE_CYCLES`] after each batch. Empty where there is no reference loop.
    pub reference_ticks: Vec<i64>,
}

/// One instruction about to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SingleStep {
    pub address: u64,
    pub stack: u64,
}

/// The same machine code serves every job. Its limit is read anew each time round, so it is never unrolled.
#[inline(never)]
fn measuring_loop(routine: impl Fn() -> u64, log: &Log) {
    let mut calls = 0;
    while calls < log.repeats.load(Relaxed) {
        black_box(routine());
        calls += 1;
    }
}

/// A routine that takes no lock and does not allocate, and the CPU to watch it on.
pub struct Routine<'a> {
    looped: Box<dyn Fn(&Log) + 'a>,
    cpu: CpuId,
}

impl<'a> Routine<'a> {
    pub fn new(routine: impl Fn() -> u64 + Copy + 'a, cpu: CpuId) -> Self {
        // The first call may bind a symbol, under a lock that a child must not need.
        black_box(routine());
        Self { looped: Box::new(move |log| measuring_loop(routine, log)), cpu }
    }

    fn repeat(&self, log: &Log, calls: u64) {
        log.repeats.store(calls, Relaxed);
        (self.looped)(log);
    }

    pub fn time(&self, duration: Nanos) -> io::Result<Timing> {
        let work = |log: &Log| {
            let batch_time = |calls| {
                let start = now();
                self.repeat(log, calls);
                now() - start
            };
            let mut calls = 1;
            while calls < LARGEST_BATCH && (0..SIZING_TRIES).any(|_| batch_time(calls) < BATCH_TIME) {
                calls *= 2;
            }
            let (start, start_ticks) = (now(), counter::read_ordered());
            loop {
                let before = counter::read_ordered();
                self.repeat(log, calls);
                let between = counter::read_ordered();
                arch::cycle_reference().inspect(|spend| spend(REFERENCE_CYCLES));
                let after = counter::read_ordered();
                log.push(&[between.wrapping_sub(before), after.wrapping_sub(between)]);
                if now() - start >= duration {
                    break;
                }
            }
            log.push(&[(now() - start) as u64, counter::read_ordered().wrapping_sub(start_ticks), calls]);
        };
        let words = Child::start(self.cpu, duration + LONGEST_OVERRUN, work)?.finish()?;
        let Some((pairs, &[nanos, ticks, calls_per_batch])) = words.split_last_chunk() else {
            return Err(io::Error::other("the measuring process reported nothing"));
        };
        let column = |first| pairs.iter().skip(first).step_by(2).map(|&ticks| ticks as i64).collect();
        Ok(Timing {
            counter_hz: ticks as i64 as f64 / nanos as f64 * SECOND as f64,
            calls_per_batch,
            batch_ticks: column(0),
            reference_ticks: arch::cycle_reference().map_or_else(Vec::new, |_| column(1)),
        })
    }

    /// Every instruction of `calls` calls, with the way into the loop and out.
    pub fn step(&self, calls: u64) -> io::Result<Vec<SingleStep>> {
        let stepped = arch::stepping().ok_or_else(|| io::Error::other("it is built for x86-64 only"))?;
        let work = |log| stepped(log, &|| self.repeat(log, calls));
        let words = Child::start(self.cpu, LONGEST_OVERRUN, work)?.finish()?;
        if words.len() == child::LOG_WORDS {
            return Err(io::Error::other("the routine took too many steps"));
        }
        Ok(words.as_chunks().0.iter().map(|&[address, stack]| SingleStep { address, stack }).collect())
    }

    /// Where the routine was at random moments.
    pub fn sample(&self, duration: Nanos) -> io::Result<Vec<u64>> {
        let work = |log: &'static Log| {
            log.repeats.store(u64::MAX, Relaxed);
            signals::start_sampling(log, duration);
            (self.looped)(log);
        };
        Child::start(self.cpu, duration + LONGEST_OVERRUN, work)?.finish()
    }

    /// A process that makes `calls` calls once it is released, so that events can be attached to it first.
    pub fn held(&self, calls: u64) -> io::Result<Child> {
        Child::start(self.cpu, LONGEST_OVERRUN, |log| {
            let deadline = now() + LONGEST_OVERRUN;
            while !log.released.load(Relaxed) && now() < deadline {
                std::thread::sleep(units::duration(MILLISECOND));
            }
            self.repeat(log, calls);
        })
    }
}

impl Child {
    /// Starts the calls of [`Routine::held`].
    pub fn release(&self) {
        self.log().released.store(true, Relaxed);
    }
}
