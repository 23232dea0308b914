//! However a run ends, its lines, its files and its exit code agree, and say how far it got.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use crate::*;

const SOUND: &str = "--simulate healthy-server --cpus 0-2";

struct Folder(tempfile::TempDir);

impl Folder {
    /// With `r.json` and `r.prom` from an earlier run that passed.
    fn with_old_pass() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for name in ["r.json", "r.prom"] {
            assert_eq!(
                run_in(&folder.0, &format!("check {SOUND} --duration 300ms --output {name}")).code,
                Some(0)
            );
        }
        folder
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    #[track_caller]
    fn report(&self) -> Value {
        serde_json::from_str(&self.read("r.json")).unwrap()
    }

    /// Starts a shell script here, in which `"$@"` is the program with `arguments`.
    fn start(&self, script: &str, arguments: &str) -> Child {
        // The tests themselves may run in the background, where these are ignored.
        let shell = ["env", "--default-signal=HUP,QUIT", "sh", "-c", script, "sh"];
        wrapped(&shell, arguments).current_dir(&self.0).spawn().unwrap()
    }
}

const PLAINLY: &str = r#"exec "$@""#;

/// Reads lines up to the first that holds `word`, and closes the pipe only if the result is dropped.
fn read_until(child: &mut Child, word: &str) -> BufReader<std::process::ChildStdout> {
    let mut out = BufReader::new(child.stdout.take().unwrap());
    assert!(out.by_ref().lines().any(|line| line.unwrap().contains(word)), "no line has {word}");
    out
}

fn status_of(child: Child) -> ExitStatus {
    child.wait_with_output().unwrap().status
}

#[test]
fn the_file_says_fail_before_a_line_does_and_a_hangup_ends_a_run_in_good_order() {
    let folder = Folder::with_old_pass();
    let mut child =
        folder.start(PLAINLY, "watch --inject all:offset=1s@1500ms --duration 8h --output r.json");
    let _out = read_until(&mut child, "FAIL");
    let early = folder.report();
    assert!(
        early["verdict"] == "fail" && early["incomplete"].as_str().unwrap().contains("not finished"),
        "{early:#}"
    );
    signal(&child, "HUP");
    assert_eq!(status_of(child).signal(), Some(libc::SIGHUP));
    let last = folder.report();
    assert!(
        last["verdict"] == "fail" && last["incomplete"].as_str().unwrap().contains("interrupted"),
        "{last:#}"
    );
}

