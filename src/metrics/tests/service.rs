//! What a service needs: labels, recent quantiles, text for Prometheus, the `metrics` crate's macros, and `fork`.

use serde_json::json;

use super::{MS, on_another_thread, without_thread};

/// The lines of the text for Prometheus that start with `prefix`.
fn lines_of(text: &str, prefix: &str) -> Vec<String> {
    text.lines().filter(|line| line.starts_with(prefix)).map(String::from).collect()
}

#[test]
fn labels_in_any_order_name_one_metric_and_other_values_another() {
    let (metrics, _) = without_thread(json!({}));
    metrics.counter_with("hits", &[("http.method", "GET"), ("code", "200")]).add(1);
    metrics.counter_with("hits", &[("code", "200"), ("zone", ""), ("http.method", "GET")]).add(2);
    metrics.counter_with("hits", &[("code", "GET"), ("http.method", "200")]).add(4);
    metrics.counter("hits").add(8);
    let snapshot = metrics.snapshot();
    assert_eq!((snapshot.metrics.len(), snapshot.counter("hits").unwrap().value), (3, 8));
    let found = snapshot.counter_with("hits", &[("http.method", "GET"), ("code", "200")]).unwrap();
    assert_eq!((found.value, &*found.series.name, &*found.series.labels["code"]), (3, "hits", "200"));
    assert_eq!(snapshot.counter(r#"hits{code="200",http_method="GET"}"#), Some(found));
}

#[test]
fn labels_that_prometheus_would_misread_are_refused() {
    let long = "x".repeat(64 * 1024 + 1);
    for (labels, cause) in [
        (&[("le", "1")][..], "be 'le'"),
        (&[("__name__", "x")], "start with '__'"),
        (&[("a", "1"), ("a", "1")], "given twice"),
        (&[("a.b", "1"), ("a_b", "2")], "given twice"),
        (&[("", "1")], "1 to 256"),
        (&[("a", &long)], "64 KiB"),
        (&[("a\n", "1")], "control characters"),
        (&[("a-b", "1")], "spelled another way"),
    ] {
        let (metrics, _) = without_thread(json!({}));
        metrics.gauge_with("g", &[("a_b", "1")]).set(1.0);
        metrics.gauge_with("g", labels).set(2.0);
        let snapshot = metrics.snapshot();
        assert_eq!((snapshot.metrics.len(), snapshot.refused), (1, 1), "{labels:?}");
        assert!(snapshot.first_refusal.unwrap().contains(cause), "{labels:?}");
    }
}

#[test]
fn the_interval_quantiles_follow_a_slowdown_that_the_lifetime_ones_hide() {
    let (metrics, mock) = without_thread(json!({}));
    let timer = metrics.timer("request");
    (0..10_000).for_each(|_| timer.record(MS / 10));
    for _ in 0..30 {
        mock.advance(500 * MS);
        timer.record(500 * MS);
    }
    let values = metrics.snapshot().timer("request").unwrap().values.clone();
    let is_near = |found: Option<f64>, wanted: f64| (found.unwrap() / wanted - 1.0).abs() < 0.008;
    assert!(is_near(values.p99, 1e5), "{values:?}");
    assert!(is_near(values.interval_p50, 5e8) && is_near(values.interval_p99, 5e8), "{values:?}");
    mock.advance(1000 * MS);
    assert_eq!(metrics.snapshot().timer("request").unwrap().values.interval_p99, None);
}

#[test]
fn an_owned_span_outlives_its_borrow_and_ends_on_any_thread() {
    let (metrics, mock) = without_thread(json!({}));
    let span = metrics.timer("t").clone().owned_span();
    metrics.timer("t").owned_span().discard();
    mock.advance(3 * MS);
    std::thread::spawn(move || drop(span)).join().unwrap();
    let snapshot = metrics.snapshot();
    let timer = snapshot.timer("t").unwrap();
    assert_eq!((timer.values.count, timer.value), (1, Some(3_000_000)));
}

#[test]
fn adjusted_gauges_and_raised_counters_stay_exact_in_a_full_queue() {
    let (metrics, mock) = without_thread(json!({"message-queue": {"capacity": 4}}));
    let (gauge, counter) = (metrics.gauge("g"), metrics.counter("c"));
    for total in (1..=50).chain([7]) {
        gauge.add(0.5);
        counter.raise_to(total);
    }
    let snapshot = metrics.snapshot();
    assert_eq!((snapshot.gauge("g").unwrap().value, snapshot.counter("c").unwrap().value), (Some(25.5), 50));

    // A later set outranks the additions that overflowed before it.
    (0..10).for_each(|_| gauge.add(1.0));
    mock.advance(MS);
    on_another_thread(|| gauge.set(3.0));
    assert_eq!(metrics.snapshot().gauge("g").unwrap().value, Some(3.0));
}

#[test]
fn each_kind_is_exported_by_the_conventions_of_prometheus() {
    let (metrics, _) = without_thread(json!({"prometheus": {"buckets": {"db.query": [0.001, 0.5]}}}));
    metrics.describe("jobs", "Jobs done,\nin C:\\work");
    metrics.counter_with("jobs", &[("path", r#"a\"b"#)]).add(2);
    [3, -1].into_iter().for_each(|delta| metrics.counter("connections").add(delta));
    metrics.gauge("5xx.share").set(0.25);
    [MS, 500 * MS, 501 * MS].into_iter().for_each(|time| metrics.timer("db.query").record(time));
    let wanted = r#"# HELP jobs_total Jobs done, in C:\\work
# TYPE jobs_total counter
jobs_total{path="a\\\"b"} 2
# HELP connections connections
# TYPE connections gauge
connections 2
# HELP _5xx_share 5xx.share
# TYPE _5xx_share gauge
_5xx_share 0.25
# HELP db_query_seconds db.query
# TYPE db_query_seconds histogram
db_query_seconds_bucket{le="0.001"} 1
db_query_seconds_bucket{le="0.5"} 2
db_query_seconds_bucket{le="+Inf"} 3
db_query_seconds_sum 1.002
db_query_seconds_count 3
"#;
    let text = metrics.render();
    assert_eq!(&text[..wanted.len()], wanted);
    assert_eq!(
        lines_of(&text, "clockscope"),
        [
            r#"clockscope_metrics_timed_out_total{timer="db.query"} 0"#,
            r#"clockscope_metrics_unmatched_total{timer="db.query"} 0"#,
            "clockscope_metrics_lost_total 0",
            "clockscope_metrics_refused_total 0"
        ]
    );
}

#[test]
fn hosts_with_unlike_samples_export_the_same_buckets() {
    let [fast, slow] = [2.5e-6, 40.0].map(|seconds| {
        let (metrics, _) = without_thread(json!({}));
        metrics.histogram("wait_seconds").record(seconds);
        lines_of(&metrics.render(), "wait_seconds_bucket")
    });
    let series =
        |lines: &[String]| lines.iter().map(|line| line[..line.len() - 2].to_owned()).collect::<Vec<_>>();
    assert_eq!(series(&fast), series(&slow));
    let first_filled = |lines: &[String]| lines.iter().find(|line| line.ends_with(" 1")).unwrap().clone();
    assert_eq!(first_filled(&fast), r#"wait_seconds_bucket{le="0.0000025"} 1"#);
    assert_eq!(first_filled(&slow), r#"wait_seconds_bucket{le="50"} 1"#);
}

#[test]
fn names_that_would_clash_in_prometheus_stay_apart_and_the_older_keeps_its_own() {
    let (metrics, _) = without_thread(json!({}));
    metrics.counter("a_b").add(1);
    metrics.counter("a.b").add(2);
    metrics.gauge("a_count").set(3.0);
    metrics.histogram("a").record(4.0);
    let text = metrics.render();
    assert_eq!(lines_of(&text, "a_b"), ["a_b_total 1", "a_b_2_total 2"]);
    assert_eq!([lines_of(&text, "a_count"), lines_of(&text, "a_2_sum")], [["a_count 3"], ["a_2_sum 4"]]);
}

#[cfg(feature = "recorder")]
#[test]
fn the_macros_of_the_metrics_crate_report_here() {
    let (ours, _) = without_thread(json!({}));
    metrics::with_local_recorder(&ours, || {
        metrics::describe_counter!("jobs", "Jobs done");
        let jobs = metrics::counter!("jobs", "queue" => "mail");
        jobs.absolute(10);
        jobs.absolute(4);
        jobs.increment(1);
        metrics::gauge!("load").set(2.0);
        metrics::gauge!("load").increment(3.0);
        metrics::gauge!("load").decrement(0.5);
        metrics::histogram!("wait").record(250 * MS);
    });
    let snapshot = ours.snapshot();
    assert_eq!(snapshot.counter_with("jobs", &[("queue", "mail")]).unwrap().value, 11);
    assert_eq!(snapshot.gauge("load").unwrap().value, Some(4.5));
    assert_eq!(snapshot.histogram("wait").unwrap().values.p50, Some(0.25));
    assert!(snapshot.to_prometheus().contains("# HELP jobs_total Jobs done\n"));
}

#[cfg(unix)]
#[test]
fn the_child_of_a_fork_is_refused_its_parents_figures_and_the_parent_keeps_them() {
    use crate::metrics::{Metrics, Settings};

    let mut metrics = Some(Metrics::with(Settings::default(), crate::Clock::system()));
    let hits = metrics.as_ref().unwrap().counter("hits").clone();
    hits.increment();
    assert!(crate::counter::sys::process::holds_in_child(|| {
        let metrics = metrics.take().unwrap();
        (0..100_000).for_each(|_| hits.increment());
        metrics.timer("new").record(MS);
        let is_said = metrics.latest_json().unwrap().contains("fork")
            && metrics.render().contains("clockscope_metrics_inherited 1");
        let snapshots = [metrics.snapshot(), (*metrics.latest().unwrap()).clone(), metrics.shutdown()];
        let (own, _) = without_thread(json!({}));
        own.counter("hits").add(5);
        is_said
            && snapshots.iter().all(|snapshot| snapshot.inherited && snapshot.metrics.is_empty())
            && own.snapshot().counter("hits").unwrap().value == 5
    }));
    assert_eq!(metrics.unwrap().shutdown().counter("hits").unwrap().value, 1);
}
