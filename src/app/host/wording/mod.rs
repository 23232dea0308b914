//! Findings that only inform, in words.

pub mod daemons;
pub mod notes;
pub mod platform;

use super::findings::ContextFinding;
use super::observation::TimeNamespace;
use crate::app::base::show;
use crate::app::base::words::Words;
use crate::app::diagnosis::evidence::system_clocks::WallSteps;
use crate::app::run::measurements::CounterAsleep;
use crate::app::run::snapshot::Snapshot;
use crate::app::run::wording::phrases::into_the_run;
use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_set::CpuSet;
use crate::counter::units::Nanos;

pub fn words(snapshot: &Snapshot, finding: &ContextFinding) -> Words {
    match finding {
        ContextFinding::Suspended { count, total, counter } => suspended(*count, *total, *counter),
        ContextFinding::WallClockStep(steps) => wall_step(*steps),
        ContextFinding::LeapSecond { is_inserted } => leap_second(*is_inserted),
        ContextFinding::CpuSetChanged { left, joined } => cpu_set_changed(snapshot, left, joined),
        ContextFinding::PartialCoverage { .. } => partial_coverage(snapshot),
        ContextFinding::CoarseCounter { step_ticks, step_nanos, hz } => {
            coarse_counter(*step_ticks, *step_nanos, *hz)
        }
        ContextFinding::NotInvariant => not_invariant(),
        ContextFinding::VirtualMachine => virtual_machine(snapshot),
        ContextFinding::TimeNamespace(offsets) => time_namespace(*offsets),
        ContextFinding::KernelLogUnreadable => unreadable_log(),
        ContextFinding::CircularReference(clocksource) => circular_reference(snapshot, clocksource),
    }
}

fn suspended(count: u64, total: Nanos, counter: Option<CounterAsleep>) -> Words {
    let counter = match counter {
        Some(CounterAsleep::Restarted) => ", and the counter restarted",
        Some(CounterAsleep::Stopped) => "; the counter paused and did not restart",
        Some(CounterAsleep::KeptCounting) => "; the counter kept counting and did not restart",
        None => "; what the counter did meanwhile was not seen",
    };
    let slept = show::time(total as f64);
    Words::new(format!("The machine was suspended for {slept}{counter}."))
        .evidence(format!("BOOTTIME gained {slept} on MONOTONIC in {}.", show::counted(count, "suspend")))
        .cause("Sleep or hibernation.")
        .advice("Never subtract raw values across a suspend. CLOCK_BOOTTIME counts the time asleep.")
        .figure("slept_s", total as f64 / 1e9)
}

fn wall_step(WallSteps { largest_nanos: size, largest_at: at, count }: WallSteps) -> Words {
    let way = if size > 0.0 { "forward" } else { "back" };
    Words::new(format!("Wall time was set {way} by {}.", show::time(size.abs())))
        .evidence(format!(
            "REALTIME moved against MONOTONIC about {}; {} seen.",
            into_the_run(at),
            show::counted(count, "step")
        ))
        .cause("A time daemon, a leap second or a user set the clock.")
        .advice("Time intervals with a monotonic clock, never with REALTIME.")
        .figure("step_ns", size)
}

fn leap_second(is_inserted: bool) -> Words {
    let (what, way) = if is_inserted { ("insert", "back") } else { ("delete", "forward") };
    Words::new(format!("The kernel will {what} a leap second at midnight UTC."))
        .evidence("adjtimex says that one is pending.")
        .cause(format!("A time daemon announced it. Wall time will step {way} by a second."))
        .advice("Time intervals with a monotonic clock. Do not mix servers that smear the second with ones that step.")
}

fn cpu_set_changed(snapshot: &Snapshot, left: &CpuSet, joined: &CpuSet) -> Words {
    let changes = [(left, "left"), (joined, "joined")].into_iter().filter(|(cpus, _)| !cpus.is_empty());
    let changes =
        changes.map(|(cpus, verb)| format!("{} {verb}", cpus.phrase())).collect::<Vec<_>>().join(" and ");
    Words::new(format!("{changes} during the run."))
        .evidence(format!(
            "{} now under test. What was seen on the others still counts.",
            show::counted(snapshot.coverage.tested.len() as u64, "CPU")
        ))
        .cause("Hot-plug, or a change of cpuset or affinity from outside.")
        .advice("Run again once the set of CPUs is settled.")
}

