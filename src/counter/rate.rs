//! A counter's rate against the reference clock, and how well it can be known.

use super::clocksource::Clocksource;
use super::interval::RealInterval;
use super::observation::CrossTimestamp;
use super::units::{MICROSECOND, MILLISECOND, Nanos};

/// How far the reference clock can be trusted. Anything within these limits may be its fault.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReferenceTolerance {
    /// In nanoseconds.
    pub resolution: f64,
    /// By this share the reference may change its rate.
    pub rate: f64,
    /// By this many nanoseconds it may jump.
    pub jump: f64,
}

impl ReferenceTolerance {
    /// The reference is the counter, scaled by the kernel.
    pub const SAME_CRYSTAL: Self = Self { resolution: 1.0, rate: 50e-6, jump: MICROSECOND as f64 };
    /// The slowest usual timer, `acpi_pm`, moves in steps of 279 ns.
    pub const OTHER_CRYSTAL: Self = Self { resolution: 300.0, rate: 50e-6, jump: 10.0 * MICROSECOND as f64 };
    /// A hypervisor may pass on its own NTP correction, up to 500 ppm either way.
    pub const HYPERVISOR: Self = Self { rate: 1_000e-6, ..Self::OTHER_CRYSTAL };
    /// An emulator, or a clocksource of which nothing is known.
    pub const UNKNOWN: Self = Self { jump: MILLISECOND as f64, ..Self::HYPERVISOR };

    /// How far MONOTONIC_RAW, which moves by `step`, can be relied on to judge a counter by. Jiffies cannot: a busy
    /// guest loses them.
    pub fn of(
        clocksource: Option<&Clocksource>,
        step: Option<Nanos>,
        architecture: &str,
        is_guest: bool,
    ) -> Option<Self> {
        match clocksource {
            _ if step.is_some_and(|step| step > MICROSECOND) => None,
            Some(Clocksource::Jiffies | Clocksource::RefinedJiffies) => None,
            // An emulator shows its host's clocksource, and makes the counter from a clock of its own choice.
            Some(Clocksource::Tsc) if architecture != "x86_64" => Some(Self::UNKNOWN),
            Some(clocksource) if clocksource.is_counter() => Some(Self::SAME_CRYSTAL),
            Some(Clocksource::Hpet | Clocksource::AcpiPm) if !is_guest => Some(Self::OTHER_CRYSTAL),
            None | Some(Clocksource::Other(_)) => Some(Self::UNKNOWN),
            // These are the counter, scaled to nanoseconds.
            Some(Clocksource::KvmClock | Clocksource::Xen) => {
                Some(Self { resolution: 2.0, ..Self::HYPERVISOR })
            }
            Some(_) => Some(Self::HYPERVISOR),
        }
    }
}

/// Ticks per nanosecond, for certain within `error`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TickRate {
    pub value: f64,
    pub error: f64,
}

impl TickRate {
    pub fn within(bounds: RealInterval) -> Self {
        Self { value: bounds.middle(), error: bounds.width() / 2.0 }
    }

    pub fn bounds(self) -> RealInterval {
        RealInterval::around(self.value, self.error)
    }

    /// The share by which the two are proved to differ. Below zero if they may be equal.
    pub fn proved_difference(self, other: Self) -> f64 {
        ((self.value - other.value).abs() - self.error - other.error)
            / self.value.abs().max(other.value.abs())
    }

    pub fn differs_from(self, other: Self, share: f64) -> bool {
        self.proved_difference(other) > share
    }
}

/// Everything that can put a cross-timestamp off the truth, apart from a fault.
#[derive(Clone, Copy, Debug)]
pub struct ReadingError {
    pub reference: ReferenceTolerance,
    pub counter_step: f64,
}

impl ReadingError {
    /// The most by which the ticks between two timestamps can be wrong.
    pub fn ticks_between(self, from: &CrossTimestamp, to: &CrossTimestamp, rate: f64) -> f64 {
        f64::from(from.width + to.width) / 2.0
            + 2.0 * (self.counter_step + rate.abs() * self.reference.resolution)
    }

    /// The ticks per nanosecond at which a steady counter can have run between two timestamps, whatever the reference
    /// clock did within its tolerance.
    pub fn steady_rates(self, from: &CrossTimestamp, to: &CrossTimestamp) -> RealInterval {
        let (ticks, nanos) = (to.ticks_since(from), to.nanos_since(from));
        let tick_error = self.ticks_between(from, to, 0.0);
        let nano_error =
            2.0 * self.reference.resolution + self.reference.rate * nanos.abs() + self.reference.jump;
        RealInterval {
            low: (ticks - tick_error) / (nanos.max(0.0) + nano_error),
            high: if nanos > nano_error {
                (ticks + tick_error) / (nanos - nano_error)
            } else {
                f64::INFINITY
            },
        }
    }

    /// `None` unless the reference advanced.
    pub fn rate(self, from: &CrossTimestamp, to: &CrossTimestamp) -> Option<TickRate> {
        let nanos = Some(to.nanos_since(from)).filter(|&nanos| nanos > 0.0)?;
        let value = to.ticks_since(from) / nanos;
        Some(TickRate { value, error: self.ticks_between(from, to, value) / nanos })
    }
}
