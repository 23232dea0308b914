//! `Instant` and the recorder, as a program meets them that used others before. It runs on the fallback too.

use std::thread;
use std::time::{Duration, Instant as StdInstant, SystemTime};

use clockscope::{Anchor, Clock, Instant, Reason, Upkeep};

const MILLISECOND: Duration = Duration::from_millis(1);
/// More than two readings of one clock can be off by, even under emulation.
const SLACK: Duration = Duration::from_micros(500);

/// The same calls on each type, so that ours compiles wherever the others do.
macro_rules! test_instant {
    ($($name:ident: $instant:ty),+) => {$(
        #[test]
        fn $name() {
            let start = <$instant>::now();
            thread::sleep(2 * MILLISECOND);
            let (passed, end) = (<$instant>::elapsed(&start), <$instant>::now());
            assert!(passed >= 2 * MILLISECOND && end.duration_since(start) >= passed);
            assert_eq!((start.checked_duration_since(end), start.saturating_duration_since(end)), (None, Duration::ZERO));
            let mut moved = start + 3 * MILLISECOND - MILLISECOND;
            moved += MILLISECOND;
            moved -= 2 * MILLISECOND;
            assert_eq!((moved - start, start.checked_add(MILLISECOND)), (MILLISECOND, Some(moved)));
            assert_eq!((moved.checked_sub(MILLISECOND), start.checked_add(Duration::MAX)), (Some(start), None));
            let shifts: [fn(&$instant, Duration) -> Option<$instant>; 2] = [<$instant>::checked_add, <$instant>::checked_sub];
            assert_eq!(shifts.map(|shift| shift(&start, Duration::ZERO)), [Some(start); 2]);
            let spans: [fn(&$instant, $instant) -> Duration; 2] = [<$instant>::duration_since, <$instant>::saturating_duration_since];
            assert_eq!(spans.map(|span| Some(span(&end, start))), [<$instant>::checked_duration_since(&end, start); 2]);
            assert_eq!((end + Duration::from_secs(3600)).elapsed(), Duration::ZERO);
        }
    )+};
}

test_instant!(our_instant: Instant, the_instant_of_std: StdInstant);

#[test]
fn the_global_clock_gives_its_reason_unread_and_stays_in_order_when_a_checked_one_is_installed() {
    if !crate::is_in_own_process() {
        return;
    }
    assert!((0..100).any(|_| Clock::global().reason() != &Reason::Checking));
    thread::scope(|scope| {
        let installer = scope.spawn(|| Clock::builder().install().unwrap().reason());
        let mut latest = Instant::now();
        while !installer.is_finished() {
            let now = Instant::now();
            assert!(std::mem::replace(&mut latest, now) <= now);
        }
        let reason = installer.join().unwrap();
        assert!(matches!(reason, Reason::Passed(_) | Reason::Unproven(_)), "{reason}");
        assert!(Clock::global().reason() == reason && latest <= Instant::now());
    });
    assert!(Clock::builder().install().unwrap_err().to_string().contains("installed already"));
}

#[test]
fn the_ticks_of_any_clock_convert_on_any_other() {
    let clocks = [Clock::global().clone(), Clock::new(), Clock::system()];
    for (from, to) in clocks.iter().flat_map(|from| clocks.iter().map(move |to| (from, to))) {
        let (before, converted, after) = (to.now(), to.instant_at(from.ticks()), to.now());
        assert!((before - SLACK..=after + SLACK).contains(&converted), "{from} to {to}");
    }
}

