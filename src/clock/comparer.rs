//! The comparisons of the counter with the system clocks, and what is kept from one to the next.
//!
//! Nothing here allocates or makes a system call, because it runs inside a read of the time.

use super::bracket::CpuBracket;
use super::calibration::Calibration;
use super::choice::Reason;
use super::hardware::Hardware;
use super::incident::{Incident, IncidentKind};
use super::slew::Chord;
use super::timeline::{Projection, WINDOW};
use super::tracker::{Agreement, Precision, Tracker, WIDEST_BRACKET};
use crate::counter::cpu_set::CpuSet;
use crate::counter::sys::cpu_reading::UNKNOWN_CPU;
use crate::counter::system_clock::SystemClock::{self, Monotonic, MonotonicRaw};
use crate::counter::units::{MICROSECOND, MILLISECOND, Nanos, SECOND};

/// The system clock is fast if it moves on within this time of a read. That takes the vDSO, and a fine clocksource.
const FAST_STEP: Nanos = 150;
/// Enough reads for a counter of 20 MHz to move, and for two of them to escape cold caches and an interrupt.
const STEP_READS: usize = 12;
/// Without a check of all CPUs, only a bracket as narrow as this shows that a CPU's counter agrees with the others'.
pub const NARROW_BRACKET: Nanos = 250;
const BRACKET_TRIES: usize = 3;
/// The first rate comes from two brackets that are this far apart: too close for a suspend or a fault to be likely.
const FIRST_BASELINE: std::ops::Range<Nanos> = 200 * MICROSECOND..50 * MILLISECOND;
/// The kernel can change its clocksource, so a system clock that was too slow is tried again, ever more seldom.
const LONGEST_PAUSE: Nanos = SECOND;

/// What a check of all CPUs has established, or the user has taken on trust.
#[derive(Debug)]
pub struct Trust {
    pub reason: Reason,
    /// `None` stands for all.
    pub cpus: Option<CpuSet>,
    pub precision: Precision,
}

