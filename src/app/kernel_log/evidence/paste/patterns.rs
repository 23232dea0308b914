//! What time daemons, guest tools and commands print. Each message is a row of a table.

use std::sync::LazyLock;

use super::statement::Statement::{self, *};
use super::statement::Step;
use super::statement::Synchronisation::*;
use super::statement::Writer::{self, *};
use crate::app::kernel_log::evidence::event::Leap;
use crate::app::kernel_log::evidence::form::{Fields, Index, Starts, find, number, scan, starts_with};
use crate::app::kernel_log::evidence::stamp::Date;

/// A writer, a form, and what a line of that form says. The first row that matches and gives a statement counts.
type Row = (Writer, &'static str, fn(Fields) -> Option<Statement>);

/// Signs differ from writer to writer. `behind` and `slow` mark a figure that is positive when the clock is so.
#[rustfmt::skip]
const ROWS: &[Row] = &[
    (Chronyd, "chronyd version * starting", |_| Some(DaemonStarted)),
    (Chronyd, "system clock was stepped by * seconds", stepped),
    (Chronyd, "system clock wrong by * seconds (step)", stepped),
    (Chronyd, "system clock wrong by * seconds", behind),
    (Chronyd, "system's initial offset : * seconds * of true", |[size, way, ..]| offset(signed(seconds(size)?, way)?)),
    (Chronyd, "adjustment of * seconds exceeds the allowed maximum", refused),
    (Chronyd, "backward time jump detected", |_| Some(SawStep(Step::Back))),
    (Chronyd, "forward time jump detected", |_| Some(SawStep(Step::Ahead))),
    (Chronyd, "initial frequency * ppm", fast),
    (Chronyd, "frequency * +/- * ppm read from", fast),
    (Chronyd, "frequency * ppm exceeds allowed maximum", fast),
    (Chronyd, "selected source ", |_| Some(Source(Synchronised))),
    (Chronyd, "can't synchronise: no majority", |_| Some(Source(SourcesDisagree))),
    (Chronyd, "can't synchronise: ", |_| Some(Source(Unsynchronised))),
    (Chronyd, "no suitable source for synchronisation", |_| Some(Source(Unsynchronised))),
    (Chronyd, "system time set from rtc", |_| Some(SetAtStart)),
    (Chronyd, "system time restored from driftfile", |_| Some(SetAtStart)),
    (Chronyd, "system clock status set to * leap second", |[what, ..]| Some(if starts_with(what, "not") { Routine } else { LeapSecond(Leap::Announced) })),
    (Chronyd, "system clock was stepped for leap second", |_| Some(LeapSecond(Leap::Applied))),
    (Chronyd, "adjusting system clock for leap second", |_| Some(LeapSecond(Leap::Applied))),

    (Chronyc, "system time : * seconds * of ntp time", |[size, way, ..]| offset(signed(seconds(size)?, way)?)),
    (Chronyc, "frequency : * ppm *", |[size, way, ..]| Some(Rate { ppm: signed(ppm(size)?, way)? })),
    (Chronyc, "reference id : 7f7f0101", |_| Some(Source(FreeRunning))),
    (Chronyc, "reference id : 127.127.1.1", |_| Some(Source(FreeRunning))),
    (Chronyc, "leap status : normal", |_| Some(Source(Synchronised))),
    (Chronyc, "leap status : not synchronised", |_| Some(Source(Unsynchronised))),
    (Chronyc, "leap status : * second", |_| Some(LeapSecond(Leap::Announced))),

    (Ntpd, "ntpd 4.", |_| Some(DaemonStarted)),
    (Ntpd, "ntpd ntpsec-", |_| Some(DaemonStarted)),
    (Ntpd, "time reset * s", stepped),
    (Ntpd, "clock_step * s", stepped),
    (Ntpd, "time stepped by *", stepped),
    (Ntpd, "ntpd: time set *s", stepped),
    (Ntpd, "time slew *s", behind),
    (Ntpd, "adjusting local clock by *s", behind),
    (Ntpd, "spike_detect * s", |[size, ..]| Some(Spike { nanos: -seconds(size)? })),
    (Ntpd, "panic_stop * s", refused),
    (Ntpd, "time correction of * seconds exceeds sanity limit", refused),
    (Ntpd, "frequency error * ppm", slow),
    (Ntpd, "frequency initialized * ppm", slow),
    (Ntpd, "freq_set * * ppm", |[_, size, ..]| Some(Rate { ppm: -ppm(size)? })),
    (Ntpd, "synchronized to local(", |_| Some(Source(FreeRunning))),
    (Ntpd, "synchronized to *, stratum", |_| Some(Source(Synchronised))),
    (Ntpd, "clock_sync", |_| Some(Source(Synchronised))),
    (Ntpd, "clock is now synced", |_| Some(Source(Synchronised))),
    (Ntpd, "clock is now unsynced", |_| Some(Source(Unsynchronised))),
    (Ntpd, "no servers reachable", |_| Some(Source(Unsynchronised))),
    (Ntpd, "leap_armed", |_| Some(LeapSecond(Leap::Announced))),
    (Ntpd, "leap_event", |_| Some(LeapSecond(Leap::Applied))),
    (Ntpdate, "step time server * offset * sec", |[_, size, ..]| Some(Stepped(Step::By { nanos: seconds(size)? }))),
    (Ntpdate, "adjust time server * offset * sec", |[_, size, ..]| offset(-seconds(size)?)),
    (Ntpdate, "no server suitable for synchronization found", |_| Some(Source(Unsynchronised))),

    (Timesyncd, "initial clock synchronization to", |_| Some(SetAtStart)),
    (Timesyncd, "system clock time unset or jumped backwards", |_| Some(SetAtStart)),
    (Timesyncd, "system clock time advanced to", |_| Some(SetAtStart)),
    (Timesyncd, "synchronized to time server", |_| Some(Source(Synchronised))),
    (Timesyncd, "initial synchronization to time server", |_| Some(Source(Synchronised))),
    (Timesyncd, "contacted time server", |_| Some(Source(Synchronised))),
    (Timesyncd, "timed out waiting for reply from *:123", |_| Some(Source(NoAnswer))),
    (Timesyncd, "server has too large root distance", |_| Some(Source(NoAnswer))),
    (Timesyncd, "system time changed. resyncing", |_| Some(SawStep(Step::Unknown))),
    (Timesyncd, "interval/delta/delay/jitter/drift *s/*s/", |[_, size, ..]| offset(-seconds(size)?)),
    (TimesyncStatus, "offset: *", |[span, ..]| offset(-systemd_span(span)?)),
    (TimesyncStatus, "frequency: *ppm", slow),
    (TimesyncStatus, "packet count: *", |[count, ..]| Some(Source(if number::<u64>(count)? > 0 { Synchronised } else { Unsynchronised }))),

    (Timedatectl, "system clock synchronized: *", yes_or_no),
    (Timedatectl, "ntp synchronized: *", yes_or_no),
    (Timedatectl, "ntpsynchronized=*", yes_or_no),
    (Timedatectl, "universal time: *", |[date, ..]| Date::find(date).map(SystemTime)),
    (Timedatectl, "rtc time: *", |[date, ..]| Some(Date::find(date).map_or(Routine, RtcTime))),

    (Journald, "time jumped backwards, rotating", |_| Some(SawStep(Step::Back))),
    (Journald, "realtime clock jumped backwards", |_| Some(SawStep(Step::Back))),
    (Systemd, "time has been changed", |_| Some(SawStep(Step::Unknown))),
    (Systemd, "system time before build time, advancing clock", |_| Some(SetAtStart)),
    (Systemd, "system time advanced to", |_| Some(SetAtStart)),
    (Systemd, "rtc configured in localtime, applying delta", |_| Some(SetAtStart)),
    (Resolved, "clock change detected", |_| Some(SawStep(Step::Unknown))),
    (Timedated, "changed local time to", |_| Some(Stepped(Step::Unknown))),
    (Sudo, "command=*/date -s", |_| Some(AskedToSet)),
    (Sudo, "command=*/date --set", |_| Some(AskedToSet)),
    (Sudo, "command=*/hwclock -s", |_| Some(AskedToSet)),
    (Sudo, "command=*/hwclock --hctosys", |_| Some(AskedToSet)),
    (Sudo, "command=*/chronyc makestep", |_| Some(AskedToSet)),

    (VBoxService, "radical guest time change: *ns*", virtualbox_step),
    (VBoxService, "radical host time change: *ns", |[size, ..]| Some(Paused { nanos: spaced_nanos(size)? })),
    (VBoxService, "guest: - * => * ns drift", |[_, size, ..]| offset(-spaced_nanos(size)?)),
    (Vmtoolsd, "one time synchronization: stepping time", |_| Some(Stepped(Step::Unknown))),
    (Vmtoolsd, "periodic synchronization: stepping time", |_| Some(Stepped(Step::Ahead))),
    (QemuAgent, "guest-set-time", |_| Some(Stepped(Step::Unknown))),
    (GoogleAgent, "synced system time with hardware clock", |_| Some(Stepped(Step::Unknown))),
    (GoogleAgent, "clock drift token has changed", |_| Some(Routine)),

    (Kernel, "setting system clock to", |_| Some(SetAtStart)),
    (Kernel, "hv_utils: timesync ic version", |_| Some(Guest(Some("Hyper-V".into())))),
    (Systemd, "detected virtualization *", |[name, ..]| Some(hypervisor(name).map_or(Routine, |name| Guest(Some(name))))),
    (Lscpu, "hypervisor vendor: *", |[name, ..]| Some(Guest(hypervisor(name)))),
    (Lscpu, "flags*: *", |[_, flags, ..]| Some(if flags.split(' ').any(|flag| flag == "hypervisor") { Guest(None) } else { Routine })),
];

/// Forms that are known to be of no weight.
#[rustfmt::skip]
const ROUTINE: &[(Writer, &[&str])] = &[
    (Chronyd, &[
        "chronyd exiting", "source * online", "source * offline", "source * replaced with", "source * changed", "source *...",
        "added ",
        "removed ", "loaded ", "using ", "system clock tai offset set to", "detected falseticker", "received kod",
        "running with root privileges", "disabled control of system clock", "enabled ", "timezone ", "linux kernel major",
        "hz=", "set system clock", "system trim from rtc", "rtc wrong by", "could not open ipv6", "wrong permissions on",
        "disabled command socket", "could not read valid frequency and skew", "ntp packet received from unauthorised",
        "could not open command socket", "could not open keyfile", "missing read access", "world-readable",
    ]),
    (Chronyc, &[
        "reference id : ", "stratum : ", "ref time (utc) : ", "last offset : ", "rms offset : ", "residual freq : ", "skew : ",
        "root delay : ", "root dispersion : ", "update interval : ", "name/ip address np nr", "ms name/ip address",
    ]),
    (Ntpd, &[
        "command line: ", "proto: precision", "precision = ", "listen ", "listening on ", "deleting interface", "peers refreshed",
        "new interface(s) found", "soliciting pool server", "ntpd exiting", "local addr * -> ", "basedate set to", "gps base set to",
        "leapsecond file", "kernel reports time_error", "kernel time sync ", "ntp_io: ", "switching logging to", "restrict",
        "----", "ntp-4 is maintained by", "inc. (ntf), a non-profit", "corporation. support and training", "available at https",
        "0.0.0.0 * restart", "0.0.0.0 * freq_mode", "0.0.0.0 * freq_not_set", "0.0.0.0 * no_sys_peer", "0.0.0.0 * kern", "0.0.0.0 * tai",
        "mobilize assoc", "demobilize assoc", "sys_peer", "reachable", "unreachable", "bind(", "unable to create socket",
        "failed to init interface", "init: ", "io: ", "dns: ", "config: ", "ntsc: ", "log: ", "sync: found ", "clock: time changed from",
        "peer * now valid", "peer * now invalid", "ntp engine ", "adjusting clock frequency by",
    ]),
    (Ntpq, &["remote refid st t when"]),
    (Timesyncd, &[
        "network configuration changed", "no network connectivity", "using ntp server", "added new ", "selected server", "resolving ",
        "resolved address", "selected address", "connecting to time server", "systemd-timesyncd running as", "sent ntp request",
    ]),
    (TimesyncStatus, &["poll interval: ", "root distance: ", "jitter: "]),
    (Timedatectl, &[
        "local time: ", "time zone: ", "ntp service: ", "ntp enabled: ", "network time on: ", "rtc in local tz: ",
        "systemd-timesyncd.service active: ", "dst active: ", "last dst change: ", "next dst change: ",
    ]),
    (Timedated, &["changed time zone to", "set ntp to", "rtc configured to"]),
    (Vmtoolsd, &["synchronizing time: ", "one time synchronization: correction not needed"]),
    (GoogleAgent, &["starting google clock skew daemon"]),
    (Systemd, &["starting ", "started ", "stopping ", "stopped ", "finished ", "reached target ", "google-clock-skew-daemon.service: "]),
    (Kernel, &[
        "command line: ", "kernel command line: ", "unstable clock detected, switching default tracing", "using clock offset of",
        "hctosys: unable to open rtc device", "unknown kernel command line parameters",
        "rtc*: invalid alarm value", "probe of rtc_cmos failed", "hctosys: unable to read the hardware clock",
    ]),
];

/// A message may start this many bytes after the writer's name: some writers put a time, a thread or codes first.
const LONGEST_LEAD: usize = 72;
/// Thirty thousand years. A larger figure is damaged.
const LONGEST_S: f64 = 1e12;
const HYPERVISORS: [(&str, &str); 9] = [
    ("kvm", "KVM"),
    ("qemu", "QEMU"),
    ("amazon", "Amazon EC2"),
    ("google", "Google Compute Engine"),
    ("xen", "Xen"),
    ("vmware", "VMware"),
    ("microsoft", "Hyper-V"),
    ("wsl", "Hyper-V"),
    ("oracle", "VirtualBox"),
];

/// Who a line can be from.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    Known(Writer),
    /// The line is from the kernel's log and names no program. Time daemons do not write there.
    KernelLog,
    /// The line names no program, as in a program's own file.
    Unnamed,
    /// It has no time either, so it may also be a command's output.
    Bare,
}

