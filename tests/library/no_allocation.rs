//! Hot paths allocate nothing.

use std::hint::black_box;

use clockscope::{Clock, Instant};

#[test]
fn reading_the_time_allocates_nothing_from_the_first_call_on() {
    if crate::is_in_own_process() {
        let read =
            |_| _ = black_box((Clock::global().system_time(Instant::now()), Clock::global().wall_time()));
        assert_eq!(allocation_counter::measure(|| (0..200_000).for_each(read)).count_total, 0);
    }
}

#[cfg(feature = "metrics")]
#[test]
fn measuring_allocates_nothing() {
    use clockscope::metrics::{Metrics, Settings};

    let clock = Clock::new();
    // A small queue, so that events overflow it as well.
    let settings = Settings::from_json(r#"{"clockscope": {"message-queue": {"capacity": 16}}}"#).unwrap();
    let metrics = Metrics::with(settings, clock.clone());
    let measure = |id| {
        black_box(clock.system_time(clock.now()));
        metrics.counter("counter").increment();
        metrics.gauge("gauge").set(1.0);
        metrics.gauge("counter").set(1.0);
        metrics.histogram_with("sizes", &[("b", "2"), ("a", "1")]).record(1.0);
        let timer = metrics.timer("timer");
        let _span = timer.span();
        let _owned = timer.owned_span();
        timer.start(id);
        timer.heartbeat(id);
        timer.stop(id);
    };
    assert!(allocation_counter::measure(|| measure(0)).count_total > 0, "the first use allocates");
    assert_eq!(allocation_counter::measure(|| (1..20_000).for_each(measure)).count_total, 0);
}
