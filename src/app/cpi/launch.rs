//! A profile of a command, with its threads, children and libraries.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use super::analysis::analyse;
use super::capability::{self, Capability};
use super::capture::{Capture, Captured};
use super::error::Error;
use super::files;
use super::profile::{Profile, Subject};
use super::samples::{ProfileInput, Time};
use crate::app::base::sys::perf::{self, PerfEvent};
use crate::app::base::sys::spawned::{self, ChildExit};
use crate::counter::sys::clocks;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MILLISECOND, Nanos, SECOND};
use crate::input::text;

/// An interrupt from the terminal reaches the command too: it gets this long to end by itself.
const TERMINATE_AFTER: Nanos = SECOND;
/// Sampling less of the command's CPU time than this is worth a note.
const FULL_COVERAGE: f64 = 0.9;
/// A command that used less CPU time than this is mostly start-up, which sampling always misses.
const SHORTEST_WORTH_A_NOTE: Nanos = 10 * MILLISECOND;

/// Runs `command` to its end. Once `interrupted` is true, the command is asked to end.
pub fn profile_command(command: &mut Command, interrupted: impl Fn() -> bool) -> Result<Profile, Error> {
    let capability = Capability::find();
    let program = text::printable(&command.get_program().to_string_lossy());
    let (mut captured, exit) = capture(command, &capability, interrupted)?;
    let modules = captured.busy_modules();
    let unread = files::load(&mut captured.layout, modules);
    let mut profile = profile(program, &captured, exit, capability.why_no_counters());
    profile.notes.extend(unread);
    Ok(profile)
}

/// Starts a command so that it can be waited for, and gives its id.
pub fn spawn(command: &mut Command) -> Result<u32, Error> {
    spawned::keep_children();
    command.spawn().map(|child| child.id()).map_err(|error| {
        let message =
            format!("cannot run {}: {error}", text::excerpt(&command.get_program().to_string_lossy()));
        match error.kind() {
            io::ErrorKind::WouldBlock | io::ErrorKind::OutOfMemory => Error::Unavailable(message),
            _ => Error::Input(message),
        }
    })
}

pub(super) fn capture(
    command: &mut Command,
    capability: &Capability,
    interrupted: impl Fn() -> bool,
) -> Result<(Captured, ChildExit), Error> {
    let cannot_sample = |reason: &str| Error::Unavailable(format!("cannot sample a command: {reason}"));
    if let Capability::Nothing(reason) = capability {
        return Err(cannot_sample(reason));
    }
    let trackers = PerfEvent::trackers()
        .map_err(|error| cannot_sample(&capability::refusal(&error, perf::paranoia())))?;
    let mut capture = Capture::new(capability.requests(), trackers);
    let pid = spawn(command)?;
    capture.follow(pid);
    spawned::allow_many_files();

    let now = || clocks::now_by_syscall(SystemClock::Monotonic);
    let mut terminate_at = None;
    loop {
        capture.advance();
        if let Some(exit) = spawned::try_wait(pid)? {
            return Ok((capture.finish(1), exit));
        }
        if interrupted() && now() > *terminate_at.get_or_insert_with(|| now() + TERMINATE_AFTER) {
            spawned::terminate(pid);
            terminate_at = Some(Nanos::MAX);
        }
    }
}

/// `why_no_counters` says why there were no hardware events, in which case time was sampled by a timer.
pub(super) fn profile(
    program: String,
    captured: &Captured,
    exit: ChildExit,
    why_no_counters: Option<&str>,
) -> Profile {
    let subject = Subject::Command {
        program,
        exit_code: exit.status.code(),
        signal: exit.status.signal(),
        threads: captured.threads,
        kernel_time_ns: exit.kernel as f64,
    };
    let Captured { time, instructions, .. } = captured;
    let cpu_time = (exit.user + exit.kernel) as f64;
    let coverage = (time.enabled_ns / cpu_time.max(1.0)).min(1.0);
    let counts = captured.counts();
    let cycles = why_no_counters.is_none().then_some(time.count);
    let watched_ns = exit.user as f64 * coverage;
    let input =
        ProfileInput { counts, time: Time::Interrupts(&time.hits), cycles, time_ns: Some(watched_ns) };
    let mut profile = analyse(subject, counts.method_with_cycle_samples(), &captured.layout, &input);
    profile.total.time_ns = Some(exit.user as f64);
    captured.report_gaps(&mut profile);
    if coverage < FULL_COVERAGE && cpu_time > SHORTEST_WORTH_A_NOTE as f64 {
        profile.notes.push(format!(
            "Only {:.0}% of the command's CPU time was watched: sampling starts a moment after each thread does.",
            coverage * 100.0
        ));
    }
    match why_no_counters {
        Some(reason) => {
            profile.explain_missing_totals(&format!("CPI for a whole command needs counters, and {reason}."))
        }
        None => {
            profile.total.set(Some(instructions.count), cycles);
            profile.total.core_hz = (watched_ns > 0.0).then(|| time.count / watched_ns * SECOND as f64);
            profile.explain_missing_totals("The command ended before anything was counted.");
        }
    }
    profile
}
