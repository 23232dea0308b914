//! Time and memory of the program against the number of CPUs and the length of the run, on simulated machines.

use std::path::Path;
use std::process::{Command, Stdio};

struct Usage {
    /// Of the processor, so that other programs count for little.
    seconds: f64,
    megabytes: f64,
}

#[allow(unsafe_code, clippy::zombie_processes, reason = "only wait4 gives one child's peak memory")]
fn run(folder: &Path, arguments: &str) -> Usage {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clockscope"));
    let child = command.args(arguments.split(' ')).current_dir(folder).stdout(Stdio::null()).spawn().unwrap();
    // SAFETY: `rusage` is plain integers, so all zeros is a valid value.
    let (mut status, mut usage) = (-1, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers are to live values of the right types.
    unsafe { libc::wait4(child.id() as libc::pid_t, &raw mut status, 0, &raw mut usage) };
    assert_eq!(status, 0, "`{arguments}` did not pass");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Usage {
        seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6,
    }
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let check = |cpus: u32, more: &str| {
        let scenario = format!("title = 'Scale'\ncpus = '0-{}'\nsockets = 2\nhz = '2.45GHz'", cpus - 1);
        std::fs::write(folder.join("machine"), scenario).unwrap();
        run(folder, &format!("check --simulate machine --json{more}"))
    };
    let mut first = None;
    let mut show = |name: &str, is_base: bool, Usage { seconds, megabytes }: Usage| {
        first = first.filter(|_| !is_base);
        let base = *first.get_or_insert((seconds, megabytes));
        println!(
            "{name:<22}{seconds:>7.2} s {:>6.1}x{megabytes:>9.1} MB {:>6.2}x",
            seconds / base.0,
            megabytes / base.1
        );
    };

    for cpus in [256, 2_560, 4_096] {
        show(&format!("check, {cpus} CPUs"), cpus == 256, check(cpus, ""));
    }
    for hours in [1, 24] {
        show(&format!("check, 2 CPUs, {hours} h"), hours == 1, check(2, &format!(" --duration {hours}h")));
    }
    for duration in ["5min", "1h"] {
        check(2, &format!(" --duration {duration} --record run --force"));
        show(&format!("replay of {duration}"), duration == "5min", run(folder, "check --replay run --json"));
    }
    println!(
        "An hour's recording of 2 CPUs: {:.1} MB",
        folder.join("run").metadata().unwrap().len() as f64 / 1e6
    );
}
