//! Advice on wall time that fits the time daemon and the hypervisor that are there.

use crate::app::host::daemon::TimeDaemon;
use crate::app::host::observation::HostFacts;

fn status_command(daemon: TimeDaemon) -> &'static str {
    match daemon {
        TimeDaemon::Chronyd => "chronyc tracking",
        TimeDaemon::Ntpd => "ntpq -p",
        TimeDaemon::NtpdRs => "ntp-ctl status",
        TimeDaemon::SystemdTimesyncd => "timedatectl timesync-status",
        TimeDaemon::Phc2sys => "journalctl -t phc2sys",
    }
}

/// `chronyd and ntpd`, or `the time daemon` if none was seen.
pub fn names(facts: &HostFacts) -> String {
    match &facts.time_daemons[..] {
        [] => "the time daemon".into(),
        all => all.iter().map(|daemon| daemon.name()).collect::<Vec<_>>().join(" and "),
    }
}

/// What to look at first, as a whole sentence.
pub fn check(facts: &HostFacts) -> String {
    match facts.time_daemons[..] {
        [] => "See with `timedatectl` whether a time daemon runs, and start one if none does.".into(),
        [daemon] => format!("Check {} with `{}`.", daemon.name(), status_command(daemon)),
        _ => format!("Run one time daemon only: {} are running.", names(facts)),
    }
}

/// How to set wall time at once, as a whole sentence. It comes last, since a jump does harm of its own.
pub fn step(facts: &HostFacts) -> String {
    let how = match facts.time_daemons[..] {
        [TimeDaemon::Chronyd] => "`chronyc makestep` sets the clock at once",
        [TimeDaemon::Ntpd] => "Restarting ntpd with -g sets the clock at once",
        [TimeDaemon::NtpdRs] => "`ntp-ctl force-sync` sets the clock at once",
        [TimeDaemon::SystemdTimesyncd] => "`systemctl restart systemd-timesyncd` corrects the clock",
        _ => "A daemon may set the clock at once when it starts",
    };
    format!("{how}; first stop what a jump would harm.")
}

/// What a daemon can do about a wrong rate, as a sentence that lacks its first word.
pub fn correct_rate(facts: &HostFacts) -> String {
    match facts.time_daemons[..] {
        [TimeDaemon::Chronyd] => "chronyd can correct up to 10%: check it with `chronyc tracking`.".into(),
        [] => "chronyd can correct up to 10%; ntpd and systemd-timesyncd stop at 500 ppm.".into(),
        _ => format!("chronyd, in place of {}, can correct up to 10%.", names(facts)),
    }
}

/// What sets a guest's wall time from its host's, and how to stop it.
pub struct GuestTools {
    pub name: &'static str,
    /// Follows "or".
    pub turn_off: &'static str,
}

pub fn guest_tools(facts: &HostFacts) -> Option<GuestTools> {
    let (name, turn_off) = match facts.hypervisor.as_deref().unwrap_or_default().to_lowercase().as_str() {
        "vmware" => (
            "VMware Tools",
            "turn that off with `vmware-toolbox-cmd timesync disable` and in the guest's settings",
        ),
        "hyperv" | "hyper-v" => {
            ("Hyper-V's time synchronization service", "turn that off among the guest's integration services")
        }
        "virtualbox" => ("VirtualBox's VBoxService", "start that with --disable-timesync"),
        "parallels" => ("Parallels Tools", "turn time synchronization off in the guest's settings"),
        "kvm" | "qemu" => ("QEMU's guest agent", "block the agent's command guest-set-time"),
        _ => ("the hypervisor's guest tools", "turn their time synchronisation off"),
    };
    facts.virtual_machine.then_some(GuestTools { name, turn_off })
}

/// Why MONOTONIC may run far from MONOTONIC_RAW, and what to do, each in whole sentences.
pub fn hard_slew(facts: &HostFacts) -> [String; 2] {
    let cause = match (facts.time_daemons.len(), guest_tools(facts)) {
        (2.., _) => format!("{} both steer the clock, and may be fighting.", names(facts)),
        (_, Some(tools)) => {
            format!("The clock is being slewed hard, by {} or by {}.", names(facts), tools.name)
        }
        (_, None) => format!("The clock is being slewed hard, most likely by {}.", names(facts)),
    };
    [cause, format!("{} Until it settles, time intervals with MONOTONIC_RAW.", check(facts))]
}
