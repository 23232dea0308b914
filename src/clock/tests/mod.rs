//! On the real CPUs, through the real workers. Faults are planted by altering the values that they read.

mod healing;
mod machine;
mod planted;
mod slew;
mod windows;

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::thread;

use super::reliability::{Check, Reliability, ShiftMethod};
use super::*;
use crate::counter::cpu_set::CpuId;
use crate::counter::probe::cpus::RealCpus;
use crate::counter::probe::injector::{CounterFault, FaultInjector};
use crate::counter::sys::affinity;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{self, MILLISECOND};
use crate::skip::say_skipped;

/// Minutes at the least, on any counter.
const SHIFT: i64 = 1_000_000_000_000;

impl Builder {
    fn build_on(&self, machine: RealCpus) -> Clock {
        self.build_from(checks::examine_on(&self.0, machine), RealHardware)
    }
}

impl Clock {
    fn now_on(&self, hardware: impl Hardware) -> Instant {
        self.shared().now_by(Order::AfterLoads, hardware)
    }
}

impl Check {
    fn run_on(&self, machine: RealCpus) -> Result<Reliability, Error> {
        checks::compare_cpus_on(&self.0, machine)
    }
}

fn monotonic() -> Nanos {
    clocks::now(SystemClock::Monotonic)
}

/// The first two allowed CPUs. Without two, it says that the test, or the rest of it, is skipped.
fn two_cpus() -> Option<[CpuId; 2]> {
    let cpus = affinity::allowed().unwrap().as_slice().first_chunk().copied();
    if cpus.is_none() {
        say_skipped("it takes two CPUs");
    }
    cpus
}

/// Real CPUs, of which one reads faulty values from the start.
fn planted(cpus: &[CpuId], cpu: CpuId, fault: CounterFault) -> RealCpus {
    let mut machine = checks::real_cpus(Some(cpus.to_vec().into())).unwrap();
    machine.workers.set_injector(cpu, FaultInjector::new(counter::read(), [(0, fault)]));
    machine
}

/// Emulated counters are coarse, so the tolerance is wide.
fn lenient() -> Builder {
    Clock::builder().tolerance(Duration::from_micros(100))
}

/// A busy machine may give no verdict, so this asks, with ever more time, until there is one.
fn conclusive(builder: impl Fn() -> Builder) -> Clock {
    conclusive_by(|budget| builder().time_budget(budget).build())
}

fn conclusive_with_fault(builder: Builder, cpus: &[CpuId], cpu: CpuId, fault: CounterFault) -> Clock {
    conclusive_by(|budget| builder.clone().time_budget(budget).build_on(planted(cpus, cpu, fault)))
}

fn conclusive_by(build: impl Fn(Duration) -> Clock) -> Clock {
    let is_conclusive =
        |clock: &Clock| !matches!(clock.reason(), Reason::Unproven(Error::TooLittleEvidence { .. }));
    (1..100).map(|tries| build(tries * Duration::from_millis(60))).find(is_conclusive).expect("no verdict")
}

fn on_counter() -> Clock {
    let clock = conclusive(|| lenient().skip_check());
    assert_eq!((clock.source(), clock.reason()), (Source::Counter, &Reason::Unchecked));
    clock
}

#[test]
fn with_a_planted_shift_it_falls_back_to_the_system_clock() {
    let Some(cpus) = two_cpus() else { return };
    let clock = conclusive_with_fault(lenient(), &cpus, cpus[1], CounterFault::Offset(SHIFT));
    assert!(matches!(clock.reason(), Reason::Shifted(found) if found.violations > 0), "{clock}");
    assert_eq!((clock.source(), clock.uncertainty()), (Source::System, None));
    assert!([monotonic(), clock.now().0, monotonic()].is_sorted());
}

