//! On a mock clock and with no processing thread, so that each test decides when the queues are drained.

mod service;

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::*;
use crate::clock::{Clock, Mock};

const MS: Duration = Duration::from_millis(1);

fn without_thread(sections: Value) -> (Metrics, Mock) {
    let settings = Settings::from_json(&json!({"clockscope": sections}).to_string()).unwrap();
    let (clock, mock) = Clock::mock();
    (Metrics::without_thread(&settings, clock).0, mock)
}

fn on_another_thread(work: impl FnOnce() + Send) {
    thread::scope(|scope| scope.spawn(work).join().unwrap());
}

fn outline(statistics: &Statistics) -> (u64, f64, f64, f64) {
    (statistics.count, statistics.sum, statistics.min.unwrap(), statistics.max.unwrap())
}

#[test]
fn a_counter_keeps_values_deltas_rises_and_falls() {
    let (metrics, _) = without_thread(json!({}));
    let mut values = Vec::new();
    for delta in [1, 2, -3, 5, 10] {
        metrics.counter("c").add(delta);
        values.push(metrics.snapshot().counter("c").unwrap().value);
    }
    assert_eq!(values, [1, 3, 0, 5, 15]);
    let snapshot = metrics.snapshot();
    let counter = snapshot.counter("c").unwrap();
    assert_eq!(outline(&counter.values), (6, 24.0, 0.0, 15.0));
    assert_eq!(outline(&counter.deltas), (5, 15.0, -3.0, 10.0));
    assert_eq!(outline(&counter.incr_deltas), (4, 18.0, 1.0, 10.0));
    assert_eq!(outline(&counter.decr_deltas), (1, 3.0, 3.0, 3.0));
}

#[test]
fn the_settings_shape_the_moving_figures() {
    let statistics = json!({"moving-average-alpha": 0.5, "moving-interval": 4});
    let (metrics, mock) = without_thread(json!({"incremental-statistics": statistics}));
    metrics.gauge("g").set(8.0);
    mock.advance(MS);
    metrics.gauge("g").set(2.0);
    let values = metrics.snapshot().gauge("g").unwrap().values.clone();
    assert_eq!((values.moving_avg, values.interval_sum), (Some(5.0), 8.0));
}

#[test]
fn events_of_several_threads_are_taken_in_order_of_time() {
    let (metrics, mock) = without_thread(json!({}));
    for _ in 0..3 {
        metrics.counter("c").add(10);
        mock.advance(MS);
        on_another_thread(|| metrics.counter("c").add(-10));
        mock.advance(MS);
    }
    assert_eq!(outline(&metrics.snapshot().counter("c").unwrap().values), (7, 30.0, 0.0, 10.0));
}

#[test]
fn a_full_queue_keeps_totals_and_last_values_and_counts_the_loss() {
    let (metrics, mock) = without_thread(json!({"message-queue": {"capacity": 8}}));
    for round in 1..=2 {
        for step in 1..=100 {
            mock.advance(MS);
            metrics.counter("c").add(step);
            metrics.gauge("g").set(step as f64);
        }
        let snapshot = metrics.snapshot();
        let (counter, gauge) = (snapshot.counter("c").unwrap(), snapshot.gauge("g").unwrap());
        assert_eq!(
            (counter.value, counter.deltas.count, counter.lost),
            (round as i64 * 5050, round * 4, round * 96)
        );
        assert_eq!((gauge.value, snapshot.lost), (Some(100.0), round * 192));
    }
    // A value that was queued after an overflow outranks it.
    (0..9).for_each(|_| metrics.gauge("g").set(1.0));
    mock.advance(MS);
    on_another_thread(|| metrics.gauge("g").set(2.0));
    assert_eq!(metrics.snapshot().gauge("g").unwrap().value, Some(2.0));
}

#[test]
fn values_that_are_not_numbers_are_counted_and_left_out() {
    let (metrics, _) = without_thread(json!({}));
    [1.0, f64::NAN, f64::INFINITY].into_iter().for_each(|value| metrics.gauge("g").set(value));
    let snapshot = metrics.snapshot();
    let gauge = snapshot.gauge("g").unwrap();
    assert_eq!((gauge.value, gauge.values.mean, gauge.lost), (Some(1.0), Some(1.0), 2));
}

#[test]
fn spans_and_instances_overlap() {
    let (metrics, mock) = without_thread(json!({}));
    let timer = metrics.timer("t");
    let span = timer.span();
    timer.start(1);
    mock.advance(MS);
    [2, 3, 4].into_iter().for_each(|id| timer.start(id));
    mock.advance(2 * MS);
    timer.stop(2);
    on_another_thread(|| timer.stop(1));
    timer.discard(3);
    timer.stop(3);
    timer.span().discard();
    timer.record(MS);
    mock.advance(MS);
    drop(span);
    let snapshot = metrics.snapshot();
    let timer = snapshot.timer("t").unwrap();
    assert_eq!(outline(&timer.values), (4, 10e6, 1e6, 4e6));
    assert_eq!((timer.value, timer.running, timer.unmatched), (Some(4_000_000), 1, 1));
}

