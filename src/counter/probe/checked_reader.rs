use super::injector::FaultInjector;
use crate::counter::observation::OrderStats;
use crate::counter::sys::{clocks, counter};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{Nanos, Ticks};

/// Checks each of one CPU's fenced reads against the one before.
pub struct CheckedReader<'a> {
    pub injector: &'a mut FaultInjector,
    pub reads: OrderStats,
    last: Option<Ticks>,
}

impl<'a> CheckedReader<'a> {
    pub fn new(injector: &'a mut FaultInjector) -> Self {
        Self { injector, reads: OrderStats::default(), last: None }
    }

    #[inline(always)]
    pub fn read(&mut self) -> Ticks {
        let ticks = self.injector.apply(counter::read_ordered());
        self.note(ticks)
    }

    #[inline(always)]
    pub fn read_clock(&self, clock: SystemClock) -> Nanos {
        self.injector.apply_to_clock(clock, clocks::now(clock))
    }

    #[inline(always)]
    pub fn note(&mut self, ticks: Ticks) -> Ticks {
        if let Some(last) = self.last.replace(ticks) {
            self.reads.note(last, ticks);
        }
        ticks
    }
}

/// Spends about `turns` cycles without touching shared memory.
#[inline(always)]
pub fn spin(turns: u32) {
    for turn in 0..turns {
        std::hint::black_box(turn);
    }
}