#[test]
fn a_counter_that_stops_goes_back_or_drifts_is_not_used() {
    let cpus = affinity::allowed().unwrap();
    let cpu = cpus.first().unwrap();
    let period = (on_counter().calibration().unwrap().hz() * 20e-6) as i64;
    for (change, cause) in
        [(CounterFault::Stuck, "stands still"), (CounterFault::Glitch { size: -SHIFT, period }, "went back")]
    {
        let clock = conclusive_with_fault(lenient(), &[cpu], cpu, change);
        assert!(
            matches!(clock.reason(), Reason::Unproven(Error::Inconsistent { why }) if why.contains(cause)),
            "{clock}"
        );
    }
    let Some(cpus) = two_cpus() else { return };
    let drift = CounterFault::Drift { ppm: 50_000.0 };
    let clock = conclusive_with_fault(lenient(), &cpus, cpus[1], drift);
    assert_eq!(clock.source(), Source::System, "{clock}");
}

#[test]
fn every_method_bounds_a_planted_shift_from_both_sides() {
    let Some(cpus) = two_cpus() else { return };
    for method in [ShiftMethod::Stream, ShiftMethod::Cas, ShiftMethod::Switch] {
        let check = Check::new().method(method).time_budget(Duration::from_secs(60));
        let found = check.run_on(planted(&cpus, cpus[0], CounterFault::Offset(SHIFT))).unwrap();
        assert!(!found.is_monotonic(), "{method:?}");
        assert!(
            found.worst_violation_ticks <= SHIFT as u64 && found.max_shift_ticks >= Some(SHIFT as u64),
            "{found:?}"
        );
    }
}

#[test]
fn no_evidence_is_no_pass() {
    let lacks_evidence = |result| matches!(result, Err(Error::TooLittleEvidence { .. }));
    let brief = || Check::new().time_budget(Duration::from_millis(20));
    assert!(lacks_evidence(brief().cpus([]).run()) && lacks_evidence(brief().cpus([60_000]).run()));
    let Some(cpus) = two_cpus() else { return };
    assert!(lacks_evidence(brief().cpus(cpus).min_loops(u64::MAX).run()));
    assert_eq!(Clock::builder().tolerance(Duration::ZERO).build().source(), Source::System);
}

#[test]
fn a_pinned_caller_stays_pinned_and_the_other_cpus_are_still_checked() {
    let all = affinity::allowed().unwrap();
    let pinned = move || {
        let cpu = all.first().unwrap();
        assert!(affinity::pin(cpu));
        let clock = conclusive(lenient);
        assert_eq!(affinity::allowed().unwrap().as_slice(), [cpu]);
        if let Reason::Passed(found) | Reason::Shifted(found) = clock.reason() {
            assert_eq!(found.cpus, all.as_slice());
        }
    };
    thread::spawn(pinned).join().unwrap();
}

#[test]
fn readings_ticks_and_wall_time_match_the_system_clocks() {
    let clocks = [on_counter(), Clock::system(), Clock::unaided()];
    for (clock, earlier_reads) in clocks.iter().flat_map(|clock| [(clock, 0), (clock, 100_000)]) {
        (0..earlier_reads).for_each(|_| _ = clock.now());
        let (before, wall_before) = (monotonic(), SystemTime::now());
        let readings =
            [clock.now(), clock.now_ordered(), clock.now_relaxed(), clock.instant_at(clock.ticks())];
        let walls = [
            clock.system_time(readings[1]),
            clock.anchor().system_time(readings[1]),
            clock.wall_time(),
            SystemTime::UNIX_EPOCH + units::duration(clock.wall_nanos()),
        ];
        let (after, wall_after) = (monotonic(), SystemTime::now());
        let stated = clock.uncertainty().map_or(0, |stated| stated.from_reference.as_nanos() as Nanos);
        // The stated figure may fail in one run of twenty, and knows nothing of the unchecked CPUs.
        let slack = 10 * stated + MILLISECOND / 10;
        assert!(readings.iter().all(|now| (before - slack..=after + slack).contains(&now.0)), "{clock}");
        let slack = units::duration(slack + after - before);
        assert!(
            walls.iter().all(|wall| (wall_before - slack..=wall_after + slack).contains(wall)),
            "{clock}"
        );
    }
}

