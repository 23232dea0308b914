//! Why the kernel gave up the counter, in words. Cause and advice follow from the reason that the kernel gave.

use super::phrases::{Explanation, SAVE_WHOLE_LOG, cycles, price, run_check, when};
use super::watchdog;
use crate::app::base::words::Words;
use crate::app::kernel_log::evidence::{CpuPair, CpusOff, Demotion, Generation, Reason, StatedReason};
use crate::app::kernel_log::findings::Boot;

pub fn words(boot: &Boot, demotion: &Demotion) -> Words {
    let Explanation { evidence, cause, advice, .. } = explain(boot, demotion);
    let now_on = match boot.clocksource {
        _ if is_only_reported(demotion) => {
            "By its own words it changes nothing unless it is booted with clocksource_failover.".into()
        }
        Some(name) if Some(name) == demotion.other_in_use() => {
            format!("{name} was in use already, so the system clocks did not change.")
        }
        Some(name) if !name.is_counter() => format!("The kernel is now on {name}."),
        Some(name) if !boot.is_saved => format!("The kernel still uses {name}."),
        Some(name) if boot.log.clocksource.as_ref() != Some(name) => {
            format!("current_clocksource gives {name} all the same.")
        }
        _ => "The log does not show what took its place.".into(),
    };
    let restart = "The log's time stamps go back to near zero there, so the counter had restarted.";
    let report = match &demotion.reason {
        Reason::Watchdog(report) => Some(report),
        _ => None,
    };
    Words::new(format!("The kernel {}.", clause(boot, demotion)))
        .evidence("This is the kernel's opinion, from its log.")
        .evidence(evidence)
        .evidence(if demotion.moment.has_restarted_stamp { restart } else { "" })
        .evidence(cpus_off(&demotion.cpus_off))
        .evidence(now_on)
        .cause(cause)
        .advice(
            boot.clocksource
                .and_then(price)
                .into_iter()
                .fold(advice, |advice, price| format!("{advice} {price}")),
        )
        .figure("after_boot_s", demotion.moment.after_boot_s)
        .figure("skew_ns", report.and_then(|report| report.skew_ns))
        .figure("skew_ppm", report.and_then(|report| report.skew_ppm()))
}

/// What the kernel did, when and why: `gave up the counter at boot: ...`.
pub fn clause(boot: &Boot, demotion: &Demotion) -> String {
    let (when, what) = (when(demotion.moment), explain(boot, demotion).what);
    match demotion.other_in_use() {
        _ if is_only_reported(demotion) => {
            format!("called the counter unstable{when}, and changed nothing: {what}")
        }
        Some(name) => format!("called the counter unstable{when}, and stays on {name}: {what}"),
        None => format!("gave up the counter{when}: {what}"),
    }
}

fn is_only_reported(demotion: &Demotion) -> bool {
    demotion.generation == Generation::Oldest { has_failover: false }
}

fn explain(boot: &Boot, demotion: &Demotion) -> Explanation {
    match &demotion.reason {
        Reason::Warp { cpus, cycles: count, is_random } => {
            let cpus = cpus
                .map_or("two CPUs".into(), |CpuPair { first, second }| format!("CPUs {first} and {second}"));
            let distance = count.map_or(String::new(), |count| cycles(boot, count) + " ");
            let evidence = if *is_random {
                "Each was ahead of the other in turn, so no offset can repair it."
            } else {
                ""
            };
            Explanation {
                evidence: evidence.into(),
                ..cpus_apart(boot, demotion, format!("{cpus} were {distance}apart"))
            }
        }
        Reason::CpuBehind { cpus: CpuPair { first, second }, cycles: count } => cpus_apart(
            boot,
            demotion,
            format!("CPU {first} was {} behind CPU {second}", cycles(boot, *count)),
        ),
        Reason::Watchdog(report) => watchdog::explain(boot, demotion, report),
        Reason::Stated(reason) => stated(boot, demotion, reason),
        Reason::Unstated => unknown(boot, "the lines that give its reason are missing".into()),
    }
}

fn cpus_apart(boot: &Boot, demotion: &Demotion, what: String) -> Explanation {
    let (cause, remedy) = if boot.is_guest {
        (
            "The hypervisor, or its host, left the virtual CPUs' counters apart.",
            "Check the host's counters, and update the hypervisor.",
        )
    } else if demotion.moment.is_after_resume {
        (
            "The firmware left the CPUs' counters apart when the machine woke.",
            "A reboot brings the counter back until the next sleep. Look for a firmware update.",
        )
    } else {
        (
            "Firmware or a hypervisor left the CPUs' counters apart.",
            "Try a cold boot, and look for a firmware update if it recurs.",
        )
    };
    let place = if boot.is_saved { " on that machine" } else { "" };
    Explanation::new(what, cause, format!("{remedy} `clockscope check`{place} shows which CPUs are off."))
}

