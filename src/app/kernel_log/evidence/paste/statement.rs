//! What a line of a paste says about the time, and who says it.

use std::mem::{Discriminant, discriminant};

use crate::app::kernel_log::evidence::event::Leap;
use crate::app::kernel_log::evidence::prefix::Prefix;
use crate::app::kernel_log::evidence::repeats::Line;
use crate::app::kernel_log::evidence::stamp::Date;
use crate::counter::clocksource::Clocksource;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writer {
    Kernel,
    Chronyd,
    Ntpd,
    Ntpdate,
    Timesyncd,
    Journald,
    Systemd,
    Resolved,
    Timedated,
    Sudo,
    VBoxService,
    Vmtoolsd,
    QemuAgent,
    GoogleAgent,
    Chronyc,
    Ntpq,
    Timedatectl,
    /// `timedatectl timesync-status`
    TimesyncStatus,
    Lscpu,
    Sysfs,
}

impl Writer {
    /// By its name in syslog, which may be cut to 15 bytes.
    pub fn of_tag(tag: &str) -> Option<Self> {
        Some(match tag {
            "kernel" | "vmunix" => Self::Kernel,
            "chronyd" => Self::Chronyd,
            "ntpd" | "xntpd" => Self::Ntpd,
            "ntpdate" | "sntp" | "ntpdig" => Self::Ntpdate,
            "systemd-timesyncd" | "systemd-timesyn" => Self::Timesyncd,
            "systemd-journald" | "systemd-journal" => Self::Journald,
            "systemd" => Self::Systemd,
            "systemd-resolved" | "systemd-resolve" => Self::Resolved,
            "systemd-timedated" | "systemd-timedat" => Self::Timedated,
            "sudo" => Self::Sudo,
            "VBoxService" | "vboxadd-service" | "vboxadd-service.sh" => Self::VBoxService,
            "vmtoolsd" | "vmsvc" => Self::Vmtoolsd,
            "qemu-ga" => Self::QemuAgent,
            "google-clock-skew" | "google_clock_skew_daemon" | "google_guest_agent" | "GCEGuestAgent" => {
                Self::GoogleAgent
            }
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Chronyd | Self::Chronyc => "chronyd",
            Self::Ntpd | Self::Ntpq => "ntpd",
            Self::Ntpdate => "ntpdate",
            Self::Timesyncd | Self::TimesyncStatus => "systemd-timesyncd",
            Self::Journald => "systemd-journald",
            Self::Systemd => "systemd",
            Self::Resolved => "systemd-resolved",
            Self::Timedated => "systemd-timedated",
            Self::Sudo => "sudo",
            Self::VBoxService => "VBoxService",
            Self::Vmtoolsd => "vmtoolsd",
            Self::QemuAgent => "qemu-ga",
            Self::GoogleAgent => "google-guest-agent",
            Self::Timedatectl => "timedatectl",
            Self::Lscpu => "lscpu",
            Self::Sysfs => "sysfs",
        }
    }

    /// Whether its lines are a command's output, which tells of the present, and no log.
    pub fn is_command(self) -> bool {
        use Writer::*;
        matches!(self, Chronyc | Ntpq | Timedatectl | TimesyncStatus | Lscpu | Sysfs)
    }

    /// The time daemon that it is, or speaks for.
    pub fn daemon(self) -> Option<Daemon> {
        match self {
            Self::Chronyd | Self::Chronyc => Some(Daemon::Chronyd),
            Self::Ntpd | Self::Ntpq => Some(Daemon::Ntpd),
            Self::Timesyncd | Self::TimesyncStatus => Some(Daemon::Timesyncd),
            _ => None,
        }
    }

    /// The hypervisor whose guest tool it is.
    pub fn hypervisor(self) -> Option<&'static str> {
        match self {
            Self::VBoxService => Some("VirtualBox"),
            Self::Vmtoolsd => Some("VMware"),
            Self::QemuAgent => Some("QEMU"),
            Self::GoogleAgent => Some("Google Compute Engine"),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Daemon {
    Chronyd,
    Ntpd,
    Timesyncd,
}

impl Daemon {
    pub fn writer(self) -> Writer {
        match self {
            Self::Chronyd => Writer::Chronyd,
            Self::Ntpd => Writer::Ntpd,
            Self::Timesyncd => Writer::Timesyncd,
        }
    }

    /// The largest error of rate that it corrects.
    pub fn limit_ppm(self) -> f64 {
        if self == Self::Chronyd { 100_000.0 } else { 500.0 }
    }
}

/// A step of wall time, as closely as the line gives it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Negative is back.
    By {
        nanos: f64,
    },
    Back,
    Ahead,
    Unknown,
}

impl Step {
    pub fn nanos(self) -> Option<f64> {
        if let Self::By { nanos } = self { Some(nanos) } else { None }
    }

    pub fn is_back(self) -> bool {
        self == Self::Back || self.nanos().is_some_and(|nanos| nanos < 0.0)
    }
}

/// Whether a daemon has a source of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Synchronisation {
    Synchronised,
    Unsynchronised,
    /// One request went unanswered.
    NoAnswer,
    SourcesDisagree,
    /// Its source is the machine's own clock.
    FreeRunning,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    /// One of the kernel's first lines.
    Boot,
    /// The journal's line between two boots.
    Reboot,
    DaemonStarted,
    /// The writer stepped wall time.
    Stepped(Step),
    /// The writer noticed a step that something else made.
    SawStep(Step),
    /// Wall time was given its first value, as in every boot.
    SetAtStart,
    /// Somebody ran a command that sets wall time. The line does not say that it worked.
    AskedToSet,
    /// How far wall time was ahead of the writer's source, and how far that figure may be off.
    Offset {
        nanos: f64,
        error_ns: f64,
    },
    /// An offset that the daemon did not yet believe.
    Spike {
        nanos: f64,
    },
    /// An offset so large that the daemon would not correct it.
    Refused {
        nanos: f64,
    },
    /// How much too fast the clock runs before the daemon's correction.
    Rate {
        ppm: f64,
    },
    Source(Synchronisation),
    LeapSecond(Leap),
    /// The kernel saw its clocksource go back.
    WentBack {
        nanos: f64,
    },
    CounterUnstable,
    CounterRepaired,
    Switched(Clocksource),
    Woke,
    Migrated,
    /// The host's time moved on so far while the guest did not run.
    Paused {
        nanos: f64,
    },
    Clocksource(Clocksource),
    /// Whether the list of available clocksources holds the counter.
    OffersCounter(bool),
    /// A guest, of this hypervisor if the line names it.
    Guest(Option<String>),
    SystemTime(Date),
    RtcTime(Date),
    /// Understood, and of no weight.
    Routine,
}

impl Statement {
    pub fn step(&self) -> Option<Step> {
        if let Self::Stepped(step) | Self::SawStep(step) = self { Some(*step) } else { None }
    }

