//! The kernel's messages about clocks, in the wordings of Linux 2.6 and later.

use std::str::FromStr;

use super::event::{
    Count, CpuPair, CpusOff, Erratum, Event, Frequency, FrequencyFault, FrequencyKind, KernelVersion,
    RawCount, RepairKind, StatedReason, TickRate, Timer, WatchdogLine,
};
use crate::counter::clocksource::Clocksource;
use crate::input::text;

/// Most messages gained one of these at some time, so they are matched without it.
const SUBSYSTEMS: [&str; 9] = [
    "clocksource: ",
    "tsc: ",
    "time.c: ",
    "time_init: ",
    "arch_timer: ",
    "[firmware bug]: ",
    "acpi: ",
    "pm: ",
    "hibernation: ",
];
const PARAMETERS: [&str; 7] =
    ["clocksource", "tsc", "tsc_early_khz", "notsc", "hpet", "nohpet", "no-kvmclock"];
const GOING_TO_SLEEP: [&str; 7] = [
    "suspend entry",
    "hibernation entry",
    "creating hibernation image",
    "creating image",
    "entering mem sleep",
    "preparing to enter system sleep state s3",
    "preparing to enter system sleep state s4",
];
const WAKING: [&str; 8] = [
    "suspend exit",
    "hibernation exit",
    "low-level resume complete",
    "waking up from system sleep",
    "enabling non-boot cpus",
    "resume of devices complete",
    "restore of devices complete",
    "timekeeping suspended for",
];
/// The errata of Cortex-A76 and Neoverse N1, under the first number and the present one.
const ERRATA_OF_32_BIT: [&str; 2] = ["1188873", "1418040"];
/// The erratum of Cortex-A73.
const ERRATUM_OF_64_BIT: &str = "858921";
/// A clocksource's `max_idle_ns` is the time of `max_cycles`, less 11% for adjustment, and halved.
const MAX_IDLE_SHARE: f64 = 0.89 / 2.0;
/// In megahertz: from a watch crystal to far beyond any processor.
const PLAUSIBLE_MHZ: std::ops::Range<f64> = 0.01..1e5;
/// In characters. The kernel's own limit for the name of a clocksource is 32.
const LONGEST_NAME: usize = 40;

/// Reads a single-spaced message.
pub fn parse(message: &str) -> Option<Event> {
    let text = SUBSYSTEMS.iter().fold(message, |text, name| strip_prefix(text, name).unwrap_or(text));
    let families = [boot, frequency, clocksource, watchdog, synchronization, repair, arm_erratum];
    families.iter().find_map(|family| family(text)).or_else(|| sleep(text))
}

fn boot(text: &str) -> Option<Event> {
    if starts_with(text, "-- reboot --") || scan::<1>(text, "-- boot * --").is_some() {
        Some(Event::Reboot)
    } else if let Some(release) = strip_prefix(text, "linux version ") {
        KernelVersion::parse(release).map(Event::Version)
    } else if let Some([line]) = scan(text, "kernel command line: *").or(scan(text, "command line: *")) {
        let steers_clocks =
            |word: &&str| word.split('=').next().is_some_and(|name| PARAMETERS.contains(&name));
        // What follows `--` belongs to init.
        let words = line.split(' ').take_while(|&word| word != "--").filter(steers_clocks);
        let parameters: Vec<_> = words.map(|word| text::shortened(word, LONGEST_NAME)).collect();
        (!parameters.is_empty()).then_some(Event::Parameters(parameters))
    } else if let Some([name]) =
        scan(text, "hypervisor detected: *").or(scan(text, "booting paravirtualized kernel on *"))
    {
        (!starts_with(name, "bare")).then(|| Event::Hypervisor(text::excerpt(name)))
    } else {
        starts_with(text, "kvm-clock: using msrs").then(|| Event::Hypervisor("KVM".into()))
    }
}

