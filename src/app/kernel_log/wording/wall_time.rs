//! What a paste says about wall time, in words. Advice names the daemon that is there.

use super::leap::{leap_second, leap_sentence};
use super::phrases::status_command;
use super::phrases::{ppm_as_logged, seconds_as_logged, times};
use super::steps;
use crate::app::base::show;
use crate::app::base::words::Words;
use crate::app::kernel_log::evidence::paste::{Daemon, Synchronisation, Writer};
use crate::app::kernel_log::findings::paste::JudgedHost;
use crate::app::kernel_log::findings::wall_time::{Offset, OffsetKind, TimeFinding};
use crate::counter::units::HOUR;

pub fn words(host: &JudgedHost, finding: &TimeFinding) -> Words {
    let words = Words::new(summary(finding));
    match finding {
        TimeFinding::Steps(found) => steps::explain(host, words, found),
        TimeFinding::WrongTime { offset, trouble } => wrong_time(host, words, *offset, *trouble),
        TimeFinding::NoisyOffset(offset) => words
            .evidence("The figure is within its source's delay and jitter, or the daemon took it for a spike.")
            .cause("The daemon has only just started, or the path to its source is unsteady.")
            .advice(format!("Run {} again in half an hour.", status_command(host.daemon)))
            .figure("offset_ns", offset.nanos),
        TimeFinding::WrongRate { ppm, limit_ppm, .. } => wrong_rate(host, words, *ppm, limit_ppm.is_some()),
        TimeFinding::SourcesDisagree(_) => words
            .evidence("No majority of its sources agree, so it follows none.")
            .cause("At least one source is wrong, and there are too few to outvote it. Half a second apart, one smears a leap second.")
            .advice(format!("Compare them with {}. Remove the wrong one, or use four or more.", status_command(host.daemon))),
        TimeFinding::WentBack { largest_ns, times: count } => words
            .evidence(format!("Its log says so {}, apart from messages that it suppressed.", times(*count)))
            .cause(if host.boot.is_guest {
                "The hypervisor's time differs between the virtual CPUs, or was set back by a migration or a restore."
            } else {
                "The clocksource differs between the CPUs, or was set back."
            })
            .advice(if host.boot.is_guest {
                "Check the host's counters with `clockscope check`, and update the hypervisor and the guest's kernel. Until then, restart the guest instead of migrating it."
            } else {
                "Run `clockscope check --duration 1min` on that machine to see which CPUs are off, and update the kernel and the firmware."
            })
            .figure("step_ns", -largest_ns)
            .figure("times", *count as f64),
        TimeFinding::LeapSecond(writer, leap) => leap_second(*writer, *leap),
    }
}

pub fn summary(finding: &TimeFinding) -> String {
    match finding {
        TimeFinding::Steps(found) => found.first().map(steps::sentence).unwrap_or_default(),
        TimeFinding::WrongTime { offset: Some(offset), trouble } => {
            let source = if offset.kind == OffsetKind::AgainstRtc { "the RTC" } else { offset.writer.name() };
            let and = match trouble {
                _ if offset.kind == OffsetKind::Refused => ", which would not correct so much",
                Some(_) => ", and is not synchronised",
                None => "",
            };
            format!("Wall time was {} according to {source}{and}.", fast_or_slow(offset.nanos))
        }
        TimeFinding::WrongTime { offset: None, .. } => "Wall time is not synchronised.".into(),
        TimeFinding::NoisyOffset(offset) => {
            format!(
                "Wall time may be {}, but {}'s source is too noisy to tell.",
                fast_or_slow(offset.nanos),
                offset.writer.name()
            )
        }
        TimeFinding::WrongRate { writer, ppm, limit_ppm } => {
            let (name, way) = (writer.name(), if *ppm > 0.0 { "fast" } else { "slow" });
            match limit_ppm {
                Some(limit) => format!(
                    "The clock runs so {way} that {name} is at its limit of {}.",
                    ppm_as_logged(*limit)
                ),
                None => {
                    format!("The clock runs {} {way} before {name} corrects it.", ppm_as_logged(ppm.abs()))
                }
            }
        }
        TimeFinding::SourcesDisagree(writer) => {
            format!("The sources of {} contradict each other.", writer.name())
        }
        TimeFinding::WentBack { largest_ns, times: count } => {
            format!(
                "The kernel saw time go back by {}{}.",
                if *count > 1 { "up to " } else { "" },
                show::time(*largest_ns)
            )
        }
        TimeFinding::LeapSecond(writer, leap) => leap_sentence(*writer, *leap),
    }
}

/// `4.21 s slow`
pub fn fast_or_slow(nanos: f64) -> String {
    format!("{} {}", seconds_as_logged(nanos.abs()), if nanos > 0.0 { "fast" } else { "slow" })
}