/// Reads a single-spaced message.
pub fn parse(message: &str, author: Author) -> Option<(Writer, Statement)> {
    static INDEX: LazyLock<(Starts, Index<Row>)> = LazyLock::new(|| {
        let routine = ROUTINE.iter().flat_map(|&(writer, forms)| {
            forms.iter().map(move |&form| -> Row { (writer, form, |_| Some(Routine)) })
        });
        let rows = ROWS.iter().copied().chain(routine);
        (Starts::new(rows.clone().map(|row| row.1)), Index::new(rows.map(|row| (row.1, row))))
    });
    let ((starts, index), mut routine) = (&*INDEX, None);
    // sudo gives the user, the terminal and the folder first.
    let lead = if author == Author::Known(Sudo) { message.len() } else { LONGEST_LEAD };
    for at in starts.places(message, lead) {
        let text = &message[at..];
        for &(writer, form, read) in index.candidates(text) {
            let may_be = match author {
                Author::Known(known) => known == writer,
                _ if writer.is_command() => author == Author::Bare && at == 0,
                Author::KernelLog => writer.daemon().is_none(),
                _ => true,
            };
            match may_be.then(|| read(scan(text, form)?)).flatten() {
                // These forms are short, so they count only where the writer and the message's start are beyond doubt.
                Some(Routine)
                    if (author == Author::Known(writer) || writer.is_command() || writer == Kernel)
                        && is_lead(&message[..at]) =>
                {
                    routine = routine.or(Some((writer, Routine)));
                }
                Some(Routine) | None => {}
                Some(statement) => return Some((writer, statement)),
            }
        }
    }
    routine
}

