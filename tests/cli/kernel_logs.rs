//! Saved kernel logs, as people bring them.

mod hosts;
mod reports;
mod wall_time;

use crate::inputs::run_on;
use crate::*;

#[test]
fn a_kernel_log_gives_the_kernels_reason_and_nothing_private() {
    for (log, words) in [
        (include_str!("../samples/warp.log"), "at boot: CPUs 0 and 6 were 125,000,000 cycles (50 ms) apart"),
        (
            include_str!("../samples/watchdog.log"),
            "5 days after boot: it was off by 1,500 ppm against acpi_pm",
        ),
    ] {
        let coloured = format!("My log\n{}", log.replace('\n', "\x1b[0m\r\n"));
        for form in [log.as_bytes(), &[b"\xff\0", coloured.as_bytes()].concat()] {
            let judged = run_on(form, "host --json --kernel-log");
            assert!(judged.report()["verdict"] == "warn" && judged.out.contains(words), "{judged:?}");
            assert!(["hunter2", "db7", "usb", "\\u001b"].iter().all(|private| !judged.out.contains(private)));
        }
    }
    assert_eq!(run_on("clocksource: Switched to clocksource tsc", "host --kernel-log").code, Some(0));
    assert_eq!(run("host --kernel-log -").code, Some(3));
    assert_eq!(run_on("npm[22]: running tsc: build ok", "host --kernel-log").code, Some(3));
    let left = "clocksource: Switched to clocksource tsc\nclocksource: Switched to clocksource hpet";
    assert!(finding(&run_on(left, "host --json --kernel-log").report(), "clocksource-changed").is_some());
}

const DETECTED: &str =
    "[0.0] tsc: Detected 2000.000 MHz processor\n[1.5] clocksource: Switched to clocksource tsc";
const MARKED: &str = "tsc: Marking TSC unstable due to";
const WATCHDOG_ADVICE: [&str; 2] = ["tsc=nowatchdog", "tsc=reliable"];

/// The report on a log, for assertions on its words.
struct Judged(Value);

/// The lines get no prefix unless they bring their own.
#[track_caller]
fn judged(lines: &[&str], verdict: &str, ids: &[&str]) -> Judged {
    let report = run_on(lines.join("\n"), "host --json --kernel-log").report();
    let found: Vec<_> = items(&report["findings"]).iter().map(|finding| &finding["id"]).collect();
    assert!(report["verdict"] == verdict && found == ids, "{report:#}");
    Judged(report)
}

#[track_caller]
fn demoted(lines: &[&str]) -> Judged {
    judged(lines, "warn", &["kernel-demoted-tsc"])
}

impl Judged {
    /// Without the quoted log, in which anything might be found.
    fn words(&self) -> String {
        format!("{} {}", self.0["summary"], self.0["findings"])
    }

    fn paste(&self) -> &Value {
        &self.0["host"]["paste"]
    }

    /// One key of each entry of the first host's timeline that has it.
    fn timeline(&self, key: &str) -> Vec<&Value> {
        items(&self.paste()["hosts"][0]["timeline"]).iter().filter_map(|entry| entry.get(key)).collect()
    }

    #[track_caller]
    fn says(&self, phrases: &[&str]) -> &Self {
        phrases
            .iter()
            .for_each(|phrase| assert!(self.words().contains(phrase), "{phrase}: {}", self.words()));
        self
    }

    #[track_caller]
    fn never_says(&self, phrases: &[&str]) -> &Self {
        phrases
            .iter()
            .for_each(|phrase| assert!(!self.words().contains(phrase), "{phrase}: {}", self.words()));
        self
    }
}

/// The watchdog's report on a counter, with the fields of each clock's line, and the switch to the watchdog.
fn watchdog_report(counter: &str, counter_fields: &str, watchdog: &str, watchdog_fields: &str) -> String {
    format!(
        "[900.0] clocksource: timekeeping watchdog on CPU2: Marking clocksource '{counter}' as unstable because the skew is too large:\n\
         [900.0] clocksource:    '{watchdog}' {watchdog_fields}\n\
         [900.0] clocksource:    '{counter}' {counter_fields}\n\
         [900.1] clocksource: Switched to clocksource {watchdog}"
    )
}

/// A report with only raw values, in which a 2 GHz counter counted so many milliseconds.
fn raw_report(counter_ms: i64, watchdog: &str, watchdog_ticks: u64, mask: u64) -> String {
    let last: i64 = 0x100_0000_0000;
    let counter_fields =
        format!("cs_now: {:x} cs_last: {last:x} mask: {:x}", last + counter_ms * 2_000_000, u64::MAX);
    let watchdog_fields = format!("wd_now: {:x} wd_last: 10 mask: {mask:x}", (0x10 + watchdog_ticks) & mask);
    watchdog_report("tsc", &counter_fields, watchdog, &watchdog_fields)
}

