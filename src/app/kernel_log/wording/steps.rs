//! Steps of wall time, in words: who made them, and what to do.

use super::phrases::status_command;
use super::phrases::{seconds_as_logged, times};
use crate::app::base::id::FindingId;
use crate::app::base::show;
use crate::app::base::words::Words;
use crate::app::kernel_log::evidence::paste::{Daemon, Statement, Step, Writer};
use crate::app::kernel_log::findings::paste::JudgedHost;
use crate::app::kernel_log::findings::wall_time::{StepWeight, Steps};

/// Steps that come more often than this, in seconds, are made on a timer.
const PERIODIC_S: f64 = 60.0;

/// What follows the writer's name: `stepped the clock back by 2 s`.
pub fn step_clause(is_own: bool, step: Step) -> String {
    let way = if step.is_back() { "back" } else { "ahead" };
    let by = step.nanos().map_or(String::new(), |nanos| format!(" by {}", seconds_as_logged(nanos.abs())));
    match (is_own, step) {
        (true, Step::Unknown) => "set the clock".into(),
        (true, _) => format!("stepped the clock {way}{by}"),
        (false, Step::Unknown) => "saw that the clock was set".into(),
        (false, _) => format!("saw wall time jump {way}{by}"),
    }
}

pub fn sentence(steps: &Steps) -> String {
    let (name, clause) = (steps.writer.name(), step_clause(steps.is_own, steps.largest));
    match (steps.times, steps.largest) {
        (1, _) => format!("{name} {clause}."),
        (count, Step::By { .. }) => {
            format!("{name} {clause}, in the largest of {}.", show::counted(count, "step"))
        }
        (count, _) => format!("{name} {clause}, {}.", times(count)),
    }
}

/// `steps` has the gravest first.
pub fn explain(host: &JudgedHost, words: Words, steps: &[Steps]) -> Words {
    let Some((gravest, others)) = steps.split_first() else { return words };
    let pace = gravest.every_s.map(|seconds| {
        let as_rate = gravest.largest.nanos().map(|nanos| show::rate(nanos.abs() / seconds / 1e3));
        let as_rate =
            as_rate.map(|rate| format!(" A rate that is off by up to {rate} would need such steps."));
        format!("They are {} apart on average.{}", show::time(seconds * 1e9), as_rate.unwrap_or_default())
    });
    let words = words.evidence(match gravest.largest {
        Step::By { .. } => "This is what the log says; clockscope did not measure it.",
        _ => "The log does not say by how much.",
    });
    let words = (pace.into_iter().chain(others.iter().map(sentence)).fold(words, Words::evidence))
        .figure("step_ns", gravest.largest.nanos())
        .figure("times", gravest.times as f64);
    let (cause, advice) = match gravest.weight {
        StepWeight::Usual => (
            "Wall time is set at boot and after a sleep, and now and then by a daemon.".into(),
            "Nothing is needed unless it recurs.".into(),
        ),
        StepWeight::Unknown => (
            "It may have been a small correction or a large jump. No boot or sleep in the log explains it.".into(),
            "Read the time daemon's lines around that one, and compare the dates of the lines before and after it.".into(),
        ),
        StepWeight::Fault => blame(host, steps),
    };
    words.cause(cause).advice(format!("{advice} Time intervals with a monotonic clock."))
}

