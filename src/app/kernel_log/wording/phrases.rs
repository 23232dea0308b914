//! Phrases that the findings from the kernel's log share.

use crate::app::base::show;
use crate::app::kernel_log::evidence::paste::Daemon;
use crate::app::kernel_log::evidence::{Frequency, KernelVersion, Moment};
use crate::app::kernel_log::findings::{Boot, is_slow};
use crate::counter::clocksource::Clocksource;
use crate::counter::units::DAY;

pub const SAVE_WHOLE_LOG: &str = "Read the whole of that boot's log, unfiltered (journalctl -k -b).";
/// From this many seconds on, an uptime is given in days.
const DAYS_FROM_S: f64 = 2.0 * DAY as f64 / 1e9;

/// What is to be said of one kind of trouble.
pub struct Explanation {
    /// A clause with no full stop, such as `CPUs 0 and 1 were 900 cycles apart`.
    pub what: String,
    pub evidence: String,
    pub cause: String,
    pub advice: String,
}

impl Explanation {
    pub fn new(what: impl Into<String>, cause: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { what: what.into(), evidence: String::new(), cause: cause.into(), advice: advice.into() }
    }
}

/// With a space before it, or empty if the log does not say.
pub fn when(moment: Moment) -> String {
    let uptime = moment.after_boot_s.map(|seconds| match seconds {
        DAYS_FROM_S.. => format!("{} days", show::number(seconds * 1e9 / DAY as f64)),
        _ => show::time(seconds * 1e9),
    });
    match (moment.is_after_resume, uptime) {
        _ if moment.is_at_boot() => " at boot".into(),
        _ if moment.is_after_migration => " just after a migration".into(),
        (true, Some(uptime)) => format!(" after a resume, {uptime} after boot"),
        (true, None) => " after a resume".into(),
        (false, Some(uptime)) => format!(" {uptime} after boot"),
        (false, None) => String::new(),
    }
}

/// As the kernel printed it, so that the user can find it in the log.
pub fn megahertz(Frequency { hz, decimals }: Frequency) -> String {
    format!("{:.decimals$} MHz", hz / 1e6)
}

/// `125,000,000 cycles (50 ms)`.
pub fn cycles(boot: &Boot, count: u64) -> String {
    let time =
        boot.log.frequency.map(|frequency| format!(" ({})", show::time(count as f64 / frequency.hz * 1e9)));
    show::counted(count, "cycle") + &time.unwrap_or_default()
}

/// A clocksource as part of a sentence: `the HPET`, `kvm-clock`.
pub fn clock(clocksource: &Clocksource) -> String {
    match clocksource {
        Clocksource::Hpet => "the HPET".into(),
        Clocksource::AcpiPm => "the ACPI PM timer".into(),
        other => other.to_string(),
    }
}

/// A sentence that has the user measure the machine.
pub fn run_check(boot: &Boot) -> &'static str {
    if boot.is_saved {
        "Run `clockscope check --duration 1min` on that machine."
    } else {
        "Run `clockscope check --duration 1min`."
    }
}

/// Whether the kernel is known to be older than a release.
pub fn is_before(boot: &Boot, major: u32, minor: u32) -> bool {
    boot.version.is_some_and(|version| version < KernelVersion { major, minor })
}

/// What it costs to be on a clocksource, as a sentence, if that is a slow one.
pub fn price(clocksource: &Clocksource) -> Option<String> {
    is_slow(clocksource).then(|| match clocksource {
        Clocksource::Hpet | Clocksource::AcpiPm => format!(
            "On {clocksource} every precise read of the time is a system call to one shared device: a microsecond or more, where the counter takes tens of nanoseconds."
        ),
        _ => format!("On {clocksource} the time moves only in steps of 1 to 10 ms, and high-resolution timers are off."),
    })
}

/// As [`show::time`]. A long time is also given in seconds, so that the user can find it in the log.
pub fn seconds_as_logged(nanos: f64) -> String {
    let seconds = nanos / 1e9;
    match seconds.abs() {
        ..100.0 => show::time(nanos),
        ..1_000.0 => format!("{} s ({})", format!("{seconds:.1}").trim_end_matches(".0"), show::time(nanos)),
        _ => format!("{} s ({})", show::number(seconds), show::time(nanos)),
    }
}

/// A large rate is given in ppm too, as daemons do.
pub fn ppm_as_logged(ppm: f64) -> String {
    let rate = show::rate(ppm);
    if rate.ends_with('%') { format!("{} ppm ({rate})", show::number(ppm)) } else { rate }
}

pub fn times(count: u64) -> String {
    if count == 1 { "once".into() } else { show::counted(count, "time") }
}

pub fn status_command(daemon: Option<Daemon>) -> &'static str {
    match daemon {
        Some(Daemon::Chronyd) => "`chronyc sources -v`",
        Some(Daemon::Ntpd) => "`ntpq -p`",
        Some(Daemon::Timesyncd) => "`timedatectl timesync-status`",
        None => "`timedatectl`",
    }
}
