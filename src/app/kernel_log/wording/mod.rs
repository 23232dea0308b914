//! What the kernel's log says, in words.

pub mod demotion;
pub mod frequency;
pub mod leap;
pub mod paste;
pub mod phrases;
pub mod steps;
pub mod wall_time;
pub mod watchdog;

use self::phrases::{cycles, price, when};
use super::evidence::paste::Writer;
use super::evidence::{Erratum, Repair, RepairKind};
use super::findings::{Boot, EarlierTrouble, LogFinding, is_slow};
use crate::app::base::show;
use crate::app::base::words::Words;
use crate::app::run::snapshot::Snapshot;
use crate::counter::clocksource::Clocksource;

pub fn words(snapshot: &Snapshot, finding: &LogFinding) -> Words {
    words_of_boot(&Boot::latest(snapshot), finding)
}

fn words_of_boot(boot: &Boot, finding: &LogFinding) -> Words {
    match finding {
        LogFinding::Demoted(demotion) => demotion::words(boot, demotion),
        LogFinding::PassedOver { hypervisor } => Words::new(format!(
            "The kernel does not use the counter directly on {hypervisor}."
        ))
        .evidence("It marked the counter unstable because of the hypervisor, and measured nothing.")
        .cause(format!(
            "That is normal on {hypervisor} without an invariant counter: a migration may change its rate."
        ))
        .advice("Nothing is needed. Take the time from clock_gettime, not from the raw counter."),
        LogFinding::WrongRate { used, other } => frequency::wrong_rate(boot, *used, *other),
        LogFinding::DoubtfulRate(fault) => frequency::doubtful_rate(*fault),
        LogFinding::Repaired(repair) => repaired(boot, repair),
        LogFinding::Erratum(found) => erratum(found),
        LogFinding::LeftCounter { counter, now } => {
            other_clocksource(boot, now, format!("The clocksource changed from {counter} to {now}."))
        }
        LogFinding::SlowClocksource(now) => {
            other_clocksource(boot, now, format!("The kernel ends on {now}, not on the counter."))
        }
        LogFinding::EarlierBoot(trouble) => earlier_boot(boot, trouble),
        LogFinding::LeapSecond(leap) => leap::leap_second(Writer::Kernel, *leap),
    }
}

/// The headline where the host's claims were all that was asked about.
pub fn headline_of_pass(snapshot: &Snapshot) -> String {
    let boot = Boot::latest(snapshot);
    let clocksource = boot.clocksource.map_or("an unknown clocksource", Clocksource::name);
    if let Some(sentence) = passed_over(&boot) {
        sentence
    } else if boot.log.is_blank() {
        format!(
            "The kernel uses {clocksource}. Its log is unavailable or has wrapped, so its opinion is unknown."
        )
    } else {
        format!("The kernel uses {clocksource}, and its log shows no demotion of the counter.")
    }
}

fn passed_over(boot: &Boot) -> Option<String> {
    let (hypervisor, instead) =
        (boot.passed_over_for()?, boot.clocksource.map_or("the hypervisor's clock", Clocksource::name));
    Some(format!("The kernel uses {instead}, which is normal on {hypervisor} without an invariant counter."))
}

fn repaired(boot: &Boot, Repair { moment, kind }: &Repair) -> Words {
    let size = |count: i64| cycles(boot, count.unsigned_abs());
    let evidence = match *kind {
        RepairKind::Restored { cpu, cycles } => {
            format!("TSC_ADJUST of CPU {cpu} had changed by {}, and the kernel restored it.", size(cycles))
        }
        RepairKind::Zeroed { cpu, cycles } => {
            format!("TSC_ADJUST of CPU {cpu} was off by {}, and the kernel cleared it.", size(cycles))
        }
        RepairKind::SocketAligned => {
            "TSC_ADJUST differed between the CPUs of a socket, and the kernel made it equal.".into()
        }
        RepairKind::Compensated { cpu, cycles } => {
            format!(
                "CPU {cpu} came online {} from the rest, and the kernel moved its TSC_ADJUST.",
                size(cycles)
            )
        }
        RepairKind::Rewritten { cpu, microseconds } => {
            format!(
                "CPU {cpu} was off by {}, and the kernel wrote its counter.",
                show::time((microseconds as f64).abs() * 1e3)
            )
        }
    };
    Words::new(format!("The kernel repaired a counter{}.", when(*moment)))
        .evidence(evidence)
        .cause(if boot.is_guest {
            "The hypervisor changed the counter."
        } else {
            "Firmware changed the counter."
        })
        .advice("Nothing is needed while the check passes. An update may remove the cause.")
        .figure("after_boot_s", moment.after_boot_s)
}

