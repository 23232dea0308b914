//! Which of the host's facts deserve a second look, and why.

use crate::app::kernel_log::findings::is_slow;
use crate::app::run::snapshot::Snapshot;
use crate::app::true_time::observation::WitnessKind;

/// A fact in a few words, and what follows from it.
pub struct HostNote {
    pub fact: String,
    pub meaning: &'static str,
}

pub fn all(snapshot: &Snapshot) -> Vec<HostNote> {
    let facts = &snapshot.host.facts;
    let note = |fact: &str, meaning| HostNote { fact: fact.into(), meaning };
    let parameters = facts.boot_parameters.iter().filter_map(|word| Some(note(word, boot_parameter(word)?)));
    let mut witnesses = snapshot.true_time.witnesses.iter();
    let is_chronyd_synchronised =
        witnesses.any(|one| one.id.kind == WitnessKind::Chrony && one.offset.is_some());
    let others = [
        facts.clocksource.as_ref().filter(|name| is_slow(name)).map(|name| {
            note(&format!("clocksource {name}"), "Every precise read of the time is a system call.")
        }),
        snapshot
            .host
            .log
            .demotion
            .as_ref()
            .map(|_| note("counter demoted", "The kernel's log says that it gave up the counter.")),
        (facts.invariant == Some(false)).then(|| {
            note(
                "no invariant rate",
                "The counter may change its rate with the CPU's, or stop while it sleeps.",
            )
        }),
        facts
            .virtual_machine
            .then(|| note("virtual machine", "A migration can step the counter or change its rate.")),
        facts.ntp.filter(|ntp| !ntp.synchronized && !is_chronyd_synchronised).map(|_| {
            note(
                "not synchronised",
                "No daemon says that it keeps wall time right, so it may drift by seconds a day.",
            )
        }),
        facts
            .ntp
            .filter(|ntp| ntp.pending_leap_s != 0)
            .map(|_| note("leap second", "Wall time will step by a second at midnight UTC.")),
    ];
    parameters.chain(others.into_iter().flatten()).collect()
}

fn boot_parameter(word: &str) -> Option<&'static str> {
    Some(match word.split_once('=').unwrap_or((word, "")) {
        ("tsc", "reliable") => {
            "The kernel checks neither that the CPUs agree nor that the counter stays steady."
        }
        ("tsc", "nowatchdog") => "The kernel no longer compares the counter with another timer.",
        ("tsc", "unstable") | ("notsc", _) => "The kernel is told not to keep time by the counter.",
        ("tsc_early_khz", _) => {
            "The frequency is dictated. If it is wrong, every clock runs at a wrong rate."
        }
        ("clocksource", _) => "The clocksource is chosen by hand, whatever the kernel thinks best.",
        _ => return None,
    })
}

/// Whether a line of the log only gives the width and the range of a clocksource, as every boot does for each.
pub fn is_routine_log_line(line: &str) -> bool {
    line.contains("mask:") && line.contains("max_cycles:")
}
