//! The forms in which logs come, and the arithmetic on the watchdog's figures.
//! What a user is told of each fault is tested through the program.

use super::*;

const DETECTED: &str = "tsc: Detected 2000.000 MHz processor";
const ON_TSC: &str = "clocksource: Switched to clocksource tsc";
const MARKED: &str = "tsc: Marking TSC unstable due to clocksource watchdog";
const ON_HPET: &str = "clocksource: Switched to clocksource hpet";
const VERDICT: &str = "clocksource: timekeeping watchdog on CPU2: Marking clocksource 'tsc' as unstable because the skew is too large:";

fn excerpt(log: &str) -> Vec<String> {
    clock_lines(log.lines())
}

fn reading(log: &str) -> LogReading {
    read(&excerpt(log))
}

fn reversed(log: &str) -> String {
    log.lines().rev().collect::<Vec<_>>().join("\n")
}

fn healthy_boot(day: &str, megahertz: &str) -> String {
    format!(
        "{day} 10:00:00 h kernel: tsc: Detected {megahertz} MHz processor\n{day} 10:00:02 h kernel: {ON_TSC}\n"
    )
}

fn demoted_boot(day: &str) -> String {
    format!(
        "{}{day} 11:00:00 h kernel: {MARKED}\n{day} 11:00:00 h kernel: {ON_HPET}\n",
        healthy_boot(day, "2000.000")
    )
}

/// For each boot, oldest first, whether the counter was given up.
fn demotions(log: &str) -> Vec<bool> {
    let latest = reading(log);
    latest.earlier_boots.iter().chain([&latest]).map(|boot| boot.demotion.is_some()).collect()
}

#[test]
fn every_prefix_gives_the_time_after_boot_in_either_order_and_drops_the_host_name() {
    for (boot, later) in [
        ("[    0.1] ", "[ 7200.000000] "),
        ("<6>[    0.1] ", "<4>[ 7200.000000][  T12] "),
        ("kern  :info  : [    0.1] ", "kern  :notice: [ 7200.0 <    3.000000>] "),
        ("6,1,100,-;", "4,90,7200000000,-,caller=T1;"),
        ("\x1b[32m[    0.1] \x1b[0m", "\x1b[32m[ 7200.0] \x1b[0m\x1b[33m"),
        ("> > [\u{a0}0.1] ", "> > [7200.0]\t"),
        ("12:[0.1] ", "/var/log/dmesg:340:[7200.0] "),
        ("[0.1] secret kernel: ", "[7200.0] secret kernel: "),
        ("mars 02 08:00:01 secret kernel: [0.1] ", "3月 02 10:00:01 secret kernel:[7200.0] "),
        ("Jan 31 23:00:00 secret kernel: ", "Feb  1 01:00:00 secret kernel: "),
        ("Dec 31 23:00:00 secret kernel: ", "Jan  1 01:00:00 secret kernel: "),
        ("Jan 31 23:00:00 secret ", "Feb  1 01:00:00 secret "),
        ("Jan 31 23:00:00 secret user.info kernel: ", "Feb  1 01:00:00 secret kern.warn kernel: "),
        ("[Sat Jan 31 23:00:00 2026] ", "[Sun Feb  1 01:00:00 2026] "),
        ("2028-02-29T23:00:00+0100 secret kernel: ", "2028-03-01T01:00:00,123+01:00 secret kernel: "),
        ("Sat 2026-01-31 23:00:00 UTC secret kernel: ", "Sun 2026-02-01 01:00:00 UTC secret kernel: "),
    ] {
        let log = format!("{boot}{DETECTED}\n{boot}{ON_TSC}\n{later}{MARKED}\n{later}{ON_HPET}");
        let lines = excerpt(&log);
        assert_eq!(read(&lines).demotion.unwrap().moment.after_boot_s, Some(7_200.0), "{later}");
        assert!(!lines.concat().contains("secret"), "{lines:?}");
        assert_eq!(excerpt(&reversed(&log)), lines, "{later}");
        assert_eq!(clock_lines(lines.iter()), lines, "{later}");
    }
}

