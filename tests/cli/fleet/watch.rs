//! A running `watch`, scraped by a real Prometheus.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use super::server::Server;
use super::{Outcome, in_project, program, run_in};

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Every query of the dashboard, as Grafana would send it with all machines selected.
fn dashboard_queries() -> Vec<String> {
    let dashboard: Value =
        serde_json::from_slice(&fs::read(in_project("assets/grafana/clockscope.json")).unwrap()).unwrap();
    let targets =
        dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    let of_panels = targets
        .map(|target| target["expr"].as_str().unwrap().replace("$instance", ".*").replace("$source", ".*"));
    let of_variables = dashboard["templating"]["list"].as_array().unwrap().iter().filter_map(|variable| {
        let (metric, label) =
            variable["query"].as_str()?.strip_prefix("label_values(")?.strip_suffix(')')?.split_once(", ")?;
        Some(format!("{metric}{{{label}!=\"\"}}"))
    });
    of_panels.chain(of_variables).collect()
}

#[test]
#[ignore = "needs prometheus, promtool and prometheus-node-exporter"]
fn an_alert_begins_while_a_watch_runs_and_every_query_of_the_dashboard_has_data() {
    let folder = tempfile::tempdir().unwrap();
    let export = |name: &str| {
        let collected = folder.path().join(name);
        fs::create_dir(&collected).unwrap();
        let (exporter, job) = Server::exporter(name, &collected);
        (collected, job, exporter)
    };
    let (watched, simulated) = (export("watched"), export("simulated"));
    // It has the witnesses and the stall that this machine may lack.
    run_in(&simulated.0, "watch --simulate true-time --inject all:stall=50ms@1s --output clockscope.prom")
        .expect(0);
    let prometheus = Server::prometheus(folder.path(), &[&watched.1, &simulated.1]);
    prometheus.wait_for("up == 1", 2);

    let mut watch = program(&watched.0, "watch --json --inject all:offset=1s@5s --output clockscope.prom");
    let mut watch = Running(watch.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let mut events = BufReader::new(watch.0.stdout.take().unwrap()).lines();
    assert!(events.any(|line| line.unwrap().contains(r#""id":"counter-jump""#)));
    prometheus.wait_for(
        r#"ALERTS{job="watched", alertname="ClockscopeFailed", finding="counter-jump", alertstate="firing"}"#,
        1,
    );
    // It was scraped before the fault too.
    prometheus
        .wait_for(r#"min_over_time(clockscope_finding{job="watched", finding="counter-jump"}[1h]) == 0"#, 1);
    prometheus.wait_for("node_textfile_scrape_error == 0", 2);
    assert!(watch.0.try_wait().unwrap().is_none());
    let metrics = fs::File::open(watched.0.join("clockscope.prom")).unwrap();
    Outcome::of(Command::new("promtool").args(["check", "metrics"]).stdin(metrics)).expect(0);

    let queries = dashboard_queries();
    assert!(queries.len() > 10);
    for query in queries {
        prometheus.wait_for(&format!("count({query})"), 1);
    }
}
