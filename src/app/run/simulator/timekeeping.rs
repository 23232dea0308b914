//! How a simulated kernel counts time, and so which of the counters' faults the system clocks share.
//!
//! On a clocksource that is the counter, CPU 0 keeps the kernel's time and notes its counter at each tick. Every CPU
//! adds what its own counter has gained since. On x86 a counter that is behind the note adds nothing, and the kernel's
//! time never goes back. Any other clocksource keeps true time.

use std::ops::Range;

use crate::app::run::fault::{Fault, FaultKind};
use crate::counter::clocksource::Clocksource;
use crate::counter::probe::injector::KERNEL_TICK;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MICROSECOND, Nanos};

/// The clocks are not continuous across a change of clocksource. This much was seen in a guest.
const JUMP_AT_A_SWITCH: Nanos = 184 * MICROSECOND;
/// More than one step of any counter, so that a fault has surely begun, or surely has not.
const MARGIN: Nanos = 60 * MICROSECOND;

pub trait Counters {
    /// How far ahead of true time a CPU's counter is, apart from any glitch.
    fn error(&self, cpu_index: usize, time: Nanos) -> Nanos;

    /// Whether that is zero at all times.
    fn is_sound(&self, cpu_index: usize) -> bool;
}

/// The time from the start, a resume or a change of clocksource until the next.
#[derive(Clone, Copy, Debug)]
struct Period {
    from: Nanos,
    follows_counter: bool,
    clamps: bool,
    /// What the kernel's time is ahead by, beyond the error of any counter that it follows.
    offset: Nanos,
}

#[derive(Clone, Debug, Default)]
pub struct Timekeeping {
    periods: Vec<Period>,
    /// The last moments before CPU 0's counter changes its course.
    last_notes: Vec<Nanos>,
    /// In order, and apart from each other.
    freezes: Vec<Range<Nanos>>,
    /// From when, how many ppm, and whether MONOTONIC_RAW runs that much fast too.
    rate_errors: Vec<(Nanos, f64, bool)>,
}

impl Timekeeping {
    /// `faults` are in the order of their times. `changes` are the times of the faults of CPU 0's counter.
    pub fn new(
        clocksource: &Clocksource,
        start: Nanos,
        faults: &[Fault],
        changes: impl Iterator<Item = Nanos>,
        counters: &impl Counters,
    ) -> Self {
        let mut kept = Self { last_notes: changes.map(|at| at - MARGIN).collect(), ..Self::default() };
        let mut clocksource = clocksource;
        kept.begin_period(start, clocksource, 0, counters);
        for fault in faults {
            let at = fault.at;
            match &fault.kind {
                FaultKind::Clocksource(other) if other != clocksource => {
                    clocksource = other;
                    kept.begin_period(at, clocksource, JUMP_AT_A_SWITCH, counters);
                }
                FaultKind::Suspend(_) => kept.begin_period(at, clocksource, 0, counters),
                &FaultKind::ClockFreeze(length) => match kept.freezes.last_mut() {
                    Some(last) if last.end >= at => last.end = last.end.max(at + length),
                    _ => kept.freezes.push(at..at + length),
                },
                &FaultKind::Miscalibrated { ppm } => kept.rate_errors.push((at, ppm, true)),
                &FaultKind::Slew { ppm } => kept.rate_errors.push((at, ppm, false)),
                _ => {}
            }
        }
        kept
    }

