//! A program that uses everything that the released library offers, with each type written out.
//!
//! A change that breaks this file breaks users' programs. Add to it after a release, and change nothing in it.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use clockscope::conversion::{self, ConversionError, Parameters};
use clockscope::metrics::{
    self, Counter, CounterSummary, Gauge, GaugeSummary, Metric, Metrics, Settings, SettingsError, Snapshot,
    Span, Statistics, Timer, TimerSummary,
};
use clockscope::reliability::{Check, Error, Reliability, ShiftMethod};
use clockscope::{Builder, Calibration, Clock, Instant, Mock, Reason, Source, Uncertainty};
use serde::Serialize;
use serde::de::DeserializeOwned;

const MILLISECOND: Duration = Duration::from_millis(1);

/// Compiles only while each type has its traits.
macro_rules! assert_traits {
    ($($type:ty: $($bound:path),+;)+) => {$(
        const _: fn() = || {
            fn has_traits<T: Debug $(+ $bound)+>() {}
            has_traits::<$type>();
        };
    )+};
}

assert_traits! {
    Clock: Clone, Default, Display, Send, Sync, Unpin, UnwindSafe, RefUnwindSafe;
    Builder: Clone, Default, Send, Sync, UnwindSafe, RefUnwindSafe;
    Instant: Copy, Ord, Hash, Send, Sync;
    Mock: Clone, Send, Sync;
    Source: Copy, Eq, Hash, Display, Send, Sync;
    Reason: Clone, Eq, Display, Send, Sync;
    Uncertainty: Copy, PartialEq, Send, Sync;
    Calibration: Copy, PartialEq, Serialize, DeserializeOwned, Send, Sync;
    Check: Clone, Default, Send, Sync, UnwindSafe, RefUnwindSafe;
    Reliability: Clone, Eq, Display, Send, Sync;
    Error: Clone, Eq, std::error::Error, Send, Sync;
    ShiftMethod: Copy, Default, Ord, Hash, Serialize, DeserializeOwned, Send, Sync;
    Parameters: Copy, PartialEq, Send, Sync;
    ConversionError: Clone, Eq, std::error::Error, Send, Sync;
    Metrics: Default, Send, Sync;
    Counter: Clone, Send, Sync;
    Gauge: Clone, Send, Sync;
    Timer: Clone, Send, Sync;
    Span<'static>: Send, Sync;
    Settings: Clone, Default, PartialEq, Send, Sync;
    SettingsError: std::error::Error, Send, Sync;
    Snapshot: Clone, PartialEq, Serialize, Send, Sync;
    Metric: Clone, PartialEq, Serialize;
    CounterSummary: Clone, PartialEq, Serialize;
    GaugeSummary: Clone, PartialEq, Serialize;
    TimerSummary: Clone, PartialEq, Serialize;
    Statistics: Clone, Default, PartialEq, Serialize;
}

#[test]
fn a_mock_clock_and_its_instants() {
    let (clock, mock): (Clock, Mock) = Clock::mock();
    let start: Instant = clock.now();
    mock.advance(2 * MILLISECOND);
    mock.set_system_time(SystemTime::UNIX_EPOCH + 5 * MILLISECOND);
    let (end, ticks): (Instant, u64) = (clock.now_ordered(), clock.ticks());

    assert_eq!((clock.source(), clock.reason()), (Source::Mock, &Reason::Requested));
    assert_eq!((end.as_nanos(), clock.instant_at(ticks)), (2_000_000_u64, end));
    assert_eq!(clock.system_time(start), SystemTime::UNIX_EPOCH + 3 * MILLISECOND);
    let spans = [clock.elapsed(start), end - start, end.duration_since(start)];
    assert_eq!(spans, [2 * MILLISECOND; 3]);
    assert_eq!(
        (start.checked_duration_since(end), start.saturating_duration_since(end)),
        (None, Duration::ZERO)
    );
    assert_eq!(
        (start.checked_add(2 * MILLISECOND), end.checked_sub(2 * MILLISECOND)),
        (Some(end), Some(start))
    );
    let mut moved = start + 5 * MILLISECOND - MILLISECOND;
    moved += MILLISECOND;
    moved -= 3 * MILLISECOND;
    assert_eq!(moved, end);
}

