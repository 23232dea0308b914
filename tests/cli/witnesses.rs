//! NTP servers and a chronyd that misbehave in every way, as mocks on loopback.
//!
//! Load may widen an interval or make a run inconclusive, so these tests ask for soundness and for the right note.

use std::net::UdpSocket;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant, SystemTime};

use crate::*;

/// It answers until the tests end, since a loaded machine may take any time to come to it.
struct Mock {
    address: String,
    requests: Arc<AtomicUsize>,
}

/// `answer` is given each request and its number from 0, and returns the datagrams to send back.
fn serve(mut answer: impl FnMut(&[u8], usize) -> Vec<Vec<u8>> + Send + 'static) -> Mock {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let mock = Mock { address: socket.local_addr().unwrap().to_string(), requests: Arc::default() };
    let requests = mock.requests.clone();
    std::thread::spawn(move || {
        let mut request = [0; 512];
        while let Ok((length, client)) = socket.recv_from(&mut request) {
            for reply in answer(&request[..length], requests.fetch_add(1, Ordering::Relaxed)) {
                _ = socket.send_to(&reply, client);
            }
        }
    });
    mock
}

/// The reply of a stratum 2 server whose clock is `ahead` of this machine's by so many seconds.
fn ntp_reply(request: &[u8], ahead: f64) -> Vec<u8> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as i128 + (ahead * 1e9) as i128;
    let time = (((now << 32) / 1_000_000_000 + (2_208_988_800 << 32)) as u64).to_be_bytes();
    let head = [0x24, 2, 0, -20_i8 as u8, 0, 0, 0, 2, 0, 0, 0, 2, 192, 0, 2, 1];
    [&head[..], &time, &request[40..48], &time, &time].concat()
}

fn with(mut packet: Vec<u8>, at: usize, bytes: &[u8]) -> Vec<u8> {
    packet[at..at + bytes.len()].copy_from_slice(bytes);
    packet
}

fn kiss_of_death(request: &[u8], code: &[u8; 4]) -> Vec<u8> {
    with(with(ntp_reply(request, 0.0), 1, &[0]), 12, code)
}

/// The `tracking` reply of a chronyd that slows the clock by 2,048 ppm, and knows wall time to be 2 s ahead.
fn chrony_reply(request: &[u8]) -> Vec<u8> {
    let fields: [(usize, &[u8]); 6] = [
        (0, &[6, 2, 0, 0, 0, 33, 0, 5]),
        (16, &request[8..12]),
        (28, b"GPS"),
        (52, &[0, 1]),
        (68, &[0x07, 0x80]),
        (80, &[0x1a, 0x80]),
    ];
    fields.into_iter().fold(vec![0; 104], |packet, (at, bytes)| with(packet, at, bytes))
}

/// `host` asks the witnesses as `check` does, and keeps no CPU busy.
fn ask(flag: &str, mock: &Mock) -> Value {
    report(&format!("host --{flag} {}", mock.address))
}

fn witness<'a>(report: &'a Value, address: &str) -> &'a Value {
    items(&report["true_time"]["witnesses"]).iter().find(|witness| witness["address"] == address).unwrap()
}

#[track_caller]
fn assert_holds(witness: &Value, [low, high]: [&str; 2], truth: f64) {
    let end = |key: &str| witness[key].as_f64().unwrap_or_else(|| panic!("{witness:#}"));
    assert!(end(low) <= truth && truth <= end(high), "{truth}: {witness:#}");
}

const OFFSET: [&str; 2] = ["offset_low_ns", "offset_high_ns"];
const RATE: [&str; 2] = ["rate_low_ppm", "rate_high_ppm"];

#[track_caller]
fn assert_only_noted(report: &Value, address: &str, note: &str) {
    let witness = witness(report, address);
    assert!(witness["note"].as_str().is_some_and(|text| text.contains(note)), "{note}: {witness:#}");
    let mut findings = items(&report["findings"]).iter();
    assert!(!findings.any(|finding| finding["summary"].as_str().unwrap().contains(address)), "{report:#}");
}

#[test]
fn replies_that_are_dropped_delayed_duplicated_or_preceded_by_junk_still_bound_the_offset() {
    let pause = || std::thread::sleep(Duration::from_millis(20));
    let mocks = [
        serve(|request, number| Vec::from_iter((number % 2 == 1).then(|| ntp_reply(request, -3.0)))),
        serve(|request, _| vec![ntp_reply(request, -3.0); 3]),
        serve(|request, _| {
            vec![vec![0xff; 48], with(ntp_reply(request, 99.0), 24, &[0; 8]), ntp_reply(request, -3.0)]
        }),
        serve(move |request, _| {
            pause();
            vec![ntp_reply(request, -3.0)]
        }),
        serve(move |request, _| {
            let reply = ntp_reply(request, -3.0);
            pause();
            vec![reply]
        }),
    ];
    for mock in &mocks {
        assert_holds(witness(&ask("ntp", mock), &mock.address), OFFSET, 3e9);
    }
}