impl Trust {
    /// How wide `bracket` may be to vouch for the counter of its CPU. Below zero if no bracket can.
    pub fn widest_bracket(trust: Option<&Self>, bracket: &CpuBracket) -> Nanos {
        let is_trusted = |cpu, trust: &Self| {
            cpu == UNKNOWN_CPU || trust.cpus.as_ref().is_none_or(|cpus| cpus.contains(cpu))
        };
        match bracket.cpu {
            Some(cpu) if trust.is_some_and(|trust| is_trusted(cpu, trust)) => WIDEST_BRACKET,
            None | Some(UNKNOWN_CPU) => -1,
            Some(_) => NARROW_BRACKET,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Outcome {
    /// With the bracket of `CLOCK_MONOTONIC_RAW` that showed it.
    Agrees(CpuBracket),
    /// It takes a further comparison.
    Undecided,
    Disagrees,
    /// The counter must never be used again.
    Unfit(IncidentKind),
    /// The system clock is too slow to check the counter by, or the machine does not tell which CPU's counter it is.
    NotComparable,
}

#[derive(Debug)]
pub struct Comparer {
    /// Until there is a tracker.
    first_bracket: Option<CpuBracket>,
    tracker: Option<Tracker>,
    chord: Option<Chord>,
    pub is_system_clock_slow: bool,
    /// How long readers should leave the counter alone.
    pub pause: Nanos,
    /// That of the bracket behind the latest projection.
    bracket_width: Nanos,
}

impl Comparer {
    pub const fn new() -> Self {
        Self {
            first_bracket: None,
            tracker: None,
            chord: None,
            is_system_clock_slow: true,
            pause: 0,
            bracket_width: 0,
        }
    }

    /// Incidents that were seen before are kept.
    pub fn start_from(&mut self, calibration: Calibration, trust: &Trust, hardware: impl Hardware) {
        hardware.prepare();
        let mut tracker = Tracker::new(calibration, trust.precision, hardware);
        if let Some(former) = self.tracker.take() {
            tracker.diagnosis = former.diagnosis;
        }
        (self.tracker, self.is_system_clock_slow, self.pause) = (Some(tracker), !is_fast(hardware), 0);
    }

    /// Judges the counter by `CLOCK_MONOTONIC_RAW`. With `refines_now`, its rate is measured again even if not yet due.
    pub fn compare(&mut self, trust: Option<&Trust>, refines_now: bool, hardware: impl Hardware) -> Outcome {
        // Where the system clock does not read the counter, a read of it may be forbidden, so it is not touched.
        if trust.is_none() && self.is_system_clock_slow {
            if !cfg!(has_counter) || !is_fast(hardware) {
                self.pause_longer();
                return Outcome::NotComparable;
            }
            self.is_system_clock_slow = false;
            hardware.prepare();
        }
        let bracket = self.narrowest(MonotonicRaw, hardware);
        if trust.is_none() && bracket.cpu == Some(UNKNOWN_CPU) {
            self.pause_longer();
            return Outcome::NotComparable;
        }
        let Some(tracker) = &mut self.tracker else { return self.start_unaided(bracket, hardware) };
        self.is_system_clock_slow = tracker.width_of(&bracket) > NARROW_BRACKET;
        match tracker.compare(&bracket, refines_now, hardware) {
            Agreement::Agrees => Outcome::Agrees(bracket),
            Agreement::Inconclusive => Outcome::Undecided,
            Agreement::Disagrees => {
                (self.chord, self.pause) = (None, WINDOW);
                Outcome::Disagrees
            }
            Agreement::Unfit(cause) => Outcome::Unfit(cause),
        }
    }

    #[cold]
    fn start_unaided(&mut self, bracket: CpuBracket, hardware: impl Hardware) -> Outcome {
        let baseline = self.first_bracket.map_or(Nanos::MAX, |first| bracket.system - first.system);
        if (0..FIRST_BASELINE.start).contains(&baseline) {
            return Outcome::Undecided;
        }
        if let Some(first) = self.first_bracket.replace(bracket)
            && FIRST_BASELINE.contains(&baseline)
        {
            self.tracker = Tracker::between(&first, &bracket, hardware);
        }
        if self.tracker.is_some() { Outcome::Agrees(bracket) } else { Outcome::Undecided }
    }

    /// Fits the counter, which `raw` has just shown to be sound, to `CLOCK_MONOTONIC`.
    pub fn project(
        &mut self,
        raw: &CpuBracket,
        trust: Option<&Trust>,
        hardware: impl Hardware,
    ) -> Option<Projection> {
        let bracket = self.narrowest(Monotonic, hardware);
        let tracker = self.tracker.as_ref()?;
        let (width, raw_slope, resolution) =
            (tracker.width_of(&bracket), tracker.tick_length(), tracker.resolution());
        self.is_system_clock_slow = width > NARROW_BRACKET;
        if width > Trust::widest_bracket(trust, &bracket) {
            self.pause_longer();
            return None;
        }
        (self.pause, self.bracket_width) = (0, width);
        let Some(chord) = &mut self.chord else {
            self.chord = Some(Chord::starting_at(bracket));
            return None;
        };
        Some(chord.extend(bracket, resolution)?.with_raw(raw, raw_slope))
    }

    /// A slow system clock gains little from warm caches, and each read of it is dear.
    fn narrowest(&self, clock: SystemClock, hardware: impl Hardware) -> CpuBracket {
        let tries = if self.is_system_clock_slow { BRACKET_TRIES - 1 } else { BRACKET_TRIES };
        let first = hardware.bracket(clock);
        (1..tries)
            .fold(first, |best, _| std::cmp::min_by_key(best, hardware.bracket(clock), CpuBracket::width))
    }

    fn pause_longer(&mut self) {
        self.pause = (2 * self.pause).clamp(WINDOW, LONGEST_PAUSE);
    }

    pub fn calibration(&self) -> Option<Calibration> {
        self.tracker.as_ref().map(|tracker| tracker.calibration)
    }

    /// What the comparisons cannot resolve.
    pub fn resolution(&self) -> Nanos {
        self.bracket_width + self.tracker.as_ref().map_or(0, |tracker| tracker.resolution().ceil() as Nanos)
    }

    pub fn incidents(&mut self, hardware: impl Hardware) -> Option<(u64, Vec<Incident>)> {
        let diagnosis = &mut self.tracker.as_mut()?.diagnosis;
        // A counter that paused for the suspend, as the system clock does, has shown no mismatch.
        diagnosis.note_suspend(hardware.system(Monotonic), hardware);
        Some((diagnosis.incident_count(), diagnosis.incidents()))
    }
}

/// Tells without the counter's help.
fn is_fast(hardware: impl Hardware) -> bool {
    let mut latest = hardware.system(Monotonic);
    (1..STEP_READS).any(|_| {
        let former = std::mem::replace(&mut latest, hardware.system(Monotonic));
        (1..=FAST_STEP).contains(&(latest - former))
    })
}