fn small_skew(counter: &str) -> String {
    watchdog_report(counter, "cs_nsec: 498000000", "acpi_pm", "wd_nsec: 500000000")
}

#[test]
fn cpus_that_were_apart_are_named() {
    let warp = "[0.3] TSC synchronization [CPU#0 -> CPU#12]:\n[0.3] Measured 4000 cycles TSC warp between CPUs, turning off TSC clock.";
    demoted(&["[0.0] Hypervisor detected: VMware", "[0.0] tsc: Detected 2000.000 MHz processor", warp])
        .says(&["at boot: CPUs 0 and 12 were 4,000 cycles (2 µs) apart", "hypervisor"])
        .never_says(&["firmware"]);
    demoted(&[
        "clocksource: Marking clocksource tsc unstable due to inter CPU skew",
        "clocksource: CPU17    5000100 < CPU0    5007300 (cycles)",
    ])
    .says(&["CPU 17 was 7,200 cycles behind CPU 0"])
    .never_says(&WATCHDOG_ADVICE);
    demoted(&[
        DETECTED,
        &small_skew("tsc"),
        "[900.2] clocksource:    CPUs 4-5 behind CPU 2 for clocksource tsc.",
    ])
    .says(&["CPUs 4-5 behind CPU 2"])
    .never_says(&WATCHDOG_ADVICE);
}

#[test]
fn each_generation_of_the_watchdog_gives_its_skew() {
    demoted(&["[77.0] Clocksource tsc unstable (delta = 140200000 ns)"]).says(&["off by 140 ms"]);
    demoted(&[DETECTED, &small_skew("tsc")]).says(&["15 min after boot", "4,000 ppm against acpi_pm"]);
    demoted(&[
        "clocksource: Watchdog remote CPU 9 read timed out",
        "clocksource: Marking clocksource tsc unstable due to frequency skew",
        "clocksource: Watchdog      acpi_pm interval:   400000000ns",
        "clocksource: Clocksource       tsc interval:   401000000ns",
    ])
    .says(&["2,500 ppm against acpi_pm"])
    .never_says(&["remote"]);
    let without_first_line = [
        "'kvm-clock' wd_nsec: 500000000",
        "'tsc' cs_nsec: 350000000",
        &format!("{MARKED} clocksource watchdog"),
    ];
    demoted(&without_first_line).says(&["30% against kvm-clock"]).never_says(&WATCHDOG_ADVICE);
}

#[test]
fn a_false_alarm_is_called_one() {
    let slow_read = "clocksource: timekeeping watchdog on CPU3: acpi_pm read-back delay of";
    for (report, what) in [
        (
            format!("{slow_read} 310400ns, attempt 4, marking unstable"),
            "reading the ACPI PM timer took 310 µs",
        ),
        ("read-back delay of 90000ns, attempt 4, marking unstable".into(), "reading the clocks took 90 µs"),
        (format!("{slow_read} 31"), "took too long, and no skew was measured"),
        (raw_report(3_000, "acpi_pm", 3 * 3_579_545, 0xff_ffff), "ran late, after 3 s"),
        (raw_report(11_000, "acpi_pm", 11 * 3_579_545, 0xff_ffff), "wrapped, as it does every 4.69 s"),
        (watchdog_report("tsc", "cs_nsec: 900000000", "jiffies", "wd_nsec: 500000000"), "lose ticks"),
    ] {
        demoted(&[DETECTED, &report]).says(&[what, "false alarm", "If the counter passes", "tsc=nowatchdog"]);
    }
}

#[test]
fn the_watchdog_stays_on_where_it_caught_a_fault() {
    for (counter_ms, what) in
        [(3_600_500, "leapt 1 h ahead"), (-2_000, "it went back"), (-540_000, "it restarted")]
    {
        demoted(&[DETECTED, &raw_report(counter_ms, "hpet", 7_159_090, 0xffff_ffff)])
            .says(&[what, "Leave the watchdog on"])
            .never_says(&WATCHDOG_ADVICE);
    }
    demoted(&[DETECTED, &raw_report(500, "xen", 8_500_000_000, u64::MAX)])
        .says(&["stood still for at least 8 s"]);
    let refinement = "[0.0] tsc: Detected 2000.000 MHz processor\n[1.4] tsc: Refined TSC clocksource calibration: 2008.000 MHz";
    demoted(&[refinement, &small_skew("tsc")]).says(&["fits 2000.000 MHz"]).never_says(&WATCHDOG_ADVICE);
}

#[test]
fn a_watchdog_that_stopped_gets_the_blame() {
    let hpet = "[1.6] hpet0: 8 comparators, 64-bit 19.200000 MHz counter";
    demoted(&[DETECTED, hpet, &raw_report(500, "hpet", 1_920_000, 0xffff_ffff)]).says(&[
        "the HPET stopped",
        "now runs on it",
        "the counter counted 500 ms and the 19.2 MHz HPET counted 100 ms",
        "hpet=disable",
    ]);
}