fn partial_coverage(snapshot: &Snapshot) -> Words {
    let coverage = &snapshot.coverage;
    let reasons: Vec<_> = coverage
        .omissions()
        .iter()
        .map(|(reason, cpus)| format!("{}: {}", cpus.phrase(), reason.phrase()))
        .collect();
    let (tested, all) = (coverage.tested.len(), coverage.tested.len() + coverage.untested.len());
    Words::new(format!("The verdict covers {tested} of {all} CPUs."))
        .evidence(format!("{}.", reasons.join("; ")))
        .cause("By default only the affinity mask is probed, and isolated CPUs are left in peace.")
        .advice("Add --cpus all to probe every online CPU that the cpuset allows.")
}

fn coarse_counter(step: u32, nanos: f64, hz: f64) -> Words {
    Words::new(format!("The counter moves in steps of {}.", show::time(nanos)))
        .evidence(format!(
            "It advances by up to {} at a time, at {}.",
            show::counted(step.into(), "tick"),
            show::frequency(hz)
        ))
        .cause("It is built that way. Equal reads are normal, and every bound is widened by one step.")
        .advice("Do not use its values as unique ids, and time short code in batches.")
        .figure("step_ns", nanos)
}

fn not_invariant() -> Words {
    Words::new("The processor does not promise a constant rate.")
        .evidence("The invariant bit (CPUID 0x80000007, EDX bit 8) is clear.")
        .cause("An old processor, or a hypervisor that hides the bit so that the guest can migrate.")
        .advice("Rely on measurement: `clockscope check --duration 1min` compares the rate idle and busy.")
}

fn virtual_machine(snapshot: &Snapshot) -> Words {
    let facts = &snapshot.host.facts;
    Words::new("This is a virtual machine: the verdict holds for its present host.")
        .evidence(format!("The hypervisor is {}.", facts.hypervisor.as_deref().unwrap_or("not named")))
        .cause(
            "Virtual CPUs move between real ones, and a migration can step the counter or change its rate.",
        )
        .advice("Check again after a migration or a restore.")
}

fn time_namespace(TimeNamespace { monotonic, boottime }: TimeNamespace) -> Words {
    let (on_monotonic, on_boottime) = (show::time(monotonic as f64), show::time(boottime as f64));
    Words::new(format!("This process is in a time namespace, which adds {on_monotonic} to MONOTONIC and {on_boottime} to BOOTTIME."))
        .evidence("The offsets are those in /proc/self/timens_offsets. The counter and wall time have none.")
        .cause("A container runtime or `unshare --time` made the namespace.")
        .advice("Do not compare these clocks' readings with ones from outside the namespace.")
        .figure("monotonic_offset_ns", monotonic as f64)
        .figure("boottime_offset_ns", boottime as f64)
}

fn unreadable_log() -> Words {
    Words::new("The kernel log is unreadable or has wrapped, so the kernel's opinion of the counter is unknown.")
        .evidence("/dev/kmsg could not be opened, or holds no line about clocks.")
        .cause("Reading it takes CAP_SYSLOG where kernel.dmesg_restrict is set, and containers often lack the device.")
        .advice("Run as root, or judge a saved log: journalctl -k -b | clockscope host --kernel-log -")
}

fn circular_reference(snapshot: &Snapshot, clocksource: &Clocksource) -> Words {
    let others = snapshot.frequencies().into_iter().skip(1);
    let others: Vec<_> = others
        .filter_map(|figure| {
            Some(format!("{} {}", figure.source, show::signed_rate(figure.ppm_above_measured?)))
        })
        .collect();
    let outside = if others.is_empty() {
        "There is no other figure.".into()
    } else {
        format!("Other figures: {}.", others.join(", "))
    };
    let words = if snapshot.host.is_circular().is_some() {
        Words::new("The frequency is the kernel's own figure, not the true rate.").evidence(format!(
            "With the {clocksource} clocksource the reference clock is the counter, scaled."
        ))
    } else {
        Words::new("The frequency may be only the kernel's own figure, and not the true rate.").evidence(
            format!("clockscope does not know the {clocksource} clocksource, which may be this counter."),
        )
    };
    words
        .evidence(outside)
        .cause(
            "The error bar says how well that figure was recovered. The crystal may be tens of ppm from it.",
        )
        .advice("For true seconds, calibrate against a witness: --reference rtc or chrony, or --ntp SERVER.")
}