fn frequency(text: &str) -> Option<Event> {
    const FIGURES: [(&str, FrequencyKind); 5] = [
        ("detected * mhz processor", FrequencyKind::Processor),
        ("detected * mhz tsc", FrequencyKind::Tsc),
        ("refined tsc clocksource calibration: * mhz", FrequencyKind::Refined),
        ("previous calibrated tsc freq: * mhz", FrequencyKind::Restated),
        ("decrementer frequency = * mhz", FrequencyKind::Firmware),
    ];
    const MISSING: [&str; 3] = [
        "frequency not available",
        "architected timer frequency not available",
        "warning: estimating decrementer frequency",
    ];
    let timer = |name| if starts_with(name, "hpet") { Timer::Hpet } else { Timer::PmTimer };
    if let Some(([figure], kind)) = FIGURES.iter().find_map(|&(form, kind)| Some((scan(text, form)?, kind))) {
        Some(Event::Frequency(kind, megahertz(figure)?))
    } else if let Some([_, figure]) =
        scan(text, "cp15 *running at *mhz").or(scan(text, "architected *running at *mhz"))
    {
        let given = megahertz(figure).map(|frequency| Event::Frequency(FrequencyKind::Firmware, frequency));
        given.or((number(figure) == Some(0.0)).then_some(Event::FrequencyFault(FrequencyFault::Missing)))
    } else if let Some([name, figure]) = scan(text, "tsc freq recalibrated by [*]: * mhz") {
        Some(Event::Remeasured(timer(name), megahertz(figure)?))
    } else if let Some([name, _, khz]) = scan(text, "pit calibration deviates from *: * *") {
        let khz: u32 = number(khz)?;
        Some(Event::Remeasured(timer(name), megahertz(&format!("{:.3}", f64::from(khz) / 1e3))?))
    } else if starts_with(text, "warning: tsc freq calibrated by cpuid/msr differs") {
        Some(Event::FrequencyFault(FrequencyFault::Contradicted))
    } else {
        starts_with_any(text, &MISSING).then_some(Event::FrequencyFault(FrequencyFault::Missing))
    }
}

fn clocksource(text: &str) -> Option<Event> {
    let tick_rate = |clocksource: &str, hz: f64| {
        (1.0..PLAUSIBLE_MHZ.end * 1e6).contains(&hz).then_some(())?;
        Some(Event::TickRate(TickRate { clocksource: name(clocksource)?, hz }))
    };
    if let Some([chosen]) = (scan(text, "switched to clocksource *"))
        .or(scan(text, "switching to clocksource *"))
        .or(scan(text, "time: * clocksource has been installed"))
    {
        Some(Event::Switched(name(chosen)?))
    } else if let Some([_, figure]) = scan(text, "hpet0: *-bit * mhz counter") {
        tick_rate("hpet", megahertz(figure)?.hz)
    } else if let Some([_, hz]) = scan(text, "hpet0: * timers, * hz") {
        tick_rate("hpet", number(hz)?)
    } else if text.contains("max_idle_ns") {
        let text = strip_prefix(text, "clocksource ").unwrap_or(text);
        let [registered, _, cycles, nanos] = scan(text, "*mask: * max_cycles: 0x*, max_idle_ns: * ns")?;
        // The name `tsc` has been taken for a subsystem's.
        let registered = if registered.is_empty() { "tsc" } else { registered };
        tick_rate(registered, hex(cycles)? as f64 * MAX_IDLE_SHARE / number::<u64>(nanos)? as f64 * 1e9)
    } else {
        None
    }
}

fn watchdog(text: &str) -> Option<Event> {
    let text = scan(text, "timekeeping watchdog*: *").map_or(text, |[_, rest]| rest);
    let is_skipped = starts_with(text, "long readout interval")
        || scan::<1>(text, "watchdog * read timed out").is_some()
        || scan::<1>(text, "wd-*clock-skew test skipped").is_some();
    if is_skipped {
        return Some(Event::SkippedCheck);
    }
    let cpus_off = |[cpus, reference, clocksource]: [&str; 3], are_ahead| {
        name(clocksource)?.is_counter().then_some(())?;
        Some(Event::CpusOff(CpusOff { cpus: cpus.parse().ok()?, are_ahead, reference: number(reference)? }))
    };
    if let Some(fields) = scan(text, "cpus * ahead of cpu * for clocksource *") {
        cpus_off(fields, true)
    } else if let Some(fields) = scan(text, "cpus * behind cpu * for clocksource *") {
        cpus_off(fields, false)
    } else {
        watchdog_verdict(text).or_else(|| watchdog_figures(text)).map(Event::Watchdog)
    }
}

fn watchdog_verdict(text: &str) -> Option<WatchdogLine> {
    if let Some([clocksource]) = scan(text, "marking clocksource * unstable") {
        Some(WatchdogLine::Verdict { clocksource: name(clocksource)? })
    } else if let Some([clocksource, skew]) = scan(text, "clocksource * unstable (delta = * ns") {
        Some(WatchdogLine::Delta { clocksource: name(clocksource)?, skew_ns: nanos(skew)? })
    } else if let Some([clocksource, delay]) = (scan(text, "wd-*-wd excessive read-back delay of *ns"))
        .or(scan(text, "wd-*-wd read-back delay *ns, attempt"))
    {
        let delay_ns = nanos(strip_prefix(delay, "of ").unwrap_or(delay));
        Some(WatchdogLine::SlowRead { clocksource: name(clocksource), watchdog: None, delay_ns })
    } else if let Some([delay]) = scan(text, "read-back delay of *ns, attempt") {
        // A mail program wrapped the line.
        Some(WatchdogLine::SlowRead { clocksource: None, watchdog: None, delay_ns: nanos(delay) })
    } else {
        // The line is long, and often cut off. Those of a skipped check have `wd-` before these words.
        let (watchdog, rest) = text.split_once(' ').filter(|(watchdog, _)| !watchdog.starts_with("wd-"))?;
        let delay_ns =
            strip_prefix(rest, "read-back delay of ")?.split_once("ns").and_then(|(delay, _)| nanos(delay));
        Some(WatchdogLine::SlowRead { clocksource: None, watchdog: name(watchdog), delay_ns })
    }
}