#[test]
fn an_idle_instance_times_out_unless_it_has_a_heartbeat_and_a_late_stop_is_still_a_sample() {
    let (metrics, mock) = without_thread(json!({"timer": {"idle-timeout": 10}}));
    let timer = metrics.timer("t");
    (1..=4).for_each(|id| timer.start(id));
    mock.advance(10 * MS);
    timer.heartbeat(1);
    mock.advance(MS);
    timer.heartbeat(4);
    [1, 2].into_iter().for_each(|id| timer.stop(id));
    let snapshot = metrics.snapshot();
    let timer = snapshot.timer("t").unwrap();
    assert_eq!(outline(&timer.values), (2, 22e6, 11e6, 11e6));
    assert_eq!((timer.timed_out, timer.running, timer.unmatched), (3, 1, 0));
}

#[test]
fn an_instance_that_timed_out_gives_up_its_room_only_to_a_new_one() {
    let (metrics, mock) = without_thread(json!({"limits": {"timer-instances": 2}}));
    let timer = metrics.timer("t");
    (1..=2).for_each(|id| timer.start(id));
    mock.advance(10_500 * MS);
    assert!(metrics.render().contains("clockscope_metrics_timed_out_total{timer=\"t\"} 2\n"));
    timer.stop(1);
    (3..=4).for_each(|id| timer.start(id));
    timer.stop(2);
    let text = metrics.render();
    for line in [
        "t_seconds_sum 10.5",
        r#"timed_out_total{timer="t"} 2"#,
        r#"unmatched_total{timer="t"} 1"#,
        "lost_total 0",
    ] {
        assert!(text.contains(&format!("{line}\n")), "{line} in {text}");
    }
}

#[test]
fn a_full_queue_changes_nothing_that_prometheus_sees_but_the_count_of_lost_events() {
    let [roomy, full] = [10_000, 8].map(|capacity| {
        let (metrics, mock) = without_thread(json!({"message-queue": {"capacity": capacity}}));
        for step in 1..=1000_u32 {
            let _span = metrics.timer("span").span();
            mock.advance(step * MS);
            metrics.timer("t").record(step * step * MS);
            metrics.histogram("h").record(f64::from(step) * 0.25 - 10.0);
            if step % 300 == 0 {
                metrics.snapshot();
            }
        }
        let snapshot = metrics.snapshot();
        let (timer, histogram) = (snapshot.timer("t").unwrap(), snapshot.histogram("h").unwrap());
        let text = snapshot.to_prometheus().replace(&format!("lost_total {}", snapshot.lost), "");
        (
            snapshot.lost,
            (text, outline(&timer.values), timer.value, outline(&histogram.values), histogram.value),
        )
    });
    assert_eq!((roomy.0, full.0, &roomy.1), (0, 3000 - 4 * 8, &full.1));
}

#[test]
fn a_gauge_has_the_level_that_was_set_last_even_when_the_stamps_tie() {
    let (metrics, _) = without_thread(json!({}));
    metrics.gauge("g").set(0.0);
    on_another_thread(|| metrics.gauge("g").set(1.0));
    metrics.gauge("g").set(2.0);
    assert_eq!(metrics.snapshot().gauge("g").unwrap().value, Some(2.0));
}

#[test]
fn a_stop_finds_its_start_on_another_thread_when_their_stamps_tie() {
    let (metrics, _) = without_thread(json!({}));
    let timer = metrics.timer("t");
    let (started, to_stop) = mpsc::sync_channel(0);
    let (stopped, to_start) = mpsc::sync_channel(0);
    // The queue of the stops is the older, so a tie would go to it.
    metrics.counter("c").increment();
    thread::scope(|scope| {
        scope.spawn(move || {
            for _ in 0..5 {
                timer.start(7);
                started.send(()).unwrap();
                to_start.recv().unwrap()
            }
        });
        for () in to_stop {
            timer.stop(7);
            stopped.send(()).unwrap();
        }
    });
    let snapshot = metrics.snapshot();
    let timer = snapshot.timer("t").unwrap();
    assert_eq!((timer.values.count, timer.unmatched, timer.running), (5, 0, 0));
}

#[test]
fn lost_events_never_join_two_runs_into_one_sample() {
    let (metrics, mock) = without_thread(json!({"message-queue": {"capacity": 1}}));
    let timer = metrics.timer("t");
    timer.start(1);
    timer.stop(1);
    mock.advance(1000 * MS);
    timer.start(1);
    metrics.snapshot();
    timer.stop(1);
    let snapshot = metrics.snapshot();
    assert_eq!((snapshot.timer("t").unwrap().values.count, snapshot.lost), (0, 3));
}

