//! Turns the fields of a kernel message into an event.

use crate::app::kernel_log::evidence::event::{
    Count, CpuPair, CpusOff, Erratum, Event, Frequency, FrequencyFault, FrequencyKind, RawCount, RepairKind,
    StatedReason, TickRate, Timer, WatchdogLine,
};
use crate::app::kernel_log::evidence::form::{Fields, find, number, starts_with, strip_prefix};
use crate::counter::clocksource::Clocksource;
use crate::input::text;

const PARAMETERS: [&str; 7] =
    ["clocksource", "tsc", "tsc_early_khz", "notsc", "hpet", "nohpet", "no-kvmclock"];
/// The errata of Cortex-A76 and Neoverse N1, under the first number and the present one.
const ERRATA_OF_32_BIT: [&str; 2] = ["1188873", "1418040"];
/// The erratum of Cortex-A73.
pub const ERRATUM_OF_64_BIT: &str = "858921";
/// A clocksource's `max_idle_ns` is the time of `max_cycles`, less 11% for adjustment, and halved.
const MAX_IDLE_SHARE: f64 = 0.89 / 2.0;
/// In megahertz: from a watch crystal to far beyond any processor.
const PLAUSIBLE_MHZ: std::ops::Range<f64> = 0.01..1e5;
/// In characters. The kernel's own limit for the name of a clocksource is 32.
const LONGEST_NAME: usize = 40;

pub fn parameters([line, ..]: Fields) -> Option<Event> {
    let steers_clocks = |word: &&str| word.split('=').next().is_some_and(|name| PARAMETERS.contains(&name));
    // What follows `--` belongs to init.
    let words = line.split(' ').take_while(|&word| word != "--").filter(steers_clocks);
    let parameters: Vec<_> = words.map(|word| text::shortened(word, LONGEST_NAME)).collect();
    (!parameters.is_empty()).then_some(Event::Parameters(parameters))
}

pub fn hypervisor([name, ..]: Fields) -> Option<Event> {
    (!starts_with(name, "bare")).then(|| Event::Hypervisor(text::excerpt(name)))
}

pub fn frequency(kind: FrequencyKind, mhz: &str) -> Option<Event> {
    Some(Event::Frequency(kind, megahertz(mhz)?))
}

pub fn arm_frequency(fields @ [_, mhz, ..]: Fields) -> Option<Event> {
    if number(mhz) == Some(0.0) { no_frequency(fields) } else { frequency(FrequencyKind::Firmware, mhz) }
}

pub fn no_frequency(_: Fields) -> Option<Event> {
    Some(Event::FrequencyFault(FrequencyFault::Missing))
}

pub fn remeasured(timer: &str, mhz: &str) -> Option<Event> {
    let timer = if starts_with(timer, "hpet") { Timer::Hpet } else { Timer::PmTimer };
    Some(Event::Remeasured(timer, megahertz(mhz)?))
}

pub fn switched([chosen, ..]: Fields) -> Option<Event> {
    name(chosen).map(Event::Switched)
}

pub fn registered([clocksource, _, cycles, nanos, _]: Fields) -> Option<Event> {
    // The name `tsc` has been taken for a subsystem's.
    let clocksource = if clocksource.is_empty() { "tsc" } else { clocksource };
    tick_rate(clocksource, hex(cycles)? as f64 * MAX_IDLE_SHARE / number::<u64>(nanos)? as f64 * 1e9)
}

pub fn tick_rate(clocksource: &str, hz: f64) -> Option<Event> {
    (1.0..PLAUSIBLE_MHZ.end * 1e6).contains(&hz).then_some(())?;
    Some(Event::TickRate(TickRate { clocksource: name(clocksource)?, hz }))
}

pub fn cpus_off([cpus, reference, clocksource, ..]: Fields, are_ahead: bool) -> Option<Event> {
    name(clocksource)?.is_counter().then_some(())?;
    Some(Event::CpusOff(CpusOff { cpus: cpus.parse().ok()?, are_ahead, reference: number(reference)? }))
}

pub fn report(line: WatchdogLine) -> Option<Event> {
    Some(Event::Watchdog(line))
}

pub fn verdict([clocksource, reason, ..]: Fields) -> Option<Event> {
    report(WatchdogLine::Verdict {
        clocksource: name(clocksource)?,
        is_rewritten: starts_with(reason, " due to"),
    })
}

pub fn delta([clocksource, skew, rest, ..]: Fields) -> Option<Event> {
    let has_failover = find(rest, "enable clocksource").is_none();
    report(WatchdogLine::Delta { clocksource: name(clocksource)?, skew_ns: nanos(skew)?, has_failover })
}

pub fn slow_read([clocksource, delay, ..]: Fields) -> Option<Event> {
    report(WatchdogLine::SlowRead { clocksource: name(clocksource), watchdog: None, delay_ns: nanos(delay) })
}

/// The line is long, and often cut off. Those of a skipped check have `wd-` before the same words.
pub fn slow_watchdog([watchdog, rest, ..]: Fields) -> Option<Event> {
    (!watchdog.contains(' ') && !watchdog.starts_with("wd-")).then_some(())?;
    let delay_ns = rest.split_once("ns").and_then(|(delay, _)| nanos(delay));
    report(WatchdogLine::SlowRead { clocksource: None, watchdog: name(watchdog), delay_ns })
}

