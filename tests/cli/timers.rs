//! `timers` on real CPUs, some with timers that a preloaded library breaks.

use super::*;

/// Stands in for `clock_nanosleep` on the threads that probe. `BREAK` is what it does there.
const BROKEN_TIMER: &str = r#"
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_nanosleep(clockid_t clock, int flags, const struct timespec *asked, struct timespec *left) {
    char name[16] = "";
    struct timespec time = *asked;
    pthread_getname_np(pthread_self(), name, sizeof name);
    if (!strncmp(name, "probe-", 6) && !flags) BREAK;
    return syscall(SYS_clock_nanosleep, clock, flags, &time, left) ? errno : 0;
}
"#;

#[test]
fn a_timer_that_never_fires_or_fires_early_fails_and_hangs_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (source, library) = (folder.path().join("broken.c"), folder.path().join("broken.so"));
    std::fs::write(&source, BROKEN_TIMER).unwrap();
    if !emulator::words_to_start("").concat().is_empty() || cfg!(target_feature = "crt-static") {
        return skip::say_skipped("no library can be preloaded into this program");
    }
    for (fault, id) in [("time.tv_sec = 3600", "timer-silent"), ("return 0", "timer-early")] {
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", &format!("-DBREAK={fault}"), "-o"]).args([&library, &source]);
        assert!(compiler.status().unwrap().success());
        for command in ["timers --duration 500ms --json", "check --json"] {
            // Under load, the workers of a short run may not get to sleep at all.
            let mut runs = (0..20).map(|_| Run::of(clockscope(command).env("LD_PRELOAD", &library)).report());
            let found = runs.find(|found| !found["timers"].is_null()).expect(command);
            assert!(finding(&found, id).is_some() && found["verdict"] == "fail", "{found:#}");
        }
    }
}

#[test]
fn a_busy_cpu_and_a_stopped_process_are_late_and_no_fault() {
    let tested = report("timers --duration 10ms")["cpus"]["tested"].clone();
    let cpu = items(&tested).last().unwrap().to_string();
    let Ok(mut busy) = Command::new("taskset").args(["-c", &cpu, "sh", "-c", "while :; do :; done"]).spawn()
    else {
        return skip::say_skipped("there is no taskset");
    };
    let child = clockscope(&format!("timers --json --cpus {cpu} --duration 1s")).spawn().unwrap();
    for name in ["STOP", "CONT"] {
        std::thread::sleep(std::time::Duration::from_millis(300));
        signal(&child, name);
    }
    let found = Run::after(child);
    _ = (busy.kill(), busy.wait());
    let found = found.report();
    assert!(found["verdict"] != "fail" && found["verdict"] != "warn", "{found:#}");
    let plain = &found["timers"]["calls"][0];
    assert!(plain["from_run_queue_ns"].as_i64().is_none_or(|nanos| nanos > 0), "{found:#}");
}

#[test]
fn an_interval_out_of_range_is_refused() {
    run("timers --interval 1s").assert_refused(64, "from 1us to 20ms");
}

#[test]
fn a_limit_on_lateness_is_kept_exceeded_or_cannot_be_judged() {
    for (command, verdict) in
        [("timers", "pass"), ("timers --inject 1:timer-late=2ms", "fail"), ("check", "inconclusive")]
    {
        let found = report(&format!("{command} --duration 250ms --simulate kvm-clock --max-wake-delay 1ms"));
        assert_eq!(found["verdict"], verdict, "{found:#}");
        assert_eq!(finding(&found, "over-limit").is_some(), verdict == "fail");
    }
}