/// Whether text holds only addresses, codes and the names of subsystems.
fn is_lead(text: &str) -> bool {
    text.split_ascii_whitespace()
        .all(|word| word.ends_with(':') || word.contains(|c: char| c.is_ascii_digit()))
}

fn seconds(text: &str) -> Option<f64> {
    number::<f64>(text).filter(|seconds| seconds.abs() < LONGEST_S).map(|seconds| seconds * 1e9)
}

fn ppm(text: &str) -> Option<f64> {
    number::<f64>(text).filter(|ppm| ppm.abs() < 1e9)
}

/// `way` is `fast` or `slow`.
fn signed(size: f64, way: &str) -> Option<f64> {
    [("fast", size), ("slow", -size)]
        .into_iter()
        .find(|(word, _)| starts_with(way, word))
        .map(|found| found.1)
}

fn offset(nanos: f64) -> Option<Statement> {
    Some(Offset { nanos, error_ns: 0.0 })
}

fn behind([size, ..]: Fields) -> Option<Statement> {
    offset(-seconds(size)?)
}

fn refused([size, ..]: Fields) -> Option<Statement> {
    Some(Refused { nanos: -seconds(size)? })
}

fn stepped([size, ..]: Fields) -> Option<Statement> {
    Some(Stepped(Step::By { nanos: seconds(size)? }))
}