#[test]
fn a_server_that_gives_no_time_gets_a_note_and_accuses_nobody() {
    let cases = [
        (serve(|_, _| Vec::new()), "no reply came in time"),
        (serve(|request, _| vec![ntp_reply(request, 9.0)[..47].to_vec()]), "cut short"),
        (serve(|request, _| vec![with(ntp_reply(request, 9.0), 0, &[0xe4])]), "not synchronised"),
        (serve(|request, _| vec![with(ntp_reply(request, 9.0), 1, &[16])]), "not synchronised"),
        (serve(|request, _| vec![kiss_of_death(request, b"RATE")]), "kiss-of-death"),
        (serve(|request, _| vec![kiss_of_death(request, b"DENY")]), "kiss-of-death"),
    ];
    // A socket that is connected to another port refuses everyone else, and keeps its own port from being reused.
    let refusing = UdpSocket::bind("127.0.0.1:0").unwrap();
    refusing.connect(&cases[0].0.address).unwrap();
    let refused = refusing.local_addr().unwrap().to_string();

    let flags: String = cases.iter().map(|(mock, _)| format!(" --ntp {}", mock.address)).collect();
    let report = report(&format!("host --ntp {refused}{flags}"));
    assert_only_noted(&report, &refused, "refused");
    for (mock, note) in &cases {
        assert_only_noted(&report, &mock.address, note);
        assert!(witness(&report, &mock.address)["offset_low_ns"].is_null());
        // The silent server has kept the run going for seconds.
        assert!(*note != "kiss-of-death" || mock.requests.load(Ordering::Relaxed) == 1);
    }
}

#[test]
fn a_server_that_steps_or_makes_times_up_is_not_believed() {
    let stepping = serve(|request, number| vec![ntp_reply(request, if number < 6 { 0.0 } else { 60.0 })]);
    let lying = serve(|request, number| vec![ntp_reply(request, (number * number * 7 % 23) as f64 * 50.0)]);
    for (mock, note) in [(stepping, "stepped by about 60 s"), (lying, "neither fail the machine nor vouch")] {
        let report = report(&format!("calibrate --duration 2s --ntp {}", mock.address));
        assert_only_noted(&report, &mock.address, note);
    }
}

/// A server that says that it errs by up to 16 ms, and is off by up to `jitter` seconds around `ahead`.
fn jittery(ahead: f64, jitter: f64) -> Mock {
    let mut random = fastrand::Rng::with_seed(1);
    serve(move |request, _| {
        vec![with(ntp_reply(request, ahead + jitter * (2.0 * random.f64() - 1.0)), 10, &[4])]
    })
}

/// The ids of the findings that rest on witnesses, and the answer.
fn judged_by(mocks: &[Mock]) -> (Vec<&'static str>, Value) {
    let flags: String = mocks.iter().map(|mock| format!(" --ntp {}", mock.address)).collect();
    let report = report(&format!("check{flags}"));
    let ids = ["wrong-rate", "wrong-time", "witnesses-disagree"].into_iter();
    let answer = items(&report["answers"]).iter().find(|answer| answer["id"] == "true-time").unwrap();
    (ids.filter(|id| finding(&report, id).is_some()).collect(), answer.clone())
}

#[test]
fn jitter_within_the_stated_error_accuses_nobody_and_hides_no_wrong_time() {
    for jitter in [0.000_2, 0.01] {
        assert_eq!(judged_by(&[jittery(0.0, jitter)]).0, [""; 0]);
        assert_eq!(judged_by(&[jittery(3_600.0, jitter)]).0, ["wrong-time"]);
    }
}

#[test]
fn a_server_that_runs_free_is_not_counted_and_one_that_is_outvoted_is_not_quoted() {
    for id in [[127, 127, 1, 1], [127, 0, 0, 1]] {
        let free = serve(move |request, _| vec![with(with(ntp_reply(request, 9.0), 4, &[0; 4]), 12, &id)]);
        let address = free.address.clone();
        let (ids, answer) = judged_by(&[free]);
        assert!(
            ids.is_empty()
                && !answer["detail"].as_str().unwrap().contains(&format!("by the NTP server ({address})")),
            "{answer}"
        );
    }
    let mocks = [60.0, 0.0, 0.0].map(|ahead| jittery(ahead, 0.0));
    let (ids, answer) = judged_by(&mocks);
    assert!(
        ids == ["witnesses-disagree"] && !answer["detail"].as_str().unwrap().contains(&mocks[0].address),
        "{answer}"
    );
}

