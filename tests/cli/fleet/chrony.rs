//! Against a real chronyd on loopback. It runs with `-x`, so it never touches this machine's clock.

use std::net::UdpSocket;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use super::*;

struct Chronyd {
    process: Child,
    folder: TempDir,
    ntp_port: u16,
    command_port: u16,
}

impl Chronyd {
    /// `source` is the line of its configuration that says where its time comes from.
    fn start(source: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        // It refuses to put its socket where others can reach it.
        std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o700)).unwrap();
        let [ntp_port, command_port] = [(); 2]
            .map(|()| UdpSocket::bind("127.0.0.1:0").unwrap())
            .map(|socket| socket.local_addr().unwrap().port());
        let path = folder.path().display();
        let settings = format!(
            "{source}\nport {ntp_port}\nbindaddress 127.0.0.1\nallow 127.0.0.1\ncmdport {command_port}\n\
             bindcmdaddress 127.0.0.1\nbindcmdaddress {path}/socket\npidfile {path}/pid\n"
        );
        std::fs::write(folder.path().join("settings"), settings).unwrap();
        let user = Outcome::of(Command::new("id").arg("-un")).out;
        let process = Command::new("chronyd")
            .args(["-4", "-x", "-U", "-d", "-u", user.trim(), "-f"])
            .arg(folder.path().join("settings"))
            .stderr(Stdio::null())
            .spawn()
            .expect("chronyd must be on PATH");
        let chronyd = Self { process, folder, ntp_port, command_port };
        wait_until(|| chronyd.chronyc("tracking").code == 0);
        chronyd
    }

    fn chronyc(&self, command: &str) -> Outcome {
        let socket = self.folder.path().join("socket");
        Outcome::of(Command::new("chronyc").args(["-n", "-c", "-h"]).arg(socket).args(command.split(' ')))
    }

    /// The fields of `chronyc tracking`, with NaN for those that are no number.
    fn tracking(&self) -> Vec<f64> {
        self.chronyc("tracking")
            .expect(0)
            .out
            .split(',')
            .map(|field| field.parse().unwrap_or(f64::NAN))
            .collect()
    }
}

