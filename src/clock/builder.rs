//! Sets a clock up: checks the CPUs, calibrates, and chooses the source.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::calibration::Calibration;
use super::check_result::Error;
use super::choice::Reason;
use super::comparer::Trust;
use super::hardware::{Hardware, RealHardware};
use super::options::{ClockOptions, Examined};
use super::tracker::Precision;
use super::{Clock, checks};
use crate::counter::sys::clocks;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::saturating_nanos;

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
    /// from running, waiting for them can add some tens of milliseconds. On a slow clocksource such as `hpet`, a default
    /// budget that gives too little evidence is followed by a second try of 500 ms.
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
    /// Any other CPU is checked against the system clock when it first reads this one. Where that clock is slow, as on
    /// `hpet`, name here all CPUs to which you will pin readers, since others cannot use the counter.
    pub fn cpus(self, cpus: impl IntoIterator<Item = u32>) -> Self {
        Self(ClockOptions { cpus: Some(cpus.into_iter().collect()), ..self.0 })
    }

    /// Trusts the counter without comparing the CPUs. A shift that is too small for the system clock to show can hide.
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

    /// As [`build`](Self::build), for the [global clock](Clock::global), at any time in the program's life.
    ///
    /// That lets [`Instant::now`](crate::Instant::now) use the counter where the system clock is slow, as on `hpet`.
    /// Instants from before and after are in order.
    ///
    /// ```standalone_crate
    /// let clock = clockscope::Clock::builder().install()?;
    /// println!("{clock}"); // counter: CPUs 0-7 agree within 61 ns
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// A clock has been installed already.
    pub fn install(&self) -> io::Result<&'static Clock> {
        static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
        if IS_INSTALLED.swap(true, Ordering::Relaxed) {
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, "a global clock is installed already"));
        }
        self.conclude(Clock::global(), checks::examine(&self.0), RealHardware);
        Ok(Clock::global())
    }

    pub(super) fn build_from(&self, examined: Result<Examined, Error>, hardware: impl Hardware) -> Clock {
        let clock = Clock::unaided();
        self.conclude(&clock, examined, hardware);
        clock
    }

    /// Vouches for the counter, or leaves `clock` on the system clock for good.
    pub(super) fn conclude(&self, clock: &Clock, examined: Result<Examined, Error>, hardware: impl Hardware) {
        match examined {
            Ok(Examined::Fit(calibration, reason)) => {
                let precision = Precision {
                    between_cpus: reason.between_cpus().unwrap_or(0),
                    tolerance: self.0.tolerance,
                    reference_step: clocks::resolution(SystemClock::MonotonicRaw).unwrap_or(1),
                };
                let cpus =
                    if let Reason::Passed(found) = &reason { Some(found.cpus.clone().into()) } else { None };
                clock.shared().counter.vouch(Trust { reason, cpus, precision }, calibration, hardware);
            }
            Ok(Examined::Shifted(found)) => clock.stay_on_system(Reason::Shifted(found)),
            Err(error) => clock.stay_on_system(Reason::Unproven(error)),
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
