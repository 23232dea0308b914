//! The metrics' exposition, read by the real promtool and Prometheus. Ignored unless asked for; `.ci/run` asks.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use clockscope::Clock;
use clockscope::metrics::{Metrics, Settings};
use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// The exposition of a service that has answered `requests`, each in `latency`.
fn exposition(requests: i64, latency: Duration) -> String {
    let metrics = Metrics::with(Settings::default(), Clock::system());
    let labels = [("route", r#"/a "b" \ µ"#)];
    (0..requests).for_each(|_| metrics.timer_with("http.request", &labels).record(latency));
    metrics.describe("http.requests", "Requests, from C:\\\nand elsewhere");
    metrics.counter_with("http.requests", &labels).add(requests);
    metrics.counter("http_requests").increment();
    metrics.counter("connections").decrement();
    metrics.gauge("load").set(-1e300);
    metrics.gauge_with("never.set", &[("text", "two\nlines")]);
    metrics.histogram("body.bytes").record(1e12);
    metrics.render()
}

/// Answers every request on a loopback port with `body`, until the test ends.
fn serve(body: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let header = "HTTP/1.0 200 OK\r\nContent-Type: text/plain; version=0.0.4\r\n\r\n";
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            _ = write!(stream, "{header}{body}");
        }
    });
    address
}

struct KilledOnDrop(Child);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_exposition() {
    let check = |text: &str| {
        let mut promtool =
            Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
        promtool.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
        promtool.wait().unwrap().success()
    };
    let text = exposition(3, Duration::from_millis(2));
    assert!(check(&text), "{text}");
    assert!(!check(&text.replace("\\\"", "\"")));
}

#[test]
#[ignore = "needs prometheus and promtool"]
fn prometheus_computes_quantiles_over_two_hosts() {
    let hosts =
        [exposition(900, Duration::from_micros(80)), exposition(100, Duration::from_millis(400))].map(serve);
    let folder = tempfile::tempdir().unwrap();
    let job = json!({"job_name": "service", "scrape_interval": "1s", "static_configs": [{"targets": hosts}]});
    fs::write(folder.path().join("prometheus.yml"), json!({"scrape_configs": [job]}).to_string()).unwrap();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut prometheus = Command::new("prometheus");
    // Distributions build it with default paths outside the working folder.
    prometheus.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
    prometheus.arg(format!("--web.listen-address={address}")).arg("--log.level=error").current_dir(&folder);
    let _prometheus = KilledOnDrop(prometheus.stdin(Stdio::null()).spawn().unwrap());

    let ask = |query: &str| -> Option<f64> {
        let arguments = ["query", "instant", "-o", "json", &format!("http://{address}"), query];
        let answer = Command::new("promtool").args(arguments).output().unwrap().stdout;
        serde_json::from_slice::<Value>(&answer).ok()?[0]["value"][1].as_str()?.parse().ok()
    };
    let start = Instant::now();
    while ask("sum(up)") != Some(2.0) {
        assert!(start.elapsed() < PATIENCE, "the two hosts were not scraped");
        thread::sleep(POLL_INTERVAL);
    }
    assert_eq!(ask(r#"sum(http_requests_total{route="/a \"b\" \\ µ"})"#), Some(1000.0));
    // Prometheus interpolates in the buckets from 50 to 100 µs and from 250 to 500 ms.
    for (share, wanted) in [(0.45, 75e-6), (0.99, 0.475)] {
        let found = ask(&format!("histogram_quantile({share}, sum by (le) (http_request_seconds_bucket))"));
        assert!((found.unwrap() / wanted - 1.0).abs() < 1e-6, "{found:?} for {share}");
    }
}