#[test]
fn every_way_to_make_a_clock() {
    let saved: Calibration = serde_json::from_str(include_str!("../samples/calibration-1.json")).unwrap();
    let builder: Builder = Clock::builder().time_budget(10 * MILLISECOND).tolerance(MILLISECOND).reuse(saved);
    let unchecked = builder.clone().cpus([0_u32]).skip_check();
    for clock in [Clock::new(), Clock::default(), Clock::system(), builder.build(), unchecked.build()] {
        let expected = match clock.reason() {
            Reason::Passed(Reliability { .. }) | Reason::Unchecked => Source::Counter,
            Reason::Shifted(Reliability { .. }) | Reason::Requested => Source::System,
            Reason::Unproven(error) => {
                assert!(!cause_of(error).is_empty());
                Source::System
            }
            other => panic!("{other}"),
        };
        assert_eq!(clock.source(), expected);
        let rate: Option<(f64, f64)> = clock.calibration().map(|found| (found.hz(), found.error_ppb()));
        let doubt: Option<(Option<Duration>, f64, Duration)> =
            clock.uncertainty().map(|found| (found.between_cpus, found.rate_ppb, found.from_reference));
        assert_eq!([rate.is_some(), doubt.is_some()], [expected == Source::Counter; 2]);
        let recalibrated: Result<(), Error> = clock.recalibrate();
        assert!(recalibrated.is_ok() || expected == Source::Counter);
    }
}

fn cause_of(error: &Error) -> String {
    match error {
        Error::CounterUnavailable => error.to_string(),
        Error::Inconsistent { why, .. } | Error::TooLittleEvidence { why, .. } => why.clone(),
        other => panic!("{other}"),
    }
}

/// A busy machine may give no result, but a healthy one is never inconsistent.
fn unless_too_busy<T>(result: Result<T, Error>) -> Option<T> {
    result.inspect_err(|error| assert!(matches!(error, Error::TooLittleEvidence { .. }), "{error}")).ok()
}

#[test]
fn the_parts_of_a_clock() {
    assert!(Check::default().cpus(Vec::<u32>::new()).run().is_err());
    for method in [ShiftMethod::Stream, ShiftMethod::Cas, ShiftMethod::Switch] {
        let check =
            Check::new().method(method).probes(100_u32).min_loops(5_u64).time_budget(200 * MILLISECOND);
        if let Some(found) = unless_too_busy(check.run()) {
            let (cpus, ticks, time): (&Vec<u32>, Option<u64>, Option<Duration>) =
                (&found.cpus, found.max_shift_ticks, found.max_shift);
            assert_eq!([ticks.is_some(), time.is_some(), found.reads > 0_u64], [cpus.len() > 1; 3]);
            assert_eq!(
                (found.is_monotonic(), found.violations, found.worst_violation_ticks),
                (true, 0_u64, 0_u64)
            );
        }
    }
    if let Some(rate) = unless_too_busy(Calibration::measure(2 * MILLISECOND)) {
        let left: Option<Duration> = unless_too_busy(conversion::time_to_wrap(&rate));
        assert_ne!(left, Some(Duration::ZERO));
    }

    let found: Parameters = Parameters::new(3_333_000_000_u64, Duration::from_secs(3600)).unwrap();
    assert_eq!(
        (found.mult, found.shift, found.nanos(3_333_000_000_u64)),
        (1_258_417_u64, 22_u32, 999_999_966_u64)
    );
    assert!(found.remainder_bits > 0_u32 && found.ns_per_modulus > 0_u64 && found.error_ppb.abs() < 100_f64);
    for (hz, modulus, refusal) in [
        (0, MILLISECOND, ConversionError::FrequencyTooLow),
        (1, MILLISECOND, ConversionError::ModulusTooShort),
        (20_000_000_000, Duration::MAX, ConversionError::ModulusTooLong),
    ] {
        assert_eq!(Parameters::new(hz, modulus), Err(refusal));
    }
}