fn wrong_time(
    host: &JudgedHost,
    words: Words,
    offset: Option<Offset>,
    trouble: Option<(Writer, Synchronisation)>,
) -> Words {
    let state = trouble.map(|(writer, state)| format!("{} {}.", writer.name(), source_clause(writer, state)));
    let later = offset
        .and_then(|offset| offset.later_ns)
        .map(|nanos| format!("The last figure is {}.", fast_or_slow(nanos)));
    let words = words
        .evidence("This is what the log says; clockscope did not measure it.")
        .evidence(state.unwrap_or_default())
        .evidence(later.unwrap_or_default())
        .figure("offset_ns", offset.map(|offset| offset.nanos));
    let got_off = if host.boot.is_guest {
        "A pause, a migration or a restore leaves a guest behind; so does a wrong time at boot."
    } else {
        "A wrong RTC at boot, a wrong rate or a long time without a source leaves it off; in a guest, so does a migration."
    };
    let status = status_command(host.daemon);
    let by_step = match host.daemon {
        Some(Daemon::Chronyd) => "`chronyc makestep`",
        Some(Daemon::Ntpd) => "Restarting ntpd with -g",
        Some(Daemon::Timesyncd) => "Restarting systemd-timesyncd",
        None => "Starting one",
    };
    let by_step = format!("{by_step} corrects it at once, but running programs see the step.");
    let (cause, advice) = match (offset.map(|offset| offset.kind), trouble, host.daemon) {
        (Some(OffsetKind::Refused), _, daemon) => {
            let lasting = match daemon {
                Some(Daemon::Ntpd) if host.boot.is_guest => {
                    " In a guest that may be paused, put `tinker panic 0` in ntp.conf."
                }
                _ => "",
            };
            (
                format!("The daemon takes so large an error for a fault, and may have exited. {got_off}"),
                format!(
                    "Make sure that the source is right, and that the daemon still runs. {by_step}{lasting}"
                ),
            )
        }
        (_, Some(_), None) => (
            "No time daemon runs, or it has no source yet.".into(),
            format!(
                "See which daemon is enabled, and that UDP port 123 is open to its servers. If there is none: {}",
                by_step.to_lowercase()
            ),
        ),
        (_, Some((_, state)), _) => (
            if state == Synchronisation::FreeRunning {
                "The daemon follows the machine's own clock, which corrects nothing.".into()
            } else {
                "The daemon reaches no server, rejects those that it reaches, or has only just started. An unsteady clock makes it reject them all.".into()
            },
            format!(
                "Give it a source: {status} shows which ones answer, and UDP port 123 must be open to them.{}",
                if offset.is_some() { format!(" {by_step}") } else { String::new() }
            ),
        ),
        (_, None, _) if offset.is_some_and(|offset| offset.recurs) => (
            "It gets off again after each correction: the clock is unsteady, something else moves it, or the source is unsteady.".into(),
            format!("Compare the sources with {status}, and run `clockscope check --duration 1min` on that machine."),
        ),
        (_, None, None) => (got_off.into(), format!("Run a time daemon. {by_step}")),
        (_, None, Some(daemon)) => (
            got_off.into(),
            format!(
                "Let the daemon correct it, and see with {status} that the offset shrinks. Slewing takes at least {}. {by_step}",
                show::at_least(offset.map_or(0.0, |offset| offset.nanos.abs()) / daemon.limit_ppm() * 1e6)
            ),
        ),
    };
    words.cause(cause).advice(advice)
}

/// What follows the writer's name.
pub fn source_clause(writer: Writer, state: Synchronisation) -> &'static str {
    match state {
        Synchronisation::Synchronised if writer == Writer::Timedatectl => {
            "says that the clock is synchronised"
        }
        Synchronisation::Unsynchronised if writer == Writer::Timedatectl => {
            "says that the clock is not synchronised"
        }
        Synchronisation::Synchronised => "has a source of time",
        Synchronisation::Unsynchronised => "has no source of time",
        Synchronisation::NoAnswer => "got no usable answer from its servers",
        Synchronisation::SourcesDisagree => "found no majority among its sources",
        Synchronisation::FreeRunning => "follows the machine's own clock",
    }
}

fn wrong_rate(host: &JudgedHost, words: Words, ppm: f64, is_at_limit: bool) -> Words {
    let (per_hour, way) =
        (show::time(ppm.abs() / 1e6 * HOUR as f64), if ppm > 0.0 { "gain" } else { "lose" });
    let (cause, remedy) = if host.boot.is_guest {
        (
            "The hypervisor gives the guest a wrong frequency, or its tools pull the clock against the daemon.",
            "check the host's time and update the hypervisor",
        )
    } else {
        (
            "The kernel's frequency for its clocksource is wrong, something else pulls the clock against the daemon, or the daemon started from a bad drift file.",
            "reboot from cold to calibrate again, and update the firmware",
        )
    };
    let wider = if is_at_limit && host.daemon != Some(Daemon::Chronyd) {
        " chronyd can correct up to 10%."
    } else {
        ""
    };
    words
        .evidence(format!("The daemon's figure is {}. Left alone, the clock would {way} {per_hour} an hour.", ppm_as_logged(ppm.abs())))
        .evidence(if is_at_limit { "The true error may be larger, and the daemon cannot make up for it." } else { "A sound crystal is within about 100 ppm." })
        .cause(cause)
        .advice(format!(
            "Make sure that nothing else sets the clock, and measure the rate: `clockscope calibrate --ntp SERVER`. If it is off, {remedy}.{wider}"
        ))
        .figure("rate_ppm", ppm)
}