#[test]
fn recalibration_corrects_a_wrong_rate_and_never_steps_back() {
    let cpu = affinity::allowed().unwrap().first().unwrap();
    let true_hz = on_counter().calibration().unwrap().hz();
    for ppm in [-100_000.0, 100_000.0] {
        let clock = conclusive_with_fault(lenient().skip_check(), &[cpu], cpu, CounterFault::Drift { ppm });
        let (is_done, latest) = (AtomicBool::new(false), AtomicI64::new(0));
        thread::scope(|scope| {
            scope.spawn(|| {
                affinity::pin(cpu);
                while !is_done.load(Ordering::Relaxed) {
                    let now = clock.now_ordered().0;
                    assert!(latest.swap(now, Ordering::Relaxed) <= now);
                }
            });
            let successes = (0..1000).filter(|_| clock.recalibrate().is_ok()).take(10).count();
            is_done.store(true, Ordering::Relaxed);
            assert_eq!(successes, 10);
        });
        assert!((clock.calibration().unwrap().hz() / true_hz - 1.0).abs() < 0.001, "{}", clock.health());
    }
}

#[cfg(feature = "serde")]
#[test]
fn saved_parameters_are_reused_only_while_they_hold() {
    let saved = serde_json::to_value(on_counter().calibration().unwrap()).unwrap();
    let is_reused = |saved: &serde_json::Value| {
        let clock =
            conclusive(|| lenient().skip_check().reuse(serde_json::from_value(saved.clone()).unwrap()));
        serde_json::to_value(clock.calibration()).unwrap()["first"] == saved["first"]
    };
    assert!((0..20).any(|_| is_reused(&saved)));
    let mut stale = saved.clone();
    stale["hz"] = (saved["hz"].as_f64().unwrap() * 1.01).into();
    assert!(!is_reused(&stale));
}

#[cfg(feature = "metrics")]
#[test]
fn a_counter_that_may_not_be_read_crashes_neither_clock_nor_metrics() {
    let forbidden = || {
        if !counter::forbid_to_this_thread() {
            return say_skipped("this kernel cannot forbid the counter");
        }
        let clock = Clock::builder().skip_check().build();
        assert_eq!(clock.reason(), &Reason::Unproven(Error::CounterUnavailable));
        assert!(clock.now() <= clock.now_ordered() && clock.now() <= clock.instant_at(clock.ticks()));
        assert!(clock.system_time(clock.now()).min(clock.wall_time()) > SystemTime::UNIX_EPOCH);
        assert_eq!((clock.recalibrate(), Check::new().run()), (Ok(()), Err(Error::CounterUnavailable)));
        assert_eq!(Calibration::measure(Duration::ZERO), Err(Error::CounterUnavailable));

        let metrics = crate::metrics::Metrics::new();
        let span = metrics.timer("nap").span();
        // A second dump shows that the processing thread has come through its idle wait.
        let mut dumps =
            std::iter::repeat_with(|| metrics.latest()).inspect(|_| thread::yield_now()).flatten();
        let first = dumps.next().unwrap().timestamp;
        assert!(dumps.any(|dump| dump.timestamp > first));
        drop(span);
        assert!(metrics.shutdown().timer("nap").unwrap().value > Some(0));
    };
    thread::spawn(forbidden).join().unwrap();
}

#[cfg(feature = "serde")]
#[test]
fn the_first_form_of_a_saved_calibration_opens_whole() {
    let text = include_str!("../../../tests/samples/calibration-1.json");
    let saved: Calibration = serde_json::from_str(text).unwrap();
    assert_eq!((saved.hz(), saved.error_ppb(), saved.cpu), (2_445_405_971.25, 12.5, 1));
    assert_eq!((saved.latest.ticks, saved.latest.fractions.into()), (1_221_748_908_119, (0.75, 0.125)));
}
