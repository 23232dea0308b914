//! Sets a clock up: checks the CPUs, calibrates, and chooses the source.

use std::thread;
use std::time::Duration;

use super::calibration::Calibration;
use super::check_result::Error;
use super::choice::Reason;
use super::hardware::{Hardware, RealHardware};
use super::options::{ClockOptions, Examined};
use super::tracker::{Precision, Tracker};
use super::{Clock, checks};
use crate::counter::sys::{clocks, counter};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{self, MILLISECOND, Nanos, SECOND, saturating_nanos};

/// A check in the background waits this long before each try. The first wait lets the caller's first read return,
/// even on the same CPU. The later ones let a machine that was too busy for a verdict calm down.
const WAITS_BEFORE_TRIES: [Nanos; 5] = [MILLISECOND, 100 * MILLISECOND, SECOND, 10 * SECOND, 60 * SECOND];

/// Sets up a [`Clock`].
///
/// ```
/// use std::time::Duration;
///
/// let clock = clockscope::Clock::builder()
///     .time_budget(Duration::from_millis(100))
///     .tolerance(Duration::from_nanos(500))
///     .build();
/// println!("{clock}");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "there is no clock until `build`"]
pub struct Builder(pub(crate) ClockOptions);

impl Builder {
    /// The time to spend. More gives a truer rate, and a better chance on a busy machine.
    ///
    /// The default is 25 ms, and 0.25 ms more for each CPU above 64. Where other work keeps the checking threads
    /// from running, waiting for them can add some tens of milliseconds.
    pub fn time_budget(self, budget: Duration) -> Self {
        Self(ClockOptions { budget: Some(saturating_nanos(budget)), ..self.0 })
    }

    /// The counter is used only if the CPUs are proved to agree within this. The default is 1 µs.
    ///
    /// Time that is seen to go back rules the counter out, whatever the tolerance.
    pub fn tolerance(self, tolerance: Duration) -> Self {
        Self(ClockOptions { tolerance: saturating_nanos(tolerance), ..self.0 })
    }

    /// Checks these CPUs, instead of those allowed to the calling thread or to the process's first thread.
    ///
    /// Name here any others, such as isolated ones, to which you will pin threads that read the clock.
    pub fn cpus(self, cpus: impl IntoIterator<Item = u32>) -> Self {
        Self(ClockOptions { cpus: Some(cpus.into_iter().collect()), ..self.0 })
    }

    /// Trusts the counter without comparing the CPUs. If they disagree, time will jump until the clock notices.
    pub fn skip_check(self) -> Self {
        Self(ClockOptions { skips_check: true, ..self.0 })
    }

    /// Starts from an earlier calibration, which saves most of the time.
    ///
    /// It is tested first. If it no longer holds, as after a reboot, the counter is calibrated afresh.
    pub fn reuse(self, saved: Calibration) -> Self {
        Self(ClockOptions { saved: Some(saved), ..self.0 })
    }

    /// Checks, calibrates, and falls back to the system clock if the counter is not shown to be fit.
    pub fn build(&self) -> Clock {
        self.build_from(checks::examine(&self.0), RealHardware)
    }

    pub(super) fn build_from(&self, examined: Result<Examined, Error>, hardware: impl Hardware) -> Clock {
        match examined {
            Ok(Examined::Shifted(found)) => Clock::on_system(Reason::Shifted(found)),
            Err(error) => Clock::on_system(Reason::Unproven(error)),
            Ok(Examined::Fit(..)) => {
                let clock = Clock::unchecked_yet();
                self.conclude(&clock, examined, hardware);
                clock
            }
        }
    }

    /// A clock that is on the system clock until a thread of its own has checked the counter.
    pub(super) fn build_in_background(self) -> Clock {
        if !counter::is_readable() {
            return Clock::on_system(Reason::Unproven(Error::CounterUnavailable));
        }
        let clock = Clock::unchecked_yet();
        clock.0.counter.count_ticks_in_nanoseconds(RealHardware.reference());
        let (builder, shared) = (self.clone(), clock.clone());
        let check = move || builder.conclude(&shared, builder.examine_patiently(), RealHardware);
        if thread::Builder::new().name("clock-check".into()).spawn(check).is_err() {
            let refusal = Error::lacking("the system refused a thread for the check".into());
            self.conclude(&clock, Err(refusal), RealHardware);
        }
        clock
    }

    fn examine_patiently(&self) -> Result<Examined, Error> {
        let mut options = self.0.clone();
        let mut waits = WAITS_BEFORE_TRIES.into_iter();
        loop {
            thread::sleep(units::duration(waits.next().unwrap_or_default()));
            match checks::examine(&options) {
                Err(Error::TooLittleEvidence { .. }) if waits.len() > 0 => options.is_retry = true,
                outcome => return outcome,
            }
        }
    }

    /// Moves `clock` to the counter, or leaves it on the system clock for good.
    pub(super) fn conclude(&self, clock: &Clock, examined: Result<Examined, Error>, hardware: impl Hardware) {
        let shared = &clock.0;
        match examined {
            Ok(Examined::Fit(calibration, reason)) => {
                let precision = Precision {
                    between_cpus: reason.between_cpus().unwrap_or(0),
                    tolerance: self.0.tolerance,
                    reference_step: clocks::resolution(SystemClock::MonotonicRaw).unwrap_or(1),
                };
                _ = shared.reason.set(reason);
                shared.counter.start(Tracker::new(calibration, precision, hardware));
                // This opens the first window, so that the first reader does not have to.
                shared.counter.now_slowly(hardware);
            }
            Ok(Examined::Shifted(found)) => shared.counter.leave(Reason::Shifted(found)),
            Err(error) => shared.counter.leave(Reason::Unproven(error)),
        }
    }
}

impl Clock {
    /// Checks the allowed CPUs, calibrates, and falls back to the system clock if the counter is not shown to be fit.
    ///
    /// The work is done on threads that end with it, so the caller's affinity stays as it was.
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// For another time budget or tolerance, to skip the check, or to reuse a calibration.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl Default for Clock {
    fn default() -> Self {
        Self::new()
    }
}

impl Calibration {
    /// Measures the frequency for about `duration`, at most 10 s, without checking the CPUs against each other.
    ///
    /// # Errors
    ///
    /// The counter is unavailable, or gave no steady rate.
    pub fn measure(duration: Duration) -> Result<Self, Error> {
        checks::calibrate(saturating_nanos(duration))
    }
}
