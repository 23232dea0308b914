//! Phrases that many findings, reports and screens share.

use std::fmt;

use crate::app::base::show;
use crate::app::calibration::frequencies::FrequencySource;
use crate::app::host::observation::Omission;
use crate::app::host::units::{Level, Unit};
use crate::app::run::measured::Measured;
use crate::app::run::snapshot::Snapshot;
use crate::counter::cpu_set::CpuSet;
use crate::counter::interval::RealInterval;
use crate::counter::units::Nanos;

impl Measured {
    /// Ticks as time, if the frequency is known.
    pub fn time(&self, ticks: i64) -> String {
        self.nanos(ticks).map_or_else(|| show::ticks(ticks), show::time)
    }

    /// As [`Measured::time`], never rounded towards zero.
    pub fn bound(&self, ticks: i64) -> String {
        self.nanos_at_most(ticks).map_or_else(|| self.time(ticks), show::bound)
    }
}

impl Omission {
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Isolated => "isolated",
            Self::Offline => "offline",
            Self::NotAllowed => "not allowed to this process",
            Self::NotSelected => "not selected",
            Self::NoThread => "refused a thread",
        }
    }
}

impl fmt::Display for FrequencySource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Measured => "measured",
            Self::CorrectedByNtp => "corrected by NTP",
            Self::Claimed(name) => name,
            Self::KernelLog => "kernel log",
        })
    }
}

/// `chiplet 3 of socket 1`. A group of cores with a last-level cache of its own is a chiplet, or acts as one.
impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.level {
            Level::Core => "core",
            Level::Cache => "chiplet",
            Level::Node => "node",
            Level::Socket => "socket",
        };
        write!(f, "{kind} {}", self.number)?;
        self.socket.map_or(Ok(()), |socket| write!(f, " of socket {socket}"))
    }
}

/// Some CPUs as the subject of a sentence.
pub enum Subject {
    EveryCpu,
    Unit(Unit, CpuSet),
    Cpus(CpuSet),
}

impl Subject {
    pub fn of(snapshot: &Snapshot, cpus: &CpuSet) -> Self {
        let tested = &snapshot.coverage.tested;
        match snapshot.host.facts.topology.unit_filled_by(cpus, tested) {
            _ if cpus.len() > 1 && cpus == tested => Self::EveryCpu,
            Some(unit) => Self::Unit(unit, cpus.clone()),
            None => Self::Cpus(cpus.clone()),
        }
    }

    /// For the start of a sentence.
    pub fn capitalised(&self) -> String {
        let mut text = self.to_string();
        text[..1].make_ascii_uppercase();
        text
    }

    /// The one of two verbs that agrees with it.
    pub fn verb<'a>(&self, singular: &'a str, plural: &'a str) -> &'a str {
        if matches!(self, Self::Cpus(cpus) if cpus.len() > 1) { plural } else { singular }
    }
}

/// `CPU 5`, `socket 2 (CPUs 36-53)` or `every CPU`.
impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EveryCpu => f.write_str("every CPU"),
            Self::Unit(unit, cpus) => write!(f, "{unit} ({})", cpus.phrase()),
            Self::Cpus(cpus) => f.write_str(&cpus.phrase()),
        }
    }
}

/// `The counter of CPU 5`, `The counter of every CPU`.
pub fn counter_of(snapshot: &Snapshot, cpus: &CpuSet) -> String {
    format!("The counter of {}", Subject::of(snapshot, cpus))
}

pub fn into_the_run(at: Nanos) -> String {
    format!("{} into the run", show::time_in_run(at))
}

/// A wall time in nanoseconds since 1970, as RFC 3339 has it: `2026-12-25T17:02:45.120Z`.
pub fn date(nanos: Nanos) -> String {
    let date = jiff::Timestamp::from_nanosecond(nanos.into()).expect("64 bits of nanoseconds are in range");
    format!("{date:.3}")
}

/// What a slope adds up to in a day: `under 3 ms`, or `between 1.7 s and 1.8 s`.
pub fn per_day(nanos: RealInterval) -> String {
    if nanos.contains(0.0) {
        format!("under {}", show::bound(nanos.largest_size()))
    } else {
        between_times(nanos)
    }
}

/// Rounded outwards, so that the words hold all that the interval does.
pub fn between_times(nanos: RealInterval) -> String {
    format!("between {} and {}", show::at_least(nanos.low), show::at_most(nanos.high))
}

/// Rounded outwards too. Percentages would round both ends alike.
pub fn between_rates(ppm: RealInterval) -> String {
    let decimals = (1.0 - (ppm.high - ppm.low).log10().floor()).clamp(0.0, 6.0);
    let (scale, decimals) = (10_f64.powf(decimals), decimals as usize);
    format!(
        "between {:.decimals$} and {:.decimals$} ppm",
        (ppm.low * scale).floor() / scale,
        (ppm.high * scale).ceil() / scale
    )
}
