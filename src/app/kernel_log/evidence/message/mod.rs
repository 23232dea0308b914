//! The kernel's messages about clocks, in the wordings of Linux 2.6 and later. Each is a row of a table.

mod fields;

use std::sync::LazyLock;

use self::fields::*;
use super::event::{
    Erratum, Event, FrequencyFault, FrequencyKind, KernelVersion, Leap, RepairKind, WatchdogLine,
};
use super::form::{Fields, Index, number, scan, strip_prefix};
use crate::input::text;

/// Most messages gained one of these at some time, so they are matched without it.
pub const SUBSYSTEMS: [&str; 11] = [
    "clocksource: ",
    "tsc: ",
    "time.c: ",
    "time_init: ",
    "arch_timer: ",
    "arm_arch_timer: ",
    "[firmware bug]: ",
    "acpi: ",
    "pm: ",
    "hibernation: ",
    "timekeeping: ",
];
/// Starts the first line of several reports, up to a colon.
pub const WATCHDOG: &str = "timekeeping watchdog";

/// A form, and what a message of that form says. The first row that matches and gives an event counts.
type Row = (&'static str, fn(Fields) -> Option<Event>);

#[rustfmt::skip]
pub const MESSAGES: &[Row] = &[
    // The start of a boot.
    ("-- reboot --", |_| Some(Event::Reboot)),
    ("-- boot * --", |_| Some(Event::Reboot)),
    ("linux version *", |[release, ..]| KernelVersion::parse(release).map(Event::Version)),
    ("kernel command line: *", parameters),
    ("command line: *", parameters),
    ("hypervisor detected: *", hypervisor),
    ("booting paravirtualized kernel on *", hypervisor),
    ("kvm-clock: using msrs", |_| Some(Event::Hypervisor("KVM".into()))),

    // The counter's frequency.
    ("detected * mhz processor", |[mhz, ..]| frequency(FrequencyKind::Processor, mhz)),
    ("detected * mhz tsc", |[mhz, ..]| frequency(FrequencyKind::Tsc, mhz)),
    ("refined tsc clocksource calibration: * mhz", |[mhz, ..]| frequency(FrequencyKind::Refined, mhz)),
    ("previous calibrated tsc freq: * mhz", |[mhz, ..]| frequency(FrequencyKind::Restated, mhz)),
    ("decrementer frequency = * mhz", |[mhz, ..]| frequency(FrequencyKind::Firmware, mhz)),
    ("cp15 *running at *mhz", arm_frequency),
    ("architected *running at *mhz", arm_frequency),
    ("tsc freq recalibrated by [*]: * mhz", |[timer, mhz, ..]| remeasured(timer, mhz)),
    ("pit calibration deviates from *: * *", |[timer, _, khz, ..]| remeasured(timer, &format!("{:.3}", f64::from(number::<u32>(khz)?) / 1e3))),
    ("warning: tsc freq calibrated by cpuid/msr differs", |_| Some(Event::FrequencyFault(FrequencyFault::Contradicted))),
    ("frequency not available", no_frequency),
    ("architected timer frequency not available", no_frequency),
    ("warning: estimating decrementer frequency", no_frequency),

    // Clocksources.
    ("switched to clocksource *", switched),
    ("switching to clocksource *", switched),
    ("time: * clocksource has been installed", switched),
    ("hpet0: *-bit * mhz counter", |[_, mhz, ..]| tick_rate("hpet", megahertz(mhz)?.hz)),
    ("hpet0: * timers, * hz", |[_, hz, ..]| tick_rate("hpet", number(hz)?)),
    ("clocksource *mask: * max_cycles: 0x*, max_idle_ns: * ns", registered),
    ("*mask: * max_cycles: 0x*, max_idle_ns: * ns", registered),

    // The watchdog.
    ("long readout interval", |_| Some(Event::SkippedCheck)),
    ("watchdog * read timed out", |_| Some(Event::SkippedCheck)),
    ("wd-*clock-skew test skipped", |_| Some(Event::SkippedCheck)),
    ("cpus * ahead of cpu * for clocksource *", |fields| cpus_off(fields, true)),
    ("cpus * behind cpu * for clocksource *", |fields| cpus_off(fields, false)),
    ("marking clocksource * unstable*", verdict),
    ("clocksource * unstable (delta = * ns*", delta),
    ("wd-*-wd excessive read-back delay of *ns", slow_read),
    ("wd-*-wd read-back delay of *ns, attempt", slow_read),
    ("wd-*-wd read-back delay *ns, attempt", slow_read),
    // A mail program wrapped the line.
    ("read-back delay of *ns, attempt", |[delay, ..]| slow_read(["", delay, "", "", ""])),
    ("* read-back delay of *", slow_watchdog),
    ("clocksource '*' skewed * ns*over watchdog '*' interval of * ns", skewed),
    ("'*' skewed * ns*over watchdog '*' interval of * ns", skewed),
    ("watchdog * interval: *ns", |[clock, time, ..]| report(WatchdogLine::Reference(timed(clock, nanos(time)?)?))),
    ("clocksource * interval: *ns", |[clock, time, ..]| report(WatchdogLine::Watched(timed(clock, nanos(time)?)?))),
    ("cpu* * < cpu* * (cycles)", cpu_behind),
    ("'*' wd_*", |[clock, fields, ..]| report(WatchdogLine::Reference(count(clock, fields)?))),
    ("'*' cs_*", |[clock, fields, ..]| report(WatchdogLine::Watched(count(clock, fields)?))),
    ("'*' *is current clocksource", |[clock, ..]| name(clock).map(Event::InUse)),

    // The CPUs' counters against each other, and the kernel's verdict.
    ("checking tsc synchronization [cpu#* -> cpu#*]*", sync_check),
    ("tsc synchronization [cpu#* -> cpu#*]*", sync_check),
    ("measured * cycles tsc warp", |[cycles, ..]| Some(Event::Warp { cycles: number::<i64>(cycles)?.unsigned_abs() })),
    ("tsc warped randomly", |_| Some(Event::RandomWarp)),
    ("marking tsc unstable due to*", |[reason, ..]| Some(Event::MarkedUnstable(stated_reason(reason.trim_matches([':', ' ', '.']))))),
    ("tsc found unstable after boot", |_| Some(Event::KnownUnstable)),
    ("tsc appears to be running slowly", |_| Some(Event::KnownUnstable)),
    ("override clocksource tsc is unstable", |_| Some(Event::KnownUnstable)),
    ("kvm: smp vm created on host with unstable tsc", |_| Some(Event::KnownUnstable)),

    // Repairs.
    ("tsc adjust differs: cpu* * --> *. restoring", restored),
    ("tsc adjust: cpu*: * force to 0", |[cpu, cycles, ..]| Some(Event::Repair(RepairKind::Zeroed { cpu: number(cpu)?, cycles: number(cycles)? }))),
    ("tsc adjust compensate: cpu* observed * warp", |[cpu, cycles, ..]| Some(Event::Repair(RepairKind::Compensated { cpu: number(cpu)?, cycles: number(cycles)? }))),
    ("bios bug: cpu#* improperly initialized, has * usecs tsc skew", rewritten),
    ("cpu#* had * usecs tsc skew", rewritten),
    ("tsc adjust differs", |_| Some(Event::Repair(RepairKind::SocketAligned))),
    ("tsc adjust synchronize", |_| Some(Event::Repair(RepairKind::SocketAligned))),

    // Errata of Arm counters.
    ("enabling *workaround for *", |[_, name, ..]| worked_around(name)),
    ("cpu features: detected: *", |[name, ..]| (is_of_32_bit(name) || name.contains(ERRATUM_OF_64_BIT)).then(|| worked_around(name))?),
    ("cpu*: trapping cntvct access", |_| Some(Event::Erratum(Erratum::Trapped { name: None }))),
    ("can't enable workaround for * (clashes", |[name, ..]| Some(Event::Erratum(Erratum::Uncorrected { name: text::excerpt(name) }))),
    ("cntfrq mismatch: *(0x*), cpu*(0x*)", frequency_registers),
    ("cpu features: *cntfrq_el0. boot cpu: 0x*, cpu*: 0x*", frequency_registers),

    // Sleep and migration.
    ("suspend entry", going_to_sleep),
    ("hibernation entry", going_to_sleep),
    ("creating hibernation image", going_to_sleep),
    ("creating image", going_to_sleep),
    ("entering mem sleep", going_to_sleep),
    ("preparing to enter system sleep state s3", going_to_sleep),
    ("preparing to enter system sleep state s4", going_to_sleep),
    ("suspend exit", waking),
    ("hibernation exit", waking),
    ("low-level resume complete", waking),
    ("waking up from system sleep", waking),
    ("enabling non-boot cpus", waking),
    ("resume of devices complete", waking),
    ("restore of devices complete", waking),
    ("timekeeping suspended for", waking),
    ("suspending xenstore", |_| Some(Event::Migration)),
    ("xen:manage: suspending xenstore", |_| Some(Event::Migration)),

    // The system clocks.
    ("clock: inserting leap second", |_| Some(Event::LeapSecond(Leap::Inserted))),
    ("clock: deleting leap second", |_| Some(Event::LeapSecond(Leap::Deleted))),
    ("clocksource/*: time went backwards: *delta=*", went_back),
    ("timer isr*: time went backwards: *delta=*", went_back),
];

/// Messages about clocks that are known to be of no weight.
const REMARKS: &[&str] = &[
    "fast tsc calibration",
    "unable to calibrate against pit",
    "pit calibration matches",
    "using * calibration",
    "hpet/pmtimer calibration failed",
    "no reference (hpet/pmtimer) available",
    "initial usec timer",
    "marking tsc async resets",
    "tsc adjust: cpu*not forced",
    "checking tsc synchronization*passed",
    "tsc synchronization*passed",
    "checking clocksource * synchronization",
    "not enough cpus to check",
    "cpu * check durations",
    "no current clocksource",
    "override clocksource * deferring",
    "* retried * times before success",
    "* wd-wd read-back delay",
    "*mask: * max_cycles: ",
    "timebase mult",
    "processor frequency",
    "sched_clock: marking",
    "hpet: hpet dysfunctional",
    "hpet: * channels",
    "hpet: * timers",
    "hpet: hpet id",
    "kvm-clock: cpu ",
    "kvm-clock: using sched offset",
    "warning: invalid trigger for irq",
    "warning: please fix your firmware",
    "tsc doesn't count with p0 frequency",
    "tsc_deadline disabled",
    "using * timekeeping",
    "using * mhz wall",
];

/// Reads a single-spaced message.
pub fn parse(message: &str) -> Option<Event> {
    static INDEX: LazyLock<Index<&Row>> =
        LazyLock::new(|| Index::new(MESSAGES.iter().map(|row| (row.0, row))));
    let text = without_subsystem(message);
    INDEX.candidates(text).iter().find_map(|(form, read)| read(scan(text, form)?))
}

pub fn is_known_remark(message: &str) -> bool {
    static INDEX: LazyLock<Index<&str>> =
        LazyLock::new(|| Index::new(REMARKS.iter().map(|&form| (form, form))));
    let text = without_subsystem(message);
    INDEX.candidates(text).iter().any(|form| scan(text, form).is_some())
}

fn without_subsystem(message: &str) -> &str {
    let text = SUBSYSTEMS.iter().fold(message, |text, name| strip_prefix(text, name).unwrap_or(text));
    strip_prefix(text, WATCHDOG).and_then(|rest| rest.split_once(": ")).map_or(text, |(_, rest)| rest)
}