    /// By which the gravest of several of one kind is chosen.
    pub fn size(&self) -> f64 {
        match *self {
            Self::Offset { nanos, error_ns } => nanos.abs() - error_ns,
            Self::Spike { nanos }
            | Self::Refused { nanos }
            | Self::WentBack { nanos }
            | Self::Paused { nanos } => nanos.abs(),
            Self::Rate { ppm } => ppm.abs(),
            _ => self.step().and_then(Step::nanos).map_or(0.0, f64::abs),
        }
    }
}

/// A statement, with its place in the paste.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// Counted from 1.
    pub line: u64,
    pub prefix: Prefix,
    pub writer: Writer,
    pub statement: Statement,
    /// How many lines of its kind it stands for. None of the others is larger.
    pub times: u64,
}

impl Line for Entry {
    type Kind =
        (Writer, Discriminant<Statement>, Option<(Discriminant<Step>, bool)>, Option<Synchronisation>);

    fn prefix(&self) -> &Prefix {
        &self.prefix
    }

    fn kind(&self) -> Self::Kind {
        let step = self.statement.step().map(|step| (discriminant(&step), step.is_back()));
        let source = if let Statement::Source(source) = self.statement { Some(source) } else { None };
        (self.writer, discriminant(&self.statement), step, source)
    }

    fn is_landmark(&self) -> bool {
        matches!(self.statement, Statement::Boot | Statement::Reboot)
    }

    fn replaces(&mut self, stand_in: Option<&mut Self>) -> bool {
        let Some(stand_in) = stand_in else { return true };
        let times = self.times.saturating_add(stand_in.times);
        (self.times, stand_in.times) = (times, times);
        self.statement.size() > stand_in.statement.size()
    }
}
