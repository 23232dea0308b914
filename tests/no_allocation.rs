//! Alone in its binary, because it replaces the allocator.
#![cfg(feature = "metrics")]

use std::hint::black_box;

use clockscope::Clock;
use clockscope::metrics::{Metrics, Settings};

#[test]
fn reading_the_time_and_measuring_allocate_nothing() {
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
