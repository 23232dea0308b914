//! A real Prometheus and node_exporter for a test.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Outcome, in_project};

pub const RULES: &str = "assets/prometheus/clockscope.rules.yml";
const PATIENCE: Duration = Duration::from_secs(120);

/// Listens on loopback until it is dropped.
pub struct Server {
    child: Child,
    address: String,
}

impl Server {
    fn start(command: &mut Command) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        command.arg(format!("--web.listen-address={address}")).arg("--log.level=error").stdin(Stdio::null());
        Self { child: command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")), address }
    }

    /// A node_exporter for the text files in `collected`, and the job that scrapes it.
    pub fn exporter(job_name: &str, collected: &Path) -> (Self, Value) {
        let arguments =
            ["--collector.disable-defaults", "--collector.textfile", "--collector.textfile.directory"];
        let exporter = Self::start(Command::new("prometheus-node-exporter").args(arguments).arg(collected));
        let job = json!({"job_name": job_name, "static_configs": [{"targets": [exporter.address]}]});
        (exporter, job)
    }

    /// With the project's rules. It keeps its files in `folder`.
    pub fn prometheus(folder: &Path, jobs: &[&Value]) -> Self {
        let settings = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [in_project(RULES)],
            "scrape_configs": jobs,
        });
        fs::write(folder.join("prometheus.yml"), settings.to_string()).unwrap();
        let arguments = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"];
        Self::start(Command::new("prometheus").args(arguments).current_dir(folder))
    }

    /// The series of a query, as soon as there are `count` of them.
    pub fn wait_for(&self, query: &str, count: usize) -> Vec<Value> {
        let (start, url) = (Instant::now(), format!("http://{}", self.address));
        loop {
            let answer =
                Outcome::of(Command::new("promtool").args(["query", "instant", "-o", "json", &url, query]));
            match serde_json::from_str::<Vec<Value>>(&answer.out) {
                Ok(series) if series.len() == count => return series,
                _ => assert!(start.elapsed() < PATIENCE, "{query}: {}{}", answer.out, answer.err),
            }
            std::thread::sleep(Duration::from_millis(500));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
