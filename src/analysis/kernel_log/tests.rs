use super::*;

fn clock_lines(log: &str) -> Vec<String> {
    super::clock_lines(log.lines())
}

fn reading(log: &str) -> LogReading {
    read(&clock_lines(log))
}

#[test]
fn each_generation_of_the_watchdog_gives_its_figures() {
    for (log, reason) in [
        (
            "tsc: Detected 2000.000 MHz processor\nTSC synchronization [CPU#0 -> CPU#4]:\nMeasured 500000000 cycles TSC warp between CPUs, turning off TSC clock.",
            "CPUs 0 and 4 were 500,000,000 cycles (250 ms) apart",
        ),
        ("Clocksource tsc unstable (delta = -120000000 ns)", "it was off by 120 ms against its watchdog"),
        (
            "clocksource: timekeeping watchdog on CPU2: Marking clocksource 'tsc' as unstable because the skew is too large:\nclocksource:     'acpi_pm' wd_nsec: 500000000 wd_now: 1\nclocksource:    'tsc' cs_nsec: 499000000 cs_now: 2",
            "it was off by 2,000 ppm against acpi_pm: -1 ms in 500 ms",
        ),
        (
            "clocksource: timekeeping watchdog on CPU2: Marking clocksource 'tsc' as unstable because the skew is too large:\nclocksource: Clocksource 'tsc' skewed 600000 ns (0 ms) over watchdog 'hpet' interval of 500000000 ns (500 ms)",
            "it was off by 1,200 ppm against hpet: 600 µs in 500 ms",
        ),
        (
            "clocksource: Marking clocksource tsc unstable due to inter CPU skew\nclocksource: CPU7   1000 < CPU1   3500 (cycles)",
            "CPU 7 was 2,500 cycles behind CPU 1",
        ),
        (
            "clocksource: Marking clocksource tsc unstable due to frequency skew\nclocksource: Watchdog   hpet interval:   500000000ns\nclocksource: Clocksource   tsc interval:   501000000ns",
            "it was off by 2,000 ppm against hpet: 1 ms in 500 ms",
        ),
        ("tsc: Marking TSC unstable due to boot parameter", "its reason was \"boot parameter\""),
    ] {
        assert_eq!(reading(log).demotion.unwrap().reason, reason);
    }
}

#[test]
fn every_prefix_gives_the_time_after_boot_and_drops_the_host_name() {
    for (boot, later) in [
        ("[    0.1] ", "[ 7200.000000] "),
        ("<6>[    0.1] ", "<4>[ 7200.000000][  T12] "),
        ("6,1,100,-;", "4,90,7200000000,-;"),
        ("\x1b[32m[    0.1] \x1b[0m", "\x1b[32m[ 7200.0] \x1b[0m\x1b[33m"),
        ("Jan 31 23:00:00 secret kernel: ", "Feb  1 01:00:00 secret kernel: "),
        ("[Sat Jan 31 23:00:00 2026] ", "[Sun Feb  1 01:00:00 2026] "),
        ("2026-01-31T23:00:00+0100 secret kernel: ", "2026-02-01T01:00:00,123+01:00 secret kernel: "),
    ] {
        let lines = clock_lines(&format!(
            "{boot}tsc: Detected 2000.000 MHz processor\n{later}tsc: Marking TSC unstable due to x"
        ));
        assert_eq!(read(&lines).demotion.unwrap().seconds_after_boot, Some(7_200.0), "{later}");
        assert!(!lines.concat().contains("secret"));
    }
}

#[test]
fn harmless_and_foreign_lines_are_no_demotion() {
    let found = reading(
        "tsc: Fast TSC calibration failed\ntsc: Refined TSC clocksource calibration: 2903.998 MHz\n\
         clocksource: Marking clocksource 'hyperv_clocksource_tsc_page' as unstable\nclocksource: Switched to clocksource tsc",
    );
    assert_eq!((found.demotion, found.clocksource.as_deref()), (None, Some("tsc")));
    assert_eq!(found.frequency, Some((2_903_998_000.0, "2903.998 MHz".into())));
    assert_eq!(
        clock_lines("Kernel command line: key=1 tsc: x\nusb 1-1: btsc: up\nMeasured 5 fans"),
        Vec::<String>::new()
    );
}

#[test]
fn a_demotion_survives_a_flood() {
    let flood = "clocksource: Long readout interval\n[Firmware Bug]: TSC ADJUST differs\n".repeat(5_000);
    let lines = clock_lines(&format!("{flood}Clocksource tsc unstable (delta = 5 ns)\n{flood}"));
    assert!(lines.len() < 1_000 && read(&lines).demotion.is_some());
}

#[test]
fn a_demotion_by_rule_is_told_from_a_measured_one() {
    let demotion = |why| reading(&format!("tsc: Marking TSC unstable due to {why}")).demotion.unwrap();
    let by_rule = demotion("TSCs unsynchronized");
    assert!(by_rule.by_rule && by_rule.reason.contains("TSCs unsynchronized"));
    assert!(
        !demotion("clocksource watchdog").by_rule && demotion("check_tsc_sync_source failed").between_cpus
    );
}
