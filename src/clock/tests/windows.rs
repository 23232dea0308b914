//! Where and when the counter is used, on a simulated machine.

use super::machine::{Run, USUAL_HZ};
use super::*;
use crate::counter::sys::cpu_reading::UNKNOWN_CPU;
use crate::counter::units::{MICROSECOND, SECOND};

const HPET_READ_TIME: Nanos = 1_500;

fn passed_on(cpus: &[u32]) -> Reason {
    let (cpus, max_shift) = (cpus.to_vec(), Some(Duration::from_nanos(60)));
    Reason::Passed(Reliability {
        cpus,
        max_shift_ticks: Some(150),
        max_shift,
        reads: 1,
        violations: 0,
        worst_violation_ticks: 0,
    })
}

fn on_hpet() -> Run {
    let run = Run::usual();
    run.machine.system_read_time.set(HPET_READ_TIME);
    run
}

#[test]
fn a_clock_that_is_seldom_read_does_little_but_read_the_system_clock() {
    for mut run in Run::both() {
        for pause in [10 * MILLISECOND, MILLISECOND, 100 * MICROSECOND, 10 * MICROSECOND, 3 * MICROSECOND] {
            let (system_reads, counter_reads) = run.cost_of_reads(pause / 2..=3 * pause / 2);
            // A read of the counter costs four fifths of one of the system clock.
            assert!(
                system_reads + 0.8 * counter_reads < 1.05,
                "{system_reads} and {counter_reads} every {pause} ns"
            );
        }
    }
}

#[test]
fn a_shifted_cpu_never_gives_its_own_time_however_small_the_shift_and_however_late_it_joins() {
    for shift in
        [150, 400, 3 * MICROSECOND, 300 * MICROSECOND, SECOND].into_iter().flat_map(|size| [size, -size])
    {
        for mut run in [Run::usual(), Run::usual().checked_as(passed_on(&[0]))] {
            run.plant(1..=1, run.jump(shift));
            run.read_busily(5 * MILLISECOND);
            run.read_busily_everywhere(10 * MILLISECOND);
            assert_eq!(run.largest_step_back, 0, "{shift} ns");
            assert!(run.largest_error < 500, "{shift} ns: off by {}", run.largest_error);
        }
    }
}

#[test]
fn where_the_system_clock_is_slow_only_a_check_of_all_cpus_lets_the_counter_be_used() {
    let mut unaided = on_hpet();
    let (system_reads, counter_reads) = unaided.cost_of_reads(0..=100);
    assert!(system_reads < 1.01 && counter_reads == 0.0, "{system_reads}, {counter_reads}");
    assert_eq!((unaided.reason(), unaided.uncertainty()), (&Reason::NotComparable, None));

    let mut checked = unaided.checked_as(passed_on(&[0, 1])).warmed_up();
    for pause in [MILLISECOND, 300 * MICROSECOND, 100 * MICROSECOND, 30 * MICROSECOND] {
        let (system_reads, _) = checked.cost_of_reads(pause / 2..=3 * pause / 2);
        assert!(system_reads < 1.2, "{system_reads} every {pause} ns");
    }
    // This shift is too small for the system clock to show, and the check did not cover the CPU.
    checked.plant(2..=2, checked.jump(-600));
    checked.read_busily_everywhere(20 * MILLISECOND);
    assert_eq!(checked.largest_step_back, 0);
}

#[test]
fn the_global_clock_follows_a_change_of_clocksource_either_way() {
    let mut run = Run::usual().warmed_up();
    run.machine.system_read_time.set(HPET_READ_TIME);
    run.read_busily(20 * MILLISECOND);
    assert_eq!((run.cost_of_reads(0..=100).1, run.reason()), (0.0, &Reason::NotComparable));
    run.machine.system_read_time.set(30);
    run.machine.sleep(SECOND);
    run.assert_recovered();
    assert_eq!((run.reason(), run.largest_step_back), (&Reason::Compared, 0));
}

#[test]
fn a_machine_that_does_not_tell_the_cpu_needs_a_check_of_all() {
    let mut run = Run::usual();
    run.machine.cpu.set(UNKNOWN_CPU);
    assert!(run.cost_of_reads(0..=100).0 >= 1.0);
    assert_eq!(run.reason(), &Reason::NotComparable);
    run.checked_as(passed_on(&[0, 1])).assert_recovered();
}

#[test]
fn time_does_not_step_back_as_a_clock_moves_to_the_counter_or_is_checked_or_refused() {
    for seed in 0..20 {
        let mut run = Run::unaided(USUAL_HZ, 1 << 40, seed);
        run.read_busily_everywhere(3 * MILLISECOND);
        run = run.checked();
        run.read_busily_everywhere(3 * MILLISECOND);
        run.clock.stay_on_system(Reason::Requested);
        run.read_busily_everywhere(2 * MILLISECOND);
        assert_eq!((run.largest_step_back, run.is_open()), (0, false));
    }
}

#[test]
fn a_system_clock_that_stands_still_holds_up_no_call() {
    #[derive(Clone, Copy)]
    struct Frozen<H>(H, Nanos);
    impl<H: Hardware> Hardware for Frozen<H> {
        fn counter(self) -> hardware::CpuReading {
            self.0.counter()
        }

        fn system(self, _: SystemClock) -> Nanos {
            self.1
        }

        fn sleep(self, time: Nanos) {
            self.0.sleep(time);
        }
    }
    for run in Run::both().into_iter().chain([Run::usual()]) {
        let frozen = Frozen(&run.machine, run.machine.system(SystemClock::MonotonicRaw));
        assert!((0..100_000).map(|_| run.clock.now_on(frozen)).is_sorted());
        run.clock.health_on(frozen);
        assert!(!run.is_open());
    }
}