#[test]
fn names_instances_and_threads_are_bounded() {
    let (metrics, _) = without_thread(json!({"limits": {"metrics": 2, "timer-instances": 3, "threads": 2}}));
    (0..10).for_each(|id| metrics.timer("t").start(id));
    (0..3).for_each(|_| on_another_thread(|| metrics.counter("c").increment()));
    (0..100).for_each(|number| metrics.gauge(&format!("g{number}")).set(1.0));
    let snapshot = metrics.snapshot();
    let (timer, counter) = (snapshot.timer("t").unwrap(), snapshot.counter("c").unwrap());
    assert_eq!((timer.running, timer.lost, counter.value, counter.lost), (3, 7, 3, 2));
    assert_eq!((snapshot.metrics.len(), snapshot.refused), (2, 100));
    assert_eq!(snapshot.first_refusal.unwrap(), "'g0' is over the limit of 2 metrics");

    // The queue of the thread that ended is free again.
    on_another_thread(|| metrics.counter("c").increment());
    assert_eq!(metrics.snapshot().counter("c").unwrap().lost, 2);
}

#[test]
fn a_malformed_or_taken_name_is_refused() {
    for (name, cause) in
        [("c", "counter already"), ("", "1 to 256"), ("a\x1b[2J", "control"), (&"x".repeat(257), "256")]
    {
        let (metrics, _) = without_thread(json!({}));
        metrics.counter("c").increment();
        drop(metrics.timer(name).span());
        let snapshot = metrics.snapshot();
        assert_eq!((snapshot.metrics.len(), snapshot.refused), (1, 1));
        assert!(snapshot.first_refusal.unwrap().contains(cause));
    }
}

#[test]
fn instances_on_one_thread_are_independent() {
    let instances = [(); 3].map(|()| without_thread(json!({})).0);
    for _ in 0..4 {
        (1..).zip(&instances).for_each(|(delta, metrics)| metrics.counter("c").add(delta));
    }
    assert_eq!(instances.map(|metrics| metrics.shutdown().counter("c").unwrap().value), [4, 8, 12]);
}

#[test]
fn a_thread_can_measure_while_its_locals_are_destroyed() {
    struct CountsOnDrop(Counter);
    impl Drop for CountsOnDrop {
        fn drop(&mut self) {
            self.0.increment();
        }
    }
    thread_local!(static LOCAL: std::cell::OnceCell<CountsOnDrop> = const { std::cell::OnceCell::new() });
    let (metrics, _) = without_thread(json!({}));
    on_another_thread(|| {
        LOCAL.with(|local| _ = local.set(CountsOnDrop(metrics.counter("c").clone())));
        metrics.counter("c").increment();
    });
    assert_eq!(metrics.snapshot().counter("c").unwrap().deltas.count, 2);
}

#[test]
fn dumps_follow_their_intervals() {
    let (metrics, mock) =
        without_thread(json!({"metrics-dump": {"interval": 10}, "json-dump": {"interval": 20}}));
    metrics.counter("hits").increment();
    let seen = [9, 1, 10].map(|wait| {
        mock.advance(wait * MS);
        (metrics.latest().unwrap().counter("hits").is_some(), metrics.latest_json().unwrap().contains("hits"))
    });
    assert_eq!(seen, [(false, false), (true, false), (true, true)]);

    let (off, _) = without_thread(json!({"metrics-dump": {"interval": 0}, "json-dump": {"interval": 0}}));
    assert_eq!((off.latest(), off.latest_json()), (None, None));
}

#[test]
fn the_json_has_the_documented_keys() {
    let (metrics, mock) = without_thread(json!({}));
    mock.set_system_time(SystemTime::UNIX_EPOCH + 1500 * MS);
    metrics.counter("a \"b\"").add(i64::MAX);
    metrics.gauge("g");
    metrics.timer("t").record(MS);
    mock.advance(500 * MS);
    let dump: Value = serde_json::from_str(&metrics.snapshot().to_json()).unwrap();
    let keys = |value: &Value| {
        let mut keys: Vec<_> = value.as_object().unwrap().keys().cloned().collect();
        keys.sort();
        keys.join(" ")
    };
    let [counter, gauge, timer] = ["a \"b\"", "g", "t"].map(|name| &dump["metrics"][name]);
    assert_eq!(keys(&dump), "first-refusal inherited lost metrics refused schema timestamp");
    assert_eq!(keys(counter), "decr-deltas deltas incr-deltas labels lost name timestamp type value values");
    assert_eq!(keys(gauge), "labels lost name timestamp type value values");
    assert_eq!(keys(timer), "labels lost name running timed-out timestamp type unmatched value values");
    assert_eq!(
        keys(&timer["values"]),
        "count interval-count interval-mean interval-p50 interval-p90 interval-p95 interval-p99 \
         interval-p999 interval-sum max mean min moving-avg p50 p90 p95 p99 p999 sum"
    );
    assert_eq!(
        json!([dump["timestamp"], counter["timestamp"], counter["type"], counter["value"], gauge["value"]]),
        json!([2.0, 1.5, "counter", i64::MAX, null])
    );
}
