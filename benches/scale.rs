//! Time and memory of the program against the number of CPUs, hours and reports, on simulated machines.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

const FLEET: u32 = 5_000;
const FAULTY_ONE_IN: u32 = 500;

struct Usage {
    /// Of the processor, so that other programs count for little.
    seconds: f64,
    megabytes: f64,
}

#[allow(unsafe_code, clippy::zombie_processes, reason = "only wait4 gives one child's peak memory")]
fn run(folder: &Path, arguments: &str, exit_code: i32) -> Usage {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clockscope"));
    let child = command.args(arguments.split(' ')).current_dir(folder).stdout(Stdio::null()).spawn().unwrap();
    // SAFETY: `rusage` is plain integers, so all zeros is a valid value.
    let (mut status, mut usage) = (-1, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers are to live values of the right types.
    unsafe { libc::wait4(child.id() as libc::pid_t, &raw mut status, 0, &raw mut usage) };
    assert_eq!(ExitStatus::from_raw(status).code(), Some(exit_code), "`{arguments}`");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Usage {
        seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6,
    }
}

/// Compares a fleet in which a few machines have a shifted CPU, and checks that those come first.
fn compare(folder: &Path) -> Usage {
    std::fs::create_dir(folder.join("fleet")).unwrap();
    for seed in 1..=FLEET {
        let (name, fault, exit_code) = match seed % FAULTY_ONE_IN {
            0 => ("shifted", " --inject 1:offset=5us", 2),
            _ => ("healthy", "", 0),
        };
        let check = format!("check --simulate healthy-server --cpus 0-7 --seed {seed}{fault}");
        run(folder, &format!("{check} --output fleet/{seed}-{name}.json"), exit_code);
    }
    let usage = run(folder, "compare fleet --output fleet.csv", 2);
    let table = std::fs::read_to_string(folder.join("fleet.csv")).unwrap();
    let first = table.lines().skip(1).take_while(|row| row.contains("-shifted.json")).count();
    assert_eq!(first as u32, FLEET / FAULTY_ONE_IN);
    usage
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let check = |cpus: u32, more: &str| {
        let scenario = format!("title = 'Scale'\ncpus = '0-{}'\nsockets = 2\nhz = '2.45GHz'", cpus - 1);
        std::fs::write(folder.join("machine"), scenario).unwrap();
        run(folder, &format!("check --simulate machine --json{more}"), 0)
    };
    let mut first = None;
    let mut show = |name: &str, is_base: bool, Usage { seconds, megabytes }: Usage| {
        if is_base {
            first = None;
        }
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
        show(
            &format!("replay of {duration}"),
            duration == "5min",
            run(folder, "check --replay run --json", 0),
        );
    }
    show(&format!("compare, {FLEET} reports"), true, compare(folder));
    println!(
        "An hour's recording of 2 CPUs: {:.1} MB",
        folder.join("run").metadata().unwrap().len() as f64 / 1e6
    );
}