#[test]
fn only_the_kernels_own_lines_count() {
    for prefix in [
        "Mar 02 09:00:02 n sudo[12]: u : COMMAND=/usr/bin/grep ",
        "Mar 02 09:00:02 n root: ",
        "Mar 02 09:00:02 n sshd[7]: kernel: ",
        "Mar 02 09:00:02 n qemu[88]: [  4.100000] ",
        "Mar 02 09:00:02 n kernel: [ 9.0] audit: type=1327 cmd=",
        "Mar 02 09:00:02 n kernel: [ 9.0] systemd[1]: ",
        "[ 9.0] myinit: saw ",
        "<12>[ 9.0] ",
        "12,700,9000000,-;",
        "user  :warn  : [ 9.0] ",
        "$ dmesg | grep '",
    ] {
        assert_eq!(excerpt(&format!("{prefix}{MARKED}")), [""; 0], "{prefix}");
    }
    let foreign = "usb 1-1: btsc: up\nMeasured 5 fans\nMar 02 09:00:02 n tsc: 3 errors in secret.ts\n\
                   PM: hibernation: Registered nosave memory: [mem 0x0-0xfff]\nKernel command line: key=1 tsc: x";
    assert_eq!(excerpt(foreign), [""; 0]);
}

#[test]
fn nothing_private_is_kept_of_the_lines_that_start_a_boot() {
    let log =
        "Linux version 6.8.0-31-generic (builder@farm) #31\nCommand line: key=1 tsc=reliable nohpet -- tsc=x";
    assert_eq!(excerpt(log), ["Linux version 6.8", "Kernel command line: tsc=reliable nohpet"]);
}

#[test]
fn json_is_read_in_each_layout_and_only_from_the_kernel() {
    let entry = |boot: &str, microseconds: u64, transport: &str, message: &str| {
        serde_json::json!({
            "_BOOT_ID": boot, "__MONOTONIC_TIMESTAMP": microseconds.to_string(), "_TRANSPORT": transport,
            "MESSAGE": message, "_HOSTNAME": "secret", "_UDEV_DEVLINK": ["a", "b"],
        })
    };
    let mut entries = [
        entry("a", 1_000_000, "kernel", ON_TSC),
        entry("a", 90_000_000, "kernel", MARKED),
        entry("a", 91_000_000, "kernel", ON_HPET),
        entry("b", 100, "kernel", DETECTED),
        entry("b", 1_000_000, "kernel", ON_TSC),
        entry("b", 5_000_000, "syslog", MARKED),
    ];
    entries[3]["MESSAGE"] = DETECTED.as_bytes().into();
    let compact = entries.each_ref().map(|entry| entry.to_string()).join("\n");
    let pretty = entries.each_ref().map(|entry| format!("{entry:#}")).join("\n");
    let coloured =
        entries.each_ref().map(|entry| format!("\x1e\x1b[32m{entry}\x1b[0m\0 <- this one")).join("\n");
    for log in [&compact, &pretty, &coloured, &reversed(&compact)] {
        assert_eq!(demotions(log), [true, false], "{log}");
        assert_eq!(excerpt(log), excerpt(&compact));
    }
    assert_eq!(excerpt(&compact)[1], format!("[90.000000] {MARKED}"));

    let dmesg = format!(
        "{{\n \"dmesg\": [\n {{\n \"pri\": 6,\n \"time\": 1.5,\n \"msg\": \"{ON_TSC}\"\n }},{{\n \"pri\": 12,\n \"msg\": \"{MARKED}\"\n }}\n ]\n}}"
    );
    assert_eq!(excerpt(&dmesg), [format!("[1.500000] {ON_TSC}")]);
}

