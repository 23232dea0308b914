//! Reports of the watchdog whose meaning depends on the lines around them.

use super::*;

const PM_TIMER_HZ: f64 = 3_579_545.0;

#[test]
fn without_a_frequency_a_leap_and_a_late_check_are_both_named() {
    for (counter_ms, watchdog, ticks, mask, wrap) in [
        (14_600, "acpi_pm", (0.53 * PM_TIMER_HZ) as u64, 0xff_ffff, "4.69 s"),
        (900_400, "hpet", 7_159_090, 0xffff_ffff, "5 min"),
    ] {
        demoted(&[&raw_report(counter_ms, watchdog, ticks, mask)])
            .says(&["either it leapt at least", "or the check ran so late", wrap, "Leave the watchdog on"])
            .never_says(&WATCHDOG_ADVICE);
    }
    // A clock of 64 bits does not wrap.
    demoted(&[&raw_report(14_600, "xen", 500_000_000, u64::MAX)])
        .says(&["it leapt at least"])
        .never_says(&["either"]);
}

#[test]
fn two_clocks_that_both_counted_minutes_show_a_late_check() {
    for (seconds, hpet_hz) in [(210, 14_318_180), (95, 24_000_000)] {
        demoted(&[&raw_report(seconds * 1_000, "hpet", seconds as u64 * hpet_hz, 0xffff_ffff)])
            .says(&["its check ran late, and both clocks counted", "false alarm"])
            .never_says(&["firmware"]);
    }
}

#[test]
fn a_guest_that_never_used_the_counter_needs_no_reboot() {
    let report = |clock: &str, nanos: u64| {
        let whole = watchdog_report("tsc", &format!("cs_nsec: {nanos}"), clock, "wd_nsec: 500000000");
        whole.rsplit_once('\n').unwrap().0.to_owned()
    };
    let by_report = report("kvm-clock", 466_000_000)
        + "\n[900.0] clocksource:   'kvm-clock' (not 'tsc') is current clocksource.";
    let by_boot = "[0.4] clocksource: Switched to clocksource xen\n".to_owned() + &report("xen", 731_000_000);
    for (log, clock) in [(by_report, "kvm-clock"), (by_boot, "xen")] {
        demoted(&[&log])
            .says(&[&format!("{clock} was in use already"), "migration, a pause", "Nothing is needed"])
            .never_says(&["took its place", "reboot", "gave up", "nowatchdog"]);
    }
}

#[test]
fn a_rate_that_changed_in_a_migration_keeps_the_watchdog_on() {
    for (counter_ms, change) in [(575, "15%"), (460, "8%")] {
        demoted(&[
            DETECTED,
            "[899.2] suspending xenstore...",
            &raw_report(counter_ms, "xen", 500_000_000, u64::MAX),
        ])
        .says(&[
            &format!("just after a migration: its rate changed by {change}"),
            &format!("would run {change} off"),
        ])
        .never_says(&["load", "nowatchdog"]);
    }
    demoted(&[DETECTED, "[200.0] suspending xenstore...", &raw_report(575, "xen", 500_000_000, u64::MAX)])
        .never_says(&["just after", "nowatchdog"]);
}

#[test]
fn a_skew_at_boot_may_be_the_calibration() {
    for (nanos, skew) in [(501_750_000, "3,500 ppm"), (499_600_000, "800 ppm")] {
        let report = watchdog_report("tsc", &format!("cs_nsec: {nanos}"), "hpet", "wd_nsec: 500000000");
        let judged = demoted(&[&report.replace("[900.", "[2.")]);
        judged
            .says(&["calibration at boot may be wrong", "only if an outside clock", skew])
            .never_says(&["get it back"]);
        assert!(judged.0["findings"][0]["advice"].as_str().unwrap().starts_with("Try a cold boot"));
    }
}

#[test]
fn a_kernel_without_failover_changed_nothing() {
    const HINT: &str = "Enable clocksource failover by adding clocksource_failover kernel parameter.";
    for (clock, nanos, skew) in [("kvm-clock", -91_000_000, "91 ms"), ("tsc", 420_000_000, "420 ms")] {
        demoted(&[
            &format!("Switching to clocksource {clock}"),
            &format!("Clocksource tsc unstable (delta = {nanos} ns).  {HINT}"),
        ])
        .says(&["changed nothing", skew])
        .never_says(&["gave up", "took its place", "reboot"]);
    }
}

