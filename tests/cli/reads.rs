//! `reads`, on a program with known habits that each test starts.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use super::*;

/// So many threads that sleep, and then one that reads two clocks in turn: `log_line` twice as often as `deadline`.
const PROGRAM: &str = r#"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
static struct timespec now;
__attribute__((noinline)) long log_line(void) { clock_gettime(CLOCK_REALTIME, &now); return now.tv_nsec; }
__attribute__((noinline)) long deadline(void) { clock_gettime(CLOCK_MONOTONIC, &now); return now.tv_nsec; }
static void *idle(void *unused) { pause(); return unused; }
int main(int count, char **words) {
    pthread_t thread;
    alarm(120);
    for (int left = atoi(words[1]); left > 0; left--) pthread_create(&thread, 0, idle, 0);
    puts("ready"), fflush(stdout);
    for (long left = atol(words[2]); left > 0; left--) log_line(), log_line(), deadline(), usleep(5000);
}
"#;

/// Preloaded, it refuses the performance events whose type satisfies `REFUSED`.
const REFUSER: &str = r#"
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
long syscall(long number, long a, long b, long c, long d, long e, long f) {
    unsigned type = number == SYS_perf_event_open ? ((struct perf_event_attr *)a)->type : 0;
    if (number == SYS_perf_event_open && (REFUSED)) return errno = EACCES, -1;
    return ((long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"))(number, a, b, c, d, e, f);
}
"#;

struct Reader {
    folder: tempfile::TempDir,
}

/// It is killed when the test ends.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

impl Reader {
    fn build(flags: &[&str]) -> Self {
        let reader = Self { folder: tempfile::tempdir().unwrap() };
        let source = reader.folder.path().join("reader.c");
        std::fs::write(&source, PROGRAM).unwrap();
        let mut compiler = Command::new("cc");
        compiler.args(["-O1", "-pthread", "-o"]).arg(reader.path()).arg(source).args(flags);
        assert!(compiler.status().unwrap().success());
        reader
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("reader")
    }

    fn start(&self, threads: u32, turns: u32) -> Running {
        let arguments = [threads.to_string(), turns.to_string()];
        let mut child = Command::new(self.path()).args(arguments).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        Running(child)
    }
}

/// Holds a report against the program's habits, where the machine has breakpoints.
fn assert_habits(found: &Value) {
    let reads = &found["reads"];
    if !reads["refused"].is_null() || reads["notes"].to_string().contains("Samples alone") {
        return skip::say_skipped(&format!(
            "there are no breakpoints: {} {}",
            reads["refused"], reads["notes"]
        ));
    }
    let rate = |clock: &str, caller: &str| {
        let row = items(&reads["clocks"]).iter().find(|row| row["clock"] == clock);
        let row = row.unwrap_or_else(|| panic!("{reads:#}"));
        assert_eq!(row["callers"][0]["name"], caller, "{reads:#}");
        row["calls_per_s"].as_f64().unwrap()
    };
    let (wall, monotonic) = (rate("realtime", "log_line"), rate("monotonic", "deadline"));
    // Load can only make it read less often.
    assert!((1.6..2.5).contains(&(wall / monotonic)) && monotonic < 240.0, "{reads:#}");
}

#[test]
fn a_process_with_many_threads_is_watched_and_runs_on_even_if_the_watcher_is_killed() {
    let reader = Reader::build(&[]);
    let mut running = reader.start(1_000, 100_000);
    let mut killed = clockscope(&format!("reads --pid {} --duration 1min", running.0.id())).spawn().unwrap();
    std::thread::sleep(std::time::Duration::from_millis(700));
    _ = (killed.kill(), killed.wait());
    let found = report(&format!("reads --pid {} --duration 2s", running.0.id()));
    assert_habits(&found);
    assert!(found["reads"]["threads"] == 1_001 && found["reads"]["ended"] == false, "{found:#}");
    assert!(running.0.try_wait().unwrap().is_none());
}

#[test]
fn a_static_program_that_a_shell_starts_is_watched_to_its_end() {
    let reader = Reader::build(&["-static"]);
    let found = run(&format!("reads --json -- sh -c {}~0~200;true", reader.path().display())).report();
    assert_habits(&found);
    assert_eq!(found["reads"]["ended"], true);
}

#[test]
fn a_process_that_ends_meanwhile_gets_a_report_and_one_that_is_gone_an_error() {
    let reader = Reader::build(&[]);
    let running = reader.start(0, 100_000);
    let pid = running.0.id();
    let watcher = clockscope(&format!("reads --pid {pid} --duration 10min --json")).spawn().unwrap();
    let has_events = || {
        let files = std::fs::read_dir(format!("/proc/{}/fd", watcher.id())).unwrap().flatten();
        let is_event = |link: &PathBuf| link.to_string_lossy().contains("perf_event");
        files.filter_map(|file| file.path().read_link().ok()).filter(is_event).count() > 1
    };
    for _ in (0..500).take_while(|_| !has_events()) {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    drop(running);
    assert_eq!(Run::after(watcher).report()["reads"]["ended"], true);
    run(&format!("reads --pid {pid}")).assert_refused(64, "there is no process");
    if emulator::words_to_start("").len() > 1 {
        return skip::say_skipped("under qemu-user, `posix_spawn` cannot report that a program is missing");
    }
    run("reads -- /no/such/program").assert_refused(64, "cannot run");
}

#[test]
fn what_is_refused_is_named_and_the_rest_is_still_given() {
    if !cfg!(all(target_arch = "x86_64", target_env = "gnu")) {
        return skip::say_skipped("it needs a preloaded library on x86-64");
    }
    let reader = Reader::build(&[]);
    let running = reader.start(3, 100_000);
    let refusing = |types: &str| {
        let [source, library] = ["refuser.c", "refuser.so"].map(|name| reader.folder.path().join(name));
        std::fs::write(&source, format!("#define _GNU_SOURCE\n#define REFUSED {types}{REFUSER}")).unwrap();
        let compiled = Command::new("cc")
            .args(["-shared", "-fPIC", "-o"])
            .arg(&library)
            .arg(source)
            .arg("-ldl")
            .status();
        assert!(compiled.unwrap().success());
        Run::of(
            clockscope(&format!("reads --json --pid {} --duration 300ms", running.0.id()))
                .env("LD_PRELOAD", library),
        )
    };
    let without_events = refusing("1");
    let reads = &without_events.report()["reads"];
    assert!(
        without_events.code == Some(3) && reads["refused"].is_string() && reads["threads"] == 4,
        "{reads:#}"
    );

    let reads = &refusing("type == PERF_TYPE_BREAKPOINT").report()["reads"];
    let is_told =
        reads["refused"].is_string() || reads["notes"].to_string().contains("refuses hardware breakpoints");
    assert!(is_told && items(&reads["clocks"]).iter().all(|row| row["clock"] == "unknown"), "{reads:#}");
}