#[test]
fn a_server_that_limits_requests_stays_a_witness() {
    let mut last: Option<Instant> = None;
    let strict = serve(move |request, _| match last.replace(Instant::now()) {
        Some(last) if last.elapsed() < Duration::from_secs(2) => vec![kiss_of_death(request, b"RATE")],
        _ => vec![ntp_reply(request, 0.0)],
    });
    let report = report(&format!("check --duration 3s --ntp {}", strict.address));
    let witness = witness(&report, &strict.address);
    assert!(!witness["note"].as_str().unwrap_or_default().contains("kiss-of-death"), "{witness:#}");
    assert_holds(witness, OFFSET, 0.0);
}

#[test]
fn a_wrong_rate_by_ntp_is_a_fail_and_a_replay_says_the_same() {
    let start = Instant::now();
    // Against a server that loses a fifth, this machine gains a quarter. Its own daemon may add a little.
    let slow = serve(move |request, _| vec![ntp_reply(request, -0.2 * start.elapsed().as_secs_f64())]);
    let folder = tempfile::tempdir().unwrap();
    let live =
        run_in(&folder, &format!("check --duration 1s --json --record run --ntp {}", slow.address)).report();
    let found = finding(&live, "wrong-rate").unwrap_or_else(|| panic!("{live:#}"));
    assert!(live["verdict"] == "fail" && found["severity"] == "fail");
    let [low, high] = RATE.map(|key| found["figures"][key].as_f64().unwrap());
    assert!(low < 251_000.0 && high > 249_000.0, "{found:#}");
    let replayed = run_in(&folder, "check --json --replay run").report();
    assert_eq!((&replayed["true_time"], &replayed["answers"]), (&live["true_time"], &live["answers"]));
}

#[test]
fn chronyd_gives_rate_and_offset_at_once_unless_it_cannot_know() {
    let synchronised = serve(|request, _| vec![chrony_reply(request); 2]);
    let report = ask("chrony", &synchronised);
    assert_holds(witness(&report, &synchronised.address), RATE, 2_052.0);
    assert_holds(witness(&report, &synchronised.address), OFFSET, 2e9);
    assert!(
        finding(&report, "wrong-rate").unwrap()["severity"] == "fail"
            && finding(&report, "wrong-time").is_some()
    );

    for (mock, note) in [
        (serve(|_, _| Vec::new()), "no reply came in time"),
        (serve(|request, _| vec![chrony_reply(request)[..100].to_vec()]), "cut short"),
        (serve(|request, _| vec![with(chrony_reply(request), 8, &[0, 2])]), "denied"),
        (serve(|request, _| vec![with(chrony_reply(request), 54, &[0, 3])]), "not synchronised"),
        (serve(|request, _| vec![with(chrony_reply(request), 28, &[0x7f, 0x7f, 1, 1])]), "own clock"),
    ] {
        let report = ask("chrony", &mock);
        assert_only_noted(&report, &mock.address, note);
        assert!(witness(&report, &mock.address)["rate_low_ppm"].is_null());
    }
}

#[test]
fn a_witness_that_would_be_ignored_is_refused_before_it_is_asked() {
    let mock = serve(|_, _| Vec::new());
    for (command, cause) in [
        ("check --simulate true-time", "--ntp makes no sense with --simulate"),
        ("shift", "--ntp goes only with"),
        ("calibrate --reference tai", "--ntp makes no sense with --reference tai"),
        ("scenarios", "--ntp makes no sense"),
    ] {
        run(&format!("{command} --ntp {}", mock.address)).assert_refused(64, cause);
    }
    assert_eq!(mock.requests.load(Ordering::Relaxed), 0);
    run("calibrate --reference ntp").assert_refused(64, "add --ntp HOST");
}

#[test]
fn a_file_that_is_no_ptp_clock_gets_a_note() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("plain"), "").unwrap();
    let report = run_in(&folder, "host --json --ptp plain --ptp missing").report();
    assert_only_noted(&report, "plain", "not a PTP clock");
    assert_only_noted(&report, "missing", "No such file");
}

#[test]
fn a_watch_that_has_told_of_a_passing_slew_does_not_end_in_a_pass() {
    let start = Instant::now();
    let mock = serve(move |request, _| {
        vec![ntp_reply(request, 2_000e-6 * (start.elapsed().as_secs_f64() - 3.0).clamp(0.0, 3.0))]
    });
    let folder = tempfile::tempdir().unwrap();
    let ended = run_in(&folder, &format!("watch --duration 12s --ntp {} --output r.json", mock.address));
    let left =
        Run { out: std::fs::read_to_string(folder.path().join("r.json")).unwrap(), err: ended.err, ..ended };
    let verdict = &left.report()["verdict"];
    assert_eq!(ended.out.contains("  FAIL  "), verdict == "fail", "{}", ended.out);
    assert!(!ended.out.contains("  WARN  ") || verdict != "pass", "{}", ended.out);
}