#[test]
fn a_stored_anchor_gives_the_wall_time_of_a_stored_instant() {
    let (before, stamp, after) = (SystemTime::now(), Instant::now().as_nanos(), SystemTime::now());
    let anchor = Anchor::from_offset_nanos(Clock::global().anchor().offset_nanos());
    assert!((before - SLACK..=after + SLACK).contains(&anchor.system_time(Instant::from_nanos(stamp))));
    #[cfg(feature = "serde")]
    assert_eq!(
        serde_json::from_str::<Anchor>(r#"{"offset_nanos": -5}"#).unwrap().unix_nanos(Instant::from_nanos(7)),
        2
    );
}

#[test]
fn instants_convert_to_and_from_those_of_std_in_the_past_and_the_future() {
    let (before, theirs, after) = (Instant::now(), StdInstant::now(), Instant::now());
    let (second, hour) = (Duration::from_secs(1), Duration::from_secs(3600));
    let is_now = |ours: Instant| (before - SLACK..=after + SLACK).contains(&ours);
    assert!(is_now(theirs.into()) && is_now(Instant::from(theirs + hour) - hour));
    assert!(is_now(Instant::from(theirs - second) + second));
    let allowed = theirs - (after - before) - SLACK..=theirs + SLACK;
    assert!(allowed.contains(&(StdInstant::from(before - second) + second)));
    assert!(allowed.contains(&(StdInstant::from(before + hour) - hour)));
    assert_eq!(Instant::from(StdInstant::from(before)), before);
}

#[cfg(feature = "serde")]
#[test]
fn an_instant_is_stored_as_its_nanoseconds() {
    let now = Instant::now();
    assert_eq!(serde_json::to_string(&now).unwrap(), now.as_nanos().to_string());
    for instant in [now, now - Duration::from_secs(3_000_000_000)] {
        assert_eq!(serde_json::from_value::<Instant>(serde_json::json!(instant)).unwrap(), instant);
    }
}

#[test]
fn the_recent_time_is_the_upkeeps_while_one_runs_and_otherwise_the_present() {
    let is_present = || {
        thread::sleep(MILLISECOND);
        [Instant::now(), Instant::recent(), Instant::now()].is_sorted()
    };
    assert!(is_present());
    let slow = Upkeep::new(Duration::MAX).start().unwrap();
    assert!(!is_present());
    assert!(Upkeep::new(MILLISECOND).start().unwrap_err().to_string().contains("running already"));
    drop(slow);
    assert!(is_present());

    let _quick = Upkeep::new(MILLISECOND).start().unwrap();
    let first = Instant::recent();
    while Instant::recent() == first {
        assert!(first.elapsed() < Duration::from_secs(60));
        thread::yield_now();
    }
}

#[cfg(not(has_counter))]
#[test]
fn without_a_counter_every_clock_is_the_systems_and_says_why() {
    use clockscope::reliability::{Check, Error};
    use clockscope::{Calibration, Source};

    for clock in [Clock::new(), Clock::builder().skip_check().build(), Clock::global().clone()] {
        assert_eq!(
            (clock.source(), clock.reason()),
            (Source::System, &Reason::Unproven(Error::CounterUnavailable))
        );
        assert_eq!((clock.calibration(), clock.uncertainty(), clock.recalibrate()), (None, None, Ok(())));
        assert_eq!(clock.health().to_string(), "system clock: no incident seen");
        let (before, wall, after) =
            (SystemTime::now(), clock.system_time(clock.now_ordered()), SystemTime::now());
        assert!((before - SLACK..=after + SLACK).contains(&wall));
    }
    assert_eq!(Check::new().run(), Err(Error::CounterUnavailable));
    assert_eq!(Calibration::measure(MILLISECOND), Err(Error::CounterUnavailable));
}

#[cfg(feature = "recorder")]
mod before_the_switch {
    use metrics::{counter, gauge, histogram};
    use quanta::Instant;

    include!("service.rs");

    pub fn exposition(paths: &[&'static str]) -> String {
        // A process has one global recorder, which is ours here.
        let recorder = metrics_exporter_prometheus::PrometheusBuilder::new().build_recorder();
        metrics::with_local_recorder(&recorder, || paths.iter().copied().for_each(handle));
        recorder.handle().render()
    }
}

#[cfg(feature = "recorder")]
mod after_the_switch {
    use clockscope::Instant;
    use metrics::{counter, gauge, histogram};

    include!("service.rs");

    #[test]
    fn unusual_names_and_labels_and_an_unset_gauge_are_exported_as_before() {
        let report = || {
            counter!("job:runs_total", "text" => "two\nlines \"quoted\" µ").increment(1);
            counter!("job:runs_total", "text" => "x".repeat(300)).increment(2);
            _ = gauge!("job:unset");
        };
        let theirs = metrics_exporter_prometheus::PrometheusBuilder::new().build_recorder();
        let ours = clockscope::metrics::Metrics::with(Default::default(), clockscope::Clock::system());
        metrics::with_local_recorder(&theirs, report);
        metrics::with_local_recorder(&ours, report);
        let [before, after] = [theirs.handle().render(), ours.render()].map(|text| {
            text.lines()
                .filter(|line| line.starts_with("job"))
                .map(String::from)
                .collect::<std::collections::BTreeSet<_>>()
        });
        assert_eq!((before.len(), &before), (3, &after));
    }

    #[test]
    fn the_service_in_the_manual_exports_the_same_figures() {
        if !crate::is_in_own_process() {
            return;
        }
        assert!(include_str!("../../docs/library.md").contains(include_str!("service.rs")));
        let paths = ["/", "/", "/missing"];
        let exporter = clockscope::metrics::install_recorder().unwrap();
        paths.into_iter().for_each(handle);
        let [before, after] = [super::before_the_switch::exposition(&paths), exporter.render()].map(|text| {
            let is_count =
                |line: &&str| line.starts_with("requests_") || line.starts_with("request_seconds_count");
            text.lines().filter(is_count).map(String::from).collect::<std::collections::BTreeSet<_>>()
        });
        assert!(after.len() == 5 && after.contains(r#"requests_total{code="200"} 2"#), "{after:?}");
        assert_eq!(before, after);
    }
}