pub fn skewed([clocksource, skew, _, watchdog, interval]: Fields) -> Option<Event> {
    let watched = timed(clocksource, nanos(interval)? + nanos(skew)?)?;
    report(WatchdogLine::Skewed { watched, reference: timed(watchdog, nanos(interval)?)? })
}

pub fn cpu_behind([behind, low, ahead, high, _]: Fields) -> Option<Event> {
    let cpus = CpuPair { first: number(behind)?, second: number(ahead)? };
    report(WatchdogLine::CpuBehind { cpus, cycles: number::<u64>(high)?.checked_sub(number(low)?)? })
}

pub fn timed(clocksource: &str, nanos: f64) -> Option<Count> {
    Some(Count { clocksource: name(clocksource)?, nanos: Some(nanos), raw: None })
}

/// Reads `nsec: 500 wd_now: 4a wd_last: 1c mask: ff`, in which any field may be missing.
pub fn count(clocksource: &str, fields: &str) -> Option<Count> {
    let field = |label: &str| fields.split(' ').skip_while(|word| !word.ends_with(label)).nth(1);
    let raw = |label| field(label).and_then(hex);
    let raw = raw("now:").zip(raw("last:")).map(|(now, last)| RawCount { now, last, mask: raw("mask:") });
    Some(Count { clocksource: name(clocksource)?, nanos: field("nsec:").and_then(nanos), raw })
}

pub fn sync_check([first, second, outcome, ..]: Fields) -> Option<Event> {
    let cpus = CpuPair { first: number(first)?, second: number(second)? };
    (!outcome.contains("passed")).then_some(Event::SyncCheck(cpus))
}

pub fn stated_reason(reason: &str) -> StatedReason {
    const REASONS: [(&str, StatedReason); 12] = [
        ("clocksource", StatedReason::Watchdog),
        ("check_tsc_sync", StatedReason::SyncCheck),
        ("boot parameter notsc", StatedReason::BootParameter("notsc")),
        ("boot parameter", StatedReason::BootParameter("tsc=unstable")),
        ("tscs unsynchronized", StatedReason::Unsynchronized),
        ("tsc halt in amd c1e", StatedReason::HaltsInC1e),
        ("tsc halt", StatedReason::HaltsInIdle),
        ("possible tsc halt", StatedReason::HaltsInIdle),
        ("cpufreq changes", StatedReason::FollowsCpufreq),
        ("kvm discovered backwards", StatedReason::KvmSawBackwards),
        ("could not calculate", StatedReason::Uncalibrated),
        ("uv bios", StatedReason::UvFirmware),
    ];
    if let Some((_, known)) = REASONS.into_iter().find(|(start, _)| starts_with(reason, start)) {
        known
    } else if let Some(hypervisor) = strip_prefix(reason, "running on ") {
        StatedReason::Hypervisor(text::excerpt(hypervisor))
    } else if ["cyrix", "numaq", "summit"].iter().any(|platform| starts_with(reason, platform)) {
        StatedReason::Platform(text::excerpt(reason))
    } else {
        StatedReason::Other(text::excerpt(reason))
    }
}

pub fn restored([cpu, before, after, ..]: Fields) -> Option<Event> {
    let cycles = number::<i64>(after)?.checked_sub(number(before)?)?;
    Some(Event::Repair(RepairKind::Restored { cpu: number(cpu)?, cycles }))
}

pub fn rewritten([cpu, skew, ..]: Fields) -> Option<Event> {
    Some(Event::Repair(RepairKind::Rewritten { cpu: number(cpu)?, microseconds: number(skew)? }))
}

pub fn is_of_32_bit(erratum: &str) -> bool {
    ERRATA_OF_32_BIT.iter().any(|number| erratum.contains(number))
}

pub fn worked_around(erratum: &str) -> Option<Event> {
    Some(Event::Erratum(match text::excerpt(erratum) {
        name if is_of_32_bit(&name) => Erratum::TrappedFor32Bit { name },
        name => Erratum::Trapped { name: Some(name) },
    }))
}

pub fn frequency_registers([_, first, _, second, _]: Fields) -> Option<Event> {
    Some(Event::Erratum(Erratum::FrequencyRegisters { first_hz: hex(first)?, second_hz: hex(second)? }))
}

pub fn going_to_sleep(_: Fields) -> Option<Event> {
    Some(Event::Sleep { has_woken: false })
}

pub fn waking(_: Fields) -> Option<Event> {
    Some(Event::Sleep { has_woken: true })
}

pub fn went_back([_, _, rest, ..]: Fields) -> Option<Event> {
    Some(Event::WentBack { nanos: nanos(rest.split(' ').next()?)?.abs() })
}

/// The kernel prints a negative time as signed in some versions and as unsigned in others.
pub fn nanos(text: &str) -> Option<f64> {
    number::<i64>(text).or_else(|| number::<u64>(text).map(u64::cast_signed)).map(|nanos| nanos as f64)
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text, 16).ok()
}

pub fn megahertz(text: &str) -> Option<Frequency> {
    let mhz = number(text).filter(|mhz| PLAUSIBLE_MHZ.contains(mhz))?;
    let decimals = text.trim().split_once('.').map_or(0, |(_, decimals)| decimals.len().min(6));
    Some(Frequency { hz: (mhz * 1e6).round(), decimals })
}

/// The name of a clocksource, without its quotation marks or what follows it.
pub fn name(text: &str) -> Option<Clocksource> {
    let name =
        text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c)).find(|word| !word.is_empty());
    name.filter(|name| name.len() <= LONGEST_NAME).map(|name| name.to_ascii_lowercase().into())
}