impl Drop for Chronyd {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn wait_until(is_done: impl Fn() -> bool) {
    let is_in_time = (0..600).any(|_| {
        std::thread::sleep(Duration::from_millis(50));
        is_done()
    });
    assert!(is_in_time, "chronyd did not get ready");
}

fn witness(arguments: &str, name: &str) -> Value {
    let report = run(&format!("{arguments} --json")).json();
    report["true_time"]["witnesses"]
        .as_array()
        .unwrap()
        .iter()
        .find(|witness| witness["name"] == name)
        .unwrap()
        .clone()
}

fn ends(witness: &Value, quantity: &str, unit: &str) -> [f64; 2] {
    ["low", "high"].map(|end| {
        witness[format!("{quantity}_{end}_{unit}")].as_f64().unwrap_or_else(|| panic!("{witness:#}"))
    })
}

/// Each run must hold the truth. Load can widen an interval, so it is enough that one of a few is narrow.
fn assert_bounded(truth: f64, within: f64, measure: impl Fn() -> [f64; 2]) {
    let is_narrow = (0..5).any(|_| {
        let [low, high] = measure();
        println!("{truth} lies in {low} to {high}");
        assert!(low <= truth && truth <= high);
        truth - low <= within && high - truth <= within
    });
    assert!(is_narrow, "never within {within} of {truth}");
}

#[test]
#[ignore = "needs chronyd and chronyc"]
fn a_planted_rate_is_bounded_to_50_ppm_in_3_seconds() {
    let server = Chronyd::start("local stratum 1");
    // chronyd then takes the system clock to gain this much, and serves a time that is slower.
    server.chronyc("dfreq 250").expect(0);
    let arguments = format!("check --duration 3s --ntp 127.0.0.1:{}", server.ntp_port);
    // It serves REALTIME, which this machine's own daemon may be correcting.
    let correction = run("host --json").json()["host"]["ntp"]["correction_ppm"].as_f64().unwrap_or(0.0);
    assert_bounded(250.0 - correction, 50.0, || ends(&witness(&arguments, "ntp"), "rate", "ppm"));
}

#[test]
#[ignore = "needs chronyd and chronyc"]
fn a_planted_offset_is_bounded_to_a_millisecond() {
    let server = Chronyd::start("local stratum 1");
    server.chronyc("doffset 0.5").expect(0);
    let arguments = format!("check --ntp 127.0.0.1:{}", server.ntp_port);
    assert_bounded(0.5e9, 1e6, || ends(&witness(&arguments, "ntp"), "offset", "ns"));
}

#[test]
#[ignore = "needs chronyd and chronyc"]
fn a_server_in_local_mode_neither_vouches_nor_accuses() {
    let server = Chronyd::start("local stratum 1");
    let arguments = format!("check --duration 2s --ntp 127.0.0.1:{}", server.ntp_port);
    for change in ["dfreq 0", "dfreq 5000"] {
        server.chronyc(change).expect(0);
        let report = run(&format!("{arguments} --json")).json();
        assert!(!report["answers"].to_string().contains("by the NTP server"), "{report:#}");
        assert!(!report["findings"].to_string().contains("NTP server ("), "{report:#}");
    }
    assert_eq!(witness(&arguments, "ntp")["independent"], false);
}

#[test]
#[ignore = "needs chronyd and chronyc"]
fn tracking_is_decoded_to_the_figures_that_chronyc_prints() {
    let server = Chronyd::start("local stratum 1");
    let own_clock = witness(&format!("host --chrony 127.0.0.1:{}", server.command_port), "chrony");
    assert!(own_clock["independent"] == false && own_clock["rate_low_ppm"].is_null(), "{own_clock:#}");

    server.chronyc("dfreq 250").expect(0);
    server.chronyc("doffset 0.5").expect(0);
    let client = Chronyd::start(&format!("server 127.0.0.1 port {} minpoll -4 maxpoll -4", server.ntp_port));
    wait_until(|| (client.tracking()[7] - 250.0).abs() < 20.0);
    // Without new measurements its frequency stands still, and its offset and dispersion only grow.
    client.chronyc("offline").expect(0);

    let recording = client.folder.path().join("recording");
    let before = client.tracking();
    let arguments =
        format!("host --chrony 127.0.0.1:{} --record {}", client.command_port, recording.display());
    let reported = witness(&arguments, "chrony");
    let after = client.tracking();
    let lines = Outcome::of(Command::new("zcat").arg("-f").arg(recording)).out;
    let line: Value =
        serde_json::from_str(lines.lines().find(|line| line.contains("\"tracking\"")).unwrap()).unwrap();
    let decoded = &line["seen"]["witness"]["response"]["tracking"];
    for (key, field, scale, last_digit) in [
        ("correction", 4, 1e9, 1.0),
        ("frequency_ppm", 7, 1.0, 1e-3),
        ("residual_ppm", 8, 1.0, 1e-3),
        ("skew_ppm", 9, 1.0, 1e-3),
        ("root_delay", 10, 1e9, 1.0),
        ("root_dispersion", 11, 1e9, 1.0),
    ] {
        let (ours, [first, second]) =
            (decoded[key].as_f64().unwrap(), [&before, &after].map(|all| all[field] * scale));
        println!("{key}: {ours} between {first} and {second}");
        assert!((first.min(second) - last_digit..=first.max(second) + last_digit).contains(&ours));
    }
    let ([slowest, fastest], [least, most]) =
        (ends(&reported, "rate", "ppm"), ends(&reported, "offset", "ns"));
    assert!(slowest < after[7] && after[7] < fastest && least > 0.49e9 && most < 0.52e9, "{reported:#}");
}