fn rewritten(watchdog: &str, watchdog_ns: u64, counter_ns: u64) -> String {
    format!(
        "[700.0] clocksource: Marking clocksource tsc unstable due to frequency skew\n\
         [700.0] clocksource: Watchdog   {watchdog} interval:   {watchdog_ns}ns\n\
         [700.0] clocksource: Clocksource   tsc interval:   {counter_ns}ns"
    )
}

#[test]
fn an_interval_of_zero_is_a_clock_that_went_back_or_stopped() {
    for (watchdog, nanos) in [("hpet", 496_000_000), ("acpi_pm", 512_000_300)] {
        demoted(&[&rewritten(watchdog, nanos, 0)])
            .says(&["it went back or stopped"])
            .never_says(&["100%", "nowatchdog"]);
    }
    demoted(&[&rewritten("acpi_pm", 0, 500_000_000)]).says(&["the ACPI PM timer went back or stopped"]);
}

#[test]
fn load_is_no_cause_of_the_rewritten_watchdogs_skew() {
    for (counter_ns, skew) in [(500_350_000, "700 ppm"), (497_000_000, "6,000 ppm")] {
        demoted(&[&rewritten("hpet", 500_000_000, counter_ns)])
            .says(&[skew, "Load cannot cause", "outside clock"])
            .never_says(&["heavy load", "false alarm"]);
    }
}

#[test]
fn an_arm_timer_gives_its_frequency_under_any_drivers_name() {
    for (line, frequency) in [
        ("[0.0] arm_arch_timer: Architected cp15 timer(s) running at 62.50MHz (phys).", "62.50 MHz"),
        (
            "Jul 01 10:00:00 h kernel: generic-timer: Architected local timer running at 19.20MHz (virt).",
            "19.20 MHz",
        ),
    ] {
        judged(&[line], "pass", &[]).says(&[frequency]);
    }
}

#[test]
fn a_kernel_that_saw_time_go_back_gets_a_warning() {
    let xen = |nanos: i64| {
        format!("[5000.0] clocksource/1: Time went backwards: ret=9a delta={nanos} shadow=7 offset=3")
    };
    let twice = judged(
        &["Switching to clocksource xen", &xen(-12_300_000), &xen(-27_500_000)],
        "warn",
        &["clock-backwards"],
    );
    twice.says(&["go back by up to 27.5 ms", "hypervisor"]);
    assert_eq!(twice.timeline("step_ns"), [-12_300_000.0, -27_500_000.0]);
    judged(&["Timer ISR/0: Time went backwards: delta=-804000 delta_cpu=100"], "warn", &["clock-backwards"])
        .says(&["back by 804 µs"]);
}

#[test]
fn a_leap_second_is_told_of() {
    for (line, what) in [
        (
            "Dec 31 18:59:59 h kernel: Clock: inserting leap second 23:59:60 UTC",
            "The kernel inserted a leap second",
        ),
        ("[88.0] Clock: deleting leap second 23:59:59 UTC", "The kernel deleted a leap second"),
        (
            "Jan 01 00:00:00 h chronyd[5]: Adjusting system clock for leap second",
            "chronyd applied a leap second",
        ),
    ] {
        let judged = judged(&[line], "pass", &["leap-second"]);
        assert!(!judged.says(&[what, "nothing of the counter"]).0.to_string().contains("cannot be read"));
    }
}

#[test]
fn advice_gives_the_price_of_a_slow_clocksource_and_fits_a_guest() {
    demoted(&[DETECTED, &small_skew("tsc")])
        .says(&["On acpi_pm every precise read", "a microsecond or more"]);
    demoted(&["[0.0] Hypervisor detected: VMware", DETECTED, &small_skew("tsc")])
        .never_says(&["firmware", "nowatchdog"]);
    demoted(&["Hypervisor vendor:  KVM", &format!("{MARKED} TSC halts in idle")]).never_says(&["max_cstate"]);
}