#[test]
fn advice_fits_the_kernel_and_the_architecture() {
    demoted(&["[0.0] Command line: tsc=reliable tsc=watchdog", &small_skew("tsc")])
        .says(&["remove tsc=watchdog"]);
    demoted(&["[0.0] Linux version 4.19.0", &small_skew("tsc")])
        .says(&["tsc=reliable"])
        .never_says(&["nowatchdog"]);
    demoted(&["[0.0] Command line: tsc=reliable", &small_skew("tsc")]).says(&["despite tsc=reliable"]);
    let filtered = "'tsc-early' cs_now: 47868c00 cs_last: 0 mask: ffffffffffffffff";
    demoted(&["[0.0] Command line: tsc=nowatchdog", DETECTED, filtered])
        .says(&["the counter counted 600 ms.", "despite tsc=nowatchdog"]);
    for counter in ["arch_sys_counter", "timebase"] {
        let report = watchdog_report(counter, "cs_nsec: 498000000", "other_timer", "wd_nsec: 500000000");
        demoted(&[&report]).never_says(&["tsc=", "HPET", "QEMU"]);
    }
}

#[test]
fn each_stated_reason_has_its_own_cause() {
    for (reason, what) in [
        ("TSC halts in idle states deeper than C2", "max_cstate=1"),
        ("TSC halt in AMD C1E", "turn C1E off"),
        ("cpufreq changes on SMP", "follows the CPU's frequency"),
        ("boot parameter", "booted with tsc=unstable"),
        ("boot parameter notsc", "booted with notsc"),
        ("TSCs unsynchronized", "measured nothing"),
        ("could not calculate TSC khz", "could not find the counter's frequency"),
        ("KVM discovered backwards TSC", "KVM saw it go back"),
        ("UV BIOS", "sockets are not synchronised"),
        ("cyrix 5510/5520 detected", "never trusts"),
        ("something new", "something new"),
    ] {
        demoted(&[&format!("[0.7] {MARKED} {reason}"), "[0.9] clocksource: Switched to clocksource acpi_pm"])
            .says(&[what, "at boot", "now on acpi_pm"])
            .never_says(&["watchdog", "QEMU"]);
    }
    demoted(&["kvm-clock: Using msrs 4b564d01 and 4b564d00", &format!("{MARKED} TSCs unsynchronized")])
        .says(&["invtsc"]);
    demoted(&[
        DETECTED,
        "[7200.0] PM: suspend entry (deep)",
        &format!("[0.02] {MARKED} KVM discovered backwards TSC"),
    ])
    .says(&["after a resume, 2 h after boot", "restarted"])
    .never_says(&["at boot"]);
}

#[test]
fn hyper_v_is_normal_only_on_its_own_clock() {
    let marked = format!("{MARKED} running on Hyper-V");
    judged(&[&marked, "Switched to clocksource hyperv_clocksource"], "pass", &["not-invariant"])
        .says(&["normal on Hyper-V"])
        .never_says(&["QEMU", "tsc=unstable"]);
    demoted(&[&marked, "Switched to clocksource acpi_pm"]);
}

#[test]
fn a_frequency_that_the_log_contradicts_is_a_warning() {
    let remeasured = |megahertz| format!("[3.0] tsc: TSC freq recalibrated by [PM_TIMER]:\t {megahertz} MHz");
    judged(&[DETECTED, &remeasured("1950.000")], "warn", &["wrong-rate"]).says(&[
        "uses 2000.000 MHz and the ACPI PM timer measured 1950.000 MHz, so time runs 2.50% slow",
        "tsc_early_khz=1950000",
    ]);
    judged(&[DETECTED, &remeasured("2000.300")], "pass", &[]);
    // The wrong figure does no harm to a kernel that has left the counter.
    demoted(&[DETECTED, &remeasured("1950.000"), &format!("[9.0] {MARKED} TSC halts in idle")]);

    let boot = |megahertz| DETECTED.replace("2000.000", megahertz);
    judged(
        &[&boot("3000.100"), &boot("2999.900"), &boot("3000.000"), &boot("3018.000")],
        "warn",
        &["wrong-rate"],
    )
    .says(&["0.60% over 3 other boots", "slow"]);
    judged(&[&boot("3000.100"), &boot("2999.900"), &boot("3000.700")], "pass", &[]);
    judged(&["arch_timer: frequency not available"], "warn", &["wrong-rate"]).never_says(&["tsc", "HPET"]);
}