#[test]
fn under_nohup_a_hangup_ends_nothing() {
    let folder = Folder::with_old_pass();
    let child =
        folder.start(r#"trap '' HUP; exec "$@""#, &format!("check {SOUND} --duration 1y --record run"));
    wait_for_observations(&folder.0.path().join("run"));
    signal(&child, "HUP");
    (0..3).for_each(|_| wait_for_observations(&folder.0.path().join("run")));
    signal(&child, "INT");
    assert_eq!(status_of(child).signal(), Some(libc::SIGINT));
}

#[test]
fn a_closed_pipe_leaves_a_watch_incomplete() {
    let folder = Folder::with_old_pass();
    let arguments = format!("watch {SOUND} --inject all:stall=50ms/20s --duration 1y --output r.json");
    let mut child = folder.start(PLAINLY, &arguments);
    drop(read_until(&mut child, "stall"));
    assert_eq!(status_of(child).signal(), Some(libc::SIGPIPE));
    assert!(folder.report()["incomplete"].as_str().unwrap().contains("interrupted"));
}

#[test]
fn lines_that_cannot_be_printed_cost_neither_the_verdict_nor_the_file() {
    let folder = Folder::with_old_pass();
    let arguments = format!("watch {SOUND} --inject 1:offset=5ms@3s --duration 1min --output r.prom");
    let full = File::options().write(true).open("/dev/full").unwrap();
    let ended = Run::of(clockscope(&arguments).current_dir(&folder.0).stdout(full));
    assert!(
        ended.code == Some(70) && ended.err.contains("FAIL") && ended.err.contains("standard output"),
        "{ended:?}"
    );
    let metrics = folder.read("r.prom");
    assert!(metrics.contains(r#"verdict="fail"} 1"#), "{metrics}");
    assert!(metrics.contains(r#"clockscope_run_incomplete{source="simulated"} 1"#), "{metrics}");
}

#[test]
fn a_fault_that_makes_no_event_still_gets_a_line_and_ends_the_watch() {
    let folder = Folder::with_old_pass();
    let faults = "--inject 0:starved --inject 0:reset@8s";
    let ended =
        run_in(&folder.0, &format!("watch {SOUND} --duration 60s --until fail {faults} --output r.json"));
    let report = folder.report();
    let has_failed =
        [ended.out.contains("FAIL"), ended.code == Some(2), report["duration_s"].as_f64() < Some(30.0)];
    assert_eq!(has_failed, [report["verdict"] == "fail"; 3], "{ended:?}");
}

#[test]
fn with_no_room_for_a_report_the_old_pass_gives_way_to_the_verdict() {
    for command in ["check", "watch"] {
        let folder = Folder::with_old_pass();
        let arguments = format!("{command} {SOUND} --inject 1:offset=5ms@1s --duration 3s --output r.json");
        let ended = Run::after(folder.start(r#"ulimit -f 12; exec "$@""#, &arguments));
        assert!(ended.code == Some(70) && ended.err.contains("File too large"), "{ended:?}");
        let report = folder.report();
        assert!(report["verdict"] == "fail" && finding(&report, "counter-jump").is_some(), "{report:#}");
        assert!(report["source"] == "simulated" && report["incomplete"].is_string(), "{report:#}");
        assert_eq!(run_in(&folder.0, "compare r.json").code, Some(2));
    }
}

#[test]
fn no_ending_at_any_moment_leaves_a_pass_after_a_fail_was_printed() {
    const ENDINGS: [&str; 7] = ["INT", "TERM", "HUP", "QUIT", "KILL", "closed pipe", "full disk"];
    let (folder, mut fails_printed) = (Folder::with_old_pass(), 0);
    let old_pass = folder.read("r.json");
    let recording = folder.0.path().join("run");
    for seed in 0..4 * ENDINGS.len() * 2 {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let (command, ending) = (["check", "watch"][seed % 2], ENDINGS[seed / 2 % ENDINGS.len()]);
        fs::write(folder.0.path().join("r.json"), &old_pass).unwrap();
        _ = fs::remove_file(&recording);
        let fault = format!("1:offset=5ms@{}ms --inject all:stall=50ms/3s", random.u32(400..4_000));
        let arguments = format!("{command} {SOUND} --inject {fault} --record run --output r.json");
        let mut child = match ending {
            "full disk" => {
                let script = format!(r#"ulimit -f {}; exec "$@""#, random.u32(4..64));
                folder.start(&script, &format!("{arguments} --duration 10s"))
            }
            "closed pipe" => folder.start(PLAINLY, &format!("{arguments} --duration 10s")),
            _ => folder.start(r#"ulimit -c 0; exec "$@""#, &format!("{arguments} --duration 1y")),
        };
        let (mut out, mut printed) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        if command == "watch" {
            (0..random.u32(0..3)).for_each(|_| _ = out.read_line(&mut printed));
        }
        if ending.chars().all(char::is_uppercase) {
            wait_for_observations(&recording);
            std::thread::sleep(std::time::Duration::from_micros(random.u64(0..30_000)));
            signal(&child, ending);
        }
        if ending != "closed pipe" {
            out.read_to_string(&mut printed).unwrap();
        }
        drop(out);
        let ended = Run::after(child);
        let (left, case) =
            (folder.read("r.json"), format!("seed {seed}, {ending}: {arguments}\n{printed}{ended:?}"));
        let report: Value = serde_json::from_str(&left).unwrap_or_default();
        if printed.contains("FAIL")
            || printed.contains(r#""fail""#)
            || ended.err.contains("FAIL")
            || ended.code == Some(2)
        {
            fails_printed += 1;
            assert!(report["verdict"] == "fail" || (left.is_empty() && ending == "full disk"), "{case}");
            assert_ne!(run_in(&folder.0, "check --replay run").code, Some(0), "{case}");
        }
        assert_ne!(ended.code, Some(0), "{case}");
        assert!(ended.code.is_some() || left == old_pass || report["incomplete"].is_string(), "{case}");
    }
    assert!(fails_printed >= 16, "{fails_printed}");
}

#[test]
fn max_stall_is_passed_only_if_no_longer_stall_can_have_hidden() {
    let folder = Folder::with_old_pass();
    let watch = |flags: &str| {
        let ended = run_in(&folder.0, &format!("watch {SOUND} --duration 3s {flags} --output r.json"));
        (ended.code, folder.report()["stalls"]["at_most_ns"].as_i64().unwrap())
    };
    let (code, at_most) = watch("--max-stall 100ms");
    assert!(code == Some(0) && (60_000_000..100_000_000).contains(&at_most), "{code:?} {at_most}");
    assert_eq!(watch(&format!("--max-stall {}ns", at_most - 1)).0, Some(3));
    for (cpus, start) in
        ["1", "all"].into_iter().flat_map(|cpus| (1_000..1_320).step_by(29).map(move |at| (cpus, at)))
    {
        let (code, at_most) = watch(&format!("--max-stall 100ms --inject {cpus}:stall=101ms@{start}ms"));
        assert!(code != Some(0) && at_most >= 101_000_000, "{cpus} at {start} ms: {code:?} {at_most}");
    }
}
