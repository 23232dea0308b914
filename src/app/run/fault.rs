//! Faults as users write them: `CPUS:KIND[=VALUE][@TIME]`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_set::CpuSet;
use crate::counter::units::{Nanos, YEAR};
use crate::input::parse::{self, Span, ValueError};
use crate::input::text;

const KINDS: &str = "offset, drift, reset, stuck, glitch, scaling, starved, stall, timer-dead, timer-late, timer-early, vdso-offset, suspend, wall-step, monotonic-step, clock-freeze, slew, clocksource, miscalibrated, wall-offset or rtc-step";
/// Characters of a label, so that a long list of CPUs cannot fill the screen.
const LONGEST_LABEL: usize = 200;
/// The longest time that a fault may name, which keeps sums of times far from overflowing.
const LONGEST: Nanos = 10 * YEAR;
/// At minus a million a counter stops, and `stuck` says that.
pub const MOST_PPM: f64 = 500_000.0;

/// An emulator can be wrong about its counter by a factor. This is a thousand, either way.
pub const MISCALIBRATION_PPM: std::ops::RangeInclusive<f64> = -999e3..=999e6;

/// A fault to plant. It is stored as the text that the user wrote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Fault {
    /// `None` is every CPU.
    pub cpus: Option<CpuSet>,
    pub kind: FaultKind,
    pub at: Nanos,
    text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FaultKind {
    Offset(Span),
    Drift {
        ppm: f64,
    },
    Reset,
    Stuck,
    Glitch {
        size: Span,
        period: Nanos,
    },
    /// The rate falls to this share while the CPU is idle.
    Scaling(f64),
    Starved,
    /// The CPU stands still, once or in each period.
    Stall {
        length: Nanos,
        period: Option<Nanos>,
    },
    /// The CPU's timer never fires.
    TimerDead,
    TimerLate(Nanos),
    TimerEarly(Nanos),
    /// The vDSO is ahead of the system call.
    VdsoOffset(Nanos),
    Suspend(Nanos),
    WallStep(Nanos),
    MonotonicStep(Nanos),
    /// The monotonic clocks stand still for so long. Wall time runs on.
    ClockFreeze(Nanos),
    Slew {
        ppm: f64,
    },
    Clocksource(Clocksource),
    /// The kernel's frequency is wrong, so every system clock runs this much fast.
    Miscalibrated {
        ppm: f64,
    },
    RtcStep(Nanos),
    /// From a recording, in a form that this version cannot read. It is only a label.
    Unknown,
}

impl Fault {
    pub fn affects(&self, cpu: crate::counter::cpu_set::CpuId) -> bool {
        self.cpus.as_ref().is_none_or(|cpus| cpus.contains(cpu))
    }
}

/// A label for people. A very long one loses its middle, and keeps its time.
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.text.rsplit_once('@') {
            Some((what, time)) => {
                write!(f, "{}@{}", text::shortened(what, LONGEST_LABEL), text::excerpt(time))
            }
            None => f.write_str(&text::shortened(&self.text, LONGEST_LABEL)),
        }
    }
}

/// For recordings, which must open even if a later version planted a kind of fault that this one lacks.
impl From<String> for Fault {
    fn from(text: String) -> Self {
        text.parse().unwrap_or_else(|_| Self {
            cpus: None,
            kind: FaultKind::Unknown,
            at: 0,
            text: text::printable(&text),
        })
    }
}

impl From<Fault> for String {
    fn from(fault: Fault) -> Self {
        fault.text
    }
}

impl FromStr for Fault {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let refuse = |why: &str| ValueError::new(text, why);
        let (cpus, rest) = text
            .split_once(':')
            .ok_or_else(|| refuse("is not a fault such as 1:offset=500ticks or all:drift=5ppm@1s"))?;
        let cpus = if cpus.trim().eq_ignore_ascii_case("all") { None } else { Some(cpus.parse()?) };
        let (rest, at) = match rest.split_once('@') {
            Some((rest, time)) => {
                (rest, within(time, parse::signed_duration(time)?, 0..=LONGEST, "from 0s to 10y")?)
            }
            None => (rest, 0),
        };
        let (name, value) =
            rest.split_once('=').map_or((rest, None), |(name, value)| (name, Some(value.trim())));
        let kind = kind(text, &name.trim().to_lowercase().replace('_', "-"), value)?;
        use FaultKind::{ClockFreeze, Miscalibrated, MonotonicStep, RtcStep, Slew, Suspend, WallStep};
        if cpus.is_some()
            && matches!(
                kind,
                Suspend(_)
                    | WallStep(_)
                    | MonotonicStep(_)
                    | ClockFreeze(_)
                    | Slew { .. }
                    | FaultKind::Clocksource(_)
                    | Miscalibrated { .. }
                    | RtcStep(_)
            )
        {
            return Err(refuse("happens to the whole machine: write all: before it"));
        }
        Ok(Self { cpus, kind, at, text: text::printable(text.trim()) })
    }
}