/// The cause and the advice.
fn blame(host: &JudgedHost, steps: &[Steps]) -> (String, String) {
    let setters = || steps.iter().filter(|steps| steps.is_own).map(|steps| steps.writer);
    // A daemon tells of a step that it noticed only if it did not make it.
    let is_foreign = steps.iter().any(|steps| !steps.is_own && steps.writer.daemon().is_some());
    let is_periodic = steps
        .iter()
        .any(|steps| steps.times > 2 && steps.every_s.is_some_and(|seconds| seconds < PERIODIC_S));
    match (setters().find(|writer| writer.hypervisor().is_some()), setters().next(), host.daemon) {
        (Some(tool), _, daemon) => (
            format!("{} sets the guest's clock to the host's, as after a pause, a restore or a sleep of the host.", tool.name()),
            format!(
                "Nothing is needed if the guest was stopped for that long. {}",
                daemon.map_or("Otherwise check the host's time.".into(), |daemon| one_setter(host, daemon))
            ),
        ),
        (None, Some(Writer::Timedated), _) => ("Somebody set the time by hand.".into(), "Leave that to a time daemon.".into()),
        (None, Some(_), _) => by_daemon(host, is_foreign),
        (None, None, _) if is_periodic => (
            "Something sets the clock on a timer. In a guest that is usually the hypervisor: Hyper-V and Azure do so every 5 s to kernels before 4.11.".into(),
            format!("Leave the clock to one time daemon. In a guest, turn off {}.", host_synchronisation(host)),
        ),
        (None, None, _) if host.accounts.count(&Statement::AskedToSet) > 0 => (
            "Probably the command that somebody ran with sudo: see the timeline.".into(),
            "Leave the clock to a time daemon, which slews it.".into(),
        ),
        // systemd-timesyncd does not log its steps.
        (None, None, Some(daemon)) if is_foreign || daemon != Daemon::Timesyncd => {
            (format!("The log shows no step by the time daemon. That leaves {}.", other_setters(host)), one_setter(host, daemon))
        }
        (None, None, daemon) => (
            format!("The log does not say who set it. It can be the time daemon, {}.", other_setters(host)),
            format!(
                "Read the whole journal around those lines, and run {}. If two things set the clock, turn one off{}.",
                status_command(daemon),
                if host.boot.is_guest { format!(", such as {}", host_synchronisation(host)) } else { String::new() }
            ),
        ),
    }
}

fn by_daemon(host: &JudgedHost, is_foreign: bool) -> (String, String) {
    let was_stopped = host.accounts.all().any(|entry| {
        matches!(entry.statement, Statement::Paused { .. } | Statement::Migrated | Statement::Woke)
    });
    let has_wrong_rate = host.findings.iter().any(|finding| finding.id() == FindingId::WrongRate);
    let why = match (has_wrong_rate, was_stopped, host.boot.is_guest) {
        (true, ..) => "the clock runs at a wrong rate",
        (_, true, _) => "the machine was stopped for a while, as its log shows",
        (.., true) => {
            "the guest was paused or restored, it booted with a wrong time, or its clock runs at a wrong rate"
        }
        _ => {
            "the RTC was wrong at boot, the source was out of reach or wrong, the rate is wrong, or a guest was paused"
        }
    };
    let also = if is_foreign {
        format!(" Something else moved it too: {}.", other_setters(host))
    } else {
        String::new()
    };
    let advice = match host.daemon {
        Some(daemon) if is_foreign => one_setter(host, daemon),
        _ if has_wrong_rate => "Mend the rate first: until then, only steps keep the time near.".into(),
        None => "Run a time daemon, which slews the clock and shows its rate.".into(),
        Some(daemon) => format!(
            "Find out why the time got so far off: {} shows the sources. {}",
            status_command(Some(daemon)),
            match daemon {
                _ if host.boot.is_guest || was_stopped =>
                    "Let it go on stepping after a pause, which would take hours to slew out.",
                Daemon::Chronyd =>
                    "With `makestep 1 3` in chrony.conf it steps only as it starts, and slews afterwards.",
                Daemon::Ntpd =>
                    "With -x, ntpd slews instead, at the price of over half an hour for each second of error.",
                Daemon::Timesyncd => "systemd-timesyncd always steps a large error; chronyd can slew it.",
            }
        ),
    };
    (format!("Wall time was too far off to be slewed: {why}.{also}"), advice)
}

fn other_setters(host: &JudgedHost) -> &'static str {
    if host.boot.is_guest {
        "the hypervisor's time synchronisation, a second daemon or a user"
    } else {
        "a second daemon, a user or, in a guest, the hypervisor's time synchronisation"
    }
}

fn one_setter(host: &JudgedHost, daemon: Daemon) -> String {
    let name = daemon.writer().name();
    if host.boot.is_guest {
        format!("Let only one thing set the clock: keep {name}, and turn off {}.", host_synchronisation(host))
    } else {
        format!("Let only {name} set the clock: stop any other daemon, cron job or guest tool that does.")
    }
}

fn host_synchronisation(host: &JudgedHost) -> &'static str {
    let runs_on = |name| host.hypervisor.is_some_and(|hypervisor| hypervisor.contains(name));
    if runs_on("VMware") {
        "the periodic synchronisation of VMware Tools (vmware-toolbox-cmd timesync disable)"
    } else if runs_on("Hyper-V") {
        "Hyper-V's Time Synchronization service for this guest"
    } else if runs_on("VirtualBox") {
        "that of VBoxService (--disable-timesync)"
    } else {
        "the hypervisor's or the guest agent's time synchronisation"
    }
}