fn erratum(erratum: &Erratum) -> Words {
    const TRAPPED: &str = "The kernel traps each read of the counter, so reads are slow.";
    const WRONG_READS: &str = "A read of this processor's counter can return a wrong value.";
    match erratum {
        Erratum::Trapped { name } => Words::new(TRAPPED)
            .evidence(format!("Its log shows a workaround for {}.", name.as_deref().unwrap_or("an erratum of the counter")))
            .cause(format!("{WRONG_READS} The kernel checks each one, and clock_gettime becomes a system call."))
            .advice("Keep the workaround. `clockscope cost` shows what a read takes. Where milliseconds will do, use the coarse clocks."),
        Erratum::TrappedFor32Bit { name } => Words::new("The kernel traps reads of the counter by 32-bit programs, so those are slow.")
            .evidence(format!("Its log shows a workaround for {name}."))
            .cause("On this processor a 32-bit program can get a wrong value from the counter.")
            .advice("Nothing is needed: 64-bit programs are not affected."),
        Erratum::Uncorrected { name } => Words::new("The kernel could not turn on a workaround for the counter.")
            .evidence(format!("Its log says that the one for {name} clashes with another."))
            .cause(WRONG_READS)
            .advice("Update the kernel and the device tree. `clockscope check --duration 1min` looks for wrong reads."),
        Erratum::FrequencyRegisters { first_hz, second_hz } => Words::new("The firmware states two different frequencies for the counter.")
            .evidence(format!("One CNTFRQ register holds {} and another {}.", show::hertz(*first_hz as f64), show::hertz(*second_hz as f64)))
            .cause("The firmware must set CNTFRQ alike everywhere, and did not.")
            .advice("Update the firmware. Until then, measure the frequency rather than read it from CNTFRQ."),
    }
}

fn other_clocksource(boot: &Boot, now: &Clocksource, summary: String) -> Words {
    let cost = price(now).unwrap_or_default();
    if let Some(parameter) = boot.choosing_parameter() {
        let advice = if is_slow(now) {
            format!("{} If the counter passes, remove {parameter}.", phrases::run_check(boot))
        } else {
            "Nothing is needed if that is what you meant.".into()
        };
        let words = Words::new(summary).evidence(format!("It was booted with {parameter}. {cost}"));
        return words.cause("The boot parameter chose it.").advice(advice);
    }
    let shown = if boot.log.clocksource.as_ref() == Some(now) {
        "The log shows the switch, and no reason for it."
    } else {
        "current_clocksource says so, and the log shows neither the switch nor a reason."
    };
    let check = phrases::run_check(boot);
    let (cause, remedy) = match boot.offers_counter {
        _ if !is_slow(now) && boot.is_guest => (
            "Somebody chose it, or the log lacks the lines that say what became of the counter.",
            "Nothing is needed if that is what you meant. Otherwise read the whole of that boot's log (journalctl -k -b).".into(),
        ),
        Some(true) => (
            "Somebody chose it: the kernel still offers the counter.",
            format!("{check} If the counter passes, write its name to current_clocksource. That takes no reboot."),
        ),
        Some(false) => (
            "The kernel gave up the counter, since it no longer offers it. The log lacks the lines that say why.",
            format!("{} {check}", phrases::SAVE_WHOLE_LOG),
        ),
        None => (
            "Somebody chose it, or the log lacks the lines that say what became of the counter.",
            format!("{} {check}", phrases::SAVE_WHOLE_LOG),
        ),
    };
    let in_guest = if boot.is_guest && is_slow(now) {
        " In a guest, the hypervisor's own clock is the quick choice where there is one."
    } else {
        ""
    };
    Words::new(summary).evidence(format!("{shown} {cost}")).cause(cause).advice(format!("{remedy}{in_guest}"))
}

fn earlier_boot(latest: &Boot, EarlierTrouble { index, warning, troubled_boots }: &EarlierTrouble) -> Words {
    let earlier = &latest.log.earlier_boots;
    let boot = Boot::saved(&earlier[*index]);
    let clause = match &**warning {
        LogFinding::Demoted(demotion) => demotion::clause(&boot, demotion),
        LogFinding::WrongRate { used, other } => frequency::wrong_rate_clause(*used, *other),
        LogFinding::DoubtfulRate(fault) => frequency::doubtful_rate_clause(*fault).into(),
        _ => format!("ended on {}", boot.clocksource.map_or("another clocksource", Clocksource::name)),
    };
    let which = if index + 1 == earlier.len() { "the boot before the latest" } else { "an earlier boot" };
    Words::new(format!("In {which}, the kernel {clause}."))
        .evidence(boot.log.started.map_or(String::new(), |date| format!("That boot began on {date}.")))
        .evidence(format!("Of {} looked at, {troubled_boots} had trouble.", show::counted(earlier.len() as u64, "earlier boot")))
        .cause("The verdict is for the latest boot alone. Either the cause is gone, or it strikes only some boots.")
        .advice("If nothing was changed in between, expect it again, and check after each boot, cold and warm.")
        .figure("troubled_boots", *troubled_boots as f64)
}