#[test]
fn every_kind_of_metric() {
    let (clock, mock) = Clock::mock();
    let metrics: Metrics = Metrics::with(Settings::default(), clock);
    let (counter, gauge, timer): (&Counter, &Gauge, &Timer) =
        (metrics.counter("c"), metrics.gauge("g"), metrics.timer("t"));
    counter.add(5_i64);
    counter.increment();
    counter.decrement();
    gauge.set(2.5_f64);
    timer.record(MILLISECOND);
    Span::discard(timer.span());
    let span: Span<'_> = timer.span();
    [1_u64, 2].into_iter().for_each(|id| timer.start(id));
    mock.advance(MILLISECOND);
    timer.heartbeat(1);
    timer.stop(1);
    timer.discard(2);
    drop(span);
    let _: (Option<Arc<Snapshot>>, Option<Arc<String>>) = (metrics.latest(), metrics.latest_json());
    assert_eq!(metrics.snapshot().metrics.len(), 3);

    let snapshot: Snapshot = metrics.shutdown();
    assert_eq!((snapshot.lost, snapshot.refused, &snapshot.first_refusal), (0_u64, 0_u64, &None::<String>));
    assert!(serde_json::from_str::<serde_json::Value>(&snapshot.to_json()).is_ok());
    let (counter, gauge, timer): (&CounterSummary, &GaugeSummary, &TimerSummary) =
        (snapshot.counter("c").unwrap(), snapshot.gauge("g").unwrap(), snapshot.timer("t").unwrap());
    assert_eq!(snapshot.metrics["c"], Metric::Counter(Box::new(counter.clone())));
    assert_eq!(snapshot.metrics["g"], Metric::Gauge(Box::new(gauge.clone())));
    assert_eq!(snapshot.metrics["t"], Metric::Timer(Box::new(timer.clone())));
    let times: [SystemTime; 3] = [counter.timestamp, gauge.timestamp, timer.timestamp];
    assert!(times.iter().all(|&time| time <= snapshot.timestamp));
    assert_eq!((counter.value, gauge.value, timer.value), (5_i64, Some(2.5_f64), Some(1_000_000_u64)));
    assert_eq!(
        [counter.lost, gauge.lost, timer.lost, timer.running, timer.timed_out, timer.unmatched],
        [0_u64; 6]
    );
    let all: [&Statistics; 5] =
        [&counter.values, &counter.deltas, &counter.incr_deltas, &counter.decr_deltas, &gauge.values];
    assert_eq!(all.map(|statistics| statistics.count), [4_u64, 3, 2, 1, 1]);

    let Statistics { sum, min, max, mean, moving_avg, p50, p90, p95, p99, p999, .. } = timer.values;
    let Statistics { interval_count, interval_sum, interval_mean, .. } = timer.values;
    let typical: [Option<f64>; 10] = [min, max, mean, moving_avg, interval_mean, p50, p90, p95, p99, p999];
    assert!(typical.iter().all(|value| (value.unwrap() / 1e6 - 1.0).abs() < 0.05), "{typical:?}");
    assert!(sum == 3e6_f64 && interval_count > 0_f64 && interval_sum > 0_f64);
}

#[test]
fn the_global_metrics_and_their_settings() {
    assert!(metrics::install(Metrics::new()).is_ok());
    let refused: Result<(), Metrics> = metrics::install(Metrics::default());
    assert!(refused.is_err());
    let handles: (&'static Counter, &'static Gauge, &'static Timer) =
        (metrics::counter("c"), metrics::gauge("g"), metrics::timer("t"));
    handles.0.increment();
    let global: &'static Metrics = metrics::global();
    assert_eq!(global.snapshot().counter("c").unwrap().value, 1);

    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/settings-1.json");
    let from_json = Settings::from_json(include_str!("../samples/settings-1.json"));
    assert_eq!(Settings::from_file(sample).unwrap(), from_json.unwrap());
    let Err(SettingsError::Unreadable { path, cause, .. }) = Settings::from_file("no-such-file") else {
        panic!("a missing file was read")
    };
    assert_eq!((path, cause.kind()), (PathBuf::from("no-such-file"), std::io::ErrorKind::NotFound));
    assert!(matches!(Settings::from_json("["), Err(SettingsError::Malformed { why, .. }) if !why.is_empty()));
    let negative = Settings::from_json(r#"{"clockscope": {"timer": {"idle-timeout": -1}}}"#);
    let Err(SettingsError::Invalid { key, why, .. }) = negative else { panic!("{negative:?}") };
    assert!(key == "timer.idle-timeout" && !why.is_empty());
}
