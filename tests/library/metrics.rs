//! The metrics on real threads and the real clock, through the public API.

use std::sync::mpsc;
use std::thread;

use clockscope::Clock;
use clockscope::metrics::{Metrics, Settings};

#[test]
fn a_hundred_million_events_from_four_threads_sum_exactly() {
    const EACH: i64 = 25_000_000;
    let metrics = Metrics::new();
    thread::scope(|scope| {
        for delta in [1, 2, -4, 8] {
            let counter = metrics.counter("sum");
            scope.spawn(move || (0..EACH).for_each(|_| counter.add(delta)));
        }
    });
    let snapshot = metrics.shutdown();
    let counter = snapshot.counter("sum").unwrap();
    assert_eq!(counter.value, 7 * EACH);
    assert_eq!(counter.deltas.count + counter.lost, 4 * EACH as u64);
}

#[test]
fn a_million_samples_in_a_tight_loop_from_each_of_two_threads_are_all_in_the_buckets() {
    let metrics = Metrics::new();
    let record = || {
        for step in 0..1_000_000 {
            metrics.timer("t").record(std::time::Duration::from_millis(step % 2 * 10));
            metrics.histogram("h").record((step % 4) as f64);
        }
    };
    thread::scope(|scope| (0..2).for_each(|_| _ = scope.spawn(record)));
    let text = metrics.render();
    for line in [
        r#"t_seconds_bucket{le="0.005"} 1000000"#,
        r#"t_seconds_bucket{le="0.01"} 2000000"#,
        "t_seconds_sum 10000",
        "t_seconds_count 2000000",
        r#"h_bucket{le="2.5"} 1500000"#,
        "h_sum 3000000",
    ] {
        assert!(text.lines().any(|found| found == line), "{line} in {text}");
    }
}

#[test]
fn events_of_ended_threads_and_of_the_last_moment_arrive() {
    let metrics = Metrics::new();
    for _ in 0..200 {
        let counter = metrics.counter("farewells").clone();
        thread::spawn(move || counter.increment()).join().unwrap();
    }
    let survivor = metrics.counter("farewells").clone();
    survivor.increment();
    let snapshot = metrics.shutdown();
    assert_eq!((snapshot.counter("farewells").unwrap().deltas.count, snapshot.lost), (201, 0));
    (0..100_000).for_each(|_| survivor.increment());
}

#[test]
fn one_id_passed_between_threads_gives_a_sample_every_time() {
    const RUNS: u64 = 5000;
    let metrics = Metrics::new();
    let timer = metrics.timer("relay");
    let (started, to_stop) = mpsc::channel();
    let (stopped, to_start) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(move || {
            for () in to_stop {
                timer.stop(1);
                stopped.send(()).unwrap();
            }
        });
        for _ in 0..RUNS {
            timer.start(1);
            started.send(()).unwrap();
            to_start.recv().unwrap();
        }
        drop(started);
    });
    let snapshot = metrics.shutdown();
    let timer = snapshot.timer("relay").unwrap();
    assert_eq!((timer.values.count, timer.unmatched, timer.running), (RUNS, 0, 0));
}

#[test]
fn threads_that_race_to_create_names_share_them() {
    let metrics = Metrics::new();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..1024).for_each(|number| metrics.counter(&format!("n{number}")).increment()));
        }
    });
    let snapshot = metrics.shutdown();
    assert_eq!((snapshot.metrics.len(), snapshot.refused), (1024, 0));
    assert!(snapshot.metrics.keys().all(|name| snapshot.counter(name).unwrap().value == 4));
}

#[test]
fn the_processing_thread_publishes_unasked() {
    let (clock, mock) = Clock::mock();
    let metrics = Metrics::with(Settings::default(), clock);
    metrics.counter("hits").increment();
    mock.advance(std::time::Duration::from_secs(1));
    let start = std::time::Instant::now();
    while metrics.latest().unwrap().counter("hits").is_none_or(|hits| hits.value == 0) {
        assert!(start.elapsed().as_secs() < 60, "nothing was published");
        thread::yield_now();
    }
    assert!(metrics.latest_json().unwrap().contains("hits"));
}