#[test]
fn a_repair_is_dated_by_a_real_resume_only() {
    let nosave = "[0.02] PM: Registered nosave memory: [mem 0x000a0000-0x000fffff]";
    let zeroed = "[0.03] [Firmware Bug]: TSC ADJUST: CPU0: -9000 force to 0";
    judged(&[nosave, zeroed], "pass", &["kernel-adjusted-tsc"])
        .says(&["at boot", "9,000 cycles"])
        .never_says(&["resume"]);
    let restored = "[801.0] [Firmware Bug]: TSC ADJUST differs: CPU6 0 --> -4000000. Restoring";
    judged(&[DETECTED, "[800.0] PM: suspend entry (s2idle)", restored], "pass", &["kernel-adjusted-tsc"])
        .says(&["after a resume", "CPU 6", "(2 ms)"]);
    judged(&[DETECTED, "TSC ADJUST: CPU0: 77 NOT forced to 0"], "pass", &[]);
}

#[test]
fn an_arm_erratum_is_context() {
    let running = "arch_timer: cp15 timer(s) running at 24.00MHz (phys).";
    for (line, what) in [
        ("arch_timer: Enabling global workaround for Allwinner erratum UNKNOWN1", "traps each read"),
        ("arch_timer: Enabling local workaround for ARM erratum 1418040", "32-bit programs"),
        (
            "arch_timer: Can't enable workaround for ARM erratum 858921 (clashes with Freescale erratum a005858",
            "could not turn on",
        ),
        (
            "arch_timer: [Firmware Bug]: CNTFRQ mismatch: frame @ 0x2a810000: (0x00000000), CPU: (0x016e3600)",
            "24,000,000 Hz",
        ),
    ] {
        judged(&[line, running], "pass", &["counter-erratum"])
            .says(&[what, "24.00 MHz"])
            .never_says(&["tsc", "TSC"]);
    }
}

#[test]
fn only_the_latest_boot_is_judged_in_either_order() {
    let mut lines = [
        "Aug 10 07:00:00 web kernel: tsc: Detected 2500.000 MHz processor",
        "Aug 11 07:00:00 web kernel: Clocksource tsc unstable (delta = 90000000 ns)",
        "Aug 11 07:00:01 web kernel: Switching to clocksource hpet",
        "Aug 12 07:00:00 web kernel: tsc: Detected 2500.010 MHz processor",
        "Aug 12 07:00:02 web kernel: Switching to clocksource tsc",
        "Aug 12 08:00:00 web bash[7]: echo tsc: Marking TSC unstable due to boot parameter",
    ];
    for _ in 0..2 {
        judged(&lines, "pass", &["earlier-boot"]).says(&[
            "2500.010 MHz",
            "boot before the latest",
            "90 ms",
            "Aug 10",
        ]);
        lines.reverse();
    }
    judged(
        &[&lines[..3].join("\n"), "Aug 12 07:00:00 web kernel: Linux version 6.1.0"],
        "inconclusive",
        &["too-little-evidence", "earlier-boot"],
    );
    let switches = [
        "Switched to clocksource tsc",
        &format!("{MARKED} TSC halts in idle"),
        "Switched to clocksource hpet",
    ];
    judged(&[&switches.join("\n"), switches[0]], "pass", &["earlier-boot"]);
}

#[test]
fn journal_json_shows_no_host_name() {
    let entry =
        format!(r#"{{"MESSAGE":"{MARKED} TSC halts in idle","_HOSTNAME":"db7","_MACHINE_ID":"f00d"}}"#);
    let report = demoted(&[&entry]).0.to_string();
    assert!(!report.contains("db7") && !report.contains("f00d"), "{report}");
}

#[test]
fn a_boot_parameter_is_to_be_removed_only_if_it_names_the_slow_clocksource() {
    let (early, on_pm_timer) = ("Switched to clocksource tsc-early", "Switched to clocksource acpi_pm");
    judged(&[early, on_pm_timer], "warn", &["clocksource-changed"]).says(&["from tsc-early to acpi_pm"]);
    judged(&["Command line: clocksource=acpi_pm", on_pm_timer], "warn", &["slow-clock"])
        .says(&["remove clocksource=acpi_pm"]);
    judged(&["Command line: clocksource=tsc", on_pm_timer], "warn", &["slow-clock"]).never_says(&["remove"]);
    judged(&[early, "Switched to clocksource kvm-clock"], "pass", &[]);
}

#[test]
fn harmless_lines_pass() {
    let lines = [
        "Detected 1833.112 MHz processor.",
        "tsc: Fast TSC calibration failed",
        "clocksource: timekeeping watchdog on CPU4: hpet retried 2 times before success",
        "clocksource: timekeeping watchdog on CPU4: hpet wd-wd read-back delay of 70400ns",
        "clocksource: wd-tsc-wd read-back delay of 130100ns, clock-skew test skipped!",
    ];
    judged(&lines, "pass", &[]).says(&["1833.112 MHz"]);
}