#[test]
fn a_damaged_json_entry_still_gives_its_message() {
    let cut_off =
        |transport| format!(r#"{{"_TRANSPORT":"{transport}","MESSAGE":"{MARKED}","_HOSTNAME":"sec>"#);
    let annotated = format!("{{\n\"MESSAGE\" : \"{MARKED}\", <- here\n\"PRIORITY\" : \"6\"\n}}");
    for log in [cut_off("kernel"), annotated] {
        assert_eq!(excerpt(&log), [MARKED], "{log}");
    }
    assert_eq!(excerpt(&cut_off("syslog")), [""; 0]);
}

#[test]
fn the_journals_dates_order_boots_of_one_entry_each() {
    let entry = |boot: u64, message: &str| {
        let unix_us = (1_800_000_000 + boot * 3_600) * 1_000_000;
        format!(r#"{{"_BOOT_ID":"{boot}","__REALTIME_TIMESTAMP":"{unix_us}","MESSAGE":"{message}"}}"#)
    };
    let newest_first = format!("{}\n{}", entry(1, MARKED), entry(0, ON_HPET));
    assert_eq!(demotions(&newest_first), [false, true]);
    assert_eq!(excerpt(&newest_first)[0], format!("2027-01-15 08:00:00 {ON_HPET}"));
}

#[test]
fn boots_are_told_apart_however_the_log_was_filtered() {
    let (verdict, early) =
        (format!("[900.0] {VERDICT}"), "[0.4] clocksource: Switched to clocksource tsc-early");
    for log in [
        format!("{}{}", demoted_boot("Jan 05"), healthy_boot("Nov 20", "2000.000")),
        format!("{}{}", demoted_boot("Dec 20"), healthy_boot("Jan 05", "2000.000")),
        format!("{MARKED}\n{ON_HPET}\n-- Boot 0123abcd --\n{ON_TSC}"),
        format!("[0.0] Linux version 5.4.0\n[9.0] {MARKED}\n[0.0] Linux version 6.1.0\n[1.0] {ON_TSC}"),
        format!("{early}\n[1.4] {ON_TSC}\n{verdict}\n[900.1] {ON_HPET}\n{early}\n[1.4] {ON_TSC}"),
        format!("[1.4] {ON_TSC}\n{verdict}\n[900.1] {ON_HPET}\n[1.5] {ON_TSC}"),
    ] {
        assert_eq!(demotions(&log), [true, false], "{log}");
        assert_eq!(demotions(&reversed(&log)), [true, false], "{log}");
    }
}

#[test]
fn a_stamp_that_goes_back_starts_no_boot() {
    let log = format!(
        "[0.0] {DETECTED}\n[1.0] {ON_TSC}\n[5000.0] PM: suspend entry (deep)\n[0.1] Measured 90 cycles TSC warp between CPUs\n\
         [0.1] tsc: Marking TSC unstable due to check_tsc_sync_source failed\n[0.2] {ON_HPET}"
    );
    assert_eq!(demotions(&log), [true]);
    let moment = Moment {
        after_boot_s: Some(5_000.0),
        is_after_resume: true,
        has_restarted_stamp: true,
        ..Moment::default()
    };
    assert_eq!(reading(&log).demotion.unwrap().moment, moment);
}

#[test]
fn rotated_files_are_put_in_order() {
    let (older, newer) = (demoted_boot("Mar 01"), healthy_boot("Mar 09", "2000.000"));
    assert_eq!(demotions(&format!("{newer}{older}")), [true, false]);
    let named = |file: &str, message: &str| {
        format!("/var/log/{file}:[0.0] {DETECTED}\n/var/log/{file}:[9.0] {message}\n")
    };
    let by_grep = named("dmesg", ON_TSC) + &named("dmesg.0", ON_TSC) + &named("dmesg.1.gz", MARKED);
    assert_eq!(demotions(&by_grep), [true, false, false]);
}

#[test]
fn a_sleep_long_before_is_not_blamed() {
    let after = |seconds: u32| {
        let log = format!("[100.0] PM: suspend exit\n[{seconds}.0] {MARKED}");
        reading(&log).demotion.unwrap().moment.is_after_resume
    };
    assert_eq!([after(101), after(4_000)], [true, false]);
}

#[test]
fn a_demotion_survives_a_flood_in_either_order() {
    let flood: String = (0..3_000)
        .map(|cpu| {
            format!(
                "clocksource: Long readout interval {cpu}\nTSC ADJUST differs: CPU{cpu} 0 --> 5. Restoring\n"
            )
        })
        .collect();
    let log = format!(
        "{DETECTED}\n{ON_TSC}\n{flood}Clocksource tsc unstable (delta = 5 ns)\n{MARKED}\n{ON_HPET}\n{flood}"
    );
    for log in [reversed(&log), log] {
        let lines = excerpt(&log);
        assert!(lines.len() < 100, "{}", lines.len());
        assert!(read(&lines).demotion.is_some() && read(&lines).clocksource == Some(Clocksource::Hpet));
    }
}

#[test]
fn the_latest_of_thousands_of_boots_is_judged() {
    let boot = |last: &str| format!("[0.0] {DETECTED}\n[1.0] {ON_TSC}\n[50.0] {last}\n");
    let log = boot(MARKED) + &boot("tsc: fine").repeat(4_000) + &boot(MARKED);
    for log in [reversed(&log), log] {
        assert_eq!(demotions(&log), [[true].as_slice(), &[false; 8], &[true]].concat());
    }
}

#[test]
fn lines_that_the_first_release_stored_are_read() {
    let stored = [
        "[0.000000] tsc: Detected 2500.000 MHz processor",
        "[0.020000] PM: hibernation: Registered nosave memory: [mem 0x00000000-0x00000fff]",
        "[0.212400] TSC synchronization [CPU#0 -> CPU#6]:",
        "[0.212400] Measured 125000000 cycles TSC warp between CPUs, turning off TSC clock.",
        "Jun 09 10:00:00 clocksource: Switched to clocksource hpet",
    ];
    let found = read(&stored.map(String::from));
    let demotion = found.demotion.unwrap();
    assert!(
        demotion.moment.is_at_boot()
            && matches!(demotion.reason, Reason::Warp { cycles: Some(125_000_000), .. })
    );
    assert_eq!((found.frequency.unwrap().hz, found.clocksource), (2.5e9, Some(Clocksource::Hpet)));
}

#[test]
fn a_report_about_another_clocksource_is_no_demotion() {
    for report in [
        "clocksource: timekeeping watchdog on CPU1: Marking clocksource 'hpet' as unstable because the skew is too large:\n\
         clocksource: 'tsc' wd_nsec: 500000000 wd_now: 9 wd_last: 1 mask: ffffffffffffffff\n\
         clocksource: 'hpet' cs_nsec: 300000000 cs_now: 9 cs_last: 1 mask: ffffffff\n\
         clocksource: Clocksource 'hpet' skewed -200000000 ns (-200 ms) over watchdog 'tsc' interval of 500000000 ns (500 ms)",
        "clocksource: Marking clocksource wdtest-ktime unstable due to inter CPU skew\nclocksource: CPU1 5 < CPU0 9 (cycles)",
        "Clocksource jiffies unstable (delta = 70000000 ns)",
        "checking TSC synchronization [CPU#0 -> CPU#1]: passed.\nsched_clock: Marking unstable (1, 2)<-(3, 4)",
    ] {
        let found = reading(&format!("{ON_TSC}\n{report}"));
        assert_eq!((found.demotion, found.clocksource), (None, Some(Clocksource::Tsc)), "{report}");
    }
}

#[test]
fn the_frequency_in_use_is_the_kernels_last_figure() {
    for (log, hz) in [
        ("time.c: Detected 2194.494 MHz processor.", 2_194_494_000.0),
        ("tsc: Detected 3300.000 MHz processor\ntsc: Detected 3312.000 MHz TSC", 3_312e6),
        (
            "tsc: Detected 2500.000 MHz processor\nRefined TSC clocksource calibration: 2494.140 MHz.",
            2_494_140_000.0,
        ),
        ("arch_timer: cp15 and mmio timer(s) running at 19.20MHz (virt/virt).", 19.2e6),
        ("Architected cp15 timer(s) running at 24.00MHz (phys).", 24e6),
        (
            "time_init: decrementer frequency = 512.000000 MHz\ntime_init: processor frequency = 3425.000000 MHz",
            512e6,
        ),
    ] {
        assert_eq!(reading(log).frequency.map(|frequency| frequency.hz), Some(hz), "{log}");
    }
}

#[test]
fn a_recalibration_is_another_figure_whatever_became_of_its_tab() {
    for tab in ["\t", "\\x09", "#011"] {
        let found =
            reading(&format!("{DETECTED}\ntsc: TSC freq recalibrated by [PM_TIMER]:{tab} 2080.000 MHz"));
        let [other] = found.other_frequencies[..] else { panic!("{found:?}") };
        assert_eq!(other.source, FrequencySource::Timer(Timer::PmTimer));
        assert_eq!(other.rate_error_ppm(found.frequency.unwrap()).round(), 40_000.0);
    }
}

#[test]
fn other_boots_are_a_figure_only_if_they_agree_and_had_the_same_hardware() {
    let other_hz = |figures: &[&str], extra: &str| {
        let boots =
            figures.iter().map(|figure| format!("{extra}tsc: Detected {figure} MHz processor\n{ON_TSC}\n"));
        reading(&boots.collect::<String>()).other_frequencies.first().map(|other| other.hz)
    };
    assert_eq!(
        other_hz(&["3000.100", "2950.000", "3000.300", "3000.200", "2980.000"], ""),
        Some(3_000_150_000.0)
    );
    assert_eq!(other_hz(&["3000.100", "2980.000"], ""), None);
    assert_eq!(other_hz(&["3000.100", "3030.000", "2980.000"], ""), None);
    assert_eq!(other_hz(&["2100.000", "2100.000", "3000.000"], ""), None);
    assert_eq!(other_hz(&["3000.000", "3000.000", "2900.000"], "Hypervisor detected: KVM\n"), None);
}

fn watchdog_report(log: &str) -> WatchdogReport {
    match reading(log).demotion.map(|demotion| demotion.reason) {
        Some(Reason::Watchdog(report)) => report,
        other => panic!("{other:?} from {log}"),
    }
}

/// A report with only raw values, in which a 2 GHz counter and the watchdog counted so many seconds.
fn raw_report(watchdog: &str, watchdog_s: f64, counter_s: f64) -> String {
    let (hz, mask) = match watchdog {
        "acpi_pm" => (3_579_545.0, 0xff_ffff),
        "hpet" => (14_318_180.0, 0xffff_ffff),
        "refined-jiffies" => (250.0, 0xffff_ffff),
        _ => (1e9, u64::MAX),
    };
    let (wd_last, cs_last) = (0xffff_ff00 & mask, 0x7000_0000_0000_u64);
    let wd_now = wd_last.wrapping_add_signed((watchdog_s * hz) as i64) & mask;
    let cs_now = cs_last.wrapping_add_signed((counter_s * 2e9) as i64);
    format!(
        "{VERDICT}\nclocksource: '{watchdog}' wd_now: {wd_now:x} wd_last: {wd_last:x} mask: {mask:x}\n\
         clocksource: 'tsc' cs_now: {cs_now:x} cs_last: {cs_last:x} mask: ffffffffffffffff\n{MARKED}"
    )
}

#[test]
fn raw_values_show_what_happened_with_the_frequency_or_without() {
    use Diagnosis::*;
    let wrapped = WatchdogWrapped { wrap_ns: 0.0 };
    let (leapt, stopped) = (CounterLeapt { nanos: 0.0 }, CounterStopped { nanos: 0.0 });
    let either = LeaptOrWrapped { nanos: 0.0, wrap: Elapsed { low_ns: 0.0, high_ns: 0.0 } };
    let went_back = CounterWentBack { has_restarted: false };
    for (watchdog, watchdog_s, counter_s, with_frequency, without) in [
        ("hpet", 0.5, 900.0, leapt, either),
        ("hpet", 0.5, 3_600.5, leapt, either),
        ("hpet", 0.31, 40.0, leapt, leapt),
        ("acpi_pm", 0.5, 9.0, leapt, either),
        ("kvm-clock", 0.5, 900.0, leapt, leapt),
        ("hpet", 200.0, 200.0, RanLate, RanLate),
        ("kvm-clock", 0.5, -3.0, went_back, went_back),
        ("hpet", 0.12, 0.5, WatchdogStopped, WatchdogStopped),
        ("hpet", -0.01, 0.5, WatchdogWentBack, WatchdogWentBack),
        ("acpi_pm", 3.1, 3.1, RanLate, RanLate),
        ("acpi_pm", 5.9, 5.9, wrapped, wrapped),
        ("hpet", 700.0, 700.0, wrapped, RanLate),
        ("xen", 30.0, 0.5, stopped, stopped),
        ("refined-jiffies", 0.5, 1.4, LostTicks, LostTicks),
        ("acpi_pm", 0.5, 0.58, Skew, Skew),
    ] {
        let report = raw_report(watchdog, watchdog_s, counter_s);
        for (log, expected) in [(format!("{DETECTED}\n{report}"), with_frequency), (report, without)] {
            let found = watchdog_report(&log).diagnosis;
            assert_eq!(
                std::mem::discriminant(&found),
                std::mem::discriminant(&expected),
                "{found:?} from {log}"
            );
        }
    }
}

#[test]
fn the_lines_that_register_clocksources_give_their_frequencies() {
    let registered = "clocksource: hpet: mask: 0xffffffff max_cycles: 0xffffffff, max_idle_ns: 133484882848 ns\n\
                      clocksource: tsc: mask: 0xffffffffffffffff max_cycles: 0x1cd42e4dffb, max_idle_ns: 440795295741 ns";
    let report = watchdog_report(&format!("{registered}\n{}", raw_report("hpet", 0.5, 0.57)));
    assert!((report.skew_ppm().unwrap() - 140_000.0).abs() < 10.0, "{report:?}");
}

#[test]
fn a_count_that_the_kernel_converted_to_zero_is_taken_from_the_raw_values() {
    let late = raw_report("acpi_pm", 3.0, 3.0).replace("wd_now", "wd_nsec: 0 wd_now");
    let report = watchdog_report(&late.replace("cs_now", "cs_nsec: 3000000000 cs_now"));
    assert_eq!(report.diagnosis, Diagnosis::RanLate);
}

#[test]
fn the_oldest_report_shows_a_wrap_or_an_overflow_by_its_size() {
    let diagnosis =
        |nanos: i64| watchdog_report(&format!("Clocksource tsc unstable (delta = {nanos} ns)")).diagnosis;
    assert!(matches!(diagnosis(9_373_950_000), Diagnosis::WatchdogWrapped { .. }));
    assert_eq!(
        [-8_589_930_000, -9_373_950_000, 120_000_000].map(diagnosis),
        [Diagnosis::RanLate, Diagnosis::Skew, Diagnosis::Skew]
    );
}