fn watchdog_figures(text: &str) -> Option<WatchdogLine> {
    let timed =
        |clocksource, nanos| Some(Count { clocksource: name(clocksource)?, nanos: Some(nanos), raw: None });
    if let Some([clocksource, skew, _, watchdog, interval]) = scan(
        strip_prefix(text, "clocksource ").unwrap_or(text),
        "'*' skewed * ns*over watchdog '*' interval of * ns",
    ) {
        let watched = timed(clocksource, nanos(interval)? + nanos(skew)?)?;
        Some(WatchdogLine::Skewed { watched, reference: timed(watchdog, nanos(interval)?)? })
    } else if let Some([watchdog, interval]) = scan(text, "watchdog * interval: *ns") {
        timed(watchdog, nanos(interval)?).map(WatchdogLine::Reference)
    } else if let Some([clocksource, interval]) = scan(text, "clocksource * interval: *ns") {
        timed(clocksource, nanos(interval)?).map(WatchdogLine::Watched)
    } else if let Some([behind, low, ahead, high]) = scan(text, "cpu* * < cpu* * (cycles)") {
        let cycles = number::<u64>(high)?.checked_sub(number(low)?)?;
        Some(WatchdogLine::CpuBehind {
            cpus: CpuPair { first: number(behind)?, second: number(ahead)? },
            cycles,
        })
    } else if let Some([watchdog, fields]) = scan(text, "'*' wd_*") {
        count(watchdog, fields).map(WatchdogLine::Reference)
    } else {
        let [clocksource, fields] = scan(text, "'*' cs_*")?;
        count(clocksource, fields).map(WatchdogLine::Watched)
    }
}

/// Reads `nsec: 500 wd_now: 4a wd_last: 1c mask: ff`, in which any field may be missing.
fn count(clocksource: &str, fields: &str) -> Option<Count> {
    let field = |label: &str| fields.split(' ').skip_while(|word| !word.ends_with(label)).nth(1);
    let raw = |label| field(label).and_then(hex);
    let raw = raw("now:").zip(raw("last:")).map(|(now, last)| RawCount { now, last, mask: raw("mask:") });
    Some(Count { clocksource: name(clocksource)?, nanos: field("nsec:").and_then(nanos), raw })
}

fn synchronization(text: &str) -> Option<Event> {
    const AFTER_DEMOTION: [&str; 4] = [
        "tsc found unstable after boot",
        "tsc appears to be running slowly",
        "override clocksource tsc is unstable",
        "kvm: smp vm created on host with unstable tsc",
    ];
    let check = strip_prefix(text, "checking ").unwrap_or(text);
    if let Some([first, second, outcome]) = scan(check, "tsc synchronization [cpu#* -> cpu#*]*") {
        let cpus = CpuPair { first: number(first)?, second: number(second)? };
        (!outcome.contains("passed")).then_some(Event::SyncCheck(cpus))
    } else if let Some([cycles]) = scan(text, "measured * cycles tsc warp") {
        Some(Event::Warp { cycles: number::<i64>(cycles)?.unsigned_abs() })
    } else if starts_with(text, "tsc warped randomly") {
        Some(Event::RandomWarp)
    } else if let Some([reason]) = scan(text, "marking tsc unstable due to*") {
        Some(Event::MarkedUnstable(stated_reason(reason.trim_matches([':', ' ', '.']))))
    } else {
        starts_with_any(text, &AFTER_DEMOTION).then_some(Event::KnownUnstable)
    }
}

fn stated_reason(reason: &str) -> StatedReason {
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
    } else if starts_with_any(reason, &["cyrix", "numaq", "summit"]) {
        StatedReason::Platform(text::excerpt(reason))
    } else {
        StatedReason::Other(text::excerpt(reason))
    }
}