fn fast([size, ..]: Fields) -> Option<Statement> {
    Some(Rate { ppm: ppm(size)? })
}

fn slow([size, ..]: Fields) -> Option<Statement> {
    Some(Rate { ppm: -ppm(size)? })
}

fn yes_or_no([answer, ..]: Fields) -> Option<Statement> {
    let answers = [("yes", Synchronised), ("no", Unsynchronised)];
    answers.into_iter().find(|(word, _)| starts_with(answer, word)).map(|(_, state)| Source(state))
}

/// Containers are named in the same place, and are no guests.
fn hypervisor(name: &str) -> Option<String> {
    HYPERVISORS.iter().find(|(start, _)| starts_with(name, start)).map(|&(_, name)| name.into())
}

/// `-14 388 436 000`
fn spaced_nanos(text: &str) -> Option<f64> {
    number::<i64>(&text.replace(' ', "")).map(|nanos| nanos as f64)
}

fn virtualbox_step([size, rest, ..]: Fields) -> Option<Statement> {
    let step = Step::By { nanos: spaced_nanos(size)? };
    Some(if find(rest, "lastloop=true").is_some() { Stepped(step) } else { SawStep(step) })
}

/// A time with its unit, such as `-30us`, in nanoseconds.
pub fn with_unit(text: &str) -> Option<f64> {
    let (size, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let unit_s = match unit {
        "ns" => 1e-9,
        "us" | "µs" | "μs" => 1e-6,
        "ms" => 1e-3,
        "s" => 1.0,
        "m" | "min" => 60.0,
        "h" => 3_600.0,
        "d" => 86_400.0,
        "w" => 7.0 * 86_400.0,
        "month" => 2_629_800.0,
        "y" => 31_557_600.0,
        _ => return None,
    };
    Some(seconds(size)? * unit_s)
}

/// `+1.204ms` or `-2min 3.5s`. The sign is always there.
fn systemd_span(text: &str) -> Option<f64> {
    let size: f64 = text.strip_prefix(['+', '-'])?.split(' ').map(with_unit).sum::<Option<f64>>()?;
    Some(if text.starts_with('-') { -size } else { size })
}