fn stated(boot: &Boot, demotion: &Demotion, reason: &StatedReason) -> Explanation {
    const USE_SYSTEM_CLOCK: &str = "Take the time from clock_gettime, not from the raw counter.";
    let check = run_check(boot);
    match reason {
        StatedReason::BootParameter(parameter) => Explanation::new(
            format!("it was booted with {parameter}"),
            "The kernel measured nothing: the boot parameter told it to.",
            format!(
                "{check} If the counter passes, and nobody knows of a reason for {parameter}, remove it."
            ),
        ),
        StatedReason::Unsynchronized => Explanation::new(
            "it assumed that the CPUs' counters are not synchronised",
            "The kernel measured nothing: it assumes so where there are several sockets and no promise of a constant rate.",
            if boot.is_guest {
                format!(
                    "{check} If the counter passes and the guest need not migrate, show it the invariant bit (invtsc in QEMU)."
                )
            } else {
                format!(
                    "{USE_SYSTEM_CLOCK} If this is a guest, its hypervisor may be hiding the invariant bit."
                )
            },
        ),
        StatedReason::HaltsInIdle | StatedReason::HaltsInC1e | StatedReason::FollowsCpufreq
            if boot.is_guest =>
        {
            Explanation::new(
                "it is not promised to keep one rate in every power state",
                "The kernel measured nothing: the hypervisor hides the invariant bit, or shows the guest idle states.",
                format!(
                    "{USE_SYSTEM_CLOCK} Give the guest the hypervisor's own clock, or the invariant bit if it need not migrate."
                ),
            )
        }
        StatedReason::HaltsInIdle => Explanation::new(
            "it stops in idle",
            "The processor does not promise to keep counting in its deep idle states, and the kernel uses them.",
            format!(
                "{USE_SYSTEM_CLOCK} To keep the counter at a cost in power, boot with processor.max_cstate=1 intel_idle.max_cstate=1."
            ),
        ),
        StatedReason::HaltsInC1e => Explanation::new(
            "it stops in idle, in AMD's C1E state",
            "The firmware has turned C1E on, and this processor does not count in it.",
            format!(
                "{USE_SYSTEM_CLOCK} To keep the counter at a cost in power, turn C1E off in the firmware's setup."
            ),
        ),
        StatedReason::FollowsCpufreq => Explanation::new(
            "its rate follows the CPU's frequency",
            "This processor has no constant rate, and the kernel changed its frequency.",
            format!(
                "{USE_SYSTEM_CLOCK} To keep the counter, turn frequency scaling off in the firmware's setup."
            ),
        ),
        StatedReason::Hypervisor(name) => Explanation::new(
            format!("it runs on {name}"),
            format!(
                "That is normal on {name} without an invariant counter, but the kernel should then use the hypervisor's clock."
            ),
            "Find out why the hypervisor's clock is not in use: look at the boot parameters and the guest's configuration.",
        ),
        StatedReason::KvmSawBackwards
            if demotion.moment.is_after_resume || demotion.moment.has_restarted_stamp =>
        {
            Explanation::new(
                "KVM saw that the counter had restarted",
                "The counter restarts in a sleep, and a virtual machine on this host ran on both sides of one.",
                "Reboot to get the counter back. Update the kernel, or stop the guests before the host sleeps.",
            )
        }
        StatedReason::KvmSawBackwards => Explanation::new(
            "KVM saw it go back",
            "A virtual CPU came to a real one with a lower count: the CPUs are apart, or the counter restarted in a sleep.",
            format!("{check} Look for a firmware update."),
        ),
        StatedReason::Uncalibrated => Explanation::new(
            "it could not find the counter's frequency",
            "The processor gave none, and calibration against the PIT, the HPET and the PM timer failed. The counter itself may be sound.",
            if boot.is_guest {
                "Give the guest a paravirtual clock or an HPET, or boot it when the host is less busy."
            } else {
                "Turn the HPET or the legacy timer on in the firmware's setup, or update the firmware and the kernel."
            },
        ),
        StatedReason::UvFirmware => Explanation::new(
            "the firmware reported that the sockets are not synchronised",
            "The firmware of this UV system could not align the sockets' counters.",
            format!("Ask the vendor for a firmware update. {USE_SYSTEM_CLOCK}"),
        ),
        StatedReason::Platform(name) => Explanation::new(
            format!("its reason was \"{name}\""),
            "The kernel measured nothing: it never trusts the counter on this kind of machine.",
            USE_SYSTEM_CLOCK,
        ),
        StatedReason::Other(text) if !text.is_empty() => unknown(boot, format!("its reason was \"{text}\"")),
        StatedReason::Other(_) | StatedReason::Watchdog | StatedReason::SyncCheck => {
            unknown(boot, "it gave no figures".into())
        }
    }
}

fn unknown(boot: &Boot, what: String) -> Explanation {
    let advice = format!("{SAVE_WHOLE_LOG} {}", run_check(boot));
    Explanation::new(what, "The log does not show whether the counter was at fault.", advice)
}

fn cpus_off(found: &[CpusOff]) -> String {
    let phrase = |off: &CpusOff| {
        format!(
            "{} {} CPU {}",
            off.cpus.phrase(),
            if off.are_ahead { "ahead of" } else { "behind" },
            off.reference
        )
    };
    let phrases: Vec<_> = found.iter().map(phrase).collect();
    if phrases.is_empty() { String::new() } else { format!("It then found {}.", phrases.join(", and ")) }
}