fn repair(text: &str) -> Option<Event> {
    let kind = if let Some([cpu, before, after]) = scan(text, "tsc adjust differs: cpu* * --> *. restoring") {
        RepairKind::Restored {
            cpu: number(cpu)?,
            cycles: number::<i64>(after)?.checked_sub(number(before)?)?,
        }
    } else if let Some([cpu, cycles]) = scan(text, "tsc adjust: cpu*: * force to 0") {
        RepairKind::Zeroed { cpu: number(cpu)?, cycles: number(cycles)? }
    } else if let Some([cpu, cycles]) = scan(text, "tsc adjust compensate: cpu* observed * warp") {
        RepairKind::Compensated { cpu: number(cpu)?, cycles: number(cycles)? }
    } else if let Some([cpu, skew]) =
        scan(text, "bios bug: cpu#* improperly initialized, has * usecs tsc skew")
            .or(scan(text, "cpu#* had * usecs tsc skew"))
    {
        RepairKind::Rewritten { cpu: number(cpu)?, microseconds: number(skew)? }
    } else if starts_with_any(text, &["tsc adjust differs", "tsc adjust synchronize"]) {
        RepairKind::SocketAligned
    } else {
        return None;
    };
    Some(Event::Repair(kind))
}

fn arm_erratum(text: &str) -> Option<Event> {
    let is_of_32_bit = |name: &str| ERRATA_OF_32_BIT.iter().any(|number| name.contains(number));
    let worked_around = |name: &str| match text::excerpt(name) {
        name if is_of_32_bit(&name) => Erratum::TrappedFor32Bit { name },
        name => Erratum::Trapped { name: Some(name) },
    };
    let erratum = if let Some([_, name]) = scan(text, "enabling *workaround for *") {
        worked_around(name)
    } else if let Some([name]) = scan(text, "cpu features: detected: *") {
        (is_of_32_bit(name) || name.contains(ERRATUM_OF_64_BIT)).then(|| worked_around(name))?
    } else if scan::<1>(text, "cpu*: trapping cntvct access").is_some() {
        Erratum::Trapped { name: None }
    } else if let Some([name]) = scan(text, "can't enable workaround for * (clashes") {
        Erratum::Uncorrected { name: text::excerpt(name) }
    } else {
        let [_, first, _, second] = scan(text, "cntfrq mismatch: *(0x*), cpu*(0x*)")
            .or(scan(text, "cpu features: *cntfrq_el0. boot cpu: 0x*, cpu*: 0x*"))?;
        Erratum::FrequencyRegisters { first_hz: hex(first)?, second_hz: hex(second)? }
    };
    Some(Event::Erratum(erratum))
}

fn sleep(text: &str) -> Option<Event> {
    let has_woken = starts_with_any(text, &WAKING);
    (has_woken || starts_with_any(text, &GOING_TO_SLEEP)).then_some(Event::Sleep { has_woken })
}

/// Matches the start of `text` in any case. Each `*` takes the text up to the next literal, or all that is left.
fn scan<'a, const STARS: usize>(text: &'a str, form: &str) -> Option<[&'a str; STARS]> {
    // Nearly every form fails on its first byte.
    if !form.starts_with('*') && !starts_with(text, &form[..1]) {
        return None;
    }
    let mut literals = form.split('*');
    let mut rest = strip_prefix(text, literals.next()?)?;
    let mut taken = [""; STARS];
    for (field, literal) in taken.iter_mut().zip(literals) {
        let end = match literal.len() {
            0 => rest.len(),
            length => {
                rest.as_bytes().windows(length).position(|at| at.eq_ignore_ascii_case(literal.as_bytes()))?
            }
        };
        (*field, rest) = (&rest[..end], &rest[end + literal.len()..]);
    }
    Some(taken)
}

/// In any case. `start` is ASCII.
pub fn starts_with(text: &str, start: &str) -> bool {
    text.len() >= start.len() && text.bytes().zip(start.bytes()).all(|(a, b)| a.eq_ignore_ascii_case(&b))
}

fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| starts_with(text, start))
}

fn strip_prefix<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    starts_with(text, start).then(|| &text[start.len()..])
}

fn number<T: FromStr>(text: &str) -> Option<T> {
    text.trim().parse().ok()
}

/// The kernel prints a negative time as signed in some versions and as unsigned in others.
fn nanos(text: &str) -> Option<f64> {
    number::<i64>(text).or_else(|| number::<u64>(text).map(u64::cast_signed)).map(|nanos| nanos as f64)
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text, 16).ok()
}

fn megahertz(text: &str) -> Option<Frequency> {
    let mhz = number(text).filter(|mhz| PLAUSIBLE_MHZ.contains(mhz))?;
    let decimals = text.trim().split_once('.').map_or(0, |(_, decimals)| decimals.len().min(6));
    Some(Frequency { hz: (mhz * 1e6).round(), decimals })
}

/// The name of a clocksource, without its quotation marks or what follows it.
fn name(text: &str) -> Option<Clocksource> {
    let name =
        text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c)).find(|word| !word.is_empty());
    name.filter(|name| name.len() <= LONGEST_NAME).map(|name| name.to_ascii_lowercase().into())
}