fn within<T: PartialOrd>(
    text: &str,
    value: T,
    range: std::ops::RangeInclusive<T>,
    wording: &str,
) -> Result<T, ValueError> {
    if range.contains(&value) { Ok(value) } else { Err(ValueError::new(text, format!("must be {wording}"))) }
}

fn kind(text: &str, name: &str, value: Option<&str>) -> Result<FaultKind, ValueError> {
    let needed = |example: &str| {
        value
            .filter(|value| !value.is_empty())
            .ok_or_else(|| ValueError::new(text, format!("needs a value, as in {name}={example}")))
    };
    let rate = |value| within(value, parse::ppm(value)?, -MOST_PPM..=MOST_PPM, "within ±50%");
    let time = |value| within(value, parse::signed_duration(value)?, -LONGEST..=LONGEST, "within ±10y");
    let delay = |value| within(value, parse::duration(value)?, 1..=LONGEST, "from 1ns to 10y");
    Ok(match name {
        "reset" | "stuck" | "starved" | "timer-dead" if value.is_some() => {
            return Err(ValueError::new(text, format!("has a value, but {name} takes none")));
        }
        "reset" => FaultKind::Reset,
        "stuck" => FaultKind::Stuck,
        "starved" => FaultKind::Starved,
        "timer-dead" => FaultKind::TimerDead,
        "timer-late" => FaultKind::TimerLate(delay(needed("2ms")?)?),
        "timer-early" => FaultKind::TimerEarly(delay(needed("1ms")?)?),
        "vdso-offset" => FaultKind::VdsoOffset(time(needed("5us")?)?),
        "offset" => FaultKind::Offset(parse::span(needed("500ticks")?)?),
        "drift" => FaultKind::Drift { ppm: rate(needed("50ppm")?)? },
        "glitch" => {
            let parts = needed("-2048ticks/2ms")?.split_once('/');
            let (size, period) = parts.ok_or_else(|| {
                ValueError::new(text, "needs a size and a period, as in glitch=-2048ticks/2ms")
            })?;
            FaultKind::Glitch {
                size: parse::span(size)?,
                period: within(period, parse::duration(period)?, 10_000..=LONGEST, "from 10us to 10y")?,
            }
        }
        "stall" => stall(needed("700ms@1s")?)?,
        "scaling" => {
            let value = needed("0.4")?;
            FaultKind::Scaling(within(value, parse::share(value)?, 0.0..=1.0, "from 0 to 1")?)
        }
        "suspend" => {
            let value = needed("30min@1s")?;
            FaultKind::Suspend(within(
                value,
                parse::duration(value)?,
                10_000_000..=LONGEST,
                "from 10ms to 10y",
            )?)
        }
        "wall-step" => FaultKind::WallStep(time(needed("-400ms@1s")?)?),
        "wall-offset" => FaultKind::WallStep(time(needed("3s")?)?),
        "rtc-step" => FaultKind::RtcStep(time(needed("300ms@2s")?)?),
        "miscalibrated" => {
            let value = needed("4%")?;
            FaultKind::Miscalibrated {
                ppm: within(value, parse::ppm(value)?, MISCALIBRATION_PPM, "from -99.9% to 99900%")?,
            }
        }
        "clock-freeze" => {
            let value = needed("1500ms@800ms")?;
            FaultKind::ClockFreeze(within(value, parse::duration(value)?, 1..=LONGEST, "from 1ns to 10y")?)
        }
        "monotonic-step" => FaultKind::MonotonicStep(time(needed("-400ms@1s")?)?),
        "slew" => FaultKind::Slew { ppm: rate(needed("900ppm")?)? },
        "clocksource" => FaultKind::Clocksource(modelled_clocksource(needed("hpet@1s")?)?),
        _ => return Err(ValueError::new(text, format!("has an unknown kind; use {KINDS}"))),
    })
}

/// `LENGTH` or `LENGTH/PERIOD`.
fn stall(value: &str) -> Result<FaultKind, ValueError> {
    let (length, period) =
        value.split_once('/').map_or((value, None), |(length, period)| (length, Some(period)));
    let length = within(length, parse::duration(length)?, 1..=LONGEST, "from 1ns to 10y")?;
    let least_period = (length + length / 9).max(100_000);
    let period = period.map(|text| {
        within(
            text,
            parse::duration(text)?,
            least_period..=LONGEST,
            "from 100us to 10y, and leave a tenth of the time to run",
        )
    });
    Ok(FaultKind::Stall { length, period: period.transpose()? })
}

/// The simulator must know how a clocksource depends on the counter, so it takes no others.
pub fn modelled_clocksource(name: &str) -> Result<Clocksource, ValueError> {
    match name.trim().to_lowercase().into() {
        Clocksource::Other(_) => {
            let known = Clocksource::KNOWN.each_ref().map(Clocksource::name).join(", ");
            Err(ValueError::new(
                name,
                format!("is not a clocksource that the simulator models; those are {known}"),
            ))
        }
        known => Ok(known),
    }
}