    /// The kernel goes on from the time that it had, whatever CPU 0's counter now shows.
    fn begin_period(
        &mut self,
        from: Nanos,
        clocksource: &Clocksource,
        jump: Nanos,
        counters: &impl Counters,
    ) {
        let before = from - MARGIN;
        let ahead = self.periods.last().map_or(0, |last| match before.checked_sub(last.from) {
            Some(0..) => {
                let (cpu_index, moment) = self.moment_shown(counters, 0, before);
                self.kernel_time(counters, cpu_index, moment) - before
            }
            _ => self.kernel_time(counters, 0, last.from + MARGIN) - last.from - MARGIN,
        });
        let follows_counter = clocksource.is_counter();
        let own_error = if follows_counter { counters.error(0, from + MARGIN) } else { 0 };
        let clamps = matches!(clocksource, Clocksource::Tsc | Clocksource::TscEarly);
        // Within the margins the counter may have run at any rate, and that must not make the time go back.
        let pause = if self.periods.is_empty() { 0 } else { 4 * MARGIN };
        self.periods.push(Period {
            from,
            follows_counter,
            clamps,
            offset: ahead + jump.max(pause) - own_error,
        });
    }

    fn period(&self, time: Nanos) -> Period {
        self.periods[self.periods.partition_point(|period| period.from <= time).saturating_sub(1)]
    }

    /// What a CPU works out from the clocksource, before any clamp, freeze or error of rate.
    fn kernel_time(&self, counters: &impl Counters, cpu_index: usize, time: Nanos) -> Nanos {
        let period = self.period(time);
        let error = if period.follows_counter && !counters.is_sound(cpu_index) {
            counters.error(cpu_index, time)
        } else {
            0
        };
        time.saturating_add(period.offset).saturating_add(error)
    }

    /// The CPU and the moment whose time a CPU is shown: its own and the present, unless it is clamped.
    fn moment_shown(&self, counters: &impl Counters, cpu_index: usize, time: Nanos) -> (usize, Nanos) {
        let period = self.period(time);
        if !period.clamps || (counters.is_sound(0) && counters.is_sound(cpu_index)) {
            return (cpu_index, time);
        }
        let notes = &self.last_notes[..self.last_notes.partition_point(|&note| note + MARGIN <= time)];
        let notes = notes
            .iter()
            .copied()
            .chain([time - time % KERNEL_TICK])
            .filter(|&note| note >= period.from + MARGIN);
        let moments = notes
            .map(|note| (0, note))
            .chain([(0, period.from + MARGIN)].into_iter().filter(|first| first.1 <= time));
        let latest =
            moments.chain([(cpu_index, time)]).max_by_key(|&(cpu, at)| self.kernel_time(counters, cpu, at));
        latest.unwrap_or((cpu_index, time))
    }

    /// Whether MONOTONIC_RAW stands still on a CPU.
    pub fn stands_still(&self, counters: &impl Counters, cpu_index: usize, time: Nanos) -> bool {
        self.freezes.iter().any(|freeze| freeze.contains(&time))
            || self.moment_shown(counters, cpu_index, time) != (cpu_index, time)
    }

    /// The nanoseconds that a clock has counted since the start of the run, as a CPU reads it.
    pub fn counted(
        &self,
        counters: &impl Counters,
        cpu_index: usize,
        clock: SystemClock,
        time: Nanos,
    ) -> Nanos {
        let (cpu_index, time) = self.moment_shown(counters, cpu_index, time);
        let freezes =
            if matches!(clock, SystemClock::Realtime | SystemClock::Tai) { &[][..] } else { &self.freezes };
        let running = |time: Nanos| {
            let since = |freeze: &Range<Nanos>| {
                self.kernel_time(counters, cpu_index, time.min(freeze.end))
                    - self.kernel_time(counters, cpu_index, freeze.start)
            };
            self.kernel_time(counters, cpu_index, time)
                - freezes.iter().filter(|freeze| freeze.start < time).map(since).sum::<Nanos>()
        };
        let now = running(time);
        let applies = |&&(from, _, is_raw_too): &&(Nanos, f64, bool)| {
            from <= time && (is_raw_too || clock != SystemClock::MonotonicRaw)
        };
        let errors = self.rate_errors.iter().filter(applies);
        now + errors.map(|&(from, ppm, _)| (now - running(from)) as f64 * ppm / 1e6).sum::<f64>() as Nanos
    }
}
